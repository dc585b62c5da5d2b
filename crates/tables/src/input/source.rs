//! An open file's bytes, wherever they lie.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use bytes::Bytes;

pub(crate) type Stream = Box<dyn Read + Send>;

/// Keeps at hand the bytes that were asked for ahead, until it is dropped.
pub(crate) type Fetched = Arc<dyn Send + Sync>;

/// The part of a [`Source`] that differs between files, objects and members of archives.
pub(crate) trait Medium: Send + Sync {
    /// The bytes in order. Called once.
    fn stream(self: Arc<Self>) -> Stream;

    /// The length, if the bytes can be read in any order.
    fn seekable_bytes(&self) -> Option<u64> {
        None
    }

    /// `range` lies within [`Self::seekable_bytes`].
    fn read(&self, _range: Range<u64>) -> io::Result<Bytes> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Vouches for all that has been read so far.
    fn check(&self) -> io::Result<()> {
        Ok(())
    }

    /// Whether the bytes may be yet to be written.
    fn is_pipe(&self) -> bool {
        false
    }

    /// A read of a pipe that would wait past `deadline` fails with `WouldBlock`, which decoders
    /// pass up and can resume from.
    fn set_deadline(&self, _deadline: Option<Instant>) {}

    /// How much of what is asked for ahead stays in memory. `None` where a read is too quick for that to pay.
    fn fetch_room(&self) -> Option<u64> {
        None
    }

    /// Starts to fetch ranges that will be read. What exceeds the room waits on disk.
    fn fetch(&self, _ranges: &[Range<u64>]) -> Option<Fetched> {
        None
    }
}

/// Shared between the two ends of a stack of decoders.
pub(crate) struct Source {
    pub(crate) medium: Arc<dyn Medium>,
    unreported_bytes: AtomicU64,
}

impl Source {
    pub(super) fn new(medium: Arc<dyn Medium>) -> Arc<Self> {
        Arc::new(Self { medium, unreported_bytes: 0.into() })
    }

    /// The innermost reader, which counts bytes.
    pub(super) fn stream(self: &Arc<Self>) -> Stream {
        Box::new(Counted { stream: self.medium.clone().stream(), source: self.clone() })
    }

    /// The bytes read since the last call.
    pub(super) fn take_progress(&self) -> u64 {
        self.unreported_bytes.swap(0, Ordering::Relaxed)
    }
}

struct Counted {
    stream: Stream,
    source: Arc<Source>,
}

impl Read for Counted {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.stream.read(buffer)?;
        self.source.unreported_bytes.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
