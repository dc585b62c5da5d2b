//! Any database with a JDBC driver, where the library runs inside a JVM.

mod host;
mod values;

use fileset_values::Cells;
pub use host::{Bound, Connection, Connector, Described, Getter, Host, Refusal, Result, set_host};

use crate::database::address::{Address, is_local, plain};
use crate::database::candidates::Param;
use crate::database::column::SourceColumn;
use crate::database::driver::{Driver, Failure, Session};
use crate::database::rows::Rows;
use crate::database::sql::postgres_could_hold;
use crate::database::standard::{self, Dialect, EndRow, Link, Query, failure_of};

type Outcome<T> = std::result::Result<T, Failure>;

/// PostgreSQL's state, and MySQL's codes, for too many connections.
const CROWDED_STATE: &str = "53300";
const CROWDED_CODES: [i32; 3] = [1040, 1203, 1226];

/// A pool's connection serves others later, so what a session changes is saved and put back.
const POSTGRES_KEPT: [&str; 4] =
    ["TimeZone", "IntervalStyle", "extra_float_digits", "bytea_output"];
const MYSQL_KEPT: [&str; 7] = [
    "character_set_results",
    "time_zone",
    "sql_select_limit",
    "sql_big_selects",
    "sql_auto_is_null",
    "net_write_timeout",
    "sql_mode",
];

pub(crate) struct Jdbc {
    connector: Box<dyn Connector>,
    is_local: bool,
}

impl Jdbc {
    /// `None` outside a JVM, or if it has no driver for the URL. `rest` follows `jdbc:SCHEME:`.
    pub(crate) fn find(url: &str, scheme: &str, rest: &str) -> Outcome<Option<Self>> {
        let Some(host) = host::HOST.get() else { return Ok(None) };
        let address = Address::parse(rest).ok();
        let is_local =
            address.as_ref().is_some_and(|it| it.hosts.iter().all(|(name, _)| is_local(name)));
        let defaults = if is_local { &[] } else { verified_tls(scheme, rest) };
        Ok(host.find(url, defaults)?.map(|connector| Self { connector, is_local }))
    }
}

/// What makes a known driver verify the server, as the built-in ones do, unless the URL has a say.
fn verified_tls(scheme: &str, rest: &str) -> &'static [(&'static str, &'static str)] {
    let names = || rest.split(['?', '&']).filter_map(|it| Some(plain(it.split_once('=')?.0)));
    let has = |wanted: &[&str]| names().any(|name| wanted.contains(&name.as_str()));
    match scheme {
        _ if has(&["ssl", "sslmode", "usessl", "sslfactory", "socketfactory", "localsocket"]) => {
            &[]
        }
        "postgresql" if has(&["sslrootcert"]) => &[("sslmode", "verify-full")],
        "postgresql" => &[
            ("sslmode", "verify-full"),
            ("sslfactory", "org.postgresql.ssl.DefaultJavaSSLFactory"),
        ],
        // MariaDB's driver knows only the second before its version 3, and then took both schemes.
        "mysql" | "mariadb" => &[("sslMode", "VERIFY_IDENTITY"), ("useSsl", "true")],
        _ => &[],
    }
}

/// The statements that start a session, and the one that undoes them. Values travel in their own
/// types, so other servers need none.
fn session_of(dialect: Dialect) -> Option<([String; 2], String)> {
    let each = |names: &[&str], verb: &str, item: fn(&str) -> String| {
        format!("{verb} {}", crate::database::sql::join(names.iter().copied(), ", ", item))
    };
    let (save, more, undo) = match dialect {
        Dialect::Postgres => (
            each(&POSTGRES_KEPT, "SELECT", |it| {
                format!("set_config('fileset.{it}', current_setting('{it}'), false)")
            }),
            "",
            each(&POSTGRES_KEPT, "SELECT", |it| {
                format!("set_config('{it}', current_setting('fileset.{it}'), false)")
            }),
        ),
        Dialect::Mysql => (
            each(&MYSQL_KEPT, "SET", |it| format!("@fileset_{it} = @@{it}"))
                + " /*!50712 , @fileset_ranges = @@range_optimizer_max_mem_size */",
            ", character_set_results = utf8mb4",
            each(&MYSQL_KEPT, "SET", |it| format!("{it} = @fileset_{it}"))
                + " /*!50712 , range_optimizer_max_mem_size = @fileset_ranges */",
        ),
        _ => return None,
    };
    // The host sets the isolation, through the driver.
    Some(([save, dialect.session()[0].to_owned() + more], undo))
}

