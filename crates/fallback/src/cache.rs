//! Recent answers, and the requests that other threads have in flight.

use std::borrow::Borrow;
use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use hashbrown::{DefaultHashBuilder, HashMap};

use crate::lock;

const MAX_SHARDS: usize = 256;
/// An answer is kept only if it fits half a shard, so a small cache has few of them.
const MIN_SHARD_BYTES: usize = 1 << 20;

/// The answers that one thread is fetching; `None` once it has failed.
pub(crate) type Flight<F> = Arc<OnceLock<Option<Vec<Option<F>>>>>;

/// What is known of a request.
#[derive(Clone)]
pub(crate) enum Entry<F> {
    /// A hit or a miss, and when it was asked for.
    Answered(Option<F>, Instant),
    /// The flight that will answer it, and its position there.
    Pending(Flight<F>, usize),
}

type Generation<F> = HashMap<Name, Entry<F>>;

/// A request's bytes. Most are short, and are compared and freed without following a pointer.
enum Name {
    Short(u8, [u8; SHORT_BYTES]),
    Long(Box<[u8]>),
}

const SHORT_BYTES: usize = 22;

impl From<&[u8]> for Name {
    fn from(bytes: &[u8]) -> Self {
        let mut short = [0; SHORT_BYTES];
        let Some(start) = short.get_mut(..bytes.len()) else { return Self::Long(bytes.into()) };
        start.copy_from_slice(bytes);
        Self::Short(bytes.len() as u8, short)
    }
}

impl Borrow<[u8]> for Name {
    fn borrow(&self) -> &[u8] {
        match self {
            Self::Short(length, bytes) => &bytes[..usize::from(*length)],
            Self::Long(bytes) => bytes,
        }
    }
}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        <[u8]>::hash(self.borrow(), state);
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        Borrow::<[u8]>::borrow(self) == Borrow::<[u8]>::borrow(other)
    }
}

impl Eq for Name {}

/// Shards with a lock each, so that threads seldom meet.
pub(crate) struct Cache<F> {
    shards: Box<[Mutex<Shard<F>>]>,
    hasher: DefaultHashBuilder,
}

impl<F: Clone> Cache<F> {
    pub(crate) fn new(bytes: usize, time_to_live: Duration, weigh: fn(&F) -> usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let count = (bytes / MIN_SHARD_BYTES).clamp(1, MAX_SHARDS.min(4 * cores));
        let shard = |_| Mutex::new(Shard::new(bytes / count, time_to_live, weigh));
        Self { shards: (0..count).map(shard).collect(), hasher: DefaultHashBuilder::default() }
    }

    fn shard(&self, name: &[u8]) -> &Mutex<Shard<F>> {
        &self.shards[self.hasher.hash_one(name) as usize % self.shards.len()]
    }

    /// What is known of a request. If nothing is, it is now at `position` in `flight`.
    pub(crate) fn get_or_claim(
        &self,
        name: &[u8],
        now: Instant,
        flight: &Flight<F>,
        position: usize,
    ) -> Option<Entry<F>> {
        let mut shard = lock(self.shard(name));
        let known = shard.get(name, now);
        if known.is_none() {
            shard.insert(name, Entry::Pending(flight.clone(), position));
        }
        known
    }

    /// Stores an answer of `flight`, unless the cache was cleared or has moved on meanwhile.
    pub(crate) fn settle(&self, name: &[u8], flight: &Flight<F>, answer: Entry<F>) {
        lock(self.shard(name)).settle(name, flight, answer);
    }

    pub(crate) fn clear(&self) {
        self.shards.iter().for_each(|shard| lock(shard).clear());
    }
}

/// Two generations of half the capacity each. When the young one is full the old one is dropped,
/// and whatever is used moves to the young one: nearly LRU, with no list to maintain.
#[repr(align(128))]
struct Shard<F> {
    young: Generation<F>,
    old: Generation<F>,
    young_bytes: usize,
    generation_bytes: usize,
    time_to_live: Duration,
    weigh: fn(&F) -> usize,
}

impl<F: Clone> Shard<F> {
    fn new(bytes: usize, time_to_live: Duration, weigh: fn(&F) -> usize) -> Self {
        Self {
            young: HashMap::new(),
            old: HashMap::new(),
            young_bytes: 0,
            generation_bytes: bytes / 2,
            time_to_live,
            weigh,
        }
    }

