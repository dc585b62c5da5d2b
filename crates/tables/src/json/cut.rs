//! Cuts JSON at the ends of records.

use std::sync::Arc;

use super::framing::{Framing, find_framing};
use crate::block::Block;
use crate::input::Feed;
use crate::locations::{Place, Unit};
use crate::masks::{Lanes, between, escaped_bytes, ones};
use crate::records::long_line;
use crate::text_file::{count_lines, record_too_long};
use crate::{Error, Format, ReadOptions, limits};

/// Whole records of one file.
#[derive(Debug)]
pub(super) struct Segment {
    pub(super) text: Block,
    pub(super) place: Place,
    pub(super) framing: Framing,
    pub(super) first_line: u64,
    /// The records before it in its file, unless the framing is by lines.
    pub(super) records_before: u64,
    pub(super) is_first: bool,
    pub(super) is_last: bool,
    pub(super) source_bytes: u64,
    pub(super) options: Arc<ReadOptions>,
    /// The text is the start of one line, which was too long to hold.
    pub(super) is_too_long: bool,
}

pub(super) struct Cutter {
    feed: Feed,
    pub(super) framing: Framing,
    options: Arc<ReadOptions>,
    line: u64,
    records: u64,
    is_started: bool,
    is_finished: bool,
    follows_long_line: bool,
}

impl Cutter {
    pub(super) fn new(
        mut feed: Feed,
        format: Format,
        options: &Arc<ReadOptions>,
    ) -> Result<Self, Error> {
        let framing = find_framing(&mut feed, format, options)?;
        let counts_lines = framing.counts_lines(options);
        feed.place.count_in(if counts_lines { Unit::Line } else { Unit::Record });
        Ok(Self {
            feed,
            framing,
            options: options.clone(),
            line: 1,
            records: 0,
            is_started: false,
            is_finished: false,
            follows_long_line: false,
        })
    }

    pub(super) fn is_live(&self) -> bool {
        self.feed.is_live()
    }

    pub(super) fn next(&mut self, chunk_bytes: usize) -> Result<Option<Segment>, Error> {
        if self.is_finished {
            return Ok(None);
        }
        // What follows a long line must not wait for more to come.
        if !(self.follows_long_line && self.feed.is_live()) {
            self.feed.fill(chunk_bytes)?;
        }
        let (record_bytes, mut is_too_long) = (self.options.record_bytes(), false);
        let (text, records) = loop {
            let held = self.feed.held();
            let cut = match self.framing {
                _ if self.feed.has_ended() => Some((held.len(), 0)),
                Framing::Lines => memchr::memrchr(b'\n', held).map(|end| (end + 1, 0)),
                Framing::Sequence if self.options.rejects_malformed => outermost_records(held),
                Framing::Sequence => whole_records(held, 0),
                Framing::Array => whole_records(held, if self.is_started { 0 } else { -1 }),
            };
            match cut {
                Some((len, records)) => break (self.feed.take(len), records),
                None if held.len() <= record_bytes => self.feed.fill_more(None)?,
                None if self.options.rejects_malformed && self.framing == Framing::Lines => {
                    is_too_long = true;
                    break (long_line(&mut self.feed, b"\n")?.0.into(), 0);
                }
                None => {
                    let place = format!("{}, line {}", self.feed.place.name(), self.line);
                    return Err(Error::input(place, record_too_long(record_bytes)));
                }
            };
        };
        self.follows_long_line = is_too_long;
        self.is_finished = self.feed.has_ended() && self.feed.held().is_empty();
        let segment = Segment {
            text,
            options: self.options.clone(),
            is_too_long,
            place: self.feed.place.clone(),
            framing: self.framing,
            first_line: self.line,
            records_before: self.records,
            is_first: !std::mem::replace(&mut self.is_started, true),
            is_last: self.is_finished,
            source_bytes: self.feed.take_progress(),
        };
        self.line += match self.framing {
            _ if is_too_long => 1,
            Framing::Lines => memchr::memchr_iter(b'\n', &segment.text).count() as u64,
            Framing::Sequence | Framing::Array => count_lines(&segment.text),
        };
        self.records += records;
        Ok(Some(segment))
    }
}

/// Where brackets cannot be trusted to pair: a record starts or ends with one in a line's first column.
fn outermost_records(text: &[u8]) -> Option<(usize, u64)> {
    let before_opening = memchr::memmem::rfind(text, b"\n{").map(|at| at + 1);
    let after_closing = memchr::memmem::rfind(text, b"\n}").map(|at| at + 2);
    let start = before_opening.max(after_closing).unwrap_or(0);
    let closed = whole_records(&text[start..], 0).filter(|(_, records)| *records > 0);
    let end = start + closed.map_or(0, |(len, _)| len);
    (end > 0).then_some((end, 0))
}

/// The end of the last whole record, and how many there are. Records lie at depth 0.
fn whole_records(text: &[u8], mut depth: i64) -> Option<(usize, u64)> {
    let (mut inside, mut escaped_first) = (0, 0);
    let (mut end, mut records) = (None, 0);
    for at in (0..text.len()).step_by(64) {
        let lanes = Lanes::load(text, at);
        let escaped = escaped_bytes(lanes.equal(b'\\'), &mut escaped_first);
        let strings = between(lanes.equal(b'"') & !escaped) ^ inside;
        inside = (strings >> 63).wrapping_neg();
        let opening = lanes.equal(b'{') | lanes.equal(b'[');
        for bit in ones((opening | lanes.equal(b'}') | lanes.equal(b']')) & !strings) {
            let opens = opening >> bit & 1 == 1;
            depth += if opens { 1 } else { -1 };
            if depth == 0 && !opens {
                (end, records) = (Some(at + bit + 1), records + 1);
            } else if !(-1..=limits::NESTING as i64).contains(&depth) {
                // The decoder will refuse it, with no need to read on.
                return Some((text.len(), records));
            }
        }
        // No string spans lines, so a quote is missing, and the decoder will say where.
        if strings & lanes.equal(b'\n') != 0 {
            return Some((text.len(), records));
        }
    }
    Some((end?, records))
}
