//! A cell's value as text.

use std::fmt::Write;

use calamine::{DataRef, ExcelDateTime};

/// What Excel keeps of a number that is typed, and shows of one that is computed.
const KEPT_DIGITS: usize = 15;

/// Whether a number's last digits may have been lost when it entered the workbook, and if so,
/// whether it looks like a round quantity, not a code.
pub(super) fn rounding(value: &DataRef) -> Option<Rounding> {
    let &DataRef::Float(value) = value else { return None };
    if value.abs() < 1e15 {
        return None;
    }
    // Excel would have made the sixteenth digit a zero, and a float holds it.
    let is_exact = value.abs() < (1_u64 << 53) as f64 && value % 10.0 != 0.0;
    (!is_exact)
        .then(|| if significant_digits(value) <= 6 { Rounding::Round } else { Rounding::Cut })
}

#[derive(PartialEq)]
pub(super) enum Rounding {
    Round,
    Cut,
}

fn significant_digits(value: f64) -> usize {
    format!("{value:e}").bytes().take_while(|&byte| byte != b'e').filter(u8::is_ascii_digit).count()
}

/// The sum of 0.1 and 0.2 is saved as 0.30000000000000004, and is 0.3 to anyone who opens it.
fn without_noise(value: f64) -> f64 {
    if value.fract() == 0.0 {
        return value;
    }
    let shown = format!("{value:.*e}", KEPT_DIGITS - 1).parse().unwrap_or(value);
    if shown == value || significant_digits(shown) > KEPT_DIGITS - 3 { value } else { shown }
}

pub(super) fn show(value: &DataRef, format: &str, text: &mut String) -> std::fmt::Result {
    match value {
        DataRef::Empty => Ok(()),
        DataRef::SharedString(value) => text.write_str(value),
        DataRef::String(value) | DataRef::DateTimeIso(value) | DataRef::DurationIso(value) => {
            text.write_str(value)
        }
        DataRef::Bool(value) => text.write_str(if *value { "TRUE" } else { "FALSE" }),
        DataRef::Error(error) => write!(text, "{error}"),
        DataRef::Int(value) => show_number(*value as f64, format, text),
        DataRef::Float(value) => show_number(without_noise(*value), format, text),
        DataRef::DateTime(value) => show_time(value, format, text),
    }
}

/// A format such as `00000` or `000-00-0000` is how a sheet keeps a code's leading zeros.
fn show_number(value: f64, format: &str, text: &mut String) -> std::fmt::Result {
    let is_code = format.starts_with('0') && format.bytes().all(|byte| b"0-\\".contains(&byte));
    if !is_code || value.fract() != 0.0 || value < 0.0 {
        return write!(text, "{value}");
    }
    let width = format.bytes().filter(|&byte| byte == b'0').count();
    let digits = format!("{value:0width$}");
    let (excess, digits) = digits.split_at(digits.len() - width);
    text.push_str(excess);
    let mut digits = digits.chars();
    let marks = format.chars().filter(|&mark| mark != '\\');
    text.extend(marks.filter_map(|mark| if mark == '0' { digits.next() } else { Some(mark) }));
    Ok(())
}

/// ISO 8601, since the order of day and month on screen depends on who opens the workbook.
fn show_time(value: &ExcelDateTime, format: &str, text: &mut String) -> std::fmt::Result {
    const DAY_MILLIS: u64 = 86_400_000;
    let mut millis = (value.as_f64().abs() * DAY_MILLIS as f64).round() as u64;
    // Locale and colour tags, as in `[$-th-TH]`, hold letters too.
    let letters = format.rsplit(']').next().unwrap_or(format).to_ascii_lowercase();
    if value.is_duration() || millis < DAY_MILLIS && !letters.contains(['y', 'd']) {
        text.push_str(if value.as_f64() < 0.0 { "-" } else { "" });
    } else {
        let (year, month, day, hour, minute, second, milli) = value.to_ymd_hms_milli();
        write!(text, "{year:04}-{month:02}-{day:02}")?;
        let seconds = (u64::from(hour) * 60 + u64::from(minute)) * 60 + u64::from(second);
        millis = seconds * 1000 + u64::from(milli);
        if millis == 0 && !letters.contains('h') {
            return Ok(());
        }
        text.push(' ');
    }
    let seconds = millis / 1000;
    write!(text, "{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)?;
    match millis % 1000 {
        0 => Ok(()),
        fraction => write!(text, ".{fraction:03}"),
    }
}
