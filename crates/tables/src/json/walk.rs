//! Steps through the records of a segment.

use std::borrow::Cow;
use std::ops::Range;

use super::cut::{Framing, Segment};
use super::nested::Scanned;
use super::scan::{
    Fault, Inner, Member, Problem, expected, scan_listing, scan_object, skip_between_records,
    skip_space,
};
use crate::masks::find_any;
use crate::text_file::{check_utf8, count_lines, excerpt};
use crate::{Error, limits};

#[derive(Debug)]
pub(super) struct Walk {
    at: usize,
    /// The line or record number of the present record.
    pub(super) number: u64,
    pub(super) blank_lines: u64,
    /// Of the present record.
    pub(super) members: Vec<Member>,
    /// The fields inside those, if they are wanted.
    inner: Option<Vec<Inner>>,
}

impl Walk {
    pub(super) fn new(segment: &Segment) -> Result<Self, Error> {
        check_utf8(&segment.text).map_err(|(at, reason)| error_at(segment, at, reason))?;
        let number = match segment.framing {
            Framing::Lines => segment.first_line - 1,
            Framing::Sequence | Framing::Array => segment.records_before,
        };
        Ok(Self { at: 0, number, blank_lines: 0, members: Vec::new(), inner: None })
    }

    pub(super) fn listing_inner(self, is_wanted: bool) -> Self {
        Self { inner: is_wanted.then(Vec::new), ..self }
    }

    /// The present record.
    #[inline]
    pub(super) fn scanned<'a>(&'a self, segment: &'a Segment) -> Scanned<'a> {
        let inner = self.inner.as_deref().unwrap_or_default();
        Scanned { text: &segment.text, members: &self.members, inner }
    }

    #[inline(always)]
    fn scan(&mut self, text: &[u8], start: usize) -> Result<usize, Fault> {
        match &mut self.inner {
            None => scan_object(text, start, &mut self.members),
            Some(inner) => scan_listing(text, start, &mut self.members, inner),
        }
    }

    /// The next object, with its braces.
    #[inline]
    pub(super) fn next(&mut self, segment: &Segment) -> Result<Option<Range<usize>>, Error> {
        let next = match segment.framing {
            Framing::Lines => self.next_line(&segment.text),
            Framing::Sequence => {
                self.object_at(&segment.text, skip_between_records(&segment.text, self.at))
            }
            Framing::Array => self.next_item(segment),
        };
        next.map_err(|fault| describe(segment, fault))
    }

    fn next_line(&mut self, text: &[u8]) -> Result<Option<Range<usize>>, Fault> {
        while self.at < text.len() {
            let end = find_any(text, self.at, [b'\n']).unwrap_or(text.len());
            let line = &text[..end];
            let start = skip_between_records(line, self.at);
            // Scanning is quicker with no end near. The line alone tells where a fault lies.
            let object = match self.scan(text, start) {
                Ok(after) if after <= end => Some(self.found(start..after)),
                _ => self.object_at(line, start)?,
            };
            if object.is_some() && skip_space(line, self.at) < end {
                return Err(expected("the end of the line", skip_space(line, self.at)));
            }
            self.at = text.len().min(end + 1);
            if object.is_some() {
                return Ok(object);
            }
            self.number += 1;
            self.blank_lines += 1;
        }
        Ok(None)
    }

    /// A segment of an array starts at its bracket or right after an item.
    fn next_item(&mut self, segment: &Segment) -> Result<Option<Range<usize>>, Fault> {
        let text = &segment.text[..];
        let is_opening = segment.is_first && self.at == 0;
        let mark = skip_between_records(text, self.at);
        let after = skip_space(text, text.len().min(mark + 1));
        let closing = match text.get(mark) {
            None if segment.is_last => return Err(expected("',' or ']'", mark)),
            None => return Ok(None),
            Some(b'[') if is_opening && text.get(after) == Some(&b']') => after,
            Some(b']') => mark,
            Some(&byte) if is_opening || byte == b',' => {
                return self.object_at(text, after)?.ok_or(expected("an object", after)).map(Some);
            }
            Some(_) => return Err(expected("',' or ']'", mark)),
        };
        match skip_space(text, closing + 1) {
            end if end == text.len() => Ok(None),
            end => Err(expected("nothing after the array", end)),
        }
    }

    #[inline]
    fn object_at(&mut self, text: &[u8], start: usize) -> Result<Option<Range<usize>>, Fault> {
        if start == text.len() {
            return Ok(None);
        }
        let end = self.scan(text, start)?;
        Ok(Some(self.found(start..end)))
    }

    fn found(&mut self, object: Range<usize>) -> Range<usize> {
        (self.at, self.number) = (object.end, self.number + 1);
        object
    }

    /// A fault of the present record.
    pub(super) fn error(&self, segment: &Segment, reason: String) -> Error {
        segment.place.error_at(self.number, reason)
    }
}

fn error_at(segment: &Segment, at: usize, reason: String) -> Error {
    let line = segment.first_line + count_lines(&segment.text[..at]);
    Error::input(format!("{}, line {line}", segment.place.name()), reason)
}

fn describe(segment: &Segment, Fault { at, problem }: Fault) -> Error {
    let rest = &segment.text[at..];
    let found = match memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()) {
        _ if rest.is_empty() => "the end of the input".to_owned(),
        0 => "the end of the line".to_owned(),
        end => format!("\"{}\"", excerpt(&rest[..end])),
    };
    let is_early = segment.is_first && segment.text[..at].trim_ascii().len() <= 1;
    let hint = if is_early { "; if this is not JSON, set --input-format" } else { "" };
    let before = segment.text[..at].trim_ascii_end();
    let reason = match problem {
        Problem::Expected(_) if before.ends_with(b",") && matches!(rest, [b']' | b'}', ..]) => {
            format!("invalid JSON: a comma comes before {found}, with nothing after it")
        }
        Problem::Expected(what) => format!("invalid JSON: expected {what}, found {found}{hint}"),
        Problem::TooDeep => {
            format!("values nest more than {} deep, which is the limit", limits::NESTING)
        }
        Problem::TooWide => too_many_fields(),
    };
    error_at(segment, at, reason)
}

pub(super) fn too_many_fields() -> String {
    format!("there are more than {} fields, which is the limit", limits::COLUMNS)
}

/// The text of a JSON string, given with its quotes.
pub(crate) fn unquote(quoted: &[u8]) -> Result<Cow<'_, str>, String> {
    let inner = &quoted[1..quoted.len() - 1];
    if !inner.contains(&b'\\') {
        return Ok(String::from_utf8_lossy(inner));
    }
    let half = |_| format!("the text {} holds half of a surrogate pair", excerpt(quoted));
    serde_json::from_slice(quoted).map(Cow::Owned).map_err(half)
}
