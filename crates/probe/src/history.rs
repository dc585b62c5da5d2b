//! The rows of one key of a range, as-of or network fileset, through all its layers.
//!
//! A later layer holds only the stretches of points that have changed. It answers for those, and has
//! every row that starts within them.

mod following;

use std::sync::Arc;

use fileset_format::{Damage, Row, Run, hash_key};
use fileset_keys::{Point, Span};
use fileset_store::OpenLayer;

use crate::search::search;

const ALL: Span = Span { first: Point::MIN, last: Point::MAX };

/// One key's runs.
pub struct History<'a> {
    /// Oldest first, each with its layer and the points of its partition.
    runs: Vec<(usize, Span, Run<'a>)>,
}

/// The number of slots, from the first, for whose starts `is_before` holds.
fn count_before(run: Run<'_>, is_before: impl Fn(Point) -> bool) -> Result<usize, Damage> {
    let mut left = 0..run.count;
    while !left.is_empty() {
        let middle = left.start.midpoint(left.end);
        if is_before(run.row(middle)?.from()) { left.start = middle + 1 } else { left.end = middle }
    }
    Ok(left.start)
}

/// The slots of the intervals that may touch a span.
fn touching<'a>(run: Run<'a>, span: Span) -> impl Iterator<Item = Result<Row<'a>, Damage>> {
    let first = || match count_before(run, |from| from <= span.first && span.first > Point::MIN)? {
        0 => Ok(0),
        passed => run.row(passed - 1).and_then(|row| count_before(run, |from| from < row.from())),
    };
    let (damage, first) =
        first().map_or_else(|damage| (Some(Err(damage)), run.count), |at| (None, at));
    let rows = damage.into_iter().chain((first..run.count).map(move |index| run.row(index)));
    rows.take_while(move |row| !row.is_ok_and(|row| row.from() > span.last))
}

impl<'a> History<'a> {
    /// Finds a key in layers, the newest of which comes last.
    pub fn new(layers: &'a [Arc<OpenLayer>], key: &[u8]) -> Result<Self, Damage> {
        let (hash, mut runs) = (hash_key(key), Vec::new());
        for (at, layer) in layers.iter().enumerate() {
            for number in layer.number_for(hash, Point::MIN)..=layer.number_for(hash, Point::MAX) {
                let run = layer.partitions[number].find(key, hash)?;
                runs.extend(run.map(|run| (at, layer.domain(number).1, run)));
            }
        }
        Ok(Self { runs })
    }

    /// At least the number of its rows.
    pub fn slots(&self) -> usize {
        self.runs.iter().map(|(.., run)| run.count).sum()
    }

    fn is_replaced(&self, layer: usize, start: Point) -> Result<bool, Damage> {
        for (.., run) in self.runs.iter().rev().take_while(|(newer, ..)| *newer > layer) {
            if search(*run, start, false, true)?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// For each run, its live rows that start within a span. Unless ranges overlap under `all`, they
    /// come in order of start.
    fn by_run(
        &self,
        span: Span,
    ) -> impl Iterator<Item = impl Iterator<Item = Result<Row<'a>, Damage>>> {
        let runs = self
            .runs
            .iter()
            .filter(move |(_, own, _)| own.first <= span.last && span.first <= own.last);
        runs.map(move |&(layer, _, run)| {
            let live = move |row: Row<'a>| {
                let start = row.span().first;
                let counts = row.marks().is_counted() && (span.first..=span.last).contains(&start);
                Ok((counts && !self.is_replaced(layer, start)?).then_some(row))
            };
            touching(run, span).filter_map(move |row| row.and_then(live).transpose())
        })
    }

