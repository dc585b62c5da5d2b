//! Sets of a fileset's columns, by their places.

use fileset_format::{Definition, OnDuplicate};
use fileset_lookup::View;

pub(crate) fn names(fileset: &View, columns: &[usize]) -> Vec<String> {
    let schema = &fileset.definition().schema;
    columns.iter().map(|&column| schema.field(column).name().clone()).collect()
}

pub(crate) fn all_columns(fileset: &View) -> Vec<usize> {
    (0..fileset.definition().schema.fields().len()).collect()
}

/// The columns that say which row a deletion is of, and in which version.
pub(crate) fn deleting_columns(definition: &Definition) -> Vec<usize> {
    let named = definition.key.iter().chain(definition.ordered_column());
    let mut columns: Vec<_> = named.map(|column| column.index).collect();
    if let OnDuplicate::Best { column, .. } = definition.on_duplicate {
        columns.push(column);
    }
    columns
}
