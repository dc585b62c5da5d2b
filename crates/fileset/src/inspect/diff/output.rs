//! The columns in which differences are reported.

use std::sync::Arc;

use arrow_array::{RecordBatch, StringArray, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use fileset_common::{Error, Result};
use fileset_format::Definition;
use fileset_values::{Converter, Spelling, value_type};

use super::Change;
use super::definitions::{pair_columns, same_bytes};

/// A column's place in the old fileset and in the new, where they have it.
type Places = [Option<usize>; 2];

pub(super) struct Output {
    places: Vec<Places>,
    /// What is gathered from the old fileset's rows, and from the new one's.
    gathered: [Vec<usize>; 2],
    pub(super) schema: SchemaRef,
}

/// A field that holds the values of both sides.
fn field_for(was: Option<&Field>, is: Option<&Field>) -> Option<Field> {
    let (Some(was), Some(is)) = (was, is) else {
        return Some(was.or(is)?.clone().with_nullable(true));
    };
    let field = match (was.data_type(), is.data_type()) {
        (old, new) if old == new || old.is_null() => is.clone(),
        (_, DataType::Null) => was.clone().with_name(is.name()),
        (_, new) if same_bytes(was, is) => Field::new(is.name(), value_type(new).clone(), true),
        _ => Field::new(is.name(), DataType::Utf8, true),
    };
    Some(field.with_nullable(true))
}

impl Output {
    /// The columns that name a row; or for `whole` rows, the old columns and then the added ones.
    pub(super) fn new(old: &Definition, new: &Definition, whole: bool) -> Self {
        let naming = |it: &Definition| {
            Vec::from_iter(it.key.iter().chain(it.ordered_column()).map(|it| Some(it.index)))
        };
        let places: Vec<Places> = match whole {
            true => pair_columns(&old.schema, &new.schema),
            false => naming(old).into_iter().zip(naming(new)).map(Into::into).collect(),
        };
        let fields = places.iter().filter_map(|[from, to]| {
            field_for(from.map(|at| old.schema.field(at)), to.map(|at| new.schema.field(at)))
        });
        let (mut fields, mut name) = (Vec::from_iter(fields), "_change".to_owned());
        while fields.iter().any(|field| *field.name() == name) {
            name.insert(0, '_');
        }
        fields.push(Field::new(name, DataType::Utf8, false));
        let gathered = [0, 1].map(|side| places.iter().filter_map(|it| it[side]).collect());
        Self { places, gathered, schema: Arc::new(Schema::new(fields)) }
    }

    pub(super) fn gathered(&self, change: Change) -> &[usize] {
        &self.gathered[change.side()]
    }

    /// The output for rows that consist of the [`Self::gathered`] columns.
    pub(super) fn label(&self, rows: &RecordBatch, change: Change) -> Result<RecordBatch> {
        let (mut gathered, mut columns) = (rows.columns().iter(), Vec::new());
        for (places, field) in self.places.iter().zip(self.schema.fields()) {
            columns.push(match places[change.side()].and_then(|_| gathered.next()) {
                Some(column) => Converter::to_type(field.data_type(), &Spelling::default())
                    .convert(column)
                    .map_err(|value| Error::bad_value("a difference", field.name(), &value))?,
                None => new_null_array(field.data_type(), rows.num_rows()),
            });
        }
        columns.push(Arc::new(StringArray::from(vec![change.name(); rows.num_rows()])));
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}
