//! Numbers as people write them.

use crate::{Misread, Number};

const NOT_A_NUMBER: Misread = Misread::Not("a number");
/// Marks that group digits in some locale and are a decimal mark in none.
const PLAIN_GROUP_MARKS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '\u{2019}'];

/// Reads up to 19 digits after an optional minus sign: the common case, done quickly.
#[inline(always)]
pub fn parse_plain_integer(text: &[u8]) -> Option<i64> {
    match text {
        [b'-', digits @ ..] => 0_i64.checked_sub_unsigned(many_digits(digits)?),
        digits => many_digits(digits)?.try_into().ok(),
    }
}

/// Takes at most eight. Its reads overlap, so that numbers of differing lengths take the same branches.
#[inline(always)]
fn few_digits(digits: &[u8]) -> Option<u64> {
    let count = digits.len();
    let word = match digits.first_chunk().zip(digits.last_chunk()) {
        Some((first, last)) => {
            let [first, last] = [first, last].map(|four| u64::from(u32::from_le_bytes(*four)));
            first | last << (8 * (count - 4))
        }
        None => {
            let placed = |at: usize| u64::from(digits[at]) << (8 * at);
            placed(count.checked_sub(1)?) | placed(count / 2) | placed(0)
        }
    };
    first_digits(word, count)
}

/// Reads the first `count` digits of a word.
#[inline(always)]
fn first_digits(word: u64, count: usize) -> Option<u64> {
    eight_digits(word << (64 - 8 * count) | ZEROS >> 8 >> (8 * count - 8))
}

#[inline(always)]
fn many_digits(digits: &[u8]) -> Option<u64> {
    const EIGHT: u64 = 100_000_000;
    let word = |at: usize| digits[at..].first_chunk().copied().map(u64::from_le_bytes);
    let (high, count) = match digits.len() {
        ..=8 => return few_digits(digits),
        count @ ..=16 => (first_digits(word(0)?, count - 8)?, count),
        count @ ..=19 => {
            (first_digits(word(0)?, count - 16)? * EIGHT + eight_digits(word(count - 16)?)?, count)
        }
        _ => return None,
    };
    Some(high * EIGHT + eight_digits(word(count - 8)?)?)
}

const ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// Reads eight digits as four numbers below 100, each in 16 bits.
#[inline(always)]
pub(crate) fn digit_pairs(word: u64) -> Option<u64> {
    let digits = word ^ ZEROS;
    let others = (digits | digits.wrapping_add(0x0606_0606_0606_0606)) & 0xf0f0_f0f0_f0f0_f0f0;
    (others == 0).then(|| (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff)
}

/// Adds neighbouring pairs, then fours, within one word.
#[inline(always)]
fn eight_digits(word: u64) -> Option<u64> {
    let fours = (digit_pairs(word)?.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    Some(fours.wrapping_mul(10_000 << 32 | 1) >> 32)
}

/// Reads trimmed text as a number: with a sign, grouped digits, a fraction or an exponent.
///
/// With no `decimal_mark`, a point is the mark, and so is a comma that cannot be grouping digits.
pub fn parse_number(text: &str, decimal_mark: Option<char>) -> Result<Number, Misread> {
    let (negative, text) = match text.strip_prefix(['-', '\u{2212}']) {
        Some(rest) => (true, rest),
        None => (false, text.strip_prefix('+').unwrap_or(text)),
    };
    if text.eq_ignore_ascii_case("inf") || text.eq_ignore_ascii_case("infinity") {
        return Ok(Number::infinity(negative));
    }
    let (body, exponent) = match text.split_once(['e', 'E']) {
        Some((body, exponent)) => (body, exponent.parse::<i32>().map_err(|_| NOT_A_NUMBER)?),
        None => (text, 0),
    };
    let (whole, fraction) = split_at_mark(body, decimal_mark)?;
    let digits = whole.bytes().filter(u8::is_ascii_digit).chain(fraction.bytes());
    Number::new(negative, digits, i64::from(exponent) - fraction.len() as i64)
}

fn split_at_mark(body: &str, decimal_mark: Option<char>) -> Result<(&str, &str), Misread> {
    if let Some(mark) = decimal_mark {
        let other = if mark == '.' { ',' } else { '.' };
        return split(body, mark).ok_or_else(|| match split(body, other) {
            Some(_) => Misread::Unfit(format!("is not a number under --decimal-mark '{mark}'")),
            None => NOT_A_NUMBER,
        });
    }
    match (split(body, '.'), body.contains([',', '.']).then(|| split(body, ',')).flatten()) {
        (Some(_), Some(_)) if body.contains(',') => Err(Misread::Unfit(format!(
            "could be {} or {}; set --decimal-mark",
            body.replace(',', ""),
            body.replace(',', ".")
        ))),
        // Where points group digits, a neighbouring 1.234 would be misread in silence.
        (None, Some(_)) if body.contains('.') => {
            Err(Misread::unfit("groups its digits with points; set --decimal-mark ','"))
        }
        (Some(parts), _) | (None, Some(parts)) => Ok(parts),
        (None, None) => Err(NOT_A_NUMBER),
    }
}

/// The whole part and the fraction, if `body` is well formed under `mark`.
fn split(body: &str, mark: char) -> Option<(&str, &str)> {
    let (whole, fraction) = body.split_once(mark).unwrap_or((body, ""));
    let has_digits = !(whole.is_empty() && fraction.is_empty());
    (has_digits && all_digits(fraction) && is_whole_part(whole)).then_some((whole, fraction))
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Digits, perhaps grouped by one mark: in threes, or in twos before the last three as in India.
fn is_whole_part(whole: &str) -> bool {
    let Some(mark) = whole.chars().find(|character| !character.is_ascii_digit()) else {
        return true;
    };
    let grouped_by = |size: usize| {
        let mut groups = whole.split(mark);
        groups.next().is_some_and(|first| (1..=size).contains(&first.len()))
            && groups.next_back().is_some_and(|last| last.len() == 3)
            && groups.all(|group| group.len() == size)
    };
    (matches!(mark, ',' | '.') || PLAIN_GROUP_MARKS.contains(&mark))
        && !whole.starts_with('0')
        && whole.split(mark).all(all_digits)
        && (grouped_by(3) || mark == ',' && grouped_by(2))
}
