//! Splits text into records and cells, a cache-sized window at a time.

use std::ops::Range;

use super::dialect::Dialect;
use super::doubts::{QUOTE_SWALLOWS_ROWS, Swallowing, advice, escaped_quote, swallowing};
use super::scan::{Scanner, marks_and_backslashes, past_line_end};
use crate::block::Block;
use crate::limits;
use crate::masks::ones;
use crate::text_file::{byte_order_marks, count_lines};
use crate::vector::accelerated;

const WINDOW_BYTES: usize = 16 << 10;

/// One record of the present window.
#[derive(Debug, Clone, Copy)]
pub(super) struct Record {
    pub(super) start: u32,
    /// The index of its first field's end.
    first: u32,
    pub(super) fields: u32,
    /// Lines since the start of the text.
    pub(super) line: u32,
}

/// A record that cannot be split. Its quotes cannot be trusted, so it is taken to end with its line.
#[derive(Debug)]
pub(super) struct Fault {
    pub(super) line: u32,
    pub(super) text: Range<usize>,
    pub(super) reason: String,
}

/// A field's value.
#[derive(Debug)]
pub(super) struct Cell {
    pub(super) range: Range<usize>,
    pub(super) quoted: bool,
}

/// Whether a window holds each rarity. They are looked for by record only if it does.
#[derive(Debug, Default, Clone, Copy)]
struct Rarities {
    inner_breaks: u64,
    escapes: u64,
    trailers: u64,
    strays: u64,
}

