//! Waiting for a writer's turn.

use std::time::{Duration, Instant};

use crate::error::{ErrorKind, Result};
use crate::monitor::Monitor;
use crate::options::Period;

/// Repeats `attempt` for as long as another writer has the fileset, but for no longer than `wait`.
pub fn when_free<T>(
    wait: Option<Period>,
    monitor: &Monitor,
    mut attempt: impl FnMut() -> Result<T>,
) -> Result<T> {
    let (started, patience) = (Instant::now(), wait.map_or(Duration::ZERO, |wait| wait.0));
    loop {
        match attempt() {
            Err(error) if error.kind() == ErrorKind::Locked && started.elapsed() < patience => {
                monitor.advance(0)?;
                std::thread::sleep(Duration::from_millis(5));
            }
            outcome => return outcome,
        }
    }
}
