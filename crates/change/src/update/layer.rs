//! Sets staged changes against the stored rows, and writes those that change anything as a layer.

use std::sync::Mutex;

use fileset_build::{Change, Error as BuildError};
use fileset_common::Result;
use fileset_common::parallel::{self, lock};
use fileset_format::{OnDuplicate, Shape, partition_of};
use fileset_lookup::View;

use super::log::{self, LogOrder};
use super::patch::{KeyPatch, STORED, Staged, Stretches, WHOLE_KEY};
use super::tally::Tally;
use crate::load::{Destination, Loading, Place, Written, explain_within};

/// `place` describes a position in the source. The changes of a log apply in its order.
pub(super) fn write(
    current: &View,
    (changes, log): (&Loading, Option<LogOrder>),
    destination: Destination<'_>,
    place: Place<'_>,
) -> Result<(Written, Tally)> {
    let place = |at| match at {
        STORED => "a row of the fileset".into(),
        _ => place(log.map_or(at, |log| log.in_source(at))),
    };
    if current.shape() == Shape::Ordered {
        let (patches, tally) = patches(current, changes, log.is_some())?;
        let written = patches.write_over(current, destination, None, &place)?;
        let rows_added = tally.rows_added - written.duplicates.rows_dropped;
        return Ok((written, Tally { rows_added, ..tally }));
    }
    let explained = |error| explain_within(error, current, &place);
    let settled = log.map(|_| log::settle(current, changes, &explained)).transpose()?;
    let changes = match &settled {
        Some((settled, tally)) if current.shape() == Shape::Single => {
            return Ok((settled.write_over(current, destination, None, &place)?, *tally));
        }
        Some((groups, _)) => groups,
        None => changes,
    };
    /// Threads write different ranges of hashes, so they seldom share one of these.
    const TALLY_BITS: u32 = 8;
    let tallies: Vec<Mutex<Tally>> = (0..1 << TALLY_BITS).map(|_| Mutex::default()).collect();
    let screen = |change: Change<'_>| {
        screen(current, changes, change, &mut lock(&tallies[partition_of(change.hash, TALLY_BITS)]))
    };
    let (written, mut sum) =
        (changes.write_over(current, destination, Some(&screen), &place)?, Tally::default());
    tallies.iter().for_each(|tally| sum.add(*lock(tally)));
    Ok((written, sum))
}

/// Whether a change to a plain key is to be written: not if it changes nothing, or loses.
fn screen(
    current: &View,
    changes: &Loading,
    change: Change<'_>,
    tally: &mut Tally,
) -> Result<bool, BuildError> {
    let (stored, rules) =
        (current.index().find(change.key, change.hash, 0)?, changes.staging.rules());
    // A deleted key may have left its version behind.
    let slot = match (stored, current.definition().on_duplicate) {
        (None, OnDuplicate::Best { .. }) => log::newest_slot(current, change.key)?,
        _ => stored.map(|stored| stored.first),
    };
    if let Some((slot, row)) = slot.zip(change.row) {
        if stored.is_some() && rules.codec.same_row(&slot, &row)? {
            return Ok(false);
        }
        if !change.is_deleted_first && log::loses(rules, (&row, change.position), &slot)? {
            tally.rows_losing += 1;
            return Ok(false);
        }
    }
    tally.count_key(stored.is_some(), change.rows > 0);
    tally.rows_added += change.rows;
    tally.rows_removed += stored.map_or(0, |stored| stored.count as u64);
    let forgets_version = slot.map_or(Ok(false), |slot| slot.rank().map(|it| !it.is_empty()))?;
    Ok(stored.is_some() || change.rows > 0 || forgets_version)
}

/// Goes through the changes in order of key and start, and stages the stretches that they alter.
fn patches(current: &View, changes: &Loading, is_log: bool) -> Result<(Loading, Tally)> {
    let (staged, rules) = (changes.staging.finish(false)?, changes.staging.rules());
    let patches = changes.sequel();
    let patch_partition = |partition| {
        let (mut scatter, mut sum) = (Some(patches.staging.scatter()), Tally::default());
        let (mut patch, mut waiting, mut waiting_bytes) =
            (None::<KeyPatch<'_>>, Vec::<Staged>::new(), 0);
        let progress = |_| changes.monitor.advance(0).is_ok();
        staged.each_row(partition, progress, |bytes, position| {
            let row = rules.codec.row(bytes);
            let is_same_key =
                patch.as_ref().is_some_and(|patch| row.has_key(patch.key()) == Ok(true));
            if !is_same_key
                || waiting
                    .last()
                    .is_some_and(|last| rules.codec.row(&last.bytes).from() != row.from())
            {
                patch.as_mut().map_or(Ok(()), |patch| patch.apply(&waiting, is_log))?;
                waiting.clear();
                waiting_bytes = 0;
            }
            if let Some(done) = patch.take_if(|_| !is_same_key) {
                scatter = Some(done.finish(&mut sum)?);
            }
            if let Some(scatter) = scatter.take() {
                patch = Some(KeyPatch::new(Stretches::new(current, row.key()?, scatter)?, rules));
            }
            if let Some(patch) = patch.as_mut().filter(|_| row.order() == WHOLE_KEY) {
                return Ok(patch.wipe()?);
            }
            waiting.push(Staged { bytes: bytes.to_vec(), position });
            waiting_bytes += 2 * bytes.len() + 256;
            if waiting_bytes > changes.budget.overlap_bytes {
                Err(BuildError::Overlapping)
            } else {
                Ok(())
            }
        })?;
        if let Some(mut patch) = patch {
            patch.apply(&waiting, is_log)?;
            patch.finish(&mut sum)?;
        }
        Ok(sum)
    };
    let mut sum = Tally::default();
    let tallies = parallel::each(1 << staged.plan.bits, changes.budget.threads, |partition| {
        patch_partition(partition).map_err(|error| current.uncopied(error))
    });
    tallies?.into_iter().for_each(|tally| sum.add(tally));
    Ok((patches, sum))
}
