//! Loads a table without the rows that a fileset has already, which is all that `diff` needs of it.
//!
//! Workers look each batch up, and stage the rows that differ from the stored ones. If a key comes
//! again, its stored row is staged in place of each row that was left out, so the duplicate policy
//! decides as if the whole table had been loaded.

mod equal;
mod slots;

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use fileset_build::{Budget, Rules};
use fileset_common::{Error, Monitor, Result};
use fileset_format::{Definition, Gather, Row, Shape, hash_key};
use fileset_keys::{KeyState, Keys};
use fileset_lookup::View;
use fileset_lookup::rows::{Defined, Fault, RowCounts, RowMaker};
use fileset_probe::{Prober, Questions, Wanted};
use fileset_tables::{Batch, Places};
use fileset_values::{Converter, Spelling, value_type};
use slots::Slot;
pub use slots::SlotSet;

use super::{Loading, SourceRows};

/// Rows are found and gathered while in the first-level cache, and compared while in the second.
const FOUND_ROWS: usize = 512;
const COMPARED_ROWS: usize = 4096;
/// The slot of a row whose key the fileset lacks.
const NOWHERE: Slot = Slot::MAX;

/// Tells a table's rows from those of a fileset.
pub struct Sieve {
    fileset: View,
    /// The columns that must be equal: their places in the fileset, and in the table.
    stored: Vec<usize>,
    given: Vec<usize>,
    table: Definition,
    maker: RowMaker,
    loading: Loading,
    step_rows: usize,
    /// The keys that the table has had, and those of them that have been staged.
    seen: Arc<SlotSet>,
    staged: SlotSet,
}

/// What a worker has learnt of a batch.
struct Sifted {
    /// The rows, without their columns.
    rows: Batch,
    slots: Vec<Slot>,
    is_same: BooleanBuffer,
    null_keys: u64,
}

impl Sieve {
    /// For a table that is `defined` like the fileset. Rows are the same if they are in the
    /// `compared` columns, each given by its place in the fileset and in the table.
    ///
    /// `None` where the whole table must be loaded: if a key may have several rows, or if lookups
    /// would not fit the memory.
    pub fn new(
        fileset: &View,
        compared: &[(usize, usize)],
        (defined, spelling): (Defined, &Spelling),
        (budget, monitor): (Budget, &Monitor),
    ) -> Result<Option<Self>> {
        let (own, table) = (fileset.definition(), defined.definition.clone());
        let matching = own.matching_columns().into_iter().zip(table.matching_columns());
        let mut pairs: Vec<_> = matching.chain(compared.iter().copied()).collect();
        pairs.sort_unstable();
        pairs.dedup();
        let is_alike = |&(from, to): &(usize, usize)| {
            let stored = value_type(own.schema.field(from).data_type());
            stored.is_null() || stored == table.schema.field(to).data_type()
        };
        let (stored, given): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let room_bytes = budget.resident_bytes / 2;
        let step_rows = room_bytes / budget.threads / fileset.widest_row_bytes(&stored).max(1);
        let set = || SlotSet::within(fileset.layers(), room_bytes);
        if fileset.shape() == Shape::Single
            && pairs.iter().all(is_alike)
            && step_rows >= FOUND_ROWS / 8
            && !fileset.index().wants_sweep(None, None, 0)
            && let Some((seen, staged)) = set().zip(set())
        {
            return Ok(Some(Self {
                fileset: fileset.clone(),
                stored,
                given,
                maker: RowMaker::for_new(defined, spelling)?,
                loading: Loading::new(budget, Rules::of(&table), monitor),
                table,
                step_rows: step_rows.min(COMPARED_ROWS),
                seen: Arc::new(seen),
                staged,
            }));
        }
        Ok(None)
    }

    /// Describes the position of a staged row.
    pub fn describe(places: &Places, position: u64) -> String {
        position.checked_sub(1).map_or_else(|| "an earlier row".into(), |at| places.describe(at))
    }

    /// The fileset's slots whose keys the table has, once that is loaded.
    pub fn seen(&self) -> Arc<SlotSet> {
        self.seen.clone()
    }

    /// As [`Loading::of_source`].
    pub fn load(self, source: SourceRows) -> Result<(Loading, Definition, RowCounts)> {
        self.fileset.index().expect_keys(self.fileset.rows());
        let (this, places) = (Arc::new(self), source.places.clone());
        let (worker, Loading { budget, monitor, .. }) = (this.clone(), &this.loading);
        let mut counts = RowCounts::default();
        for sifted in source.map(budget.threads, monitor, move |it| worker.sift(it, &places)) {
            let sifted = sifted?;
            this.stage_repeats(&sifted)?;
            counts.rows += sifted.rows.len() as u64;
            counts.null_keys += sifted.null_keys;
        }
        let mut definition = this.table.clone();
        this.maker.categories.settle(&mut definition, &mut Default::default());
        Ok((this.loading.clone(), definition, counts))
    }

