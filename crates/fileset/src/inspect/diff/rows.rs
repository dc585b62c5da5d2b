//! Finds the rows that differ. Both filesets are in hash order, so each is read forward.

use std::sync::Arc;

use arrow_array::RecordBatch;
use fileset_change::load::sift::SlotSet;
use fileset_change::scan::{Collector, Piece, Scanning};
use fileset_common::parallel::Emit;
use fileset_common::{Error, Result};
use fileset_format::{Damage, Matches, Row, Run, Shape, hash_key};
use fileset_lookup::View;
use fileset_probe::History;

use super::Change;
use super::definitions::Compared;
use super::output::Output;
use super::overlaps::Overlaps;

pub(super) struct Side {
    fileset: View,
    _scanning: Scanning,
}

pub(super) struct Comparison {
    pub(super) old: Side,
    pub(super) new: Side,
    /// Old slots whose keys are known to remain, even if `new` has been spared their rows.
    pub(super) seen: Option<Arc<SlotSet>>,
    pub(super) compared: Compared,
    /// Whether equal values should give equal spans and ranks.
    pub(super) same_matching: bool,
    /// Whether the source's order chooses among rows that start at different points.
    pub(super) order_counts: bool,
    /// Whether a difference is reported by all of its rows, and not only named by the first.
    pub(super) whole_rows: bool,
    pub(super) output: Output,
}

/// Takes a change, and the new rows; or the old ones if they were removed.
type Report<'r, 'a> =
    &'r mut dyn FnMut(Change, &mut dyn Iterator<Item = Result<Row<'a>>>) -> Result<()>;

impl Side {
    pub(super) fn of(fileset: &View) -> Self {
        Self { fileset: fileset.clone(), _scanning: Scanning::new(fileset.layers()) }
    }

    fn sound<T>(&self, read: Result<T, Damage>) -> Result<T> {
        read.map_err(|damage| self.fileset.damaged(damage))
    }

    fn rows<'a>(&'a self, found: Option<Matches<'a>>) -> impl Iterator<Item = Result<Row<'a>>> {
        found.into_iter().flat_map(|found| found.rows(None)).map(|row| self.sound(row))
    }

    fn find(&self, key: &[u8]) -> Result<Option<Matches<'_>>> {
        self.sound(self.fileset.index().find(key, hash_key(key), 0))
    }

    fn history(&self, key: &[u8]) -> Result<History<'_>> {
        self.sound(History::new(self.fileset.layers(), key))
    }
}

