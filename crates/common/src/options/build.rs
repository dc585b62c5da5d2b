//! Options for making and changing a fileset.

use std::num::NonZero;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::read::ReadOptions;
use super::relation::Relation;
use super::resources::Resources;
use super::values::{Percent, Period, RangeEnd};

/// How a reference's rows are matched.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Key"))]
pub struct KeyOptions {
    /// The key columns, each `NAME[:TYPE][:RULE...]`. Types: text, int, decimal, date, timestamp,
    /// time, bool, uuid, bytes, cidr, ip, prefix. Rules for text: exact, nocase
    #[cfg_attr(feature = "clap", arg(long, value_name = "KEY,..."))]
    pub key: Vec<String>,
    /// Converts columns. Types: those of keys except prefix, and also float and decimal(P,S)
    #[serde(rename = "type")]
    #[cfg_attr(feature = "clap", arg(long = "type", value_name = "COL:TYPE,..."))]
    pub types: Vec<String>,
    /// error, first, last, all, min:COL or max:COL [default: error]
    #[cfg_attr(feature = "clap", arg(long, value_name = "POLICY"))]
    pub on_duplicate: Option<String>,
    /// Each row holds between two columns, written `NAME[:TYPE]`; an empty bound is open
    #[cfg_attr(feature = "clap", arg(long, value_name = "FROM,TO"))]
    pub range: Vec<String>,
    /// Whether a range covers its end [default: exclusive]
    #[cfg_attr(feature = "clap", arg(long, value_name = "END"))]
    pub range_end: Option<RangeEnd>,
    /// Each row holds from this column, written `NAME[:TYPE]`, until the next row's
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL"))]
    pub as_of: Option<String>,
}

/// What a new generation must satisfy, how many are kept, and how long its writer waits its turn.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Publishing"))]
pub struct Guards {
    /// Refuse to publish fewer rows [default: a build does not replace rows with none]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub min_rows: Option<u64>,
    /// Refuse to lose more than this share of the rows
    #[cfg_attr(feature = "clap", arg(long, value_name = "PERCENT"))]
    pub max_shrink: Option<Percent>,
    /// Generations to keep, from now on [default: 2]
    #[cfg_attr(feature = "clap", arg(long, value_name = "N"))]
    pub keep: Option<NonZero<usize>>,
    /// How long to wait for another writer to finish [default: not at all]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SPAN"))]
    pub wait: Option<Period>,
}

/// The options of `build`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct BuildOptions {
    /// The columns to store beside those that matching needs [default: all]
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL,..."))]
    pub select: Vec<String>,
    /// Store a column that is computed in SQL, here and by every update; may be repeated
    #[serde(rename = "let")]
    #[cfg_attr(feature = "clap", arg(long = "let", value_name = "NAME=EXPR"))]
    pub lets: Vec<String>,
    /// Do nothing if the source files and the options are as they were
    #[cfg_attr(feature = "clap", arg(long))]
    pub if_changed: bool,
    /// Write the counts, the generation and the duration to this file, as JSON
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub stats: Option<PathBuf>,
    /// How rows are matched.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub keys: KeyOptions,
    /// For a database source.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub relation: Relation,
    /// For a source in files.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub read: ReadOptions,
    /// Checks before publishing.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub guards: Guards,
    /// Memory and threads.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub resources: Resources,
}

impl BuildOptions {
    /// The defaults, with a key such as `"id"` or `"region:nocase,day:date"`.
    pub fn keyed_by(key: &str) -> Self {
        Self {
            keys: KeyOptions { key: vec![key.into()], ..KeyOptions::default() },
            ..Self::default()
        }
    }
}

/// The options of `update`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct UpdateOptions {
    /// Take only rows whose `COL[:TYPE]` is past the highest value seen, less the overlap
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL"))]
    pub since: Option<String>,
    /// How late a row may commit and still be taken by --since [default: 1h]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SPAN"))]
    pub overlap: Option<Period>,
    /// Such rows of the source delete their key, and its rows apply in order; may be repeated
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL=VALUE"))]
    pub delete_when: Vec<String>,
    /// Write the counts, the generation and the duration to this file, as JSON
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub stats: Option<PathBuf>,
    /// For a database source.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub relation: Relation,
    /// For tables in files.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub read: ReadOptions,
    /// Checks before publishing.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub guards: Guards,
    /// Memory and threads.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub resources: Resources,
}