    fn sift(&self, batch: &Batch, places: &Places) -> Result<Sifted, Fault> {
        let (rows, mut keys) = (self.maker.convert(batch.columns())?, Keys::default());
        self.maker.encode_keys(&rows, &mut keys)?;
        let mut slots = vec![NOWHERE; batch.len()];
        let mut is_same = BooleanBufferBuilder::new(batch.len());
        let mut prober = Prober::new(self.fileset.index(), &self.stored, None);
        for step in steps(0..batch.len(), self.step_rows) {
            let stored = self.find(&mut prober, (&keys, step.clone()), &mut slots)?;
            let found = &slots[step.clone()];
            let mut same = BooleanBuffer::collect_bool(step.len(), |row| found[row] != NOWHERE);
            for (stored, &given) in stored.iter().zip(&self.given) {
                let given = rows.column(given).slice(step.start, step.len());
                same = &same & &equal::equal_rows(stored, &given);
            }
            is_same.append_buffer(&same);
        }
        let is_same = is_same.finish();
        let others: Vec<_> = (!&is_same).set_indices_u32().collect();
        let others = batch.clone().with_columns(rows).take(&others).map_err(Error::from)?;
        let counts = self.loading.add(&self.maker, others.columns(), |it| others.position(it) + 1);
        let counts = counts.map_err(|fault| fault.at(|it| places.describe(others.position(it))))?;
        let rows = batch.clone().with_columns(batch.columns().project(&[]).map_err(Error::from)?);
        Ok(Sifted { rows, slots, is_same, null_keys: counts.null_keys })
    }

    /// Notes the slots of some rows, and returns the stored values.
    fn find<'a>(
        &'a self,
        prober: &mut Prober<'a>,
        (keys, rows): (&Keys, Range<usize>),
        slots: &mut [Slot],
    ) -> Result<Vec<ArrayRef>> {
        let codec = self.fileset.codec();
        let mut gather = Gather::new(codec, &self.stored, rows.len());
        let (mut wanted, mut found) = (Vec::new(), Vec::new());
        for few in steps(rows, FOUND_ROWS) {
            wanted.clear();
            wanted.extend(few.clone().map(|row| Wanted { hash: hash_key(keys.get(row)), row }));
            if !keys.all_keys() {
                wanted.retain(|it| keys.state(it.row) == KeyState::Key);
            }
            found.clear();
            found.resize(few.len(), codec.null_row());
            let searched = prober.find(Questions { keys, points: &[] }, &mut wanted, |row, it| {
                found[row - few.start] = it.first;
                slots[row] = self.seen.slot(it.first.place()).unwrap_or(NOWHERE);
            });
            searched.map_err(|damage| self.fileset.damaged(damage))?;
            gather.append(&found).map_err(|error| self.fileset.ungathered(error))?;
        }
        self.finish(gather)
    }

    /// The gathered columns, with the types that the table's have.
    fn finish(&self, mut gather: Gather<'_>) -> Result<Vec<ArrayRef>> {
        let arrays = gather.finish().map_err(|error| self.fileset.ungathered(error))?;
        let convert = |(array, &given): (&ArrayRef, &usize)| {
            let field = self.table.schema.field(given);
            let array = Converter::to_type(field.data_type(), &Spelling::default()).convert(array);
            array.map_err(|value| Error::bad_value("the fileset", field.name(), &value))
        };
        arrays.iter().zip(&self.given).map(convert).collect()
    }

    /// Takes the batches in order, so a key's first row is before all others, wherever it was.
    fn stage_repeats(&self, Sifted { rows, slots, is_same, .. }: &Sifted) -> Result<()> {
        let mut stand_ins = Vec::new();
        for (row, &slot) in slots.iter().enumerate().filter(|(_, slot)| **slot != NOWHERE) {
            let (is_first, is_same) = (self.seen.insert(slot), is_same.value(row));
            if is_first && is_same {
                continue;
            }
            if self.staged.insert(slot) && !is_first {
                stand_ins.push((slot, 0));
            }
            if is_same {
                stand_ins.push((slot, rows.position(row) + 1));
            }
        }
        stand_ins.chunks(self.step_rows).try_for_each(|some| self.stage_stored(some))
    }

    /// Stages the rows of some slots, each at a position. Other columns stay null, since a row that
    /// is the same is never reported.
    fn stage_stored(&self, slots: &[(Slot, u64)]) -> Result<()> {
        let rows = slots.iter().map(|&(slot, _)| self.seen.row(slot));
        let rows: Vec<Row<'_>> =
            rows.collect::<Result<_, _>>().map_err(|damage| self.fileset.damaged(damage))?;
        let mut gather = Gather::new(self.fileset.codec(), &self.stored, rows.len());
        gather.append(&rows).map_err(|error| self.fileset.ungathered(error))?;
        let fields = self.table.schema.fields().iter();
        let mut columns: Vec<_> =
            fields.map(|field| new_null_array(field.data_type(), rows.len())).collect();
        for (array, &given) in self.finish(gather)?.into_iter().zip(&self.given) {
            columns[given] = array;
        }
        let rows = RecordBatch::try_new(self.table.schema.clone(), columns)?;
        let added = self.loading.add(&self.maker, &rows, |row| slots[row].1);
        added.map(drop).map_err(|fault| fault.at(|_| "a repeated key".into()))
    }
}

fn steps(rows: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    rows.clone().step_by(size).map(move |first| first..rows.end.min(first + size))
}
