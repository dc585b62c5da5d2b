//! The keys that differ between two filesets. Both are in hash order, so each is read forward.

mod definitions;
mod overlaps;

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use fileset_change::scan::{Collector, Piece, Scanning};
use fileset_common::parallel::{Emit, ordered};
use fileset_common::{Error, Phase, Resources, Result};
use fileset_format::{Damage, Matches, Matching, OnDuplicate, Row, Shape, hash_key};
use fileset_keys::KeyPart;
use fileset_lookup::View;
use fileset_probe::History;
use fileset_values::{Converter, Spelling};

use self::overlaps::Overlaps;
use super::scan::Batches;
use crate::fileset::Fileset;

/// How two filesets differ.
#[non_exhaustive]
pub struct Differences {
    /// What differs apart from the rows, in words: columns, their order, and how rows are matched.
    /// A column that only one has, or that changed type, is left out of the comparison of rows.
    pub columns: Vec<String>,
    /// One row for each key that differs: its columns, the start of its range or its as-of value if
    /// it has one, and `_change`, which is `added`, `removed` or `changed`. No batch is empty.
    pub keys: Batches,
}

#[derive(Clone, Copy)]
enum Change {
    Removed,
    Added,
    Changed,
}

const CHANGES: [&str; 3] = ["removed", "added", "changed"];

struct Side {
    fileset: View,
    /// The columns that name a row.
    naming: Vec<usize>,
    _scanning: Scanning,
}

struct Comparison {
    old: Side,
    new: Side,
    /// Each column of both, by its place in the old and in the new.
    common: Vec<(usize, usize)>,
    /// Whether equal values should give equal spans and ranks.
    same_matching: bool,
    /// Whether the source's order chooses among rows that start at different points.
    order_counts: bool,
    schema: SchemaRef,
}

impl Side {
    fn of(fileset: &View) -> (Self, Vec<KeyPart>) {
        let definition = fileset.definition();
        let columns = || definition.key.iter().chain(definition.ordered_column());
        let rules = columns().map(|column| KeyPart { name: String::new(), ..column.part.clone() });
        let (naming, _scanning) =
            (columns().map(|column| column.index).collect(), Scanning::new(fileset.layers()));
        (Self { fileset: fileset.clone(), naming, _scanning }, rules.collect())
    }

    fn sound<T>(&self, read: Result<T, Damage>) -> Result<T> {
        read.map_err(|damage| self.fileset.damaged(damage))
    }

    fn rows<'a>(&'a self, found: Option<Matches<'a>>) -> impl Iterator<Item = Result<Row<'a>>> {
        found.into_iter().flat_map(|found| found.rows(None)).map(|row| self.sound(row))
    }

    fn find(&self, key: &[u8]) -> Result<Option<Matches<'_>>> {
        self.sound(self.fileset.index().find(key, hash_key(key), 0))
    }

    fn history(&self, key: &[u8]) -> Result<History<'_>> {
        self.sound(History::new(self.fileset.layers(), key))
    }
}

impl Fileset {
    /// Compares this fileset with a newer one that has the same kind of key.
    pub fn diff(&self, new: &Self, resources: &Resources) -> Result<Differences> {
        let ((old, old_rules), (new, new_rules)) = (Side::of(&self.view), Side::of(&new.view));
        let (before, after) = (old.fileset.definition(), new.fileset.definition());
        if old_rules != new_rules || before.key.len() != after.key.len() {
            return Err(Error::usage("the two filesets' keys differ in number, type or rules"));
        }
        let (common, mut columns) = definitions::compare_columns(&before.schema, &after.schema);
        columns.extend(definitions::compare_settings(&old.fileset, &new.fileset));

        let named = old.naming.iter().zip(&new.naming).map(|(&from, &to)| {
            let (was, is) = (before.schema.field(from), after.schema.field(to));
            let fits_both = was.data_type() == is.data_type();
            if fits_both { is.clone() } else { Field::new(is.name(), DataType::Utf8, true) }
        });
        let fields: Vec<_> = named.chain([Field::new("_change", DataType::Utf8, false)]).collect();
        let schema = Arc::new(Schema::new(fields));
        let bytes = old.fileset.snapshot().file_bytes() + new.fileset.snapshot().file_bytes();
        let same_matching = definitions::match_alike(before, after);
        let order_counts = matches!(after.matching, Matching::Range { .. })
            && after.on_duplicate != OnDuplicate::Error;
        let comparison =
            Comparison { old, new, common, same_matching, order_counts, schema: schema.clone() };

        let ((threads, batch_bytes), monitor) =
            (resources.pipeline(1, 0, 4 << 20)?, resources.monitor.clone());
        monitor.begin(Phase::Reading, Some(bytes));
        let batches =
            ordered(Piece::all(bytes, batch_bytes).map(Ok), threads, move |piece, emit| {
                comparison.run(&piece, 2 * batch_bytes, emit)?;
                monitor.advance(piece.bytes)
            });
        Ok(Differences { columns, keys: Batches { schema, batches } })
    }
}

