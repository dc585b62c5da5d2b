//! A decoded copy of a reference that is small beside its input. Each row is then checked and
//! decoded once, and not once for every input row that finds it.

mod directory;
mod intervals;

use std::hint::select_unpredictable;
use std::sync::{Arc, Mutex};

use fileset_common::parallel::lock;
use fileset_format::{Gather, GatherError, Matcher, Picker, Row, Shape, hash_key};
use fileset_keys::{KeyState, Keys, same_key};
use fileset_probe::each_key;

use self::directory::Directory;
use self::intervals::{Intervals, Spans};
use crate::answers::Asked;
use crate::engine::Engine;
use crate::outcome::Outcome;
use crate::view::View;

enum Finder {
    Keys(Directory),
    /// For ranges or networks that all have one key.
    Points(Vec<u8>, Intervals),
}

pub(crate) struct Decoded {
    finder: Finder,
    /// The reference's rows, then that of a miss, then that of a skipped row.
    pub(crate) picker: Picker,
    miss: u32,
}

/// Decides, for one run, when a copy is made.
#[derive(Default)]
pub(crate) struct Decoding {
    /// What the copy may take, while it is made.
    pub(crate) limit_bytes: usize,
    progress: Mutex<Option<Progress>>,
}

struct Progress {
    fileset: View,
    /// The lookups that are still to go by before a copy is made. `None` once that has been tried.
    wait: Option<u64>,
    copy: Option<Arc<Decoded>>,
}

impl Decoding {
    pub(crate) fn has_copy(&self) -> bool {
        lock(&self.progress).as_ref().is_some_and(|progress| progress.copy.is_some())
    }

    /// The copy for a batch of so many rows, if there is one. While one thread makes it, the others
    /// go on without.
    pub(crate) fn for_batch(&self, engine: &Engine, rows: usize) -> Option<Arc<Decoded>> {
        let is_current = |it: &&mut Progress| it.fileset.is_same(&engine.fileset);
        {
            let mut progress = lock(&self.progress);
            let Progress { wait, copy, .. } = match progress.as_mut().filter(is_current) {
                Some(current) => current,
                None => {
                    let (fileset, wait) = (engine.fileset.clone(), self.break_even(engine));
                    progress.insert(Progress { fileset, wait, copy: None })
                }
            };
            let Some(left) = *wait else { return copy.clone() };
            *wait = left.checked_sub(rows as u64);
            if wait.is_some() {
                return None;
            }
        }
        // Damage is left for the lookup that meets it to report.
        let copy = Decoded::new(engine).ok().flatten().map(Arc::new);
        lock(&self.progress).as_mut().filter(is_current)?.copy.clone_from(&copy);
        copy
    }

    /// After so many lookups, a copy would have saved what it costs. `None` if there can be none.
    fn break_even(&self, engine: &Engine) -> Option<u64> {
        /// Past the processor's caches, one slot is fetched sooner than a value of each column.
        const MOST_BYTES: usize = 64 << 20;
        /// For a key or an interval, and its share of what finds it.
        const FINDER_BYTES: usize = 24;
        let Engine { fileset, setup, .. } = engine;
        let is_plain = fileset.is_direct()
            && !(engine.several || engine.has_tolerance())
            && (engine.database.is_none() && engine.mint.is_none() && engine.otherwise.is_empty())
            && setup.paging.is_none()
            && engine.fields.iter().all(|field| Picker::holds(field.data_type()));
        let row_bytes =
            fileset.widest_row_bytes(&engine.columns) + fileset.longest_key() + FINDER_BYTES;
        let bytes = (fileset.rows() as usize).saturating_mul(row_bytes);
        // The columns are gathered, and then laid out again.
        let fits = bytes <= MOST_BYTES.min(self.limit_bytes / 2);
        match fileset.layers() {
            _ if !(is_plain && fits) => None,
            _ if fileset.shape() == Shape::Single => Some(2 * fileset.rows()),
            // A search in the mapping costs several times what decoding a row does.
            [_] if fileset.manifest().keys == 1 => Some(fileset.rows() / 8),
            _ => None,
        }
    }
}

