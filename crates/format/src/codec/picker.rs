//! Decoded rows, laid out so that any are picked into columns in a few instructions a value.
#![expect(unsafe_code, reason = "values that were checked once are copied into fresh memory")]

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray, UInt32Array};
use arrow_buffer::{ArrowNativeType, Buffer, MutableBuffer, NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType};

use super::gather::nulls_of;
use super::nested_read::{cast, fixed_array};
use crate::vector::prefetch;

/// A text is copied as one block, of at most this size, whatever its length.
const MAX_TEXT_BYTES: usize = 128;
/// The records of so many rows are asked for while those before them are read.
const BLOCK_ROWS: usize = 64;

/// What a record holds of a column.
enum Form {
    Of4,
    Of8,
    /// A byte of length, and room for the longest.
    Text {
        longest: usize,
        mean: usize,
    },
    /// Nothing: it is picked from this array, with its nulls.
    Apart(ArrayRef),
}

struct Column {
    data_type: DataType,
    form: Form,
    at: usize,
    /// Where the record says whether it has a value. Columns that are null in the same rows share that byte.
    validity: Option<usize>,
}

/// Some columns of all the rows of a small reference.
pub struct Picker {
    columns: Vec<Column>,
    validities: usize,
    /// One for each row, and then room for a block of text. Each begins with its validities.
    records: Buffer,
    record_bytes: usize,
    rows: usize,
}

/// A column on its way out.
enum Picked {
    Of4(Vec<u32>),
    Of8(Vec<u64>),
    Text(Vec<i32>, Vec<u8>),
    Apart(ArrayRef),
}

impl Form {
    fn of(array: &ArrayRef) -> Option<Self> {
        Some(match (array.as_string_opt::<i32>(), array.data_type().primitive_width()) {
            (Some(texts), _) => Self::Text {
                longest: Some(texts.offsets().lengths().max()?)
                    .filter(|&it| it <= MAX_TEXT_BYTES)?,
                mean: texts.value_data().len().div_ceil(texts.len()),
            },
            (_, Some(4)) => Self::Of4,
            (_, Some(8)) => Self::Of8,
            _ => Self::Apart(array.clone()),
        })
    }

    fn bytes(&self) -> usize {
        match self {
            Self::Of4 => 4,
            Self::Of8 => 8,
            Self::Text { longest, .. } => 1 + longest,
            Self::Apart(_) => 0,
        }
    }
}

impl Picker {
    /// Whether it holds columns of this type. Rows of the others would each keep the whole column alive.
    pub fn holds(data_type: &DataType) -> bool {
        data_type.is_string() || super::fixed_width(data_type).is_some()
    }

    /// Takes columns of so many rows. `None` if some text is too long.
    pub fn new(arrays: &[ArrayRef], rows: usize) -> Option<Self> {
        let (mut columns, mut all_nulls, mut plain) = (vec![], Vec::<NullBuffer>::new(), vec![]);
        for array in arrays {
            let data_type = array.data_type().clone();
            let array = if data_type.is_string() {
                cast(array, &DataType::Utf8).ok()?
            } else {
                array.clone()
            };
            let form = Form::of(&array).filter(|_| array.len() == rows)?;
            let validity = array.nulls().filter(|_| form.bytes() > 0).map(|nulls| {
                all_nulls.iter().position(|it| it == nulls).unwrap_or_else(|| {
                    all_nulls.push(nulls.clone());
                    all_nulls.len() - 1
                })
            });
            columns.push(Column { data_type, form, at: 0, validity });
            plain.push(array);
        }
        let mut end = all_nulls.len();
        for column in &mut columns {
            (column.at, end) = (end, end + column.form.bytes());
        }
        // So that a record straddles few cache lines.
        let record_bytes = end.max(1).next_multiple_of(end.next_power_of_two().min(16));
        let mut records = MutableBuffer::from_len_zeroed(rows * record_bytes + MAX_TEXT_BYTES);
        let blocks = records[..rows * record_bytes].chunks_mut(16 * BLOCK_ROWS * record_bytes);
        for (first, block) in (0..).step_by(16 * BLOCK_ROWS).zip(blocks) {
            let count = block.len() / record_bytes;
            for (at, nulls) in all_nulls.iter().enumerate() {
                let pairs = block.chunks_exact_mut(record_bytes).zip(first..);
                pairs.for_each(|(record, row)| record[at] = nulls.is_valid(row).into());
            }
            for (column, array) in columns.iter().zip(&plain) {
                column.write(&array.slice(first, count), block.chunks_exact_mut(record_bytes));
            }
        }
        Some(Self {
            columns,
            validities: all_nulls.len(),
            records: records.into(),
            record_bytes,
            rows,
        })
    }

