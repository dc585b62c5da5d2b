//! MySQL and MariaDB.

mod catalog;
mod connection;
mod login;
mod option_files;
mod queries;
mod settings;
mod values;
mod wire;

use std::sync::Arc;
use std::time::Duration;

use rustls::ClientConfig;

use crate::Fetched;
use crate::database::address::{Tls, variable};
use crate::database::candidates::{Candidates, Param};
use crate::database::driver::{Driver, Failure, Origin, Scan, Select, Session, Sink, Table};
use crate::database::rows::Rows;
use crate::database::sql::MYSQL_SESSION;
use connection::Connection;
use settings::{Place, Settings};

pub(crate) struct Mysql {
    settings: Settings,
    tls_config: Option<Arc<ClientConfig>>,
}

impl Mysql {
    pub(crate) fn new(rest: &str, is_jdbc: bool) -> Result<Self, Failure> {
        let settings = Settings::parse(rest, is_jdbc, &variable)?;
        let tls_config = (settings.tls.mode != Tls::Off).then(|| {
            settings
                .tls
                .client_config(|roots| roots.extend(webpki_roots::TLS_SERVER_ROOTS.to_vec()))
        });
        Ok(Self { tls_config: tls_config.transpose()?.map(Arc::new), settings })
    }

    fn connect_to(&self, place: &Place) -> Result<Box<dyn Session>, Failure> {
        let mut connection =
            Connection::new(login::log_in(&self.settings, place, self.tls_config.as_ref())?);
        connection.run("SET NAMES utf8mb4")?;
        MYSQL_SESSION.iter().try_for_each(|sql| connection.run(sql))?;
        Ok(Box::new(MysqlSession { connection, time_limit: Duration::ZERO }))
    }
}

impl Driver for Mysql {
    fn connect(&self) -> Result<Box<dyn Session>, Failure> {
        let mut outcome = Err(Failure::Passing(String::new()));
        for place in &self.settings.places {
            if let Err(Failure::Passing(_)) = outcome {
                outcome = self.connect_to(place);
            }
        }
        outcome
    }

    fn is_local(&self) -> bool {
        self.settings.stays_local
    }

    fn connect_limit(&self) -> Duration {
        self.settings.connect_limit * self.settings.places.len() as u32
    }
}

struct MysqlSession {
    connection: Connection,
    time_limit: Duration,
}

impl MysqlSession {
    /// Adds the values at `positions` in each row of a query, and calls `end_row` after each.
    fn query(
        &mut self,
        (sql, values): (&str, &[&Param]),
        positions: &[usize],
        rows: &mut Rows<'_>,
        mut end_row: impl FnMut(&mut Rows<'_>) -> Result<(), Failure>,
    ) -> Result<(), Failure> {
        let described = self.connection.execute(sql, values)?;
        let mut targets = vec![None; described.len()];
        for (at, &position) in positions.iter().enumerate() {
            *targets.get_mut(position).ok_or_else(|| Failure::lasting("a column has gone"))? =
                Some(at);
        }
        while let Some(row) = self.connection.next_row()? {
            values::push_row(rows, row, &described, &targets)?;
            end_row(rows)?;
        }
        Ok(())
    }
}

impl Session for MysqlSession {
    fn set_time_limit(&mut self, limit: Duration) -> Result<(), Failure> {
        if std::mem::replace(&mut self.time_limit, limit) != limit {
            self.connection.wire.set_time_limit(limit)?;
        }
        Ok(())
    }

    fn describe(&mut self, origin: Origin<'_>) -> Result<Table, Failure> {
        Ok(catalog::describe(&mut self.connection, origin)?)
    }

    fn plan(&mut self, select: &mut Select, examples: &Candidates) -> Result<(), Failure> {
        Ok(catalog::plan(&mut self.connection, select, examples)?)
    }

    fn fetch(&mut self, select: &Select, keys: &Candidates) -> Result<Fetched, Failure> {
        let (sql, values) = queries::for_keys(select, keys);
        let mut rows = Rows::new(&select.columns, keys.len());
        let positions: Vec<_> = (0..select.columns.len()).collect();
        self.query((&sql, &values), &positions, &mut rows, |rows| {
            rows.end_row();
            Ok(())
        })?;
        Ok(rows.finish()?.into())
    }

    fn scan(&mut self, scan: &Scan, sink: &mut Sink<'_>) -> Result<(), Failure> {
        let (sql, positions) = queries::for_scan(scan);
        let values = Vec::from_iter(scan.bound().map(|(_, bound)| bound));
        let mut rows = Rows::for_scan(&scan.columns);
        self.query((&sql, &values), &positions, &mut rows, |rows| rows.end_scanned_row(sink))?;
        sink(rows.finish()?)
    }
}
