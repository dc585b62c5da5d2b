//! Updates to ranges, as-of rows and networks, where a key keeps the rows that are not named.
//!
//! A layer holds whole keys, so each changed key is written again with its surviving rows. The
//! changes themselves are held in memory.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use arrow_array::RecordBatch;
use fileset_common::Result;
use fileset_common::parallel::lock;
use fileset_format::{Annex, Shape, hash_key, write_tombstone};
use fileset_keys::Point;
use fileset_lookup::View;
use fileset_lookup::rows::{Fault, RowCounts, RowMaker};
use fileset_tables::Batch;

use crate::load::Loading;

#[derive(Default)]
struct KeyChanges {
    delete_all: bool,
    deleted: Vec<Annex<'static>>,
    /// Rows with their annexes, by position in the source.
    upserted: BTreeMap<u64, Vec<u8>>,
}

#[derive(Default)]
pub(crate) struct OrderedChanges(Mutex<HashMap<Vec<u8>, KeyChanges>>);

impl OrderedChanges {
    fn change(&self, key: &[u8], change: impl FnOnce(&mut KeyChanges)) {
        change(lock(&self.0).entry(key.to_vec()).or_default());
    }

    pub(crate) fn delete_key(&self, key: &[u8]) {
        self.change(key, |changes| changes.delete_all = true);
    }

    pub(crate) fn delete_rows(
        &self,
        maker: &RowMaker,
        converted: &RecordBatch,
    ) -> Result<RowCounts, Fault> {
        maker.each_row(converted, |_, key, _, annex| {
            let annex = annex.map(|annex| Annex { rank: &[], span: annex.span });
            self.change(key, |changes| changes.deleted.extend(annex));
            Ok(())
        })
    }

    pub(crate) fn upsert(&self, maker: &RowMaker, batch: &Batch) -> Result<RowCounts, Fault> {
        maker.each_row(&maker.convert(batch.columns())?, |row, key, bytes, annex| {
            let mut whole = bytes.to_vec();
            annex.inspect(|annex| annex.write(&mut whole));
            self.change(key, |changes| drop(changes.upserted.insert(batch.position(row), whole)));
            Ok(())
        })
    }

    /// Adds every changed key to the new layer. Returns where in the source each new row's position came from.
    pub(crate) fn add_to(&self, current: &View, loading: &Loading) -> Result<HashMap<u64, u64>> {
        let damaged = |damage| current.damaged(damage);
        let identity =
            |row: &[u8]| Annex::split(row).map(|(_, annex)| current.identity(annex.span));
        let (mut scatter, mut sources, mut position) =
            (loading.staging.scatter(), HashMap::new(), 0);
        for (key, mut changes) in lock(&self.0).drain() {
            let hash = hash_key(&key);
            let mut push = |row: &[u8], source: Option<u64>| {
                position += 1;
                sources.extend(source.map(|source| (position, source)));
                scatter.push(hash, position, row, None)
            };
            // For each start that is named, the new rows that take the place of the old.
            let mut replacements: HashMap<(Point, Point), Vec<u64>> = changes
                .deleted
                .iter()
                .map(|annex| (current.identity(annex.span), vec![]))
                .collect();
            for (&source, row) in &changes.upserted {
                replacements.entry(identity(row).map_err(damaged)?).or_default().push(source);
            }
            let old = fileset_probe::find(current.layers(), Shape::Ordered, &key, hash)
                .map_err(damaged)?;
            let old = old.filter(|_| !changes.delete_all).map(|entry| entry.rows(Shape::Ordered));
            let old = old.transpose().map_err(damaged)?.into_iter().flatten();
            let old = old.map(|row| row.and_then(|row| Ok((identity(row.as_bytes())?, row))));
            let old = old.collect::<Result<Vec<_>, _>>().map_err(damaged)?;
            let is_named = old.iter().any(|(start, _)| replacements.contains_key(start));
            if !is_named && !changes.delete_all && changes.upserted.is_empty() {
                continue;
            }
            for (start, row) in old {
                let row = row.as_bytes();
                let Some(new) = replacements.get_mut(&start) else {
                    push(row, None)?;
                    continue;
                };
                for source in new.drain(..) {
                    push(&changes.upserted.remove(&source).unwrap_or_default(), Some(source))?;
                }
            }
            changes.upserted.iter().try_for_each(|(&source, row)| push(row, Some(source)))?;
            // Counts only if no row is left.
            let mut tombstone = Vec::new();
            write_tombstone(&mut tombstone, &key);
            push(&tombstone, None)?;
        }
        Ok(sources)
    }
}
