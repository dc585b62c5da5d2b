//! Input and output that may be pipes or terminals.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::time::Instant;

use rustix::buffer::spare_capacity;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags, fcntl_setfl, open};
use rustix::io::{pread, retry_on_intr};

/// Standard input, with no buffer.
pub fn standard_input() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// Standard output, with no buffer. See [`write()`].
pub fn standard_output() -> io::Result<File> {
    Ok(io::stdout().as_fd().try_clone_to_owned()?.into())
}

/// One write to a file that may be a terminal.
pub fn write(mut file: &File, bytes: &[u8]) -> io::Result<usize> {
    file.write(bytes)
}

/// Whether a path names what is already open, as /dev/fd/1 does, and so no file that could be replaced.
pub fn is_descriptor(path: &Path) -> bool {
    let folder = path.parent().and_then(|it| fs::canonicalize(Path::new(".").join(it)).ok());
    folder.is_some_and(|it| {
        it == Path::new("/dev/fd") || it.starts_with("/proc") && it.ends_with("fd")
    })
}

/// Opens such a path for writing, after what a file there already has.
pub fn open_descriptor(path: &Path) -> io::Result<File> {
    File::options().write(true).append(path.is_file()).open(path)
}

/// A file or a pipe that is being read.
#[derive(Debug)]
pub struct Input(File);

impl From<File> for Input {
    fn from(file: File) -> Self {
        Self(file)
    }
}

impl Input {
    /// Opens a named pipe. On Linux, waiting for a writer is left to the first read, which can time out.
    pub fn open_pipe(path: &Path) -> io::Result<Self> {
        let at_once = if cfg!(target_os = "linux") { OFlags::NONBLOCK } else { OFlags::empty() };
        let pipe = open(path, OFlags::RDONLY | OFlags::CLOEXEC | at_once, Mode::empty())?;
        fcntl_setfl(&pipe, OFlags::empty())?;
        Ok(Self(pipe.into()))
    }

    /// The file itself.
    pub fn file(&self) -> &File {
        &self.0
    }

    /// `None` for a pipe or a device.
    pub fn regular_metadata(&self) -> io::Result<Option<Metadata>> {
        Ok(Some(self.0.metadata()?).filter(Metadata::is_file))
    }

    /// Reads a regular file in order.
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        (&self.0).read(buffer)
    }

    /// One read into the spare room of `bytes`, which leaves the place of [`Self::read`] as it is.
    pub fn append_from(&self, offset: u64, bytes: &mut Vec<u8>) -> io::Result<usize> {
        Ok(retry_on_intr(|| pread(&self.0, spare_capacity(bytes), offset))?)
    }

    /// Reads a pipe, or fails with `WouldBlock` at the deadline.
    pub fn read_by(&self, deadline: Option<Instant>, buffer: &mut [u8]) -> io::Result<usize> {
        let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
        let timeout = left.and_then(|left| Timespec::try_from(left).ok());
        match poll(&mut [PollFd::new(&self.0, PollFlags::IN)], timeout.as_ref())? {
            0 => Err(io::ErrorKind::WouldBlock.into()),
            _ => self.read(buffer),
        }
    }
}
