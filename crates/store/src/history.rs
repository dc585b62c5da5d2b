//! Which generations are kept, and which one is "before" another.
//!
//! An update that changes nothing makes a generation of the same files as the last. Such repeats
//! count as one *state*, so that they neither hide nor push out the generation that a rollback needs.

use fileset_format::Manifest;

use crate::folder::Folder;

type Files = Vec<(u64, Vec<(u64, u64)>)>;

/// The newest generation of each state, newest first. One that cannot be read is a state of its own.
fn states(folder: &Folder, kept: &[u64], newest: Option<&Manifest>) -> Vec<u64> {
    let files = |generation| match newest {
        Some(manifest) if manifest.generation == generation => Some(manifest.files()),
        _ => folder.manifest(generation).ok().map(|manifest| manifest.files()),
    };
    let mut states: Vec<(u64, Option<Files>)> =
        kept.iter().rev().map(|&generation| (generation, files(generation))).collect();
    states.dedup_by(|(_, older), (_, newer)| older.is_some() && older == newer);
    states.into_iter().map(|(generation, _)| generation).collect()
}

/// Leaves the last `keep` generations, and those of the last `keep` states. `newest` is the last's.
pub(crate) fn retain(folder: &Folder, kept: &mut Vec<u64>, newest: &Manifest, keep: usize) {
    let (states, first) = (states(folder, kept, Some(newest)), kept.len().saturating_sub(keep));
    let oldest = kept[first];
    kept.retain(|it| *it >= oldest || states.iter().take(keep).any(|state| state == it));
}

impl Folder {
    /// The generation that so many rollbacks would reach.
    pub(crate) fn earlier(&self, kept: &[u64], current: u64, steps: usize) -> Option<u64> {
        let step = |from: u64| {
            let kept = &kept[..kept.partition_point(|&it| it <= from)];
            states(self, kept, None).get(1).or(kept.iter().nth_back(1)).copied()
        };
        (0..steps).try_fold(current, |from, _| step(from))
    }
}
