//! Rejects of another format than their input's get their types back from the first file.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use fileset_values::{NameIndex, printable};

use super::noted::without_notes;
use super::read_back::read_back;
use super::rejects::added_columns;
use crate::arrays::field_names;
use crate::input::{Family, Inputs};
use crate::json::{holds_json, is_value, json_field};
use crate::locations::Place;
use crate::{Batch, Error, Shape};

enum Step {
    Keep,
    /// To the first file's type.
    ReadBack,
    /// Nothing shows whether a `5` was a number or a string.
    RefuseBare,
}

pub(super) struct Restorer {
    schema: SchemaRef,
    steps: Vec<Step>,
    place: Place,
}

impl Restorer {
    pub(super) fn new(
        rejects: &Schema,
        from: Family,
        to: Family,
        inputs: &Inputs,
        place: &Place,
    ) -> Self {
        let all = field_names(rejects);
        let kept = without_notes(&all);
        let own = kept.len() - added_columns(kept);
        let names = NameIndex::new(inputs.first_fields.iter().map(|it| it.name()));
        let plan = |(at, field): (usize, &Arc<Field>)| -> (Field, Step) {
            let first = names.get(field.name()).map(|at| &*inputs.first_fields[at]);
            let field = Field::clone(field);
            match (to, first) {
                _ if at >= own || *field.data_type() != DataType::Utf8 => (field, Step::Keep),
                (Family::Json, _) if holds_json(&field) => (field, Step::Keep),
                (Family::Json, Some(first)) if holds_json(first) && from == Family::Cells => {
                    (json_field(field.name()), Step::Keep)
                }
                (Family::Json, None) => (field, Step::RefuseBare),
                (Family::Typed, Some(first)) if !first.data_type().is_null() => {
                    (first.clone().with_name(field.name()).with_nullable(true), Step::ReadBack)
                }
                _ => (field, Step::Keep),
            }
        };
        let (fields, steps): (Vec<_>, _) =
            rejects.fields()[..kept.len()].iter().enumerate().map(plan).unzip();
        Self { schema: Arc::new(Schema::new(fields)), steps, place: place.clone() }
    }

    pub(super) fn shape(&self) -> Shape {
        Shape::of(self.schema.clone())
    }

    /// `separator` is that of the batch's records, if it has any.
    pub(super) fn restore(&self, mut batch: Batch, separator: u8) -> Result<Batch, Error> {
        let columns = texts_of(&batch, separator);
        batch.records = None;
        let columns = columns[..self.steps.len()].iter().enumerate();
        let columns = columns.map(|(at, values)| self.column(at, values));
        let columns = columns.collect::<Result<_, _>>()?;
        Ok(batch.with_columns(RecordBatch::try_new(self.schema.clone(), columns)?))
    }

    fn column(&self, at: usize, values: &ArrayRef) -> Result<ArrayRef, Error> {
        let (field, texts) = (self.schema.field(at), || values.as_string::<i32>().iter());
        let refuse = |cause: &str| {
            self.place.error(format!(
                "the column \"{}\" {cause}; give rejects the format of their input, and try these \
                 alone to read them as text",
                printable(field.name())
            ))
        };
        let is_bare = |text: &str| !text.starts_with('"') && is_value(text.as_bytes());
        match self.steps[at] {
            Step::RefuseBare if texts().flatten().any(is_bare) => Err(refuse(
                "may have held strings or other values, and the first records do not show which",
            )),
            Step::Keep | Step::RefuseBare => Ok(values.clone()),
            Step::ReadBack => read_back(values.as_string(), field)
                .map_err(|why| refuse(&format!("does not have the first file's type: {why}"))),
        }
    }
}

/// The columns of a batch. A reader takes `""` for null, but we write it only for an empty text.
pub(super) fn texts_of(batch: &Batch, separator: u8) -> Vec<ArrayRef> {
    let mut columns = batch.columns().columns().to_vec();
    let Some(records) = &batch.records else { return columns };
    let mut empty_rows = vec![Vec::new(); columns.len()];
    for (row, record) in records.texts().enumerate() {
        let mut is_quoted = false;
        let cells = record.split(|&byte| {
            is_quoted ^= byte == b'"';
            byte == separator && !is_quoted
        });
        for (cell, rows) in cells.zip(&mut empty_rows) {
            rows.extend((cell == b"\"\"").then_some(row));
        }
    }
    for (column, rows) in columns.iter_mut().zip(empty_rows).filter(|(_, it)| !it.is_empty()) {
        let texts = column.as_string::<i32>().iter().enumerate();
        let texts = texts.map(|(row, text)| text.or(rows.binary_search(&row).ok().map(|_| "")));
        *column = Arc::new(texts.collect::<StringArray>());
    }
    columns
}
