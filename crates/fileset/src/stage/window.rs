//! For a fileset that cannot stay in memory: hold a large window of input, copy its keys' rows to the
//! heap in file order, and answer the window from those.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use fileset_common::parallel::{self, Ordered};
use fileset_common::{Result, RunOptions};
use fileset_lookup::Engine;
use fileset_probe::{Sweep, SweptRows, Way};
use fileset_tables::Batch;

use super::chain::Engines;
use super::pipeline::{Item, MIN_FULL_BATCH_ROWS, Pipeline, Swept, Task, Tasks};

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

/// Regroups what `upstream` gives into tasks that carry their answers.
pub(super) fn tasks(
    pipeline: Arc<Pipeline>,
    lookup: usize,
    upstream: Ordered<Item<Batch>>,
    window_bytes: usize,
    patience: Duration,
) -> Tasks {
    let engines = pipeline.chain.engines();
    let mut windows = Windows {
        pipeline,
        engines,
        lookup,
        upstream,
        window_bytes,
        patience,
        backwards: true,
        released: None,
    };
    let mut ready = VecDeque::new();
    Box::new(std::iter::from_fn(move || {
        if ready.is_empty() {
            ready = windows.next().unwrap_or_else(|error| [Err(error)].into());
        }
        ready.pop_front()
    }))
}

struct Windows {
    pipeline: Arc<Pipeline>,
    engines: Engines,
    lookup: usize,
    upstream: Ordered<Item<Batch>>,
    window_bytes: usize,
    /// How long to wait for more input before answering what there is.
    patience: Duration,
    /// Sweeps alternate in direction, so that each begins with the pages that the last one left.
    backwards: bool,
    /// Hangs up when the last window has been dropped.
    released: Option<Receiver<()>>,
}

impl Windows {
    fn next(&mut self) -> Result<VecDeque<Result<Task>>> {
        let engine = self.engines[self.lookup].clone();
        /// A key, its place among its partition's, and where its answer was put.
        const QUESTION_BYTES: usize = 24;
        let key_bytes = Sweep::answer_bytes(engine.fileset.index()) + QUESTION_BYTES;
        let (mut items, mut bytes, mut failure) = (Vec::new(), 0, None);
        while bytes < self.window_bytes && failure.is_none() {
            let patience = if items.is_empty() { Duration::MAX } else { self.patience };
            match self.upstream.next_within(patience).ok().flatten() {
                None => break,
                Some(Err(error)) => failure = Some(error),
                Some(Ok(Item::Rows(batch))) => {
                    let live = self.patience < Duration::MAX && batch.len() < MIN_FULL_BATCH_ROWS;
                    bytes += if live {
                        self.window_bytes
                    } else {
                        batch.memory_bytes() + batch.len() * key_bytes
                    };
                    items.push(Item::Rows(batch));
                }
                Some(Ok(Item::End(_))) => {}
                Some(Ok(other)) => items.push(other),
            }
        }
        let batches = items
            .iter()
            .filter_map(|item| if let Item::Rows(batch) = item { Some(batch) } else { None });
        // Two windows' answers must not be held at once, however slow the consumer.
        let (in_use, released) = channel();
        _ = self.released.replace(released).map(|last| last.recv());
        let mut answers = self.read(&engine, &batches.collect::<Vec<_>>(), key_bytes)?.into_iter();
        let task = |item| {
            let rows = if matches!(item, Item::Rows(_)) { answers.next() } else { None };
            let swept = rows.map(|rows| Swept { rows, _in_use: in_use.clone() });
            Ok(Task {
                items: Box::new(std::iter::once(Ok(item))),
                engines: self.engines.clone(),
                swept,
                in_use: None,
            })
        };
        Ok(items.into_iter().map(task).chain(failure.map(Err)).collect())
    }

    /// The answers of each batch; or none, if there are too few keys to gain from a sweep, or their
    /// rows are too large to hold.
    fn read(
        &mut self,
        engine: &Engine,
        batches: &[&Batch],
        key_bytes: usize,
    ) -> Result<Vec<SweptRows>> {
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
        let room_bytes = rows * key_bytes + self.window_bytes / 8;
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
