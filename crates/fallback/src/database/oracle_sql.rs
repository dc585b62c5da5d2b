//! What Oracle needs in order to compare by its indexes, through its own driver, ODBC or JDBC.

use super::candidates::{END_OF_9999, Param};
use super::column::SourceColumn;

/// The longest `IN` list before Oracle 23.
pub(crate) const MAX_LIST: usize = 1000;
/// A logon trigger may make comparisons linguistic, which no plain index serves.
pub(crate) const SESSION: [&str; 2] = [
    "ALTER SESSION SET TIME_ZONE = '+00:00'",
    "ALTER SESSION SET NLS_COMP = BINARY NLS_NUMERIC_CHARACTERS = '.,'",
];
/// The first of January, 4712 BC.
const FIRST_DAY: i64 = -2_440_184;

/// `value` in the column's type. Oracle would else convert the column, and leave its index unused.
pub(crate) fn typed(column: &SourceColumn, value: &str) -> String {
    let length = column.length.unwrap_or(usize::MAX);
    match column.native.as_str() {
        "date" => format!("CAST({value} AS DATE)"),
        // Oracle pads for a comparison only if both sides are CHAR.
        "char" => format!("CAST({value} AS CHAR({} CHAR))", length.min(2000)),
        "nchar" => format!("CAST({value} AS NCHAR({}))", length.min(1000)),
        _ => value.to_owned(),
    }
}

pub(crate) fn could_hold(column: &SourceColumn, value: &Param) -> bool {
    let fits = |length: usize| length > 0 && column.length.is_none_or(|most| length <= most);
    match value {
        // The empty string is null.
        Param::Text(text) => fits(text.chars().count()),
        Param::Bytes(bytes) => fits(bytes.len()),
        Param::Int(whole) => is_number(&whole.to_string()),
        Param::Decimal(digits) => is_number(digits),
        _ => value.is_within_days(FIRST_DAY, END_OF_9999),
    }
}

/// A NUMBER is up to 20 digits in base 100, and an exponent from -65 to 62.
fn is_number(plain: &str) -> bool {
    let plain = plain.trim_start_matches('-');
    let (whole, fraction) = plain.split_once('.').unwrap_or((plain, ""));
    let aligned = format!("{}{whole}{fraction}", "0".repeat(whole.len() % 2));
    let pairs: Vec<_> = aligned.as_bytes().chunks(2).collect();
    let is_filled = |pair: &&[u8]| pair.iter().any(|&digit| digit != b'0');
    match (pairs.iter().position(is_filled), pairs.iter().rposition(is_filled)) {
        (Some(first), Some(last)) => {
            let exponent = whole.len().div_ceil(2) as isize - 1 - first as isize;
            last - first < 20 && (-65..=62).contains(&exponent)
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_has_twenty_pairs_of_digits_and_a_bounded_exponent() {
        let (nines, zeros) = (|count| "9".repeat(count), |count| "0".repeat(count));
        for (digits, fits) in [
            ("0".to_owned(), true),
            (format!("-{}", nines(40)), true),
            (nines(41), false),
            (format!("9.{}", nines(38)), true),
            (format!("9.{}", nines(39)), false),
            (format!("9{}", zeros(125)), true),
            (format!("1{}", zeros(126)), false),
            (format!("0.{}1", zeros(129)), true),
            (format!("0.{}1", zeros(130)), false),
        ] {
            assert_eq!(is_number(&digits), fits, "{digits}");
        }
    }
}
