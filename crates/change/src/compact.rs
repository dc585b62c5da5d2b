//! Merging layers, and stepping back a generation.

use std::path::Path;
use std::sync::Arc;

use fileset_build::Duplicates;
use fileset_common::{Guards, Resources, Result};
use fileset_format::{Manifest, hash_range, hash_row};
use fileset_lookup::View;
use fileset_probe::Scan;
use fileset_store::{Location, OpenLayer, Snapshot, Transaction};

use crate::build::BuildReport;
use crate::load::{Destination, LayerWriter};
use crate::provenance::MADE_BY;
use crate::publish::{begin_change, budget, publish, writable};
use crate::scan::Scanning;

/// Merges all the layers of a fileset into one, as a new generation. With one layer, does nothing.
pub fn compact(path: impl AsRef<Path>, resources: &Resources) -> Result<BuildReport> {
    let (transaction, current) = begin_change(path.as_ref())?;
    if current.layers().len() <= 1 {
        return Ok(BuildReport::of(current.manifest(), false));
    }
    let merged = merge(&transaction, &current, 0, resources)?;
    let (generation, layers) = (transaction.generation(), vec![merged.layer]);
    let mut manifest = Manifest { generation, layers, ..current.manifest().clone() };
    manifest.properties.insert(MADE_BY.into(), "compact".into());
    Ok(BuildReport::of(&publish(transaction, manifest, &Guards::default(), resources)?, true))
}

/// Makes the generation before the current one current, and returns its number.
pub fn rollback(path: impl AsRef<Path>) -> Result<u64> {
    let transaction = Transaction::change(writable(path.as_ref())?)?;
    let earlier = transaction.earlier_generation()?;
    // A generation that does not open must not become the current one.
    Snapshot::open(&Location { folder: transaction.folder().clone(), generation: Some(earlier) })?;
    transaction.roll_back()?;
    Ok(earlier)
}

/// The first of the layers that should now be merged with all above it, if any should.
///
/// Each layer is kept several times larger than all above it, so there are few, and a row is
/// copied only a few times on its way to the base.
pub(crate) fn merge_from(layers: &[Arc<OpenLayer>]) -> Option<usize> {
    const RATIO: u64 = 4;
    const MAX_LAYERS: usize = 4;
    /// Merging an upper layer this small costs about as much as publishing does.
    const SMALL_BYTES: u64 = 2 << 20;
    let bytes: Vec<u64> = layers.iter().map(|layer| layer.file_bytes()).collect();
    (0..layers.len().saturating_sub(1)).find(|&first| {
        let above: u64 = bytes[first + 1..].iter().sum();
        bytes[first] < above * RATIO
            || first > 0 && bytes[first] < SMALL_BYTES
            || first + 1 >= MAX_LAYERS
    })
}

/// Writes the layers from `first` up as one.
pub(crate) fn merge(
    transaction: &Transaction,
    fileset: &View,
    first: usize,
    resources: &Resources,
) -> Result<OpenLayer> {
    let (layers, shape) = (&fileset.layers()[first..], fileset.shape());
    let _scanning = Scanning::new(layers);
    let (budget, monitor) = (budget(resources, transaction.folder())?, &resources.monitor);
    let bytes = layers.iter().map(|layer| layer.file_bytes()).sum();
    let writer = LayerWriter::new(Destination::Fileset(transaction), &budget, bytes, monitor);
    let salts = layers.iter().flat_map(|open| &open.layer.partitions).map(|info| info.salt);
    let salt = |number: usize| {
        let words: Vec<_> = salts.clone().chain([number as u64]).map(u64::to_le_bytes).collect();
        hash_row(words.as_flattened())
    };
    let (merged, _) = writer.write_all(salt, |number, out| {
        for scanned in Scan::new(layers, shape, hash_range(number, writer.partition_bits)) {
            let scanned = scanned.map_err(|damage| fileset.damaged(damage))?;
            // In the base, a tombstone has nothing left to hide.
            if first > 0 || !scanned.first.is_tombstone() {
                out.copy(scanned.hash, scanned.entry, shape)
                    .map_err(|error| fileset.uncopied(error))?;
            }
        }
        monitor.advance(bytes >> writer.partition_bits)?;
        Ok(Duplicates::default())
    })?;
    Ok(merged)
}
