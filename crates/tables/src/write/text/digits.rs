//! Quick writers for the commonest typed values. Each gives the same text as Arrow's formatter,
//! and returns false, having written nothing, for a value that it leaves to that.

use fileset_values::{Moment, NANOS_PER_SECOND, SECONDS_PER_DAY};

use crate::block::Block;

/// The days from 0000-01-01 to 9999-12-31, counted from 1970.
const FOUR_DIGIT_YEARS: std::ops::RangeInclusive<i64> = -719_528..=2_932_896;

const PAIRS: [[u8; 2]; 100] = {
    let (mut pairs, mut number) = ([[0; 2]; 100], 0);
    while number < 100 {
        pairs[number as usize] = [b'0' + number / 10, b'0' + number % 10];
        number += 1;
    }
    pairs
};

#[inline(always)]
fn pair(number: u32) -> [u8; 2] {
    PAIRS[number as usize % 100]
}

#[inline]
pub(super) fn integer(value: impl itoa::Integer, target: &mut Block) -> bool {
    target.extend(itoa::Buffer::new().format(value).as_bytes());
    true
}

/// Leaves out the magnitudes that take an exponent, where libraries differ.
#[inline]
pub(super) fn float<F: zmij::Float + Into<f64>>(value: F, target: &mut Block) -> bool {
    let size = value.into().abs();
    let is_plain = size == 0.0 || (1e-4..1e12).contains(&size);
    if is_plain {
        target.extend(zmij::Buffer::new().format_finite(value).as_bytes());
    }
    is_plain
}

#[inline]
pub(super) fn decimal(value: i128, scale: i8, target: &mut Block) -> bool {
    let Ok(scale) = usize::try_from(scale) else { return false };
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(value.unsigned_abs()) {
        Ok(short) => buffer.format(short),
        Err(_) => buffer.format(value.unsigned_abs()),
    };
    let (whole, fraction) = digits.as_bytes().split_at(digits.len().saturating_sub(scale));
    if value < 0 {
        target.push(b'-');
    }
    target.extend(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        target.push(b'.');
        (fraction.len()..scale).for_each(|_| target.push(b'0'));
        target.extend(fraction);
    }
    true
}

/// A decimal, without the trailing zeros past its `least` places.
pub(super) fn trimmed(value: i128, scale: i8, least: usize, target: &mut Block) -> bool {
    let is_written = decimal(value, scale, target);
    let spare = usize::try_from(scale).map_or(0, |scale| scale.saturating_sub(least));
    let zeros = target.iter().rev().take(spare).take_while(|&&digit| digit == b'0').count();
    let point = usize::from(zeros > 0 && zeros == scale as usize);
    target.truncate(target.len() - zeros - point);
    is_written
}

#[inline]
pub(super) fn date(days: i64, target: &mut Block) -> bool {
    if !FOUR_DIGIT_YEARS.contains(&days) {
        return false;
    }
    // Years that start in March end with their leap day. The count starts in the year -400.
    let days = (days + 719_468 + 146_097) as u32;
    let (century, in_century) = ((4 * days + 3) / 146_097, (4 * days + 3) % 146_097 / 4);
    let (year, in_year) = ((4 * in_century + 3) / 1461, (4 * in_century + 3) % 1461 / 4);
    let (month, day) = ((5 * in_year + 2) / 153, (5 * in_year + 2) % 153 / 5 + 1);
    let year = 100 * century + year + u32::from(month >= 10) - 400;
    let month = if month >= 10 { month - 9 } else { month + 3 };
    let ([a, b], [c, d], [e, f], [g, h]) = (pair(year / 100), pair(year), pair(month), pair(day));
    target.extend(&[a, b, c, d, b'-', e, f, b'-', g, h]);
    true
}

/// `TICKS` is how many make a second. The fraction has 0, 3, 6 or 9 digits.
#[inline]
pub(super) fn timestamp<const TICKS: i64>(ticks: i64, is_utc: bool, target: &mut Block) -> bool {
    let seconds = ticks.div_euclid(TICKS);
    if Moment::are_ticks_infinite(ticks) || !date(seconds.div_euclid(SECONDS_PER_DAY), target) {
        return false;
    }
    let time = seconds.rem_euclid(SECONDS_PER_DAY) as u32;
    let ([a, b], [c, d], [e, f]) = (pair(time / 3600), pair(time / 60 % 60), pair(time % 60));
    target.extend(&[b'T', a, b, b':', c, d, b':', e, f]);
    let mut nanos = (ticks.rem_euclid(TICKS) * (NANOS_PER_SECOND / TICKS)) as u32;
    if nanos > 0 {
        target.push(b'.');
    }
    while nanos > 0 {
        let group = nanos / 1_000_000;
        let [tens, ones] = pair(group);
        target.extend(&[b'0' + (group / 100) as u8, tens, ones]);
        nanos = nanos % 1_000_000 * 1000;
    }
    if is_utc {
        target.push(b'Z');
    }
    true
}
