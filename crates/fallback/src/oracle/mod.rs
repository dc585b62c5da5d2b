//! Oracle, on its own driver.

mod settings;
mod values;

use std::time::Duration;

use oracledb::{Connection, ErrorKind, ToDbValue};

use crate::Fetched;
use crate::database::address::variable;
use crate::database::candidates::Candidates;
use crate::database::column::SourceColumn;
use crate::database::driver::{Driver, Failure, Origin, Scan, Select, Session, Sink, Table};
use crate::database::oracle_sql::{MAX_LIST, SESSION};
use crate::database::rows::Rows;
use crate::database::sql::{folded, join, name, padded_tuples};
use settings::{Settings, TLS_HINT};

/// Rows in one reply of a scan. The driver's own choice is 100.
const REPLY_ROWS: u32 = 4096;
/// Where any value may be long.
const REPLY_ROWS_WITH_LOBS: u32 = 64;
/// A killed or idle session, deadlock, start-up, shutdown, a lost connection, and failover.
const PASSING_CODES: [usize; 14] =
    [28, 60, 1012, 1033, 1034, 1089, 1092, 2396, 3113, 3114, 3135, 12572, 25402, 25408];
/// Too many sessions or processes, in all or of one user.
const CROWDED_CODES: [usize; 6] = [18, 20, 2391, 12516, 12519, 12520];

pub(crate) struct Oracle(Settings);

impl Oracle {
    pub(crate) fn new(rest: &str, is_jdbc: bool, is_sqlalchemy: bool) -> Result<Self, Failure> {
        Settings::parse(rest, is_jdbc, is_sqlalchemy, &variable).map(Self)
    }
}

impl Driver for Oracle {
    fn connect(&self) -> Result<Box<dyn Session>, Failure> {
        let connection = oracledb::connect(self.0.config.clone())?;
        connection.set_call_timeout(Some(self.0.connect_limit))?;
        for sql in SESSION {
            connection.execute(sql, &[])?;
        }
        Ok(Box::new(OracleSession(connection)))
    }

    fn is_local(&self) -> bool {
        self.0.stays_local
    }

    fn connect_limit(&self) -> Duration {
        self.0.connect_limit
    }
}

impl From<oracledb::Error> for Failure {
    fn from(error: oracledb::Error) -> Self {
        let message = error.to_string();
        let of_code = |code, message| match CROWDED_CODES.contains(&code) {
            true => Self::Crowded(message),
            false => Self::new(PASSING_CODES.contains(&code), message),
        };
        match error.kind() {
            ErrorKind::DbError(reported) => of_code(reported.code(), reported.message().to_owned()),
            ErrorKind::ListenerRefusedConnection(.., code) if CROWDED_CODES.contains(code) => {
                Self::Crowded(message)
            }
            // The second follows the first, when the server does not answer the interruption either.
            ErrorKind::CallTimeoutExceeded | ErrorKind::UnableToRecover => {
                Self::lasting("no answer in time; --query-timeout sets the limit")
            }
            ErrorKind::TlsOperation => Self::Lasting(format!("{message}; {TLS_HINT}")),
            // The driver keeps an error's cause to itself, but for its text.
            ErrorKind::StreamOperation
                if ["certificate", "corrupt", "alert"].iter().any(|it| message.contains(it)) =>
            {
                Self::Lasting(format!("{message}; {TLS_HINT}"))
            }
            // A listener that expects no TLS hangs up on it.
            ErrorKind::StreamOperation
                if message.contains("TLS") || message.contains("end of file") =>
            {
                Self::Passing(format!("{message}; {TLS_HINT}"))
            }
            // A listener forgets a service while its instance restarts.
            ErrorKind::StreamOperation
            | ErrorKind::DeadConnection
            | ErrorKind::NotConnected
            | ErrorKind::ListenerRefusedConnection(..)
            | ErrorKind::InvalidServiceName(..)
            | ErrorKind::InvalidSid(..) => Self::Passing(message),
            _ => Self::Lasting(message),
        }
    }
}

struct OracleSession(Connection);

fn select_from(columns: &[SourceColumn], table: &Table) -> Result<String, Failure> {
    let columns = columns.iter().map(values::read).collect::<Result<Vec<_>, _>>()?;
    Ok(format!("SELECT {} FROM {}", columns.join(", "), table.from))
}

