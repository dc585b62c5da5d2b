//! From Arrow columns to loose rows, column by column.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, OffsetSizeTrait};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::DataType;
use fileset_keys::Keys;
use hashbrown::HashMap;

use super::nested_write::{ValueWriter, fixed_values, nulls_of};
use super::{Codec, Form};
use crate::checksum::bytes_at;
use crate::layout::{BLOCK_BYTES, COLUMNS, Field, RANK, copy_text};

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

    pub(super) fn non_null(&self) -> impl Iterator<Item = &[u8]> {
        let is_valid = |&row: &usize| self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        (0..self.ranges.len()).filter(is_valid).map(|row| &self.bytes[self.ranges[row].clone()])
    }

    /// Gives each value's mark, which is zero for a null, and empties the values that have one.
    #[inline(always)]
    fn take_marked(&mut self, mark: impl Fn(usize, &[u8], Range<usize>) -> u16) -> Vec<u16> {
        let (bytes, nulls) = (self.bytes.as_slice(), self.nulls.as_ref());
        let take = |(row, range): (usize, &mut Range<usize>)| {
            let is_valid = nulls.is_none_or(|nulls| nulls.is_valid(row));
            let mark = mark(row, bytes, range.clone()) * u16::from(is_valid);
            range.end = select_unpredictable(mark == 0, range.end, range.start);
            mark
        };
        self.ranges.iter_mut().enumerate().map(take).collect()
    }
}

fn null_rows(nulls: Option<&NullBuffer>) -> Vec<usize> {
    let nulls = nulls.filter(|nulls| nulls.null_count() > 0);
    nulls.map_or_else(Vec::new, |nulls| (!nulls.inner()).set_indices().collect())
}

/// The number of each word of a dictionary.
#[derive(Default)]
struct WordNumbers {
    /// By [`Self::as_integer`], which is hashed and compared with no branch on the word's size.
    short: HashMap<u128, u16>,
    long: HashMap<Box<[u8]>, u16>,
}

impl WordNumbers {
    fn of(form: &Form) -> Self {
        let mut this = Self::default();
        let Form::Words(words) = form else { return this };
        for (word, number) in (1..).map_while(|it: u16| Some((words.get(it.into())?, it))) {
            match Self::as_integer(word, 0..word.len()) {
                Some(integer) => this.short.insert(integer, number),
                None => this.long.insert(word.into(), number),
            };
        }
        this
    }

    /// The bytes and the size of a short word.
    #[inline(always)]
    fn as_integer(bytes: &[u8], Range { start, end }: Range<usize>) -> Option<u128> {
        let len = Some(end - start).filter(|&len| len < 16)?;
        Some(
            u128::from_le_bytes(bytes_at(bytes, start)) & !(!0 << (8 * len)) | (len as u128) << 120,
        )
    }

    /// Zero for a value that is no word.
    #[inline(always)]
    fn get(&self, bytes: &[u8], place: Range<usize>) -> u16 {
        let number = match Self::as_integer(bytes, place.clone()) {
            Some(integer) => self.short.get(&integer),
            None => self.long.get(&bytes[place]),
        };
        number.copied().unwrap_or(0)
    }
}

/// Makes loose rows.
pub struct RowEncoder {
    codec: Arc<Codec>,
    words: Vec<WordNumbers>,
}

impl RowEncoder {
    /// An encoder for the codec's rows.
    pub fn new(codec: Arc<Codec>) -> Self {
        Self { words: codec.columns.iter().map(|(_, form)| WordNumbers::of(form)).collect(), codec }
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
                let (words, field) = (&self.words[column], loose.fields[COLUMNS + column]);
                // A word's number, or 1 for a value that the key spells.
                let marks = match &self.codec.columns[column].1 {
                    Form::Words(_) => cells.take_marked(|_, bytes, place| words.get(bytes, place)),
                    Form::KeyText(from) => cells.take_marked(|row, bytes, place| {
                        from.spells(keys.get(row), &bytes[place]).into()
                    }),
                    _ => Vec::new(),
                };
                marked.push((field, marks));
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
            let mut end = 0;
            let mut append = |source: &[u8], place, noted_end: Option<&mut [u8; 4]>| {
                end += copy_text(source, place, &mut room[end..]).unwrap_or(0);
                noted_end.into_iter().for_each(|noted| *noted = (end as u32).to_le_bytes());
            };
            append(key, 0..key.len(), ends.next());
            if has_rank {
                append(rank(row), 0..rank(row).len(), ends.next());
            }
            for ((bytes, ranges), noted_end) in texts.iter().zip(ends) {
                append(bytes, ranges[row].clone(), Some(noted_end));
            }
        }
        for (Field { same, number, .. }, marks) in marked {
            for (mark, &start) in marks.into_iter().zip(starts) {
                match number.bytes {
                    0 => same.write(&mut bytes[start..], mark != 0),
                    _ => number.write(&mut bytes[start..], mark.into()),
                }
            }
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
