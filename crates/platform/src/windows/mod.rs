//! Windows 10 and later.
#![expect(unsafe_code, reason = "calls to Windows that the standard library does not make")]

pub(crate) mod access;
pub(crate) mod directory;
pub(crate) mod files;
pub(crate) mod memory;
pub(crate) mod places;
#[cfg(feature = "signals")]
pub(crate) mod signals;
pub(crate) mod streams;

use std::io;
use std::os::windows::ffi::OsStrExt;
use std::path::Path;

fn checked(succeeded: windows_sys::core::BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// A path as Windows takes it. Its folder is resolved, which lifts the limit of 260 characters.
fn wide(path: &Path) -> io::Result<Vec<u16>> {
    let mut path = std::path::absolute(path)?;
    if let Some((Ok(folder), name)) = path.parent().map(Path::canonicalize).zip(path.file_name()) {
        path = folder.join(name);
    }
    Ok(path.as_os_str().encode_wide().chain([0]).collect())
}
