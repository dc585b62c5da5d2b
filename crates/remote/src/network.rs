//! The process's connections. They have no thread of their own: whoever waits for a reply drives them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use tokio::runtime::{Builder, Handle, Runtime};

use crate::bucket::{Bucket, Client};
use crate::error::Fault;

struct Network {
    process: u32,
    runtime: Runtime,
    clients: Mutex<HashMap<Arc<Bucket>, Client>>,
}

/// A forked child makes its own. It must not even close its parent's, whose poller it shares.
fn network() -> Result<&'static Network, Fault> {
    static NETWORK: Mutex<Option<&Network>> = Mutex::new(None);
    let mut network = NETWORK.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(own) = network.filter(|network| network.process == std::process::id()) {
        return Ok(own);
    }
    // Host names are looked up on threads, which end as soon as they are idle.
    let mut builder = Builder::new_current_thread();
    builder.enable_all().max_blocking_threads(8).thread_keep_alive(Duration::from_millis(1));
    let (process, runtime) = (std::process::id(), builder.build()?);
    Ok(network.insert(Box::leak(Box::new(Network { process, runtime, clients: Mutex::default() }))))
}

/// The client of a bucket, whose connections stay open from call to call.
pub(crate) fn client(bucket: &Arc<Bucket>) -> Result<Client, Fault> {
    /// Each change of credentials makes another.
    const MOST_CLIENTS: usize = 64;
    let clients = &network()?.clients;
    let lock = || clients.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(client) = lock().get(bucket) {
        return Ok(client.clone());
    }
    let (client, mut clients) = (bucket.connect(None)?, lock());
    if clients.len() >= MOST_CLIENTS {
        clients.clear();
    }
    Ok(clients.entry(bucket.clone()).or_insert(client).clone())
}

/// Runs requests to their end.
pub(crate) fn wait<T: Send>(
    work: impl Future<Output = Result<T, Fault>> + Send,
) -> Result<T, Fault> {
    // On the heap, as the caller's stack may be a small one.
    let (runtime, work) = (&network()?.runtime, Box::pin(work));
    if Handle::try_current().is_err() {
        return runtime.block_on(work);
    }
    // The caller's own runtime forbids blocking on another.
    thread::scope(|scope| {
        join(thread::Builder::new().spawn_scoped(scope, || runtime.block_on(work))?.join())
    })
}

/// What a thread gave. Its panic goes on in this one.
pub(crate) fn join<T>(outcome: thread::Result<T>) -> T {
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
