//! Follows a PostgreSQL table. A generation has whole transactions and its place in the log, which the
//! server is told only once the generation is durable.

mod record;

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use fileset_common::{
    Address, BuildOptions, Error, ErrorKind, FollowOptions, Guards, Relation, Result, Table,
    when_free,
};
use fileset_fallback::feed::{
    Connection, Feed, FeedError, ReadLimits, RowChange, TableShape, host_name, parse_position,
    position_text,
};
use fileset_format::{Manifest, hash_key};
use fileset_lookup::properties::{Properties, now_unix_millis};
use fileset_store::{Folder, Transaction};
use fileset_values::{is_remote, without_secrets};
use record::{Needs, Record};

use super::Run;
use super::follower::Follower;
use super::pending::{Action, Rows};
use super::recipe::recipe;
use crate::build::build_in;
use crate::provenance::{FOLLOWS, POSITION, SOURCE};
use crate::publish::publish;

/// How often the catalog is read, and the server told that its reader is alive.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The longest that a signal goes unnoticed.
const STEP: Duration = Duration::from_millis(200);
/// How long a follower that has yet to read anything tries again, as its server may be starting.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Why an attempt has ended.
enum Stop {
    Feed(FeedError),
    Own(Error),
    /// The table's rows have changed with no word in the log.
    Stale,
}

impl From<FeedError> for Stop {
    fn from(error: FeedError) -> Self {
        Self::Feed(error)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Own(error)
    }
}

impl From<fileset_store::Error> for Stop {
    fn from(error: fileset_store::Error) -> Self {
        Self::Own(error.into())
    }
}

/// The name of a fileset's slot and publication. Unless it is chosen, it follows from where the fileset
/// is, so that what a first build left behind is found again.
fn slot_name(path: &Path, current: Option<&Manifest>, options: &FollowOptions) -> Result<String> {
    let given =
        options.slot.as_ref().map(|it| format!("fileset_{}", it.trim_start_matches("fileset_")));
    if let Some(name) = given.or(current.and_then(Record::stored).map(|record| record.slot)) {
        return Ok(name);
    }
    let place = match is_remote(path) {
        true => without_secrets(&path.to_string_lossy()).trim_end_matches('/').to_owned(),
        false => {
            let path = std::path::absolute(path)?;
            let (folder, own) =
                (path.parent().unwrap_or(&path), path.file_name().unwrap_or_default());
            let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
            format!("{}:{}", host_name(), folder.join(own).display())
        }
    };
    let own = place.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    let stem = own.trim_end_matches(".fs").chars().filter(char::is_ascii_alphanumeric).take(32);
    Ok(format!("fileset_{}_{:016x}", stem.collect::<String>(), hash_key(place.as_bytes())))
}

fn feed(address: &Address, slot: &str, options: &FollowOptions) -> Result<Feed> {
    Ok(Feed::new(address.for_feed(), slot, options.query_timeout.map(|it| it.0))?)
}

struct Following<'a, 'r> {
    transaction: &'a mut Transaction,
    run: &'a mut Run<'r>,
    feed: &'a Feed,
    slot: &'a str,
    must_build: bool,
    /// Whether the log has been read at all, and whether in this attempt.
    has_read: bool,
    is_reading: bool,
}

