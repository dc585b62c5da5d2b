//! MySQL's packets. We speak the protocol ourselves, since no Rust client can log in by
//! `sha256_password`, trust one authority alone, or change a time limit without connecting again.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::Duration;

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, StreamOwned};
use socket2::{Socket, TcpKeepalive};

use super::settings::{Place, TLS_HINT};
use crate::database::driver::{Failure, is_passing_io};

/// A packet of this length is continued in the next.
const FULL_PACKET: usize = 0xff_ffff;
const BUFFER_BYTES: usize = 128 << 10;
const KEEPALIVE: Duration = Duration::from_secs(60);
/// Shutdown, a lock's wait, deadlock, interruption, and a killed or idle connection.
const PASSING_CODES: [u16; 6] = [1053, 1205, 1213, 1317, 1927, 4031];
/// Too many connections: in all, or of one user by either limit.
const CROWDED_CODES: [u16; 3] = [1040, 1203, 1226];

pub(super) enum Error {
    Server { code: u16, message: String },
    Io(io::Error),
    Other(Failure),
}

pub(super) type Result<T> = std::result::Result<T, Error>;

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io(error)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Other(failure)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        use io::ErrorKind::{InvalidData, TimedOut, UnexpectedEof, WouldBlock};
        match error {
            Error::Server { code, message } if CROWDED_CODES.contains(&code) => {
                Self::Crowded(message)
            }
            Error::Server { code, message } => Self::new(PASSING_CODES.contains(&code), message),
            Error::Io(error) => match error.kind() {
                TimedOut | WouldBlock => {
                    Self::lasting("no answer in time; --query-timeout sets the limit")
                }
                InvalidData => Self::Lasting(format!("{error}; {TLS_HINT}")),
                UnexpectedEof => Self::new(true, "the server closed the connection"),
                _ => Self::new(is_passing_io(&error), error),
            },
            Error::Other(failure) => failure,
        }
    }
}

#[cold]
pub(super) fn malformed() -> Error {
    Failure::lasting("the server's reply is not in MySQL's protocol").into()
}

trait Stream: Read + Write + Send {}

impl<T: Read + Write + Send> Stream for T {}

pub(super) struct Wire {
    stream: BufReader<Box<dyn Stream>>,
    /// The stream's socket, for its settings.
    socket: Socket,
    /// A packet that was not whole in the stream's buffer.
    gathered: Vec<u8>,
    /// The bytes of the last packet that are still in that buffer.
    lent_bytes: usize,
    sequence: u8,
}

impl Wire {
    pub(super) fn open(place: &Place, limit: Duration) -> Result<Self> {
        let socket = open_socket(place, limit)
            .map_err(|error| Failure::new(is_passing_io(&error), error))?;
        let stream = BufReader::with_capacity(BUFFER_BYTES, Box::new(socket.try_clone()?) as _);
        let wire = Self { stream, socket, gathered: Vec::new(), lent_bytes: 0, sequence: 0 };
        // The caller gives up sooner; this only ends the thread.
        wire.set_time_limit(2 * limit)?;
        Ok(wire)
    }

    pub(super) fn set_time_limit(&self, limit: Duration) -> Result<()> {
        let limit = Some(limit.max(Duration::from_millis(1)));
        Ok(self.socket.set_read_timeout(limit).and(self.socket.set_write_timeout(limit))?)
    }

    pub(super) fn start_tls(&mut self, config: Arc<ClientConfig>, host: &str) -> Result<()> {
        let name = ServerName::try_from(host.to_owned()).map_err(Failure::lasting)?;
        let mut connection = ClientConnection::new(config, name).map_err(Failure::lasting)?;
        let mut socket = self.socket.try_clone()?;
        while connection.is_handshaking() {
            connection.complete_io(&mut socket)?;
        }
        let stream: Box<dyn Stream> = Box::new(StreamOwned::new(connection, socket));
        (self.stream, self.lent_bytes) = (BufReader::with_capacity(BUFFER_BYTES, stream), 0);
        Ok(())
    }

    /// Starts an exchange.
    pub(super) fn command(&mut self, payload: &[u8]) -> Result<()> {
        self.sequence = 0;
        self.write(payload)
    }

