//! A database as a source, and all that its drivers share.

pub(crate) mod address;
pub(crate) mod candidates;
pub(crate) mod column;
pub(crate) mod driver;
mod lookup;
pub(crate) mod oracle_sql;
mod padding;
mod pool;
pub(crate) mod rows;
pub(crate) mod scan;
pub(crate) mod sql;
pub(crate) mod standard;
mod stored_forms;
#[cfg(any(feature = "postgres", feature = "mysql"))]
pub(crate) mod tls;

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchReader};
use arrow_schema::SchemaRef;
use fileset_values::{find_name, printable};

use column::{SourceColumn, schema_of};
use driver::{Driver, Failure, Origin, QUERY_LIMIT, Table};
use pool::Pool;

use crate::url::{mask_url, split_jdbc, split_scheme};
use crate::{Error, Lookup, Request, Source};

/// A query may sort or aggregate for a long time before its first row.
const SCAN_SILENCE: Duration = Duration::from_secs(3600);

/// What to read from a database.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Relation {
    /// A table, view or collection. Dots separate its schema, unless they are in quotes.
    Table(String),
    /// A `SELECT` with no placeholders.
    Query(String),
}

/// The part of a [`Database`] to stream.
#[derive(Debug, Clone, Copy, Default)]
pub struct Extract<'a> {
    /// These columns, in this order and each once; or else all.
    pub columns: Option<&'a [String]>,
    /// A column and a one-row array. Rows below that value are left out as far as the server's
    /// order is known to be that of the value's type, so the caller must still filter them.
    pub since: Option<(&'a str, &'a ArrayRef)>,
    /// The rows need not come in the order in which they are stored.
    pub any_order: bool,
}

/// A table or query in a database. `Debug` and `Display` show its URL with the password masked.
#[derive(Clone)]
pub struct Database {
    pool: Arc<Pool>,
    table: Arc<Table>,
    time_limit: Option<Duration>,
}

impl Database {
    /// Connects and reads the schema. A relative `sqlite:` path is relative to `base`.
    ///
    /// `time_limit` bounds reading the schema, and a scan's wait for its next row. The defaults are
    /// two minutes and an hour.
    pub fn open(
        url: &str,
        relation: Relation,
        base: Option<&Path>,
        time_limit: Option<Duration>,
    ) -> Result<Self, Error> {
        if time_limit == Some(Duration::ZERO) {
            return Err(Error::Invalid("--query-timeout must be more than zero".into()));
        }
        let url = resolve_variable(url.trim())?;
        let driver = choose_driver(&url, base).map_err(|failure| failure.at(&url))?;
        let pool = Arc::new(Pool::open(url, driver)?);
        let table = describe(&pool, &relation, time_limit.unwrap_or(QUERY_LIMIT))?;
        Ok(Self { pool, table: Arc::new(table), time_limit })
    }

    /// The columns. SQLite's and MongoDB's are judged from a sample, so a scan's may be wider.
    pub fn schema(&self) -> SchemaRef {
        schema_of(&self.table.columns)
    }

    /// A few rows if they are at hand, and else none. SQLite keeps times as text, so only its rows
    /// show whether they are zoned.
    pub fn sample(&self) -> RecordBatch {
        self.table.first_rows.clone().unwrap_or_else(|| RecordBatch::new_empty(self.schema()))
    }

    /// Streams rows in bounded memory.
    pub fn scan(&self, extract: Extract<'_>) -> Result<Box<dyn RecordBatchReader + Send>, Error> {
        scan::start(self, extract, self.time_limit.unwrap_or(SCAN_SILENCE))
    }

    fn column(&self, name: &str) -> Result<SourceColumn, Error> {
        let names: Vec<_> = self.table.columns.iter().map(|column| &column.name).collect();
        match find_name(&names, name) {
            Ok(position) => Ok(self.table.columns[position].clone()),
            Err(missing) => {
                let limit = self.time_limit.unwrap_or(QUERY_LIMIT);
                let found =
                    self.pool.run(limit, |session| session.find_column(&self.table, name))?;
                found.ok_or_else(|| self.pool.refusal(missing))
            }
        }
    }

