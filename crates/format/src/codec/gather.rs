//! From rows to Arrow columns, a block at a time.

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::ArrowError;

use super::block::Block;
use super::nested_read::fixed_array;
use super::slots::Slots;
use super::text::TextColumn;
use super::{Codec, Form};
use crate::checksum::Damage;
use crate::layout::{COLUMNS, KEY, Layout};
use crate::row::Row;

const BLOCK_ROWS: usize = Gather::BLOCK_ROWS;

/// Why rows cannot be turned into columns.
#[derive(Debug, thiserror::Error)]
pub enum GatherError {
    /// A row makes no sense.
    #[error(transparent)]
    Damage(#[from] Damage),
    /// The values do not fit their Arrow type.
    #[error(transparent)]
    Arrow(#[from] ArrowError),
}

/// One bit for each of eight bytes: the multiplication collects their low bits in the highest byte.
fn packed(eight: [u8; 8]) -> u8 {
    (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8
}

/// Takes one byte for each row.
pub(super) fn nulls_of(mut valid: Vec<u8>) -> Option<NullBuffer> {
    let rows = valid.len();
    valid.resize(rows.next_multiple_of(8), 0);
    let bits: Vec<u8> = valid.as_chunks().0.iter().copied().map(packed).collect();
    let nulls = NullBuffer::new(BooleanBuffer::new(bits.into(), 0, rows));
    (nulls.null_count() > 0).then_some(nulls)
}

enum Values {
    Of1(Vec<i8>),
    Of2(Vec<i16>),
    Of4(Vec<i32>),
    Of8(Vec<i64>),
    Of16(Vec<i128>),
    Bytes(usize, Vec<u8>),
    Text(TextColumn),
}

struct Output {
    /// One byte for each row, once that differs from the gather's `present`.
    valid: Option<Vec<u8>>,
    values: Values,
}

impl Output {
    fn new(codec: &Codec, column: usize, rows: usize) -> Self {
        let (data_type, form) = &codec.columns[column];
        let values = match *form {
            Form::Number(width) | Form::Bytes(width) | Form::InKey { width, .. } => match width {
                1 => Values::Of1(Vec::with_capacity(rows)),
                2 => Values::Of2(Vec::with_capacity(rows)),
                4 => Values::Of4(Vec::with_capacity(rows)),
                8 => Values::Of8(Vec::with_capacity(rows)),
                16 => Values::Of16(Vec::with_capacity(rows)),
                _ => Values::Bytes(width, Vec::new()),
            },
            _ => Values::Text(TextColumn::new(data_type, form, rows)),
        };
        Self { valid: None, values }
    }
}

/// Collects some columns of many rows.
pub struct Gather<'a> {
    codec: &'a Codec,
    columns: &'a [usize],
    expected_rows: usize,
    limit_bytes: usize,
    outputs: Vec<Output>,
    /// One byte for each row so far: whether it was any but the null row.
    present: Vec<u8>,
    /// The room that a row takes in the columns of one width.
    fixed_bytes: usize,
    text_bytes: usize,
}

impl<'a> Gather<'a> {
    /// The most rows that are read column by column at a time, within the first-level cache.
    pub const BLOCK_ROWS: usize = 256;

    /// Gathers `columns`, which may repeat, with room for `expected_rows`.
    pub fn new(codec: &'a Codec, columns: &'a [usize], expected_rows: usize) -> Self {
        let width = |&column: &usize| super::fixed_width(&codec.columns[column].0).unwrap_or(0);
        let (outputs, fixed_bytes) = (Vec::new(), columns.iter().map(width).sum());
        let (limit_bytes, present, text_bytes) = (usize::MAX, Vec::new(), 0);
        Self {
            codec,
            columns,
            expected_rows,
            limit_bytes,
            outputs,
            present,
            fixed_bytes,
            text_bytes,
        }
    }

    /// Makes room for no more rows than fill about `limit_bytes`.
    pub fn within(self, limit_bytes: usize) -> Self {
        Self { limit_bytes, ..self }
    }

    /// The size of the columns so far.
    pub fn memory_bytes(&self) -> usize {
        self.present.len() * (self.fixed_bytes + self.columns.len()) + self.text_bytes
    }

    /// No row of this layout takes more room in the columns.
    pub fn widest_row_bytes(&self, layout: &Layout) -> usize {
        let longest = |field: usize| layout.fields[field].text.longest as usize;
        let widest = |&column: &usize| match &self.codec.columns[column].1 {
            Form::Words(words) => longest(COLUMNS + column).max(words.longest) + 4,
            Form::KeyText(_) => longest(COLUMNS + column).max(longest(KEY)) + 24,
            Form::Text => longest(COLUMNS + column) + 4,
            _ => 0,
        };
        self.fixed_bytes + self.columns.iter().map(widest).sum::<usize>()
    }

    /// About the room that one row will take.
    #[inline]
    pub fn row_bytes(&self, row: &Row<'_>) -> usize {
        row.value_bytes(self.columns)
    }

    /// Appends rows.
    pub fn append<'r, R: AsRef<Row<'r>>>(&mut self, rows: &[R]) -> Result<(), GatherError>
    where
        'a: 'r,
    {
        if self.outputs.is_empty() {
            let sample = &rows[..rows.len().min(8)];
            let bytes: usize = sample.iter().map(|row| self.row_bytes(row.as_ref())).sum();
            let fitting = (self.limit_bytes / bytes.max(1)).saturating_mul(sample.len());
            let expected_rows = self.expected_rows.min(fitting.saturating_add(rows.len()));
            let output = |&column: &usize| Output::new(self.codec, column, expected_rows);
            self.outputs = self.columns.iter().map(output).collect();
        }
        const CACHED_BYTES: usize = 32 << 10;
        let slot_bytes = self.main_layout(rows).slot_bytes.max(1);
        let block_rows = (CACHED_BYTES / slot_bytes / 64 * 64).clamp(64, BLOCK_ROWS);
        rows.chunks(block_rows).try_for_each(|block| self.append_block(block))
    }

    /// The layout of most rows, going by a few.
    fn main_layout<'r>(&self, rows: &[impl AsRef<Row<'r>>]) -> &'r Layout
    where
        'a: 'r,
    {
        let hits = rows
            .iter()
            .map(AsRef::as_ref)
            .filter(|row| !std::ptr::eq(row.storage, &self.codec.null));
        let (mut leader, mut lead) = (self.codec.loose(), 0);
        for layout in hits.take(7).map(Row::layout) {
            leader = if lead == 0 { layout } else { leader };
            lead += if std::ptr::eq(layout, leader) { 1 } else { -1 };
        }
        leader
    }

