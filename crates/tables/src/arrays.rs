//! Tables that are Arrow batches already.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, Schema, SchemaRef};
use fileset_values::batch_of;

use crate::reader::Table;
use crate::size::batch_bytes;
use crate::{Batch, Chunk, Chunks, Error, Layout, Notes, ReadPlan, Shape};

pub(crate) struct ArrowTable {
    pub(crate) batches: Box<dyn RecordBatchReader + Send>,
    pub(crate) name: String,
}

impl Table for ArrowTable {
    fn names(&self) -> Vec<String> {
        field_names(&self.batches.schema())
    }

    fn layout(&self) -> Option<Layout> {
        None
    }

    fn chunks(self: Box<Self>, plan: ReadPlan) -> Result<Chunks, Error> {
        let names = self.names();
        let Self { mut batches, name } = *self;
        let projection = plan.projection(&names, None, &name)?;
        let schema = Arc::new(batches.schema().project(&projection)?);
        let shape = Shape::of(schema.clone());
        let (mut slices, mut position) = (Slices::default(), 0);
        Ok(Chunks::new(shape, names, Notes::default(), move || {
            loop {
                if let Some(slice) = slices.next() {
                    let batch = Batch::starting_at(position, slice);
                    position += batch.len() as u64;
                    return Ok(Some(Chunk::new(0, std::iter::once(Ok(batch)))));
                }
                let Some(batch) = batches.next() else { return Ok(None) };
                let batch = batch
                    .and_then(|batch| project(&batch, &projection, &schema))
                    .map_err(|cause| Error::Stream { name: name.clone(), cause })?;
                slices = Slices::new(batch, plan.chunk_bytes);
            }
        }))
    }
}

/// Also checks that the batch has the types that its stream declared.
fn project(
    batch: &RecordBatch,
    projection: &[usize],
    schema: &SchemaRef,
) -> Result<RecordBatch, ArrowError> {
    let (_, columns, rows) = batch.project(projection)?.into_parts();
    batch_of(schema.clone(), columns, rows)
}

pub(crate) fn field_names(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

/// A batch in slices of about a given size.
#[derive(Debug, Default)]
pub(crate) struct Slices {
    rest: Option<RecordBatch>,
    slice_bytes: usize,
    rows: usize,
}

impl Slices {
    pub(crate) fn new(batch: RecordBatch, slice_bytes: usize) -> Self {
        // Work on a row costs memory even where its columns take next to none.
        const LEAST_ROW_BYTES: usize = 8;
        let bytes = batch_bytes(&batch).max(batch.num_rows().saturating_mul(LEAST_ROW_BYTES));
        let count = ((bytes + slice_bytes / 2) / slice_bytes).max(1);
        Self { rows: batch.num_rows().div_ceil(count), rest: Some(batch), slice_bytes }
    }
}

impl Iterator for Slices {
    type Item = RecordBatch;

    fn next(&mut self) -> Option<RecordBatch> {
        let rest = self.rest.take().filter(|rest| rest.num_rows() > 0)?;
        let mut slice = rest.slice(0, self.rows.min(rest.num_rows()));
        // Long values may cluster.
        while slice.num_rows() > 1 && batch_bytes(&slice) > 2 * self.slice_bytes {
            slice = slice.slice(0, slice.num_rows() / 2);
        }
        self.rest = Some(rest.slice(slice.num_rows(), rest.num_rows() - slice.num_rows()));
        Some(slice)
    }
}
