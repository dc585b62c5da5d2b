//! The memory that a slice of an array accounts for, leaving out what other slices share.

use arrow_array::cast::AsArray;
use arrow_array::{Array, OffsetSizeTrait, RecordBatch};
use arrow_schema::DataType;

/// What an array takes beside its values, which is most of a batch of few rows.
pub(crate) const ARRAY_BYTES: usize = 256;

pub(crate) fn batch_bytes(batch: &RecordBatch) -> usize {
    batch.columns().iter().map(|column| array_bytes(column)).sum()
}

/// As [`array_bytes`] of one row, which for plain types needs no slice.
pub(crate) fn value_bytes(array: &dyn Array, row: usize) -> usize {
    match array.data_type() {
        DataType::Utf8 => 4 + array.as_string::<i32>().value_length(row) as usize,
        other => other.primitive_width().unwrap_or_else(|| array_bytes(&array.slice(row, 1))),
    }
}

/// Encoded values count as expanded, since writers and lookups expand them.
pub(crate) fn array_bytes(array: &dyn Array) -> usize {
    let rows = array.len();
    let views = |views: &[u128]| views.iter().map(|&view| 16 + view as u32 as usize).sum();
    let expanded = |values: &dyn Array| rows * (4 + array_bytes(values) / values.len().max(1));
    match array.data_type() {
        DataType::Utf8View => views(array.as_string_view().views()),
        DataType::BinaryView => views(array.as_binary_view().views()),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            items_bytes(list.value_offsets(), list.values())
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            items_bytes(list.value_offsets(), list.values())
        }
        DataType::Map(..) => items_bytes(array.as_map().value_offsets(), array.as_map().entries()),
        DataType::FixedSizeList(..) => array_bytes(array.as_fixed_size_list().values()),
        DataType::Struct(_) => {
            array.as_struct().columns().iter().map(|column| array_bytes(column)).sum()
        }
        DataType::Dictionary(..) => expanded(array.as_any_dictionary().values()),
        DataType::ListView(_)
        | DataType::LargeListView(_)
        | DataType::Union(..)
        | DataType::RunEndEncoded(..) => {
            let data = array.to_data();
            let children = data.child_data().iter().cloned().map(arrow_array::make_array);
            children.map(|child| expanded(&child)).sum()
        }
        data_type => match data_type.primitive_width() {
            Some(width) => rows * width,
            None => array.to_data().get_slice_memory_size().unwrap_or(rows),
        },
    }
}

fn items_bytes<O: OffsetSizeTrait>(offsets: &[O], items: &dyn Array) -> usize {
    let (first, last) = (offsets[0].as_usize(), offsets[offsets.len() - 1].as_usize());
    size_of_val(offsets) + array_bytes(&items.slice(first, last - first))
}
