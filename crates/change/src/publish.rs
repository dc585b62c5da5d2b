//! The last step of every change: the guards, then the switch.

use std::path::Path;

use fileset_build::Budget;
use fileset_common::{Address, Error, ErrorKind, Guards, Resources, Result, shown, when_free};
use fileset_format::Manifest;
use fileset_lookup::View;
use fileset_store::{Folder, Location, Snapshot, Transaction};
use fileset_values::{Spelling, counted};

use crate::provenance::KEEP;

const DEFAULT_KEEP: usize = 2;

/// Refuses what can be read but not written.
pub(crate) fn writable(path: &Path) -> Result<&Path> {
    if Address::of_path(path).is_some() {
        return Err(Error::usage(
            "a fileset is a folder, here or in an object store, and not a URL of a database",
        ));
    }
    if Location::parse(path).generation.is_some() {
        let name = shown(path);
        return Err(Error::usage(format!("{name:?} is one generation, which cannot be changed")));
    }
    Ok(path)
}

/// Takes the writer's lock of a fileset that need not exist yet.
pub(crate) fn begin_build(
    path: &Path,
    guards: &Guards,
    resources: &Resources,
) -> Result<Transaction> {
    when_free(guards.wait, &resources.monitor, || Ok(Transaction::create(path)?))
}

/// Takes the writer's lock, and then opens the generation that is current.
pub(crate) fn begin_change(path: &Path, resources: &Resources) -> Result<(Transaction, View)> {
    let transaction = Transaction::change(writable(path)?)?;
    let current = current_view(&transaction, resources)?;
    Ok((transaction, current))
}

/// The generation that the transaction will follow, ready to be read whatever its format.
pub(crate) fn current_view(transaction: &Transaction, resources: &Resources) -> Result<View> {
    let budget = || budget(resources, transaction.folder());
    view_of(crate::format1::load(transaction.open(None)?, budget, &resources.monitor)?)
}

/// A writer's view, which is never reloaded, and has the default spelling.
pub(crate) fn view_of(snapshot: Snapshot) -> Result<View> {
    View::new(snapshot, None, Spelling::default())
}

/// Spills go beside the output, since the temporary folder may be memory.
pub(crate) fn budget(resources: &Resources, folder: &Folder) -> Result<Budget> {
    resources.limit(folder)?;
    Ok(Budget::new(resources.memory_bytes()?, resources.thread_count(), folder.scratch_path()))
}

pub(crate) fn publish(
    transaction: &mut Transaction,
    mut manifest: Manifest,
    guards: &Guards,
    resources: &Resources,
) -> Result<Manifest> {
    let previous = transaction.previous()?;
    let (before, rows) = (previous.as_ref().map_or(0, |previous| previous.rows), manifest.rows);
    let refuse = |why| Err(Error::new(ErrorKind::Guard, format!("{why}; nothing was published")));
    if let Some(least) = guards.min_rows.filter(|&least| rows < least) {
        let rows = counted(rows, "row");
        return refuse(format!("the fileset would have {rows}, fewer than --min-rows {least}"));
    }
    if let Some(limit) = guards.max_shrink
        && let Some(shrink) = limit.exceeded_by(before.saturating_sub(rows), before)
    {
        return refuse(format!(
            "the rows would go from {before} to {rows}, a loss of {shrink}, more than --max-shrink {limit}"
        ));
    }
    // A choice to keep more stays in force, or the next plain update would delete them.
    let kept_so_far = previous.and_then(|previous| previous.properties.get(KEEP)?.parse().ok());
    let keep = guards.keep.map(usize::from).or(kept_so_far).unwrap_or(DEFAULT_KEEP);
    manifest.properties.insert(KEEP.into(), keep.to_string());
    crate::mint::carry_highest(transaction, &mut manifest.properties)?;
    if Manifest::from_bytes(&manifest.to_bytes()).is_err() {
        let message =
            "the columns' types are nested too deeply to be stored; leave them out with --select";
        return Err(Error::new(ErrorKind::Table, message));
    }
    resources.monitor.advance(0)?;
    transaction.publish(&manifest, keep)?;
    Ok(manifest)
}
