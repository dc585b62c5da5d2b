//! Any database with an ODBC driver.

mod settings;
mod type_name;
mod values;

use odbc_api::parameter::InputParameter;
use odbc_api::{Connection, ConnectionOptions, Cursor};

use crate::database::column::SourceColumn;
use crate::database::driver::{CONNECT_LIMIT, Driver, Failure, Session};
use crate::database::rows::Rows;
use crate::database::standard::{self, Dialect, EndRow, Link, Query, failure_of};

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
        let link = OdbcLink { connection, dialect, limit_seconds: 0 };
        Ok(standard::session(link, dialect, quote_mark))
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

struct OdbcLink {
    connection: Connection<'static>,
    dialect: Dialect,
    limit_seconds: usize,
}

impl Link for OdbcLink {
    fn set_time_limit(&mut self, seconds: usize) -> Result<(), Failure> {
        if self.dialect == Dialect::Mysql && seconds != self.limit_seconds {
            // MariaDB's driver drops the limit of a statement with parameters. MySQL skips the comment.
            let sql = format!("SET @fileset = 0 /*M! , max_statement_time = {seconds} */");
            self.connection.execute(&sql, (), None)?;
        }
        self.limit_seconds = seconds;
        Ok(())
    }

    fn columns(&mut self, sql: &str, runs: bool) -> Result<Vec<SourceColumn>, Failure> {
        if !runs {
            return values::columns(&mut self.connection.prepare(sql)?, self.dialect);
        }
        let result = self.connection.execute(sql, (), Some(self.limit_seconds))?;
        result.map_or(Ok(Vec::new()), |mut result| values::columns(&mut result, self.dialect))
    }

    fn query(
        &mut self,
        query: Query<'_>,
        rows: &mut Rows<'_>,
        end_row: EndRow<'_>,
    ) -> Result<(), Failure> {
        let values: Vec<Box<dyn InputParameter>> =
            query.values.iter().map(|(value, column)| values::bound(value, column)).collect();
        let mut read = || {
            let cursor =
                self.connection.execute(&query.sql, values.as_slice(), Some(self.limit_seconds))?;
            let mut cursor = cursor.ok_or_else(|| Failure::lasting("the query gave no result"))?;
            let mut reader = values::Reader::default();
            while let Some(mut row) = cursor.next_row()? {
                reader.push_row(rows, &mut row, query.columns, &query.positions)?;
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
