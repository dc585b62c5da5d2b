//! Flattens one key's overlapping rows, which arrive in order of start, into disjoint intervals.
//!
//! Each interval gets a slot for every row that answers there, so a row may have several: one of
//! them counts, and the others are copies. A row that never answers gets one idle slot. A tombstone
//! opens a stretch of a later layer, in which every point must get a slot, if only a gap.

use std::cell::Cell;
use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::rc::Rc;

use fileset_format::{Marks, OnDuplicate, Row};
use fileset_keys::{Point, Span};

use crate::duplicates::Rules;
use crate::error::Error;
use crate::writer::{PartitionWriter, Sink};

/// A row that may yet be written.
struct Held {
    slot: Vec<u8>,
    span: Span,
    order: i128,
    rank: Box<[u8]>,
    /// Whether the slot that counts has been written, here or elsewhere.
    is_stored: Cell<bool>,
}

struct Output<'a, S> {
    writer: &'a mut PartitionWriter<S>,
    gap: Option<&'a [u8]>,
}

impl<S: Sink> Output<'_, S> {
    fn write(&mut self, slot: &[u8], interval: Span, marks: Marks) -> Result<(), Error> {
        self.writer.add_interval(slot, interval, marks)
    }

    /// Writes the rows that answer for an interval, or else a gap.
    fn answer<'r>(
        &mut self,
        interval: Span,
        rows: impl Iterator<Item = &'r Rc<Held>>,
    ) -> Result<(), Error> {
        let mut rows = rows.peekable();
        if let (None, Some(gap)) = (rows.peek(), self.gap) {
            return self.write(gap, interval, Marks::TOMBSTONE);
        }
        while let Some(row) = rows.next() {
            let marks = Marks::default().with(Marks::COPY, row.is_stored.replace(true));
            self.write(&row.slot, interval, marks.with(Marks::FOLLOWED, rows.peek().is_some()))?;
        }
        Ok(())
    }
}

/// Sweeps the points at which the covering rows change.
pub(crate) struct Flattener<'a> {
    rules: &'a Rules,
    cover: Cover<'a>,
    /// The last point of the partition, and of the stretch in hand.
    partition_end: Point,
    end: Point,
    /// The slot of the stretch's tombstone, or nothing.
    gap: Vec<u8>,
    /// The start of the latest row: more may yet start there.
    open_point: Option<Point>,
    /// The earlier row that a duplicate would collide with.
    reach: Option<(Span, u64)>,
    overlap: Option<[u64; 2]>,
    room_bytes: usize,
}

enum Cover<'a> {
    Best(Winners<'a>),
    All(Window),
}

impl<'a> Flattener<'a> {
    pub(crate) fn new(rules: &'a Rules, partition_end: Point, room_bytes: usize) -> Self {
        let cover = match rules.on_duplicate {
            OnDuplicate::All if !rules.narrowest_wins => Cover::All(Window::default()),
            _ => Cover::Best(Winners::default()),
        };
        let (gap, open_point, reach, overlap) = Default::default();
        Self {
            rules,
            cover,
            partition_end,
            end: partition_end,
            gap,
            open_point,
            reach,
            overlap,
            room_bytes,
        }
    }

    pub(crate) fn push<S: Sink>(
        &mut self,
        row: &Row<'_>,
        position: u64,
        writer: &mut PartitionWriter<S>,
    ) -> Result<(), Error> {
        let (from, span) = (row.from(), row.span());
        if row.is_tombstone() {
            self.end_stretch(writer)?;
            (self.open_point, self.end) = (Some(from), span.last);
            return writer.pack(row, &mut self.gap);
        }
        // An empty range covers nothing, so it overlaps nothing either.
        if self.rules.on_duplicate == OnDuplicate::Error && span.first <= span.last {
            self.find_overlap(span, position);
        }
        if self.overlap.is_some() {
            return Ok(());
        }
        if self.open_point != Some(from) {
            self.sweep_to(Some(from), writer)?;
        }
        let (mut slot, is_stored) = (Vec::new(), row.marks().has(Marks::COPY).into());
        writer.pack(row, &mut slot)?;
        let row_bytes = slot.capacity() + 2 * size_of::<Held>();
        let held =
            Rc::new(Held { slot, span, order: row.order(), rank: row.rank()?.into(), is_stored });
        let rows = match &mut self.cover {
            Cover::Best(winners) => {
                winners.add(held, self.rules, &mut Output { writer, gap: None })?
            }
            Cover::All(window) => window.add(held),
        };
        if rows.saturating_mul(row_bytes) > self.room_bytes {
            Err(Error::Overlapping)
        } else {
            Ok(())
        }
    }

