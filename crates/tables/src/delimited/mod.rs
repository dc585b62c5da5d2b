//! CSV, TSV and other delimited text. A workbook's sheet is read as such text too.

mod cut;
mod decode;
mod dialect;
mod doubts;
mod header;
mod names;
mod scan;
mod signs;
mod split;
mod survey;

use std::sync::Arc;

use fileset_values::NameIndex;

use self::cut::Cutter;
use self::decode::Wanted;
use self::header::Header;
pub(crate) use self::header::sheet_header;
pub(crate) use self::names::numbered;
use crate::block::{Block, Pool};
use crate::input::{Feed, Input, Inputs, add_new_names};
use crate::layout::Syntax;
use crate::locations::Unit;
use crate::masks::find_any;
use crate::reader::Table;
use crate::records::text_schema;
use crate::{Chunks, Error, Format, Layout, ReadPlan, Shape, xlsx};

pub(crate) struct DelimitedTable {
    format: Format,
    feed: Feed,
    header: Header,
    /// The first file's, and in a union those that later files add.
    names: Vec<String>,
    inputs: Inputs,
}

impl DelimitedTable {
    pub(crate) fn open(first: Input, inputs: Inputs) -> Result<Self, Error> {
        let format = first.format;
        let (feed, header) = read_header(first, &inputs)?;
        let mut names = NameIndex::new(&header.names);
        if let Some(mut later) = inputs.to_unite()? {
            while let Some(input) = later.open_like(format)? {
                add_new_names(&mut names, &read_header(input, &later)?.1.names);
            }
        }
        Ok(Self { format, feed, header, names: names.names().to_vec(), inputs })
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
        self.names.clone()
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
        let Self { format, feed, header, names, mut inputs } = *self;
        let keep_with = plan.pass_to.iter().find_map(|layout| match layout.syntax() {
            Some(Syntax::Delimited(separator)) => Some(separator),
            _ => None,
        });
        let syntax = keep_with.map(Syntax::Delimited);
        let projection = plan.projection(&names, syntax, feed.place.name())?;
        let schema = text_schema(&names, &projection);
        let complete = projection.len() == names.len();
        let labels = [&header.labels, &names[header.names.len()..]].concat();
        let shape = Shape { schema: schema.clone(), complete, syntax, labels };
        let wanted = Arc::new(Wanted {
            schema,
            projection,
            keep_with,
            nulls: inputs.options.nulls.clone(),
            record_bytes: inputs.options.record_bytes(),
            rejects_malformed: inputs.options.rejects_malformed,
            is_union: inputs.options.union_by_name,
            notes: inputs.notes.clone(),
            pool: Pool::default(),
        });

        let partitions = &inputs.entries[feed.place.file].partitions;
        let mut cutter = Cutter::new(feed, header, (&names, partitions), &wanted)?;
        Ok(Chunks::new(shape, names.clone(), inputs.notes.clone(), move || {
            loop {
                if let Some(chunk) = cutter.next(plan.chunk_bytes)? {
                    return Ok(Some(chunk));
                }
                let Some(input) = inputs.open_like(format)? else { return Ok(None) };
                let partitions = input.partitions.clone();
                let (feed, header) = read_header(input, &inputs)?;
                cutter = Cutter::new(feed, header, (&names, &partitions), &wanted)?;
            }
        }))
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
