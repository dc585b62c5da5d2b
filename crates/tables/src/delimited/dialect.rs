//! How a file spells its fields, and the options that say so.

use std::ops::Range;

use fileset_values::printable;

use crate::block::Block;
use crate::{Error, ReadOptions};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Dialect {
    pub(super) separator: u8,
    /// [`NO_QUOTE`] if there is none.
    pub(super) quote: u8,
    pub(super) escape: Option<u8>,
    /// The escape works outside quotes too, as Python writes it. Spark and PostgreSQL use it only inside.
    pub(super) escapes_bare: bool,
    pub(super) comment: Option<u8>,
    /// No option says how fields are quoted, so signs of another way are errors.
    pub(super) is_assumed: bool,
    /// Spaces before a field are not part of it.
    pub(super) padded: bool,
    /// Positions count a sheet's rows, so a line break in a cell does not advance them.
    pub(super) is_sheet: bool,
}

/// The escapes of a field that has no quotes around it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Bare {
    Plain,
    /// It has a quote too, so a writer that escapes only within quotes would have enclosed it.
    Escaped,
    /// All are in pairs, each of which stands for one.
    Doubled,
    /// One is alone, as in `C:\data`, so its writer does not escape outside quotes.
    Lone,
}

/// A byte that UTF-8 never holds, so that text without quotes needs no code of its own.
pub(super) const NO_QUOTE: u8 = 0xFE;

impl Dialect {
    /// Of the text that a workbook's sheet is turned into.
    pub(super) const SHEET: Self = Self {
        separator: b',',
        quote: b'"',
        escape: None,
        escapes_bare: false,
        comment: None,
        is_assumed: false,
        padded: false,
        is_sheet: true,
    };

    /// The options' dialect with each separator that the text may have.
    pub(super) fn candidates(options: &ReadOptions, separators: &[u8]) -> Result<Vec<Self>, Error> {
        let mark = |flag, text: &Option<String>, example| {
            let parse = |text: &str| {
                let mark = parse_character(text).filter(u8::is_ascii_punctuation);
                mark.ok_or_else(|| {
                    Error::Usage(format!(
                        "{flag}: \"{}\" is not one ASCII punctuation mark; write it as {example}",
                        printable(text)
                    ))
                })
            };
            text.as_deref().map(parse).transpose()
        };
        let quote = match &options.quote {
            Some(word) if word.eq_ignore_ascii_case("none") => NO_QUOTE,
            text => mark("--quote", text, "\"'\" or none")?.unwrap_or(b'"'),
        };
        let quoted_only = options.escape.as_ref().and_then(|text| text.strip_prefix("quoted:"));
        let escape = quoted_only.map(str::to_owned).or_else(|| options.escape.clone());
        // A quote that escapes itself is a doubled one.
        let escape = mark("--escape", &escape, r"'\'")?.filter(|&escape| escape != quote);
        let escapes_bare = escape.is_some() && quoted_only.is_none();
        let comment = mark("--comment", &options.comment, "'#'")?;
        let is_assumed = options.quote.is_none() && options.escape.is_none();
        let dialect = |&separator: &u8| Self {
            separator,
            quote,
            escape,
            escapes_bare,
            comment,
            is_assumed,
            padded: separator != b' ',
            is_sheet: false,
        };
        let is_free =
            |separator: &&u8| ![Some(quote), escape, comment].contains(&Some(**separator));
        let dialects: Vec<_> = separators.iter().filter(is_free).map(dialect).collect();
        if dialects.is_empty() || comment.is_some() && [Some(quote), escape].contains(&comment) {
            let reason = "the separator, --quote, --escape and --comment need different characters";
            return Err(Error::Usage(reason.to_owned()));
        }
        Ok(dialects)
    }

    /// Whether fields are quoted as they are in output.
    pub(super) fn is_standard(&self) -> bool {
        self.quote == b'"' && self.escape.is_none()
    }

    /// Whether these bytes would mean the same as output.
    pub(super) fn reads_as_standard(&self, text: &[u8]) -> bool {
        self.is_standard()
            || memchr::memchr3(b'"', self.quote, self.escape.unwrap_or(b'"'), text).is_none()
    }

