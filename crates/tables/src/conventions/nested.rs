//! Walks through nested Arrow types.

use arrow_schema::{DataType, Field};
use fileset_values::with_child_fields;

/// The same kind of type, with each direct child's type changed.
pub(crate) fn with_children(
    data_type: &DataType,
    mut change: impl FnMut(&DataType) -> DataType,
) -> DataType {
    match data_type {
        DataType::Dictionary(key, value) => {
            DataType::Dictionary(key.clone(), Box::new(change(value)))
        }
        other => with_child_fields(other, |field| {
            Field::clone(field).with_data_type(change(field.data_type())).into()
        }),
    }
}

/// Whether a type, or one nested in it, passes `test`.
pub(crate) fn holds(data_type: &DataType, test: &dyn Fn(&DataType) -> bool) -> bool {
    let mut found = test(data_type);
    with_children(data_type, |child| {
        found |= holds(child, test);
        child.clone()
    });
    found
}
