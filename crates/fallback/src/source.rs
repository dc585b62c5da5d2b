//! Where missing keys are looked up.

use std::ops::Range;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_schema::DataType;
use fileset_keys::{Cleaned, KeyPart};
use fileset_values::Spelling;

use crate::Error;

/// Anything that can find rows by key. For a plain function, see [`from_fn`](crate::from_fn).
pub trait Source: Send + Sync {
    /// Checks that the request can be served. Called once, before any output.
    fn prepare(&self, request: &Request<'_>) -> Result<Box<dyn Lookup>, Error>;

    /// The database behind it, if it is one, whose whole table can then be read too.
    #[doc(hidden)]
    fn database(&self) -> Option<&crate::Database> {
        None
    }
}

/// A [`Source`], made ready for one key and one list of columns.
pub trait Lookup: Send + Sync {
    /// Finds the rows of `keys`, which are distinct and hold no null. Called from several threads.
    ///
    /// The rows hold the requested columns, by name. Rows of other keys are ignored.
    fn fetch(&self, keys: &[Key]) -> Result<Fetched, Error>;

    /// What the caller should know in order to batch well.
    fn traits(&self) -> Traits {
        Traits::default()
    }

    /// Remarks for the summary of a run.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

/// What a fallback needs from its source.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The key columns and their rules.
    pub key: &'a [KeyPart],
    /// The columns to return, the key columns among them.
    pub columns: &'a [String],
    /// How text spells typed values.
    pub spelling: &'a Spelling,
    /// The longest that one query may take.
    pub time_limit: Duration,
    /// The rows of one key may come in any order.
    pub any_order: bool,
}

/// One key to find.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Key {
    /// One value a key column, as the key rules leave it.
    pub cleaned: Vec<Cleaned>,
    /// The input's own text, with the number of its key column, where that differs from the
    /// cleaned value and [`Traits::spelled_parts`] asks for it.
    pub given: Vec<(usize, String)>,
}

/// The reply to [`Lookup::fetch`]. Make one from its rows.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Fetched {
    /// The rows found.
    pub rows: RecordBatch,
    /// For each row, the position of the key that found it, if the source knows.
    pub ordinals: Option<Vec<u32>>,
    /// How many queries were sent.
    pub queries: u64,
    /// How many of the keys were certain misses, and so not sent.
    pub keys_withheld: u64,
    /// In place of ordinals: for each row, the positions of the keys that its query asked for.
    pub(crate) asked_with: Option<Vec<Range<u32>>>,
}

impl From<RecordBatch> for Fetched {
    fn from(rows: RecordBatch) -> Self {
        Self { rows, ordinals: None, queries: 1, keys_withheld: 0, asked_with: None }
    }
}

/// How a [`Lookup`] likes to be called. More may be added, so end a literal with the defaults.
#[derive(Debug, Clone)]
pub struct Traits {
    /// The types of the requested columns, if they are known before a query.
    pub column_types: Option<Vec<DataType>>,
    /// The key columns that the source stores as text, and may hold as the input spells them.
    pub spelled_parts: Vec<usize>,
    /// The most keys to put in one batch.
    pub max_batch_keys: usize,
    /// Every batch reads the whole table, so that a smaller one is no quicker.
    pub reads_whole_table: bool,
    /// How many batches to run at once unless the user says.
    pub connections: usize,
}

impl Default for Traits {
    fn default() -> Self {
        Self {
            column_types: None,
            spelled_parts: Vec::new(),
            max_batch_keys: 10_000,
            reads_whole_table: false,
            connections: 1,
        }
    }
}
