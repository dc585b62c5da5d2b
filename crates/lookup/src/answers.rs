//! From a slice of input rows to the fileset's row for each.

use std::ops::Range;

use arrow_array::ArrayRef;
use fileset_common::Result;
use fileset_format::{Damage, Entry, Matching, Row, Shape, hash_key};
use fileset_keys::{KeyState, Keys, Point, address_points};
use fileset_probe::{Prober, Search, Wanted, run_searches};
use fileset_tables::Batch;
use fileset_values::BadValue;

use crate::binding::Binding;
use crate::database::Fetched;
use crate::engine::Engine;
use crate::outcome::Outcome;

/// The keys and points of a slice. The buffers serve slice after slice.
#[derive(Default)]
pub(crate) struct Asked {
    pub(crate) columns: Vec<ArrayRef>,
    pub(crate) keys: Keys,
    pub(crate) points: Vec<Option<Point>>,
    pub(crate) point_faults: Vec<BadValue>,
    /// `Miss` for each row that is to be looked up.
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) wanted: Vec<Wanted>,
}

impl Asked {
    pub(crate) fn read(
        &mut self,
        engine: &Engine,
        binding: &Binding,
        batch: &Batch,
        slice: Range<usize>,
    ) {
        // Slicing the whole batch would cost as much as it has columns, for every lookup.
        let sliced = |column: usize| batch.columns().column(column).slice(slice.start, slice.len());
        let Self { columns, keys, points, point_faults, outcomes, wanted } = self;
        outcomes.clear();
        outcomes.resize(slice.len(), Outcome::Miss);
        binding
            .conditions
            .iter()
            .for_each(|condition| condition.apply(sliced(condition.column), keys, outcomes));
        *columns = binding.keys.iter().map(|&column| sliced(column)).collect();
        engine.fileset.key_encoder().encode(columns, slice.len(), keys);
        points.clear();
        point_faults.clear();
        if let Some((encoder, column)) = engine.fileset.point_encoder().zip(binding.at) {
            encoder.probes(&sliced(column), points, point_faults);
        } else if let Some(part) = engine.fileset.definition().network_part() {
            address_points(&columns[part], points, point_faults);
        }
        wanted.clear();
        if keys.all_keys() && binding.conditions.is_empty() && points.iter().all(Option::is_some) {
            let want = |(row, key): (usize, &[u8])| Wanted { hash: hash_key(key), row };
            match keys.fixed_width() {
                // With the size known, the hash has no branch.
                Some((8, bytes)) => wanted.extend(
                    bytes.as_chunks::<8>().0.iter().map(|key| &key[..]).enumerate().map(want),
                ),
                _ => wanted.extend((0..keys.len()).map(|row| want((row, keys.get(row))))),
            }
            return;
        }
        let mut faulty_points = point_faults.iter().map(|fault| fault.row).peekable();
        for (row, outcome) in outcomes.iter_mut().enumerate() {
            let (state, faulty_point) = (keys.state(row), faulty_points.next_if_eq(&row).is_some());
            if *outcome == Outcome::Skipped {
                continue;
            } else if state == KeyState::Unreadable || faulty_point {
                *outcome = Outcome::Unreadable;
            } else if state == KeyState::Null || points.get(row) == Some(&None) {
                *outcome = Outcome::NullKey;
            } else if state == KeyState::Key {
                wanted.push(Wanted { hash: hash_key(keys.get(row)), row });
            }
        }
    }
}

/// For each row of a slice, what it found.
#[derive(Default)]
pub(crate) struct Answers<'a> {
    pub(crate) outcomes: Vec<Outcome>,
    /// The first row that matches; else the defaults, or for a skipped row nulls.
    pub(crate) firsts: Vec<Row<'a>>,
    entries: Vec<Option<Entry<'a>>>,
    searches: Vec<Option<Search<'a>>>,
}

impl<'a> Answers<'a> {
    pub(crate) fn find(
        &mut self,
        engine: &'a Engine,
        asked: &mut Asked,
        prober: &mut Prober<'a>,
    ) -> Result<()> {
        self.outcomes.clone_from(&asked.outcomes);
        let Asked { keys, points, wanted, .. } = asked;
        let found = match engine.fileset.shape() {
            Shape::Ordered => prober.search(keys, points, wanted, &mut self.searches),
            _ => prober.find(keys, wanted, &mut self.entries),
        };
        found
            .and_then(|()| self.choose_firsts(engine))
            .map_err(|damage| engine.fileset.damaged(damage))
    }

