//! Progress, warnings and cancellation, for a thread that watches the work.

use std::fmt;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64};
use std::sync::{Arc, OnceLock};

use crate::error::{Error, Result};

/// What the work is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// Nothing that can be measured.
    Starting,
    /// Reading a source or a fileset.
    Reading,
    /// Writing partitions.
    Writing,
    /// Looking up an input's rows.
    Probing,
}

#[derive(Debug, Default)]
struct State {
    phase: AtomicU8,
    done_bytes: AtomicU64,
    total_bytes: AtomicU64,
    cancelled: AtomicBool,
    stopping: Arc<AtomicBool>,
    listener: OnceLock<Listener>,
}

struct Listener(Box<dyn Fn(&str) + Send + Sync>);

impl fmt::Debug for Listener {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Listener")
    }
}

/// A handle on running work. Its clones share one state.
#[derive(Debug, Clone, Default)]
pub struct Monitor(Arc<State>);

impl Monitor {
    /// The phase, the bytes of it that are done, and its size where that is known.
    pub fn progress(&self) -> (Phase, u64, Option<u64>) {
        let phases = [Phase::Starting, Phase::Reading, Phase::Writing, Phase::Probing];
        let total = Some(self.0.total_bytes.load(Relaxed)).filter(|&total| total > 0);
        (phases[usize::from(self.0.phase.load(Relaxed))], self.0.done_bytes.load(Relaxed), total)
    }

    /// Makes the work fail soon with [`ErrorKind::Cancelled`](crate::ErrorKind::Cancelled), having
    /// published nothing. Work that is given this monitor later fails too.
    pub fn cancel(&self) {
        self.0.cancelled.store(true, Relaxed);
    }

    /// Makes a probe end its input, finish the rows that it has read, and write its rejects and
    /// stats. A probe that writes its rows to a file is cancelled instead, since a file must be whole.
    pub fn stop(&self) {
        self.0.stopping.store(true, Relaxed);
    }

    /// Has `listener` told at once of trouble that a long probe goes on through, such as a fileset
    /// that cannot be reloaded. Only the first listener counts.
    pub fn on_warning(&self, listener: impl Fn(&str) + Send + Sync + 'static) {
        _ = self.0.listener.set(Listener(Box::new(listener)));
    }

    #[doc(hidden)]
    pub fn warn(&self, warning: &str) {
        self.0.listener.get().into_iter().for_each(|listener| listener.0(warning));
    }

    /// Set by [`Self::stop`].
    #[doc(hidden)]
    pub fn stopping(&self) -> &Arc<AtomicBool> {
        &self.0.stopping
    }

    #[doc(hidden)]
    pub fn begin(&self, phase: Phase, total_bytes: Option<u64>) {
        self.0.done_bytes.store(0, Relaxed);
        self.0.total_bytes.store(total_bytes.unwrap_or(0), Relaxed);
        self.0.phase.store(phase as u8, Relaxed);
    }

    /// Records progress, and fails if the work has been cancelled.
    #[doc(hidden)]
    pub fn advance(&self, bytes: u64) -> Result<()> {
        self.0.done_bytes.fetch_add(bytes, Relaxed);
        if self.0.cancelled.load(Relaxed) { Err(Error::cancelled()) } else { Ok(()) }
    }
}
