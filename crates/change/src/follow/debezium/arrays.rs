//! Values that have been read, as columns.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, LargeListArray, StringArray, StructArray};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::Field;
use fileset_common::{Error, Result};
use fileset_values::{Converter, Spelling};

use super::value::{Form, Target, Value};

impl Target {
    /// The inside of a list or a struct, which the fileset's conversions would not read as text.
    fn typed(&self, values: &[&Value], spelling: &Spelling) -> Result<ArrayRef> {
        let converter = Converter::to_type(self.field.data_type(), spelling);
        let converted = converter.convert(&self.array(values, spelling)?);
        converted.map_err(|value| Error::bad_value("an event", self.field.name(), &value))
    }

    /// A column of values that [`Target::read`] gave.
    pub(super) fn array(&self, values: &[&Value], spelling: &Spelling) -> Result<ArrayRef> {
        fn inner(value: &Value) -> &[Value] {
            if let Value::Several(inner) = value { inner } else { &[] }
        }
        let nulls = || Some(NullBuffer::from_iter(values.iter().map(|it| **it != Value::Null)));
        let field = |name: &str, array: &ArrayRef| {
            Arc::new(Field::new(name, array.data_type().clone(), true))
        };
        Ok(match &self.form {
            Form::Text => {
                let texts = values
                    .iter()
                    .map(|it| if let Value::Text(text) = it { Some(text) } else { None });
                Arc::new(texts.collect::<StringArray>())
            }
            Form::Bytes => {
                let bytes = values
                    .iter()
                    .map(|it| if let Value::Bytes(bytes) = it { Some(bytes) } else { None });
                Arc::new(bytes.collect::<BinaryArray>())
            }
            Form::List(item) => {
                let items = item
                    .typed(&values.iter().flat_map(|it| inner(it)).collect::<Vec<_>>(), spelling)?;
                let offsets = OffsetBuffer::from_lengths(values.iter().map(|it| inner(it).len()));
                Arc::new(LargeListArray::try_new(field("item", &items), offsets, items, nulls())?)
            }
            Form::Struct(members) => {
                let (mut fields, mut arrays) = (Vec::new(), Vec::new());
                for (at, (name, target)) in members.iter().enumerate() {
                    let own: Vec<_> =
                        values.iter().map(|it| inner(it).get(at).unwrap_or(&Value::Null)).collect();
                    arrays.push(target.typed(&own, spelling)?);
                    fields.push(field(name, &arrays[at]));
                }
                Arc::new(StructArray::try_new_with_length(
                    fields.into(),
                    arrays,
                    nulls(),
                    values.len(),
                )?)
            }
        })
    }
}
