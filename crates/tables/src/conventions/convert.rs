//! Values as Parquet stores them and as Arrow means them. One that would change is an error.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, FixedSizeBinaryArray, Int64Array, PrimitiveArray, make_array};
use arrow_cast::cast;
use arrow_schema::{ArrowError, DataType, Field, IntervalUnit, TimeUnit};
use fileset_values::{
    NANOS_PER_SECOND, SECONDS_PER_DAY, child_fields, printable, ticks_per_second, timestamp_ticks,
    with_child_fields,
};

use super::calendar::{Calendars, rebase_day};
use super::nested::{holds, with_children};

type Converted = Result<ArrayRef, ArrowError>;

/// The type of a column's run ends, where the stored Arrow schema gives its plain type. Other
/// readers do not take run-end encoding there.
const RUN_ENDS_KEY: &str = "PARQUET:run_ends";
const NANOS_PER_MILLI: i64 = 1_000_000;

fn unfit(reason: &str) -> ArrowError {
    ArrowError::ComputeError(reason.to_owned())
}

/// Why a conversion failed, as printable text.
pub(crate) fn reason(error: ArrowError) -> String {
    match error {
        ArrowError::ComputeError(reason) => printable(&reason),
        other => printable(&other.to_string()),
    }
}

/// The field with plain values in place of runs, at any depth.
pub(crate) fn without_runs(field: &Field) -> Field {
    let DataType::RunEndEncoded(ends, values) = field.data_type() else {
        let data_type = with_child_fields(field.data_type(), |child| without_runs(child).into());
        return field.clone().with_data_type(data_type);
    };
    let is_nullable = field.is_nullable() || values.is_nullable();
    let mut plain =
        field.clone().with_data_type(values.data_type().clone()).with_nullable(is_nullable);
    if !plain.data_type().is_nested() {
        plain.metadata_mut().insert(RUN_ENDS_KEY, ends.data_type().to_string());
    }
    without_runs(&plain)
}

/// Undoes [`without_runs`] for one field.
pub(crate) fn with_runs(mut field: Field) -> Field {
    let ends = field.metadata_mut().remove(RUN_ENDS_KEY).and_then(|it| it.parse().ok());
    let Some(ends) = ends.filter(DataType::is_run_ends_type) else { return field };
    let values = Field::new("values", field.data_type().clone(), true);
    field.with_data_type(DataType::RunEndEncoded(
        Field::new("run_ends", ends, false).into(),
        values.into(),
    ))
}

/// Parquet's times start at milliseconds, and its dates count days. The library would write the
/// others as bare integers, and does not write every interval. Spark wants its months bare.
pub(crate) fn stored_type(data_type: &DataType, is_sparks: bool) -> DataType {
    match data_type {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone.clone())
        }
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Date64 => DataType::Date32,
        DataType::Interval(IntervalUnit::YearMonth) if is_sparks => DataType::Int32,
        DataType::Interval(_) => DataType::FixedSizeBinary(12),
        other => with_children(other, |child| stored_type(child, is_sparks)),
    }
}

pub(crate) fn to_stored(array: &ArrayRef, stored: &DataType) -> Converted {
    retype(array, stored, &|_| false, &|array, stored| match (array.data_type(), stored) {
        (DataType::Interval(_), DataType::FixedSizeBinary(_)) => pack_intervals(array),
        _ => change_unit(array, stored),
    })
}