    pub(super) fn write(&mut self, payload: &[u8]) -> Result<()> {
        let mut framed = Vec::with_capacity(payload.len() + 4);
        let end = payload.len().is_multiple_of(FULL_PACKET).then_some(&[][..]);
        for part in payload.chunks(FULL_PACKET).chain(end) {
            framed.extend((part.len() as u32 | u32::from(self.sequence) << 24).to_le_bytes());
            framed.extend(part);
            self.sequence = self.sequence.wrapping_add(1);
        }
        let stream = self.stream.get_mut();
        Ok(stream.write_all(&framed).and_then(|()| stream.flush())?)
    }

    /// The next packet, unless it reports an error.
    #[inline]
    pub(super) fn read(&mut self) -> Result<Packet<'_>> {
        self.stream.consume(std::mem::take(&mut self.lent_bytes));
        let mut packet = match *self.stream.buffer() {
            [low, middle, high, sequence, ref rest @ ..]
                if let length = u32::from_le_bytes([low, middle, high, 0]) as usize
                    && length <= rest.len() =>
            {
                (self.lent_bytes, self.sequence) = (4 + length, sequence.wrapping_add(1));
                Packet(&self.stream.buffer()[4..4 + length])
            }
            _ => Packet(self.gather()?),
        };
        if packet.0.first() != Some(&0xff) {
            return Ok(packet);
        }
        let code = (packet.number(3)? >> 8) as u16;
        let message = if packet.0.starts_with(b"#") { packet.0.get(6..) } else { Some(packet.0) };
        let message = String::from_utf8_lossy(message.unwrap_or_default()).into_owned();
        Err(Error::Server { code, message })
    }

    fn gather(&mut self) -> Result<&[u8]> {
        self.gathered.clear();
        loop {
            let mut header = [0; 4];
            self.stream.read_exact(&mut header)?;
            let (length, start) =
                (u32::from_le_bytes(header) as usize & FULL_PACKET, self.gathered.len());
            self.sequence = header[3].wrapping_add(1);
            self.gathered.resize(start + length, 0);
            self.stream.read_exact(&mut self.gathered[start..])?;
            if length < FULL_PACKET {
                return Ok(&self.gathered);
            }
        }
    }
}

fn open_socket(place: &Place, limit: Duration) -> io::Result<Socket> {
    let (host, port) = match place {
        Place::Host(host, port) => (host, *port),
        #[cfg(unix)]
        Place::Socket(path) => return Ok(std::os::unix::net::UnixStream::connect(path)?.into()),
        #[cfg(not(unix))]
        Place::Socket(_) => return Err(io::ErrorKind::InvalidInput.into()),
    };
    let mut outcome = Err(io::ErrorKind::NotFound.into());
    for address in (host.as_str(), port).to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, limit));
    }
    let socket = Socket::from(outcome?);
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    Ok(socket)
}

/// What is left to read of a packet.
pub(super) struct Packet<'a>(pub(super) &'a [u8]);

impl<'a> Packet<'a> {
    #[inline]
    pub(super) fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(malformed)
    }

    /// An unsigned integer of up to eight bytes.
    #[inline]
    pub(super) fn number(&mut self, length: usize) -> Result<u64> {
        Ok(self.take(length)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    }

    #[inline]
    pub(super) fn length(&mut self) -> Result<usize> {
        Ok(match self.number(1)? {
            0xfc => self.number(2)?,
            0xfd => self.number(3)?,
            0xfe => self.number(8)?,
            short => short,
        } as usize)
    }

    /// Bytes that follow their length.
    #[inline]
    pub(super) fn counted(&mut self) -> Result<&'a [u8]> {
        let length = self.length()?;
        self.take(length)
    }

    /// Bytes up to a NUL, or to the end.
    pub(super) fn terminated(&mut self) -> &'a [u8] {
        let mut parts = self.0.splitn(2, |&byte| byte == 0);
        let first = parts.next().unwrap_or_default();
        self.0 = parts.next().unwrap_or_default();
        first
    }
}

pub(super) fn write_counted(bytes: &[u8], out: &mut Vec<u8>) {
    match u8::try_from(bytes.len()) {
        Ok(short @ ..=250) => out.push(short),
        _ => out.extend([0xfe].into_iter().chain((bytes.len() as u64).to_le_bytes())),
    }
    out.extend(bytes);
}
