//! Reading an object in order, ahead of its reader.

use std::io::{self, BufRead, Read};
use std::thread::{self, JoinHandle};

use bytes::{Buf, Bytes};
use futures::channel::{mpsc, oneshot};
use futures::future::{Either, select};
use futures::{FutureExt, SinkExt, StreamExt, TryStreamExt, stream};
use xxhash_rust::xxh3::Xxh3Default;

use crate::error::{Error, Fault};
use crate::network::{join, wait};
use crate::pinned::Pinned;

/// The bytes of one version of an object. It ends at the object's end, or with an error.
#[derive(Debug)]
pub struct Download {
    pinned: Pinned,
    from: u64,
    memory_bytes: usize,
    /// Starts with the first read.
    fetcher: Option<Fetcher>,
    current: Bytes,
    outcome: Option<Result<(), Error>>,
}

#[derive(Debug)]
struct Fetcher {
    parts: mpsc::Receiver<Bytes>,
    /// Dropping it ends the thread.
    running: oneshot::Sender<()>,
    thread: JoinHandle<Result<(), Fault>>,
}

impl Fetcher {
    fn start(pinned: Pinned, from: u64, memory_bytes: usize) -> io::Result<Self> {
        let ((out, parts), (running, stopped)) = (mpsc::channel(0), oneshot::channel());
        let fetch = async move {
            match pinned.version.bytes.filter(|_| pinned.version.has_ranges) {
                Some(end) => in_parts(&pinned, from..end, memory_bytes, out).await,
                None => in_one(&pinned, from, out).await,
            }
        };
        let until_stopped = async {
            match select(Box::pin(fetch), stopped).await {
                Either::Left((outcome, _)) => outcome,
                Either::Right(_) => Ok(()),
            }
        };
        Ok(Self { parts, running, thread: thread::Builder::new().spawn(|| wait(until_stopped))? })
    }

    fn stop(self) -> Result<(), Fault> {
        drop(self.running);
        join(self.thread.join())
    }
}

/// Each part is a task of its own, so that its connection is drained even while the reader pauses.
async fn in_parts(
    pinned: &Pinned,
    range: std::ops::Range<u64>,
    memory_bytes: usize,
    mut out: mpsc::Sender<Bytes>,
) -> Result<(), Fault> {
    let part_bytes = (1 << (memory_bytes / 4).max(1).ilog2()).clamp(256 << 10, 4 << 20);
    let fetch = |start: u64| {
        let (pinned, len) = (pinned.clone(), (range.end - start).min(part_bytes as u64));
        let (task, part) = FutureExt::remote_handle(async move {
            let mut part = vec![0; len as usize];
            pinned.fill(start, &mut part).await.map(|()| Bytes::from(part))
        });
        tokio::spawn(task);
        part
    };
    // One part is with the reader, and one waits for it.
    let at_once = (memory_bytes / part_bytes).saturating_sub(2).clamp(1, 32);
    let mut parts = stream::iter(range.clone().step_by(part_bytes)).map(fetch).buffered(at_once);
    while let Some(part) = parts.try_next().await? {
        let _ = out.send(part).await;
    }
    Ok(())
}

/// With no ranges, a reply that is cut off is asked for again, and must begin with the same bytes.
async fn in_one(pinned: &Pinned, from: u64, mut out: mpsc::Sender<Bytes>) -> Result<(), Fault> {
    let patience = pinned.object.bucket.patience;
    let (mut tries, mut seen, mut seen_digest) =
        (patience.tries(), 0_u64, Xxh3Default::new().digest());
    loop {
        let (mut at, mut digest) = (0_u64, Xxh3Default::new());
        let attempt = async {
            let mut reply = pinned.object.get(None).await?;
            pinned.version.check(&reply.version)?;
            while let Some(mut bytes) = reply.body.try_next().await? {
                let again =
                    bytes.split_to(seen.saturating_sub(at).min(bytes.len() as u64) as usize);
                digest.update(&again);
                at += again.len() as u64;
                if at == seen && digest.digest() != seen_digest {
                    return Err(Fault::changed());
                }
                digest.update(&bytes);
                let unwanted = from.saturating_sub(at).min(bytes.len() as u64);
                at += bytes.len() as u64;
                let _ = out.send(bytes.split_off(unwanted as usize)).await;
            }
            if at < seen { Err(Fault::changed()) } else { Ok(()) }
        };
        let Err(fault) = attempt.await else { return Ok(()) };
        if at > seen {
            (tries, seen, seen_digest) = (patience.tries(), at, digest.digest());
        }
        tries.pause_after(fault).await?;
    }
}

impl Download {
    pub(crate) fn new(pinned: Pinned, from: u64, memory_bytes: usize) -> Self {
        Self { pinned, from, memory_bytes, fetcher: None, current: Bytes::new(), outcome: None }
    }

    /// Why reading has failed, if the request did.
    pub fn error(&self) -> Option<Error> {
        self.outcome.clone()?.err()
    }
}

impl BufRead for Download {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.current.is_empty() && self.outcome.is_none() {
            self.current = Bytes::new();
            let mut fetcher = match self.fetcher.take() {
                Some(fetcher) => fetcher,
                None => Fetcher::start(self.pinned.clone(), self.from, self.memory_bytes)?,
            };
            match futures::executor::block_on(fetcher.parts.next()) {
                Some(part) => (self.current, self.fetcher) = (part, Some(fetcher)),
                // The thread has its outcome by now, and is not to be told to stop before it gives it.
                None => {
                    let outcome = join(fetcher.thread.join());
                    self.outcome = Some(outcome.map_err(|it| it.of("read", &self.pinned.object)));
                }
            }
        }
        self.outcome.clone().transpose()?;
        Ok(&self.current)
    }

    fn consume(&mut self, count: usize) {
        self.current.advance(count);
    }
}

impl Read for Download {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(out)?;
        self.consume(count);
        Ok(count)
    }
}

impl Drop for Download {
    fn drop(&mut self) {
        let _ = self.fetcher.take().map(Fetcher::stop);
    }
}
