//! Where the fields of a row lie.
//!
//! A row is *loose* until its layer is written: every field then has room for any value. The layer's
//! [`Census`] gives it a layout of its own, in which rows are *slots* of one size.

mod census;
mod field;
mod pack;
mod profile;
mod tally;

use fileset_keys::{Point, Span};

pub use self::census::Census;
pub(crate) use self::field::{Field, Flag, Number, Text};
pub(crate) use self::pack::{BLOCK_BYTES, copy_text};
pub use self::profile::Profile;
use self::profile::SET;
pub(crate) use self::profile::{EITHER, Extremes};
use crate::checksum::bytes_at;
use crate::row::Marks;

/// The fields before the columns. This one has the key as its text, and the marks as its number.
pub(crate) const KEY: usize = 0;
/// The rank under `min` or `max` as its text, and the place in the source's order as its number.
pub(crate) const RANK: usize = 1;
/// The points for which a slot answers. Null is open.
pub(crate) const FROM: usize = 2;
pub(crate) const UNTIL: usize = 3;
/// The points that its row covers, which may be the same.
pub(crate) const FIRST: usize = 4;
pub(crate) const LAST: usize = 5;
pub(crate) const COLUMNS: usize = 6;

/// The size of the offset that stands for a value in the heap.
pub(crate) const REFERENCE_BYTES: usize = 6;

/// A point as a signed number of the same order.
#[inline(always)]
pub(crate) fn signed(point: Point) -> i128 {
    point as i128 ^ i128::MIN
}

/// The places of all fields.
#[derive(Debug)]
pub struct Layout {
    pub(crate) fields: Vec<Field>,
    pub(crate) slot_bytes: usize,
    end_bytes: usize,
    has_heap: bool,
    /// The fields that store each part.
    flagged: Vec<usize>,
    numbered: Vec<usize>,
    fixed_texts: Vec<usize>,
    fixed_text_bytes: usize,
    pub(crate) varying_texts: Vec<usize>,
    pub(crate) ends_at: usize,
    /// For each eight bytes of ends, the bits that send a value to the heap.
    heap_bits: Vec<u64>,
    /// Where the texts that vary begin.
    pub(crate) texts_at: usize,
    /// Zeros, which a gather reads in place of a row that it does not have. It reads as many of each row.
    pub(crate) blank: Vec<u8>,
}

impl Layout {
    /// A longer value always goes to the heap.
    pub(crate) const MAX_INLINE_BYTES: usize = 255;

    /// Lays out flags, numbers, texts of one size, the ends of the others, and then those.
    pub fn new(profile: &Profile) -> Self {
        let (mut flags, mut at) = (0, profile.flag_bytes() as u32);
        let mut flag = |states: u8| {
            let stored = states == EITHER;
            flags += u32::from(stored);
            match stored {
                true => Flag { at: (flags - 1) / 8, mask: 1 << ((flags - 1) % 8), always: false },
                false => Flag { always: states == SET, ..Flag::default() },
            }
        };
        let mut claim = |bytes: usize| {
            at += bytes as u32;
            if bytes == 0 { 0 } else { at - bytes as u32 }
        };
        let number = |extremes: &Extremes| {
            let bytes = extremes.number_bytes();
            let mask = u128::MAX.unbounded_shr(128 - 8 * bytes as u32);
            let number =
                Number { least: extremes.least, mask, at: claim(bytes), bytes: bytes as u8 };
            let (null, same) = (flag(extremes.nulls), flag(extremes.sames));
            Field { number, null, same, text: Text::default() }
        };
        let mut fields: Vec<_> = profile.fields.iter().map(number).collect();
        let mut varying_texts = Vec::new();
        for (number, (field, extremes)) in fields.iter_mut().zip(&profile.fields).enumerate() {
            field.text.longest = extremes.longest;
            match extremes.text_bytes() {
                Some(len) => field.text.start_base = claim(len),
                None => varying_texts.push(number),
            }
            field.text.end_base = field.text.start_base.wrapping_add(extremes.longest);
        }
        let (ends_at, end_bytes) = (at, u32::from(profile.end_bytes));
        let texts_at = ends_at + end_bytes * varying_texts.len() as u32;
        let heap_bit = 1_u32 << (8 * end_bytes - 1);
        for (&field, before) in varying_texts.iter().zip(0_u32..) {
            let text = &mut fields[field].text;
            *text = Text {
                ends_at: ends_at + end_bytes * before.saturating_sub(1),
                start_mask: if before == 0 { 0 } else { heap_bit - 1 },
                end_shift: if before == 0 { 0 } else { 8 * end_bytes },
                end_mask: heap_bit - 1,
                heap_bit,
                start_base: texts_at,
                end_base: texts_at,
                longest: text.longest,
            };
        }
        let those =
            |has: fn(&Field) -> bool| (0..fields.len()).filter(|&at| has(&fields[at])).collect();
        let high_bits = |ends: &[usize]| {
            (1..=ends.len() as u32).map(|end| 1_u64 << (8 * end_bytes * end - 1)).sum::<u64>()
        };
        Self {
            heap_bits: varying_texts.chunks(8 / end_bytes as usize).map(high_bits).collect(),
            flagged: those(|field| field.null.mask | field.same.mask != 0),
            numbered: those(|field| field.number.bytes > 0),
            fixed_texts: those(|field| !field.text.varies() && field.text.longest > 0),
            fixed_text_bytes: profile.fields.iter().filter_map(Extremes::text_bytes).sum(),
            varying_texts,
            fields,
            slot_bytes: profile.slot_bytes as usize,
            end_bytes: end_bytes as usize,
            has_heap: profile.has_heap,
            ends_at: ends_at as usize,
            texts_at: texts_at as usize,
            blank: vec![0; texts_at.max(profile.slot_bytes) as usize + 128],
        }
    }

