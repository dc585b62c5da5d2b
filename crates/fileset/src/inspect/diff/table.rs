//! The new side of a comparison, where that is a table. It becomes a fileset that lasts one run.

use std::sync::Arc;

use fileset_change::Reading;
use fileset_change::load::{Destination, Loading, budget_for_this_run};
use fileset_common::{DatabaseOpening, Opening, Result, Table, items};
use fileset_format::{Manifest, OnDuplicate};
use fileset_lookup::View;
use fileset_lookup::rows::Defined;
use fileset_store::Snapshot;
use fileset_values::{NameIndex, Spelling};

use super::DiffOptions;

/// Reads `table` as an update of `old` would. Also returns notes of what it left out.
pub(super) fn load(old: &View, table: Table, options: &DiffOptions) -> Result<(View, Vec<String>)> {
    let (model, resources) = (old.definition(), &options.resources);
    let reading = Reading::new(&options.read, &old.manifest().properties)?;
    let own = NameIndex::of(&model.schema);
    let expected: Vec<_> =
        model.matching_columns().iter().map(|&column| own.names()[column].clone()).collect();
    let database = DatabaseOpening {
        relation: &options.relation,
        any_order: model.on_duplicate == OnDuplicate::Error,
        ..DatabaseOpening::default()
    };
    let opening = Opening::new(&reading.values, resources, &expected);
    let reader = reading.open(table, Opening { database, ..opening })?;

    let compared = items(&options.compare);
    let (needs_all, compared) = (options.rows || compared.is_empty(), NameIndex::new(&compared));
    let mut notes = if needs_all { reading.left_out(&reader, own.names()) } else { Vec::new() };
    let is_read = |name: &&String| {
        expected.contains(name)
            || (needs_all || compared.get(name).is_some()) && reading.has(&reader, name)
    };
    let columns = own.names().iter().filter(is_read).cloned().collect();
    let rows = reading.rows(reader, columns)?;

    let (places, skipped, spelling) = (rows.places.clone(), rows.notes(), rows.spelling().clone());
    let defined = Defined::like(model, &rows.schema(), &spelling)?;
    // The other half is for the comparison and its output.
    let budget = budget_for_this_run(resources.memory_bytes()? / 2, resources);
    let (loading, definition, counts) = Loading::of_source(
        rows,
        (defined, &spelling),
        (budget, &resources.monitor),
        &mut Default::default(),
    )?;
    let written = loading.write(&definition, Destination::ThisRun, &|at| places.describe(at))?;
    notes.extend(skipped.lines());
    if counts.null_keys > 0 {
        notes.push(format!("left out {} rows whose key is null", counts.null_keys));
    }
    let layers = vec![written.layer.layer.clone()];
    let manifest = Manifest { definition, layers, format1: None, ..old.manifest().clone() };
    let snapshot = Snapshot {
        manifest: Arc::new(manifest),
        layers: vec![Arc::new(written.layer)],
        ..old.snapshot().clone()
    };
    Ok((View::new(snapshot, None, Spelling::default())?, notes))
}