pub(super) fn follow(
    transaction: &mut Transaction,
    address: &Address,
    run: &mut Run<'_>,
) -> Result<()> {
    let (options, current) = (run.options, transaction.previous()?);
    if !options.encoded.is_empty() {
        return Err(Error::usage("--encoded is for --changes debezium"));
    }
    let slot = &slot_name(transaction.folder().path(), current.as_ref(), options)?;
    let record = current.as_ref().and_then(Record::stored);
    if let Some(Record { slot: old, .. }) =
        record.as_ref().filter(|it| it.slot != *slot && !options.rebuild)
    {
        return Err(Error::usage(format!(
            "the fileset follows by the slot {old}; leave --slot out, or unfollow and give --rebuild"
        )));
    }
    let (feed, must_build) = (&feed(address, slot, options)?, options.rebuild || record.is_none());
    let mut this =
        Following { transaction, run, feed, slot, must_build, has_read: false, is_reading: false };
    let (started, mut pause) = (Instant::now(), Duration::ZERO);
    loop {
        let stop = match this.attempt() {
            Ok(()) => return Ok(()),
            Err(stop) => stop,
        };
        let was_reading = std::mem::take(&mut this.is_reading);
        let may_wait = this.has_read && !options.once
            || !this.must_build && started.elapsed() < FIRST_PATIENCE;
        match stop {
            Stop::Own(error) => return Err(if was_reading { stuck(error) } else { error }),
            Stop::Stale => {
                (this.run.note)("the table or a partition has been rewritten, so it is read again");
                this.must_build = true;
            }
            Stop::Feed(_) if this.run.is_cancelled() => return Ok(()),
            Stop::Feed(error @ FeedError::Passing(_)) if may_wait => {
                if was_reading || pause.is_zero() {
                    (this.run.note)(&format!("{}; trying again", feed.explain(error)));
                    pause = Duration::from_millis(25);
                }
                pause = LONGEST_PAUSE.min(2 * pause);
                let resumes = Instant::now() + pause;
                while Instant::now() < resumes && !this.run.is_cancelled() {
                    std::thread::sleep(pause.min(STEP));
                }
            }
            Stop::Feed(error @ (FeedError::Changed(_) | FeedError::Lost(_))) => {
                return Err(Error::from(feed.explain(error)).with_hint(
                    "the fileset is whole, as it was before that; run `fileset follow` again with \
                     --rebuild, or `fileset unfollow`",
                ));
            }
            Stop::Feed(error) => return Err(feed.explain(error).into()),
        }
    }
}

impl Following<'_, '_> {
    fn attempt(&mut self) -> Result<(), Stop> {
        self.run.options.resources.monitor.advance(0)?;
        let mut connection = self.feed.connect()?;
        let (is_unbounded, system) = (connection.check_server()?, connection.system()?);
        if self.must_build {
            self.build(&mut connection, system.clone())?;
            if is_unbounded {
                (self.run.note)(
                    "while no follower runs, the server keeps its log without limit; bound that with \
                     max_slot_wal_keep_size, and end with `fileset unfollow`",
                );
            }
        }
        let streamed = self.stream(&mut connection, &system);
        if let Err(Stop::Feed(FeedError::Changed(_))) = streamed {
            // No reader can pass such a change, so the slot would only fill the server's disk. And if
            // the table has lost its identity, the publication makes its updates fail.
            let dropped = [connection.drop_publication(), connection.drop_slot()];
            if dropped.iter().all(Result::is_ok) {
                (self.run.note)(&format!("dropped the slot and the publication {}", self.slot));
            }
        }
        streamed
    }

    /// Reads the whole table, as it was where a new slot begins.
    fn build(&mut self, connection: &mut Connection<'_>, system: String) -> Result<(), Stop> {
        let (options, current) = (self.run.options, self.transaction.previous()?);
        let known = current.as_ref().and_then(Record::stored).map(|record| record.table);
        let name = options.table.clone().or(known);
        let name = name.ok_or_else(|| Error::usage("name the table to follow with --table"))?;
        let table = connection.shape(connection.find(&name)?)?;
        let recipe = keyed(recipe(options, current.as_ref(), true)?, &table)?;
        let needs = Needs::of(&recipe)?;
        let record = |table: &TableShape| {
            let record = Record::new((self.slot, system.clone()), table, &needs);
            table.obstacle.clone().map_or(record, Err).map_err(FeedError::Lasting)
        };
        record(&table)?;
        connection.drop_slot()?;
        connection.publish(&table)?;
        let mut build = || {
            let record = record(&connection.shape(table.id)?)?;
            let beginning = connection.begin(&|| !self.run.is_cancelled())?;
            let mut properties = record.properties();
            properties.insert(POSITION.into(), position_text(beginning.position));
            properties.insert(SOURCE.into(), self.feed.masked_url());
            let (table, query_timeout) = (Some(table.name.clone()), options.query_timeout);
            let relation = Relation { table, query_timeout, ..Relation::default() };
            let source = Table::Database(beginning.url.as_str().into());
            let recipe = BuildOptions { relation, ..recipe.clone() };
            self.transaction.clear_debris()?;
            Ok::<_, Stop>(build_in(self.transaction, source, &recipe, properties)?)
        };
        let built = build().inspect_err(|_| {
            let _ = connection.drop_slot();
            // One that the table's owner has made stays, for the next attempt.
            let _ = table.membership.is_none().then(|| connection.drop_publication());
        })?;
        self.must_build = false;
        (self.run.report.builds, self.run.report.generations) =
            (self.run.report.builds + 1, self.run.report.generations + 1);
        (self.run.note)(&format!("read {}: {} rows", table.name, built.rows));
        Ok(())
    }

