//! Reading every row.

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use fileset_change::scan::scan_columns;
use fileset_common::parallel::Ordered;
use fileset_common::{Resources, Result};

use crate::fileset::Fileset;

/// Arrow batches that are made, on several threads, as they are read.
pub struct Batches {
    pub(super) schema: SchemaRef,
    pub(super) batches: Ordered<RecordBatch>,
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.batches.next()?.map_err(ArrowError::from))
    }
}

impl RecordBatchReader for Batches {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl Fileset {
    /// Every row, with its values as the source had them. Keys come in no useful order; the rows of
    /// one key are adjacent, and in source order.
    pub fn scan(&self, resources: &Resources) -> Result<Batches> {
        let columns = (0..self.schema().fields().len()).collect();
        Ok(Batches {
            schema: self.schema(),
            batches: scan_columns(&self.view, columns, resources, 2 << 20, Ok)?,
        })
    }

    /// Writes what [`Self::scan`] gives.
    #[cfg(feature = "files")]
    pub fn dump(&self, output: &crate::Output, resources: &Resources) -> Result<()> {
        let (mut writer, batch_bytes) = (
            output.writer(self.schema(), resources.memory_bytes()?, resources.thread_count())?,
            output.layout(None)?.chunk_bytes(),
        );
        let (columns, encoder) = ((0..self.schema().fields().len()).collect(), writer.encoder());
        let encode = move |batch| Ok(encoder.encode(&[fileset_tables::Batch::from_arrow(batch)])?);
        for piece in scan_columns(&self.view, columns, resources, batch_bytes, encode)? {
            writer.write(piece?)?;
        }
        Ok(writer.finish()?)
    }
}
