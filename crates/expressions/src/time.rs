//! Dates and timestamps. A zoned value is on the clock of `--timezone`, or else of its own zone.

use std::fmt::{self, Display, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{ArrowPrimitiveType, Date32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, Int64Array, PrimitiveArray, TimestampMicrosecondArray};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{ArrowError, DataType, TimeUnit};
use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Offset, TimeZone, Utc};
use fileset_values::{
    Cells, Kind, Misread, Moment, NANOS_PER_SECOND, SECONDS_PER_DAY, Scalar, SpecError, Spelling,
    Zone, civil, parse_plain_date, parse_plain_timestamp, printable, timestamp_ticks, value_type,
};

use crate::cast::describe;
use crate::expression::{Arguments, Expression};
use crate::functions::{Bound, Context};
use crate::text::texts;

pub(crate) const NAIVE: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

pub(crate) fn zoned(zone: Option<&str>) -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some(zone.unwrap_or("UTC").into()))
}

fn out_of_range() -> Misread {
    Misread::unfit("is outside the calendar")
}

/// The seconds by which the moment's clock is ahead of UTC.
#[inline]
fn offset(moment: &Moment, spelling: &Spelling) -> Result<i64, Misread> {
    Ok(match spelling.zone_of(moment) {
        Zone::Offset(offset) if !moment.is_infinite() => offset.into(),
        Zone::Named(zone) if !moment.is_infinite() => {
            zone.offset_from_utc_datetime(&civil(moment.seconds)?).fix().local_minus_utc().into()
        }
        _ => 0,
    })
}

#[inline]
fn micros(seconds: i64, nanos: u32) -> Result<i64, Misread> {
    let micros = i128::from(seconds) * 1_000_000 + i128::from(nanos / 1000);
    micros.try_into().map_err(|_| out_of_range())
}

