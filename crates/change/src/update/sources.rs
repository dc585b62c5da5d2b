//! Reads the rows to upsert and the keys to delete, and stages them.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use fileset_common::{
    DatabaseOpening, Error, ErrorKind, Opening, Result, Table, UpdateOptions, quoted,
};
use fileset_format::{OnDuplicate, hash_key};
use fileset_keys::{KeyState, Point, Span};
use fileset_lookup::rows::{Fault, RowCounts, RowMaker};
use fileset_lookup::{Test, View};
use fileset_store::Transaction;
use fileset_tables::Batch;
use fileset_values::{Kind, NameIndex, Spelling, find_column, is_uuid};

use super::UpdateReport;
use super::changes::{Changes, fetch_pages, tombstone_of};
use super::delete_when;
use super::log::{BEFORE_LOG, LogOrder};
use super::patch::WHOLE_KEY;
use super::widen::widen;
use crate::columns::{all_columns, deleting_columns, names};
use crate::load::SourceRows;
use crate::provenance::DELETED_BY;
use crate::reading::Reading;
use crate::since::{Since, note_other_rows};

const WHOLE_ROWS: &str = "an update replaces whole rows, so it needs every column";

/// How an update's tables are read.
struct Readers<'a> {
    options: &'a UpdateOptions,
    reading: Reading,
    spelling: Spelling,
    delete_when: Option<Test>,
}

impl Readers<'_> {
    fn maker(&self, fileset: &View, rows: &SourceRows, columns: &[usize]) -> Result<RowMaker> {
        let source = &*rows.schema();
        let (definition, names) = (fileset.definition(), NameIndex::of(source));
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
        RowMaker::for_existing(definition, source, columns, rows.spelling())
    }

    /// Opens the rows to upsert, and notes the columns that are left out.
    fn open(
        &self,
        source: Table,
        fileset: &View,
        notes: &mut Vec<String>,
    ) -> Result<(SourceRows, Option<Since>)> {
        let (definition, options) = (fileset.definition(), self.options);
        let since = Since::begin(options, &source, fileset, &self.spelling)?;
        let expected = names(fileset, &definition.matching_columns());
        let mut names = names(fileset, &all_columns(fileset));
        let tested = self.delete_when.as_ref().map(|it| it.column.clone());
        names.extend(tested.clone().filter(|it| fileset.column(it).is_err()));
        let database = DatabaseOpening {
            relation: &options.relation,
            columns: Some(&names),
            since: since.as_ref().and_then(Since::floor),
            any_order: definition.on_duplicate == OnDuplicate::Error && tested.is_none(),
        };
        let opening = Opening::new(&self.reading.values, &options.resources, &expected);
        let mut reader = self
            .reading
            .open(source, Opening { database, ..opening })?
            .bound_for(&definition.schema);
        let properties = &fileset.manifest().properties;
        if let Some(field) =
            self.delete_when.as_ref().and_then(|it| delete_when::rare_field(it, properties))
        {
            reader = reader.allowing_absent(field);
        }
        if let Some(column) = tested.filter(|column| !self.reading.has(&reader, column)) {
            let column = quoted(&column);
            return Err(Error::usage(format!("--delete-when: the source has no column {column}")));
        }
        notes.extend(self.reading.left_out(&reader, &names));
        // A source of deletions alone need have no more than names them.
        if self.delete_when.is_some() {
            let named = self::names(fileset, &deleting_columns(definition));
            names.retain(|name| named.contains(name) || self.reading.has(&reader, name));
        }
        let rows =
            self.reading.rows(reader, names.clone()).map_err(|error| match error.kind() {
                ErrorKind::Usage => error.with_hint(WHOLE_ROWS),
                _ => error,
            })?;
        Ok((rows, since))
    }
}