impl OracleSession {
    fn query(
        &self,
        (sql, values): (&str, &[Box<dyn ToDbValue>]),
        columns: &[SourceColumn],
        reply_rows: u32,
        mut take: impl FnMut(&oracledb::Row) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let has_lobs =
            columns.iter().any(|it| ["lob", "json", "vector"].contains(&it.native.as_str()));
        let reply_rows = if has_lobs { REPLY_ROWS_WITH_LOBS } else { reply_rows };
        let statement =
            self.0.statement(sql)?.prefetch_rows(reply_rows).fetch_array_size(reply_rows);
        let values: Vec<_> = values.iter().map(|value| &**value).collect();
        statement.build()?.query(&values)?.try_for_each(|row| take(&row?))
    }

    fn columns_of(&self, sql: &str) -> Result<Vec<SourceColumn>, Failure> {
        Ok(self.0.query(sql, &[])?.columns().iter().map(values::column).collect())
    }
}

impl Session for OracleSession {
    fn set_time_limit(&mut self, limit: Duration) -> Result<(), Failure> {
        Ok(self.0.set_call_timeout(Some(limit))?)
    }

    fn describe(&mut self, origin: Origin<'_>) -> Result<Table, Failure> {
        let mut table = Table::of(origin, '"');
        table.value_check = Some(values::could_hold);
        table.columns = self.columns_of(&format!("SELECT * FROM {} WHERE 1 = 0", table.from))?;
        if let Origin::Table(_) = origin {
            // A view that joins or groups has no ROWID.
            match self.columns_of(&format!("SELECT t.ROWID FROM {} WHERE 1 = 0", table.from)) {
                Err(Failure::Lasting(_)) => {}
                found => table.storage_order = found.map(|_| Some("t.ROWID".into()))?,
            }
        }
        Ok(table)
    }

    fn plan(&mut self, select: &mut Select, _examples: &Candidates) -> Result<(), Failure> {
        select.refuse_caseless_bytes()?;
        select_from(&select.columns, &select.table)?;
        select.parts.iter().try_for_each(|part| values::placeholder(&part.column, 1).map(drop))?;
        // To explain a plan is to write to a table, so we do not.
        (select.plan.max_batch_keys, select.plan.max_tuples) = (MAX_LIST, MAX_LIST);
        Ok(())
    }

    fn fetch(&mut self, select: &Select, keys: &Candidates) -> Result<Fetched, Failure> {
        let (mut values, mut tuples) = (Vec::new(), Vec::new());
        for tuple in padded_tuples(keys, &select.plan) {
            let mut marks = Vec::new();
            for (value, part) in tuple.into_iter().zip(&select.parts) {
                values.push(values::bound(value, &part.column)?);
                marks.push(folded(part.nocase, values::placeholder(&part.column, values.len())?));
            }
            tuples.push(if let [only] = &marks[..] {
                only.clone()
            } else {
                format!("({})", marks.join(", "))
            });
        }
        let sql = format!(
            "{} WHERE ({}) IN ({}){}",
            select_from(&select.columns, &select.table)?,
            join(&select.parts, ", ", |part| folded(part.nocase, name(&part.column))),
            tuples.join(", "),
            select.order_by()
        );
        let mut rows = Rows::new(&select.columns, keys.len());
        // With room for one more row, the first reply also says that there is none.
        self.query((&sql, &values), &select.columns, MAX_LIST as u32 + 1, |row| {
            values::push_row(&mut rows, row, &select.columns).map(|()| rows.end_row())
        })?;
        Ok(rows.finish()?.into())
    }

    fn scan(&mut self, scan: &Scan, sink: &mut Sink<'_>) -> Result<(), Failure> {
        let (mut values, mut condition) = (Vec::new(), "1 = 1".to_owned());
        if let Some((column, bound)) = scan.bound()
            && let Ok(mark) = values::placeholder(column, 1)
        {
            values.push(values::bound(bound, column)?);
            condition = format!("{} >= {mark}", name(column));
        }
        let clauses = scan.clauses(name, |_, _| condition, "AND ROWNUM <= #");
        let sql = select_from(&scan.columns, &scan.table)? + &clauses;
        let mut rows = Rows::for_scan(&scan.columns);
        self.query((&sql, &values), &scan.columns, REPLY_ROWS, |row| {
            values::push_row(&mut rows, row, &scan.columns)?;
            rows.end_scanned_row(sink)
        })?;
        sink(rows.finish()?)
    }
}
