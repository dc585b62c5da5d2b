//! A fileset that lives in an object store, or on a web server.
//!
//! Files never change, so only the pointer needs care: it is read once for each view of the fileset,
//! and replaced only if it is still the one that the writer read.

mod cache;
mod download;
mod layer;
mod notes;
mod pages;
mod writing;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use fileset_format::Manifest;
use fileset_remote::{Bytes, Kind, Object, Version};
use xxhash_rust::xxh3::xxh3_64;

use self::cache::Cache;
pub(crate) use self::layer::RemotePartition;
use self::notes::Notes;
use self::writing::Unpublished;
use crate::error::Error;
use crate::folder::POINTER;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// What all views of one URL share.
#[derive(Debug)]
struct Site {
    /// The URL without its secrets.
    path: PathBuf,
    folder: Result<Object, fileset_remote::Error>,
    cache: Cache,
    /// Whole files come down one at a time in each.
    lanes: [Mutex<()>; download::LANES],
    unpublished: Mutex<Unpublished>,
}

/// A pointer as it was read or written. `None` where there is none.
type Seen = Option<(Bytes, Version)>;

/// The remote side of a [`Folder`](crate::Folder).
#[derive(Debug, Clone)]
pub(crate) struct Remote {
    site: Arc<Site>,
    /// While the folder is held.
    pointer: Option<Arc<Mutex<Seen>>>,
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn generation_of(path: &Path) -> Option<u64> {
    crate::folder::Kind::of(name(path)).generation()
}

fn failed(action: &'static str, path: &Path) -> impl FnOnce(fileset_remote::Error) -> Error {
    move |error| match error.kind() {
        Kind::Usage => Error::Usage(format!("cannot {action} {path:?}: {}", error.cause())),
        _ => Error::io(action, path)(error.into()),
    }
}

impl Site {
    fn object(&self, path: &Path) -> Result<Object, fileset_remote::Error> {
        self.folder.clone()?.join(name(path))
    }

    fn is_web(&self) -> bool {
        self.folder.as_ref().is_ok_and(Object::is_web)
    }

    fn read_pointer(&self) -> Result<Seen, Error> {
        const MOST_BYTES: usize = 16 << 20;
        let object = self.object(POINTER.as_ref()).map_err(failed("open", &self.path))?;
        match object.read_at_most(MOST_BYTES) {
            // Many web servers have some page for any address.
            Ok((bytes, _)) if self.is_web() && !bytes.starts_with(b"fileset ") => Ok(None),
            Err(error) if self.is_web() && error.kind() == Kind::Usage => Ok(None),
            Err(error) if error.is_absence() => Ok(None),
            other => other.map(Some).map_err(failed("open", &self.path)),
        }
    }
}

impl Remote {
    /// `path` is how the URL is shown.
    pub(crate) fn new(url: &str, path: &Path) -> Self {
        let (folder, cache) = (Object::parse(url), Cache::from_environment());
        let (lanes, unpublished) = Default::default();
        let site = Site { path: path.to_owned(), folder, cache, lanes, unpublished };
        Self { site: Arc::new(site), pointer: None }
    }

    /// Reads the pointer, and keeps to that one.
    pub(crate) fn hold(&self) -> Result<Self, Error> {
        if self.pointer.is_some() {
            return Ok(self.clone());
        }
        self.site.cache.check()?;
        let pointer = Arc::new(Mutex::new(self.site.read_pointer()?));
        Ok(Self { site: self.site.clone(), pointer: Some(pointer) })
    }

    pub(crate) fn let_go(&self) -> Self {
        Self { site: self.site.clone(), pointer: None }
    }

    pub(crate) fn limit(&self, cache_bytes: Option<u64>, memory_bytes: usize) {
        self.site.cache.limit(cache_bytes, memory_bytes);
    }

    fn seen(&self) -> Seen {
        self.pointer.as_deref().and_then(|pointer| lock(pointer).clone())
    }

    fn notes(&self) -> Notes {
        self.seen().map(|(bytes, _)| Notes::read(&bytes)).unwrap_or_default()
    }

    /// The bytes of a manifest, or of the pointer that is held.
    pub(crate) fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        match generation_of(path) {
            Some(generation) => self.manifest(path, generation),
            None => self.seen().map(|it| it.0.into()).ok_or(io::ErrorKind::NotFound.into()),
        }
    }

    pub(crate) fn has(&self, path: &Path) -> Result<bool, Error> {
        if name(path) == POINTER {
            return Ok(self.hold()?.seen().is_some());
        }
        match self.site.object(path).and_then(|object| object.pin()) {
            Err(error) if error.kind() == Kind::NotFound => Ok(false),
            other => other.map(|_| true).map_err(failed("read", path)),
        }
    }

    /// Where to make nameless files.
    pub(crate) fn scratch_path(&self) -> PathBuf {
        self.site.cache.scratch_folder()
    }

    /// A copy, the pointer's own or the cache's, serves only where the pointer has vouched for its bytes.
    fn manifest(&self, path: &Path, generation: u64) -> io::Result<Vec<u8>> {
        let Notes { digests, copy, .. } = self.notes();
        let digest = digests.get(&generation).copied();
        let is_it = |bytes: &[u8]| Some(xxh3_64(bytes)) == digest;
        let cached = || self.site.cache.read_manifest(digest?).filter(|bytes| is_it(bytes));
        if let Some(bytes) = copy.filter(|bytes| is_it(bytes)).or_else(cached) {
            return Ok(bytes);
        }
        let (bytes, _) = self.site.object(path)?.read()?;
        if is_it(&bytes) {
            self.site.cache.write_manifest(&bytes);
        }
        Ok(bytes.into())
    }

    /// The path and the size of each file.
    pub(crate) fn files(&self) -> Result<Vec<(PathBuf, u64)>, Error> {
        let list = || self.site.folder.clone()?.list_level();
        let files = list().map_err(failed("list", &self.site.path))?.into_iter();
        Ok(files
            .map(|it| (self.site.path.join(it.object.name()), it.version.bytes.unwrap_or(0)))
            .collect())
    }
}

/// The names of a generation's files.
fn file_names(folder: &crate::Folder, manifest: &Manifest) -> impl Iterator<Item = PathBuf> {
    let partitions = folder.partition_paths(manifest).map(|(path, _)| path);
    partitions.chain([folder.manifest_path(manifest.generation)])
}
