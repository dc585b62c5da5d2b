//! Rows and tombstones that are staged for a new layer.

use arrow_array::RecordBatch;
use fileset_build::Rules;
use fileset_common::{Resources, Result};
use fileset_format::{Codec, Damage, Manifest, Row, Shape};
use fileset_keys::Keys;
use fileset_lookup::View;
use fileset_lookup::rows::{Fault, RowMaker};
use fileset_store::Transaction;
use fileset_tables::Places;
use fileset_values::Spelling;

use super::UpdateReport;
use super::log::LogOrder;
use crate::columns::all_columns;
use crate::load::Loading;
use crate::publish::budget;
use crate::since::note_other_rows;

/// All that an update was given.
pub(crate) struct Changes {
    /// The generation to follow, with types for any columns that had none.
    pub(super) current: View,
    /// Its manifest, with what has been learnt from the source.
    pub(crate) manifest: Manifest,
    pub(crate) loading: Loading,
    /// For a log, whose changes apply in its order.
    pub(crate) log: Option<LogOrder>,
    pub(super) places: Option<Places>,
    pub(super) report: UpdateReport,
}

impl Changes {
    pub(crate) fn new(
        current: View,
        resources: &Resources,
        transaction: &Transaction,
    ) -> Result<Self> {
        let (budget, rules) =
            (budget(resources, transaction.folder())?, Rules::of(current.definition()));
        let loading = Loading {
            seed: 2 * transaction.generation(),
            ..Loading::new(budget, rules, &resources.monitor)
        };
        let layers = current.layers().iter().map(|open| open.layer.clone()).collect();
        let manifest = Manifest { layers, ..current.manifest().clone() };
        let report = UpdateReport::default();
        Ok(Self { current, manifest, loading, log: None, places: None, report })
    }

    /// Rows to add that have the fileset's own columns, of keys that it lacks.
    pub(crate) fn of_rows(
        current: View,
        batches: impl Iterator<Item = Result<RecordBatch>>,
        spelling: &Spelling,
        resources: &Resources,
        transaction: &Transaction,
    ) -> Result<Self> {
        let (definition, columns) = (current.definition(), all_columns(&current));
        let maker = RowMaker::for_existing(definition, &definition.schema, &columns, spelling)?;
        let mut this = Self::new(current, resources, transaction)?;
        for batch in batches {
            let added =
                maker.convert(&batch?).and_then(|rows| this.loading.add(&maker, &rows, |_| 0));
            added.map_err(|fault| fault.at(|_| "a new row".into()))?;
        }
        maker.categories.settle(&mut this.manifest.definition, &mut this.manifest.properties);
        note_other_rows(&mut this.manifest);
        Ok(this)
    }
}

/// Replaces `out` with the tombstone that deletes a loose row.
pub(crate) fn tombstone_of(codec: &Codec, row: &Row<'_>, out: &mut Vec<u8>) -> Result<(), Damage> {
    out.clear();
    codec.write_tombstone(row.key()?, row.rank()?, out);
    if codec.is_ordered() {
        codec.place(out, row.span(), 0);
    }
    Ok(())
}

/// Returns the rows' keys. Each will be looked up alone, which is slow unless a batch has read its pages.
pub(crate) fn fetch_pages(
    current: &View,
    maker: &RowMaker,
    rows: &RecordBatch,
) -> Result<Keys, Fault> {
    let mut keys = Keys::default();
    maker.encode_keys(rows, &mut keys)?;
    if current.shape() != Shape::Ordered {
        current.has_keys(&keys)?;
    }
    Ok(keys)
}
