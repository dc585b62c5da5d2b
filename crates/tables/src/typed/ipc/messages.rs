//! The messages of an Arrow IPC file or stream, with their bodies still unread.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_ipc::reader::read_footer_length;
use arrow_ipc::{root_as_footer, root_as_message};
use arrow_schema::SchemaRef;
use bytes::Bytes;

use crate::input::{Cursor, Feed, Stored};
use crate::typed::{Budget, Fault};

/// Small messages share a read, and little of a large one's body is read twice.
const STEP_BYTES: u64 = 16 << 10;
/// Old writers put no such marker before a length.
const CONTINUATION: [u8; 4] = [0xFF; 4];

pub(super) struct Message {
    header: Bytes,
    pub(super) body: Stored,
}

impl Message {
    pub(super) fn header(&self) -> Result<arrow_ipc::Message<'_>, Fault> {
        Ok(root_as_message(&self.header)?)
    }

    pub(super) fn bytes(&self) -> usize {
        self.header.len() + self.body.len() as usize
    }

    /// `None` at the end marker.
    fn read(cursor: &mut Cursor, budget: &Budget) -> Result<Option<Self>, Fault> {
        let mut len = cursor.bytes(4)?;
        if len[..] == CONTINUATION {
            len = cursor.bytes(4)?;
        }
        let len = u32::from_le_bytes([len[0], len[1], len[2], len[3]]).into();
        if len == 0 {
            return Ok(None);
        }
        budget.check("a batch's header", cursor.left().min(len) as usize)?;
        let header = cursor.bytes(len)?;
        let body = cursor.pass(root_as_message(&header)?.bodyLength().try_into()?)?;
        Ok(Some(Self { header, body }))
    }
}

/// The length of the first message in `bytes`, or as much as they show that it has.
fn least_message_bytes(bytes: &[u8]) -> Result<usize, Fault> {
    let prefix = if bytes.starts_with(&CONTINUATION) { 8 } else { 4 };
    let Some(len) = bytes.get(..prefix).and_then(<[u8]>::last_chunk) else { return Ok(prefix) };
    let end = prefix + u32::from_le_bytes(*len) as usize;
    match bytes.get(prefix..end).filter(|header| !header.is_empty()) {
        Some(header) => Ok(end + usize::try_from(root_as_message(header)?.bodyLength())?),
        None => Ok(end),
    }
}

pub(super) fn read_schema(schema: Option<arrow_ipc::Schema<'_>>) -> Result<SchemaRef, Fault> {
    let schema = schema.ok_or("it has no schema")?;
    if !schema.endianness().equals_to_target_endianness() {
        return Err("its byte order is not this machine's".into());
    }
    Ok(Arc::new(arrow_ipc::convert::try_fb_to_schema(schema)?))
}

pub(super) struct Messages {
    cursor: Cursor,
    /// Where the messages of a file lie, dictionaries first. Those of a stream follow each other.
    offsets: Option<VecDeque<i64>>,
    /// Refills the cursor with whole messages, unless that has the entire input.
    feed: Option<Feed>,
    pub(super) has_met_end_marker: bool,
    budget: Budget,
}

impl Messages {
    pub(super) fn of_file(stored: &Stored, budget: Budget) -> Result<(Self, SchemaRef), Fault> {
        const TRAILER_BYTES: u64 = 10;
        let end = stored.len().checked_sub(TRAILER_BYTES).ok_or("it has no footer")?;
        let trailer = stored.read(end, TRAILER_BYTES)?;
        let len = read_footer_length(*trailer.first_chunk().ok_or("it has no footer")?)?;
        let start = end.checked_sub(len as u64).ok_or("it has no footer")?;
        budget.check("its footer", len)?;
        let footer = stored.read(start, len as u64)?;
        let footer = root_as_footer(&footer)?;
        let batches = footer.recordBatches().ok_or("it lists no batches")?;
        let blocks = footer.dictionaries().into_iter().flatten().chain(batches);
        let (cursor, offsets) =
            (stored.cursor(0, STEP_BYTES), Some(blocks.map(|it| it.offset()).collect()));
        let messages = Self { cursor, offsets, feed: None, has_met_end_marker: true, budget };
        Ok((messages, read_schema(footer.schema())?))
    }

    pub(super) fn of_stream(feed: Feed, budget: Budget) -> Self {
        let (stored, feed) = match feed.plain() {
            Some(stored) => (stored, None),
            None => (Stored::Memory(Bytes::new()), Some(feed)),
        };
        let cursor = stored.cursor(0, STEP_BYTES);
        Self { cursor, offsets: None, feed, has_met_end_marker: false, budget }
    }

    /// The same messages from here on, unless they can be read only once.
    pub(super) fn again(&self) -> Option<Self> {
        self.feed.is_none().then(|| Self {
            cursor: self.cursor.clone(),
            offsets: self.offsets.clone(),
            feed: None,
            has_met_end_marker: self.has_met_end_marker,
            budget: self.budget.clone(),
        })
    }

    /// Whether [`Self::next`] may have to wait for a pipe.
    pub(super) fn may_wait(&self) -> bool {
        self.feed.is_some() && self.cursor.left() == 0
    }

    /// The input's bytes that a pipe or a decompressor has consumed since the last call.
    pub(super) fn take_progress(&self) -> Option<u64> {
        self.feed.as_ref().map(Feed::take_progress)
    }

    /// A pipe is read about `step_bytes` at a time.
    pub(super) fn next(&mut self, step_bytes: usize) -> Result<Option<Message>, Fault> {
        if let Some(offsets) = &mut self.offsets {
            let Some(offset) = offsets.pop_front() else { return Ok(None) };
            self.cursor.seek(offset.try_into()?);
            let message = Message::read(&mut self.cursor, &self.budget)?;
            return Ok(Some(message.ok_or("a batch is missing")?));
        }
        loop {
            if self.cursor.left() == 0 {
                self.refill(step_bytes)?;
            }
            if self.cursor.left() == 0 {
                return Ok(None);
            }
            if self.has_met_end_marker {
                return Err("more follows its end marker".into());
            }
            match Message::read(&mut self.cursor, &self.budget)? {
                None => self.has_met_end_marker = true,
                message => return Ok(message),
            }
        }
    }

    fn refill(&mut self, step_bytes: usize) -> Result<(), Fault> {
        let Some(feed) = &mut self.feed else { return Ok(()) };
        feed.fill(step_bytes)?;
        let mut whole = 0;
        loop {
            let end = whole + least_message_bytes(&feed.held()[whole..])?;
            if end <= feed.held().len() {
                whole = end;
            } else if whole > 0 {
                break;
            } else if feed.has_ended() {
                whole = feed.held().len();
                break;
            } else {
                // The batch before it may still be in use.
                self.budget
                    .check("one batch from a pipe or a compressed file", end.saturating_mul(2))?;
                feed.fill_to(end)?;
            }
        }
        self.cursor = Stored::Memory(feed.take(whole).into_vec().into()).cursor(0, STEP_BYTES);
        Ok(())
    }
}
