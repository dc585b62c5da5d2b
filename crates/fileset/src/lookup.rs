//! The description of a lookup, before anything is opened.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fileset_common::{Address, LookupOptions};
use fileset_fallback::Source;

use crate::fileset::Fileset;

/// What a lookup looks in.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Reference {
    /// A fileset that is open.
    Fileset(Fileset),
    /// A fileset, or else a plain file or a folder of them, which is loaded for this stage alone.
    Path(PathBuf),
    /// A database, which is asked for every key.
    Database(Address),
}

impl From<Fileset> for Reference {
    fn from(fileset: Fileset) -> Self {
        Self::Fileset(fileset)
    }
}

/// A path, or a database URL.
impl From<&Path> for Reference {
    fn from(path: &Path) -> Self {
        Address::of_path(path).map_or_else(|| Self::Path(path.to_owned()), Self::Database)
    }
}

/// A path, or a database URL.
impl From<&str> for Reference {
    fn from(path: &str) -> Self {
        Path::new(path).into()
    }
}

/// The description of one lookup of a [`Stage`](crate::Stage).
#[derive(Clone)]
pub struct Lookup {
    /// What it looks in.
    pub reference: Reference,
    /// How.
    pub options: LookupOptions,
    pub(crate) source: Option<Arc<dyn Source>>,
    /// What a relative `sqlite:` path is relative to.
    pub(crate) base: Option<PathBuf>,
}

impl Lookup {
    /// Describes a lookup. Nothing is opened yet.
    pub fn new(reference: impl Into<Reference>, options: LookupOptions) -> Self {
        Self { reference: reference.into(), options, source: None, base: None }
    }

    /// Asks a source of your own for the keys that the reference lacks.
    pub fn with_fallback(self, source: Arc<dyn Source>) -> Self {
        Self { source: Some(source), ..self }
    }
}

impl fmt::Debug for Lookup {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = out.debug_struct("Lookup");
        out.field("reference", &self.reference)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
