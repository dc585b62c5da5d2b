//! Turns a chunk of whole records into a batch.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use fileset_values::{NameIndex, counted};

use super::dialect::Dialect;
use super::doubts::advice;
use super::signs::Signs;
use super::split::{Record, Splitter};
use super::{write_field, write_quoted};
use crate::block::{Block, Pool};
use crate::input::probing::{REJECTS_COLUMNS, WAS_MALFORMED};
use crate::locations::Place;
use crate::records::{Faults, Fields, Records, RowPositions};
use crate::text_column::TextColumn;
use crate::text_file::{BYTE_ORDER_MARK, check_utf8, excerpt};
use crate::{Batch, Error, Notes};

/// What to make of each file's rows.
#[derive(Debug)]
pub(super) struct Wanted {
    pub(super) schema: SchemaRef,
    /// Among the table's columns.
    pub(super) projection: Vec<usize>,
    /// The separator to keep whole records with, if they are kept.
    pub(super) keep_with: Option<u8>,
    pub(super) nulls: Vec<String>,
    pub(super) record_bytes: usize,
    pub(super) rejects_malformed: bool,
    pub(super) is_union: bool,
    pub(super) notes: Notes,
    pub(super) pool: Pool,
}

/// Where a file has one of the table's columns.
#[derive(Debug, Clone, PartialEq)]
pub(super) enum Found {
    Field(usize),
    /// Only other files of a union have it. A folder's name may give its value.
    Absent(Option<String>),
}

/// Decodes the chunks of one file.
#[derive(Debug)]
pub(super) struct Decoder {
    pub(super) wanted: Arc<Wanted>,
    pub(super) place: Place,
    pub(super) dialect: Dialect,
    /// For each of the table's columns.
    pub(super) order: Vec<Found>,
    /// The fields of a row: one for each label, and those that a rejects file adds.
    pub(super) width: usize,
    pub(super) spare_fields: usize,
    /// This file's header, as written.
    pub(super) labels: Vec<String>,
    pub(super) signs: Signs,
}

impl Decoder {
    /// `faults` may hold those of the lines before the text.
    pub(super) fn decode(
        &self,
        text: Block,
        first_line: u64,
        mut faults: Faults,
    ) -> Vec<Result<Batch, Error>> {
        let batch = self.read_rows(text, first_line, &mut faults);
        faults.around(batch, &self.wanted.notes)
    }

