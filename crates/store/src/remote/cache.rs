//! The local copies of remote files: bounded, private to a user, and shared by their processes.
//!
//! Entries are named by their contents, and are never trusted: what is read from one must still pass
//! its checksum. So any of them may go at any time, and a failure here only costs a fetch.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, SystemTime};

use fileset_format::PartitionInfo;
pub(super) use fileset_platform::temporary_folder;
use fileset_platform::{make_private_folder, may_have_size, path_variable, stored_bytes};
use tempfile::{NamedTempFile, TempPath};
use xxhash_rust::xxh3::xxh3_64;

use super::lock;
use crate::error::Error;

const BOUND_VARIABLE: &str = "FILESET_DISK_CACHE";
const DEFAULT_BOUND_BYTES: u64 = 10 << 30;
/// A file with holes where pages have not been fetched.
pub(super) const PAGES: &str = "pages";
pub(super) const WHOLE: &str = "partition";
/// An empty file, locked by the process that is fetching a partition.
pub(super) const TURN: &str = "turn";

#[derive(Debug)]
pub(super) struct Cache {
    /// The first that is usable serves.
    folders: Vec<PathBuf>,
    bound_bytes: AtomicU64,
    is_bound_misspelt: bool,
    memory_bytes: AtomicUsize,
    /// What may be added before the folder is measured again.
    allowance_bytes: Mutex<u64>,
}

/// The name of a partition's entries, without their extension.
pub(super) fn entry_name(info: &PartitionInfo) -> String {
    format!("{:016x}{:016x}-{}", info.digest, info.salt, info.bytes)
}

/// The path of one of a partition's entries.
pub(super) fn entry(folder: &Path, info: &PartitionInfo, extension: &str) -> PathBuf {
    folder.join(format!("{}.{extension}", entry_name(info)))
}

/// What a folder's disk can take, short of filling up.
pub(super) fn free_bytes(folder: &Path) -> u64 {
    let disk = fileset_platform::disk_bytes(folder);
    disk.map_or(0, |(free, total)| free.saturating_sub((total / 20).min(64 << 20)))
}

/// Opens an entry, and notes that it is in use.
pub(super) fn open_entry(path: &Path) -> Option<(File, Metadata)> {
    let file = fileset_platform::open_to_touch(path).ok()?;
    let metadata = file.metadata().ok().filter(Metadata::is_file)?;
    if metadata.modified().ok()?.elapsed().is_ok_and(|age| age > Duration::from_secs(1)) {
        let _ = file.set_modified(SystemTime::now());
    }
    Some((file, metadata))
}

impl Cache {
    pub(super) fn from_environment() -> Self {
        // A folder of our own within it, since the one that is named may be shared, or hold other files.
        let own = fileset_platform::own_name();
        let parents = match path_variable("FILESET_CACHE") {
            Some(given) => vec![std::path::absolute(&given).unwrap_or(given)],
            None => {
                fileset_platform::cache_folder().into_iter().chain([temporary_folder()]).collect()
            }
        };
        let given = std::env::var(BOUND_VARIABLE).ok().filter(|text| !text.is_empty());
        let bound = given.map(|text| text.parse::<bytesize::ByteSize>().ok());
        Self {
            folders: parents.into_iter().map(|parent| parent.join(&own)).collect(),
            bound_bytes: bound.flatten().map_or(DEFAULT_BOUND_BYTES, |size| size.0).into(),
            is_bound_misspelt: bound == Some(None),
            memory_bytes: AtomicUsize::new(1 << 30),
            allowance_bytes: Mutex::new(0),
        }
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        match self.is_bound_misspelt {
            true => Err(Error::Usage(format!("{BOUND_VARIABLE} must be a size, such as 20G"))),
            false => Ok(()),
        }
    }

    pub(super) fn limit(&self, bound_bytes: Option<u64>, memory_bytes: usize) {
        self.memory_bytes.store(memory_bytes, Relaxed);
        if let Some(bound) = bound_bytes
            && self.bound_bytes.swap(bound, Relaxed) > bound
            && let Some(folder) = self.folder()
        {
            *lock(&self.allowance_bytes) = self.trim(folder, 0).unwrap_or(0);
        }
    }

