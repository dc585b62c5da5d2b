//! Finds a host that will do, and sorts the driver's errors.

use std::error::Error as _;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use tokio_postgres::config::{Host, LoadBalanceHosts, SslMode};
use tokio_postgres::error::SqlState;
use tokio_postgres::{Client, Config, SimpleQueryMessage};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::PostgresSession;
use super::settings::{Settings, TLS_HINT};
use crate::database::address::{Tls, variable};
use crate::database::driver::{Driver, Failure, Session, is_passing_io, with_causes};

pub(crate) struct Postgres {
    pub(super) settings: Settings,
    pub(super) tls: Arc<rustls::ClientConfig>,
    connector: MakeRustlsConnect,
}

impl Postgres {
    pub(crate) fn new(rest: &str, is_jdbc: bool) -> Result<Self, Failure> {
        // JDBC has `jdbc:postgresql:DATABASE` too.
        let host = if is_jdbc && !rest.starts_with("//") { "//localhost/" } else { "" };
        let settings = Settings::parse(&format!("{host}{rest}"), &variable)?;
        let mut config = settings.tls.client_config(|roots| {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        })?;
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(Self { connector: MakeRustlsConnect::new(config.clone()), tls: config.into(), settings })
    }

    /// As in libpq, only a host that is away or of the wrong kind gives the next its turn.
    async fn connect_to_any(&self) -> Result<(Client, &Config), Failure> {
        let mut hosts: Vec<_> = self.settings.hosts.iter().collect();
        if hosts[0].get_load_balance_hosts() == LoadBalanceHosts::Random {
            let seed = RandomState::new();
            hosts.sort_by_key(|host| seed.hash_one(std::ptr::from_ref(*host)));
        }
        let (target, limit) = (self.settings.target, self.settings.connect_limit);
        let mut outcome = Err(Failure::lasting("the URL names no host"));
        for host in hosts {
            let attempt = tokio::time::timeout(limit, self.connect_to(host)).await;
            let late = |_| Err(Failure::Passing(format!("could not connect within {limit:?}")));
            match attempt.unwrap_or_else(late) {
                Ok(client) if passes(&client, target.test).await? => return Ok((client, host)),
                Ok(client) if target.is_preference => outcome = outcome.or(Ok((client, host))),
                Ok(_) => {
                    outcome = Err(Failure::Passing("no server fits target_session_attrs".into()));
                }
                Err(away @ (Failure::Passing(_) | Failure::Crowded(_))) => {
                    outcome = outcome.or(Err(away));
                }
                Err(Failure::Lasting(cause))
                    if cause.contains("password missing")
                        && let Some(problem) = &self.settings.passfile_problem =>
                {
                    return Err(Failure::Lasting(format!("{cause}: {problem}")));
                }
                Err(refusal) => return Err(refusal),
            }
        }
        outcome
    }

    async fn connect_to(&self, host: &Config) -> Result<Client, Failure> {
        let connect = async |mode| {
            let mut config = host.clone();
            let (client, connection) =
                config.ssl_mode(mode).connect(self.connector.clone()).await?;
            tokio::spawn(connection);
            Ok::<_, tokio_postgres::Error>(client)
        };
        let is_refused = |error: &tokio_postgres::Error| {
            self.settings.tls.mode == Tls::IfRequired
                && error.as_db_error().is_some_and(|reported| wants_tls(reported.message()))
        };
        Ok(match connect(self.tls_mode(host)).await {
            Err(error) if is_refused(&error) && is_tcp(host) => connect(SslMode::Prefer).await,
            other => other,
        }?)
    }

    /// What a first attempt asks for.
    pub(super) fn tls_mode(&self, host: &Config) -> SslMode {
        match self.settings.tls.mode {
            _ if !is_tcp(host) => SslMode::Disable,
            Tls::Off | Tls::IfRequired => SslMode::Disable,
            Tls::IfOffered => SslMode::Prefer,
            _ => SslMode::Require,
        }
    }

    /// Also gives the host that was chosen.
    pub(super) fn open_session(&self) -> Result<(PostgresSession, &Config), Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(Failure::lasting)?;
        let (client, host) = runtime.block_on(self.connect_to_any())?;
        let (connector, opening) = (self.connector.clone(), self.settings.opening.clone());
        Ok((
            PostgresSession { client, runtime, connector, opening, time_limit: Duration::MAX },
            host,
        ))
    }
}

fn is_tcp(host: &Config) -> bool {
    matches!(host.get_hosts(), [Host::Tcp(_)])
}

/// These refusals come before any password is sent.
pub(super) fn wants_tls(refusal: &str) -> bool {
    refusal.contains("pg_hba.conf") || refusal.contains("SSL required")
}

async fn passes(client: &Client, test: Option<&str>) -> Result<bool, Failure> {
    let Some(test) = test else { return Ok(true) };
    let reply = client.simple_query(&format!("SELECT 1 WHERE {test}")).await?;
    Ok(reply.iter().any(|message| matches!(message, SimpleQueryMessage::Row(_))))
}

impl Driver for Postgres {
    fn connect(&self) -> Result<Box<dyn Session>, Failure> {
        Ok(Box::new(self.open_session()?.0))
    }

    fn is_local(&self) -> bool {
        self.settings.stays_local
    }

    fn connect_limit(&self) -> Duration {
        // Each host gets its turn.
        self.settings.connect_limit * self.settings.hosts.len() as u32
    }
}

/// An error of the server's, by its SQLSTATE.
pub(super) fn reported(code: &str, message: &str) -> Failure {
    if code == SqlState::TOO_MANY_CONNECTIONS.code() {
        return Failure::Crowded(message.into());
    }
    // PgBouncer reports all its errors as 08P01, those of a login too.
    let is_login = ["auth", "no such", "SSL required"].iter().any(|it| message.contains(it));
    // The last is a replication slot whose reader has not yet been missed.
    let passing = ["57P01", "57P02", "57P03", "57P05", "40001", "40P01", "55006"];
    Failure::new(passing.contains(&code) || code.starts_with("08") && !is_login, message)
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        if let Some(own) = error.as_db_error() {
            return reported(own.code().code(), own.message());
        }
        let io_error = error.source().and_then(|cause| cause.downcast_ref());
        match with_causes(&error) {
            message if error.is_closed() || io_error.is_some_and(is_passing_io) => {
                Self::Passing(message)
            }
            message if message.contains("TLS") => Self::Lasting(format!("{message}; {TLS_HINT}")),
            message => Self::Lasting(message),
        }
    }
}
