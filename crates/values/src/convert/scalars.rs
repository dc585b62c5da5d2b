//! Fits one value to a type, or says what would be lost.

use std::fmt::LowerExp;
use std::str::FromStr;

use arrow_buffer::i256;
use arrow_schema::TimeUnit;

use crate::{Misread, NANOS_PER_SECOND, Number, Scalar, Spelling, ticks_per_second};

pub(super) fn bytes(value: Scalar<'_>) -> Option<&[u8]> {
    match value {
        Scalar::Text(text) => Some(text.as_bytes()),
        Scalar::Bytes(bytes) => Some(bytes),
        _ => None,
    }
}

pub(super) fn days(value: Scalar<'_>, spelling: &Spelling) -> Result<i128, Misread> {
    match spelling.date(value)? {
        (days, false) => Ok(days.into()),
        (_, true) => Err(Misread::unfit(
            "has a time of day, which a date would lose; build with --type COLUMN:timestamp",
        )),
    }
}

/// Refuses a fraction of a second that `unit` would lose. `type_name` is `time` or `timestamp`.
pub(super) fn check_unit(nanos: i64, unit: TimeUnit, type_name: &str) -> Result<(), Misread> {
    let per_second = ticks_per_second(unit);
    if nanos % (NANOS_PER_SECOND / per_second) != 0 {
        return Err(Misread::Unfit(format!(
            "has more than {} decimal places in its seconds; build with --type COLUMN:{type_name}(9)",
            per_second.ilog10()
        )));
    }
    Ok(())
}

pub(super) fn decimal(
    value: Scalar<'_>,
    precision: u8,
    scale: i8,
    spelling: &Spelling,
) -> Result<i256, Misread> {
    let number = spelling.fraction(value)?;
    if !number.is_finite() {
        return Err(Misread::unfit(
            "is infinite, which no decimal can be; build with --type COLUMN:float",
        ));
    }
    let fits = number.digits().is_empty()
        || number.places() <= scale.into()
            && number.magnitude() + i32::from(scale) <= precision.into();
    number.scaled(scale.into()).filter(|_| fits).ok_or_else(|| {
        Misread::Unfit(format!(
            "has more digits than decimal({precision},{scale}) holds; build with --type COLUMN:decimal(P,S)"
        ))
    })
}

pub(super) trait Float: Copy + FromStr + LowerExp + Into<f64> {
    /// Any decimal of this many digits survives a round trip.
    const DIGITS: usize;
    fn nearest(value: f64) -> Self;
}

impl Float for f32 {
    const DIGITS: usize = f32::DIGITS as usize;
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    const DIGITS: usize = f64::DIGITS as usize;
    fn nearest(value: f64) -> Self {
        value
    }
}

/// The float that, printed to as many digits as `value` has, gives `value` back.
pub(super) fn float<F: Float>(
    value: Scalar<'_>,
    spelling: &Spelling,
) -> Result<Option<F>, Misread> {
    let value = match value {
        Scalar::Float32(value) if value.is_nan() => return Ok(Some(F::nearest(f64::NAN))),
        Scalar::Float64(value) if value.is_nan() || F::nearest(value).into() == value => {
            return Ok(Some(F::nearest(value)));
        }
        _ => value.present(),
    };
    let Some(value) = value else { return Ok(None) };
    if let Scalar::Text(text) = value {
        let is_short = text.len() <= F::DIGITS && !text.contains(['e', 'E']);
        if (is_short && spelling.point_is_decimal_mark() || text.eq_ignore_ascii_case("nan"))
            && let Ok(float) = text.parse()
        {
            return Ok(Some(float));
        }
    }
    let number = spelling.fraction(value)?;
    let gives_back = |float: &F| {
        // An integer that went in must come back out as the same one.
        if let Scalar::Int(_) = value {
            return Number::from_float(*float) == Ok(number);
        }
        let places = number.digits().len().saturating_sub(1);
        Number::from_printed(format_args!("{float:e}")) == Ok(number)
            || Number::from_printed(format_args!("{float:.places$e}")) == Ok(number)
    };
    let float = number.to_string().parse().ok().filter(gives_back);
    float.map(Some).ok_or_else(|| {
        Misread::unfit("has more digits than a float holds; build with --type COLUMN:decimal")
    })
}
