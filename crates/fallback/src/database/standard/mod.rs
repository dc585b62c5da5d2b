//! Any database behind a standard interface, ODBC or JDBC, in SQL that Oracle, SQL Server and Db2 all
//! accept.

mod dialect;

use std::time::Duration;

use arrow_array::cast::AsArray;
use dialect::Statements;
pub(crate) use dialect::{Dialect, WIDE};

use super::candidates::{Candidates, Param};
use super::column::{Kind, SourceColumn};
use super::driver::{Extent, Failure, Origin, SAMPLE_ROWS, Scan, Select, Session, Sink, Table};
use super::oracle_sql::MAX_LIST;
use super::rows::Rows;
use super::sql::padded_tuples;
use crate::Fetched;

const MAX_BYTES: usize = 1 << 20;
/// MySQL's drivers report a lost or refused connection under the general state.
const PASSING_MYSQL_CODES: [i32; 6] = [1053, 1927, 2002, 2003, 2006, 2013];
const MARIADB_TIME_LIMIT_CODE: i32 = 1969;

/// One connection, through one of those interfaces.
pub(crate) trait Link: Send {
    fn set_time_limit(&mut self, seconds: usize) -> Result<(), Failure>;

    /// Where it can send more than the dialect's own check lets through.
    fn value_check(&self) -> Option<fn(&SourceColumn, &Param) -> bool> {
        None
    }

    /// The columns of a query, which is run or else only prepared. One that is run has no rows.
    fn columns(&mut self, sql: &str, runs: bool) -> Result<Vec<SourceColumn>, Failure>;

    /// Adds the values of each row.
    fn query(
        &mut self,
        query: Query<'_>,
        rows: &mut Rows<'_>,
        end_row: EndRow<'_>,
    ) -> Result<(), Failure>;
}

/// Called after each row, for as long as it returns true.
pub(crate) type EndRow<'a> = &'a mut dyn FnMut(&mut Rows<'_>) -> Result<bool, Failure>;

pub(crate) struct Query<'a> {
    pub(crate) sql: String,
    /// Each with the column that it is compared with.
    pub(crate) values: Vec<(&'a Param, &'a SourceColumn)>,
    pub(crate) columns: &'a [SourceColumn],
    /// A column's position in a row, and in `columns`. A driver need only give a row's values from
    /// left to right, so they are in that order.
    pub(crate) positions: Vec<(usize, usize)>,
    /// The rows may not fit in memory.
    pub(crate) is_scan: bool,
}

pub(crate) fn session(
    link: impl Link + 'static,
    dialect: Dialect,
    quote_mark: char,
) -> Box<dyn Session> {
    Box::new(StandardSession { link, sql: Statements { dialect, quote_mark } })
}

/// What an SQLSTATE and the server's own code call for.
pub(crate) fn failure_of(state: &str, code: i32, message: String) -> Failure {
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
        "pkix",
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

fn every_row(rows: &mut Rows<'_>) -> Result<bool, Failure> {
    rows.end_row();
    Ok(true)
}

struct StandardSession<L> {
    link: L,
    sql: Statements,
}

impl<L: Link> StandardSession<L> {
    fn columns_of(&mut self, from: &str) -> Result<Vec<SourceColumn>, Failure> {
        self.link.columns(&format!("SELECT * FROM {from} WHERE 1 = 0"), true)
    }

    fn one_text(&mut self, sql: String) -> Result<String, Failure> {
        let columns = &[SourceColumn::new("", Kind::Text, "")];
        let query = Query { sql, values: vec![], columns, positions: vec![(0, 0)], is_scan: false };
        let mut rows = Rows::new(columns, 1);
        self.link.query(query, &mut rows, &mut every_row)?;
        let rows = rows.finish()?;
        Ok(rows.column(0).as_string::<i32>().iter().flatten().next().unwrap_or_default().into())
    }

    /// For a query that the server refuses as a subquery. It still serves a build.
    fn describe_bare(&mut self, query: &str, table: &mut Table) -> Result<(), Failure> {
        // SQL Server takes a subquery's `ORDER BY` only with this after it.
        let offset = format!("({query}\nOFFSET 0 ROWS) t");
        if self.sql.dialect == Dialect::SqlServer
            && let Ok(columns) = self.columns_of(&offset)
        {
            (table.from, table.columns) = (offset, columns);
        } else {
            table.columns = self.link.columns(query, false)?;
            table.is_bare = true;
        }
        Ok(())
    }
}

impl<L: Link> Session for StandardSession<L> {
    fn set_time_limit(&mut self, limit: Duration) -> Result<(), Failure> {
        // Drivers count in milliseconds of 32 bits.
        self.link.set_time_limit((limit.as_secs_f64().ceil() as usize).min(2_000_000))
    }

    fn describe(&mut self, origin: Origin<'_>) -> Result<Table, Failure> {
        let mut table = Table::of(origin, self.sql.quote_mark);
        table.value_check = self.link.value_check().or(Some(self.sql.dialect.value_check()));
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
        if self.sql.dialect == Dialect::Mysql {
            for part in select.parts.iter_mut().filter(|part| part.column.kind.is_text()) {
                let sql = self.sql.for_collation(&select.table, &part.column);
                part.column.collation = self.one_text(sql)?;
            }
        }
        // There is no standard call that shows a plan. Oracle's limit is within SQL Server's 2,098 parameters.
        let most = MAX_LIST / select.parts.len();
        (select.plan.max_batch_keys, select.plan.max_tuples) = (most, most);
        select.plan.max_bytes = MAX_BYTES;
        Ok(())
    }

    fn fetch(&mut self, select: &Select, keys: &Candidates) -> Result<Fetched, Failure> {
        let tuples = padded_tuples(keys, &select.plan);
        let values = tuples.iter().flat_map(|tuple| tuple.iter().zip(&select.parts));
        let query = Query {
            sql: self.sql.for_keys(select, tuples.len()),
            values: values.map(|(value, part)| (*value, &part.column)).collect(),
            columns: &select.columns,
            positions: (0..select.columns.len()).zip(0..).collect(),
            is_scan: false,
        };
        let mut rows = Rows::new(&select.columns, keys.len());
        self.link.query(query, &mut rows, &mut every_row)?;
        Ok(rows.finish()?.into())
    }

    fn scan(&mut self, scan: &Scan, sink: &mut Sink<'_>) -> Result<(), Failure> {
        let (sql, positions) = self.sql.for_scan(scan);
        let mut positions: Vec<_> = positions.into_iter().zip(0..).collect();
        positions.sort_unstable();
        let bound = scan.bound().filter(|_| !scan.table.is_bare);
        let values = Vec::from_iter(bound.map(|(column, bound)| (bound, column)));
        let query = Query { sql, values, columns: &scan.columns, positions, is_scan: true };
        let mut rows = Rows::for_scan(&scan.columns);
        // Not every dialect has words for a limit.
        let mut wanted = if let Extent::First = scan.extent { SAMPLE_ROWS } else { usize::MAX };
        self.link.query(query, &mut rows, &mut |rows| {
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
