//! The Arrow IPC file and stream formats.

mod cut;
mod messages;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_ipc::reader::{read_dictionary, read_record_batch};
use arrow_schema::SchemaRef;

use self::messages::{Message, Messages, read_schema};
use super::{Budget, Fault, Part, Parts};
use crate::input::{Feed, Inputs, Stored};

/// A larger batch that cannot be read in pieces is decoded once and then shared out in slices.
const LARGE_BATCH_BYTES: usize = 16 << 20;

#[derive(Clone)]
struct Decoder {
    schema: SchemaRef,
    projection: Vec<usize>,
    dictionaries: HashMap<i64, ArrayRef>,
}

impl Decoder {
    fn decode(&self, message: &Message) -> Result<RecordBatch, Fault> {
        /// The library's own projection takes time for each pair of a column and a wanted one.
        const FEW_COLUMNS: usize = 64;
        let header = message.header()?;
        let batch = header.header_as_record_batch().ok_or("a batch is missing")?;
        let body = message.body.read(0, message.body.len())?.into();
        let few = Some(&self.projection[..]).filter(|it| it.len() <= FEW_COLUMNS);
        let (schema, version) = (self.schema.clone(), header.version());
        let batch = read_record_batch(&body, batch, schema, &self.dictionaries, few, &version)?;
        Ok(if few.is_some() { batch } else { batch.project(&self.projection)? })
    }
}

/// The memory that decoding a batch or a dictionary takes.
fn held_bytes(batch: arrow_ipc::RecordBatch<'_>, body: &Stored) -> Result<usize, Fault> {
    let mut bytes = body.len() as usize;
    let compressed = batch.compression().and(batch.buffers());
    for buffer in compressed.into_iter().flatten().filter(|buffer| buffer.length() > 0) {
        // Each starts with its plain length, or with -1 if it is stored plainly.
        let plain = bytes::Buf::get_i64_le(&mut body.read(buffer.offset().try_into()?, 8)?);
        bytes = bytes.saturating_add(plain.max(0) as usize);
    }
    Ok(bytes)
}

/// A large batch that is being read in pieces.
struct Cutting {
    message: Arc<Message>,
    rows: Range<usize>,
    piece_rows: usize,
    piece_bytes: usize,
    bytes_a_row: f64,
}

pub(super) struct Ipc {
    messages: Messages,
    decoder: Arc<Decoder>,
    dictionary_bytes: HashMap<i64, usize>,
    /// Read, but left for the next part.
    waiting: Option<Message>,
    cutting: Option<Cutting>,
    needs_end_marker: bool,
    budget: Budget,
    chunk_bytes: usize,
}

impl Ipc {
    pub(super) fn open_file(stored: Stored, budget: Budget) -> Result<Self, Fault> {
        let (messages, schema) = Messages::of_file(&stored, budget.clone())?;
        Ok(Self::new(messages, schema, budget))
    }

    pub(super) fn open_stream(feed: Feed, inputs: &Inputs, budget: Budget) -> Result<Self, Fault> {
        let mut messages = Messages::of_stream(feed, budget.clone());
        let first = messages.next(1)?.ok_or("it has no schema")?;
        let schema = read_schema(first.header()?.header_as_schema())?;
        let needs_end_marker = inputs.options.batch_wait.is_none();
        Ok(Self { needs_end_marker, ..Self::new(messages, schema, budget) })
    }

    fn new(messages: Messages, schema: SchemaRef, budget: Budget) -> Self {
        let decoder = Decoder { schema, projection: Vec::new(), dictionaries: HashMap::new() };
        Self {
            messages,
            decoder: Arc::new(decoder),
            dictionary_bytes: HashMap::new(),
            waiting: None,
            cutting: None,
            needs_end_marker: false,
            budget,
            chunk_bytes: 1,
        }
    }

    fn add_dictionary(&mut self, message: &Message) -> Result<(), Fault> {
        let header = message.header()?;
        let dictionary = header.header_as_dictionary_batch().ok_or("a batch is missing")?;
        let bytes = held_bytes(dictionary.data().ok_or("a dictionary is empty")?, &message.body)?;
        let held = self.dictionary_bytes.entry(dictionary.id()).or_default();
        *held = bytes.saturating_add(if dictionary.isDelta() { *held } else { 0 });
        self.budget.check("a dictionary", held.saturating_mul(2))?;
        let body = message.body.read(0, message.body.len())?.into();
        let Decoder { schema, dictionaries, .. } = Arc::make_mut(&mut self.decoder);
        Ok(read_dictionary(&body, dictionary, schema, dictionaries, &header.version())?)
    }

