//! The part of a run that is on the worker threads: decode, each lookup in turn, finish.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use fileset_common::parallel::{Emit, Ordered, Workers, lock, ordered};
use fileset_common::{Error, Result};
use fileset_lookup::{Binding, Emitted, Reject};
use fileset_probe::SweptRows;
use fileset_tables::{Batch, Chunk, Chunks};

use super::chain::{Chain, Engines};
use super::json::ByRecord;
use super::oversize::{InUse, Oversize};
use super::stats::{Counted, Tally};

/// A smaller batch from a pipe means that the stream is live, and must not be held up.
pub(super) const MIN_FULL_BATCH_ROWS: usize = 1024;

/// A stream of unknown length is taken to be half done, unless it is live. Waiting to be sure would
/// fill the page cache with small pages, which then keep large ones out.
pub(super) fn guess_total_rows(batch_rows: usize, so_far: u64) -> u64 {
    if batch_rows < MIN_FULL_BATCH_ROWS { 0 } else { 2 * so_far }
}

/// The answers that a sweep has copied out for one batch.
pub(super) struct Swept {
    pub(super) rows: SweptRows,
    pub(super) _in_use: InUse,
}

/// One batch of the input, as it was read.
#[cfg_attr(not(feature = "files"), expect(dead_code, reason = "only rejects files read it"))]
pub(super) struct InputRows {
    pub(super) batch: Batch,
    /// The position and the text of each record among them that could not be parsed.
    pub(super) malformed: Vec<(u64, String)>,
}

/// What flows down the pipeline, in order.
pub(super) enum Item<T> {
    /// The input rows that the rejects which follow are taken from, and `None` after the last of
    /// those. Sent only if there may be any.
    Input(Option<InputRows>),
    /// The rows that one lookup, by its number, turned away.
    Rejects(usize, Vec<Reject>),
    Rows(T),
    /// Follows the output of an oversize chunk, to be dropped by whatever has taken that.
    End(InUse),
}

/// One thread's turn of work.
pub(super) struct Task {
    pub(super) items: Box<dyn Iterator<Item = Result<Item<Batch>>> + Send>,
    pub(super) engines: Engines,
    /// For its one batch, in the first lookup that it meets.
    pub(super) swept: Option<Swept>,
    pub(super) in_use: Option<InUse>,
}

impl Task {
    pub(super) fn of(item: Item<Batch>, engines: Engines, swept: Option<Swept>) -> Self {
        Self { items: Box::new(std::iter::once(Ok(item))), engines, swept, in_use: None }
    }
}

pub(super) type Tasks = Box<dyn Iterator<Item = Result<Task>> + Send>;

pub(super) struct Pipeline {
    pub(super) chain: Chain,
    pub(super) bindings: Vec<Binding>,
    /// For JSON records that pass through.
    pub(super) by_record: Option<ByRecord>,
    pub(super) workers: Workers,
    /// What `finish` likes to be given at once.
    pub(super) finish_bytes: usize,
    /// How much output of one batch may wait for its rejects to be known.
    pub(super) siblings_bytes: usize,
    pub(super) tallies: Mutex<Vec<Tally>>,
    pub(super) rows_in: AtomicU64,
    pub(super) rows_out: AtomicU64,
    pub(super) rows_malformed: AtomicU64,
    /// Matches that were turned away, beyond the first of their input row.
    pub(super) repeated_rejects: AtomicU64,
    /// Whether the input was ended early, on request.
    pub(super) was_stopped: AtomicBool,
}

impl Pipeline {
    /// One task for each chunk of the input. The reader of a pipe sees to a stop itself, since it
    /// holds rows that cannot be read again.
    pub(super) fn tasks(
        self: &Arc<Self>,
        mut chunks: Chunks,
        (total_bytes, is_piped): (Option<u64>, bool),
        mut oversize: Oversize,
    ) -> Tasks {
        let this = self.clone();
        let chunks = std::iter::from_fn(move || -> Option<Result<Chunk>> {
            let stopping = this.chain.options.resources.monitor.stopping();
            if is_piped || !stopping.load(Ordering::Relaxed) {
                match chunks.next()?.map_err(Error::from) {
                    Err(error) if is_stop(&error) => {}
                    chunk => return Some(chunk),
                }
            }
            this.was_stopped.store(true, Ordering::Relaxed);
            None
        });
        let this = self.clone();
        Box::new(chunks.map(move |chunk| {
            // Chunks are drawn one at a time, so generations only go forward in the output.
            let (chunk, (engines, _)) =
                (chunk?, this.chain.refresh(|engine| engine.setup.options.reload)?);
            lock(&this.tallies)
                .iter_mut()
                .zip(&*engines)
                .for_each(|(tally, engine)| tally.follow(engine));
            this.chain.options.resources.monitor.advance(chunk.source_bytes())?;
            let in_use = oversize.admit(chunk.source_bytes() as usize);
            let chunks_like_it = total_bytes.map(|total| total / chunk.source_bytes().max(1));
            let rejecting = this.chain.options.rejects_malformed()
                || engines.iter().any(|engine| engine.setup.rejects());
            let (this, indexes) = (this.clone(), engines.clone());
            let items = chunk.decode().flat_map(move |batch| {
                let mut batch = match batch {
                    Ok(batch) => batch,
                    Err(error) => return [Some(Err(error.into())), None, None],
                };
                let (rows, malformed) = (batch.len() as u64, batch.take_malformed());
                this.rows_malformed.fetch_add(malformed.len() as u64, Ordering::Relaxed);
                let so_far = this.rows_in.fetch_add(rows, Ordering::Relaxed) + rows;
                let guess = guess_total_rows(batch.len(), so_far);
                let expected = chunks_like_it.map_or(guess, |chunks| rows * chunks);
                indexes.iter().for_each(|engine| engine.fileset.index().expect_keys(expected));
                let input = rejecting.then(|| InputRows { batch: batch.clone(), malformed });
                [
                    input.map(|input| Ok(Item::Input(Some(input)))),
                    (rows > 0).then(|| Ok(Item::Rows(batch))),
                    rejecting.then(|| Ok(Item::Input(None))),
                ]
            });
            let items = items.flatten();
            Ok(Task { items: Box::new(items), engines, swept: None, in_use })
        }))
    }

