//! A whole new generation from a source.

use std::path::Path;

use fileset_common::{
    BuildOptions, DatabaseOpening, Error, ErrorKind, Opening, Result, StatsFile, Table, items,
};
use fileset_format::{Definition, Layer, Manifest};
use fileset_lookup::derived::Lets;
use fileset_lookup::properties::{Properties, now_unix_millis};
use fileset_lookup::rows::KeyPlan;
use fileset_store::{Snapshot, Transaction};
use fileset_values::counted;
use serde::Serialize;

use crate::load::{Destination, Loading, SourceRows};
use crate::provenance;
use crate::publish::{begin_build, budget, publish, writable};

/// What a build did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct BuildReport {
    /// The generation that is now current.
    pub generation: u64,
    /// False if `if_changed` found nothing to do.
    pub rebuilt: bool,
    /// The rows stored.
    pub rows: u64,
    /// Their distinct keys.
    pub keys: u64,
    /// The size of their files.
    pub bytes: u64,
    /// Rows left out because a part of their key was null.
    pub null_keys: u64,
    /// Rows left out by the duplicate policy.
    pub duplicates: u64,
    /// How long it took.
    pub duration_seconds: f64,
    /// What the reader skipped.
    pub notes: Vec<String>,
}

impl BuildReport {
    pub(crate) fn of(manifest: &Manifest, rebuilt: bool) -> Self {
        let bytes = manifest.layers.iter().map(|layer| layer.total(|info| info.bytes)).sum();
        let Manifest { generation, rows, keys, .. } = *manifest;
        Self { generation, rebuilt, rows, keys, bytes, ..Self::default() }
    }
}

/// Builds a fileset in the folder `output`, or a new generation of the one that is there.
///
/// Readers see the old generation or the new one, whole. A failure leaves the old one in place.
pub fn build(
    source: impl Into<Table>,
    output: impl AsRef<Path>,
    options: &BuildOptions,
) -> Result<BuildReport> {
    let (source, output) = (source.into(), writable(output.as_ref())?);
    let stats = StatsFile::begin(options.stats.as_deref(), [&source])?;
    let mut transaction = begin_build(output, &options.guards, &options.resources)?;
    let report = build_in(&mut transaction, source, options, Properties::new())?;
    drop(transaction);
    let duration_seconds = stats.seconds();
    stats.finish(BuildReport { duration_seconds, ..report })
}

