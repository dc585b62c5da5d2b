//! A file's bytes, decompressed and decoded, and handed over in blocks.

use std::io::{self, Cursor, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use bytes::Bytes;

use super::source::{Source, Stream};
use super::{Stored, transcode};
use crate::block::{Block, Pool};
use crate::locations::Place;
use crate::{Error, limits};

/// How often an idle pipe is left, to see whether reading should stop.
const STOP_CHECK: Duration = Duration::from_millis(100);
/// What is still read after a request to stop, if it needs no waiting. No pipe holds more.
const DRAIN_BYTES: usize = 1 << 20;

pub(crate) struct Feed {
    pub(crate) place: Place,
    source: Arc<Source>,
    stream: Stream,
    /// Whether the stream's bytes are the source's own.
    is_plain: bool,
    held: Block,
    pool: Pool,
    ended: bool,
    /// Set for a live pipe.
    wait: Option<Duration>,
    /// When the oldest record now held may have arrived.
    since: Option<Instant>,
    /// Once it is set, what is held is all there will be. Asking for more is an interrupted read.
    pub(super) stop: Option<Arc<AtomicBool>>,
    /// What is left of [`DRAIN_BYTES`].
    drain_bytes: usize,
}

impl Feed {
    pub(super) fn new(source: Arc<Source>, place: Place, wait: Option<Duration>) -> Self {
        Self {
            place,
            stream: source.stream(),
            is_plain: true,
            held: Block::default(),
            pool: Pool::default(),
            ended: false,
            // The rest of the wait is left for the lookup and the writer.
            wait: wait.filter(|_| source.medium.is_pipe()).map(|wait| wait - wait / 8),
            since: None,
            stop: None,
            drain_bytes: DRAIN_BYTES,
            source,
        }
    }

    /// The bytes read and not yet taken.
    pub(crate) fn held(&self) -> &[u8] {
        &self.held
    }

    /// Whether no more bytes will come than are held.
    pub(crate) fn has_ended(&self) -> bool {
        self.ended
    }

    pub(crate) fn is_live(&self) -> bool {
        self.wait.is_some()
    }

    /// The file's bytes consumed since the last call.
    pub(crate) fn take_progress(&self) -> u64 {
        self.source.take_progress()
    }

    pub(crate) fn source(&self) -> Arc<Source> {
        self.source.clone()
    }

    /// Passes the held bytes and all that follow through a decoder.
    pub(super) fn decode_with<R: Read + Send + 'static>(
        &mut self,
        decoder: impl FnOnce(Stream) -> io::Result<R>,
    ) -> Result<(), Error> {
        let held = Cursor::new(std::mem::take(&mut self.held).into_vec());
        let rest = std::mem::replace(&mut self.stream, Box::new(io::empty()));
        let decoder = decoder(Box::new(held.chain(rest)));
        self.stream = Box::new(decoder.map_err(|cause| self.place.unreadable(cause))?);
        (self.ended, self.is_plain) = (false, false);
        Ok(())
    }

    /// Reads `text` in place of what the file held.
    pub(crate) fn replace(&mut self, text: Vec<u8>) {
        self.stream = Box::new(Cursor::new(text));
        (self.held, self.ended, self.wait) = (Block::default(), false, None);
    }

    /// One read of up to `count` bytes. False if the deadline came first, or reading has stopped.
    fn read(&mut self, count: usize, deadline: Option<Instant>) -> Result<bool, Error> {
        while self.drain_bytes > 0 {
            let pause = if self.is_stopping() { Duration::ZERO } else { STOP_CHECK };
            let check = self.stop.as_ref().map(|_| Instant::now() + pause);
            let limit = deadline.into_iter().chain(check).min();
            self.source.medium.set_deadline(limit);
            let room = self.held.room(count.max(transcode::LEAST_READ_BYTES));
            match self.stream.read(room) {
                // The same signal may have ended the writer in the middle of a record.
                Ok(0) if self.is_stopping() && self.source.medium.is_pipe() => self.drain_bytes = 0,
                Ok(count) => {
                    self.ended = count == 0;
                    self.held.advance(count);
                    self.since.get_or_insert_with(Instant::now);
                    self.drain_bytes -=
                        if pause.is_zero() { count.min(self.drain_bytes) } else { 0 };
                    return Ok(true);
                }
                Err(error) => match error.kind() {
                    io::ErrorKind::Interrupted => {}
                    io::ErrorKind::WouldBlock if pause.is_zero() => self.drain_bytes = 0,
                    io::ErrorKind::WouldBlock if limit == deadline => return Ok(false),
                    io::ErrorKind::WouldBlock => {}
                    io::ErrorKind::UnexpectedEof if self.is_stopping() => self.drain_bytes = 0,
                    io::ErrorKind::UnexpectedEof => {
                        return Err(self.place.error("the compressed data is cut short"));
                    }
                    _ => return Err(self.place.unreadable(error)),
                },
            }
        }
        Ok(false)
    }

    fn is_stopping(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| stop.load(Ordering::Relaxed))
    }

    /// As [`Self::read`], for bytes that the caller cannot do without.
    fn read_needed(&mut self, count: usize, deadline: Option<Instant>) -> Result<bool, Error> {
        match self.read(count, deadline)? {
            false if self.drain_bytes == 0 => {
                Err(self.place.unreadable(io::ErrorKind::Interrupted.into()))
            }
            has_read => Ok(has_read),
        }
    }

    /// Reads until `target` bytes are held or the input ends; on a live pipe, also until the oldest
    /// record has waited long enough.
    pub(crate) fn fill(&mut self, target: usize) -> Result<(), Error> {
        while !self.ended && self.held.len() < target {
            let deadline = self.since.zip(self.wait).and_then(|(at, wait)| at.checked_add(wait));
            // Room is made step by step, so that a short input costs little.
            let step = (target - self.held.len()).min(self.held.len().max(512 << 10));
            if !self.read(step, deadline)? {
                break;
            }
        }
        Ok(())
    }

    /// Reads until `target` bytes are held or the input ends, however long that takes.
    pub(crate) fn fill_to(&mut self, target: usize) -> Result<(), Error> {
        while !self.ended && self.held.len() < target {
            self.read_needed(target - self.held.len(), None)?;
        }
        Ok(())
    }

    /// Reads on, because what is held does not suffice. False if nothing came within `patience`.
    pub(crate) fn fill_more(&mut self, patience: Option<Duration>) -> Result<bool, Error> {
        let held = self.held.len();
        // Callers scan all that is held again, so it must grow by a good part each time.
        let target = held + held.min(limits::RECORD_BYTES.saturating_sub(held)).max(1 << 10);
        let deadline = patience.filter(|_| self.is_live()).map(|it| Instant::now() + it);
        self.since = None;
        while !self.ended && self.held.len() == held {
            if !self.read_needed(target - held, deadline)? {
                return Ok(false);
            }
        }
        let pause = Instant::now() + Duration::from_nanos(held as u64);
        while !self.ended && self.held.len() < target {
            if !self.read(target - self.held.len(), self.wait.map(|_| pause))? {
                break;
            }
        }
        Ok(true)
    }

    /// Whether the bytes begin with `prefix`. Waits for no byte that is not needed to tell.
    pub(crate) fn starts_with(&mut self, prefix: &[u8]) -> Result<bool, Error> {
        while !self.ended && self.held.len() < prefix.len() && prefix.starts_with(&self.held) {
            self.read_needed(4 << 10, None)?;
        }
        Ok(self.held.starts_with(prefix))
    }

    pub(crate) fn skip(&mut self, count: usize) {
        self.held.drop_front(count);
    }

    /// DOS and mainframe transfers end a file with Ctrl-Z, on a line of its own.
    pub(crate) fn drop_end_mark(&mut self) {
        if self.ended && matches!(*self.held, [0x1A] | [.., b'\n' | b'\r', 0x1A]) {
            self.held.truncate(self.held.len() - 1);
        }
    }

    /// Takes the first `count` bytes, which must hold every whole record.
    pub(crate) fn take(&mut self, count: usize) -> Block {
        let mut rest = self.pool.block();
        rest.extend(&self.held[count..]);
        self.held.truncate(count);
        self.since = None;
        std::mem::replace(&mut self.held, rest)
    }

    /// The whole file without reading it, if it is a plain one.
    pub(crate) fn plain(&self) -> Option<Stored> {
        Stored::of(&self.source).filter(|_| self.is_plain)
    }

    /// For a format that is read from its end.
    pub(crate) fn stored(&mut self, memory_bytes: usize) -> Result<Stored, Error> {
        self.plain().map_or_else(|| self.whole(memory_bytes).map(Stored::Memory), Ok)
    }

    /// All the bytes, in memory.
    pub(crate) fn whole(&mut self, memory_bytes: usize) -> Result<Bytes, Error> {
        if let Some(file) = self.plain() {
            if file.len() > memory_bytes as u64 {
                let reason = format!("the file is over {} MiB; raise --memory", memory_bytes >> 20);
                return Err(self.place.error(reason));
            }
            let bytes = file.read(0, file.len());
            return file.check().and(bytes).map_err(|it| self.place.unreadable(it));
        }
        // Growing the buffer may copy it.
        let most = memory_bytes / 2;
        self.wait = None;
        self.fill(most + 1)?;
        self.fill_to(most + 1)?;
        if !self.ended {
            return Err(self.place.error(format!(
                "this format must be held whole when it is piped or compressed, and it is over \
                 {} MiB; give it as a plain file, or raise --memory",
                most >> 20
            )));
        }
        Ok(std::mem::take(&mut self.held).into_vec().into())
    }
}
