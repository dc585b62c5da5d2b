//! Rejects that are handed over while their stream is being read.

use std::sync::{Arc, Mutex};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use fileset::Probed;
use pyo3::prelude::*;

use crate::batch::Batch;
use crate::waiting::lock;

#[pyclass(frozen, module = "fileset._native")]
pub(crate) struct Rejects(Arc<Mutex<Vec<RecordBatch>>>);

#[pymethods]
impl Rejects {
    /// Those since the last call. A stream that has ended has given at least one batch.
    fn take(&self) -> Vec<Batch> {
        lock(&self.0).drain(..).map(Batch::from).collect()
    }
}

/// The rows that stay.
pub(crate) struct Rejecting {
    pub(crate) probed: Probed,
    rejects: Arc<Mutex<Vec<RecordBatch>>>,
}

impl Rejecting {
    pub(crate) fn new(probed: Probed) -> (Self, Rejects) {
        let rejects = Arc::<Mutex<_>>::default();
        (Self { probed, rejects: rejects.clone() }, Rejects(rejects))
    }
}

impl Iterator for Rejecting {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.probed.next();
        lock(&self.rejects).extend(self.probed.take_rejects());
        next
    }
}

impl RecordBatchReader for Rejecting {
    fn schema(&self) -> SchemaRef {
        self.probed.schema()
    }
}