impl Driver for Jdbc {
    fn is_local(&self) -> bool {
        self.is_local
    }

    fn connect(&self) -> Outcome<Box<dyn Session>> {
        let (mut connection, product, quote) = self.connector.connect()?;
        let dialect = Dialect::of(&product);
        if let Some(([save, set], undo)) = session_of(dialect) {
            connection.set_up(&[&save, &set], &undo)?;
        }
        let quote_mark = quote.trim().chars().next().unwrap_or('"');
        Ok(standard::session(
            JdbcLink { connection, dialect, limit_seconds: 0 },
            dialect,
            quote_mark,
        ))
    }
}

impl From<Refusal> for Failure {
    fn from(Refusal { state, code, message }: Refusal) -> Self {
        let is_mysql_state = ["08004", "42000", "HY000"].contains(&state.as_str());
        match state == CROWDED_STATE || is_mysql_state && CROWDED_CODES.contains(&code) {
            true => Self::Crowded(message),
            false => failure_of(&state, code, message),
        }
    }
}

struct JdbcLink {
    connection: Box<dyn Connection>,
    dialect: Dialect,
    limit_seconds: usize,
}

impl Link for JdbcLink {
    fn set_time_limit(&mut self, seconds: usize) -> Outcome<()> {
        if std::mem::replace(&mut self.limit_seconds, seconds) != seconds {
            self.connection.set_time_limit(seconds)?;
        }
        Ok(())
    }

    fn value_check(&self) -> Option<fn(&SourceColumn, &Param) -> bool> {
        (self.dialect == Dialect::Postgres).then_some(postgres_could_hold)
    }

    fn columns(&mut self, sql: &str, runs: bool) -> Outcome<Vec<SourceColumn>> {
        let described = self.connection.describe(sql, runs)?;
        Ok(described.iter().map(|column| values::column(column, self.dialect)).collect())
    }

    fn query(&mut self, query: Query<'_>, rows: &mut Rows<'_>, end_row: EndRow<'_>) -> Outcome<()> {
        let Query { sql, values, columns, positions, is_scan } = query;
        let dialect = self.dialect;
        let values = values.iter().map(|(value, column)| values::bound(value, column, dialect));
        let getter =
            |&(position, at): &(_, usize)| (position, values::getter(&columns[at], dialect));
        let reads: Vec<_> = positions.iter().map(getter).collect();
        self.connection.start(&sql, &values.collect::<Vec<_>>(), &reads, is_scan)?;
        loop {
            let (arrays, is_last) = self.connection.read()?;
            let cells: Vec<_> = arrays.iter().map(|array| Cells::new(array)).collect();
            for row in 0..arrays.first().map_or(0, |array| array.len()) {
                for (cells, &(_, at)) in cells.iter().zip(&positions) {
                    values::push(rows, at, (&columns[at], dialect), cells.get(row))?;
                }
                if !end_row(rows)? {
                    return Ok(self.connection.stop()?);
                }
            }
            if is_last {
                return Ok(());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tls_is_verified_unless_the_url_has_a_say() {
        let first = |scheme, rest| verified_tls(scheme, rest).first().copied();
        assert_eq!(first("postgresql", "//db/x?user=a"), Some(("sslmode", "verify-full")));
        assert_eq!(verified_tls("postgresql", "//db/x?sslrootcert=ca.pem").len(), 1);
        assert_eq!(first("mariadb", "sequential://a,b/x"), Some(("sslMode", "VERIFY_IDENTITY")));
        assert_eq!(first("postgresql", "//db/x?user=a&sslmode=disable"), None);
        assert_eq!(first("mysql", "//db/x?useSSL=false"), None);
        assert_eq!(first("h2", "mem:x"), None);
    }
}
