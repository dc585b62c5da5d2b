//! The innermost reader, which counts bytes, lets a read of a pipe time out, and notices a file
//! that changes.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Instant, SystemTime};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// What any write to a regular file changes. Renaming or removing the file leaves it alone, and
/// does no harm to a reader that has it open.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) bytes: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Option<Self> {
        let (bytes, modified) = (metadata.len(), metadata.modified().ok());
        metadata.is_file().then_some(Self { bytes, modified })
    }
}

/// Shared between the two ends of a stack of decoders.
#[derive(Debug)]
pub(crate) struct Source {
    pub(super) file: File,
    /// `None` for a pipe or a device.
    pub(super) stamp: Option<Stamp>,
    deadline: Mutex<Option<Instant>>,
    unreported_bytes: AtomicU64,
}

impl Source {
    /// `listed` is the file's stamp when the table was opened, so that all its files, and every
    /// pass over them, are of one moment.
    pub(super) fn new(file: File, listed: Option<Stamp>) -> io::Result<Arc<Self>> {
        let stamp = listed.or(Stamp::of(&file.metadata()?));
        let (deadline, unreported_bytes) = Default::default();
        Ok(Arc::new(Self { file, stamp, deadline, unreported_bytes }))
    }

    /// Vouches for all that has been read so far.
    pub(crate) fn check_unchanged(&self) -> io::Result<()> {
        if self.stamp.is_some() && self.stamp != Stamp::of(&self.file.metadata()?) {
            return Err(io::Error::other(
                "the file changed while it was being read; run again once it is complete",
            ));
        }
        Ok(())
    }

    /// A read that would wait past `deadline` fails with `WouldBlock`, which decoders pass up and
    /// can resume from.
    pub(super) fn set_deadline(&self, deadline: Option<Instant>) {
        *self.deadline.lock().unwrap_or_else(PoisonError::into_inner) = deadline;
    }

    /// The bytes read since the last call.
    pub(super) fn take_progress(&self) -> u64 {
        self.unreported_bytes.swap(0, Ordering::Relaxed)
    }

    fn wait(&self, deadline: Option<Instant>) -> io::Result<()> {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        match poll(&mut [PollFd::new(&self.file, PollFlags::IN)], timeout.as_ref())? {
            0 => Err(io::ErrorKind::WouldBlock.into()),
            _ => Ok(()),
        }
    }
}

pub(super) struct SourceReader(pub(super) Arc<Source>);

impl Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let source = &self.0;
        if source.stamp.is_none() {
            let deadline = *source.deadline.lock().unwrap_or_else(PoisonError::into_inner);
            source.wait(deadline)?;
        }
        let count = (&source.file).read(buffer)?;
        source.check_unchanged()?;
        source.unreported_bytes.fetch_add(count as u64, Ordering::Relaxed);
        Ok(count)
    }
}
