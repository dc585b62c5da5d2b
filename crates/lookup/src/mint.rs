//! The kernel's part in `--mint`: which keys are unknown, and the rows to add for them.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, UInt32Array};
use arrow_schema::DataType;
use fileset_common::{Error, ErrorKind, Result, quoted};
use fileset_format::{Gather, Matching};
use fileset_keys::{KeyState, Keys};
use fileset_tables::Batch;
use fileset_values::{Converter, Kind, Spelling, display_value};

use crate::attempt::{Attempt, FetchedRows};
use crate::binding::Binding;
use crate::engine::Engine;
use crate::outcome::Outcome;
use crate::run::slices;
use crate::setup::Setup;
use crate::view::View;

/// How a lookup adds the keys that its fileset lacks.
pub struct Mint {
    /// The place of the numbers in the fileset.
    pub column: usize,
    /// For each column, one value: its default, or null.
    defaults: Vec<ArrayRef>,
}

impl Mint {
    pub(crate) fn new(
        setup: &Setup,
        fileset: &View,
        defaults: &[ArrayRef],
    ) -> Result<Option<Self>> {
        let Some(name) = &setup.options.mint else { return Ok(None) };
        let column = fileset.column(name).map_err(|error| error.within("--mint"))?;
        let (definition, name) = (fileset.definition(), quoted(name));
        let data_type = definition.schema.field(column).data_type();
        let refusal = match &definition.matching {
            _ if setup.source.is_some() => {
                "cannot go with a database; give it a fileset alone".into()
            }
            _ if definition.key.is_empty()
                || definition.network_part().is_some()
                || definition.has_prefix() =>
            {
                "needs a key that matches by equality".into()
            }
            _ if definition.matching_columns().contains(&column) => {
                format!("cannot number {name}, by which rows are matched")
            }
            _ if !matches!(Kind::of(data_type), Kind::Int | Kind::Decimal | Kind::Text) => {
                format!("needs a column of integers, and {name} has the type {data_type}")
            }
            Matching::AsOf(start) if defaults[start.index].is_null(0) => {
                let start = fileset_values::printable(&start.part.name);
                format!("needs to know from when a new row holds: give --default {start}=VALUE")
            }
            _ => return Ok(Some(Self { column, defaults: defaults.to_vec() })),
        };
        Err(Error::usage(format!("--mint {refusal}")))
    }

    /// The values of a fileset's `column`, as integers.
    pub fn numbers(fileset: &View, column: usize, values: &ArrayRef) -> Result<Int64Array> {
        let numbers = Converter::to_type(&DataType::Int64, &Spelling::default()).convert(values);
        numbers.map(|numbers| numbers.as_primitive::<Int64Type>().clone()).map_err(|value| {
            let name = fileset.definition().schema.field(column).name();
            Error::bad_value(&format!("--mint: {:?}", fileset.path()), name, &value)
        })
    }

    /// A whole row for each of the `keys`, which takes the next of the `numbers`.
    pub fn members(
        &self,
        engine: &Engine,
        keys: &[ArrayRef],
        numbers: &mut Range<i64>,
    ) -> Result<RecordBatch> {
        let (definition, rows) = (engine.fileset.definition(), keys[0].len());
        let firsts = UInt32Array::from(vec![0; rows]);
        let mut columns = arrow_select::take::take_arrays(&self.defaults, &firsts, None)?;
        let numbers: ArrayRef =
            Arc::new(Int64Array::from_iter_values(numbers.take(rows).collect::<Vec<_>>()));
        let parts = || definition.key.iter().map(|key| key.index);
        for (column, values) in parts().zip(keys).chain([(self.column, &numbers)]) {
            let field = definition.schema.field(column);
            let converted =
                Converter::to_type(field.data_type(), &engine.setup.spelling).convert(values);
            columns[column] =
                converted.map_err(|value| Error::bad_value("--mint", field.name(), &value))?;
        }
        // Under `id:text`, a column of integers would store 007 as 7, which may be another member.
        let encode = |columns: &[ArrayRef]| {
            let mut encoded = Keys::default();
            engine.fileset.key_encoder().encode(columns, rows, &mut encoded);
            encoded
        };
        let stored: Vec<_> = parts().map(|column| columns[column].clone()).collect();
        let (asked, stored) = (encode(keys), encode(&stored));
        if let Some(row) = (0..rows).find(|&row| asked.get(row) != stored.get(row)) {
            let key: Vec<_> = keys.iter().map(|part| quoted(&display_value(part, row))).collect();
            let key = key.join(", ");
            let message = format!("--mint: the fileset's columns would store {key} as another key");
            return Err(Error::new(ErrorKind::BadValue, message));
        }
        Ok(RecordBatch::try_new(definition.schema.clone(), columns)?)
    }

    /// Tells the hits whose numbers this run gave from the others, if the output shows that.
    pub(crate) fn mark(&self, attempt: &mut Attempt<'_>) -> Result<()> {
        let Attempt { engine, binding, answers, .. } = attempt;
        let first = binding.first_minted.load(Ordering::Relaxed);
        if first == i64::MAX || engine.setup.options.source_column.is_none() {
            return Ok(());
        }
        let (fileset, columns) = (&engine.fileset, [self.column]);
        let hits: Vec<_> =
            (0..answers.outcomes.len()).filter(|&row| answers.outcomes[row].is_hit()).collect();
        let found: Vec<_> = hits.iter().map(|&row| answers.found[row].first).collect();
        let mut gather = Gather::new(fileset.codec(), &columns, hits.len());
        let gathered = found.chunks(Gather::BLOCK_ROWS).try_for_each(|block| gather.append(block));
        let arrays =
            gathered.and_then(|()| gather.finish()).map_err(|it| fileset.ungathered(it))?;
        for (row, number) in hits.into_iter().zip(&Self::numbers(fileset, self.column, &arrays[0])?)
        {
            if number >= Some(first) {
                answers.outcomes[row] = Outcome::Minted;
            }
        }
        Ok(())
    }
}

impl Binding {
    /// The key's columns, in the first row of each key that a batch misses; `None` if it misses none.
    pub fn missing_keys(&self, engine: &Engine, batch: &Batch) -> Result<Option<Vec<ArrayRef>>> {
        let (fetched, mut rows, mut keys) = (FetchedRows::new(), Vec::new(), Keys::default());
        let mut attempt = Attempt::new((engine, self), batch, None, &fetched)?;
        for slice in slices(engine, batch.len()) {
            attempt.ask(slice);
            attempt.answer()?;
            let Attempt { start, asked, answers, .. } = &attempt;
            for (row, outcome) in answers.outcomes.iter().enumerate() {
                if *outcome == Outcome::Miss && asked.keys.state(row) == KeyState::Key {
                    rows.push((start + row) as u32);
                    keys.push(asked.keys.get(row));
                }
            }
        }
        let mut seen = HashSet::with_capacity(rows.len());
        let firsts = rows.iter().enumerate().filter(|(at, _)| seen.insert(keys.get(*at)));
        let firsts = UInt32Array::from_iter_values(firsts.map(|(_, row)| *row));
        let take = |&column: &usize| {
            Ok(arrow_select::take::take(&attempt.inputs.columns[column], &firsts, None)?)
        };
        (!rows.is_empty()).then(|| self.keys.iter().map(take).collect()).transpose()
    }

    /// Notes numbers that this run has given.
    pub fn note_minted(&self, numbers: &Range<i64>) {
        if !numbers.is_empty() {
            self.first_minted.fetch_min(numbers.start, Ordering::Relaxed);
        }
    }
}
