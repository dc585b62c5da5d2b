//! Changes to ranges, as-of rows and networks, as the stretches of points whose answers they alter.
//!
//! A stretch is written as a tombstone that spans it, every row that starts in it, and a copy of
//! each earlier row that reaches into it. The rest of the key's history stays where it is.

use std::borrow::BorrowMut;

use fileset_build::{Error, Rules, Scatter};
use fileset_format::{Damage, Matching, OnDuplicate, Row, hash_key};
use fileset_keys::{Point, Span};
use fileset_lookup::View;
use fileset_probe::History;

use super::tally::Tally;

/// The position, in messages, of a row that the fileset had.
pub(crate) const STORED: u64 = u64::MAX;
/// The order of a tombstone that deletes all of a key's rows. It sorts before any other change.
pub(super) const WHOLE_KEY: i128 = -1;

/// Writes the stretches of one key, in order.
pub(crate) struct Stretches<'a, S> {
    fileset: &'a View,
    scatter: S,
    key: Vec<u8>,
    hash: u64,
    history: History<'a>,
    /// The stretch in hand, and the first start whose stored rows it has yet to take.
    open: Option<(Span, Option<Point>)>,
    /// Where any ranges may overlap: those that start before `passed` and may reach further.
    reaching: Vec<Row<'a>>,
    passed: Point,
    loose: Vec<u8>,
}

impl<'a, 's, S: BorrowMut<Scatter<'s>>> Stretches<'a, S> {
    pub(crate) fn new(fileset: &'a View, key: &[u8], scatter: S) -> Result<Self, Damage> {
        let (history, hash) = (History::new(fileset.layers(), key)?, hash_key(key));
        let (reaching, passed, loose) = Default::default();
        Ok(Self {
            fileset,
            scatter,
            key: key.into(),
            hash,
            history,
            open: None,
            reaching,
            passed,
            loose,
        })
    }

    /// Stages a stored row again: as it is, or as a copy that answers from a later point.
    fn take(&mut self, row: &Row<'_>, lent_from: Option<Point>) -> Result<(), Error> {
        self.loose.clear();
        self.fileset.codec().loosen(row, &mut self.loose)?;
        lent_from.inspect(|&from| self.fileset.codec().lend(&mut self.loose, from));
        self.scatter.borrow_mut().push(self.hash, STORED, &self.loose)
    }

    /// Takes the stored rows of the open stretch that start at or before `last`.
    fn take_up_to(&mut self, last: Point) -> Result<(), Error> {
        let Some((_, next)) = &mut self.open else { return Ok(()) };
        let Some(first) = next.filter(|&first| first <= last) else { return Ok(()) };
        *next = last.checked_add(1);
        for row in self.history.starting_in(Span { first, last }) {
            self.loose.clear();
            self.fileset.codec().loosen(&row?, &mut self.loose)?;
            self.scatter.borrow_mut().push(self.hash, STORED, &self.loose)?;
        }
        Ok(())
    }

