//! What the kernel can be asked and told about the pages of a mapping.
#![expect(unsafe_code, reason = "calls to libc, and filling pages of a mapping")]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::LazyLock;

use memmap2::Mmap;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap, mprotect};
use rustix::process::{Resource, getrlimit};

use crate::{Advice, PAGE_BYTES};

/// Advice is only ever a hint, so its failures are ignored.
pub fn advise(mapping: &Mmap, advice: Advice, range: Range<usize>) {
    use memmap2::Advice::*;
    // Linux silently cuts each request to the device's read-ahead size.
    const STEP: usize = 128 << 10;
    let (hints, step): (&[_], _) = match advice {
        #[cfg(target_os = "linux")]
        Advice::Scan => (&[Normal, HugePage], usize::MAX),
        #[cfg(target_os = "linux")]
        Advice::EndScan => (&[Random, NoHugePage], usize::MAX),
        #[cfg(target_os = "linux")]
        Advice::Now => (&[PopulateRead], usize::MAX),
        #[cfg(target_os = "linux")]
        Advice::Afresh => return drop_scattered(&mapping[range]),
        Advice::Soon => (&[WillNeed], STEP),
        Advice::Random => (&[Random], usize::MAX),
        #[cfg(not(target_os = "linux"))]
        Advice::Scan => (&[Normal], usize::MAX),
        #[cfg(not(target_os = "linux"))]
        Advice::EndScan => (&[Random], usize::MAX),
        #[cfg(not(target_os = "linux"))]
        Advice::Afresh => return,
        #[cfg(not(target_os = "linux"))]
        Advice::Now => (&[WillNeed], usize::MAX),
    };
    for start in range.clone().step_by(step) {
        for &hint in hints {
            let _ = mapping.advise_range(hint, start, step.min(range.end - start));
        }
    }
}

/// Leaves a large page's worth alone if it is nearly all in memory, as all seems to one who may not
/// write the file. Reading a quarter of it here and there costs as much as reading it all in order.
#[cfg(target_os = "linux")]
fn drop_scattered(bytes: &[u8]) {
    let page_bytes = rustix::param::page_size();
    let mut states = vec![0_u8; crate::LARGE_PAGE_BYTES / page_bytes];
    for large in bytes.chunks_exact(crate::LARGE_PAGE_BYTES) {
        let start = large.as_ptr().cast_mut().cast();
        // SAFETY: the range lies in a mapping, and `states` has a byte for each of its pages.
        let is_known = unsafe { libc::mincore(start, large.len(), states.as_mut_ptr()) } == 0;
        let present = large.chunks(page_bytes).zip(&states).filter(|(_, state)| *state & 1 == 1);
        if is_known && (1..=states.len() / 4 * 3).contains(&present.clone().count()) {
            // The advice reaches only pages that this process has touched.
            present.for_each(|(page, _)| _ = std::hint::black_box(page[0]));
            // SAFETY: this advice changes no contents.
            unsafe { libc::madvise(start, large.len(), libc::MADV_PAGEOUT) };
        }
    }
}

/// Offers the bytes from `start` on as the first pages to give up, on Linux. With `now`, they go at once,
/// unless another process maps them or this one may not write the file.
pub fn give_up(_mapping: &Mmap, _start: usize, _now: bool) {
    // Advice on part of a large page would split it.
    #[cfg(target_os = "linux")]
    if let Some(pages) = _mapping.get(_start - _start % crate::LARGE_PAGE_BYTES..) {
        for advice in [libc::MADV_COLD].into_iter().chain(_now.then_some(libc::MADV_PAGEOUT)) {
            // SAFETY: the range lies in the mapping, and this advice changes no contents.
            unsafe { libc::madvise(pages.as_ptr().cast_mut().cast(), pages.len(), advice) };
        }
    }
}

/// A count that grows with each page that this thread reads from storage, by a fault or by advice.
/// macOS counts for the whole process.
///
/// `mincore` cannot serve: it calls every page resident unless the caller may write the file.
pub fn pages_read() -> u64 {
    let whose = cfg_select! {
        target_os = "linux" => libc::RUSAGE_THREAD,
        _ => libc::RUSAGE_SELF,
    };
    // SAFETY: `rusage` is plain integers, and the call only fills it in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(whose, &mut usage);
        usage
    };
    usage.ru_majflt as u64 + usage.ru_inblock as u64 * 512 / PAGE_BYTES as u64
}

/// Gives a mapping the first `len` bytes of a file. It stays readable throughout.
///
/// # Safety
/// As for [`overwrite`].
pub(crate) unsafe fn fill(mapping: &Mmap, file: &File, len: usize) -> io::Result<()> {
    let flags = MapFlags::PRIVATE | MapFlags::FIXED | MapFlags::NORESERVE;
    // SAFETY: by this function's contract.
    unsafe { mmap(mapping.as_ptr().cast_mut().cast(), len, ProtFlags::READ, flags, file, 0) }?;
    Ok(())
}

/// Makes a private mapping writable, unless it would count against a limit. Changing its rights for
/// each page takes longer than copying the page.
pub(crate) fn leave_writable(mapping: &Mmap) -> bool {
    static IS_LIMITED: LazyLock<bool> =
        LazyLock::new(|| getrlimit(Resource::Data).current.is_some());
    let rights = MprotectFlags::READ | MprotectFlags::WRITE;
    // SAFETY: the range is the mapping's own, and loses no right.
    !*IS_LIMITED
        && unsafe { mprotect(mapping.as_ptr().cast_mut().cast(), mapping.len(), rights) }.is_ok()
}

/// # Safety
/// The mapping is private and long enough, nobody else writes it, and no byte that a reader relies on
/// takes another value.
pub(crate) unsafe fn overwrite(mapping: &Mmap, at: usize, bytes: &[u8]) -> io::Result<()> {
    let address = |at: usize| mapping[at..].as_ptr().cast_mut();
    let start = at - at % rustix::param::page_size();
    let (pages, len) = (address(start).cast(), at + bytes.len() - start);
    // SAFETY: by this function's contract.
    unsafe {
        mprotect(pages, len, MprotectFlags::READ | MprotectFlags::WRITE)?;
        address(at).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
        Ok(mprotect(pages, len, MprotectFlags::READ)?)
    }
}
