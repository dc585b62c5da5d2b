//! How long a request is waited for, and how often it is tried.

use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use object_store::{BackoffConfig, RetryConfig};

use crate::error::{Fault, Kind};

const TIMEOUT_VARIABLE: &str = "FILESET_REQUEST_TIMEOUT";
const MOST_TRIES: u32 = 9;
const FIRST_PAUSE: Duration = Duration::from_millis(25);

/// The silence after which a request counts as failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Patience(pub(crate) Duration);

impl Patience {
    pub(crate) fn from_environment() -> Result<Self, Fault> {
        let Ok(text) = std::env::var(TIMEOUT_VARIABLE) else {
            return Ok(Self(Duration::from_secs(15)));
        };
        let seconds = text.parse().ok().filter(|seconds| (0.001..1e6).contains(seconds));
        seconds.map(|seconds| Self(Duration::from_secs_f64(seconds))).ok_or_else(|| {
            Fault::new(Kind::Usage, format!("{TIMEOUT_VARIABLE} must be a number of seconds"))
        })
    }

    fn in_all(self) -> Duration {
        (4 * self.0).max(Duration::from_secs(10))
    }

    pub(crate) fn tries(self) -> Tries {
        Tries { patience: self, failed: 0, began: Instant::now() }
    }

    /// Makes a request until it succeeds, or fails for good.
    pub(crate) async fn retry<T, E: Into<Fault>, F: Future<Output = Result<T, E>>>(
        self,
        mut request: impl FnMut() -> F,
    ) -> Result<T, Fault> {
        let mut tries = self.tries();
        loop {
            match request().await.map_err(Into::into) {
                Ok(done) => return Ok(done),
                Err(fault) => tries.pause_after(fault).await?,
            }
        }
    }

    /// The same rules, for a client that others will call.
    pub(crate) fn for_others(self) -> RetryConfig {
        let backoff =
            BackoffConfig { init_backoff: FIRST_PAUSE, max_backoff: 128 * FIRST_PAUSE, base: 3.0 };
        RetryConfig { backoff, max_retries: MOST_TRIES as usize, retry_timeout: self.in_all() }
    }
}

/// The failures of one request so far.
pub(crate) struct Tries {
    patience: Patience,
    failed: u32,
    began: Instant,
}

impl Tries {
    /// Waits for the next try, or gives the fault back if there is to be none.
    pub(crate) async fn pause_after(&mut self, fault: Fault) -> Result<(), Fault> {
        self.failed += 1;
        let is_late = self.failed > 2 && self.began.elapsed() > self.patience.in_all();
        if !fault.may_pass {
            return Err(fault);
        } else if self.failed == MOST_TRIES || is_late {
            let cause = format!("{} (tried {} times)", fault.cause, self.failed);
            return Err(Fault::new(fault.kind, cause));
        }
        // Requests that failed together should not come back together.
        let spread = 0.5 + f64::from(RandomState::new().hash_one(()) as u8) / 256.0;
        tokio::time::sleep((FIRST_PAUSE * (1 << (self.failed - 1))).mul_f64(spread)).await;
        Ok(())
    }
}
