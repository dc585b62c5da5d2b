//! What the kernel can be asked and told about the pages of a mapping.

use std::fs::File;
use std::io;
use std::ops::Range;

use memmap2::Mmap;
use windows_sys::Win32::System::Memory::{
    PAGE_READONLY, PAGE_READWRITE, PAGE_WRITECOPY, PrefetchVirtualMemory, VirtualProtect,
    WIN32_MEMORY_RANGE_ENTRY,
};
use windows_sys::Win32::System::Threading::GetCurrentProcess;

use super::checked;
use super::files::FileExt;
use crate::Advice;

/// The only hint that Windows takes is to start reading.
pub fn advise(mapping: &Mmap, advice: Advice, range: Range<usize>) {
    if let (Advice::Soon | Advice::Now, Some(bytes)) = (advice, mapping.get(range)) {
        let entry = WIN32_MEMORY_RANGE_ENTRY {
            VirtualAddress: bytes.as_ptr().cast_mut().cast(),
            NumberOfBytes: bytes.len(),
        };
        // SAFETY: the range lies in the mapping, and the call changes no contents.
        unsafe { PrefetchVirtualMemory(GetCurrentProcess(), 1, &entry, 0) };
    }
}

/// Windows takes no such hint.
pub fn give_up(_: &Mmap, _: usize, _: bool) {}

/// Windows counts the faults that read together with those that do not, so no page seems cold.
pub fn pages_read() -> u64 {
    0
}

/// Makes a private mapping writable, where Windows allows that for all of it.
pub(crate) fn leave_writable(mapping: &Mmap) -> bool {
    // SAFETY: the range is the mapping's own, and loses no right.
    unsafe { VirtualProtect(mapping.as_ptr().cast(), mapping.len(), PAGE_READWRITE, &mut 0) != 0 }
}

/// Copies the first `len` bytes of a file into a mapping.
///
/// # Safety
/// As for [`overwrite`].
pub(crate) unsafe fn fill(mapping: &Mmap, file: &File, len: usize) -> io::Result<()> {
    const STEP: usize = 1 << 20;
    let mut buffer = vec![0; STEP.min(len)];
    (0..len).step_by(STEP).try_for_each(|at| {
        let bytes = &mut buffer[..STEP.min(len - at)];
        file.read_exact_at(bytes, at as u64)?;
        // SAFETY: by this function's contract.
        unsafe { overwrite(mapping, at, bytes) }
    })
}

/// # Safety
/// The mapping is private and long enough, nobody else writes it, and no byte that a reader relies on
/// takes another value.
pub(crate) unsafe fn overwrite(mapping: &Mmap, at: usize, bytes: &[u8]) -> io::Result<()> {
    let (start, len) = (mapping[at..].as_ptr().cast_mut(), bytes.len());
    // SAFETY: by this function's contract.
    unsafe {
        let protect = |rights| checked(VirtualProtect(start.cast(), len, rights, &mut 0));
        // A file's pages may only be copied on writing.
        protect(PAGE_READWRITE).or_else(|_| protect(PAGE_WRITECOPY))?;
        start.copy_from_nonoverlapping(bytes.as_ptr(), len);
        protect(PAGE_READONLY)
    }
}