    fn stream(&mut self, connection: &mut Connection<'_>, system: &str) -> Result<(), Stop> {
        let (options, current) = (self.run.options, self.transaction.previous()?);
        let stored = current.as_ref().and_then(|current| {
            Some((Record::stored(current)?, parse_position(current.properties.get(POSITION)?)?))
        });
        let (mut record, start) = stored.ok_or(Stop::Stale)?;
        let spelling = recipe(options, current.as_ref(), false)?.read.spelling()?;
        let is_other = |what: &str| {
            Error::usage(format!(
                "the fileset follows {} {what}; to follow this one, unfollow that, and give --rebuild",
                record.table
            ))
        };
        if record.system != system {
            return Err(is_other("on another server").into());
        } else if connection.find(options.table.as_ref().unwrap_or(&record.table))? != record.id {
            return Err(is_other("as it was made, which is another table").into());
        }
        let (mut asked, table) = (now_unix_millis(), connection.shape(record.id)?);
        let is_sound = record.keep_up(&table);
        // A changed table explains a slot that has gone, as that explains a lost publication.
        if !matches!(is_sound, Err(FeedError::Changed(_))) {
            connection.check_slot(start)?;
        }
        is_sound?.then_some(()).ok_or(Stop::Stale)?;
        connection.start(&table, (record.shapes(), record.whole), start)?;
        if !std::mem::replace(&mut self.has_read, true) {
            (self.run.note)(&format!("following {} from {}", record.table, position_text(start)));
        }
        self.is_reading = true;

        let mut follower = Follower::new(self.transaction, options, spelling)?;
        // Where the server's log ended at each of these times. Reaching one proves the fileset that fresh.
        let mut marks = VecDeque::from([(table.position, asked)]);
        let (mut looked, mut marked, bytes) =
            (Instant::now(), Instant::now(), follower.step_bytes()?);
        let (mut fresh_at, mut count) = (None, 0);
        connection.ping()?;
        while !self.run.is_cancelled() {
            let look_every = LOOK_EVERY.min(follower.heartbeat());
            let changes = connection.read(ReadLimits {
                earliest: follower.ready_at(),
                has_changes: follower.has_changes,
                latest: Instant::now()
                    + look_every.saturating_sub(looked.elapsed()).clamp(STEP / 20, STEP),
                position: marks.front().map_or(u64::MAX, |(position, _)| *position),
                bytes,
            });
            if looked.elapsed() >= look_every || matches!(changes, Err(FeedError::Lasting(_))) {
                asked = now_unix_millis();
                let table = connection.shape(record.id)?;
                record.keep_up(&table)?.then_some(()).ok_or(Stop::Stale)?;
                if marked.elapsed() >= follower.heartbeat() && marks.len() < 1 << 16 {
                    marks.push_back((table.position, asked));
                    marked = Instant::now();
                }
                looked = Instant::now();
                if changes.is_ok() {
                    connection.ping()?;
                }
            }
            let changes = changes?;
            if changes.is_truncated {
                follower.truncate()?;
            }
            let action = |kind| match kind {
                RowChange::Removed => (Action::Remove, Vec::new()),
                RowChange::Added(lacking) => (Action::Add, lacking),
            };
            let (actions, place) =
                (changes.kinds.into_iter().map(action).collect(), &|_| record.table.clone());
            count += changes.count;
            follower.take(&Rows { batch: changes.rows, actions, place })?;
            let Some(position) = changes.position else {
                follower.write(false)?;
                continue;
            };
            while let Some((_, time)) = marks.pop_front_if(|(end, _)| *end <= position) {
                fresh_at = Some(time);
            }
            let is_last = options.once && fresh_at.is_some();
            if is_last {
                follower.settle()?;
            } else if fresh_at.is_none()
                && !(follower.has_changes && Instant::now() >= follower.ready_at())
            {
                follower.write(true)?;
                continue;
            }
            let mut properties: Properties = record.properties();
            properties.insert(POSITION.into(), position_text(position));
            follower.publish(fresh_at.take(), properties, &mut self.run.report)?;
            self.run.report.changes += std::mem::take(&mut count);
            connection.confirm(position)?;
            if is_last {
                break;
            }
        }
        Ok(())
    }
}

