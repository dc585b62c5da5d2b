#![expect(unsafe_code, reason = "one call to libc")]

use std::io;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::flag;
use signal_hook::iterator::Signals;

use crate::stops::Flags;

pub(crate) const INTERRUPTS: [i32; 2] = [SIGINT, SIGTERM];

/// `None` under `nohup`, which a handler would undo.
pub(crate) fn hangup() -> Option<i32> {
    // SAFETY: `sigaction` is plain integers, and with no new action the call only fills it in.
    let action = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &mut action);
        action
    };
    (action.sa_sigaction != libc::SIG_IGN).then_some(SIGHUP)
}

/// Has each of `signals` set the flags, and then run `each` on another thread.
pub(crate) fn listen(
    signals: Vec<i32>,
    flags: Flags,
    each: impl Fn(i32) + Send + Sync + 'static,
) -> io::Result<()> {
    for &signal in &signals {
        flag::register_usize(signal, flags.signal.clone(), signal as usize)?;
        flag::register(signal, flags.stopping.clone())?;
    }
    let mut signals = Signals::new(signals)?;
    let thread = std::thread::Builder::new().name("signals".into());
    thread.spawn(move || signals.forever().for_each(each)).map(drop)
}

pub(crate) fn end_by(signal: i32) {
    _ = signal_hook::low_level::emulate_default_handler(signal);
}
