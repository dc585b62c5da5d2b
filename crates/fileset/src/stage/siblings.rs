//! The matches of one input row leave together or not at all. A rejects file holds input rows, so a
//! match that had left would leave again when its row is tried again.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use fileset_common::parallel::Emit;
use fileset_common::{Error, Result};
use fileset_lookup::{Engine, Reject};
use fileset_probe::SweptRows;
use fileset_tables::Batch;

use super::chain::Engines;
use super::pipeline::{Item, Pipeline};
use super::stats::Counted;

/// The lookups that follow one with several matches, up to the last that rejects. Each must run in the
/// same task as the lookup before it.
pub(super) fn bound_lookups(engines: &[Arc<Engine>]) -> Range<usize> {
    let repeats = |engine: &Arc<Engine>| engine.with_alternatives().any(|it| it.several);
    let first = engines.iter().position(repeats).map_or(engines.len(), |at| at + 1);
    first..engines.iter().rposition(|it| it.setup.rejects()).map_or(0, |at| at + 1)
}

/// Minting regroups rows, which would part the matches of one.
pub(super) fn check(engines: &[Arc<Engine>]) -> Result<()> {
    if bound_lookups(engines).any(|at| engines[at].mint.is_some()) {
        return Err(Error::usage(
            "after --on-duplicate all, a row's matches are rejected together, which --mint cannot \
             wait for; put the lookup that mints before that one, or after all that reject",
        ));
    }
    Ok(())
}

/// By input position: the first lookup that rejects any of the row's matches.
type Rejected = BTreeMap<u64, (usize, Reject)>;

fn without(rejected: &Rejected, batch: Batch, emit: Emit<'_, Item<Batch>>) -> Result<()> {
    let stays = |&row: &u32| !rejected.contains_key(&batch.position(row as usize));
    let rows: Vec<_> = (0..batch.len() as u32).filter(stays).collect();
    match rows.len() {
        0 => Ok(()),
        all if all == batch.len() => emit(Item::Rows(batch)),
        _ => emit(Item::Rows(batch.take(&rows)?)),
    }
}

impl Pipeline {
    /// As [`Self::look_up`], but holds the output until the rejects are known. Output that is too
    /// large to hold is made a second time.
    pub(super) fn look_up_together(
        &self,
        (engines, counted): (&Engines, &mut [Counted]),
        swept: Option<&SweptRows>,
        lookups: Range<usize>,
        batch: Batch,
        emit: Emit<'_, Item<Batch>>,
    ) -> Result<()> {
        let bound = bound_lookups(engines);
        if bound.is_empty() || !lookups.contains(&bound.start) {
            return self.look_up((engines, counted), swept, lookups, batch, emit);
        }
        let (mut held, mut held_bytes) = (Vec::new(), 0);
        let (mut rejected, mut count) = (Rejected::new(), 0);
        let mut hold = |item: Item<Batch>| -> Result<()> {
            match item {
                Item::Rows(rows) => {
                    held_bytes += rows.memory_bytes();
                    held.push(rows);
                    if held_bytes > self.siblings_bytes {
                        held.clear();
                    }
                }
                Item::Rejects(lookup, rejects) => {
                    count += rejects.len();
                    for reject in rejects {
                        if rejected.get(&reject.position).is_none_or(|(first, _)| lookup < *first) {
                            rejected.insert(reject.position, (lookup, reject));
                        }
                    }
                }
                Item::Input(_) | Item::End(_) => {}
            }
            Ok(())
        };
        let mut outcome =
            self.look_up((engines, counted), swept, lookups.clone(), batch.clone(), &mut hold);
        self.repeated_rejects.fetch_add((count - rejected.len()) as u64, Ordering::Relaxed);
        held.into_iter().try_for_each(|rows| without(&rejected, rows, emit))?;
        if held_bytes > self.siblings_bytes {
            let mut pass = |item: Item<Batch>| match item {
                Item::Rows(rows) => without(&rejected, rows, emit),
                // A database may have lost a row since the first time.
                Item::Rejects(lookup, rejects) => {
                    for reject in rejects {
                        rejected.entry(reject.position).or_insert((lookup, reject));
                    }
                    Ok(())
                }
                other => emit(other),
            };
            let mut uncounted = vec![Counted::default(); engines.len()];
            let again = self.look_up((engines, &mut uncounted), swept, lookups, batch, &mut pass);
            outcome = outcome.and(again);
        }
        let mut by_lookup = BTreeMap::<usize, Vec<Reject>>::new();
        for (lookup, reject) in rejected.into_values() {
            by_lookup.entry(lookup).or_default().push(reject);
        }
        by_lookup.into_iter().try_for_each(|(lookup, all)| emit(Item::Rejects(lookup, all)))?;
        outcome
    }
}
