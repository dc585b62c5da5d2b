//! A replication connection, which tokio-postgres cannot make: its messages, and its simple queries.

use std::io::{self, ErrorKind, Read, Write};
use std::ops::Range;
use std::time::{Duration, Instant};

use bytes::BytesMut;
use postgres_protocol::message::frontend;
use socket2::Socket;

use super::super::connect::reported;
use crate::database::driver::{Failure, is_passing_io};

const READ_BYTES: usize = 256 << 10;
/// How often a long wait asks whether to go on.
const PATIENCE: Duration = Duration::from_millis(100);

pub(super) trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub(super) fn lost(error: io::Error) -> Failure {
    Failure::new(is_passing_io(&error), format!("the replication connection failed: {error}"))
}

pub(super) fn malformed() -> Failure {
    Failure::lasting("a message of the replication protocol is malformed")
}

/// The unread part of a message.
#[derive(Clone, Copy)]
pub(super) struct Body<'a>(pub(super) &'a [u8]);

impl<'a> Body<'a> {
    pub(super) fn bytes(&mut self, count: usize) -> Result<&'a [u8], Failure> {
        self.0.split_off(..count).ok_or_else(malformed)
    }

    /// An unsigned number of so many bytes.
    pub(super) fn number(&mut self, size: usize) -> Result<u64, Failure> {
        Ok(self.bytes(size)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    pub(super) fn byte(&mut self) -> Result<u8, Failure> {
        Ok(self.bytes(1)?[0])
    }

    /// Text that a zero byte ends.
    pub(super) fn text(&mut self) -> Result<String, Failure> {
        let end = self.0.iter().position(|&byte| byte == 0).ok_or_else(malformed)?;
        Ok(String::from_utf8_lossy(&self.bytes(end + 1)?[..end]).into_owned())
    }

    fn error(mut self) -> Result<Failure, Failure> {
        let (mut code, mut message) = (String::new(), String::new());
        loop {
            match self.byte()? {
                0 => return Ok(reported(&code, &message)),
                b'C' => code = self.text()?,
                b'M' => message = self.text()?,
                _ => drop(self.text()?),
            }
        }
    }
}

pub(super) struct Wire {
    /// The socket under `stream`, for setting its time limit.
    socket: Socket,
    stream: Box<dyn Stream>,
    buffer: Vec<u8>,
    unread: Range<usize>,
}

impl Wire {
    pub(super) fn new(socket: Socket, stream: Box<dyn Stream>) -> Self {
        Self { socket, stream, buffer: vec![0; READ_BYTES], unread: 0..0 }
    }

    /// Has received these messages, and is connected to nothing.
    #[cfg(any(test, feature = "fuzzing"))]
    pub(super) fn replaying(messages: Vec<u8>) -> Self {
        let socket = Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
        Self { socket, stream: Box::new(io::empty()), unread: 0..messages.len(), buffer: messages }
    }

    pub(super) fn send(
        &mut self,
        write: impl FnOnce(&mut BytesMut) -> io::Result<()>,
    ) -> Result<(), Failure> {
        let mut message = BytesMut::new();
        write(&mut message).map_err(Failure::lasting)?;
        self.stream.write_all(&message).and_then(|()| self.stream.flush()).map_err(lost)
    }

    /// Whether more has arrived than has been taken.
    pub(super) fn has_more(&self) -> bool {
        !self.unread.is_empty()
    }

    /// Reads until so many bytes are unread. False if the deadline comes first.
    fn fill(&mut self, count: usize, deadline: Instant) -> Result<bool, Failure> {
        while self.unread.len() < count {
            if self.unread.start > 0 {
                self.buffer.copy_within(self.unread.clone(), 0);
                self.unread = 0..self.unread.len();
                // One long value does not keep its room.
                self.buffer.truncate(count.max(READ_BYTES));
                self.buffer.shrink_to_fit();
            }
            self.buffer.resize(self.buffer.len().max(count), 0);
            let left = deadline.saturating_duration_since(Instant::now());
            self.socket.set_read_timeout(Some(left.max(Duration::from_millis(1)))).map_err(lost)?;
            match self.stream.read(&mut self.buffer[self.unread.end..]) {
                Ok(0) => return Err(Failure::Passing("the server closed the connection".into())),
                Ok(read) => self.unread.end += read,
                Err(error) => match error.kind() {
                    ErrorKind::WouldBlock | ErrorKind::Interrupted => return Ok(false),
                    ErrorKind::TimedOut if cfg!(windows) => return Ok(false),
                    _ => return Err(lost(error)),
                },
            }
        }
        Ok(true)
    }

    /// The next message and its tag, unless it reports an error. `None` at the deadline, or a signal.
    pub(super) fn receive(&mut self, deadline: Instant) -> Result<Option<(u8, Body<'_>)>, Failure> {
        if !self.fill(5, deadline)? {
            return Ok(None);
        }
        let size = 1 + Body(&self.buffer[self.unread.start + 1..]).number(4)? as usize;
        if !(5..=i32::MAX as usize).contains(&size) {
            return Err(malformed());
        } else if !self.fill(size, deadline)? {
            return Ok(None);
        }
        let message = &self.buffer[self.unread.start..][..size];
        self.unread.start += size;
        match (message[0], Body(&message[5..])) {
            (b'E', body) => Err(body.error()?),
            other => Ok(Some(other)),
        }
    }

    /// Runs a command until it ends or begins to stream, and returns the values of its rows. It waits
    /// for as long as `goes_on` says.
    pub(super) fn query(
        &mut self,
        command: &str,
        mut goes_on: impl FnMut() -> bool,
    ) -> Result<Vec<String>, Failure> {
        self.send(|out| frontend::query(command, out))?;
        let mut values = Vec::new();
        loop {
            match self.receive(Instant::now() + PATIENCE)? {
                Some((b'Z' | b'W', _)) => return Ok(values),
                Some((b'D', mut row)) => {
                    for _ in 0..row.number(2)? {
                        let size = usize::try_from(row.number(4)? as i32).unwrap_or(0);
                        values.push(String::from_utf8_lossy(row.bytes(size)?).into_owned());
                    }
                }
                None if !goes_on() => {
                    return Err(Failure::Passing("the server did not answer in time".into()));
                }
                _ => {}
            }
        }
    }
}

impl Drop for Wire {
    fn drop(&mut self) {
        // Spares the server's log a complaint.
        let _ = self.send(|out| {
            frontend::terminate(out);
            Ok(())
        });
    }
}
