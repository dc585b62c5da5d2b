//! The addresses of a remote partition. They stay the same while its bytes arrive.
//!
//! A region begins as zeros, which fail every checksum. Single pages are copied into it, and a whole
//! file is mapped over it. No file with holes is ever mapped: on a full disk, touching a hole can
//! kill the process.
#![expect(unsafe_code, reason = "mapping files, and filling pages of a mapping")]

use std::ffi::c_void;
use std::fs::File;
use std::io;
use std::sync::{Arc, LazyLock};

use memmap2::{Advice, Mmap, MmapOptions};
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap, mprotect};
use rustix::process::{Resource, getrlimit};

#[derive(Debug)]
pub(super) struct Region {
    mapping: Arc<Mmap>,
    /// It begins read-only, so that it does not count as heap.
    is_writable: bool,
}

/// Otherwise a region may stay writable, which saves more time than copying a page takes.
fn is_heap_limited() -> bool {
    static IS_LIMITED: LazyLock<bool> =
        LazyLock::new(|| getrlimit(Resource::Data).current.is_some());
    *IS_LIMITED
}

impl Region {
    pub(super) fn of_zeros(len: usize) -> io::Result<Self> {
        /// Linux aligns a multiple of this, which a file's large pages need.
        const LARGE_PAGE_BYTES: usize = 2 << 20;
        let len = if len < LARGE_PAGE_BYTES { len } else { len.next_multiple_of(LARGE_PAGE_BYTES) };
        let mapping = MmapOptions::new().len(len).no_reserve_swap().map_anon()?.make_read_only()?;
        #[cfg(target_os = "linux")]
        let _ = mapping.advise(Advice::NoHugePage);
        Ok(Self { mapping: Arc::new(mapping), is_writable: false })
    }

    pub(super) fn of_file(file: &File, len: usize) -> io::Result<Self> {
        // SAFETY: a whole file of the cache is never written again, and is removed only by name.
        let mapping =
            unsafe { MmapOptions::new().len(len).no_reserve_swap().map_copy_read_only(file) }?;
        let _ = mapping.advise(Advice::Random);
        Ok(Self { mapping: Arc::new(mapping), is_writable: false })
    }

    pub(super) fn mapping(&self) -> &Arc<Mmap> {
        &self.mapping
    }

    fn address(&self, at: usize) -> *mut c_void {
        self.mapping[at..].as_ptr().cast_mut().cast()
    }

    /// Puts a file that has all of the partition's `len` bytes in its place, in one step.
    pub(super) fn replace(&mut self, file: &File, len: usize) -> io::Result<()> {
        assert!(len <= self.mapping.len());
        let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
        // SAFETY: the range is this region's own, and stays readable throughout. Readers rely only
        // on bytes that have passed their checksums, and the file has those same bytes.
        unsafe { mmap(self.address(0), len, ProtFlags::READ, flags, file, 0) }?;
        self.is_writable = false;
        let _ = self.mapping.advise(Advice::Random);
        Ok(())
    }

    /// Copies in some of the partition's bytes. The process alone sees them.
    pub(super) fn write(&mut self, at: usize, bytes: &[u8]) -> io::Result<()> {
        assert!(at + bytes.len() <= self.mapping.len());
        let start = at / rustix::param::page_size() * rustix::param::page_size();
        let (pages, len) = (self.address(start), at + bytes.len() - start);
        let writable = MprotectFlags::READ | MprotectFlags::WRITE;
        // SAFETY: the range is this region's own, and `&mut self` keeps other writers out. As for
        // `replace`, no byte that a reader relies on takes another value.
        unsafe {
            self.is_writable = self.is_writable
                || !is_heap_limited()
                    && mprotect(self.address(0), self.mapping.len(), writable).is_ok();
            if !self.is_writable {
                mprotect(pages, len, writable)?;
            }
            self.address(at).cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            if !self.is_writable {
                mprotect(pages, len, MprotectFlags::READ)?;
            }
        }
        Ok(())
    }
}
