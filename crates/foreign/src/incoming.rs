//! Reads a C stream.
//!
//! Arrow's own reader would serve, but for one thing: Polars gives an array of nulls a buffer,
//! and that reader refuses it.

#![expect(unsafe_code, reason = "it calls and reads Arrow's C structs")]

use std::ffi::{CStr, c_int};

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type};
use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, StructArray};
use arrow_schema::{ArrowError, DataType, Schema, SchemaRef};
use fileset_values::batch_of;

use crate::invalid;
use crate::stand_in::without_null_buffers;

pub(crate) struct Incoming {
    stream: FFI_ArrowArrayStream,
    layout: FFI_ArrowSchema,
    pub(crate) schema: SchemaRef,
}

impl Incoming {
    pub(crate) fn new(mut stream: FFI_ArrowArrayStream) -> Result<Self, ArrowError> {
        let get_schema = stream.release().and(stream.get_schema());
        let get_schema = get_schema.ok_or_else(|| invalid("the stream has been read".into()))?;
        let mut layout = FFI_ArrowSchema::empty();
        // SAFETY: the stream is not released, and `layout` is an empty struct to fill.
        let status = unsafe { get_schema(&raw mut stream, &raw mut layout) };
        check(&mut stream, status)?;
        Ok(Self { schema: Schema::try_from(&layout)?.into(), stream, layout })
    }

    pub(crate) fn read(&mut self) -> Result<Option<RecordBatch>, ArrowError> {
        let get_next = self.stream.get_next().ok_or_else(|| invalid("get_next is null".into()))?;
        let mut array = FFI_ArrowArray::empty();
        // SAFETY: the stream is not released, and `array` is an empty struct to fill.
        let status = unsafe { get_next(&raw mut self.stream, &raw mut array) };
        check(&mut self.stream, status)?;
        if array.is_released() {
            return Ok(None);
        }
        // SAFETY: the producer filled `array`, which is now ours, as its schema describes.
        let data = unsafe {
            let array = without_null_buffers(array, &self.layout);
            from_ffi_and_data_type(array, DataType::Struct(self.schema.fields().clone()))?
        };
        let rows = data.len();
        batch_of(self.schema.clone(), StructArray::from(data).into_parts().1, rows).map(Some)
    }
}

fn check(stream: &mut FFI_ArrowArrayStream, status: c_int) -> Result<(), ArrowError> {
    if status == 0 {
        return Ok(());
    }
    // SAFETY: the last call failed, so the message is null or a C string that lasts until the next.
    let message = stream.get_last_error().and_then(|get| unsafe {
        let message = get(stream);
        (!message.is_null()).then(|| CStr::from_ptr(message).to_string_lossy().into_owned())
    });
    Err(invalid(message.unwrap_or_else(|| format!("the stream failed with code {status}"))))
}
