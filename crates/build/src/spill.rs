//! A file that holds what does not fit in memory. It has no name, so no crash leaves it.

use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use fileset_platform::FileExt;

use crate::error::Error;

/// A piece of the spill file.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Extent {
    offset: u64,
    pub(crate) len: usize,
}

#[derive(Debug)]
pub(crate) struct Spill {
    folder: PathBuf,
    file: OnceLock<io::Result<File>>,
    end: AtomicU64,
}

impl Spill {
    /// Creates no file until one is needed.
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, file: OnceLock::new(), end: AtomicU64::new(0) }
    }

    fn file(&self) -> Result<&File, Error> {
        let file = self.file.get_or_init(|| tempfile::tempfile_in(&self.folder)).as_ref();
        file.map_err(|error| Error::Spill(io::Error::new(error.kind(), error.to_string())))
    }

    pub(crate) fn append(&self, bytes: &[u8]) -> Result<Extent, Error> {
        // Whole pages let the kernel take each write in a few large folios.
        let room = bytes.len().next_multiple_of(4096) as u64;
        let offset = self.end.fetch_add(room, Ordering::Relaxed);
        self.file()?.write_all_at(bytes, offset).map_err(Error::Spill)?;
        Ok(Extent { offset, len: bytes.len() })
    }

    /// Reads a piece into `buffer` at `at`. The buffer only grows, so it is zeroed only once.
    pub(crate) fn read(
        &self,
        extent: Extent,
        buffer: &mut Vec<u8>,
        at: usize,
    ) -> Result<(), Error> {
        buffer.resize(buffer.len().max(at + extent.len), 0);
        let room = &mut buffer[at..at + extent.len];
        self.file()?.read_exact_at(room, extent.offset).map_err(Error::Spill)
    }

    /// Starts reading a piece, so that scattered pieces arrive together.
    pub(crate) fn will_need(&self, extent: Extent) {
        if let Ok(file) = self.file() {
            fileset_platform::will_read(file, extent.offset, extent.len as u64);
        }
    }
}
