//! How a build's memory is shared out.

use std::path::PathBuf;

/// Rows are scattered among so many bins.
pub(crate) const BINS: usize = 256;

/// The limits of one build.
#[derive(Debug, Clone)]
pub struct Budget {
    /// The threads that the memory allows, of those asked for.
    pub threads: usize,
    /// Where rows go that do not fit.
    pub spill_folder: PathBuf,
    /// Full blocks that stay in memory, for all threads together.
    pub resident_bytes: usize,
    /// Each thread fills one block for each bin.
    pub(crate) block_bytes: usize,
    /// The rest are for each thread while it writes a partition.
    pub(crate) sort_bytes: usize,
    pub(crate) run_bytes: usize,
    /// For the rows that cover one point, which are many in one partition at most.
    pub overlap_bytes: usize,
}

impl Budget {
    const MIN_THREAD_BYTES: usize = 16 << 20;

    /// For rows that are in memory already, and so need never spill.
    pub fn unlimited() -> Self {
        Self::new(usize::MAX, 1, PathBuf::new())
    }

    /// Shares out `memory_bytes`, leaving a quarter to whatever reads the source.
    pub fn new(memory_bytes: usize, threads: usize, spill_folder: PathBuf) -> Self {
        let threads = threads.min(memory_bytes / Self::MIN_THREAD_BYTES).max(1);
        let thread_bytes = memory_bytes / threads;
        Self {
            threads,
            spill_folder,
            resident_bytes: memory_bytes / 8 * 3,
            block_bytes: (thread_bytes / 12 / BINS).clamp(256, 128 << 10),
            sort_bytes: thread_bytes / 4,
            run_bytes: thread_bytes / 32,
            overlap_bytes: memory_bytes / 4,
        }
    }
}
