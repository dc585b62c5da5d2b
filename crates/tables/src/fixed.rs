//! Fixed-width text: a record a line, whose columns are known by their places.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use encoding_rs::{Encoding, UTF_8};
use fileset_values::{NameIndex, printable};

use crate::block::Block;
use crate::input::{Feed, Input, Inputs};
use crate::locations::{Place, Unit};
use crate::reader::Table;
use crate::records::RowPositions;
use crate::text_column::TextColumn;
use crate::text_file::{byte_order_marks, check_utf8, count_lines, excerpt, record_too_long};
use crate::{Batch, Chunk, Chunks, Error, Format, Layout, Notes, ReadOptions, ReadPlan, Shape};

/// What a width counts.
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Characters,
    /// Of the file's own encoding.
    Bytes,
}

/// Where the columns lie in a line.
struct Widths {
    names: Vec<String>,
    /// For each name, its number among the fields. A field with no name is skipped.
    fields: Vec<usize>,
    /// Each field's start, and then the end of the last.
    bounds: Vec<usize>,
    /// Unless it is given, it is characters, and a line that seems to mean bytes is an error.
    measure: Option<Measure>,
    encoding: &'static Encoding,
}

impl Widths {
    fn parse(options: &ReadOptions, encoding: Option<&'static Encoding>) -> Result<Self, Error> {
        let usage = |reason: String| Error::Usage(format!("--widths: {reason}"));
        if options.delimiter.is_some() || options.quote.is_some() || options.escape.is_some() {
            return Err(usage("such text has no --delimiter, --quote or --escape".to_owned()));
        }
        let measure = match options.width_unit.as_deref().map(str::to_ascii_lowercase).as_deref() {
            None => None,
            Some("characters" | "chars") => Some(Measure::Characters),
            Some("bytes") => Some(Measure::Bytes),
            Some(other) => {
                let other = printable(other);
                let reason = format!("--width-unit is characters or bytes, not \"{other}\"");
                return Err(Error::Usage(reason));
            }
        };
        let (mut names, mut fields, mut bounds) = (NameIndex::default(), Vec::new(), vec![0]);
        for (field, item) in options.widths.iter().enumerate() {
            let parts = item.rsplit_once(':').and_then(|(name, width)| {
                Some((name.trim(), width.trim().parse::<u32>().ok().filter(|&width| width > 0)?))
            });
            let Some((name, width)) = parts else {
                let item = printable(item);
                return Err(usage(format!("\"{item}\" is not NAME:WIDTH, as in id:4,name:10")));
            };
            if names.has_exactly(name) {
                return Err(usage(format!("\"{}\" comes twice", printable(name))));
            }
            if !name.is_empty() {
                names.push(name);
                fields.push(field);
            }
            bounds.push(bounds[field] + width as usize);
        }
        if fields.is_empty() {
            return Err(usage("no column has a name".to_owned()));
        }
        let (names, encoding) = (names.names().to_vec(), encoding.unwrap_or(UTF_8));
        Ok(Self { names, fields, bounds, measure, encoding })
    }

    fn total(&self) -> usize {
        self.bounds[self.bounds.len() - 1]
    }

    fn stored_bytes(&self, text: &str) -> usize {
        self.encoding.encode(text).0.len()
    }

    /// The offset in `line` of each bound. False if one falls inside a character.
    fn locate(&self, line: &str, measure: Measure, offsets: &mut Vec<usize>) -> bool {
        let (mut characters, mut passed) = (line.chars(), 0);
        offsets.clear();
        self.bounds.iter().all(|&bound| {
            while passed < bound
                && let Some(character) = characters.next()
            {
                passed += match measure == Measure::Bytes && !character.is_ascii() {
                    true => self.stored_bytes(character.encode_utf8(&mut [0; 4])),
                    false => 1,
                };
            }
            offsets.push(line.len() - characters.as_str().len());
            passed <= bound
        })
    }

    /// As [`Self::locate`], for a line that is not ASCII alone.
    fn locate_wide(&self, line: &str, offsets: &mut Vec<usize>) -> Result<(), String> {
        if !self.locate(line, self.measure.unwrap_or(Measure::Characters), offsets) {
            return Err("a column ends inside a character; check --widths and --width-unit".into());
        }
        if self.measure.is_some() || self.stored_bytes(line) != self.total() {
            return Ok(());
        }
        let mut in_bytes = Vec::new();
        let cells = |offsets: &[usize]| -> Vec<_> {
            offsets.windows(2).map(|it| line[it[0]..it[1]].trim_end_matches(' ')).collect()
        };
        if self.locate(line, Measure::Bytes, &mut in_bytes) && cells(&in_bytes) != cells(offsets) {
            return Err(format!(
                "\"{}\" fills the widths in bytes, but not in characters; say which they count, \
                 with --width-unit bytes or --width-unit characters",
                excerpt(line.as_bytes())
            ));
        }
        Ok(())
    }

