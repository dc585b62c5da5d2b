//! Errors, as a status and a message.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use arrow_schema::ArrowError;
use fileset_foreign::FilesetStatus;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

thread_local! {
    static LAST_MESSAGE: RefCell<CString> = RefCell::default();
}

pub(crate) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub(crate) status: FilesetStatus,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self { status: FilesetStatus::Usage, message: message.into() }
    }

    pub(crate) fn internal(message: impl ToString) -> Self {
        Self { status: FilesetStatus::Internal, message: message.to_string() }
    }

    /// Makes this the thread's last failure.
    pub(crate) fn remember(self) -> FilesetStatus {
        // This fails only while the thread is exiting.
        _ = LAST_MESSAGE.try_with(|last| last.replace(c_string(&self.message)));
        self.status
    }

    pub(crate) fn last_message() -> *const c_char {
        LAST_MESSAGE.try_with(|last| last.borrow().as_ptr()).unwrap_or(c"".as_ptr())
    }
}

impl From<fileset::Error> for Failure {
    fn from(error: fileset::Error) -> Self {
        Self { status: error.kind().into(), message: error.to_string() }
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        fileset::Error::from(error).into()
    }
}