    fn append_block<'r, R: AsRef<Row<'r>>>(&mut self, rows: &[R]) -> Result<(), GatherError>
    where
        'a: 'r,
    {
        let (codec, layout) = (self.codec, self.main_layout(rows));
        let is_row = |row: &Row<'_>| !std::ptr::eq(row.storage, &codec.null);
        let read = |row: &R| {
            let row = row.as_ref();
            (row.bytes, is_row(row) & std::ptr::eq(row.layout(), layout))
        };
        let mut present = [0; BLOCK_ROWS];
        let slots = &Slots::new(rows, &layout.blank, read, &mut present);
        let present_bits: [u8; BLOCK_ROWS / 8] =
            std::array::from_fn(|at| packed(present.as_chunks().0[at]));
        let (mut strangers, mut count) = ([0; BLOCK_ROWS], 0);
        for (first, bits) in (0..).step_by(64).zip(present_bits.as_chunks().0) {
            let mut absent = !u64::from_le_bytes(*bits);
            while let at = first + absent.trailing_zeros() as usize
                && let Some(row) = rows.get(at).filter(|_| absent != 0)
            {
                strangers[count % BLOCK_ROWS] = at as u16;
                count += usize::from(is_row(row.as_ref()));
                absent &= absent - 1;
            }
        }
        let block =
            Block { codec, layout, rows, slots, present: &present, strangers: &strangers[..count] };
        if layout.has_heap() {
            block.prefetch_heap(self.columns);
        }
        // Text comes last, so that the heap has time to arrive.
        for (&column, Output { valid, values }) in self.columns.iter().zip(&mut self.outputs) {
            block.append_validity(column, valid, &self.present);
            match values {
                Values::Of1(out) => block.append_numbers(column, out)?,
                Values::Of2(out) => block.append_numbers(column, out)?,
                Values::Of4(out) => block.append_numbers(column, out)?,
                Values::Of8(out) => block.append_numbers(column, out)?,
                Values::Of16(out) => block.append_numbers(column, out)?,
                Values::Bytes(width, out) => block.append_bytes(column, *width, out)?,
                Values::Text(_) => {}
            }
        }
        self.text_bytes = 0;
        for (&column, output) in self.columns.iter().zip(&mut self.outputs) {
            if let Values::Text(text) = &mut output.values {
                text.append(&block, column)?;
                self.text_bytes += text.memory_bytes();
            }
        }
        strangers[..count].iter().for_each(|&row| present[usize::from(row)] = 1);
        self.present.extend_from_slice(&present[..rows.len()]);
        Ok(())
    }

    /// The columns so far, in the order asked for. The gather is then empty.
    pub fn finish(&mut self) -> Result<Vec<ArrayRef>, GatherError> {
        self.append::<Row<'_>>(&[])?;
        let (rows, absent) = (self.present.len(), nulls_of(std::mem::take(&mut self.present)));
        self.text_bytes = 0;
        let finish = |(&column, Output { valid, values }): (&usize, Output)| {
            let (data_type, nulls) =
                (&self.codec.columns[column].0, valid.map_or_else(|| absent.clone(), nulls_of));
            let values = match values {
                Values::Of1(values) => Buffer::from_vec(values),
                Values::Of2(values) => Buffer::from_vec(values),
                Values::Of4(values) => Buffer::from_vec(values),
                Values::Of8(values) => Buffer::from_vec(values),
                Values::Of16(values) => Buffer::from_vec(values),
                Values::Bytes(_, values) => Buffer::from_vec(values),
                Values::Text(text) => return text.finish(data_type, nulls),
            };
            Ok(fixed_array(data_type, rows, values, nulls)?)
        };
        self.columns.iter().zip(self.outputs.drain(..)).map(finish).collect()
    }
}
