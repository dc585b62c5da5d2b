//! Mapping of partitions, and what the kernel can be asked and told about their pages.
#![expect(unsafe_code, reason = "mapping files")]

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::sync::Arc;

use arrow_buffer::Buffer;
use fileset_platform::Advice;
pub use fileset_platform::{PAGE_BYTES, pages_read};
use memmap2::Mmap;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

#[cfg(feature = "remote")]
use crate::remote::RemotePartition;

/// The bytes of one partition.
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
        let len = mapping.len();
        fileset_platform::advise(&mapping, Advice::Random, 0..len);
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
            fileset_platform::advise(mapping, advice, range.start..range.end.min(self.len()));
        }
    }

    /// Starts reading these bytes, and does not wait.
    pub fn will_need(&self, range: Range<usize>) {
        self.advise(Advice::Soon, range);
    }

    /// Says that the whole partition is about to be read in order: faults then read ahead, in
    /// large pages where the file system has them.
    pub fn will_scan(&self) {
        self.set_scanned(true);
        self.advise(Advice::Scan, 0..self.len());
    }

    /// See [`Advice::Afresh`].
    pub fn will_read_afresh(&self) {
        self.advise(Advice::Afresh, 0..self.len());
    }

    /// Reads the whole partition in, and waits.
    pub fn read_in(&self) {
        // Whoever then reads it is told of a failure.
        let _ = Self::fetch_whole([self]);
        self.will_scan();
        self.advise(Advice::Now, 0..self.len());
    }

    /// Undoes [`Self::will_scan`].
    pub fn end_scan(&self) {
        self.set_scanned(false);
        self.advise(Advice::EndScan, 0..self.len());
    }

    /// See [`fileset_platform::give_up`].
    pub fn give_up(&self, start: usize, now: bool) {
        if let Some(mapping) = &self.mapping {
            fileset_platform::give_up(mapping, start, now);
        }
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
