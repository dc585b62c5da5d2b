//! From answers to output batches of bounded size, by the action for misses.

use std::sync::Arc;

use arrow_array::StringArray;
use fileset_common::parallel::Emit;
use fileset_common::{Error, OnMiss, Result};
use fileset_format::{Gather, Picker, Row};
use fileset_tables::Batch;

use crate::attempt::Attempt;
use crate::binding::Binding;
use crate::engine::Engine;
use crate::misses::{Misses, Reject};
use crate::otherwise::Mixture;
use crate::outcome::Outcome;

/// Past this many repeats, an input row's own size is worth finding out.
const FEW_REPEATS: usize = 8;

/// A piece of what a lookup makes of a batch.
pub enum Emitted {
    /// Input rows, with the columns that it adds.
    Rows(Batch),
    /// The rows that it turned away.
    Rejects(Vec<Reject>),
}

pub(crate) struct Emitter<'a, 'r> {
    engine: &'r Engine,
    binding: &'r Binding,
    batch: &'r Batch,
    emit: Emit<'a, Emitted>,
    gather: Gather<'r>,
    /// In place of `gather`, for a lookup with alternatives.
    mixture: Option<Mixture<'r>>,
    /// In place of `gather`, for a decoded copy: its columns, and the rows to pick from them.
    picks: Option<(&'r Picker, Vec<u32>)>,
    /// A size that no row passes, if that is so small that rows need not be measured.
    narrow_bytes: Option<usize>,
    /// For each row of the output so far: the input row, and its outcome.
    taken: Vec<u32>,
    outcomes: Vec<Outcome>,
    /// The size of the output so far. The input counts only where a row is repeated.
    bytes: usize,
    pub(crate) misses: Misses<'r>,
    counts: [u64; Outcome::COUNT],
}

impl<'a, 'r> Emitter<'a, 'r> {
    pub(crate) fn new(
        engine: &'r Engine,
        binding: &'r Binding,
        batch: &'r Batch,
        emit: Emit<'a, Emitted>,
    ) -> Self {
        let expected_rows = batch.len().saturating_mul(engine.fileset.rows_per_match());
        let expected_rows = expected_rows.min(binding.limit_bytes / (4 * engine.columns.len() + 1));
        let gather = Gather::new(engine.fileset.codec(), &engine.columns, expected_rows)
            .within(binding.limit_bytes);
        let narrow_bytes = engine.narrow_row_bytes(&gather, binding.limit_bytes);
        let (taken, outcomes) = (Vec::with_capacity(expected_rows), Vec::new());
        Self {
            engine,
            binding,
            batch,
            emit,
            gather,
            narrow_bytes,
            taken,
            outcomes,
            bytes: 0,
            mixture: None,
            picks: None,
            misses: Misses { setup: &engine.setup, batch, rejects: Vec::new() },
            counts: [0; Outcome::COUNT],
        }
    }

    /// Adds the attempt's latest slice.
    pub(crate) fn push(&mut self, attempt: &Attempt<'r>) -> Result<()> {
        if self.engine.setup.drops_hits {
            return self.push_misses(attempt);
        }
        if let Some(decoded) = attempt.decoded {
            return self.push_picks(attempt, &decoded.picker);
        }
        let (start, answers) = (attempt.start, &attempt.answers);
        let mut pending = Vec::new();
        for first in (0..answers.outcomes.len()).step_by(Gather::BLOCK_ROWS) {
            let block = first..answers.outcomes.len().min(first + Gather::BLOCK_ROWS);
            let (outcomes, found) =
                (&answers.outcomes[block.clone()], &answers.found[block.clone()]);
            let one_for_one = self.count_keeping_all(outcomes)
                && (!self.engine.several || found.iter().all(|found| found.count == 1));
            let bytes = || found.iter().map(|it| self.gather.row_bytes(&it.first)).sum::<usize>();
            if one_for_one
                && (self.narrow_bytes.is_some() || bytes() <= self.binding.limit_bytes / 2)
            {
                self.taken.extend((start + block.start) as u32..(start + block.end) as u32);
                self.outcomes.extend_from_slice(outcomes);
                self.append(found, 0)?;
            } else {
                self.push_each(attempt, block, &mut pending)?;
            }
        }
        Ok(())
    }

