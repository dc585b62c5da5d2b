//! Whole columns as points, where the type leaves nothing to decide for each row.

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int32Type, Int64Type};
use arrow_array::{Array, StringArrayType};
use arrow_schema::{DataType, TimeUnit};
use fileset_values::{
    INFINITE_DAYS, Moment, NANOS_PER_SECOND, SECONDS_PER_DAY, Zone, ticks_per_second,
    timestamp_ticks,
};

use super::Point;
use super::numbers::{date_point, integer_point, linear_point};
use crate::{KeyPart, KeyType};

/// Adds the points of a typed column, if each is exact and needs only scaling.
pub(super) fn scale(part: &KeyPart, column: &dyn Array, points: &mut Vec<Option<Point>>) -> bool {
    match (part.key_type, column.data_type()) {
        (KeyType::Int, DataType::Int64) => {
            fill(column, column.as_primitive::<Int64Type>().values(), points, integer_point);
        }
        (KeyType::Int, DataType::Int32) => {
            let values = column.as_primitive::<Int32Type>().values();
            fill(column, values, points, |value| integer_point(value.into()));
        }
        (KeyType::Date, DataType::Date32) => {
            let values = column.as_primitive::<Date32Type>().values();
            fill(column, values, points, |days| date_point(i64::from(days).max(-INFINITE_DAYS)));
        }
        (KeyType::Timestamp, DataType::Date32) if !part.zoned => {
            fill(column, column.as_primitive::<Date32Type>().values(), points, |days| {
                linear_point(Moment::midnight(i64::from(days).max(-INFINITE_DAYS)).total_nanos())
            });
        }
        (KeyType::Timestamp, DataType::Timestamp(unit, zone)) if zone.is_some() == part.zoned => {
            let nanos = i128::from(NANOS_PER_SECOND / ticks_per_second(*unit));
            fill(column, timestamp_ticks(column, *unit), points, |ticks| {
                linear_point(match Moment::are_ticks_infinite(ticks) {
                    true => Moment::infinity(ticks < 0, Zone::Naive).total_nanos(),
                    false => i128::from(ticks) * nanos,
                })
            });
        }
        _ => return false,
    }
    true
}

/// Adds the points of the dates on which timestamps fall, with no offset.
pub(super) fn dates(column: &dyn Array, unit: TimeUnit, points: &mut Vec<Option<Point>>) {
    /// A constant unit turns the division into a multiplication.
    fn point<const PER_SECOND: i64>(ticks: i64) -> Point {
        date_point(match Moment::are_ticks_infinite(ticks) {
            true => ticks.signum() * INFINITE_DAYS,
            false => ticks.div_euclid(PER_SECOND * SECONDS_PER_DAY),
        })
    }
    let ticks = timestamp_ticks(column, unit);
    match unit {
        TimeUnit::Second => fill(column, ticks, points, point::<1>),
        TimeUnit::Millisecond => fill(column, ticks, points, point::<1_000>),
        TimeUnit::Microsecond => fill(column, ticks, points, point::<1_000_000>),
        TimeUnit::Nanosecond => fill(column, ticks, points, point::<1_000_000_000>),
    }
}

fn fill<T: Copy>(
    column: &dyn Array,
    values: &[T],
    points: &mut Vec<Option<Point>>,
    point: impl Fn(T) -> Point,
) {
    points.extend(values.iter().map(|&value| Some(point(value))));
    if let Some(nulls) = column.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| points[row] = None);
    }
}

/// Adds a point for each row: that of `plain`, if the row is text that it reads, or else `general`'s.
pub(crate) fn read_texts(
    column: &dyn Array,
    points: &mut Vec<Option<Point>>,
    plain: impl Fn(&[u8]) -> Option<Point>,
    general: &mut dyn FnMut(usize) -> Option<Point>,
) {
    fn read<'a>(
        texts: impl StringArrayType<'a>,
        points: &mut Vec<Option<Point>>,
        plain: impl Fn(&[u8]) -> Option<Point>,
        general: &mut dyn FnMut(usize) -> Option<Point>,
    ) {
        points.extend((0..texts.len()).map(|row| {
            let text = texts.is_valid(row).then(|| texts.value(row))?;
            plain(text.as_bytes()).or_else(|| general(row))
        }));
    }
    match column.data_type() {
        DataType::Utf8 => read(column.as_string::<i32>(), points, plain, general),
        DataType::LargeUtf8 => read(column.as_string::<i64>(), points, plain, general),
        DataType::Utf8View => read(column.as_string_view(), points, plain, general),
        _ => points.extend((0..column.len()).map(general)),
    }
}
