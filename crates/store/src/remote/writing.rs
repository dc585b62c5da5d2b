//! Writing to a store, which has no locks.
//!
//! Every writer gives its partitions names of its own, so writers never touch each other's files. The
//! one that replaces the pointer first wins. Readers fetch long after they have opened a generation,
//! and cannot say so; files that have fallen out of use therefore go only by age.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fileset_format::{Manifest, Pointer};
use fileset_remote::{Bytes, Object};
use tempfile::{NamedTempFile, TempPath};

use super::cache::{self, WHOLE};
use super::notes::{self, Mark, Notes};
use super::{Remote, failed, file_names, generation_of, lock, name};
use crate::error::Error;
use crate::folder::{Folder, Kind};
use crate::memory::PartitionBytes;

const RETAIN_VARIABLE: &str = "FILESET_RETAIN";

/// The files that this writer has made, and no published generation has.
#[derive(Debug)]
pub(super) struct Unpublished {
    files: HashMap<PathBuf, NewFile>,
    /// Sets its tokens apart from those of another writer of the same rows.
    nonce: u64,
}

#[derive(Debug, Default)]
struct NewFile {
    /// Lets the cache have the file, once it is published.
    local: Option<TempPath>,
    /// Once it has been written.
    bytes: Option<PartitionBytes>,
}

impl Default for Unpublished {
    fn default() -> Self {
        Self { files: HashMap::new(), nonce: notes::random() }
    }
}

impl Unpublished {
    pub(super) fn bytes(&self, path: &Path) -> Option<PartitionBytes> {
        self.files.get(path)?.bytes.clone()
    }
}

fn retention() -> Result<Duration, Error> {
    match std::env::var(RETAIN_VARIABLE).as_deref() {
        Err(_) | Ok("") => Ok(Duration::from_secs(24 * 60 * 60)),
        Ok(text) => humantime::parse_duration(text)
            .map_err(|_| Error::Usage(format!("{RETAIN_VARIABLE} must be a span, such as 6h"))),
    }
}

/// The files that these generations use, and the newest generation whose manifest cannot tell.
fn used_by(folder: &Folder, generations: &[u64]) -> Result<(HashSet<PathBuf>, u64), Error> {
    let (mut used, mut unknown_up_to) = (HashSet::new(), 0);
    for &generation in generations {
        match folder.manifest(generation) {
            Ok(manifest) => used.extend(file_names(folder, &manifest)),
            Err(Error::Damaged { .. }) => unknown_up_to = unknown_up_to.max(generation),
            Err(error) => return Err(error),
        }
    }
    Ok((used, unknown_up_to))
}

impl Remote {
    /// The number of a new writer's first generation. `pointer` is `None` if none can be read.
    pub(crate) fn begin(&self, folder: &Folder, pointer: Option<&Pointer>) -> Result<u64, Error> {
        let path = &self.site.path;
        retention()?;
        let object = self.site.folder.clone().map_err(failed("write", path))?;
        // This takes no request, and refuses a place that is read-only.
        object.upload(0).map_err(failed("write", path))?;
        if let Some(last) = pointer.and_then(|pointer| pointer.kept.iter().max()) {
            // A writer that was killed may have left a manifest.
            let mut generation = last.saturating_add(1);
            while self.has(&folder.manifest_path(generation))? {
                generation += 1;
            }
            return Ok(generation);
        }
        let files = self.files()?;
        let is_ours = |(path, _): &(PathBuf, _)| Kind::of(name(path)) != Kind::Foreign;
        if !files.iter().any(is_ours) {
            // A writer that has just begun may have put files there since the listing.
            let is_taken = || {
                Ok(object.has_any()? && !self.files().is_ok_and(|files| files.iter().any(is_ours))
                    || object.pin().is_ok_and(|it| it.version.bytes > Some(0)))
            };
            if is_taken().map_err(failed("list", path))? {
                return Err(Error::Occupied(path.clone()));
            }
        }
        let last = files.iter().filter_map(|(path, _)| generation_of(path)).max();
        Ok(last.unwrap_or(0).saturating_add(1))
    }

    pub(crate) fn token(&self, salt: u64) -> u64 {
        salt ^ lock(&self.site.unpublished).nonce
    }

    /// A local file, for [`Self::upload`] once it has been written.
    pub(crate) fn create(&self, path: &Path) -> Result<File, Error> {
        let folder = self.site.cache.folder().map_or_else(cache::temporary_folder, Path::to_owned);
        let file =
            NamedTempFile::new_in(&folder).map_err(Error::io("create a file in", &folder))?;
        let (file, local) = file.into_parts();
        let new = NewFile { local: Some(local), bytes: None };
        lock(&self.site.unpublished).files.insert(path.to_owned(), new);
        Ok(file)
    }

