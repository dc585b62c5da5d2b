//! PostgreSQL. No statement or setting outlives its transaction, so that PgBouncer in transaction
//! mode serves too.

mod catalog;
mod connect;
pub mod feed;
mod queries;
mod settings;
mod user_files;
mod values;

use std::pin::pin;
use std::time::Duration;

use futures_util::future::join3;
use futures_util::{FutureExt, Stream, TryStreamExt};
use tokio::runtime::Runtime;
use tokio::time::timeout;
use tokio_postgres::{Client, Row, RowStream};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::Fetched;
use crate::database::candidates::Candidates;
use crate::database::driver::{Failure, Origin, Scan, Select, Session, Sink, Table};
use crate::database::rows::Rows;
pub(crate) use connect::Postgres;
use queries::Query;

const CANCEL_LIMIT: Duration = Duration::from_secs(2);

struct PostgresSession {
    client: Client,
    runtime: Runtime,
    connector: MakeRustlsConnect,
    opening: String,
    time_limit: Duration,
}

impl PostgresSession {
    /// Awaits `work` within the time limit, and else tells the server to stop.
    async fn limited<T>(&self, work: impl Future<Output = T>) -> Result<T, Failure> {
        if let Ok(done) = timeout(self.time_limit, work).await {
            return Ok(done);
        }
        let token = self.client.cancel_token();
        drop(timeout(CANCEL_LIMIT, Box::pin(token.cancel_query(self.connector.clone()))).await);
        Err(Failure::timed_out(self.time_limit))
    }

    /// Takes each item of a reply, with the time limit on each wait for one.
    async fn each<T>(
        &self,
        reply: impl Stream<Item = Result<T, tokio_postgres::Error>>,
        mut take: impl FnMut(T) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let mut reply = pin!(reply);
        // A timer for each row would cost as much as decoding it.
        while let Some(item) = match reply.try_next().now_or_never() {
            Some(ready) => ready?,
            None => self.limited(reply.try_next()).await??,
        } {
            take(item)?;
        }
        Ok(())
    }

    /// Runs the one statement of `work` in a transaction, with `more` settings, in one round trip.
    fn transact<T, E: Into<Failure>>(
        &self,
        more: &str,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, Failure> {
        let opening = format!("{}{more}", self.opening);
        let all =
            join3(self.client.batch_execute(&opening), work, self.client.batch_execute("COMMIT"));
        let (begun, done, ended) = self.runtime.block_on(self.limited(all))?;
        begun?;
        let done = done.map_err(Into::into)?;
        Ok(ended.map(|()| done)?)
    }

    async fn start(&self, query: &Query) -> Result<RowStream, tokio_postgres::Error> {
        let values = query.values.iter().map(|(value, sql_type)| (&**value, sql_type.clone()));
        self.client.query_typed_raw(&query.sql, values).await
    }

    fn rows_with(&self, more: &str, query: &Query) -> Result<Vec<Row>, Failure> {
        self.transact(more, async {
            let rows = async { self.start(query).await?.try_collect().await };
            rows.await.map_err(suspect_key)
        })
    }

    fn rows(&self, query: &Query) -> Result<Vec<Row>, Failure> {
        self.rows_with("", query).map_err(|failure| match failure {
            Failure::UnfitKey(cause) => Failure::Lasting(cause),
            other => other,
        })
    }

    fn try_fetch(&self, select: &Select, keys: &Candidates) -> Result<Fetched, Failure> {
        let needs_icu = keys.need_full_folding(&select.parts);
        let (query, mut ordinals) = match select.plan.lacks_index || needs_icu {
            true => (queries::for_one_pass(select, keys, needs_icu), None),
            false if let Some(walk) = queries::for_one_walk(select, keys) => (walk, None),
            false => (queries::for_each_key(select, keys), Some(Vec::with_capacity(keys.len()))),
        };
        self.transact("", async {
            let mut found = pin!(self.start(&query).await.map_err(suspect_key)?);
            let mut rows = Rows::new(&select.columns, keys.len());
            while let Some(row) = found.try_next().await.map_err(suspect_key)? {
                values::push_row(&mut rows, &row, &select.columns)?;
                rows.end_row();
                if let Some(ordinals) = &mut ordinals {
                    ordinals.push(row.try_get::<_, i64>(select.columns.len())? as u32 - 1);
                }
            }
            Ok::<_, Failure>(Fetched { ordinals, ..rows.finish()?.into() })
        })
    }

    /// The values of one key that the server reads as their columns' types.
    fn readable(&self, select: &Select, key: &Candidates) -> Result<Candidates, Failure> {
        let mut parts = vec![Vec::new(); select.parts.len()];
        for (at, part) in select.parts.iter().enumerate() {
            for value in key.of(0, at) {
                match self.rows_with("", &queries::for_one_value(part, value)) {
                    Err(Failure::UnfitKey(_)) => {}
                    read => read.map(|_| parts[at].push(value.clone()))?,
                }
            }
        }
        let mut readable = Candidates::new(parts.len());
        readable.push(|at, values| values.append(&mut parts[at]));
        Ok(readable)
    }
}

/// The classes of error that reading a value can raise: a character that the database's encoding
/// lacks, or text that is no value of its type.
fn suspect_key(error: tokio_postgres::Error) -> Failure {
    let code = error.code().map_or("", |code| code.code());
    let is_suspect = ["0A", "22", "23", "3F", "42", "54"].iter().any(|it| code.starts_with(it));
    match error.into() {
        Failure::Lasting(cause) if is_suspect => Failure::UnfitKey(cause),
        other => other,
    }
}

impl Session for PostgresSession {
    fn set_time_limit(&mut self, limit: Duration) -> Result<(), Failure> {
        self.time_limit = limit;
        Ok(())
    }

