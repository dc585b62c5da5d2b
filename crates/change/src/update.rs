//! Upserts and deletes, as a new layer.

use std::path::Path;
use std::sync::Arc;

use arrow_schema::Schema;
use fileset_common::{
    DatabaseOpening, Error, ErrorKind, Opening, Result, Table, UpdateOptions, quoted,
};
use fileset_format::{Damage, Entry, Manifest, Shape, hash_key, write_tombstone};
use fileset_keys::{KeyState, Keys};
use fileset_lookup::View;
use fileset_lookup::properties::now_unix_millis;
use fileset_lookup::rows::{Fault, RowCounts, RowMaker};
use fileset_probe::Scan;
use fileset_store::{OpenLayer, Snapshot};
use fileset_tables::Batch;
use fileset_values::{Kind, NameIndex, Spelling, find_name, is_uuid};
use serde::Serialize;

use crate::compact::{merge, merge_from};
use crate::load::{Destination, Loading, SourceRows};
use crate::ordered_update::OrderedChanges;
use crate::provenance::MADE_BY;
use crate::publish::{begin_change, budget, publish};
use crate::reading::Reading;
use crate::since::{Since, note_other_rows};

const POLICY_HINT: &str = "that is a flag of `fileset build`, whose choice every update follows";

/// What an update did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct UpdateReport {
    /// The generation that is now current.
    pub generation: u64,
    /// The rows that the fileset now has.
    pub rows: u64,
    /// The rows that it had.
    pub rows_before: u64,
    /// Keys that are new.
    pub keys_added: u64,
    /// Keys whose rows were written anew.
    pub keys_replaced: u64,
    /// Keys that are gone.
    pub keys_deleted: u64,
    /// Rows left out because a part of their key was null.
    pub null_keys: u64,
    /// Rows left out by the duplicate policy.
    pub duplicates: u64,
    /// Rows left out by `since`, those with no value in its column too.
    pub rows_too_old: u64,
    /// The layers that the fileset now has.
    pub layers: usize,
    /// What was skipped.
    pub notes: Vec<String>,
}

/// Deletes the keys in `delete`, then upserts the rows of `source`, as one new generation.
///
/// A row replaces its key's row; under `on_duplicate = all`, a key's rows replace all that it had.
/// With ranges, as-of or networks, a row replaces only those of its key that start where it does.
pub fn update(
    path: impl AsRef<Path>,
    source: Option<Table>,
    delete: Option<Table>,
    options: &UpdateOptions,
) -> Result<UpdateReport> {
    if source.is_none()
        && (delete.is_none() || options.since.is_some() || options.relation.is_given())
    {
        return Err(Error::usage("an update needs a source of rows, or --delete alone"));
    }
    if matches!(delete, Some(Table::Database(_))) {
        return Err(Error::usage("--delete takes a file of keys, not a URL"));
    }
    let (transaction, current) = begin_change(path.as_ref())?;
    let (resources, mut manifest) = (&options.resources, current.manifest().clone());
    let reading = Reading::new(&options.read, &manifest.properties)?;
    let mut change = Change {
        current: &current,
        options,
        spelling: reading.values.spelling()?,
        reading,
        loading: Loading::new(budget(resources, transaction.folder())?, &resources.monitor),
        ordered: (current.shape() == Shape::Ordered).then(Arc::default),
        report: UpdateReport { rows_before: manifest.rows, ..UpdateReport::default() },
    };
    manifest.loaded_unix_millis = now_unix_millis();
    delete.map(|keys| change.delete(keys).map_err(|error| error.within("--delete"))).transpose()?;
    let places = source.map(|rows| change.upsert(rows, &mut manifest)).transpose()?;

    let Change { loading, ordered, mut report, .. } = change;
    let positions = ordered.map(|changes| changes.add_to(&current, &loading)).transpose()?;
    let place = |at| {
        let position = positions.as_ref().map_or(Some(at), |positions| positions.get(&at).copied());
        let described = places.as_ref().zip(position).map(|(places, at)| places.describe(at));
        described.unwrap_or_else(|| "a row of the fileset".into())
    };
    let destination = |_| Destination::Fileset(&transaction);
    let (layer, duplicates) =
        loading.write(current.definition(), destination, &place).map_err(|error| {
            match error.kind() {
                ErrorKind::DuplicateKey => error.with_hint(POLICY_HINT),
                _ => error,
            }
        })?;
    report.duplicates = duplicates.rows_dropped;
    let layer = Arc::new(layer);
    count(&current, &layer, &mut manifest, &mut report)
        .map_err(|damage| current.damaged(damage))?;

    let mut snapshot = current.snapshot().clone();
    if report.keys_added + report.keys_replaced + report.keys_deleted > 0 {
        snapshot.layers.push(layer);
        if let Some(first) = merge_from(&snapshot.layers) {
            let merged = merge(
                &transaction,
                &View::new(snapshot.clone(), None, Spelling::default())?,
                first,
                resources,
            )?;
            snapshot.layers.splice(first.., [Arc::new(merged)]);
        }
    }
    let Snapshot { layers, .. } = snapshot;
    manifest.layers = layers.iter().map(|open| open.layer.clone()).collect();
    manifest.generation = transaction.generation();
    manifest.properties.insert(MADE_BY.into(), "update".into());
    let Manifest { generation, rows, .. } =
        publish(transaction, manifest, &options.guards, resources)?;
    Ok(UpdateReport { generation, rows, layers: layers.len(), ..report })
}

