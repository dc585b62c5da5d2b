//! The memory that decoders hold beyond their batches: pages, dictionaries and compressed data.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Fault;

#[derive(Clone)]
pub(super) struct Budget {
    pub(super) bytes: usize,
    threads: usize,
    free_bytes: Arc<AtomicUsize>,
}

/// Part of a [`Budget`], until it is dropped.
pub(super) struct Lease {
    bytes: usize,
    free_bytes: Arc<AtomicUsize>,
}

impl Budget {
    pub(super) fn new(bytes: usize, threads: usize) -> Self {
        Self { bytes, threads: threads.max(1), free_bytes: Arc::new(bytes.into()) }
    }

    /// What every thread can hold at the same time.
    pub(super) fn share_bytes(&self) -> usize {
        self.bytes / self.threads
    }

    /// What one decoder may hold when it works alone, and the queues behind it are therefore short.
    /// Pages of the usual size fit even the least `--memory`.
    pub(super) fn most_bytes(&self) -> usize {
        self.bytes.saturating_mul(2).max(16 << 20)
    }

    pub(super) fn check(&self, what: &'static str, bytes: usize) -> Result<(), Fault> {
        if bytes > self.most_bytes() { Err(Fault::TooLarge(what, bytes)) } else { Ok(()) }
    }

    /// Never waits, since the caller may itself hold the other leases.
    pub(super) fn lease(&self, bytes: usize) -> Option<Lease> {
        let take = |free: usize| free.checked_sub(bytes);
        self.free_bytes.try_update(Ordering::Relaxed, Ordering::Relaxed, take).ok()?;
        Some(Lease { bytes, free_bytes: self.free_bytes.clone() })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.free_bytes.fetch_add(self.bytes, Ordering::Relaxed);
    }
}
