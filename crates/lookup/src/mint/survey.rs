//! The look that a batch gets before its keys are minted, and the end of its lookup afterwards.
//!
//! Where each hit gives one small row, the batch keeps what the first look found, as further columns.
//! Only its other rows are then looked up again.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, UInt32Array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use arrow_schema::{DataType, Field, FieldRef};
use arrow_select::{filter::filter, merge::merge, take::take};
use fileset_common::Result;
use fileset_common::parallel::Emit;
use fileset_format::Gather;
use fileset_keys::{KeyState, Keys};
use fileset_probe::Way;
use fileset_tables::Batch;

use crate::attempt::{Attempt, FetchedRows};
use crate::binding::Binding;
use crate::emit::Emitted;
use crate::engine::Engine;
use crate::otherwise::Alternatives;
use crate::outcome::Outcome;
use crate::run::slices;

/// The last column of a batch that keeps its hits. It is known by its address, which no input has.
static IS_HIT: LazyLock<FieldRef> =
    LazyLock::new(|| Arc::new(Field::new("is_hit", DataType::Boolean, false)));

impl Binding {
    /// Returns what [`Self::run`] is to be given for a batch; and unless there are none, the keys that
    /// must be minted before: their columns, in the first row of each key that nothing answers.
    pub fn survey(
        &self,
        engine: &Engine,
        mut batch: Batch,
    ) -> Result<(Batch, Option<Vec<ArrayRef>>)> {
        let (fetched, others_fetched) =
            (FetchedRows::new(), vec![FetchedRows::new(); self.otherwise.len()]);
        let mut first = Attempt::new((engine, self), &batch, None, &fetched)?;
        let mut alternatives = Alternatives::new((engine, self), &batch, &others_fetched)?;
        let mut kept = self.gather_for(engine, batch.len());
        let mut is_hit = BooleanBufferBuilder::new(batch.len());
        let (mut rows, mut keys) = (Vec::new(), Keys::default());
        for slice in slices(engine, batch.len()) {
            first.ask(slice);
            first.answer()?;
            let Attempt { start, asked, answers, .. } = &first;
            let last = match &mut alternatives {
                Some(alternatives) => alternatives.decide(&first)?,
                None => &answers.outcomes[..],
            };
            let hits = BooleanBuffer::collect_bool(last.len(), |row| last[row] == Outcome::Hit);
            for row in (!&hits).set_indices() {
                if [answers.outcomes[row], last[row]] == [Outcome::Miss; 2]
                    && asked.keys.state(row) == KeyState::Key
                    && answers.fetched.binary_search(&row).is_err()
                {
                    rows.push((start + row) as u32);
                    keys.push(asked.keys.get(row));
                }
            }
            if let Some(gather) = &mut kept {
                gather.append(&answers.found).map_err(|error| engine.fileset.ungathered(error))?;
                is_hit.append_buffer(&hits);
            }
        }
        let mut seen = HashSet::with_capacity(rows.len());
        let firsts = rows.iter().enumerate().filter(|(at, _)| seen.insert(keys.get(*at)));
        let firsts = UInt32Array::from_iter_values(firsts.map(|(_, row)| *row));
        let columns = self.keys.iter().map(|&it| take(&first.inputs.columns[it], &firsts, None));
        let missing = (!rows.is_empty()).then(|| columns.collect::<Result<_, _>>()).transpose()?;
        drop((first, alternatives));
        if let Some(mut gather) = kept {
            let mut arrays = engine.finish(&mut gather)?;
            arrays.push(Arc::new(BooleanArray::from(is_hit.finish())));
            batch = batch
                .append(&[&self.added[..], std::slice::from_ref(&*IS_HIT)].concat(), arrays)?;
        }
        Ok((batch, missing))
    }

    /// What gathers the hits of so many rows, if they can be kept.
    fn gather_for<'a>(&self, engine: &'a Engine, rows: usize) -> Option<Gather<'a>> {
        let (options, codec) = (&engine.setup.options, engine.fileset.codec());
        // Merging would repeat a dictionary's values.
        let merges = |field: &FieldRef| match field.data_type() {
            DataType::Dictionary(..) | DataType::RunEndEncoded(..) => false,
            other => !other.is_nested(),
        };
        let gather = Gather::new(codec, &engine.columns, rows);
        let row_bytes = engine.narrow_row_bytes(&gather, self.limit_bytes)?;
        let is_plain = !(engine.several || options.reload || options.source_column.is_some())
            && engine.otherwise.is_empty()
            && engine.fields.iter().all(merges);
        (is_plain && (1..=self.limit_bytes / row_bytes).contains(&rows)).then_some(gather)
    }

    /// Whether a batch has the hits that [`Self::survey`] found.
    pub(crate) fn keeps_hits(batch: &Batch) -> bool {
        batch.columns().schema_ref().fields().last().is_some_and(|it| Arc::ptr_eq(it, &IS_HIT))
    }

    /// As [`Self::run`], for a batch that keeps its hits.
    pub(crate) fn complete(
        &self,
        engine: &Engine,
        batch: &Batch,
        emit: Emit<'_, Emitted>,
    ) -> Result<([u64; Outcome::COUNT], Way)> {
        let columns = batch.columns();
        let own = Vec::from_iter(0..columns.num_columns() - self.added.len() - 1);
        let input = batch.clone().with_columns(columns.project(&own)?);
        let (kept, is_hit) = columns.columns()[own.len()..].split_at(self.added.len());
        let is_hit = is_hit[0].as_boolean();
        let others: Vec<_> = (!is_hit.values()).set_indices_u32().collect();
        let mut pieces = Vec::new();
        let looked = self.run(engine, None, &input.take(&others)?, &mut |piece| {
            pieces.push(piece);
            Ok(())
        });
        let Ok((mut counts, way)) = looked else { return self.run(engine, None, &input, emit) };
        let arrays = match &pieces[..] {
            [] if others.is_empty() => kept.to_vec(),
            [Emitted::Rows(found)] if found.len() == others.len() && !engine.several => {
                let both = kept.iter().zip(&found.columns().columns()[own.len()..]);
                let merged = both.map(|(kept, found)| merge(is_hit, &filter(kept, is_hit)?, found));
                merged.collect::<Result<_, _>>()?
            }
            // Some rows do not stay.
            _ => return self.run(engine, None, &input, emit),
        };
        counts[Outcome::Hit as usize] += is_hit.true_count() as u64;
        emit(Emitted::Rows(input.append(&self.added, arrays)?))?;
        Ok((counts, way))
    }
}
