//! C's arguments and results. By the header's rules, each pointer is null or valid for the call.

use std::ffi::{CStr, c_char};
use std::path::Path;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use fileset::Table;
use serde::Serialize;

use crate::failure::{Failure, Result, c_string};

pub(super) fn required<T>(argument: Option<T>, name: &str) -> Result<T> {
    argument.ok_or_else(|| Failure::usage(format!("{name} is NULL")))
}

pub(super) fn utf8<'a>(bytes: Option<&'a [u8]>, name: &str) -> Result<Option<&'a str>> {
    let text = bytes.map(str::from_utf8).transpose();
    text.map_err(|_| Failure::usage(format!("{name} is not UTF-8")))
}

/// A string that ends with NUL, or NULL.
#[repr(transparent)]
pub(crate) struct FilesetString(*const c_char);

impl FilesetString {
    pub(super) fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: by the header's rules.
        (!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }.to_bytes())
    }

    pub(super) fn text(&self, name: &str) -> Result<Option<&str>> {
        utf8(self.bytes(), name)
    }

    pub(super) fn options(&self) -> Result<Option<&str>> {
        self.text("options")
    }

    pub(super) fn path(&self, name: &str) -> Result<&Path> {
        let path = fileset_platform::path_of_bytes(required(self.bytes(), name)?);
        path.ok_or_else(|| Failure::usage(format!("{name} is not UTF-8")))
    }

    pub(super) fn table(&self) -> Option<Table> {
        let bytes = self.bytes()?;
        let shown = String::from_utf8_lossy(bytes);
        Some(fileset_platform::path_of_bytes(bytes).unwrap_or(Path::new(&*shown)).into())
    }
}

/// # Safety
/// `first` is null or points to `count` items.
pub(super) unsafe fn array<'a, T>(first: *const T, count: usize) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    required((!first.is_null()).then_some(()), "the array")?;
    // SAFETY: by this function's contract.
    Ok(unsafe { std::slice::from_raw_parts(first, count) })
}

/// Where a call puts one of its results.
pub(super) struct Out<T>(*mut T);

impl<T> Out<T> {
    /// Puts `blank` there at once, so that a failed call leaves nothing to free.
    ///
    /// # Safety
    /// `place` is null, or may be written for as long as this lives.
    pub(super) unsafe fn new(place: *mut T, blank: T) -> Self {
        let out = Self(place);
        out.set(|| blank);
        out
    }

    pub(super) fn required(self, name: &str) -> Result<Self> {
        required((!self.0.is_null()).then_some(self), name)
    }

    /// Makes the value only if the caller wants it.
    pub(super) fn set(&self, make: impl FnOnce() -> T) {
        if !self.0.is_null() {
            // SAFETY: by the contract of `new`.
            unsafe { self.0.write(make()) }
        }
    }
}

impl<T> Out<*mut T> {
    /// # Safety
    /// As for [`Self::new`].
    pub(super) unsafe fn pointer(place: *mut *mut T) -> Self {
        // SAFETY: by this function's contract.
        unsafe { Self::new(place, std::ptr::null_mut()) }
    }

    pub(super) fn set_handle(&self, handle: T) {
        self.set(|| Box::into_raw(Box::new(handle)));
    }
}

impl Out<*mut c_char> {
    pub(super) fn set_json(&self, report: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(report).map_err(Failure::internal)?;
        self.set(|| c_string(&json).into_raw());
        Ok(())
    }
}

/// Takes over a caller's stream, which is left released, as the C stream interface has it.
///
/// # Safety
/// `stream` is null or points to a stream.
pub(super) unsafe fn take(stream: *mut FFI_ArrowArrayStream) -> Option<FFI_ArrowArrayStream> {
    // SAFETY: by this function's contract.
    (!stream.is_null()).then(|| unsafe { FFI_ArrowArrayStream::from_raw(stream) })
}

pub(super) fn import(stream: FFI_ArrowArrayStream) -> Result<Table> {
    Ok(Table::Arrow(fileset_foreign::import(stream)?))
}
