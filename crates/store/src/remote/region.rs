//! The addresses of a remote partition. They stay the same while its bytes arrive.
//!
//! A region begins as zeros, which fail every checksum. Single pages are copied into it, and a whole
//! file is mapped over it. No file with holes is ever mapped: on a full disk, touching a hole can
//! kill the process.
#![expect(unsafe_code, reason = "mapping files, and filling pages of a mapping")]

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::sync::Arc;

use memmap2::{Advice, Mmap, MmapOptions};
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap, mprotect};

/// It is read-only between changes, so that it does not count as heap.
#[derive(Debug)]
pub(super) struct Region(Arc<Mmap>);

impl Region {
    pub(super) fn of_zeros(len: usize) -> io::Result<Self> {
        /// Linux aligns a multiple of this, which a file's large pages need.
        const LARGE_PAGE_BYTES: usize = 2 << 20;
        let len = if len < LARGE_PAGE_BYTES { len } else { len.next_multiple_of(LARGE_PAGE_BYTES) };
        let mapping = MmapOptions::new().len(len).no_reserve_swap().map_anon()?.make_read_only()?;
        #[cfg(target_os = "linux")]
        let _ = mapping.advise(Advice::NoHugePage);
        Ok(Self(Arc::new(mapping)))
    }

    pub(super) fn of_file(file: &File, len: usize) -> io::Result<Self> {
        // SAFETY: a whole file of the cache is never written again, and is removed only by name.
        let mapping =
            unsafe { MmapOptions::new().len(len).no_reserve_swap().map_copy_read_only(file) }?;
        let _ = mapping.advise(Advice::Random);
        Ok(Self(Arc::new(mapping)))
    }

    pub(super) fn mapping(&self) -> &Arc<Mmap> {
        &self.0
    }

    fn address(&self, at: usize) -> *mut c_void {
        self.0[at..].as_ptr().cast_mut().cast()
    }

    /// Puts a file that has all of the partition's `len` bytes in its place, in one step.
    pub(super) fn replace(&mut self, file: &File, len: usize) -> io::Result<()> {
        assert!(len <= self.0.len());
        let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
        // SAFETY: the range is this region's own, and stays readable throughout. Readers rely only
        // on bytes that have passed their checksums, and the file has those same bytes.
        unsafe { mmap(self.address(0), len, ProtFlags::READ, flags, file, 0) }?;
        let _ = self.0.advise(Advice::Random);
        Ok(())
    }

    /// Copies in some of the partition's bytes. The process alone sees them.
    pub(super) fn write(&mut self, at: usize, bytes: &[u8]) -> io::Result<()> {
        assert!(at + bytes.len() <= self.0.len());
        let start = at / rustix::param::page_size() * rustix::param::page_size();
        let (pages, len) = (self.address(start), at + bytes.len() - start);
        // SAFETY: the range is this region's own, and `&mut self` keeps other writers out. As for
        // `replace`, no byte that a reader relies on takes another value.
        unsafe {
            mprotect(pages, len, MprotectFlags::READ | MprotectFlags::WRITE)?;
            self.address(at).cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            Ok(mprotect(pages, len, MprotectFlags::READ)?)
        }
    }
}
