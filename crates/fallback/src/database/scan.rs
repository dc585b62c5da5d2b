//! A streamed extract: one thread reads and converts, a few batches ahead of the caller.

use std::collections::HashSet;
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use arrow_array::{Array, RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use fileset_values::{Cells, SECONDS_PER_DAY, Scalar, Spelling, parse_plain_date};

use super::candidates::Param;
use super::column::{Kind, SourceColumn, schema_of};
use super::driver::{Extent, Failure, SAMPLE_ROWS, Scan};
use super::stored_forms::convert;
use super::{Database, Extract};
use crate::Error;

const BATCHES_AHEAD: usize = 2;
/// The `native` of a column of MongoDB's ObjectIds, which sort as their text does.
pub(crate) const OBJECT_IDS: &str = "objectId";

pub(super) fn start(
    database: &Database,
    extract: Extract<'_>,
    time_limit: Duration,
) -> Result<Box<dyn RecordBatchReader + Send>, Error> {
    let (pool, table) = (database.pool.clone(), database.table.clone());
    let mut columns = table.columns.clone();
    if let Some(names) = extract.columns {
        let mut seen = HashSet::new();
        columns = database.columns(names)?;
        columns.retain(|column| seen.insert(column.name.clone()));
    }
    let mut extent = Extent::All;
    if let Some((name, floor)) = extract.since.filter(|(_, floor)| !floor.is_empty()) {
        let column = database.column(name)?;
        let bound = server_bound(database, &column, Cells::new(floor).get(0), time_limit)?;
        if let Some(bound) = bound.filter(|bound| table.could_hold(&column, bound)) {
            extent = Extent::Since(column, bound);
        }
    }
    let (all_columns, any_order) = (extract.columns.is_none(), extract.any_order);
    let mut scan = Scan { table, columns, all_columns, any_order, extent };
    scan.columns = pool.run(time_limit, |session| session.survey(&scan))?;
    let schema = schema_of(&scan.columns);

    let (sender, batches) = mpsc::sync_channel(BATCHES_AHEAD);
    let read = move || {
        let mut has_delivered = false;
        let result = pool.run(time_limit, |session| {
            let scanned = session.scan(&scan, &mut |batch| {
                has_delivered = true;
                sender.send(Ok(Some(batch))).map_err(|_| Failure::lasting("the reader has gone"))
            });
            match scanned {
                // A second query would see other rows, in another order.
                Err(Failure::Passing(cause)) if has_delivered => Err(Failure::Lasting(format!(
                    "the extract broke off and cannot resume, so run it again: {cause}"
                ))),
                other => other,
            }
        });
        drop(sender.send(result.map(|()| None)));
    };
    std::thread::Builder::new().spawn(read).map_err(|error| database.pool.refusal(error))?;
    Ok(Box::new(Batches { schema, batches: Some(batches) }))
}

/// A value that the server can compare the column with, and that leaves out no row at or past
/// `floor`. Text has none in general, since it sorts by a collation, and "9" after "10".
fn server_bound(
    database: &Database,
    column: &SourceColumn,
    floor: Scalar<'_>,
    time_limit: Duration,
) -> Result<Option<Param>, Error> {
    // No clock is a day away from another.
    let day_before = |seconds: i64| seconds.div_euclid(SECONDS_PER_DAY) - 1;
    Ok(match (floor, column.kind) {
        (Scalar::Int(_) | Scalar::Decimal(..), kind) if kind.is_number() => {
            convert(floor, kind, &Spelling::default())
        }
        (Scalar::Timestamp(moment), Kind::Timestamp { zoned }) => {
            let slack = if zoned == moment.is_zoned() { 0 } else { SECONDS_PER_DAY };
            (moment.seconds.saturating_sub(slack)).checked_mul(1_000_000).map(Param::Timestamp)
        }
        (Scalar::Timestamp(moment), Kind::Date) => Some(Param::Date(day_before(moment.seconds))),
        (Scalar::Timestamp(moment), Kind::Text | Kind::PaddedText) => {
            // ISO times do sort by their dates.
            let is_iso =
                |text: &String| text.as_bytes().get(..10).and_then(parse_plain_date).is_some();
            let bound = Scalar::Date(day_before(moment.seconds)).to_string();
            let sample = sample_texts(database, column, time_limit)?;
            (!sample.is_empty() && sample.iter().chain([&bound]).all(is_iso))
                .then_some(Param::Text(bound))
        }
        // MongoDB sorts bytes by their length first.
        (Scalar::Bytes(bytes), Kind::Bytes) if !column.loose => Some(Param::Bytes(bytes.to_vec())),
        (Scalar::Text(text), _) if column.native == OBJECT_IDS => Some(Param::Text(text.into())),
        _ => None,
    })
}

/// The text in a column's first rows and, where they are cheap to find, its last.
pub(super) fn sample_texts(
    database: &Database,
    column: &SourceColumn,
    time_limit: Duration,
) -> Result<Vec<String>, Error> {
    // Any value fits a column of bytes.
    let kind = if column.loose { Kind::Bytes } else { column.kind };
    let read = |extent| {
        let (table, columns) =
            (database.table.clone(), vec![SourceColumn { kind, ..column.clone() }]);
        let scan = Scan { table, columns, all_columns: false, any_order: true, extent };
        database.pool.run(time_limit, |session| {
            let (mut texts, mut rows) = (Vec::new(), 0);
            session.scan(&scan, &mut |batch| {
                let cells = Cells::new(batch.column(0));
                texts.extend((0..batch.num_rows()).filter_map(|row| match cells.get(row) {
                    Scalar::Text(text) => Some(text.to_owned()),
                    Scalar::Bytes(bytes) => str::from_utf8(bytes).ok().map(str::to_owned),
                    _ => None,
                }));
                rows += batch.num_rows();
                Ok(())
            })?;
            Ok((texts, rows))
        })
    };
    let (mut texts, rows) = read(Extent::First)?;
    if rows >= SAMPLE_ROWS && database.table.last_rows.is_some() {
        texts.extend(read(Extent::Last)?.0);
    }
    Ok(texts)
}

struct Batches {
    schema: SchemaRef,
    /// `Ok(None)` marks the end, so that a crashed thread does not pass for a short table.
    batches: Option<Receiver<Result<Option<RecordBatch>, Error>>>,
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let crashed = |_| Err(Error::Invalid("the database driver crashed".into()));
        let next = self.batches.as_ref()?.recv().unwrap_or_else(crashed);
        if !matches!(next, Ok(Some(_))) {
            self.batches = None;
        }
        next.map_err(|error| ArrowError::ExternalError(error.into())).transpose()
    }
}

impl RecordBatchReader for Batches {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
