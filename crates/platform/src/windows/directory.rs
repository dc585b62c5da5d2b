use std::ffi::{OsStr, OsString};
use std::fs::{self, File, OpenOptions, TryLockError};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use same_file::Handle;
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_BACKUP_SEMANTICS;

use super::access::{Access, create_new};
use super::files::{patiently, rename};

/// An open directory. It stays the same one wherever a link is pointed. Its files are found by their
/// paths, so they seem to be gone once it has been renamed.
#[derive(Debug)]
pub struct Directory {
    path: PathBuf,
    identity: Handle,
}

fn open_folder(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)
}

fn identity_of(path: &Path) -> io::Result<Handle> {
    Handle::from_file(open_folder(path, OpenOptions::new().access_mode(0))?)
}

/// Only some file systems can, and NTFS logs its changes of names in order anyway.
fn sync_folder(path: &Path) {
    let _ = open_folder(path, OpenOptions::new().write(true)).and_then(|it| it.sync_all());
}

impl Directory {
    /// The one that `path` leads to now.
    pub fn open(path: &Path) -> io::Result<Self> {
        // Some drivers, such as those of RAM disks, cannot resolve a path.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let identity = identity_of(&path)?;
        if !identity.as_file().metadata()?.is_dir() {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        Ok(Self { path, identity })
    }

    fn path(&self) -> io::Result<&Path> {
        let moved = || io::Error::new(io::ErrorKind::NotFound, "its folder has been moved");
        self.is_at(&self.path).then_some(&*self.path).ok_or_else(moved)
    }

    /// Opens a file for reading.
    pub fn read(&self, name: &OsStr) -> io::Result<File> {
        let file = patiently(|| File::open(self.path.join(name)))?;
        // Asked afterwards, so that the file cannot be of a folder that has taken its place.
        self.path().map(|_| file)
    }

    /// See [`create_new`].
    pub fn create_new(&self, name: &OsStr, model: Option<&Access>) -> io::Result<File> {
        create_new(&self.path()?.join(name), model)
    }

    /// Opens or creates a file that is only ever locked.
    pub fn open_lock(&self, name: &OsStr) -> io::Result<File> {
        let path = self.path()?.join(name);
        patiently(|| OpenOptions::new().write(true).create(true).truncate(false).open(&path))
    }

    /// Opens a file that exists, and locks it against all others, who then cannot read it either.
    pub fn try_lock(&self, name: &OsStr) -> Result<File, TryLockError> {
        let file = self.read(name).map_err(TryLockError::Error)?;
        file.try_lock().map(|()| file)
    }

    /// Who may use a file.
    pub fn access(&self, name: &OsStr) -> io::Result<Access> {
        Access::of(&self.path()?.join(name))
    }

    /// Whether a file is there.
    pub fn has(&self, name: &OsStr) -> bool {
        self.path().is_ok_and(|path| path.join(name).exists())
    }

    /// The names in it, in no order.
    pub fn names(&self) -> io::Result<Vec<OsString>> {
        fs::read_dir(self.path()?)?.map(|entry| Ok(entry?.file_name())).collect()
    }

    /// See [`rename`].
    pub fn rename(&self, from: &OsStr, to: &OsStr) -> io::Result<()> {
        self.path().and_then(|path| rename(&path.join(from), &path.join(to)))
    }

    /// Removes a file. See [`is_in_use`](crate::is_in_use).
    pub fn remove(&self, name: &OsStr) -> io::Result<()> {
        fs::remove_file(self.path()?.join(name))
    }

    /// Makes its names durable, where that can be asked for.
    pub fn sync(&self) -> io::Result<()> {
        self.path().map(sync_folder)
    }

    /// Makes its own name durable, where that can be asked for.
    pub fn sync_parent(&self) -> io::Result<()> {
        self.path().map(|path| path.parent().into_iter().for_each(sync_folder))
    }

    /// Whether `path` leads here now.
    pub fn is_at(&self, path: &Path) -> bool {
        identity_of(path).is_ok_and(|other| other == self.identity)
    }

    /// A path that leads here wherever a link is pointed.
    pub fn lasting_path(&self) -> Option<PathBuf> {
        self.path().ok().map(Into::into)
    }
}