    fn find_overlap(&mut self, span: Span, position: u64) {
        if let Some((earlier, earlier_position)) = self.reach.replace((span, position)) {
            let collides = if self.rules.narrowest_wins {
                earlier == span
            } else {
                span.first <= earlier.last
            };
            self.overlap = self.overlap.or(collides.then_some([earlier_position, position]));
        }
    }

    /// Settles every point before `next`, or all to the end of the stretch.
    fn sweep_to<S: Sink>(
        &mut self,
        next: Option<Point>,
        writer: &mut PartitionWriter<S>,
    ) -> Result<(), Error> {
        let out = &mut Output { writer, gap: Some(&*self.gap).filter(|gap| !gap.is_empty()) };
        let (mut point, last) = (
            std::mem::replace(&mut self.open_point, next),
            next.map_or(self.end, |next| next.saturating_sub(1)),
        );
        while let Some(first) = point.filter(|&first| first <= last) {
            let settled = match &mut self.cover {
                Cover::Best(winners) => winners.settle(Span { first, last }, out)?,
                Cover::All(window) => window.settle(Span { first, last }, out)?,
            };
            point = settled.checked_add(1);
        }
        match &mut self.cover {
            _ if next.is_some() => {}
            Cover::Best(winners) => winners.clear(),
            Cover::All(window) => std::mem::take(window).write(self.end, out)?,
        }
        Ok(())
    }

    fn end_stretch<S: Sink>(&mut self, writer: &mut PartitionWriter<S>) -> Result<(), Error> {
        self.sweep_to(None, writer)?;
        self.gap.clear();
        (self.end, self.reach) = (self.partition_end, None);
        Ok(())
    }

    /// Returns the positions of two duplicates, if there are any and the policy forbids them.
    pub(crate) fn end_key<S: Sink>(
        &mut self,
        writer: &mut PartitionWriter<S>,
    ) -> Result<Option<[u64; 2]>, Error> {
        self.end_stretch(writer)?;
        Ok(self.overlap.take())
    }
}

struct Contender<'a> {
    row: Rc<Held>,
    /// Under `all`, later rows with the same span.
    twins: Vec<Rc<Held>>,
    rules: &'a Rules,
}

impl Ord for Contender<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let (left, right) = (&self.row, &other.row);
        let narrowness =
            |span: Span| self.rules.narrowest_wins.then_some((span.first, Reverse(span.last)));
        let by_policy = || self.rules.prefer((&left.rank, left.order), (&right.rank, right.order));
        narrowness(left.span).cmp(&narrowness(right.span)).then_with(by_policy)
    }
}

impl PartialOrd for Contender<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Contender<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Contender<'_> {}

#[derive(Default)]
struct Winners<'a> {
    /// The rows that may yet be the best at some point, the best on top.
    heap: BinaryHeap<Contender<'a>>,
    /// Those that start at the open point, and need a slot there.
    arrivals: Vec<Rc<Held>>,
}