    /// The size of a slot, checksum included.
    #[inline]
    pub fn slot_bytes(&self) -> usize {
        self.slot_bytes
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.fields.len() - COLUMNS
    }

    /// The offset and the size of the key, if every key has one size.
    #[inline]
    pub fn key_place(&self) -> Option<(usize, usize)> {
        let key = &self.fields[KEY].text;
        (!key.varies()).then_some((key.start_base as usize, key.longest as usize))
    }

    /// Whether some slot is marked.
    #[inline]
    pub fn has_marks(&self) -> bool {
        let marks = &self.fields[KEY].number;
        marks.bytes > 0 || marks.least != 0
    }

    /// Whether some value may not have fitted its slot.
    #[inline]
    pub fn has_heap(&self) -> bool {
        self.has_heap
    }

    /// Whether any value of a slot is in the heap.
    #[inline(always)]
    pub(crate) fn reaches_heap(&self, slot: &[u8]) -> bool {
        let words = (self.ends_at..).step_by(8).map(|at| u64::from_le_bytes(bytes_at(slot, at)));
        self.heap_bits.iter().zip(words).fold(0, |any, (bits, word)| any | bits & word) != 0
    }

    /// A point, or `open` for a null.
    #[inline(always)]
    pub(crate) fn point(&self, field: usize, row: &[u8], open: Point) -> Point {
        self.fields[field].point(row, open)
    }

    #[inline]
    pub(crate) fn write_point(&self, field: usize, row: &mut [u8], point: Point, open: Point) {
        let Field { number, null, .. } = &self.fields[field];
        null.write(row, point == open);
        number.write(row, if point == open { number.least } else { signed(point) });
    }

    /// Says where one of a loose row's varying texts ends.
    #[inline(always)]
    pub(crate) fn write_loose_end(&self, row: &mut [u8], text: usize, end: usize) {
        row[self.ends_at + 4 * text..][..4].copy_from_slice(&(end as u32).to_le_bytes());
    }

    /// Where each of a loose row's varying texts ends.
    #[inline(always)]
    fn loose_ends(&self, row: &[u8]) -> impl DoubleEndedIterator<Item = u32> {
        row[self.ends_at..self.texts_at].as_chunks().0.iter().map(|&end| u32::from_le_bytes(end))
    }

    /// The first point for which a slot answers.
    #[inline(always)]
    pub fn from(&self, slot: &[u8]) -> Point {
        self.point(FROM, slot, Point::MIN)
    }

    /// Says for which points a slot answers, and how.
    #[inline]
    pub fn write_interval(&self, slot: &mut [u8], interval: Span, marks: Marks) {
        self.write_point(FROM, slot, interval.first, Point::MIN);
        self.write_point(UNTIL, slot, interval.last, Point::MAX);
        self.fields[KEY].number.write(slot, marks.0.into());
    }
}
