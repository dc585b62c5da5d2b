//! One filter in memory for all the layers above the base, so that most keys need look at none of theirs.
//!
//! Keys leave those layers only when the base is written again. So generations of one base share a
//! screen, and each adds the keys of its new layers, once lookups enough have come to pay for that.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use fileset_format::{Damage, hash_key, prefetch};
use fileset_store::OpenLayer;

use crate::index::Wanted;
use crate::scan::each_key;

/// With so many keys to a word, about one other key in thirty gets past.
const MOST_KEYS_A_WORD: u64 = 8;
const MOST_WORDS: u64 = 1 << 20;
const FEWEST_LOOKUPS: u64 = 1024;
/// A lookup that goes without the screen loses about the time that adding so many keys takes.
const KEYS_A_LOOKUP: u64 = 4;

/// A Bloom filter with three bits of one word for each key.
#[derive(Debug, Default)]
pub(crate) struct Bits(Box<[AtomicU64]>);

impl Bits {
    #[inline(always)]
    fn word_of(&self, hash: u64) -> usize {
        (hash >> 18) as usize & (self.0.len() - 1)
    }

    #[inline(always)]
    fn place(&self, hash: u64) -> (&AtomicU64, u64) {
        let bits = 1 << (hash & 63) | 1 << (hash >> 6 & 63) | 1 << (hash >> 12 & 63);
        (&self.0[self.word_of(hash)], bits)
    }

    /// Puts first the keys that no upper layer has, and returns how many they are.
    #[inline(never)]
    pub(crate) fn sift(&self, wanted: &mut [Wanted]) -> usize {
        const STEP: usize = 256;
        // The base's slots keep pushing the words out of the nearer caches.
        let ask = |keys: &[Wanted]| {
            keys.iter().for_each(|key| prefetch(&self.0, 8 * self.word_of(key.hash)));
        };
        let (mut sure, mut end) = (wanted.len(), wanted.len());
        ask(&wanted[end.saturating_sub(STEP)..]);
        while end > 0 {
            let start = end.saturating_sub(STEP);
            ask(&wanted[start.saturating_sub(STEP)..start]);
            let (mut flagged, mut count) = ([0_u8; STEP], 0);
            for (at, key) in wanted[start..end].iter().enumerate() {
                let (word, bits) = self.place(key.hash);
                flagged[count % STEP] = at as u8;
                count += usize::from(word.load(Relaxed) & bits == bits);
            }
            for &at in flagged[..count].iter().rev() {
                sure -= 1;
                wanted.swap(start + usize::from(at), sure);
            }
            end = start;
        }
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
        let new_keys: u64 = new.iter().copied().map(keys_of).sum();
        if shared.lookups < FEWEST_LOOKUPS.max(new_keys / KEYS_A_LOOKUP) {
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
