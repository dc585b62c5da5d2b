//! Gathering of variable-size values: text, binary, categories and nested values.
#![expect(unsafe_code, reason = "text is copied into memory that was not cleared first")]

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryArray, Int32Array};
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{ArrowError, DataType};
use fileset_values::string_array;
use hashbrown::HashMap;

use super::block::Block;
use super::nested_read::{self, cast, dictionary_array};
use super::{Form, GatherError, Stored, Words, is_text};
use crate::layout::{COLUMNS, KEY, Text};
use crate::row::Row;

/// Values are copied as blocks of one size, which needs as many readable bytes.
pub(super) const MAX_BLOCK_BYTES: usize = 128;

/// For a value of each size, where its steps of 16 bytes begin. They stop at its end, as the next cache
/// line may not have been fetched. Worked out for each value, they would compile to branches.
static STEPS: [[u8; MAX_BLOCK_BYTES / 16]; MAX_BLOCK_BYTES + 1] = {
    let (mut steps, mut at) = ([[0; MAX_BLOCK_BYTES / 16]; MAX_BLOCK_BYTES + 1], 0);
    while at < steps.len() * steps[0].len() {
        let (len, step) = (at / steps[0].len(), at % steps[0].len());
        let last = len.saturating_sub(16);
        steps[len][step] = if 16 * step < last { 16 * step } else { last } as u8;
        at += 1;
    }
    steps
};

/// A column of strings, or of codes into strings.
pub(super) struct TextColumn {
    bytes: Vec<u8>,
    offsets: Vec<i32>,
    expected_rows: usize,
    categories: Option<Categories>,
}

/// For an Arrow dictionary: the strings are then the stored words, and any others that were met.
struct Categories {
    keys: Vec<i32>,
    others: HashMap<Vec<u8>, i32>,
}

/// Bytes, and where a value lies in them. `None` leaves the value to be read the slow way.
type Found<'a> = Option<(&'a [u8], usize, usize)>;

#[inline(always)]
fn inline<'a>(text: &Text, slot: &'a [u8]) -> Found<'a> {
    let (place, in_heap) = text.place(slot);
    (!in_heap).then_some((slot, place.start, place.end.wrapping_sub(place.start)))
}

#[inline(always)]
fn word(words: &Words, number: u64) -> Found<'_> {
    let &(start, len) = words.places.get(number as usize)?;
    Some((&words.bytes, start as usize, len as usize))
}

impl TextColumn {
    pub(super) fn new(data_type: &DataType, form: &Form, expected_rows: usize) -> Self {
        let mut column = Self { bytes: vec![], offsets: vec![0], expected_rows, categories: None };
        match (data_type, form) {
            (DataType::Dictionary(..), Form::Words(words)) => {
                column.bytes = words.bytes[..words.bytes.len() - MAX_BLOCK_BYTES].to_vec();
                column.offsets =
                    words.places.iter().map(|(start, len)| (start + len) as i32).collect();
                let keys = Vec::with_capacity(expected_rows);
                column.categories = Some(Categories { keys, others: HashMap::new() });
            }
            _ => column.offsets.reserve_exact(expected_rows),
        }
        column
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let keys = self.categories.as_ref().map_or(0, |categories| categories.keys.len());
        self.bytes.len() + 4 * (self.offsets.len() + keys)
    }

    pub(super) fn append<'r, R: AsRef<Row<'r>>>(
        &mut self,
        block: &Block<'_, 'r, R>,
        column: usize,
    ) -> Result<(), GatherError> {
        if self.categories.is_some() {
            return self.append_categories(block, column);
        }
        let (field, key) = (block.layout.fields[COLUMNS + column], block.layout.fields[KEY].text);
        let (text, number, longest) = (field.text, field.number, field.text.longest as usize);
        // Each case has a loop of its own. Zeros spell an empty value, unless all have one size.
        match &block.codec.columns[column].1 {
            Form::Words(words) if longest == 0 => {
                self.copy(block, column, words.longest, move |_, slot| {
                    word(words, number.read_low(slot))
                })
            }
            Form::Words(words) => {
                self.copy(block, column, words.longest.max(longest), move |at, slot| {
                    match number.read_low(slot) {
                        0 => {
                            inline(&text, slot).filter(|_| text.varies() || block.present[at] == 1)
                        }
                        number => word(words, number),
                    }
                })
            }
            Form::KeyText(from) if !field.same.is_never_set() => {
                let is_key = from.parts == 1 && !from.digits;
                self.copy(block, column, key.longest as usize, move |at, slot| {
                    inline(&key, slot)
                        .filter(|_| is_key & field.same.is_set(slot) & (block.present[at] == 1))
                })
            }
            _ if text.varies() => {
                self.copy(block, column, longest, move |_, slot| inline(&text, slot))
            }
            _ => self.copy(block, column, longest, move |at, slot| {
                Some((slot, text.start_base as usize, longest * usize::from(block.present[at])))
            }),
        }
    }

