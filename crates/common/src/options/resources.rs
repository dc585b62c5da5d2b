//! The memory and threads that work may use.

use std::num::NonZero;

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
    /// Lets another thread watch and cancel the work.
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub monitor: Monitor,
}

impl Resources {
    const MIN_MEMORY_BYTES: u64 = 16_000_000;

    #[doc(hidden)]
    pub fn memory_bytes(&self) -> Result<usize> {
        match self.memory.map_or(1 << 30, |size| size.0) {
            ..Self::MIN_MEMORY_BYTES => Err(Error::usage("--memory must be at least 16M")),
            bytes => Ok(bytes.try_into().unwrap_or(usize::MAX)),
        }
    }

    #[doc(hidden)]
    pub fn thread_count(&self) -> usize {
        // Asking the system reads several files, which a micro-batch would notice.
        static CORES: std::sync::LazyLock<usize> = std::sync::LazyLock::new(|| {
            std::thread::available_parallelism().map_or(1, NonZero::get)
        });
        self.threads.map_or_else(|| *CORES, NonZero::get)
    }

    /// The workers, and the size of a chunk, that keep a pipeline's queues within `share` of the
    /// memory. Each worker accounts for its input, its output and its results in the queue.
    #[doc(hidden)]
    pub fn pipeline(
        &self,
        share: usize,
        extra_workers: usize,
        ideal_bytes: usize,
    ) -> Result<(usize, usize)> {
        const CHUNKS_PER_WORKER: usize = 16;
        const MIN_CHUNK_BYTES: usize = 64 << 10;
        let chunks = self.memory_bytes()? / share / CHUNKS_PER_WORKER;
        let workers = (self.thread_count() + extra_workers).min(chunks / MIN_CHUNK_BYTES).max(1);
        Ok((workers, ideal_bytes.min(chunks / workers).max(1)))
    }
}
