//! One generation, mapped. Opening takes no lock and needs no write access.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use fileset_format::{Damage, Layer, Manifest, Partition, partition_of};

use crate::{Error, Folder, PartitionBytes};

/// A fileset, and perhaps one of its generations: `FILESET` or `FILESET@GENERATION`.
#[derive(Debug, Clone)]
pub struct Location {
    /// The fileset.
    pub folder: Folder,
    /// The generation that is pinned, if any.
    pub generation: Option<u64>,
}

impl Location {
    /// A path that exists is taken as it is, even if it ends in `@` and digits.
    pub fn parse(path: &Path) -> Self {
        let pinned = || {
            let (folder, generation) = path.to_str()?.rsplit_once('@')?;
            Some(Self { folder: Folder::new(folder), generation: Some(generation.parse().ok()?) })
        };
        let pinned = pinned().filter(|pinned| !path.exists() && pinned.folder.is_fileset());
        pinned.unwrap_or_else(|| Self { folder: Folder::new(path), generation: None })
    }

    /// The same generation of the folder that the path leads to now. See [`Folder::hold`].
    pub fn hold(&self) -> Result<Self, Error> {
        Ok(Self { folder: self.folder.hold()?, generation: self.generation })
    }

    /// The generation that this means now.
    pub fn resolve(&self) -> Result<u64, Error> {
        let pointer = self.folder.pointer()?;
        let generation = self.generation.unwrap_or(pointer.current);
        if !pointer.kept.contains(&generation) {
            let path = self.folder.path().to_owned();
            return Err(Error::NoGeneration { path, generation, kept: pointer.kept });
        }
        Ok(generation)
    }
}

/// A layer with its partitions' bytes.
#[derive(Debug)]
pub struct OpenLayer {
    /// What the manifest says of it.
    pub layer: Layer,
    /// One for each partition, of the size that the manifest gives.
    pub bytes: Vec<PartitionBytes>,
}

impl OpenLayer {
    /// Maps a layer's files.
    pub fn map(folder: &Folder, layer: &Layer) -> Result<Self, Error> {
        let map = |(path, expected): (PathBuf, u64)| {
            let file = folder.open(&path).map_err(Error::reading(&path))?;
            let bytes = PartitionBytes::map(&file).map_err(Error::io("map", &path))?;
            match bytes.len() as u64 {
                found if found == expected => Ok(bytes),
                found => {
                    Err(Error::damaged(&path, format!("it has {found} bytes, not {expected}")))
                }
            }
        };
        let sizes = layer.partitions.iter().map(|info| info.file_bytes());
        let bytes = folder.partition_paths(layer).zip(sizes).map(map).collect::<Result<_, _>>()?;
        Ok(Self { layer: layer.clone(), bytes })
    }

    /// A view of one partition.
    #[inline]
    pub fn partition(&self, number: usize) -> Partition<'_> {
        let bits = self.layer.partition_bits();
        Partition::new(&self.bytes[number], &self.layer.partitions[number], bits)
    }

    /// A view of the partition that holds a hash.
    #[inline]
    pub fn partition_for(&self, hash: u64) -> Partition<'_> {
        self.partition(partition_of(hash, self.layer.partition_bits()))
    }

    /// The size of its files.
    pub fn file_bytes(&self) -> u64 {
        self.layer.total(|info| info.file_bytes())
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
}

impl Snapshot {
    /// Opens the current generation, or the one that is pinned. All of it comes from one folder.
    pub fn open(location: &Location) -> Result<Self, Error> {
        let mut held = location.hold()?;
        loop {
            let (tried, error) = match held.resolve() {
                Ok(generation) => match Self::open_generation(&held.folder, generation) {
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

    fn open_generation(folder: &Folder, generation: u64) -> Result<Self, Error> {
        let manifest = Arc::new(folder.manifest(generation)?);
        let map = |layer| OpenLayer::map(folder, layer).map(Arc::new);
        let layers = manifest.layers.iter().map(map).collect::<Result<_, _>>()?;
        // Holding the folder would cost a descriptor for each open fileset.
        Ok(Self { folder: Folder::new(folder.path()), manifest, layers })
    }

    /// The size of its partitions.
    pub fn file_bytes(&self) -> u64 {
        self.layers.iter().map(|layer| layer.file_bytes()).sum()
    }

    /// Names the file and the offset of damage found in this snapshot.
    pub fn locate(&self, damage: Damage) -> Error {
        for layer in self.layers.iter().map(|open| &open.layer) {
            for (path, info) in self.folder.partition_paths(layer).zip(&layer.partitions) {
                let offset = damage.seal.map(|seal| seal.wrapping_sub(info.salt));
                if let Some(offset) = offset.filter(|&offset| offset < info.file_bytes()) {
                    return Error::damaged(&path, format!("{damage} at byte {offset}"));
                }
            }
        }
        Error::damaged(self.folder.path(), damage)
    }
}