    /// From now on the file can be mapped. Returns the work of sending it.
    pub(crate) fn upload(
        &self,
        file: &File,
        path: &Path,
    ) -> Result<impl FnOnce() -> Result<(), Error> + Send + use<>, Error> {
        /// A request that fails is repeated from its start.
        const MOST_REQUEST_BYTES: usize = 32 << 20;
        let bytes = PartitionBytes::map(file).map_err(Error::io("map", path))?;
        lock(&self.site.unpublished).files.entry(path.to_owned()).or_default().bytes =
            Some(bytes.clone());
        let (object, path) =
            (self.site.object(path).map_err(failed("write", path))?, path.to_owned());
        let memory_bytes = self.site.cache.transfer_bytes() / 2;
        Ok(move || {
            if bytes.len() <= MOST_REQUEST_BYTES {
                return object.put(Bytes::from_owner(bytes)).map_err(failed("write", &path));
            }
            let mut upload = object.upload(memory_bytes).map_err(failed("write", &path))?;
            upload.write_all(&bytes).map_err(Error::io("write", &path))?;
            upload.finish().map_err(failed("write", &path))
        })
    }

    /// Fails unless the store has these files, at these sizes.
    pub(crate) fn require(&self, files: impl Iterator<Item = (PathBuf, u64)>) -> Result<(), Error> {
        let mut files: Vec<_> = files.collect();
        files.retain(|(path, _)| lock(&self.site.unpublished).bytes(path).is_none());
        if files.is_empty() {
            return Ok(());
        }
        let found: HashSet<_> = self.files()?.into_iter().collect();
        let missing = files.iter().find(|file| !found.contains(*file));
        missing.map_or(Ok(()), |(path, _)| {
            Err(Error::damaged(path, "the file is missing or cut short"))
        })
    }

    /// Writes the manifest, and then the pointer that leads to it.
    pub(crate) fn publish(
        &self,
        folder: &Folder,
        manifest: &Manifest,
        pointer: &Pointer,
    ) -> Result<(), Error> {
        let is_new = |(path, _): &(PathBuf, _)| generation_of(path) == Some(manifest.generation);
        self.require(folder.partition_paths(manifest).filter(is_new))?;
        let (path, bytes) =
            (folder.manifest_path(manifest.generation), Bytes::from(manifest.to_bytes()));
        let put = self.site.object(&path).and_then(|object| object.put_if(bytes.clone(), None));
        put.map_err(|error| self.unwritten(&path, error))?;
        self.site.cache.write_manifest(&bytes);

        let (mut notes, names) =
            (self.notes(), file_names(folder, manifest).collect::<HashSet<_>>());
        notes.set_current(manifest.generation, &bytes);
        let mut own: HashMap<_, _> =
            lock(&self.site.unpublished).files.extract_if(|it, _| names.contains(it)).collect();
        let expired = self.advance_mark(&mut notes, pointer)?;
        // Where the outcome is unknown, the files must stay.
        match self.replace_pointer(folder, pointer, notes) {
            Err(error @ Error::Overtaken(_)) => {
                let own = own.into_keys().chain([path]).collect();
                return self.withdraw(folder, manifest, own).then_some(()).ok_or(error);
            }
            other => other?,
        }
        let infos = manifest.layers.iter().flat_map(|layer| &layer.partitions);
        for ((path, _), info) in folder.partition_paths(manifest).zip(infos) {
            if let Some(local) = own.remove(&path).and_then(|file| file.local)
                && let Some(cached) = self.site.cache.folder()
            {
                let entry = cache::entry(cached, info, WHOLE);
                self.site.cache.adopt(cached, local, &entry, info.bytes);
            }
        }
        if let Some(mark) = expired {
            // A later sweep takes whatever this one leaves.
            let _ = self.sweep(folder, &mark, &pointer.kept);
        }
        Ok(())
    }

    fn unwritten(&self, path: &Path, error: fileset_remote::Error) -> Error {
        match error.kind() {
            fileset_remote::Kind::Conflict => Error::Overtaken(self.site.path.clone()),
            _ => failed("write", path)(error),
        }
    }

