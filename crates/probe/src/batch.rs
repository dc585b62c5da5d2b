//! Batched lookups through all layers, newest first.

use std::sync::Arc;

use fileset_format::{Damage, Matches, Shape, prefetch};
use fileset_store::OpenLayer;

use crate::advise::{advise, fetch};
use crate::index::{Index, Questions, Wanted};
use crate::paging::{Requests, Watch, Way};
use crate::visit::{GROUP, Scratch, Visit};

/// One thread's lookups.
pub struct Prober<'a> {
    index: &'a Index,
    /// The columns that will be read.
    columns: &'a [usize],
    watch: Watch,
    /// Whether the latest keys mostly missed, which the filter tells more cheaply than the index.
    is_missing: bool,
    candidates: Vec<Wanted>,
    undecided: Vec<Wanted>,
    scratch: Scratch<'a>,
}

impl<'a> Prober<'a> {
    /// Prepares to look keys up. Pages arrive in the way that suits, unless one is `forced`.
    pub fn new(index: &'a Index, columns: &'a [usize], forced: Option<Way>) -> Self {
        let (candidates, undecided, scratch) = Default::default();
        Self {
            index,
            columns,
            watch: Watch::new(forced),
            is_missing: false,
            candidates,
            undecided,
            scratch,
        }
    }

    /// The most that it has had to do to get its pages.
    pub fn way(&self) -> Way {
        self.watch.taken()
    }

    /// Gives `hit` the row and the matches of each key that has any, in no set order. `wanted` is
    /// left in disorder.
    #[inline(always)]
    pub fn find(
        &mut self,
        questions: Questions<'_>,
        wanted: &mut [Wanted],
        mut hit: impl FnMut(usize, Matches<'a>),
    ) -> Result<(), Damage> {
        let Self { index, columns, watch, is_missing, candidates, undecided, scratch } = self;
        if index.paging.is_remote() {
            fetch(index, (questions, wanted), columns, watch)?;
        }
        let mut start = 0;
        while start < wanted.len() && !index.layers.is_empty() {
            let (count, is_cold) = watch.prepare(&index.paging, wanted.len() - start);
            let mut step = start..start + count;
            let (first, upper) = (std::mem::replace(&mut start, step.end), &index.layers[1..]);
            // A screen is made by reading the upper layers whole.
            let is_at_hand = !upper.is_empty() && !is_cold && !index.paging.is_remote();
            let screen = is_at_hand.then(|| index.screen.get(upper, count)).flatten();
            if let Some(screen) = screen {
                step.start += screen.sift(&mut wanted[step.clone()]);
                ask_ahead(upper, &wanted[step.clone()]);
            }
            // Keys that pass the screen, and are in no newer layer, are mostly in the oldest.
            let first_filtered = if screen.is_some() { 2 } else { 1 };
            for (number, layer) in index.layers.iter().enumerate().rev() {
                if number == 0 {
                    step.start = first;
                }
                let (mut asked, left) = (&wanted[step.clone()], step.len());
                let is_doubtful = number >= first_filtered || number == 0 && *is_missing;
                if (is_doubtful || is_cold) && !layer.is_fenced() {
                    step.end =
                        step.start + filter(layer, &mut wanted[step.clone()], candidates, is_cold);
                    asked = candidates;
                } else {
                    step.end = step.start;
                }
                if is_cold {
                    advise(index, layer, (questions, asked), columns);
                }
                let asked_count = asked.len();
                undecided.clear();
                let mut visit =
                    Visit { index, layer, questions, undecided, scratch, hit: &mut hit };
                match index.shape {
                    _ if asked.is_empty() => {}
                    Shape::Single => visit.singles(asked)?,
                    Shape::Group | Shape::Ordered => visit.runs(asked)?,
                }
                if number > 0 {
                    wanted[step.end..][..undecided.len()].copy_from_slice(undecided);
                    step.end += undecided.len();
                } else {
                    let missed = left - asked_count + undecided.len();
                    *is_missing = index.shape != Shape::Ordered && missed > count / 2;
                }
            }
            watch.observe(&index.paging, count);
        }
        Ok(())
    }
}

/// The keys that pass the screen are too few to fill each other's waits, so all the upper layers are
/// asked at once: the oldest for its lines, and the others for their filters.
fn ask_ahead(upper: &[Arc<OpenLayer>], keys: &[Wanted]) {
    for (number, layer) in upper.iter().enumerate().rev().filter(|(_, it)| !it.is_fenced()) {
        for &Wanted { hash, .. } in keys.iter().take(2 * GROUP) {
            let partition = layer.partition_for(hash);
            let at = match number {
                0 => partition.line_offset(hash),
                _ => partition.filter_offset(hash),
            };
            prefetch(partition.storage().bytes(), at);
        }
    }
}

/// Moves the keys that a layer may have to `candidates`, and returns how many are left.
fn filter(
    layer: &OpenLayer,
    wanted: &mut [Wanted],
    candidates: &mut Vec<Wanted>,
    is_cold: bool,
) -> usize {
    if is_cold {
        let mut requests = Requests::new();
        for &Wanted { hash, .. } in &*wanted {
            let (number, partition) = (layer.number_for(hash, 0), layer.partition_for(hash));
            requests.add(&layer.bytes[number], partition.filter_offset(hash), 1);
            requests.add(&layer.bytes[number], partition.line_offset(hash), 1);
        }
        requests.send();
    }
    candidates.clear();
    let mut left = 0;
    for at in 0..wanted.len() {
        if at % GROUP == 0 && layer.is_large() {
            let ahead = if at == 0 { 0 } else { at + GROUP };
            for &Wanted { hash, .. } in
                wanted[..wanted.len().min(at + 2 * GROUP)].iter().skip(ahead)
            {
                let partition = layer.partition_for(hash);
                prefetch(partition.storage().bytes(), partition.filter_offset(hash));
            }
        }
        let key = wanted[at];
        if layer.partition_for(key.hash).surely_lacks(key.hash) {
            wanted[left] = key;
            left += 1;
        } else {
            candidates.push(key);
        }
    }
    left
}
