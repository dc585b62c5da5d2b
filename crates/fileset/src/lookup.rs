//! The description of a lookup, before anything is opened.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fileset_common::{Address, Alternative, Error, LookupOptions, Options, Result, shown};
use fileset_fallback::Source;

use crate::fileset::Fileset;

/// What a lookup looks in.
#[derive(Clone)]
#[non_exhaustive]
pub enum Reference {
    /// A fileset that is open.
    Fileset(Fileset),
    /// A fileset, or else a plain file or a folder of them, which is loaded for this stage alone.
    Path(PathBuf),
    /// A database, which is asked for every key.
    Database(Address),
}

impl fmt::Debug for Reference {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fileset(fileset) => fileset.fmt(out),
            Self::Path(path) => out.debug_tuple("Path").field(&shown(path)).finish(),
            Self::Database(address) => out.debug_tuple("Database").field(address).finish(),
        }
    }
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
    /// The job file that describes it, if one does.
    pub(crate) job_file: Option<PathBuf>,
}

impl Lookup {
    /// Describes a lookup. Nothing is opened yet.
    pub fn new(reference: impl Into<Reference>, options: LookupOptions) -> Self {
        Self { reference: reference.into(), options, source: None, job_file: None }
    }

    pub(crate) fn in_job(
        job_file: Option<&Path>,
        reference: &Path,
        options: LookupOptions,
    ) -> Self {
        let mut lookup =
            Self { job_file: job_file.map(Path::to_owned), ..Self::new(reference, options) };
        if let (Reference::Path(path), Some(base)) = (&lookup.reference, lookup.base()) {
            lookup.reference = Reference::Path(fileset_values::resolve(base, path));
        }
        lookup
    }

    /// What its paths are relative to, unless that is the working folder.
    pub(crate) fn base(&self) -> Option<&Path> {
        self.job_file.as_deref()?.parent()
    }

    /// Its alternatives, with what they inherit.
    pub(crate) fn alternatives(&self) -> Result<Vec<Self>> {
        /// These speak of the lookup as a whole.
        const NOT_ITS_OWN: [&str; 11] = [
            "default",
            "source_column",
            "on_miss",
            "on_hit",
            "mint",
            "otherwise",
            "rejects",
            "max_miss_rate",
            "name",
            "save_fetched",
            "batch_wait",
        ];
        let own = &self.options;
        let inherit = |(Alternative { reference, options }, number): (&Alternative, usize)| {
            if let Some(name) =
                options.given().iter().find(|name| NOT_ITS_OWN.contains(&name.as_str()))
            {
                return Err(Error::usage(format!(
                    "otherwise {number}: {name} belongs to the lookup itself"
                )));
            }
            let options = LookupOptions {
                lets: [&own.lets[..], &options.lets].concat(),
                on_hit: own.on_hit,
                reload: own.reload || options.reload,
                ..options.clone()
            };
            Ok(Self::in_job(self.job_file.as_deref(), reference, options))
        };
        own.otherwise.iter().zip(1..).map(inherit).collect()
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