    /// Counts outcomes, and says whether every one of their rows stays.
    #[inline]
    fn count_keeping_all(&mut self, outcomes: &[Outcome]) -> bool {
        let keeps_misses = self.engine.setup.on_miss == OnMiss::Keep;
        let first_refused = if keeps_misses { Outcome::Unreadable } else { Outcome::Miss };
        self.count(outcomes)[first_refused as usize..].iter().all(|&count| count == 0)
    }

    fn push_picks(&mut self, attempt: &Attempt<'r>, picker: &'r Picker) -> Result<()> {
        let (answers, row_bytes) = (&attempt.answers, picker.row_bytes());
        let block_rows = (self.binding.limit_bytes / 2 / row_bytes.max(1)).max(1);
        let blocks = answers.outcomes.chunks(block_rows).zip(answers.picks.chunks(block_rows));
        for (first, (outcomes, found)) in (0..).step_by(block_rows).zip(blocks) {
            let (start, all_stay) =
                ((attempt.start + first) as u32, self.count_keeping_all(outcomes));
            let room = || (picker, Vec::with_capacity(self.taken.capacity()));
            let (_, picks) = self.picks.get_or_insert_with(room);
            if all_stay {
                self.taken.extend(start..start + outcomes.len() as u32);
                self.outcomes.extend_from_slice(outcomes);
                picks.extend_from_slice(found);
            } else {
                for (at, &outcome) in outcomes.iter().enumerate() {
                    if outcome.is_hit() || self.misses.keeps(attempt, first + at)? {
                        self.taken.push(start + at as u32);
                        self.outcomes.push(outcome);
                        picks.push(found[at]);
                    }
                }
            }
            if picks.len() * row_bytes >= self.binding.limit_bytes {
                self.flush()?;
            }
        }
        Ok(())
    }

    fn push_each(
        &mut self,
        attempt: &Attempt<'r>,
        block: std::ops::Range<usize>,
        pending: &mut Vec<Row<'r>>,
    ) -> Result<()> {
        /// Enough that their slots arrive while a block of earlier ones is gathered.
        const ROWS_AHEAD: usize = 12;
        let (start, asked, answers) = (attempt.start, &attempt.asked, &attempt.answers);
        let (engine, room_bytes) = (self.engine, self.binding.limit_bytes / 2);
        let (mut pending_bytes, mut repeated_bytes) = (0, 0);
        for row in block {
            if let Some(ahead) = answers.found.get(row + ROWS_AHEAD).filter(|it| it.count > 1) {
                ahead.prefetch();
            }
            let outcome = answers.outcomes[row];
            if !outcome.is_hit() {
                match self.misses.keeps(attempt, row) {
                    Ok(true) => {}
                    Ok(false) => continue,
                    Err(error) => return self.append(pending, repeated_bytes).and(Err(error)),
                }
            }
            let found = answers.found[row];
            if let (1, Some(bytes)) = (found.count, self.narrow_bytes)
                && pending.len() + 1 < Gather::BLOCK_ROWS
            {
                pending.push(found.first);
                pending_bytes += bytes;
                self.repeat(start + row, outcome, 1);
                continue;
            }
            let point = engine.fileset.point_to_cover(asked.points.get(row).copied().flatten());
            let input_bytes =
                if found.count < FEW_REPEATS { 0 } else { self.batch.row_bytes(start + row) };
            let most_at_once =
                self.narrow_bytes.map_or(1, |bytes| (room_bytes / (bytes + input_bytes)).max(1));
            let mut done = 0;
            while done < found.count {
                let (before, end) = (
                    pending.len(),
                    found.count.min(done + most_at_once.min(Gather::BLOCK_ROWS - pending.len())),
                );
                found
                    .append_rows(done..end, point, pending)
                    .map_err(|damage| engine.fileset.damaged(damage))?;
                let added = &pending[before..];
                let measured = || added.iter().map(|row| self.gather.row_bytes(row)).sum();
                pending_bytes +=
                    self.narrow_bytes.map_or_else(measured, |bytes| bytes * added.len());
                repeated_bytes += input_bytes * added.len();
                self.repeat(start + row, outcome, added.len());
                done = end;
                if pending.len() == Gather::BLOCK_ROWS
                    || pending_bytes + repeated_bytes > room_bytes
                {
                    self.append(pending, repeated_bytes)?;
                    pending.clear();
                    (pending_bytes, repeated_bytes) = (0, 0);
                }
            }
        }
        self.append(pending, repeated_bytes)?;
        pending.clear();
        Ok(())
    }