    /// The size of the pieces in which a batch is read, unless it is read whole.
    fn piece_bytes(&self, batch: arrow_ipc::RecordBatch<'_>, body: &Stored) -> Option<usize> {
        // A piece takes a read for each buffer, and much shorter reads would be slow.
        const READ_BYTES: usize = 8 << 10;
        let reads = batch.buffers().map_or(0, |buffers| buffers.len());
        let bytes = self.chunk_bytes.max((reads * READ_BYTES).min(self.budget.share_bytes() / 4));
        let can_cut = || {
            matches!(body, Stored::File(..))
                && batch.compression().is_none()
                && cut::can_cut(&self.decoder.schema)
        };
        (body.len() as usize > 2 * bytes && batch.length() > 0 && can_cut()).then_some(bytes)
    }

    fn next_piece(&mut self) -> Option<Part> {
        let Cutting { message, rows, piece_rows, piece_bytes, bytes_a_row } =
            self.cutting.as_mut()?;
        let piece = rows.start..rows.end.min(rows.start + *piece_rows);
        rows.start = piece.end;
        let bytes = (piece.len() as f64 * *bytes_a_row) as usize;
        let (usual_bytes, most_bytes) = (4 * *piece_bytes, self.budget.most_bytes() / 4);
        let (decoder, message) = (self.decoder.clone(), message.clone());
        self.cutting.take_if(|cutting| cutting.rows.is_empty());
        Some(Part {
            rows: piece.len() as u64,
            source_bytes: bytes as u64,
            held_bytes: Some(bytes),
            batches: Box::new(cut::batches(decoder, message, piece, usual_bytes, most_bytes)),
        })
    }
}

impl Parts for Ipc {
    fn schema(&self) -> SchemaRef {
        self.decoder.schema.clone()
    }

    fn count_rows(&self) -> Result<Option<u64>, Fault> {
        let Some(mut messages) = self.messages.again() else { return Ok(None) };
        let mut rows = 0;
        while let Some(message) = messages.next(1)? {
            let batch = message.header()?.header_as_record_batch();
            rows += u64::from(u32::try_from(batch.map_or(0, |batch| batch.length()))?);
        }
        Ok(Some(rows))
    }

    fn prepare(&mut self, projection: Vec<usize>, chunk_bytes: usize) -> Result<(), Fault> {
        (Arc::make_mut(&mut self.decoder).projection, self.chunk_bytes) = (projection, chunk_bytes);
        Ok(())
    }

    /// Small batches share a part, but none waits for another to arrive.
    fn next(&mut self) -> Result<Option<Part>, Fault> {
        let (mut batches, mut rows, mut source_bytes, mut bytes) = (Vec::new(), 0, 0, 0);
        while bytes <= self.chunk_bytes / 2 && (batches.is_empty() || !self.messages.may_wait()) {
            if let Some(piece) = self.next_piece() {
                return Ok(Some(piece));
            }
            let next = self.waiting.take().map(|it| Ok(Some(it)));
            let Some(message) = next.unwrap_or_else(|| self.messages.next(self.chunk_bytes))?
            else {
                break;
            };
            let Some(batch) = message.header()?.header_as_record_batch() else {
                self.add_dictionary(&message)?;
                // The batches of this part keep the dictionary that it replaces.
                bytes += if batches.is_empty() { 0 } else { message.bytes() };
                continue;
            };
            let (own_rows, held) =
                (u32::try_from(batch.length())?, held_bytes(batch, &message.body)?);
            if held > self.chunk_bytes && !batches.is_empty() {
                self.waiting = Some(message);
                break;
            }
            if let Some(piece_bytes) = self.piece_bytes(batch, &message.body) {
                let (rows, message) = (own_rows as usize, Arc::new(message));
                let piece_rows = rows.div_ceil(held / piece_bytes);
                let bytes_a_row = held as f64 / rows as f64;
                self.cutting =
                    Some(Cutting { message, rows: 0..rows, piece_rows, piece_bytes, bytes_a_row });
                continue;
            }
            // The batch before it may still be in use.
            self.budget.check("one batch", held.saturating_mul(2))?;
            (rows, source_bytes) = (rows + u64::from(own_rows), source_bytes + message.bytes());
            bytes += held.max(message.bytes());
            batches.push((self.decoder.clone(), message));
        }
        if batches.is_empty() && self.needs_end_marker && !self.messages.has_met_end_marker {
            let reason = "this Arrow stream has no end marker, so it may have been cut short; its \
                          writer must close it";
            return Err(Fault::Refused(reason.to_owned()));
        }
        Ok((!batches.is_empty()).then(|| Part {
            rows,
            source_bytes: self.messages.take_progress().unwrap_or(source_bytes as u64),
            held_bytes: (bytes <= LARGE_BATCH_BYTES.max(2 * self.chunk_bytes)).then_some(bytes),
            batches: Box::new(batches.into_iter().map(|(decoder, batch)| decoder.decode(&batch))),
        }))
    }
}
