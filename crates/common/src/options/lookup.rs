//! Options for probing.

use std::num::NonZero;
use std::path::PathBuf;

use fileset_keys::Direction;
use serde::{Deserialize, Serialize};

use super::alternative::Alternative;
use super::build::KeyOptions;
use super::read::ReadOptions;
use super::relation::Relation;
use super::resources::Resources;
use super::values::{Address, OnHit, OnMiss, Paging, Percent, Period, Size};

/// The options of one lookup.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Lookup"))]
pub struct LookupOptions {
    /// The input's key columns, each `INPUT_COL[=KEY_COL]` [default: the key's own names]
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL,..."))]
    pub on: Vec<String>,
    /// The input column to find among ranges or as-of values
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL"))]
    pub at: Option<String>,
    /// Which as-of row to take: backward, forward or nearest [default: backward]
    #[cfg_attr(feature = "clap", arg(long, value_name = "WAY"))]
    pub direction: Option<Direction>,
    /// How far an as-of row may lie from --at: a time such as 3d, or a number
    #[cfg_attr(feature = "clap", arg(long, value_name = "SPAN"))]
    pub tolerance: Option<String>,
    /// A column for --on, --at and --when, computed in SQL and not output; may be repeated
    #[serde(rename = "let")]
    #[cfg_attr(feature = "clap", arg(long = "let", value_name = "NAME=EXPR"))]
    pub lets: Vec<String>,
    /// Look up only rows where COL=VALUE, or COL!=VALUE; if repeated, all must hold
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEST"))]
    pub when: Vec<String>,
    /// The columns to add, each `COL[:NEW_NAME]` [default: all but the key]
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL,..."))]
    pub select: Vec<String>,
    /// The value of a selected column on a miss; may be repeated
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL=VALUE"))]
    pub default: Vec<String>,
    /// Add a column that says who answered: fileset, database, minted, miss or skipped
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub source_column: Option<String>,
    /// What becomes of a row with no match [default: keep]
    #[cfg_attr(feature = "clap", arg(long, value_name = "ACTION"))]
    pub on_miss: Option<OnMiss>,
    /// What becomes of a row with a match [default: keep]
    #[cfg_attr(feature = "clap", arg(long, value_name = "ACTION"))]
    pub on_hit: Option<OnHit>,
    /// Add each unknown key to the fileset, with the next integer in this column
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL"))]
    pub mint: Option<String>,
    /// Tried in turn for the rows that missed. They fill the same columns.
    #[cfg_attr(feature = "clap", arg(skip))]
    pub otherwise: Vec<Alternative>,
    /// Write missed rows here, with _row, _lookup and _reason; implies --on-miss reject
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub rejects: Option<PathBuf>,
    /// Fail if more than this share of the rows looked up find no match
    #[cfg_attr(feature = "clap", arg(long, value_name = "PERCENT"))]
    pub max_miss_rate: Option<Percent>,
    /// Refuse a fileset whose data is older than this, such as 24h
    #[cfg_attr(feature = "clap", arg(long, value_name = "SPAN"))]
    pub max_age: Option<Period>,
    /// Move to the newest generation between batches
    #[cfg_attr(feature = "clap", arg(long))]
    pub reload: bool,
    /// On a pipe, how long a row may wait for others [default: 100ms]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SPAN"))]
    pub batch_wait: Option<Period>,
    /// The lookup's name in stats and rejects [default: the reference's]
    #[cfg_attr(feature = "clap", arg(long))]
    pub name: Option<String>,
    /// A reading option for a reference that is a plain file, such as encoding=latin1; may be repeated
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME=VALUE"))]
    pub reference_option: Vec<String>,
    /// The table behind the fallback, or behind a reference that is a URL.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub relation: Relation,
    /// Ask this database for the keys that the reference lacks
    #[cfg_attr(feature = "clap", arg(long, value_name = "URL"))]
    pub fallback: Option<Address>,
    /// Keys in one query; 1 is a query a key [default: what suits the database]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub batch_size: Option<NonZero<usize>>,
    /// The most connections to open
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub connections: Option<NonZero<usize>>,
    /// Memory for the database's answers; 0 asks afresh for every row [default: 1/8 of --memory]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SIZE"))]
    pub cache_size: Option<Size>,
    /// How long a cached hit or miss is believed [default: 1m]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SPAN"))]
    pub cache_ttl: Option<Period>,
    /// Write the rows that the database gave here, for `fileset update`
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub save_fetched: Option<PathBuf>,
    /// For a reference that is a plain file or a URL. The key defaults to the names in `on`.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub keys: KeyOptions,
}

impl LookupOptions {
    /// The defaults, with key columns such as `"customer=id"` or `"region,day"`.
    pub fn on(columns: &str) -> Self {
        Self { on: vec![columns.into()], ..Self::default() }
    }
}

/// What becomes of a record of the input that cannot be parsed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum OnMalformed {
    /// It stops the run
    Fail,
    /// It goes to the rejects file, with its text
    Reject,
}

/// The options that all the lookups of a `Stage` share.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct RunOptions {
    /// Write the counts of rows, hits and misses here, as JSON
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub stats: Option<PathBuf>,
    /// What becomes of a record that cannot be parsed [default: fail]
    #[cfg_attr(feature = "clap", arg(long, value_name = "ACTION"))]
    pub on_malformed: Option<OnMalformed>,
    /// Where such records go [default: the first rejects file among the lookups']. A job file sets it.
    #[serde(skip)]
    #[cfg_attr(feature = "clap", arg(skip))]
    pub malformed_rejects: Option<PathBuf>,
    /// Force how pages reach memory: resident, whole, advised or swept [default: what suits]
    #[cfg_attr(feature = "clap", arg(long, value_name = "WAY", hide_short_help = true))]
    pub paging: Option<Paging>,
    /// How the input, and not the reference, is read.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub read: ReadOptions,
    /// Memory and threads.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub resources: Resources,
}

impl RunOptions {
    #[doc(hidden)]
    pub fn rejects_malformed(&self) -> bool {
        self.on_malformed == Some(OnMalformed::Reject)
    }
}