    /// The stored rows that start before a point, and may answer there.
    fn reaching(&mut self, point: Point) -> Result<Vec<Row<'a>>, Damage> {
        let (definition, Some(before)) = (self.fileset.definition(), point.checked_sub(1)) else {
            return Ok(Vec::new());
        };
        let mut starts: Vec<Point> = match definition.matching {
            Matching::Key => {
                (1..=Point::BITS).map(|bits| point & Point::MAX.unbounded_shl(bits)).collect()
            }
            _ if definition.has_disjoint_rows() => {
                self.history.start_at(before)?.into_iter().collect()
            }
            _ => {
                let first = std::mem::replace(&mut self.passed, point);
                self.reaching.retain(|row| row.covers(point));
                for row in self.history.starting_in(Span { first, last: before }) {
                    self.reaching.extend(Some(row?).filter(|row| row.covers(point)));
                }
                return Ok(self.reaching.clone());
            }
        };
        starts.dedup();
        let starts = starts.into_iter().filter(|&start| start < point);
        let rows = starts.flat_map(|first| self.history.starting_in(Span { first, last: first }));
        rows.filter(|row| row.as_ref().map_or(true, |row| row.covers(point))).collect()
    }

    /// Makes these points, which begin no earlier than the last, part of a stretch.
    pub(crate) fn cover(&mut self, points: Span) -> Result<(), Error> {
        match &mut self.open {
            Some((open, _)) if points.first <= open.last.saturating_add(1) => {
                open.last = open.last.max(points.last)
            }
            _ => {
                self.close()?;
                self.reaching(points.first)?
                    .iter()
                    .try_for_each(|row| self.take(row, Some(points.first)))?;
                self.open = Some((points, Some(points.first)));
            }
        }
        Ok(())
    }

    /// Leaves the rows that start at a point of the open stretch to the caller.
    fn pass_over(&mut self, start: Point) -> Result<(), Error> {
        start.checked_sub(1).map_or(Ok(()), |before| self.take_up_to(before))?;
        self.open.iter_mut().for_each(|(_, next)| *next = next.and(start.checked_add(1)));
        Ok(())
    }

    /// Ends the stretch in hand.
    pub(crate) fn close(&mut self) -> Result<(), Error> {
        let Some((stretch, _)) = self.open else { return Ok(()) };
        self.take_up_to(stretch.last)?;
        self.open = None;
        // A new key has nothing below to hide.
        if self.history.slots() == 0 {
            return Ok(());
        }
        self.loose.clear();
        self.fileset.codec().write_tombstone(&self.key, &[], &mut self.loose);
        self.fileset.codec().place(&mut self.loose, stretch, 0);
        self.scatter.borrow_mut().push(self.hash, STORED, &self.loose)
    }
}

/// An upserted row, or the tombstone of a deleted one, as a loose row.
pub(super) struct Staged {
    pub(super) bytes: Vec<u8>,
    pub(super) position: u64,
}

/// Applies the changes of one key, a start at a time.
pub(super) struct KeyPatch<'a> {
    stretches: Stretches<'a, Scatter<'a>>,
    rules: &'a Rules,
    /// Added to a new row's position, it comes after every stored row.
    first_order: i128,
    is_wiped: bool,
    tally: Tally,
}

impl<'a> KeyPatch<'a> {
    pub(super) fn new(stretches: Stretches<'a, Scatter<'a>>, rules: &'a Rules) -> Self {
        let orders = stretches.fileset.layers().iter().map(|open| open.layer.profile.next_order());
        Self {
            first_order: orders.max().unwrap_or(0),
            stretches,
            rules,
            is_wiped: false,
            tally: Tally::default(),
        }
    }

    pub(super) fn key(&self) -> &[u8] {
        &self.stretches.key
    }

    /// Deletes every stored row. It comes before the other changes.
    pub(super) fn wipe(&mut self) -> Result<(), Damage> {
        if !std::mem::replace(&mut self.is_wiped, true) {
            self.tally.rows_removed =
                self.stretches.history.rows().try_fold(0, |sum, row| row.map(|_| sum + 1))?;
            let all = Span { first: Point::MIN, last: Point::MAX };
            self.stretches.open = (self.tally.rows_removed > 0).then_some((all, None));
        }
        Ok(())
    }

