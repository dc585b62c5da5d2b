//! Addresses that stay the same while the bytes of a remote file arrive.
#![expect(unsafe_code, reason = "mapping files, and filling pages of a mapping")]

use std::fs::File;
use std::io;
use std::sync::Arc;

use memmap2::{Mmap, MmapOptions};

use crate::system::memory::{advise, fill, leave_writable, overwrite};
use crate::{Advice, LARGE_PAGE_BYTES};

/// It begins as zeros, which fail every checksum. Single pages are copied into it, and a whole file is
/// mapped over it. No file with holes is ever mapped: on a full disk, touching a hole can kill the
/// process.
#[derive(Debug)]
pub struct Region {
    mapping: Arc<Mmap>,
    /// Where it would count against a limit on the heap, it is read-only between changes.
    is_writable: bool,
}

impl Region {
    /// At least `len` zeros.
    pub fn of_zeros(len: usize) -> io::Result<Self> {
        // Linux aligns a multiple of this, which a file's large pages need.
        let len = if len < LARGE_PAGE_BYTES { len } else { len.next_multiple_of(LARGE_PAGE_BYTES) };
        let mapping = MmapOptions::new().len(len).no_reserve_swap().map_anon()?.make_read_only()?;
        advise(&mapping, Advice::EndScan, 0..len);
        Ok(Self { mapping: Arc::new(mapping), is_writable: false })
    }

    /// A file of the cache that has all `len` bytes.
    pub fn of_file(file: &File, len: usize) -> io::Result<Self> {
        // SAFETY: a whole file of the cache is never written again, and is removed only by name.
        let mapping =
            unsafe { MmapOptions::new().len(len).no_reserve_swap().map_copy_read_only(file) }?;
        advise(&mapping, Advice::Random, 0..len);
        Ok(Self { mapping: Arc::new(mapping), is_writable: false })
    }

    /// Its bytes.
    pub fn mapping(&self) -> &Arc<Mmap> {
        &self.mapping
    }

    /// Puts a file that has all `len` bytes in its place. Windows cannot map over addresses that are in
    /// use, so there the bytes are copied.
    pub fn replace(&mut self, file: &File, len: usize) -> io::Result<()> {
        assert!(len <= self.mapping.len());
        self.is_writable = false;
        // SAFETY: the range is this region's own, and `&mut self` keeps other writers out. Readers rely
        // only on bytes that have passed their checksums, and the file has those same bytes.
        unsafe { fill(&self.mapping, file, len) }?;
        advise(&self.mapping, Advice::Random, 0..self.mapping.len());
        Ok(())
    }

    /// Copies in some of the bytes. The process alone sees them.
    pub fn write(&mut self, at: usize, bytes: &[u8]) -> io::Result<()> {
        assert!(at + bytes.len() <= self.mapping.len());
        if !self.is_writable {
            self.is_writable = leave_writable(&self.mapping);
        }
        if self.is_writable {
            let start = self.mapping[at..].as_ptr().cast_mut();
            // SAFETY: as for `replace`.
            unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
            return Ok(());
        }
        // SAFETY: as for `replace`.
        unsafe { overwrite(&self.mapping, at, bytes) }
    }
}
