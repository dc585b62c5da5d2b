//! Linux and macOS.

pub(crate) mod access;
pub(crate) mod directory;
pub(crate) mod files;
pub(crate) mod memory;
pub(crate) mod places;
#[cfg(feature = "signals")]
pub(crate) mod signals;
pub(crate) mod streams;

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::PathBuf;

/// Where Linux shows an open file.
fn descriptor_path(file: &File) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_raw_fd()).into()
}
