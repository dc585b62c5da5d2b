//! From a table to a layer: the steps that builds, updates and plain references share.

mod layer;
pub mod sift;
mod source;

use std::sync::Arc;

use fileset_build::{Budget, Error as BuildError, Rules, Screen, Staging};
use fileset_common::{Error, Monitor, Resources, Result};
use fileset_format::{Definition, hash_key};
use fileset_lookup::View;
use fileset_lookup::properties::Properties;
use fileset_lookup::rows::{Defined, Fault, RowCounts, RowMaker, check_duplicates, explain};
use fileset_tables::Batch;
use fileset_values::Spelling;
pub(crate) use layer::FileSink;
pub use layer::{Destination, Written};
pub use source::SourceRows;

/// Describes a position in the source.
pub(crate) type Place<'a> = &'a (dyn Fn(u64) -> String + Sync);

/// For a layer that lasts one run, and so has no folder of its own to spill to.
pub fn budget_for_this_run(memory_bytes: usize, resources: &Resources) -> Budget {
    Budget::new(memory_bytes, resources.thread_count(), fileset_platform::temporary_folder())
}

/// Adds to an error what only the fileset that is being changed, and the source, can tell.
pub(crate) fn explain_within(error: BuildError, current: &View, place: Place<'_>) -> Error {
    match error {
        BuildError::Damage(damage) => current.damaged(damage),
        other => explain(other, current.definition(), place),
    }
}

/// A layer on its way: rows go in from any thread, and then it is written.
#[derive(Clone)]
pub struct Loading {
    pub(crate) staging: Arc<Staging>,
    pub(crate) budget: Budget,
    pub(crate) monitor: Monitor,
    /// Gives other names and seals to a layer that has the same rows as another.
    pub(crate) seed: u64,
    /// Whether generations are being published meanwhile, whose syncs it must not hold up.
    pub(crate) is_paced: bool,
}

impl Loading {
    pub(crate) fn new(budget: Budget, rules: Rules, monitor: &Monitor) -> Self {
        let staging = Arc::new(Staging::new(budget.clone(), rules));
        Self { staging, budget, monitor: monitor.clone(), seed: 0, is_paced: false }
    }

    /// An empty one, for the layer that this one's rows come to.
    pub(crate) fn sequel(&self) -> Self {
        let rules = self.staging.rules().clone();
        Self { seed: self.seed, ..Self::new(self.budget.clone(), rules, &self.monitor) }
    }

    /// Adds the rows of a batch, with the given positions.
    pub(crate) fn add(
        &self,
        maker: &RowMaker,
        rows: &arrow_array::RecordBatch,
        position: impl Fn(usize) -> u64,
    ) -> Result<RowCounts, Fault> {
        let mut scatter = self.staging.scatter();
        maker.each_row(rows, &position, |row, key, bytes| {
            Ok(scatter.push(hash_key(key), position(row), bytes)?)
        })
    }

    /// Reads every row of a source, on all threads. Also returns the definition that holds them all.
    pub fn of_source(
        source: SourceRows,
        (defined, spelling): (Defined, &Spelling),
        (budget, monitor): (Budget, &Monitor),
        properties: &mut Properties,
    ) -> Result<(Self, Definition, RowCounts)> {
        let mut definition = defined.definition.clone();
        let loading = Self::new(budget, Rules::of(&definition), monitor);
        let (this, maker) = (loading.clone(), RowMaker::for_new(defined, spelling)?);
        let categories = maker.categories.clone();
        let counted = source.map(loading.budget.threads, monitor, move |batch: &Batch| {
            this.add(&maker, &maker.convert(batch.columns())?, |row| batch.position(row))
        });
        let counts =
            { counted }.try_fold(RowCounts::default(), |sum, counts| counts.map(|it| sum + it))?;
        categories.settle(&mut definition, properties);
        Ok((loading, definition, counts))
    }

    /// Writes a base layer.
    pub fn write(
        &self,
        definition: &Definition,
        destination: Destination<'_>,
        place: Place<'_>,
    ) -> Result<Written> {
        let explained = |error| explain(error, definition, place);
        let written = self.write_layer(
            self.staging.finish(true)?,
            definition,
            destination,
            None,
            &explained,
        )?;
        check_duplicates(&written.duplicates, definition, place).map(|()| written)
    }

    /// Writes a layer that is to lie on top of others.
    pub(crate) fn write_over(
        &self,
        current: &View,
        destination: Destination<'_>,
        screen: Option<Screen<'_>>,
        place: Place<'_>,
    ) -> Result<Written> {
        let definition = current.definition();
        let explained = |error| explain_within(error, current, place);
        let written = self.write_layer(
            self.staging.finish(false)?,
            definition,
            destination,
            screen,
            &explained,
        )?;
        check_duplicates(&written.duplicates, definition, place).map(|()| written)
    }
}