    #[inline]
    fn repeat(&mut self, row: usize, outcome: Outcome, times: usize) {
        self.taken.extend(std::iter::repeat_n(row as u32, times));
        self.outcomes.extend(std::iter::repeat_n(outcome, times));
    }

    /// Adds one match, in the reference of this `number` among the lookup's alternatives.
    #[inline]
    pub(crate) fn push_mixed(
        &mut self,
        (row, repeats): (usize, usize),
        outcome: Outcome,
        number: usize,
        found: Row<'r>,
    ) -> Result<()> {
        self.repeat(row, outcome, 1);
        self.bytes += if repeats < FEW_REPEATS { 0 } else { self.batch.row_bytes(row) };
        let (engine, limit_bytes) = (self.engine, self.binding.limit_bytes);
        let mixture = self.mixture.get_or_insert_with(|| Mixture::new(engine, limit_bytes));
        mixture.push(number, found)?;
        if self.bytes + mixture.bytes >= limit_bytes { self.flush() } else { Ok(()) }
    }

    /// Counts outcomes, and returns how many of each there were.
    #[inline]
    pub(crate) fn count(&mut self, outcomes: &[Outcome]) -> [u64; Outcome::COUNT] {
        let mut all = [0; Outcome::COUNT];
        for block in outcomes.chunks(Gather::BLOCK_ROWS) {
            all.iter_mut().zip(count(block)).for_each(|(sum, count)| *sum += count);
        }
        self.counts.iter_mut().zip(all).for_each(|(sum, count)| *sum += count);
        all
    }

    /// Adds the rows of a slice that have no match, and no columns.
    fn push_misses(&mut self, attempt: &Attempt<'r>) -> Result<()> {
        self.count(&attempt.answers.outcomes);
        for (row, outcome) in attempt.answers.outcomes.iter().enumerate() {
            if !outcome.is_hit() && self.misses.keeps(attempt, row)? {
                self.taken.push((attempt.start + row) as u32);
            }
        }
        Ok(())
    }

    fn append(&mut self, rows: &[impl AsRef<Row<'r>>], repeated_bytes: usize) -> Result<()> {
        self.gather.append(rows).map_err(|error| self.engine.fileset.ungathered(error))?;
        self.bytes += repeated_bytes;
        if self.bytes + self.gather.memory_bytes() >= self.binding.limit_bytes {
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        let Some((&first, &last)) = self.taken.first().zip(self.taken.last()) else {
            return Ok(());
        };
        let mut arrays = match (&mut self.mixture, self.picks.take()) {
            (Some(mixture), _) => mixture.finish()?,
            (_, Some((picker, rows))) => picker.pick(&rows)?,
            _ => self.engine.finish(&mut self.gather)?,
        };
        if self.engine.setup.options.source_column.is_some() {
            let source = |outcome: &Outcome| match outcome {
                Outcome::Hit => "fileset",
                Outcome::DatabaseHit => "database",
                Outcome::Minted => "minted",
                Outcome::Skipped => "skipped",
                _ => "miss",
            };
            arrays.push(Arc::new(StringArray::from_iter_values(self.outcomes.iter().map(source))));
        }
        let adjacent = (last - first) as usize + 1 == self.taken.len()
            && self.taken.iter().zip(first..).fold(true, |all, (&row, next)| all & (row == next));
        let input = match adjacent {
            true => self.batch.slice(first as usize, self.taken.len()),
            false => self.batch.take(&self.taken)?,
        };
        self.taken.clear();
        self.outcomes.clear();
        self.bytes = 0;
        (self.emit)(Emitted::Rows(input.append(&self.binding.added, arrays)?))
    }

    /// Passes on the rows before one that broke a rule.
    pub(crate) fn fail(&mut self, error: Error) -> Error {
        match error.kind().is_broken_rule() {
            true => self.flush().err().unwrap_or(error),
            false => error,
        }
    }

    pub(crate) fn finish(mut self) -> Result<[u64; Outcome::COUNT]> {
        self.flush()?;
        if !self.misses.rejects.is_empty() {
            (self.emit)(Emitted::Rejects(self.misses.rejects))?;
        }
        Ok(self.counts)
    }
}

/// Counts at most [`Gather::BLOCK_ROWS`] outcomes. One pass for each kind is a few vector steps.
fn count(outcomes: &[Outcome]) -> [u64; Outcome::COUNT] {
    std::array::from_fn(|kind| {
        outcomes.iter().map(|&it| u16::from(it as u8 == kind as u8)).sum::<u16>().into()
    })
}
