//! Options for keeping a fileset equal to a table.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::build::{Guards, KeyOptions};
use super::named::Options;
use super::resources::Resources;
use super::values::Period;

/// The options of `follow`. Those that shape a fileset are for its first build, and must then agree.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct FollowOptions {
    /// The table to follow; among Debezium's events, the one whose events to take
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub table: Option<String>,
    /// The columns to store beside those that matching needs [default: all]
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL,..."))]
    pub select: Vec<String>,
    /// Store a column that is computed in SQL; may be repeated
    #[serde(rename = "let")]
    #[cfg_attr(feature = "clap", arg(long = "let", value_name = "NAME=EXPR"))]
    pub lets: Vec<String>,
    /// The zone of timestamps that have no offset
    #[cfg_attr(feature = "clap", arg(long, value_name = "ZONE"))]
    pub timezone: Option<String>,
    /// The least time between two generations [default: 50ms]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SPAN"))]
    pub interval: Option<Period>,
    /// How often to record that the fileset is current, when nothing changes [default: 1s]
    #[cfg_attr(feature = "clap", arg(long, value_name = "SPAN"))]
    pub heartbeat: Option<Period>,
    /// At the end, write the counts, the generation and the duration to this file, as JSON
    #[cfg_attr(feature = "clap", arg(long, value_name = "FILE"))]
    pub stats: Option<PathBuf>,
    /// End on reaching what had been committed at the start
    #[cfg_attr(feature = "clap", arg(long, help_heading = "PostgreSQL"))]
    pub once: bool,
    /// Read the whole table again, and follow from there
    #[cfg_attr(feature = "clap", arg(long, help_heading = "PostgreSQL"))]
    pub rebuild: bool,
    /// Call the slot and the publication fileset_NAME [default: after the host and the path]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME", help_heading = "PostgreSQL"))]
    pub slot: Option<String>,
    /// How long the database may take to answer
    #[cfg_attr(feature = "clap", arg(long, value_name = "SPAN", help_heading = "PostgreSQL"))]
    pub query_timeout: Option<Period>,
    /// How events with no schema write a column: days, millis, micros, nanos, decimal(SCALE), base64,
    /// hex or plain
    #[cfg_attr(feature = "clap", arg(long, value_name = "COL:HOW,...", help_heading = "Debezium"))]
    pub encoded: Vec<String>,
    /// How rows are matched.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub keys: KeyOptions,
    /// Checks before each publication.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub guards: Guards,
    /// Memory and threads.
    #[serde(flatten)]
    #[cfg_attr(feature = "clap", command(flatten))]
    pub resources: Resources,
}

impl Options for FollowOptions {}
