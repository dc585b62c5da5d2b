//! Work on several threads, with bounded queues and results in order.
//!
//! Threads are made for each run, so nothing is left over for a `fork` to break.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use fileset_platform::MAPPING_HOLDS_FILE;

use crate::error::{Error, ErrorKind, Result};

/// How work is spread.
#[derive(Debug, Clone, Copy)]
pub struct Workers {
    /// With none, all is done by the caller, at once.
    pub threads: usize,
    /// Results that a task may have waiting before it must pause.
    pub waiting_results: usize,
}

impl From<usize> for Workers {
    fn from(threads: usize) -> Self {
        Self { threads, waiting_results: 3 }
    }
}

/// Passes one result on. Fails once nobody is listening.
pub type Emit<'a, T> = &'a mut dyn FnMut(T) -> Result<()>;

/// A poisoned lock means that a panic is being reported already.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

enum Message<T> {
    Result(Result<T>),
    TaskDone,
    AllDone,
}

/// The results of [`ordered`]. Ends after an error; dropping it stops the work.
pub struct Ordered<T> {
    tasks: Option<Receiver<Receiver<Message<T>>>>,
    current: Option<Receiver<Message<T>>>,
    inline: VecDeque<Result<T>>,
    /// Hangs up when the last worker has dropped the work, and so any files that it maps.
    working: Option<Receiver<()>>,
}

/// Runs `work` on each task. One thread at a time draws from `tasks`, so drawing should be cheap.
pub fn ordered<Task, T: Send + 'static>(
    tasks: impl Iterator<Item = Result<Task>> + Send + 'static,
    workers: impl Into<Workers>,
    work: impl Fn(Task, Emit<'_, T>) -> Result<()> + Send + Sync + 'static,
) -> Ordered<T> {
    let Workers { threads, waiting_results } = workers.into();
    let mut results =
        Ordered { tasks: None, current: None, inline: VecDeque::new(), working: None };
    if threads == 0 {
        let mut keep = |result| {
            results.inline.push_back(Ok(result));
            Ok(())
        };
        let outcome = { tasks }.try_for_each(|task| work(task?, &mut keep));
        results.inline.extend(outcome.err().map(Err));
        return results;
    }
    let (queue, receiver) = sync_channel(threads + 1);
    let (in_use, working) = sync_channel(0);
    let shared = Arc::new((Mutex::new(Some((tasks, queue))), work, in_use));
    for _ in 0..threads {
        let shared = Arc::clone(&shared);
        // Never joined: one may be waiting on a pipe that stays open.
        let worker = move || {
            while let Some((task, out)) = draw(&shared.0, waiting_results) {
                let mut emit =
                    |result| out.send(Message::Result(Ok(result))).map_err(|_| Error::cancelled());
                let last = task.and_then(|task| shared.1(task, &mut emit));
                let _ =
                    out.send(last.map_or_else(|e| Message::Result(Err(e)), |()| Message::TaskDone));
            }
        };
        if let Err(error) = std::thread::Builder::new().name("fileset".into()).spawn(worker) {
            results.inline.push_back(Err(no_thread(error)));
            return results;
        }
    }
    (results.tasks, results.working) = (Some(receiver), Some(working));
    results
}

type Source<I, T> = Mutex<Option<(I, SyncSender<Receiver<Message<T>>>)>>;

/// Takes a place in the queue of results, and then the next task.
fn draw<I: Iterator, T>(
    source: &Source<I, T>,
    waiting_results: usize,
) -> Option<(I::Item, SyncSender<Message<T>>)> {
    let mut source = source.lock().ok()?;
    let (tasks, queue) = source.as_mut()?;
    let (out, results) = sync_channel(waiting_results);
    let task = queue.send(results).ok().and_then(|()| tasks.next());
    if task.is_none() {
        *source = None;
        let _ = out.send(Message::AllDone);
    }
    Some((task?, out))
}

fn no_thread(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Io, format!("cannot start a thread: {error}; lower --threads"))
}

impl<T> Ordered<T> {
    /// The next result, or `Err` if a task has kept it waiting for `patience`.
    pub fn next_within(
        &mut self,
        patience: Duration,
    ) -> Result<Option<Result<T>>, RecvTimeoutError> {
        while let Some(tasks) = &self.tasks {
            self.current = self.current.take().or_else(|| tasks.recv().ok());
            let last = match self.current.as_ref().map(|task| task.recv_timeout(patience)) {
                Some(Ok(Message::Result(Ok(result)))) => return Ok(Some(Ok(result))),
                Some(Err(RecvTimeoutError::Timeout)) => return Err(RecvTimeoutError::Timeout),
                Some(Ok(Message::TaskDone)) => {
                    self.current = None;
                    continue;
                }
                Some(Ok(Message::AllDone)) => None,
                Some(Ok(Message::Result(Err(error)))) => Some(Err(error)),
                _ => Some(Err(Error::new(ErrorKind::Internal, "a worker thread panicked"))),
            };
            self.stop();
            return Ok(last);
        }
        Ok(self.inline.pop_front())
    }

    /// The caller may go on to remove the files. The wait has a limit, as a worker may be reading a pipe.
    fn stop(&mut self) {
        (self.tasks, self.current) = (None, None);
        if let Some(working) = self.working.take().filter(|_| MAPPING_HOLDS_FILE) {
            let _ = working.recv_timeout(Duration::from_millis(500));
        }
    }
}

impl<T> Drop for Ordered<T> {
    fn drop(&mut self) {
        self.stop();
    }
}

impl<T> Iterator for Ordered<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.next_within(Duration::MAX).ok().flatten()
    }
}

/// Runs `work` on `0..count`, at most `threads` at a time. The calling thread is one of them.
pub fn each<T: Send>(
    count: usize,
    threads: usize,
    work: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (next, failed, results) = (AtomicUsize::new(0), AtomicBool::new(false), Mutex::new(vec![]));
    let take_turns = || {
        let numbers = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        for number in numbers.take_while(|&number| number < count) {
            let result = work(number);
            let stop = failed.fetch_or(result.is_err(), Ordering::Relaxed) || result.is_err();
            lock(&results).push((number, result));
            if stop {
                break;
            }
        }
    };
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, take_turns).map(drop);
        (1..threads.min(count)).try_for_each(spawn).map(|()| take_turns())
    })
    .map_err(no_thread)?;
    let mut results = std::mem::take(&mut *lock(&results));
    results.sort_unstable_by_key(|(number, _)| *number);
    results.into_iter().map(|(_, result)| result).collect()
}
