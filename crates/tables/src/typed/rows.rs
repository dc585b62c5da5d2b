//! The parts of a file, as chunks.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::Fault;
use super::budget::{Budget, Lease};
use super::conform::Conformer;
use crate::arrays::Slices;
use crate::{Batch, Chunk, Error};

/// Consecutive rows of one file, decoded when asked for.
pub(super) struct Part {
    pub(super) rows: u64,
    pub(super) source_bytes: u64,
    /// What decoding holds. `None` for a part too large to be left to one worker.
    pub(super) held_bytes: Option<usize>,
    pub(super) batches: Box<dyn Iterator<Item = Result<RecordBatch, Fault>> + Send>,
}

/// What is left of a part, in batches of the table's columns and of about the planned size.
pub(super) struct Rows {
    part: Part,
    next_row: u64,
    conformer: Arc<Conformer>,
    chunk_bytes: usize,
    slices: Slices,
    lease: Option<Lease>,
}

impl Rows {
    pub(super) fn new(
        part: Part,
        first_row: u64,
        conformer: Arc<Conformer>,
        chunk_bytes: usize,
    ) -> Self {
        let slices = Slices::default();
        Self { part, next_row: first_row, conformer, chunk_bytes, slices, lease: None }
    }

    /// All the rows, for a worker to decode. If the budget has no room for another decoder, one
    /// batch is decoded here instead, and the rest is given back.
    pub(super) fn into_chunk(mut self, budget: &Budget) -> (Chunk, Option<Self>) {
        self.lease = self.part.held_bytes.and_then(|bytes| budget.lease(bytes));
        if self.lease.is_some() {
            return (Chunk::new(self.part.source_bytes, self), None);
        }
        let before = self.part.rows;
        let batch = self.next();
        let share = (before - self.part.rows) as f64 / before.max(1) as f64;
        let source_bytes =
            ((self.part.source_bytes as f64 * share) as u64).min(self.part.source_bytes);
        self.part.source_bytes -= source_bytes;
        let rest = matches!(batch, Some(Ok(_))).then_some(self);
        (Chunk::new(source_bytes, batch.into_iter()), rest)
    }

    fn next_batch(&mut self) -> Result<Option<Batch>, Error> {
        loop {
            if let Some(slice) = self.slices.next() {
                let (first, rows) = (self.next_row, slice.num_rows() as u64);
                (self.next_row, self.part.rows) = (first + rows, self.part.rows - rows);
                return self.conformer.conform(slice, first).map(Some);
            }
            let batch = self.conformer.origin.decoding(|| {
                match self.part.batches.next().transpose()? {
                    None if self.part.rows == 0 => Ok(None),
                    Some(batch) if batch.num_rows() as u64 <= self.part.rows => Ok(Some(batch)),
                    _ => Err("it does not hold the number of rows that it states".into()),
                }
            })?;
            let Some(batch) = batch else { return Ok(None) };
            self.slices = Slices::new(batch, self.chunk_bytes);
        }
    }
}

impl Iterator for Rows {
    type Item = Result<Batch, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}
