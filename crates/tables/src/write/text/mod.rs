//! Rows as delimited text or JSON. Columns are rendered apart, then interleaved into rows.

mod cells;
mod digits;
mod interleave;
mod json_names;
mod render;

use arrow_schema::SchemaRef;
use fileset_values::printable;

use self::cells::Cells;
use self::interleave::Slab;
use self::json_names::{prefix, prefixes_within};
pub(super) use self::render::{Style, renderer};
use super::compress::{Frame, Packed};
use crate::block::{Block, Pool};
use crate::delimited::{write_field, write_quoted};
use crate::layout::{Compression, Syntax};
use crate::records::Records;
use crate::{Batch, Error, Format, Layout, Shape};

/// Rows are rendered about this much at a time, so that the columns stay in cache.
const SLAB_BYTES: usize = 256 << 10;

pub(super) struct TextEncoder {
    syntax: Syntax,
    is_array: bool,
    compression: Option<Compression>,
    schema: SchemaRef,
    labels: Vec<String>,
    /// Whether each row starts with its record, which then stands for the decoded columns.
    keeps_records: bool,
    first_column: usize,
    /// For JSON: what comes before each column's value.
    prefixes: Vec<Block>,
    pieces: Pool,
    scratch: Pool,
}

impl TextEncoder {
    /// `kept` is the input's shape, if its records are in this syntax.
    pub(super) fn new(
        layout: &Layout,
        syntax: Syntax,
        schema: SchemaRef,
        kept: Option<&Shape>,
    ) -> Self {
        let first_column = kept.map_or(0, |shape| shape.schema.fields().len());
        let names: Vec<String> =
            schema.fields()[first_column..].iter().map(|it| it.name().clone()).collect();

        Self {
            syntax,
            is_array: layout.format == Format::Json,
            compression: layout.compression,
            labels: kept.iter().flat_map(|shape| &shape.labels).chain(&names).cloned().collect(),
            keeps_records: kept.is_some(),
            first_column,
            prefixes: names.iter().map(|name| prefix(name)).collect(),
            schema,
            pieces: Pool::default(),
            scratch: Pool::default(),
        }
    }

    pub(super) fn frame(&self) -> Frame {
        match self.syntax {
            Syntax::Json if self.is_array => {
                Frame { opening: b"[\n".to_vec(), between: b",\n", closing: b"\n]\n" }
            }
            Syntax::Json => Frame::default(),
            Syntax::Delimited(separator) => {
                let mut header = Block::default();
                for label in &self.labels {
                    // Bare names lose their surrounding spaces when read.
                    if label.trim() != label {
                        write_quoted(label.as_bytes(), &mut header);
                    } else {
                        write_field(label.as_bytes(), separator, &mut header);
                    }
                    header.push(separator);
                }
                header.truncate(header.len().saturating_sub(1));
                header.push(b'\n');
                Frame { opening: header.into_vec(), ..Frame::default() }
            }
        }
    }

    pub(super) fn encode(&self, batches: &[Batch]) -> Result<Packed, Error> {
        let mut text = self.pieces.block();
        for batch in batches {
            if batch.columns.num_columns() != self.schema.fields().len()
                || self.keeps_records && batch.records.is_none()
            {
                return Err(Error::Usage("the rows do not have the writer's shape".to_owned()));
            }
            let clashes = |records: &&Records| records.may_have_field(&self.labels);
            if let Some(records) =
                batch.records.as_ref().filter(|_| self.keeps_records).filter(clashes)
            {
                self.encode_renaming(batch, records, &mut text)?;
                continue;
            }
            let slabs = batch.memory_bytes().div_ceil(SLAB_BYTES).max(1);
            let slab_rows = batch.len().div_ceil(slabs).max(64);
            for start in (0..batch.len()).step_by(slab_rows) {
                let slab = batch.slice(start, slab_rows.min(batch.len() - start));
                self.encode_slab(&slab, None, &mut text)?;
            }
        }
        if self.is_array {
            text.truncate(text.len() - b",\n".len());
        }
        Packed::new(text, self.compression)
            .map_err(|cause| Error::Write { name: "compressed output".to_owned(), cause })
    }

    fn encode_slab(
        &self,
        batch: &Batch,
        renamed: Option<&[Block]>,
        text: &mut Block,
    ) -> Result<(), Error> {
        let columns =
            self.schema.fields().iter().zip(batch.columns.columns()).skip(self.first_column);
        let cells = columns.map(|(field, array)| {
            Cells::new(field, array, self.syntax, &self.scratch).map_err(|cause| {
                let (name, cause) = (printable(field.name()), printable(&cause.to_string()));
                Error::Unwritable(format!(
                    "the column \"{name}\" cannot be written as text: {cause}; write Parquet or Arrow"
                ))
            })
        });
        let cells = cells.collect::<Result<Vec<_>, _>>()?;
        let records = batch.records.as_ref().filter(|_| self.keeps_records);
        let slab = Slab { rows: batch.len(), records, columns: &cells };
        match self.syntax {
            Syntax::Delimited(separator) => slab.write_delimited(separator, text),
            Syntax::Json => slab.write_json(renamed.unwrap_or(&self.prefixes), self.is_array, text),
        }
        Ok(())
    }

    /// For a batch in which some record has a field with an added column's name.
    fn encode_renaming(
        &self,
        batch: &Batch,
        records: &Records,
        text: &mut Block,
    ) -> Result<(), Error> {
        let prefixes = records.spans().iter().map(|&[start, end]| {
            prefixes_within(&records.bytes[start as usize..end as usize], &self.labels)
        });
        let (mut prefixes, mut start) = (prefixes.peekable(), 0);
        while let Some(renamed) = prefixes.next() {
            let is_same = |next: &Vec<Block>| {
                next.iter().zip(&renamed).all(|(left, right)| **left == **right)
            };
            let rows = 1 + std::iter::from_fn(|| prefixes.next_if(is_same)).count();
            self.encode_slab(&batch.slice(start, rows), Some(&renamed), text)?;
            start += rows;
        }
        Ok(())
    }
}
