use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{self, AtFlags, Dir, Mode, OFlags};
use rustix::io::Errno;

use super::access::{Access, create_with};
use super::descriptor_path;

/// Opens for naming alone, which needs no right to read.
const TO_NAME: OFlags = cfg_select! {
    target_os = "linux" => OFlags::PATH,
    _ => OFlags::RDONLY,
};

/// An open directory. It stays the same one whatever is renamed, and wherever a link is pointed.
#[derive(Debug)]
pub struct Directory(File);

impl Directory {
    /// The one that `path` leads to now.
    pub fn open(path: &Path) -> io::Result<Self> {
        let flags = TO_NAME | OFlags::DIRECTORY | OFlags::CLOEXEC;
        Ok(Self(fs::openat(fs::CWD, path, flags, Mode::empty())?.into()))
    }

    /// `mode` is for a file that `flags` create.
    fn file(&self, name: &OsStr, flags: OFlags, mode: u32) -> io::Result<File> {
        let mode = Mode::from_raw_mode(mode as fs::RawMode);
        Ok(fs::openat(&self.0, name, flags | OFlags::CLOEXEC, mode)?.into())
    }

    /// Opens a file for reading.
    pub fn read(&self, name: &OsStr) -> io::Result<File> {
        self.file(name, OFlags::RDONLY, 0)
    }

    /// See [`create_new`](crate::create_new).
    pub fn create_new(&self, name: &OsStr, model: Option<&Access>) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        create_with(model, |mode| self.file(name, flags, mode))
    }

    /// Opens or creates a file that is only ever locked.
    pub fn open_lock(&self, name: &OsStr) -> io::Result<File> {
        self.file(name, OFlags::WRONLY | OFlags::APPEND | OFlags::CREATE, 0o666)
    }

    /// Opens a file that exists, and locks it against all others.
    pub fn try_lock(&self, name: &OsStr) -> Result<File, TryLockError> {
        let attempt = |flags| {
            let file = self.file(name, flags, 0).map_err(TryLockError::Error)?;
            file.try_lock().map(|()| file)
        };
        match attempt(OFlags::RDONLY) {
            // NFS gives an exclusive lock only on a file that is open for writing.
            Err(TryLockError::Error(it)) if Errno::from_io_error(&it) == Some(Errno::BADF) => {
                attempt(OFlags::WRONLY)
            }
            other => other,
        }
    }

    /// Who may use a file.
    pub fn access(&self, name: &OsStr) -> io::Result<Access> {
        self.file(name, TO_NAME, 0)?.metadata().map(Access)
    }

    /// Whether a file is there.
    pub fn has(&self, name: &OsStr) -> bool {
        fs::statat(&self.0, name, AtFlags::empty()).is_ok()
    }

    /// The names in it, in no order.
    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in Dir::new(self.read(".".as_ref())?)? {
            names.push(OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned());
        }
        names.retain(|name| name != "." && name != "..");
        Ok(names)
    }

    /// Replaces `to` in one step.
    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        Ok(fs::renameat(&self.0, from, &self.0, to)?)
    }

    /// Removes a file. See [`is_in_use`](crate::is_in_use).
    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        Ok(fs::unlinkat(&self.0, name, AtFlags::empty())?)
    }

    /// Makes its names durable.
    pub fn sync(&self) -> io::Result<()> {
        self.read(".".as_ref())?.sync_all()
    }

    /// Makes its own name durable.
    pub fn sync_parent(&self) -> io::Result<()> {
        self.read("..".as_ref())?.sync_all()
    }

    /// Whether `path` leads here now.
    pub fn is_at(&self, path: &Path) -> bool {
        let both = fs::fstat(&self.0).ok().zip(fs::stat(path).ok());
        both.is_some_and(|(own, other)| (own.st_dev, own.st_ino) == (other.st_dev, other.st_ino))
    }

    /// A path that leads here for as long as this is open, where the system has one.
    pub fn lasting_path(&self) -> Option<PathBuf> {
        Some(descriptor_path(&self.0)).filter(|it| self.is_at(it))
    }
}
