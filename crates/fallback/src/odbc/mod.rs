//! Any database with an ODBC driver, in SQL that Oracle, SQL Server and Db2 all accept.

mod dialect;
mod settings;
mod type_name;
mod values;

use std::time::Duration;

use odbc_api::parameter::InputParameter;
use odbc_api::{Connection, ConnectionOptions, Cursor};

use crate::Fetched;
use crate::database::candidates::Candidates;
use crate::database::column::SourceColumn;
use crate::database::driver::{
    CONNECT_LIMIT, Driver, Extent, Failure, Origin, SAMPLE_ROWS, Scan, Select, Session, Sink, Table,
};
use crate::database::oracle_sql::MAX_LIST;
use crate::database::rows::Rows;
use crate::database::sql::padded_tuples;
use dialect::{Dialect, Statements};

const MAX_BYTES: usize = 1 << 20;
/// MySQL's drivers report a lost or refused connection under the general state.
const PASSING_MYSQL_CODES: [i32; 6] = [1053, 1927, 2002, 2003, 2006, 2013];
const MARIADB_TIME_LIMIT_CODE: i32 = 1969;

pub(crate) struct Odbc(String);

impl Odbc {
    pub(crate) fn new(connection: &str) -> Result<Self, Failure> {
        settings::complete(connection).map(Self)
    }
}

impl Driver for Odbc {
    fn is_local(&self) -> bool {
        settings::names_local_server(&self.0)
    }

    fn connect(&self) -> Result<Box<dyn Session>, Failure> {
        let login_timeout_sec = Some(CONNECT_LIMIT.as_secs() as u32);
        let options = ConnectionOptions { login_timeout_sec, ..ConnectionOptions::default() };
        // MariaDB's driver reads on to a NUL, whatever length it is given.
        let terminated = format!("{}\0", self.0);
        let text = &terminated[..self.0.len()];
        let connection = odbc_api::environment()?.connect_with_connection_string(text, options)?;
        let dialect = Dialect::of(&connection.database_management_system_name()?);
        for sql in dialect.session() {
            connection.execute(sql, (), None)?;
        }
        let quote_mark = connection.identifier_quote_char()?.unwrap_or('"');
        Ok(Box::new(OdbcSession {
            connection,
            sql: Statements { dialect, quote_mark },
            limit_seconds: 0,
        }))
    }
}

impl From<odbc_api::Error> for Failure {
    fn from(error: odbc_api::Error) -> Self {
        let odbc_api::Error::Diagnostics { record, .. } = &error else {
            return Self::lasting(error);
        };
        failure_of(record.state.as_str(), record.native_error, record.to_string())
    }
}

fn failure_of(state: &str, code: i32, message: String) -> Failure {
    if ["HYT00", "57014"].contains(&state) || code == MARIADB_TIME_LIMIT_CODE {
        return Failure::Lasting(format!("{message}; --query-timeout sets the limit"));
    }
    // Some drivers report a refused login or certificate as a connection's failure. To try such a
    // login again may lock the account.
    let refusals = [
        "authentication",
        "certificate",
        "denied",
        "does not exist",
        "login failed",
        "parse error",
        "password",
        "sql30082n",
        "support ssl",
    ];
    let lower = message.to_lowercase();
    let is_lost = state.starts_with("08") && !refusals.iter().any(|it| lower.contains(it));
    let is_passing = is_lost
        || ["40001", "40P01", "57P01", "57P02", "57P03"].contains(&state)
        || state.starts_with("HY0") && PASSING_MYSQL_CODES.contains(&code);
    Failure::new(is_passing, message)
}

struct OdbcSession {
    connection: Connection<'static>,
    sql: Statements,
    limit_seconds: usize,
}

type Values = Vec<Box<dyn InputParameter>>;

impl OdbcSession {
    fn columns_of(&self, from: &str) -> Result<Vec<SourceColumn>, Failure> {
        let sql = format!("SELECT * FROM {from} WHERE 1 = 0");
        let result = self.connection.execute(&sql, (), Some(self.limit_seconds))?;
        result.map_or(Ok(Vec::new()), |mut result| values::columns(&mut result, self.sql.dialect))
    }

    /// For a query that the server refuses as a subquery. It still serves a build.
    fn describe_bare(&self, query: &str, table: &mut Table) -> Result<(), Failure> {
        // SQL Server takes a subquery's `ORDER BY` only with this after it.
        let offset = format!("({query}\nOFFSET 0 ROWS) t");
        if self.sql.dialect == Dialect::SqlServer
            && let Ok(columns) = self.columns_of(&offset)
        {
            (table.from, table.columns) = (offset, columns);
        } else {
            table.columns =
                values::columns(&mut self.connection.prepare(query)?, self.sql.dialect)?;
            table.is_bare = true;
        }
        Ok(())
    }

