//! For a fileset that cannot stay in memory: hold a large window of input, read its keys' entries in
//! file order into a small fileset on the heap, and look the window up in that.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use fileset_build::{Budget, PartitionWriter};
use fileset_common::parallel::{self, Ordered};
use fileset_common::{Error, ErrorKind, Result};
use fileset_format::{Layer, partition_of};
use fileset_lookup::Engine;
use fileset_probe::{Index, Sweep};
use fileset_store::{OpenLayer, PartitionBytes};
use fileset_tables::Batch;

use super::chain::Engines;
use super::pipeline::{Item, MIN_FULL_BATCH_ROWS, Pipeline, Task, Tasks, Window};

/// A smaller input has too few keys to gain from a sweep.
const MIN_INPUT_BYTES: u64 = 1 << 20;

pub(super) fn lookups_to_sweep(
    engines: &Engines,
    input_bytes: Option<u64>,
    memory_bytes: usize,
) -> Vec<usize> {
    let reloading = engines.iter().any(|engine| engine.setup.options.reload);
    if reloading || input_bytes.is_some_and(|bytes| bytes < MIN_INPUT_BYTES) {
        return Vec::new();
    }
    let needs_sweep = |base: &Arc<OpenLayer>| Sweep::is_needed(base, memory_bytes as u64 / 8);
    (0..engines.len())
        .filter(|&at| engines[at].fileset.layers().first().is_some_and(needs_sweep))
        .collect()
}

/// Regroups what `upstream` gives into tasks that carry their window's entries.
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
        let base = &engine.fileset.layers()[0];
        // A key costs its entry, its share of an index, and its hash.
        let key_bytes =
            (base.file_bytes() / base.layer.total(|info| info.keys).max(1)) as usize + 8;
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
                Some(Ok(other)) => items.push(other),
            }
        }
        let batches = items
            .iter()
            .filter_map(|item| if let Item::Rows(batch) = item { Some(batch) } else { None });
        // Two windows' entries must not be held at once, however slow the consumer.
        let (in_use, released) = channel();
        _ = self.released.replace(released).map(|last| last.recv());
        let index = self.read(&engine, &batches.collect::<Vec<_>>(), key_bytes)?;
        let window = index.map(|index| Arc::new(Window { index, _in_use: in_use }));
        let task = |item| {
            let items = Box::new(std::iter::once(Ok(item)));
            Ok(Task { items, engines: self.engines.clone(), window: window.clone() })
        };
        Ok(items.into_iter().map(task).chain(failure.map(Err)).collect())
    }

    /// `None` if there are too few keys to gain from a sweep, or their entries are too large to hold.
    fn read(
        &mut self,
        engine: &Engine,
        batches: &[&Batch],
        key_bytes: usize,
    ) -> Result<Option<Index>> {
        let rows: usize = batches.iter().map(|batch| batch.len()).sum();
        if rows < MIN_FULL_BATCH_ROWS {
            return Ok(None);
        }
        let (resources, binding) =
            (&self.pipeline.chain.options.resources, &self.pipeline.bindings[self.lookup]);
        let (mut layers, shape) = (engine.fileset.layers().to_vec(), engine.fileset.shape());
        let (base, threads) = (layers[0].clone(), resources.thread_count());
        let (count, bits) = (base.bytes.len(), base.layer.partition_bits());
        let hashes = parallel::each(batches.len(), threads, |at| {
            let mut hashes = binding.hashes(engine, batches[at]);
            hashes.sort_unstable();
            Ok(hashes)
        })?;
        self.backwards = !self.backwards;
        let (backwards, room_bytes, held_bytes) =
            (self.backwards, self.window_bytes as u64, AtomicU64::new(0));
        let sweep = Sweep::new(&base, backwards, (rows * key_bytes) as u64);
        let swept = parallel::each(count, threads, |turn| {
            let number = sweep.number(turn);
            let own = |sorted: &'_ Vec<u64>| {
                let before =
                    |number| sorted.partition_point(|&hash| partition_of(hash, bits) < number);
                sorted[before(number)..before(number + 1)].to_vec()
            };
            let mut wanted: Vec<u64> = hashes.iter().flat_map(own).collect();
            wanted.sort_unstable();
            wanted.dedup();
            let bytes = Vec::with_capacity(wanted.len() * (key_bytes - 8) * 33 / 32 + 128);
            let mut writer = PartitionWriter::new(bytes, 0, &Budget::unlimited());
            let copied = sweep.partition(turn, shape, &wanted, |found| {
                let size = found.entry.as_bytes().len() as u64;
                // Small entries cannot stray far from the estimate, so only large ones are counted.
                if size > 2 * key_bytes as u64
                    && held_bytes.fetch_add(size, Ordering::Relaxed) + size > room_bytes / 8
                {
                    return Err(fileset_build::Error::Cancelled);
                }
                writer.copy(found.hash, found.entry, shape)
            });
            copied.map_err(|error| engine.fileset.uncopied(error))?;
            resources.monitor.advance(0)?;
            Ok::<_, Error>(writer.finish(bits)?)
        });
        let mut swept = match swept {
            Err(error) if error.kind() == ErrorKind::Cancelled => {
                return resources.monitor.advance(0).map(|()| None);
            }
            swept => swept?,
        };
        if backwards {
            swept.reverse();
        }
        let (bytes, partitions) =
            swept.into_iter().map(|(bytes, info)| (PartitionBytes::Owned(bytes), info)).unzip();
        layers[0] = Arc::new(OpenLayer { layer: Layer { generation: 0, partitions }, bytes });
        Ok(Some(Index::new(layers, shape)))
    }
}
