//! Turns a chunk of whole records into a batch.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use fileset_values::NameIndex;

use super::dialect::Dialect;
use super::doubts::advice;
use super::split::{Record, Splitter};
use super::{write_field, write_quoted};
use crate::block::{Block, Pool};
use crate::locations::Place;
use crate::records::{Fields, Records, RowPositions};
use crate::text_column::TextColumn;
use crate::text_file::{BYTE_ORDER_MARK, check_utf8, count_lines, excerpt};
use crate::{Batch, Error, Notes};

/// What to make of each file's rows.
#[derive(Debug)]
pub(super) struct Wanted {
    pub(super) schema: SchemaRef,
    /// Among the first file's columns.
    pub(super) projection: Vec<usize>,
    /// The separator to keep whole records with, if they are kept.
    pub(super) keep_with: Option<u8>,
    pub(super) nulls: Vec<String>,
    pub(super) record_bytes: usize,
    pub(super) notes: Notes,
    pub(super) pool: Pool,
}

/// Decodes the chunks of one file.
#[derive(Debug)]
pub(super) struct Decoder {
    pub(super) wanted: Arc<Wanted>,
    pub(super) place: Place,
    pub(super) dialect: Dialect,
    /// For each of the first file's columns, its field in this one.
    pub(super) order: Vec<usize>,
    pub(super) spare_fields: usize,
    /// This file's header, as written.
    pub(super) labels: Vec<String>,
}

impl Decoder {
    pub(super) fn decode(&self, mut text: Block, first_line: u64) -> Result<Batch, Error> {
        let wanted = &*self.wanted;
        check_utf8(&text).map_err(|(at, reason)| {
            self.place.error_at(first_line + count_lines(&text[..at]), reason)
        })?;
        let other_separator = wanted.keep_with.filter(|&it| it != self.dialect.separator);
        let is_verbatim = wanted.keep_with.is_some()
            && other_separator.is_none_or(|other| memchr::memchr2(other, b'"', &text).is_none())
            && !self.dialect.padded
            && self.dialect.reads_as_standard(&text)
            && self.order.is_sorted();
        let mut rewritten = wanted.keep_with.filter(|_| !is_verbatim).map(|_| wanted.pool.block());
        let mut columns: Vec<_> = wanted.projection.iter().map(|_| TextColumn::new()).collect();
        let (mut positions, mut spans) = (RowPositions::default(), Vec::new());
        let first_position = self.place.position(first_line);

        let (mut splitter, mut records) = (Splitter::new(&text, self.dialect, true), Vec::new());
        let at_line = |line: u32, reason| self.place.error_at(first_line + u64::from(line), reason);
        while splitter.advance(&mut records).map_err(|fault| at_line(fault.line, fault.reason))? {
            if splitter.has_byte_order_marks {
                self.drop_joined_headers(&splitter, &mut records, first_line)?;
            }
            self.drop_blank(&splitter, &mut records)
                .map_err(|record| at_line(record.line, self.misfit(&splitter, &record)))?;
            if records.is_empty() {
                continue;
            }
            let is_first_window = positions.rows() == 0;
            positions.extend(records.iter().map(|record| first_position + u64::from(record.line)));
            for (column, &index) in columns.iter_mut().zip(&wanted.projection) {
                self.add_cells(&splitter, &records, self.order[index], column);
                if is_first_window {
                    column.expect(splitter.consumed(), text.len());
                }
            }
            if let Some((target, separator)) = rewritten.as_mut().zip(wanted.keep_with) {
                spans.extend(
                    records.iter().map(|it| self.rewrite(&splitter, it, separator, target)),
                );
            } else if is_verbatim {
                let last = self.order.len() - 1;
                spans.extend(
                    records.iter().map(|it| [it.start, splitter.field(it, last).end as u32]),
                );
            }
        }
        if let Some(other) = other_separator.filter(|_| is_verbatim) {
            text.replace_all(self.dialect.separator, other);
        }
        let arrays = columns.into_iter().map(TextColumn::finish).collect::<Result<_, _>>()?;
        let kept = wanted
            .keep_with
            .map(|_| Records::new(Arc::new(rewritten.unwrap_or(text)), spans, Fields::None));
        positions.into_batch(wanted.schema.clone(), arrays, kept)
    }