    /// Appends a cell's value as far as its last doubled quote or escape, and returns where the rest
    /// starts. `cell` lacks the quotes that enclosed it, if any did.
    #[inline]
    pub(super) fn unescape(
        &self,
        bytes: &[u8],
        cell: Range<usize>,
        quoted: bool,
        target: &mut Block,
    ) -> usize {
        let (escape, mut start) = (self.escape.unwrap_or(self.quote), cell.start);
        let escapes_apply = quoted
            || self.quote == NO_QUOTE
            || matches!(self.bare_escapes(&bytes[cell.clone()]), Bare::Escaped | Bare::Doubled);
        while let Some(at) =
            memchr::memchr2(self.quote, escape, &bytes[start..cell.end]).map(|at| start + at)
            && let [mark, next, ..] = bytes[at..cell.end]
        {
            let meant = match mark == self.quote {
                true => (quoted && next == mark).then_some(mark),
                false => self.escaped(next).filter(|_| escapes_apply),
            };
            target.extend_from(bytes, start..at);
            target.push(meant.unwrap_or(mark));
            start = at + 1 + usize::from(meant.is_some());
        }
        start
    }

    /// What a field with no quotes around it shows of its writer, in text that has quoting.
    pub(super) fn bare_escapes(&self, field: &[u8]) -> Bare {
        let Some(escape) = self.escape.filter(|it| field.contains(it)) else { return Bare::Plain };
        if field.contains(&self.quote) {
            return Bare::Escaped;
        }
        let mut runs = field.chunk_by(|left, right| left == right);
        match field {
            // MySQL's null.
            [_, b'N'] if field[0] == escape => Bare::Plain,
            _ if runs.any(|run| run[0] == escape && run.len() % 2 == 1) => Bare::Lone,
            _ if self.escapes_bare => Bare::Doubled,
            _ => Bare::Plain,
        }
    }

    /// What `byte` stands for after the escape; `None` if both stay, as in `C:\data` or `\N`.
    fn escaped(&self, byte: u8) -> Option<u8> {
        let has_letters = self.quote == NO_QUOTE && self.escape == Some(b'\\');
        match byte {
            b'\n' | b'\r' | b'"' | b'\'' => Some(byte),
            _ if byte == self.quote || byte == self.separator || Some(byte) == self.escape => {
                Some(byte)
            }
            // As PostgreSQL, MySQL and ClickHouse write them.
            _ if has_letters => b"0btnvfr"
                .iter()
                .zip(b"\0\x08\t\n\x0b\x0c\r")
                .find_map(|(&letter, &control)| (letter == byte).then_some(control)),
            _ => None,
        }
    }

    /// Where the quote stands that closes the one with which `field` starts.
    pub(super) fn closing_quote(&self, field: &[u8]) -> Option<usize> {
        let mut at = 1;
        loop {
            at += memchr::memchr2(self.quote, self.escape.unwrap_or(self.quote), field.get(at..)?)?;
            if field[at] == self.quote && field.get(at + 1) != Some(&self.quote) {
                return Some(at);
            }
            at += 2;
        }
    }
}

fn parse_character(text: &str) -> Option<u8> {
    match text.to_ascii_lowercase().as_str() {
        "tab" | "\\t" => Some(b'\t'),
        "comma" => Some(b','),
        "semicolon" => Some(b';'),
        "bar" | "pipe" | "\\|" => Some(b'|'),
        "space" => Some(b' '),
        "backslash" | "\\\\" => Some(b'\\'),
        _ if text.len() == 1 => Some(text.as_bytes()[0]),
        other => other.strip_prefix("\\x").and_then(|hex| u8::from_str_radix(hex, 16).ok()),
    }
}

pub(super) fn parse_separator(text: &str) -> Result<u8, Error> {
    parse_character(text).filter(|&byte| can_separate(byte)).ok_or_else(|| {
        Error::Usage(format!(
            "--delimiter: \"{}\" is not one ASCII character that can separate fields; write it as \
             ';', tab or \\x1f",
            printable(text)
        ))
    })
}

pub(super) fn can_separate(byte: u8) -> bool {
    byte.is_ascii() && !matches!(byte, b'"' | b'\r' | b'\n')
}
