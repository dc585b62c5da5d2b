//! PostgreSQL's values as text, which is how its log gives every type.

use std::fmt::Write;

use chrono::NaiveDate;
use fileset_values::{SECONDS_PER_DAY, Scalar};

use super::super::values::{EPOCH_DAYS, push};
use crate::database::column::{Kind, SourceColumn};
use crate::database::driver::Failure;
use crate::database::rows::Rows;

/// Adds the value that a scan would give. `money_places` are those of the session's currency.
pub(super) fn push_text(
    rows: &mut Rows<'_>,
    (at, column): (usize, &SourceColumn),
    bytes: &[u8],
    money_places: usize,
) -> Result<(), Failure> {
    let text = || String::from_utf8_lossy(bytes);
    let pushed = match column.kind {
        Kind::Numeric if column.native == "money" => {
            Some(rows.push(at, Scalar::Text(&money(&text(), money_places))))
        }
        Kind::Numeric | Kind::Text | Kind::PaddedText | Kind::Uuid => {
            Some(rows.push(at, Scalar::Bytes(bytes)))
        }
        Kind::Bytes => {
            let decoded = bytes.strip_prefix(b"\\x").and_then(|digits| hex::decode(digits).ok());
            decoded.map(|bytes| rows.push(at, Scalar::Bytes(&bytes)))
        }
        Kind::Date => date(&text()).map(|it| push(rows, at, column.kind, Some(&it.to_be_bytes()))),
        Kind::Timestamp { .. } => {
            timestamp(&text()).map(|it| push(rows, at, column.kind, Some(&it.to_be_bytes())))
        }
        _ => Some(rows.push_text(at, &text())),
    };
    pushed.unwrap_or_else(|| Err(rows.misfit(at, &text())))
}

/// Money is a count of the smallest coin, which the C locale writes as `-$1,234.56`.
fn money(text: &str, places: usize) -> String {
    let digits: String = text.chars().filter(char::is_ascii_digit).collect();
    let digits = format!("{:0>width$}", digits.trim_start_matches('0'), width = places + 1);
    let (whole, fraction) = digits.split_at(digits.len() - places);
    let mut number = format!("{}{whole}", if text.contains(['-', '(']) { "-" } else { "" });
    if places > 0 {
        let _ = write!(number, ".{fraction}");
    }
    number
}

/// Days since 2000, for a year that may be far beyond chrono's.
fn days(text: &str, is_before_christ: bool) -> Option<i64> {
    const DAYS_IN_400_YEARS: i64 = 146_097;
    let mut parts = text.splitn(3, '-').map(|part| part.parse::<u32>().ok());
    let (year, month, day) = (i64::from(parts.next()??), parts.next()??, parts.next()??);
    let years = if is_before_christ { 1 - year } else { year } - 2000;
    let alike = NaiveDate::from_ymd_opt(2000 + years.rem_euclid(400) as i32, month, day)?;
    Some(years.div_euclid(400) * DAYS_IN_400_YEARS + i64::from(alike.to_epoch_days()) - EPOCH_DAYS)
}

fn without_era(text: &str) -> (&str, bool) {
    text.strip_suffix(" BC").map_or((text, false), |text| (text, true))
}

/// As the binary protocol has it.
fn date(text: &str) -> Option<i32> {
    match without_era(text) {
        ("infinity", _) => Some(i32::MAX),
        ("-infinity", _) => Some(i32::MIN),
        (text, is_before_christ) => days(text, is_before_christ)?.try_into().ok(),
    }
}

/// `HH`, `HH:MM` or `HH:MM:SS`, in seconds.
fn seconds(text: &str) -> Option<i64> {
    let parts = text.split(':').zip([3600, 60, 1]);
    parts.map(|(part, unit)| Some(i64::from(part.parse::<u8>().ok()?) * unit)).sum()
}

/// As the binary protocol has it.
fn timestamp(text: &str) -> Option<i64> {
    let (text, is_before_christ) = match without_era(text) {
        ("infinity", _) => return Some(i64::MAX),
        ("-infinity", _) => return Some(i64::MIN),
        finite => finite,
    };
    let (day, time) = text.split_once(' ')?;
    let (time, offset) = match (time.split_once('+'), time.split_once('-')) {
        (Some((time, east)), _) => (time, seconds(east)?),
        (_, Some((time, west))) => (time, -seconds(west)?),
        _ => (time, 0),
    };
    let (time, fraction) = time.split_once('.').unwrap_or((time, "0"));
    let micros =
        fraction.parse::<i64>().ok()? * 10_i64.pow(6_u32.checked_sub(fraction.len() as u32)?);
    let whole = days(day, is_before_christ)? * SECONDS_PER_DAY + seconds(time)? - offset;
    whole.checked_mul(1_000_000)?.checked_add(micros)
}
