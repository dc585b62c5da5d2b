//! Arrow's values as Python's, with no help from pyarrow.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field};
use fileset_values::{Cells, Kind, Scalar, display_value, is_uuid, ticks_per_second, value_type};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyOverflowError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyDict, PyList};

use crate::errors::OrRaise;

type Object<'py> = Bound<'py, PyAny>;

/// Calls a function of `fileset._values`.
fn make<'py>(
    py: Python<'py>,
    function: &str,
    arguments: impl pyo3::call::PyCallArgs<'py>,
) -> PyResult<Object<'py>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    let module = MODULE.get_or_try_init(py, || py.import("fileset._values").map(Bound::unbind))?;
    module.bind(py).call_method1(function, arguments)
}

/// A value that its Python type cannot hold, such as nanoseconds or infinity, is given as text.
fn or_text<'py>(
    py: Python<'py>,
    made: PyResult<Object<'py>>,
    text: impl FnOnce() -> String,
) -> PyResult<Object<'py>> {
    match made {
        Err(error) if error.is_instance_of::<PyOverflowError>(py) => text().into_bound_py_any(py),
        made => made,
    }
}

/// A value that needs nothing from its field.
pub(crate) fn scalar<'py>(py: Python<'py>, value: Scalar<'_>) -> PyResult<Object<'py>> {
    let made = match value {
        Scalar::Null | Scalar::Other => Ok(py.None().into_bound(py)),
        Scalar::Bool(value) => value.into_bound_py_any(py),
        Scalar::Int(value) if let Ok(value) = i64::try_from(value) => value.into_bound_py_any(py),
        Scalar::Int(value) => value.into_bound_py_any(py),
        Scalar::Float32(value) => value.into_bound_py_any(py),
        Scalar::Float64(value) => value.into_bound_py_any(py),
        Scalar::Text(text) => text.into_bound_py_any(py),
        Scalar::Bytes(bytes) => bytes.into_bound_py_any(py),
        Scalar::Decimal(..) => make(py, "decimal", (value.to_string(),)),
        Scalar::Date(days) => make(py, "date", (days,)),
        Scalar::Time(nanos) => make(py, "time", (nanos,)),
        Scalar::Timestamp(moment) => make(py, "timestamp", (moment.total_nanos(), None::<&str>)),
    };
    or_text(py, made, || value.to_string())
}

pub(crate) fn column<'py>(
    py: Python<'py>,
    field: &Field,
    array: &ArrayRef,
) -> PyResult<Vec<Object<'py>>> {
    let data_type = value_type(array.data_type());
    if Kind::of(data_type) == Kind::Other {
        let plain = arrow_cast::cast(array, data_type).or_raise()?;
        return (0..plain.len()).map(|row| nested(py, &plain, row)).collect();
    }
    let cells = Cells::new(array);
    let convert = |row| match (cells.get(row), data_type) {
        (Scalar::Timestamp(moment), DataType::Timestamp(_, zone)) => {
            make(py, "timestamp", (moment.total_nanos(), zone.as_deref()))
        }
        (Scalar::Int(ticks), DataType::Duration(unit)) => {
            make(py, "duration", (ticks, ticks_per_second(*unit)))
        }
        (Scalar::Bytes(bytes), _) if is_uuid(field) => make(py, "uuid", (bytes,)),
        (value, _) => scalar(py, value),
    };
    (0..array.len()).map(|row| or_text(py, convert(row), || display_value(array, row))).collect()
}

/// A list, a dict for a struct, pairs for a map, and text for an interval.
fn nested<'py>(py: Python<'py>, array: &ArrayRef, row: usize) -> PyResult<Object<'py>> {
    let list = |item: &Field, items| Ok(PyList::new(py, column(py, item, &items)?)?.into_any());
    let one = |field: &Field, value| column(py, field, &value)?.pop().into_bound_py_any(py);
    match array.data_type() {
        _ if array.is_null(row) => scalar(py, Scalar::Null),
        DataType::List(item) => list(item, array.as_list::<i32>().value(row)),
        DataType::LargeList(item) => list(item, array.as_list::<i64>().value(row)),
        DataType::ListView(item) => list(item, array.as_list_view::<i32>().value(row)),
        DataType::LargeListView(item) => list(item, array.as_list_view::<i64>().value(row)),
        DataType::FixedSizeList(item, _) => list(item, array.as_fixed_size_list().value(row)),
        DataType::Struct(fields) => {
            let record = PyDict::new(py);
            for (field, values) in fields.iter().zip(array.as_struct().columns()) {
                record.set_item(field.name(), one(field, values.slice(row, 1))?)?;
            }
            Ok(record.into_any())
        }
        DataType::Map(..) => {
            let entries = array.as_map().value(row);
            let side = |at: usize| column(py, &entries.fields()[at], entries.column(at));
            side(0)?.into_iter().zip(side(1)?).collect::<Vec<_>>().into_bound_py_any(py)
        }
        DataType::Union(fields, _) => {
            let union = array.as_union();
            let chosen = fields.iter().find(|(id, _)| *id == union.type_id(row));
            chosen.map(|(_, field)| one(field, union.value(row))).transpose()?.into_bound_py_any(py)
        }
        _ => display_value(array, row).into_bound_py_any(py),
    }
}
