//! A stage as a function of columns, for engines that want one value for each input row.

use std::sync::Arc;

use arrow_array::{
    Array, ArrayRef, LargeListArray, NullArray, RecordBatch, StructArray, UInt32Array,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{ArrowError, DataType, Field};
use fileset::Found;
use pyo3::prelude::*;

use crate::batch::Batch;
use crate::capsule;
use crate::errors::OrRaise;
use crate::process::Local;
use crate::waiting::{Desk, Interrupt};

#[pyclass(frozen, module = "fileset._native")]
pub(crate) struct BoundStage {
    /// With no fallback there is nothing to wait for, and a thread would cost more than a batch.
    pub(crate) open: Local<(Arc<fileset::BoundStage>, Option<Arc<Desk>>)>,
}

#[pymethods]
impl BoundStage {
    /// The names of the columns that it adds.
    #[getter]
    fn added(&self) -> PyResult<Vec<String>> {
        Ok(self.open.get()?.0.added().fields().iter().map(|it| it.name().clone()).collect())
    }

    /// One column. For each row of `keys` it has a struct of the added columns, which is null if
    /// the row is dropped; or with `as_lists`, a list of such structs.
    fn run(&self, keys: &Bound<'_, PyAny>, as_lists: bool) -> PyResult<Batch> {
        let (py, (stage, desk), keys) = (keys.py(), self.open.get()?, capsule::import_whole(keys)?);
        let stage = stage.clone();
        let look_up = move || -> fileset::Result<Batch> {
            let found = stage.run(&keys)?;
            let (rows, structs) = (keys.num_rows(), structs(&stage, &found)?);
            let column = match as_lists {
                true => lists(structs, &found.input_rows, rows)?,
                false => spread(structs, &found.input_rows, rows)?,
            };
            Ok(RecordBatch::try_from_iter_with_nullable([("found", column, true)])?.into())
        };
        match desk {
            Some(desk) => desk.run(py, &Interrupt::default(), look_up),
            None => py.detach(look_up).or_raise(),
        }
    }
}

fn structs(stage: &fileset::BoundStage, found: &Found) -> Result<ArrayRef, ArrowError> {
    let whole = Batch::new(stage.added().clone(), found.pieces.clone()).whole()?;
    let nullable = |field: &Arc<Field>| Arc::new(field.as_ref().clone().with_nullable(true));
    let fields = whole.schema_ref().fields().iter().map(nullable);
    let mut columns: Vec<_> = fields.zip(whole.columns().iter().cloned()).collect();
    // Engines have no struct without fields.
    if columns.is_empty() {
        let nulls = Arc::new(NullArray::new(found.input_rows.len()));
        columns.push((Arc::new(Field::new("found", DataType::Null, true)), nulls));
    }
    Ok(Arc::new(StructArray::from(columns)))
}

fn spread(structs: ArrayRef, input_rows: &[u32], rows: usize) -> fileset::Result<ArrayRef> {
    if input_rows.windows(2).fold(false, |any, pair| any | (pair[0] == pair[1])) {
        return Err(fileset::Error::usage(
            "a key has several matches, where one was planned for; \
             DuckDB's function gives a list of them with all=True",
        ));
    }
    if input_rows.len() == rows {
        return Ok(structs);
    }
    let mut places = vec![None; rows];
    input_rows.iter().zip(0..).for_each(|(&row, place)| places[row as usize] = Some(place));
    Ok(arrow_select::take::take(&structs, &UInt32Array::from(places), None)?)
}

fn lists(structs: ArrayRef, input_rows: &[u32], rows: usize) -> Result<ArrayRef, ArrowError> {
    let mut lengths = vec![0; rows];
    input_rows.iter().for_each(|&row| lengths[row as usize] += 1);
    let item = Arc::new(Field::new_list_field(structs.data_type().clone(), true));
    Ok(Arc::new(LargeListArray::try_new(item, OffsetBuffer::from_lengths(lengths), structs, None)?))
}
