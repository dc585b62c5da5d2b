//! From Arrow columns to loose rows, column by column.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, OffsetSizeTrait};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::DataType;
use fileset_keys::Keys;
use hashbrown::HashMap;

use super::nested_write::{ValueWriter, fixed_values, nulls_of};
use super::{Codec, Form, KeyText};
use crate::layout::{COLUMNS, Field, RANK};

/// Keeps every length in 32 bits, and every gathered value within Arrow's offsets.
const MAX_ROW_BYTES: usize = 1 << 30;

/// A row past the format's limit.
#[derive(Debug, Clone, Copy, thiserror::Error)]
#[error("the row is larger than the limit of 1 GiB")]
pub struct RowTooLarge {
    /// Which of the rows given.
    pub row: usize,
}

/// Rows, back to back.
#[derive(Debug, Default)]
pub struct EncodedRows {
    bytes: Vec<u8>,
    starts: Vec<usize>,
}

impl EncodedRows {
    /// The bytes of one row, for [`Codec::place`].
    #[inline]
    pub fn get_mut(&mut self, row: usize) -> &mut [u8] {
        &mut self.bytes[self.starts[row]..self.starts[row + 1]]
    }

    /// The bytes of one row.
    #[inline]
    pub fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.starts[row]..self.starts[row + 1]]
    }
}

/// The variable-size values of one column.
pub(super) struct Cells {
    bytes: Buffer,
    ranges: Vec<Range<usize>>,
    nulls: Option<NullBuffer>,
}

impl Cells {
    pub(super) fn of(array: &ArrayRef) -> Self {
        fn between<O: OffsetSizeTrait>(bytes: &Buffer, ends: &[O]) -> (Buffer, Vec<Range<usize>>) {
            let ranges = ends.windows(2).map(|pair| pair[0].as_usize()..pair[1].as_usize());
            (bytes.clone(), ranges.collect())
        }
        let nulls = nulls_of(array.as_ref());
        let (bytes, mut ranges) = match array.data_type() {
            DataType::Utf8 => {
                let array = array.as_string::<i32>();
                between(array.values(), array.offsets())
            }
            DataType::LargeUtf8 => {
                let array = array.as_string::<i64>();
                between(array.values(), array.offsets())
            }
            _ => {
                let (writer, mut bytes) = (ValueWriter::new(array.as_ref()), Vec::new());
                let write = |row| {
                    let start = bytes.len();
                    writer.write(row, &mut bytes);
                    start..bytes.len()
                };
                let ranges = (0..array.len()).map(write).collect();
                (Buffer::from_vec(bytes), ranges)
            }
        };
        null_rows(nulls.as_ref()).into_iter().for_each(|row| ranges[row] = 0..0);
        Self { bytes, ranges, nulls }
    }

    #[inline]
    fn get(&self, row: usize) -> &[u8] {
        &self.bytes[self.ranges[row].clone()]
    }

    fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    pub(super) fn non_null(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.ranges.len()).filter(|&row| self.is_valid(row)).map(|row| self.get(row))
    }

    /// Empties each value that is a word, and gives its number to `found`.
    fn take_words(&mut self, words: &WordNumbers, mut found: impl FnMut(usize, u16)) {
        for row in 0..self.ranges.len() {
            if let Some(&number) = words.get(self.get(row)).filter(|_| self.is_valid(row)) {
                found(row, number);
                self.ranges[row] = 0..0;
            }
        }
    }

    /// Empties each value that the key spells, and tells `found`.
    fn take_keys(&mut self, keys: &Keys, from: KeyText, mut found: impl FnMut(usize)) {
        for row in 0..self.ranges.len() {
            if from.spells(keys.get(row), self.get(row)) && self.is_valid(row) {
                found(row);
                self.ranges[row] = 0..0;
            }
        }
    }
}

fn null_rows(nulls: Option<&NullBuffer>) -> Vec<usize> {
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
    nulls.map_or_else(Vec::new, |nulls| (!nulls.inner()).set_indices().collect())
}

type WordNumbers = HashMap<Box<[u8]>, u16>;

/// Short texts are copied as one block of this size, and what follows them is overwritten.
const BLOCK_BYTES: usize = 32;

/// Makes loose rows.
pub struct RowEncoder {
    codec: Arc<Codec>,
    words: Vec<WordNumbers>,
}

impl RowEncoder {
    /// An encoder for the codec's rows.
    pub fn new(codec: Arc<Codec>) -> Self {
        let numbers = |(_, form): &(DataType, Form)| match form {
            Form::Words(words) => {
                (1..).map_while(|number| Some((words.get(number.into())?.into(), number))).collect()
            }
            _ => WordNumbers::new(),
        };
        Self { words: codec.columns.iter().map(numbers).collect(), codec }
    }

    /// The codec of its rows.
    pub fn codec(&self) -> &Arc<Codec> {
        &self.codec
    }

