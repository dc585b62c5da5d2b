//! Failures, in words that hold no secret.

use std::io;

use fileset_values::printable;
use object_store::client::{HttpError, HttpErrorKind};

/// A result with this crate's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// The URL or a setting is wrong, or the place cannot do what was asked.
    Usage,
    /// There is no such object.
    NotFound,
    /// The server refused.
    Denied,
    /// The object is no longer the version that was being read.
    Changed,
    /// Another writer came first.
    Conflict,
    /// The request failed, however often it was tried.
    Failed,
}

/// What could not be done, and why.
#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot {action} {url}: {}", fault.cause)]
pub struct Error {
    action: &'static str,
    url: String,
    fault: Fault,
}

fn names_bucket(cause: &str) -> bool {
    cause.contains("NoSuchBucket") || cause.contains("ContainerNotFound")
}

impl Error {
    /// What kind of thing went wrong.
    pub fn kind(&self) -> Kind {
        self.fault.kind
    }

    /// Whether there is no such object, in a bucket that is there.
    pub fn is_absence(&self) -> bool {
        self.kind() == Kind::NotFound && !names_bucket(self.cause())
    }

    /// The object's URL, without secrets.
    pub fn url(&self) -> &str {
        &self.url
    }

    pub(crate) fn with_remark(mut self, remark: String) -> Self {
        self.fault.cause = format!("{}; {remark}", self.fault.cause);
        self
    }

    /// Why, without the action and the URL.
    pub fn cause(&self) -> &str {
        &self.fault.cause
    }
}

/// Shows the cause alone, as the system's own errors do.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind() {
            Kind::Usage => io::ErrorKind::InvalidInput,
            Kind::NotFound => io::ErrorKind::NotFound,
            Kind::Denied => io::ErrorKind::PermissionDenied,
            Kind::Changed | Kind::Conflict | Kind::Failed => io::ErrorKind::Other,
        };
        Self::new(kind, error.fault.cause)
    }
}

/// The failure of one request.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{cause}")]
pub(crate) struct Fault {
    pub(crate) kind: Kind,
    pub(crate) cause: String,
    /// Whether the same request may yet succeed.
    pub(crate) may_pass: bool,
}

impl Fault {
    pub(crate) fn new(kind: Kind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into(), may_pass: false }
    }

    pub(crate) fn passing(cause: impl Into<String>) -> Self {
        Self { may_pass: true, ..Self::new(Kind::Failed, cause) }
    }

    pub(crate) fn changed() -> Self {
        Self::new(Kind::Changed, "it changed while it was being read")
    }

    pub(crate) fn of(self, action: &'static str, url: impl ToString) -> Error {
        Error { action, url: url.to_string(), fault: self }
    }

    /// Only the innermost error is told, as those around it quote the request's URL.
    pub(crate) fn innermost(error: &(dyn std::error::Error + 'static)) -> Self {
        let chain = || std::iter::successors(Some(error), |error| error.source());
        if let Some(own) = chain().find_map(|error| error.downcast_ref::<Self>()) {
            return own.clone();
        }
        let cause = chain().last().unwrap_or(error).to_string();
        let cause = cause.trim_start_matches("Server returned non-2xx status code: ");
        let cause = printable(cause.trim_end_matches([':', ' '])).to_string();
        let transport = chain().find_map(|error| error.downcast_ref::<HttpError>());
        let is_lasting = cause.contains("certificate") || cause.contains("redirect");
        match transport.map(HttpError::kind) {
            Some(HttpErrorKind::InvalidRequest) | None => Self::new(Kind::Failed, cause),
            Some(_) if is_lasting => Self::new(Kind::Failed, cause),
            Some(_) => Self::passing(cause),
        }
    }
}

impl From<HttpError> for Fault {
    fn from(error: HttpError) -> Self {
        Self::innermost(&error)
    }
}

impl From<object_store::Error> for Fault {
    fn from(error: object_store::Error) -> Self {
        use object_store::Error::*;
        let fault = Self::innermost(&error);
        let kind = match error {
            NotFound { .. } if !names_bucket(&fault.cause) => {
                return Self::new(Kind::NotFound, "there is no such object");
            }
            NotFound { .. } => Kind::NotFound,
            PermissionDenied { .. } | Unauthenticated { .. } => Kind::Denied,
            AlreadyExists { .. } | Precondition { .. } => Kind::Conflict,
            _ if fault.cause.starts_with("403") => Kind::Denied,
            _ if fault.cause.starts_with("404") => Kind::NotFound,
            _ => fault.kind,
        };
        Self { kind, ..fault }
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        Self::new(Kind::Failed, error.to_string())
    }
}
