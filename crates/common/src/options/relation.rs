//! The rows of a database, and reading them as a table.

use std::path::Path;

use arrow_array::ArrayRef;
use fileset_fallback::{Database, Extract};
use fileset_tables::Reader;
use serde::{Deserialize, Serialize};

use super::values::{Address, Period};
use crate::error::{Error, Result};

/// The rows of a database.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Database"))]
pub struct Relation {
    /// The table, view or collection
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub table: Option<String>,
    /// A plain SELECT with no placeholders, in place of a table
    #[cfg_attr(feature = "clap", arg(long, value_name = "SQL", allow_hyphen_values = true))]
    pub query: Option<String>,
    /// How long the database may take to answer
    #[cfg_attr(feature = "clap", arg(long, value_name = "SPAN"))]
    pub query_timeout: Option<Period>,
}

impl Relation {
    #[doc(hidden)]
    pub fn is_given(&self) -> bool {
        self.table.is_some() || self.query.is_some()
    }

    /// Connects. `base` is what a relative `sqlite:` path is relative to.
    #[doc(hidden)]
    pub fn open(&self, address: &Address, base: Option<&Path>) -> Result<Database> {
        let relation = match (self.table.clone(), self.query.clone()) {
            (Some(table), None) => fileset_fallback::Relation::Table(table),
            (None, Some(query)) => fileset_fallback::Relation::Query(query),
            _ => return Err(Error::usage("a database URL needs either --table or --query")),
        };
        let limit = self.query_timeout.map(|period| period.0);
        Ok(Database::open(address.expose(), relation, base, limit)?)
    }
}

/// What opening a database as a table needs to know.
#[derive(Clone, Copy)]
pub struct DatabaseOpening<'a> {
    /// The table or query.
    pub relation: &'a Relation,
    /// The columns that are needed, unless all are.
    pub columns: Option<&'a [String]>,
    /// A column, and a value below which rows are not wanted.
    pub since: Option<(&'a str, &'a ArrayRef)>,
    /// No key will keep or choose among several rows, so their order does not matter.
    pub any_order: bool,
}

impl Default for DatabaseOpening<'_> {
    fn default() -> Self {
        let relation = &Relation { table: None, query: None, query_timeout: None };
        Self { relation, columns: None, since: None, any_order: false }
    }
}

impl DatabaseOpening<'_> {
    /// Starts reading the rows, and says what they are, with no password.
    pub(crate) fn open(self, address: &Address) -> Result<(Reader, String)> {
        let database = self.relation.open(address, None)?;
        let Self { columns, since, any_order, .. } = self;
        let name = database.to_string();
        Ok((Reader::from_arrow(database.scan(Extract { columns, since, any_order })?, &name), name))
    }
}