pub(crate) fn from_stored(array: &ArrayRef, target: &DataType, calendars: &Calendars) -> Converted {
    use DataType::*;
    let is_legacy =
        |it: &DataType| calendars.is_legacy && matches!(it, Date32 | Timestamp(_, Some(_)));
    retype(array, target, &is_legacy, &|array, target| match (array.data_type(), target) {
        (FixedSizeBinary(_), &Interval(unit)) => unpack_intervals(array, unit),
        (FixedSizeBinary(_), &Timestamp(unit, _)) => {
            relabel(&unpack_int96(array, unit, calendars)?, target)
        }
        (Date32, _) if calendars.is_legacy => {
            let days = array.as_primitive::<Date32Type>();
            change_unit(
                &(Arc::new(days.unary::<_, Date32Type>(|day| rebase_day(day.into()) as i32)) as _),
                target,
            )
        }
        (stored @ &Timestamp(unit, _), _) if is_legacy(stored) => {
            let per_second = ticks_per_second(unit);
            let ticks = Int64Array::new(
                timestamp_ticks(array, unit).to_vec().into(),
                array.nulls().cloned(),
            );
            let ticks = ticks.try_unary::<_, Int64Type, _>(|tick| {
                let second = calendars.rebase_second(tick.div_euclid(per_second))?;
                join_ticks(second, tick.rem_euclid(per_second), per_second)
            })?;
            change_unit(&relabel(&ticks, stored)?, target)
        }
        _ => change_unit(array, target),
    })
}

/// Gives an array the type `target`, which is nested in the same way but for runs. `leaf` converts
/// the plain arrays whose type differs, or passes `is_due`.
fn retype(
    array: &ArrayRef,
    target: &DataType,
    is_due: &dyn Fn(&DataType) -> bool,
    leaf: &dyn Fn(&ArrayRef, &DataType) -> Converted,
) -> Converted {
    let inner = |array: &ArrayRef, target: &DataType| retype(array, target, is_due, leaf);
    let targets = match (array.data_type(), target) {
        (same, _) if same == target && !holds(same, is_due) => return Ok(array.clone()),
        (DataType::RunEndEncoded(_, values), _) => {
            return inner(&cast(array, values.data_type())?, target);
        }
        (_, DataType::RunEndEncoded(_, values)) => {
            return cast(&inner(array, values.data_type())?, target);
        }
        (DataType::Dictionary(..), DataType::Dictionary(_, values)) => vec![(**values).clone()],
        (DataType::Dictionary(_, values), _) => return inner(&cast(array, values)?, target),
        _ => child_fields(target).iter().map(|child| child.data_type().clone()).collect(),
    };
    if targets.is_empty() {
        return leaf(array, target);
    }
    let data = array.to_data();
    let children = data.child_data().iter().zip(&targets);
    let children = children.map(|(child, it)| Ok(inner(&make_array(child.clone()), it)?.to_data()));
    let children = children.collect::<Result<_, ArrowError>>()?;
    Ok(make_array(data.into_builder().data_type(target.clone()).child_data(children).build()?))
}

fn relabel(array: &dyn Array, target: &DataType) -> Converted {
    Ok(make_array(array.to_data().into_builder().data_type(target.clone()).build()?))
}

/// Between types that count the same thing. Infinity stays infinite.
fn change_unit(array: &ArrayRef, target: &DataType) -> Converted {
    use DataType::*;
    let per_day = |data_type: &DataType| match *data_type {
        Timestamp(unit, _) | Time32(unit) => SECONDS_PER_DAY * ticks_per_second(unit),
        Date64 => SECONDS_PER_DAY * 1000,
        _ => 1,
    };
    let counter = |data_type: &DataType| match data_type.primitive_width() {
        Some(4) => (Int32, i64::from(i32::MAX)),
        _ => (Int64, i64::MAX),
    };
    let (from, to) = (per_day(array.data_type()), per_day(target));
    if from == to {
        return relabel(array, target);
    }
    let ((old_type, old_most), (new_type, new_most)) =
        (counter(array.data_type()), counter(target));
    let counts = cast(&relabel(array, &old_type)?, &Int64)?;
    let counts = counts.as_primitive::<Int64Type>().try_unary::<_, Int64Type, _>(|count| {
        let changed = match count {
            _ if count >= old_most || count <= -old_most => Some(count.signum() * new_most),
            _ if to > from => count.checked_mul(to / from),
            _ => (count % (from / to) == 0).then(|| count / (from / to)),
        };
        changed
            .filter(|it| (-new_most..=new_most).contains(it))
            .ok_or_else(|| unfit("a value would change"))
    })?;
    relabel(&cast(&counts, &new_type)?, target)
}

