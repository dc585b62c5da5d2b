//! The exported calls. Their doc comments become the header's.
//!
//! Each trusts its caller to keep to the rules at the top of the header, and to nothing else.

#![expect(unsafe_code, reason = "these are foreign calls")]

mod change;
mod pointers;
mod rows;
mod stage;

use std::ffi::{CString, c_char};

use fileset_foreign::FilesetStatus;

use crate::failure::{Failure, Result};

/// Runs the body of a call, and keeps its error or panic for `fileset_error`.
#[inline]
fn guard(body: impl FnOnce() -> Result<()>) -> FilesetStatus {
    let Err(failure) = fileset_foreign::catch(body).unwrap_or_else(|it| Err(Failure::internal(it)))
    else {
        return FilesetStatus::Ok;
    };
    failure.remember()
}

/// The message of this thread's last failed call, or "". It lasts until the thread's next failure.
#[unsafe(no_mangle)]
pub(crate) extern "C" fn fileset_error() -> *const c_char {
    Failure::last_message()
}

/// The library's release, such as "0.1.0".
#[unsafe(no_mangle)]
pub(crate) extern "C" fn fileset_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Frees JSON that a call gave. NULL does nothing.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_free(json: *mut c_char) {
    if !json.is_null() {
        // SAFETY: it came from `CString::into_raw`.
        drop(unsafe { CString::from_raw(json) });
    }
}
