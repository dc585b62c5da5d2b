//! A reader pins a generation by a shared lock on its manifest, which ends with the reader's process.

use std::fs::{File, TryLockError};
use std::io;

use fileset_platform::is_removed;

use crate::error::Error;
use crate::folder::Folder;

/// While it lives, no writer removes its generation.
#[derive(Debug)]
pub(crate) struct Pin {
    _manifest: File,
}

impl Pin {
    /// `None` if the generation's manifest has gone.
    pub(crate) fn take(folder: &Folder, generation: u64) -> Result<Option<Self>, Error> {
        let path = folder.manifest_path(generation);
        let take = || {
            let manifest = folder.open(&path)?;
            // A writer has the lock only while it removes the file. Where there are no locks,
            // reading must still work.
            let _ = manifest.lock_shared();
            Ok((!is_removed(&manifest)?).then_some(Self { _manifest: manifest }))
        };
        take().or_else(|error: io::Error| match error.kind() {
            io::ErrorKind::NotFound => Ok(None),
            _ => Err(Error::io("read", &path)(error)),
        })
    }
}

/// Keeps readers from pinning a generation until the result is dropped. `None` if one has pinned it.
pub(crate) fn bar_readers(folder: &Folder, generation: u64) -> Result<Option<File>, Error> {
    let path = folder.manifest_path(generation);
    match folder.try_lock(&path) {
        Ok(manifest) => Ok(Some(manifest)),
        Err(TryLockError::WouldBlock) => Ok(None),
        // On Windows, one that was removed earlier goes when its last reader does.
        Err(TryLockError::Error(error)) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(TryLockError::Error(error)) => Err(Error::io("lock", &path)(error)),
    }
}
