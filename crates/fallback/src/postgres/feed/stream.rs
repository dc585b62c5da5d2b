//! Reading a slot: its transactions, its position, and when a read ends.

use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use postgres_protocol::message::frontend::CopyData;

use super::FeedError;
use super::decoder::{Decoder, RowChange};
use super::wire::Wire;
use crate::database::driver::Failure;
use crate::database::rows::Rows;

/// Past its time, a read goes on for this long if more has arrived, so that a backlog goes in large steps.
const BACKLOG_PATIENCE: Duration = Duration::from_millis(100);

/// What one read of the log found.
#[derive(Debug)]
pub struct Changes {
    /// The table was emptied before these rows.
    pub is_truncated: bool,
    /// The rows, in the log's order.
    pub rows: RecordBatch,
    /// What each of them is.
    pub kinds: Vec<RowChange>,
    /// How many inserts, updates and deletes they were.
    pub count: u64,
    /// Every transaction before this place in the log has been read. `None` in the middle of one.
    pub position: Option<u64>,
}

/// When a read of the log ends.
#[derive(Debug, Clone, Copy)]
pub struct ReadLimits {
    /// From this time on, at the end of a transaction, once there are changes.
    pub earliest: Instant,
    /// Whether there are, from an earlier read.
    pub has_changes: bool,
    /// At this time, whatever has come.
    pub latest: Instant,
    /// On reaching this place in the log.
    pub position: u64,
    /// After about so many bytes of changes.
    pub bytes: usize,
}

/// A slot that is being read.
pub(super) struct Stream {
    pub(super) wire: Wire,
    pub(super) decoder: Decoder,
    /// Every transaction before this has been read.
    pub(super) position: u64,
    /// The server may forget what lies before this.
    pub(super) confirmed: u64,
    pub(super) is_in_transaction: bool,
}

impl Stream {
    /// Tells the server that the reader is alive, and what it no longer needs.
    pub(super) fn report(&mut self, wants_reply: bool) -> Result<(), Failure> {
        let (position, time) = (self.confirmed.to_be_bytes(), [0; 8]);
        let status = [&b"r"[..], &position, &position, &position, &time, &[wants_reply.into()]];
        self.wire.send(|out| CopyData::new(&status.concat()[..]).map(|data| data.write(out)))
    }

    pub(super) fn read(&mut self, limits: ReadLimits) -> Result<Changes, FeedError> {
        let columns = self.decoder.columns.clone();
        let (mut rows, mut kinds, mut count) = (Rows::new(&columns, 0), Vec::new(), 0);
        let (mut is_truncated, mut bytes, mut now) = (false, 0, Instant::now());
        while now < limits.latest && bytes < limits.bytes {
            let mut deadline = limits.latest;
            if !self.is_in_transaction {
                if limits.has_changes || is_truncated || !kinds.is_empty() {
                    deadline = deadline.min(limits.earliest);
                }
                let patience = if self.wire.has_more() { BACKLOG_PATIENCE } else { Duration::ZERO };
                if now >= deadline + patience || self.position >= limits.position {
                    break;
                }
            }
            let received = self.wire.receive(deadline)?;
            now = Instant::now();
            let mut body = match received {
                Some((b'd', body)) => body,
                Some((b'c' | b'C', _)) => {
                    return Err(Failure::Passing("the server is shutting down".into()).into());
                }
                _ => continue,
            };
            if body.byte()? == b'k' {
                // Between transactions, the server has sent all that lies before this place.
                let (end, _time, wants_reply) = (body.number(8)?, body.number(8)?, body.byte()?);
                if !self.is_in_transaction {
                    self.position = self.position.max(end);
                }
                if wants_reply == 1 {
                    self.report(false)?;
                }
                continue;
            }
            let (_places_and_time, tag) = (body.bytes(24)?, body.byte()?);
            match tag {
                b'B' => self.is_in_transaction = true,
                b'C' => {
                    let (_flags_and_start, end) = (body.bytes(9)?, body.number(8)?);
                    (self.is_in_transaction, self.position) = (false, self.position.max(end));
                }
                b'T' => {
                    let _count_and_options = body.bytes(5)?;
                    if body.0.as_chunks().0.contains(&self.decoder.table.to_be_bytes()) {
                        (rows, kinds, is_truncated) = (Rows::new(&columns, 0), Vec::new(), true);
                    }
                }
                b'R' | b'I' | b'U' | b'D' if body.number(4)? != u64::from(self.decoder.table) => {}
                b'R' => self.decoder.describe(body)?,
                b'I' | b'U' | b'D' => {
                    // A short row costs more in its bookkeeping than in its values.
                    bytes += body.0.len() + 16 * columns.len() + 64;
                    count += 1;
                    self.decoder.push((tag, body), &mut rows, &mut kinds)?;
                }
                _ => {}
            }
        }
        let position = (!self.is_in_transaction).then_some(self.position);
        Ok(Changes { is_truncated, rows: rows.finish()?, kinds, count, position })
    }
}
