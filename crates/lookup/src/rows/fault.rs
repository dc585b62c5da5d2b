//! Errors in rows, before their place in the source is known.

use fileset_common::Error;
use fileset_values::BadValue;

/// An error that may still need its row turned into a file and a line.
#[derive(Debug)]
pub enum Fault {
    /// In one value.
    Value {
        /// Its column's name.
        column: String,
        /// The value, its row and what is wrong.
        value: BadValue,
    },
    /// In one row.
    Row {
        /// Its place in the batch.
        row: usize,
        /// What is wrong.
        error: Error,
    },
    /// In no row.
    Other(Error),
}

impl Fault {
    /// Blames a column for a value.
    pub fn in_column(column: &str) -> impl FnOnce(BadValue) -> Self {
        move |value| Self::Value { column: column.to_owned(), value }
    }

    /// `place` describes a row of the batch.
    pub fn at(self, place: impl FnOnce(usize) -> String) -> Error {
        match self {
            Self::Value { column, value } => Error::bad_value(&place(value.row), &column, &value),
            Self::Row { row, error } => error.within(place(row)),
            Self::Other(error) => error,
        }
    }

    pub(super) fn after(mut self, rows: usize) -> Self {
        if let Self::Value { value: BadValue { row, .. }, .. } | Self::Row { row, .. } = &mut self {
            *row += rows;
        }
        self
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}