    /// Where `cat` has joined files, a byte-order mark tells a later file's header from data.
    fn drop_joined_headers(
        &self,
        splitter: &Splitter,
        records: &mut Vec<Record>,
        first_line: u64,
    ) -> Result<(), Error> {
        let mut reordered = None;
        records.retain(|record| {
            if !splitter.bytes[..record.start as usize].ends_with(BYTE_ORDER_MARK) {
                return true;
            }
            let fields = self.labels.len().min(record.fields as usize);
            let labels: Vec<_> = (0..fields).map(|field| splitter.label(record, field)).collect();
            let line = first_line + u64::from(record.line);
            if labels == self.labels {
                let place = self.place.places.describe(self.place.position(line));
                self.wanted.notes.add(format!("{place}: skipped the header of a joined file"));
                return false;
            }
            let names = NameIndex::new(&self.labels);
            let known = labels.iter().filter(|label| !label.is_empty() && !names.is_missing(label));
            if 2 * known.count() >= fields {
                reordered.get_or_insert(line);
            }
            true
        });
        let reason = "a file with another header is joined here; give the files separately";
        reordered.map_or(Ok(()), |line| Err(self.place.error_at(line, reason)))
    }

    /// Leaves only rows of data, or gives the first record that has the wrong number of fields.
    fn drop_blank(&self, splitter: &Splitter, records: &mut Vec<Record>) -> Result<(), Record> {
        let width = self.order.len();
        let is_plainly_data = |record: &Record| {
            let first = splitter.bytes[record.start as usize];
            let is_filled =
                first > b'"' && first != self.dialect.separator && first != self.dialect.quote;
            // In a file of one column, a blank line is a null.
            record.fields as usize == width && (is_filled || width == 1)
        };
        if records.iter().all(is_plainly_data) {
            return Ok(());
        }
        let (before, mut misfit) = (records.len(), None);
        records.retain(|record| {
            let fields = record.fields as usize;
            let is_filled = |field| splitter.is_filled(record, field);
            let is_data = is_plainly_data(record) || (0..fields).any(is_filled);
            let fits = (width..=width + self.spare_fields).contains(&fields);
            if is_data && (!fits || (width..fields).any(is_filled)) {
                misfit.get_or_insert(*record);
            }
            is_data
        });
        self.wanted.notes.add_blank_rows((before - records.len()) as u64);
        misfit.map_or(Ok(()), Err)
    }

    fn misfit(&self, splitter: &Splitter, record: &Record) -> String {
        let (fields, width) = (record.fields as usize, self.order.len());
        let text = splitter.record_text(record);
        let (row, advice) = (excerpt(text), advice(text, self.dialect));
        if fields > width && fields <= width + self.spare_fields {
            return format!(
                "\"{row}\" has a value after the last named column; give its column a name"
            );
        }
        let plural = if fields == 1 { "" } else { "s" };
        format!(
            "expected {width} and found {fields} field{plural} in \"{row}\"; check the row's \
             separators and quotes, or set --delimiter{advice}"
        )
    }

    fn add_cells(
        &self,
        splitter: &Splitter,
        records: &[Record],
        field: usize,
        column: &mut TextColumn,
    ) {
        if splitter.is_plain() && self.wanted.nulls.is_empty() {
            let cells = records.iter().map(|record| splitter.cell(record, field).range);
            let bytes = records.iter().map(|record| splitter.field(record, field).len()).sum();
            return column.extend(splitter.bytes, cells, bytes);
        }
        for record in records {
            let cell = splitter.cell(record, field);
            if cell.range.is_empty() {
                column.push_null();
                continue;
            }
            splitter.copy_value(cell, &mut column.bytes);
            column.end_value();
            if !self.wanted.nulls.is_empty() {
                column.null_if_among(&self.wanted.nulls);
            }
        }
    }

    /// Writes the record's values in the first file's order, with the output's separator.
    fn rewrite(
        &self,
        splitter: &Splitter,
        record: &Record,
        separator: u8,
        target: &mut Block,
    ) -> [u32; 2] {
        let start = target.len();
        for &field in &self.order {
            let cell = splitter.cell(record, field);
            let value = &splitter.bytes[cell.range.clone()];
            // Other programs tell an empty text from null by its quotes.
            if cell.quoted && value.is_empty() {
                write_quoted(value, target);
            } else if !self.dialect.reads_as_standard(value) {
                let mut meant = Block::default();
                splitter.copy_value(cell, &mut meant);
                write_field(&meant, separator, target);
            } else if cell.quoted && value.contains(&b'"') {
                target.extend_from(splitter.bytes, cell.range.start - 1..cell.range.end + 1);
            } else {
                write_field(value, separator, target);
            }
            target.push(separator);
        }
        [start as u32, target.len() as u32 - 1]
    }
}
