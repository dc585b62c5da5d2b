//! Follows a PostgreSQL table. A generation has whole transactions and its place in the log, which the
//! server is told only once the generation is durable.

mod record;
mod slot;
mod streaming;

use std::time::{Duration, Instant};

use fileset_common::{Address, BuildOptions, Error, ErrorKind, Relation, Result, Table};
use fileset_fallback::feed::{
    Connection, Feed, FeedError, TableShape, parse_position, position_text,
};
use fileset_lookup::properties::now_unix_millis;
use fileset_store::Transaction;
use record::{Needs, Record};
pub(super) use slot::unfollow;
use slot::{feed, folder_of, slot_name};

use super::follower::Follower;
use super::recipe::recipe;
use super::{Run, STEP};
use crate::build::build_in;
use crate::provenance::{POSITION, SOURCE};

/// How long a follower that has yet to read anything tries again, as its server may be starting.
const FIRST_PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

const UNGUARDED: &str = "this role may not make an event trigger, so `fileset unfollow` before you leave the \
                         table with no replica identity, or PostgreSQL will refuse its updates";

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

struct Following<'a, 'r> {
    transaction: &'a mut Transaction,
    run: &'a mut Run<'r>,
    feed: &'a Feed,
    slot: &'a str,
    folder: &'a str,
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
    let folder = &folder_of(transaction.folder().path())?;
    let record = Record::owned(current.as_ref(), folder);
    let slot = &slot_name(folder, record.as_ref(), options);
    if let Some(Record { slot: old, .. }) =
        record.as_ref().filter(|it| it.slot != *slot && !options.rebuild)
    {
        return Err(Error::usage(format!(
            "the fileset follows by the slot {old}; leave --slot out, or unfollow and give --rebuild"
        )));
    }
    let (feed, must_build) = (&feed(address, slot, options)?, options.rebuild || record.is_none());
    let mut this = Following {
        transaction,
        run,
        feed,
        slot,
        folder,
        must_build,
        has_read: false,
        is_reading: false,
    };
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
                (this.run.note)(
                    "the table has changed in a way that the log does not tell, so it is read again",
                );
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
            // No reader can pass such a change, so the slot would only fill the server's disk. And with
            // no guard, the publication of a table that has lost its identity makes its updates fail.
            let dropped = connection.drop_publication().map(drop).and(connection.drop_slot());
            (self.run.note)(&match dropped {
                Ok(_) => format!("dropped the slot and the publication {}", self.slot),
                Err(error) => self.feed.explain(error).to_string(),
            });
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
            let record = Record::new((self.slot, self.folder, system.clone()), table, &needs);
            table.obstacle.clone().map_or(record, Err).map_err(FeedError::Lasting)
        };
        record(&table)?;
        connection.drop_slot()?;
        let mut build = || {
            if !connection.publish(&table)? {
                (self.run.note)(UNGUARDED);
            }
            let record = record(&connection.shape(table.id)?)?;
            let mut patience = Some(Instant::now() + LONGEST_PAUSE);
            let beginning = connection.begin(|| {
                if patience.take_if(|until| Instant::now() > *until).is_some() {
                    (self.run.note)("waiting for the transactions that are open to end");
                }
                !self.run.is_cancelled()
            })?;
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
        self.run.report.builds += 1;
        self.run.report.generations += 1;
        (self.run.note)(&format!("read {} into generation {}", table.name, built.generation));
        Ok(())
    }

    fn stream(&mut self, connection: &mut Connection<'_>, system: &str) -> Result<(), Stop> {
        let (options, current) = (self.run.options, self.transaction.previous()?);
        let stored = current.as_ref().and_then(|current| {
            Some((Record::stored(current)?, parse_position(current.properties.get(POSITION)?)?))
        });
        let (mut record, start) = stored.ok_or(Stop::Stale)?;
        record.folder = self.folder.into();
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
        if options.once {
            connection.await_commits()?;
        }
        let (asked, table) = (now_unix_millis(), connection.shape(record.id)?);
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
        let follower = Follower::new(self.transaction, options, spelling)?;
        streaming::run(follower, connection, (record, (table.position, asked)), self.run)
    }
}

/// A change that cannot be applied stays in the log, whatever is done to the table afterwards.
fn stuck(error: Error) -> Error {
    match error.kind() {
        ErrorKind::DuplicateKey | ErrorKind::BadValue | ErrorKind::Table | ErrorKind::Guard => {
            error.with_hint(
                "the server keeps its log until `fileset follow` goes on, with --rebuild if need be, or \
                 you run `fileset unfollow`",
            )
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
