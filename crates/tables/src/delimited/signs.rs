//! Watches every row of a file for weak signs that it is written in another way than it is read.
//! One is worth a note, and two that contradict each other are an error.

use std::sync::{Mutex, PoisonError};

use super::dialect::{Bare, Dialect, NO_QUOTE};
use super::doubts::{Backslashes, QUOTE_SWALLOWS_ROWS, backslashes, is_often_unquoted};
use super::find_unquotable;
use super::split::{Cell, Record, Splitter};
use crate::Notes;
use crate::locations::Place;
use crate::records::Faults;

const QUOTES_MAY_BE_TEXT: &str = "set --quote none if the quotes around a field in this row are \
    part of its value, or --quote '\"' if they are not";

#[derive(Debug, Clone, Copy)]
enum Sign {
    /// Around a value that would read the same without them.
    NeedlessQuotes,
    /// In a field that it does not enclose, which no program that quotes would write.
    BareQuote,
    DoubledEscape,
    LoneEscape,
    KeptEscape,
}

/// For each sign, the first line that is known to have it.
type Lines = [Option<u64>; 5];

#[derive(Debug)]
pub(super) struct Signs {
    dialect: Dialect,
    watches_quotes: bool,
    watches_backslashes: bool,
    lines: Mutex<Lines>,
}

/// Whether a field would read the same without its quotes.
#[inline]
pub(super) fn has_needless_quotes(splitter: &Splitter, record: &Record, separator: u8) -> bool {
    (0..record.fields as usize).any(|field| {
        // Searching on in the whole text needs no padded copy of a short field.
        let Cell { range, quoted } = splitter.cell(record, field);
        quoted
            && !range.is_empty()
            && find_unquotable(splitter.bytes, range.start, separator) >= range.end
    })
}

pub(super) fn has_escapes(splitter: &Splitter, record: &Record, wanted: Bare) -> bool {
    let dialect = splitter.dialect;
    dialect.quote != NO_QUOTE
        && splitter
            .cells(record)
            .any(|(text, quoted)| !quoted && dialect.bare_escapes(text) == wanted)
}

impl Signs {
    /// A program that quotes every text quotes the header too.
    pub(super) fn new(dialect: Dialect, first_rows: &[u8], has_quoted_header: bool) -> Self {
        let is_unquoted = is_often_unquoted(dialect.separator);
        let keeps_backslashes = match dialect.escape {
            None => dialect.is_assumed || dialect.quote == NO_QUOTE,
            // Letters spell control characters only where nothing is quoted.
            Some(escape) => escape == b'\\' && dialect.quote != NO_QUOTE && is_unquoted,
        };
        Self {
            dialect,
            watches_quotes: dialect.is_assumed && is_unquoted && !has_quoted_header,
            watches_backslashes: keeps_backslashes
                && backslashes(first_rows, dialect.separator) != Backslashes::Text,
            lines: Mutex::default(),
        }
    }

    /// For a chunk that starts on `first_line`.
    pub(super) fn watch<'a>(
        &'a self,
        splitter: &Splitter,
        first_line: u64,
        (place, notes): (&'a Place, &'a Notes),
    ) -> Watch<'a> {
        let lines = *self.lines.lock().unwrap_or_else(PoisonError::into_inner);
        let seen = lines.map(|line| line.is_some_and(|line| line < first_line));
        let has_quotes = self.watches_quotes && memchr::memchr(b'"', splitter.bytes).is_some();
        Watch { signs: self, place, notes, first_line, has_quotes, seen }
    }
}

pub(super) struct Watch<'a> {
    signs: &'a Signs,
    place: &'a Place,
    notes: &'a Notes,
    first_line: u64,
    has_quotes: bool,
    /// The signs that an earlier row has had, which need no more looking for.
    seen: [bool; 5],
}