    /// No picked row takes more room.
    pub fn row_bytes(&self) -> usize {
        let width = |column: &Column| match &column.form {
            Form::Apart(_) => super::fixed_width(&column.data_type).unwrap_or(0) + 1,
            form => form.bytes() + 4,
        };
        self.columns.iter().map(width).sum()
    }

    /// These rows of each column. They may repeat.
    pub fn pick(&self, rows: &[u32]) -> Result<Vec<ArrayRef>, ArrowError> {
        const CACHED_BYTES: usize = 256 << 10;
        assert!(rows.iter().fold(true, |all, &row| all & (row < self.rows as u32)));
        let picked = self.columns.iter().map(|column| column.begin(rows));
        let mut picked = picked.collect::<Result<Vec<_>, _>>()?;
        let mut validities: Vec<_> =
            (0..self.validities).map(|_| Vec::<u8>::with_capacity(rows.len() + 8)).collect();
        let mut later =
            rows.chunks(BLOCK_ROWS).skip(1).filter(|_| self.records.len() > CACHED_BYTES);
        for block in rows.chunks(BLOCK_ROWS) {
            later.next().into_iter().for_each(|ahead| self.prefetch(ahead));
            // SAFETY: each row has a record, and the places are those that `new` gave to these forms.
            unsafe {
                for (at, out) in validities.iter_mut().enumerate() {
                    self.append_values(at, block, out);
                }
                for (Column { form, at, .. }, out) in self.columns.iter().zip(&mut picked) {
                    match (out, form) {
                        (Picked::Of4(out), _) => self.append_values(*at, block, out),
                        (Picked::Of8(out), _) => self.append_values(*at, block, out),
                        (Picked::Text(ends, bytes), Form::Text { longest, .. }) => match longest {
                            ..=16 => self.append_texts::<16>(*at, block, ends, bytes),
                            17..=32 => self.append_texts::<32>(*at, block, ends, bytes),
                            33..=48 => self.append_texts::<48>(*at, block, ends, bytes),
                            49..=80 => self.append_texts::<80>(*at, block, ends, bytes),
                            _ => self.append_texts::<MAX_TEXT_BYTES>(*at, block, ends, bytes),
                        },
                        _ => {}
                    }
                }
            }
        }
        let nulls: Vec<_> = validities.into_iter().map(nulls_of).collect();
        let finish = |(Column { data_type, validity, .. }, picked): (&Column, Picked)| {
            let nulls = validity.and_then(|at| nulls[at].clone());
            match picked {
                Picked::Of4(it) => fixed_array(data_type, rows.len(), Buffer::from_vec(it), nulls),
                Picked::Of8(it) => fixed_array(data_type, rows.len(), Buffer::from_vec(it), nulls),
                Picked::Apart(array) => Ok(array),
                Picked::Text(ends, bytes) => {
                    let len = bytes.len();
                    i32::try_from(len).map_err(|_| ArrowError::OffsetOverflowError(len))?;
                    // SAFETY: there is an end for each row. They rise from zero to the last byte, with
                    // no overflow, and between each two lies a whole `str`.
                    let texts: ArrayRef = Arc::new(unsafe {
                        let offsets = OffsetBuffer::new_unchecked(ends.into());
                        StringArray::new_unchecked(offsets, Buffer::from_vec(bytes), nulls)
                    });
                    cast(&texts, data_type)
                }
            }
        };
        self.columns.iter().zip(picked).map(finish).collect()
    }