impl<'a> Winners<'a> {
    /// Returns about how many rows it holds.
    fn add<S: Sink>(
        &mut self,
        row: Rc<Held>,
        rules: &'a Rules,
        out: &mut Output<'_, S>,
    ) -> Result<usize, Error> {
        const MAX_ARRIVALS: usize = 1024;
        let (span, held) = (row.span, self.heap.len());
        if let Some(mut top) = self.heap.peek_mut()
            && rules.on_duplicate == OnDuplicate::All
            && top.row.span == span
        {
            top.twins.push(row.clone());
            self.arrivals.push(row);
            return Ok(held + top.twins.len());
        }
        if self.arrivals.len() >= MAX_ARRIVALS {
            self.store_arrivals(out)?;
        }
        self.arrivals.push(row.clone());
        let new = Contender { row, twins: Vec::new(), rules };
        let is_beaten =
            self.heap.peek().is_some_and(|top| *top > new && top.row.span.last >= span.last);
        if span.first <= span.last && !is_beaten {
            // Dropping rows that can never win again keeps the heap small, as for as-of.
            while self.heap.peek().is_some_and(|top| *top < new && top.row.span.last <= span.last) {
                self.heap.pop();
            }
            self.heap.push(new);
        }
        Ok(held)
    }

    fn store_arrivals<S: Sink>(&mut self, out: &mut Output<'_, S>) -> Result<(), Error> {
        let mut unstored = self.arrivals.drain(..).filter(|row| !row.is_stored.replace(true));
        unstored.try_for_each(|row| {
            out.write(&row.slot, Span { last: row.span.first, ..row.span }, Marks::IDLE)
        })
    }

    /// Writes what holds from the first of some points, and returns the last for which it does.
    fn settle<S: Sink>(&mut self, points: Span, out: &mut Output<'_, S>) -> Result<Point, Error> {
        while self.heap.peek().is_some_and(|top| top.row.span.last < points.first) {
            self.heap.pop();
        }
        if let Some(top) = self.heap.peek() {
            let has_twins = !top.twins.is_empty();
            self.arrivals.retain(|row| {
                !(Rc::ptr_eq(row, &top.row) || has_twins && row.span == top.row.span)
            });
        }
        self.store_arrivals(out)?;
        let top = self.heap.peek();
        let last = top.map_or(points.last, |top| top.row.span.last.min(points.last));
        let rows = top.into_iter().flat_map(|top| [&top.row].into_iter().chain(&top.twins));
        out.answer(Span { last, ..points }, rows).map(|()| last)
    }

    fn clear(&mut self) {
        self.heap.clear();
        self.arrivals.clear();
    }
}

/// For ranges under `all`. Listing the covering rows at every change could take quadratic room, so
/// a window lists each row that touches it, and a lookup filters them. It closes before the list is
/// twice the fewest that cover any of its points, so room and lookups stay linear (Chazelle's
/// filtering search).
#[derive(Default)]
struct Window {
    start: Option<Point>,
    listed: Vec<Rc<Held>>,
    arriving: Vec<Rc<Held>>,
    ends: BinaryHeap<Reverse<Point>>,
    fewest: usize,
}

impl Window {
    /// Returns how many rows it holds.
    fn add(&mut self, row: Rc<Held>) -> usize {
        self.ends.push(Reverse(row.span.last));
        self.arriving.push(row);
        self.listed.len() + self.arriving.len()
    }

    fn settle<S: Sink>(&mut self, points: Span, out: &mut Output<'_, S>) -> Result<Point, Error> {
        let at = points.first;
        while self.ends.peek().is_some_and(|&Reverse(last)| last < at) {
            self.ends.pop();
        }
        self.fewest = self.fewest.min(self.ends.len());
        if self.listed.len() + self.arriving.len() >= 2 * self.fewest {
            self.write(at.saturating_sub(1), out)?;
            self.listed.retain(|row| row.span.last >= at);
            (self.start, self.fewest) = (Some(at), self.ends.len());
        }
        self.listed.append(&mut self.arriving);
        Ok(self.ends.peek().map_or(points.last, |&Reverse(last)| last.min(points.last)))
    }

    fn write<S: Sink>(&mut self, last: Point, out: &mut Output<'_, S>) -> Result<(), Error> {
        let Some(first) = self.start else { return Ok(()) };
        self.listed.sort_unstable_by_key(|row| row.order);
        out.answer(Span { first, last }, self.listed.iter())
    }
}
