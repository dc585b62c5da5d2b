//! Merges that run beside a follower, so that none holds a publication up.

use std::ops::Range;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fileset_common::{Monitor, Resources, Result};
use fileset_lookup::View;
use fileset_store::{OpenLayer, Transaction};

use crate::compact::merge;

/// The newest layer is written again with each change until it has this size, which takes about as long
/// as syncing a file does.
const TOP_BYTES: u64 = 256 << 10;
/// Each layer above the base costs every lookup a look at its filter.
const UPPER_LAYERS: usize = 3;
/// The base is written again when the layers above it reach this part of it.
const BASE_RATIO: u64 = 4;
/// Keys in upper layers are slower to look up. So the base is also *tidied*, written again at this part
/// of it, as often as a steady rate of writing allows.
const TIDY_RATIO: u64 = 64;
const TIDY_BYTES_A_SECOND: u64 = 4 << 20;
/// A short run does not tidy, and a small base is not tidied all the time.
const LEAST_TIDY_PAUSE: Duration = Duration::from_secs(5);
/// One for the base, and one for each size of layer that fills while a larger one is written.
pub(super) const MOST_MERGES: usize = 3;

/// The first of the layers from `free` up that should now be merged with all above it.
///
/// A middle layer takes those above it when they reach the geometric mean of its size and the top's,
/// where writing it and writing them cost about the same.
fn due(bytes: &[u64], free: usize, base_ratio: u64) -> Option<usize> {
    let is_outgrown = |&first: &usize| match (bytes[first], bytes[first + 1..].iter().sum::<u64>())
    {
        (base, above) if first == 0 => above * base_ratio >= base,
        (own, above) => above >= own.saturating_mul(TOP_BYTES).isqrt().min(own),
    };
    let lowest = free.max(1);
    let crowded = (bytes.len() > lowest + UPPER_LAYERS).then_some(lowest + UPPER_LAYERS - 2);
    (free..bytes.len().saturating_sub(1)).find(is_outgrown).into_iter().chain(crowded).min()
}

struct Merge {
    /// The layers that it will stand for.
    inputs: Range<usize>,
    monitor: Monitor,
    thread: JoinHandle<Result<(OpenLayer, Transaction)>>,
}

/// The merges that are running, lowest first. Dropping it ends them.
pub(super) struct Merges {
    running: Vec<Merge>,
    /// Keep the files of finished merges, until a generation has them.
    pub(super) unpublished: Vec<Transaction>,
    /// When the base may next be tidied, if ever.
    pub(super) tidies_at: Option<Instant>,
}

impl Merges {
    pub(super) fn new(tidies: bool) -> Self {
        let tidies_at = tidies.then(|| Instant::now() + LEAST_TIDY_PAUSE);
        Self { running: Vec::new(), unpublished: Vec::new(), tidies_at }
    }

    /// Ends those that are running, and forgets those that have finished.
    pub(super) fn abandon(&mut self) {
        self.running.iter().for_each(|merge| merge.monitor.cancel());
        self.running.drain(..).for_each(|merge| drop(merge.thread.join()));
        self.unpublished.clear();
    }

    fn first_free(&self) -> usize {
        self.running.last().map_or(0, |merge| merge.inputs.end)
    }

    pub(super) fn is_idle(&self) -> bool {
        self.running.is_empty()
    }

    /// Whether new changes should be written as one with the newest of these layers.
    pub(super) fn has_open_top(&self, layers: &[Arc<OpenLayer>]) -> bool {
        layers.len() > self.first_free()
            && layers.last().is_some_and(|top| top.file_bytes() < TOP_BYTES)
    }

    /// Starts a merge, if one is due.
    pub(super) fn start(
        &mut self,
        view: &View,
        transaction: &mut Transaction,
        resources: &Resources,
    ) -> Result<()> {
        let bytes: Vec<_> = view.layers().iter().map(|layer| layer.file_bytes()).collect();
        let may_tidy = self.tidies_at.is_some_and(|time| Instant::now() >= time);
        let first = due(&bytes, self.first_free(), if may_tidy { TIDY_RATIO } else { BASE_RATIO });
        let Some(first) = first.filter(|_| self.running.len() < MOST_MERGES) else { return Ok(()) };
        if let Some(time) = self.tidies_at.as_mut().filter(|_| first == 0) {
            let pause = Duration::from_secs(bytes[0] / TIDY_BYTES_A_SECOND);
            *time = Instant::now() + pause.max(LEAST_TIDY_PAUSE);
        }
        // The number in hand may be that of a layer which is not yet published.
        transaction.skip_generation();
        let (view, mut branch, monitor) = (view.clone(), transaction.branch(), Monitor::default());
        let resources = Resources { monitor: monitor.clone(), ..resources.clone() };
        let thread = thread::Builder::new().spawn(move || {
            let merged = merge(&branch, &view, first, true, &resources)?;
            branch.finish_syncs()?;
            Ok((merged, branch))
        })?;
        self.running.push(Merge { inputs: first..bytes.len(), monitor, thread });
        Ok(())
    }

    /// Puts each finished merge in the place of its inputs, and says whether there was any. If it
    /// `waits`, the newest is one of them.
    pub(super) fn adopt(&mut self, layers: &mut Vec<Arc<OpenLayer>>, waits: bool) -> Result<bool> {
        let count = self.running.len();
        for at in (0..count).rev() {
            if !(self.running[at].thread.is_finished() || waits && at + 1 == count) {
                continue;
            }
            let Merge { inputs, thread, .. } = self.running.remove(at);
            let joined = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            let ((merged, branch), saved) = (joined?, inputs.len() - 1);
            layers.splice(inputs, [Arc::new(merged)]);
            self.unpublished.push(branch);
            for Merge { inputs, .. } in &mut self.running[at..] {
                *inputs = inputs.start - saved..inputs.end - saved;
            }
        }
        Ok(self.running.len() < count)
    }
}

impl Drop for Merges {
    fn drop(&mut self) {
        self.abandon();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layers_stay_few_and_a_byte_is_written_a_bounded_number_of_times() {
        let (mut layers, mut written, mut bases) = (vec![1_u64 << 30], 0, 0);
        let steps = 3 * (1 << 30) / TOP_BYTES;
        for _ in 0..steps {
            layers.push(TOP_BYTES);
            while let Some(first) = due(&layers, 0, BASE_RATIO) {
                let merged: u64 = layers.drain(first..).sum();
                (written, bases) = (written + merged, bases + u64::from(first == 0));
                layers.push(merged);
            }
            assert!(layers.len() <= 1 + UPPER_LAYERS, "{layers:?}");
        }
        assert!(bases > 3 && written < 60 * steps * TOP_BYTES, "{}", written / steps / TOP_BYTES);
    }
}
