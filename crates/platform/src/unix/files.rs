//! Regular files, and the disks that hold them.

use std::fs::{File, Metadata};
use std::io;
pub use std::os::unix::fs::FileExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::process::{Resource, getrlimit};

/// Whether a file cannot be removed or cut short while it is mapped.
pub const MAPPING_HOLDS_FILE: bool = false;

/// Opens a file to read it, and to set its time of change.
pub fn open_to_touch(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// Replaces `to` in one step.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::rename(from, to)
}

/// Frees a file's name for another, even while the file is mapped.
pub fn remove_name(path: &Path) -> io::Result<()> {
    std::fs::remove_file(path)
}

/// Whether a file could not be removed because it is open or mapped, which here is no obstacle.
pub fn is_in_use(_: &io::Error) -> bool {
    false
}

/// Whether an open file has lost its name.
pub fn is_removed(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.nlink() == 0)
}

/// Starts reading part of a file, on Linux.
pub fn will_read(_file: &File, _offset: u64, _len: u64) {
    #[cfg(target_os = "linux")]
    let _ = rustix::fs::fadvise(_file, _offset, _len.try_into().ok(), rustix::fs::Advice::WillNeed);
}

/// Empties Linux's page cache of a file, but for the pages that some process has mapped.
pub fn evict(file: &File) -> io::Result<()> {
    // Pages that have yet to be written would stay. A read-only medium has none, and may refuse.
    let _ = file.sync_data();
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(file, 0, None, rustix::fs::Advice::DontNeed)?;
    Ok(())
}

/// To write a longer file than `ulimit -f` allows would kill the process.
pub fn may_have_size(bytes: u64) -> bool {
    getrlimit(Resource::Fsize).current.is_none_or(|most| bytes <= most)
}

/// The room that a file takes, without its holes.
pub fn stored_bytes(_: &Path, metadata: &Metadata) -> u64 {
    512 * metadata.blocks()
}

/// What this user may still write to a folder's disk, and the disk's size.
pub fn disk_bytes(folder: &Path) -> io::Result<(u64, u64)> {
    let disk = rustix::fs::statvfs(folder)?;
    Ok((disk.f_bavail * disk.f_frsize, disk.f_blocks * disk.f_frsize))
}
