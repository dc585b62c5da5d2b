//! Mapping of partitions, and what the kernel can be asked and told about their pages.
#![expect(unsafe_code, reason = "mapping files, and one call to libc")]

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::Buffer;
use memmap2::{Advice, Mmap};
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

#[cfg(feature = "remote")]
use crate::remote::RemotePartition;

/// The unit in which cold reads are counted.
pub const PAGE_BYTES: usize = 4096;
#[cfg(target_os = "linux")]
const LARGE_PAGE_BYTES: usize = 2 << 20;

/// The bytes of one partition. Advice is only ever a hint, so its failures are ignored.
#[derive(Debug, Clone)]
pub struct PartitionBytes {
    buffer: Buffer,
    /// `None` for a partition on the heap.
    mapping: Option<Arc<Mmap>>,
    #[cfg(feature = "remote")]
    pub(crate) remote: Option<RemotePartition>,
}

impl From<Buffer> for PartitionBytes {
    fn from(buffer: Buffer) -> Self {
        Self {
            buffer,
            mapping: None,
            #[cfg(feature = "remote")]
            remote: None,
        }
    }
}

impl PartitionBytes {
    /// Maps a file. A fault then reads one page, until [`Self::read_in`] says otherwise.
    pub fn map(file: &File) -> io::Result<Self> {
        // SAFETY: published files are never written again, and a removed one lives on in its
        // mappings. Truncation by another program is outside the documented guarantees.
        let mapping = unsafe { Mmap::map(file) }?;
        let _ = mapping.advise(Advice::Random);
        let len = mapping.len();
        Ok(Self::of_mapping(Arc::new(mapping), len))
    }

    /// The first `len` bytes of a mapping.
    fn of_mapping(mapping: Arc<Mmap>, len: usize) -> Self {
        let start = NonNull::from(&mapping[..len]).cast();
        // SAFETY: the buffer keeps the mapping, which has these bytes, alive.
        let buffer = unsafe { Buffer::from_custom_allocation(start, len, mapping.clone()) };
        Self { mapping: Some(mapping), ..buffer.into() }
    }

    #[cfg(feature = "remote")]
    pub(crate) fn remote(mapping: Arc<Mmap>, len: usize, remote: RemotePartition) -> Self {
        Self { remote: Some(remote), ..Self::of_mapping(mapping, len) }
    }

    pub(crate) fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    /// Whether its pages come from a file.
    pub fn is_mapped(&self) -> bool {
        self.mapping.is_some()
    }

    fn advise(&self, advice: Advice, range: Range<usize>) {
        if let Some(mapping) = self.mapping.as_ref().filter(|_| self.is_all_here()) {
            let end = range.end.min(self.len());
            let _ = mapping.advise_range(advice, range.start, end.saturating_sub(range.start));
        }
    }

    /// Starts reading these bytes, and does not wait.
    pub fn will_need(&self, range: Range<usize>) {
        // The kernel silently cuts each request to the device's read-ahead size.
        const STEP: usize = 128 << 10;
        for start in range.clone().step_by(STEP) {
            self.advise(Advice::WillNeed, start..range.end.min(start + STEP));
        }
    }

    /// Says that the whole partition is about to be read in order: faults then read ahead, in
    /// large pages where the file system has them.
    pub fn will_scan(&self) {
        self.set_scanned(true);
        self.advise(Advice::Normal, 0..self.len());
        #[cfg(target_os = "linux")]
        self.advise(Advice::HugePage, 0..self.len());
    }

    /// Reads the whole partition in, and waits.
    pub fn read_in(&self) {
        // Whoever then reads it is told of a failure.
        let _ = Self::fetch_whole([self]);
        self.will_scan();
        #[cfg(target_os = "linux")]
        self.advise(Advice::PopulateRead, 0..self.len());
        #[cfg(not(target_os = "linux"))]
        self.will_need(0..self.len());
    }

    /// Undoes [`Self::will_scan`].
    pub fn end_scan(&self) {
        self.set_scanned(false);
        self.advise(Advice::Random, 0..self.len());
        #[cfg(target_os = "linux")]
        self.advise(Advice::NoHugePage, 0..self.len());
    }

    /// Offers the bytes from `start` on as the first pages to give up. With `now`, they go at once,
    /// unless another process maps them or this one may not write the file.
    pub fn give_up(&self, start: usize, now: bool) {
        #[cfg(target_os = "linux")]
        if let Some(mapping) = &self.mapping {
            // Advice on part of a large page would split it.
            let Some(pages) = mapping.get(start / LARGE_PAGE_BYTES * LARGE_PAGE_BYTES..) else {
                return;
            };
            for advice in [libc::MADV_COLD].into_iter().chain(now.then_some(libc::MADV_PAGEOUT)) {
                // SAFETY: the range lies in the mapping, and this advice changes no contents.
                unsafe { libc::madvise(pages.as_ptr().cast_mut().cast(), pages.len(), advice) };
            }
        }
        #[cfg(not(target_os = "linux"))]
        let _ = (start, now);
    }
}

impl AsRef<[u8]> for PartitionBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Deref for PartitionBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.buffer
    }
}

/// A count that grows with each page that this thread reads from storage, by a fault or by advice.
///
/// `mincore` cannot serve: it calls every page resident unless the caller may write the file.
pub fn pages_read() -> u64 {
    #[cfg(target_os = "linux")]
    let whose = libc::RUSAGE_THREAD;
    #[cfg(not(target_os = "linux"))]
    let whose = libc::RUSAGE_SELF;
    // SAFETY: `rusage` is plain integers, and the call only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(whose, &mut usage);
        usage
    };
    usage.ru_majflt as u64 + usage.ru_inblock as u64 * 512 / PAGE_BYTES as u64
}

/// The memory that the page cache could have, within the limits of this process's container.
pub fn available_memory_bytes() -> u64 {
    let ram = MemoryRefreshKind::nothing().with_ram();
    let Ok(system) = System::new_with_specifics(RefreshKind::nothing().with_memory(ram)) else {
        return u64::MAX;
    };
    let contained =
        system.cgroup_limits().map(|limits| limits.total_memory.saturating_sub(limits.rss));
    system.available_memory().min(contained.unwrap_or(u64::MAX))
}
