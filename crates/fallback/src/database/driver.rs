//! What each driver provides.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::RecordBatch;
use fileset_values::printable;

use super::candidates::{Candidates, Param};
use super::column::{Kind, SourceColumn};
use crate::url::{mask_url, scrub};
use crate::{Error, Fetched};

pub(crate) const CONNECT_LIMIT: Duration = Duration::from_secs(10);
pub(crate) const QUERY_LIMIT: Duration = Duration::from_secs(120);
/// Read from each end of a table.
pub(crate) const SAMPLE_ROWS: usize = 1000;

/// A parsed URL.
pub(crate) trait Driver: Send + Sync {
    fn connect(&self) -> Result<Box<dyn Session>, Failure>;

    fn connect_limit(&self) -> Duration {
        CONNECT_LIMIT
    }

    /// Whether the server shares this machine's cores.
    fn is_local(&self) -> bool;
}

/// One connection.
pub(crate) trait Session: Send {
    /// Sets the longest that a later query may take, or a scan may be silent.
    fn set_time_limit(&mut self, limit: Duration) -> Result<(), Failure>;

    fn describe(&mut self, origin: Origin<'_>) -> Result<Table, Failure>;

    /// A column that the sample behind `describe` missed.
    fn find_column(
        &mut self,
        _table: &Table,
        _name: &str,
    ) -> Result<Option<SourceColumn>, Failure> {
        Ok(None)
    }

    /// Tries a lookup on the server, with `examples` for keys, and settles how to run it.
    fn plan(&mut self, select: &mut Select, examples: &Candidates) -> Result<(), Failure>;

    /// Sends one query, for keys within the plan's limits. Ordinals are positions in `keys`.
    fn fetch(&mut self, select: &Select, keys: &Candidates) -> Result<Fetched, Failure>;

    /// Where types vary by row, reads every row and returns columns that hold them all.
    fn survey(&mut self, scan: &Scan) -> Result<Vec<SourceColumn>, Failure> {
        Ok(scan.columns.clone())
    }

    fn scan(&mut self, scan: &Scan, sink: &mut Sink<'_>) -> Result<(), Failure>;
}

/// Takes a scan's batches. It fails once nobody is reading.
pub(crate) type Sink<'a> = dyn FnMut(RecordBatch) -> Result<(), Failure> + 'a;

#[derive(Clone, Copy)]
pub(crate) enum Origin<'a> {
    /// The parts of a qualified name, unquoted.
    Table(&'a [String]),
    Query(&'a str),
}

/// A described table or query.
#[derive(Clone, Default)]
pub(crate) struct Table {
    /// What follows `FROM`, with the alias `t`; or a collection's name.
    pub(crate) from: String,
    /// PostgreSQL's `FROM` item for the same columns and no rows, which takes no privilege.
    pub(crate) shape: String,
    /// The table's name, if PostgreSQL's `COPY` can read all of it.
    pub(crate) copy_name: Option<String>,
    /// The user's query, if that is what this is.
    pub(crate) query: Option<String>,
    /// That query runs only as it is, and not as a subquery.
    pub(crate) is_bare: bool,
    pub(crate) columns: Vec<SourceColumn>,
    /// An `ORDER BY` list that gives the order in which rows are stored.
    pub(crate) storage_order: Option<String>,
    /// A query with no `ORDER BY` and no `WHERE` gives that order.
    pub(crate) scans_in_order: bool,
    /// A clause that cheaply puts the rows stored last first.
    pub(crate) last_rows: Option<String>,
    /// The first rows, where the driver has read them anyway.
    pub(crate) first_rows: Option<RecordBatch>,
    /// Tells the values that a column could not hold, which might fail a whole query.
    pub(crate) value_check: Option<fn(&SourceColumn, &Param) -> bool>,
}

impl Table {
    pub(crate) fn could_hold(&self, column: &SourceColumn, value: &Param) -> bool {
        self.value_check.is_none_or(|check| check(column, value))
    }
}

/// A lookup's query, but for its keys.
#[derive(Clone)]
pub(crate) struct Select {
    pub(crate) table: Arc<Table>,
    pub(crate) columns: Vec<SourceColumn>,
    pub(crate) parts: Vec<Part>,
    pub(crate) plan: Plan,
    /// The rows of one key may come in any order.
    pub(crate) any_order: bool,
    /// Fields that fetched rows had and the sample behind `table` lacked.
    pub(crate) unseen_columns: Arc<Mutex<BTreeSet<String>>>,
}

impl Select {
    /// The `ORDER BY` clause that brings one key's rows as a scan would; empty if none is needed.
    pub(crate) fn order_by(&self) -> String {
        self.table.order_by(self.any_order)
    }

    /// For a server that cannot ignore the case of bytes.
    pub(crate) fn refuse_caseless_bytes(&self) -> Result<(), Failure> {
        match self.parts.iter().find(|part| part.nocase && part.column.kind == Kind::Bytes) {
            None => Ok(()),
            Some(part) => Err(Failure::Lasting(format!(
                "the column \"{}\" is binary, which this database cannot search without case; \
                 build a fileset from it instead",
                part.column.name
            ))),
        }
    }
}

/// A key column.
#[derive(Clone)]
pub(crate) struct Part {
    pub(crate) column: SourceColumn,
    /// The column holds text that is to be compared without case.
    pub(crate) nocase: bool,
    pub(crate) folding: Folding,
}

/// How well the server ignores case in a column, by the means that an index can serve.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Folding {
    Full,
    Ascii,
    /// The lower case of I is ı.
    Turkish,
    None,
}

#[derive(Clone)]
pub(crate) struct Plan {
    /// The server reads the whole table, so a batch should be one pass rather than one a key.
    pub(crate) lacks_index: bool,
    pub(crate) max_batch_keys: usize,
    /// The most tuples of values in one query.
    pub(crate) max_tuples: usize,
    /// The most bytes of values in one query.
    pub(crate) max_bytes: usize,
    /// What follows the table, to name the index that keeps a key's rows in order.
    pub(crate) index_hint: String,
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            lacks_index: false,
            max_batch_keys: 4096,
            max_tuples: usize::MAX,
            max_bytes: usize::MAX,
            index_hint: String::new(),
        }
    }
}

