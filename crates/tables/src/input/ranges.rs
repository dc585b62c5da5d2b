//! An open object. Each request waits on the network, so what will be read is asked for ahead, and
//! what is read unforeseen brings along more of what follows it.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use bytes::{Buf, Bytes};
use fileset_remote::Pinned;

use super::fetch::{Fetch, copy_of, total_bytes};
use super::source::{Fetched, Medium, Stream};

/// What a request costs is about what this much more of its reply does.
const LEAST_REQUEST_BYTES: u64 = 64 << 10;
const MOST_WINDOW_BYTES: u64 = 16 << 20;
/// An object up to this size is fetched whole.
const SMALL_OBJECT_BYTES: u64 = 1 << 20;
const MOST_WINDOWS: usize = 1 << 10;

/// What streaming an object may hold.
pub(super) fn stream_bytes(memory_bytes: usize) -> usize {
    (memory_bytes / 4).clamp(1 << 20, 32 << 20)
}

#[derive(Default)]
struct Held {
    fetches: Vec<Weak<Fetch>>,
    /// What was read unforeseen, by its start. The oldest comes first.
    windows: VecDeque<(u64, Bytes)>,
}

pub(super) struct OpenObject {
    object: Pinned,
    len: u64,
    memory_bytes: usize,
    /// The first bytes, which tell the format, and the last, where a format may have its index.
    ends: Arc<Fetch>,
    held: Mutex<Held>,
    /// Decoders would report it as damage.
    failure: OnceLock<io::Error>,
}

impl OpenObject {
    /// Does not wait.
    pub(super) fn new(object: Pinned, len: u64, memory_bytes: usize) -> Self {
        let small_bytes = SMALL_OBJECT_BYTES.min(memory_bytes as u64 / 64);
        let ends = match len > small_bytes.max(2 * LEAST_REQUEST_BYTES) {
            true => vec![0..LEAST_REQUEST_BYTES, len - LEAST_REQUEST_BYTES..len],
            false => Vec::from_iter((len > 0).then_some(0..len)),
        };
        let ends = Arc::new(Fetch::start(&object, ends, None));
        let held = Held { fetches: vec![Arc::downgrade(&ends)], ..Held::default() };
        Self { object, len, memory_bytes, ends, held: held.into(), failure: OnceLock::new() }
    }

    fn held(&self) -> MutexGuard<'_, Held> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The caller must not drop these under the lock, since the last holder waits for a thread.
    fn fetches(&self) -> Vec<Arc<Fetch>> {
        self.held().fetches.iter().filter_map(Weak::upgrade).collect()
    }

    /// Bytes that hold `range`, and their start.
    fn window(&self, range: &Range<u64>) -> io::Result<(u64, Bytes)> {
        let room = self.memory_bytes as u64 / 4;
        let end_of = |(start, bytes): &(u64, Bytes)| start + bytes.len() as u64;
        let held = self.held();
        let before = held.windows.iter().rev().filter(|(start, _)| *start <= range.start);
        if let Some(window) = before.clone().find(|window| range.end <= end_of(window)) {
            return Ok(window.clone());
        }
        // Reading on from a window doubles it, and a jump starts small again.
        let passed = before.filter(|window| range.start <= end_of(window)).map(|it| it.1.len());
        let most = (room / 4).clamp(LEAST_REQUEST_BYTES, MOST_WINDOW_BYTES);
        let len = passed.max().map_or(LEAST_REQUEST_BYTES, |len| 2 * len as u64).min(most);
        drop(held);

        let end = range.end.max(self.len.min(range.start + len));
        let window = (range.start, self.object.read(range.start..end)?);
        let windows = &mut self.held().windows;
        windows.push_back(window.clone());
        let mut bytes: usize = windows.iter().map(|(_, bytes)| bytes.len()).sum();
        while bytes as u64 > room || windows.len() > MOST_WINDOWS {
            bytes -= windows.pop_front().map_or(bytes, |(_, oldest)| oldest.len());
        }
        Ok(window)
    }
}

impl Medium for OpenObject {
    fn stream(self: Arc<Self>) -> Stream {
        Box::new(InOrder { open: self, head: None, rest: None })
    }

    fn seekable_bytes(&self) -> Option<u64> {
        Some(self.len)
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let unforeseen = || {
            let (start, bytes) = self.window(&range)?;
            Ok(bytes.slice((range.start - start) as usize..(range.end - start) as usize))
        };
        let bytes = self.fetches().iter().find_map(|fetch| fetch.read(&range));
        bytes.unwrap_or_else(unforeseen).map_err(|new| copy_of(self.failure.get_or_init(|| new)))
    }

    fn check(&self) -> io::Result<()> {
        self.failure.get().map(copy_of).map_or(Ok(()), Err)
    }

    fn fetch_room(&self) -> Option<u64> {
        Some(self.memory_bytes as u64 / 2)
    }

    fn fetch(&self, ranges: &[Range<u64>]) -> Option<Fetched> {
        let clipped = ranges.iter().map(|range| range.start..range.end.min(self.len));
        let mut wanted: Vec<_> =
            clipped.filter(|range| !range.is_empty() && self.ends.find(range).is_none()).collect();
        wanted.sort_by_key(|range| range.start);
        wanted.dedup_by(|later, earlier| {
            let is_near = later.start <= earlier.end + LEAST_REQUEST_BYTES;
            earlier.end = if is_near { earlier.end.max(later.end) } else { earlier.end };
            is_near
        });
        let held_bytes: u64 = self.fetches().iter().map(|fetch| fetch.memory_bytes).sum();
        let room = self.fetch_room()?;
        let step_bytes = (held_bytes + total_bytes(&wanted) > room)
            .then(|| (room / 2).clamp(LEAST_REQUEST_BYTES, 4 * MOST_WINDOW_BYTES));
        let (fetch, mut held) =
            (Arc::new(Fetch::start(&self.object, wanted, step_bytes)), self.held());
        held.fetches.retain(|fetch| fetch.strong_count() > 0);
        held.fetches.push(Arc::downgrade(&fetch));
        Some(fetch)
    }
}

/// The download starts only once the first bytes have not been enough.
struct InOrder {
    open: Arc<OpenObject>,
    head: Option<Bytes>,
    rest: Option<Stream>,
}

impl Read for InOrder {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let OpenObject { object, len, memory_bytes, ends, .. } = &*self.open;
        let head_end = ends.ranges.first().map_or(0, |range| range.end);
        let head = match &mut self.head {
            Some(head) => head,
            None => self.head.insert(Medium::read(&*self.open, 0..head_end)?),
        };
        if !head.is_empty() || head_end == *len {
            return head.reader().read(target);
        }
        let start = || Box::new(object.stream(head_end, stream_bytes(*memory_bytes))) as Stream;
        self.rest.get_or_insert_with(start).read(target)
    }
}
