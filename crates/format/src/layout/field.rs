//! The parts of a field: two flags, a number and a text. A part that never varies takes no room.

use std::ops::Range;

use fileset_keys::Point;

use crate::checksum::bytes_at;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Flag {
    pub(crate) at: u32,
    /// Zero if the flag is not stored.
    pub(crate) mask: u8,
    pub(crate) always: bool,
}

impl Flag {
    #[inline(always)]
    pub(crate) fn is_set(self, row: &[u8]) -> bool {
        (row[self.at as usize] & self.mask != 0) | self.always
    }

    pub(crate) fn is_never_set(self) -> bool {
        self.mask == 0 && !self.always
    }

    #[inline(always)]
    pub(crate) fn write(self, row: &mut [u8], set: bool) {
        let byte = &mut row[self.at as usize];
        *byte = *byte & !self.mask | if set { self.mask } else { 0 };
    }
}

/// An integer, stored as its distance from the least.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Number {
    pub(crate) least: i128,
    pub(crate) mask: u128,
    pub(crate) at: u32,
    pub(crate) bytes: u8,
}

impl Number {
    #[inline(always)]
    pub(crate) fn read(&self, row: &[u8]) -> i128 {
        // By halves, since sixteen bytes at once would reach their registers through the stack.
        let half = |at: u32| u128::from(u64::from_le_bytes(bytes_at(row, at as usize)));
        let high = if self.bytes > 8 { half(self.at + 8) } else { 0 };
        self.least.wrapping_add_unsigned((half(self.at) | high << 64) & self.mask)
    }

    /// The low 64 bits.
    #[inline(always)]
    pub(crate) fn read_low(&self, row: &[u8]) -> u64 {
        let distance = u64::from_le_bytes(bytes_at(row, self.at as usize)) & self.mask as u64;
        distance.wrapping_add(self.least as u64)
    }

    #[inline(always)]
    pub(crate) fn distance(&self, value: i128) -> u128 {
        value.wrapping_sub(self.least) as u128 & self.mask
    }

    #[inline(always)]
    pub(crate) fn write(&self, row: &mut [u8], value: i128) {
        let (distance, room) = (self.distance(value).to_le_bytes(), &mut row[self.at as usize..]);
        // Copies of a known size need no call.
        match self.bytes {
            0 => {}
            1 => room[0] = distance[0],
            8 => room[..8].copy_from_slice(&distance[..8]),
            16 => room[..16].copy_from_slice(&distance),
            len => room[..len.into()].copy_from_slice(&distance[..len.into()]),
        }
    }
}

/// A string of bytes. One whose size varies lies between two of the row's ends.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Text {
    /// Where the ends are read.
    pub(crate) ends_at: u32,
    /// Zero for the first text that varies, and for one that does not.
    pub(crate) start_mask: u32,
    pub(crate) end_shift: u32,
    /// Zero for a text that does not vary. The bit above it says that the value is in the heap.
    pub(crate) end_mask: u32,
    pub(crate) heap_bit: u32,
    /// What the start and the end count from.
    pub(crate) start_base: u32,
    pub(crate) end_base: u32,
    /// No value is longer.
    pub(crate) longest: u32,
}

impl Text {
    pub(crate) fn varies(&self) -> bool {
        self.end_mask != 0
    }

    /// Its place in the row, and whether that holds an offset into the heap instead.
    #[inline(always)]
    pub(crate) fn place(&self, row: &[u8]) -> (Range<usize>, bool) {
        let ends = u64::from_le_bytes(bytes_at(row, self.ends_at as usize));
        let (start, end) = (ends as u32 & self.start_mask, (ends >> self.end_shift) as u32);
        let start = start as usize + self.start_base as usize;
        (start..(end & self.end_mask) as usize + self.end_base as usize, end & self.heap_bit != 0)
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Field {
    pub(crate) number: Number,
    pub(crate) text: Text,
    pub(crate) null: Flag,
    /// Whether the value is that of another field.
    pub(crate) same: Flag,
}

impl Field {
    /// Its number as a point, or `open` for a null.
    #[inline(always)]
    pub(crate) fn point(&self, row: &[u8], open: Point) -> Point {
        let point = (self.number.read(row) ^ i128::MIN) as Point;
        std::hint::select_unpredictable(self.null.is_set(row), open, point)
    }
}
