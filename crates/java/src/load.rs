//! Rows that Java pushes, as the stream that a build pulls.
//!
//! An engine's rows can be read only on its own thread, so the build gets another.

use std::sync::Mutex;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::JoinHandle;

use arrow_array::{RecordBatch, RecordBatchIterator};
use arrow_schema::SchemaRef;
use fileset::{Error, Result};
use fileset_common::parallel::lock;
use fileset_foreign::Batches;

use crate::bridge::guard;

const BATCHES_AHEAD: usize = 2;

pub(crate) struct Load {
    pub(crate) schema: SchemaRef,
    running: Mutex<Option<Running>>,
}

struct Running {
    /// `None` marks the end, so that a load which is abandoned does not pass for a short table.
    batches: SyncSender<Option<RecordBatch>>,
    thread: JoinHandle<Result<String>>,
}

impl Running {
    fn join(self) -> Result<String> {
        drop(self.batches);
        self.thread.join().expect("the thread catches its panics")
    }
}

fn ended() -> Error {
    Error::usage("the load has ended")
}

impl Load {
    pub(crate) fn start(
        schema: SchemaRef,
        work: impl FnOnce(Batches) -> Result<String> + Send + 'static,
    ) -> Result<Self> {
        let (batches, received) = sync_channel(BATCHES_AHEAD);
        let next = move || received.recv().map_err(|_| Error::cancelled().into()).transpose();
        let rows = RecordBatchIterator::new(std::iter::from_fn(next).fuse(), schema.clone());
        let thread = std::thread::Builder::new().spawn(move || guard(|| work(Box::new(rows))))?;
        Ok(Self { schema, running: Mutex::new(Some(Running { batches, thread })) })
    }

    /// Fails with the work's own error, if that has stopped it.
    pub(crate) fn add(&self, batch: RecordBatch) -> Result<()> {
        let mut running = lock(&self.running);
        if running.as_ref().is_some_and(|it| it.batches.send(Some(batch)).is_ok()) {
            return Ok(());
        }
        running.take().ok_or_else(ended)?.join().and_then(|_| Err(ended()))
    }

    pub(crate) fn finish(&self) -> Result<String> {
        let running = lock(&self.running).take().ok_or_else(ended)?;
        // If nobody listens, the work has failed, and says why.
        _ = running.batches.send(None);
        running.join()
    }
}

/// Waits, so that the writer's lock is free afterwards.
impl Drop for Load {
    fn drop(&mut self) {
        drop(lock(&self.running).take().map(Running::join));
    }
}
