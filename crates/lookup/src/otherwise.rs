//! Alternatives: other references that are tried in turn for the rows that missed, and that fill
//! the same columns.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef};
use fileset_common::{Error, Result, quoted};
use fileset_format::{Gather, Row};
use fileset_tables::Batch;
use fileset_values::{Converter, counted, without_enum};

use crate::attempt::{Attempt, FetchedRows};
use crate::binding::Binding;
use crate::emit::Emitter;
use crate::engine::Engine;
use crate::mint::check_fallback;
use crate::outcome::Outcome;

impl Engine {
    /// Adds an alternative after those that it has.
    pub fn add_alternative(&mut self, other: Self) -> Result<()> {
        if self.mint.is_some() {
            check_fallback(&other.setup)?;
        }
        if other.fields.len() != self.fields.len() {
            let (own, its) = (counted(self.fields.len() as u64, "column"), other.fields.len());
            return Err(Error::usage(format!(
                "it must select {own} as its lookup does, not {its}"
            )));
        }
        for (own, its) in self.fields.iter_mut().zip(&other.fields) {
            let (name, given, wanted) = (quoted(its.name()), its.data_type(), own.data_type());
            if !Converter::to_type(wanted, &other.setup.spelling).accepts(given) {
                return Err(Error::usage(format!(
                    "the column {name} has the type {given}, which does not fit the lookup's {wanted}"
                )));
            }
            *own = Arc::new(without_enum(own));
        }
        self.otherwise.push(Arc::new(other));
        Ok(())
    }

    /// Itself, and then its alternatives.
    pub fn with_alternatives(&self) -> impl Iterator<Item = &Self> + Clone {
        [self].into_iter().chain(self.otherwise.iter().map(|other| &**other))
    }
}

pub(crate) struct Alternatives<'a> {
    attempts: Vec<Attempt<'a>>,
    /// For each row of the slice, the attempt that decides it. The lookup's own is 0.
    deciding: Vec<usize>,
    outcomes: Vec<Outcome>,
}

impl<'a> Alternatives<'a> {
    /// `None` if the lookup has none.
    pub(crate) fn new(
        (engine, binding): (&'a Engine, &'a Binding),
        batch: &'a Batch,
        fetched: &'a [FetchedRows],
    ) -> Result<Option<Self>> {
        let others = engine.otherwise.iter().map(|other| &**other).zip(&binding.otherwise);
        let attempts = others.zip(fetched).map(|(other, it)| Attempt::new(other, batch, None, it));
        let attempts = attempts.collect::<Result<Vec<_>>>()?;
        Ok((!attempts.is_empty()).then(|| Self { attempts, deciding: vec![], outcomes: vec![] }))
    }

    /// Tries the rows that `first` has missed, and returns what has become of each.
    ///
    /// A member that was minted since the last update comes after all alternatives. So no row's answer
    /// depends on whether another row has minted its key yet, in this run or in an earlier try.
    pub(crate) fn decide(&mut self, first: &Attempt<'_>) -> Result<&[Outcome]> {
        let Self { attempts, deciding, outcomes } = self;
        let is_open = |outcome: &Outcome| matches!(outcome, Outcome::Miss | Outcome::NullKey);
        outcomes.clone_from(&first.answers.outcomes);
        let fresh_hits = |attempt: &Attempt<'_>| match &first.engine.mint {
            Some(mint) if attempt.engine.fileset.path() == first.engine.fileset.path() => {
                mint.fresh_hits(attempt)
            }
            _ => Ok(Vec::new()),
        };
        let fresh = fresh_hits(first)?;
        fresh.iter().for_each(|&row| outcomes[row] = Outcome::Miss);
        deciding.clear();
        deciding.resize(outcomes.len(), 0);
        for (attempt, number) in attempts.iter_mut().zip(1..) {
            if !outcomes.iter().any(is_open) {
                break;
            }
            attempt.ask(first.start..first.start + outcomes.len());
            for (own, so_far) in attempt.asked.outcomes.iter_mut().zip(&*outcomes) {
                *own = if is_open(so_far) { *own } else { Outcome::Skipped };
            }
            attempt.asked.wanted.retain(|wanted| is_open(&outcomes[wanted.row]));
            attempt.answer()?;
            for row in fresh_hits(attempt)? {
                attempt.answers.outcomes[row] = Outcome::Miss;
            }
            for (row, &own) in attempt.answers.outcomes.iter().enumerate() {
                // A row that stays without a match is told by its first key that was not null.
                if !matches!(own, Outcome::Skipped | Outcome::NullKey) && own != outcomes[row] {
                    (outcomes[row], deciding[row]) = (own, number);
                }
            }
        }
        for row in fresh {
            if outcomes[row] == Outcome::Miss {
                outcomes[row] = first.answers.outcomes[row];
            }
        }
        Ok(outcomes)
    }

    /// Decides the rows of `first`'s slice, and adds them to the output.
    pub(crate) fn push(
        &mut self,
        first: &Attempt<'a>,
        emitter: &mut Emitter<'_, 'a>,
    ) -> Result<()> {
        self.decide(first)?;
        emitter.count(&self.outcomes);
        let attempt = |number: usize| number.checked_sub(1).map_or(first, |at| &self.attempts[at]);
        for (row, (&outcome, &number)) in self.outcomes.iter().zip(&self.deciding).enumerate() {
            let stays = match outcome.is_hit() {
                true => !first.engine.setup.drops_hits,
                false => emitter.misses.keeps(attempt(number), row)?,
            };
            if !stays {
                continue;
            }
            // The defaults are the lookup's own.
            let number = if outcome.is_hit() { number } else { 0 };
            let Attempt { engine, asked, answers, .. } = attempt(number);
            let point = engine.fileset.point_to_cover(asked.points.get(row).copied().flatten());
            for (repeats, found) in answers.found[row].rows(point).enumerate() {
                let found = found.map_err(|damage| engine.fileset.damaged(damage))?;
                emitter.push_mixed((first.start + row, repeats), outcome, number, found)?;
            }
        }
        Ok(())
    }
}

