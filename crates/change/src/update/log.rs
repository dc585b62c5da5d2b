//! A log of changes, in which a plain key may come many times: the last, or the best version, counts.

use fileset_build::{Duplicate, Error, Rules, Scatter};
use fileset_common::{Result, parallel};
use fileset_format::{Damage, OnDuplicate, Row, Shape, hash_key};
use fileset_keys::rank_class_code;
use fileset_lookup::View;

use super::patch::STORED;
use super::tally::Tally;
use crate::load::Loading;

/// The staged position of a key of `--delete`, which comes before the log and forgets any version.
pub(super) const BEFORE_LOG: u64 = 0;

/// Between a position in the source and a staged one, which is never [`BEFORE_LOG`].
///
/// A group's changes are sorted backward, so that its last deletion shows before the rows that it
/// removes, and none of them need be held.
#[derive(Clone, Copy)]
pub(crate) struct LogOrder(pub(crate) Shape);

impl LogOrder {
    pub(crate) fn staged(self, position: u64) -> u64 {
        if self.0 == Shape::Group { STORED - 1 - position } else { position + 1 }
    }

    pub(super) fn in_source(self, staged: u64) -> u64 {
        if self.0 == Shape::Group { STORED - 1 - staged } else { staged.saturating_sub(1) }
    }
}

/// Whether a key has one row, and remembers its version even when it is deleted.
pub(crate) fn is_versioned(view: &View) -> bool {
    view.shape() == Shape::Single
        && matches!(view.definition().on_duplicate, OnDuplicate::Best { .. })
}

/// The newest slot of a key that has one row at most, which may be a tombstone.
pub(crate) fn newest_slot<'a>(fileset: &'a View, key: &[u8]) -> Result<Option<Row<'a>>, Damage> {
    let hash = hash_key(key);
    for partition in fileset.layers().iter().rev().map(|layer| layer.partition_for(hash)) {
        if !partition.surely_lacks(hash)
            && let Some(run) = partition.find(key, hash)?
        {
            return run.row(0).map(Some);
        }
    }
    Ok(None)
}

/// Whether a change at `position` ranks below what its key has. An equal rank does not, nor any
/// change to a fileset without `min` or `max`.
pub(super) fn loses(
    rules: &Rules,
    (change, position): (&Row<'_>, u64),
    held: &Row<'_>,
) -> Result<bool, Error> {
    let (old, new) = (held.rank()?, change.rank()?);
    if rank_class_code(old).zip(rank_class_code(new)).is_some_and(|(old, new)| old != new) {
        let (positions, key) = ([STORED, position], change.key()?.into());
        return Err(Error::Incomparable(Duplicate { positions, key }));
    }
    Ok(rules.prefer((new, 0), (old, 0)).is_lt())
}

/// Applies a loose row or tombstone to the one that its key has, which is empty if there is none.
/// Returns false if it loses. A deletion with no version takes that of the row that it deletes.
pub(crate) fn supersede(
    rules: &Rules,
    held: &mut Vec<u8>,
    (change, position): (&[u8], u64),
) -> Result<bool, Error> {
    let (codec, new) = (&rules.codec, rules.codec.row(change));
    if !held.is_empty() {
        if new.is_tombstone() && new.rank()?.is_empty() {
            let mut tombstone = Vec::new();
            codec.write_tombstone(new.key()?, codec.row(held).rank()?, &mut tombstone);
            *held = tombstone;
            return Ok(true);
        } else if loses(rules, (&new, position), &codec.row(held))? {
            return Ok(false);
        }
    }
    change.clone_into(held);
    Ok(true)
}

/// Goes through the changes of one key after another, and stages what is left of them.
struct Settler<'a> {
    current: &'a View,
    rules: &'a Rules,
    scatter: Scatter<'a>,
    tally: Tally,
    /// The key in hand, if there is one.
    key: Option<Vec<u8>>,
    /// For a key of one row: its slot, and what it has by now.
    stored: Option<Row<'a>>,
    held: Vec<u8>,
    /// For a group: whether its last deletion has been passed.
    is_cut_off: bool,
}

impl Settler<'_> {
    fn push(&mut self, bytes: &[u8], position: u64) -> Result<(), Error> {
        let (codec, is_group) = (&self.rules.codec, self.current.shape() == Shape::Group);
        let (row, key) = (codec.row(bytes), codec.row(bytes).key()?);
        if self.key.as_deref() != Some(key) {
            self.end_key()?;
            (self.key, self.is_cut_off) = (Some(key.to_vec()), false);
            if !is_group {
                self.stored = newest_slot(self.current, key)?;
                self.stored.map_or(Ok(()), |stored| codec.loosen(&stored, &mut self.held))?;
            }
        }
        if is_group {
            // Staged beside rows, a tombstone gives way to them.
            if !self.is_cut_off {
                let at =
                    if row.is_tombstone() { 0 } else { LogOrder(Shape::Group).in_source(position) };
                self.scatter.push(hash_key(key), at, bytes)?;
            }
            self.is_cut_off |= row.is_tombstone() && position != BEFORE_LOG;
        } else if position == BEFORE_LOG {
            bytes.clone_into(&mut self.held);
        } else if !supersede(self.rules, &mut self.held, (bytes, position))? {
            self.tally.rows_losing += 1;
        }
        Ok(())
    }

    fn end_key(&mut self) -> Result<(), Error> {
        let Some(key) = self.key.take().filter(|_| !self.held.is_empty()) else { return Ok(()) };
        let (codec, stored) = (&self.rules.codec, self.stored.take());
        let new = codec.row(&self.held);
        let (had_row, has_row) = (stored.is_some_and(|it| !it.is_tombstone()), !new.is_tombstone());
        let is_same = match stored {
            _ if had_row != has_row => false,
            Some(stored) if has_row => codec.same_row(&stored, &new)?,
            _ => stored.map_or(Ok(&[][..]), |it| it.rank())? == new.rank()?,
        };
        if !is_same {
            self.tally.count_key(had_row, has_row);
            self.tally.rows_added += u64::from(has_row);
            self.tally.rows_removed += u64::from(had_row);
            self.scatter.push(hash_key(&key), 0, &self.held)?;
        }
        self.held.clear();
        Ok(())
    }
}

/// What a log comes to. Keys of one row have been set against the stored ones and counted, and groups
/// have not.
pub(super) fn settle(
    current: &View,
    log: &Loading,
    explained: &(dyn Fn(Error) -> fileset_common::Error + Sync),
) -> Result<(Loading, Tally)> {
    let (staged, rules) = (log.staging.finish(false)?, log.staging.rules());
    let settled = log.sequel();
    let settle_partition = |partition| {
        let (key, stored, held, tally) = Default::default();
        let scatter = settled.staging.scatter();
        let mut settler =
            Settler { current, rules, scatter, tally, key, stored, held, is_cut_off: false };
        let progress = |_| log.monitor.advance(0).is_ok();
        staged.each_row(partition, progress, |bytes, position| settler.push(bytes, position))?;
        settler.end_key().map(|()| settler.tally)
    };
    let tallies = parallel::each(1 << staged.plan.bits, log.budget.threads, |partition| {
        settle_partition(partition).map_err(explained)
    });
    let mut sum = Tally::default();
    tallies?.into_iter().for_each(|tally| sum.add(tally));
    Ok((settled, sum))
}