    /// The rows that start within a span, in no set order.
    pub fn starting_in(&self, span: Span) -> impl Iterator<Item = Result<Row<'a>, Damage>> {
        self.by_run(span).flatten()
    }

    /// All the rows, in no set order.
    pub fn rows(&self) -> impl Iterator<Item = Result<Row<'a>, Damage>> {
        self.starting_in(ALL)
    }

    /// For as-of rows: the first start at or after a point.
    pub fn next_start(&self, first: Point) -> Result<Option<Point>, Damage> {
        let mut firsts =
            self.by_run(Span { first, last: Point::MAX }).filter_map(|mut rows| rows.next());
        firsts.try_fold(None, |least: Option<Point>, row| {
            let start = row?.span().first;
            Ok(Some(least.map_or(start, |least| least.min(start))))
        })
    }

    /// The start of the rows that answer for a point, where rows are disjoint.
    pub fn start_at(&self, point: Point) -> Result<Option<Point>, Damage> {
        let runs =
            self.runs.iter().rev().filter(|(_, own, _)| (own.first..=own.last).contains(&point));
        for (.., run) in runs {
            if let Some(found) = search(*run, point, false, true)? {
                return Ok((!found.first.is_tombstone()).then(|| found.first.span().first));
            }
        }
        Ok(None)
    }

    /// Gives `each`, in order, the stretches of points that its layers answer for.
    pub fn each_stretch<E: From<Damage>>(
        &self,
        mut each: impl FnMut(Span) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut runs: Vec<_> = self.runs.iter().map(|(.., run)| run.rows().peekable()).collect();
        let mut open: Option<Span> = None;
        loop {
            let heads = runs
                .iter_mut()
                .filter_map(|rows| Some((rows.peek()?.ok().map(|it| it.from()), rows)));
            let Some(row) = heads.min_by_key(|(from, _)| *from).and_then(|(_, rows)| rows.next())
            else {
                return open.map_or(Ok(()), each);
            };
            let next = Span { first: row?.from(), last: row?.until() };
            match &mut open {
                Some(open) if next.first <= open.last.saturating_add(1) => {
                    open.last = open.last.max(next.last)
                }
                _ => open.replace(next).map_or(Ok(()), &mut each)?,
            }
        }
    }

    /// All the rows in order of start, then of the source. It holds only some at a time.
    pub fn by_start(&self) -> impl Iterator<Item = Result<Row<'a>, Damage>> {
        const SLOTS_AT_A_TIME: usize = 4096;
        let mut next = Some(Point::MIN);
        let mut window = move || {
            let Some(first) = next.take() else { return Ok(None) };
            let mut last = Point::MAX;
            for &(.., run) in self.runs.iter().filter(|(.., run)| run.count > SLOTS_AT_A_TIME) {
                let ahead = count_before(run, |from| from <= first)? + SLOTS_AT_A_TIME;
                last = last.min(if ahead < run.count { run.row(ahead)?.from() } else { last });
            }
            let mut rows = self.starting_in(Span { first, last }).collect::<Result<Vec<_>, _>>()?;
            rows.sort_by_cached_key(|row| (row.span().first, row.order()));
            next = last.checked_add(1);
            Ok(Some(rows))
        };
        std::iter::from_fn(move || window().transpose()).flat_map(|rows: Result<Vec<_>, Damage>| {
            let damage = rows.as_ref().err().copied();
            rows.into_iter().flatten().map(Ok).chain(damage.map(Err))
        })
    }

    /// Gives `each` every row in source order, holding at most about `room_bytes`. More rows than
    /// that, unless they were in order of start, are read several times.
    pub fn each_in_source_order<E: From<Damage>>(
        &self,
        room_bytes: usize,
        mut each: impl FnMut(Row<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        let (most, mut done) =
            ((room_bytes / size_of::<(i128, Row<'_>)>()).max(4), Some(i128::MIN));
        if self.slots() > most
            && self.by_start().map(|row| row.ok().map(|it| it.order())).is_sorted()
        {
            return self.by_start().try_for_each(|row| each(row?));
        }
        let mut held = Vec::with_capacity(most.min(self.slots()));
        while let Some(first) = done.take() {
            for row in self.rows() {
                if held.len() == most {
                    done = Some(
                        held.select_nth_unstable_by_key(most / 4 * 3, |(order, _)| *order).1.0,
                    );
                    held.truncate(most / 4 * 3);
                }
                let order = row?.order();
                held.extend(
                    (order >= first && done.is_none_or(|end| order < end)).then_some((order, row?)),
                );
            }
            held.sort_unstable_by_key(|(order, _)| *order);
            held.drain(..).try_for_each(|(_, row)| each(row))?;
        }
        Ok(())
    }
}
