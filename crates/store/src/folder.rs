//! The names of a fileset's files, and the reading of the small ones.

use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fileset_format::{Manifest, Pointer};
use fileset_platform::Directory;
use fileset_values::{is_remote, without_secrets};

use crate::error::Error;
use crate::pin::Pin;
#[cfg(feature = "remote")]
use crate::remote::Remote;

pub(crate) const POINTER: &str = "fileset.current";
const NEXT_POINTER: &str = "fileset.next";
const LOCK: &str = "fileset.lock";

/// What a file in a fileset's folder is, by its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    /// The pointer or the lock.
    Permanent,
    NextPointer,
    /// A manifest or a partition, written for this generation.
    Of(u64),
    /// Not ours, so never touched.
    Foreign,
}

impl Kind {
    pub(crate) fn of(name: &str) -> Self {
        let numbered = || {
            let (stem, extension) = name.strip_prefix('g')?.split_once('.')?;
            let is_hex = |text: &str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
            match (&stem.split('-').collect::<Vec<_>>()[..], extension) {
                ([generation], "manifest") => generation.parse().ok(),
                ([generation, number, token], "partition") if is_hex(number) && is_hex(token) => {
                    generation.parse().ok()
                }
                _ => None,
            }
        };
        match name {
            POINTER | LOCK => Self::Permanent,
            NEXT_POINTER => Self::NextPointer,
            _ => numbered().map_or(Self::Foreign, Self::Of),
        }
    }

    pub(crate) fn generation(self) -> Option<u64> {
        if let Self::Of(generation) = self { Some(generation) } else { None }
    }
}

/// A fileset's folder: whichever its path leads to at each call, or the one that it [holds](Self::hold).
///
/// It may be remote. Holding it then keeps to one reading of its pointer.
///
/// Its files go by paths that are fit for messages. Only their last parts are used to find them.
#[derive(Debug, Clone)]
pub struct Folder {
    path: PathBuf,
    held: Option<Arc<Directory>>,
    /// For the folder of a snapshot whose generation is pinned.
    _pin: Option<Arc<Pin>>,
    #[cfg(feature = "remote")]
    pub(crate) remote: Option<Remote>,
}

type Finishing = Box<dyn FnOnce() -> Result<(), Error> + Send>;

fn name(path: &Path) -> &OsStr {
    path.file_name().unwrap_or_default()
}

