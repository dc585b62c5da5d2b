//! What Arrow's own calls leave to the caller: the fields inside a type, and strict defaults.

use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, FieldRef, SchemaRef};

use crate::render::TEXT_FORMAT;

/// A batch that has its number of rows even if it has no columns.
pub fn batch_of(
    schema: SchemaRef,
    columns: Vec<ArrayRef>,
    rows: usize,
) -> Result<RecordBatch, ArrowError> {
    let options = RecordBatchOptions::new().with_row_count(Some(rows));
    RecordBatch::try_new_with_options(schema, columns, &options)
}

/// A cast that fails where Arrow's default would make a null.
pub fn cast_strictly(array: &dyn Array, target: &DataType) -> Result<ArrayRef, ArrowError> {
    cast_with_options(array, target, &CastOptions { safe: false, format_options: TEXT_FORMAT })
}

/// The fields directly inside a type. A dictionary's values have none.
pub fn child_fields(data_type: &DataType) -> Vec<FieldRef> {
    let mut found = Vec::new();
    with_child_fields(data_type, |field| {
        found.push(field.clone());
        field.clone()
    });
    found
}

/// The same kind of type, with each direct child's field changed. A dictionary's values have none.
pub fn with_child_fields(
    data_type: &DataType,
    mut child: impl FnMut(&FieldRef) -> FieldRef,
) -> DataType {
    match data_type {
        DataType::List(item) => DataType::List(child(item)),
        DataType::LargeList(item) => DataType::LargeList(child(item)),
        DataType::ListView(item) => DataType::ListView(child(item)),
        DataType::LargeListView(item) => DataType::LargeListView(child(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(child(item), *size),
        DataType::Map(entries, sorted) => DataType::Map(child(entries), *sorted),
        DataType::RunEndEncoded(ends, values) => {
            DataType::RunEndEncoded(child(ends), child(values))
        }
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(child).collect()),
        DataType::Union(fields, mode) => {
            DataType::Union(fields.iter().map(|(id, field)| (id, child(field))).collect(), *mode)
        }
        other => other.clone(),
    }
}
