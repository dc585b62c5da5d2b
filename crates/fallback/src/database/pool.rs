//! Connections, made on demand and made again after a failure.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use super::driver::{Driver, Failure, Session};
use crate::{Error, lock};

/// How long a server that has answered before may be away: enough for a restart or a failover.
const OUTAGE_LIMIT: Duration = Duration::from_secs(30);
/// A server that has never answered is more likely mistyped than restarting.
const FIRST_CONTACT_LIMIT: Duration = Duration::from_secs(2);
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Pool {
    pub(super) url: String,
    pub(super) driver: Arc<dyn Driver>,
    sessions: Mutex<Sessions>,
    session_freed: Condvar,
    /// The first and latest failure since a success, so that queued batches share one wait.
    outage: Mutex<Option<(Instant, Instant)>>,
}

struct Sessions {
    idle: Vec<Box<dyn Session>>,
    /// Those in use or being made.
    busy: usize,
    /// As many as the server allows.
    most: usize,
}

impl Pool {
    pub(super) fn open(url: String, driver: Arc<dyn Driver>) -> Result<Self, Error> {
        let sessions = Mutex::new(Sessions { idle: Vec::new(), busy: 0, most: usize::MAX });
        let pool =
            Self { url, driver, sessions, session_freed: Condvar::new(), outage: Mutex::default() };
        let first = pool.retry(FIRST_CONTACT_LIMIT, || pool.take());
        pool.give_back(Some(first.map_err(|failure| failure.at(&pool.url))?));
        Ok(pool)
    }

    pub(super) fn refusal(&self, message: impl Display) -> Error {
        Failure::lasting(message).at(&self.url)
    }

    /// Runs `work` on a connection, from the start again after each passing failure.
    pub(super) fn run<T>(
        &self,
        time_limit: Duration,
        mut work: impl FnMut(&mut dyn Session) -> Result<T, Failure>,
    ) -> Result<T, Error> {
        let attempt = || {
            let mut session = self.take()?;
            let done = catch_unwind(AssertUnwindSafe(|| {
                session.set_time_limit(time_limit)?;
                work(session.as_mut())
            }));
            let done = done.unwrap_or_else(|_| Err(Failure::lasting("the driver crashed")));
            // A connection that failed may be in the middle of a reply, and is not used again.
            self.give_back(done.is_ok().then_some(session));
            done
        };
        self.retry(OUTAGE_LIMIT, attempt).map_err(|failure| failure.at(&self.url))
    }

    /// An idle session or a new one. If the server allows no more, the next that is given back.
    fn take(&self) -> Result<Box<dyn Session>, Failure> {
        loop {
            let is_full = |it: &mut Sessions| it.idle.is_empty() && it.busy >= it.most;
            let sessions = self.session_freed.wait_while(lock(&self.sessions), is_full);
            let mut sessions = sessions.unwrap_or_else(PoisonError::into_inner);
            sessions.busy += 1;
            let idle = sessions.idle.pop();
            drop(sessions);
            let made = idle.map_or_else(|| self.connect(), Ok);
            match made.inspect_err(|_| self.give_back(None)) {
                Err(Failure::Crowded(message)) => {
                    let mut sessions = lock(&self.sessions);
                    match sessions.busy + sessions.idle.len() {
                        0 => return Err(Failure::Passing(message)),
                        ours => sessions.most = ours,
                    }
                }
                made => return made,
            }
        }
    }

    fn give_back(&self, session: Option<Box<dyn Session>>) {
        let mut sessions = lock(&self.sessions);
        sessions.busy -= 1;
        sessions.idle.extend(session);
        self.session_freed.notify_all();
    }

    fn retry<T>(
        &self,
        patience: Duration,
        mut attempt: impl FnMut() -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let mut pause = FIRST_PAUSE;
        let mut failing_since = None;
        loop {
            let started = Instant::now();
            let message = match attempt() {
                Err(Failure::Passing(message)) => message,
                Err(other) => return Err(other),
                Ok(done) => {
                    *lock(&self.outage) = None;
                    return Ok(done);
                }
            };
            let outage_start = self.note_failure(started);
            let waited = failing_since.get_or_insert(outage_start).elapsed();
            if waited >= patience {
                let seconds = waited.as_secs();
                return Err(Failure::Lasting(format!("{message} (gave up after {seconds} s)")));
            }
            // What broke this connection has most likely broken the idle ones.
            let idle = std::mem::take(&mut lock(&self.sessions).idle);
            drop(idle);
            std::thread::sleep(pause);
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// Returns when the present outage began.
    fn note_failure(&self, attempt_start: Instant) -> Instant {
        let now = Instant::now();
        let mut outage = lock(&self.outage);
        let goes_on =
            |(_, latest): &(Instant, Instant)| attempt_start < *latest + 2 * LONGEST_PAUSE;
        let first = outage.filter(goes_on).map_or(now, |(first, _)| first);
        *outage = Some((first, now));
        first
    }

    /// Connects on a thread of its own, since no driver limits name lookup, handshake and login.
    fn connect(&self) -> Result<Box<dyn Session>, Failure> {
        let (sender, receiver) = mpsc::channel();
        let driver = self.driver.clone();
        std::thread::Builder::new()
            .spawn(move || drop(sender.send(driver.connect())))
            .map_err(Failure::lasting)?;
        let limit = self.driver.connect_limit();
        receiver.recv_timeout(limit).unwrap_or_else(|error| match error {
            mpsc::RecvTimeoutError::Timeout => {
                Err(Failure::Passing(format!("could not connect within {limit:?}")))
            }
            mpsc::RecvTimeoutError::Disconnected => Err(Failure::lasting("the driver crashed")),
        })
    }
}