    /// Whether new rows would leave the stored ones as they are, or lose to them.
    fn keeps(&mut self, old: &[Row<'_>], new: &[(Row<'_>, u64)]) -> Result<bool, Damage> {
        let (codec, mut is_same) = (&self.rules.codec, old.len() == new.len());
        for (old, (new, _)) in old.iter().zip(new) {
            is_same = is_same && old.span() == new.span() && codec.same_row(old, new)?;
        }
        if is_same
            || !matches!(self.stretches.fileset.definition().on_duplicate, OnDuplicate::Best { .. })
        {
            return Ok(is_same);
        }
        let best = |rows: &mut dyn Iterator<Item = &Row<'_>>| {
            let ranks =
                rows.map(|row| row.rank().map(<[u8]>::to_vec)).collect::<Result<Vec<_>, _>>()?;
            Ok::<_, Damage>(
                ranks.into_iter().max_by(|left, right| self.rules.prefer((left, 0), (right, 0))),
            )
        };
        let (old, best_new) = (best(&mut old.iter())?, best(&mut new.iter().map(|(row, _)| row))?);
        let loses = old
            .zip(best_new)
            .is_some_and(|(old, new)| self.rules.prefer((&new, 0), (&old, 0)).is_lt());
        self.tally.rows_losing += if loses { new.len() as u64 } else { 0 };
        Ok(loses)
    }

    /// Applies changes that all start at one point. In a log, later ones take the place of earlier.
    pub(super) fn apply(&mut self, changes: &[Staged], is_log: bool) -> Result<(), Error> {
        let (fileset, codec) = (self.stretches.fileset, &self.rules.codec);
        let identity = |row: &Row<'_>| fileset.identity(row.span());
        let mut changes: Vec<_> =
            changes.iter().map(|it| (codec.row(&it.bytes), it.position, &it.bytes)).collect();
        let Some(start) = changes.first().map(|(row, ..)| row.from()) else { return Ok(()) };
        changes.sort_by_key(|(row, position, _)| (identity(row), *position));
        let stored = self.stretches.history.starting_in(Span { first: start, last: start });
        let mut kept = stored.filter(|_| !self.is_wiped).collect::<Result<Vec<_>, _>>()?;
        kept.sort_by_key(Row::order);
        let (mut added, mut reach) = (Vec::new(), None);
        for named in changes.chunk_by(|left, right| identity(&left.0) == identity(&right.0)) {
            let first_to_count = match fileset.definition().on_duplicate {
                _ if !is_log => 0,
                OnDuplicate::All => named.iter().rposition(|it| it.0.is_tombstone()).unwrap_or(0),
                _ => named.len() - 1,
            };
            let named = &named[first_to_count..];
            let is_named = |row: &Row<'_>| identity(row) == identity(&named[0].0);
            let old: Vec<_> = kept.iter().copied().filter(is_named).collect();
            let upserts = || named.iter().filter(|(row, ..)| !row.is_tombstone());
            let new: Vec<_> = upserts().map(|&(row, position, _)| (row, position)).collect();
            if old.is_empty() && new.is_empty()
                || new.len() == named.len() && self.keeps(&old, &new)?
            {
                continue;
            }
            kept.retain(|row| !is_named(row));
            reach = reach.max(
                old.iter().chain(new.iter().map(|(row, _)| row)).map(|row| row.span().last).max(),
            );
            // A new row takes the place of one that it replaces, or else comes last.
            for (at, &(row, position, bytes)) in upserts().enumerate() {
                let (mut bytes, last) = (bytes.clone(), self.first_order + i128::from(position));
                codec.place(&mut bytes, row.span(), old.get(at).map_or(last, Row::order));
                added.push(Staged { bytes, position });
            }
            self.tally.rows_removed += old.len() as u64;
        }
        let Some(mut last) = reach else { return Ok(()) };
        let stretches = &mut self.stretches;
        if let (Matching::AsOf(_), Some(after)) =
            (&fileset.definition().matching, start.checked_add(1))
        {
            last = stretches.history.next_start(after)?.map_or(Point::MAX, |next| next - 1);
        }
        stretches.cover(Span { first: start, last: last.max(start) })?;
        stretches.pass_over(start)?;
        kept.iter().try_for_each(|row| stretches.take(row, None))?;
        self.tally.rows_added += added.len() as u64;
        added
            .iter()
            .try_for_each(|row| stretches.scatter.push(stretches.hash, row.position, &row.bytes))
    }

    /// Adds the key's counts to `sum`.
    pub(super) fn finish(mut self, sum: &mut Tally) -> Result<Scatter<'a>, Error> {
        self.stretches.close()?;
        let Tally { rows_added, rows_removed, .. } = self.tally;
        if rows_added + rows_removed > 0 {
            let mut stored = self.stretches.history.rows().take(rows_removed as usize + 1);
            let stored = stored.try_fold(0, |sum, row| row.map(|_| sum + 1))?;
            self.tally.count_key(stored > 0, stored + rows_added > rows_removed);
        }
        sum.add(self.tally);
        Ok(self.stretches.scatter)
    }
}