    fn choose_firsts(&mut self, engine: &'a Engine) -> Result<(), Damage> {
        let (miss, null) = (engine.miss_row(), engine.fileset.codec().null_row());
        self.firsts.clear();
        self.firsts.extend(
            self.outcomes.iter().map(|&it| if it == Outcome::Skipped { null } else { miss }),
        );
        let answers = self.firsts.iter_mut().zip(&mut self.outcomes);
        let shape = engine.fileset.shape();
        if shape != Shape::Ordered {
            for (entry, (first, outcome)) in self.entries.iter().zip(answers) {
                if let Some(entry) = entry {
                    (*first, *outcome) = (entry.checked_first_row(shape)?, Outcome::Hit);
                }
            }
            return Ok(());
        }
        const ROWS_AHEAD: usize = 16;
        for (row, (search, (first, outcome))) in self.searches.iter().zip(answers).enumerate() {
            if let Some(Some(ahead)) = self.searches.get(row + ROWS_AHEAD) {
                ahead.prefetch_row();
            }
            if let Some(search) = search
                && let Some((row, _)) = first_covering(engine, search)?
            {
                (*first, *outcome) = (row, Outcome::Hit);
            }
        }
        Ok(())
    }

    /// The rows to ask the database about: the misses, and as-of points past the latest stored row.
    pub(crate) fn doubtful(&self, engine: &Engine, asked: &Asked) -> Vec<u32> {
        let as_of = matches!(engine.fileset.definition().matching, Matching::AsOf(_));
        let is_doubtful = |row: &usize| match self.outcomes[*row] {
            Outcome::Miss => asked.keys.state(*row) == KeyState::Key,
            Outcome::Hit => {
                as_of && self.searches[*row].is_some_and(|search| search.is_past_last_start())
            }
            _ => false,
        };
        (0..self.outcomes.len()).filter(is_doubtful).map(|row| row as u32).collect()
    }

    pub(crate) fn add_fetched(
        &mut self,
        engine: &Engine,
        asked: &Asked,
        doubtful: &[u32],
        fetched: &'a [Option<Fetched>],
    ) -> Result<()> {
        for (&row, fetched) in doubtful.iter().zip(fetched) {
            if let Some(fetched) = fetched {
                let added =
                    self.add(engine, row as usize, fetched.entry(), asked.points.get(row as usize));
                added.map_err(|damage| engine.fileset.damaged(damage))?;
            }
        }
        Ok(())
    }

    fn add(
        &mut self,
        engine: &Engine,
        row: usize,
        entry: Entry<'a>,
        point: Option<&Option<Point>>,
    ) -> Result<(), Damage> {
        let Some(&Some(point)) = point else {
            self.firsts[row] = entry.first_row(engine.fileset.shape())?;
            (self.entries[row], self.outcomes[row]) = (Some(entry), Outcome::DatabaseHit);
            return Ok(());
        };
        let mut searched = [Some(Search::new(entry, point)?)];
        run_searches(&mut searched);
        let covering = |search: &Option<Search<'a>>| {
            search.as_ref().map_or(Ok(None), |it| first_covering(engine, it))
        };
        let stored_start = covering(&self.searches[row])?.map(|(_, start)| start);
        // The database replaces an as-of hit only with a later row.
        if let Some((first, _)) =
            covering(&searched[0])?.filter(|(_, start)| Some(*start) > stored_start)
        {
            (self.firsts[row], self.searches[row], self.outcomes[row]) =
                (first, searched[0], Outcome::DatabaseHit);
        }
        Ok(())
    }

    /// Gives `take` a row's first match, or with `all`, which is only for a hit, every match.
    #[inline(always)]
    pub(crate) fn each(
        &self,
        engine: &Engine,
        row: usize,
        all: bool,
        mut take: impl FnMut(Row<'a>) -> Result<()>,
    ) -> Result<()> {
        let damaged = |damage| engine.fileset.damaged(damage);
        if all && let Some(Some(search)) = self.searches.get(row) {
            let mut covering = search.rows(true).map_err(damaged)?;
            return covering.try_for_each(|found| take(found.map_err(damaged)?.0));
        }
        let first = self.firsts[row];
        take(first)?;
        if all && let Some(entry) = self.entries[row] {
            for found in entry.rows_after(&first, Shape::Group).map_err(damaged)? {
                take(found.map_err(damaged)?)?;
            }
        }
        Ok(())
    }
}

#[inline(always)]
fn first_covering<'a>(
    engine: &Engine,
    search: &Search<'a>,
) -> Result<Option<(Row<'a>, Point)>, Damage> {
    let first = search.first_row(engine.several)?;
    Ok(first.filter(|(_, start)| engine.is_recent(*start, search.point())))
}