impl Changes {
    pub(super) fn read(
        mut current: View,
        (source, delete): (Option<Table>, Option<Table>),
        options: &UpdateOptions,
        transaction: &Transaction,
    ) -> Result<Self> {
        let (reading, resources) =
            (Reading::new(&options.read, &current.manifest().properties)?, &options.resources);
        let delete_when = delete_when::parse(&options.delete_when, current.definition())?;
        let log = delete_when.as_ref().map(|_| LogOrder(current.shape()));
        let readers =
            Readers { options, spelling: reading.values.spelling()?, reading, delete_when };
        let mut report = UpdateReport::default();
        let source =
            source.map(|source| readers.open(source, &current, &mut report.notes)).transpose()?;
        if let Some((rows, _)) = &source {
            current = widen(&current, &rows.schema())?;
        }
        let mut this = Self { report, log, ..Self::new(current, resources, transaction)? };
        if let Some(keys) = delete {
            this.delete(keys, &readers).map_err(|error| error.within("--delete"))?;
        }
        source.map_or(Ok(()), |source| this.upsert(source, &readers))?;
        Ok(this)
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

    fn delete(&mut self, keys: Table, readers: &Readers<'_>) -> Result<()> {
        let (current, loading) = (self.current.clone(), self.loading.clone());
        let definition = self.current.definition();
        let mut columns: Vec<usize> = definition.key.iter().map(|column| column.index).collect();
        let start = definition.ordered_column();
        columns.extend(start.filter(|_| columns.is_empty()).map(|column| column.index));
        let expected = names(&current, &columns);
        let opening = Opening::new(&readers.reading.values, &readers.options.resources, &expected);
        let reader = readers.reading.open(keys, opening)?.bound_for(&definition.schema);
        let start = start.filter(|start| readers.reading.has(&reader, &start.part.name));
        columns.extend(start.map(|column| column.index));
        let by_row = start.is_some() || definition.network_part().is_some();
        let rows = readers.reading.rows(reader, names(&current, &columns))?;
        let maker = readers.maker(&current, &rows, &columns)?;
        self.run(rows, move |batch| {
            let (converted, codec) = (maker.convert(batch.columns())?, current.codec());
            let (mut scatter, mut row) = (loading.staging.scatter(), Vec::new());
            let mut delete = |key: &[u8], span, order| {
                row.clear();
                codec.write_tombstone(key, &[], &mut row);
                if codec.is_ordered() {
                    codec.place(&mut row, span, order);
                }
                Ok::<_, Error>(scatter.push(hash_key(key), BEFORE_LOG, &row)?)
            };
            if by_row {
                let counts = maker.each_row(
                    &converted,
                    |_| 0,
                    |_, key, bytes| delete(key, codec.row(bytes).span(), 0),
                );
                return Ok((counts?, 0));
            }
            let keys = fetch_pages(&current, &maker, &converted)?;
            let mut counts = RowCounts { rows: keys.len() as u64, null_keys: keys.len() as u64 };
            for at in (0..keys.len()).filter(|&at| keys.state(at) == KeyState::Key) {
                counts.null_keys -= 1;
                delete(keys.get(at), Span { first: Point::MIN, last: Point::MAX }, WHOLE_KEY)?;
            }
            Ok((counts, 0))
        })
    }

    fn upsert(
        &mut self,
        (rows, since): (SourceRows, Option<Since>),
        readers: &Readers<'_>,
    ) -> Result<()> {
        let (current, loading, since) =
            (self.current.clone(), self.loading.clone(), since.map(Arc::new));
        let (given, mut columns) = (NameIndex::of(&rows.schema()), all_columns(&current));
        let is_lacking =
            |at: &mut usize| given.get(current.definition().schema.field(*at).name()).is_none();
        let lacking = names(&current, &columns.extract_if(.., is_lacking).collect::<Vec<_>>());
        let maker = readers.maker(&current, &rows, &columns)?;
        let (places, categories, filter) =
            (rows.places.clone(), maker.categories.clone(), since.clone());
        self.places = Some(places.clone());
        let deleting = |when: &Test| {
            let (source, column) = (rows.schema(), find_column(&rows.schema(), &when.column)?);
            let test = when.bind(column, source.field(column), rows.spelling());
            let columns = deleting_columns(current.definition());
            let maker = readers.maker(&current, &rows, &columns)?;
            Ok::<_, Error>((test.map_err(|error| error.within("--delete-when"))?, maker))
        };
        let (deleting, log) = (readers.delete_when.as_ref().map(deleting).transpose()?, self.log);
        let has_deleted = Arc::new(AtomicBool::new(false));
        let notes_deletion = has_deleted.clone();
        self.run(rows, move |whole| {
            let mut batch = whole.clone();
            if let Some(since) = &filter {
                let recent =
                    since.recent_rows(maker.convert(whole.columns())?.column(since.column))?;
                batch = whole.take(&recent).map_err(Error::from)?;
            }
            let too_old = (whole.len() - batch.len()) as u64;
            let located =
                |batch: &Batch, fault: Fault| fault.at(|row| places.describe(batch.position(row)));
            let stage = |maker: &RowMaker, batch: &Batch, deletes: bool| {
                let position =
                    |row| log.map_or(batch.position(row), |log| log.staged(batch.position(row)));
                let counts = maker.convert(batch.columns()).and_then(|converted| {
                    fetch_pages(&current, maker, &converted)?;
                    if !deletes {
                        return loading.add(maker, &converted, position);
                    }
                    let (codec, mut scatter) = (current.codec(), loading.staging.scatter());
                    let mut tombstone = Vec::new();
                    maker.each_row(&converted, position, |row, key, bytes| {
                        tombstone_of(codec, &codec.row(bytes), &mut tombstone)
                            .map_err(|damage| current.damaged(damage))?;
                        Ok(scatter.push(hash_key(key), position(row), &tombstone)?)
                    })
                });
                counts.map_err(|fault| located(batch, fault))
            };
            let Some((test, deleter)) = &deleting else {
                return Ok((stage(&maker, &batch, false)?, too_old));
            };
            let (upserts, deletes) = delete_when::split(test, batch.columns())
                .map_err(|fault| located(&batch, fault))?;
            if let Some((&row, name)) = upserts.first().zip(lacking.first()) {
                let (place, name) = (places.describe(batch.position(row as usize)), quoted(name));
                let message = format!("{place}: no column is named {name}; {WHOLE_ROWS}");
                return Err(Error::usage(message).into());
            }
            notes_deletion.fetch_or(!deletes.is_empty(), Relaxed);
            let take = |rows: &[u32]| batch.take(rows).map_err(Error::from);
            let counts = stage(&maker, &take(&upserts)?, false)?;
            Ok((counts + stage(deleter, &take(&deletes)?, true)?, too_old))
        })?;
        if let Some(when) = readers.delete_when.as_ref().filter(|_| has_deleted.load(Relaxed)) {
            self.manifest.properties.insert(DELETED_BY.into(), when.column.clone());
        }
        categories.settle(&mut self.manifest.definition, &mut self.manifest.properties);
        match since {
            Some(since) => since.record(&mut self.manifest.properties),
            None => note_other_rows(&mut self.manifest),
        }
        Ok(())
    }
}
