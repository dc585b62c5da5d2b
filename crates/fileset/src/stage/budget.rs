//! How a stage's memory is shared out: first to what it keeps, and the rest to each run.

use fileset_build::Budget as BuildBudget;
use fileset_change::load::budget_for_this_run;
use fileset_common::parallel::Workers;
use fileset_common::{Error, Resources, Result};
use fileset_lookup::View;

use super::chain::Engines;
use crate::lookup::{Lookup, Reference};

/// What a stage keeps between runs.
#[derive(Clone, Copy)]
pub(super) struct Kept {
    memory_bytes: usize,
    /// Of plain references, and of converted filesets.
    reference_bytes: usize,
    cache_bytes: usize,
    default_cache_bytes: usize,
}

/// What one run over a stream may use.
pub(super) struct Shares {
    pub(super) workers: Workers,
    pub(super) chunk_bytes: usize,
    /// What each lookup may add to a batch.
    pub(super) added_bytes: usize,
    /// For each lookup's decoded copy of a small reference.
    pub(super) copy_bytes: usize,
    /// For each lookup that is swept, or that mints.
    pub(super) window_bytes: usize,
    /// For chunks of input that one large row has made larger than they should be.
    pub(super) oversize_bytes: usize,
}

impl Shares {
    /// For a batch that is in memory already, and whose output the caller wants in one piece.
    pub(super) fn for_whole_batch(rows: usize, bytes: usize, resources: &Resources) -> Self {
        /// Fewer rows than this are done sooner than a thread starts.
        const MIN_ROWS_PER_THREAD: usize = 4096;
        let (threads, chunk_bytes) = match resources.thread_count().min(rows / MIN_ROWS_PER_THREAD)
        {
            0 | 1 => (0, usize::MAX),
            threads => (threads, bytes / threads + bytes / 64),
        };
        let (added_bytes, window_bytes, oversize_bytes) = (1 << 29, 1 << 29, usize::MAX);
        let (workers, copy_bytes) = (threads.into(), bytes.max(1 << 20));
        Self { workers, chunk_bytes, added_bytes, copy_bytes, window_bytes, oversize_bytes }
    }
}

fn has_cache(lookup: &&Lookup) -> bool {
    matches!(lookup.reference, Reference::Database(_))
        || lookup.options.fallback.is_some()
        || lookup.source.is_some()
}

impl Kept {
    /// Sets an eighth aside for the caches whose sizes are not given.
    pub(super) fn new(lookups: &[Lookup], resources: &Resources) -> Result<Self> {
        let (memory_bytes, cached) = (resources.memory_bytes()?, lookups.iter().filter(has_cache));
        let default_cache_bytes = memory_bytes / 8 / cached.clone().count().max(1);
        let mut kept =
            Self { memory_bytes, reference_bytes: 0, cache_bytes: 0, default_cache_bytes };
        kept.cache_bytes = cached.map(|it| kept.cache_of(it)).fold(0, usize::saturating_add);
        if resources.memory.is_some() && kept.cache_bytes > memory_bytes / 4 * 3 {
            return Err(Error::usage(
                "the caches may take at most three quarters of --memory together; \
                 raise it, or lower --cache-size",
            ));
        }
        Ok(kept)
    }

    pub(super) fn cache_of(&self, lookup: &Lookup) -> usize {
        lookup.options.cache_size.map_or(self.default_cache_bytes, |size| size.0 as usize)
    }

    /// For the next reference. They load one at a time, so each works in all that is free, and stays
    /// on the heap if the earlier ones have left room there.
    pub(super) fn loading(&self, resources: &Resources) -> BuildBudget {
        let mut budget = budget_for_this_run(self.memory_bytes - self.reference_bytes, resources);
        let room_bytes = self.beside_caches() / 8 * 3;
        budget.resident_bytes = room_bytes.saturating_sub(self.reference_bytes);
        budget
    }

    pub(super) fn add(&mut self, reference: &View) {
        let partitions = reference.layers().iter().flat_map(|layer| &layer.bytes);
        let held: usize = partitions.filter(|it| !it.is_mapped()).map(|it| it.len()).sum();
        // A handle's converted fileset may have been opened with more memory than this stage has.
        self.reference_bytes = (self.reference_bytes + held).min(self.beside_caches() / 2);
    }

    /// A cache may be larger than the default memory, which then grows to leave the rest a quarter.
    fn beside_caches(&self) -> usize {
        self.memory_bytes.saturating_sub(self.cache_bytes).max(self.memory_bytes / 4)
    }

    /// For a run that sweeps so many lookups, and whose output likes chunks of `ideal_bytes`.
    pub(super) fn shares(
        &self,
        (engines, resources): (&Engines, &Resources),
        swept: usize,
        ideal_bytes: usize,
    ) -> Result<Shares> {
        /// Below this, the arrays of a batch outweigh their values.
        const MIN_ADDED_BYTES: usize = 1 << 10;
        /// Below this, passing a chunk between threads costs more than its rows do.
        const MIN_CHUNK_BYTES: usize = 16 << 10;
        /// Of the last window's, which the allocator has not yet given back.
        const LINGERING_BYTES: usize = 32 << 20;
        // A sweep adds threads that read the fileset, and a pipeline that feeds them.
        let resources = resources.for_teams_of(1 + 2 * swept);
        let free_bytes = resources.beside_allocator(self.beside_caches() - self.reference_bytes);
        let copies_bytes = if swept == 0 { free_bytes / 8 } else { 0 };
        let free_bytes = free_bytes - copies_bytes;
        // The other half is for the reader and the writers.
        let bytes = free_bytes / if swept == 0 { 2 } else { 4 * (swept + 1) };
        let row_bytes = engines.iter().map(|engine| engine.widest_row_bytes()).sum();
        // A worker that waits for the database must not leave a core idle.
        let waiting =
            engines.iter().flat_map(|engine| engine.databases()).map(|it| it.0.connections()).sum();
        let (threads, room_bytes) =
            resources.for_rows_of(row_bytes)?.pipeline_within(bytes, waiting, usize::MAX);
        // A worker whose chunk grows manyfold would fill its queue, and then wait for those before it.
        let growth =
            engines.iter().map(|it| it.fileset.rows_per_match()).fold(1, usize::saturating_mul);
        let chunk_bytes =
            (ideal_bytes / growth).max(MIN_CHUNK_BYTES).min(ideal_bytes).min(room_bytes);
        let added_bytes = (2 * room_bytes / engines.len()).clamp(MIN_ADDED_BYTES, 8 * ideal_bytes);
        // A chunk of many batches, such as a large row group, must not pause while there is room.
        let result_bytes = engines.len() * added_bytes + row_bytes;
        let waiting_results = (bytes / 4 * 3 / (threads + 2) / result_bytes).clamp(1, 64);
        Ok(Shares {
            workers: Workers { threads, waiting_results },
            chunk_bytes,
            added_bytes,
            copy_bytes: copies_bytes / engines.len(),
            window_bytes: (free_bytes - LINGERING_BYTES.min(free_bytes / 4)) / 3 * 2 / swept.max(1),
            oversize_bytes: bytes / 4,
        })
    }
}