impl Watch<'_> {
    /// Looks at the records of the splitter's present window.
    pub(super) fn look(&mut self, splitter: &Splitter, records: &[Record], faults: &mut Faults) {
        if let Some(line) = splitter.doubtful_line {
            self.note("swallowed rows", self.first_line + u64::from(line), QUOTE_SWALLOWS_ROWS);
        }
        let Signs { dialect, watches_backslashes, .. } = *self.signs;
        let has_escapes_here = dialect.escapes_bare && !splitter.is_plain();
        let is_possible = [
            (Sign::NeedlessQuotes, self.has_quotes),
            (Sign::BareQuote, self.has_quotes && splitter.has_bare_quotes()),
            (Sign::DoubledEscape, has_escapes_here),
            (Sign::LoneEscape, has_escapes_here),
            (Sign::KeptEscape, watches_backslashes && splitter.has_backslashes),
        ];
        for (sign, is_possible) in is_possible {
            if is_possible
                && !self.seen[sign as usize]
                && let Some(record) = records.iter().find(|it| self.shows(sign, splitter, it))
            {
                self.seen[sign as usize] = true;
                self.report(sign, splitter, record, faults);
            }
        }
    }

    fn shows(&self, sign: Sign, splitter: &Splitter, record: &Record) -> bool {
        let Dialect { separator, escape, .. } = self.signs.dialect;
        let text = splitter.record_text(record);
        let has_escapes = |kind| {
            escape.is_some_and(|it| text.contains(&it)) && has_escapes(splitter, record, kind)
        };
        match sign {
            Sign::NeedlessQuotes => has_needless_quotes(splitter, record, separator),
            Sign::BareQuote => {
                splitter.cells(record).any(|(it, quoted)| !quoted && it.contains(&b'"'))
            }
            Sign::DoubledEscape => has_escapes(Bare::Doubled),
            Sign::LoneEscape => has_escapes(Bare::Lone),
            Sign::KeptEscape => {
                matches!(backslashes(text, separator), Backslashes::Escapes(_))
                    && (escape.is_none() || has_escapes(Bare::Lone))
            }
        }
    }

    fn report(&self, sign: Sign, splitter: &Splitter, record: &Record, faults: &mut Faults) {
        let (line, dialect) = (self.first_line + u64::from(record.line), self.signs.dialect);
        let lines = {
            let mut lines = self.signs.lines.lock().unwrap_or_else(PoisonError::into_inner);
            lines[sign as usize] = Some(lines[sign as usize].map_or(line, |it| it.min(line)));
            *lines
        };
        let both = |one: Sign, other: Sign| lines[one as usize].zip(lines[other as usize]);
        let conflict = match sign {
            Sign::NeedlessQuotes | Sign::BareQuote => {
                if let Some(line) = lines[Sign::NeedlessQuotes as usize] {
                    self.note("quotes", line, &format!("dropped quotes; {QUOTES_MAY_BE_TEXT}"));
                }
                let reason = "other quotes in this file are ordinary characters";
                both(Sign::NeedlessQuotes, Sign::BareQuote)
                    .map(|lines| (lines, format!("{reason}; {QUOTES_MAY_BE_TEXT}")))
            }
            Sign::DoubledEscape | Sign::LoneEscape => {
                let escape = char::from(dialect.escape.unwrap_or_default());
                let read = format!("{escape}{escape} outside quotes was read as one {escape}");
                let remedy = format!(
                    "set --escape 'quoted:{escape}' if only quoted fields have escapes, as from \
                     Spark or PostgreSQL"
                );
                if let Some(line) = lines[Sign::DoubledEscape as usize] {
                    self.note("escapes", line, &format!("{read}; {remedy}"));
                }
                both(Sign::DoubledEscape, Sign::LoneEscape).map(|lines @ (_, lone)| {
                    let reason = format!(
                        "{read}, but line {lone} has one alone; {remedy}, or --quote none if \
                         nothing is quoted"
                    );
                    (lines, reason)
                })
            }
            Sign::KeptEscape => {
                let found = backslashes(splitter.record_text(record), dialect.separator);
                let Backslashes::Escapes(next) = found else { return };
                let more = if is_often_unquoted(dialect.separator) { " --quote none" } else { "" };
                let reason = format!(
                    "kept backslashes as they are; if \\{} is an escape, set --escape '\\'{more}",
                    char::from(next)
                );
                return self.note("backslashes", line, &reason);
            }
        };
        match conflict {
            // One of the two rows may be merely malformed, which must not end a stream.
            Some(((doubted, _), reason)) if faults.rejects() => {
                self.note("conflict", doubted, &reason)
            }
            Some(((doubted, other), reason)) => {
                let position = self.place.position(doubted.max(other));
                faults.fail(position, self.place.error_at(doubted, reason));
            }
            None => {}
        }
    }

    fn note(&self, topic: &'static str, line: u64, reason: &str) {
        let text = self.place.error_at(line, reason).to_string();
        self.notes.add_earliest(topic, self.place.position(line), text);
    }
}
