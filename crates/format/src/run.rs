//! The adjacent slots of one key.

use std::ops::Range;

use fileset_keys::Point;

use crate::checksum::{Damage, bytes_at, seal, start, u48, u48_at};
use crate::row::{Row, Storage, write_heap_value};
use crate::tree;
use crate::vector::crc32c_each;

/// The size of the header that leads to a key's several slots.
pub const HEADER_BYTES: usize = 24;

/// Appends a header, not yet sealed, for `count` slots from `at`.
pub fn write_header(out: &mut Vec<u8>, hash: u64, at: u64, count: u64) {
    out.extend_from_slice(&hash.to_le_bytes());
    out.extend_from_slice([u48(at), u48(count)].as_flattened());
    out.extend_from_slice(&[0; 4]);
}

/// All the slots that one partition has for a key. None of them has been checked.
#[derive(Debug, Clone, Copy)]
pub struct Run<'a> {
    /// Where they are.
    pub storage: &'a Storage,
    /// The offset of the first.
    pub at: usize,
    /// Their number.
    pub count: usize,
}

impl<'a> Run<'a> {
    /// The hash and the run of the header at `at`, if its checksum holds.
    #[inline(always)]
    pub fn of_header(storage: &'a Storage, at: usize) -> Option<(u64, Self)> {
        Some(Self::of_checked_header(storage, storage.sealed(at, HEADER_BYTES)?))
    }

    #[inline(always)]
    pub(crate) fn of_checked_header(storage: &'a Storage, header: &[u8]) -> (u64, Self) {
        let run = Self { storage, at: u48_at(header, 8), count: u48_at(header, 14) };
        (u64::from_le_bytes(bytes_at(header, 0)), run)
    }

    /// The offset of one of the slots.
    #[inline(always)]
    pub fn offset(&self, index: usize) -> usize {
        self.at.wrapping_add(index.wrapping_mul(self.storage.layout.slot_bytes))
    }

    /// The size of the slots.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.count.wrapping_mul(self.storage.layout.slot_bytes)
    }

    /// Checks and returns one of the slots.
    #[inline(always)]
    pub fn row(&self, index: usize) -> Result<Row<'a>, Damage> {
        self.storage.slot(self.offset(index))
    }

    /// Every slot, each checked as it is reached.
    #[inline]
    pub fn rows(self) -> impl Iterator<Item = Result<Row<'a>, Damage>> {
        (0..self.count).map(move |index| self.row(index))
    }

    /// The last of a few slots that seems to start at or before a point. Nothing is checked.
    #[inline(always)]
    pub fn guess(&self, point: Point) -> usize {
        let (mut found, layout) = (0, &*self.storage.layout);
        for step in [4, 2, 1] {
            let next = (found + step).min(self.count.saturating_sub(1));
            let slot = self
                .storage
                .bytes
                .get(self.offset(next)..)
                .filter(|it| it.len() >= layout.slot_bytes);
            let is_reached = slot.is_some_and(|slot| layout.from(slot) <= point);
            found = std::hint::select_unpredictable(is_reached, next, found);
        }
        found
    }

    /// Where the tree over the slots' intervals begins, if they are many enough to have one.
    #[inline(always)]
    pub fn tree_offset(&self) -> usize {
        self.offset(self.count).wrapping_add(tree::NODE_BYTES - 1) & !(tree::NODE_BYTES - 1)
    }

    /// Copies the slots and their values in the heap to the end of `out`, sealed with a salt of
    /// zero, and returns the offset of the first. The tree is left behind.
    pub fn copy(&self, out: &mut Vec<u8>) -> Result<usize, Damage> {
        let (layout, at) = (&*self.storage.layout, out.len());
        if self.bytes() > self.storage.bytes.len() {
            return Err(self.storage.damage("a row", self.at));
        }
        out.resize(at + self.bytes(), 0);
        for (index, row) in self.rows().enumerate() {
            let (row, slot_at) = (row?, at + index * layout.slot_bytes);
            // Only now, since checking a slot may be what brings it in.
            out[slot_at..][..layout.slot_bytes].copy_from_slice(&row.bytes[..layout.slot_bytes]);
            for &field in &layout.varying_texts {
                if let (place, true) = layout.fields[field].text.place(row.bytes) {
                    let offset = out.len() as u64;
                    write_heap_value(out, row.text(field)?, offset);
                    out[slot_at + place.start..][..6].copy_from_slice(&u48(offset));
                }
            }
            seal(&mut out[slot_at..][..layout.slot_bytes], slot_at as u64);
        }
        Ok(at)
    }
}

/// The slots that answer a lookup. The first has been checked.
#[derive(Debug, Clone, Copy)]
pub struct Matches<'a> {
    /// The first, or a stand-in if there are none.
    pub first: Row<'a>,
    /// Their number, which is zero for a miss.
    pub count: usize,
}

impl<'a> Matches<'a> {
    /// These slots, as a run.
    #[inline(always)]
    pub fn run(&self) -> Run<'a> {
        let (storage, at) = self.first.place();
        Run { storage, at, count: self.count }
    }

    /// Asks for the slots.
    #[inline]
    pub fn prefetch(&self) {
        let run = self.run();
        run.storage.prefetch(run.at, run.bytes());
    }

    /// Appends some of its slots to `rows`, as [`Self::rows`] would give them.
    #[inline]
    pub fn append_rows(
        &self,
        slots: Range<usize>,
        point: Option<Point>,
        rows: &mut Vec<Row<'a>>,
    ) -> Result<(), Damage> {
        if self.count == 1 {
            rows.push(self.first);
            return Ok(());
        }
        let (run, before) = (self.run(), rows.len());
        let (storage, slot_bytes) = (run.storage, run.storage.layout.slot_bytes);
        let rest = |slot: usize| &storage.bytes[run.offset(slot).min(storage.bytes.len())..];
        let mut remainders = [0; 32];
        for first in slots.clone().step_by(remainders.len()) {
            let count = remainders.len().min(slots.end - first);
            let sealed = |at| {
                (start(storage.salt.wrapping_add(run.offset(first + at) as u64)), rest(first + at))
            };
            crc32c_each(count, slot_bytes / 8, sealed, &mut remainders);
            if remainders[..count].iter().fold(0, |any, remainder| any | remainder) != 0 {
                (first..first + count).try_for_each(|slot| run.row(slot).map(drop))?;
            }
        }
        rows.extend(slots.map(|slot| Row { bytes: rest(slot), storage }));
        if let Some(point) = point {
            rows.extract_if(before.., |row| !row.covers(point)).for_each(drop);
        }
        Ok(())
    }

    /// The rows, in source order. Where ranges overlap, only those that cover the point.
    #[inline]
    pub fn rows(self, point: Option<Point>) -> impl Iterator<Item = Result<Row<'a>, Damage>> {
        let run = self.run();
        let later = (1..self.count)
            .map(move |index| run.row(index))
            .filter(move |row| point.zip(row.ok()).is_none_or(|(at, row)| row.covers(at)));
        (self.count > 0).then_some(Ok(self.first)).into_iter().chain(later)
    }
}

impl<'a> AsRef<Row<'a>> for Matches<'a> {
    #[inline(always)]
    fn as_ref(&self) -> &Row<'a> {
        &self.first
    }
}
