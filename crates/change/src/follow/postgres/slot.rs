//! What a fileset has in the database: how it is named, and how it is removed.

use std::path::Path;

use fileset_common::{Address, FollowOptions, Guards, Result};
use fileset_fallback::feed::{Feed, host_name};
use fileset_format::hash_key;
use fileset_store::{Folder, Transaction};
use fileset_values::{is_remote, without_secrets};

use super::record::Record;
use crate::provenance::{FOLLOWS, POSITION};
use crate::publish::{begin_build, publish};

/// Where a fileset is, however its path was spelled.
pub(super) fn folder_of(path: &Path) -> Result<String> {
    if is_remote(path) {
        return Ok(without_secrets(&path.to_string_lossy()).trim_end_matches('/').to_owned());
    }
    let path = std::path::absolute(path)?;
    let (parent, own) = (path.parent().unwrap_or(&path), path.file_name().unwrap_or_default());
    let parent = parent.canonicalize().unwrap_or_else(|_| parent.to_owned());
    Ok(parent.join(own).display().to_string())
}

/// The name of a fileset's slot and publication. Unless it is chosen, it follows from where the fileset
/// is, so that what a first build left behind is found again.
pub(super) fn slot_name(folder: &str, record: Option<&Record>, options: &FollowOptions) -> String {
    let given =
        options.slot.as_ref().map(|it| format!("fileset_{}", it.trim_start_matches("fileset_")));
    given.or(record.map(|record| record.slot.clone())).unwrap_or_else(|| {
        let place =
            if is_remote(folder) { folder.into() } else { format!("{}:{folder}", host_name()) };
        let own =
            folder.rsplit(std::path::is_separator).next().unwrap_or_default().to_ascii_lowercase();
        let stem = own.trim_end_matches(".fs").chars().filter(char::is_ascii_alphanumeric).take(32);
        format!("fileset_{}_{:016x}", stem.collect::<String>(), hash_key(place.as_bytes()))
    })
}

pub(super) fn feed(address: &Address, slot: &str, options: &FollowOptions) -> Result<Feed> {
    Ok(Feed::new(address.expose(), slot, options.query_timeout.map(|it| it.0))?)
}

pub(crate) fn unfollow(
    path: &Path,
    address: &Address,
    options: &FollowOptions,
) -> Result<Vec<String>> {
    // The lock proves that no follower is running.
    let lock = || begin_build(path, &options.guards, &options.resources);
    let transaction = Folder::new(path).is_fileset().then(lock).transpose()?;
    let current = transaction.as_ref().map(Transaction::previous).transpose()?.flatten();
    let folder = folder_of(path)?;
    let record = Record::owned(current.as_ref(), &folder);
    let slot = slot_name(&folder, record.as_ref(), options);
    let feed = feed(address, &slot, options)?;
    let drop_both = || {
        let mut connection = feed.connect()?;
        let (had_slot, [had_publication, had_guard]) =
            (connection.drop_slot()?, connection.drop_publication()?);
        let dropped = [
            ("replication slot", had_slot),
            ("publication", had_publication),
            ("event trigger", had_guard),
        ];
        let dropped = dropped.into_iter().filter(|(_, was_there)| *was_there);
        let dropped: Vec<_> = dropped.map(|(kind, _)| format!("the {kind} {slot}")).collect();
        // With nothing to drop, the URL may be the wrong one, and the record is all that names the slot.
        let is_own = |record: &Record| {
            record.slot == slot
                && (!dropped.is_empty() || connection.system().is_ok_and(|it| it == record.system))
        };
        Ok((record.as_ref().is_some_and(is_own), dropped))
    };
    let (has_ended, dropped) = drop_both().map_err(|error| feed.explain(error))?;
    if let Some((mut transaction, mut manifest)) = transaction.zip(current).filter(|_| has_ended) {
        manifest.properties.retain(|name, _| ![FOLLOWS, POSITION].contains(&name.as_str()));
        manifest.generation = transaction.generation();
        publish(&mut transaction, manifest, &Guards::default(), &options.resources)?;
    }
    Ok(dropped)
}
