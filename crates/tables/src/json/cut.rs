//! Cuts JSON at the ends of records.

use super::scan::{scan_object, skip_between_records, skip_space};
use crate::block::Block;
use crate::input::Feed;
use crate::locations::{Place, Unit};
use crate::masks::{Lanes, between, escaped_bytes, ones};
use crate::text_file::{count_lines, record_too_long};
use crate::{Error, limits};

/// How records follow each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Framing {
    /// One a line.
    Lines,
    /// One after another, on any number of lines, as `jq` prints them.
    Sequence,
    /// In one array.
    Array,
}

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
}

pub(super) struct Cutter {
    feed: Feed,
    pub(super) framing: Framing,
    record_bytes: usize,
    line: u64,
    records: u64,
    is_started: bool,
    is_finished: bool,
}

impl Cutter {
    pub(super) fn new(mut feed: Feed, record_bytes: usize) -> Result<Self, Error> {
        let framing = find_framing(&mut feed, record_bytes)?;
        feed.place.count_in(if framing == Framing::Lines { Unit::Line } else { Unit::Record });
        Ok(Self {
            feed,
            framing,
            record_bytes,
            line: 1,
            records: 0,
            is_started: false,
            is_finished: false,
        })
    }

    pub(super) fn is_live(&self) -> bool {
        self.feed.is_live()
    }

    pub(super) fn next(&mut self, chunk_bytes: usize) -> Result<Option<Segment>, Error> {
        if self.is_finished {
            return Ok(None);
        }
        self.feed.fill(chunk_bytes)?;
        let (len, records) = loop {
            let held = self.feed.held();
            let cut = match self.framing {
                _ if self.feed.has_ended() => Some((held.len(), 0)),
                Framing::Lines => memchr::memrchr(b'\n', held).map(|end| (end + 1, 0)),
                Framing::Sequence => whole_records(held, 0),
                Framing::Array => whole_records(held, if self.is_started { 0 } else { -1 }),
            };
            match cut {
                Some(cut) => break cut,
                None if held.len() > self.record_bytes => {
                    let place = format!("{}, line {}", self.feed.place.name(), self.line);
                    return Err(Error::input(place, record_too_long(self.record_bytes)));
                }
                None => self.feed.fill_more(None)?,
            };
        };
        self.is_finished = self.feed.has_ended();
        let segment = Segment {
            text: self.feed.take(len),
            place: self.feed.place.clone(),
            framing: self.framing,
            first_line: self.line,
            records_before: self.records,
            is_first: !std::mem::replace(&mut self.is_started, true),
            is_last: self.is_finished,
            source_bytes: self.feed.take_progress(),
        };
        self.line += match self.framing {
            Framing::Lines => memchr::memchr_iter(b'\n', &segment.text).count() as u64,
            Framing::Sequence | Framing::Array => count_lines(&segment.text),
        };
        self.records += records;
        Ok(Some(segment))
    }
}

/// By lines, if the first record has its line to itself.
fn find_framing(feed: &mut Feed, record_bytes: usize) -> Result<Framing, Error> {
    loop {
        let text = &feed.held()[skip_between_records(feed.held(), 0)..];
        if text.first() == Some(&b'[') {
            return Ok(Framing::Array);
        }
        let end = memchr::memchr(b'\n', text);
        let line = text[..end.unwrap_or(text.len())].trim_ascii_end();
        let is_known = end.is_some() || feed.has_ended() || text.len() > record_bytes;
        match scan_object(line, 0, &mut Vec::new()) {
            Ok(end) if skip_space(line, end) < line.len() => return Ok(Framing::Sequence),
            Err(fault) if is_known && fault.at == line.len() && end.is_some() => {
                return Ok(Framing::Sequence);
            }
            _ if is_known => return Ok(Framing::Lines),
            _ => feed.fill_more(None)?,
        };
    }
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
