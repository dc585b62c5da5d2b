//! Ranges of an object that are fetched on a thread of their own, before they are read.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread::JoinHandle;

use bytes::Bytes;
use fileset_platform::FileExt;
use fileset_remote::Pinned;

use crate::guard::guarded;

/// The same error, for another thread to have.
pub(super) fn copy_of(error: &io::Error) -> io::Error {
    io::Error::new(error.kind(), error.to_string())
}

pub(super) fn total_bytes(ranges: &[Range<u64>]) -> u64 {
    ranges.iter().map(|range| range.end - range.start).sum()
}

enum Parts {
    Held(Vec<Bytes>),
    /// A nameless file with one after another, and where each starts in it.
    Spilled(File, Vec<u64>),
}

#[derive(Default)]
struct Shared {
    parts: OnceLock<io::Result<Parts>>,
    is_unwanted: AtomicBool,
}

pub(super) struct Fetch {
    /// Ascending and apart.
    pub(super) ranges: Vec<Range<u64>>,
    pub(super) memory_bytes: u64,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl Fetch {
    /// With `step_bytes`, the ranges go to disk that much at a time.
    pub(super) fn start(object: &Pinned, ranges: Vec<Range<u64>>, step_bytes: Option<u64>) -> Self {
        let shared = Arc::new(Shared::default());
        let (object, wanted, own) = (object.clone(), ranges.clone(), shared.clone());
        let fetch = move || {
            let parts = || match step_bytes {
                Some(step_bytes) => spill(&object, &wanted, step_bytes, &own.is_unwanted),
                None => Ok(Parts::Held(object.read_ranges(&wanted)?)),
            };
            own.parts
                .get_or_init(|| guarded(|| io::Result::Ok(parts())).map_err(io::Error::other)?);
        };
        let thread = (!ranges.is_empty()).then(|| std::thread::Builder::new().spawn(fetch));
        let thread = thread.and_then(|it| it.map_err(|cause| shared.parts.set(Err(cause))).ok());
        Self { memory_bytes: step_bytes.unwrap_or(total_bytes(&ranges)), ranges, shared, thread }
    }

    /// Which of the ranges holds all of `wanted`.
    pub(super) fn find(&self, wanted: &Range<u64>) -> Option<usize> {
        let index = self.ranges.partition_point(|it| it.start <= wanted.start).checked_sub(1)?;
        (wanted.end <= self.ranges[index].end).then_some(index)
    }

    /// Waits for the bytes. `None` if they are not among the ranges.
    pub(super) fn read(&self, wanted: &Range<u64>) -> Option<io::Result<Bytes>> {
        let index = self.find(wanted)?;
        let (start, len) =
            (wanted.start - self.ranges[index].start, (wanted.end - wanted.start) as usize);
        Some(match self.shared.parts.wait() {
            Ok(Parts::Held(parts)) => Ok(parts[index].slice(start as usize..start as usize + len)),
            Ok(Parts::Spilled(file, starts)) => {
                let mut bytes = vec![0; len];
                file.read_exact_at(&mut bytes, starts[index] + start).map(|()| bytes.into())
            }
            Err(error) => Err(copy_of(error)),
        })
    }
}

impl Drop for Fetch {
    /// No thread outlives its run.
    fn drop(&mut self) {
        self.shared.is_unwanted.store(true, Ordering::Relaxed);
        drop(self.thread.take().map(JoinHandle::join));
    }
}

fn spill(
    object: &Pinned,
    ranges: &[Range<u64>],
    step_bytes: u64,
    is_unwanted: &AtomicBool,
) -> io::Result<Parts> {
    let on_disk = |cause: io::Error| {
        let reason = format!(
            "a row group that exceeds its share of --memory cannot wait in $TMPDIR: {cause}"
        );
        io::Error::new(cause.kind(), reason)
    };
    let mut file = tempfile::tempfile().map_err(on_disk)?;
    let cut = |range: &Range<u64>| {
        let end = range.end;
        range.clone().step_by(step_bytes as usize).map(move |at| at..end.min(at + step_bytes))
    };
    let mut pieces = ranges.iter().flat_map(cut).peekable();
    while pieces.peek().is_some() {
        if is_unwanted.load(Ordering::Relaxed) {
            return Err(io::Error::other("it is no longer wanted"));
        }
        let (mut step, mut room) = (Vec::new(), step_bytes);
        while let Some(piece) = pieces.next_if(|piece| piece.end - piece.start <= room) {
            room -= piece.end - piece.start;
            step.push(piece);
        }
        object.read_ranges(&step)?.iter().try_for_each(|it| file.write_all(it)).map_err(on_disk)?;
    }
    let starts =
        ranges.iter().scan(0, |end, it| Some(std::mem::replace(end, *end + it.end - it.start)));
    Ok(Parts::Spilled(file, starts.collect()))
}
