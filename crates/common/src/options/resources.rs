//! The memory and threads that work may use.

use std::num::NonZero;

use fileset_store::Folder;
use serde::{Deserialize, Serialize};

use super::values::Size;
use crate::error::{Error, Result};
use crate::monitor::Monitor;

/// What the work may use.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Resources"))]
pub struct Resources {
    /// The most heap to use; mapped files do not count [default: 1GiB]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SIZE"))]
    pub memory: Option<Size>,
    /// Worker threads [default: the cores available]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub threads: Option<NonZero<usize>>,
    /// The most disk for local copies of remote filesets, which FILESET_CACHE places [default: 10GiB]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SIZE"))]
    pub disk_cache: Option<Size>,
    /// Lets another thread watch and cancel the work.
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub monitor: Monitor,
}

impl Resources {
    #[doc(hidden)]
    pub const MIN_MEMORY_BYTES: u64 = 16_000_000;
    /// What a thread needs: its stack, the allocator's pages for it, and chunks of a useful size.
    const THREAD_BYTES: usize = 16_000_000;

    #[doc(hidden)]
    pub fn memory_bytes(&self) -> Result<usize> {
        match self.memory.map_or(1 << 30, |size| size.0) {
            ..Self::MIN_MEMORY_BYTES => Err(Error::usage("--memory must be at least 16M")),
            bytes => Ok(bytes.try_into().unwrap_or(usize::MAX)),
        }
    }

    /// Holds a remote fileset's cache and transfers to these limits.
    #[doc(hidden)]
    pub fn limit(&self, folder: &Folder) -> Result<()> {
        if folder.is_remote() {
            folder.limit(self.disk_cache.map(|size| size.0), self.memory_bytes()?);
        }
        Ok(())
    }

    /// The threads that were asked for, or as many as the memory can feed.
    #[doc(hidden)]
    pub fn thread_count(&self) -> usize {
        // Asking the system reads several files, which a micro-batch would notice.
        static CORES: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| {
            std::thread::available_parallelism().map_or(1, NonZero::get)
        });
        self.threads.map_or_else(|| *CORES, NonZero::get).min(self.threads_fed())
    }

    fn threads_fed(&self) -> usize {
        /// Queues are allocated by the thread, whether or not the machine has the memory that was named.
        const MOST_THREADS: usize = 1024;
        self.memory_bytes().map_or(1, |bytes| (bytes / Self::THREAD_BYTES).min(MOST_THREADS))
    }

    /// The same, for work in which each thread has so many that take turns with it.
    #[doc(hidden)]
    pub fn for_teams_of(&self, size: usize) -> Self {
        let threads = self.thread_count().min((self.threads_fed() / size).max(2));
        Self { threads: NonZero::new(threads), ..self.clone() }
    }

    /// The same, with no more threads than can each work on a row of this size.
    #[doc(hidden)]
    pub fn for_rows_of(&self, row_bytes: usize) -> Result<Self> {
        /// A row is unpacked, gathered, encoded, and then waits to be written.
        const COPIES: usize = 4;
        let rows = self.memory_bytes()? / COPIES / row_bytes.max(1);
        if rows == 0 {
            let (row, least) =
                (row_bytes.div_ceil(1 << 20), (COPIES * row_bytes).div_ceil(1 << 20));
            return Err(Error::usage(format!(
                "the selected columns take up to {row} MiB in one row; raise --memory to {least}MiB"
            )));
        }
        let threads = NonZero::new(self.thread_count().min(rows / 3).max(1));
        Ok(Self { threads, ..self.clone() })
    }

    /// What is left of `bytes` beside the pages that the allocator keeps for each thread.
    #[doc(hidden)]
    pub fn beside_allocator(&self, bytes: usize) -> usize {
        bytes - (self.thread_count() * (Self::THREAD_BYTES / 2)).min(bytes / 2)
    }

    /// As [`Self::pipeline_within`], for `share` of the memory.
    #[doc(hidden)]
    pub fn pipeline(
        &self,
        share: usize,
        extra_workers: usize,
        ideal_bytes: usize,
    ) -> Result<(usize, usize)> {
        let bytes = self.beside_allocator(self.memory_bytes()?) / share;
        Ok(self.pipeline_within(bytes, extra_workers, ideal_bytes))
    }

    /// The workers, and the size of a chunk, that keep a pipeline's queues within `bytes`. Each
    /// worker accounts for its input, its output and its results in the queue.
    #[doc(hidden)]
    pub fn pipeline_within(
        &self,
        bytes: usize,
        extra_workers: usize,
        ideal_bytes: usize,
    ) -> (usize, usize) {
        const CHUNKS_PER_WORKER: usize = 16;
        const MIN_CHUNK_BYTES: usize = 64 << 10;
        let chunks = bytes / CHUNKS_PER_WORKER;
        let wanted = self.thread_count() + extra_workers.min(self.threads_fed());
        let workers = wanted.min(chunks / MIN_CHUNK_BYTES).max(1);
        (workers, ideal_bytes.min(chunks / workers).max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn threads_are_bounded_whatever_the_memory() {
        let (memory, threads) = (Some(Size(u64::MAX)), Some(NonZero::<usize>::MAX));
        assert_eq!(Resources { memory, threads, ..Resources::default() }.thread_count(), 1024);
    }
}