struct Change<'a> {
    current: &'a View,
    options: &'a UpdateOptions,
    reading: Reading,
    spelling: Spelling,
    loading: Loading,
    /// Where changes wait to be merged with their keys' other rows.
    ordered: Option<Arc<OrderedChanges>>,
    report: UpdateReport,
}

impl Change<'_> {
    fn names(&self, columns: &[usize]) -> Vec<String> {
        columns
            .iter()
            .map(|&column| self.current.definition().schema.field(column).name().clone())
            .collect()
    }

    fn maker(&self, source: &Schema, columns: &[usize]) -> Result<RowMaker> {
        let (definition, names) = (self.current.definition(), NameIndex::of(source));
        for field in columns.iter().map(|&column| definition.schema.field(column)) {
            let given = source.field(names.find(field.name())?).data_type();
            let kinds = (Kind::of(field.data_type()), Kind::of(given));
            if kinds == (Kind::Bytes, Kind::Text) && !is_uuid(field) {
                return Err(Error::usage(format!(
                    "the column {} is binary, and text could mean its bytes or their hexadecimal; \
                     give the rows as Parquet or Arrow",
                    quoted(field.name())
                )));
            }
        }
        RowMaker::for_existing(definition, source, columns, &self.spelling, false)
    }

    fn run(
        &mut self,
        rows: SourceRows,
        work: impl Fn(&Batch) -> Result<(RowCounts, u64), Fault> + Send + Sync + 'static,
    ) -> Result<()> {
        let notes = rows.notes();
        for outcome in rows.map(self.loading.budget.threads, &self.loading.monitor, work) {
            let (counts, too_old) = outcome?;
            self.report.null_keys += counts.null_keys;
            self.report.rows_too_old += too_old;
        }
        self.report.notes.extend(notes.lines());
        Ok(())
    }

    fn delete(&mut self, keys: Table) -> Result<()> {
        let definition = self.current.definition();
        let mut columns: Vec<usize> = definition.key.iter().map(|column| column.index).collect();
        let start = definition.ordered_column();
        columns.extend(start.filter(|_| columns.is_empty()).map(|column| column.index));
        let expected = self.names(&columns);
        let opening = Opening::new(&self.reading.values, &self.options.resources, &expected);
        let reader = self.reading.open(keys, opening)?;
        let start =
            start.filter(|start| find_name(&reader.column_names(), &start.part.name).is_ok());
        columns.extend(start.map(|column| column.index));
        let by_row = start.is_some() || definition.network_part().is_some();
        let rows = SourceRows::new(reader, Some(self.names(&columns)))?;
        let maker = self.maker(&rows.schema(), &columns)?;
        let (loading, ordered) = (self.loading.clone(), self.ordered.clone());
        self.run(rows, move |batch| {
            let converted = maker.convert(batch.columns())?;
            if let Some(ordered) = ordered.as_ref().filter(|_| by_row) {
                return Ok((ordered.delete_rows(&maker, &converted)?, 0));
            }
            let (mut keys, mut row, mut scatter) =
                (Keys::default(), vec![], loading.staging.scatter());
            maker.encode_keys(&converted, &mut keys)?;
            let mut counts = RowCounts { rows: keys.len() as u64, null_keys: keys.len() as u64 };
            for key in
                (0..keys.len()).filter(|&at| keys.state(at) == KeyState::Key).map(|at| keys.get(at))
            {
                counts.null_keys -= 1;
                ordered.as_ref().inspect(|ordered| ordered.delete_key(key));
                row.clear();
                write_tombstone(&mut row, key);
                scatter.push(hash_key(key), 0, &row, None).map_err(Error::from)?;
            }
            Ok((counts, 0))
        })
    }

    fn upsert(&mut self, source: Table, manifest: &mut Manifest) -> Result<fileset_tables::Places> {
        let (definition, options) = (self.current.definition(), self.options);
        let since = Since::begin(options, &source, self.current, &self.spelling)?.map(Arc::new);
        let all: Vec<usize> = (0..definition.schema.fields().len()).collect();
        let (names, expected) = (self.names(&all), self.names(&definition.matching_columns()));
        let database = DatabaseOpening {
            relation: &options.relation,
            columns: Some(&names),
            since: since.as_deref().and_then(Since::floor),
            any_order: definition.on_duplicate == fileset_format::OnDuplicate::Error,
        };
        let opening = Opening::new(&self.reading.values, &options.resources, &expected);
        let reader = self.reading.open(source, Opening { database, ..opening })?;
        let known = NameIndex::new(&names);
        for extra in reader.column_names().iter().filter(|name| known.get(name).is_none()) {
            self.report
                .notes
                .push(format!("left out the column {}, which the fileset lacks", quoted(extra)));
        }
        let rows =
            SourceRows::new(reader, Some(names.clone())).map_err(|error| match error.kind() {
                ErrorKind::Usage => {
                    error.with_hint("an update replaces whole rows, so it needs every column")
                }
                _ => error,
            })?;
        let maker = self.maker(&rows.schema(), &all)?;
        let (places, categories) = (rows.places.clone(), maker.categories.clone());
        let (loading, ordered, filter) =
            (self.loading.clone(), self.ordered.clone(), since.clone());
        let described = places.clone();
        self.run(rows, move |whole| {
            let mut batch = whole.clone();
            if let Some(since) = &filter {
                let recent =
                    since.recent_rows(maker.convert(whole.columns())?.column(since.column))?;
                batch = whole.take(&recent).map_err(Error::from)?;
            }
            let counts = match &ordered {
                Some(ordered) => ordered.upsert(&maker, &batch),
                None => loading.add(&maker, &batch, |row| batch.position(row)),
            };
            let counts =
                counts.map_err(|fault| fault.at(|row| described.describe(batch.position(row))))?;
            Ok((counts, (whole.len() - batch.len()) as u64))
        })?;
        categories.settle(&mut manifest.definition, &mut manifest.properties);
        match since {
            Some(since) => since.record(&mut manifest.properties),
            None => note_other_rows(manifest),
        }
        Ok(places)
    }
}