    /// An answer that has not expired, or a flight that has not failed.
    fn get(&mut self, name: &[u8], now: Instant) -> Option<Entry<F>> {
        let time_to_live = self.time_to_live;
        let serves = |entry: &Entry<F>| match entry {
            Entry::Answered(_, asked) => now.saturating_duration_since(*asked) < time_to_live,
            Entry::Pending(flight, _) => flight.get().is_none(),
        };
        if let Some(entry) = self.young.get(name) {
            return serves(entry).then(|| entry.clone());
        }
        let entry = self.old.remove(name).filter(serves)?;
        self.insert(name, entry.clone());
        Some(entry)
    }

    fn insert(&mut self, name: &[u8], entry: Entry<F>) {
        let bytes = self.bytes_of(name, &entry);
        if bytes > self.generation_bytes {
            self.remove_young(name);
            return;
        }
        if self.young_bytes + bytes > self.generation_bytes {
            self.old = std::mem::take(&mut self.young);
            self.young_bytes = 0;
        }
        self.young_bytes += bytes;
        match self.young.entry_ref(name) {
            hashbrown::hash_map::EntryRef::Occupied(mut slot) => {
                let replaced = slot.insert(entry);
                self.young_bytes -= self.bytes_of(name, &replaced);
            }
            hashbrown::hash_map::EntryRef::Vacant(slot) => {
                slot.insert_with_key(name.into(), entry);
            }
        }
    }

    fn settle(&mut self, name: &[u8], flight: &Flight<F>, answer: Entry<F>) {
        let awaited =
            |entry: &Entry<F>| matches!(entry, Entry::Pending(own, _) if Arc::ptr_eq(own, flight));
        let is_awaited = match self.young.get(name) {
            Some(entry) => awaited(entry),
            None => self.old.get(name).is_some_and(awaited) && self.old.remove(name).is_some(),
        };
        if is_awaited {
            self.insert(name, answer);
        }
    }

    fn clear(&mut self) {
        (self.young, self.old, self.young_bytes) = Default::default();
    }

    fn remove_young(&mut self, name: &[u8]) {
        if let Some(entry) = self.young.remove(name) {
            self.young_bytes -= self.bytes_of(name, &entry);
        }
    }

    fn bytes_of(&self, name: &[u8], entry: &Entry<F>) -> usize {
        // A hash table may be half empty, and an allocation has a header.
        let overhead = 2 * size_of::<(Name, Entry<F>)>() + 16;
        let found =
            if let Entry::Answered(Some(found), _) = entry { (self.weigh)(found) } else { 0 };
        overhead + name.len() + found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: Duration = Duration::from_secs(60);

    #[test]
    fn the_cache_stays_within_its_bytes_and_keeps_what_is_used() {
        let now = Instant::now();
        let mut cache = Shard::new(100_000, MINUTE, |bytes: &usize| *bytes);
        cache.insert(b"hot", Entry::Answered(None, now));
        for number in 0..10_000_u32 {
            cache.insert(&number.to_le_bytes(), Entry::Answered(Some(1000), now));
            assert!(cache.get(b"hot", now).is_some());
            assert!(cache.young.len() + cache.old.len() <= 100);
        }
        cache.insert(b"huge", Entry::Answered(Some(60_000), now));
        assert!(cache.get(b"huge", now).is_none());
    }

    #[test]
    fn a_thread_that_holds_one_shard_holds_up_no_other() {
        let cache = Cache::new(64 << 20, MINUTE, |_: &()| 0);
        let _held = lock(cache.shard(b"held"));
        let is_free = |number: &u32| cache.shard(&number.to_le_bytes()).try_lock().is_ok();
        assert!((0..1000).filter(is_free).count() > 600);
    }

    #[test]
    fn use_does_not_put_off_expiry() {
        let now = Instant::now();
        let mut cache = Shard::new(1000, MINUTE, |_: &()| 0);
        cache.insert(b"key", Entry::Answered(None, now));
        assert!(cache.get(b"key", now + MINUTE / 2).is_some());
        assert!(cache.get(b"key", now + MINUTE).is_none());
    }

    #[test]
    fn an_answer_asked_for_before_a_clear_is_not_kept() {
        let now = Instant::now();
        let mut cache = Shard::new(1000, MINUTE, |_: &()| 0);
        let flight = Flight::default();
        cache.insert(b"key", Entry::Pending(flight.clone(), 0));
        cache.clear();
        cache.settle(b"key", &flight, Entry::Answered(None, now));
        assert!(cache.get(b"key", now).is_none());
    }
}
