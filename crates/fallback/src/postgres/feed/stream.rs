//! The messages of `pgoutput`, PostgreSQL's own plugin, as rows.

use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use fileset_values::{Scalar, printable};
use postgres_protocol::message::frontend::CopyData;

use super::FeedError;
use super::shape::{ColumnShape, type_name};
use super::text::push_text;
use super::wire::{Body, Wire, malformed};
use crate::database::column::SourceColumn;
use crate::database::driver::Failure;
use crate::database::rows::Rows;

/// Past its time, a read goes on for this long if more has arrived, so that a backlog goes in large steps.
const BACKLOG_PATIENCE: Duration = Duration::from_millis(100);

/// What a row of [`Changes`] is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RowChange {
    /// It has left the table. Only the columns of the replica identity have values.
    Removed,
    /// It has joined the table. If it takes the place of the one before it, the log may leave out these
    /// of its columns, whose long values are as they were.
    Added(Vec<usize>),
}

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

#[derive(Clone, Copy)]
enum Value<'a> {
    Null,
    Unchanged,
    Text(&'a [u8]),
}

fn tuple<'a>(body: &mut Body<'a>) -> Result<Vec<Value<'a>>, Failure> {
    let count = body.number(2)?;
    let value = |_| match body.byte()? {
        b'n' => Ok(Value::Null),
        b'u' => Ok(Value::Unchanged),
        b't' => body.number(4).and_then(|size| body.bytes(size as usize)).map(Value::Text),
        _ => Err(malformed()),
    };
    (0..count).map(value).collect()
}

/// The columns that are read, of one table.
pub(super) struct Decoder {
    pub(super) table: u32,
    pub(super) columns: Vec<SourceColumn>,
    /// The same, as they must stay.
    pub(super) shapes: Vec<ColumnShape>,
    /// How many columns the table must keep, if a new one would be missed.
    pub(super) width: Option<usize>,
    pub(super) money_places: usize,
    /// Where the log's rows have each column.
    pub(super) places: Vec<usize>,
}

impl Decoder {
    /// Takes the description that comes before a table's first change, and after each `ALTER`.
    fn describe(&mut self, mut body: Body<'_>) -> Result<(), FeedError> {
        let _names_and_identity = (body.text()?, body.text()?, body.byte()?);
        let mut found = Vec::new();
        for _ in 0..body.number(2)? {
            let (is_identity, name) = (body.byte()? & 1 == 1, body.text()?);
            let sql_type = type_name(body.number(4)? as u32, body.number(4)? as i32);
            found.push((name, sql_type, is_identity));
        }
        let changed = |name: &str, how: &str| {
            FeedError::Changed(format!("the table's column \"{}\" {how}", printable(name)))
        };
        let place = |own: &ColumnShape| match found.iter().position(|it| it.0 == own.name) {
            None => Err(changed(&own.name, "has been dropped or renamed")),
            Some(at) if found[at].1 != own.sql_type => Err(changed(&own.name, "has another type")),
            Some(at) if own.is_identity && !found[at].2 => {
                Err(changed(&own.name, "has left the replica identity"))
            }
            Some(at) => Ok(at),
        };
        self.places = self.shapes.iter().map(place).collect::<Result<_, _>>()?;
        match self.width.and_then(|width| found.get(width)) {
            Some((name, ..)) => Err(changed(name, "is new")),
            None => Ok(()),
        }
    }

    /// An update is a removal and an addition. Its old row comes only if the identity has changed, or is
    /// long, or is the whole row.
    fn push(
        &self,
        (tag, mut body): (u8, Body<'_>),
        rows: &mut Rows<'_>,
        kinds: &mut Vec<RowChange>,
    ) -> Result<(), Failure> {
        let (mut old, mut new) = (None, None);
        while !body.0.is_empty() {
            let is_new = body.byte()? == b'N';
            *(if is_new { &mut new } else { &mut old }) = Some(tuple(&mut body)?);
        }
        let width = [&old, &new].into_iter().flatten().map(Vec::len).min().unwrap_or(0);
        if self.places.len() < self.columns.len() || self.places.iter().any(|&it| it >= width) {
            return Err(malformed());
        }
        let mut push_row = |is_added: bool| {
            let mut unchanged = Vec::new();
            for (at, column) in self.columns.iter().enumerate() {
                let [old, new] = [&old, &new].map(|row| Some(row.as_ref()?[self.places[at]]));
                let chosen = match (old, new) {
                    (Some(Value::Text(old)), Some(Value::Unchanged)) => Some(Value::Text(old)),
                    (_, new) if is_added => new,
                    (old, new) => old.or(new.filter(|_| self.shapes[at].is_identity)),
                };
                match chosen {
                    Some(Value::Text(text)) => {
                        push_text(rows, (at, column), text, self.money_places)?
                    }
                    other => {
                        unchanged.extend(matches!(other, Some(Value::Unchanged)).then_some(at));
                        rows.push(at, Scalar::Null)?;
                    }
                }
            }
            rows.end_row();
            kinds.push(if is_added { RowChange::Added(unchanged) } else { RowChange::Removed });
            Ok::<_, Failure>(())
        };
        if tag != b'I' {
            push_row(false)?;
        }
        if tag == b'D' { Ok(()) } else { push_row(true) }
    }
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