/// Brings the counts of keys and rows up to date, by looking up each key of the new layer.
fn count(
    current: &View,
    layer: &Arc<OpenLayer>,
    manifest: &mut Manifest,
    report: &mut UpdateReport,
) -> Result<(), Damage> {
    const BLOCK_KEYS: usize = 4096;
    let shape = current.shape();
    let rows_of =
        |entry: Entry<'_>| entry.rows(shape)?.try_fold(0, |count, row| row.map(|_| count + 1));
    let mut scan = Scan::new(std::slice::from_ref(layer), shape, 0..=u64::MAX);
    let mut prober = fileset_probe::Prober::new(current.index());
    let (mut keys, mut wanted, mut old_entries) = (Keys::default(), Vec::new(), Vec::new());
    loop {
        let block = scan.by_ref().take(BLOCK_KEYS).collect::<Result<Vec<_>, _>>()?;
        if block.is_empty() {
            break;
        }
        keys.clear();
        wanted.clear();
        for (row, new) in block.iter().enumerate() {
            keys.push(new.first.key());
            wanted.push(fileset_probe::Wanted { hash: new.hash, row });
        }
        prober.find(&keys, &mut wanted, &mut old_entries)?;
        for (new, old) in block.iter().zip(&old_entries) {
            manifest.rows -= old.map_or(Ok(0), rows_of)?;
            match (old, new.first.is_tombstone()) {
                (None, true) => {}
                (None, false) => report.keys_added += 1,
                (Some(_), true) => report.keys_deleted += 1,
                (Some(_), false) => report.keys_replaced += 1,
            }
        }
    }
    manifest.rows += layer.layer.total(|info| info.rows);
    manifest.keys = manifest.keys + report.keys_added - report.keys_deleted;
    Ok(())
}