    /// Whether a line holds the columns' names, each in its place.
    fn is_header(&self, line: &str) -> bool {
        let mut offsets = Vec::new();
        self.locate(line, Measure::Characters, &mut offsets);
        let cell = |&field: &usize| line[offsets[field]..offsets[field + 1]].trim().to_lowercase();
        let cells: Vec<_> = self.fields.iter().map(cell).collect();
        let fits =
            |(cell, name): (&String, &String)| cell.is_empty() || *cell == name.to_lowercase();
        cells.iter().any(|cell| !cell.is_empty()) && cells.iter().zip(&self.names).all(fits)
    }

    /// Whether a line names columns as delimited text or JSON would.
    fn is_other_header(&self, line: &str) -> bool {
        let names = NameIndex::new(&self.names);
        let words = line.split([',', ';', '|', '\t', '"', '{', ':']);
        let known = words.filter(|word| !names.is_missing(word)).count();
        line.trim_end().contains([',', ';', '|', '\t', '"']) && known >= self.names.len().min(2)
    }
}

pub(crate) struct FixedTable {
    widths: Widths,
    comment: Option<u8>,
    cutter: Cutter,
    inputs: Inputs,
}

impl FixedTable {
    pub(crate) fn open(first: Input, inputs: Inputs) -> Result<Self, Error> {
        let widths = Widths::parse(&inputs.options, inputs.encoding)?;
        let comment = inputs.options.comment.as_deref().map(|mark| match *mark.as_bytes() {
            [mark] if mark.is_ascii_punctuation() => Ok(mark),
            _ => Err(Error::Usage("--comment takes one ASCII punctuation mark".to_owned())),
        });
        let comment = comment.transpose()?;
        Ok(Self { cutter: Cutter::new(first, &widths, &inputs)?, widths, comment, inputs })
    }
}

impl Table for FixedTable {
    fn names(&self) -> Vec<String> {
        self.widths.names.clone()
    }

    fn layout(&self) -> Option<Layout> {
        Some(Layout::plain(Format::Csv))
    }

