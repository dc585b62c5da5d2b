//! From a table to a layer: the steps that builds, updates and plain references share.

mod layer;
mod source;

use std::sync::Arc;

use fileset_build::{Budget, Duplicates, Rules, Staging};
use fileset_common::{Monitor, Result};
use fileset_format::{Definition, hash_key};
use fileset_lookup::properties::Properties;
use fileset_lookup::rows::{Defined, Fault, RowCounts, RowMaker, check_duplicates, explain};
use fileset_store::OpenLayer;
use fileset_tables::Batch;
use fileset_values::Spelling;
pub use layer::Destination;
pub(crate) use layer::LayerWriter;
pub use source::SourceRows;

/// A layer on its way: rows go in from any thread, and then it is written.
#[derive(Clone)]
pub struct Loading {
    pub(crate) staging: Arc<Staging>,
    pub(crate) budget: Budget,
    pub(crate) monitor: Monitor,
}

impl Loading {
    /// An empty layer.
    pub fn new(budget: Budget, monitor: &Monitor) -> Self {
        Self { staging: Arc::new(Staging::new(budget.clone())), budget, monitor: monitor.clone() }
    }

    /// Adds the rows of a batch, with the given positions.
    pub(crate) fn add(
        &self,
        maker: &RowMaker,
        batch: &Batch,
        position: impl Fn(usize) -> u64,
    ) -> Result<RowCounts, Fault> {
        let mut scatter = self.staging.scatter();
        maker.each_row(&maker.convert(batch.columns())?, |row, key, bytes, annex| {
            Ok(scatter.push(hash_key(key), position(row), bytes, annex)?)
        })
    }

    /// Adds every row of a source, on all threads, and returns the definition that holds them all.
    pub fn add_all(
        &self,
        defined: Defined,
        spelling: &Spelling,
        source: SourceRows,
        properties: &mut Properties,
    ) -> Result<(Definition, RowCounts)> {
        let mut definition = defined.definition.clone();
        let (this, maker) = (self.clone(), RowMaker::for_new(defined, spelling)?);
        let categories = maker.categories.clone();
        let counted = source.map(self.budget.threads, &self.monitor, move |batch| {
            this.add(&maker, batch, |row| batch.position(row))
        });
        let counts =
            { counted }.try_fold(RowCounts::default(), |sum, counts| counts.map(|it| sum + it))?;
        categories.settle(&mut definition, properties);
        Ok((definition, counts))
    }

    /// Writes the layer to wherever its staged size suggests. `place` describes a position.
    pub fn write<'a>(
        &self,
        definition: &Definition,
        destination: impl FnOnce(u64) -> Destination<'a>,
        place: &(dyn Fn(u64) -> String + Sync),
    ) -> Result<(OpenLayer, Duplicates)> {
        let staged = self.staging.finish()?;
        let bytes = staged.bytes();
        let writer = LayerWriter::new(destination(bytes), &self.budget, bytes, &self.monitor);
        let (bits, rules) = (writer.partition_bits, Rules::of(definition));
        let (layer, duplicates) = writer.write_all(
            |number| staged.salt(number, bits),
            |number, out| {
                let progress = |bytes| self.monitor.advance(bytes).is_ok();
                let written = staged.write((number, bits), rules, out, progress);
                written.map_err(|error| explain(error, definition, place))
            },
        )?;
        check_duplicates(&duplicates, definition, place)?;
        Ok((layer, duplicates))
    }
}