    /// What transfers may hold at once.
    pub(super) fn transfer_bytes(&self) -> usize {
        (self.memory_bytes.load(Relaxed) / 16).min(256 << 20)
    }

    /// Its folder, made if need be. `None` unless that is this user's alone.
    pub(super) fn folder(&self) -> Option<&Path> {
        self.folders.iter().map(PathBuf::as_path).find(|folder| make_private_folder(folder))
    }

    /// Beside its own folder, which may be cleared at any time.
    pub(super) fn scratch_folder(&self) -> PathBuf {
        self.folder().and_then(Path::parent).map_or_else(temporary_folder, Path::to_owned)
    }

    /// Removes the entries that were used longest ago until so many more bytes fit, and says
    /// whether they do. `then` runs before another thread can count the room as free.
    pub(super) fn with_room<T>(
        &self,
        folder: &Path,
        bytes: u64,
        then: impl FnOnce() -> io::Result<T>,
    ) -> Option<T> {
        let (bytes, mut allowance) = (bytes.next_multiple_of(4096), lock(&self.allowance_bytes));
        *allowance = allowance.checked_sub(bytes).or_else(|| self.trim(folder, bytes))?;
        then().ok()
    }

    /// Returns an allowance beyond `bytes`. It is small, as other processes are adding too.
    fn trim(&self, folder: &Path, bytes: u64) -> Option<u64> {
        let describe = |entry: fs::DirEntry| {
            let (path, metadata) = (entry.path(), entry.metadata().ok()?);
            // A file that is being fetched has its full length from the start.
            let has_holes = path.extension().is_some_and(|extension| extension == PAGES);
            let size =
                stored_bytes(&path, &metadata).max(if has_holes { 0 } else { metadata.len() });
            Some((metadata.modified().ok()?, size, path))
        };
        let mut entries: Vec<_> =
            fs::read_dir(folder).ok()?.flatten().filter_map(describe).collect();
        let mut used: u64 = entries.iter().map(|(_, size, _)| size).sum();
        let most = self.bound_bytes.load(Relaxed).min(used + free_bytes(folder));
        let (room, step) = (most.checked_sub(bytes)?, most / 32);
        if used > room {
            entries.sort_unstable();
            for (_, size, path) in entries {
                if used + step <= room {
                    break;
                }
                let _ = fs::remove_file(path);
                used -= size;
            }
        }
        Some((room - used).min(step))
    }

    /// A file of this size, to be filled and then given an entry's name.
    pub(super) fn new_file(&self, folder: &Path, bytes: u64) -> Option<NamedTempFile> {
        may_have_size(bytes).then_some(())?;
        self.with_room(folder, bytes, || {
            let file = NamedTempFile::new_in(folder)?;
            file.as_file().set_len(bytes).map(|()| file)
        })
    }

    /// Makes an entry of a file that was written in its folder, if the bound allows.
    pub(super) fn adopt(&self, folder: &Path, file: TempPath, entry: &Path, bytes: u64) {
        let mut allowance = lock(&self.allowance_bytes);
        if bytes <= self.bound_bytes.load(Relaxed) && file.persist(entry).is_ok() {
            *allowance = allowance.checked_sub(bytes).or_else(|| self.trim(folder, 0)).unwrap_or(0);
        }
    }

    fn manifest_path(&self, digest: u64) -> Option<PathBuf> {
        Some(self.folder()?.join(format!("{digest:016x}.manifest")))
    }

    pub(super) fn read_manifest(&self, digest: u64) -> Option<Vec<u8>> {
        let ((mut file, _), mut bytes) = (open_entry(&self.manifest_path(digest)?)?, Vec::new());
        io::Read::read_to_end(&mut file, &mut bytes).ok().map(|_| bytes)
    }

    pub(super) fn write_manifest(&self, bytes: &[u8]) {
        if let Some(path) = self.manifest_path(xxh3_64(bytes))
            && let Some(mut file) =
                path.parent().and_then(|it| self.new_file(it, bytes.len() as u64))
            && file.write_all(bytes).is_ok()
        {
            let _ = file.persist(path);
        }
    }
}