    /// Adds the values at `positions` in each row of a query, and calls `end_row` after each, for
    /// as long as that returns true.
    fn query(
        &self,
        (sql, values): (String, Values),
        (columns, positions): (&[SourceColumn], Vec<usize>),
        rows: &mut Rows<'_>,
        mut end_row: impl FnMut(&mut Rows<'_>) -> Result<bool, Failure>,
    ) -> Result<(), Failure> {
        // A driver need only give a row's values from left to right.
        let mut positions: Vec<_> = positions.into_iter().zip(0..).collect();
        positions.sort_unstable();
        let mut read = || {
            let cursor =
                self.connection.execute(&sql, values.as_slice(), Some(self.limit_seconds))?;
            let mut cursor = cursor.ok_or_else(|| Failure::lasting("the query gave no result"))?;
            let mut reader = values::Reader::default();
            while let Some(mut row) = cursor.next_row()? {
                reader.push_row(rows, &mut row, columns, &positions)?;
                if !end_row(rows)? {
                    break;
                }
            }
            Ok(())
        };
        read().map_err(|failure| match failure {
            Failure::Lasting(cause) if self.connection.is_dead().unwrap_or(false) => {
                Failure::Passing(cause)
            }
            other => other,
        })
    }
}

impl Session for OdbcSession {
    fn set_time_limit(&mut self, limit: Duration) -> Result<(), Failure> {
        // Drivers count in milliseconds of 32 bits.
        let seconds = (limit.as_secs_f64().ceil() as usize).min(2_000_000);
        if self.sql.dialect == Dialect::Mysql && seconds != self.limit_seconds {
            // MariaDB's driver drops the limit of a statement with parameters. MySQL skips the comment.
            let sql = format!("SET @fileset = 0 /*M! , max_statement_time = {seconds} */");
            self.connection.execute(&sql, (), None)?;
        }
        self.limit_seconds = seconds;
        Ok(())
    }

    fn describe(&mut self, origin: Origin<'_>) -> Result<Table, Failure> {
        let mut table = Table::of(origin, self.sql.quote_mark);
        table.value_check = Some(self.sql.dialect.value_check());
        match (self.columns_of(&table.from), origin) {
            (Err(Failure::Lasting(cause)), Origin::Query(query)) if dialect::only_reads(query) => {
                self.describe_bare(query, &mut table).map_err(|_| Failure::Lasting(cause))?;
            }
            (columns, _) => table.columns = columns?,
        }
        Ok(table)
    }

    fn plan(&mut self, select: &mut Select, _examples: &Candidates) -> Result<(), Failure> {
        select.refuse_caseless_bytes()?;
        if select.table.is_bare {
            self.columns_of(&select.table.from).map_err(|it| it.about("--query as a subquery"))?;
        }
        // ODBC has no call that shows a plan. Oracle's limit is within SQL Server's 2,098 parameters.
        let most = MAX_LIST / select.parts.len();
        (select.plan.max_batch_keys, select.plan.max_tuples) = (most, most);
        select.plan.max_bytes = MAX_BYTES;
        Ok(())
    }

    fn fetch(&mut self, select: &Select, keys: &Candidates) -> Result<Fetched, Failure> {
        let tuples = padded_tuples(keys, &select.plan);
        let values = tuples.iter().flat_map(|tuple| tuple.iter().zip(&select.parts));
        let values = values.map(|(value, part)| values::bound(value, &part.column)).collect();
        let mut rows = Rows::new(&select.columns, keys.len());
        let layout = (select.columns.as_slice(), (0..select.columns.len()).collect());
        self.query((self.sql.for_keys(select, tuples.len()), values), layout, &mut rows, |rows| {
            rows.end_row();
            Ok(true)
        })?;
        Ok(rows.finish()?.into())
    }

    fn scan(&mut self, scan: &Scan, sink: &mut Sink<'_>) -> Result<(), Failure> {
        let (sql, positions) = self.sql.for_scan(scan);
        let bound = scan.bound().filter(|_| !scan.table.is_bare);
        let values = Vec::from_iter(bound.map(|(column, bound)| values::bound(bound, column)));
        let mut rows = Rows::for_scan(&scan.columns);
        // Not every dialect has words for a limit.
        let mut wanted = if let Extent::First = scan.extent { SAMPLE_ROWS } else { usize::MAX };
        self.query((sql, values), (&scan.columns, positions), &mut rows, |rows| {
            wanted -= 1;
            rows.end_scanned_row(sink).map(|()| wanted > 0)
        })?;
        sink(rows.finish()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_login_is_not_tried_again_whatever_its_state() {
        let is_retried = |code, message: &str| {
            matches!(failure_of("08001", code, message.into()), Failure::Passing(_))
        };
        assert!(!is_retried(-30082, "SQL30082N  Security processing failed with reason \"24\""));
        assert!(!is_retried(18456, "Login failed for user 'ann'."));
        assert!(is_retried(-30081, "SQL30081N  A communication error has been detected."));
    }
}
