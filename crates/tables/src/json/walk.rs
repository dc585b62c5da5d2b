//! Steps through the records of a segment.

use std::borrow::Cow;
use std::ops::Range;

use super::cut::Segment;
use super::framing::Framing;
use super::nested::Scanned;
use super::scan::{
    Fault, Inner, Kind, Member, Problem, expected, scan_listing, scan_object, skip_between_records,
    skip_space,
};
use crate::input::probing::{REJECTS_COLUMNS, WAS_MALFORMED, own_columns};
use crate::masks::find_any;
use crate::records::Faults;
use crate::text_file::{check_utf8, count_lines, excerpt, record_too_long};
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
    is_utf8: bool,
    /// An offset, and its line.
    counted: (usize, u64),
    pub(super) faults: Faults,
}

impl Walk {
    pub(super) fn new(segment: &Segment) -> Self {
        let number = match segment.framing {
            Framing::Lines => segment.first_line - 1,
            Framing::Sequence | Framing::Array => segment.records_before,
        };
        let mut walk = Self {
            at: 0,
            number,
            blank_lines: 0,
            members: Vec::new(),
            inner: None,
            is_utf8: check_utf8(&segment.text).is_ok(),
            counted: (0, segment.first_line),
            faults: Faults::new(segment.options.rejects_malformed),
        };
        if segment.is_too_long {
            (walk.at, walk.number) = (segment.text.len(), segment.first_line);
            walk.refuse(segment, 0..walk.at, record_too_long(segment.options.record_bytes()));
        }
        walk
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

    /// The next object, with its braces. A malformed record is added to the faults.
    #[inline]
    pub(super) fn next(&mut self, segment: &Segment) -> Option<Range<usize>> {
        while self.faults.end().is_none() {
            let (from, number) = (self.at, self.number);
            let next = match segment.framing {
                Framing::Lines => self.next_line(&segment.text),
                Framing::Sequence => self.next_in_sequence(segment),
                Framing::Array => self.next_item(segment),
            };
            match next {
                Ok(Some(object)) if !self.is_utf8 && !self.checks_out(segment, &object) => {}
                Ok(Some(_)) if self.may_be_a_reject(segment) && !self.restore(segment) => {}
                Ok(object) => return object,
                Err(fault) => self.pass_over(segment, (from, number), fault),
            }
        }
        None
    }

    #[inline(always)]
    fn may_be_a_reject(&self, segment: &Segment) -> bool {
        self.members.last().is_some_and(|last| segment.text[last.name.start + 1] == b'_')
    }

    /// Drops the fields that a rejects file added. False if the record stands for a malformed one.
    #[inline(never)]
    fn restore(&mut self, segment: &Segment) -> bool {
        let text = &segment.text[..];
        let last = &self.members[self.members.len().saturating_sub(REJECTS_COLUMNS.len())..];
        let mut names = [""; REJECTS_COLUMNS.len()];
        for (name, member) in names.iter_mut().zip(last) {
            *name = str::from_utf8(&text[member.name.start + 1..member.name.end - 1]).unwrap_or("");
        }
        let added = last.len() - own_columns(&names[..last.len()], &segment.options);
        let held = last
            .last()
            .filter(|it| added == names.len() && matches!(it.kind, Kind::Text | Kind::EscapedText));
        let held = held.and_then(|member| unquote(&text[member.value.clone()]).ok());
        self.members.truncate(self.members.len() - added);
        let Some(held) = held.filter(|_| self.members.iter().all(|it| it.kind == Kind::Null))
        else {
            return true;
        };
        let error = segment.place.error_at(self.number, WAS_MALFORMED);
        self.faults.add(segment.place.position(self.number), held.as_bytes(), error);
        false
    }

    #[cold]
    fn checks_out(&mut self, segment: &Segment, object: &Range<usize>) -> bool {
        let Err((at, reason)) = check_utf8(&segment.text[object.clone()]) else { return true };
        let error = self.error_at(segment, object.start + at, reason);
        self.faults.add(segment.place.position(self.number), &segment.text[object.clone()], error);
        false
    }

    /// Goes on at the next line, or in a sequence at the next one that starts with a brace.
    #[cold]
    fn pass_over(&mut self, segment: &Segment, (from, number): (usize, u64), fault: Fault) {
        let text = &segment.text[..];
        let start = match segment.framing {
            Framing::Lines => memchr::memrchr(b'\n', &text[..fault.at]).map_or(0, |end| end + 1),
            Framing::Sequence | Framing::Array => skip_between_records(text, from).min(fault.at),
        };
        let boundary = if segment.framing == Framing::Lines { &b"\n"[..] } else { b"\n{" };
        let end =
            memchr::memmem::find(&text[start..], boundary).map_or(text.len(), |at| start + at);
        let counts_lines = segment.framing.counts_lines(&segment.options);
        self.number = (number + 1).max(if counts_lines { self.line_at(text, start) } else { 0 });
        self.at = text.len().min(end + 1);
        let error = match check_utf8(&text[start..end.min(fault.at + 4)]) {
            Err((at, reason)) if start + at <= fault.at => {
                self.error_at(segment, start + at, reason)
            }
            _ => self.error_at(segment, fault.at, describe(segment, fault)),
        };
        let position = segment.place.position(self.number);
        match segment.framing {
            // Nothing shows where the next item starts.
            Framing::Array => self.faults.fail(position, error),
            _ => self.faults.add(position, text[start..end].trim_ascii_end(), error),
        }
    }

    /// Offsets must not fall from one call to the next.
    fn line_at(&mut self, text: &[u8], at: usize) -> u64 {
        self.counted = (at, self.line_ahead(text, at));
        self.counted.1
    }

    fn line_ahead(&self, text: &[u8], at: usize) -> u64 {
        self.counted.1 + memchr::memchr_iter(b'\n', &text[self.counted.0..at]).count() as u64
    }

    fn error_at(&self, segment: &Segment, at: usize, reason: String) -> Error {
        let line = match segment.framing {
            Framing::Lines => self.number,
            framing if framing.counts_lines(&segment.options) => self.line_ahead(&segment.text, at),
            _ => segment.first_line + count_lines(&segment.text[..at]),
        };
        Error::input(format!("{}, line {line}", segment.place.name()), reason)
    }

    fn next_in_sequence(&mut self, segment: &Segment) -> Result<Option<Range<usize>>, Fault> {
        let object = self.object_at(&segment.text, skip_between_records(&segment.text, self.at))?;
        if let Some(object) = object.as_ref().filter(|_| segment.options.rejects_malformed) {
            self.number = self.number.max(self.line_at(&segment.text, object.start));
        }
        Ok(object)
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

    /// For a fault of the present record.
    pub(super) fn refuse(&mut self, segment: &Segment, object: Range<usize>, reason: String) {
        let error = segment.place.error_at(self.number, reason);
        self.faults.add(segment.place.position(self.number), &segment.text[object], error);
    }
}

fn describe(segment: &Segment, Fault { at, problem }: Fault) -> String {
    let rest = &segment.text[at..];
    let found = match memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len()) {
        _ if rest.is_empty() => "the end of the input".to_owned(),
        0 => "the end of the line".to_owned(),
        end => format!("\"{}\"", excerpt(&rest[..end])),
    };
    let is_early = segment.is_first && segment.text[..at].trim_ascii().len() <= 1;
    let hint = if is_early { "; if this is not JSON, set --input-format" } else { "" };
    let before = segment.text[..at].trim_ascii_end();
    match problem {
        Problem::Expected(_) if before.ends_with(b",") && matches!(rest, [b']' | b'}', ..]) => {
            format!("invalid JSON: a comma comes before {found}, with nothing after it")
        }
        Problem::Expected(what) => format!("invalid JSON: expected {what}, found {found}{hint}"),
        Problem::TooDeep => {
            format!("values nest more than {} deep, which is the limit", limits::NESTING)
        }
        Problem::TooWide => too_many_fields(),
    }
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
