//! Files and folders, alike on a disk, in a store and inside an archive.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::local::LocalFile;
use super::source::Medium;
use crate::path::shown_path;
use crate::{Error, limits};

/// A file as it was listed.
pub(crate) trait Content: Send + Sync {
    /// `None` if it can be read only once.
    fn bytes(&self) -> Option<u64>;

    fn modified(&self) -> Option<SystemTime>;

    /// Differs whenever the bytes under its name do. `None` if nothing would tell.
    fn version(&self) -> Option<String>;

    /// `memory_bytes` is all that the reader may hold.
    fn open(&self, memory_bytes: usize) -> io::Result<Arc<dyn Medium>>;

    /// Whether opening it only starts to fetch it, so that it pays to do so early.
    fn opens_ahead(&self) -> bool {
        false
    }

    /// What a Delta table's log says of the file.
    #[cfg(feature = "delta")]
    fn logged(&self) -> Option<&crate::typed::delta::Logged> {
        None
    }
}

#[derive(Clone)]
pub(crate) struct Node {
    /// For an object, its URL without secrets.
    pub(crate) path: PathBuf,
    pub(crate) kind: Kind,
}

#[derive(Clone)]
pub(crate) enum Kind {
    LocalFolder,
    /// A folder that has been listed to its full depth.
    Listed(Arc<BTreeMap<OsString, Node>>),
    File(Arc<dyn Content>),
}

impl Node {
    pub(crate) fn local(path: PathBuf) -> io::Result<Self> {
        let kind = match fs::metadata(&path)? {
            metadata if metadata.is_dir() => Kind::LocalFolder,
            metadata => Kind::File(Arc::new(LocalFile::new(path.clone(), &metadata))),
        };
        Ok(Self { path, kind })
    }

    /// A folder with nothing in it yet.
    pub(super) fn folder(path: PathBuf) -> Self {
        Self { path, kind: Kind::Listed(Arc::default()) }
    }

    /// Adds what lies at `key` below a listed folder.
    pub(super) fn add(&mut self, key: &str, kind: Kind) -> Result<(), Error> {
        // The tree is built and walked by recursion.
        if key.matches('/').count() > limits::FOLDER_DEPTH {
            return Err(Error::input(shown_path(&self.path), "its folders are nested too deeply"));
        }
        self.insert(key, kind);
        Ok(())
    }

    /// A folder displaces a file of its name, which in a store is only a marker.
    fn insert(&mut self, key: &str, kind: Kind) {
        if !matches!(self.kind, Kind::Listed(_)) {
            self.kind = Kind::Listed(Arc::default());
        }
        let Kind::Listed(children) = &mut self.kind else { return };
        let (name, rest) = key.split_once('/').unwrap_or((key, ""));
        if matches!(name, "" | ".") && !rest.is_empty() {
            return self.insert(rest, kind);
        }
        let (path, child) = (self.path.join(name), Arc::make_mut(children).entry(name.into()));
        match rest.is_empty() {
            true => drop(child.or_insert(Self { path, kind })),
            false => child.or_insert_with(|| Self::folder(path)).insert(rest, kind),
        }
    }

    pub(crate) fn content(&self) -> Option<&Arc<dyn Content>> {
        match &self.kind {
            Kind::File(content) => Some(content),
            _ => None,
        }
    }

    /// What a folder holds, in order.
    pub(super) fn names(&self) -> io::Result<Vec<OsString>> {
        match &self.kind {
            Kind::LocalFolder => {
                let names = fs::read_dir(&self.path)?.map(|entry| Ok(entry?.file_name()));
                let mut names = names.collect::<io::Result<Vec<_>>>()?;
                names.sort();
                Ok(names)
            }
            Kind::Listed(children) => Ok(children.keys().cloned().collect()),
            Kind::File(_) => Ok(Vec::new()),
        }
    }

    pub(super) fn child(&self, name: impl AsRef<OsStr>) -> io::Result<Self> {
        match &self.kind {
            Kind::Listed(children) => {
                children.get(name.as_ref()).cloned().ok_or(io::ErrorKind::NotFound.into())
            }
            _ => Self::local(self.path.join(name.as_ref())),
        }
    }

    pub(super) fn subfolder(&self, name: &str) -> Option<Self> {
        self.child(name).ok().filter(|child| child.content().is_none())
    }
}
