//! The counts of a run.

use std::sync::Arc;
use std::time::Duration;

use fileset_change::provenance::{self, SourceState};
use fileset_common::{Error, ErrorKind, OnMiss, Paging, Result, quoted};
use fileset_fallback::Counts;
use fileset_lookup::{Engine, Outcome};
use fileset_probe::Way;
use serde::Serialize;

/// What one lookup did. Each row that reached it counts in exactly one of `hits`, `database_hits`,
/// `misses`, `null_keys`, `unreadable_keys` and `skipped`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LookupStats {
    /// The lookup's name.
    pub name: String,
    /// The last generation that it looked in. `None` for a plain file or a database.
    pub generation: Option<u64>,
    /// Rows that the fileset answered.
    pub hits: u64,
    /// Rows that the database answered.
    pub database_hits: u64,
    /// Rows whose key matched nothing.
    pub misses: u64,
    /// Rows whose key, or point, was null. They are treated as misses are.
    pub null_keys: u64,
    /// Rows that were rejected because their key could not be read.
    pub unreadable_keys: u64,
    /// Rows that failed a `when` test.
    pub skipped: u64,
    /// Keys that `mint` added. Their rows count as hits.
    pub minted: u64,
    /// Queries that the database answered.
    pub queries: u64,
    /// The keys in those queries.
    pub keys_queried: u64,
    /// The most that had to be done to bring the fileset's pages into memory.
    pub paging: Paging,
}

impl LookupStats {
    /// The rows that found nothing, for whatever reason.
    pub fn unmatched(&self) -> u64 {
        self.misses + self.null_keys + self.unreadable_keys
    }
}

/// What a run did.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// Rows read.
    pub rows_in: u64,
    /// Rows given out. Several matches of one row count as several.
    pub rows_out: u64,
    /// Rows written to a rejects file.
    pub rows_rejected: u64,
    /// Rows left out by `on_miss = drop` or `on_hit = drop`.
    pub rows_dropped: u64,
    /// Records that could not be parsed. They count among the rows read and the rows rejected.
    pub rows_malformed: u64,
    /// That of the first lookup which has one.
    pub generation: Option<u64>,
    /// Since the input was opened.
    #[serde(rename = "duration_seconds", serialize_with = "in_seconds")]
    pub duration: Duration,
    /// Each lookup, in order.
    pub lookups: Vec<LookupStats>,
    /// What a person should know: skipped lines, a changed source, a missing index.
    pub notes: Vec<String>,
}

fn in_seconds<S: serde::Serializer>(duration: &Duration, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_f64(duration.as_micros() as f64 / 1e6)
}

/// What one lookup made of some rows.
#[derive(Clone, Copy, Default)]
pub(super) struct Counted {
    pub(super) outcomes: [u64; Outcome::COUNT],
    pub(super) way: Way,
}

impl Counted {
    pub(super) fn add(&mut self, more: Self) {
        self.outcomes.iter_mut().zip(more.outcomes).for_each(|(sum, count)| *sum += count);
        self.way = self.way.max(more.way);
    }
}

/// One lookup's counts, as they grow.
pub(super) struct Tally {
    pub(super) counted: Counted,
    pub(super) minted: u64,
    /// A fallback outlives a run, and a run may outlive a fallback. So these are each engine used,
    /// with its counts when this run first used it; and what engines that are gone had added.
    engines: Vec<(Arc<Engine>, Counts)>,
    retired: (u64, u64),
}

fn counts(engine: &Engine) -> Counts {
    engine.databases().map(|database| database.0.counts()).fold(
        Counts::default(),
        |mut sum, more| {
            sum.queries += more.queries;
            sum.keys_queried += more.keys_queried;
            sum
        },
    )
}

fn added((engine, before): &(Arc<Engine>, Counts), sum: (u64, u64)) -> (u64, u64) {
    let now = counts(engine);
    (sum.0 + now.queries - before.queries, sum.1 + now.keys_queried - before.keys_queried)
}