/// A build under a lock that is held already. `more` are properties beside a build's own.
pub(crate) fn build_in(
    transaction: &mut Transaction,
    source: Table,
    options: &BuildOptions,
    more: Properties,
) -> Result<BuildReport> {
    let (mut plan, spelling) = (KeyPlan::new(&options.keys)?, options.read.spelling()?);
    let (lets, output) = (Lets::parse(&options.lets)?, transaction.folder().path());
    let resources = (budget(&options.resources, transaction.folder())?, &options.resources.monitor);
    let started_unix_millis = now_unix_millis();

    let folders: Vec<_> = match &source {
        Table::Files(paths) => paths.iter().filter(|path| path.is_dir()).cloned().collect(),
        _ => Vec::new(),
    };
    if let Some(folder) = folders.iter().find(|folder| holds(folder, output)) {
        return Err(Error::usage(format!(
            "{output:?} is inside the source {folder:?}, and would be read with it; give another -o"
        )));
    }
    let columns = stored_columns(&plan, &lets, options);
    let inputs = columns.as_ref().map(|columns| lets.inputs(columns));
    let expected = lets.inputs(
        &plan.expected_columns().into_iter().chain(lets.names().cloned()).collect::<Vec<_>>(),
    );
    let opening = Opening::new(&options.read, &options.resources, &expected);
    let database = DatabaseOpening {
        relation: &options.relation,
        columns: inputs.as_deref(),
        since: None,
        any_order: options.keys.on_duplicate.as_deref().is_none_or(|policy| policy == "error"),
    };
    let (reader, name) = match source.open(Opening { database, ..opening }) {
        Err(error)
            if error.is_empty_table() && transaction.previous()?.is_some_and(|it| it.rows > 0) =>
        {
            let message = format!("{error}, so the fileset keeps its rows");
            return Err(Error::new(ErrorKind::Guard, message));
        }
        opened => opened?,
    };
    let files = if reader.total_bytes().is_some() { reader.files() } else { &[] };
    let mut properties = provenance::of_build(name, files, &folders, options);
    properties.extend(more);
    properties.extend(reader.version().map(|it| (provenance::VERSION.to_owned(), it.to_owned())));
    if options.if_changed
        && let Ok(Snapshot { manifest, .. }) = transaction.open(None)
        && manifest.format1.is_none()
        && provenance::is_same_build(&manifest.properties, &properties)
    {
        return Ok(BuildReport::of(&manifest, false));
    }

    let texts = plan.types_mut().iter().filter(|it| it.is_text()).map(|it| it.column.clone());
    let reader = reader.keeping_text(&texts.collect::<Vec<_>>());
    let mut rows = SourceRows::computing(reader, columns, &lets, &spelling)?;
    let (places, notes) = (rows.places.clone(), rows.notes());
    let defined = rows.define(&plan, &spelling)?;
    let (loading, definition, counts) =
        Loading::of_source(rows, (defined, &spelling), resources, &mut properties)?;
    crate::since::note_build(&mut properties, started_unix_millis);
    let written =
        loading.write(&definition, Destination::Fileset(transaction), &|at| places.describe(at))?;

    let first = FirstLayer { definition, properties, started_unix_millis };
    let report = first.publish((written.layer.layer, written.keys), transaction, options)?;
    let (null_keys, duplicates) = (counts.null_keys, written.duplicates.rows_dropped);
    Ok(BuildReport { null_keys, duplicates, notes: notes.lines(), ..report })
}

/// `None` for all that the source has.
pub(crate) fn stored_columns(
    plan: &KeyPlan,
    lets: &Lets,
    options: &BuildOptions,
) -> Option<Vec<String>> {
    let selected = plan.columns_for(items(&options.select))?;
    Some(selected.into_iter().chain(lets.names().cloned()).collect())
}

fn holds(folder: &Path, path: &Path) -> bool {
    let both = folder.canonicalize().ok().zip(path.canonicalize().ok());
    both.is_some_and(|(folder, path)| path.starts_with(folder))
}

/// All that a built generation consists of, apart from its one layer.
#[derive(Debug, Clone)]
pub(crate) struct FirstLayer {
    pub(crate) definition: Definition,
    pub(crate) properties: Properties,
    pub(crate) started_unix_millis: u64,
}

impl FirstLayer {
    pub(crate) fn manifest(self, generation: u64, layer: Layer, keys: u64) -> Manifest {
        Manifest {
            generation,
            loaded_unix_millis: self.started_unix_millis,
            keys,
            rows: layer.total(|info| info.rows),
            definition: self.definition,
            layers: vec![layer],
            format1: None,
            properties: self.properties,
        }
    }

    pub(crate) fn publish(
        self,
        (layer, keys): (Layer, u64),
        transaction: &mut Transaction,
        options: &BuildOptions,
    ) -> Result<BuildReport> {
        let manifest = self.manifest(transaction.generation(), layer, keys);
        if manifest.rows == 0
            && options.guards.min_rows.is_none()
            && let Some(previous) = transaction.previous()?.filter(|previous| previous.rows > 0)
        {
            let message = format!(
                "the source is empty, or all its keys are null, and the fileset has {}; \
                 --min-rows 0 allows replacing them",
                counted(previous.rows, "row")
            );
            return Err(Error::new(ErrorKind::Guard, message));
        }
        let manifest = publish(transaction, manifest, &options.guards, &options.resources)?;
        Ok(BuildReport::of(&manifest, true))
    }
}
