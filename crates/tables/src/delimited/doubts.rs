//! Signs that text is quoted in another way than was assumed, and the flags that would settle it.

use super::dialect::{Dialect, NO_QUOTE};
use crate::text_file::{excerpt, record_too_long};

/// Whether files with this separator often have no quoting at all.
pub(super) fn is_often_unquoted(separator: u8) -> bool {
    !matches!(separator, b',' | b';')
}

/// For a field that has quotes, and is not enclosed by them.
pub(super) fn escaped_quote(field: &[u8], separator: u8) -> Option<String> {
    // Without quoting, a backslash is at home in a cell that holds JSON.
    let is_suspect = field.starts_with(b"\"") || !is_often_unquoted(separator);
    (is_suspect && memchr::memmem::find(field, br#"\""#).is_some()).then(|| {
        format!(
            "the field {} has a backslash before a quote; set --escape '\\' if that escapes it, \
             or --quote '\"' to keep the field as it is",
            excerpt(field)
        )
    })
}

/// Whether a record that spans lines is really several rows, joined by two stray quotes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Swallowing {
    No,
    Perhaps,
    Likely,
}

pub(super) const QUOTE_SWALLOWS_ROWS: &str = "a quote in this row encloses lines that look like \
    rows of their own; set --quote none if they are, or --quote '\"' if they are one value";

pub(super) fn swallowing(record: &[u8], fields: usize, dialect: Dialect) -> Swallowing {
    let separator = dialect.separator;
    if !lines(record).all(|line| count_fields(line, separator) >= fields) {
        return Swallowing::No;
    }
    if is_often_unquoted(separator) {
        return Swallowing::Likely;
    }
    // Commas are at home in a cell of several lines, but in prose a space follows them.
    let is_prose = |line: &[u8]| {
        let is_tight = |&at: &usize| dialect.padded || line.get(at + 1) != Some(&b' ');
        memchr::memchr_iter(separator, line).filter(is_tight).count() + 1 < fields
    };
    if lines(record).any(is_prose) {
        return Swallowing::No;
    }
    let rows: Vec<Vec<_>> =
        lines(record).map(|line| line.split(|&byte| byte == separator).collect()).collect();
    // Whether a value has digits, and whether it has anything else.
    let kind = |value: &[u8]| {
        let digits = value.iter().filter(|byte| byte.is_ascii_digit()).count();
        (!value.contains(&b'"')).then_some((digits > 0, digits < value.len()))
    };
    let is_column = |column: usize| match kind(rows[0][column]) {
        // Two words alone are too easily a coincidence.
        Some((false, has_text)) if !has_text || rows.len() * fields <= 4 => false,
        first => first.is_some() && rows.iter().all(|row| kind(row[column]) == first),
    };
    let is_table = rows.iter().all(|row| row.len() == fields) && (0..fields).any(is_column);
    // Only a program that quotes would double a quote.
    match is_table && memchr::memmem::find(record, b"\"\"").is_none() {
        true => Swallowing::Likely,
        false => Swallowing::Perhaps,
    }
}

/// For text in which a quote has stayed open: whether most of its later lines could be rows.
pub(super) fn rows_follow(text: &[u8], fields: usize, separator: u8) -> bool {
    let whole = &text[..memchr::memrchr2(b'\n', b'\r', text).unwrap_or(0)];
    let rows = lines(whole).skip(1).filter(|line| count_fields(line, separator) >= fields).count();
    rows > 0 && 2 * rows >= lines(whole).count() - 1
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (ends, mut start) = (memchr::memchr2_iter(b'\r', b'\n', text).chain([text.len()]), 0);
    let lines = ends.map(move |end| &text[std::mem::replace(&mut start, end + 1)..end]);
    lines.filter(|line| !line.is_empty())
}

fn count_fields(line: &[u8], separator: u8) -> usize {
    line.iter().filter(|&&byte| byte == separator).count() + 1
}

pub(super) fn row_too_long(most_bytes: usize) -> String {
    record_too_long(most_bytes) + ", or need --escape or --quote none"
}

/// What to try for a record that cannot be read, as the end of a message.
pub(super) fn advice(record: &[u8], dialect: Dialect) -> &'static str {
    if record.starts_with(b"#") && dialect.comment.is_none() {
        "; if it is a comment, set --comment '#'"
    } else if record.contains(&b'\\') && dialect.escape.is_none() {
        match record.contains(&dialect.quote) {
            true => {
                r"; if backslashes are escapes, set --escape '\', and if quotes are ordinary characters, --quote none"
            }
            false => r"; if backslashes are escapes, set --escape '\' --quote none",
        }
    } else if dialect.quote != NO_QUOTE && dialect.escape.is_some_and(|it| record.contains(&it)) {
        "; if nothing is quoted and separators are escaped, set --quote none"
    } else if record.contains(&dialect.quote) {
        "; if quotes are ordinary characters, set --quote none"
    } else if record.contains(&b'\'') && dialect.quote != b'\'' {
        "; if fields are in single quotes, set --quote \"'\""
    } else {
        ""
    }
}

/// What the backslashes of some text could be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Backslashes {
    /// There are none, or only those of `\N`.
    Harmless,
    /// Each could be an escape, as in some Windows paths too. The first comes before this byte.
    Escapes(u8),
    Text,
}

pub(super) fn backslashes(mut text: &[u8], separator: u8) -> Backslashes {
    let escapable: &[u8] = if is_often_unquoted(separator) { br#"\"'Nbfnrtv0"# } else { br#"\"N"# };
    let mut first = None;
    while let Some(at) = memchr::memchr(b'\\', text)
        && let [_, next, ..] = text[at..]
    {
        if !escapable.contains(&next) {
            return Backslashes::Text;
        }
        first = first.or((next != b'N').then_some(next));
        text = &text[at + 2..];
    }
    first.map_or(Backslashes::Harmless, Backslashes::Escapes)
}
