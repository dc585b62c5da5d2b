//! The columns to store, made from those that a source has.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use fileset_common::{Error, Result};
use fileset_expressions::Context;
use fileset_values::{NameIndex, Spelling, batch_of};

use super::lets::Lets;
use super::scope::{Derived, Scope};
use crate::rows::Fault;

/// Turns a source's batches into batches of the wanted columns.
pub struct Projection {
    derived: Derived,
    columns: Vec<usize>,
    /// Of the results.
    pub schema: SchemaRef,
}

impl Projection {
    /// The `wanted` columns, in the source's order and then their own. With `keeps_all`, the
    /// source's others too. A let takes the place of the column whose name it has.
    pub fn new(
        source: &Schema,
        (wanted, keeps_all): (&[String], bool),
        lets: &Lets,
        spelling: &Spelling,
    ) -> Result<Self> {
        let (names, context) = (NameIndex::of(source), Context::new(spelling));
        let mut scope = Scope::new((&names, &names, source.fields()), lets, &context);
        scope.keeps_columns = true;
        let own = 0..source.fields().len();
        let mut places: Vec<_> = own.clone().map(|column| keeps_all.then_some(column)).collect();
        for name in wanted {
            let column = scope.find(name)?;
            match Some(column).filter(|it| own.contains(it)).or_else(|| names.get(name)) {
                Some(place) => places[place] = Some(column),
                None if places.contains(&Some(column)) => {}
                None => places.push(Some(column)),
            }
        }
        let columns: Vec<_> = places.into_iter().flatten().collect();
        let fields: Vec<_> = columns.iter().map(|&column| scope.field(column).clone()).collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, source.metadata().clone()));
        Ok(Self { derived: scope.derived, columns, schema })
    }

    /// A value that cannot be computed is a fault.
    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch, Fault> {
        let computed = self.derived.compute(batch)?;
        let wanted = || self.columns.iter().map(|&column| &computed[column]);
        let faults = wanted()
            .zip(self.schema.fields())
            .filter_map(|(column, field)| Some((column.faults.first()?, field.name())));
        if let Some((fault, name)) = faults.min_by_key(|(fault, _)| fault.row) {
            return Err(Fault::in_column(name)(fault.clone()));
        }
        let arrays = wanted().map(|column| column.values.clone()).collect();
        Ok(batch_of(self.schema.clone(), arrays, batch.num_rows()).map_err(Error::from)?)
    }
}