    /// Runs some of the lookups, and has `finish` turn their output into what is passed on.
    pub(super) fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        tasks: Tasks,
        lookups: Range<usize>,
        finish: impl Fn(Vec<Batch>, Emit<'_, T>) -> Result<()> + Send + Sync + 'static,
    ) -> Ordered<Item<T>> {
        let this = self.clone();
        let is_last = lookups.end == this.bindings.len();
        let finish_bytes = if is_last { this.finish_bytes } else { 0 };
        ordered(tasks, self.workers, move |Task { mut items, engines, swept, in_use }, emit| {
            // Counts are shared once a task, so that threads do not meet at every lookup.
            let mut counted = vec![Counted::default(); engines.len()];
            let (mut held, mut held_bytes) = (Vec::new(), 0);
            let mut pass = |item: Option<Item<Batch>>| {
                match item {
                    Some(Item::Input(batch)) => return emit(Item::Input(batch)),
                    Some(Item::Rejects(lookup, rejects)) => {
                        return emit(Item::Rejects(lookup, rejects));
                    }
                    Some(Item::End(in_use)) => return emit(Item::End(in_use)),
                    Some(Item::Rows(batch)) => {
                        this.rows_out.fetch_add(
                            if is_last { batch.len() as u64 } else { 0 },
                            Ordering::Relaxed,
                        );
                        held_bytes += if finish_bytes > 0 { batch.memory_bytes() } else { 0 };
                        held.push(batch);
                        if held_bytes < finish_bytes {
                            return Ok(());
                        }
                    }
                    None if held.is_empty() => return Ok(()),
                    None => {}
                }
                held_bytes = 0;
                finish(std::mem::take(&mut held), &mut |finished| emit(Item::Rows(finished)))
            };
            let outcome = items.try_for_each(|item| match item? {
                Item::Rows(batch) => this.look_up_together(
                    (&engines, &mut counted),
                    swept.as_ref().map(|swept| &swept.rows),
                    lookups.clone(),
                    batch,
                    &mut |item| pass(Some(item)),
                ),
                other => pass(Some(other)),
            });
            drop(items);
            for (tally, counted) in lock(&this.tallies).iter_mut().zip(counted) {
                tally.counted.add(counted);
            }
            // The rows before an error leave too.
            pass(None).and(outcome)?;
            in_use.map_or(Ok(()), |in_use| pass(Some(Item::End(in_use))))
        })
    }

    /// Only a lookup that gives several batches for one deepens the stack, so a job may be any length.
    pub(super) fn look_up(
        &self,
        (engines, counted): (&Engines, &mut [Counted]),
        mut swept: Option<&SweptRows>,
        mut lookups: Range<usize>,
        mut batch: Batch,
        emit: Emit<'_, Item<Batch>>,
    ) -> Result<()> {
        while let Some(number) = lookups.next() {
            self.chain.options.resources.monitor.advance(0)?;
            let engine = &engines[number];
            let (mut latest, mut has_later_failed) = (None, false);
            let outcome = self.bindings[number].run(engine, swept.take(), &batch, &mut |emitted| {
                let rows = match (emitted, &self.by_record) {
                    (Emitted::Rejects(rejects), _) => return emit(Item::Rejects(number, rejects)),
                    (Emitted::Rows(rows), Some(by_record)) => by_record.after(number, rows)?,
                    (Emitted::Rows(rows), None) => rows,
                };
                if lookups.is_empty() {
                    return emit(Item::Rows(rows));
                }
                let Some(earlier) = latest.replace(rows) else { return Ok(()) };
                self.look_up((engines, counted), None, lookups.clone(), earlier, emit)
                    .inspect_err(|_| has_later_failed = true)
            });
            if outcome.is_err()
                && let Some(before) = latest.take_if(|_| !has_later_failed)
            {
                self.look_up((engines, counted), None, lookups.clone(), before, emit)?;
            }
            let (outcomes, way) = outcome?;
            counted[number].add(Counted { outcomes, way });
            let Some(latest) = latest else { return Ok(()) };
            batch = latest;
        }
        emit(Item::Rows(batch))
    }
}

/// Whether reading ended because it was asked to stop.
pub(super) fn is_stop(error: &Error) -> bool {
    let cause = std::error::Error::source(error).and_then(|cause| cause.downcast_ref());
    cause.is_some_and(fileset_tables::Error::is_stop)
}
