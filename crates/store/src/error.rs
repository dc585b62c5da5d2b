use std::io;
use std::path::{Path, PathBuf};

use fileset_format::OpenError;

/// What can go wrong with a fileset's files.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The operating system refused.
    #[error("cannot {action} {path:?}: {source}")]
    Io {
        /// What was being done.
        action: &'static str,
        /// To what.
        path: PathBuf,
        /// The refusal.
        source: io::Error,
    },
    /// The path holds no fileset.
    #[error("{0:?} is not a fileset; make one with `fileset build`")]
    NotAFileset(PathBuf),
    /// A build's output is in use for something else.
    #[error("{0:?} exists and is neither a fileset nor an empty folder; give another -o")]
    Occupied(PathBuf),
    /// Another writer has the lock.
    #[error("another process is writing {0:?}; try again when it has finished, or give --wait")]
    Locked(PathBuf),
    /// In a store, another writer has published since this one began.
    #[error("another writer has changed {0:?} meanwhile, so nothing was published; try again")]
    Overtaken(PathBuf),
    /// A URL or a setting is wrong.
    #[error("{0}")]
    Usage(String),
    /// A file is not as it was written.
    #[error("{path:?}: {problem}; rebuild the fileset, or roll it back")]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// A later release wrote the fileset.
    #[error("cannot open {0:?}: {1}")]
    Version(PathBuf, OpenError),
    /// The generation is not kept.
    #[error("{path:?} has no {}; it keeps {kept:?} (see --keep)", named(*generation))]
    NoGeneration {
        /// The fileset.
        path: PathBuf,
        /// What was asked for.
        generation: u64,
        /// What there is.
        kept: Vec<u64>,
    },
    /// There is nothing to roll back to.
    #[error("{0:?} keeps no generation before its current one (see --keep)")]
    NothingEarlier(PathBuf),
}

/// Numbers start at 1, and 0 stands for a generation so far back that none is kept.
fn named(generation: u64) -> String {
    match generation {
        0 => "generation that far back".into(),
        _ => format!("generation {generation}"),
    }
}

impl Error {
    /// Wraps an I/O error with what was being done, and to what.
    pub fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, path: path.to_owned(), source }
    }

    pub(crate) fn damaged(path: &Path, problem: impl ToString) -> Self {
        Self::Damaged { path: path.to_owned(), problem: problem.to_string() }
    }

    /// For a file that the pointer leads to, absence is damage.
    pub(crate) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| match source.kind() {
            io::ErrorKind::NotFound => Self::damaged(path, "the file is missing"),
            _ => Self::io("read", path)(source),
        }
    }

    pub(crate) fn parsing(path: &Path) -> impl FnOnce(OpenError) -> Self {
        move |error| match error {
            OpenError::Damage(damage) => Self::damaged(path, damage),
            OpenError::Version(_) => Self::Version(path.to_owned(), error),
        }
    }
}
