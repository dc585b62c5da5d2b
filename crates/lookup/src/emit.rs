//! From answers to output batches of bounded size, by the action for misses.

use std::sync::Arc;

use arrow_array::StringArray;
use fileset_common::parallel::Emit;
use fileset_common::{Error, ErrorKind, OnMiss, Result, quoted};
use fileset_format::{Gather, Row};
use fileset_tables::Batch;
use fileset_values::display_value;

use crate::answers::{Answers, Asked};
use crate::binding::Binding;
use crate::engine::Engine;
use crate::outcome::Outcome;

/// An input row that a lookup turned away.
#[derive(Debug)]
pub struct Reject {
    /// Where the input has it.
    pub position: u64,
    /// Why, for the rejects file.
    pub reason: std::borrow::Cow<'static, str>,
}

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
    /// A size that no row passes, if that is so small that rows need not be measured.
    narrow_bytes: Option<usize>,
    /// For each row of the output so far: the input row, and its outcome.
    taken: Vec<u32>,
    outcomes: Vec<Outcome>,
    /// The size of the output so far. The input counts only where a row is repeated.
    bytes: usize,
    rejects: Vec<Reject>,
    counts: [u64; Outcome::COUNT],
}

impl<'a, 'r> Emitter<'a, 'r> {
    pub(crate) fn new(
        engine: &'r Engine,
        binding: &'r Binding,
        batch: &'r Batch,
        emit: Emit<'a, Emitted>,
    ) -> Self {
        let expected_rows = batch.len().min(binding.limit_bytes / (4 * engine.columns.len() + 1));
        let gather = Gather::new(engine.fileset.codec(), &engine.columns, expected_rows)
            .within(binding.limit_bytes);
        let narrow_bytes = engine.fileset.narrow_row_bytes(&gather, binding.limit_bytes);
        let narrow_bytes = narrow_bytes.filter(|bytes| {
            engine.database.is_none() && gather.row_bytes(&engine.miss_row()) <= 8 * bytes
        });
        let (taken, outcomes, rejects) = (Vec::with_capacity(batch.len()), Vec::new(), Vec::new());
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
            rejects,
            counts: [0; Outcome::COUNT],
        }
    }

    /// Adds a slice that begins at the batch's row `start`.
    pub(crate) fn push(
        &mut self,
        start: usize,
        asked: &Asked,
        answers: &Answers<'r>,
    ) -> Result<()> {
        let mut pending = Vec::new();
        for first in (0..answers.outcomes.len()).step_by(Gather::BLOCK_ROWS) {
            let block = first..answers.outcomes.len().min(first + Gather::BLOCK_ROWS);
            let (outcomes, found) =
                (&answers.outcomes[block.clone()], &answers.found[block.clone()]);
            let counts = count(outcomes);
            self.counts.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
            let first_refused = if self.engine.setup.on_miss == OnMiss::Keep {
                Outcome::Unreadable
            } else {
                Outcome::Miss
            };
            let one_for_one = counts[first_refused as usize..].iter().all(|&count| count == 0)
                && (!self.engine.several || found.iter().all(|found| found.count == 1));
            let bytes = || found.iter().map(|it| self.gather.row_bytes(&it.first)).sum::<usize>();
            if one_for_one
                && (self.narrow_bytes.is_some() || bytes() <= self.binding.limit_bytes / 2)
            {
                self.taken.extend((start + block.start) as u32..(start + block.end) as u32);
                self.outcomes.extend_from_slice(outcomes);
                self.append(found, 0)?;
            } else {
                self.push_each(start, block, asked, answers, &mut pending)?;
            }
        }
        Ok(())
    }

    fn push_each(
        &mut self,
        start: usize,
        block: std::ops::Range<usize>,
        asked: &Asked,
        answers: &Answers<'r>,
        pending: &mut Vec<Row<'r>>,
    ) -> Result<()> {
        /// Past this many repeats, an input row's own size is worth finding out.
        const FEW_REPEATS: usize = 8;
        const ROWS_AHEAD: usize = 4;
        let (engine, room_bytes) = (self.engine, self.binding.limit_bytes / 2);
        let (mut pending_bytes, mut repeated_bytes) = (0, 0);
        for row in block {
            if let Some(ahead) = answers.found.get(row + ROWS_AHEAD).filter(|it| it.count > 1) {
                ahead.prefetch();
            }
            let outcome = answers.outcomes[row];
            if !outcome.is_hit() && !self.keeps(start, row, asked, answers)? {
                continue;
            }
            let point = engine.fileset.point_to_cover(asked.points.get(row).copied().flatten());
            let found = answers.found[row];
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

    /// Whether a row that found nothing stays. Rejects it, or fails, as the options say.
    fn keeps(
        &mut self,
        start: usize,
        row: usize,
        asked: &Asked,
        answers: &Answers<'_>,
    ) -> Result<bool> {
        let outcome = answers.outcomes[row];
        let (setup, position) = (&self.engine.setup, self.batch.position(start + row));
        let place = || self.binding.places.describe(position);
        let name = |column: usize| self.batch.columns().schema_ref().field(column).name();
        let key_fault = || {
            let found =
                asked.keys.faults().binary_search_by_key(&row, |fault| fault.value.row).ok();
            found
                .map(|at| &asked.keys.faults()[at])
                .map(|fault| (self.binding.keys[fault.part], &fault.value))
        };
        let point_fault = || {
            let found = asked.point_faults.binary_search_by_key(&row, |fault| fault.row).ok();
            let network = self.engine.fileset.definition().network_part();
            self.binding
                .at
                .or(network.map(|part| self.binding.keys[part]))
                .zip(found.map(|at| &asked.point_faults[at]))
        };
        let fault =
            (outcome == Outcome::Unreadable).then(|| key_fault().or_else(point_fault)).flatten();
        let reason = match (outcome, setup.on_miss, fault) {
            (_, OnMiss::Reject, Some((column, value))) => {
                format!("unreadable key: column {}: {value}", quoted(name(column))).into()
            }
            (_, _, Some((column, value))) => {
                let error = Error::bad_value(&place(), name(column), value);
                return Err(error.with_hint("--rejects FILE sets such rows aside"));
            }
            (Outcome::Skipped, ..) | (_, OnMiss::Keep, _) => return Ok(true),
            (_, OnMiss::Drop, _) => return Ok(false),
            (Outcome::NullKey, OnMiss::Reject, _) => "null key".into(),
            (_, OnMiss::Reject, _) => {
                let fetched = answers.fetched.binary_search(&row).is_ok();
                self.engine.fileset.why_missed(&asked.keys, row, fetched)?.into()
            }
            (_, OnMiss::Fail, _) => {
                let tell = |&column: &usize| {
                    let value = display_value(self.batch.columns().column(column), start + row);
                    format!("{} = {}", fileset_values::printable(name(column)), quoted(&value))
                };
                let key: Vec<_> =
                    self.binding.keys.iter().chain(&self.binding.at).map(tell).collect();
                let (place, lookup, key) = (place(), quoted(&setup.name), key.join(", "));
                let message =
                    format!("{place}: {lookup} has no match for {key}, and --on-miss is fail");
                return Err(Error::new(ErrorKind::Miss, message));
            }
        };
        self.rejects.push(Reject { position, reason });
        Ok(false)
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
        let Some(&first) = self.taken.first() else { return Ok(()) };
        let mut arrays =
            self.gather.finish().map_err(|error| self.engine.fileset.ungathered(error))?;
        if self.engine.setup.options.source_column.is_some() {
            let source = |outcome: &Outcome| match outcome {
                Outcome::Hit => "fileset",
                Outcome::DatabaseHit => "database",
                Outcome::Skipped => "skipped",
                _ => "miss",
            };
            arrays.push(Arc::new(StringArray::from_iter_values(self.outcomes.iter().map(source))));
        }
        let adjacent =
            self.taken.iter().zip(first..).fold(true, |all, (&row, next)| all & (row == next));
        let input = match adjacent {
            true => self.batch.slice(first as usize, self.taken.len()),
            false => self.batch.take(&self.taken)?,
        };
        self.taken.clear();
        self.outcomes.clear();
        self.bytes = 0;
        (self.emit)(Emitted::Rows(input.append(&self.binding.added, arrays)?))
    }

    pub(crate) fn finish(mut self) -> Result<[u64; Outcome::COUNT]> {
        self.flush()?;
        if !self.rejects.is_empty() {
            (self.emit)(Emitted::Rejects(self.rejects))?;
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
