//! What the kernel, the writers and the facade share: errors, options, tables and threads.
//!
//! `fileset` exports some of these types. Their methods that only our own crates should call are
//! `#[doc(hidden)]`, and carry no promise.

mod error;
mod monitor;
mod options;
pub mod parallel;
mod spelling;
mod stats_file;
mod table;
mod turn;

pub use error::{Error, ErrorKind, Result, needs_files, quoted};
pub use monitor::{Monitor, Phase};
pub use options::{
    Address, Alternative, BuildOptions, DatabaseOpening, FileOpening, FollowOptions, Format,
    Guards, KeyOptions, LookupOptions, OnHit, OnMalformed, OnMiss, Options, Paging, Percent,
    Period, RangeEnd, ReadOptions, Relation, Resources, RunOptions, Size, UpdateOptions, items,
    shown, to_map,
};
pub use spelling::one_spelling;
pub use stats_file::StatsFile;
#[cfg(feature = "files")]
pub use table::Output;
pub use table::{Opening, Table};
pub use turn::when_free;
