//! Enrich streams from hash-indexed, memory-mapped reference tables.
//!
//! [`build`] turns a table into a fileset once. [`Fileset::open`] maps it in constant time, and
//! the handle answers single keys or, through a [`Stage`], whole Arrow batches and streams.
//!
//! ```
//! use arrow_array::record_batch;
//! use fileset::{BuildOptions, Cell, Fileset, LookupOptions};
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("customers.fs");
//!
//! let customers = record_batch!(("id", Int64, [7, 42]), ("name", Utf8, ["Acme", "Globex"]))?;
//! fileset::build(customers, &path, &BuildOptions::keyed_by("id"))?;
//! let customers = Fileset::open(&path)?;
//!
//! let row = customers.get(&[42.into()])?.ok_or("no such customer")?;
//! assert_eq!(row.cell(customers.column("name")?, &mut Vec::new())?, Cell::Text("Globex"));
//!
//! let orders = record_batch!(("customer", Int32, [42, 5, 7]))?;
//! let enriched = customers.stage(LookupOptions::on("customer=id"))?.probe_batch(&orders)?;
//! assert_eq!(enriched.column(1).null_count(), 1);
//! # Ok(()) }
//! ```
//!
//! The options have the names and meanings of the command's flags. More may be added, so make them
//! with `..Default::default()`.
//!
//! | Feature | Adds |
//! |---|---|
//! | `files` | CSV, JSON, Parquet, Arrow IPC and xlsx, in and out |
//! | `avro`, `delta` | Reading Avro files, and Delta tables |
//! | `remote` | Files and filesets in S3, Google Cloud Storage, Azure and on the web |
//! | `sqlite`, `postgres`, `mysql`, `oracle`, `mongodb`, `odbc` | One database driver each |
//! | `clap` | Flags derived from the options types |

pub mod fallback;
mod fileset;
mod inspect;
mod job;
mod lookup;
mod reference;
mod stage;
mod warm;

pub use fileset::Fileset;
pub use fileset_change::provenance::SourceState;
pub use fileset_change::{
    BuildPlan, BuildReport, Feed, FollowReport, SharedBuild, UpdateReport, build, compact, follow,
    rollback, unfollow, update,
};
#[cfg(feature = "files")]
pub use fileset_common::Output;
pub use fileset_common::{
    Address, Alternative, BuildOptions, Error, ErrorKind, FollowOptions, Format, Guards,
    KeyOptions, LookupOptions, Monitor, OnHit, OnMalformed, OnMiss, Options, Paging, Percent,
    Period, Phase, RangeEnd, ReadOptions, Relation, Resources, Result, RunOptions, Size, Table,
    UpdateOptions, when_free,
};
pub use fileset_keys::{Direction, Value};
pub use fileset_lookup::{Cell, Record};
#[cfg(feature = "files")]
pub use fileset_tables::is_catching_panics;
pub use inspect::*;
pub use job::Job;
pub use lookup::{Lookup, Reference};
pub use stage::{BoundStage, Found, LookupStats, Probed, Stage, Stats};
pub use {arrow_array, arrow_schema};

/// Values and URLs as text, the way that messages and CSV output show them.
pub mod text {
    pub use fileset_fallback::{is_url, mask_url};
    pub use fileset_values::{counted, display_value, printable, without_secrets};
}