    fn describe(&mut self, origin: Origin<'_>) -> Result<Table, Failure> {
        catalog::describe(self, origin)
    }

    fn plan(&mut self, select: &mut Select, examples: &Candidates) -> Result<(), Failure> {
        catalog::plan(self, select, examples)
    }

    fn fetch(&mut self, select: &Select, keys: &Candidates) -> Result<Fetched, Failure> {
        match self.try_fetch(select, keys) {
            // If the key was not the cause, this fails as well.
            Err(Failure::UnfitKey(_)) if keys.len() == 1 => {
                self.try_fetch(select, &self.readable(select, keys)?)
            }
            other => other,
        }
    }

    fn scan(&mut self, scan: &Scan, sink: &mut Sink<'_>) -> Result<(), Failure> {
        let mut opening = format!("{}; SET LOCAL synchronize_seqscans = off", self.opening);
        if scan.table.scans_in_order && scan.bound().is_none() {
            opening += "; SET LOCAL max_parallel_workers_per_gather = 0";
            opening += "; SET LOCAL enable_indexonlyscan = off; SET LOCAL enable_seqscan = on";
        }
        let mut rows = Rows::for_scan(&scan.columns);
        self.runtime.block_on(async {
            self.limited(self.client.batch_execute(&opening)).await??;
            if let Some(copy) = queries::for_copy(scan) {
                let messages = self.limited(self.client.copy_out(&copy)).await??;
                self.each(messages, |message| {
                    match values::push_copied(&mut rows, &message, &scan.columns)? {
                        true => rows.end_scanned_row(sink),
                        false => Ok(()),
                    }
                })
                .await?;
            } else {
                let found = self.limited(self.start(&queries::for_scan(scan))).await??;
                self.each(found, |row| {
                    values::push_row(&mut rows, &row, &scan.columns)?;
                    rows.end_scanned_row(sink)
                })
                .await?;
            }
            Ok::<_, Failure>(self.limited(self.client.batch_execute("COMMIT")).await??)
        })?;
        sink(rows.finish()?)
    }
}
