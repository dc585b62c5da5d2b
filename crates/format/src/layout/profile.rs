//! What the rows of a layer hold, from which the place of each field follows.

use rkyv::{Archive, Deserialize, Serialize};

use super::{COLUMNS, Layout, RANK};

/// The states that a flag takes, as bits.
pub(crate) const UNSET: u8 = 1;
pub(crate) const SET: u8 = 2;
pub(crate) const EITHER: u8 = UNSET | SET;

/// The values that one field takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub(crate) struct Extremes {
    pub(crate) nulls: u8,
    pub(crate) sames: u8,
    pub(crate) least: i128,
    pub(crate) greatest: i128,
    pub(crate) shortest: u32,
    pub(crate) longest: u32,
}

impl Extremes {
    /// Of a field that holds nothing.
    pub(crate) const ABSENT: Self =
        Self { nulls: UNSET, sames: UNSET, least: 0, greatest: 0, shortest: 0, longest: 0 };

    /// With room for any signed integer of so many bytes.
    pub(crate) fn with_number(self, bytes: usize) -> Self {
        let least = i128::MIN >> (128 - 8 * bytes);
        Self { least, greatest: !least, ..self }
    }

    /// With room for any text.
    pub(crate) fn with_text(self) -> Self {
        Self { longest: u32::MAX, ..self }
    }

    pub(crate) fn number_bytes(&self) -> usize {
        (u128::BITS - self.greatest.abs_diff(self.least).leading_zeros()).div_ceil(8) as usize
    }

    /// The size of every text, if they have one and it is small enough for a slot.
    pub(crate) fn text_bytes(&self) -> Option<usize> {
        Some(self.longest as usize)
            .filter(|&len| self.shortest == self.longest && len <= Layout::MAX_INLINE_BYTES)
    }
}

/// The extremes of every field of a layer's rows, and the size of their slots.
#[derive(Debug, Clone, Default, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub struct Profile {
    pub(crate) fields: Vec<Extremes>,
    /// Zero for loose rows, which have no one size.
    pub(crate) slot_bytes: u32,
    pub(crate) end_bytes: u8,
    /// Whether some value may be in the heap. It is only a hint.
    pub(crate) has_heap: bool,
}

impl Profile {
    /// A place in the source's order that is after those of all the rows.
    pub fn next_order(&self) -> i128 {
        self.fields.get(RANK).map_or(0, |field| field.greatest.saturating_add(1))
    }

    /// No row has a greater number in a column that is stored as one.
    pub fn greatest(&self, column: usize) -> i128 {
        self.fields[COLUMNS + column].greatest
    }

    /// For each field, the size of its longest text.
    pub fn longest_texts(&self) -> Vec<u32> {
        self.fields.iter().map(|field| field.longest).collect()
    }

    /// Replaces room for any text by what the [`Self::longest_texts`] of each part of the rows show.
    /// The layout stays as it is.
    pub fn learn_longest_texts<'a>(&mut self, parts: impl Iterator<Item = &'a [u32]> + Clone) {
        for (at, field) in
            self.fields.iter_mut().enumerate().filter(|(_, it)| it.longest == u32::MAX)
        {
            // At zero the texts would have one size.
            field.longest =
                parts.clone().filter_map(|part| part.get(at).copied()).fold(1, u32::max);
        }
    }

    /// The size of a row before the texts that vary.
    pub(crate) fn fixed_bytes(&self) -> usize {
        let field_bytes = |field: &Extremes| {
            field.number_bytes() + field.text_bytes().unwrap_or(self.end_bytes.into())
        };
        self.flag_bytes() + self.fields.iter().map(field_bytes).sum::<usize>()
    }

    pub(crate) fn flag_bytes(&self) -> usize {
        let flags = self.fields.iter().flat_map(|field| [field.nulls, field.sames]);
        flags.filter(|&states| states == EITHER).count().div_ceil(8)
    }

    pub(crate) fn is_sound(&self, columns: usize) -> bool {
        let slot_bytes = self.slot_bytes as usize;
        self.fields.len() == COLUMNS + columns
            && matches!(self.end_bytes, 1 | 2 | 4)
            && slot_bytes.is_multiple_of(8)
            && (self.fixed_bytes() + 4..1 << 30).contains(&slot_bytes)
    }
}
