//! SQLite, embedded and read-only.

mod queries;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use fileset_values::Scalar;
use rusqlite::functions::FunctionFlags;
use rusqlite::types::{Value, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, params_from_iter};

use crate::database::candidates::Candidates;
use crate::database::column::{Kind, SourceColumn, Survey};
use crate::database::driver::{
    Driver, Failure, Folding, Origin, Scan, Select, Session, Sink, Table,
};
use crate::database::rows::Rows;
use crate::database::sql::{join, quote};
use crate::{Fetched, lock};

/// The rows from which a lookup judges the columns' types.
const JUDGED_ROWS: usize = 2000;
/// The virtual machine's steps between looks at the clock.
const CLOCK_STEPS: i32 = 100_000;

pub(crate) struct Sqlite {
    path: PathBuf,
}

impl Sqlite {
    pub(crate) fn new(path: &str, base: Option<&Path>) -> Result<Self, Failure> {
        // An absolute path is never taken for a `file:` URI or for `:memory:`.
        let find = |path| base.unwrap_or(Path::new("")).join(path).canonicalize();
        let found = find(path.strip_prefix("//").unwrap_or(path));
        // To SQLAlchemy, the path in `sqlite:///PATH` is relative.
        let found = found.or_else(|missing| path.strip_prefix("///").map_or(Err(missing), find));
        Ok(Self { path: found.map_err(Failure::lasting)? })
    }
}

impl Driver for Sqlite {
    fn connect(&self) -> Result<Box<dyn Session>, Failure> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut connection = Connection::open_with_flags(&self.path, flags)?;
        let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;
        connection.create_scalar_function(queries::LOWER, 1, pure, |call| {
            Ok(match call.get_raw(0) {
                ValueRef::Text(text) | ValueRef::Blob(text) => {
                    Value::Text(String::from_utf8_lossy(text).to_lowercase())
                }
                ValueRef::Integer(whole) => Value::Text(whole.to_string()),
                ValueRef::Real(float) => Value::Real(float),
                ValueRef::Null => Value::Null,
            })
        })?;
        let deadline = Arc::new(Mutex::new(None));
        let watched = deadline.clone();
        let is_late = move || lock(&watched).is_some_and(|deadline| Instant::now() > deadline);
        connection.progress_handler(CLOCK_STEPS, Some(is_late))?;
        // Mapped pages spare a system call and a copy for each step down an index.
        connection.pragma_update(None, "mmap_size", i64::MAX)?;
        Ok(Box::new(SqliteSession { connection, deadline, time_limit: Duration::MAX }))
    }

    fn is_local(&self) -> bool {
        true
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => Self::new(true, error),
            Some(ErrorCode::OperationInterrupted) => {
                Self::lasting("the query ran out of time; --query-timeout sets the limit")
            }
            _ => match error {
                rusqlite::Error::SqlInputError { msg, .. } => Self::Lasting(msg),
                other => Self::lasting(other),
            },
        }
    }
}

struct SqliteSession {
    connection: Connection,
    deadline: Arc<Mutex<Option<Instant>>>,
    time_limit: Duration,
}

impl SqliteSession {
    fn restart_clock(&self) {
        *lock(&self.deadline) = Instant::now().checked_add(self.time_limit);
    }

    fn first_rows(&self, sql: &str, columns: &[SourceColumn]) -> Result<RecordBatch, Failure> {
        let mut statement = self.connection.prepare(sql)?;
        let (mut found, mut rows) = (statement.raw_query(), Rows::new(columns, JUDGED_ROWS));
        while let Some(row) = found.next()?.filter(|_| !rows.is_full()) {
            push_row(&mut rows, row, columns.len())?;
            rows.end_row();
        }
        rows.finish()
    }

