//! Copies of arrays that leave behind what they share with other rows.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, UInt32Array, make_array};
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType};
use arrow_select::dictionary::garbage_collect_any_dictionary;

use crate::conventions::nested::holds;
use crate::size::array_bytes;

/// An array that can be kept for long, since it keeps little else alive.
pub(crate) fn detach(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    if array.get_buffer_memory_size() <= 2 * array_bytes(array) + 256 {
        return Ok(array.clone());
    }
    match array.as_any_dictionary_opt() {
        Some(_) => garbage_collect_any_dictionary(copy_rows(array)?.as_any_dictionary()),
        None => drop_unused_text(copy_rows(array)?.to_data()).map(make_array),
    }
}

/// A slice of views would be written with all the text of the array that it was cut from.
pub(crate) fn compact_views(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    let is_view = |it: &DataType| matches!(it, DataType::Utf8View | DataType::BinaryView);
    if !holds(array.data_type(), &is_view) {
        return Ok(array.clone());
    }
    let own_items = if array.data_type().is_nested() { copy_rows(array)? } else { array.clone() };
    drop_unused_text(own_items.to_data()).map(make_array)
}

fn copy_rows(array: &ArrayRef) -> Result<ArrayRef, ArrowError> {
    arrow_select::take::take(array, &UInt32Array::from_iter_values(0..array.len() as u32), None)
}

fn drop_unused_text(data: ArrayData) -> Result<ArrayData, ArrowError> {
    Ok(match data.data_type() {
        DataType::Utf8View => make_array(data).as_string_view().gc().into_data(),
        DataType::BinaryView => make_array(data).as_binary_view().gc().into_data(),
        DataType::Dictionary(..) => data,
        _ if data.child_data().is_empty() => data,
        _ => {
            let children = data.child_data().iter().cloned().map(drop_unused_text);
            let children = children.collect::<Result<_, _>>()?;
            data.into_builder().child_data(children).build()?
        }
    })
}
