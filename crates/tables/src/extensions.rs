//! Arrow extension types whose storage would be misread: `arrow.bool8` as an integer, and DuckDB's
//! 128-bit integers as bytes. They become the types that DuckDB gives them by default.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int8Type;
use arrow_array::{Array, ArrayRef, BooleanArray, Decimal128Array, RecordBatch, make_array};
use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DECIMAL128_MAX_PRECISION, DataType, Field, FieldRef, Schema, SchemaRef};
use fileset_values::{child_fields, printable, with_child_fields};

use crate::{Batch, Chunks, Error};

const HUGE: DataType = DataType::Decimal128(DECIMAL128_MAX_PRECISION, 0);

#[derive(Clone, Copy, PartialEq)]
enum Extension {
    Bool8,
    Hugeint,
    Uhugeint,
}

impl Extension {
    fn of(field: &Field) -> Option<Self> {
        let says =
            |quoted: &str| field.extension_type_metadata().is_some_and(|it| it.contains(quoted));
        match (field.data_type(), field.extension_type_name()?) {
            (DataType::Int8, "arrow.bool8") => Some(Self::Bool8),
            (DataType::FixedSizeBinary(16), "arrow.opaque") if says("\"DuckDB\"") => {
                let signed = says("\"hugeint\"").then_some(Self::Hugeint);
                signed.or(says("\"uhugeint\"").then_some(Self::Uhugeint))
            }
            _ => None,
        }
    }
}

fn plain_field(field: &FieldRef) -> FieldRef {
    let data_type = match Extension::of(field) {
        Some(Extension::Bool8) => DataType::Boolean,
        Some(_) => HUGE,
        None if !field.data_type().is_nested() => return field.clone(),
        None => {
            let data_type = with_child_fields(field.data_type(), plain_field);
            return Arc::new(Field::clone(field).with_data_type(data_type));
        }
    };
    let mut plain = Field::clone(field).with_data_type(data_type);
    plain.metadata_mut().remove(EXTENSION_TYPE_NAME_KEY);
    plain.metadata_mut().remove(EXTENSION_TYPE_METADATA_KEY);
    Arc::new(plain)
}

/// The schema with plain types in place of those extension types, or `None` if it has none of them.
pub fn plain_schema(schema: &Schema) -> Option<SchemaRef> {
    let fields: Vec<_> = schema.fields().iter().map(plain_field).collect();
    (fields[..] != schema.fields()[..])
        .then(|| Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone())))
}

/// The rows of `batch`, whose columns `given` describes, in the types of its [`plain_schema`].
pub fn plain_batch(
    batch: &RecordBatch,
    given: &Schema,
    plain: &SchemaRef,
) -> Result<RecordBatch, Error> {
    let columns = batch.columns().iter().zip(given.fields());
    let columns = columns.map(|(array, field)| plain_array(array, field));
    Ok(RecordBatch::try_new(plain.clone(), columns.collect::<Result<_, _>>()?)?)
}

fn plain_array(array: &ArrayRef, field: &FieldRef) -> Result<ArrayRef, Error> {
    let plain = plain_field(field);
    match Extension::of(field) {
        Some(Extension::Bool8) => {
            Ok(Arc::new(BooleanArray::from_unary(array.as_primitive::<Int8Type>(), |it| it != 0)))
        }
        Some(extension) => {
            let read = |bytes: &[u8]| {
                let value = i128::from_le_bytes(std::array::from_fn(|at| bytes[at]));
                let fits = value.unsigned_abs() < 10u128.pow(DECIMAL128_MAX_PRECISION.into())
                    && (value >= 0 || extension == Extension::Hugeint);
                fits.then_some(value).ok_or_else(|| {
                    let place = format!("the column \"{}\"", printable(field.name()));
                    Error::input(place, "a number has over 38 digits; cast the column to VARCHAR")
                })
            };
            let values = array.as_fixed_size_binary().iter().map(|it| it.map(read).transpose());
            Ok(Arc::new(values.collect::<Result<Decimal128Array, _>>()?.with_data_type(HUGE)))
        }
        None if plain.data_type() == field.data_type() => Ok(array.clone()),
        None => {
            let (data, fields) = (array.to_data(), child_fields(field.data_type()));
            let mut children = Vec::new();
            for (child, field) in data.child_data().iter().zip(&fields) {
                children.push(plain_array(&make_array(child.clone()), field)?.to_data());
            }
            let data = data.into_builder().data_type(plain.data_type().clone());
            Ok(make_array(data.child_data(children).build()?))
        }
    }
}

pub(crate) fn with_plain_types(chunks: Chunks) -> Chunks {
    let given = chunks.schema();
    let Some(plain) = plain_schema(&given) else { return chunks };
    chunks.changed(plain.clone(), move |batch: Batch| {
        let columns = plain_batch(batch.columns(), &given, &plain)?;
        Ok(batch.with_columns(columns))
    })
}