impl Comparison {
    fn run(&self, piece: &Piece, limit_bytes: usize, emit: Emit<'_, RecordBatch>) -> Result<()> {
        let mut collectors = Vec::new();
        for side in [&self.old, &self.new, &self.new] {
            collectors.push(Collector::new(&side.fileset, &side.naming, limit_bytes)?);
        }
        let mut buffers = [Vec::new(), Vec::new()];
        let mut report = |difference: Option<(Change, _)>| {
            let Some((change, row)) = difference else { return Ok(()) };
            let change = change as usize;
            collectors[change]
                .push(row)?
                .map_or(Ok(()), |batch| emit(self.label(&batch, CHANGES[change])?))
        };
        let (Self { old, new, .. }, is_ordered) =
            (self, self.new.fileset.shape() == Shape::Ordered);
        let in_new = piece.each_key(new.fileset.layers(), |run, first| {
            let (key, after) = (first.key()?, Matches { first, count: run.count });
            if is_ordered {
                self.compare_spans(
                    [old.history(key)?, new.history(key)?],
                    &mut buffers,
                    &mut report,
                )?;
            } else if !first.is_tombstone() {
                report(self.compare(
                    old.rows(old.find(key)?),
                    new.rows(Some(after)),
                    &mut buffers,
                )?)?;
            }
            Ok(())
        });
        in_new.map_err(|stop| stop.within(&new.fileset))?;
        let only_in_old = piece.each_key(old.fileset.layers(), |_, first| {
            let key = first.key()?;
            if is_ordered {
                if let after = new.history(key)?
                    && after.slots() == 0
                {
                    self.compare_spans([old.history(key)?, after], &mut buffers, &mut report)?;
                }
            } else if !first.is_tombstone() && new.find(key)?.is_none() {
                report(Some((Change::Removed, first)))?;
            }
            Ok(())
        });
        only_in_old.map_err(|stop| stop.within(&old.fileset))?;
        for (collector, change) in collectors.iter_mut().zip(CHANGES) {
            collector.finish()?.map_or(Ok(()), |batch| emit(self.label(&batch, change)?))?;
        }
        Ok(())
    }

    /// Reports each start, or network, at which one key's old and new rows differ.
    fn compare_spans<'a>(
        &'a self,
        histories: [History<'a>; 2],
        buffers: &mut [Vec<u8>; 2],
        mut report: impl FnMut(Option<(Change, Row<'a>)>) -> Result<()>,
    ) -> Result<()> {
        let (sides, mut overlaps) = ([&self.old, &self.new], Overlaps::default());
        let mut streams = histories.each_ref().map(|history| history.by_start().peekable());
        let identity = |row: &Row<'_>| self.new.fileset.identity(row.span());
        // The rows of one start, from both sides.
        let mut rows: Vec<(usize, Row<'a>)> = Vec::new();
        let start_of = |row: &Result<Row<'_>, Damage>| row.ok().map(|row| row.span().first);
        while let Some(start) =
            streams.iter_mut().filter_map(|rows| rows.peek().map(start_of)).min()
        {
            rows.clear();
            for (side, stream) in streams.iter_mut().enumerate() {
                while let Some(row) = stream.next_if(|row| start_of(row) == start) {
                    rows.push((side, sides[side].sound(row)?));
                }
            }
            rows.sort_by_key(|(_, row)| identity(row));
            for named in rows.chunk_by(|(_, left), (_, right)| identity(left) == identity(right)) {
                let (before, after) = named.split_at(named.partition_point(|(side, _)| *side == 0));
                let [olds, news] = [before, after].map(|rows| rows.iter().map(|(_, row)| Ok(*row)));
                let mut difference = self.compare(olds, news, buffers)?;
                // Equal text may have been read as other dates or numbers.
                for ((_, old), (_, new)) in
                    before.iter().zip(if difference.is_none() { after } else { &[] })
                {
                    let was = (old.span(), self.old.sound(old.rank())?);
                    let is = (new.span(), self.new.sound(new.rank())?);
                    let has_moved =
                        self.order_counts && !overlaps.keeps_order(is, old.order(), new.order());
                    if has_moved || self.same_matching && was != is {
                        difference = Some((Change::Changed, after[0].1));
                    }
                }
                report(difference)?;
            }
        }
        Ok(())
    }

    /// If the rows differ: how, and a row that names them.
    #[inline(always)]
    fn compare<'a>(
        &self,
        mut before: impl Iterator<Item = Result<Row<'a>>>,
        mut after: impl Iterator<Item = Result<Row<'a>>>,
        buffers: &mut [Vec<u8>; 2],
    ) -> Result<Option<(Change, Row<'a>)>> {
        let mut first = None;
        loop {
            match (before.next().transpose()?, after.next().transpose()?, first) {
                (None, None, _) => return Ok(None),
                (Some(old), None, None) => return Ok(Some((Change::Removed, old))),
                (None, Some(new), None) => return Ok(Some((Change::Added, new))),
                (Some(old), Some(new), _) => {
                    let named = *first.get_or_insert(new);
                    if !self.same_values(&old, &new, buffers)? {
                        return Ok(Some((Change::Changed, named)));
                    }
                }
                (.., Some(named)) => return Ok(Some((Change::Changed, named))),
            }
        }
    }

    fn same_values(
        &self,
        old: &Row<'_>,
        new: &Row<'_>,
        buffers: &mut [Vec<u8>; 2],
    ) -> Result<bool> {
        let [left, right] = buffers;
        for &(from, to) in &self.common {
            let was = self.old.sound(self.old.fileset.codec().cell(old, from, left))?;
            if was != self.new.sound(self.new.fileset.codec().cell(new, to, right))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn label(&self, names: &RecordBatch, change: &str) -> Result<RecordBatch> {
        let convert = |(column, field): (&ArrayRef, &Arc<Field>)| {
            let converted =
                Converter::to_type(field.data_type(), &Spelling::default()).convert(column);
            converted.map_err(|value| Error::bad_value("a key", field.name(), &value))
        };
        let mut columns = names
            .columns()
            .iter()
            .zip(self.schema.fields())
            .map(convert)
            .collect::<Result<Vec<_>>>()?;
        columns.push(Arc::new(StringArray::from(vec![change; names.num_rows()])));
        Ok(RecordBatch::try_new(self.schema.clone(), columns)?)
    }
}