    #[inline(always)]
    fn copy<'r, R: AsRef<Row<'r>>>(
        &mut self,
        block: &Block<'_, 'r, R>,
        column: usize,
        longest: usize,
        find: impl Fn(usize, &'r [u8]) -> Found<'r> + Copy,
    ) -> Result<(), GatherError> {
        let (rows, first) = (block.slots.len(), self.offsets.len());
        self.offsets.resize(first + rows, 0);
        let mut strangers = block.strangers.iter().map(|&row| usize::from(row));
        let (mut row, mut stranger, buffer) = (0, strangers.next().unwrap_or(rows), &mut vec![]);
        while row < rows {
            let (slots, at) = (block.slots.of(row..stranger), (row, first));
            row = match longest {
                ..=16 => self.copy_blocks::<16>(slots, at, find),
                17..=32 => self.copy_blocks::<32>(slots, at, find),
                33..=48 => self.copy_blocks::<48>(slots, at, find),
                49..=64 => self.copy_blocks::<64>(slots, at, find),
                _ => self.copy_blocks::<MAX_BLOCK_BYTES>(slots, at, find),
            };
            if row < rows {
                if let Stored::Bytes(value) = block.cell(row, column, buffer)? {
                    self.bytes.extend_from_slice(value);
                }
                self.offsets[first + row] = self.bytes.len() as i32;
                stranger =
                    if row == stranger { strangers.next().unwrap_or(rows) } else { stranger };
                row += 1;
            }
        }
        if first == 1 {
            // The first block foretells the rest, with an eighth to spare.
            let foretold =
                (self.bytes.len() * self.expected_rows / rows.max(1) * 9 / 8).min(1 << 23);
            self.bytes.reserve_exact(foretold);
        }
        match i32::try_from(self.bytes.len()) {
            Ok(_) => Ok(()),
            Err(_) => Err(ArrowError::OffsetOverflowError(self.bytes.len()).into()),
        }
    }

    /// Copies values from `row` on, and returns the first row that it cannot. On its own, the loop
    /// has the registers that it needs.
    #[inline(never)]
    fn copy_blocks<'r, const BYTES: usize>(
        &mut self,
        slots: impl ExactSizeIterator<Item = &'r [u8]>,
        (row, first_offset): (usize, usize),
        find: impl Fn(usize, &'r [u8]) -> Found<'r>,
    ) -> usize {
        self.bytes.reserve(slots.len() * BYTES);
        let before = self.bytes.len();
        let (out, mut len) = (self.bytes.spare_capacity_mut(), 0);
        let offsets = &mut self.offsets[first_offset + row..][..slots.len()];
        let mut done = 0;
        for slot in slots {
            let Some((source, start, value_len)) = find(row + done, slot) else { break };
            let (Some(block), Some(room), true) = (
                source.get(start..start + BYTES),
                out.get_mut(len..len + BYTES),
                value_len <= BYTES,
            ) else {
                break;
            };
            room[..16].write_copy_of_slice(&block[..16]);
            for &at in &STEPS[value_len][1..BYTES / 16] {
                let step = usize::from(at)..usize::from(at) + 16;
                room[step.clone()].write_copy_of_slice(&block[step]);
            }
            len += value_len;
            offsets[done] = (before + len) as i32;
            done += 1;
        }
        // SAFETY: the values lie back to back in the spare room, and the steps wrote all of each.
        unsafe { self.bytes.set_len(before + len) };
        row + done
    }

    fn append_categories<'r, R: AsRef<Row<'r>>>(
        &mut self,
        block: &Block<'_, 'r, R>,
        column: usize,
    ) -> Result<(), GatherError> {
        let Some(mut categories) = self.categories.take() else { return Ok(()) };
        let Form::Words(words) = &block.codec.columns[column].1 else { return Ok(()) };
        for (at, row) in block.rows.iter().map(AsRef::as_ref).enumerate() {
            let number = row.layout().fields[COLUMNS + column].number.read_low(row.bytes);
            let key = match (1..words.places.len() as u64).contains(&number) {
                true => number as i32 - 1,
                false if let Stored::Bytes(value) = block.cell(at, column, &mut Vec::new())? => {
                    let next = self.offsets.len() as i32 - 1;
                    let key = *categories.others.entry_ref(value).or_insert(next);
                    if key == next {
                        self.bytes.extend_from_slice(value);
                        let end = i32::try_from(self.bytes.len());
                        self.offsets.push(
                            end.map_err(|_| ArrowError::OffsetOverflowError(self.bytes.len()))?,
                        );
                    }
                    key
                }
                false => 0,
            };
            categories.keys.push(key);
        }
        self.categories = Some(categories);
        Ok(())
    }

    pub(super) fn finish(
        self,
        data_type: &DataType,
        nulls: Option<NullBuffer>,
    ) -> Result<ArrayRef, GatherError> {
        if data_type.is_string() {
            let strings = string_array(self.offsets, self.bytes, nulls)?;
            return Ok(match data_type {
                DataType::Utf8 => Arc::new(strings),
                _ => cast(&strings, data_type)?,
            });
        }
        let (offsets, bytes) = (OffsetBuffer::new(self.offsets.into()), self.bytes.into());
        Ok(match (data_type, self.categories) {
            (DataType::Dictionary(key_type, value_type), Some(categories)) => {
                let values = cast(&BinaryArray::try_new(offsets, bytes, None)?, value_type)?;
                let keys = Int32Array::new(categories.keys.into(), nulls);
                dictionary_array(data_type, key_type, &keys, &values)?
            }
            _ => {
                let binary = BinaryArray::try_new(offsets, bytes, nulls)?;
                if is_text(data_type) && !matches!(data_type, DataType::Dictionary(..)) {
                    cast(&binary, data_type)?
                } else {
                    let mut values = Vec::with_capacity(binary.len());
                    values.extend(&binary);
                    nested_read::read(data_type, &values)?
                }
            }
        })
    }
}
