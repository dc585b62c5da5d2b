//! Rejects of a typed input that are text note its types in their first row: the name of its format,
//! a colon, and the hexadecimal of a gzipped Arrow stream that has no rows.

use std::path::Path;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use fileset_values::{NameIndex, printable};

use super::noted::{TYPES_COLUMN, Text, objects, without_notes};
use super::read_back::{read_back, read_members};
use super::rejects::{REJECTS_COLUMNS, added_columns};
use super::restore::texts_of;
use crate::{Batch, Error, Format, Layout, ReadOptions, ReadPlan, Reader, Shape, Writer};

pub(super) fn note(schema: &Schema, format: Format) -> Result<String, ArrowError> {
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    let gzip = arrow_ipc::writer::StreamWriter::try_new(gzip, schema)?.into_inner()?;
    Ok(format!("{format}:{}", hex::encode(gzip.finish()?)))
}

/// Writes the rows in their types, and returns the format of that.
pub(super) fn write_copy(text: &Text, copy: &Path) -> Result<Format, Error> {
    let (format, noted) = find_note(text, copy)?.unzip();
    let format = format.filter(|it| matches!(it, Format::Parquet | Format::Arrow));
    let typed = Layout::plain(format.unwrap_or(Format::ArrowStream));
    let typed = typed.within(text.options.memory_bytes() / 4, 1);
    let (chunks, layout) = text.read()?;
    let all = typed_schema(&chunks.schema(), noted.as_deref());
    let kept = Vec::from_iter(0..all.fields().len() - 1);
    let schema = Arc::new(all.project(&kept)?);
    let mut writer = Writer::create(Some(copy), &typed, &Shape::of(schema.clone()), &[])?;
    for chunk in chunks {
        for batch in chunk?.decode() {
            let rows = read_columns(batch?, &all, &layout).and_then(|columns| {
                let rows = RecordBatch::try_new(schema.clone(), columns[..kept.len()].to_vec());
                rows.map_err(|error| printable(&error.to_string()))
            });
            let rows = rows.map_err(|why| {
                text.place
                    .error(format!("{why}; mend it, or remove {TYPES_COLUMN} to read all as text"))
            })?;
            writer.write(writer.encoder().encode(&[Batch::from_arrow(rows)])?)?;
        }
    }
    writer.finish().map(|()| typed.format)
}

/// The format and the columns that any row notes. `None` if there are no rows.
fn find_note(text: &Text, scratch: &Path) -> Result<Option<(Format, SchemaRef)>, Error> {
    let lost = || {
        text.place.error(format!(
            "the column {TYPES_COLUMN} no longer has the note of the input's types, which was in \
             the first row; put it back in any row, or remove the column to read all as text"
        ))
    };
    let read = |note: &str| {
        let (format, stream) = note.split_once(':')?;
        std::fs::write(scratch, hex::decode(stream).ok()?).ok()?;
        let options = ReadOptions { memory_bytes: text.options.memory_bytes, ..Default::default() };
        let plan = ReadPlan { columns: None, pass_to: Vec::new(), chunk_bytes: 1 };
        let chunks = Reader::open(&[scratch.to_owned()], &options).ok()?.chunks(plan).ok()?;
        Some((format.parse().ok()?, chunks.schema()))
    };
    let mut has_rows = false;
    for chunk in text.read()?.0 {
        for batch in chunk?.decode() {
            let batch = batch?;
            let notes = batch.columns().columns().last().ok_or_else(lost)?.as_string::<i32>();
            if let Some(note) = notes.iter().flatten().next() {
                return read(note).ok_or_else(lost).map(Some);
            }
            has_rows = true;
        }
    }
    if has_rows { Err(lost()) } else { Ok(None) }
}

/// A column that the note lacks stays text. With no note, no column has a value or a type.
fn typed_schema(text: &Schema, noted: Option<&Schema>) -> Schema {
    let names = crate::arrays::field_names(text);
    let added = added_columns(without_notes(&names));
    let known = noted.map(NameIndex::of).unwrap_or_default();
    let field = |(at, field): (usize, &Arc<Field>)| match (noted, known.get(field.name())) {
        _ if at + added + 1 >= names.len() => Field::clone(field),
        (Some(noted), Some(at)) => {
            let own = noted.field(at).clone().with_name(field.name());
            // A malformed record has no values.
            let is_nullable = own.is_nullable() || added == REJECTS_COLUMNS.len();
            own.with_nullable(is_nullable)
        }
        (Some(_), None) => Field::clone(field),
        (None, _) => Field::new(field.name(), DataType::Null, true),
    };
    let fields: Vec<_> = text.fields().iter().enumerate().map(field).collect();
    Schema::new_with_metadata(fields, noted.map(|it| it.metadata().clone()).unwrap_or_default())
}

fn read_columns(batch: Batch, schema: &Schema, layout: &Layout) -> Result<Vec<ArrayRef>, String> {
    if matches!(layout.format, Format::Json | Format::JsonLines) {
        return read_members(&StringArray::from_iter_values(objects(&batch)), schema.fields());
    }
    let read = |(texts, field): (ArrayRef, &Arc<Field>)| {
        read_back(texts.as_string(), field)
            .map_err(|why| format!("in \"{}\", {why}", printable(field.name())))
    };
    texts_of(&batch, layout.separator).into_iter().zip(schema.fields()).map(read).collect()
}
