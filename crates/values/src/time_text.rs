//! Times of day and offsets as people write them.

use crate::scanner::{Scanner, value_of};
use crate::{NANOS_PER_SECOND, SECONDS_PER_DAY};

/// The time of day `24:00`, with which the last range of a day ends.
pub(crate) const END_OF_DAY: i64 = SECONDS_PER_DAY * NANOS_PER_SECOND;

/// Reads trimmed text such as `9:30`, `21:30:15.5` or `9 PM` as nanoseconds since midnight.
pub fn parse_time_of_day(text: &str) -> Option<i64> {
    let mut scanner = Scanner(text);
    let nanos = time_of_day(&mut scanner)?;
    // Digits alone could as well count seconds or minutes.
    (scanner.is_done() && text.contains([':', 'm', 'M'])).then_some(nanos)
}

/// Reads what follows a date: nanoseconds since midnight, and the offset in seconds if one is given.
pub(crate) fn time_after_date(mut scanner: Scanner<'_>) -> Option<(i64, Option<i32>)> {
    if scanner.is_done() {
        return Some((0, None));
    }
    scanner.eat(&["T", ",", " at "]);
    scanner.spaces();
    let nanos = time_of_day(&mut scanner)?;
    scanner.spaces();
    if scanner.is_done() {
        return Some((nanos, None));
    }
    let named = scanner.eat(&["Z", "UTC", "GMT"]);
    let offset = if named && scanner.is_done() { 0 } else { offset(&mut scanner)? };
    scanner.is_done().then_some((nanos, Some(offset)))
}

/// Hours, minutes and seconds, with colons or without, and how many of the three were written.
fn clock_fields(scanner: &mut Scanner<'_>) -> Option<([u32; 3], usize)> {
    let mut fields = [0; 3];
    let first = scanner.digits();
    let mut count = first.len().div_ceil(2);
    match first.len() {
        1 | 2 => {
            fields[0] = value_of(first);
            while count < 3 && scanner.eat(&[":"]) {
                fields[count] = value_of(Some(scanner.digits()).filter(|two| two.len() == 2)?);
                count += 1;
            }
        }
        4 | 6 => (0..count).for_each(|at| fields[at] = value_of(&first[2 * at..][..2])),
        _ => return None,
    }
    (fields[1] < 60 && fields[2] < 60).then_some((fields, count))
}

fn time_of_day(scanner: &mut Scanner<'_>) -> Option<i64> {
    let ([mut hours, minutes, seconds], count) = clock_fields(scanner)?;
    let mut nanos = 0;
    if count == 3 && scanner.eat(&[".", ","]) {
        let digits = Some(scanner.digits()).filter(|digits| !digits.is_empty())?;
        let digits = Some(digits.trim_end_matches('0')).filter(|digits| digits.len() <= 9)?;
        nanos = value_of(digits) * 10_u32.pow(9 - digits.len() as u32);
    }
    let mut ahead = *scanner;
    ahead.spaces();
    let afternoon = ahead.eat(&["pm", "p.m."]);
    if afternoon || ahead.eat(&["am", "a.m."]) {
        if !(1..=12).contains(&hours) {
            return None;
        }
        hours = hours % 12 + if afternoon { 12 } else { 0 };
        *scanner = ahead;
    } else if count == 1 {
        return None;
    }
    let seconds = hours * 3600 + minutes * 60 + seconds;
    ((seconds, nanos) <= (24 * 3600, 0))
        .then_some(i64::from(seconds) * NANOS_PER_SECOND + i64::from(nanos))
}

fn offset(scanner: &mut Scanner<'_>) -> Option<i32> {
    let west = scanner.eat(&["-", "\u{2212}"]);
    if !west && !scanner.eat(&["+"]) {
        return None;
    }
    let ([hours, minutes, seconds], _) =
        clock_fields(scanner).filter(|(fields, _)| fields[0] < 24)?;
    let size = (hours * 3600 + minutes * 60 + seconds) as i32;
    Some(if west { -size } else { size })
}
