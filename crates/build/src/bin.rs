//! The rows of one small range of hashes, as they wait to be sorted.

use std::sync::{Arc, Mutex, MutexGuard};

use crate::spill::{Extent, Spill};

/// Whole records, back to back.
#[derive(Debug)]
pub(crate) enum Block {
    Resident(Vec<u8>),
    Spilled(Arc<Spill>, Extent),
}

#[derive(Debug, Default)]
pub(crate) struct Bin {
    /// Each with its number of records.
    pub(crate) blocks: Vec<(Block, usize)>,
    pub(crate) bytes: u64,
    /// A sum over the rows, so the same in whatever order they came.
    pub(crate) digest: u64,
    /// Let go of when the first pass ends. Each file then lives only until its blocks are read,
    /// which hands its pages and its disk space to the partitions that follow.
    pub(crate) spill: Option<Arc<Spill>>,
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}
