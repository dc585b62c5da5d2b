//! What the bindings for other languages share: options as JSON, a cursor, and Arrow streams.
//!
//! Arrow's own import trusts every buffer, and its export lets a panic abort the process.

pub mod cursor;
mod incoming;
pub mod options;
mod stand_in;
mod status;
mod texts;

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{Array, RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;
pub use status::FilesetStatus;
pub use texts::{Texts, display_cell};

/// Batches that may be read on any thread.
pub type Batches = Box<dyn RecordBatchReader + Send>;

/// Runs `work`, and gives a panic's message as an error.
pub fn catch<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let owned = panic.downcast_ref::<String>().map(String::as_str);
        let message = owned.or(panic.downcast_ref::<&str>().copied());
        format!("internal error: {}", message.unwrap_or("a panic"))
    })
}

/// Reads a foreign stream, and validates each batch in full.
pub fn import(stream: FFI_ArrowArrayStream) -> Result<Batches, ArrowError> {
    let mut incoming = catch(|| incoming::Incoming::new(stream)).map_err(invalid)??;
    let schema = incoming.schema.clone();
    let batches = std::iter::from_fn(move || incoming.read().transpose());
    let batches = until_error(batches.map(|batch| batch.and_then(validate)));
    Ok(Box::new(RecordBatchIterator::new(batches, schema)))
}

/// Checks a foreign batch's offsets, dictionary keys and UTF-8.
pub fn validate(batch: RecordBatch) -> Result<RecordBatch, ArrowError> {
    for (field, column) in batch.schema_ref().fields().iter().zip(batch.columns()) {
        let check = column.to_data().validate_full();
        check
            .map_err(|error| invalid(format!("column {:?} is malformed: {error}", field.name())))?;
    }
    Ok(batch)
}

/// Gives batches to foreign code.
pub fn export(reader: impl RecordBatchReader + Send + 'static) -> FFI_ArrowArrayStream {
    let schema = reader.schema();
    // Arrow panics at a message that is not a C string.
    let batches = until_error(reader).map(|batch| match batch {
        Err(error) if error.to_string().contains('\0') => {
            Err(invalid(error.to_string().replace('\0', "\\0")))
        }
        other => other,
    });
    FFI_ArrowArrayStream::new(Box::new(RecordBatchIterator::new(batches, schema)))
}

fn invalid(message: String) -> ArrowError {
    ArrowError::CDataInterface(message)
}

/// Turns a panic into an error. After an error, every call fails: the C stream interface allows no
/// further read, and an end of stream would pass the rows so far for the whole.
fn until_error(
    mut batches: impl Iterator<Item = Result<RecordBatch, ArrowError>>,
) -> impl Iterator<Item = Result<RecordBatch, ArrowError>> {
    let mut failure: Option<String> = None;
    std::iter::from_fn(move || {
        if let Some(message) = &failure {
            return Some(Err(invalid(message.clone())));
        }
        let next = catch(|| batches.next()).unwrap_or_else(|panic| Some(Err(invalid(panic))))?;
        Some(next.inspect_err(|error| failure = Some(error.to_string())))
    })
}

#[cfg(test)]
mod tests {
    use arrow_array::record_batch;

    use super::*;

    /// A panic that reached the C callback would abort the test process.
    #[test]
    fn a_panic_in_an_exported_stream_is_an_error_from_then_on() {
        let batch = record_batch!(("id", Int64, [7])).unwrap();
        let (schema, mut batches) = (batch.schema(), Some(batch.clone()));
        let panicking = std::iter::repeat_with(move || Ok(batches.take().expect("no more\0")));
        let mut read = import(export(RecordBatchIterator::new(panicking, schema))).unwrap();
        assert_eq!(read.next().unwrap().unwrap(), batch);
        for _ in 0..2 {
            let error = read.next().unwrap().unwrap_err().to_string();
            assert!(error.contains("internal error: no more"), "{error}");
        }
    }
}
