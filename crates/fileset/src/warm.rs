//! Bringing a fileset into the page cache, in large pages.

use fileset_common::{Phase, Resources, Result, parallel};
use fileset_store::PartitionBytes;

use crate::fileset::Fileset;

impl Fileset {
    /// Reads this generation afresh into the page cache, and returns its size. Where the system has
    /// large pages it then lies in those, whatever copied it, and so is quicker to map and to probe.
    /// A remote fileset is fetched into the local cache first.
    ///
    /// Pages that any handle has already touched stay as they are, so call it on a new one.
    pub fn warm(&self, resources: &Resources) -> Result<u64> {
        let snapshot = self.view.snapshot();
        let paths = snapshot.folder.partition_paths(&snapshot.manifest);
        let files: Vec<_> = paths.zip(snapshot.layers.iter().flat_map(|it| &it.bytes)).collect();
        resources.monitor.begin(Phase::Reading, Some(snapshot.file_bytes()));
        PartitionBytes::fetch_whole(files.iter().map(|(_, bytes)| *bytes))?;
        parallel::each(files.len(), resources.thread_count(), |at| {
            let ((path, _), bytes) = &files[at];
            snapshot.folder.evict(path)?;
            bytes.read_in();
            bytes.end_scan();
            resources.monitor.advance(bytes.len() as u64)
        })?;
        Ok(snapshot.file_bytes())
    }
}
