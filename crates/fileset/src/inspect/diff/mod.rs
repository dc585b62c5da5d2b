//! The keys that differ between two filesets. Both are in hash order, so one pass merges them.

mod definitions;
mod overlaps;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use fileset_change::scan::{Collector, Scanning, pieces};
use fileset_common::parallel::{Emit, ordered};
use fileset_common::{Error, Phase, Resources, Result};
use fileset_format::{Annex, Damage, Matching, OnDuplicate, Row, Shape};
use fileset_keys::KeyPart;
use fileset_lookup::View;
use fileset_probe::{Scan, Scanned};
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
    /// Whether equal bytes mean equal values.
    same_layout: bool,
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

    fn scan(&self, hashes: RangeInclusive<u64>) -> impl Iterator<Item = Result<Scanned<'_>>> {
        let scan = Scan::new(self.fileset.layers(), self.fileset.shape(), hashes);
        scan.live().map(|scanned| scanned.map_err(|damage| self.fileset.damaged(damage)))
    }

    fn rows<'a>(
        &'a self,
        key: Option<Scanned<'a>>,
    ) -> Result<impl Iterator<Item = Result<Row<'a>>>> {
        let damaged = |damage| self.fileset.damaged(damage);
        let rows = key.map(|key| key.rows(self.fileset.shape())).transpose().map_err(damaged)?;
        Ok(rows.into_iter().flatten().map(move |row| row.map_err(damaged)))
    }

    fn annex<'a>(&self, row: &Row<'a>) -> Result<Annex<'a>> {
        Ok(Annex::split(row.as_bytes()).map_err(|damage| self.fileset.damaged(damage))?.1)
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
        let same_layout = before.schema == after.schema && before.codings == after.codings;
        let bytes = old.fileset.snapshot().file_bytes() + new.fileset.snapshot().file_bytes();
        let same_matching = definitions::match_alike(before, after);
        let order_counts = matches!(after.matching, Matching::Range { .. })
            && after.on_duplicate != OnDuplicate::Error;
        let comparison = Comparison {
            old,
            new,
            common,
            same_layout,
            same_matching,
            order_counts,
            schema: schema.clone(),
        };

        let ((threads, batch_bytes), monitor) =
            (resources.pipeline(1, 0, 4 << 20)?, resources.monitor.clone());
        monitor.begin(Phase::Reading, Some(bytes));
        let batches = ordered(pieces(bytes, batch_bytes), threads, move |(hashes, share), emit| {
            comparison.run(hashes, 2 * batch_bytes, emit)?;
            monitor.advance(share)
        });
        Ok(Differences { columns, keys: Batches { schema, batches } })
    }
}

impl Comparison {
    fn run(
        &self,
        hashes: RangeInclusive<u64>,
        limit_bytes: usize,
        emit: Emit<'_, RecordBatch>,
    ) -> Result<()> {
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
        let (mut olds, mut news) = (self.old.scan(hashes.clone()), self.new.scan(hashes));
        let (mut old, mut new) = (olds.next().transpose()?, news.next().transpose()?);
        while old.is_some() || new.is_some() {
            let order = match (old, new) {
                (Some(old), Some(new)) => old.order().cmp(&new.order()),
                _ => old.is_none().cmp(&new.is_none()),
            };
            let before = old.filter(|_| order != Ordering::Greater);
            let after = new.filter(|_| order != Ordering::Less);
            match (self.old.fileset.shape(), self.new.fileset.shape()) {
                (Shape::Single, Shape::Single) => {
                    let [before, after] = [before, after].map(|it| it.map(|it| Ok(it.first)));
                    report(self.compare(before.into_iter(), after.into_iter(), &mut buffers)?)?;
                }
                (_, Shape::Ordered) => {
                    let differences = self.compare_spans(before, after, &mut buffers)?;
                    differences.into_iter().try_for_each(|it| report(Some(it)))?;
                }
                _ => {
                    let (before, after) = (self.old.rows(before)?, self.new.rows(after)?);
                    report(self.compare(before, after, &mut buffers)?)?;
                }
            }
            if order != Ordering::Greater {
                old = olds.next().transpose()?;
            }
            if order != Ordering::Less {
                new = news.next().transpose()?;
            }
        }
        for (collector, change) in collectors.iter_mut().zip(CHANGES) {
            collector.finish()?.map_or(Ok(()), |batch| emit(self.label(&batch, change)?))?;
        }
        Ok(())
    }

    /// A difference for each start, or network, at which one key's old and new rows differ.
    fn compare_spans<'a>(
        &'a self,
        old: Option<Scanned<'a>>,
        new: Option<Scanned<'a>>,
        buffers: &mut [Vec<u8>; 2],
    ) -> Result<Vec<(Change, Row<'a>)>> {
        // For each side: the rows, with their places in its source order.
        let mut starts: BTreeMap<_, [Vec<(usize, Row<'a>)>; 2]> = BTreeMap::new();
        for (side, rows) in [self.old.rows(old)?, self.new.rows(new)?].into_iter().enumerate() {
            for (place, row) in rows.enumerate() {
                let row = row?;
                let start = self.new.fileset.identity(self.new.annex(&row)?.span);
                starts.entry(start).or_default()[side].push((place, row));
            }
        }
        let (mut differences, mut overlaps) = (Vec::new(), Overlaps::default());
        for [before, after] in starts.into_values() {
            let [olds, news] = [&before, &after].map(|rows| rows.iter().map(|(_, row)| Ok(*row)));
            if let Some(difference) = self.compare(olds, news, buffers)? {
                differences.push(difference);
                continue;
            }
            // Equal text may have been read as other dates or numbers.
            let mut changed = false;
            for ((old_place, old), (new_place, new)) in before.iter().zip(&after) {
                let (was, is) = (self.old.annex(old)?, self.new.annex(new)?);
                changed |= self.same_matching && (was.span, was.rank) != (is.span, is.rank);
                changed |= self.order_counts && !overlaps.keeps_order(is, *old_place, *new_place);
            }
            differences.extend(changed.then(|| (Change::Changed, after[0].1)));
        }
        Ok(differences)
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
                    let same = self.same_values(&old, &new, buffers);
                    let named = *first.get_or_insert(new);
                    if !same.map_err(|damage| self.new.fileset.damaged(damage))? {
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
    ) -> Result<bool, Damage> {
        if self.same_layout && old.as_bytes() == new.as_bytes() {
            return Ok(true);
        }
        let [left, right] = buffers;
        for &(from, to) in &self.common {
            if self.old.fileset.codec().cell(old, from, left)?
                != self.new.fileset.codec().cell(new, to, right)?
            {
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
