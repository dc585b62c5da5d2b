//! Reading and checking every byte.

use std::collections::HashSet;

use fileset_change::format1;
use fileset_change::scan::Scanning;
use fileset_common::{ErrorKind, Phase, Resources, Result, parallel};
use fileset_store::{Location, PartitionBytes, Snapshot};

use crate::fileset::Fileset;

impl Fileset {
    /// Checks every byte of every generation that is kept, or of the pinned one alone, and returns
    /// the size of their partitions. Damage is an error of the kind [`ErrorKind::Damaged`].
    /// A remote fileset is read from its store, whatever the cache has.
    pub fn verify(&self, resources: &Resources) -> Result<u64> {
        let mut snapshots = vec![self.view.snapshot().clone()];
        if let Some(Location { folder, generation: None }) = self.view.location() {
            let folder = folder.hold()?;
            for generation in
                folder.pointer()?.kept.into_iter().filter(|&it| it != self.generation())
            {
                let location = Location { folder: folder.clone(), generation: Some(generation) };
                match Snapshot::open(&location).map_err(crate::Error::from) {
                    // A writer has retired it meanwhile.
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    snapshot => snapshots.push(snapshot?),
                }
            }
        }
        let (mut seen, mut partitions, mut old_files) =
            (HashSet::new(), Vec::new(), HashSet::new());
        for snapshot in &snapshots {
            snapshot.folder.check_manifest(snapshot.manifest.generation)?;
            if snapshot.manifest.format1.is_some() {
                format1::verify(snapshot, resources)?;
                old_files.extend(snapshot.folder.partition_paths(&snapshot.manifest));
                continue;
            }
            for open in &snapshot.layers {
                let numbered = open.layer.partitions.iter().enumerate();
                let unseen = numbered.filter(|(number, info)| {
                    seen.insert((open.layer.generation, *number, info.token))
                });
                partitions.extend(unseen.map(|(number, _)| (snapshot, open, number)));
            }
        }
        PartitionBytes::fetch_afresh(partitions.iter().map(|(_, open, at)| &open.bytes[*at]))?;
        let _scanning: Vec<_> =
            snapshots.iter().map(|snapshot| Scanning::new(&snapshot.layers)).collect();
        let bytes =
            partitions.iter().map(|(_, open, number)| open.bytes[*number].len() as u64).sum();
        resources.monitor.begin(Phase::Reading, Some(bytes));
        parallel::each(partitions.len(), resources.thread_count(), |at| {
            let (snapshot, open, number) = partitions[at];
            let verified = open.partitions[number].verify(&open.layer.partitions[number]);
            verified.map_err(|damage| snapshot.locate(damage))?;
            resources.monitor.advance(open.bytes[number].len() as u64)
        })?;
        Ok(bytes + old_files.iter().map(|(_, bytes)| bytes).sum::<u64>())
    }
}
