//! Dates as people write them.

use chrono::format::{Item, ParseErrorKind, Parsed, parse_and_remainder};
use chrono::{Datelike, NaiveDate, Timelike};

use crate::number_text::digit_pairs;
use crate::scanner::{Scanner, value_of};
use crate::time_text::time_after_date;
use crate::{Misread, Moment, NANOS_PER_SECOND, SECONDS_PER_DAY, Zone, parse_plain_integer};

const NOT_A_DATE: Misread = Misread::Not("a date in a known spelling; set --date-format");
const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] =
    ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// Reads `YYYY-MM-DD` as days since 1970: the common case, done quickly.
#[inline(always)]
pub fn parse_plain_date(text: &[u8]) -> Option<i64> {
    let [_, _, _, _, b'-', _, _, b'-', _, _] = text else { return None };
    let [first, last] = [text.first_chunk()?, text.last_chunk()?].map(|it| u64::from_le_bytes(*it));
    let [century, year, month, day] =
        pairs(first & 0xffff_ffff | first >> 8 & 0xffff << 32 | last & 0xffff << 48)?;
    days(century * 100 + year, month, day)
}

#[inline(always)]
fn pairs(digits: u64) -> Option<[u32; 4]> {
    digit_pairs(digits).map(|pairs| [0, 16, 32, 48].map(|shift| u32::from((pairs >> shift) as u8)))
}

/// Reads `YYYY-MM-DD HH:MM:SS`, perhaps with a `T`, a fraction or a `Z`: the common case, done
/// quickly.
#[inline(always)]
pub fn parse_plain_timestamp(text: &[u8]) -> Option<Moment> {
    const NANOS_PER_LAST_DIGIT: [u32; 9] =
        [100_000_000, 10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10, 1];
    let (text, zone) =
        text.strip_suffix(b"Z").map_or((text, Zone::Naive), |it| (it, Zone::Offset(0)));
    let (date, time) = text.split_first_chunk::<10>()?;
    let [b'T' | b' ', _, _, b':', _, _, b':', _, _, fraction @ ..] = time else { return None };
    let clock = u64::from_le_bytes(*time[1..].first_chunk()?);
    let [hour @ ..24, minute @ ..60, second @ ..60, _] =
        pairs(clock & 0xffff | clock >> 8 & 0xffff << 16 | clock >> 48 << 32 | clock << 48)?
    else {
        return None;
    };
    let seconds = i64::from(hour * 3600 + minute * 60 + second);
    let nanos = match fraction {
        [] => 0,
        [b'.', digits @ ..] if digits.first()?.is_ascii_digit() => {
            *NANOS_PER_LAST_DIGIT.get(digits.len() - 1)? * parse_plain_integer(digits)? as u32
        }
        _ => return None,
    };
    Some(Moment { seconds: parse_plain_date(date)? * SECONDS_PER_DAY + seconds, nanos, zone })
}

/// With no call and no branch on the date, where chrono took a tenth of a lookup by day.
#[inline(always)]
fn days(year: u32, month: u32, day: u32) -> Option<i64> {
    const DAYS_TO_1970: i64 = 719_163;
    const MONTH_ENDS: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    if !(1..=9999).contains(&year) || !(1..=12).contains(&month) {
        return None;
    }
    let days_through = |year: u32| year * 365 + year / 4 - year / 100 + year / 400;
    let before = days_through(year - 1);
    let leap_day = days_through(year) - before - 365;
    let end_of = |month: u32| MONTH_ENDS[month as usize] + leap_day * u32::from(month >= 2);
    let start = end_of(month - 1);
    let is_in_month = (1..=end_of(month) - start).contains(&day);
    is_in_month.then(|| i64::from(before + start + day) - DAYS_TO_1970)
}