    /// A table is stored by its rowid, or else by its primary key. A view has neither.
    fn read_storage_order(&self, path: &[String], table: &mut Table) -> Result<(), Failure> {
        let mut terms = vec![("t._rowid_".to_owned(), false)];
        if self.connection.prepare(&format!("SELECT t._rowid_ FROM {}", table.from)).is_err() {
            let sql = "SELECT c.name, c.coll, c.desc FROM pragma_index_list(?) i, \
                       pragma_index_xinfo(i.name) c WHERE i.origin = 'pk' AND c.key ORDER BY c.seqno";
            let mut statement = self.connection.prepare(sql)?;
            let found = statement.query_map([path.last()], |row| {
                let [name, collation] =
                    [row.get::<_, String>(0)?, row.get(1)?].map(|it| quote(&it, '"'));
                Ok((format!("t.{name} COLLATE {collation}"), row.get(2)?))
            });
            terms = found?.collect::<Result<_, _>>()?;
        }
        let order = |is_reversed| {
            join(&terms, ", ", |(term, descends)| {
                format!("{term}{}", if *descends == is_reversed { "" } else { " DESC" })
            })
        };
        if !terms.is_empty() {
            table.storage_order = Some(order(false));
            table.last_rows = Some(format!("ORDER BY {}", order(true)));
        }
        Ok(())
    }

    /// Sets each column's kind by what the query's rows hold; by its declaration if all are null.
    fn survey_rows(
        &self,
        sql: &str,
        values: &[Value],
        columns: &mut [SourceColumn],
    ) -> Result<(), Failure> {
        let mut surveys = vec![Survey::default(); columns.len()];
        for (survey, column) in surveys.iter_mut().zip(&*columns) {
            // SQLite stores a whole DECIMAL as an integer, so a sample may hold no fraction yet.
            if queries::declared_kind(&column.native) == Kind::Float64 {
                survey.see(Scalar::Float64(0.0), Kind::Float64);
            }
        }
        let mut statement = self.connection.prepare(sql)?;
        let mut rows = statement.query(params_from_iter(values))?;
        let mut count = 0_usize;
        while let Some(row) = rows.next()? {
            for (at, survey) in surveys.iter_mut().enumerate() {
                let value = scalar(row.get_ref(at)?);
                let own = match value {
                    Scalar::Int(_) => Kind::Int64,
                    Scalar::Float64(_) => Kind::Float64,
                    Scalar::Bytes(_) => Kind::Bytes,
                    _ => Kind::Text,
                };
                survey.see(value, own);
            }
            count += 1;
            if count.is_multiple_of(JUDGED_ROWS) {
                self.restart_clock();
            }
        }
        for (column, survey) in columns.iter_mut().zip(surveys) {
            column.kind = survey.kind().unwrap_or(queries::declared_kind(&column.native));
        }
        Ok(())
    }
}

impl Session for SqliteSession {
    fn set_time_limit(&mut self, limit: Duration) -> Result<(), Failure> {
        self.time_limit = limit;
        self.restart_clock();
        Ok(())
    }

    fn describe(&mut self, origin: Origin<'_>) -> Result<Table, Failure> {
        let mut table = Table::of(origin, '"');
        let sql = format!("SELECT * FROM {} LIMIT {JUDGED_ROWS}", table.from);
        for column in self.connection.prepare(&sql)?.columns() {
            let declared = column.decl_type().unwrap_or_default().to_ascii_uppercase();
            let column = SourceColumn::new(column.name(), Kind::Text, &declared);
            table.columns.push(SourceColumn { loose: true, ..column });
        }
        self.survey_rows(&sql, &[], &mut table.columns)?;
        table.first_rows = self.first_rows(&sql, &table.columns).ok();
        table.value_check = Some(queries::could_hold);
        if let Origin::Table(path) = origin {
            self.read_storage_order(path, &mut table)?;
        }
        Ok(table)
    }

