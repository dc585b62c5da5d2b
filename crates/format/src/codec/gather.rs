//! From rows to Arrow columns, column by column over a block of rows that is still in cache.
//!
//! Nearly all rows of a block have one layout, and are read in tight loops. The null row and the few
//! *strangers* of other layouts are read there as zeros, and the strangers are put right afterwards.

use arrow_array::ArrayRef;
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, Buffer, NullBuffer};
use arrow_schema::ArrowError;

use super::nested_read::fixed_array;
use super::slots::Slots;
use super::text::TextColumn;
use super::{Codec, Form, Stored};
use crate::checksum::Damage;
use crate::layout::{COLUMNS, Flag, KEY, Layout, Number};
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

/// One byte, 0 or 1, for each row of a block.
type Marked = [u8; BLOCK_ROWS];

/// Rows that are ready to be read column by column.
pub(super) struct Block<'a, 'r, R> {
    pub(super) codec: &'r Codec,
    pub(super) layout: &'r Layout,
    pub(super) rows: &'a [R],
    /// Each row's bytes, or zeros if it does not have the layout.
    pub(super) slots: &'a Slots<'r>,
    /// Those that have the layout.
    pub(super) present: &'a Marked,
    present_bits: [u8; BLOCK_ROWS / 8],
    pub(super) strangers: &'a [u16],
}

impl<'r, R: AsRef<Row<'r>>> Block<'_, 'r, R> {
    pub(super) fn cell<'b>(
        &self,
        row: usize,
        column: usize,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Stored<'b>, Damage>
    where
        'r: 'b,
    {
        self.codec.cell(self.rows[row].as_ref(), column, buffer)
    }

    fn append_validity(&self, column: usize, valid: &mut BooleanBufferBuilder) {
        let null = self.layout.fields[COLUMNS + column].null;
        if null.is_never_set() && self.strangers.is_empty() {
            return valid.append_packed_range(0..self.slots.len(), &self.present_bits);
        }
        let mut marked = *self.present;
        if !null.is_never_set() {
            let pairs = marked.iter_mut().zip(self.slots.all());
            pairs.for_each(|(valid, slot)| *valid &= u8::from(!null.is_set(slot)));
        }
        for &row in self.strangers {
            let stranger = self.rows[usize::from(row)].as_ref();
            let null: Flag = stranger.layout().fields[COLUMNS + column].null;
            marked[usize::from(row)] = u8::from(!null.is_set(stranger.bytes));
        }
        valid.append_packed_range(0..self.slots.len(), &packed(&marked));
    }

    /// The number that holds a column in every slot, if one does.
    fn number_of(&self, column: usize) -> Option<Number> {
        let key = &self.layout.fields[KEY].text;
        match self.codec.columns[column].1 {
            Form::Number(_) => Some(self.layout.fields[COLUMNS + column].number),
            Form::InKey { width, .. }
                if self.codec.key_parts == 1 && !key.varies() && width <= key.longest as usize =>
            {
                Some(Number { least: 0, mask: u128::MAX, at: key.start_base, bytes: 16 })
            }
            _ => None,
        }
    }

    fn append_numbers<T: Integer>(&self, column: usize, out: &mut Vec<T>) -> Result<(), Damage> {
        let (start, buffer) = (out.len(), &mut Vec::new());
        let mut of_cell = |row| match self.cell(row, column, buffer)? {
            Stored::Number(number) => Ok(T::of(number)),
            _ => Ok::<_, Damage>(T::of(0)),
        };
        let Some(number) = self.number_of(column) else {
            return (0..self.slots.len()).try_for_each(|row| of_cell(row).map(|it| out.push(it)));
        };
        out.extend(self.slots.all().map(move |slot| T::read(&number, slot)));
        for &row in self.strangers {
            out[start + usize::from(row)] = of_cell(row.into())?;
        }
        Ok(())
    }