    #[inline(always)]
    fn prefetch(&self, rows: &[u32]) {
        let (records, size) = (self.records.as_slice(), self.record_bytes);
        let last = (64 % size != 0 && size % 64 != 0).then_some(size - 1);
        for at in (0..size).step_by(64).chain(last) {
            rows.iter().for_each(|&row| prefetch(records, row as usize * size + at));
        }
    }

    /// # Safety
    ///
    /// Each row must have a record, with a `T` at `at`.
    #[inline(always)]
    unsafe fn append_values<T: ArrowNativeType>(&self, at: usize, rows: &[u32], out: &mut Vec<T>) {
        let (first, size) = (self.records[at..].as_ptr(), self.record_bytes);
        // SAFETY: as the caller promises.
        let read =
            |&row: &u32| unsafe { first.add(row as usize * size).cast::<T>().read_unaligned() };
        out.extend(rows.iter().map(read));
    }

    /// Copies whole blocks, each over the unused end of the one before.
    ///
    /// # Safety
    ///
    /// Each row must have a record, with a text of at most `BYTES` at `at`.
    #[inline(always)]
    unsafe fn append_texts<const BYTES: usize>(
        &self,
        at: usize,
        rows: &[u32],
        ends: &mut Vec<i32>,
        bytes: &mut Vec<u8>,
    ) {
        bytes.reserve(rows.len() * BYTES);
        ends.reserve(rows.len());
        let (first, size) = (self.records[at..].as_ptr(), self.record_bytes);
        let (out, mut len) = (bytes.as_mut_ptr(), bytes.len());
        // SAFETY: a block can be read after any byte of a record, and there is room to write one for
        // each row. The loop writes all that the new lengths take in.
        unsafe {
            for (end, &row) in ends.spare_capacity_mut().iter_mut().zip(rows) {
                let text = first.add(row as usize * size);
                out.add(len).copy_from_nonoverlapping(text.add(1), BYTES);
                len += usize::from(*text);
                end.write(len as i32);
            }
            bytes.set_len(len);
            ends.set_len(ends.len() + rows.len());
        }
    }
}

impl Column {
    fn write<'a>(&self, array: &ArrayRef, records: impl Iterator<Item = &'a mut [u8]>) {
        fn copy<'a, const WIDTH: usize>(
            array: &ArrayRef,
            rooms: impl Iterator<Item = &'a mut [u8]>,
        ) {
            let data = array.to_data();
            let values = &data.buffers()[0].as_chunks::<WIDTH>().0[data.offset()..];
            rooms.zip(values).for_each(|(room, value)| room[..WIDTH].copy_from_slice(value));
        }
        let rooms = records.map(|record| &mut record[self.at..]);
        match self.form {
            Form::Of4 => copy::<4>(array, rooms),
            Form::Of8 => copy::<8>(array, rooms),
            Form::Text { .. } => {
                for (room, text) in rooms.zip(array.as_string::<i32>()) {
                    let text = text.unwrap_or_default().as_bytes();
                    room[0] = text.len() as u8;
                    room[1..=text.len()].copy_from_slice(text);
                }
            }
            Form::Apart(_) => {}
        }
    }

    fn begin(&self, rows: &[u32]) -> Result<Picked, ArrowError> {
        Ok(match &self.form {
            Form::Of4 => Picked::Of4(Vec::with_capacity(rows.len())),
            Form::Of8 => Picked::Of8(Vec::with_capacity(rows.len())),
            Form::Text { mean, .. } => {
                let mut ends = Vec::with_capacity(rows.len() + 1);
                ends.push(0);
                let spare = rows.len().min(BLOCK_ROWS) * MAX_TEXT_BYTES;
                Picked::Text(ends, Vec::with_capacity(rows.len() * mean + spare))
            }
            Form::Apart(array) => {
                let rows = UInt32Array::from(rows.to_vec());
                Picked::Apart(arrow_select::take::take(array, &rows, None)?)
            }
        })
    }
}