pub(super) struct Splitter<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) dialect: Dialect,
    /// Whether the end of `bytes` ends a record.
    is_whole: bool,
    pub(super) has_byte_order_marks: bool,
    pub(super) has_backslashes: bool,
    /// The window's first record whose quotes may have swallowed rows.
    pub(super) doubtful_line: Option<u32>,
    scanner: Scanner<'a>,
    scanned: usize,
    /// Where each field ends. Only the first `end_count` are meant.
    ends: Vec<u32>,
    end_count: usize,
    /// For each record, the index after that of its last field's end.
    stops: Vec<u32>,
    rarities: Rarities,
    next_start: usize,
    next_line: u32,
    fault: Option<Fault>,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(bytes: &'a [u8], dialect: Dialect, is_whole: bool) -> Self {
        let (has_byte_order_marks, has_backslashes) = marks_and_backslashes(bytes);
        Self {
            bytes,
            dialect,
            is_whole,
            has_byte_order_marks,
            has_backslashes,
            doubtful_line: None,
            scanner: Scanner::new(bytes, dialect, has_byte_order_marks),
            scanned: 0,
            ends: Vec::new(),
            end_count: 0,
            stops: Vec::new(),
            rarities: Rarities::default(),
            next_start: 0,
            next_line: 0,
            fault: None,
        }
    }

    /// How many bytes the records so far take.
    pub(super) fn consumed(&self) -> usize {
        self.next_start.min(self.bytes.len())
    }

    /// How many bytes and lines the whole records take, where reading goes on after each fault.
    pub(super) fn measure(mut self) -> (usize, u64) {
        let mut records = Vec::new();
        while !matches!(self.advance(&mut records), Ok(false)) {}
        (self.consumed(), self.next_line.into())
    }

    /// Replaces `records` with the next ones; false at the end. A fault comes only after the
    /// records before it, and those after it follow.
    pub(super) fn advance(&mut self, records: &mut Vec<Record>) -> Result<bool, Fault> {
        records.clear();
        if let Some(fault) = self.fault.take() {
            return Err(fault);
        }
        // The unfinished record is scanned again, so that nothing carries over.
        self.scanner = Scanner::new(self.bytes, self.dialect, self.has_byte_order_marks);
        self.scanned = self.consumed();
        (self.end_count, self.rarities) = (0, Rarities::default());
        self.stops.clear();
        self.doubtful_line = None;
        while self.stops.is_empty() && self.scanned < self.bytes.len() {
            if self.end_count > limits::COLUMNS {
                return Err(self.refuse(self.next_start, self.next_line, too_many_columns()));
            }
            accelerated(
                #[inline(always)]
                || self.scan_window(),
            );
        }
        if self.stops.is_empty() {
            if !self.is_whole || self.next_start >= self.bytes.len() {
                return Ok(false);
            }
            if self.scanner.is_inside_quotes() {
                let advice = advice(&self.bytes[self.next_start..], self.dialect);
                let reason = format!("a quote opens in this row and is never closed{advice}");
                return Err(self.refuse(self.next_start, self.next_line, reason));
            }
            self.ends[self.end_count] = self.bytes.len() as u32;
            self.stops.push(self.end_count as u32 + 1);
        }
        self.list_records(records);
        Ok(true)
    }

    /// Goes on after the line on which a faulty record starts.
    fn refuse(&mut self, start: usize, line: u32, reason: String) -> Fault {
        let rest = &self.bytes[start..];
        let end = start + memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len());
        (self.next_start, self.next_line) = (past_line_end(self.bytes, end), line + 1);
        Fault { line, text: start..end, reason }
    }

    #[inline(always)]
    fn scan_window(&mut self) {
        let limit = self.bytes.len().min(self.scanned + WINDOW_BYTES);
        let room = self.end_count + (limit - self.scanned) + 128;
        if self.ends.len() < room {
            self.ends.resize(room, 0);
        }
        let (mut count, mut rarities) = (self.end_count, self.rarities);
        for at in (self.scanned..limit).step_by(64) {
            let marks = self.scanner.scan(at);
            rarities.inner_breaks |= marks.inner_breaks;
            rarities.escapes |= marks.escapes;
            rarities.trailers |= marks.trailers;
            rarities.strays |= marks.strays;
            let mut field_ends = marks.separators | marks.record_ends;
            for bit in ones(marks.record_ends) {
                self.stops.push(count as u32 + (field_ends << (63 - bit)).count_ones());
            }
            let slots = self.ends[count..count + 64].as_chunks_mut::<8>().0;
            count += field_ends.count_ones() as usize;
            // Eight at a time, needed or not, spares a branch that is hard to predict.
            for group in slots {
                for slot in group {
                    *slot = at as u32 + field_ends.trailing_zeros();
                    field_ends &= field_ends.wrapping_sub(1);
                }
                if field_ends == 0 {
                    break;
                }
            }
        }
        (self.end_count, self.rarities, self.scanned) = (count, rarities, limit);
    }

    fn list_records(&mut self, records: &mut Vec<Record>) {
        let (mut start, mut first, mut line) = (self.next_start, 0, self.next_line);
        records.extend(self.stops.iter().map(|&stop| {
            let record = Record { start: start as u32, first, fields: stop - first, line };
            let end = self.ends[stop as usize - 1] as usize;
            line += 1;
            if self.rarities.inner_breaks != 0 {
                line += count_lines(&self.bytes[start..end]) as u32;
            }
            (start, first) = (past_line_end(self.bytes, end), stop);
            record
        }));
        (self.next_start, self.next_line) = (start, line);

        if self.has_byte_order_marks || self.dialect.comment.is_some() {
            records.retain_mut(|record| {
                let marks = byte_order_marks(&self.bytes[record.start as usize..]);
                record.start += marks as u32;
                let first = self.record_text(record).first().copied();
                first.map_or(marks == 0, |first| Some(first) != self.dialect.comment)
            });
        }
        let Rarities { inner_breaks, trailers, strays, .. } = self.rarities;
        let may_swallow = self.dialect.is_assumed && inner_breaks != 0;
        let may_misquote = trailers != 0 || self.dialect.is_assumed && strays != 0;
        if !may_swallow && !may_misquote {
            return;
        }
        for (index, record) in records.iter().enumerate() {
            let mut reason = may_misquote.then(|| self.misquoting(record)).flatten();
            let text = self.record_text(record);
            let is_one_line =
                records.get(index + 1).is_some_and(|next| next.line == record.line + 1);
            if may_swallow && !is_one_line && reason.is_none() && spans_lines(text) {
                match swallowing(text, record.fields as usize, self.dialect) {
                    Swallowing::No => {}
                    Swallowing::Perhaps => _ = self.doubtful_line.get_or_insert(record.line),
                    Swallowing::Likely => reason = Some(QUOTE_SWALLOWS_ROWS.to_owned()),
                }
            }
            if let Some(reason) = reason {
                self.fault = Some(self.refuse(record.start as usize, record.line, reason));
                return records.truncate(index);
            }
        }
    }

    /// Why a record's quotes cannot be trusted, if they cannot.
    fn misquoting(&self, record: &Record) -> Option<String> {
        let text = self.record_text(record);
        // Every doubt involves one of these.
        memchr::memchr3(b'\n', b'\r', b'\\', text)?;
        self.cells(record).filter(|(_, quoted)| !quoted).find_map(|(bare, _)| {
            // `"Big" Bob` is read as typed, but such a field that spans lines has lost a quote.
            if spans_lines(bare) {
                let advice = advice(text, self.dialect);
                return Some(format!(
                    "a quote opens in this row and is not closed at the end of a field{advice}"
                ));
            }
            self.dialect.is_assumed.then(|| escaped_quote(bare, self.dialect.separator))?
        })
    }

    /// Each cell's text, and whether quotes enclosed it.
    #[inline(always)]
    pub(super) fn cells(&self, record: &Record) -> impl Iterator<Item = (&'a [u8], bool)> {
        let cells = (0..record.fields as usize).map(move |field| self.cell(record, field));
        cells.map(|cell| (&self.bytes[cell.range], cell.quoted))
    }

    /// Whether the window has a quote that encloses no field.
    pub(super) fn has_bare_quotes(&self) -> bool {
        self.rarities.strays | self.rarities.trailers != 0
    }

    /// A record as written, without its line end.
    pub(super) fn record_text(&self, record: &Record) -> &'a [u8] {
        &self.bytes[record.start as usize..self.field(record, record.fields as usize - 1).end]
    }

    /// A field as written, with its quotes and padding.
    #[inline(always)]
    pub(super) fn field(&self, record: &Record, field: usize) -> Range<usize> {
        let index = record.first as usize + field;
        let start = if field == 0 { record.start } else { self.ends[index - 1] + 1 };
        start as usize..self.ends[index] as usize
    }

    #[inline(always)]
    pub(super) fn cell(&self, record: &Record, field: usize) -> Cell {
        self.cell_of(self.field(record, field))
    }

    #[inline(always)]
    fn cell_of(&self, mut range: Range<usize>) -> Cell {
        if self.dialect.padded {
            range.start += self.bytes[range.clone()].iter().take_while(|&&it| it == b' ').count();
        }
        if self.bytes.get(range.start) != Some(&self.dialect.quote) {
            Cell { range, quoted: false }
        } else if self.rarities.trailers == 0 {
            Cell { range: range.start + 1..range.end - 1, quoted: true }
        } else {
            self.cell_with_trailer(range)
        }
    }

    fn cell_with_trailer(&self, range: Range<usize>) -> Cell {
        let field = self.bytes[range.clone()].trim_ascii_end();
        match self.dialect.closing_quote(field).filter(|at| at + 1 == field.len()) {
            Some(at) => Cell { range: range.start + 1..range.start + at, quoted: true },
            None => Cell { range, quoted: false },
        }
    }

    /// Whether each cell of the window is its value, with no doubled quotes or escapes.
    pub(super) fn is_plain(&self) -> bool {
        self.rarities.escapes == 0
    }

    /// Whether the cell holds more than white space.
    pub(super) fn is_filled(&self, record: &Record, field: usize) -> bool {
        !self.bytes[self.cell(record, field).range].trim_ascii_start().is_empty()
    }

    /// Appends the cell's value, with doubled quotes and escapes undone.
    #[inline(always)]
    pub(super) fn copy_value(&self, Cell { mut range, quoted }: Cell, target: &mut Block) {
        if !self.is_plain() && (quoted || self.dialect.escape.is_some()) {
            range.start = self.dialect.unescape(self.bytes, range.clone(), quoted, target);
        }
        target.extend_from(self.bytes, range);
    }

    /// A field as a column's name.
    pub(super) fn label(&self, record: &Record, field: usize) -> String {
        let (cell, mut value) = (self.cell(record, field), Block::default());
        let quoted = cell.quoted;
        self.copy_value(cell, &mut value);
        let text = String::from_utf8_lossy(&value);
        if quoted && !text.trim().is_empty() { &*text } else { text.trim() }.to_owned()
    }
}

pub(super) fn spans_lines(text: &[u8]) -> bool {
    memchr::memchr2(b'\n', b'\r', text).is_some()
}

pub(super) fn too_many_columns() -> String {
    format!("this row has more than {} columns, which is the limit", limits::COLUMNS)
}