/// An extract's query.
pub(crate) struct Scan {
    pub(crate) table: Arc<Table>,
    pub(crate) columns: Vec<SourceColumn>,
    /// The user named no columns, so a survey may add some.
    pub(crate) all_columns: bool,
    pub(crate) any_order: bool,
    pub(crate) extent: Extent,
}

/// The rows of a scan.
pub(crate) enum Extent {
    All,
    /// Rows below this value may be left out.
    Since(SourceColumn, Param),
    /// [`SAMPLE_ROWS`] values of the one column, whichever come first.
    First,
    /// As many, by [`Table::last_rows`].
    Last,
}

/// A driver's error, by what should happen next. Its text may still hold a password.
#[derive(Debug)]
pub(crate) enum Failure {
    /// A lost connection, a restart or a deadlock: worth another try.
    Passing(String),
    /// Authentication, certificates, SQL, time limits.
    Lasting(String),
    /// The server allows no further connection.
    Crowded(String),
    /// The query failed, perhaps for one of its keys alone.
    UnfitKey(String),
    /// A value does not fit the type of the column at this position.
    Misfit(usize, String),
}

impl Failure {
    pub(crate) fn lasting(message: impl Display) -> Self {
        Self::Lasting(message.to_string())
    }

    pub(crate) fn new(is_passing: bool, message: impl Display) -> Self {
        if is_passing { Self::Passing(message.to_string()) } else { Self::lasting(message) }
    }

    pub(crate) fn timed_out(limit: Duration) -> Self {
        Self::Lasting(format!("no answer within {limit:?}; --query-timeout sets the limit"))
    }

    pub(crate) fn about(self, subject: &str) -> Self {
        match self {
            Self::Lasting(message) => Self::Lasting(format!("cannot read {subject}: {message}")),
            other => other,
        }
    }

    /// The error for the user. This is the only way out for a driver's text.
    pub(crate) fn at(self, url: &str) -> Error {
        let (Self::Passing(message)
        | Self::Lasting(message)
        | Self::Crowded(message)
        | Self::UnfitKey(message)
        | Self::Misfit(_, message)) = self;
        let message = scrub(&message, url);
        let words: Vec<_> = message.split_whitespace().map(printable).collect();
        Error::Database { url: printable(&mask_url(url)), message: words.join(" ") }
    }
}

/// An error's text, followed by that of its causes.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    causes.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// Whether an I/O error is the network's. TLS and protocol faults come as invalid data.
pub(crate) fn is_passing_io(error: &std::io::Error) -> bool {
    use std::io::ErrorKind::{InvalidData, InvalidInput, PermissionDenied};
    !matches!(error.kind(), InvalidData | InvalidInput | PermissionDenied)
}
