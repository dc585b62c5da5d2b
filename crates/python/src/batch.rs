//! Rows in memory.

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use fileset_values::{batch_of, find_column};
use pyo3::exceptions::PyKeyError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::capsule::{self, Capsule};
use crate::errors::OrRaise;
use crate::from_python::{Plain, to_array};
use crate::to_python;

/// Rows in Arrow form, which pyarrow, Polars, pandas and DuckDB take with no copy.
///
/// `batch["name"]` is a column as a list.
#[pyclass(frozen, module = "fileset")]
pub(crate) struct Batch {
    schema: SchemaRef,
    pieces: Vec<RecordBatch>,
}

impl Batch {
    pub(crate) fn new(schema: SchemaRef, pieces: Vec<RecordBatch>) -> Self {
        Self { schema, pieces }
    }

    pub(crate) fn whole(&self) -> Result<RecordBatch, ArrowError> {
        match &self.pieces[..] {
            [only] => Ok(only.clone()),
            pieces => arrow_select::concat::concat_batches(&self.schema, pieces),
        }
    }

    fn column<'py>(&self, py: Python<'py>, at: usize) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let mut values = Vec::new();
        for piece in &self.pieces {
            values.append(&mut to_python::column(py, self.schema.field(at), piece.column(at))?);
        }
        Ok(values)
    }
}

impl From<RecordBatch> for Batch {
    fn from(batch: RecordBatch) -> Self {
        Self::new(batch.schema(), vec![batch])
    }
}

#[pymethods]
impl Batch {
    /// Makes a batch from a dict of equally long lists.
    #[new]
    fn from_columns(columns: &Bound<'_, PyDict>) -> PyResult<Self> {
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (name, values) in columns {
            let array = to_array(&values.extract::<Vec<Plain>>()?)?;
            fields.push(Field::new(name.str()?.to_cow()?, array.data_type().clone(), true));
            arrays.push(array);
        }
        let rows = arrays.first().map_or(0, |it| it.len());
        Ok(batch_of(Schema::new(fields).into(), arrays, rows).or_raise()?.into())
    }

    /// The names of the columns.
    #[getter]
    fn column_names(&self) -> Vec<&String> {
        self.schema.fields().iter().map(|field| field.name()).collect()
    }

    /// The rows, as dicts.
    fn to_pylist<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let rows: Vec<_> = (0..self.__len__()).map(|_| PyDict::new(py)).collect();
        for (at, name) in self.column_names().into_iter().enumerate() {
            let name = name.into_pyobject(py)?;
            rows.iter()
                .zip(self.column(py, at)?)
                .try_for_each(|(row, it)| row.set_item(&name, it))?;
        }
        Ok(rows)
    }

    fn __len__(&self) -> usize {
        self.pieces.iter().map(RecordBatch::num_rows).sum()
    }

    fn __getitem__<'py>(&self, py: Python<'py>, name: &str) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let at = find_column(&self.schema, name);
        self.column(py, at.map_err(|error| PyKeyError::new_err(error.to_string()))?)
    }

    fn __repr__(&self) -> String {
        format!("<fileset.Batch of {} rows: {:?}>", self.__len__(), self.column_names())
    }

    fn __arrow_c_schema__<'py>(&self, py: Python<'py>) -> PyResult<Capsule<'py>> {
        capsule::of_schema(py, &self.schema)
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<Capsule<'py>> {
        // The interface lets a producer keep its own types.
        drop(requested_schema);
        let pieces = self.pieces.clone().into_iter().map(Ok);
        capsule::of_stream(py, RecordBatchIterator::new(pieces, self.schema.clone()))
    }

    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_array__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Py<PyAny>>,
    ) -> PyResult<(Capsule<'py>, Capsule<'py>)> {
        drop(requested_schema);
        let whole = py.detach(|| self.whole()).or_raise()?;
        Ok((self.__arrow_c_schema__(py)?, capsule::of_batch(py, whole)?))
    }
}