impl Comparison {
    pub(super) fn run<'a>(
        &'a self,
        piece: &Piece,
        limit_bytes: usize,
        emit: Emit<'_, RecordBatch>,
    ) -> Result<()> {
        let Self { old, new, output, .. } = self;
        let mut collectors = Vec::new();
        for change in Change::ALL {
            let fileset = &[old, new][change.side()].fileset;
            collectors.push(Collector::new(fileset, output.gathered(change), limit_bytes)?);
        }
        let mut pass = |batch: Option<RecordBatch>, change| {
            batch.map_or(Ok(()), |batch| emit(output.label(&batch, change)?))
        };
        let report: Report<'_, 'a> = &mut |change, rows| {
            let mut rows = rows.take(if self.whole_rows { usize::MAX } else { 1 });
            rows.try_for_each(|row| pass(collectors[change as usize].push(row?)?, change))
        };
        let (mut buffers, is_ordered) = (Default::default(), new.fileset.shape() == Shape::Ordered);
        let in_new = piece.each_key(new.fileset.layers(), |run, first| {
            let (key, after) = (first.key()?, Some(Matches { first, count: run.count }));
            if is_ordered {
                self.compare_spans([old.history(key)?, new.history(key)?], &mut buffers, report)?;
            } else if !first.is_tombstone() {
                let before = old.find(key)?;
                if let Some((seen, before)) = self.seen.as_ref().zip(before) {
                    seen.add(before.first.place());
                }
                if let Some(change) =
                    self.compare(old.rows(before), new.rows(after), &mut buffers)?
                {
                    report(change, &mut new.rows(after))?;
                }
            }
            Ok(())
        });
        in_new.map_err(|stop| stop.within(&new.fileset))?;
        let is_unseen =
            |run: &Run<'_>| self.seen.as_ref().is_none_or(|it| !it.has((run.storage, run.at)));
        let only_in_old = piece.each_key_where(old.fileset.layers(), is_unseen, |run, first| {
            let key = first.key()?;
            if is_ordered {
                if let after = new.history(key)?
                    && after.slots() == 0
                {
                    self.compare_spans([old.history(key)?, after], &mut buffers, report)?;
                }
            } else if !first.is_tombstone() && new.find(key)?.is_none() {
                report(Change::Removed, &mut old.rows(Some(Matches { first, count: run.count })))?;
            }
            Ok(())
        });
        only_in_old.map_err(|stop| stop.within(&old.fileset))?;
        let mut collectors = collectors.iter_mut().zip(Change::ALL);
        collectors.try_for_each(|(collector, change)| pass(collector.finish()?, change))
    }

    /// Reports each start, or network, at which one key's old and new rows differ.
    fn compare_spans<'a>(
        &'a self,
        histories: [History<'a>; 2],
        buffers: &mut [Vec<u8>; 2],
        report: Report<'_, 'a>,
    ) -> Result<()> {
        let (sides, mut overlaps) = ([&self.old, &self.new], Overlaps::default());
        let mut streams = histories.each_ref().map(|history| history.by_start().peekable());
        let identity = |row: &Row<'_>| self.new.fileset.identity(row.span());
        // The rows of one start, from both sides.
        let mut rows: Vec<(usize, Row<'a>)> = Vec::new();
        let start_of = |row: &Result<Row<'_>, Damage>| row.ok().map(|row| row.span().first);
        while let Some(start) =
            streams.iter_mut().filter_map(|rows| rows.peek().map(start_of)).min()
        {
            rows.clear();
            for (side, stream) in streams.iter_mut().enumerate() {
                while let Some(row) = stream.next_if(|row| start_of(row) == start) {
                    rows.push((side, sides[side].sound(row)?));
                }
            }
            rows.sort_by_key(|(_, row)| identity(row));
            for named in rows.chunk_by(|(_, left), (_, right)| identity(left) == identity(right)) {
                let (before, after) = named.split_at(named.partition_point(|(side, _)| *side == 0));
                let [olds, news] = [before, after].map(|rows| rows.iter().map(|(_, row)| Ok(*row)));
                let mut difference = self.compare(olds, news, buffers)?;
                // Equal text may have been read as other dates or numbers.
                for ((_, old), (_, new)) in
                    before.iter().zip(if difference.is_none() { after } else { &[] })
                {
                    let was = (old.span(), self.old.sound(old.rank())?);
                    let is = (new.span(), self.new.sound(new.rank())?);
                    let has_moved =
                        self.order_counts && !overlaps.keeps_order(is, old.order(), new.order());
                    if has_moved || self.same_matching && was != is {
                        difference = Some(Change::Changed);
                    }
                }
                if let Some(change) = difference {
                    report(change, &mut [before, after][change.side()].iter().map(|it| Ok(it.1)))?;
                }
            }
        }
        Ok(())
    }

    /// How the rows differ, if they do.
    #[inline(always)]
    fn compare<'a>(
        &self,
        mut before: impl Iterator<Item = Result<Row<'a>>>,
        mut after: impl Iterator<Item = Result<Row<'a>>>,
        buffers: &mut [Vec<u8>; 2],
    ) -> Result<Option<Change>> {
        let mut is_first = true;
        loop {
            match (before.next().transpose()?, after.next().transpose()?) {
                (None, None) => return Ok(None),
                (Some(_), None) if is_first => return Ok(Some(Change::Removed)),
                (None, Some(_)) if is_first => return Ok(Some(Change::Added)),
                (Some(old), Some(new)) if self.same_values(&old, &new, buffers)? => {
                    is_first = false
                }
                _ => return Ok(Some(Change::Changed)),
            }
        }
    }

    fn same_values(
        &self,
        old: &Row<'_>,
        new: &Row<'_>,
        buffers: &mut [Vec<u8>; 2],
    ) -> Result<bool> {
        let [left, right] = buffers;
        let mut are_equal = |(from, to): (usize, usize)| {
            let was = self.old.sound(self.old.fileset.codec().cell(old, from, left))?;
            Ok::<_, Error>(was == self.new.sound(self.new.fileset.codec().cell(new, to, right))?)
        };
        for &columns in &self.compared.columns {
            if !are_equal(columns)? {
                return Ok(false);
            }
        }
        for inner in &self.compared.inner {
            let is_same = inner.follows_columns && are_equal(inner.columns())?
                || inner.is_same([&self.old.fileset, &self.new.fileset], [old, new])?;
            if !is_same {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
