//! A table's changes, by logical replication: a publication and a slot, both of one name.

mod decoder;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod login;
mod publication;
mod shape;
mod slot;
mod stream;
mod text;
mod wire;

use std::time::{Duration, Instant};

use decoder::Decoder;
pub use decoder::RowChange;
use fileset_values::printable;
pub use shape::{ColumnShape, TableShape};
pub use slot::Beginning;
use stream::Stream;
pub use stream::{Changes, ReadLimits};
use tokio_postgres::Config;
use wire::{Wire, malformed};

use super::queries::Query;
use super::{Postgres, PostgresSession, catalog};
use crate::Error;
use crate::database::driver::{Failure, Origin, QUERY_LIMIT};
use crate::database::resolve_variable;
use crate::database::sql::{qualified, quote, table_paths};
use crate::url::{mask_url, split_jdbc};

/// Why a feed has stopped. [`Feed::explain`] makes an error of it.
#[derive(Debug)]
pub enum FeedError {
    /// A restart, or a lost connection: worth another try.
    Passing(String),
    /// The table is no longer as it was.
    Changed(String),
    /// The server no longer has the changes that come next.
    Lost(String),
    /// Anything else.
    Lasting(String),
}

impl From<Failure> for FeedError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Passing(cause) | Failure::Crowded(cause) => Self::Passing(cause),
            Failure::Lasting(cause) | Failure::UnfitKey(cause) | Failure::Misfit(_, cause) => {
                Self::Lasting(cause)
            }
        }
    }
}

impl From<tokio_postgres::Error> for FeedError {
    fn from(error: tokio_postgres::Error) -> Self {
        Failure::from(error).into()
    }
}

/// A place in the log, as PostgreSQL writes it.
pub fn position_text(position: u64) -> String {
    format!("{:X}/{:X}", position >> 32, position as u32)
}

/// The reverse of [`position_text`].
pub fn parse_position(text: &str) -> Option<u64> {
    let (high, low) = text.split_once('/')?;
    let [high, low] = [high, low].map(|half| u32::from_str_radix(half, 16).ok().map(u64::from));
    Some(high? << 32 | low?)
}

/// The name of this machine.
pub fn host_name() -> String {
    whoami::hostname().unwrap_or_default()
}

/// A database, and the name of a publication and a slot there.
pub struct Feed {
    url: String,
    driver: Postgres,
    name: String,
    time_limit: Duration,
}

impl Feed {
    /// Makes no connection yet.
    pub fn new(url: &str, name: &str, time_limit: Option<Duration>) -> Result<Self, Error> {
        let is_allowed = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_');
        if !(1..64).contains(&name.len()) || !name.bytes().all(is_allowed) {
            let message = "--slot takes up to 63 lower-case letters, digits and underscores";
            return Err(Error::Invalid(message.into()));
        }
        let url = resolve_variable(url.trim())?;
        let driver = match split_jdbc(&url) {
            (is_jdbc, (scheme, rest)) if scheme.starts_with("postgres") => {
                Postgres::new(rest, is_jdbc)
            }
            _ => Err(Failure::lasting(
                "only PostgreSQL's log can be read directly; for other databases, pipe Debezium's \
                 events into `fileset follow FILESET --changes debezium`",
            )),
        };
        let driver = driver.map_err(|failure| failure.at(&url))?;
        Ok(Self { url, driver, name: name.into(), time_limit: time_limit.unwrap_or(QUERY_LIMIT) })
    }

    /// The URL, with its password masked.
    pub fn masked_url(&self) -> String {
        mask_url(&self.url)
    }

    /// The error for the user, with no password in it.
    pub fn explain(&self, error: FeedError) -> Error {
        let (FeedError::Passing(cause)
        | FeedError::Changed(cause)
        | FeedError::Lost(cause)
        | FeedError::Lasting(cause)) = error;
        Failure::Lasting(cause).at(&self.url)
    }

    /// Connects.
    pub fn connect(&self) -> Result<Connection<'_>, FeedError> {
        let (mut session, host) = self.driver.open_session()?;
        session.time_limit = self.time_limit;
        Ok(Connection { feed: self, session, host, stream: None })
    }
}

/// A connection to a feed's database.
pub struct Connection<'a> {
    feed: &'a Feed,
    session: PostgresSession,
    host: &'a Config,
    stream: Option<Stream>,
}

