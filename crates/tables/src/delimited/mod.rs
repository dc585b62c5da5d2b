//! CSV, TSV and other delimited text. A workbook's sheet is read as such text too.

mod decode;
mod dialect;
mod doubts;
mod header;
mod names;
mod scan;
mod split;
mod survey;

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};

use self::decode::{Decoder, Wanted};
use self::header::Header;
pub(crate) use self::header::sheet_header;
pub(crate) use self::names::numbered;
use self::scan::{past_line_end, whole_records};
use crate::block::{Block, Pool};
use crate::input::{Feed, Input, Inputs, match_columns};
use crate::layout::Syntax;
use crate::locations::Unit;
use crate::masks::find_any;
use crate::reader::Table;
use crate::text_file::count_lines;
use crate::{Chunk, Chunks, Error, Format, Layout, ReadPlan, Shape, xlsx};

pub(crate) struct DelimitedTable {
    format: Format,
    feed: Feed,
    header: Header,
    inputs: Inputs,
}

impl DelimitedTable {
    pub(crate) fn open(first: Input, inputs: Inputs) -> Result<Self, Error> {
        let format = first.format;
        let (feed, header) = read_header(first, &inputs)?;
        Ok(Self { format, feed, header, inputs })
    }
}

fn read_header(mut input: Input, inputs: &Inputs) -> Result<(Feed, Header), Error> {
    if input.format == Format::Xlsx {
        input.feed.place.count_in(Unit::SheetRow);
        xlsx::replace_with_text(&mut input.feed, inputs)?;
    } else {
        input.feed.place.count_in(Unit::Line);
    }
    let header = header::read(&mut input.feed, input.format, &inputs.options, &inputs.notes)?;
    Ok((input.feed, header))
}

impl Table for DelimitedTable {
    fn names(&self) -> Vec<String> {
        self.header.names.clone()
    }

    fn layout(&self) -> Option<Layout> {
        let separator = self.header.dialect.separator;
        let format = match self.format {
            Format::Xlsx => Format::Xlsx,
            _ if separator == b'\t' => Format::Tsv,
            _ => Format::Csv,
        };
        Some(Layout { separator, ..Layout::plain(format) })
    }

    fn chunks(self: Box<Self>, plan: ReadPlan) -> Result<Chunks, Error> {
        let Self { format, feed, header, mut inputs } = *self;
        let keep_with = plan.pass_to.iter().find_map(|layout| match layout.syntax() {
            Some(Syntax::Delimited(separator)) => Some(separator),
            _ => None,
        });
        let (names, syntax) = (header.names.clone(), keep_with.map(Syntax::Delimited));
        let projection = plan.projection(&names, syntax, feed.place.name())?;
        let fields =
            projection.iter().map(|&index| Field::new(&names[index], DataType::Utf8, true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let complete = projection.len() == names.len();
        let shape =
            Shape { schema: schema.clone(), complete, syntax, labels: header.labels.clone() };
        let (nulls, notes) = (inputs.options.nulls.clone(), inputs.notes.clone());
        let (record_bytes, pool) = (inputs.options.record_bytes(), Pool::default());
        let wanted =
            Arc::new(Wanted { schema, projection, keep_with, nulls, record_bytes, notes, pool });

        let mut cutter = Cutter::new(feed, header, &names, &wanted)?;
        Ok(Chunks::new(shape, names.clone(), inputs.notes.clone(), move || {
            loop {
                if let Some(chunk) = cutter.next(plan.chunk_bytes)? {
                    return Ok(Some(chunk));
                }
                let Some(input) = inputs.open_like(format)? else { return Ok(None) };
                let (feed, header) = read_header(input, &inputs)?;
                cutter = Cutter::new(feed, header, &names, &wanted)?;
            }
        }))
    }
}

/// Cuts one file at the ends of records.
struct Cutter {
    feed: Feed,
    decoder: Arc<Decoder>,
    line: u64,
    after_return: bool,
}

impl Cutter {
    fn new(
        feed: Feed,
        header: Header,
        names: &[String],
        wanted: &Arc<Wanted>,
    ) -> Result<Self, Error> {
        let decoder = Arc::new(Decoder {
            wanted: wanted.clone(),
            place: feed.place.clone(),
            dialect: header.dialect,
            order: match_columns(names, &header.names, &feed.place)?,
            spare_fields: header.spare_fields,
            labels: header.labels,
        });
        Ok(Self { feed, decoder, line: header.next_line, after_return: header.after_return })
    }

    fn next(&mut self, chunk_bytes: usize) -> Result<Option<Chunk>, Error> {
        self.feed.fill(chunk_bytes)?;
        let record_bytes = self.decoder.wanted.record_bytes;
        let (len, lines) = loop {
            if !self.feed.held().is_empty()
                && std::mem::take(&mut self.after_return)
                && self.feed.held()[0] == b'\n'
            {
                self.feed.skip(1);
            }
            self.feed.drop_end_mark();
            match self.find_cut() {
                Some(cut) => break cut,
                None if self.feed.has_ended() => {
                    self.decoder.wanted.notes.add_blank_rows(count_lines(self.feed.held()));
                    return Ok(None);
                }
                None if self.feed.held().len() > record_bytes => {
                    return Err(self
                        .feed
                        .place
                        .error_at(self.line, doubts::row_too_long(record_bytes)));
                }
                None => self.feed.fill_more(None)?,
            };
        };
        let (text, decoder, line) = (self.feed.take(len), self.decoder.clone(), self.line);
        self.line += lines;
        self.after_return = text.ends_with(b"\r");
        let batch = std::iter::once_with(move || decoder.decode(text, line));
        Ok(Some(Chunk::new(self.feed.take_progress(), batch)))
    }

    /// How many bytes and lines to hand over.
    fn find_cut(&self) -> Option<(usize, u64)> {
        let held = self.feed.held();
        let (len, lines) = match self.feed.has_ended() {
            true => (held.len(), count_lines(held)),
            false => whole_records(held, self.decoder.dialect)?,
        };
        if self.decoder.order.len() > 1 {
            return (len > 0).then_some((len, lines));
        }
        // With one column, a blank line is a row only if another row follows it.
        let filled = Some(held[..len].trim_ascii_end().len()).filter(|&filled| filled > 0)?;
        let end = memchr::memchr2(b'\n', b'\r', &held[filled..len]);
        let end = end.map_or(len, |end| past_line_end(held, filled + end));
        Some((end, lines - count_lines(&held[end..len])))
    }
}

/// The first byte from `at` on that a field cannot hold without quotes, or else the end.
#[inline]
pub(crate) fn find_unquotable(bytes: &[u8], at: usize, separator: u8) -> usize {
    find_any(bytes, at, [separator, b'"', b'\n', b'\r']).unwrap_or(bytes.len())
}

/// Appends a value, in quotes if it needs them.
#[inline]
pub(crate) fn write_field(value: &[u8], separator: u8, target: &mut Block) {
    match find_unquotable(value, 0, separator) < value.len() {
        true => write_quoted(value, target),
        false => target.extend(value),
    }
}

pub(crate) fn write_quoted(value: &[u8], target: &mut Block) {
    target.push(b'"');
    let mut start = 0;
    for quote in memchr::memchr_iter(b'"', value) {
        target.extend(&value[start..=quote]);
        start = quote;
    }
    target.extend(&value[start..]);
    target.push(b'"');
}
