//! From a slice of input rows to the fileset's row for each.

use std::ops::Range;

use arrow_array::ArrayRef;
use fileset_common::Result;
use fileset_format::{Damage, Matches, Matching, hash_key};
use fileset_keys::{KeyState, Keys, Point, address_points};
use fileset_probe::{Prober, Questions, SweptRows, Wanted};
use fileset_values::BadValue;

use crate::attempt::Inputs;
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
    /// Fills `wanted` too, if `hashes` are needed.
    pub(crate) fn read(
        &mut self,
        engine: &Engine,
        binding: &Binding,
        inputs: &Inputs<'_>,
        (slice, hashes): (Range<usize>, bool),
    ) {
        // Slicing the whole batch would cost as much as it has columns, for every lookup.
        let sliced = |column: usize| inputs.slice(column, &slice);
        let Self { columns, keys, points, point_faults, outcomes, wanted } = self;
        outcomes.clear();
        outcomes.resize(slice.len(), Outcome::Miss);
        for condition in &binding.conditions {
            let tested = outcomes.iter_mut().zip(condition.holds(sliced(condition.column), keys));
            tested.filter(|(_, holds)| !holds).for_each(|(it, _)| *it = Outcome::Skipped);
        }
        *columns = binding.keys.iter().map(|&column| sliced(column)).collect();
        points.clear();
        point_faults.clear();
        let mut are_ipv4 = false;
        if let Some((encoder, column)) = engine.fileset.point_encoder().zip(binding.at) {
            encoder.probes(&sliced(column), points, point_faults);
        } else if let Some(part) = engine.fileset.definition().network_part() {
            are_ipv4 = address_points(&columns[part], points, point_faults);
        }
        match &columns[..] {
            [_] if are_ipv4 => keys.fill_with_ipv4(slice.len()),
            _ => engine.fileset.key_encoder().encode(columns, slice.len(), keys),
        }
        wanted.clear();
        if keys.all_keys() && binding.conditions.is_empty() && points.iter().all(Option::is_some) {
            let want = |(row, key): (usize, &[u8])| Wanted { hash: hash_key(key), row };
            match keys.fixed_width() {
                _ if !hashes => {}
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
            } else if state == KeyState::Key && hashes {
                wanted.push(Wanted { hash: hash_key(keys.get(row)), row });
            }
        }
    }
}

/// Where a batch's rows are found.
pub(crate) struct Finder<'a> {
    pub(crate) prober: Prober<'a>,
    /// The batch's answers, if a sweep has copied them out.
    pub(crate) swept: Option<&'a SweptRows>,
}

/// For each row of a slice, what it found.
#[derive(Default)]
pub(crate) struct Answers<'a> {
    pub(crate) outcomes: Vec<Outcome>,
    /// The rows that match; else the one row of the defaults, or for a skipped row of nulls.
    pub(crate) found: Vec<Matches<'a>>,
    /// In place of those, if a decoded copy has answered: their numbers there.
    pub(crate) picks: Vec<u32>,
    /// In order, the rows whose key the fallback has, at whatever point.
    pub(crate) fetched: Vec<usize>,
}

impl<'a> Answers<'a> {
    /// `start` is the slice's first row in its batch.
    pub(crate) fn find(
        &mut self,
        engine: &'a Engine,
        (start, asked): (usize, &mut Asked),
        finder: &mut Finder<'a>,
    ) -> Result<()> {
        self.outcomes.clone_from(&asked.outcomes);
        let (Self { outcomes, found, .. }, Asked { keys, points, wanted, .. }) = (self, asked);
        let miss = Matches { first: engine.miss_row(), count: 1 };
        found.clear();
        found.resize(outcomes.len(), miss);
        if !engine.setup.tests.is_empty() {
            let skipped =
                found.iter_mut().zip(&*outcomes).filter(|(_, it)| **it == Outcome::Skipped);
            skipped.for_each(|(found, _)| found.first = engine.fileset.codec().null_row());
        }
        let (found, outcomes) = (&mut found[..], &mut outcomes[..]);
        let hit = |row: usize, matches| (found[row], outcomes[row]) = (matches, Outcome::Hit);
        let searched = match finder.swept.filter(|_| engine.fileset.is_direct()) {
            Some(swept) => swept.find(start, wanted, hit),
            None => engine.fileset.find_each(
                &mut finder.prober,
                Questions { keys, points },
                wanted,
                hit,
            ),
        };
        searched.map_err(|damage| engine.fileset.damaged(damage))?;
        if engine.has_tolerance() {
            for ((found, outcome), point) in found.iter_mut().zip(outcomes).zip(points) {
                if *outcome == Outcome::Hit && !engine.is_recent(&found.first, *point) {
                    (*found, *outcome) = (miss, Outcome::Miss);
                }
            }
        }
        Ok(())
    }

    /// The rows to ask the database about: the misses, and as-of points past the latest stored row.
    pub(crate) fn doubtful(&self, engine: &Engine, asked: &Asked) -> Vec<u32> {
        let as_of = matches!(engine.fileset.definition().matching, Matching::AsOf(_));
        let is_doubtful = |&row: &usize| match (self.outcomes[row], self.found[row].first) {
            (Outcome::Miss, _) => asked.keys.state(row) == KeyState::Key,
            (Outcome::Hit, first) if as_of => {
                first.until() == Point::MAX && Some(first.span().first) < asked.points[row]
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
    ) -> Result<(), Damage> {
        for (row, fetched) in doubtful.iter().map(|&row| row as usize).zip(fetched) {
            let point = asked.points.get(row).copied().flatten();
            let Some(fetched) = fetched else { continue };
            let Some(all) = fetched.matches(None, engine.several)? else { continue };
            self.fetched.push(row);
            let found = engine.fileset.find_among(all, point, engine.several)?;
            // The database replaces an as-of hit only with a later row.
            let counts = |Matches { first, .. }: &Matches<'_>| {
                let is_later = || first.span().first > self.found[row].first.span().first;
                engine.is_recent(first, point) && (self.outcomes[row] != Outcome::Hit || is_later())
            };
            if let Some(found) = found.filter(counts) {
                (self.found[row], self.outcomes[row]) = (found, Outcome::DatabaseHit);
            }
        }
        Ok(())
    }
}
