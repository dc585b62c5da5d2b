//! Conversions left to Arrow's casts: encodings, durations, intervals and nested types.

use arrow_array::{Array, ArrayRef};
use arrow_cast::can_cast_types;
use arrow_schema::DataType;

use super::{first_value, misfit};
use crate::{BadValue, Kind, cast_strictly, value_type};

/// Changes how values are encoded, and not the values.
pub(super) fn recode(array: &ArrayRef, target: &DataType) -> Result<ArrayRef, BadValue> {
    if array.data_type() == target {
        return Ok(array.clone());
    }
    cast_strictly(array, target).map_err(|_| misfit(array, first_value(array), target))
}

pub(super) fn accepts(source: &DataType, target: &DataType) -> bool {
    value_type(source) == target || same_shape(source, target) && can_cast_types(source, target)
}

/// Arrow would also wrap a value in a list, pair struct fields by position, or take a number for
/// a duration. Each of those is a guess.
fn same_shape(source: &DataType, target: &DataType) -> bool {
    use DataType::*;
    let item = |list: &DataType| match list {
        List(item) | LargeList(item) | ListView(item) | LargeListView(item) => Some(item.clone()),
        FixedSizeList(item, _) => Some(item.clone()),
        _ => None,
    };
    let (source, target) = (value_type(source), value_type(target));
    match (source, target) {
        (Null, _) | (Duration(_), Duration(_)) | (Interval(_), Interval(_)) => true,
        (Struct(from), Struct(to)) => {
            from.len() == to.len()
                && to.iter().all(|to| {
                    from.find(to.name())
                        .is_some_and(|(_, from)| same_shape(from.data_type(), to.data_type()))
                })
        }
        (Map(from, _), Map(to, _)) => match (from.data_type(), to.data_type()) {
            (Struct(from), Struct(to)) => {
                from.iter().zip(to).all(|(from, to)| same_shape(from.data_type(), to.data_type()))
            }
            _ => false,
        },
        _ if let (Some(from), Some(to)) = (item(source), item(target)) => {
            same_shape(from.data_type(), to.data_type())
        }
        _ => source == target || Kind::of(target).reads(Kind::of(source)),
    }
}

/// Casts, and proves that nothing was lost by casting back.
pub(super) fn convert(array: &ArrayRef, target: &DataType) -> Result<ArrayRef, BadValue> {
    let round_trip = |array: &ArrayRef| {
        let cast = cast_strictly(array, target).ok()?;
        let back = cast_strictly(&cast, array.data_type());
        // Nothing casts back to a list of nulls, and nothing in one can be lost.
        let is_one_way = !can_cast_types(target, array.data_type()) && holds_only_nulls(array);
        (is_one_way || back.is_ok_and(|back| &back == array)).then_some(cast)
    };
    let array = &recode(array, value_type(array.data_type()))?;
    round_trip(array).ok_or_else(|| {
        let alone = |row: usize| {
            arrow_select::take::take(array, &arrow_array::UInt64Array::from(vec![row as u64]), None)
        };
        let row =
            (0..array.len()).find(|&row| alone(row).is_ok_and(|it| round_trip(&it).is_none()));
        misfit(array, row.unwrap_or_else(|| first_value(array)), target)
    })
}

fn holds_only_nulls(array: &dyn Array) -> bool {
    let data = array.to_data();
    match data.child_data() {
        [] => *data.data_type() == DataType::Null,
        children => {
            children.iter().all(|it| holds_only_nulls(&arrow_array::make_array(it.clone())))
        }
    }
}