    /// Sets a new mark if the last is old enough, and then returns the one to sweep by.
    fn advance_mark(&self, notes: &mut Notes, pointer: &Pointer) -> Result<Option<Mark>, Error> {
        let unix_seconds =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let retained = retention()?.as_secs();
        // A layer that is still being written will be in a later generation.
        let pending =
            lock(&self.site.unpublished).files.keys().filter_map(|it| generation_of(it)).min();
        let up_to = pointer.current.min(pending.map_or(u64::MAX, |it| it.saturating_sub(1)));
        let now = Mark { unix_seconds, up_to, kept: pointer.kept.clone() };
        Ok(match &notes.mark {
            _ if retained == 0 => Some(notes.mark.insert(now).clone()),
            Some(last) if unix_seconds.saturating_sub(last.unix_seconds) <= retained => None,
            _ => notes.mark.replace(now),
        })
    }

    /// Replaces the pointer, unless another writer has done so since it was read.
    pub(crate) fn point_at(&self, folder: &Folder, pointer: &Pointer) -> Result<(), Error> {
        let (mut notes, path) = (self.notes(), folder.manifest_path(pointer.current));
        let manifest = self.manifest(&path, pointer.current).map_err(Error::reading(&path))?;
        notes.set_current(pointer.current, &manifest);
        self.replace_pointer(folder, pointer, notes)
    }

    fn replace_pointer(
        &self,
        folder: &Folder,
        pointer: &Pointer,
        mut notes: Notes,
    ) -> Result<(), Error> {
        notes.digests.retain(|generation, _| pointer.kept.contains(generation));
        let (path, bytes) =
            (folder.pointer_path(), Bytes::from(pointer.to_bytes_with(&notes.to_lines())));
        let expected = self.seen().map(|(_, version)| version);
        let put =
            self.site.object(&path).and_then(|it| it.put_if(bytes.clone(), expected.as_ref()));
        let version = put.map_err(|error| match error.kind() {
            fileset_remote::Kind::Failed => {
                Error::io("tell whether the new pointer has reached", &path)(error.into())
            }
            _ => self.unwritten(&path, error),
        })?;
        self.pointer.iter().for_each(|held| *lock(held) = Some((bytes.clone(), version.clone())));
        Ok(())
    }

    /// Removes the files of a generation that has lost, and says whether it had won after all: its
    /// reply may have been lost, and another writer have gone on from it.
    fn withdraw(&self, folder: &Folder, manifest: &Manifest, mut own: Vec<PathBuf>) -> bool {
        let now = || {
            let now = folder.let_go(None).hold()?;
            let kept = now.pointer()?.kept;
            Ok::<_, Error>((used_by(&now, &kept)?, kept))
        };
        let Ok(((used, 0), kept)) = now() else { return false };
        // Another writer's manifest under this number could only have had the very same bytes.
        if kept.contains(&manifest.generation) {
            return own.len() > 1;
        }
        own.retain(|path| !used.contains(path));
        let _ = self.remove(own);
        false
    }

    fn remove(&self, paths: impl IntoIterator<Item = PathBuf>) -> Result<(), Error> {
        let objects: Result<Vec<_>, _> =
            paths.into_iter().map(|path| self.site.object(&path)).collect();
        objects
            .and_then(|objects| Object::delete_all(&objects))
            .map_err(failed("clear", &self.site.path))
    }

    /// Removes what the fileset had no use for at the mark.
    fn sweep(&self, folder: &Folder, mark: &Mark, kept: &[u64]) -> Result<(), Error> {
        let (used, unknown_up_to) = used_by(folder, &[&mark.kept[..], kept].concat())?;
        let is_old = |path: &PathBuf| {
            generation_of(path).is_some_and(|it| unknown_up_to < it && it <= mark.up_to)
                && !used.contains(path)
        };
        // Manifests go first, so that one that is there has all its files.
        let (manifests, partitions): (Vec<_>, Vec<_>) = (self.files()?.into_iter().map(|it| it.0))
            .filter(is_old)
            .partition(|path| name(path).ends_with(".manifest"));
        self.remove(manifests).and_then(|()| self.remove(partitions))
    }

    /// Removes the files that this writer has made and not published, but for those of `spared`.
    pub(crate) fn clear_debris(&self, spared: &[u64]) -> Result<(), Error> {
        let is_debris =
            |path: &PathBuf, _: &mut _| generation_of(path).is_none_or(|it| !spared.contains(&it));
        let debris: Vec<_> = lock(&self.site.unpublished).files.extract_if(is_debris).collect();
        self.remove(
            debris.into_iter().filter(|(_, file)| file.bytes.is_some()).map(|(path, _)| path),
        )
    }
}
