//! Local files and pipes. A read of a pipe can time out, and a file that changes is noticed.
//!
//! A file is read and never mapped: touching a mapping of a file that has been cut kills the process.

use std::fs::{File, Metadata};
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Instant, SystemTime};

use bytes::Bytes;
use fileset_platform::Input;

use super::source::{Medium, Stream};
use super::stored::too_short;
use super::tree::Content;

/// What any write to a regular file changes. Renaming or removing the file leaves it alone, and
/// does no harm to a reader that has it open.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Stamp {
    bytes: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn of(metadata: &Metadata) -> Option<Self> {
        let (bytes, modified) = (metadata.len(), metadata.modified().ok());
        metadata.is_file().then_some(Self { bytes, modified })
    }

    fn of_open(input: &Input) -> io::Result<Option<Self>> {
        Ok(input.regular_metadata()?.as_ref().and_then(Self::of))
    }
}

pub(super) struct LocalFile {
    /// `None` is standard input.
    path: Option<PathBuf>,
    /// As of when the table was opened, so that all its files, and every pass over them, are of one
    /// moment.
    stamp: Option<Stamp>,
}

impl LocalFile {
    pub(super) const STANDARD_INPUT: Self = Self { path: None, stamp: None };

    pub(super) fn new(path: PathBuf, metadata: &Metadata) -> Self {
        Self { path: Some(path), stamp: Stamp::of(metadata) }
    }
}

impl Content for LocalFile {
    fn bytes(&self) -> Option<u64> {
        Some(self.stamp?.bytes)
    }

    fn modified(&self) -> Option<SystemTime> {
        self.stamp?.modified
    }

    fn version(&self) -> Option<String> {
        let Stamp { bytes, modified } = self.stamp?;
        let age = modified?.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Some(format!("{bytes} {}", age.as_nanos()))
    }

    fn open(&self, _: usize) -> io::Result<Arc<dyn Medium>> {
        let input = match &self.path {
            Some(path) if self.stamp.is_none() => Input::open_pipe(path)?,
            Some(path) => File::open(path)?.into(),
            None => fileset_platform::standard_input()?.into(),
        };
        Ok(Arc::new(OpenFile::new(input, self.stamp)?))
    }
}

/// Reads a file that has just been written, such as a download.
#[cfg(feature = "remote")]
pub(super) fn rewound(mut file: File) -> io::Result<Arc<dyn Medium>> {
    file.rewind()?;
    Ok(Arc::new(OpenFile::new(file.into(), None)?))
}

struct OpenFile {
    input: Input,
    /// `None` for a pipe or a device.
    stamp: Option<Stamp>,
    /// Standard input may be a file that another program has begun to read.
    is_whole: bool,
    deadline: Mutex<Option<Instant>>,
}

impl OpenFile {
    fn new(input: Input, listed: Option<Stamp>) -> io::Result<Self> {
        let stamp = listed.or(Stamp::of_open(&input)?);
        let is_whole = stamp.is_some() && input.file().stream_position().ok() == Some(0);
        Ok(Self { input, stamp, is_whole, deadline: Mutex::default() })
    }
}

impl Medium for OpenFile {
    fn stream(self: Arc<Self>) -> Stream {
        Box::new(InOrder(self))
    }

    fn seekable_bytes(&self) -> Option<u64> {
        self.stamp.filter(|_| self.is_whole).map(|stamp| stamp.bytes)
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let (mut bytes, len) = (Vec::new(), (range.end - range.start) as usize);
        bytes.try_reserve_exact(len)?;
        while bytes.len() < len {
            let offset = range.start + bytes.len() as u64;
            if self.input.append_from(offset, &mut bytes)? == 0 {
                return Err(too_short());
            }
        }
        bytes.truncate(len);
        Ok(bytes.into())
    }

    fn check(&self) -> io::Result<()> {
        if self.stamp.is_some() && self.stamp != Stamp::of_open(&self.input)? {
            return Err(io::Error::other(
                "the file changed while it was being read; run again once it is complete",
            ));
        }
        Ok(())
    }

    fn is_pipe(&self) -> bool {
        self.stamp.is_none()
    }

    fn set_deadline(&self, deadline: Option<Instant>) {
        *self.deadline.lock().unwrap_or_else(PoisonError::into_inner) = deadline;
    }
}

struct InOrder(Arc<OpenFile>);

impl Read for InOrder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let open = &self.0;
        if open.is_pipe() {
            let deadline = *open.deadline.lock().unwrap_or_else(PoisonError::into_inner);
            return open.input.read_by(deadline, buffer);
        }
        let count = open.input.read(buffer)?;
        open.check()?;
        Ok(count)
    }
}