/// Reads trimmed text as a date, perhaps with a time and an offset.
///
/// One `format` serves a whole table, so a column that does not follow it is still read if its
/// spelling leaves no doubt about the order of day and month.
pub(crate) fn parse_moment(text: &str, format: Option<&[Item<'_>]>) -> Result<Moment, Misread> {
    if let Some(moment) = format.and_then(|format| by_format(text, format)) {
        return Ok(moment);
    }
    if text.strip_prefix(['-', '+']).unwrap_or(text).eq_ignore_ascii_case("infinity") {
        return Ok(Moment::infinity(text.starts_with('-'), Zone::Naive));
    }
    let mut scanner = Scanner(text);
    let fields = date_fields(&mut scanner);
    let Some(_) = format else { return from_fields(fields.ok_or(NOT_A_DATE)?, scanner) };
    match fields {
        Some(Fields::YearLast { .. } | Fields::ShortYear) => {
            Err(Misread::unfit("does not fit --date-format"))
        }
        Some(fields) => from_fields(fields, scanner),
        None => Err(Misread::Not("a date that fits --date-format")),
    }
}

fn from_fields(fields: Fields, rest: Scanner<'_>) -> Result<Moment, Misread> {
    let (nanos, offset) = time_after_date(rest).ok_or_else(|| {
        Misread::unfit("has a time or offset that cannot be read; set --date-format")
    })?;
    let days = match fields {
        Fields::Known { year, month, day } => days(year, month, day),
        Fields::ShortYear => {
            return Err(Misread::unfit("has no four-digit year; set --date-format"));
        }
        Fields::YearLast { first, second, year } => {
            match (days(year, second, first), days(year, first, second)) {
                (Some(one), Some(other)) if one != other => {
                    return Err(Misread::Unfit(format!(
                        "could be {first} {} or {second} {}; set --date-format",
                        MONTHS[second as usize - 1],
                        MONTHS[first as usize - 1]
                    )));
                }
                (one, other) => one.or(other),
            }
        }
    };
    let days = days.ok_or_else(|| Misread::unfit("is not a date in the years 1 to 9999"))?;
    Ok(moment(days, nanos, offset))
}

fn moment(days: i64, nanos: i64, offset: Option<i32>) -> Moment {
    let zone = offset.map_or(Zone::Naive, Zone::Offset);
    let time = Moment::from_ticks(nanos, NANOS_PER_SECOND, zone);
    let start = Moment::midnight(days).seconds - i64::from(offset.unwrap_or(0));
    Moment { seconds: start + time.seconds, ..time }
}

fn by_format(text: &str, format: &[Item<'_>]) -> Option<Moment> {
    let mut parsed = Parsed::new();
    let rest = match parse_and_remainder(&mut parsed, text, format.iter()) {
        Ok(rest) => rest,
        // Text that ends after its date, as a date column's does under a format with a time.
        Err(error)
            if error.kind() == ParseErrorKind::TooShort && parsed.hour_mod_12().is_none() =>
        {
            ""
        }
        Err(_) => return None,
    };
    // chrono's %Y reads "24" as the year 24, which nobody means.
    if parsed.year().is_some_and(|year| year < 1000 && !text.contains(&format!("{year:04}"))) {
        return None;
    }
    let day_of = |date: NaiveDate| days(date.year().try_into().ok()?, date.month(), date.day());
    if parsed.hour_mod_12().is_none() && parsed.timestamp().is_none() {
        let (nanos, offset) = time_after_date(Scanner(rest))?;
        return Some(moment(
            day_of(parsed.to_naive_date().ok()?)?,
            nanos,
            offset.or(parsed.offset()),
        ));
    }
    if parsed.timestamp().is_none() && parsed.minute().is_none() {
        parsed.set_minute(0).ok()?;
    }
    // %s counts from an instant, so it is zoned.
    let offset = parsed.offset().or(parsed.timestamp().map(|_| 0));
    let time = parsed.to_naive_datetime_with_offset(offset.unwrap_or(0)).ok()?;
    let nanos = Some(i64::from(time.nanosecond())).filter(|&nanos| nanos < NANOS_PER_SECOND)?;
    let nanos = i64::from(time.num_seconds_from_midnight()) * NANOS_PER_SECOND + nanos;
    rest.is_empty().then_some(moment(day_of(time.date())?, nanos, offset))
}

enum Fields {
    Known { year: u32, month: u32, day: u32 },
    YearLast { first: u32, second: u32, year: u32 },
    ShortYear,
}

#[derive(Clone, Copy)]
enum Token {
    Year(u32),
    Small(u32),
    Month(u32),
}

fn date_fields(scanner: &mut Scanner<'_>) -> Option<Fields> {
    use Token::{Month, Small, Year};

    let mut ahead = *scanner;
    let digits = ahead.digits();
    if let 8 | 14 = digits.len() {
        return compact_fields(digits, scanner);
    }
    if digits.is_empty() && position_of(ahead.word(), &WEEKDAYS).is_some() {
        separator(&mut ahead);
        *scanner = ahead;
    }
    let first = token(scanner)?;
    let gap = separator(scanner);
    let second = token(scanner)?;
    let same_gaps = gap == separator(scanner);
    Some(match (first, second, token(scanner)?) {
        (Year(year), Month(month), Small(day))
        | (Small(day), Month(month), Year(year))
        | (Month(month), Small(day), Year(year)) => Fields::Known { year, month, day },
        (Small(_), Month(_), Small(_)) | (Month(_), Small(_), Small(_)) => Fields::ShortYear,
        _ if !same_gaps || !matches!(gap.trim_end(), "-" | "/" | ".") => return None,
        (Year(year), Small(month), Small(day)) => Fields::Known { year, month, day },
        (Small(first), Small(second), Year(year)) => Fields::YearLast { first, second, year },
        (Small(_), Small(_), Small(_)) => Fields::ShortYear,
        _ => return None,
    })
}

/// `YYYYMMDD`. An early year is more likely the day and month of `DDMMYYYY`, so it is not read.
fn compact_fields(digits: &str, scanner: &mut Scanner<'_>) -> Option<Fields> {
    let [year, month, day] = [&digits[..4], &digits[4..6], &digits[6..8]].map(value_of);
    scanner.0 = &scanner.0[8..];
    let is_first_day = (year, month, day) == (1, 1, 1);
    (year >= 1300 || is_first_day).then_some(Fields::Known { year, month, day })
}

fn separator<'a>(scanner: &mut Scanner<'a>) -> &'a str {
    scanner.take_while(|character| character.is_whitespace() || "-/.,".contains(character))
}

fn token(scanner: &mut Scanner<'_>) -> Option<Token> {
    let digits = scanner.digits();
    match digits.len() {
        0 => position_of(scanner.word(), &MONTHS).map(|at| Token::Month(at as u32 + 1)),
        1 | 2 => {
            scanner.eat(&["st", "nd", "rd", "th"]);
            Some(Token::Small(value_of(digits)))
        }
        4 => Some(Token::Year(value_of(digits))),
        _ => None,
    }
}

/// Finds an English name from its first three letters or more.
fn position_of(word: &str, names: &[&str]) -> Option<usize> {
    let fits = |name: &&str| name.get(..word.len()).is_some_and(|it| it.eq_ignore_ascii_case(word));
    names.iter().position(fits).filter(|_| word.len() >= 3)
}
