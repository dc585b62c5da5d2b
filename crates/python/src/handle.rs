//! An open fileset.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use fileset::{Cell, DiffOptions, LookupOptions, Record, RunOptions};
use fileset_values::{Scalar, is_uuid};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::change::watched_resources;
use crate::errors::{OrRaise, options, to_json};
use crate::from_python::Plain;
use crate::input::table;
use crate::stream::Stream;
use crate::to_python;
use crate::waiting::{Interrupt, run};

#[pyclass(frozen, module = "fileset._native")]
pub(crate) struct Fileset {
    pub(crate) inner: fileset::Fileset,
    /// Each column's name, and whether it holds UUIDs.
    columns: Vec<(Py<PyString>, bool)>,
}

impl Fileset {
    fn wrap(py: Python<'_>, inner: fileset::Fileset) -> Self {
        let schema = inner.schema();
        let fields = schema.fields().iter();
        let columns =
            fields.map(|it| (PyString::new(py, it.name()).unbind(), is_uuid(it))).collect();
        Self { inner, columns }
    }

    fn to_dict<'py>(&self, py: Python<'py>, record: Record<'_>) -> PyResult<Bound<'py, PyDict>> {
        let (row, mut buffer) = (PyDict::new(py), Vec::new());
        let mut whole: Option<RecordBatch> = None;
        for (column, (name, is_uuid)) in self.columns.iter().enumerate() {
            let scalar = match record.cell(column, &mut buffer).or_raise()? {
                Cell::Null => Scalar::Null,
                Cell::Bool(value) => Scalar::Bool(value),
                Cell::Int(value) => Scalar::Int(value),
                Cell::Float(value) => Scalar::Float64(value),
                Cell::Date(days) => Scalar::Date(days.into()),
                Cell::Text(text) => Scalar::Text(text),
                Cell::Bytes(bytes) if !is_uuid => Scalar::Bytes(bytes),
                _ => {
                    let batch = whole.take().map_or_else(|| record.to_batch(), Ok).or_raise()?;
                    let field = batch.schema_ref().field(column);
                    row.set_item(name, to_python::column(py, field, batch.column(column))?.pop())?;
                    whole = Some(batch);
                    continue;
                }
            };
            row.set_item(name, to_python::scalar(py, scalar)?)?;
        }
        Ok(row)
    }
}

/// Options that hold a lookup's and a run's together.
pub(crate) fn split_options(json: &str) -> PyResult<(LookupOptions, RunOptions)> {
    fileset_foreign::options::parse_probe(Some(json)).or_raise()
}

#[pymethods]
impl Fileset {
    #[new]
    fn open(py: Python<'_>, path: PathBuf, json: &str) -> PyResult<Self> {
        let (_, run) = split_options(json)?;
        let inner = py
            .detach(|| fileset::Fileset::open_within(path, &run.resources)?.reading(&run.read))
            .or_raise()?;
        Ok(Self::wrap(py, inner))
    }

    fn newer(&self, py: Python<'_>) -> PyResult<Option<Self>> {
        Ok(py.detach(|| self.inner.newer()).or_raise()?.map(|inner| Self::wrap(py, inner)))
    }

    #[getter]
    fn path(&self) -> PathBuf {
        self.inner.path().to_owned()
    }

    #[getter]
    fn generation(&self) -> u64 {
        self.inner.generation()
    }

    #[getter]
    fn rows(&self) -> u64 {
        self.inner.rows()
    }

    #[getter]
    fn has_points(&self) -> bool {
        self.inner.has_points()
    }

    #[getter]
    fn columns(&self, py: Python<'_>) -> Vec<Py<PyString>> {
        self.columns.iter().map(|(name, _)| name.clone_ref(py)).collect()
    }

    /// Keeps the GIL, which costs more to hand over than a lookup does.
    fn matches<'py>(
        &self,
        py: Python<'py>,
        key: Vec<Plain>,
        at: Option<Plain>,
        limit: usize,
    ) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let key: Vec<_> = key.iter().map(Plain::as_value).collect();
        let at = at.as_ref().map(Plain::as_value);
        if limit > 1 {
            let records = self.inner.get_all(&key, at).or_raise()?;
            return records.into_iter().map(|record| self.to_dict(py, record)).collect();
        }
        let records = self.inner.matches(&key, at).or_raise()?;
        records.take(limit).map(|record| self.to_dict(py, record.or_raise()?)).collect()
    }

    fn info(&self, py: Python<'_>) -> PyResult<String> {
        to_json(&py.detach(|| self.inner.info()).or_raise()?)
    }

    fn verify(&self, py: Python<'_>, json: &str) -> PyResult<u64> {
        let ((resources, interrupt), inner) = (watched_resources(json)?, self.inner.clone());
        run(py, &interrupt, move || inner.verify(&resources))
    }

    fn explain(&self, input: &Bound<'_, PyAny>, json: &str) -> PyResult<String> {
        let (lookup, options) = split_options(json)?;
        let interrupt = Interrupt::of(&options.resources);
        let (rows, inner) = (table(input, &interrupt)?, self.inner.clone());
        let explain =
            move || inner.explain_lookup(rows, &lookup, &options.read, &options.resources);
        to_json(&run(input.py(), &interrupt, explain)?)
    }

    fn dump(&self, py: Python<'_>, json: &str) -> PyResult<Stream> {
        let (resources, interrupt) = watched_resources(json)?;
        let rows = py.detach(|| self.inner.scan(&resources)).or_raise()?;
        Ok(Stream::new(rows, |_| None, Arc::default(), interrupt, None))
    }

    fn diff(&self, new: &Bound<'_, PyAny>, json: &str) -> PyResult<(Vec<String>, Stream)> {
        let options = options::<DiffOptions>(json)?;
        let interrupt = Interrupt::of(&options.resources);
        let (py, old) = (new.py(), self.inner.clone());
        let found = match new.cast::<Self>().map(|new| new.get().inner.clone()) {
            Ok(new) => run(py, &interrupt, move || old.diff_with(&new, &options))?,
            Err(_) => {
                let rows = table(new, &interrupt)?;
                run(py, &interrupt, move || old.diff_table(rows, &options))?
            }
        };
        Ok((found.columns, Stream::new(found.keys, |_| None, Arc::default(), interrupt, None)))
    }
}
