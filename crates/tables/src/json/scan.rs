//! Checks JSON and finds an object's fields, without converting any value.

use std::ops::Range;

use crate::block::Block;
use crate::limits;
use crate::masks::{find_json_special, skip_digits};
use crate::text_file::byte_order_marks;

/// Where the text stops being JSON, and what should have stood there.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Fault {
    pub(super) at: usize,
    pub(super) problem: Problem,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Problem {
    Expected(&'static str),
    TooDeep,
    TooWide,
}

pub(super) fn expected(what: &'static str, at: usize) -> Fault {
    Fault { at, problem: Problem::Expected(what) }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Null,
    Bool,
    Number,
    Text,
    EscapedText,
    Nested,
}

/// A field of an object.
#[derive(Debug, Clone)]
pub(crate) struct Member {
    /// With its quotes.
    pub(crate) name: Range<usize>,
    /// With its quotes or brackets.
    pub(super) value: Range<usize>,
    pub(super) kind: Kind,
}

/// A field of an object inside a record. The record's own are at depth 1.
#[derive(Debug, Clone)]
pub(super) struct Inner {
    pub(super) depth: usize,
    pub(super) member: Member,
}

/// Takes the inner fields as they are checked, so that finding one needs no second scan.
pub(super) trait Listing {
    fn clear(&mut self) {}
    fn add(&mut self, _: Inner) {}
}

impl Listing for () {}

impl Listing for Vec<Inner> {
    fn clear(&mut self) {
        self.clear();
    }

    #[inline(always)]
    fn add(&mut self, field: Inner) {
        self.push(field);
    }
}

#[inline(always)]
pub(super) fn skip_space(text: &[u8], mut at: usize) -> usize {
    while matches!(text.get(at), Some(b' ' | b'\t' | b'\r' | b'\n')) {
        at += 1;
    }
    at
}

/// Skips white space, and the byte-order marks that `cat` leaves where it joins files.
#[inline(always)]
pub(super) fn skip_between_records(text: &[u8], at: usize) -> usize {
    let at = skip_space(text, at);
    match text.get(at) {
        Some(b'{') | None => at,
        _ => skip_space(text, at + byte_order_marks(&text[at..])),
    }
}

/// Lists the fields of the object at `at`, and returns its end.
#[inline]
pub(crate) fn scan_object(
    text: &[u8],
    at: usize,
    members: &mut Vec<Member>,
) -> Result<usize, Fault> {
    scan_listing(text, at, members, &mut ())
}

/// As [`scan_object`], and lists the fields of the objects inside it too.
#[inline]
pub(super) fn scan_listing(
    text: &[u8],
    at: usize,
    members: &mut Vec<Member>,
    inner: &mut impl Listing,
) -> Result<usize, Fault> {
    inner.clear();
    members.clear();
    if text.get(at) != Some(&b'{') {
        return Err(expected("an object", at));
    }
    let mut at = skip_space(text, at + 1);
    if text.get(at) == Some(&b'}') {
        return Ok(at + 1);
    }
    while members.len() < limits::COLUMNS {
        let (name_end, start) = scan_name(text, at)?;
        let (kind, end) = scan_value(text, start, 1, inner)?;
        members.push(Member { name: at..name_end, value: start..end, kind });
        at = skip_space(text, end);
        match text.get(at) {
            Some(b',') => at = skip_space(text, at + 1),
            Some(b'}') => return Ok(at + 1),
            _ => return Err(expected("',' or '}'", at)),
        }
    }
    Err(Fault { at, problem: Problem::TooWide })
}

/// Whether `text` is one JSON value.
pub(crate) fn is_value(text: &[u8]) -> bool {
    let scanned = scan_value(text, skip_space(text, 0), 1, &mut ());
    scanned.is_ok_and(|(_, end)| skip_space(text, end) == text.len())
}

/// The end of a field's name, and the start of its value.
#[cfg_attr(not(debug_assertions), inline(always))]
fn scan_name(text: &[u8], at: usize) -> Result<(usize, usize), Fault> {
    if text.get(at) != Some(&b'"') {
        return Err(expected("a name in double quotes", at));
    }
    let (_, end) = scan_string(text, at)?;
    let colon = skip_space(text, end);
    if text.get(colon) != Some(&b':') {
        return Err(expected("':'", colon));
    }
    Ok((end, skip_space(text, colon + 1)))
}

#[inline(always)]
pub(super) fn scan_value(
    text: &[u8],
    at: usize,
    depth: usize,
    inner: &mut impl Listing,
) -> Result<(Kind, usize), Fault> {
    match text.get(at) {
        Some(b'"') => scan_string(text, at),
        Some(b'0'..=b'9') => scan_number(text, at),
        Some(b'{' | b'[') => Ok((Kind::Nested, scan_nested(text, at, depth + 1, inner)?)),
        Some(b'-') if text.get(at + 1) != Some(&b'I') => scan_number(text, at + 1),
        _ => scan_word(text, at),
    }
}

fn scan_word(text: &[u8], at: usize) -> Result<(Kind, usize), Fault> {
    // The last three are not JSON, but Python writes them.
    const WORDS: [(&[u8], Kind); 6] = [
        (b"null", Kind::Null),
        (b"true", Kind::Bool),
        (b"false", Kind::Bool),
        (b"NaN", Kind::Number),
        (b"Infinity", Kind::Number),
        (b"-Infinity", Kind::Number),
    ];
    let found = WORDS.iter().find(|(word, _)| text[at..].starts_with(word));
    found.map(|(word, kind)| (*kind, at + word.len())).ok_or(expected("a value", at))
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn scan_string(text: &[u8], at: usize) -> Result<(Kind, usize), Fault> {
    let (mut kind, mut at) = (Kind::Text, at + 1);
    loop {
        at = find_json_special(text, at).unwrap_or(text.len());
        at += match text[at..] {
            [b'"', ..] => return Ok((kind, at + 1)),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
            [b'\\', ..] => return Err(expected("a valid escape", at)),
            _ => return Err(expected("a closing quote or an escape", at)),
        };
        kind = Kind::EscapedText;
    }
}

#[cfg_attr(not(debug_assertions), inline(always))]
fn scan_number(text: &[u8], at: usize) -> Result<(Kind, usize), Fault> {
    let digits = |from: usize| match skip_digits(text, from) {
        end if end == from => Err(expected("a digit", from)),
        end => Ok(end),
    };
    let mut at = if text.get(at) == Some(&b'0') { at + 1 } else { digits(at)? };
    if text.get(at) == Some(&b'.') {
        at = digits(at + 1)?;
    }
    if matches!(text.get(at), Some(b'e' | b'E')) {
        at = digits(at + 1 + usize::from(matches!(text.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Ok((Kind::Number, at))
}

/// Recurses. An unoptimised build gives every inlined local a place of its own in this frame, so the
/// scanners of names, strings and numbers are not inlined there.
fn scan_nested(
    text: &[u8],
    at: usize,
    depth: usize,
    inner: &mut impl Listing,
) -> Result<usize, Fault> {
    if depth > limits::NESTING {
        return Err(Fault { at, problem: Problem::TooDeep });
    }
    let (close, next) = if text[at] == b'{' { (b'}', "',' or '}'") } else { (b']', "',' or ']'") };
    let mut at = skip_space(text, at + 1);
    if text.get(at) == Some(&close) {
        return Ok(at + 1);
    }
    loop {
        let (name_end, start) = if close == b'}' { scan_name(text, at)? } else { (at, at) };
        let (kind, end) = scan_value(text, start, depth, inner)?;
        // The members of a list have no names, and so are not fields.
        if close == b'}' {
            inner.add(Inner {
                depth,
                member: Member { name: at..name_end, value: start..end, kind },
            });
        }
        at = skip_space(text, end);
        match text.get(at) {
            Some(b',') => at = skip_space(text, at + 1),
            Some(&byte) if byte == close => return Ok(at + 1),
            _ => return Err(expected(next, at)),
        }
    }
}

/// Appends valid JSON without the white space between its tokens.
pub(crate) fn write_compact(text: &[u8], target: &mut Block) {
    let mut at = 0;
    while let Some(&byte) = text.get(at) {
        let end = match byte {
            b'"' => scan_string(text, at).map_or(text.len(), |(_, end)| end),
            _ => at + 1,
        };
        if !byte.is_ascii_whitespace() {
            target.extend_from(text, at..end);
        }
        at = end;
    }
}
