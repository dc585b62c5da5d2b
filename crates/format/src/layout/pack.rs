//! A row of one layout, written in another.

use std::cmp::Reverse;
use std::hint::select_unpredictable;
use std::ops::Range;

use super::{KEY, Layout, REFERENCE_BYTES, Text};
use crate::checksum::{CHECKSUM_BYTES, Damage, u48};
use crate::row::Row;

/// Short texts are copied as one block of this size, and what follows them is overwritten.
pub(crate) const BLOCK_BYTES: usize = 32;

/// Copies some of `source` to `out`, which has room for a block more. `None` if it has no such place.
#[inline(always)]
pub(crate) fn copy_text(source: &[u8], place: Range<usize>, out: &mut [u8]) -> Option<usize> {
    let len = place.end.wrapping_sub(place.start);
    match source.get(place.start..place.start + BLOCK_BYTES).filter(|_| len <= BLOCK_BYTES) {
        Some(block) => out[..BLOCK_BYTES].copy_from_slice(block),
        None if len == 8 => out[..8].copy_from_slice(source.get(place)?),
        None => out.get_mut(..len)?.copy_from_slice(source.get(place)?),
    }
    Some(len)
}

#[inline(always)]
fn copy_field(row: &Row<'_>, text: &Text, out: &mut [u8]) -> Result<usize, Damage> {
    let copied = match text.place(row.bytes) {
        (place, false) => copy_text(row.bytes, place, out),
        _ => row.text_at(text).map(|value| copy_text(value, 0..value.len(), out))?,
    };
    copied.ok_or_else(|| Damage::of("a row"))
}

impl Layout {
    /// How far apart [`Self::pack_each`] puts its slots.
    #[inline]
    pub fn packed_bytes(&self) -> usize {
        self.slot_bytes + BLOCK_BYTES
    }