impl Tally {
    pub(super) fn new(engine: &Arc<Engine>) -> Self {
        Self {
            counted: Counted::default(),
            minted: 0,
            engines: vec![(engine.clone(), counts(engine))],
            retired: (0, 0),
        }
    }

    /// Notes the engine that the next rows will use, and lets go of those that nobody else holds.
    pub(super) fn follow(&mut self, engine: &Arc<Engine>) {
        if !self.engines.iter().any(|(known, _)| Arc::ptr_eq(known, engine)) {
            self.engines.push((engine.clone(), counts(engine)));
        }
        for unused in self.engines.extract_if(.., |(engine, _)| Arc::strong_count(engine) == 1) {
            self.retired = added(&unused, self.retired);
        }
    }

    fn engine(&self) -> &Engine {
        &self.engines[self.engines.len() - 1].0
    }

    pub(super) fn report(&self, stats: &mut Stats) {
        let Engine { setup, fileset, .. } = self.engine();
        let count = |outcome: Outcome| self.counted.outcomes[outcome as usize];
        let (queries, keys_queried) =
            self.engines.iter().fold(self.retired, |sum, used| added(used, sum));
        let lookup = LookupStats {
            name: setup.name.clone(),
            generation: fileset.location().map(|_| fileset.generation()),
            hits: count(Outcome::Hit) + count(Outcome::Minted),
            minted: self.minted,
            database_hits: count(Outcome::DatabaseHit),
            misses: count(Outcome::Miss),
            null_keys: count(Outcome::NullKey),
            unreadable_keys: count(Outcome::Unreadable),
            skipped: count(Outcome::Skipped),
            queries,
            keys_queried,
            paging: Paging(self.counted.way),
        };
        match setup.on_miss {
            OnMiss::Drop => stats.rows_dropped += lookup.unmatched(),
            OnMiss::Reject => stats.rows_rejected += lookup.unmatched(),
            OnMiss::Keep | OnMiss::Fail => stats.rows_rejected += lookup.unreadable_keys,
        }
        if setup.drops_hits {
            stats.rows_dropped += lookup.hits + lookup.database_hits;
        }
        stats.generation = stats.generation.or(lookup.generation);
        stats.lookups.push(lookup);
    }

    pub(super) fn notes(&self, lookup: &LookupStats) -> Vec<String> {
        let engine = self.engine();
        let mut notes = Vec::new();
        for Engine { setup, fileset, database, .. } in engine.with_alternatives() {
            notes.extend(setup.notes.iter().cloned());
            notes.extend(database.iter().flat_map(|database| database.0.notes()));
            if provenance::source_state(&fileset.manifest().properties) == SourceState::Changed {
                notes.push(format!(
                    "the source of {:?} has changed since it was built",
                    fileset.path()
                ));
            }
        }
        if lookup.hits + lookup.database_hits == 0 && lookup.unmatched() > 0 {
            let name = quoted(&lookup.name);
            notes.push(format!(
                "no key matched in {name}; `fileset explain` on a fileset shows why"
            ));
        }
        if lookup.skipped > 0 && self.counted.outcomes.iter().sum::<u64>() == lookup.skipped {
            let name = quoted(&lookup.name);
            notes.push(format!(
                "--when skipped every row in {name}; its value is taken whole, with any quotes or commas"
            ));
        }
        notes
    }

    pub(super) fn check_miss_rate(&self, lookup: &LookupStats) -> Result<()> {
        let (missed, rows) =
            (lookup.unmatched(), lookup.unmatched() + lookup.hits + lookup.database_hits);
        let Some(limit) = self.engine().setup.options.max_miss_rate else { return Ok(()) };
        let Some(rate) = limit.exceeded_by(missed, rows) else { return Ok(()) };
        let name = quoted(&lookup.name);
        let message = format!(
            "{missed} of {rows} rows missed in {name}: {rate}, more than --max-miss-rate {limit}"
        );
        Err(Error::new(ErrorKind::Guard, message))
    }
}