/// Gathers rows a block at a time, while they are still in cache.
struct Collector<'a> {
    gather: Gather<'a>,
    block: Vec<Row<'a>>,
    count: u32,
}

impl<'a> Collector<'a> {
    #[inline(always)]
    fn push(&mut self, row: Row<'a>) -> Result<(), GatherError> {
        if self.block.len() == Gather::BLOCK_ROWS {
            self.gather.append(&self.block)?;
            self.block.clear();
        }
        self.block.push(row);
        self.count += 1;
        Ok(())
    }
}

impl Decoded {
    fn new(engine: &Engine) -> Result<Option<Self>, GatherError> {
        let (fileset, rows) = (&engine.fileset, engine.fileset.rows() as usize);
        let gather = Gather::new(fileset.codec(), &engine.columns, rows + 2);
        let mut collector = Collector { gather, block: Vec::new(), count: 0 };
        let finder = match fileset.shape() {
            Shape::Ordered => Self::intervals(fileset, &mut collector)?,
            _ => Some(Self::keys(fileset, &mut collector)?),
        };
        let miss = collector.count;
        collector.push(engine.miss_row())?;
        collector.push(fileset.codec().null_row())?;
        collector.gather.append(&collector.block)?;
        let columns = engine.finish(&mut collector.gather).ok();
        let picker = columns.and_then(|columns| Picker::new(&columns, collector.count as usize));
        Ok(finder.zip(picker).map(|(finder, picker)| Self { finder, picker, miss }))
    }

    fn keys<'a>(fileset: &'a View, rows: &mut Collector<'a>) -> Result<Finder, GatherError> {
        let mut keys = Keys::default();
        each_key(fileset.layers(), &(0..=u64::MAX), |_, row| match row.is_tombstone() {
            true => Ok(()),
            false => {
                keys.push(row.key()?);
                rows.push(row)
            }
        })?;
        Ok(Finder::Keys(Directory::new(keys)))
    }

    fn intervals<'a>(
        fileset: &'a View,
        rows: &mut Collector<'a>,
    ) -> Result<Option<Finder>, GatherError> {
        let mut keys = Vec::new();
        each_key(fileset.layers(), &(0..=u64::MAX), |_, row| row.key().map(|key| keys.push(key)))?;
        let ([key], [layer]) = (&keys[..], fileset.layers()) else { return Ok(None) };
        let mut spans = Spans::with_capacity(fileset.rows() as usize);
        let matcher = Matcher::new(layer.layout());
        for partition in &layer.partitions {
            let Some(run) = partition.find(key, hash_key(key))? else { continue };
            for index in 0..run.count {
                let row = run.row(index)?;
                if let Some(span) = matcher.interval(&row) {
                    spans.push(span);
                    rows.push(row)?;
                }
            }
        }
        Ok(Intervals::new(spans).map(|intervals| Finder::Points(key.to_vec(), intervals)))
    }

    /// Gives each row of a slice the number of its row in the copy, and marks the hits.
    pub(crate) fn find(&self, asked: &Asked, outcomes: &mut [Outcome], picks: &mut Vec<u32>) {
        picks.clear();
        match &self.finder {
            Finder::Keys(directory) => directory.find(&asked.keys, picks),
            Finder::Points(key, intervals) => {
                intervals.find(&asked.points, picks);
                let others = picks.iter_mut().enumerate().take_while(|_| !key.is_empty());
                let others = others.filter(|(row, _)| !same_key(asked.keys.get(*row), key));
                others.for_each(|(_, pick)| *pick = self.miss);
            }
        }
        if !asked.keys.all_keys() {
            let states = (0..).map(|row| asked.keys.state(row));
            let keyless = picks.iter_mut().zip(states).filter(|(_, state)| *state != KeyState::Key);
            keyless.for_each(|(pick, _)| *pick = self.miss);
        }
        let miss = self.miss;
        for (pick, outcome) in picks.iter_mut().zip(outcomes) {
            let is_hit = (*outcome == Outcome::Miss) & (*pick != miss);
            *pick =
                select_unpredictable(is_hit, *pick, miss) + u32::from(*outcome == Outcome::Skipped);
            *outcome = select_unpredictable(is_hit, Outcome::Hit, *outcome);
        }
    }
}
