//! The one place that chooses how pages arrive.
//!
//! Lookups run plainly while they cause no reads. Once they do, each batch first asks for just its
//! own pages, all at once. If there are so many lookups that most pages will be needed, the base
//! layer is read whole instead; or, where it cannot stay in memory, swept for a window of keys.
//!
//! Before all that, a batch fetches what it lacks of a remote fileset: its pages, or whole partitions.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use fileset_format::Damage;
use fileset_store::{OpenLayer, PAGE_BYTES, PartitionBytes, available_memory_bytes, pages_read};

use crate::index::Index;

/// Reading in order is about this many times cheaper, page for page, than reading scattered pages.
const SEQUENTIAL_GAIN: u64 = 4;
/// Lookups are cold when they read a page for this many keys. Advice costs about a tenth of a read.
const KEYS_PER_COLD_PAGE: u64 = 8;
const FIRST_STEP_KEYS: usize = 16;

/// How pages arrive, from the least trouble to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Way {
    /// They are just read.
    #[default]
    Resident,
    /// The base layer is read and mapped first, in order.
    Whole,
    /// Each batch asks for its own first.
    Advised,
    /// The rows for a window of input are copied out in file order.
    Swept,
    /// They come from an object store, or from the pages of it that the cache has.
    Fetched,
}

impl Way {
    /// Each, with its name in options and stats.
    pub const NAMED: [(&str, Self); 5] = [
        ("resident", Self::Resident),
        ("whole", Self::Whole),
        ("advised", Self::Advised),
        ("swept", Self::Swept),
        ("fetched", Self::Fetched),
    ];
}

pub(crate) fn is_dense(keys: u64, bytes: u64) -> bool {
    keys.saturating_mul(SEQUENTIAL_GAIN) >= bytes / PAGE_BYTES as u64
}

/// What all threads know of the base layer's pages.
#[derive(Debug)]
pub(crate) struct Paging {
    /// `None` unless it is in files.
    base: Option<Arc<OpenLayer>>,
    base_bytes: u64,
    /// Whether any layer may have a partition that is not all here.
    is_remote: AtomicBool,
    cold: AtomicBool,
    /// The keys looked up so far, up to the point where they stop limiting a step.
    seen_keys: AtomicUsize,
    cold_keys: AtomicU64,
    expected_keys: AtomicU64,
    fits_memory: OnceLock<bool>,
    next_to_read: AtomicUsize,
}

impl Index {
    /// Those that still lack some of their bytes.
    pub(crate) fn remote_layers(&self) -> Vec<&OpenLayer> {
        let layers = self.layers.iter().map(|layer| &**layer);
        let remote: Vec<_> = layers.filter(|layer| !layer.is_all_here()).collect();
        if remote.is_empty() {
            self.paging.is_remote.store(false, Relaxed);
        }
        remote
    }

    /// Says about how many lookups are coming.
    pub fn expect_keys(&self, keys: u64) {
        self.paging.expected_keys.store(keys, Relaxed);
    }

    /// Whether to sweep for an input of this size, if that is known, once the heap has grown by
    /// `heap_bytes`.
    pub fn wants_sweep(
        &self,
        forced: Option<Way>,
        input_bytes: Option<u64>,
        heap_bytes: u64,
    ) -> bool {
        /// A smaller input has too few keys to gain from a sweep.
        const MIN_INPUT_BYTES: u64 = 1 << 20;
        let pays = || {
            input_bytes.is_none_or(|bytes| bytes >= MIN_INPUT_BYTES)
                && !self.paging.fits(heap_bytes)
        };
        !self.layers.is_empty() && forced.map_or_else(pays, |way| way == Way::Swept)
    }
}

impl Paging {
    pub(crate) fn new(base: Option<&Arc<OpenLayer>>) -> Self {
        let base = base.filter(|base| base.bytes[0].is_mapped());
        Self {
            base: base.cloned(),
            base_bytes: base.map_or(0, |base| base.file_bytes()),
            is_remote: AtomicBool::new(true),
            cold: AtomicBool::new(false),
            seen_keys: AtomicUsize::new(FIRST_STEP_KEYS),
            cold_keys: AtomicU64::new(0),
            expected_keys: AtomicU64::new(0),
            fits_memory: OnceLock::new(),
            next_to_read: AtomicUsize::new(0),
        }
    }

    /// A base that has been read whole is not read again for each generation that shares it.
    pub(crate) fn inherit(&self, earlier: &Self) {
        self.next_to_read.fetch_max(earlier.next_to_read.load(Relaxed), Relaxed);
    }

    #[inline(always)]
    pub(crate) fn is_remote(&self) -> bool {
        self.is_remote.load(Relaxed)
    }

    pub(crate) fn expected_keys(&self) -> u64 {
        self.expected_keys.load(Relaxed)
    }

    /// Whether the page cache can hold the base, once the heap has grown by so much.
    fn fits(&self, heap_bytes: u64) -> bool {
        /// Asking the system about its memory is not worth the time for less.
        const SURELY_FITS_BYTES: u64 = 64 << 20;
        self.base_bytes <= SURELY_FITS_BYTES
            || self.base_bytes <= available_memory_bytes().saturating_sub(heap_bytes) / 10 * 9
    }

