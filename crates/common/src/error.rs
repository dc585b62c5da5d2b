//! The one error type.

use std::fmt;

use arrow_schema::ArrowError;
use fileset_values::{BadValue, NameError, SpecError, printable};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option's value, or a column name, is wrong.
    Usage,
    /// A table cannot be read, or its values cannot be written in the format asked for.
    Table,
    /// The operating system refused something.
    Io,
    /// The output's reader has gone away.
    ClosedPipe,
    /// There is no fileset, or no such generation, at the path.
    NotFound,
    /// A fileset's bytes are not as they were written.
    Damaged,
    /// A later release wrote the fileset.
    Version,
    /// Another writer has the fileset, or in an object store has published first.
    Locked,
    /// The database failed, for good.
    Database,
    /// Two rows have one key, or cover one point.
    DuplicateKey,
    /// A value cannot be read as its type.
    BadValue,
    /// A key missed, under `on_miss = fail`.
    Miss,
    /// A limit on rows, shrinkage, age or misses was passed.
    Guard,
    /// [`Monitor::cancel`](crate::Monitor::cancel) was called.
    Cancelled,
    /// A fault in this crate.
    Internal,
}

impl ErrorKind {
    /// Whether the data broke a rule, as against the job being unable to run.
    pub fn is_broken_rule(self) -> bool {
        matches!(self, Self::DuplicateKey | Self::BadValue | Self::Miss | Self::Guard)
    }
}

/// A failure, with a message for the user.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    cause: Option<Box<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    #[cold]
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), cause: None }
    }

    #[doc(hidden)]
    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    #[doc(hidden)]
    pub fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "cancelled")
    }

    /// `place` is the file and line, or the like.
    #[doc(hidden)]
    pub fn bad_value(place: &str, column: &str, value: &BadValue) -> Self {
        Self::new(ErrorKind::BadValue, format!("{place}, column {}: {value}", quoted(column)))
    }

    fn wrap(kind: ErrorKind, cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { kind, message: cause.to_string(), cause: Some(Box::new(cause)) }
    }

    /// Puts what was being done before the message.
    #[doc(hidden)]
    pub fn within(mut self, context: impl fmt::Display) -> Self {
        self.message = format!("{context}: {}", self.message);
        self
    }

    /// Puts what would help after the message.
    #[doc(hidden)]
    pub fn with_hint(mut self, hint: &str) -> Self {
        self.message = format!("{}; {hint}", self.message);
        self
    }

    /// Whether a table held nothing, not even a header.
    #[doc(hidden)]
    pub fn is_empty_table(&self) -> bool {
        let cause = self.cause.as_ref().and_then(|cause| cause.downcast_ref());
        matches!(cause, Some(fileset_tables::Error::Empty { .. }))
    }

    /// What kind of thing went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

/// The refusal of a build that cannot read or write files.
pub fn needs_files() -> Error {
    Error::usage("reading and writing files needs the cargo feature `files`")
}

/// Users' text, for a message.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", printable(text))
}

impl fmt::Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause.as_deref().map(|cause| cause as _)
    }
}

impl From<SpecError> for Error {
    fn from(error: SpecError) -> Self {
        Self::usage(error.0)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        let closed = error.kind() == std::io::ErrorKind::BrokenPipe;
        Self::wrap(if closed { ErrorKind::ClosedPipe } else { ErrorKind::Io }, error)
    }
}

impl From<NameError> for Error {
    fn from(error: NameError) -> Self {
        Self::usage(error.to_string())
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::ExternalError(cause) => match cause.downcast::<Self>() {
                Ok(own) => *own,
                Err(cause) => match cause.downcast::<fileset_fallback::Error>() {
                    Ok(database) => (*database).into(),
                    Err(cause) => Self::wrap(ErrorKind::Table, ArrowError::ExternalError(cause)),
                },
            },
            other => Self::wrap(ErrorKind::Table, other),
        }
    }
}

impl From<Error> for ArrowError {
    fn from(error: Error) -> Self {
        Self::ExternalError(Box::new(error))
    }
}

impl From<fileset_tables::Error> for Error {
    fn from(error: fileset_tables::Error) -> Self {
        use fileset_tables::Error::*;
        let kind = match error {
            _ if error.is_closed_pipe() => ErrorKind::ClosedPipe,
            Stream { name, cause } => {
                return Self::from(cause).within(format!("cannot read {name}"));
            }
            Usage(_) | Column { .. } => ErrorKind::Usage,
            Read { .. } | Write { .. } => ErrorKind::Io,
            _ => ErrorKind::Table,
        };
        Self::wrap(kind, error)
    }
}

impl From<fileset_store::Error> for Error {
    fn from(error: fileset_store::Error) -> Self {
        use fileset_store::Error::*;
        let kind = match &error {
            Io { action: "open", source, .. } if source.kind() == std::io::ErrorKind::NotFound => {
                ErrorKind::NotFound
            }
            Io { .. } => ErrorKind::Io,
            NotAFileset(_) | NoGeneration { .. } | NothingEarlier(_) => ErrorKind::NotFound,
            Occupied(_) | Usage(_) => ErrorKind::Usage,
            Locked(_) | Overtaken(_) => ErrorKind::Locked,
            Damaged { .. } => ErrorKind::Damaged,
            Version(..) => ErrorKind::Version,
        };
        Self::wrap(kind, error)
    }
}

impl From<fileset_build::Error> for Error {
    fn from(error: fileset_build::Error) -> Self {
        use fileset_build::Error::*;
        let kind = match error {
            Spill(_) | Write(_) => ErrorKind::Io,
            Damage(_) => ErrorKind::Damaged,
            Incomparable(_) => ErrorKind::BadValue,
            Overlapping | Crowded => ErrorKind::Table,
            Cancelled => ErrorKind::Cancelled,
        };
        Self::wrap(kind, error)
    }
}

impl From<fileset_fallback::Error> for Error {
    fn from(error: fileset_fallback::Error) -> Self {
        use fileset_fallback::Error::*;
        match error {
            // A rule that the fetched rows broke is that rule's fault, not the database's.
            Assemble(ref cause) if let Some(own) = cause.downcast_ref::<Self>() => {
                Self::new(own.kind, own.message.clone())
            }
            Source(cause) => {
                let message = format!("the fallback failed: {cause}");
                Self { kind: ErrorKind::Database, message, cause: Some(cause) }
            }
            other => Self::wrap(ErrorKind::Database, other),
        }
    }
}