    /// Replaces `out` with one row for each key. `columns` have the definition's types, and `ranks`
    /// is empty unless it has a `min` or `max` policy.
    pub fn encode(
        &self,
        columns: &[ArrayRef],
        (keys, ranks): (&Keys, &Keys),
        out: &mut EncodedRows,
    ) -> Result<(), RowTooLarge> {
        let (loose, mut marked, mut texts) = (self.codec.loose(), Vec::new(), Vec::new());
        for (column, array) in columns.iter().enumerate() {
            if loose.fields[COLUMNS + column].text.varies() {
                let mut cells = Cells::of(array);
                match &self.codec.columns[column].1 {
                    Form::Words(_) => cells.take_words(&self.words[column], |row, number| {
                        marked.push((column as u32, row as u32, number));
                    }),
                    Form::KeyText(from) => {
                        cells.take_keys(keys, *from, |row| {
                            marked.push((column as u32, row as u32, 0))
                        });
                    }
                    _ => {}
                }
                texts.push(cells);
            }
        }
        let has_rank = loose.fields[RANK].text.varies();
        let rank = |row| if ranks.is_empty() { &[][..] } else { ranks.get(row) };
        let EncodedRows { bytes, starts } = out;
        starts.clear();
        starts.push(0);
        // Each row's size, and then its end.
        starts
            .extend((0..keys.len()).map(|it| loose.texts_at + keys.get(it).len() + rank(it).len()));
        for Cells { ranges, .. } in &texts {
            starts[1..].iter_mut().zip(ranges).for_each(|(size, it)| *size += it.end - it.start);
        }
        let mut end = 0;
        for (row, size) in starts[1..].iter_mut().enumerate() {
            if *size > MAX_ROW_BYTES {
                return Err(RowTooLarge { row });
            }
            end += *size;
            *size = end;
        }
        let texts: Vec<_> = texts.iter().map(|it| (it.bytes.as_slice(), &it.ranges[..])).collect();
        bytes.clear();
        bytes.resize(starts[keys.len()] + BLOCK_BYTES, 0);
        let starts = &starts[..keys.len()];
        for (row, &start) in starts.iter().enumerate() {
            let out = &mut bytes[start..];
            // The last row's blocks may have run on into this one.
            out[..BLOCK_BYTES].fill(0);
            let (head, room) = out.split_at_mut(loose.texts_at);
            let (key, mut ends) =
                (keys.get(row), head[loose.ends_at..].as_chunks_mut().0.iter_mut());
            let mut end = copy_text((key, 0..key.len()), (room, 0), ends.next());
            if has_rank {
                end = copy_text((rank(row), 0..rank(row).len()), (room, end), ends.next());
            }
            for ((bytes, ranges), noted_end) in texts.iter().zip(ends) {
                end = copy_text((bytes, ranges[row].clone()), (room, end), Some(noted_end));
            }
        }
        for (column, row, word) in marked {
            let (field, row) =
                (&loose.fields[COLUMNS + column as usize], &mut bytes[starts[row as usize]..]);
            field.same.write(row, true);
            field.number.write(row, word.into());
        }
        let fields = loose.fields[COLUMNS..].iter().zip(&self.codec.columns);
        for ((field, (_, form)), array) in fields.zip(columns) {
            if let Form::Number(width) = form {
                write_numbers(&fixed_values(array.as_ref()), *width, starts, bytes, field);
            }
            for row in null_rows(nulls_of(array.as_ref()).as_ref()) {
                let row = &mut bytes[starts[row]..];
                field.null.write(row, true);
                // Arrow leaves the bytes under a null undefined, and files must not depend on them.
                field.number.write(row, field.number.least);
            }
        }
        Ok(())
    }
}

/// Copies a text to `at` in a row's room for them, and notes and returns its end.
#[inline(always)]
fn copy_text(
    (source, Range { start, end }): (&[u8], Range<usize>),
    (room, at): (&mut [u8], usize),
    noted_end: Option<&mut [u8; 4]>,
) -> usize {
    let len = end - start;
    match source.get(start..start + BLOCK_BYTES).filter(|_| len <= BLOCK_BYTES) {
        Some(block) => room[at..at + BLOCK_BYTES].copy_from_slice(block),
        None if len == 8 => room[at..at + 8].copy_from_slice(&source[start..start + 8]),
        None => room[at..at + len].copy_from_slice(&source[start..end]),
    }
    noted_end.into_iter().for_each(|noted| *noted = ((at + len) as u32).to_le_bytes());
    at + len
}

fn write_numbers(values: &[u8], width: usize, starts: &[usize], rows: &mut [u8], field: &Field) {
    fn copy<const WIDTH: usize>(values: &[u8], starts: &[usize], rows: &mut [u8]) {
        for (value, &start) in values.as_chunks::<WIDTH>().0.iter().zip(starts) {
            let room = &mut rows[start..start + WIDTH];
            room.copy_from_slice(value);
            // The distance from the least signed number.
            room[WIDTH - 1] = value[WIDTH - 1] ^ 0x80;
        }
    }
    let rows = rows.get_mut(field.number.at as usize..).unwrap_or_default();
    match width {
        1 => copy::<1>(values, starts, rows),
        2 => copy::<2>(values, starts, rows),
        4 => copy::<4>(values, starts, rows),
        8 => copy::<8>(values, starts, rows),
        _ => copy::<16>(values, starts, rows),
    }
}
