//! A build that many processes share.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, RecordBatch};
use fileset::{BuildOptions, Table};
use pyo3::prelude::*;

use crate::batch::Batch;
use crate::capsule::import_whole;
use crate::errors::{OrRaise, exception, options, to_json};
use crate::input::table;
use crate::waiting::{Interrupt, lock, run};

/// The coordinator. It holds the writer's lock until it publishes or is closed.
#[pyclass(frozen, module = "fileset._native")]
pub(crate) struct SharedBuild {
    build: Mutex<Option<fileset::SharedBuild>>,
    #[pyo3(get)]
    plan: Vec<u8>,
}

#[pymethods]
impl SharedBuild {
    #[new]
    fn begin(
        sample: &Bound<'_, PyAny>,
        source: &str,
        path: PathBuf,
        partitions: usize,
        json: &str,
    ) -> PyResult<Self> {
        let (rows, options) = (import_whole(sample)?, options::<BuildOptions>(json)?);
        let begin = || fileset::SharedBuild::begin(&rows, source, path, partitions, &options);
        let build = sample.py().detach(begin).or_raise()?;
        Ok(Self { plan: build.plan().or_raise()?, build: Mutex::new(Some(build)) })
    }

    fn publish(&self, py: Python<'_>, receipts: Vec<String>) -> PyResult<String> {
        let build = lock(&self.build).take();
        let build = build.ok_or_else(|| exception("Usage", "the build is over"))?;
        to_json(&py.detach(|| build.publish(&receipts)).or_raise()?)
    }

    /// Removes whatever was not published.
    fn close(&self, py: Python<'_>) {
        py.detach(|| drop(lock(&self.build).take()));
    }
}

/// A worker's part.
#[pyclass(frozen, module = "fileset._native")]
pub(crate) struct BuildPlan(fileset::BuildPlan);

#[pymethods]
impl BuildPlan {
    #[new]
    fn from_bytes(plan: &[u8]) -> PyResult<Self> {
        fileset::BuildPlan::from_bytes(plan).map(Self).or_raise()
    }

    #[getter]
    fn partitions(&self) -> usize {
        self.0.partitions()
    }

    /// One column, with the partition of each row.
    fn partition_of(&self, rows: &Bound<'_, PyAny>) -> PyResult<Batch> {
        let batch = import_whole(rows)?;
        let numbers = rows.py().detach(|| self.0.partition_of(&batch)).or_raise()?;
        let columns = [("partition", Arc::new(numbers) as ArrayRef)];
        Ok(RecordBatch::try_from_iter(columns).or_raise()?.into())
    }

    fn write_partition(&self, number: usize, rows: &Bound<'_, PyAny>) -> PyResult<String> {
        let (plan, interrupt) = (self.0.clone(), Interrupt::default());
        let Table::Arrow(batches) = table(rows, &interrupt)? else {
            return Err(exception("Usage", "a partition's rows must be an Arrow stream"));
        };
        run(rows.py(), &interrupt, move || plan.write_partition(number, batches))
    }
}
