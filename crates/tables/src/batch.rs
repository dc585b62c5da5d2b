//! Decoded rows, with where each came from.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array};
use arrow_buffer::ScalarBuffer;
use arrow_schema::{FieldRef, Schema};
use fileset_values::batch_of;

use crate::Error;
#[cfg(feature = "files")]
use crate::records::{Records, record_bytes};
use crate::size::{ARRAY_BYTES, batch_bytes, value_bytes};

/// A run of rows: the decoded columns and, for text that passes through, each record's own bytes.
#[derive(Debug, Clone)]
pub struct Batch {
    pub(crate) columns: RecordBatch,
    pub(crate) positions: Positions,
    #[cfg(feature = "files")]
    pub(crate) records: Option<Records>,
    pub(crate) malformed: Vec<(u64, String)>,
}

#[derive(Debug, Clone)]
pub(crate) enum Positions {
    From(u64),
    /// Each lies so far past the first number.
    Past(u64, ScalarBuffer<u32>),
    Listed(ScalarBuffer<u64>),
}

impl Batch {
    /// Positions count rows from 0.
    pub fn from_arrow(columns: RecordBatch) -> Self {
        Self::starting_at(0, columns)
    }

    pub(crate) fn starting_at(position: u64, columns: RecordBatch) -> Self {
        Self {
            columns,
            positions: Positions::From(position),
            #[cfg(feature = "files")]
            records: None,
            malformed: Vec::new(),
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.columns.num_rows()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The decoded columns, then the appended ones.
    pub fn columns(&self) -> &RecordBatch {
        &self.columns
    }

    /// A number that rises over the whole source, whatever the chunk size, and that
    /// [`Places::describe`](crate::Places::describe) puts into words.
    #[inline]
    pub fn position(&self, row: usize) -> u64 {
        match &self.positions {
            Positions::From(first) => first + row as u64,
            Positions::Past(first, rows) => first + u64::from(rows[row]),
            Positions::Listed(positions) => positions[row],
        }
    }

    /// The position and the text of each record that was set aside among these rows, in order.
    pub fn take_malformed(&mut self) -> Vec<(u64, String)> {
        std::mem::take(&mut self.malformed)
    }

    /// Some adjacent rows, with no copy.
    pub fn slice(&self, offset: usize, len: usize) -> Self {
        Self {
            columns: self.columns.slice(offset, len),
            positions: match &self.positions {
                Positions::From(first) => Positions::From(first + offset as u64),
                Positions::Past(first, rows) => Positions::Past(*first, rows.slice(offset, len)),
                Positions::Listed(positions) => Positions::Listed(positions.slice(offset, len)),
            },
            #[cfg(feature = "files")]
            records: self.records.as_ref().map(|records| records.slice(offset, len)),
            malformed: Vec::new(),
        }
    }

    /// The given rows, which may repeat.
    pub fn take(&self, rows: &[u32]) -> Result<Self, Error> {
        let indices = UInt32Array::from(rows.to_vec());
        let arrays = arrow_select::take::take_arrays(self.columns.columns(), &indices, None)?;
        let positions = match self.positions {
            Positions::From(first) => Positions::Past(first, indices.values().clone()),
            _ => Positions::Listed(rows.iter().map(|&row| self.position(row as usize)).collect()),
        };
        Ok(Self {
            columns: batch_of(self.columns.schema(), arrays, rows.len())?,
            positions,
            #[cfg(feature = "files")]
            records: self.records.as_ref().map(|records| records.take(rows)),
            malformed: Vec::new(),
        })
    }

    /// Adds columns after the present ones.
    pub fn append(mut self, fields: &[FieldRef], arrays: Vec<ArrayRef>) -> Result<Self, Error> {
        let (schema, mut columns, rows) = self.columns.into_parts();
        columns.extend(arrays);
        let fields: Vec<FieldRef> = schema.fields().iter().chain(fields).cloned().collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        self.columns = batch_of(schema, columns, rows)?;
        Ok(self)
    }

    /// The same rows, with other columns.
    pub fn with_columns(self, columns: RecordBatch) -> Self {
        debug_assert_eq!(columns.num_rows(), self.len());
        Self { columns, ..self }
    }

    /// For JSON records that pass through: which have a field of this very name, and its values as
    /// text. `None` if none has.
    pub fn own_field(&self, name: &str) -> Result<Option<(Vec<bool>, ArrayRef)>, Error> {
        #[cfg(feature = "files")]
        if let Some(records) = self.records.as_ref().filter(|it| it.may_have_field(&[name.into()]))
        {
            return crate::json::own_field(records, name).map(Some);
        }
        _ = name;
        Ok(None)
    }

    /// The JSON records that have a field for which `shape` has no column: the row, that field's
    /// name, and the record.
    #[cfg(feature = "files")]
    pub fn wider_records(&self, shape: &crate::Shape) -> Vec<(usize, String, String)> {
        let is_json = shape.syntax == Some(crate::layout::Syntax::Json);
        let Some(records) = self.records.as_ref().filter(|_| is_json) else { return Vec::new() };
        let columns = fileset_values::NameIndex::of(&shape.schema);
        let wider = |(row, record): (usize, &[u8])| {
            let (text, mut members) = ([record, b"}"].concat(), Vec::new());
            _ = crate::json::scan_object(&text, 0, &mut members);
            let names = members.iter().map(|it| crate::json::unquote(&text[it.name.clone()]));
            let name = names.flatten().find(|name| columns.is_missing(name))?.to_string();
            Some((row, name, String::from_utf8_lossy(&text).into_owned()))
        };
        records.texts().enumerate().filter_map(wider).collect()
    }

    /// The memory that a copy of one row would take.
    pub fn row_bytes(&self, row: usize) -> usize {
        let bytes: usize = self.columns.columns().iter().map(|it| value_bytes(it, row)).sum();
        #[cfg(feature = "files")]
        let bytes = bytes + self.records.as_ref().map_or(0, |it| record_bytes(&it.spans()[row]));
        bytes + size_of::<u64>()
    }

    /// The memory of these rows, not of the buffers that they share with others.
    pub fn memory_bytes(&self) -> usize {
        let bytes = batch_bytes(&self.columns) + self.columns.num_columns() * ARRAY_BYTES;
        #[cfg(feature = "files")]
        let bytes = bytes + self.records.as_ref().map_or(0, Records::memory_bytes);
        bytes
    }
}
