//! One filter in memory for all the layers above the base, so that most keys need look at none of theirs.
//!
//! Keys leave those layers only when the base is written again. So generations of one base share a
//! screen, and each adds the keys of its new layers, once lookups enough have come to pay for that.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use fileset_format::{Damage, hash_key};
use fileset_store::OpenLayer;

use crate::index::Wanted;
use crate::scan::each_key;

/// With so many keys to a word, about one other key in thirty gets past.
const MOST_KEYS_A_WORD: u64 = 8;
const MOST_WORDS: u64 = 1 << 20;
const FEWEST_LOOKUPS: u64 = 1024;

/// A Bloom filter with three bits of one word for each key.
#[derive(Debug, Default)]
pub(crate) struct Bits(Box<[AtomicU64]>);

impl Bits {
    #[inline(always)]
    fn place(&self, hash: u64) -> (&AtomicU64, u64) {
        let bits = 1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63);
        (&self.0[(hash >> 18) as usize & (self.0.len() - 1)], bits)
    }

    /// Puts first the keys that no upper layer has, and returns how many they are.
    pub(crate) fn sift(&self, wanted: &mut [Wanted], others: &mut Vec<Wanted>) -> usize {
        others.clear();
        let mut sure = 0;
        for at in 0..wanted.len() {
            let key = wanted[at];
            let (word, bits) = self.place(key.hash);
            if word.load(Relaxed) & bits == bits {
                others.push(key);
            } else {
                wanted[sure] = key;
                sure += 1;
            }
        }
        wanted[sure..].copy_from_slice(others);
        sure
    }
}

#[derive(Debug, Default)]
struct Shared {
    bits: Arc<Bits>,
    /// The layers whose keys it has.
    layers: Vec<Weak<OpenLayer>>,
    /// Lookups that have gone without it since it last took any.
    lookups: u64,
}

/// One generation's screen.
#[derive(Debug, Default)]
pub(crate) struct Screen {
    shared: OnceLock<Arc<Mutex<Shared>>>,
    /// Set once it has all the generation's keys, or is known never to.
    ready: OnceLock<Option<Arc<Bits>>>,
}

impl Screen {
    pub(crate) fn inherit(&self, earlier: &Self) {
        let _ = self.shared.set(earlier.shared.get_or_init(Arc::default).clone());
    }

    /// The screen for these upper layers, if there is one by the time of so many more lookups.
    #[inline]
    pub(crate) fn get(&self, upper: &[Arc<OpenLayer>], lookups: usize) -> Option<&Bits> {
        if self.ready.get().is_none() {
            self.prepare(upper, lookups as u64);
        }
        self.ready.get()?.as_deref()
    }

    fn prepare(&self, upper: &[Arc<OpenLayer>], lookups: u64) {
        // Other threads go on without it meanwhile.
        let Ok(mut shared) = self.shared.get_or_init(Arc::default).try_lock() else { return };
        let keys_of = |open: &Arc<OpenLayer>| open.layer.total(|info| info.keys);
        let keys: u64 = upper.iter().map(keys_of).sum();
        if keys > MOST_WORDS * MOST_KEYS_A_WORD {
            _ = self.ready.set(None);
            return;
        }
        let is_full = keys >= shared.bits.0.len() as u64 * MOST_KEYS_A_WORD;
        let is_new = |open: &&Arc<OpenLayer>| {
            is_full || !shared.layers.iter().any(|it| it.as_ptr() == Arc::as_ptr(open))
        };
        let new: Vec<_> = upper.iter().filter(is_new).collect();
        shared.lookups += lookups;
        if shared.lookups < new.iter().copied().map(keys_of).sum::<u64>().max(FEWEST_LOOKUPS) {
            return;
        }
        if is_full {
            let words = (keys / 5).next_power_of_two().clamp(1024, MOST_WORDS);
            let bits = Bits((0..words).map(|_| AtomicU64::new(0)).collect());
            (shared.bits, shared.layers) = (Arc::new(bits), Vec::new());
        }
        shared.lookups = 0;
        shared.layers.retain(|it| it.strong_count() > 0);
        for open in new {
            let added = each_key(std::slice::from_ref(open), &(0..=u64::MAX), |_, first| {
                let (word, bits) = shared.bits.place(hash_key(first.key()?));
                // The lock keeps other writers out.
                word.store(word.load(Relaxed) | bits, Relaxed);
                Ok::<_, Damage>(())
            });
            // Damage is for the lookups that meet it to tell.
            if added.is_err() {
                _ = self.ready.set(None);
                return;
            }
            shared.layers.push(Arc::downgrade(open));
        }
        _ = self.ready.set(Some(shared.bits.clone()));
    }
}
