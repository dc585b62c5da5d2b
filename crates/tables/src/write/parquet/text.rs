//! A flat column of text, encoded straight from Arrow's buffers.
//!
//! Text is most of what a lookup writes, and the library's general writer, made for nested
//! columns, spends longer on it than the whole lookup does.

use std::collections::HashMap;
use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::DataType;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescPtr;

use super::pages::{PagedChunk, Pages};
use crate::arrays::Slices;
use crate::block::Block;
use crate::size::array_bytes;
use crate::thrift::encode_varint;

const PAGE_BYTES: usize = 256 << 10;
const DICTIONARY_BYTES: usize = 1 << 20;
/// A longer least or greatest value would swell the footer.
const BOUND_BYTES: usize = 256;

pub(super) fn is_text(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}

pub(super) fn encode(
    column: ColumnDescPtr,
    arrays: &[ArrayRef],
    try_dictionary: bool,
) -> Result<PagedChunk, ParquetError> {
    let mut slices = Vec::new();
    for array in arrays {
        let batch = RecordBatch::try_from_iter([("", array.clone())])?;
        slices.extend(Slices::new(batch, PAGE_BYTES).map(|slice| slice.column(0).clone()));
    }
    let nulls: usize = arrays.iter().map(Array::null_count).sum();
    let is_optional = column.max_def_level() > 0;
    if nulls > 0 && !is_optional {
        return Err(ParquetError::General("it is declared to hold no nulls".to_owned()));
    }

    let dictionary = try_dictionary.then(|| Dictionary::of(&slices)).flatten();
    let expected_bytes =
        if dictionary.is_some() { 0 } else { arrays.iter().map(|it| array_bytes(it) + 1024).sum() };
    let (mut pages, mut body, mut bounds) =
        (Pages::new(expected_bytes), Block::default(), Bounds::default());
    let (mut text_bytes, mut keys) = (0, &[][..]);
    if let Some(dictionary) = &dictionary {
        for value in &dictionary.values {
            write_plain(value, 0..value.len(), &mut body);
            bounds.add(value);
        }
        pages.add_dictionary(&body, dictionary.values.len())?;
        (text_bytes, keys) = (dictionary.text_bytes, &dictionary.keys);
    }
    for slice in &slices {
        body.truncate(0);
        if is_optional {
            write_levels(slice, &mut body);
        }
        let start = body.len();
        if let Some(dictionary) = &dictionary {
            let own;
            (own, keys) = keys.split_at(slice.len() - slice.null_count());
            write_keys(own, dictionary.values.len(), &mut body);
        } else {
            each_value(slice, |source, range| {
                text_bytes += range.len();
                bounds.add(&source[range.clone()]);
                write_plain(source, range, &mut body);
            });
        }
        pages.add_rows(&body, start, slice.len())?;
    }
    let metadata = ColumnChunkMetaData::builder(column)
        .set_statistics(bounds.statistics(nulls))
        .set_unencoded_byte_array_data_bytes(Some(text_bytes as i64));
    pages.finish(metadata)
}

/// Gives each value that is not null, as a range of some buffer.
#[inline(always)]
fn each_value<'a>(array: &'a dyn Array, mut visit: impl FnMut(&'a [u8], Range<usize>)) {
    fn each_row(array: &dyn Array, visit: impl FnMut(usize)) {
        match array.nulls() {
            Some(nulls) => nulls.valid_indices().for_each(visit),
            None => (0..array.len()).for_each(visit),
        }
    }
    if let Some(text) = array.as_string_opt::<i32>() {
        let (bytes, offsets) = (text.value_data(), text.value_offsets());
        each_row(array, |row| visit(bytes, offsets[row] as usize..offsets[row + 1] as usize));
    } else if let Some(text) = array.as_string_opt::<i64>() {
        let (bytes, offsets) = (text.value_data(), text.value_offsets());
        each_row(array, |row| visit(bytes, offsets[row] as usize..offsets[row + 1] as usize));
    } else {
        let text = array.as_string_view();
        each_row(array, |row| visit(text.value(row).as_bytes(), 0..text.value(row).len()));
    }
}

