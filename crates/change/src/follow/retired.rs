//! Large layers that merges have replaced, on their way out.
//!
//! Whoever last has a removed file waits while the system frees its pages and blocks. That must be
//! neither the follower nor a reader, so a thread keeps the files mapped for a little longer.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fileset_common::Result;
use fileset_store::{OpenLayer, Transaction};

/// A smaller layer is freed in about the time that a sync takes.
const LARGE_BYTES: u64 = 8 << 20;
/// By then, readers have moved on.
const GRACE: Duration = Duration::from_secs(1);
/// Lets others' syncs through, on a disk that is told of each freed block.
const PAUSE: Duration = Duration::from_millis(25);

#[derive(Default)]
pub(super) struct Retired {
    /// Those that a kept generation may still have.
    layers: Vec<Arc<OpenLayer>>,
    /// A thread hurries once its sender has gone.
    freeing: Vec<(Sender<()>, JoinHandle<()>)>,
}

impl Retired {
    /// Takes the large layers that have left the stack.
    pub(super) fn add(&mut self, before: &[Arc<OpenLayer>], after: &[Arc<OpenLayer>]) {
        let has_left = |old: &&Arc<OpenLayer>| !after.iter().any(|new| Arc::ptr_eq(old, new));
        let large = before.iter().filter(|it| it.file_bytes() >= LARGE_BYTES);
        self.layers.extend(large.filter(has_left).cloned());
    }

    /// Starts to free those that no generation has any more.
    pub(super) fn free(&mut self, transaction: &Transaction) -> Result<()> {
        self.freeing.retain(|(_, thread)| !thread.is_finished());
        let kept = if self.layers.is_empty() { Vec::new() } else { transaction.kept()? };
        let is_gone =
            |open: &mut Arc<OpenLayer>| !kept.iter().any(|it| it.layers.contains(&open.layer));
        let files: Vec<_> =
            self.layers.extract_if(.., is_gone).flat_map(|open| open.bytes.clone()).collect();
        if !files.is_empty() {
            let (sender, hurry) = channel();
            let thread = thread::Builder::new().spawn(move || {
                let _ = hurry.recv_timeout(GRACE);
                for file in files {
                    drop(file);
                    let _ = hurry.recv_timeout(PAUSE);
                }
            })?;
            self.freeing.push((sender, thread));
        }
        Ok(())
    }
}

impl Drop for Retired {
    fn drop(&mut self) {
        for (sender, thread) in self.freeing.drain(..) {
            drop(sender);
            let _ = thread.join();
        }
    }
}
