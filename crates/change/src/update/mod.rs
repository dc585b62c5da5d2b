//! Upserts and deletes, as a new layer.

mod changes;
mod delete_when;
mod layer;
pub(crate) mod log;
mod patch;
mod repeat;
mod sources;
mod tally;
mod widen;

use std::path::Path;
use std::sync::Arc;

pub(crate) use delete_when::check_versions;
use fileset_common::{
    Error, ErrorKind, Guards, Resources, Result, StatsFile, Table, UpdateOptions, when_free,
};
use fileset_format::{Manifest, Shape};
use fileset_lookup::View;
use fileset_lookup::properties::now_unix_millis;
use fileset_store::{OpenLayer, Snapshot, Transaction};
pub(crate) use patch::{STORED, Stretches};
use serde::Serialize;

pub(crate) use self::changes::{Changes, fetch_pages, tombstone_of};
use crate::compact::{merge, merge_from};
use crate::load::Destination;
use crate::provenance::MADE_BY;
use crate::publish::{begin_change, publish, view_of};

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
    /// How long it took.
    pub duration_seconds: f64,
    /// What was skipped.
    pub notes: Vec<String>,
}

/// Deletes the keys in `delete`, then upserts the rows of `source`, as one new generation.
///
/// A row replaces its key's row; under `on_duplicate = all`, a key's rows replace all that it had.
/// Under `min:` or `max:`, a row that loses to the stored one is left out.
/// With ranges, as-of or networks, a row replaces only those of its key that start where it does.
///
/// With `delete_when`, the source is a log: a key may come many times, and its last change counts, or
/// under `min:` or `max:` its best version, which a deleted key remembers.
pub fn update(
    path: impl AsRef<Path>,
    source: Option<Table>,
    delete: Option<Table>,
    options: &UpdateOptions,
) -> Result<UpdateReport> {
    if source.is_none()
        && (delete.is_none()
            || options.since.is_some()
            || !options.delete_when.is_empty()
            || options.relation.is_given())
    {
        return Err(Error::usage("an update needs a source of rows, or --delete alone"));
    }
    if matches!(delete, Some(Table::Database(_))) {
        return Err(Error::usage("--delete takes a file of keys, not a URL"));
    }
    let resources = &options.resources;
    let stats = StatsFile::begin(options.stats.as_deref(), source.iter().chain(&delete))?;
    let begin = || begin_change(path.as_ref(), resources);
    let (transaction, current) = when_free(options.guards.wait, &resources.monitor, begin)?;
    let started_unix_millis = now_unix_millis();
    let mut changes = Changes::read(current, (source, delete), options, &transaction)?;
    crate::mint::keep_highest(&changes.current, &mut changes.manifest.properties, resources)?;
    changes.manifest.loaded_unix_millis = started_unix_millis;
    changes.manifest.properties.insert(MADE_BY.into(), "update".into());
    let report = apply(changes, transaction, &options.guards, resources)?;
    let duration_seconds = stats.seconds();
    stats.finish(UpdateReport { duration_seconds, ..report })
}

/// What a generation that is yet to be published would read as, with these layers.
pub(crate) fn with_layers(
    earlier: &View,
    manifest: Manifest,
    layers: Vec<Arc<OpenLayer>>,
) -> Result<View> {
    let described = layers.iter().map(|open| open.layer.clone()).collect();
    let manifest = Arc::new(Manifest { layers: described, format1: None, ..manifest });
    view_of(Snapshot { manifest, layers, ..earlier.snapshot().clone() })
}

/// Writes staged changes as a layer on top of the others, unless they change nothing.
pub(crate) fn stack(
    changes: Changes,
    destination: Destination<'_>,
) -> Result<(View, UpdateReport)> {
    let Changes { current, mut manifest, loading, log, places, mut report } = changes;
    let place = |at| places.as_ref().map_or_else(|| "a new row".into(), |it| it.describe(at));
    let written = layer::write(&current, (&loading, log), destination, &place);
    let (written, tally) = written.map_err(|error| match error.kind() {
        ErrorKind::DuplicateKey => error.with_hint(POLICY_HINT),
        _ => error,
    })?;
    drop(loading);
    let (layer, is_single) = (Arc::new(written.layer), current.shape() == Shape::Single);
    let has_changed = match tally.keys_added + tally.keys_deleted {
        // A deletion that only leaves its version changes no count.
        _ if is_single => written.keys > 0,
        0 if tally.rows_added == tally.rows_removed => {
            tally.keys_replaced > 0
                && !repeat::is_repeat(&current, &layer).map_err(|it| current.damaged(it))?
        }
        _ => true,
    };
    report.rows_before = manifest.rows;
    report.duplicates = written.duplicates.rows_dropped + tally.rows_losing;
    let mut layers = current.layers().to_vec();
    if has_changed {
        (report.keys_added, report.keys_replaced, report.keys_deleted) =
            (tally.keys_added, tally.keys_replaced, tally.keys_deleted);
        manifest.rows = manifest.rows + tally.rows_added - tally.rows_removed;
        manifest.keys = manifest.keys + tally.keys_added - tally.keys_deleted;
        layers.push(layer);
    }
    Ok((with_layers(&current, manifest, layers)?, report))
}

/// Writes staged changes as a layer, merges layers if that is due, and publishes.
pub(crate) fn apply(
    changes: Changes,
    mut transaction: Transaction,
    guards: &Guards,
    resources: &Resources,
) -> Result<UpdateReport> {
    // The rows of a format 1 generation are only in this process, so far.
    let (is_old, layers_before) =
        (changes.manifest.format1.is_some(), changes.manifest.layers.len());
    let (stacked, report) = stack(changes, Destination::Fileset(&transaction))?;
    let (mut manifest, has_grown) =
        (stacked.manifest().clone(), stacked.layers().len() > layers_before);
    if let Some(first) = is_old.then_some(0).or(merge_from(stacked.layers()).filter(|_| has_grown))
    {
        manifest
            .layers
            .splice(first.., [merge(&transaction, &stacked, first, false, resources)?.layer]);
    }
    manifest.generation = transaction.generation();
    let Manifest { generation, rows, layers, .. } =
        publish(&mut transaction, manifest, guards, resources)?;
    Ok(UpdateReport { generation, rows, layers: layers.len(), ..report })
}
