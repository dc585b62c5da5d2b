//! Requests that the process end: Ctrl-C, SIGTERM, and a terminal that closes.

use std::io;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::system::signals::{INTERRUPTS, end_by, hangup, listen};

/// `timeout` and some supervisors signal both a process and its group, which is still one request.
const REPEAT_DELAY: Duration = Duration::from_secs(1);

/// What is set as a signal arrives, so before an input can end by the same signal.
#[derive(Debug, Clone, Default)]
pub(crate) struct Flags {
    /// The signal that came, or 0.
    pub(crate) signal: Arc<AtomicUsize>,
    pub(crate) stopping: Arc<AtomicBool>,
}

/// Lets work finish before a signal ends the process.
#[derive(Debug)]
pub struct Stops(Flags);

impl Stops {
    /// The first signal sets `stopping`. A later one ends the process at once.
    pub fn catch(stopping: Arc<AtomicBool>) -> io::Result<Self> {
        let (flags, first) = (Flags { stopping, ..Flags::default() }, OnceLock::new());
        listen(INTERRUPTS.into_iter().chain(hangup()).collect(), flags.clone(), move |signal| {
            if first.get_or_init(Instant::now).elapsed() > REPEAT_DELAY {
                end_by(signal);
            }
        })?;
        Ok(Self(flags))
    }

    /// Ends the process by the signal that came, if any did, so that its parent can tell.
    pub fn pass_on(self) {
        if let signal @ 1.. = self.0.signal.load(Ordering::SeqCst) {
            end_by(signal as i32);
        }
    }
}

/// Has Ctrl-C and SIGTERM run `action`, on another thread, and no longer end the process.
pub fn on_interrupt(action: impl Fn() + Send + Sync + 'static) -> io::Result<()> {
    listen(INTERRUPTS.into(), Flags::default(), move |_| action())
}
