//! Avro container files. Blocks are cut here, and decompressed and decoded on any thread.
//!
//! The library's own reader takes a file that is cut short for a whole one, and does not bound what
//! a block inflates to, so it is given one record at a time.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_avro::codec::Tz;
use arrow_avro::errors::AvroError;
use arrow_avro::reader::{DecoderMode, ReaderBuilder, read_header_info};
use arrow_avro::schema::{AvroSchema, Fingerprint, FingerprintAlgorithm, SchemaStore};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use fileset_values::{batch_of, printable, with_child_fields};
use parquet::basic::LogicalType;

use super::{Budget, Fault, Part, Parts};
use crate::block::Block;
use crate::conventions::calendar::Calendars;
use crate::conventions::{convert, logical};
use crate::input::Feed;

const MARKER_BYTES: usize = 16;
/// About what a stored byte takes once it is decompressed and decoded.
const EXPANSION: usize = 4;

#[derive(Clone, Copy)]
enum Codec {
    Plain,
    Deflate,
    Snappy,
    Zstd,
    Bzip2,
}

impl Codec {
    fn named(name: Option<&[u8]>) -> Result<Self, Fault> {
        Ok(match name.unwrap_or(b"null") {
            b"null" => Self::Plain,
            b"deflate" => Self::Deflate,
            b"snappy" => Self::Snappy,
            b"zstandard" => Self::Zstd,
            b"bzip2" => Self::Bzip2,
            other => {
                return Err(Fault::Refused(format!(
                    "this Avro file is compressed with {}, which is not read; write it with \
                     deflate, snappy, zstandard or bzip2",
                    printable(&String::from_utf8_lossy(other))
                )));
            }
        })
    }

    fn decompress(self, stored: &[u8], plain: &mut Vec<u8>, budget: &Budget) -> Result<(), Fault> {
        let check = |bytes: usize| budget.check("one block", bytes.saturating_mul(2));
        plain.clear();
        let stream: Box<dyn Read> = match self {
            Self::Plain => Box::new(stored),
            Self::Deflate => Box::new(flate2::bufread::DeflateDecoder::new(stored)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(stored)?),
            Self::Bzip2 => Box::new(bzip2::bufread::BzDecoder::new(stored)),
            Self::Snappy => {
                let (stored, stated) = stored.split_last_chunk().ok_or("a block is too short")?;
                let len = snap::raw::decompress_len(stored)?;
                check(len)?;
                plain.resize(len, 0);
                snap::raw::Decoder::new().decompress(stored, plain)?;
                let mut checksum = flate2::Crc::new();
                checksum.update(plain);
                return match checksum.sum() == u32::from_be_bytes(*stated) {
                    true => Ok(()),
                    false => Err("a block's checksum is wrong".into()),
                };
            }
        };
        check(stream.take(budget.most_bytes() as u64 / 2 + 1).read_to_end(plain)?)
    }
}

#[derive(Clone)]
struct Decoder {
    written: SchemaStore,
    codec: Codec,
    calendars: Calendars,
    projection: Vec<usize>,
    /// Of the projected columns.
    schema: SchemaRef,
    chunk_bytes: usize,
    budget: Budget,
}

pub(super) struct Avro {
    feed: Feed,
    marker: [u8; MARKER_BYTES],
    schema: SchemaRef,
    decoder: Arc<Decoder>,
}

impl Avro {
    pub(super) fn open(mut feed: Feed, budget: Budget) -> Result<Self, Fault> {
        let info = loop {
            match read_header_info(feed.held()) {
                Err(AvroError::EOF(_)) if !feed.has_ended() => {
                    budget.check("its schema", EXPANSION * feed.held().len())?;
                    feed.fill_more(None)?;
                }
                info => break info?,
            }
        };
        let reader = ReaderBuilder::new().with_tz(Tz::Utc).build(feed.held()).map_err(|cause| {
            let cause = printable(&cause.to_string());
            Fault::Refused(format!("its Avro schema cannot be read as a table: {cause}"))
        })?;
        let header = reader.avro_header();
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        let notes = header.metadata().map(|(name, value)| (text(name), text(value))).collect();
        let fields: Fields = reader.schema().fields().iter().map(|it| with_marks(it)).collect();
        let schema = Arc::new(Schema::new(fields));
        let decoder = Arc::new(Decoder {
            written: store_of(info.writer_schema()?)?,
            codec: Codec::named(header.get("avro.codec"))?,
            calendars: Calendars::of(&notes),
            projection: Vec::new(),
            schema: schema.clone(),
            chunk_bytes: 1,
            budget,
        });
        feed.skip(info.header_len() as usize);
        Ok(Self { feed, marker: info.sync(), schema, decoder })
    }

    /// The rows and the bytes of the block that starts at `at`, if that much is held.
    fn block_at(&self, mut at: usize) -> Result<Option<(u32, Range<usize>)>, Fault> {
        let held = self.feed.held();
        let Some((rows, len)) = read_long(held, &mut at)?.zip(read_long(held, &mut at)?) else {
            return Ok(None);
        };
        let (rows, len) = (u32::try_from(rows)?, u32::try_from(len)? as usize);
        match held.get(at + len..at + len + MARKER_BYTES) {
            Some(marker) if marker == self.marker => Ok(Some((rows, at..at + len))),
            Some(_) => Err("a block does not end with the file's marker".into()),
            None if self.feed.has_ended() => Ok(None),
            None => self.decoder.budget.check("one block", 2 * len).map(|()| None),
        }
    }
}