fn join_ticks(second: i64, fraction: i64, per_second: i64) -> Result<i64, ArrowError> {
    let ticks = i128::from(second) * i128::from(per_second) + i128::from(fraction);
    ticks.try_into().map_err(|_| {
        unfit("it has both nanoseconds and years outside 1677 to 2262, and no type holds both")
    })
}

/// Reads each value of twelve bytes as three words.
fn unpack<T: ArrowPrimitiveType>(
    array: &dyn Array,
    read: impl Fn([u32; 3]) -> Result<T::Native, ArrowError>,
) -> Result<PrimitiveArray<T>, ArrowError> {
    let values = array.as_fixed_size_binary().iter().map(|bytes| {
        let words =
            |bytes: &[u8]| std::array::from_fn(|at| u32::from_le_bytes(bytes.as_chunks().0[at]));
        bytes.map_or(Ok(T::default_value()), |bytes| read(words(bytes)))
    });
    Ok(PrimitiveArray::new(values.collect::<Result<Vec<_>, _>>()?.into(), array.nulls().cloned()))
}

/// The nanoseconds of the day, then the Julian day.
fn unpack_int96(
    array: &dyn Array,
    unit: TimeUnit,
    calendars: &Calendars,
) -> Result<Int64Array, ArrowError> {
    const JULIAN_DAY_OF_1970: i64 = 2_440_588;
    let per_second = ticks_per_second(unit);
    let tick_nanos = NANOS_PER_SECOND / per_second;
    unpack(array, |[low, high, day]| {
        let (day, nanos) = (i64::from(day as i32), i64::from(high) << 32 | i64::from(low));
        let mut second =
            (day - JULIAN_DAY_OF_1970) * SECONDS_PER_DAY + nanos.div_euclid(NANOS_PER_SECOND);
        if calendars.is_int96_legacy {
            second = calendars.rebase_second(second)?;
        }
        if nanos % tick_nanos != 0 {
            return Err(unfit("a time has more digits than its writer's type holds"));
        }
        join_ticks(second, nanos.rem_euclid(NANOS_PER_SECOND) / tick_nanos, per_second)
    })
}

/// Months, days and milliseconds. They have no sign, but some writers store one all the same.
fn unpack_intervals(array: &dyn Array, unit: IntervalUnit) -> Converted {
    Ok(match unit {
        IntervalUnit::YearMonth => {
            Arc::new(unpack::<IntervalYearMonthType>(array, |[months, ..]| Ok(months as i32))?)
        }
        IntervalUnit::DayTime => {
            Arc::new(unpack::<IntervalDayTimeType>(array, |[_, days, millis]| {
                Ok(IntervalDayTime::new(days as i32, millis as i32))
            })?)
        }
        IntervalUnit::MonthDayNano => {
            Arc::new(unpack::<IntervalMonthDayNanoType>(array, |[months, days, millis]| {
                let nanos = i64::from(millis) * NANOS_PER_MILLI;
                Ok(IntervalMonthDayNano::new(months as i32, days as i32, nanos))
            })?)
        }
    })
}

fn pack_intervals(array: &ArrayRef) -> Converted {
    let whole = cast(array, &DataType::Interval(IntervalUnit::MonthDayNano))?;
    let mut bytes = Vec::with_capacity(12 * array.len());
    for interval in whole.as_primitive::<IntervalMonthDayNanoType>() {
        let IntervalMonthDayNano { months, days, nanoseconds } = interval.unwrap_or_default();
        for part in [months.into(), days.into(), nanoseconds / NANOS_PER_MILLI] {
            let part = u32::try_from(part).ok().filter(|_| nanoseconds % NANOS_PER_MILLI == 0);
            let reason = "its intervals have no sign, and whole milliseconds below 2^32";
            bytes.extend(part.ok_or_else(|| unfit(reason))?.to_le_bytes());
        }
    }
    Ok(Arc::new(FixedSizeBinaryArray::try_new(12, bytes.into(), array.nulls().cloned())?))
}
