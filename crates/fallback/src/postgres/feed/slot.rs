//! Making, checking and dropping the slot.

use std::time::{Duration, Instant};

use super::wire::{Wire, malformed};
use super::{Connection, FeedError, parse_position, position_text};
use crate::database::driver::Failure;
use crate::database::sql::quote;

/// A slot that is new, and the rows as they were where it begins.
pub struct Beginning {
    /// Where it begins.
    pub position: u64,
    /// Reads the database as it was there, for as long as this lives. It may hold a password.
    pub url: String,
    _exporter: Wire,
}

impl Connection<'_> {
    /// Makes the slot. That waits for the transactions that are running, for as long as `goes_on` says.
    pub fn begin(&self, goes_on: impl FnMut() -> bool) -> Result<Beginning, FeedError> {
        let (mut wire, name) = (self.replicate()?.0, quote(&self.feed.name, '"'));
        let create = format!("CREATE_REPLICATION_SLOT {name} LOGICAL pgoutput EXPORT_SNAPSHOT");
        let made = wire.query(&create, goes_on).map_err(|failure| match failure {
            Failure::Lasting(cause) if cause.contains("slots are in use") => {
                Failure::Lasting(format!("{cause}; drop one, or raise max_replication_slots"))
            }
            other => other,
        })?;
        let [_, position, snapshot, ..] = &made[..] else { return Err(malformed().into()) };
        let (url, position) = (&self.feed.url, parse_position(position).ok_or_else(malformed)?);
        let url = url.trim_end_matches(['?', '&']);
        let url = format!("{url}{}snapshot={snapshot}", if url.contains('?') { '&' } else { '?' });
        Ok(Beginning { position, url, _exporter: wire })
    }

    /// Drops the slot, and says whether there was one.
    pub fn drop_slot(&mut self) -> Result<bool, FeedError> {
        /// The server takes a moment to notice that a reader has gone.
        const PATIENCE: Duration = Duration::from_secs(3);
        self.stream = None;
        // A slot that is still being made would be kept, although its maker has gone.
        let abandoned = "SELECT pg_terminate_backend(active_pid)::text FROM pg_catalog.pg_replication_slots \
                         WHERE slot_name = $1::name AND database = current_database() \
                         AND confirmed_flush_lsn IS NULL";
        self.ask::<1>(abandoned, &[&self.feed.name])?;
        let sql = "SELECT pg_drop_replication_slot(slot_name)::text FROM pg_catalog.pg_replication_slots \
                   WHERE slot_name = $1::name AND database = current_database()";
        let started = Instant::now();
        loop {
            match self.ask::<1>(sql, &[&self.feed.name]) {
                Err(FeedError::Passing(_)) if started.elapsed() < PATIENCE => {
                    std::thread::sleep(Duration::from_millis(20));
                }
                dropped => return Ok(dropped?.is_some()),
            }
        }
    }

    /// Waits until the log can be read as far as it has been written, since a commit need not wait for
    /// that. What no commit has followed may stay unreadable, so it waits no longer than a commit would.
    pub fn await_commits(&self) -> Result<(), FeedError> {
        let sql = "SELECT pg_current_wal_insert_lsn()::text, setting \
                   FROM pg_catalog.pg_settings WHERE name = 'wal_writer_delay'";
        let [end, millis] = self.ask(sql, &[])?.ok_or_else(malformed)?;
        let delay = Duration::from_millis(millis.parse().map_err(|_| malformed())?);
        let (deadline, sql) = (
            Instant::now() + 3 * delay,
            "SELECT '' WHERE pg_current_wal_flush_lsn() >= $1::pg_lsn",
        );
        while self.ask::<1>(sql, &[&end])?.is_none() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        Ok(())
    }

    /// Fails unless the slot still has every change from this position on.
    pub fn check_slot(&self, position: u64) -> Result<(), FeedError> {
        let sql = "SELECT wal_status, confirmed_flush_lsn::text, pg_current_wal_lsn()::text \
                   FROM pg_catalog.pg_replication_slots \
                   WHERE slot_name = $1::name AND database = current_database()";
        let (name, own) = (&self.feed.name, position_text(position));
        Err(FeedError::Lost(match self.ask::<3>(sql, &[name])? {
            None => format!("the replication slot {name} is gone"),
            Some([status, ..]) if status == "lost" => {
                format!("the server has discarded the log that the replication slot {name} held")
            }
            Some([_, confirmed, _]) if parse_position(&confirmed) > Some(position) => format!(
                "the replication slot {name} has moved on to {confirmed}, and the fileset is at {own}, \
                 as after a rollback or in a copy"
            ),
            Some([.., end]) if parse_position(&end) < Some(position) => {
                format!(
                    "the server's log ends at {end}, and the fileset is at {own}, as after a restore"
                )
            }
            Some(_) => return Ok(()),
        }))
    }
}
