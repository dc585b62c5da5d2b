//! The points of numbers. An exact value has an even point, and the odd point between two even
//! ones stands for every value between them.

use std::cmp::Reverse;

use arrow_buffer::i256;
use fileset_values::{NANOS_PER_SECOND, Number, SECONDS_PER_DAY};

use super::{Placed, Point};

const ZERO: Point = 1 << 127;

/// Integer bounds count in billionths, so that a tolerance can judge a probe's fraction.
const BILLION: i64 = 1_000_000_000;
const INTEGER_DIGITS: i32 = 28;

const DECIMAL_DIGITS: i32 = 34;
const COEFFICIENT_BITS: u32 = 114;
const MAGNITUDE_BIAS: i32 = 2048;

/// The point of a count of nanoseconds or billionths.
#[inline]
pub(super) fn linear_point(count: i128) -> Point {
    ZERO.wrapping_add_signed(2 * count)
}

/// The count of nanoseconds or billionths at a point.
pub(super) fn linear_count(point: Point) -> i128 {
    point.wrapping_sub(ZERO) as i128 / 2
}

#[inline]
pub(super) fn integer_point(value: i64) -> Point {
    linear_point(i128::from(value) * i128::from(BILLION))
}

#[inline]
pub(super) fn date_point(days: i64) -> Point {
    linear_point(i128::from(days) * i128::from(SECONDS_PER_DAY * NANOS_PER_SECOND))
}

fn signed(number: &Number, distance: u128) -> Point {
    if number.is_negative() { ZERO - distance } else { ZERO + distance }
}

/// The first digits of a number, as many as reach `places` past its point, doubled; and one more
/// if that leaves digits out.
fn halves(number: &Number, places: i32) -> u128 {
    let kept = number.scaled(places).map_or(0, |kept| kept.as_i128().unsigned_abs());
    2 * kept + u128::from(number.places() > places)
}

/// A number's point among integer bounds.
pub(super) fn fixed_point(number: &Number) -> Placed {
    const BEYOND: u128 = 2 * 10_u128.pow(INTEGER_DIGITS as u32) * BILLION as u128;
    match number.magnitude() {
        _ if !number.is_finite() => (signed(number, BEYOND), true),
        ..=INTEGER_DIGITS => (signed(number, halves(number, 9)), number.places() <= 0),
        _ => (signed(number, BEYOND - 1), false),
    }
}

/// A number's point among decimal bounds: its magnitude, then its first 34 digits.
pub(super) fn decimal_point(number: &Number) -> Placed {
    if number.digits().is_empty() {
        return (ZERO, true);
    }
    let coefficient = halves(number, DECIMAL_DIGITS - number.magnitude());
    let magnitude = (number.magnitude() + MAGNITUDE_BIAS) as u128;
    (signed(number, magnitude << COEFFICIENT_BITS | coefficient), coefficient.is_multiple_of(2))
}

/// A decimal point's signed coefficient and biased magnitude.
fn split_decimal(point: Point) -> (i128, u32) {
    let distance = point.abs_diff(ZERO);
    let coefficient = (distance & ((1 << COEFFICIENT_BITS) - 1)) as i128;
    (if point < ZERO { -coefficient } else { coefficient }, (distance >> COEFFICIENT_BITS) as u32)
}

/// Whether small multiples of decimal points have a sum below zero. It adds exactly, from the
/// largest magnitude down.
pub(super) fn is_sum_negative(terms: [(i128, Point); 3]) -> bool {
    let mut terms = terms.map(|(times, point)| {
        let (coefficient, magnitude) = split_decimal(point);
        (times * coefficient, magnitude)
    });
    terms.sort_unstable_by_key(|&(_, magnitude)| Reverse(magnitude));
    let (mut sum, mut unit) = (i256::ZERO, 0);
    for (coefficient, magnitude) in terms {
        if sum != i256::ZERO {
            let power = i256::from(10).checked_pow(unit - magnitude);
            // A sum that overflows outweighs every term still to come.
            let Some(scaled) = power.and_then(|power| sum.checked_mul(power)) else { break };
            sum = scaled;
        }
        let Some(added) = sum.checked_add(i256::from_i128(coefficient)) else { break };
        (sum, unit) = (added, magnitude);
    }
    sum.is_negative()
}
