//! Keeps a fileset equal to a table, from a feed of its changes.
//!
//! A feed (`postgres`, `debezium`) gives `rows` to a `follower`, which holds them as `pending` until it
//! writes them as a layer. It publishes between transactions, while `merges` run beside it.

mod debezium;
mod follower;
mod merges;
mod pending;
#[cfg(feature = "postgres")]
mod postgres;
mod recipe;
mod retired;
mod rows;

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use fileset_common::{Address, ErrorKind, FollowOptions, Result, StatsFile};
use serde::Serialize;

use crate::publish::{begin_build, writable};

/// The longest that a signal goes unnoticed.
const STEP: Duration = Duration::from_millis(100);

/// Where changes come from.
#[non_exhaustive]
pub enum Feed {
    /// A PostgreSQL database, with the table named in the options. Needs the feature `postgres`.
    Database(Address),
    /// Debezium's events, as JSON with one on each line.
    Debezium(Box<dyn Read + Send>),
}

/// What a follower did.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct FollowReport {
    /// The generation that is now current, or 0 if there is none.
    pub generation: u64,
    /// The rows that the fileset now has.
    pub rows: u64,
    /// The rows that were inserted, updated or deleted in the source.
    pub changes: u64,
    /// The generations that were published.
    pub generations: u64,
    /// The times that the whole table was read.
    pub builds: u64,
    /// Changes left out because a part of their key was null.
    pub null_keys: u64,
    /// How far the fileset has got in the source's log, where the feed says.
    pub position: Option<String>,
    /// How long it ran.
    pub duration_seconds: f64,
}

/// One run of a follower.
struct Run<'a> {
    options: &'a FollowOptions,
    report: FollowReport,
    note: &'a mut dyn FnMut(&str),
}

impl Run<'_> {
    fn is_cancelled(&self) -> bool {
        self.options.resources.monitor.advance(0).is_err()
    }
}

/// Applies a feed's changes to a fileset as they come, building it first if it is absent. `note` hears
/// what a person should know meanwhile.
///
/// It holds the writer's lock until it returns: at the end of Debezium's events, on catching up under
/// `once`, or when the options' monitor is cancelled, which is no error.
pub fn follow(
    path: impl AsRef<Path>,
    feed: Feed,
    options: &FollowOptions,
    mut note: impl FnMut(&str),
) -> Result<FollowReport> {
    let (path, stats) = (writable(path.as_ref())?, StatsFile::begin(options.stats.as_deref(), [])?);
    let mut transaction = begin_build(path, &options.guards, &options.resources)?;
    let mut run = Run { options, report: FollowReport::default(), note: &mut note };
    let followed = match feed {
        Feed::Database(address) => postgres::follow(&mut transaction, &address, &mut run),
        Feed::Debezium(events) => debezium::follow(&mut transaction, events, &mut run),
    };
    let mut report = FollowReport { duration_seconds: stats.seconds(), ..run.report };
    if let Ok(Some(current)) = transaction.previous() {
        (report.generation, report.rows) = (current.generation, current.rows);
        report.position = current.properties.get(crate::provenance::POSITION).cloned();
    }
    let report = stats.finish(report);
    match followed {
        Err(error) if error.kind() != ErrorKind::Cancelled => Err(error),
        _ => report,
    }
}

/// Drops the replication slot and the publication that [`follow`] made for a fileset, which keeps its
/// rows, and may be gone already. Returns what it dropped, in words.
pub fn unfollow(
    path: impl AsRef<Path>,
    database: &Address,
    options: &FollowOptions,
) -> Result<Vec<String>> {
    postgres::unfollow(writable(path.as_ref())?, database, options)
}

#[cfg(not(feature = "postgres"))]
mod postgres {
    use fileset_common::Error;
    use fileset_store::Transaction;

    use super::*;

    const ABSENT: &str = "this build lacks the driver; build with --features postgres";

    pub(super) fn follow(_: &mut Transaction, _: &Address, _: &mut Run<'_>) -> Result<()> {
        Err(Error::usage(ABSENT))
    }

    pub(super) fn unfollow(_: &Path, _: &Address, _: &FollowOptions) -> Result<Vec<String>> {
        Err(Error::usage(ABSENT))
    }
}
