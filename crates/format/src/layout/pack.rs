//! A row of one layout, written in another.

use std::cmp::Reverse;
use std::hint::select_unpredictable;

use super::{KEY, Layout, REFERENCE_BYTES};
use crate::checksum::{CHECKSUM_BYTES, Damage, u48};
use crate::row::Row;

/// Short texts are copied as one block of this size, and what follows them is overwritten.
const BLOCK_BYTES: usize = 32;

/// Copies a text to `out[at..]`, which is followed by room for a block.
#[inline(always)]
fn copy_text(row: &Row<'_>, field: usize, out: &mut [u8], at: usize) -> Result<usize, Damage> {
    let (place, in_heap) = row.layout().fields[field].text.place(row.bytes);
    let len = place.end.wrapping_sub(place.start);
    if len <= BLOCK_BYTES
        && !in_heap
        && let Some(block) = row.bytes.get(place.start..place.start + BLOCK_BYTES)
    {
        out[at..at + BLOCK_BYTES].copy_from_slice(block);
        return Ok(len);
    }
    let text = row.text(field)?;
    out[at..at + text.len()].copy_from_slice(text);
    Ok(text.len())
}

impl Layout {
    /// Appends a slot, not yet sealed, for a loose row that the layout's census has counted. `heap`
    /// stores each value that does not fit, and returns its offset.
    #[inline]
    pub fn pack<E: From<Damage>>(
        &self,
        row: &Row<'_>,
        out: &mut Vec<u8>,
        mut heap: impl FnMut(&[u8]) -> Result<u64, E>,
    ) -> Result<(), E> {
        let len_of = |field: usize| row.layout().fields[field].text.place(row.bytes).0.len();
        let all_texts = row.layout().loose_ends(row.bytes).last().unwrap_or(0) as usize;
        let mut total = all_texts - self.fixed_text_bytes;
        let room = self.slot_bytes - CHECKSUM_BYTES - self.texts_at;
        let is_short = |&field: &usize| len_of(field) <= Self::MAX_INLINE_BYTES;
        if total <= room
            && (total <= Self::MAX_INLINE_BYTES || self.varying_texts.iter().all(is_short))
        {
            return Ok(self.write(row, self.slot_bytes, out, |_| None)?);
        }
        // The longest go first, and the key, which every lookup reads, only if it must.
        let mut texts: Vec<_> = self.varying_texts.iter().map(|&at| (at, len_of(at))).collect();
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
        Ok(self.write(row, self.slot_bytes, out, offset_of)?)
    }

    /// Appends a row in this loose layout.
    pub(crate) fn unpack(&self, row: &Row<'_>, out: &mut Vec<u8>) -> Result<(), Damage> {
        let texts = self.varying_texts.iter().chain(&self.fixed_texts);
        let text_bytes = texts.map(|&field| row.text(field).map(<[u8]>::len));
        let len = self.texts_at + text_bytes.sum::<Result<usize, _>>()?;
        self.write(row, len, out, |_| None)
    }

    #[inline(always)]
    fn write(
        &self,
        row: &Row<'_>,
        len: usize,
        out: &mut Vec<u8>,
        mut offset_of: impl FnMut(usize) -> Option<u64>,
    ) -> Result<(), Damage> {
        let (start, source) = (out.len(), &row.layout().fields);
        out.resize(start + len + BLOCK_BYTES, 0);
        let bytes = &mut out[start..];
        for &at in &self.flagged {
            self.fields[at].null.write(bytes, source[at].null.is_set(row.bytes));
            self.fields[at].same.write(bytes, source[at].same.is_set(row.bytes));
        }
        // Each part is written with some bytes to spare, in the order of their places.
        for &at in &self.numbered {
            let (number, is_null) = (&self.fields[at].number, source[at].null.is_set(row.bytes));
            let room = &mut bytes[number.at as usize..][..16];
            if number.bytes <= 8 {
                let distance =
                    source[at].number.read_low(row.bytes).wrapping_sub(number.least as u64);
                let distance = select_unpredictable(is_null, 0, distance & number.mask as u64);
                room[..8].copy_from_slice(&distance.to_le_bytes());
            } else {
                let distance = number.distance(source[at].number.read(row.bytes));
                room.copy_from_slice(&select_unpredictable(is_null, 0, distance).to_le_bytes());
            }
        }
        for &at in &self.fixed_texts {
            copy_text(row, at, bytes, self.fields[at].text.start_base as usize)?;
        }
        let mut end = self.texts_at;
        for (before, &at) in self.varying_texts.iter().enumerate() {
            let mut heap_bit = 0;
            if let Some(offset) = offset_of(at) {
                bytes[end..end + REFERENCE_BYTES].copy_from_slice(&u48(offset));
                (end, heap_bit) = (end + REFERENCE_BYTES, self.fields[at].text.heap_bit);
            } else {
                end += copy_text(row, at, bytes, end)?;
            }
            let stored = ((end - self.texts_at) as u32 | heap_bit).to_le_bytes();
            let room = &mut bytes[self.ends_at + before * self.end_bytes..];
            match self.end_bytes {
                1 => room[0] = stored[0],
                2 => room[..2].copy_from_slice(&stored[..2]),
                _ => room[..4].copy_from_slice(&stored),
            }
        }
        bytes[end..end + BLOCK_BYTES].fill(0);
        out.truncate(start + len);
        Ok(())
    }
}