    fn read_rows(
        &self,
        mut text: Block,
        first_line: u64,
        faults: &mut Faults,
    ) -> Result<Batch, Error> {
        let (wanted, is_utf8) = (&*self.wanted, check_utf8(&text).is_ok());
        let other_separator = wanted.keep_with.filter(|&it| it != self.dialect.separator);
        let is_verbatim = wanted.keep_with.is_some()
            && other_separator.is_none_or(|other| memchr::memchr2(other, b'"', &text).is_none())
            && !self.dialect.padded
            && self.dialect.reads_as_standard(&text)
            && self.order.iter().zip(0..).all(|(found, field)| *found == Found::Field(field));
        let mut rewritten = wanted.keep_with.filter(|_| !is_verbatim).map(|_| wanted.pool.block());
        let mut columns: Vec<_> = wanted.projection.iter().map(|_| TextColumn::new()).collect();
        let (mut positions, mut spans) = (RowPositions::default(), Vec::new());
        let first_position = self.place.position(first_line);

        let (mut splitter, mut records) = (Splitter::new(&text, self.dialect, true), Vec::new());
        let mut watch = self.signs.watch(&splitter, first_line, (&self.place, &wanted.notes));
        let refuse_line = |faults: &mut Faults, line: u32, text: &[u8], reason| {
            let line = first_line + u64::from(line);
            faults.add(self.place.position(line), text, self.place.error_at(line, reason));
        };
        while faults.end().is_none() {
            match splitter.advance(&mut records) {
                Ok(true) => {}
                Ok(false) => break,
                Err(fault) => refuse_line(faults, fault.line, &text[fault.text], fault.reason),
            }
            let mut refuse = |record: &Record, reason| {
                refuse_line(faults, record.line, splitter.record_text(record), reason);
            };
            if !is_utf8 {
                records.retain(|record| {
                    let checked = check_utf8(splitter.record_text(record));
                    checked.map_err(|(_, reason)| refuse(record, reason)).is_ok()
                });
            }
            let other_header = splitter
                .has_byte_order_marks
                .then(|| self.drop_joined_headers(&splitter, &mut records, first_line));
            self.drop_all_but_data(&splitter, &mut records, refuse);
            if self.width == self.labels.len() + REJECTS_COLUMNS.len() {
                records.retain(|record| {
                    let text = self.malformed_text(&splitter, record);
                    text.map(|it| refuse_line(faults, record.line, &it, WAS_MALFORMED.to_owned()))
                        .is_none()
                });
            }
            if let Some(line) = other_header.flatten() {
                let reason = "a file with another header is joined here; give the files separately";
                faults.fail(self.place.position(line), self.place.error_at(line, reason));
            }
            watch.look(&splitter, &records, faults);
            if let Some(end) = faults.end() {
                records.retain(|record| first_position + u64::from(record.line) < end);
            }
            if records.is_empty() {
                continue;
            }
            let is_first_window = positions.rows() == 0;
            positions.extend(records.iter().map(|record| first_position + u64::from(record.line)));
            for (column, &index) in columns.iter_mut().zip(&wanted.projection) {
                match &self.order[index] {
                    &Found::Field(field) => self.add_cells(&splitter, &records, field, column),
                    Found::Absent(None) => records.iter().for_each(|_| column.push_null()),
                    Found::Absent(Some(value)) => {
                        records.iter().for_each(|_| column.push(value.as_bytes(), 0..value.len()));
                    }
                }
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
    /// Gives the line of the first that is not this file's.
    fn drop_joined_headers(
        &self,
        splitter: &Splitter,
        records: &mut Vec<Record>,
        first_line: u64,
    ) -> Option<u64> {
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
            reordered.is_none()
        });
        reordered
    }

    /// Drops blank rows, and refuses those that have the wrong number of fields.
    fn drop_all_but_data(
        &self,
        splitter: &Splitter,
        records: &mut Vec<Record>,
        mut refuse: impl FnMut(&Record, String),
    ) {
        let width = self.width;
        let is_plainly_data = |record: &Record| {
            let first = splitter.bytes[record.start as usize];
            let is_filled =
                first > b'"' && first != self.dialect.separator && first != self.dialect.quote;
            // In a file of one column, a blank line is a null.
            record.fields as usize == width && (is_filled || width == 1)
        };
        if records.iter().all(is_plainly_data) {
            return;
        }
        let mut blank_rows = 0;
        records.retain(|record| {
            let fields = record.fields as usize;
            let is_filled = |field| splitter.is_filled(record, field);
            let is_data = is_plainly_data(record) || (0..fields).any(is_filled);
            let fits = (width..=width + self.spare_fields).contains(&fields)
                && !(width..fields).any(is_filled);
            if is_data && !fits {
                refuse(record, self.misfit(splitter, record));
            }
            blank_rows += u64::from(!is_data);
            is_data && fits
        });
        self.wanted.notes.add_blank_rows(blank_rows);
    }

    /// The text that a row of a rejects file holds in place of values.
    fn malformed_text(&self, splitter: &Splitter, record: &Record) -> Option<Block> {
        let is_filled = |field| splitter.is_filled(record, field);
        (is_filled(self.width - 1) && !(0..self.labels.len()).any(is_filled)).then(|| {
            let mut text = Block::default();
            splitter.copy_value(splitter.cell(record, self.width - 1), &mut text);
            text
        })
    }

    fn misfit(&self, splitter: &Splitter, record: &Record) -> String {
        let (fields, width) = (record.fields as usize, self.width);
        let text = splitter.record_text(record);
        let (row, advice) = (excerpt(text), advice(text, self.dialect));
        if fields > width && fields <= width + self.spare_fields {
            return format!(
                "\"{row}\" has a value after the last named column; give its column a name"
            );
        }
        let found = counted(fields as u64, "field");
        format!(
            "expected {width} and found {found} in \"{row}\"; check the row's \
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
            let (nulls, written) = (&self.wanted.nulls, &splitter.bytes[cell.range.clone()]);
            if written.is_empty() || nulls.iter().any(|null| null.as_bytes() == written) {
                column.push_null();
                continue;
            }
            splitter.copy_value(cell, &mut column.bytes);
            column.end_value();
            // Beside the null `\N`, a writer spells that very text `\\N`.
            if !nulls.is_empty() && self.dialect.escape.is_none() {
                column.null_if_among(nulls);
            }
        }
    }

    /// Writes the record's values in the table's order, with the output's separator.
    fn rewrite(
        &self,
        splitter: &Splitter,
        record: &Record,
        separator: u8,
        target: &mut Block,
    ) -> [u32; 2] {
        let start = target.len();
        for found in &self.order {
            let field = match found {
                Found::Field(field) => *field,
                Found::Absent(value) => {
                    write_field(value.as_deref().unwrap_or_default().as_bytes(), separator, target);
                    target.push(separator);
                    continue;
                }
            };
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