    /// As [`Self::pack`] for each row, but sooner.
    pub fn pack_each<E: From<Damage>>(
        &self,
        mut rows: &[Row<'_>],
        out: &mut Vec<u8>,
        mut heap: impl FnMut(&[u8]) -> Result<u64, E>,
    ) -> Result<(), E> {
        const AT_A_TIME: usize = 48;
        while let Some(first) = rows.first() {
            let fitting = rows.iter().take(AT_A_TIME).take_while(|row| self.fits(row)).count();
            match fitting {
                0 | 1 => self.pack(first, out, &mut heap)?,
                _ => self.write::<AT_A_TIME>(&rows[..fitting], self.slot_bytes, out, |_| None)?,
            }
            out.extend_from_slice(&[0; BLOCK_BYTES]);
            rows = &rows[fitting.max(1)..];
        }
        Ok(())
    }

    /// The room for the texts that vary, and what a loose row has of them.
    #[inline(always)]
    fn room_and_texts(&self, row: &Row<'_>) -> (usize, usize) {
        let all_texts = row.layout().loose_ends(row.bytes).next_back().unwrap_or(0) as usize;
        (self.slot_bytes - CHECKSUM_BYTES - self.texts_at, all_texts - self.fixed_text_bytes)
    }

    /// Whether a loose row has nothing for the heap.
    #[inline(always)]
    fn fits(&self, row: &Row<'_>) -> bool {
        let (room, total) = self.room_and_texts(row);
        let is_short = |&field: &usize| row.inline_len(field) <= Self::MAX_INLINE_BYTES;
        total <= room
            && (total <= Self::MAX_INLINE_BYTES || self.varying_texts.iter().all(is_short))
    }

    /// Appends a slot, not yet sealed, for a loose row that the layout's census has counted. `heap`
    /// stores each value that does not fit, and returns its offset.
    #[inline]
    pub fn pack<E: From<Damage>>(
        &self,
        row: &Row<'_>,
        out: &mut Vec<u8>,
        mut heap: impl FnMut(&[u8]) -> Result<u64, E>,
    ) -> Result<(), E> {
        if self.fits(row) {
            return Ok(self.write::<1>(&[*row], self.slot_bytes, out, |_| None)?);
        }
        let (room, mut total) = self.room_and_texts(row);
        // The longest go first, and the key, which every lookup reads, only if it must.
        let mut texts: Vec<_> =
            self.varying_texts.iter().map(|&at| (at, row.inline_len(at))).collect();
        texts.sort_by_key(|&(field, len)| (field == KEY, Reverse(len)));
        let too_long = texts.iter().filter(|(_, len)| *len > Self::MAX_INLINE_BYTES);
        total -= too_long.map(|(_, len)| len - REFERENCE_BYTES).sum::<usize>();
        let mut offsets = Vec::new();
        for (field, len) in texts {
            let must_go = len > Self::MAX_INLINE_BYTES;
            if must_go || total > room && len > REFERENCE_BYTES {
                total -= if must_go { 0 } else { len - REFERENCE_BYTES };
                offsets.push((field, heap(row.text(field)?)?));
            }
        }
        assert!(total <= room, "a census leaves room for every row that it has counted");
        offsets.sort_unstable();
        let mut offsets = offsets.into_iter().peekable();
        let offset_of = |field| offsets.next_if(|(own, _)| *own == field).map(|(_, offset)| offset);
        Ok(self.write::<1>(&[*row], self.slot_bytes, out, offset_of)?)
    }

    /// Appends a row in this loose layout.
    pub(crate) fn unpack(&self, row: &Row<'_>, out: &mut Vec<u8>) -> Result<(), Damage> {
        let texts = self.varying_texts.iter().chain(&self.fixed_texts);
        let text_bytes = texts.map(|&field| row.text(field).map(<[u8]>::len));
        let len = self.texts_at + text_bytes.sum::<Result<usize, _>>()?;
        self.write::<1>(&[*row], len, out, |_| None)
    }

    /// Appends at most `MOST` rows of one layout, a field at a time. Each takes `len` bytes, with a
    /// block of zeros between it and the next.
    #[inline(always)]
    fn write<const MOST: usize>(
        &self,
        rows: &[Row<'_>],
        len: usize,
        out: &mut Vec<u8>,
        mut offset_of: impl FnMut(usize) -> Option<u64>,
    ) -> Result<(), Damage> {
        let (start, stride, source) = (out.len(), len + BLOCK_BYTES, &rows[0].layout().fields);
        out.resize(start + rows.len() * stride, 0);
        let slots = &mut out[start..];
        let placed = || rows.iter().enumerate().map(|(number, row)| (row, number * stride));
        for (from, to) in self.flagged.iter().map(|&at| (source[at], self.fields[at])) {
            for (row, slot) in placed() {
                to.null.write(&mut slots[slot..], from.null.is_set(row.bytes));
                to.same.write(&mut slots[slot..], from.same.is_set(row.bytes));
            }
        }
        // Each part is written with some bytes to spare, in the order of their places.
        for (from, to) in self.numbered.iter().map(|&at| (source[at], self.fields[at].number)) {
            for (row, slot) in placed() {
                let (room, is_null) = (slot + to.at as usize, from.null.is_set(row.bytes));
                if to.bytes <= 8 {
                    let distance = from.number.read_low(row.bytes).wrapping_sub(to.least as u64);
                    let distance = select_unpredictable(is_null, 0, distance & to.mask as u64);
                    slots[room..room + 8].copy_from_slice(&distance.to_le_bytes());
                } else {
                    let distance = to.distance(from.number.read(row.bytes));
                    let distance = select_unpredictable(is_null, 0, distance);
                    slots[room..room + 16].copy_from_slice(&distance.to_le_bytes());
                }
            }
        }
        for &at in &self.fixed_texts {
            let (text, room) = (source[at].text, self.fields[at].text.start_base as usize);
            for (row, slot) in placed() {
                copy_field(row, &text, &mut slots[slot + room..])?;
            }
        }
        let (mut ends, texts_at, end_bytes) = ([0; MOST], self.texts_at, self.end_bytes);
        for (before, &at) in self.varying_texts.iter().enumerate() {
            let (text, offset) = (source[at].text, offset_of(at));
            let heap_bit = offset.map_or(0, |_| self.fields[at].text.heap_bit);
            let end_at = self.ends_at + before * end_bytes;
            for ((row, slot), end) in placed().zip(&mut ends) {
                let room = &mut slots[slot + texts_at + *end..];
                *end += match offset.map(u48) {
                    Some(offset) => copy_text(&offset, 0..REFERENCE_BYTES, room).unwrap_or(0),
                    None => copy_field(row, &text, room)?,
                };
                let (stored, room) = ((*end as u32 | heap_bit).to_le_bytes(), slot + end_at);
                match end_bytes {
                    1 => slots[room] = stored[0],
                    2 => slots[room..room + 2].copy_from_slice(&stored[..2]),
                    _ => slots[room..room + 4].copy_from_slice(&stored),
                }
            }
        }
        for ((_, slot), end) in placed().zip(ends) {
            slots[slot + texts_at + end..][..BLOCK_BYTES].fill(0);
        }
        out.truncate(out.len() - BLOCK_BYTES);
        Ok(())
    }
}
