//! Writing an object in parts, so that it appears whole or not at all.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::thread::{self, JoinHandle};

use bytes::Bytes;
use object_store::multipart::PartId;

use crate::error::{Fault, Kind, Result};
use crate::network::{join, wait};
use crate::object::Object;

const FIRST_PART_BYTES: usize = 8 << 20;
/// S3 takes 10,000 parts, so they double in size after so many.
const PARTS_OF_ONE_SIZE: usize = 2000;
const MOST_AT_ONCE: usize = 8;
const PARTS_DROPPED: &str = "the store dropped the parts that were sent, as it does when another \
    writer finishes first or an upload grows too old";

/// An object on its way. Nobody sees it before [`Self::finish`], and dropping it leaves nothing.
#[derive(Debug)]
pub struct Upload {
    pub(crate) object: Object,
    memory_bytes: usize,
    buffer: Vec<u8>,
    /// The store's name for the upload, once there is more than one part.
    id: Option<String>,
    sending: VecDeque<JoinHandle<Result<PartId, Fault>>>,
    sent: Vec<PartId>,
    bytes: u64,
    /// Once a part is lost, nothing may appear.
    fault: Option<Fault>,
}

impl Upload {
    pub(crate) fn new(object: Object, memory_bytes: usize) -> Self {
        let (buffer, id, sending, sent, bytes, fault) = Default::default();
        Self { object, memory_bytes, buffer, id, sending, sent, bytes, fault }
    }

    fn part_bytes(&self) -> usize {
        FIRST_PART_BYTES << ((self.sent.len() + self.sending.len()) / PARTS_OF_ONE_SIZE).min(8)
    }

    fn send_part(&mut self) -> Result<(), Fault> {
        let (store, path) = (self.object.own_store()?, self.object.path());
        let patience = self.object.bucket.patience;
        let id = match &self.id {
            Some(id) => id.clone(),
            None => self.id.insert(wait(patience.retry(|| store.create_multipart(&path)))?).clone(),
        };
        let number = self.sent.len() + self.sending.len();
        let part = Bytes::from(std::mem::take(&mut self.buffer));
        let send = move || {
            wait(patience.retry(|| store.put_part(&path, &id, number, part.clone().into())))
        };
        self.sending.push_back(thread::Builder::new().spawn(send)?);
        self.settle((self.memory_bytes / self.part_bytes()).saturating_sub(1).min(MOST_AT_ONCE))
    }

    /// Waits until no more than so many parts are on their way.
    fn settle(&mut self, most: usize) -> Result<(), Fault> {
        while self.sending.len() > most
            && let Some(part) = self.sending.pop_front()
        {
            self.sent.push(join(part.join())?);
        }
        Ok(())
    }

    /// Makes the object appear.
    pub fn finish(mut self) -> Result<()> {
        match self.fault.take() {
            None if self.id.is_none() => self.object.put(std::mem::take(&mut self.buffer).into()),
            fault => fault
                .map_or_else(|| self.complete(), Err)
                .map_err(|it| it.of("write", &self.object)),
        }
    }

    fn complete(&mut self) -> Result<(), Fault> {
        self.send_part()?;
        self.settle(0)?;
        let (store, path) = (self.object.own_store()?, self.object.path());
        let id = self.id.clone().unwrap_or_default();
        wait(async {
            let complete = || store.complete_multipart(&path, &id, self.sent.clone());
            let before = self.object.version().await;
            let Err(fault) = self.object.bucket.patience.retry(complete).await else {
                return Ok(());
            };
            // Whether the store has forgotten the parts, in the words of S3 and of Azure.
            if fault.kind != Kind::NotFound && !fault.cause.contains("InvalidBlockList") {
                return Err(fault);
            }
            // A first try, whose reply was lost, may have used them.
            match self.object.version().await {
                Ok(now)
                    if now.bytes == Some(self.bytes)
                        && before.map_or_else(|it| it.kind == Kind::NotFound, |it| it != now) =>
                {
                    Ok(())
                }
                Err(unknown) if unknown.kind != Kind::NotFound => Err(unknown),
                _ => Err(Fault::new(Kind::Failed, PARTS_DROPPED)),
            }
        })?;
        self.id = None;
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.fault.is_none() && self.buffer.len() == self.part_bytes() && !bytes.is_empty() {
            self.fault = self.send_part().err();
        }
        if let Some(fault) = &self.fault {
            return Err(fault.clone().of("write", &self.object).into());
        }
        let room = self.part_bytes() - self.buffer.len();
        let count = bytes.len().min(room);
        // Growing step by step would hold a part twice over.
        if self.buffer.len() + count > 256 << 10 {
            self.buffer.reserve_exact(room);
        }
        self.buffer.extend_from_slice(&bytes[..count]);
        self.bytes += count as u64;
        Ok(count)
    }

    /// Parts go when they are full.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.sending.drain(..).for_each(|part| drop(part.join()));
        if let (Some(id), Ok(store)) = (&self.id, self.object.own_store()) {
            let (path, patience) = (self.object.path(), self.object.bucket.patience);
            let _ = wait(patience.retry(|| store.abort_multipart(&path, id)));
        }
    }
}