    fn columns(&self, names: &[String]) -> Result<Vec<SourceColumn>, Error> {
        names.iter().map(|name| self.column(name)).collect()
    }
}

impl Source for Database {
    fn prepare(&self, request: &Request<'_>) -> Result<Box<dyn Lookup>, Error> {
        Ok(Box::new(lookup::DatabaseLookup::new(self, request)?))
    }

    fn database(&self) -> Option<&Database> {
        Some(self)
    }
}

impl fmt::Display for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&mask_url(&self.pool.url))
    }
}

impl fmt::Debug for Database {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Database").field(&self.to_string()).finish()
    }
}

pub(crate) fn resolve_variable(url: &str) -> Result<String, Error> {
    let Some((_, name)) = split_scheme(url).filter(|(scheme, _)| scheme == "env") else {
        return Ok(url.to_owned());
    };
    // `env:$URL` puts the URL itself here, and a variable may hold a bare password.
    if !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
        return Err(Error::Invalid("env: takes the name of a variable, with no $".into()));
    }
    match std::env::var(name) {
        Ok(url) if crate::is_url(&url) => Ok(url.trim().to_owned()),
        Ok(_) => Err(Error::Invalid(format!("the variable {name} does not hold a database URL"))),
        Err(_) => Err(Error::Invalid(format!("the variable {name} is not set"))),
    }
}

pub(crate) fn choose_driver(url: &str, base: Option<&Path>) -> Result<Arc<dyn Driver>, Failure> {
    let (is_jdbc, (scheme, rest)) = split_jdbc(url);
    if is_jdbc && let Some(driver) = crate::jdbc::Jdbc::find(url, &scheme, rest)? {
        return Ok(Arc::new(driver));
    }
    // SQLAlchemy names its own driver after a plus.
    let (database, library) = scheme.split_once('+').unwrap_or((&scheme, ""));
    macro_rules! driver {
        ($feature:literal, $driver:expr) => {{
            #[cfg(feature = $feature)]
            return Ok(Arc::new($driver));
            #[cfg(not(feature = $feature))]
            {
                let _unused = (rest, base, is_jdbc, library);
                Err(Failure::lasting(concat!(
                    "this build lacks the driver; build with --features ",
                    $feature
                )))
            }
        }};
    }
    match database {
        "sqlite" => driver!("sqlite", crate::sqlite::Sqlite::new(rest, base)?),
        "postgres" | "postgresql" => {
            driver!("postgres", crate::postgres::Postgres::new(rest, is_jdbc)?)
        }
        "mysql" | "mariadb" => driver!("mysql", crate::mysql::Mysql::new(rest, is_jdbc)?),
        "mongodb" => driver!("mongodb", crate::mongodb::Mongodb::new(&scheme, rest)?),
        "oracle" => {
            driver!("oracle", crate::oracle::Oracle::new(rest, is_jdbc, !library.is_empty())?)
        }
        "odbc" => driver!("odbc", crate::odbc::Odbc::new(rest)?),
        _ if is_jdbc => Err(Failure::lasting(
            "no driver takes this URL; a JDBC driver serves only in the JVM, from the class path",
        )),
        _ => Err(Failure::lasting(
            "a database URL starts with sqlite:, postgres://, mysql://, mongodb://, oracle://, \
             odbc: or env:",
        )),
    }
}

fn describe(pool: &Pool, relation: &Relation, limit: Duration) -> Result<Table, Error> {
    pool.run(limit, |session| match relation {
        Relation::Query(query) => {
            let query = query.trim_end_matches(|end: char| end == ';' || end.is_whitespace());
            session.describe(Origin::Query(query)).map_err(|failure| failure.about("--query"))
        }
        Relation::Table(name) => {
            let mut first_refusal = None;
            for path in sql::table_paths(name) {
                match session.describe(Origin::Table(&path)) {
                    Err(Failure::Lasting(cause)) => first_refusal.get_or_insert(cause),
                    other => return other,
                };
            }
            let refusal = Failure::Lasting(first_refusal.unwrap_or_default());
            Err(refusal.about(&format!("--table \"{}\"", printable(name))))
        }
    })
}
