//! Rejects of another format than their input's get their types back from the first file.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BinaryArray, RecordBatch, StringArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use fileset_values::{Kind, NameIndex, is_uuid, printable, value_type};

use super::rejects::added_columns;
use crate::arrays::field_names;
use crate::input::Inputs;
use crate::json::{holds_json, is_value, json_field};
use crate::locations::Place;
use crate::records::Records;
use crate::{Batch, Error, Format, Shape};

enum Step {
    Keep,
    Unhex,
    /// Nothing shows whether a `5` was a number or a string.
    RefuseBare,
    RefuseAny,
}

pub(super) struct Restorer {
    schema: SchemaRef,
    steps: Vec<Step>,
    place: Place,
}

impl Restorer {
    /// `from` and `to` are each CSV, JSON Lines or an Arrow stream, for all of their kind.
    pub(super) fn new(
        rejects: &Schema,
        (from, to): (Format, Format),
        inputs: &Inputs,
        place: &Place,
    ) -> Self {
        let own = rejects.fields().len() - added_columns(&field_names(rejects));
        let names = NameIndex::new(inputs.first_fields.iter().map(|it| it.name()));
        let plan = |(at, field): (usize, &Arc<Field>)| -> (Field, Step) {
            let first = names.get(field.name()).map(|at| &*inputs.first_fields[at]);
            let field = Field::clone(field);
            match (to, first) {
                _ if at >= own || *field.data_type() != DataType::Utf8 => (field, Step::Keep),
                (Format::JsonLines, _) if holds_json(&field) => (field, Step::Keep),
                (Format::JsonLines, Some(first)) if holds_json(first) && from == Format::Csv => {
                    (json_field(field.name()), Step::Keep)
                }
                (Format::JsonLines, None) => (field, Step::RefuseBare),
                (Format::ArrowStream, Some(first)) => {
                    let kind = value_type(first.data_type());
                    if Kind::of(kind) == Kind::Bytes && !is_uuid(first) {
                        (field.with_data_type(kind.clone()), Step::Unhex)
                    } else if kind.is_nested() {
                        (field.with_data_type(kind.clone()), Step::RefuseAny)
                    } else {
                        (field, Step::Keep)
                    }
                }
                _ => (field, Step::Keep),
            }
        };
        let (fields, steps): (Vec<_>, _) = rejects.fields().iter().enumerate().map(plan).unzip();
        Self { schema: Arc::new(Schema::new(fields)), steps, place: place.clone() }
    }

    pub(super) fn shape(&self) -> Shape {
        Shape::of(self.schema.clone())
    }

    /// `separator` is that of the batch's records, if it has any.
    pub(super) fn restore(&self, mut batch: Batch, separator: u8) -> Result<Batch, Error> {
        let mut columns = batch.columns().columns().to_vec();
        if let Some(records) = batch.records.take() {
            restore_empty_texts(&mut columns, &records, separator);
        }
        let columns = columns.iter().enumerate();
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
            Step::RefuseAny if texts().any(|text| text.is_some()) => {
                Err(refuse("is nested in the first file, but text here"))
            }
            Step::RefuseAny => Ok(arrow_array::new_null_array(field.data_type(), values.len())),
            Step::Unhex => {
                let bytes = texts().map(|text| text.map(hex::decode).transpose());
                let strict = CastOptions { safe: false, ..CastOptions::default() };
                let bytes = bytes.collect::<Result<BinaryArray, _>>().ok();
                bytes
                    .and_then(|bytes| cast_with_options(&bytes, field.data_type(), &strict).ok())
                    .ok_or_else(|| refuse("is binary in the first file, but not hexadecimal here"))
            }
        }
    }
}

/// A reader takes `""` for null, but we write it only for an empty text.
fn restore_empty_texts(columns: &mut [ArrayRef], records: &Records, separator: u8) {
    let mut empty_rows = vec![Vec::new(); columns.len()];
    for (row, &[start, end]) in records.spans().iter().enumerate() {
        let mut is_quoted = false;
        let cells = records.bytes[start as usize..end as usize].split(|&byte| {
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
}