    fn append_bytes(&self, column: usize, width: usize, out: &mut Vec<u8>) -> Result<(), Damage> {
        for row in 0..if width == 0 { 0 } else { self.slots.len() } {
            match self.cell(row, column, &mut Vec::new())? {
                Stored::Bytes(bytes) if bytes.len() == width => out.extend_from_slice(bytes),
                Stored::Null => out.resize(out.len() + width, 0),
                _ => return Err(Damage::of("a row")),
            }
        }
        Ok(())
    }

    /// Asks for the values of these columns that lie in the heap.
    fn prefetch_heap(&self, columns: &[usize]) {
        let (mut far, mut count) = ([0; BLOCK_ROWS], 0);
        for (row, slot) in self.slots.all().enumerate() {
            far[count % BLOCK_ROWS] = row as u16;
            count += usize::from(self.layout.reaches_heap(slot));
        }
        for row in far[..count].iter().map(|&row| self.rows[usize::from(row)].as_ref()) {
            for field in columns.iter().map(|column| COLUMNS + column) {
                let longest = self.layout.fields[field].text.longest as usize;
                row.heap_offset(field)
                    .inspect(|&at| row.storage.prefetch(at, 8 + longest.min(248)));
            }
        }
    }
}

/// One bit for each.
fn packed(marked: &Marked) -> [u8; BLOCK_ROWS / 8] {
    // The multiplication collects the low bit of each of eight bytes in the highest byte.
    let pack = |eight| (u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56) as u8;
    std::array::from_fn(|at| pack(marked.as_chunks().0[at]))
}

/// An integer of the width of some Arrow type.
trait Integer: Sized {
    fn of(number: i128) -> Self;
    fn read(number: &Number, slot: &[u8]) -> Self;
}

macro_rules! integers {
    ($($type:ty: $read:ident),+) => {$(
        impl Integer for $type {
            fn of(number: i128) -> Self {
                number as Self
            }

            #[inline(always)]
            fn read(number: &Number, slot: &[u8]) -> Self {
                number.$read(slot) as Self
            }
        }
    )+};
}

integers!(i8: read_low, i16: read_low, i32: read_low, i64: read_low, i128: read);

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
    valid: BooleanBufferBuilder,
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
        Self { valid: BooleanBufferBuilder::new(rows), values }
    }
}

/// Collects some columns of many rows.
pub struct Gather<'a> {
    codec: &'a Codec,
    columns: &'a [usize],
    expected_rows: usize,
    limit_bytes: usize,
    outputs: Vec<Output>,
    rows: usize,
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
        let (limit_bytes, rows, text_bytes) = (usize::MAX, 0, 0);
        Self { codec, columns, expected_rows, limit_bytes, outputs, rows, fixed_bytes, text_bytes }
    }

    /// Makes room for no more rows than fill about `limit_bytes`.
    pub fn within(self, limit_bytes: usize) -> Self {
        Self { limit_bytes, ..self }
    }

    /// The size of the columns so far.
    pub fn memory_bytes(&self) -> usize {
        self.rows * self.fixed_bytes + self.text_bytes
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
        let (present, present_bits) = (&present, packed(&present));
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
        let block = Block {
            codec,
            layout,
            rows,
            slots,
            present,
            present_bits,
            strangers: &strangers[..count],
        };
        if layout.has_heap() {
            block.prefetch_heap(self.columns);
        }
        // Text comes last, so that the heap has time to arrive.
        for (&column, Output { valid, values }) in self.columns.iter().zip(&mut self.outputs) {
            block.append_validity(column, valid);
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
        self.rows += rows.len();
        Ok(())
    }

    /// The columns so far, in the order asked for. The gather is then empty.
    pub fn finish(&mut self) -> Result<Vec<ArrayRef>, GatherError> {
        self.append::<Row<'_>>(&[])?;
        let rows = std::mem::take(&mut self.rows);
        self.text_bytes = 0;
        let finish = |(&column, Output { mut valid, values }): (&usize, Output)| {
            let (data_type, valid): (_, BooleanBuffer) =
                (&self.codec.columns[column].0, valid.finish());
            let nulls = Some(NullBuffer::new(valid)).filter(|nulls| nulls.null_count() > 0);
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
