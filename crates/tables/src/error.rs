use std::io;

use arrow_schema::ArrowError;
use fileset_values::{NameError, printable};

/// Why a table could not be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An option's value, or options that do not go together.
    #[error("{0}")]
    Usage(String),
    /// The system or a decompressor refused a read.
    #[error("cannot read {name}: {cause}")]
    Read {
        /// The file.
        name: String,
        /// The refusal.
        cause: io::Error,
    },
    /// The system refused a write.
    #[error("cannot write {name}: {cause}")]
    Write {
        /// The file.
        name: String,
        /// The refusal.
        cause: io::Error,
    },
    /// Input that is malformed, ambiguous or past a limit.
    #[error("{place}: {reason}")]
    Input {
        /// The file, and the line or row where known.
        place: String,
        /// What is wrong, and what would resolve it.
        reason: String,
    },
    /// Input that holds nothing, not even a header.
    #[error("{name}: the input is empty")]
    Empty {
        /// The file, or the first of them.
        name: String,
    },
    /// A column that was asked for is not there.
    #[error("{place}: {cause}")]
    Column {
        /// The file.
        place: String,
        /// The name, and the names on offer.
        cause: NameError,
    },
    /// Values that the output's format cannot hold.
    #[error("{0}")]
    Unwritable(String),
    /// The caller's own stream of Arrow batches failed.
    #[error("cannot read {name}: {cause}")]
    Stream {
        /// The stream's name.
        name: String,
        /// Its error, unchanged.
        cause: ArrowError,
    },
    /// Arrays could not be put together.
    #[error("{}", printable(&.0.to_string()))]
    Arrow(#[from] ArrowError),
}

impl Error {
    /// Whether the output's reader has gone away, as `head` does.
    pub fn is_closed_pipe(&self) -> bool {
        matches!(self, Self::Write { cause, .. } if cause.kind() == io::ErrorKind::BrokenPipe)
    }

    /// Whether reading ended because it was asked to stop.
    pub fn is_stop(&self) -> bool {
        matches!(self, Self::Read { cause, .. } if cause.kind() == io::ErrorKind::Interrupted)
    }

    pub(crate) fn input(place: impl Into<String>, reason: impl Into<String>) -> Self {
        Self::Input { place: place.into(), reason: reason.into() }
    }
}
