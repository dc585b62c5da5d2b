//! Some rows of an uncompressed batch, read without the rest of it.
//!
//! Writers often put a whole table in one batch, which may be far larger than the memory.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{OffsetSizeTrait, RecordBatch, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::{ArrayData, ByteView, MAX_INLINE_VIEW_LEN};
use arrow_ipc::FieldNode;
use arrow_schema::{DataType, Field, Schema};
use fileset_values::{batch_of, child_fields};

use super::{Decoder, Fault, Message};
use crate::conventions::nested::holds;
use crate::input::Stored;

/// In these types, adjacent rows do not lie together.
pub(super) fn can_cut(schema: &Schema) -> bool {
    use DataType::*;
    let is_scattered = |it: &DataType| {
        matches!(it, Union(..) | RunEndEncoded(..) | ListView(_) | LargeListView(_))
    };
    !schema.fields().iter().any(|field| holds(field.data_type(), &is_scattered))
}

/// Batches of at most `usual_bytes`, or of one row of at most `most_bytes`.
pub(super) fn batches(
    decoder: Arc<Decoder>,
    message: Arc<Message>,
    mut rows: Range<usize>,
    usual_bytes: usize,
    most_bytes: usize,
) -> impl Iterator<Item = Result<RecordBatch, Fault>> {
    let mut count = rows.len();
    std::iter::from_fn(move || {
        while !rows.is_empty() {
            count = count.min(rows.len());
            let room_bytes = if count > 1 { usual_bytes } else { most_bytes.max(usual_bytes) };
            match read(&decoder, &message, rows.start..rows.start + count, room_bytes) {
                // Long values may cluster.
                Err(Fault::TooLarge(..)) if count > 1 => count = count.div_ceil(4),
                outcome => {
                    (rows.start, count) = (rows.start + count, 2 * count);
                    return Some(outcome);
                }
            }
        }
        None
    })
}

fn read(
    decoder: &Decoder,
    message: &Message,
    rows: Range<usize>,
    room_bytes: usize,
) -> Result<RecordBatch, Fault> {
    let batch = message.header()?.header_as_record_batch().ok_or("a batch is missing")?;
    let mut cutter = Cutter {
        decoder,
        body: &message.body,
        nodes: &mut batch.nodes().into_iter().flatten(),
        buffers: &mut batch.buffers().into_iter().flatten(),
        text_buffer_counts: &mut batch.variadicBufferCounts().into_iter().flatten(),
        read_bytes: 0,
        room_bytes,
    };
    let (mut wanted, mut columns) = (decoder.projection.iter().peekable(), Vec::new());
    for (index, field) in decoder.schema.fields().iter().enumerate() {
        match wanted.next_if_eq(&&index) {
            Some(_) => columns.push(make_array(cutter.array(field, rows.clone())?)),
            None => drop(cutter.array(field, 0..0)?),
        }
    }
    let schema = Arc::new(decoder.schema.project(&decoder.projection)?);
    Ok(batch_of(schema, columns, rows.len())?)
}

/// A batch lists the nodes and the buffers of its arrays depth first.
struct Cutter<'a, 'b> {
    decoder: &'a Decoder,
    body: &'a Stored,
    nodes: &'b mut dyn Iterator<Item = &'a FieldNode>,
    buffers: &'b mut dyn Iterator<Item = &'a arrow_ipc::Buffer>,
    text_buffer_counts: &'b mut dyn Iterator<Item = i64>,
    read_bytes: usize,
    room_bytes: usize,
}

impl Cutter<'_, '_> {
    fn array(&mut self, field: &Field, rows: Range<usize>) -> Result<ArrayData, Fault> {
        use DataType::*;
        let node = self.nodes.next().ok_or("a column is missing")?;
        if rows.end > node.length().try_into()? {
            return Err("a column is too short".into());
        }
        if field.data_type().is_null() {
            return Ok(ArrayData::new_null(&Null, rows.len()));
        }
        let nulls = match node.null_count() > 0 {
            true => Some(NullBuffer::new(self.bits(&rows)?)),
            false => self.next_buffer().map(|_| None)?,
        };
        let times = |width: usize| rows.start * width..rows.end * width;
        let mut inner = rows.clone();
        let buffers = match field.data_type() {
            Boolean => vec![self.bits(&rows)?.sliced()],
            Utf8 | Binary => vec![self.offsets::<i32>(&mut inner)?, self.bytes(inner.clone())?],
            LargeUtf8 | LargeBinary => {
                vec![self.offsets::<i64>(&mut inner)?, self.bytes(inner.clone())?]
            }
            Utf8View | BinaryView => self.views(times(16))?,
            List(_) | Map(..) => vec![self.offsets::<i32>(&mut inner)?],
            LargeList(_) => vec![self.offsets::<i64>(&mut inner)?],
            &FixedSizeList(_, len) => {
                inner = times(len.try_into()?);
                Vec::new()
            }
            Struct(_) => Vec::new(),
            &FixedSizeBinary(width) => vec![self.bytes(times(width.try_into()?))?],
            other => {
                let plain = if let Dictionary(key, _) = other { key } else { other };
                vec![self.bytes(times(plain.primitive_width().ok_or("a type is unknown")?))?]
            }
        };
        let child_data = match field.data_type() {
            Dictionary(_, values) => {
                #[expect(deprecated, reason = "nothing else ties a field to its dictionary")]
                let known = field.dict_id().and_then(|id| self.decoder.dictionaries.get(&id));
                vec![known.map_or_else(|| ArrayData::new_empty(values), |it| it.to_data())]
            }
            other => {
                let arrays =
                    child_fields(other).into_iter().map(|it| self.array(&it, inner.clone()));
                arrays.collect::<Result<_, _>>()?
            }
        };
        let array = ArrayData::builder(field.data_type().clone()).len(rows.len()).nulls(nulls);
        Ok(array.buffers(buffers).child_data(child_data).align_buffers(true).build()?)
    }