    /// Whether reading the base whole pays: for the keys that are expected, once; and whenever as
    /// many have found it cold.
    fn pays_to_read_whole(&self, cold_keys: usize) -> bool {
        /// A handful of lookups is never worth a whole fileset, however small.
        const MIN_KEYS: u64 = 256;
        let Some(base) = self.base.as_ref().filter(|_| !self.is_remote()) else { return false };
        let pays = |keys| keys >= MIN_KEYS && is_dense(keys, self.base_bytes);
        let unfinished = self.next_to_read.load(Relaxed) < base.bytes.len();
        if cold_keys > 0 && pays(self.cold_keys.fetch_add(cold_keys as u64, Relaxed)) {
            self.cold_keys.store(0, Relaxed);
            self.next_to_read.fetch_min(if unfinished { usize::MAX } else { 0 }, Relaxed);
        } else if !(unfinished && pays(self.expected_keys.load(Relaxed))) {
            return false;
        }
        *self.fits_memory.get_or_init(|| self.fits(0))
    }

    /// Shares the partitions with other threads.
    fn read_whole(&self) {
        let partitions = self.base.as_ref().map_or(&[][..], |base| &base.bytes);
        let mut is_cold = self.cold.load(Relaxed);
        while let Some(bytes) = partitions.get(self.next_to_read.fetch_add(1, Relaxed)) {
            // Asking about each page of a warm partition would take longer than mapping it.
            if is_cold {
                bytes.will_read_afresh();
            }
            let pages_before = pages_read();
            bytes.read_in();
            bytes.end_scan();
            is_cold = pages_read() > pages_before;
        }
        self.cold.store(false, Relaxed);
    }
}

/// One thread's watch on whether its lookups read from storage.
#[derive(Default)]
pub(crate) struct Watch {
    forced: Option<Way>,
    taken: Way,
    pages_before: u64,
    /// Looked up since then.
    keys: usize,
    proved_warm: bool,
}

impl Watch {
    /// Where a sweep or a fetch is forced but cannot serve, the way is chosen as usual.
    pub(crate) fn new(forced: Option<Way>) -> Self {
        Self { forced: forced.filter(|&way| way < Way::Swept), ..Self::default() }
    }

    pub(crate) fn taken(&self) -> Way {
        self.taken
    }

    /// Notes that pages are being fetched, and says whether they were asked to come whole.
    pub(crate) fn note_fetch(&mut self) -> bool {
        self.taken = Way::Fetched;
        self.forced == Some(Way::Whole)
    }

    /// Returns how many of the wanted keys to look up next, and whether to ask for their pages.
    pub(crate) fn prepare(&mut self, paging: &Paging, wanted: usize) -> (usize, bool) {
        let is_cold = paging.cold.load(Relaxed);
        let way = self.forced.unwrap_or_else(|| match is_cold {
            _ if paging.pays_to_read_whole(if is_cold { wanted } else { 0 }) => Way::Whole,
            true => Way::Advised,
            false => Way::Resident,
        });
        self.taken = self.taken.max(way);
        if way == Way::Whole {
            paging.read_whole();
        }
        if self.forced.is_some() || paging.base.is_none() {
            return (wanted, way == Way::Advised);
        }
        if way != Way::Resident || self.keys == 0 {
            (self.pages_before, self.keys) = (pages_read(), 0);
        }
        // Steps start small, so that finding out that pages are cold costs only a few waits.
        let allowed = if way == Way::Resident { paging.seen_keys.load(Relaxed) } else { wanted };
        if allowed < wanted {
            paging.seen_keys.store(allowed * 8, Relaxed);
        }
        (allowed.min(wanted), way == Way::Advised)
    }

    pub(crate) fn observe(&mut self, paging: &Paging, keys: usize) {
        /// Asking costs a system call, so a run that has proved warm asks only this often.
        const WARM_KEYS: usize = 4096;
        if self.forced.is_some() || paging.base.is_none() {
            return;
        }
        self.keys += keys;
        if self.keys < WARM_KEYS && self.proved_warm && !paging.cold.load(Relaxed) {
            return;
        }
        let pages = pages_read() - self.pages_before;
        let cold = pages * KEYS_PER_COLD_PAGE >= self.keys as u64;
        (self.proved_warm, self.keys) = (pages == 0 && self.keys >= 256, 0);
        if cold != paging.cold.load(Relaxed) {
            paging.cold.store(cold, Relaxed);
        }
    }
}

/// Pieces of partitions that are about to be read.
pub(crate) struct Requests<'a> {
    pieces: Vec<(&'a PartitionBytes, Range<usize>)>,
}

impl<'a> Requests<'a> {
    pub(crate) fn new() -> Self {
        Self { pieces: Vec::new() }
    }

    pub(crate) fn add(&mut self, bytes: &'a PartitionBytes, at: usize, len: usize) {
        let end = at.saturating_add(len).min(bytes.len());
        if at < end {
            self.pieces.push((bytes, at..end));
        }
    }

    fn sort(&mut self) {
        self.pieces.sort_unstable_by_key(|(bytes, range)| (bytes.as_ptr(), range.start));
    }

    /// Starts reading them, with one request for neighbouring pages.
    pub(crate) fn send(&mut self) {
        self.sort();
        let pages = |(bytes, it): (_, Range<usize>)| {
            (bytes, it.start / PAGE_BYTES, it.end.div_ceil(PAGE_BYTES))
        };
        let mut pieces = self.pieces.drain(..).map(pages).peekable();
        while let Some((bytes, start, mut end)) = pieces.next() {
            while let Some(next) = pieces.next_if(|it| std::ptr::eq(it.0, bytes) && it.1 <= end + 1)
            {
                end = end.max(next.2);
            }
            PartitionBytes::will_need(bytes, start * PAGE_BYTES..end * PAGE_BYTES);
        }
    }

    /// Fetches those that are remote, all at once, and waits.
    pub(crate) fn fetch(&mut self) -> Result<(), Damage> {
        self.sort();
        PartitionBytes::fetch(&std::mem::take(&mut self.pieces)).map_err(|_| Damage::UNFETCHED)
    }
}
