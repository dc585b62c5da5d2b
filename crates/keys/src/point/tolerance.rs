//! How far an as-of lookup may reach.

use fileset_values::{
    Moment, NANOS_PER_SECOND, SECONDS_PER_DAY, SpecError, Zone, parse_number, printable,
};

use super::Point;
use super::numbers::{decimal_point, fixed_point, is_sum_negative, linear_count, linear_point};
use crate::KeyType;

/// The greatest distance allowed from a row's point to the probed one.
#[derive(Debug, Clone, Copy)]
pub struct Tolerance(Reach);

#[derive(Debug, Clone, Copy)]
enum Reach {
    /// A difference between points.
    Linear(u128),
    /// The point of a decimal.
    Decimal(Point),
    /// Months on the calendar of a zone, and then a difference between points.
    Calendar { months: u32, zone: Zone, rest: u128 },
}

impl Tolerance {
    pub(super) fn parse(span: &str, key_type: KeyType, zone: Zone) -> Result<Self, SpecError> {
        let number = parse_number(span.trim(), None).ok().filter(|number| !number.is_negative());
        let linear = |point| Reach::Linear(point - linear_point(0));
        let in_time = parse_span(span).map(|(months, nanos)| match months {
            0 => Reach::Linear(2 * nanos),
            _ => Reach::Calendar { months, zone, rest: 2 * nanos },
        });
        let (reach, problem) = match key_type {
            KeyType::Int => (number.map(|it| linear(fixed_point(&it).0)), "a number, zero or more"),
            KeyType::Decimal => {
                (number.map(|it| Reach::Decimal(decimal_point(&it).0)), "a number, zero or more")
            }
            KeyType::Date | KeyType::Timestamp => (
                in_time,
                "a span of time with its unit, such as 90m, 3d or whole months, as in 1month",
            ),
            KeyType::Time => (
                in_time.filter(|reach| matches!(reach, Reach::Linear(_))),
                "a span of time with its unit, such as 2h or 90m",
            ),
            _ => {
                return Err(SpecError(format!(
                    "--tolerance does not apply to the type {key_type}"
                )));
            }
        };
        let refusal = || SpecError(format!("--tolerance \"{}\" is not {problem}", printable(span)));
        reach.map(Self).ok_or_else(refusal)
    }

    /// Whether a row is within the tolerance of `at`, before it or after.
    #[inline]
    pub fn allows(&self, row: Point, at: Point) -> bool {
        match self.0 {
            Reach::Linear(reach) => at.abs_diff(row) <= reach,
            Reach::Decimal(reach) => {
                !is_sum_negative([(1, row.min(at)), (1, reach), (-1, row.max(at))])
            }
            Reach::Calendar { months, zone, rest } => {
                let rest = rest.min(at.abs_diff(row));
                calendar_allows(if row < at { row + rest } else { row - rest }, at, months, zone)
            }
        }
    }
}

/// The months and the nanoseconds in a span such as `1y 2d`.
fn parse_span(mut span: &str) -> Option<(u32, u128)> {
    let (mut months, mut nanos) = (0_u32, 0);
    loop {
        let unit_start = span.find(char::is_alphabetic).unwrap_or(span.len());
        let unit = span[unit_start..].split(|letter: char| !letter.is_alphabetic()).next()?;
        let (term, rest) = span.split_at(unit_start + unit.len());
        let months_in_unit = match unit {
            "M" | "mo" | "month" | "months" => 1.0,
            "y" | "yr" | "yrs" | "year" | "years" => 12.0,
            _ => 0.0,
        };
        if months_in_unit > 0.0 {
            let count = term[..unit_start].trim().parse::<f64>().ok()? * months_in_unit;
            months =
                months.checked_add(Some(count as u32).filter(|&it| f64::from(it) == count)?)?;
        } else {
            nanos += humantime::parse_duration(term.trim()).ok()?.as_nanos();
        }
        span = rest.trim();
        if span.is_empty() {
            return Some((months, nanos));
        }
    }
}

/// Whether `row` is within some months of `at`, as SQL adds or subtracts them.
fn calendar_allows(row: Point, at: Point, months: u32, zone: Zone) -> bool {
    const DAY: u128 = 2 * (SECONDS_PER_DAY * NANOS_PER_SECOND) as u128;
    // The calendar decides only among the lengths that months can have, with a day to spare for
    // a change of the clocks.
    let (distance, is_later) = (at.abs_diff(row), row > at);
    if distance <= u128::from(months) * 27 * DAY {
        return true;
    }
    let exactly = || {
        let (nanos, per_second) = (linear_count(at), i128::from(NANOS_PER_SECOND));
        let seconds = nanos.div_euclid(per_second).try_into().ok()?;
        let at = Moment { seconds, nanos: nanos.rem_euclid(per_second) as u32, zone };
        let months = if is_later { i64::from(months) } else { -i64::from(months) };
        let limit = linear_point(at.add_months(months)?.total_nanos());
        Some(if is_later { row <= limit } else { row >= limit })
    };
    distance <= u128::from(months) * 32 * DAY && exactly().unwrap_or(false)
}
