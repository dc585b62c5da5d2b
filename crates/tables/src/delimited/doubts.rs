//! Signs that text is quoted in another way than was assumed, and the flags that would settle it.

use super::dialect::{Dialect, NO_QUOTE};
use super::find_unquotable;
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

/// For a record of `fields` fields that spans lines: whether each line could be such a record.
pub(super) fn swallowed_rows(record: &[u8], fields: usize, separator: u8) -> Option<String> {
    let mut lines = record.split(|byte| b"\r\n".contains(byte)).filter(|line| !line.is_empty());
    let is_row = |line: &[u8]| memchr::memchr_iter(separator, line).count() + 1 >= fields;
    lines.all(is_row).then(|| {
        "a quote in this row encloses lines that look like rows of their own; set --quote none if \
         they are, or --quote '\"' if they are one value"
            .to_owned()
    })
}

/// How a row uses quotes.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct QuoteUse {
    /// Around a value that would read the same without them.
    pub(super) needless: bool,
    /// In a field that they do not enclose, which no program that quotes would write.
    pub(super) bare: bool,
}

impl QuoteUse {
    /// Adds a field, given without the quotes that enclosed it.
    pub(super) fn add(self, (text, quoted): (&[u8], bool), separator: u8) -> Self {
        let is_plain = !text.is_empty() && find_unquotable(text, 0, separator) == text.len();
        Self {
            needless: self.needless || quoted && is_plain,
            bare: self.bare || !quoted && text.contains(&b'"'),
        }
    }
}

/// For a field in needless quotes, where those may be part of its value.
pub(super) const QUOTES_MAY_BE_TEXT: &str = "set --quote none if the quotes around a field in this row \
     are part of its value, or --quote '\"' if they are not";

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

/// A note for the start of a file in which every backslash could be an escape. Some Windows paths
/// look the same, so it is no error.
pub(super) fn escapes_kept(mut text: &[u8], dialect: Dialect) -> Option<String> {
    let (is_unquoted, mut first) = (is_often_unquoted(dialect.separator), None);
    let escapable: &[u8] = if is_unquoted { br#"\"'tnrN"# } else { br#"\"N"# };
    while let Some(at) = memchr::memchr(b'\\', text)
        && let [_, next, ..] = text[at..]
    {
        if !escapable.contains(&next) {
            return None;
        }
        first = first.or((next != b'N').then_some(char::from(next)));
        text = &text[at + 2..];
    }
    let flags = if is_unquoted { r"--escape '\' --quote none" } else { r"--escape '\'" };
    first.map(|next| format!("kept backslashes as they are; if \\{next} is an escape, set {flags}"))
}
