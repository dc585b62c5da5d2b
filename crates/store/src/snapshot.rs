//! One generation, mapped. Opening never waits for a writer, and needs no write access.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use fileset_format::{Damage, Layer, Manifest, PartitionInfo};
use fileset_values::{is_remote, split_query};

use crate::error::Error;
use crate::folder::Folder;
use crate::layer::{OpenLayer, map_files};
use crate::memory::PartitionBytes;
use crate::pin::Pin;

/// A fileset, and perhaps one of its generations: `FILESET`, `FILESET@3` or `FILESET@-1`.
#[derive(Debug, Clone)]
pub struct Location {
    /// The fileset.
    pub folder: Folder,
    /// The generation that is pinned, if any.
    pub generation: Option<u64>,
}

impl Location {
    /// A path that exists is taken as it is, even if it ends in `@` and digits. A negative number
    /// counts back from the generation that is current now, as rollbacks do. In a URL, the number
    /// may come before the query or after it.
    pub fn parse(path: &Path) -> Self {
        let pinned = || {
            let split = |text: &str, rest: &str| {
                let (folder, number) = text.rsplit_once('@')?;
                Some((Folder::new(format!("{folder}{rest}")), number.parse::<i64>().ok()?))
            };
            let text = path.to_str()?;
            let (head, query) = if is_remote(text) { split_query(text) } else { (text, "") };
            let (folder, number) = split(text, "").or_else(|| split(head, query))?;
            if path.exists() || !folder.is_fileset() {
                return None;
            }
            let generation = u64::try_from(number).ok().or_else(|| {
                let pointer = folder.pointer().ok()?;
                folder.earlier(&pointer.kept, pointer.current, number.unsigned_abs() as usize)
            });
            Some(Self { folder, generation: Some(generation.unwrap_or(0)) })
        };
        pinned().unwrap_or_else(|| Self { folder: Folder::new(path), generation: None })
    }

    /// The same generation of the folder that the path leads to now. See [`Folder::hold`].
    pub fn hold(&self) -> Result<Self, Error> {
        Ok(Self { folder: self.folder.hold()?, generation: self.generation })
    }

    /// The same, ready to be opened, unless no fileset is there. A place that may not be read could
    /// be a plain file too.
    pub fn find(&self) -> Result<Option<Self>, Error> {
        if !self.folder.is_remote() {
            return Ok(self.folder.is_fileset().then(|| self.clone()));
        }
        match self.hold() {
            Err(Error::Io { source, .. }) if source.kind() == ErrorKind::PermissionDenied => {
                Ok(None)
            }
            held => Ok(Some(held?).filter(|held| held.folder.is_fileset())),
        }
    }

    /// The generation that this means now.
    pub fn resolve(&self) -> Result<u64, Error> {
        let pointer = self.folder.pointer()?;
        let generation = self.generation.unwrap_or(pointer.current);
        if !pointer.kept.contains(&generation) && !self.folder.is_spared(&pointer, generation) {
            let path = self.folder.path().to_owned();
            return Err(Error::NoGeneration { path, generation, kept: pointer.kept });
        }
        Ok(generation)
    }
}

/// One generation, which stays whole and readable whatever writers do.
#[derive(Debug, Clone)]
pub struct Snapshot {
    /// Where it came from, for messages.
    pub folder: Folder,
    /// What it holds.
    pub manifest: Arc<Manifest>,
    /// Its layers, oldest first.
    pub layers: Vec<Arc<OpenLayer>>,
    /// For format 1, the files of each layer. `layers` is then empty until their rows are loaded.
    pub format1_files: Vec<Vec<PartitionBytes>>,
}

impl Snapshot {
    /// Opens the current generation, or the one that is pinned. All of it comes from one folder.
    ///
    /// No writer removes a pinned generation while the snapshot, or a clone of it, lives.
    pub fn open(location: &Location) -> Result<Self, Error> {
        Self::open_after(location, None)
    }

    /// As [`Self::open`], but the layers that it shares with an `earlier` one are not mapped again.
    pub fn open_after(location: &Location, earlier: Option<&Self>) -> Result<Self, Error> {
        let mut held = location.hold()?;
        loop {
            let (tried, error) = match held.resolve() {
                Ok(generation) => match Self::open_generation(&held, generation, earlier) {
                    Ok(snapshot) => return Ok(snapshot),
                    Err(error) => (Some(generation), error),
                },
                Err(error) => (None, error),
            };
            // The folder or the generation may have been replaced, and its files removed, meanwhile.
            if !location.folder.is_held() && held.folder.is_switched() {
                held = location.hold()?;
            } else if tried.is_none() || tried == Some(held.resolve()?) {
                return Err(error);
            }
        }
    }

    fn open_generation(
        Location { folder, generation: pinned }: &Location,
        generation: u64,
        earlier: Option<&Self>,
    ) -> Result<Self, Error> {
        // If it has gone, reading its manifest says so.
        let is_pinned = pinned.is_some() && !folder.is_remote();
        let pin = if is_pinned { Pin::take(folder, generation)? } else { None };
        let manifest = Arc::new(folder.manifest(generation)?);
        let shape = manifest.definition.shape();
        // A layer's description has the digest of each of its files.
        let mapped = earlier.filter(|it| it.manifest.definition.shape() == shape);
        let mapped = mapped.map_or(&[][..], |it| &it.layers);
        let map = |layer: &Layer| match mapped.iter().find(|open| open.layer == *layer) {
            Some(open) => Ok(open.clone()),
            None => OpenLayer::map(folder, layer, shape).map(Arc::new),
        };
        let layers = manifest.layers.iter().map(map).collect::<Result<_, _>>()?;
        let old = manifest.format1.iter().flat_map(|_| manifest.files());
        let map_old = |(generation, files): (u64, Vec<(u64, u64)>)| {
            let info =
                |(token, bytes)| PartitionInfo { token, bytes, salt: token, ..Default::default() };
            let files =
                map_files(folder, generation, &Vec::from_iter(files.into_iter().map(info)))?;
            // Its reader cannot ask for what is lacking or damaged.
            PartitionBytes::fetch_afresh(&files).map(|()| files)
        };
        let format1_files = old.map(map_old).collect::<Result<_, _>>()?;
        Ok(Self { folder: folder.let_go(pin), manifest, layers, format1_files })
    }

    /// The size of its partitions.
    pub fn file_bytes(&self) -> u64 {
        self.layers.iter().map(|layer| layer.file_bytes()).sum()
    }

    /// Names the file and the offset of damage found in this snapshot.
    pub fn locate(&self, damage: Damage) -> Error {
        let failures = self.layers.iter().filter_map(|layer| layer.failure());
        if damage == Damage::UNFETCHED
            && let Some((_, error)) = failures.max_by_key(|(at, _)| *at)
        {
            return error;
        }
        let infos = self.manifest.layers.iter().flat_map(|layer| &layer.partitions);
        let salts: Vec<u64> = match &self.manifest.format1 {
            Some(contents) => contents.salts().collect(),
            None => infos.map(|info| info.salt).collect(),
        };
        for ((path, bytes), salt) in self.folder.partition_paths(&self.manifest).zip(salts) {
            let offset = damage.seal.map(|seal| seal.wrapping_sub(salt));
            if let Some(offset) = offset.filter(|&offset| offset < bytes) {
                return Error::damaged(&path, format!("{damage} at byte {offset}"));
            }
        }
        Error::damaged(self.folder.path(), damage)
    }
}
