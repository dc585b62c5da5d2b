//! Snappy for pages of text.
//!
//! Snappy is slowest where it gains least. In random codes, little repeats but each value's length
//! and the characters next to it, so looking only there gives nearly the same size at a fraction of
//! the cost. A sample shows whether it does.

use parquet::errors::ParquetError;

use crate::block::{Block, copy};
use crate::thrift::encode_varint;

/// The whole of Snappy's window.
const SAMPLE_BYTES: usize = 64 << 10;
const PAGES_A_SAMPLE: usize = 16;
const MOST_EXTRA_PERCENT: usize = 5;
const TABLE_BITS: u32 = 14;

pub(super) struct Snappy {
    library: snap::raw::Encoder,
    output: Block,
    large_pages: usize,
    lengths_suffice: bool,
}

impl Snappy {
    pub(super) fn new() -> Self {
        let (library, output) = (snap::raw::Encoder::new(), Block::default());
        Self { library, output, large_pages: 0, lengths_suffice: false }
    }

    pub(super) fn compress(&mut self, plain: &[u8]) -> Result<&[u8], ParquetError> {
        self.output.truncate(0);
        let room = self.output.room(snap::raw::max_compress_len(plain.len()));
        let len =
            self.library.compress(plain, room).map_err(|it| ParquetError::External(it.into()))?;
        Ok(&room[..len])
    }

    /// From `start` on, `plain` holds values that each follow their length.
    pub(super) fn compress_values(
        &mut self,
        plain: &[u8],
        start: usize,
    ) -> Result<&[u8], ParquetError> {
        let Some(sample) = plain.get(..SAMPLE_BYTES) else { return self.compress(plain) };
        if self.large_pages.is_multiple_of(PAGES_A_SAMPLE) {
            let best = self.compress(sample)?.len();
            match_lengths(sample, start, &mut self.output);
            self.lengths_suffice = self.output.len() * 100 <= best * (100 + MOST_EXTRA_PERCENT);
        }
        self.large_pages += 1;
        if !self.lengths_suffice {
            return self.compress(plain);
        }
        match_lengths(plain, start, &mut self.output);
        Ok(&self.output)
    }
}

/// Tries one copy for each value, from the character before its length.
fn match_lengths(plain: &[u8], start: usize, output: &mut Block) {
    output.truncate(0);
    output.extend(&encode_varint(plain.len() as u64));
    let most_bytes = plain.len() + plain.len() / 16 + 64;
    output.fill(most_bytes, |target, end| write_matches(plain, start, target, end));
}

/// This and the functions below write at `end`, and return the new end.
fn write_matches(plain: &[u8], start: usize, target: &mut [u8], mut end: usize) -> usize {
    let word_at = |at: usize| plain.get(at..)?.first_chunk().map(|it| u64::from_le_bytes(*it));
    // Where seven bytes, and where six, were last seen. Places wrap around with the window.
    let mut tables = [[0_u16; 1 << TABLE_BITS]; 2];
    // The first value of all has no character before it.
    let first_len = || word_at(0).map_or(plain.len(), |word| word as u32 as usize);
    let (mut written, mut at) = (0, start.checked_sub(1).unwrap_or_else(|| 3 + first_len()));
    while let Some(word) = word_at(at) {
        let mut candidate = |table: usize| {
            let hash =
                (word << (8 + 8 * table)).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - TABLE_BITS);
            let seen = std::mem::replace(&mut tables[table][hash as usize], at as u16);
            let offset = usize::from((at as u16).wrapping_sub(seen));
            let earlier = word_at(at.wrapping_sub(offset)).filter(|_| offset > 0).unwrap_or(!word);
            // The greater is the longer copy, or else the nearer.
            ((word ^ earlier).trailing_zeros() as usize / 8) << 16 | (0xFFFF - offset)
        };
        let best = candidate(0).max(candidate(1));
        let (len, offset) = (best >> 16, 0xFFFF - (best & 0xFFFF));
        if len >= 4 && at > written {
            end = write_literal(plain, written..at, target, end);
            end = write_copy(len, offset, target, end);
            written = at + len;
        }
        at += 4 + (word >> 8) as u32 as usize;
    }
    if written < plain.len() {
        end = write_literal(plain, written..plain.len(), target, end);
    }
    end
}

#[inline(always)]
fn write_literal(
    plain: &[u8],
    range: std::ops::Range<usize>,
    target: &mut [u8],
    end: usize,
) -> usize {
    let count = range.len() - 1;
    let (tag, tag_bytes) = match count {
        ..60 => (count << 2, 1),
        60..256 => (count << 8 | 60 << 2, 2),
        _ => (count << 8 | 63 << 2, 5),
    };
    target[end..end + 8].copy_from_slice(&(tag as u64).to_le_bytes());
    copy(target, end + tag_bytes, plain, range)
}

/// Of four to eight bytes. Which form it takes cannot be predicted, so there is no branch on that.
#[inline(always)]
fn write_copy(len: usize, offset: usize, target: &mut [u8], end: usize) -> usize {
    let is_near = offset < 2048;
    let (near, far) = (offset >> 8 << 5 | (len - 4) << 2 | 1, (len - 1) << 2 | 2);
    let tag = offset << 8 | std::hint::select_unpredictable(is_near, near, far);
    target[end..end + 4].copy_from_slice(&(tag as u32).to_le_bytes());
    end + 3 - usize::from(is_near)
}