    fn next_buffer(&mut self) -> Result<Stored, Fault> {
        let buffer = self.buffers.next().ok_or("a buffer is missing")?;
        Ok(self.body.slice(buffer.offset().try_into()?, buffer.length().try_into()?)?)
    }

    fn read(&mut self, buffer: &Stored, range: Range<usize>) -> Result<Buffer, Fault> {
        let part = buffer.slice(range.start as u64, range.len() as u64)?;
        self.read_bytes += range.len();
        if self.read_bytes > self.room_bytes {
            return Err(Fault::TooLarge("one row", self.read_bytes));
        }
        Ok(part.read(0, part.len())?.into())
    }

    /// Part of the next buffer.
    fn bytes(&mut self, range: Range<usize>) -> Result<Buffer, Fault> {
        let buffer = self.next_buffer()?;
        self.read(&buffer, range)
    }

    fn bits(&mut self, rows: &Range<usize>) -> Result<BooleanBuffer, Fault> {
        let bytes = self.bytes(rows.start / 8..rows.end.div_ceil(8))?;
        Ok(BooleanBuffer::new(bytes, rows.start % 8, rows.len()))
    }

    /// The offsets of the rows in `range`, counted from 0. `range` becomes that of their contents.
    fn offsets<O: OffsetSizeTrait>(&mut self, range: &mut Range<usize>) -> Result<Buffer, Fault> {
        if range.start == range.end {
            *range = 0..0;
            return self.next_buffer().map(|_| Buffer::from_vec(vec![O::usize_as(0)]));
        }
        let bytes = self.bytes(range.start * size_of::<O>()..(range.end + 1) * size_of::<O>())?;
        let aligned = Buffer::from_slice_ref(&bytes[..]);
        let offsets = aligned.typed_data::<O>();
        *range = offsets[0].as_usize()..offsets[offsets.len() - 1].as_usize();
        Ok(offsets.iter().map(|it| O::usize_as(it.as_usize().wrapping_sub(range.start))).collect())
    }

    /// The views in a range of bytes, followed by the text that they point to.
    fn views(&mut self, range: Range<usize>) -> Result<Vec<Buffer>, Fault> {
        /// Reading so much that is not wanted costs less than another read.
        const GAP_BYTES: usize = 1 << 10;
        let bytes = self.bytes(range)?;
        let mut views: Vec<u128> =
            bytes.as_chunks().0.iter().map(|it| u128::from_le_bytes(*it)).collect();
        let count = self.text_buffer_counts.next().ok_or("a buffer is missing")?;
        let texts = (0..count).map(|_| self.next_buffer()).collect::<Result<Vec<_>, _>>()?;

        // Text is usually in the order of its rows, and then a buffer has one span.
        let (mut spans, mut last_spans) = (Vec::<(u32, Range<usize>)>::new(), BTreeMap::new());
        for view in views.iter_mut().filter(|view| **view as u32 > MAX_INLINE_VIEW_LEN) {
            let old = ByteView::from(*view);
            let (start, end) = (old.offset as usize, old.offset as usize + old.length as usize);
            let reaches =
                |span: &Range<usize>| (span.start..=span.end + GAP_BYTES).contains(&start);
            let number = last_spans.entry(old.buffer_index).or_insert(spans.len());
            if !spans.get(*number).is_some_and(|(_, span)| reaches(span)) {
                *number = spans.len();
                spans.push((old.buffer_index, start..end));
            }
            let span = &mut spans[*number].1;
            span.end = span.end.max(end);
            let offset = (start - span.start) as u32;
            *view = old.with_buffer_index(*number as u32).with_offset(offset).as_u128();
        }
        let mut buffers = vec![Buffer::from_vec(views)];
        for (index, span) in spans {
            buffers.push(self.read(texts.get(index as usize).ok_or("a buffer is missing")?, span)?);
        }
        Ok(buffers)
    }
}