impl Folder {
    /// Names a folder, which need not exist, by its path or its URL.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let given = path.into();
        let url = given.to_str().filter(|text| is_remote(text));
        let path = url.map(|url| PathBuf::from(&*without_secrets(url)));
        Self {
            #[cfg(feature = "remote")]
            remote: url.zip(path.as_ref()).map(|(url, path)| Remote::new(url, path)),
            path: path.unwrap_or(given),
            held: None,
            _pin: None,
        }
    }

    /// Whether it is in an object store or on the web.
    pub fn is_remote(&self) -> bool {
        is_remote(&self.path)
    }

    /// Sets what a remote fileset may take: of the disk for its cache, and of memory for transfers.
    pub fn limit(&self, _cache_bytes: Option<u64>, _memory_bytes: usize) {
        if_remote!(self, remote => remote.limit(_cache_bytes, _memory_bytes));
    }

    /// The same path, holding no directory, since that would cost a descriptor for each open fileset.
    pub(crate) fn let_go(&self, pin: Option<Pin>) -> Self {
        if_remote!(self, remote => Self { remote: Some(remote.let_go()), ..self.clone() });
        Self { _pin: pin.map(Arc::new), ..Self::new(&self.path) }
    }

    /// The folder that the path leads to now, which stays the same if the path is switched.
    pub fn hold(&self) -> Result<Self, Error> {
        if_remote!(self, remote => Ok(Self { remote: Some(remote.hold()?), ..self.clone() }));
        if self.is_remote() {
            return Err(Error::Usage(format!("{:?} needs the cargo feature `remote`", self.path)));
        }
        let directory = self.directory().map_err(|error| match error.kind() {
            ErrorKind::NotADirectory => Error::NotAFileset(self.path.clone()),
            _ => Error::io("open", &self.path)(error),
        })?;
        Ok(Self { held: Some(directory), ..Self::new(&self.path) })
    }

    fn directory(&self) -> io::Result<Arc<Directory>> {
        self.held.clone().map_or_else(|| Directory::open(&self.path).map(Arc::new), Ok)
    }

    pub(crate) fn is_held(&self) -> bool {
        self.held.is_some()
    }

    /// Whether the path no longer leads to the folder that is held.
    pub(crate) fn is_switched(&self) -> bool {
        self.held.as_ref().is_some_and(|held| !held.is_at(&self.path))
    }

    /// The path that it was named by, or its URL without secrets.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Where to make nameless files, for as long as the folder is held.
    pub fn scratch_path(&self) -> PathBuf {
        if_remote!(self, remote => remote.scratch_path());
        self.held.as_ref().and_then(|held| held.lasting_path()).unwrap_or_else(|| self.path.clone())
    }

    /// Whether a fileset was ever begun here, even if it is now damaged.
    pub fn is_fileset(&self) -> bool {
        self.has(&self.pointer_path()) || !self.is_remote() && self.has(&self.lock_path())
    }

    /// Whether one of its files is there.
    pub fn has(&self, path: &Path) -> bool {
        if_remote!(self, remote => remote.has(path).unwrap_or(false));
        self.directory().is_ok_and(|directory| directory.has(name(path)))
    }

    /// Opens one of its files for reading.
    pub(crate) fn open(&self, path: &Path) -> io::Result<File> {
        self.directory()?.read(name(path))
    }

    /// Locks one of its files against all others.
    pub(crate) fn try_lock(&self, path: &Path) -> Result<File, TryLockError> {
        self.directory().map_err(TryLockError::Error)?.try_lock(name(path))
    }

    /// Empties the page cache of one of its files, but for the pages that some process has mapped.
    pub fn evict(&self, path: &Path) -> Result<(), Error> {
        if self.is_remote() {
            return Ok(());
        }
        self.open(path)
            .and_then(|file| fileset_platform::evict(&file))
            .map_err(Error::reading(path))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        if_remote!(self, remote => remote.read(path));
        let mut bytes = Vec::new();
        self.open(path)?.read_to_end(&mut bytes).map(|_| bytes)
    }

    pub(crate) fn open_lock(&self) -> io::Result<File> {
        self.directory()?.open_lock(LOCK.as_ref())
    }

    pub(crate) fn rename(&self, from: &Path, to: &Path) -> Result<(), Error> {
        let renamed = self.directory().and_then(|directory| directory.rename(name(from), name(to)));
        renamed.map_err(Error::io("replace", to))
    }

    /// On Windows a file that a reader has mapped may stay, for a later writer to remove, or go by itself
    /// at any moment.
    pub(crate) fn remove(&self, path: &Path) -> Result<(), Error> {
        let removed = self.directory().and_then(|directory| directory.remove(name(path)));
        match removed {
            Err(it) if fileset_platform::is_in_use(&it) || it.kind() == ErrorKind::NotFound => {
                Ok(())
            }
            other => other.map_err(Error::io("remove", path)),
        }
    }

    pub(crate) fn pointer_path(&self) -> PathBuf {
        self.path.join(POINTER)
    }

    pub(crate) fn next_pointer_path(&self) -> PathBuf {
        self.path.join(NEXT_POINTER)
    }

    pub(crate) fn lock_path(&self) -> PathBuf {
        self.path.join(LOCK)
    }

    pub(crate) fn manifest_path(&self, generation: u64) -> PathBuf {
        self.path.join(format!("g{generation}.manifest"))
    }

    /// The file of one partition.
    pub fn partition_path(&self, generation: u64, number: usize, token: u64) -> PathBuf {
        self.path.join(format!("g{generation}-{number:04}-{token:016x}.partition"))
    }

    /// The path and the size of each partition of a generation.
    pub fn partition_paths(&self, manifest: &Manifest) -> impl Iterator<Item = (PathBuf, u64)> {
        manifest.files().into_iter().flat_map(move |(generation, files)| {
            let numbered = files.into_iter().enumerate();
            numbered.map(move |(at, (token, bytes))| {
                (self.partition_path(generation, at, token), bytes)
            })
        })
    }

    /// Reads the pointer.
    pub fn pointer(&self) -> Result<Pointer, Error> {
        let path = self.pointer_path();
        let bytes = self.hold()?.read(&path).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Error::NotAFileset(self.path.clone()),
            _ => Error::io("read", &path)(error),
        })?;
        Pointer::from_bytes(&bytes).map_err(Error::parsing(&path))
    }

    /// Reads the manifest of a generation.
    pub fn manifest(&self, generation: u64) -> Result<Manifest, Error> {
        let path = self.manifest_path(generation);
        let bytes = self.read(&path).map_err(Error::reading(&path))?;
        let manifest = Manifest::from_bytes(&bytes).map_err(Error::parsing(&path))?;
        if manifest.generation != generation {
            return Err(Error::damaged(&path, "the manifest is another generation's"));
        }
        Ok(manifest)
    }

    /// Fails unless a generation's manifest is sound where it is kept, whatever the cache has.
    pub fn check_manifest(&self, generation: u64) -> Result<(), Error> {
        if self.is_remote() { self.let_go(None).manifest(generation).map(drop) } else { Ok(()) }
    }

    pub(crate) fn files(&self) -> Result<Vec<(PathBuf, Kind)>, Error> {
        let describe =
            |name: OsString| (self.path.join(&name), name.to_str().map_or(Kind::Foreign, Kind::of));
        let names = self.directory().and_then(|directory| directory.names());
        Ok(names.map_err(Error::io("list", &self.path))?.into_iter().map(describe).collect())
    }

    /// The generations that are no longer kept, but stay because a reader had them pinned when a
    /// writer last looked. Oldest first.
    pub fn spared(&self, pointer: &Pointer) -> Result<Vec<u64>, Error> {
        if self.is_remote() {
            return Ok(Vec::new());
        }
        let is_spared = |generation: &u64| self.is_spared(pointer, *generation);
        let manifests = self.files()?.into_iter().filter_map(|(path, kind)| {
            kind.generation().filter(|&generation| path == self.manifest_path(generation))
        });
        let mut spared: Vec<_> = manifests.filter(is_spared).collect();
        spared.sort_unstable();
        Ok(spared)
    }

    /// A manifest past all that are kept is one that a writer has yet to publish, or never did.
    pub(crate) fn is_spared(&self, pointer: &Pointer, generation: u64) -> bool {
        !pointer.kept.contains(&generation)
            && pointer.kept.iter().any(|&kept| kept > generation)
            && self.has(&self.manifest_path(generation))
    }

    /// Creates a file that nobody may read who may not read the pointer. In a new fileset the
    /// umask decides.
    pub fn create(&self, path: &Path) -> Result<File, Error> {
        if_remote!(self, remote => remote.create(path));
        let create = || {
            let directory = self.directory()?;
            let model = match directory.access(POINTER.as_ref()) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                model => Some(model?),
            };
            directory.create_new(name(path), model.as_ref())
        };
        create().map_err(Error::io("create", path))
    }

    /// The work of making a file that [`Self::create`] gave durable, once it has been written.
    pub fn finishing(&self, file: File, path: PathBuf) -> Result<Finishing, Error> {
        if_remote!(self, remote => Ok(Box::new(remote.upload(&file, &path)?)));
        Ok(Box::new(move || file.sync_all().map_err(Error::io("sync", &path))))
    }

    pub(crate) fn sync(&self) -> Result<(), Error> {
        self.directory().and_then(|it| it.sync()).map_err(Error::io("sync", &self.path))
    }

    pub(crate) fn sync_parent(&self) -> Result<(), Error> {
        self.directory()
            .and_then(|it| it.sync_parent())
            .map_err(Error::io("sync", &self.path.join("..")))
    }
}
