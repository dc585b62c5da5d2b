//! For a fileset that cannot stay in memory: hold a large window of input, copy its keys' rows to the
//! heap in file order, and answer the window from those.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use fileset_common::parallel::{self, Emit};
use fileset_common::{Result, RunOptions};
use fileset_probe::{Sweep, SweptRows, Way};
use fileset_tables::Batch;

use super::chain::Engines;
use super::pipeline::{Item, MIN_FULL_BATCH_ROWS, Pipeline, Swept, Task, Tasks};
use super::window::{self, Window};

const MIN_SWEEP_BYTES: usize = 32 << 20;

fn forced(options: &RunOptions) -> Option<Way> {
    options.paging.map(|paging| paging.0)
}

pub(super) fn lookups_to_sweep(
    engines: &Engines,
    options: &RunOptions,
    input_bytes: Option<u64>,
    memory_bytes: usize,
) -> Vec<usize> {
    let reloading =
        engines.iter().flat_map(|it| it.with_alternatives()).any(|it| it.setup.starts_afresh());
    let wants_sweep = |at: &usize| {
        engines[*at].fileset.is_direct()
            && engines[*at].fileset.index().wants_sweep(
                forced(options),
                input_bytes,
                memory_bytes as u64 / 8,
            )
    };
    // Each sweep has threads of its own, and a small window gains nothing.
    let most = if reloading { 0 } else { (memory_bytes / MIN_SWEEP_BYTES).max(2) };
    (0..engines.len()).filter(wants_sweep).take(most).collect()
}

/// Runs the lookups from `first` up to `lookup`, and gives tasks that carry the answers of `lookup`.
pub(super) fn tasks(
    pipeline: Arc<Pipeline>,
    tasks: Tasks,
    Range { start: first, end: lookup }: Range<usize>,
    window_bytes: usize,
    patience: Duration,
) -> Tasks {
    /// A key, its place among its partition's, and where its answer was put.
    const QUESTION_BYTES: usize = 24;
    let pass_on =
        |batches: Vec<Batch>, emit: Emit<'_, Batch>| batches.into_iter().try_for_each(emit);
    let (upstream, engines) =
        (pipeline.spawn(tasks, first..lookup, pass_on), pipeline.chain.engines());
    let key_bytes = Sweep::answer_bytes(engines[lookup].fileset.index()) + QUESTION_BYTES;
    let (backwards, released) = (true, None);
    let sweeps = Sweeps { pipeline, engines, lookup, window_bytes, key_bytes, backwards, released };
    window::tasks(sweeps, upstream, window_bytes, patience)
}

struct Sweeps {
    pipeline: Arc<Pipeline>,
    engines: Engines,
    lookup: usize,
    window_bytes: usize,
    /// What a sweep needs for each row.
    key_bytes: usize,
    /// Sweeps alternate in direction, so that each begins with the pages that the last one left.
    backwards: bool,
    /// Hangs up when the last window has been dropped.
    released: Option<Receiver<()>>,
}

impl Window for Sweeps {
    type Rows = Batch;

    fn hold(&mut self, batch: Batch) -> (Batch, usize) {
        let bytes = batch.len() * self.key_bytes;
        (batch, bytes)
    }

    fn release(&mut self, items: Vec<Item<Batch>>) -> Result<Vec<Task>> {
        let batches = items
            .iter()
            .filter_map(|item| if let Item::Rows(batch) = item { Some(batch) } else { None });
        // Two windows' answers must not be held at once, however slow the consumer.
        let (in_use, released) = channel();
        _ = self.released.replace(released).map(|last| last.recv());
        let mut answers = self.read(&batches.collect::<Vec<_>>())?.into_iter();
        let task = |item| {
            let rows = if matches!(item, Item::Rows(_)) { answers.next() } else { None };
            let swept = rows.map(|rows| Swept { rows, _in_use: in_use.clone() });
            Task::of(item, self.engines.clone(), swept)
        };
        Ok(items.into_iter().map(task).collect())
    }
}

impl Sweeps {
    /// The answers of each batch; or none, if there are too few keys to gain from a sweep, or their
    /// rows are too large to hold.
    fn read(&mut self, batches: &[&Batch]) -> Result<Vec<SweptRows>> {
        let engine = &*self.engines[self.lookup];
        let (options, binding) =
            (&self.pipeline.chain.options, &self.pipeline.bindings[self.lookup]);
        let rows: usize = batches.iter().map(|batch| batch.len()).sum();
        if rows == 0 || rows < MIN_FULL_BATCH_ROWS && forced(options).is_none() {
            return Ok(Vec::new());
        }
        let threads = self.pipeline.workers.threads.clamp(1, options.resources.thread_count());
        let questions =
            parallel::each(batches.len(), threads, |at| binding.questions(engine, batches[at]))?;
        self.backwards = !self.backwards;
        let room_bytes = rows * self.key_bytes + self.window_bytes / 8;
        let (sweep, fits) = (
            Sweep::new(engine.fileset.index(), questions, self.backwards, room_bytes),
            AtomicBool::new(true),
        );
        parallel::each(sweep.turns(), threads, |turn| {
            if fits.load(Ordering::Relaxed)
                && !sweep.turn(turn).map_err(|damage| engine.fileset.damaged(damage))?
            {
                fits.store(false, Ordering::Relaxed);
            }
            options.resources.monitor.advance(0)
        })?;
        Ok(if fits.into_inner() { sweep.finish().collect() } else { Vec::new() })
    }
}