/// A change that cannot be applied stays in the log, whatever is done to the table afterwards.
fn stuck(error: Error) -> Error {
    match error.kind() {
        ErrorKind::DuplicateKey | ErrorKind::BadValue | ErrorKind::Table => {
            error.with_hint("once that is mended, run `fileset follow` again with --rebuild")
        }
        _ => error,
    }
}

/// Unless the options say how rows are matched, it is by the table's primary key.
fn keyed(mut recipe: BuildOptions, table: &TableShape) -> Result<BuildOptions> {
    let keys = &mut recipe.keys;
    if keys.key.is_empty() && keys.range.is_empty() && keys.as_of.is_none() {
        let spelled = |name: &String| match name.contains([',', ':', '"']) {
            true => format!("\"{}\"", name.replace('"', "\"\"")),
            false => name.clone(),
        };
        keys.key = table.key.iter().map(spelled).collect();
        if let Some(obstacle) = table.obstacle.as_ref().filter(|_| keys.key.is_empty()) {
            return Err(Error::new(ErrorKind::Database, obstacle));
        }
    }
    Ok(recipe)
}

pub(super) fn unfollow(
    path: &Path,
    address: &Address,
    options: &FollowOptions,
) -> Result<Vec<String>> {
    // The lock proves that no follower is running.
    let lock = || Ok(Transaction::create(path)?);
    let lock = || when_free(options.guards.wait, &options.resources.monitor, lock);
    let transaction = Folder::new(path).is_fileset().then(lock).transpose()?;
    let current = transaction.as_ref().map(Transaction::previous).transpose()?.flatten();
    let (slot, record) =
        (slot_name(path, current.as_ref(), options)?, current.as_ref().and_then(Record::stored));
    let feed = feed(address, &slot, options)?;
    let drop_both = || {
        let mut connection = feed.connect()?;
        let dropped = [
            ("replication slot", connection.drop_slot()?),
            ("publication", connection.drop_publication()?),
        ];
        let dropped = dropped.into_iter().filter(|(_, was_there)| *was_there);
        let dropped: Vec<_> = dropped.map(|(kind, _)| format!("the {kind} {slot}")).collect();
        // With nothing to drop, the URL may be the wrong one, and the record is all that names the slot.
        let is_own = |record: &Record| {
            record.slot == slot
                && (!dropped.is_empty() || connection.system().is_ok_and(|it| it == record.system))
        };
        Ok((record.as_ref().is_some_and(is_own), dropped))
    };
    let (has_ended, dropped) = drop_both().map_err(|error| feed.explain(error))?;
    if let Some((mut transaction, mut manifest)) = transaction.zip(current).filter(|_| has_ended) {
        manifest.properties.retain(|name, _| ![FOLLOWS, POSITION].contains(&name.as_str()));
        manifest.generation = transaction.generation();
        publish(&mut transaction, manifest, &Guards::default(), &options.resources)?;
    }
    Ok(dropped)
}