/// A column of `data_type`, from the number that `read` gives for each value that is not blank.
#[inline]
fn numbers(
    arguments: &mut Arguments,
    data_type: &DataType,
    read: impl Fn(Scalar<'_>) -> Result<i64, Misread>,
) -> Result<ArrayRef, ArrowError> {
    let (cells, mut nulls) =
        (Cells::new(&arguments.arrays[0]), NullBufferBuilder::new(arguments.rows));
    let numbers = (0..arguments.rows).map(|row| {
        let fail = |misread: Misread| arguments.faults.push(misread.at(row, cells.get(row)));
        let number = cells.get(row).present().and_then(|value| read(value).map_err(fail).ok());
        nulls.append(number.is_some());
        number.unwrap_or(0)
    });
    arrow_cast::cast(&Int64Array::new(numbers.collect(), nulls.finish()), data_type)
}

/// The unit, if a type's counts are those of its clock, so that days and hours are found by division.
fn plain_unit(data_type: &DataType, spelling: &Spelling) -> Option<TimeUnit> {
    let DataType::Timestamp(unit, zone) = data_type else { return None };
    spelling.has_no_offset(zone.as_deref()).then_some(*unit)
}

/// The divisor is a constant, which makes division a multiplication.
fn days<const PER_DAY: i64>(ticks: &[i64]) -> Option<Vec<i32>> {
    let mut all_fit = true;
    let days = ticks.iter().map(|&ticks| {
        let days = ticks.div_euclid(PER_DAY);
        all_fit &= i64::from(days as i32) == days && !Moment::are_ticks_infinite(ticks);
        days as i32
    });
    Some(days.collect()).filter(|_| all_fit)
}

fn plain_dates(array: &ArrayRef, spelling: &Spelling) -> Option<ArrayRef> {
    let unit = plain_unit(array.data_type(), spelling)?;
    let days = match unit {
        TimeUnit::Second => days::<SECONDS_PER_DAY>,
        TimeUnit::Millisecond => days::<{ SECONDS_PER_DAY * 1_000 }>,
        TimeUnit::Microsecond => days::<{ SECONDS_PER_DAY * 1_000_000 }>,
        TimeUnit::Nanosecond => days::<{ SECONDS_PER_DAY * NANOS_PER_SECOND }>,
    }(timestamp_ticks(array, unit))?;
    Some(Arc::new(PrimitiveArray::<Date32Type>::new(days.into(), array.nulls().cloned())))
}

/// The `number` of each clock time, if all are text in the usual spelling, with no zone to change.
fn plain_texts<T: ArrowPrimitiveType>(
    array: &ArrayRef,
    spelling: &Spelling,
    number: impl Fn(i64, u32) -> T::Native,
) -> Option<ArrayRef> {
    let texts = array.as_string_opt::<i32>().filter(|_| !spelling.has_date_format())?;
    let (has_zone, mut numbers) = (spelling.timezone().is_some(), Vec::with_capacity(texts.len()));
    for text in texts {
        let text = text.map_or(&b"1970-01-01"[..], str::as_bytes);
        numbers.push(match parse_plain_timestamp(text) {
            Some(moment) if moment.is_zoned() && has_zone => return None,
            Some(moment) => number(moment.seconds, moment.nanos),
            None => number(parse_plain_date(text)? * SECONDS_PER_DAY, 0),
        });
    }
    Some(Arc::new(PrimitiveArray::<T>::new(numbers.into(), texts.nulls().cloned())))
}

/// A column as `target`, if that leaves nothing to decide for each row.
fn plain(array: &ArrayRef, target: &DataType, spelling: &Spelling) -> Option<ArrayRef> {
    match *target {
        DataType::Date32 => plain_dates(array, spelling).or_else(|| {
            plain_texts::<Date32Type>(array, spelling, |seconds, _| {
                seconds.div_euclid(SECONDS_PER_DAY) as i32
            })
        }),
        DataType::Timestamp(TimeUnit::Microsecond, None) => {
            plain_texts::<TimestampMicrosecondType>(array, spelling, |seconds, nanos| {
                seconds * 1_000_000 + i64::from(nanos / 1000)
            })
        }
        _ => None,
    }
}

/// To a date, a time of day or a timestamp.
pub(crate) fn cast(value: Expression, target: &DataType, spelling: &Spelling) -> Bound {
    let (own, spelling) = (target.clone(), spelling.clone());
    Expression::strict(vec![value], target.clone(), move |arguments| match &own {
        _ if let Some(column) = plain(&arguments.arrays[0], &own, &spelling) => Ok(column),
        DataType::Date32 => numbers(arguments, &own, |value| {
            let days = spelling.date(value)?.0;
            i32::try_from(days).map(i64::from).map_err(|_| out_of_range())
        }),
        DataType::Timestamp(_, Some(_)) => numbers(arguments, &own, |value| {
            let moment = spelling.timestamp(value, true)?;
            micros(moment.seconds, moment.nanos)
        }),
        _ => numbers(arguments, &own, |value| {
            let moment = spelling.moment(value)?;
            let clock = moment.seconds + offset(&moment, &spelling)?;
            micros(
                if own == NAIVE { clock } else { clock.rem_euclid(SECONDS_PER_DAY) },
                moment.nanos,
            )
        }),
    })
}

/// Leaves out the zeros that end a fraction of a second.
pub(crate) fn write_shortest(time: impl Display, out: &mut String) -> fmt::Result {
    write!(out, "{time}")?;
    if out.contains('.') {
        out.truncate(out.trim_end_matches('0').len());
    }
    Ok(())
}

pub(crate) fn write_timestamp(
    moment: Moment,
    spelling: &Spelling,
    out: &mut String,
) -> fmt::Result {
    let offset = offset(&moment, spelling).unwrap_or(0);
    let Ok(clock) = civil(moment.seconds.saturating_add(offset)) else {
        return write!(out, "{moment}");
    };
    write_shortest(clock + chrono::TimeDelta::nanoseconds(moment.nanos.into()), out)?;
    let (sign, minutes) = (if offset < 0 { '-' } else { '+' }, offset.abs() / 60);
    match minutes % 60 {
        _ if !moment.is_zoned() => Ok(()),
        0 => write!(out, "{sign}{:02}", minutes / 60),
        rest => write!(out, "{sign}{:02}:{rest:02}", minutes / 60),
    }
}

#[derive(Clone, Copy)]
enum Part {
    Micros(i64),
    Week,
    Months(i32),
}

const DAY_MICROS: i64 = SECONDS_PER_DAY * 1_000_000;

const PARTS: [(&str, Part); 13] = [
    ("microsecond", Part::Micros(1)),
    ("millisecond", Part::Micros(1000)),
    ("second", Part::Micros(1_000_000)),
    ("minute", Part::Micros(60_000_000)),
    ("hour", Part::Micros(3_600_000_000)),
    ("day", Part::Micros(DAY_MICROS)),
    ("week", Part::Week),
    ("month", Part::Months(1)),
    ("quarter", Part::Months(3)),
    ("year", Part::Months(12)),
    ("decade", Part::Months(120)),
    ("century", Part::Months(1200)),
    ("millennium", Part::Months(12_000)),
];

impl Part {
    /// The start of the part in which a clock time lies. Both are in microseconds.
    #[inline]
    fn start(self, clock: i64) -> Result<i64, Misread> {
        /// 1970 began on a Thursday.
        const SINCE_MONDAY: i64 = 3;
        let days = clock.div_euclid(DAY_MICROS);
        let start = match self {
            Self::Micros(size) => clock.checked_sub(clock.rem_euclid(size)),
            Self::Week => (days - (days + SINCE_MONDAY).rem_euclid(7)).checked_mul(DAY_MICROS),
            Self::Months(size) => {
                let date = civil(days * SECONDS_PER_DAY)?;
                let months = date.year() * 12 + date.month0() as i32;
                let months = months - months.rem_euclid(size);
                NaiveDate::from_ymd_opt(months.div_euclid(12), months.rem_euclid(12) as u32 + 1, 1)
                    .map(|date| date.and_time(NaiveTime::MIN).and_utc().timestamp_micros())
            }
        };
        start.ok_or_else(out_of_range)
    }

    fn truncate(self, moment: Moment, spelling: &Spelling) -> Result<i64, Misread> {
        if moment.is_infinite() {
            return micros(moment.seconds, moment.nanos);
        }
        let mut offset = offset(&moment, spelling)?;
        let start = self.start(micros(moment.seconds + offset, moment.nanos)?)?;
        // The clocks may have changed since that midnight.
        if let Zone::Named(zone) = spelling.zone_of(&moment)
            && !matches!(self, Self::Micros(..DAY_MICROS))
        {
            let midnight = start / 1_000_000;
            let then = zone.offset_from_local_datetime(&civil(midnight)?).latest();
            let eve = zone.offset_from_utc_datetime(&civil(midnight - SECONDS_PER_DAY)?);
            offset = then.unwrap_or(eve).fix().local_minus_utc().into();
        }
        start.checked_sub(offset * 1_000_000).ok_or_else(out_of_range)
    }
}

pub(crate) fn date_trunc(mut arguments: Vec<Expression>, context: &Context) -> Bound {
    let (value, spelling) = (arguments.remove(1), context.spelling.clone());
    let name = arguments[0].value().map(|name| texts(name)(0).to_lowercase()).unwrap_or_default();
    let Some(&(_, part)) =
        PARTS.iter().find(|(it, _)| *it == name.strip_suffix('s').unwrap_or(&name))
    else {
        let (name, parts) = (printable(&name), PARTS.map(|(name, _)| name).join("', '"));
        return Err(SpecError(format!("the part is one of '{parts}', not '{name}'")));
    };
    let kind = Kind::of(value.data_type());
    let data_type = match value_type(value.data_type()) {
        DataType::Timestamp(_, Some(own)) => zoned(spelling.timezone().or(Some(own))),
        _ if kind == Kind::Text && spelling.timezone().is_some() => zoned(spelling.timezone()),
        _ if matches!(kind, Kind::Null | Kind::Text | Kind::Date | Kind::Timestamp) => NAIVE,
        other => return Err(SpecError(format!("{} is no date or timestamp", describe(other)))),
    };
    let value = if kind == Kind::Text { cast(value, &data_type, &spelling)? } else { value };
    Expression::strict(vec![value], data_type.clone(), move |arguments| {
        let array = &arguments.arrays[0];
        if let Some(unit @ TimeUnit::Microsecond) = plain_unit(array.data_type(), &spelling) {
            let start =
                |&clock| part.start(clock).ok().filter(|_| !Moment::are_ticks_infinite(clock));
            let starts: Option<Vec<_>> = timestamp_ticks(array, unit).iter().map(start).collect();
            if let Some(starts) = starts {
                let starts = TimestampMicrosecondArray::new(starts.into(), array.nulls().cloned());
                return Ok(Arc::new(starts.with_data_type(data_type.clone())));
            }
        }
        numbers(arguments, &data_type, |value| part.truncate(spelling.moment(value)?, &spelling))
    })
}

/// The timestamp of a count of milliseconds, or the count of a timestamp.
pub(crate) fn epoch_ms(mut arguments: Vec<Expression>, context: &Context) -> Bound {
    let (value, spelling) = (arguments.remove(0), context.spelling.clone());
    match Kind::of(value.data_type()) {
        Kind::Null | Kind::Text | Kind::Int => {
            let value = crate::cast::cast(value, &DataType::Int64, context)?;
            Expression::strict(vec![value], NAIVE, move |arguments| {
                let millis = arguments.arrays[0].as_primitive::<Int64Type>();
                let micros: Int64Array = millis.unary_opt(|it| it.checked_mul(1000));
                if micros.null_count() > millis.null_count() {
                    let lost = (0..millis.len())
                        .filter(|&row| micros.is_null(row) && millis.is_valid(row));
                    arguments
                        .faults
                        .extend(lost.map(|row| out_of_range().at(row, millis.value(row))));
                }
                arrow_cast::cast(&micros, &NAIVE)
            })
        }
        Kind::Date | Kind::Timestamp => {
            Expression::strict(vec![value], DataType::Int64, move |it| {
                numbers(it, &DataType::Int64, |value| {
                    let moment = spelling.moment(value)?;
                    let micros = micros(moment.seconds, moment.nanos)?;
                    Ok(micros.checked_add(500 * micros.signum()).ok_or_else(out_of_range)? / 1000)
                })
            })
        }
        _ => Err(SpecError(format!("{} is no integer or timestamp", describe(value.data_type())))),
    }
}

pub(crate) fn now(_: Vec<Expression>, context: &Context) -> Bound {
    let now = TimestampMicrosecondArray::from(vec![
        DateTime::<Utc>::from(context.now).timestamp_micros(),
    ]);
    Ok(Expression::constant(Arc::new(now.with_data_type(zoned(context.spelling.timezone())))))
}
