//! How many keys go in a batch.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::Traits;

const FIRST_KEYS: usize = 1024;
/// A batch should be long enough to hide a round trip, and short enough to repeat cheaply.
const QUICK: Duration = Duration::from_millis(100);
const SLOW: Duration = Duration::from_secs(2);
const REPLY_BYTES: usize = 16 << 20;

/// The number of keys for the next batch.
pub(crate) struct BatchSize {
    keys: AtomicUsize,
    max_keys: usize,
    adapts: bool,
}

impl BatchSize {
    pub(crate) fn new(chosen: Option<usize>, traits: &Traits) -> Self {
        let max_keys = traits.max_batch_keys.max(1);
        let first = if traits.reads_whole_table { max_keys } else { FIRST_KEYS.min(max_keys) };
        let adapts = chosen.is_none() && !traits.reads_whole_table;
        Self { keys: AtomicUsize::new(chosen.unwrap_or(first)), max_keys, adapts }
    }

    pub(crate) fn get(&self) -> usize {
        self.keys.load(Relaxed)
    }

    /// Learns from a batch that has come back.
    pub(crate) fn observe(&self, keys: usize, took: Duration, reply_bytes: usize) {
        // A few keys at the end of a chunk say little, and a slow one may only have reconnected.
        if !self.adapts || keys * 2 <= self.get() {
            return;
        }
        if took > SLOW || reply_bytes > REPLY_BYTES {
            self.keys.store((keys / 2).max(1), Relaxed);
        } else if took < QUICK && reply_bytes < REPLY_BYTES / 2 && keys >= self.get() {
            self.keys.store((keys * 2).min(self.max_keys), Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_grow_while_quick_and_shrink_when_slow_or_large() {
        let size = BatchSize::new(None, &Traits { max_batch_keys: 3000, ..Traits::default() });
        for expected in [2048, 3000, 3000] {
            size.observe(size.get(), QUICK / 2, 0);
            assert_eq!(size.get(), expected);
        }
        size.observe(3000, SLOW * 2, 0);
        assert_eq!(size.get(), 1500);
        size.observe(1500, QUICK / 2, REPLY_BYTES * 2);
        assert_eq!(size.get(), 750);
    }

    #[test]
    fn a_chosen_size_stays() {
        let size = BatchSize::new(Some(50), &Traits::default());
        size.observe(50, Duration::ZERO, 0);
        assert_eq!(size.get(), 50);
    }
}
