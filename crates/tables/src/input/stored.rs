//! Bytes that can be read at any offset, by several threads.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};

use super::Source;

#[derive(Clone)]
pub(crate) enum Stored {
    /// What is read may be trusted once [`Self::check`] has passed.
    File(Arc<Source>, Range<u64>),
    Memory(Bytes),
}

impl Stored {
    /// All of a source, if it can be read in any order.
    pub(super) fn of(source: &Arc<Source>) -> Option<Self> {
        Some(Self::File(source.clone(), 0..source.medium.seekable_bytes()?))
    }

    /// Vouches for all that has been read so far.
    pub(super) fn check(&self) -> io::Result<()> {
        match self {
            Self::File(source, _) => source.medium.check(),
            Self::Memory(_) => Ok(()),
        }
    }

    pub(crate) fn len(&self) -> u64 {
        match self {
            Self::File(_, range) => range.end - range.start,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// Reads nothing.
    pub(crate) fn slice(&self, start: u64, len: u64) -> io::Result<Self> {
        let end = start.checked_add(len).filter(|&end| end <= self.len()).ok_or_else(too_short)?;
        Ok(match self {
            Self::File(source, all) => {
                Self::File(source.clone(), all.start + start..all.start + end)
            }
            Self::Memory(bytes) => Self::Memory(bytes.slice(start as usize..end as usize)),
        })
    }

    pub(crate) fn read(&self, start: u64, len: u64) -> io::Result<Bytes> {
        match self.slice(start, len)? {
            Self::File(source, range) => source.medium.read(range),
            Self::Memory(bytes) => Ok(bytes),
        }
    }

    /// Reads in order from `offset`, at least `step_bytes` at a time.
    pub(crate) fn cursor(&self, offset: u64, step_bytes: u64) -> Cursor {
        Cursor { stored: self.clone(), offset, step_bytes, ahead: Bytes::new() }
    }
}

pub(super) fn too_short() -> io::Error {
    io::Error::other("it ends too soon")
}

#[derive(Clone)]
pub(crate) struct Cursor {
    stored: Stored,
    offset: u64,
    step_bytes: u64,
    /// Read already, from `offset` on.
    ahead: Bytes,
}

impl Cursor {
    pub(super) fn stored(&self) -> &Stored {
        &self.stored
    }

    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn left(&self) -> u64 {
        self.stored.len().saturating_sub(self.offset)
    }

    pub(crate) fn seek(&mut self, offset: u64) {
        match offset.checked_sub(self.offset).filter(|&step| step <= self.ahead.len() as u64) {
            Some(step) => self.ahead.advance(step as usize),
            None => self.ahead = Bytes::new(),
        }
        self.offset = offset;
    }

    /// Passes the next bytes, and gives them to be read later.
    pub(crate) fn pass(&mut self, len: u64) -> io::Result<Stored> {
        let passed = match len <= self.ahead.len() as u64 {
            true => Stored::Memory(self.ahead.slice(..len as usize)),
            false => self.stored.slice(self.offset, len)?,
        };
        self.seek(self.offset + len);
        Ok(passed)
    }

    pub(crate) fn bytes(&mut self, len: u64) -> io::Result<Bytes> {
        self.look_ahead(len)?;
        self.offset += len;
        Ok(self.ahead.split_to(len as usize))
    }

    #[inline]
    pub(crate) fn byte(&mut self) -> io::Result<u8> {
        self.look_ahead(1)?;
        self.offset += 1;
        Ok(self.ahead.get_u8())
    }

    #[inline]
    pub(crate) fn look_ahead(&mut self, len: u64) -> io::Result<()> {
        if len > self.ahead.len() as u64 {
            self.ahead =
                self.stored.read(self.offset, len.max(self.step_bytes.min(self.left())))?;
        }
        Ok(())
    }
}

impl Read for Cursor {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        self.look_ahead(self.left().min(1))?;
        let len = target.len().min(self.ahead.len());
        self.ahead.copy_to_slice(&mut target[..len]);
        self.offset += len as u64;
        Ok(len)
    }
}