/// Rows of several references, on their way into one set of columns.
pub(crate) struct Mixture<'a> {
    sources: Vec<Source<'a>>,
    /// For each row: its reference, and its place among that one's.
    order: Vec<(usize, usize)>,
    pub(crate) bytes: usize,
}

struct Source<'a> {
    engine: &'a Engine,
    gather: Gather<'a>,
    /// A size that no row passes, if rows need not be measured.
    narrow_bytes: Option<usize>,
    pending: Vec<Row<'a>>,
    rows: usize,
}

impl Source<'_> {
    fn gather(&mut self) -> Result<()> {
        self.gather.append(&self.pending).map_err(|error| self.engine.fileset.ungathered(error))?;
        self.pending.clear();
        Ok(())
    }

    /// Its columns, with the types of the lookup's own.
    fn finish(&mut self, lookup: &Engine) -> Result<Vec<ArrayRef>> {
        self.gather()?;
        self.rows = 0;
        let (arrays, place) = (self.engine.finish(&mut self.gather)?, self.engine.fileset.path());
        let convert = |(array, field): (&ArrayRef, &arrow_schema::FieldRef)| {
            let converted = Converter::to_type(field.data_type(), self.engine.fileset.spelling())
                .convert(array);
            converted.map_err(|value| Error::bad_value(&format!("{place:?}"), field.name(), &value))
        };
        arrays.iter().zip(&lookup.fields).map(convert).collect()
    }
}

impl<'a> Mixture<'a> {
    pub(crate) fn new(lookup: &'a Engine, limit_bytes: usize) -> Self {
        let source = |engine: &'a Engine| {
            let gather = Gather::new(engine.fileset.codec(), &engine.columns, 0);
            let narrow_bytes = engine.narrow_row_bytes(&gather, limit_bytes);
            Source { engine, gather, narrow_bytes, pending: Vec::new(), rows: 0 }
        };
        Self { sources: lookup.with_alternatives().map(source).collect(), order: vec![], bytes: 0 }
    }

    #[inline]
    pub(crate) fn push(&mut self, number: usize, row: Row<'a>) -> Result<()> {
        let source = &mut self.sources[number];
        self.bytes += source.narrow_bytes.unwrap_or_else(|| source.gather.row_bytes(&row));
        self.bytes += size_of::<(usize, usize)>();
        self.order.push((number, source.rows));
        source.rows += 1;
        source.pending.push(row);
        if source.pending.len() == Gather::BLOCK_ROWS { source.gather() } else { Ok(()) }
    }

    pub(crate) fn finish(&mut self) -> Result<Vec<ArrayRef>> {
        let lookup = self.sources[0].engine;
        let sources = self.sources.iter_mut().map(|source| source.finish(lookup));
        let sources = sources.collect::<Result<Vec<_>>>()?;
        let mix = |column: usize| {
            let arrays: Vec<&dyn Array> = sources.iter().map(|arrays| &*arrays[column]).collect();
            Ok(arrow_select::interleave::interleave(&arrays, &self.order)?)
        };
        let mixed = (0..lookup.fields.len()).map(mix).collect();
        self.order.clear();
        self.bytes = 0;
        mixed
    }
}
