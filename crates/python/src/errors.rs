//! Errors as Python's exceptions, and options and reports as JSON.

use std::error::Error as _;

use arrow_schema::ArrowError;
use fileset::Options;
use pyo3::prelude::*;

/// The exception for an `ErrorKind` of this name.
pub(crate) fn exception(kind: &str, message: impl Into<String>) -> PyErr {
    Python::attach(|py| {
        let errors = py.import("fileset._errors");
        let made = errors.and_then(|errors| errors.call_method1("of_kind", (kind, message.into())));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

/// Gives a result's error as an exception.
pub(crate) trait OrRaise<T> {
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for fileset::Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| {
            // What a callable raised goes on as it is.
            let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
            match causes.find_map(|cause| cause.downcast_ref::<PyErr>()) {
                Some(raised) => Python::attach(|py| raised.clone_ref(py)),
                None => exception(&format!("{:?}", error.kind()), error.to_string()),
            }
        })
    }
}

impl<T> OrRaise<T> for Result<T, ArrowError> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(fileset::Error::from).or_raise()
    }
}

pub(crate) fn options<T: Options>(json: &str) -> PyResult<T> {
    fileset_foreign::options::parse(Some(json)).or_raise()
}

pub(crate) fn to_json(report: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(report).map_err(|error| exception("Internal", error.to_string()))
}
