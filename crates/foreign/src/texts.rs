//! Rows as C strings, spelled as CSV output spells them.

use std::io::Write;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::temporal_conversions::date32_to_datetime;
use arrow_array::types::{Decimal128Type, DecimalType};
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use fileset::{Cell, Record, Result};
use fileset_tables::Writer;
use fileset_values::{display_uuid, display_value, is_uuid, least_places};

use crate::cursor::Answer;

/// The values of some rows, one row after another. Clearing keeps the buffers.
#[derive(Default)]
pub struct Texts {
    /// Each value is followed by a NUL.
    bytes: Vec<u8>,
    values: Vec<Option<Range<usize>>>,
    decoded: Vec<u8>,
    rows: usize,
}

impl Texts {
    /// How many it holds.
    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Each value, with its NUL.
    pub fn values(&self) -> impl Iterator<Item = Option<&[u8]>> {
        self.values.iter().map(|range| range.clone().map(|range| &self.bytes[range]))
    }

    fn push_cell(&mut self, batch: &RecordBatch, column: usize, row: usize) {
        let (array, start) = (batch.column(column), self.bytes.len());
        if array.logical_nulls().is_some_and(|nulls| nulls.is_null(row)) {
            return self.values.push(None);
        }
        self.bytes.extend(display_cell(batch.schema_ref().field(column), array, row).as_bytes());
        self.end_value(start);
    }

    fn end_value(&mut self, start: usize) {
        self.bytes.push(0);
        self.values.push(Some(start..self.bytes.len()));
    }
}

impl Answer for Texts {
    fn clear(&mut self) {
        self.bytes.clear();
        self.values.clear();
        self.rows = 0;
    }

    fn push_record(
        &mut self,
        record: Record<'_>,
        schema: &Schema,
        columns: &[usize],
    ) -> Result<()> {
        let mut whole = None;
        for &column in columns {
            let (start, bytes) = (self.bytes.len(), &mut self.bytes);
            match record.cell(column, &mut self.decoded)? {
                Cell::Null => {
                    self.values.push(None);
                    continue;
                }
                Cell::Text(text) => bytes.extend(text.as_bytes()),
                Cell::Int(number) => bytes.extend(itoa::Buffer::new().format(number).as_bytes()),
                Cell::Bool(truth) => bytes.extend(if truth { "true" } else { "false" }.as_bytes()),
                Cell::Float(number) if schema.field(column).data_type() == &DataType::Float64 => {
                    bytes.extend(ryu::Buffer::new().format(number).as_bytes())
                }
                Cell::Decimal(digits, scale) if least_places(schema.field(column)).is_none() => {
                    bytes.extend(Decimal128Type::format_decimal(digits, 38, scale).as_bytes())
                }
                Cell::Date(days) if let Some(midnight) = date32_to_datetime(days) => {
                    write!(bytes, "{}", midnight.date())?
                }
                _ => {
                    let row = whole.take().map_or_else(|| record.to_batch(), Ok)?;
                    self.push_cell(whole.insert(row), column, 0);
                    continue;
                }
            }
            self.end_value(start);
        }
        self.rows += 1;
        Ok(())
    }

    fn push_batch(&mut self, batch: &RecordBatch, first: usize) -> Result<()> {
        for row in 0..batch.num_rows() {
            (first..batch.num_columns()).for_each(|column| self.push_cell(batch, column, row));
        }
        self.rows += batch.num_rows();
        Ok(())
    }
}

/// One value that is not null, as CSV output spells it.
pub fn display_cell(field: &Field, array: &dyn Array, row: usize) -> String {
    let uuids = array.as_fixed_size_binary_opt().filter(|_| is_uuid(field));
    match uuids.and_then(|uuids| uuids.value(row).try_into().ok()) {
        Some(uuid) => display_uuid(uuid).to_string(),
        None => Writer::spell(field, array, row).unwrap_or_else(|_| display_value(array, row)),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::types::Int32Type;
    use arrow_array::{ArrayRef, ListArray, StringArray, StructArray};

    use super::*;

    #[test]
    fn nested_values_are_json() {
        let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None])]);
        let (list, text): (ArrayRef, ArrayRef) =
            (Arc::new(list), Arc::new(StringArray::from(vec!["x\", y"])));
        let both = StructArray::try_from(vec![("a", list.clone()), ("b", text)]).unwrap();
        let row = RecordBatch::try_from_iter([("list", list), ("both", Arc::new(both))]).unwrap();
        let mut texts = Texts::default();
        texts.push_batch(&row, 0).unwrap();
        let expected = [&b"[1,null]\0"[..], b"{\"a\":[1,null],\"b\":\"x\\\", y\"}\0"];
        assert!(texts.values().eq(expected.map(Some)));
    }
}
