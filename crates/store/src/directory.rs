//! An open directory. It stays the same one whatever is renamed, and wherever a link is pointed.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Dir, Mode, OFlags};

/// Opens for naming alone, which needs no right to read.
#[cfg(target_os = "linux")]
const TO_NAME: OFlags = OFlags::PATH;
#[cfg(not(target_os = "linux"))]
const TO_NAME: OFlags = OFlags::RDONLY;

#[derive(Debug)]
pub(crate) struct Directory(File);

impl Directory {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let flags = TO_NAME | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(fs::openat(fs::CWD, path, flags, Mode::empty())?.into()))
    }

    /// `mode` is for a file that `flags` create.
    pub(crate) fn file(&self, name: &OsStr, flags: OFlags, mode: u32) -> io::Result<File> {
        let mode = Mode::from_raw_mode(mode as fs::RawMode);
        Ok(fs::openat(&self.0, name, flags | OFlags::CLOEXEC, mode)?.into())
    }

    pub(crate) fn metadata(&self, name: &OsStr) -> io::Result<Metadata> {
        self.file(name, TO_NAME, 0)?.metadata()
    }

    pub(crate) fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in Dir::new(self.file(".".as_ref(), OFlags::RDONLY, 0)?)? {
            names.push(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned());
        }
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    pub(crate) fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(&self.0, from, &self.0, to)?)
    }

    pub(crate) fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }

    /// Whether `path` leads here now.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        let both = fs::fstat(&self.0).ok().zip(fs::stat(path).ok());
        both.is_some_and(|(own, other)| (own.st_dev, own.st_ino) == (other.st_dev, other.st_ino))
    }

    /// A path that leads here for as long as this is open, where the system has one.
    pub(crate) fn lasting_path(&self) -> Option<PathBuf> {
        Some(format!("/proc/self/fd/{}", self.0.as_raw_fd()).into())
            .filter(|it: &PathBuf| self.is_at(it))
    }
}