    fn plan(&mut self, select: &mut Select, examples: &Candidates) -> Result<(), Failure> {
        for part in &mut select.parts {
            part.folding =
                if part.column.kind == Kind::Bytes { Folding::None } else { Folding::Ascii };
        }
        let sql = queries::for_one_key(select, &examples.widths());
        let mut statement = self.connection.prepare(&format!("EXPLAIN QUERY PLAN {sql}"))?;
        let mut steps = statement.raw_query();
        let mut lacks_index = false;
        while let Some(step) = steps.next()? {
            let step: String = step.get(3)?;
            lacks_index |= step.starts_with("SCAN") && step != "SCAN CONSTANT ROW";
            lacks_index |= step.contains("AUTOMATIC");
        }
        select.plan.lacks_index = lacks_index || examples.need_full_folding(&select.parts);
        select.plan.max_batch_keys = if lacks_index { 16_384 } else { 4096 };
        select.plan.max_tuples = queries::MAX_PARAMETERS / select.parts.len();
        Ok(())
    }

    fn fetch(&mut self, select: &Select, keys: &Candidates) -> Result<Fetched, Failure> {
        // One read transaction takes the file's lock once, not once a key.
        let transaction = self.connection.unchecked_transaction()?;
        let mut rows = Rows::new(&select.columns, keys.len());
        if select.plan.lacks_index || keys.need_full_folding(&select.parts) {
            let (sql, values) = queries::for_one_pass(select, keys);
            let mut statement = transaction.prepare_cached(&sql)?;
            let mut found = statement.query(params_from_iter(values))?;
            while let Some(row) = found.next()? {
                push_row(&mut rows, row, select.columns.len())?;
                rows.end_row();
            }
            return Ok(rows.finish()?.into());
        }

        let keys = queries::distinct_by_affinity(select, keys);
        let widths = keys.widths();
        let mut statement = transaction.prepare_cached(&queries::for_one_key(select, &widths))?;
        let mut ordinals = Vec::with_capacity(keys.len());
        for key in 0..keys.len() {
            let slots = widths
                .iter()
                .enumerate()
                .flat_map(|(part, &width)| (0..width).map(move |slot| (part, slot)));
            let values = slots.map(|(part, slot)| queries::value(keys.slot(key, part, slot)));
            let mut found = statement.query(params_from_iter(values))?;
            while let Some(row) = found.next()? {
                push_row(&mut rows, row, select.columns.len())?;
                rows.end_row();
                ordinals.push(key as u32);
            }
        }
        Ok(Fetched { ordinals: Some(ordinals), ..rows.finish()?.into() })
    }

    fn survey(&mut self, scan: &Scan) -> Result<Vec<SourceColumn>, Failure> {
        let (sql, values) = queries::for_scan(scan);
        let mut columns = scan.columns.clone();
        self.survey_rows(&sql, &values, &mut columns)?;
        Ok(columns)
    }

    fn scan(&mut self, scan: &Scan, sink: &mut Sink<'_>) -> Result<(), Failure> {
        let (sql, values) = queries::for_scan(scan);
        let mut statement = self.connection.prepare(&sql)?;
        let mut found = statement.query(params_from_iter(values))?;
        let mut rows = Rows::for_scan(&scan.columns);
        let mut sink = |batch| sink(batch).map(|()| self.restart_clock());
        while let Some(row) = found.next()? {
            push_row(&mut rows, row, scan.columns.len())?;
            rows.end_scanned_row(&mut sink)?;
        }
        sink(rows.finish()?)
    }
}

fn push_row(rows: &mut Rows<'_>, row: &Row<'_>, columns: usize) -> Result<(), Failure> {
    (0..columns).try_for_each(|at| rows.push(at, scalar(row.get_ref(at)?)))
}

#[inline]
fn scalar(value: ValueRef<'_>) -> Scalar<'_> {
    match value {
        ValueRef::Null => Scalar::Null,
        ValueRef::Integer(whole) => Scalar::Int(whole.into()),
        ValueRef::Real(float) => Scalar::Float64(float),
        ValueRef::Text(text) => str::from_utf8(text).map_or(Scalar::Bytes(text), Scalar::Text),
        ValueRef::Blob(bytes) => Scalar::Bytes(bytes),
    }
}
