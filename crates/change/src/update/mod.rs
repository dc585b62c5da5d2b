//! Upserts and deletes, as a new layer.

mod layer;
mod patch;
mod sources;
mod tally;
mod widen;

use std::path::Path;
use std::sync::Arc;

use fileset_common::{Error, ErrorKind, Guards, Resources, Result, Table, UpdateOptions};
use fileset_format::Manifest;
use fileset_lookup::View;
use fileset_lookup::properties::now_unix_millis;
use fileset_store::{Snapshot, Transaction};
use fileset_values::Spelling;
pub(crate) use patch::{STORED, Stretches};
use serde::Serialize;

pub(crate) use self::sources::Changes;
use crate::compact::{merge, merge_from};
use crate::load::Destination;
use crate::provenance::MADE_BY;
use crate::publish::{begin_change, publish};

const POLICY_HINT: &str = "that is a flag of `fileset build`, whose choice every update follows";

/// What an update did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct UpdateReport {
    /// The generation that is now current.
    pub generation: u64,
    /// The rows that the fileset now has.
    pub rows: u64,
    /// The rows that it had.
    pub rows_before: u64,
    /// Keys that are new.
    pub keys_added: u64,
    /// Keys whose rows have changed.
    pub keys_replaced: u64,
    /// Keys that are gone.
    pub keys_deleted: u64,
    /// Rows left out because a part of their key was null.
    pub null_keys: u64,
    /// Rows left out by the duplicate policy.
    pub duplicates: u64,
    /// Rows left out by `since`, those with no value in its column too.
    pub rows_too_old: u64,
    /// The layers that the fileset now has.
    pub layers: usize,
    /// What was skipped.
    pub notes: Vec<String>,
}

/// Deletes the keys in `delete`, then upserts the rows of `source`, as one new generation.
///
/// A row replaces its key's row; under `on_duplicate = all`, a key's rows replace all that it had.
/// Under `min:` or `max:`, a row that loses to the stored one is left out.
/// With ranges, as-of or networks, a row replaces only those of its key that start where it does.
pub fn update(
    path: impl AsRef<Path>,
    source: Option<Table>,
    delete: Option<Table>,
    options: &UpdateOptions,
) -> Result<UpdateReport> {
    if source.is_none()
        && (delete.is_none() || options.since.is_some() || options.relation.is_given())
    {
        return Err(Error::usage("an update needs a source of rows, or --delete alone"));
    }
    if matches!(delete, Some(Table::Database(_))) {
        return Err(Error::usage("--delete takes a file of keys, not a URL"));
    }
    let resources = &options.resources;
    let (transaction, current) = begin_change(path.as_ref(), resources)?;
    let started_unix_millis = now_unix_millis();
    let mut changes = Changes::read(current, (source, delete), options, &transaction)?;
    crate::mint::keep_highest(&changes.current, &mut changes.manifest.properties, resources)?;
    changes.manifest.loaded_unix_millis = started_unix_millis;
    changes.manifest.properties.insert(MADE_BY.into(), "update".into());
    apply(changes, transaction, &options.guards, resources)
}

/// Writes staged changes as a layer, merges layers if that is due, and publishes.
pub(crate) fn apply(
    changes: Changes,
    transaction: Transaction,
    guards: &Guards,
    resources: &Resources,
) -> Result<UpdateReport> {
    let Changes { current, mut manifest, loading, places, mut report } = changes;
    let place = |at| places.as_ref().map_or_else(String::new, |places| places.describe(at));
    let written = layer::write(&current, &loading, Destination::Fileset(&transaction), &place);
    let (written, tally) = written.map_err(|error| match error.kind() {
        ErrorKind::DuplicateKey => error.with_hint(POLICY_HINT),
        _ => error,
    })?;
    drop(loading);
    report.rows_before = manifest.rows;
    report.duplicates = written.duplicates.rows_dropped + tally.rows_losing;
    (report.keys_added, report.keys_replaced, report.keys_deleted) =
        (tally.keys_added, tally.keys_replaced, tally.keys_deleted);
    manifest.rows = manifest.rows + tally.rows_added - tally.rows_removed;
    manifest.keys = manifest.keys + tally.keys_added - tally.keys_deleted;

    let mut snapshot = current.snapshot().clone();
    let has_changed = report.keys_added + report.keys_replaced + report.keys_deleted > 0;
    snapshot.layers.extend(has_changed.then(|| Arc::new(written.layer)));
    // The rows of a format 1 generation are only in this process, so far.
    let is_old = manifest.format1.take().is_some();
    if let Some(first) =
        is_old.then_some(0).or(merge_from(&snapshot.layers).filter(|_| has_changed))
    {
        let layers = snapshot.layers.iter().map(|open| open.layer.clone()).collect();
        let manifest = Arc::new(Manifest { layers, ..manifest.clone() });
        let all = View::new(Snapshot { manifest, ..snapshot.clone() }, None, Spelling::default())?;
        let merged = merge(&transaction, &all, first, resources)?;
        snapshot.layers.splice(first.., [Arc::new(merged)]);
    }
    manifest.layers = snapshot.layers.iter().map(|open| open.layer.clone()).collect();
    manifest.generation = transaction.generation();
    let Manifest { generation, rows, layers, .. } =
        publish(transaction, manifest, guards, resources)?;
    Ok(UpdateReport { generation, rows, layers: layers.len(), ..report })
}