    fn chunks(self: Box<Self>, plan: ReadPlan) -> Result<Chunks, Error> {
        let Self { widths, comment, mut cutter, mut inputs } = *self;
        let names = widths.names.clone();
        let projection = plan.projection(&names, None, cutter.feed.place.name())?;
        let fields = projection.iter().map(|&at| Field::new(&names[at], DataType::Utf8, true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let decoder = Arc::new(Decoder {
            schema: schema.clone(),
            fields: projection.iter().map(|&at| widths.fields[at]).collect(),
            widths,
            comment,
            nulls: inputs.options.nulls.clone(),
            notes: inputs.notes.clone(),
        });
        Ok(Chunks::new(Shape::of(schema), names, inputs.notes.clone(), move || {
            loop {
                let line = cutter.line;
                if let Some(text) = cutter.next(plan.chunk_bytes)? {
                    let (decoder, place) = (decoder.clone(), cutter.feed.place.clone());
                    let batch = std::iter::once_with(move || decoder.decode(&text, &place, line));
                    return Ok(Some(Chunk::new(cutter.feed.take_progress(), batch)));
                }
                let Some(input) = inputs.open_like(Format::Csv)? else { return Ok(None) };
                cutter = Cutter::new(input, &decoder.widths, &inputs)?;
            }
        }))
    }
}

/// Cuts one file at the ends of lines.
struct Cutter {
    feed: Feed,
    line: u64,
    record_bytes: usize,
}

impl Cutter {
    fn new(input: Input, widths: &Widths, inputs: &Inputs) -> Result<Self, Error> {
        let place = input.feed.place.clone();
        if !input.format.is_text() {
            return Err(place.error("this is a workbook, among files of fixed-width text"));
        }
        place.count_in(Unit::Line);
        let mut this =
            Self { feed: input.feed, line: 1, record_bytes: inputs.options.record_bytes() };
        let whole = this.whole_lines()?;
        let (end, next) = line_end(&this.feed.held()[..whole], 0);
        let first = String::from_utf8_lossy(&this.feed.held()[..end]);
        if widths.is_header(&first) {
            inputs.notes.add(format!("{}: skipped line 1, which names the columns", place.name()));
            this.feed.skip(next);
            this.line = 2;
        } else if widths.is_other_header(&first) {
            let first = excerpt(first.as_bytes());
            let reason = format!("\"{first}\" is not fixed-width text; read it without --widths");
            return Err(place.error_at(1, reason));
        }
        Ok(this)
    }

    /// Reads until a line is whole, and gives the length of all that are.
    fn whole_lines(&mut self) -> Result<usize, Error> {
        loop {
            self.feed.drop_end_mark();
            let held = self.feed.held();
            // An LF may yet follow a last CR.
            let settled = held.strip_suffix(b"\r").unwrap_or(held);
            match memchr::memrchr2(b'\n', b'\r', settled) {
                _ if self.feed.has_ended() => return Ok(held.len()),
                Some(end) => return Ok(end + 1),
                None if held.len() > self.record_bytes => {
                    let reason = record_too_long(self.record_bytes);
                    let reason = reason.split(';').next().unwrap_or_default();
                    return Err(self.feed.place.error_at(self.line, format!("{reason}{FOLD}")));
                }
                None => self.feed.fill_more(None)?,
            };
        }
    }

    fn next(&mut self, chunk_bytes: usize) -> Result<Option<Block>, Error> {
        self.feed.fill(chunk_bytes)?;
        let len = self.whole_lines()?;
        let text = (len > 0).then(|| self.feed.take(len));
        self.line += text.as_deref().map_or(0, count_lines);
        Ok(text)
    }
}

const FOLD: &str = "; if the records have no line ends, add them with `fold -b -w WIDTH`";

/// Where the line at `start` ends, and where the next one starts.
#[inline]
fn line_end(text: &[u8], start: usize) -> (usize, usize) {
    match memchr::memchr2(b'\n', b'\r', &text[start..]).map(|len| start + len) {
        Some(end) => (end, end + 1 + usize::from(text[end..].starts_with(b"\r\n"))),
        None => (text.len(), text.len()),
    }
}

#[inline]
fn unpadded_len(cell: &[u8]) -> usize {
    cell.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)
}

struct Decoder {
    widths: Widths,
    schema: SchemaRef,
    /// The field of each column that is decoded.
    fields: Vec<usize>,
    comment: Option<u8>,
    nulls: Vec<String>,
    notes: Notes,
}

impl Decoder {
    fn decode(&self, text: &Block, place: &Place, first_line: u64) -> Result<Batch, Error> {
        check_utf8(text).map_err(|(at, reason)| {
            place.error_at(first_line + count_lines(&text[..at]), reason)
        })?;
        let (is_ascii, total) = (text.is_ascii(), self.widths.total());
        let mut columns: Vec<_> = self.fields.iter().map(|_| TextColumn::new()).collect();
        let (mut positions, mut wide_offsets) = (RowPositions::default(), Vec::new());
        let (mut next, mut number, mut blank_rows) = (0, first_line - 1, 0);
        while next < text.len() {
            let start = if is_ascii { next } else { next + byte_order_marks(&text[next..]) };
            let end;
            ((end, next), number) = (line_end(text, start), number + 1);
            let line = &text[start..end];
            let len = unpadded_len(line);
            if len == 0 || Some(line[0]) == self.comment {
                blank_rows += u64::from(len == 0);
                continue;
            }
            let offsets = if is_ascii || line.is_ascii() {
                &self.widths.bounds
            } else {
                let located =
                    self.widths.locate_wide(&String::from_utf8_lossy(line), &mut wide_offsets);
                located.map_err(|reason| place.error_at(number, reason))?;
                &wide_offsets
            };
            if let Some(rest) =
                line[..len].get(offsets[offsets.len() - 1]..).filter(|it| !it.is_empty())
            {
                let fold = if number == 1 && len >= 2 * total { FOLD } else { "" };
                let reason = format!(
                    "\"{}\" follows the last column, which ends at {total}; check --widths, where \
                     a width with no name, such as :5, is skipped{fold}",
                    excerpt(rest)
                );
                return Err(place.error_at(number, reason));
            }
            positions.push(place.position(number));
            for (column, &field) in columns.iter_mut().zip(&self.fields) {
                // Editors drop the padding at the end of a line.
                let (from, to) = (offsets[field].min(len), offsets[field + 1].min(len));
                match unpadded_len(&line[from..to]) {
                    0 => column.push_null(),
                    len => {
                        column.push(text.padded(), start + from..start + from + len);
                        if !self.nulls.is_empty() {
                            column.null_if_among(&self.nulls);
                        }
                    }
                }
            }
            if positions.rows() == 64 {
                columns.iter_mut().for_each(|column| column.expect(next, text.len()));
            }
        }
        self.notes.add_blank_rows(blank_rows);
        let arrays = columns.into_iter().map(TextColumn::finish).collect::<Result<_, _>>()?;
        positions.into_batch(self.schema.clone(), arrays, None)
    }
}
