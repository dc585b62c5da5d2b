//! One reference's answers to a batch, a slice at a time.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;

use arrow_array::{Array, ArrayRef};
use fileset_common::Result;
use fileset_probe::{Prober, SweptRows, Way};
use fileset_tables::Batch;
use fileset_values::BadValue;

use crate::answers::{Answers, Asked, Finder};
use crate::binding::Binding;
use crate::database::Fetched;
use crate::decoded::Decoded;
use crate::engine::Engine;
use crate::outcome::Outcome;

/// A batch's columns, and after them those that a lookup derives.
pub(crate) struct Inputs<'a> {
    pub(crate) columns: Cow<'a, [ArrayRef]>,
    /// The values that could not be computed, by column and then by row.
    pub(crate) faults: Vec<(usize, Vec<BadValue>)>,
}

impl<'a> Inputs<'a> {
    pub(crate) fn new(binding: &Binding, batch: &'a Batch) -> Result<Self> {
        if binding.derived.fields.is_empty() {
            return Ok(Self { columns: batch.columns().columns().into(), faults: Vec::new() });
        }
        let mut computed = binding.derived.compute(batch.columns())?;
        let tested = binding.conditions.iter().map(|condition| &condition.column);
        let faults = tested.chain(&binding.keys).chain(&binding.at);
        let faults = faults.map(|&column| (column, std::mem::take(&mut computed[column].faults)));
        let faults = faults.filter(|(_, faults)| !faults.is_empty()).collect();
        Ok(Self { columns: computed.into_iter().map(|column| column.values).collect(), faults })
    }

    /// A row's first value that could not be computed, with its column.
    pub(crate) fn fault(&self, row: usize) -> Option<(usize, &BadValue)> {
        self.faults.iter().find_map(|(column, faults)| {
            Some((*column, &faults[faults.binary_search_by_key(&row, |fault| fault.row).ok()?]))
        })
    }

    /// Makes a row unreadable if a value that it needs could not be computed.
    pub(crate) fn mark_faults(&self, binding: &Binding, slice: Range<usize>, asked: &mut Asked) {
        if self.faults.is_empty() {
            return;
        }
        for (column, faults) in &self.faults {
            let is_tested = binding.conditions.iter().any(|it| it.column == *column);
            let later = &faults[faults.partition_point(|fault| fault.row < slice.start)..];
            for fault in later.iter().take_while(|fault| fault.row < slice.end) {
                let outcome = &mut asked.outcomes[fault.row - slice.start];
                if is_tested || *outcome != Outcome::Skipped {
                    *outcome = Outcome::Unreadable;
                }
            }
        }
        asked.wanted.retain(|wanted| asked.outcomes[wanted.row] == Outcome::Miss);
    }

    pub(crate) fn slice(&self, column: usize, slice: &Range<usize>) -> ArrayRef {
        self.columns[column].slice(slice.start, slice.len())
    }
}

/// Holds the rows that a fallback gave for a batch, while answers point into them.
pub(crate) type FetchedRows = OnceCell<Vec<Option<Fetched>>>;

pub(crate) struct Attempt<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) binding: &'a Binding,
    pub(crate) inputs: Inputs<'a>,
    finder: Finder<'a>,
    /// Answers in place of the fileset, if it is set.
    pub(crate) decoded: Option<&'a Decoded>,
    fetched: &'a FetchedRows,
    /// Of the latest slice, which begins at the batch's row `start`.
    pub(crate) start: usize,
    pub(crate) asked: Asked,
    pub(crate) answers: Answers<'a>,
}

impl<'a> Attempt<'a> {
    pub(crate) fn new(
        (engine, binding): (&'a Engine, &'a Binding),
        batch: &'a Batch,
        swept: Option<&'a SweptRows>,
        fetched: &'a FetchedRows,
    ) -> Result<Self> {
        let prober = Prober::new(engine.fileset.index(), &engine.columns, engine.setup.paging);
        let (inputs, finder) = (Inputs::new(binding, batch)?, Finder { prober, swept });
        let (asked, answers) = Default::default();
        Ok(Self {
            engine,
            binding,
            inputs,
            finder,
            decoded: None,
            fetched,
            start: 0,
            asked,
            answers,
        })
    }

    /// Reads the keys of a slice.
    pub(crate) fn ask(&mut self, slice: Range<usize>) {
        self.start = slice.start;
        self.asked.read(
            self.engine,
            self.binding,
            &self.inputs,
            (slice.clone(), self.decoded.is_none()),
        );
        self.inputs.mark_faults(self.binding, slice, &mut self.asked);
    }

    /// Finds them. With a fallback, this may be called only once.
    pub(crate) fn answer(&mut self) -> Result<()> {
        let Self { engine, finder, fetched, start, asked, answers, .. } = self;
        if let Some(decoded) = self.decoded {
            answers.outcomes.clone_from(&asked.outcomes);
            decoded.find(asked, &mut answers.outcomes, &mut answers.picks);
            return Ok(());
        }
        answers.find(engine, (*start, asked), finder)?;
        let Some(database) = &engine.database else { return Ok(()) };
        let doubtful = answers.doubtful(engine, asked);
        let resolved = database.resolve(&engine.fileset, asked, &doubtful)?;
        let added = answers.add_fetched(engine, asked, &doubtful, fetched.get_or_init(|| resolved));
        added.map_err(|damage| engine.fileset.damaged(damage))
    }

    /// How the pages arrived.
    pub(crate) fn way(&self) -> Way {
        if self.finder.swept.is_some() { Way::Swept } else { self.finder.prober.way() }
    }
}
