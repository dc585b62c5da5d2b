//! Every kind of reference becomes a fileset: a plain file one for this run, a URL an empty one.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use fileset_build::Budget;
use fileset_change::format1;
use fileset_change::load::{Destination, Loading, SourceRows, Written};
use fileset_common::{
    Error, KeyOptions, OnHit, Opening, ReadOptions, Resources, Result, Table, items, to_map,
};
use fileset_fallback::{Database, Source};
use fileset_format::{Definition, Manifest};
use fileset_lookup::rows::KeyPlan;
use fileset_lookup::{OpenReference, View, key_names, pair_with_key, split_selection};
use fileset_store::{Folder, Location, Snapshot};
use fileset_tables::is_literal_path;
use fileset_values::{NameIndex, Spelling, without_secrets};

use crate::lookup::{Lookup, Reference};

/// `budget` is for loading a plain file, or a fileset of format 1.
pub(crate) fn open(
    lookup: &Lookup,
    resources: &Resources,
    budget: Budget,
) -> Result<OpenReference> {
    let Lookup { reference, options, .. } = lookup;
    let connect = |address| options.relation.open(address, lookup.base()).map(Arc::new);
    let has_fallback = options.fallback.is_some() || lookup.source.is_some();
    let location =
        if let Reference::Path(path) = reference { Some(Location::parse(path)) } else { None };
    let found = location.as_ref().map(Location::find).transpose()?;
    let is_plain = matches!(found, Some(None));
    if !is_plain && !options.reference_option.is_empty() {
        return Err(Error::usage(
            "reading options for the reference need one that is a plain file",
        ));
    }
    if let Reference::Database(address) = reference {
        if has_fallback {
            return Err(Error::usage("a reference that is a URL takes no --fallback"));
        }
        let database = connect(address)?;
        let name = options.relation.table.clone().unwrap_or_else(|| "query".into());
        let opened = OpenReference::from(empty_like(&database, lookup)?);
        return Ok(OpenReference { source: Some(database), name, ..opened });
    }
    if options.fallback.is_none() && options.relation.is_given() {
        return Err(Error::usage(
            "--table and --query need --fallback URL, or a URL as the reference",
        ));
    }
    let opened = match (reference, found.flatten()) {
        (Reference::Path(path), None) => {
            load(path, lookup, resources, budget).map_err(with_own_options)?
        }
        _ if options.keys != KeyOptions::default() => {
            return Err(Error::usage(
                "a fileset keeps the key that it was built with; --key, --type, --on-duplicate, \
                 --range and --as-of are for a plain file or a URL",
            ));
        }
        (Reference::Path(_), Some(found)) => {
            resources.limit(&found.folder)?;
            let snapshot =
                format1::load(Snapshot::open(&found)?, || Ok(budget), &resources.monitor)?;
            View::new(snapshot, location, Spelling::default())?.into()
        }
        (Reference::Fileset(fileset), _) => {
            resources.limit(&fileset.view.snapshot().folder)?;
            fileset.view.clone().into()
        }
        (Reference::Database(_), _) => unreachable!("a database has been dealt with"),
    };
    let source = match (&options.fallback, &lookup.source) {
        (Some(_), Some(_)) => return Err(Error::usage("a lookup can have only one fallback")),
        (Some(address), None) => Some(connect(address)? as Arc<dyn Source>),
        (None, source) => source.clone(),
    };
    Ok(OpenReference { source, ..opened })
}

/// A reader advises the flags that describe the input, which would not reach a reference.
fn with_own_options(error: Error) -> Error {
    let (message, names) = (error.to_string(), to_map(&ReadOptions::default()));
    let is_advised = |name: &&String| message.contains(&format!(" --{}", name.replace('_', "-")));
    match names.keys().find(is_advised) {
        Some(name) => error.with_hint(&format!(
            "for a reference, that is --reference-option {name}=..., or {name} in a job's lookup"
        )),
        None => error,
    }
}