#[inline(always)]
fn write_plain(source: &[u8], range: Range<usize>, body: &mut Block) {
    body.extend(&(range.len() as u32).to_le_bytes());
    body.extend_from(source, range);
}

/// With one level, a bit-packed run is Arrow's own bitmap.
fn write_levels(array: &dyn Array, body: &mut Block) {
    let mut run = Block::default();
    match array.nulls().filter(|nulls| nulls.null_count() > 0) {
        Some(nulls) => {
            let groups = array.len().div_ceil(8);
            run.extend(&encode_varint((groups as u64) << 1 | 1));
            run.extend(&nulls.inner().sliced()[..groups]);
        }
        None => {
            run.extend(&encode_varint((array.len() as u64) << 1));
            run.push(1);
        }
    }
    body.extend(&(run.len() as u32).to_le_bytes());
    body.extend(&run);
}

/// One bit-packed run, padded to a whole group of eight.
fn write_keys(keys: &[u32], values: usize, body: &mut Block) {
    let width = (values.max(2) - 1).ilog2() as usize + 1;
    body.push(width as u8);
    if keys.is_empty() {
        return;
    }
    let groups = keys.len().div_ceil(8);
    body.extend(&encode_varint((groups as u64) << 1 | 1));
    let end = body.len() + groups * width;
    let (mut word, mut bits) = (0_u64, 0);
    for &key in keys {
        word |= u64::from(key) << bits;
        bits += width;
        if bits >= 32 {
            body.extend(&(word as u32).to_le_bytes());
            (word, bits) = (word >> 32, bits - 32);
        }
    }
    body.extend(&word.to_le_bytes());
    body.extend(&[0; 32]);
    body.truncate(end);
}

#[derive(Default)]
struct Dictionary<'a> {
    values: Vec<&'a [u8]>,
    /// For the rows that are not null.
    keys: Vec<u32>,
    text_bytes: usize,
}

impl<'a> Dictionary<'a> {
    /// `None` if it would be empty or too large.
    fn of(slices: &'a [ArrayRef]) -> Option<Self> {
        let mut dictionary = Self::default();
        dictionary.keys.reserve(slices.iter().map(Array::len).sum());
        let (mut known, mut bytes) =
            (HashMap::with_hasher(foldhash::fast::RandomState::default()), 0);
        for slice in slices {
            each_value(slice, |source, range| {
                let value = &source[range];
                let key = *known.entry(value).or_insert_with(|| {
                    bytes += 4 + value.len();
                    dictionary.values.push(value);
                    dictionary.values.len() as u32 - 1
                });
                dictionary.keys.push(key);
                dictionary.text_bytes += value.len();
            });
            if bytes > DICTIONARY_BYTES {
                return None;
            }
        }
        (bytes > 0).then_some(dictionary)
    }
}

/// The least and the greatest value.
#[derive(Default)]
struct Bounds<'a>(Option<[(u32, &'a [u8]); 2]>);

impl<'a> Bounds<'a> {
    #[inline(always)]
    fn add(&mut self, value: &'a [u8]) {
        // Most comparisons end with the first four bytes, taken as a number.
        let padded = || std::array::from_fn(|at| value.get(at).copied().unwrap_or(0));
        let value =
            (u32::from_be_bytes(value.first_chunk().copied().unwrap_or_else(padded)), value);
        let [least, most] = self.0.get_or_insert([value; 2]);
        if least.0 < value.0 && value.0 < most.0 {
            return;
        }
        if value > *most {
            *most = value;
        } else if value < *least {
            *least = value;
        }
    }

    fn statistics(&self, nulls: usize) -> Statistics {
        let short =
            self.0.filter(|bounds| bounds.iter().all(|(_, value)| value.len() <= BOUND_BYTES));
        let bound = |index: usize| short.map(|bounds| bounds[index].1.to_vec().into());
        Statistics::byte_array(bound(0), bound(1), None, Some(nulls as u64), false)
    }
}
