//! Merging layers.

use std::path::Path;
use std::sync::Arc;

use fileset_build::Rules;
use fileset_common::{Guards, Phase, Resources, Result, parallel};
use fileset_format::{Manifest, Shape, hash_key};
use fileset_lookup::View;
use fileset_probe::History;
use fileset_store::{OpenLayer, Transaction};

use crate::build::BuildReport;
use crate::load::{Destination, Loading};
use crate::provenance::MADE_BY;
use crate::publish::{begin_change, budget, publish};
use crate::scan::{Piece, Scanning, Stop};
use crate::update::{STORED, Stretches};

/// Merges all the layers of a fileset into one, as a new generation. With one layer, of the present
/// format, does nothing.
pub fn compact(path: impl AsRef<Path>, resources: &Resources) -> Result<BuildReport> {
    let (mut transaction, current) = begin_change(path.as_ref(), resources)?;
    if current.manifest().layers.len() == 1 {
        return Ok(BuildReport::of(current.manifest(), false));
    }
    let merged = merge(&transaction, &current, 0, false, resources)?;
    let (generation, layers) = (transaction.generation(), vec![merged.layer]);
    let mut manifest = Manifest { generation, layers, format1: None, ..current.manifest().clone() };
    manifest.properties.insert(MADE_BY.into(), "compact".into());
    Ok(BuildReport::of(&publish(&mut transaction, manifest, &Guards::default(), resources)?, true))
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

/// Writes the layers from `first` up as one. It `is_paced` if it runs beside publishing.
pub(crate) fn merge(
    transaction: &Transaction,
    fileset: &View,
    first: usize,
    is_paced: bool,
    resources: &Resources,
) -> Result<OpenLayer> {
    let (layers, codec, monitor) =
        (&fileset.layers()[first..], fileset.codec(), &resources.monitor);
    let (budget, rules) =
        (budget(resources, transaction.folder())?, Rules::of(fileset.definition()));
    let loading = Loading {
        seed: 2 * transaction.generation() + 1,
        is_paced,
        ..Loading::new(budget, rules, monitor)
    };
    let (scanning, bytes) =
        (Scanning::new(layers), layers.iter().map(|layer| layer.file_bytes()).sum());
    monitor.begin(Phase::Reading, Some(bytes));
    let pieces: Vec<_> = Piece::all(bytes, 16 << 20).collect();
    parallel::each(pieces.len(), loading.budget.threads, |at| {
        let (mut scatter, mut loose) = (loading.staging.scatter(), Vec::new());
        let merged = pieces[at].each_key(layers, |run, head| {
            let key = head.key()?;
            let mut keep = |(position, row): (u64, Result<_, _>)| {
                loose.clear();
                codec.loosen(&row?, &mut loose)?;
                Ok::<_, Stop>(scatter.push(hash_key(key), position, &loose)?)
            };
            match fileset.shape() {
                Shape::Ordered if first == 0 => {
                    History::new(layers, key)?.rows().try_for_each(|row| keep((STORED, row)))
                }
                Shape::Ordered => {
                    let mut stretches = Stretches::new(fileset, key, &mut scatter)?;
                    History::new(layers, key)?.each_stretch(|points| stretches.cover(points))?;
                    Ok(stretches.close()?)
                }
                // In the base, a tombstone has nothing left to hide, but its version still counts.
                _ if first == 0 && head.is_tombstone() && head.rank()?.is_empty() => Ok(()),
                _ => (0..).zip(run.rows()).try_for_each(keep),
            }
        });
        merged.map_err(|stop| stop.within(fileset))?;
        monitor.advance(pieces[at].bytes)
    })?;
    drop(scanning);
    let (destination, place) = (Destination::Fileset(transaction), |_| "the fileset".into());
    let written = match first {
        0 => loading.write(fileset.definition(), destination, &place)?,
        _ => loading.write_over(fileset, destination, None, &place)?,
    };
    Ok(written.layer)
}
