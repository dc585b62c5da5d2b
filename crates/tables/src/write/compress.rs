//! Pieces of text, compressed apart and joined into one stream.

use std::io::{self, Write};

use flate2::{Compress, Crc, FlushCompress};

use crate::block::Block;
use crate::layout::Compression;
use crate::write::Outlet;

// Low levels, since compression takes longer than all the rest of a probe.
const GZIP_LEVEL: u32 = 2;
const ZSTD_LEVEL: i32 = 1;
/// No name and no time, so that equal rows give equal bytes.
const GZIP_HEADER: [u8; 10] = [0x1F, 0x8B, 8, 0, 0, 0, 0, 0, 0, 0xFF];
const LAST_DEFLATE_BLOCK: [u8; 2] = [3, 0];

/// Text as it goes into the file.
pub(super) struct Packed {
    pub(super) bytes: Block,
    /// Of the text, for gzip's trailer.
    checksum: Crc,
}

impl Packed {
    /// zstd frames may simply follow each other. Not every reader takes several gzip members, so
    /// there each piece is a run of whole deflate blocks within a single member.
    pub(super) fn new(text: Block, compression: Option<Compression>) -> io::Result<Self> {
        let mut checksum = Crc::new();
        let bytes = match compression {
            None => text,
            Some(Compression::Zstd) => {
                let mut compressor = zstd::bulk::Compressor::new(ZSTD_LEVEL)?;
                compressor.include_checksum(true)?;
                compressor.compress(&text)?.into()
            }
            Some(Compression::Gzip) => {
                checksum.update(&text);
                let mut deflate = Compress::new(flate2::Compression::new(GZIP_LEVEL), false);
                let mut bytes = Vec::new();
                // The flush is complete once it leaves room unused.
                while bytes.len() == bytes.capacity() {
                    bytes.reserve(text.len() / 2 + 256);
                    deflate.compress_vec(
                        &text[deflate.total_in() as usize..],
                        &mut bytes,
                        FlushCompress::Sync,
                    )?;
                }
                bytes.into()
            }
        };
        Ok(Self { bytes, checksum })
    }
}

/// The text around the pieces.
#[derive(Debug, Default)]
pub(super) struct Frame {
    pub(super) opening: Vec<u8>,
    pub(super) between: &'static [u8],
    pub(super) closing: &'static [u8],
}

/// Writes nothing before the first piece, so that a run that fails at once prints no header.
pub(super) struct TextStream {
    file: Outlet,
    frame: Frame,
    compression: Option<Compression>,
    checksum: Crc,
    is_started: bool,
}

impl TextStream {
    pub(super) fn new(file: Outlet, frame: Frame, compression: Option<Compression>) -> Self {
        Self { file, frame, compression, checksum: Crc::new(), is_started: false }
    }

    pub(super) fn write(&mut self, piece: &Packed) -> io::Result<()> {
        if !self.is_started {
            self.start()?;
        } else if !self.frame.between.is_empty() {
            self.put_text(self.frame.between.to_vec())?;
        }
        self.put(piece)
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        if !self.is_started {
            self.start()?;
        }
        if !self.frame.closing.is_empty() {
            self.put_text(self.frame.closing.to_vec())?;
        }
        if self.compression == Some(Compression::Gzip) {
            let (sum, amount) =
                (self.checksum.sum().to_le_bytes(), self.checksum.amount().to_le_bytes());
            self.file.write_all(&[&LAST_DEFLATE_BLOCK[..], &sum, &amount].concat())?;
        }
        Ok(())
    }

    fn start(&mut self) -> io::Result<()> {
        self.is_started = true;
        if self.compression == Some(Compression::Gzip) {
            self.file.write_all(&GZIP_HEADER)?;
        }
        let opening = std::mem::take(&mut self.frame.opening);
        self.put_text(opening)
    }

    fn put_text(&mut self, text: Vec<u8>) -> io::Result<()> {
        self.put(&Packed::new(text.into(), self.compression)?)
    }

    fn put(&mut self, piece: &Packed) -> io::Result<()> {
        self.checksum.combine(&piece.checksum);
        self.file.write_all(&piece.bytes)
    }
}
