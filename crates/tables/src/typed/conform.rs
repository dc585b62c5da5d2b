//! Gives each file's batches the table's columns, order and types.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, new_null_array};
use arrow_schema::SchemaRef;
use fileset_values::{Converter, Spelling, batch_of, printable};

use super::{File, Origin};
use crate::conventions::geo;
use crate::input::probing::TextsColumn;
use crate::partitioned::repeated;
use crate::{Batch, Error};

/// A column that a file has without storing it.
#[derive(Clone)]
pub(super) enum Implied {
    Folder(Option<String>),
    Range { start: i64, step: i64 },
}

enum Values {
    /// Among the file's projected columns.
    Stored(usize),
    Implied(Implied),
    /// Only other files of a union have the column.
    Absent,
}

pub(super) struct Conformer {
    pub(super) origin: Origin,
    schema: SchemaRef,
    columns: Vec<(Values, Option<Converter>)>,
    /// Ascending.
    deleted_rows: Vec<u64>,
    /// If there is one, it is the last that is decoded.
    texts: Option<TextsColumn>,
}

impl Conformer {
    /// `wanted` has the file's index for each column of `schema`. Also gives the file's own columns
    /// to decode.
    pub(super) fn new(
        file: &File,
        wanted: &[Option<usize>],
        schema: SchemaRef,
        deleted_rows: Vec<u64>,
    ) -> Result<(Self, Vec<usize>), Error> {
        let own_count = file.schema.fields().len() - file.implied.len();
        let mut own: Vec<_> =
            wanted.iter().flatten().copied().filter(|&it| it < own_count).collect();
        own.sort_unstable();

        let mut columns = Vec::new();
        for (&index, field) in wanted.iter().zip(schema.fields()) {
            let Some(index) = index else {
                columns.push((Values::Absent, None));
                continue;
            };
            let (found, target) = (file.schema.field(index).data_type(), field.data_type());
            let converter =
                (found != target).then(|| Converter::to_type(target, &Spelling::default()));
            if converter.as_ref().is_some_and(|converter| !converter.accepts(found)) {
                let types = printable(&format!("{found} here, but {target} in the first file"));
                let name = printable(field.name());
                return Err(file.origin.place.error(format!("the column \"{name}\" is {types}")));
            }
            if geo::conflict(file.schema.field(index), field) {
                return Err(file.origin.place.error(format!(
                    "the column \"{}\" has another reference system here than in the first file",
                    printable(field.name())
                )));
            }
            let values = match own.binary_search(&index) {
                Ok(column) => Values::Stored(column),
                Err(_) => Values::Implied(file.implied[index - own_count].clone()),
            };
            columns.push((values, converter));
        }
        own.extend(file.texts.map(|texts| texts.index));
        let (origin, texts) = (file.origin.clone(), file.texts);
        Ok((Self { origin, schema, columns, deleted_rows, texts }, own))
    }

    pub(super) fn conform(&self, batch: RecordBatch, first_row: u64) -> Result<Batch, Error> {
        let rows = batch.num_rows();
        let mut arrays = Vec::with_capacity(self.columns.len());
        for ((values, converter), field) in self.columns.iter().zip(self.schema.fields()) {
            let array: ArrayRef = match values {
                Values::Stored(index) => batch.column(*index).clone(),
                &Values::Implied(Implied::Range { start, step }) => {
                    let numbers = (first_row as i64..).take(rows);
                    let values = numbers.map(|row| start.wrapping_add(row.wrapping_mul(step)));
                    Arc::new(Int64Array::from_iter_values(values))
                }
                Values::Implied(Implied::Folder(value)) => repeated(value.as_deref(), rows),
                Values::Absent => new_null_array(field.data_type(), rows),
            };
            let converted = converter.as_ref().map(|converter| converter.convert(&array));
            arrays.push(converted.unwrap_or(Ok(array)).map_err(|bad| {
                let (name, value) = (printable(field.name()), printable(&bad.value));
                let reason = format!(
                    "\"{value}\" in the column \"{name}\" {}, and the first file has that column as {}",
                    bad.reason,
                    printable(&field.data_type().to_string())
                );
                self.origin.place.error_at(first_row + bad.row as u64, reason)
            })?);
        }
        let columns = batch_of(self.schema.clone(), arrays, rows)
            .map_err(|cause| self.origin.place.error(printable(&cause.to_string())))?;
        let rows = Batch::starting_at(self.origin.place.position(first_row), columns);
        match self.texts.zip(batch.columns().last()) {
            Some((column, texts)) if self.deleted_rows.is_empty() => {
                column.set_aside(rows, texts, &self.origin.place)
            }
            _ => self.drop_deleted(rows, first_row),
        }
    }

    fn drop_deleted(&self, batch: Batch, first_row: u64) -> Result<Batch, Error> {
        let deleted =
            &self.deleted_rows[self.deleted_rows.partition_point(|&row| row < first_row)..];
        let mut deleted = deleted.iter().map(|row| row - first_row).peekable();
        if deleted.peek().is_none_or(|&row| row >= batch.len() as u64) {
            return Ok(batch);
        }
        let is_kept = |&row: &u32| deleted.next_if_eq(&u64::from(row)).is_none();
        batch.take(&(0..batch.len() as u32).filter(is_kept).collect::<Vec<_>>())
    }
}
