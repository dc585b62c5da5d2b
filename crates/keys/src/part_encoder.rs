//! Encodes one key column, with quick paths for the common types.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, GenericStringArray, OffsetSizeTrait, StringArrayType};
use arrow_schema::{DataType, TimeUnit};
use fileset_values::{
    Cells, INFINITE_DAYS, Moment, Scalar, Spelling, Zone, parse_plain_date, parse_plain_integer,
    parse_plain_ipv4, parse_plain_timestamp,
};

use crate::part::{timestamp_bytes, write_part};
use crate::text::{has_clean_ends, is_clean};
use crate::{KeyFault, KeyPart, KeyState, KeyType, Keys};

/// One part's encoder.
#[derive(Clone, Copy)]
pub(crate) struct PartEncoder<'a> {
    pub(crate) index: usize,
    pub(crate) part: &'a KeyPart,
    pub(crate) spelling: &'a Spelling,
}

impl PartEncoder<'_> {
    /// Fills `keys`, which must be clear.
    pub(crate) fn encode(self, array: &dyn Array, keys: &mut Keys) {
        match (self.part.key_type, array.data_type()) {
            (KeyType::Int, DataType::Int64) => integers::<Int64Type>(array, keys),
            (KeyType::Int, DataType::Int32) => integers::<Int32Type>(array, keys),
            (KeyType::Int, DataType::UInt32) => integers::<UInt32Type>(array, keys),
            (KeyType::Int, DataType::Int16) => integers::<Int16Type>(array, keys),
            (KeyType::Date, DataType::Date32) => primitives::<Date32Type, _>(array, keys, |days| {
                i64::from(days).max(-INFINITE_DAYS).to_le_bytes()
            }),
            (KeyType::Timestamp, DataType::Timestamp(unit, zone))
                if zone.is_some() == self.part.zoned =>
            {
                match unit {
                    TimeUnit::Second => timestamps::<TimestampSecondType, 1>(array, keys),
                    TimeUnit::Millisecond => {
                        timestamps::<TimestampMillisecondType, 1_000>(array, keys)
                    }
                    TimeUnit::Microsecond => {
                        timestamps::<TimestampMicrosecondType, 1_000_000>(array, keys)
                    }
                    TimeUnit::Nanosecond => {
                        timestamps::<TimestampNanosecondType, 1_000_000_000>(array, keys)
                    }
                }
            }
            (KeyType::Uuid, DataType::FixedSizeBinary(16)) if array.null_count() == 0 => {
                let uuids = array.as_fixed_size_binary().value_data();
                keys.bytes.extend_from_slice(&uuids[..16 * array.len()]);
                keys.set_fixed(16, array.len());
            }
            (_, DataType::Utf8) => self.encode_strings(array.as_string::<i32>(), keys),
            (_, DataType::LargeUtf8) => self.encode_strings(array.as_string::<i64>(), keys),
            (_, DataType::Utf8View) => self.encode_texts(array.as_string_view(), keys),
            _ => {
                let cells = Cells::new(array);
                (0..array.len()).for_each(|row| self.push(cells.get(row), keys));
            }
        }
    }

    #[inline(never)]
    fn push(self, value: Scalar<'_>, keys: &mut Keys) {
        let state = write_part(self.part, value, self.spelling, &mut keys.bytes);
        let state = state.unwrap_or_else(|misread| {
            keys.faults.push(KeyFault { part: self.index, value: misread.at(keys.len(), value) });
            KeyState::Unreadable
        });
        keys.end_row(state);
    }

    /// Text that needs no cleaning is copied in one piece.
    fn encode_strings<O: OffsetSizeTrait>(self, array: &GenericStringArray<O>, keys: &mut Keys) {
        if !self.part.key_type.is_text() || array.null_count() > 0 || array.is_empty() {
            return self.encode_texts(array, keys);
        }
        let (offsets, data) = (array.value_offsets(), array.value_data());
        let start = offsets[0].as_usize();
        let bytes = &data[start..offsets[array.len()].as_usize()];
        let width = offsets[1] - offsets[0];
        // Folds with no early exit become vector instructions.
        let lengths = offsets.iter().zip(&offsets[1..]).map(|(&start, &end)| end - start);
        let (is_filled, is_fixed) = lengths.fold((true, true), |(is_filled, is_fixed), length| {
            (is_filled & (length != O::usize_as(0)), is_fixed & (length == width))
        });
        // As signed numbers, bytes beyond ASCII are the lowest.
        let lowest = bytes.iter().fold(i8::MAX, |lowest, &byte| lowest.min(byte as i8));
        let are_ends_clean = || {
            let text = |pair: &[O]| &data[pair[0].as_usize()..pair[1].as_usize()];
            offsets.windows(2).map(text).all(has_clean_ends)
        };
        if !(is_filled && (lowest > b' ' as i8 || lowest >= 0 && are_ends_clean())) {
            return self.encode_texts(array, keys);
        }
        keys.bytes.extend_from_slice(bytes);
        if self.part.nocase {
            keys.bytes.make_ascii_lowercase();
        }
        if is_fixed {
            keys.set_fixed(width.as_usize(), array.len());
        } else {
            keys.set_ends(offsets[1..].iter().map(|end| end.as_usize() - start));
        }
    }

    fn encode_texts<'a>(self, array: impl StringArrayType<'a>, keys: &mut Keys) {
        match self.part.key_type {
            KeyType::Int => self
                .encode_fixed(array, keys, |text| parse_plain_integer(text).map(i64::to_le_bytes)),
            KeyType::Date if !self.spelling.has_date_format() => {
                self.encode_fixed(array, keys, |text| parse_plain_date(text).map(i64::to_le_bytes));
            }
            KeyType::Timestamp if !self.spelling.has_date_format() => {
                self.encode_fixed(array, keys, |text| {
                    let moment = parse_plain_timestamp(text)?;
                    (moment.is_zoned() == self.part.zoned).then(|| timestamp_bytes(moment))
                });
            }
            KeyType::Cidr => {
                self.encode_fixed(array, keys, |text| parse_plain_ipv4(text).map(|_| [4]));
            }
            KeyType::Ip => {
                self.encode_fixed(array, keys, |text| parse_plain_ipv4(text).map(u32::to_be_bytes))
            }
            KeyType::Text | KeyType::Prefix if !self.part.nocase => {
                self.encode_quickly(array, keys, |text| is_clean(text).then_some(text))
            }
            _ => self.encode_quickly(array, keys, |_| None::<&[u8]>),
        }
    }

    /// As [`Self::encode_quickly`]. Until `quick` first fails, each key goes straight to its place.
    #[inline(always)]
    fn encode_fixed<'a, const WIDTH: usize>(
        self,
        array: impl StringArrayType<'a>,
        keys: &mut Keys,
        quick: impl Fn(&'a [u8]) -> Option<[u8; WIDTH]>,
    ) {
        keys.bytes.resize(WIDTH * array.len(), 0);
        let mut done = 0;
        for (room, text) in keys.bytes.as_chunks_mut().0.iter_mut().zip(array.iter()) {
            let Some(key) = text.and_then(|text| quick(text.as_bytes())) else { break };
            (*room, done) = (key, done + 1);
        }
        keys.bytes.truncate(WIDTH * done);
        keys.set_fixed(if done == 0 { 0 } else { WIDTH }, done);
        self.encode_quickly(array, keys, quick);
    }

    /// Adds the rows that `keys` lacks, trying `quick` on each before the general rules.
    fn encode_quickly<'a, K: AsRef<[u8]>>(
        self,
        array: impl StringArrayType<'a>,
        keys: &mut Keys,
        quick: impl Fn(&'a [u8]) -> Option<K>,
    ) {
        for text in array.iter().skip(keys.len()) {
            match text {
                Some(text) if let Some(key) = quick(text.as_bytes()) => keys.push(key.as_ref()),
                Some(text) => self.push(Scalar::Text(text), keys),
                None => keys.end_row(KeyState::Null),
            }
        }
    }
}

fn integers<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array, keys: &mut Keys) {
    primitives::<T, _>(array, keys, |value| value.into().to_le_bytes());
}

/// A constant unit turns each division into a multiplication.
fn timestamps<T: ArrowTimestampType, const PER_SECOND: i64>(array: &dyn Array, keys: &mut Keys) {
    primitives::<T, _>(array, keys, |ticks| {
        timestamp_bytes(Moment::from_ticks(ticks, PER_SECOND, Zone::Naive))
    });
}

fn primitives<T: ArrowPrimitiveType, const WIDTH: usize>(
    array: &dyn Array,
    keys: &mut Keys,
    key_of: impl Fn(T::Native) -> [u8; WIDTH],
) {
    let array = array.as_primitive::<T>();
    if array.null_count() > 0 {
        return array.iter().for_each(|value| match value {
            Some(value) => keys.push(&key_of(value)),
            None => keys.end_row(KeyState::Null),
        });
    }
    keys.bytes.resize(WIDTH * array.len(), 0);
    for (key, &value) in keys.bytes.as_chunks_mut().0.iter_mut().zip(array.values()) {
        *key = key_of(value);
    }
    keys.set_fixed(WIDTH, array.len());
}
