//! Waiting for work on other threads, without the GIL and with an eye on Ctrl-C.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, SyncSender, TryRecvError, sync_channel};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use fileset::{Monitor, Resources};
use pyo3::prelude::*;

use crate::errors::{OrRaise, exception};

const SIGNAL_CHECK_PERIOD: Duration = Duration::from_millis(50);
/// How long interrupted work has to remove its files and let go of its lock.
const CLEAN_UP_TIME: Duration = Duration::from_secs(2);

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Tells work that its caller has gone.
#[derive(Clone, Default)]
pub(crate) struct Interrupt {
    pub(crate) monitor: Monitor,
    raised: Arc<AtomicBool>,
}

impl Interrupt {
    /// One that cancels the work which has these resources.
    pub(crate) fn of(resources: &Resources) -> Self {
        Self { monitor: resources.monitor.clone(), raised: Arc::default() }
    }

    pub(crate) fn raise(&self) {
        self.raised.store(true, Ordering::Relaxed);
        self.monitor.cancel();
    }

    pub(crate) fn is_raised(&self) -> bool {
        self.raised.load(Ordering::Relaxed)
    }
}

type Errand = Box<dyn FnOnce(Python<'_>) + Send>;

/// Where Python's threads wait. They run the workers' calls into Python meanwhile, so a callable
/// may use what is tied to its caller's thread, as a `sqlite3` connection is.
#[derive(Default)]
pub(crate) struct Desk {
    errands: Mutex<VecDeque<Errand>>,
    news: Condvar,
}

/// Passes results to a thread that waits at a desk.
pub(crate) struct Sender<T> {
    channel: SyncSender<T>,
    desk: Weak<Desk>,
}

impl<T> Sender<T> {
    /// False once nobody is listening.
    pub(crate) fn send(&self, result: T) -> bool {
        let sent = self.channel.send(result).is_ok();
        if let Some(desk) = self.desk.upgrade() {
            drop(lock(&desk.errands));
            desk.news.notify_all();
        }
        sent
    }
}

enum Woken<T> {
    Result(T),
    Errand(Errand),
    Timer,
    WorkerGone,
}

impl Desk {
    /// Starts `work` on a thread of its own.
    pub(crate) fn spawn<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(Sender<T>) + Send + 'static,
    ) -> PyResult<Receiver<T>> {
        let (channel, results) = sync_channel(1);
        let sender = Sender { channel, desk: Arc::downgrade(self) };
        std::thread::Builder::new().name("fileset".into()).spawn(move || work(sender))?;
        Ok(results)
    }

    /// Runs `work` to its end, or until a signal's handler raises.
    pub(crate) fn run<T: Send + 'static>(
        self: &Arc<Self>,
        py: Python<'_>,
        interrupt: &Interrupt,
        work: impl FnOnce() -> fileset::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let mut result = self.spawn(|sender| _ = sender.send(work()))?;
        let outcome = self.receive(py, &mut result);
        if outcome.is_err() {
            interrupt.raise();
            py.detach(move || drop(result.recv_timeout(CLEAN_UP_TIME)));
        }
        outcome?.or_raise()
    }

    /// Waits for the next result.
    pub(crate) fn receive<T: Send>(
        &self,
        py: Python<'_>,
        results: &mut Receiver<T>,
    ) -> PyResult<T> {
        loop {
            py.check_signals()?;
            let results = &mut *results;
            match py.detach(move || self.sleep(results)) {
                Woken::Result(result) => return Ok(result),
                Woken::Errand(errand) => errand(py),
                Woken::Timer => {}
                Woken::WorkerGone => return Err(exception("Internal", "a worker thread panicked")),
            }
        }
    }

    fn sleep<T>(&self, results: &mut Receiver<T>) -> Woken<T> {
        let mut woken = Woken::Timer;
        let is_quiet = |errands: &mut VecDeque<Errand>| {
            woken = match results.try_recv() {
                Ok(result) => Woken::Result(result),
                Err(TryRecvError::Disconnected) => Woken::WorkerGone,
                Err(TryRecvError::Empty) => errands.pop_front().map_or(Woken::Timer, Woken::Errand),
            };
            matches!(woken, Woken::Timer)
        };
        drop(self.news.wait_timeout_while(lock(&self.errands), SIGNAL_CHECK_PERIOD, is_quiet));
        woken
    }

    /// From a worker: has a waiting thread make a call. `None` if the desk has gone.
    pub(crate) fn ask<T: Send + 'static>(
        desk: &Weak<Self>,
        call: impl FnOnce(Python<'_>) -> T + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = sync_channel(1);
        let desk = desk.upgrade()?;
        lock(&desk.errands).push_back(Box::new(move |py| _ = reply.send(call(py))));
        desk.news.notify_all();
        drop(desk);
        answer.recv().ok()
    }
}

/// Runs work that makes no call into Python.
pub(crate) fn run<T: Send + 'static>(
    py: Python<'_>,
    interrupt: &Interrupt,
    work: impl FnOnce() -> fileset::Result<T> + Send + 'static,
) -> PyResult<T> {
    Arc::<Desk>::default().run(py, interrupt, work)
}
