//! An expression whose types are known, and how its parts are computed.

use arrow_array::{Array, ArrayRef, BooleanArray, UInt32Array, new_null_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{ArrowError, DataType};
use fileset_values::{BadValue, SpecError};

/// A column, with the rows that could not be computed.
#[derive(Debug, Clone)]
pub struct Computed {
    /// Null in the rows that have a fault.
    pub values: ArrayRef,
    /// At most one for a row, in the rows' order.
    pub faults: Vec<BadValue>,
}

impl From<ArrayRef> for Computed {
    fn from(values: ArrayRef) -> Self {
        Self { values, faults: Vec::new() }
    }
}

/// What a function is given. An array has a value for each row, or one for all.
pub(crate) struct Arguments {
    pub(crate) arrays: Vec<ArrayRef>,
    pub(crate) rows: usize,
    /// Those of the arguments, in their order. A function adds its own.
    pub(crate) faults: Vec<BadValue>,
    /// For each of the arguments' faults, whose it is.
    pub(crate) blamed: Vec<usize>,
}

impl Arguments {
    /// The rows in which any argument is null.
    pub(crate) fn nulls(&self) -> Option<NullBuffer> {
        let full = self.arrays.iter().filter(|array| array.len() == self.rows);
        full.fold(None, |all, array| {
            NullBuffer::union(all.as_ref(), array.logical_nulls().as_ref())
        })
    }

    /// An argument, with a value for each row.
    pub(crate) fn full(&self, at: usize) -> Result<ArrayRef, ArrowError> {
        repeated(&self.arrays[at], self.rows)
    }
}

fn repeated(array: &ArrayRef, rows: usize) -> Result<ArrayRef, ArrowError> {
    if array.len() == rows {
        return Ok(array.clone());
    }
    arrow_select::take::take(array, &UInt32Array::from(vec![0; rows]), None)
}

type Kernel = dyn Fn(&mut Arguments) -> Result<ArrayRef, ArrowError> + Send + Sync;

enum Node {
    Column(usize),
    Constant(ArrayRef),
    Call(Box<Kernel>, Vec<Expression>),
}

/// A [`Formula`](crate::Formula) that is tied to columns.
pub struct Expression {
    node: Node,
    data_type: DataType,
}

impl Expression {
    /// The column at this place among those that [`Self::compute`] is given.
    pub fn column(at: usize, data_type: DataType) -> Self {
        Self { node: Node::Column(at), data_type }
    }

    pub(crate) fn constant(value: ArrayRef) -> Self {
        Self { data_type: value.data_type().clone(), node: Node::Constant(value) }
    }

    /// A function that is null if any argument is.
    pub(crate) fn strict(
        arguments: Vec<Self>,
        data_type: DataType,
        kernel: impl Fn(&mut Arguments) -> Result<ArrayRef, ArrowError> + Send + Sync + 'static,
    ) -> Result<Self, SpecError> {
        if arguments.iter().any(Self::is_null) {
            return Ok(Self::constant(new_null_array(&data_type, 1)));
        }
        Self::call(arguments, data_type, kernel)
    }

    /// A function of constants is computed now, so that its fault is told before any row is read.
    pub(crate) fn call(
        arguments: Vec<Self>,
        data_type: DataType,
        kernel: impl Fn(&mut Arguments) -> Result<ArrayRef, ArrowError> + Send + Sync + 'static,
    ) -> Result<Self, SpecError> {
        let is_constant = arguments.iter().all(|argument| argument.value().is_some());
        let call = Self { node: Node::Call(Box::new(kernel), arguments), data_type };
        if !is_constant {
            return Ok(call);
        }
        let computed = call.compute(&[], 1).map_err(|error| SpecError(error.to_string()))?;
        match computed.faults.first() {
            Some(fault) => Err(SpecError(fault.to_string())),
            None => Ok(Self::constant(computed.values)),
        }
    }

    /// Its one value, if it is the same in every row.
    pub(crate) fn value(&self) -> Option<&ArrayRef> {
        if let Node::Constant(value) = &self.node { Some(value) } else { None }
    }

    pub(crate) fn is_null(&self) -> bool {
        self.data_type == DataType::Null || self.value().is_some_and(|value| value.is_null(0))
    }

    /// The type of its values.
    pub fn data_type(&self) -> &DataType {
        &self.data_type
    }

    /// Its values in `rows` rows. A row that is faulty in a column that it needs is faulty here too.
    pub fn compute(&self, columns: &[Computed], rows: usize) -> Result<Computed, ArrowError> {
        let (kernel, parts) = match &self.node {
            Node::Column(at) => return Ok(columns[*at].clone()),
            Node::Constant(value) => return Ok(repeated(value, rows)?.into()),
            Node::Call(kernel, parts) => (kernel, parts),
        };
        let mut arguments = Arguments { arrays: vec![], rows, faults: vec![], blamed: vec![] };
        for (at, part) in parts.iter().enumerate() {
            let Computed { values, faults } = match part.value() {
                Some(value) => value.clone().into(),
                None => part.compute(columns, rows)?,
            };
            arguments.arrays.push(values);
            arguments.faults.extend(faults);
            arguments.blamed.resize(arguments.faults.len(), at);
        }
        let (values, mut faults) = (kernel(&mut arguments)?, arguments.faults);
        if faults.is_empty() {
            return Ok(values.into());
        }
        faults.sort_by_key(|fault| fault.row);
        faults.dedup_by_key(|fault| fault.row);
        let mut is_faulty = vec![false; rows];
        faults.iter().for_each(|fault| is_faulty[fault.row] = true);
        let values = arrow_select::nullif::nullif(&values, &BooleanArray::from(is_faulty))?;
        Ok(Computed { values, faults })
    }
}
