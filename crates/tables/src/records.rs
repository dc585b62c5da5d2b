//! Records of text as they were written, kept so that output need only add to them.

mod faults;

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_buffer::ScalarBuffer;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use fileset_values::batch_of;

pub(crate) use self::faults::{Faults, PATIENCE, long_line, patience_left};
use crate::batch::Positions;
use crate::block::Block;
use crate::{Batch, Error};

/// A delimited record lacks its line end, and a JSON object its closing brace.
#[derive(Debug, Clone)]
pub(crate) struct Records {
    pub(crate) bytes: Arc<Block>,
    /// Each record's start, then its end.
    bounds: ScalarBuffer<u32>,
    fields: Fields,
}

/// The names of the fields that any of some JSON records has.
#[derive(Debug, Clone)]
pub(crate) enum Fields {
    None,
    Among(Arc<HashSet<String>>),
    TooMany,
}

impl Records {
    pub(crate) fn new(bytes: Arc<Block>, bounds: Vec<[u32; 2]>, fields: Fields) -> Self {
        Self { bytes, bounds: bounds.into_flattened().into(), fields }
    }

    pub(crate) fn may_have_field(&self, names: &[String]) -> bool {
        match &self.fields {
            Fields::None => false,
            Fields::Among(fields) => names.iter().any(|name| fields.contains(name)),
            Fields::TooMany => true,
        }
    }

    /// The fields of these JSON records, once they have gained `names`.
    pub(crate) fn fields_with(&self, names: &[String]) -> Fields {
        match &self.fields {
            Fields::None => Fields::Among(Arc::new(names.iter().cloned().collect())),
            Fields::Among(own) => {
                Fields::Among(Arc::new(own.iter().chain(names).cloned().collect()))
            }
            Fields::TooMany => Fields::TooMany,
        }
    }

    pub(crate) fn spans(&self) -> &[[u32; 2]] {
        self.bounds.as_chunks().0
    }

    pub(crate) fn texts(&self) -> impl Iterator<Item = &[u8]> {
        self.spans().iter().map(|&[start, end]| &self.bytes[start as usize..end as usize])
    }

    pub(crate) fn slice(&self, offset: usize, len: usize) -> Self {
        Self {
            bytes: self.bytes.clone(),
            bounds: self.bounds.slice(2 * offset, 2 * len),
            fields: self.fields.clone(),
        }
    }

    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        let spans = self.spans();
        let taken = rows.iter().map(|&row| spans[row as usize]).collect();
        Self::new(self.bytes.clone(), taken, self.fields.clone())
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.spans().iter().map(record_bytes).sum()
    }
}

pub(crate) fn record_bytes(span @ [start, end]: &[u32; 2]) -> usize {
    (end - start) as usize + size_of_val(span)
}

/// The columns at the places `projection` among `names`, all as text.
pub(crate) fn text_schema(names: &[String], projection: &[usize]) -> SchemaRef {
    let fields = projection.iter().map(|&at| Field::new(&names[at], DataType::Utf8, true));
    Arc::new(Schema::new(fields.collect::<Vec<_>>()))
}

/// The positions of a batch's rows, which are listed only once one is out of step.
#[derive(Debug, Default)]
pub(crate) struct RowPositions {
    first: u64,
    rows: usize,
    listed: Vec<u64>,
}

impl RowPositions {
    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    #[inline]
    pub(crate) fn push(&mut self, position: u64) {
        if self.rows == 0 {
            self.first = position;
        } else if position != self.first + self.rows as u64 {
            if self.listed.is_empty() {
                self.listed.extend(self.first..self.first + self.rows as u64);
            }
            self.listed.push(position);
        }
        self.rows += 1;
    }

    /// `positions` must rise.
    pub(crate) fn extend(
        &mut self,
        positions: impl ExactSizeIterator<Item = u64> + DoubleEndedIterator + Clone,
    ) {
        let is_in_step = self.rows > 0
            && positions.clone().next_back()
                == Some(self.first + (self.rows + positions.len()) as u64 - 1);
        match is_in_step {
            true => self.rows += positions.len(),
            false => positions.for_each(|position| self.push(position)),
        }
    }

    pub(crate) fn into_batch(
        self,
        schema: SchemaRef,
        arrays: Vec<ArrayRef>,
        records: Option<Records>,
    ) -> Result<Batch, Error> {
        let columns = batch_of(schema, arrays, self.rows)?;
        let positions = match self.listed.is_empty() {
            true => Positions::From(self.first),
            false => Positions::Listed(self.listed.into()),
        };
        Ok(Batch { columns, positions, records, malformed: Vec::new() })
    }
}
