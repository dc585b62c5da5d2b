//! The console's events stand for signals. Each is its number plus one, since Ctrl-C is 0.

use std::io;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{PoisonError, RwLock};

use windows_sys::Win32::Foundation::STATUS_CONTROL_C_EXIT;
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, SetConsoleCtrlHandler,
};
use windows_sys::core::BOOL;

use super::checked;
use crate::stops::Flags;

pub(crate) const INTERRUPTS: [i32; 2] = [signal_of(CTRL_C_EVENT), signal_of(CTRL_BREAK_EVENT)];

/// Says whether a signal was its to take.
type Listener = Box<dyn Fn(i32) -> bool + Send + Sync>;

static LISTENER: RwLock<Option<Listener>> = RwLock::new(None);

const fn signal_of(event: u32) -> i32 {
    event as i32 + 1
}

pub(crate) fn hangup() -> Option<i32> {
    Some(signal_of(CTRL_CLOSE_EVENT))
}

/// Windows runs this on a new thread.
extern "system" fn handle(event: u32) -> BOOL {
    let listener = LISTENER.read().unwrap_or_else(PoisonError::into_inner);
    let is_taken = listener.as_ref().is_some_and(|listener| listener(signal_of(event)));
    if is_taken && event == CTRL_CLOSE_EVENT {
        // Returning would end the process. Windows ends it anyway after five seconds.
        std::thread::sleep(std::time::Duration::MAX);
    }
    is_taken.into()
}

pub(crate) fn listen(
    signals: Vec<i32>,
    flags: Flags,
    each: impl Fn(i32) + Send + Sync + 'static,
) -> io::Result<()> {
    let listener = move |signal| {
        let is_wanted = signals.contains(&signal);
        if is_wanted {
            flags.signal.store(signal as usize, SeqCst);
            flags.stopping.store(true, SeqCst);
            each(signal);
        }
        is_wanted
    };
    *LISTENER.write().unwrap_or_else(PoisonError::into_inner) = Some(Box::new(listener));
    // SAFETY: the handler is a function that lasts as long as the process.
    checked(unsafe { SetConsoleCtrlHandler(Some(handle), 1) })
}

pub(crate) fn end_by(_: i32) {
    std::process::exit(STATUS_CONTROL_C_EXIT);
}