impl Connection<'_> {
    /// The first row's values, of which there are `N`, all text.
    fn ask<const N: usize>(
        &self,
        sql: &str,
        values: &[&str],
    ) -> Result<Option<[String; N]>, FeedError> {
        let rows = self.session.rows(&Query::with_texts(sql, values))?;
        let Some(row) = rows.first() else { return Ok(None) };
        let text = |at| row.try_get::<_, Option<String>>(at).map(Option::unwrap_or_default);
        let texts = (0..N).map(text).collect::<Result<Vec<_>, _>>()?;
        Ok(texts.try_into().ok())
    }

    fn run(&self, statement: &str) -> Result<(), FeedError> {
        let session = &self.session;
        Ok(session.runtime.block_on(session.limited(session.client.batch_execute(statement)))??)
    }

    /// Fails unless the server gives its log. Returns whether a slot may hold any amount of it.
    pub fn check_server(&self) -> Result<bool, FeedError> {
        let sql = "SELECT current_setting('server_version_num'), pg_is_in_recovery()::text, \
                   current_setting('wal_level'), current_setting('max_replication_slots'), \
                   current_setting('max_wal_senders'), current_setting('max_slot_wal_keep_size', true)";
        let [version, is_standby, level, slots, senders, kept] =
            self.ask(sql, &[])?.ok_or_else(malformed)?;
        let set = |name: &str, now: &str, value: &str| {
            format!(
                "the server has {name} = {now}; run ALTER SYSTEM SET {name} = {value}, and restart it"
            )
        };
        Err(FeedError::Lasting(match () {
            _ if version.parse().is_ok_and(|version: u32| version < 130_000) => {
                "following needs PostgreSQL 13 or later".into()
            }
            _ if is_standby == "true" => "the server is a standby; give the primary's URL".into(),
            _ if level != "logical" => set("wal_level", &level, "logical"),
            _ if slots == "0" => set("max_replication_slots", &slots, "10"),
            _ if senders == "0" => set("max_wal_senders", &senders, "10"),
            _ => return Ok(kept == "-1"),
        }))
    }

    /// The number of the table that a name means.
    pub fn find(&self, table: &str) -> Result<u32, FeedError> {
        for path in table_paths(table).iter().filter(|path| path.len() < 3) {
            let found = self.ask("SELECT to_regclass($1)::oid::text", &[&qualified(path, '"')])?;
            if let Some(id) = found.and_then(|[id]| id.parse().ok()) {
                return Ok(id);
            }
        }
        Err(FeedError::Lasting(format!("there is no table \"{}\"; see --table", printable(table))))
    }

    /// A table as it is now.
    pub fn shape(&self, table: u32) -> Result<TableShape, FeedError> {
        let started = Instant::now();
        shape::read(&self.session, table, &self.feed.name).map_err(|error| match error {
            // Nothing blocks this query, so it is the network that has failed.
            FeedError::Lasting(cause) if started.elapsed() >= self.feed.time_limit => {
                FeedError::Passing(cause)
            }
            other => other,
        })
    }

    fn in_time(&self) -> impl Fn() -> bool + use<> {
        let (started, limit) = (Instant::now(), self.feed.time_limit);
        move || started.elapsed() < limit
    }

    /// Opens a replication connection, and gives the number that tells this cluster from all others.
    fn replicate(&self) -> Result<(Wire, String), FeedError> {
        let mut wire = self.feed.driver.replicate(self.host).map_err(|failure| match failure {
            Failure::Lasting(cause) if cause.to_lowercase().contains("sender") => {
                let role = quote(self.host.get_user().unwrap_or_default(), '"');
                Failure::Lasting(format!("{cause}; run ALTER ROLE {role} REPLICATION"))
            }
            other => other,
        })?;
        let settings = format!(
            "{}SET lc_monetary = 'C'; SET statement_timeout = 0; SET lock_timeout = 0; \
             SET idle_in_transaction_session_timeout = 0",
            self.feed.driver.settings.lasting
        );
        wire.query(&settings, self.in_time())?;
        let system = wire.query("IDENTIFY_SYSTEM", self.in_time())?.into_iter().next();
        Ok((wire, system.ok_or_else(malformed)?))
    }

    /// The number that tells this cluster from all others. Fails unless the role may replicate.
    pub fn system(&self) -> Result<String, FeedError> {
        Ok(self.replicate()?.1)
    }

    /// Starts reading these columns from a position. Each that `is_identity` must stay so. If the table
    /// is read `whole`, a new column is an error.
    pub fn start(
        &mut self,
        table: &TableShape,
        (shapes, whole): (Vec<ColumnShape>, bool),
        position: u64,
    ) -> Result<(), FeedError> {
        let path = table_paths(&table.name).swap_remove(0);
        let described = catalog::describe(&self.session, Origin::Table(&path))?;
        let column = |shape: &ColumnShape| {
            let found = described.columns.iter().find(|column| column.name == shape.name);
            found.cloned().ok_or_else(|| FeedError::Passing("the table is being altered".into()))
        };
        let [places] =
            self.ask("SELECT scale(0::money::numeric)::text", &[])?.ok_or_else(malformed)?;
        let decoder = Decoder {
            table: table.id,
            columns: shapes.iter().map(column).collect::<Result<_, _>>()?,
            shapes,
            width: whole.then_some(table.columns.len()),
            money_places: places.parse().map_err(|_| malformed())?,
            places: Vec::new(),
        };
        let (mut wire, name) = (self.replicate()?.0, &self.feed.name);
        let start = format!(
            "START_REPLICATION SLOT \"{name}\" LOGICAL {} (proto_version '1', publication_names '\"{name}\"')",
            position_text(position)
        );
        wire.query(&start, self.in_time())?;
        // Only now can no other reader move the slot on, which the server would follow without a word.
        self.check_slot(position)?;
        let confirmed = position;
        self.stream = Some(Stream { wire, decoder, position, confirmed, is_in_transaction: false });
        Ok(())
    }

    fn stream(&mut self) -> Result<&mut Stream, FeedError> {
        self.stream.as_mut().ok_or_else(|| FeedError::Lasting("the feed has not started".into()))
    }

    /// The next changes.
    pub fn read(&mut self, limits: ReadLimits) -> Result<Changes, FeedError> {
        self.stream()?.read(limits)
    }

    /// Lets the server forget all before this position, which must be durable.
    pub fn confirm(&mut self, position: u64) -> Result<(), FeedError> {
        let stream = self.stream()?;
        stream.confirmed = position;
        Ok(stream.report(false)?)
    }

    /// Asks how far the server has read, which a later [`Self::read`] gives as its position.
    pub fn ping(&mut self) -> Result<(), FeedError> {
        Ok(self.stream()?.report(true)?)
    }
}
