//! How a file's records follow each other, which its first lines show.

use super::scan::{scan_object, skip_between_records, skip_space};
use crate::input::Feed;
use crate::records::patience_left;
use crate::{Error, Format, ReadOptions};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    /// One a line.
    Lines,
    /// One after another, on any number of lines, as `jq` prints them.
    Sequence,
    /// In one array.
    Array,
}

impl Framing {
    /// Whether positions count lines. The cutter cannot count records that may be malformed.
    pub(super) fn counts_lines(self, options: &ReadOptions) -> bool {
        self == Self::Lines || self == Self::Sequence && options.rejects_malformed
    }
}

/// By lines, unless the first record shows otherwise. A malformed one shows nothing.
pub(super) fn find_framing(
    feed: &mut Feed,
    format: Format,
    options: &ReadOptions,
) -> Result<Framing, Error> {
    let doubts_array = options.rejects_malformed && format == Format::JsonLines;
    let mut first_line_at = None;
    loop {
        let text = &feed.held()[skip_between_records(feed.held(), 0)..];
        let is_all = feed.has_ended() || feed.held().len() > options.record_bytes();
        let framing = match text {
            [b'[', rest @ ..] => match rest.get(skip_space(rest, 0)) {
                None => is_all.then_some(Framing::Array),
                Some(b'{' | b']') if doubts_array => array_or_lines(text, is_all),
                Some(b'{' | b']') => Some(Framing::Array),
                // Such as `[INFO] starting`.
                Some(_) => Some(Framing::Lines),
            },
            _ => framing_of_objects(text, is_all, feed.is_live()),
        };
        if let Some(framing) = framing {
            return Ok(framing);
        }
        let is_broken_off = text.starts_with(b"{") && text.contains(&b'\n') && !is_printed(text);
        if !feed.fill_more(is_broken_off.then(|| patience_left(&mut first_line_at)))? {
            return Ok(Framing::Lines);
        }
    }
}

/// For JSON Lines that starts as an array does: a record on the next line shows a malformed first.
fn array_or_lines(text: &[u8], is_all: bool) -> Option<Framing> {
    let mut lines = text.split_inclusive(|&byte| byte == b'\n');
    let is_bracket = lines.next()?.trim_ascii() == b"[";
    match lines.next().filter(|line| line.ends_with(b"\n") || is_all) {
        Some(second) if !is_bracket && is_object(second) => Some(Framing::Lines),
        second => (second.is_some() || is_all).then_some(Framing::Array),
    }
}

/// `None` if more must be read to tell.
fn framing_of_objects(text: &[u8], is_all: bool, is_live: bool) -> Option<Framing> {
    let first_end = memchr::memchr(b'\n', text);
    let first = &text[..first_end.unwrap_or(text.len())];
    if let Ok(end) = scan_object(first, 0, &mut Vec::new()) {
        return match first.get(skip_space(first, end)) {
            Some(b'{') => Some(Framing::Sequence),
            _ => (first_end.is_some() || is_all).then_some(Framing::Lines),
        };
    }
    let lines = if is_all { text } else { &text[..=memchr::memrchr(b'\n', text)?] };
    let second = lines.split_inclusive(|&byte| byte == b'\n').nth(1).unwrap_or_default();
    match scan_object(lines, 0, &mut Vec::new()) {
        _ if is_printed(text) && !second.is_empty() && !second.starts_with(b"{") => {
            Some(Framing::Sequence)
        }
        Ok(_) => Some(Framing::Sequence),
        // The next record could be taken for the value that a broken line lacks.
        Err(fault) => (fault.at < lines.len() || is_all || is_live && is_object(second))
            .then_some(Framing::Lines),
    }
}

/// Whether the first line is a lone brace, as from a pretty-printer.
fn is_printed(text: &[u8]) -> bool {
    text.starts_with(b"{\n") || text.starts_with(b"{\r\n")
}

/// Whether a line is one whole object, from its first column on.
pub(crate) fn is_object(line: &[u8]) -> bool {
    scan_object(line, 0, &mut Vec::new()).is_ok_and(|end| skip_space(line, end) == line.len())
}
