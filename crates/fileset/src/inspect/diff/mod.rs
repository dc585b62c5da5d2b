//! How a fileset differs from another, or from a table.

mod definitions;
mod inner;
mod output;
mod overlaps;
mod rows;
mod table;

use std::sync::Arc;

use fileset_change::load::sift::SlotSet;
use fileset_change::scan::Piece;
use fileset_common::parallel::ordered;
use fileset_common::{
    Error, Options, Phase, ReadOptions, Relation, Resources, Result, Table, items,
};
use fileset_format::{Definition, Matching, OnDuplicate, Shape};
use fileset_keys::KeyPart;
use fileset_lookup::View;
use fileset_store::Location;
use serde::{Deserialize, Serialize};

use self::definitions::Compared;
use self::output::Output;
use self::rows::{Comparison, Side};
use super::scan::Batches;
use crate::fileset::Fileset;

/// The options of a comparison.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DiffOptions {
    /// The only columns whose changes count. By default all do, and so do the settings.
    pub compare: Vec<String>,
    /// Give whole rows, and not only their keys: the new rows, or the old ones if they were removed.
    pub rows: bool,
    /// The new rows, if they are in a database.
    #[serde(flatten)]
    pub relation: Relation,
    /// How a table is read, where that differs from how the old fileset's source was.
    #[serde(flatten)]
    pub read: ReadOptions,
    /// Memory and threads.
    #[serde(flatten)]
    pub resources: Resources,
}

impl Options for DiffOptions {}

/// How two filesets differ.
#[non_exhaustive]
pub struct Differences {
    /// What differs apart from the rows, in words: columns, their order, and how rows are matched.
    /// A column that only one has, or that changed type, is left out of the comparison of rows.
    pub columns: Vec<String>,
    /// One row for each key that differs: its columns, the start of its range or its as-of value if
    /// it has one, and `_change`, which is `added`, `removed` or `changed`. No batch is empty.
    /// With [`DiffOptions::rows`], the whole rows of those keys.
    pub keys: Batches,
    /// What was left out in reading a table. These are no differences.
    pub notes: Vec<String>,
}

#[derive(Clone, Copy)]
enum Change {
    Removed,
    Added,
    Changed,
}

impl Change {
    const ALL: [Self; 3] = [Self::Removed, Self::Added, Self::Changed];

    fn name(self) -> &'static str {
        ["removed", "added", "changed"][self as usize]
    }

    /// Whose rows report it: 0 for the old fileset, and 1 for the new.
    fn side(self) -> usize {
        usize::from(!matches!(self, Self::Removed))
    }
}

impl Fileset {
    /// Compares this fileset with a newer one that has the same kind of key.
    pub fn diff(&self, new: &Self, resources: &Resources) -> Result<Differences> {
        self.diff_with(new, &DiffOptions { resources: resources.clone(), ..Default::default() })
    }

    /// As [`Self::diff`], with options.
    pub fn diff_with(&self, new: &Self, options: &DiffOptions) -> Result<Differences> {
        if options.relation.is_given() || !options.read.given().is_empty() {
            return Err(Error::usage(
                "NEW is a fileset, so it takes no --table, --query or options for reading",
            ));
        }
        let room_bytes = options.resources.memory_bytes()? / 16;
        let is_plain = self.view.shape() != Shape::Ordered;
        let seen = is_plain.then(|| SlotSet::within(self.view.layers(), room_bytes)).flatten();
        compare((&self.view, seen.map(Arc::new)), &new.view, options, true)
    }

    /// Compares this fileset with a table, which is read as an update would read it, or with the
    /// fileset that a path names.
    pub fn diff_table(&self, new: impl Into<Table>, options: &DiffOptions) -> Result<Differences> {
        let new = new.into();
        if let Table::Files(paths) = &new
            && let [path] = &paths[..]
            && Location::parse(path).folder.is_fileset()
        {
            return self.diff_with(&Self::open_within(path, &options.resources)?, options);
        }
        let schema = self.schema();
        for name in items(&options.compare) {
            definitions::compared_place(&schema, &name, "OLD")?;
        }
        let table::Loaded { rows, seen, notes } = table::load(&self.view, new, options)?;
        Ok(Differences { notes, ..compare((&self.view, seen), &rows, options, false)? })
    }
}

fn key_rules(definition: &Definition) -> (usize, Vec<KeyPart>) {
    let columns = definition.key.iter().chain(definition.ordered_column());
    let rules = columns.map(|column| KeyPart { name: String::new(), ..column.part.clone() });
    (definition.key.len(), rules.collect())
}

fn compare(
    (old, seen): (&View, Option<Arc<SlotSet>>),
    new: &View,
    options: &DiffOptions,
    column_order_counts: bool,
) -> Result<Differences> {
    let (before, after) = (old.definition(), new.definition());
    if key_rules(before) != key_rules(after) {
        return Err(Error::usage("the two filesets' keys differ in number, type or rules"));
    }
    let (chosen, schemas) = (items(&options.compare), (&*before.schema, &*after.schema));
    let mut compared = Compared::new(schemas, &chosen, column_order_counts)?;
    compared.inner.iter().try_for_each(|it| it.check_occurs([old, new], &options.resources))?;
    let mut columns = std::mem::take(&mut compared.notes);
    if chosen.is_empty() {
        columns.extend(definitions::compare_settings(old, new));
    }
    let output = Output::new(before, after, options.rows);
    let (mut olds, mut news): (Vec<_>, Vec<_>) = compared.outer_columns().into_iter().unzip();
    if options.rows {
        (olds, news) =
            (output.gathered(Change::Removed).into(), output.gathered(Change::Added).into());
    }
    let widest = old.widest_row_bytes(&olds).max(new.widest_row_bytes(&news));
    let resources = options.resources.for_rows_of(widest)?;
    let comparison = Comparison {
        old: Side::of(old),
        new: Side::of(new),
        seen,
        compared,
        same_matching: chosen.is_empty() && definitions::match_alike(before, after),
        order_counts: matches!(after.matching, Matching::Range { .. })
            && after.on_duplicate != OnDuplicate::Error,
        whole_rows: options.rows,
        output,
    };
    let (schema, monitor) = (comparison.output.schema.clone(), options.resources.monitor.clone());
    let bytes = old.snapshot().file_bytes() + new.snapshot().file_bytes();
    let (threads, batch_bytes) = resources.pipeline(1, 0, 4 << 20)?;
    monitor.begin(Phase::Reading, Some(bytes));
    let batches = ordered(Piece::all(bytes, batch_bytes).map(Ok), threads, move |piece, emit| {
        comparison.run(&piece, 2 * batch_bytes, emit)?;
        monitor.advance(piece.bytes)
    });
    Ok(Differences { columns, keys: Batches { schema, batches }, notes: Vec::new() })
}
