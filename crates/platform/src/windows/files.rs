//! Regular files, and the disks that hold them.

use std::fs::{File, Metadata};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::windows::fs::{FileExt as _, OpenOptionsExt};
use std::os::windows::io::AsRawHandle;
use std::path::Path;
use std::ptr::null_mut;
use std::time::{Duration, Instant};

use windows_sys::Win32::Foundation::{
    ERROR_ACCESS_DENIED, ERROR_DELETE_PENDING, ERROR_SHARING_VIOLATION, ERROR_USER_MAPPED_FILE,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_GENERIC_READ, FILE_STANDARD_INFO, FILE_WRITE_ATTRIBUTES, FileStandardInfo,
    GetCompressedFileSizeW, GetDiskFreeSpaceExW, GetFileInformationByHandleEx, INVALID_FILE_SIZE,
};

use super::{checked, wide};

/// Whether a file cannot be removed or cut short while it is mapped.
pub const MAPPING_HOLDS_FILE: bool = true;

/// Reads and writes at an offset. Here they move the file's own position too.
pub trait FileExt {
    /// Fills `buffer` from `offset` on.
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()>;
    /// Writes `bytes` from `offset` on.
    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
}

impl FileExt for File {
    fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        whole(buffer.len(), io::ErrorKind::UnexpectedEof, |at| {
            self.seek_read(&mut buffer[at..], offset + at as u64)
        })
    }

    fn write_all_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        whole(bytes.len(), io::ErrorKind::WriteZero, |at| {
            self.seek_write(&bytes[at..], offset + at as u64)
        })
    }
}

/// Repeats `step`, which is given the bytes done so far, until `len` are.
fn whole(
    len: usize,
    stalled: io::ErrorKind,
    mut step: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<()> {
    let mut done = 0;
    while done < len {
        done += Some(step(done)?).filter(|&count| count > 0).ok_or(stalled)?;
    }
    Ok(())
}

/// Tries again for a while, since readers and virus scanners hold a file for moments.
pub(super) fn patiently<T>(mut attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    const PATIENCE: Duration = Duration::from_secs(2);
    let began = Instant::now();
    loop {
        match attempt() {
            Err(error) if is_in_use(&error) && began.elapsed() < PATIENCE => {
                std::thread::sleep(Duration::from_millis(1));
            }
            outcome => return outcome,
        }
    }
}

/// Opens a file to read it, and to set its time of change, which is a right of its own.
pub fn open_to_touch(path: &Path) -> io::Result<File> {
    File::options().access_mode(FILE_GENERIC_READ | FILE_WRITE_ATTRIBUTES).open(path)
}

/// Replaces `to` in one step. It fails if `to` stays mapped, or open in a program that forbids it.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    patiently(|| std::fs::rename(from, to))
}

/// A mapped file may keep its name when it is removed, so it first gets another, under which it may stay.
pub fn remove_name(path: &Path) -> io::Result<()> {
    let aside = path.with_extension(format!("{:x}", RandomState::new().hash_one(path)));
    std::fs::rename(path, &aside).map(|()| _ = std::fs::remove_file(aside))
}

/// Whether a file may have been refused because it is open or mapped.
pub fn is_in_use(error: &io::Error) -> bool {
    let codes = [
        ERROR_ACCESS_DENIED,
        ERROR_SHARING_VIOLATION,
        ERROR_DELETE_PENDING,
        ERROR_USER_MAPPED_FILE,
    ];
    error.raw_os_error().is_some_and(|code| codes.contains(&(code as u32)))
}

/// Whether an open file has lost its name, or will once it is closed.
pub fn is_removed(file: &File) -> io::Result<bool> {
    let mut info = FILE_STANDARD_INFO::default();
    let (room, len) = ((&raw mut info).cast(), size_of::<FILE_STANDARD_INFO>() as u32);
    // SAFETY: `room` has `len` bytes, of the type that is asked for.
    checked(unsafe {
        GetFileInformationByHandleEx(file.as_raw_handle(), FileStandardInfo, room, len)
    })?;
    Ok(info.DeletePending || info.NumberOfLinks == 0)
}

/// Windows takes no such hint.
pub fn will_read(_: &File, _: u64, _: u64) {}

/// Windows takes no such hint.
pub fn evict(_: &File) -> io::Result<()> {
    Ok(())
}

/// No limit on a file's size kills a process.
pub fn may_have_size(_: u64) -> bool {
    true
}

/// The room that a file takes, without its holes.
pub fn stored_bytes(path: &Path, metadata: &Metadata) -> u64 {
    let mut high = 0;
    // SAFETY: the path ends with NUL.
    match wide(path).map(|path| unsafe { GetCompressedFileSizeW(path.as_ptr(), &mut high) }) {
        Ok(INVALID_FILE_SIZE) | Err(_) => metadata.len(),
        Ok(low) => u64::from(high) << 32 | u64::from(low),
    }
}

/// What this user may still write to a folder's disk, and the disk's size.
pub fn disk_bytes(folder: &Path) -> io::Result<(u64, u64)> {
    let (folder, mut free, mut total) = (wide(folder)?, 0, 0);
    // SAFETY: the path ends with NUL.
    checked(unsafe { GetDiskFreeSpaceExW(folder.as_ptr(), &mut free, &mut total, null_mut()) })?;
    Ok((free, total))
}
