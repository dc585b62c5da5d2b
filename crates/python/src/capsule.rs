//! Arrow's PyCapsule interface.

#![expect(unsafe_code, reason = "a capsule holds a pointer to a C struct")]

use std::ffi::CStr;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, RecordBatch, RecordBatchReader, StructArray};
use arrow_schema::Schema;
use fileset_foreign::Batches;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::batch::Batch;
use crate::errors::OrRaise;

const STREAM: &CStr = c"arrow_array_stream";

pub(crate) type Capsule<'py> = Bound<'py, PyCapsule>;

/// Takes the stream of an object that has `__arrow_c_stream__`.
pub(crate) fn import(table: &Bound<'_, PyAny>) -> PyResult<Batches> {
    let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let pointer = capsule.pointer_checked(Some(STREAM))?;
    // SAFETY: a capsule of this name holds an ArrowArrayStream, which its consumer may move out.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(pointer.as_ptr().cast()) };
    table.py().detach(|| fileset_foreign::import(stream)).or_raise()
}

/// Reads such a stream into one batch.
pub(crate) fn import_whole(table: &Bound<'_, PyAny>) -> PyResult<RecordBatch> {
    let batches = import(table)?;
    let read = || Batch::new(batches.schema(), batches.collect::<Result<_, _>>()?).whole();
    table.py().detach(read).or_raise()
}

pub(crate) fn of_stream(
    py: Python<'_>,
    batches: impl RecordBatchReader + Send + 'static,
) -> PyResult<Capsule<'_>> {
    PyCapsule::new_with_value(py, fileset_foreign::export(batches), STREAM)
}

pub(crate) fn of_schema<'py>(py: Python<'py>, schema: &Schema) -> PyResult<Capsule<'py>> {
    PyCapsule::new_with_value(py, FFI_ArrowSchema::try_from(schema).or_raise()?, c"arrow_schema")
}

pub(crate) fn of_batch(py: Python<'_>, batch: RecordBatch) -> PyResult<Capsule<'_>> {
    let array = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
    PyCapsule::new_with_value(py, array, c"arrow_array")
}
