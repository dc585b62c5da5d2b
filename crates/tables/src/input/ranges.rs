//! An open object. Each request waits on the network, so what will be read is asked for ahead, and
//! what is read unforeseen brings along more of what follows it.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};
use std::thread::JoinHandle;

use bytes::{Buf, Bytes};
use fileset_remote::Pinned;

use super::source::{Fetched, Medium, Stream};

/// What a request costs is about what this much more of its reply does.
const LEAST_REQUEST_BYTES: u64 = 64 << 10;
const MOST_WINDOW_BYTES: u64 = 8 << 20;
/// An object up to this size is fetched whole.
const SMALL_OBJECT_BYTES: u64 = 1 << 20;
const MOST_WINDOWS: usize = 1 << 10;

/// An [`io::Error`] that several threads can have.
type Failure = (io::ErrorKind, String);

fn failure(error: impl Into<io::Error>) -> Failure {
    let error = error.into();
    (error.kind(), error.to_string())
}

fn error_of((kind, message): &Failure) -> io::Error {
    io::Error::new(*kind, message.clone())
}

/// What streaming an object may hold.
pub(super) fn stream_bytes(memory_bytes: usize) -> usize {
    (memory_bytes / 4).clamp(1 << 20, 32 << 20)
}

/// Ranges that are on their way, or have come.
#[derive(Debug)]
struct Fetch {
    /// Ascending and apart.
    ranges: Vec<Range<u64>>,
    parts: Arc<OnceLock<Result<Vec<Bytes>, Failure>>>,
    thread: Option<JoinHandle<()>>,
}

impl Fetch {
    fn start(object: &Pinned, ranges: Vec<Range<u64>>) -> Arc<Self> {
        let parts = Arc::new(OnceLock::new());
        let (object, wanted, slot) = (object.clone(), ranges.clone(), parts.clone());
        let fetch = move || {
            let outcome = crate::guard::guarded(|| io::Result::Ok(object.read_ranges(&wanted)));
            let outcome = outcome.map_err(|panic| (io::ErrorKind::Other, panic));
            slot.get_or_init(|| outcome?.map_err(failure));
        };
        let thread = match ranges.is_empty() {
            true => Ok(None),
            false => std::thread::Builder::new().spawn(fetch).map(Some),
        };
        let thread = thread.unwrap_or_else(|cause| parts.set(Err(failure(cause))).ok().and(None));
        Arc::new(Self { ranges, parts, thread })
    }

    fn bytes(&self) -> u64 {
        self.ranges.iter().map(|range| range.end - range.start).sum()
    }

    /// Which of the ranges holds all of `wanted`.
    fn find(&self, wanted: &Range<u64>) -> Option<usize> {
        let index =
            self.ranges.partition_point(|range| range.start <= wanted.start).checked_sub(1)?;
        (wanted.end <= self.ranges[index].end).then_some(index)
    }

    /// Waits for the range, and gives its start.
    fn wait(&self, index: usize) -> Result<(u64, Bytes), Failure> {
        let parts = self.parts.wait().as_ref().map_err(Clone::clone)?;
        Ok((self.ranges[index].start, parts[index].clone()))
    }
}

impl Drop for Fetch {
    /// No thread outlives its run.
    fn drop(&mut self) {
        drop(self.thread.take().map(JoinHandle::join));
    }
}

#[derive(Debug, Default)]
struct Held {
    fetches: Vec<Weak<Fetch>>,
    /// What was read unforeseen, by its start. The oldest comes first.
    windows: VecDeque<(u64, Bytes)>,
    /// How many places are being read side by side.
    places: u64,
}

#[derive(Debug)]
pub(super) struct OpenObject {
    object: Pinned,
    len: u64,
    memory_bytes: usize,
    /// The first bytes, which tell the format, and the last, where a format may have its index.
    ends: Arc<Fetch>,
    held: Mutex<Held>,
    /// Decoders would report it as damage.
    failure: OnceLock<Failure>,
}

impl OpenObject {
    /// Does not wait.
    pub(super) fn new(object: Pinned, len: u64, memory_bytes: usize) -> Self {
        let small_bytes = SMALL_OBJECT_BYTES.min(memory_bytes as u64 / 64);
        let ends = match len > small_bytes.max(2 * LEAST_REQUEST_BYTES) {
            true => vec![0..LEAST_REQUEST_BYTES, len - LEAST_REQUEST_BYTES..len],
            false => Vec::from_iter((len > 0).then_some(0..len)),
        };
        let ends = Fetch::start(&object, ends);
        let held = Held { fetches: vec![Arc::downgrade(&ends)], places: 4, ..Held::default() };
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
    fn covering(&self, range: &Range<u64>) -> Result<(u64, Bytes), Failure> {
        let fetches = self.fetches();
        if let Some((fetch, index)) = fetches.iter().find_map(|it| Some((it, it.find(range)?))) {
            return fetch.wait(index);
        }
        let room = self.memory_bytes as u64 / 4;
        let end_of = |(start, bytes): &(u64, Bytes)| start + bytes.len() as u64;
        let held = self.held();
        let before = held.windows.iter().rev().filter(|(start, _)| *start <= range.start);
        if let Some(window) = before.clone().find(|window| range.end <= end_of(window)) {
            return Ok(window.clone());
        }
        // Reading on from a window doubles it, and a jump starts small again.
        let passed = before.filter(|window| range.start <= end_of(window)).map(|it| it.1.len());
        let most = (room / 2 / held.places).clamp(LEAST_REQUEST_BYTES / 4, MOST_WINDOW_BYTES);
        let len = passed.max().map_or(LEAST_REQUEST_BYTES, |len| 2 * len as u64).min(most);
        drop(held);

        let end = range.end.max(self.len.min(range.start + len));
        let window = (range.start, self.object.read(range.start..end).map_err(failure)?);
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
        let covering = self.covering(&range);
        let (start, bytes) = covering.map_err(|new| error_of(self.failure.get_or_init(|| new)))?;
        Ok(bytes.slice((range.start - start) as usize..(range.end - start) as usize))
    }

    fn check(&self) -> io::Result<()> {
        self.failure.get().map(error_of).map_or(Ok(()), Err)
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
        let bytes: u64 = wanted.iter().map(|range| range.end - range.start).sum();
        let held_bytes: u64 = self.fetches().iter().map(|fetch| fetch.bytes()).sum();
        if held_bytes + bytes > self.fetch_room()? {
            self.held().places = ranges.len().max(1) as u64;
            return None;
        }
        let (fetch, mut held) = (Fetch::start(&self.object, wanted), self.held());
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
