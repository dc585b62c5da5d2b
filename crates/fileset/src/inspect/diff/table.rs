//! The new side of a comparison, where that is a table. Its rows, or just those that differ from the
//! old ones, become a fileset that lasts one run.

use std::sync::Arc;

use fileset_change::Reading;
use fileset_change::load::sift::{Sieve, SlotSet};
use fileset_change::load::{Destination, Loading, SourceRows, budget_for_this_run};
use fileset_common::{DatabaseOpening, Error, ErrorKind, Opening, Result, Table, items};
use fileset_format::{Manifest, OnDuplicate, Shape};
use fileset_lookup::View;
use fileset_lookup::rows::Defined;
use fileset_store::Snapshot;
use fileset_tables::{Places, outer_column};
use fileset_values::{NameIndex, Spelling};

use super::DiffOptions;
use super::definitions::Compared;

pub(super) struct Loaded {
    pub(super) rows: View,
    /// The old slots whose keys the table has, if `rows` lacks those that are the same.
    pub(super) seen: Option<Arc<SlotSet>>,
    /// What could not be used.
    pub(super) notes: Vec<String>,
}

/// Reads `table` as an update of `old` would.
pub(super) fn load(old: &View, table: Table, options: &DiffOptions) -> Result<Loaded> {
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
    let reader = reading.open(table, Opening { database, ..opening })?.bound_for(&model.schema);

    let compared = items(&options.compare);
    let needs_all = options.rows || compared.is_empty();
    let outer = compared.iter().filter_map(|name| outer_column(&own, name).ok());
    let compared: Vec<_> = outer.map(|(column, _)| &own.names()[column]).collect();
    let notes = if needs_all { reading.left_out(&reader, own.names()) } else { Vec::new() };
    let is_read = |name: &&String| {
        expected.contains(name)
            || (needs_all || compared.contains(name)) && reading.has(&reader, name)
    };
    let columns: Vec<_> = own.names().iter().filter(is_read).cloned().collect();
    let again = reader.rereader().filter(|_| old.shape() == Shape::Single);
    let loaded =
        match (load_rows(old, reading.rows(reader, columns.clone())?, options, true), again) {
            // A sieve has not kept the place of a key's first row, which the message should name.
            (Err(error), Some(again)) if error.kind() == ErrorKind::DuplicateKey => load_rows(
                old,
                reading.rows(again()?.bound_for(&model.schema), columns)?,
                options,
                false,
            )
            .and(Err(error))?,
            (loaded, _) => loaded.map_err(with_remedy)?,
        };
    Ok(Loaded { notes: [notes, loaded.notes].concat(), ..loaded })
}

/// A value's own advice is about types, which only a build can change.
fn with_remedy(error: Error) -> Error {
    match error.kind() {
        ErrorKind::BadValue => {
            error.with_hint("NEW is read in OLD's types, so build OLD again to change one")
        }
        _ => error,
    }
}

fn load_rows(old: &View, rows: SourceRows, options: &DiffOptions, sifts: bool) -> Result<Loaded> {
    let (model, resources) = (old.definition(), &options.resources);
    let (places, skipped, spelling) = (rows.places.clone(), rows.notes(), rows.spelling().clone());
    let define = || Defined::like(model, &rows.schema(), &spelling);
    let defined = define()?;
    let schemas = (&*model.schema, &*defined.definition.schema);
    let compared = Compared::new(schemas, &items(&options.compare), false)?.outer_columns();
    // The other half is for the comparison and its output.
    let budget = budget_for_this_run(resources.memory_bytes()? / 2, resources);
    let means = (budget, &resources.monitor);
    let sieve = sifts.then(|| Sieve::new(old, &compared, (define()?, &spelling), means.clone()));
    let sieve = sieve.transpose()?.flatten();
    let seen = sieve.as_ref().map(Sieve::seen);
    let (loading, definition, counts) = match sieve {
        Some(sieve) => sieve.load(rows)?,
        None => Loading::of_source(rows, (defined, &spelling), means, &mut Default::default())?,
    };
    let describe = if seen.is_some() { Sieve::describe } else { Places::describe };
    let written = loading.write(&definition, Destination::ThisRun, &|at| describe(&places, at));
    let written = written.map_err(|error| match error.kind() {
        ErrorKind::DuplicateKey => {
            error.with_hint("a table is read under the flags that built OLD")
        }
        _ => error,
    })?;
    let mut notes = skipped.lines();
    notes.extend(counts.note());
    let layers = vec![written.layer.layer.clone()];
    let rows = written.layer.layer.total(|info| info.rows);
    let manifest = Manifest { definition, layers, rows, format1: None, ..old.manifest().clone() };
    let snapshot = Snapshot {
        manifest: Arc::new(manifest),
        layers: vec![Arc::new(written.layer)],
        ..old.snapshot().clone()
    };
    Ok(Loaded { rows: View::new(snapshot, None, Spelling::default())?, seen, notes })
}
