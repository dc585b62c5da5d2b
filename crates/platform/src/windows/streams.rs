//! Input and output that may be pipes or consoles.

use std::collections::VecDeque;
use std::fs::{File, Metadata};
use std::io::{self, IsTerminal, Read, Seek, SeekFrom, Write};
use std::os::windows::fs::FileExt;
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::{Component, Path, Prefix};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::ERROR_PIPE_NOT_CONNECTED;
use windows_sys::Win32::Storage::FileSystem::{FILE_TYPE_DISK, GetFileType};
use windows_sys::Win32::System::IO::CancelIoEx;

/// Standard input, with no buffer.
pub fn standard_input() -> io::Result<File> {
    Ok(io::stdin().as_handle().try_clone_to_owned()?.into())
}

/// Standard output, with no buffer. See [`write()`].
pub fn standard_output() -> io::Result<File> {
    Ok(io::stdout().as_handle().try_clone_to_owned()?.into())
}

/// A console takes UTF-16, which the standard library makes.
pub fn write(mut file: &File, bytes: &[u8]) -> io::Result<usize> {
    if file.is_terminal() && io::stdout().is_terminal() {
        let mut console = io::stdout().lock();
        return console.write_all(bytes).and_then(|()| console.flush()).map(|()| bytes.len());
    }
    file.write(bytes).map_err(|error| match error.raw_os_error().map(|code| code as u32) {
        Some(ERROR_PIPE_NOT_CONNECTED) => io::Error::new(io::ErrorKind::BrokenPipe, error),
        _ => error,
    })
}

/// A console gives UTF-16, which the standard library decodes.
fn read(mut file: &File, buffer: &mut [u8]) -> io::Result<usize> {
    if file.is_terminal() { io::stdin().read(buffer) } else { file.read(buffer) }
}

/// Whether a path names a device or a pipe, as `NUL` and `\\.\pipe\rows` do.
pub fn is_descriptor(path: &Path) -> bool {
    std::path::absolute(path).is_ok_and(|path| match path.components().next() {
        Some(Component::Prefix(prefix)) => matches!(prefix.kind(), Prefix::DeviceNS(_)),
        _ => false,
    })
}

/// Opens such a path for writing, and only once, since each opening of a pipe connects to it.
pub fn open_descriptor(path: &Path) -> io::Result<File> {
    File::options().write(true).open(path)
}

/// A file or a pipe that is being read.
#[derive(Debug)]
pub struct Input {
    file: Arc<File>,
    /// Its lock also guards the position of a regular file.
    reader: Mutex<Option<Reader>>,
}

/// A thread that reads a pipe when it is asked to, since no wait for a pipe can time out.
#[derive(Debug)]
struct Reader {
    requests: Sender<Vec<u8>>,
    replies: Receiver<io::Result<Vec<u8>>>,
    is_reading: bool,
    unread: VecDeque<u8>,
}

impl Reader {
    fn start(file: Arc<File>) -> io::Result<Self> {
        let ((requests, asked), (answer, replies)) = (channel::<Vec<u8>>(), channel());
        std::thread::Builder::new().name("pipe".into()).spawn(move || {
            asked.into_iter().try_for_each(|mut room| {
                let count = read(&file, &mut room);
                answer.send(count.map(|count| room.truncate(count)).map(|()| room))
            })
        })?;
        Ok(Self { requests, replies, is_reading: false, unread: VecDeque::new() })
    }

    fn read_by(&mut self, deadline: Option<Instant>, buffer: &mut [u8]) -> io::Result<usize> {
        /// The time that the thread is given to bring what already waits in the pipe.
        const HANDOVER: Duration = Duration::from_millis(5);
        const MOST_BYTES: usize = 256 << 10;
        if self.unread.is_empty() {
            let mut left =
                deadline.map_or(Duration::MAX, |it| it.saturating_duration_since(Instant::now()));
            if !self.is_reading {
                let mut room = Vec::from(std::mem::take(&mut self.unread));
                room.resize(buffer.len().min(MOST_BYTES), 0);
                self.requests.send(room).map_err(io::Error::other)?;
                (self.is_reading, left) = (true, left.max(HANDOVER));
            }
            let reply = self.replies.recv_timeout(left).map_err(|error| match error {
                RecvTimeoutError::Timeout => io::ErrorKind::WouldBlock,
                RecvTimeoutError::Disconnected => io::ErrorKind::BrokenPipe,
            })?;
            self.is_reading = false;
            self.unread = reply?.into();
        }
        self.unread.read(buffer)
    }
}

impl From<File> for Input {
    fn from(file: File) -> Self {
        Self { file: Arc::new(file), reader: Mutex::default() }
    }
}

impl Input {
    /// Opens a named pipe.
    pub fn open_pipe(path: &Path) -> io::Result<Self> {
        File::open(path).map(Self::from)
    }

    fn lock(&self) -> MutexGuard<'_, Option<Reader>> {
        self.reader.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The file itself.
    pub fn file(&self) -> &File {
        &self.file
    }

    /// `None` for a pipe or a device, which the metadata would call a file. A file that has no metadata
    /// is read as a pipe is.
    pub fn regular_metadata(&self) -> io::Result<Option<Metadata>> {
        // SAFETY: the handle is open.
        let is_regular = unsafe { GetFileType(self.file.as_raw_handle()) } == FILE_TYPE_DISK;
        Ok(is_regular.then(|| self.file.metadata().ok()).flatten())
    }

    /// Reads a regular file in order.
    pub fn read(&self, buffer: &mut [u8]) -> io::Result<usize> {
        let _position = self.lock();
        self.file().read(buffer)
    }

    /// One read into the spare room of `bytes`, which leaves the place of [`Self::read`] as it is.
    pub fn append_from(&self, offset: u64, bytes: &mut Vec<u8>) -> io::Result<usize> {
        let start = bytes.len();
        bytes.resize(bytes.capacity(), 0);
        let (_position, mut file) = (self.lock(), self.file());
        let count = file.stream_position().and_then(|place| {
            let count = file.seek_read(&mut bytes[start..], offset);
            file.seek(SeekFrom::Start(place)).and(count)
        });
        bytes.truncate(start + count.as_ref().unwrap_or(&0));
        count
    }

    /// Reads a pipe, or fails with `WouldBlock` at the deadline.
    pub fn read_by(&self, deadline: Option<Instant>, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut *self.lock() {
            Some(reader) => reader.read_by(deadline, buffer),
            None if deadline.is_none() => read(&self.file, buffer),
            none => none.insert(Reader::start(self.file.clone())?).read_by(deadline, buffer),
        }
    }
}

impl Drop for Input {
    /// A read that still waits would take bytes from whoever reads the pipe next.
    fn drop(&mut self) {
        if self.lock().as_ref().is_some_and(|reader| reader.is_reading) {
            // SAFETY: the handle is open.
            unsafe { CancelIoEx(self.file.as_raw_handle(), std::ptr::null()) };
        }
    }
}
