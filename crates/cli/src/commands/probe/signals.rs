//! Lets a stream finish the rows that it has read, before a signal ends the process.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use fileset::{Monitor, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::low_level::emulate_default_handler;
use signal_hook::{flag, iterator};

/// `timeout` and some supervisors signal both a process and its group, which is still one request.
const REPEAT_DELAY: Duration = Duration::from_secs(1);

/// The signal that came, or 0.
pub(super) struct Signals(Arc<AtomicUsize>);

impl Signals {
    /// The first signal stops the work. A later one ends the process at once.
    pub(super) fn stopping(monitor: &Monitor) -> Result<Self> {
        let (mut handled, caught) = (vec![SIGINT, SIGTERM], Arc::new(AtomicUsize::new(0)));
        handled.extend(hangup_ends_us().then_some(SIGHUP));
        // Set in the handler, so before the input can end by the same signal.
        for &signal in &handled {
            flag::register_usize(signal, caught.clone(), signal as usize)?;
            flag::register(signal, monitor.stopping().clone())?;
        }
        let (mut signals, mut first) = (iterator::Signals::new(handled)?, None);
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            for signal in &mut signals {
                if first.get_or_insert_with(Instant::now).elapsed() > REPEAT_DELAY {
                    _ = emulate_default_handler(signal);
                }
            }
        })?;
        Ok(Self(caught))
    }

    /// Ends the process by the signal that came, if any did, so that its parent can tell.
    pub(super) fn pass_on(self) {
        if let signal @ 1.. = self.0.load(Ordering::SeqCst) {
            _ = emulate_default_handler(signal as c_int);
        }
    }
}

/// False under `nohup`, which a handler would undo; and where the system does not say.
fn hangup_ends_us() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = ignored.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    ignored.is_some_and(|mask| mask & 1 << (SIGHUP - 1) == 0)
}