fn key_plan(Lookup { options, .. }: &Lookup) -> Result<KeyPlan> {
    let mut keys = options.keys.clone();
    if keys.key.is_empty() {
        keys.key = key_names(&options.on);
    }
    if keys.key.is_empty() && keys.range.is_empty() && keys.as_of.is_none() {
        return Err(Error::usage(
            "the reference is not a fileset, so name its key with --on or --key",
        ));
    }
    KeyPlan::new(&keys)
}

fn transient(
    path: &Path,
    definition: Definition,
    written: Option<Written>,
    loaded: SystemTime,
) -> Result<View> {
    let (keys, layer) = written.map_or((0, None), |written| (written.keys, Some(written.layer)));
    let manifest = Arc::new(Manifest {
        generation: 0,
        loaded_unix_millis: loaded
            .duration_since(UNIX_EPOCH)
            .map_or(0, |since| since.as_millis() as u64),
        keys,
        rows: layer.as_ref().map_or(0, |open| open.layer.total(|info| info.rows)),
        definition,
        layers: layer.iter().map(|open| open.layer.clone()).collect(),
        format1: None,
        properties: Default::default(),
    });
    let layers = layer.map(Arc::new).into_iter().collect();
    let snapshot = Snapshot { folder: Folder::new(path), manifest, layers, format1_files: vec![] };
    View::new(snapshot, None, Spelling::default())
}

fn empty_like(database: &Database, lookup: &Lookup) -> Result<View> {
    let defined = key_plan(lookup)?.define(&database.sample(), &Spelling::default());
    let defined = defined.map_err(|fault| fault.at(|_| database.to_string()))?;
    transient(Path::new("the database"), defined.definition, None, SystemTime::now())
}

fn load(
    path: &Path,
    lookup: &Lookup,
    resources: &Resources,
    budget: Budget,
) -> Result<OpenReference> {
    if is_literal_path(path) {
        path.metadata().map_err(fileset_store::Error::io("open", path))?;
    }
    let (plan, read) = (key_plan(lookup)?, lookup.options.reference_reading()?);
    let spelling = read.spelling()?;
    let expected = plan.expected_columns();
    let (reader, _) =
        Table::Files(vec![path.to_owned()]).open(Opening::new(&read, resources, &expected))?;
    let (names, files_read) = (NameIndex::new(reader.column_names()), reader.files().to_vec());
    // Checked here too, since only the selected columns get loaded. A key that is missing is told later.
    if plan.key_names().iter().all(|name| !names.is_missing(name)) {
        pair_with_key(&lookup.options.on, plan.key_names(), names.names())?;
    }
    // For `--max-age`, plain files are as old as the last change to any of them.
    let loaded = reader.modified().unwrap_or_else(SystemTime::now);
    let selected =
        items(&lookup.options.select).into_iter().map(|item| split_selection(&item, &names).0);
    // Rows that the fallback saves need every column.
    let selected = selected.filter(|_| lookup.options.save_fetched.is_none()).collect();
    let columns = match lookup.options.on_hit {
        Some(OnHit::Drop) if lookup.options.save_fetched.is_none() => Some(plan.named_columns()),
        _ => plan.columns_for(selected),
    };
    let mut rows = SourceRows::new(reader, columns)?;
    let (places, notes) = (rows.places.clone(), rows.notes());
    let defined = rows.define(&plan, &spelling)?;
    let resources = (budget, &resources.monitor);
    let (loading, definition, counts) =
        Loading::of_source(rows, (defined, &spelling), resources, &mut Default::default())?;
    let layer = loading.write(&definition, Destination::ThisRun, &|at| places.describe(at))?;
    let mut notes = notes.lines();
    let path = &*PathBuf::from(&*without_secrets(&path.to_string_lossy()));
    notes.extend(counts.note().map(|note| format!("{path:?}: {note}")));
    Ok(OpenReference {
        notes,
        files_read,
        ..OpenReference::from(transient(path, definition, Some(layer), loaded)?)
    })
}