fn store_of(schema: AvroSchema) -> Result<SchemaStore, Fault> {
    let mut store = SchemaStore::new_with_type(FingerprintAlgorithm::Id);
    store.set(Fingerprint::Id(0), schema)?;
    Ok(store)
}

/// A UUID is marked as Arrow marks it, and the library's own notes go.
fn with_marks(field: &Field) -> Field {
    let data_type = with_child_fields(field.data_type(), |child| with_marks(child).into());
    let plain =
        Field::new(field.name(), data_type, field.is_nullable() || field.data_type().is_null());
    let is_uuid = field.metadata().get("logicalType").is_some_and(|kind| kind == "uuid");
    match is_uuid && *field.data_type() == DataType::FixedSizeBinary(16) {
        true => logical::mark(plain, &LogicalType::Uuid),
        false => plain,
    }
}

/// `None` if the bytes end first.
fn read_long(bytes: &[u8], at: &mut usize) -> Result<Option<i64>, Fault> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let Some(byte) = bytes.get(*at) else { return Ok(None) };
        *at += 1;
        value |= u64::from(byte & 0x7F) << shift;
        if byte & 0x80 == 0 {
            return Ok(Some((value >> 1) as i64 ^ -((value & 1) as i64)));
        }
    }
    Err("a block's length is malformed".into())
}

impl Parts for Avro {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn count_rows(&self) -> Result<Option<u64>, Fault> {
        Ok(None)
    }

    fn prepare(&mut self, projection: Vec<usize>, chunk_bytes: usize) -> Result<(), Fault> {
        let decoder = Arc::make_mut(&mut self.decoder);
        decoder.schema = Arc::new(self.schema.project(&projection)?);
        (decoder.projection, decoder.chunk_bytes) = (projection, chunk_bytes);
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Part>, Fault> {
        let expansion = if matches!(self.decoder.codec, Codec::Plain) { 2 } else { EXPANSION };
        self.feed.fill(self.decoder.chunk_bytes / expansion)?;
        let (mut blocks, mut end) = (Vec::new(), 0);
        loop {
            match self.block_at(end)? {
                Some(block) => {
                    end = block.1.end + MARKER_BYTES;
                    blocks.push(block);
                }
                None if end > 0 => break,
                None if !self.feed.has_ended() => drop(self.feed.fill_more(None)?),
                None if self.feed.held().is_empty() => return Ok(None),
                None => return Err("it ends inside a block".into()),
            }
        }
        let rows = blocks.iter().map(|(rows, _)| u64::from(*rows)).sum();
        let mut batches = Batches {
            decoder: self.decoder.clone(),
            records: None,
            stored: self.feed.take(end),
            blocks: blocks.into_iter(),
            plain: Vec::new(),
            at: 0,
            rows_left: 0,
        };
        Ok(Some(Part {
            rows,
            source_bytes: self.feed.take_progress(),
            held_bytes: Some(end * expansion),
            batches: Box::new(std::iter::from_fn(move || batches.next_batch().transpose())),
        }))
    }
}

struct Batches {
    decoder: Arc<Decoder>,
    records: Option<arrow_avro::reader::Decoder>,
    stored: Block,
    blocks: std::vec::IntoIter<(u32, Range<usize>)>,
    /// The present block, how much of it has been decoded, and the rows that it still holds.
    plain: Vec<u8>,
    at: usize,
    rows_left: u32,
}

impl Batches {
    fn next_batch(&mut self) -> Result<Option<RecordBatch>, Fault> {
        let decoder = &*self.decoder;
        let records = match &mut self.records {
            Some(records) => records,
            None => self.records.insert(
                ReaderBuilder::new()
                    .with_tz(Tz::Utc)
                    .with_writer_schema_store(decoder.written.clone())
                    .with_decoder_mode(DecoderMode::UnframedDatum)
                    .with_batch_size(usize::MAX)
                    .build_decoder()?,
            ),
        };
        // A null takes a byte here, and a whole value's room in Arrow.
        let (mut bytes, least_row_bytes) =
            (0, 4 * records.schema().flattened_fields().len().max(1));
        while bytes < decoder.chunk_bytes {
            if self.rows_left > 0 {
                let len = records.decode(&self.plain[self.at..])?;
                (self.at, self.rows_left) = (self.at + len, self.rows_left - 1);
                bytes += len.max(least_row_bytes);
            } else if self.at < self.plain.len() {
                return Err("a block holds more than the rows that it states".into());
            } else if let Some((rows, range)) = self.blocks.next() {
                decoder.codec.decompress(&self.stored[range], &mut self.plain, &decoder.budget)?;
                (self.at, self.rows_left) = (0, rows);
            } else {
                break;
            }
        }
        let Some(batch) = records.flush()? else { return Ok(None) };
        let columns = decoder.projection.iter().zip(decoder.schema.fields()).map(|(&at, field)| {
            convert::from_stored(batch.column(at), field.data_type(), &decoder.calendars)
        });
        let columns = columns.collect::<Result<_, _>>()?;
        Ok(Some(batch_of(decoder.schema.clone(), columns, batch.num_rows())?))
    }
}
