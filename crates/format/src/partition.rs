//! A partition: the index and the filter of one range of hashes, and then its rows.

use std::ops::RangeInclusive;

use rkyv::{Archive, Deserialize, Serialize};

use crate::checksum::{Damage, Digest, hash_key};
use crate::filter::{self, BLOCK_BYTES, BLOCKS_PER_LINE};
use crate::guide::Guide;
use crate::line::{LINE_BYTES, Line};
use crate::manifest::Shape;
use crate::row::Storage;
use crate::run::{HEADER_BYTES, Run};
use crate::vector::prefetch;

/// The partition, of `1 << bits`, that holds a hash.
#[inline]
pub fn partition_of(hash: u64, bits: u32) -> usize {
    (hash >> 32 >> (32 - bits)) as usize
}

/// The hashes that a partition, of `1 << bits`, holds.
pub fn hash_range(partition: usize, bits: u32) -> RangeInclusive<u64> {
    let first = (partition as u64) << 32 << (32 - bits);
    first..=first | u64::MAX >> bits
}

/// The line, of so many, for a hash whose top `bits` have chosen the partition.
#[inline(always)]
pub fn line_of(hash: u64, bits: u32, lines: usize) -> usize {
    ((u128::from(hash << bits) * lines as u128) >> 64) as usize
}

/// What the manifest says of a partition.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub struct PartitionInfo {
    /// Tells this file from other attempts at the same partition.
    pub token: u64,
    /// Added to every offset to make its seal.
    pub salt: u64,
    /// The size of the file.
    pub bytes: u64,
    /// The lines of the index.
    pub lines: u64,
    /// The number of keys, tombstones included.
    pub keys: u64,
    /// The number of rows, tombstones and copies left out.
    pub rows: u64,
    /// Of all its bytes.
    pub digest: u64,
    /// About where the rows of each line lie.
    pub guide: Guide,
}

impl PartitionInfo {
    /// The size of the index and the filter.
    pub fn index_bytes(&self) -> u64 {
        self.lines * (LINE_BYTES + BLOCKS_PER_LINE * BLOCK_BYTES) as u64
    }

    /// Whether the sizes are ones that a partition can have, so that sums of them do not overflow.
    pub(crate) fn is_plausible(&self) -> bool {
        [self.bytes, self.lines, self.keys, self.rows].iter().all(|&size| size < 1 << 48)
            && (1..=self.bytes).contains(&self.index_bytes())
    }
}

/// A partition's bytes, and how they are read.
///
/// An *entry* is what the index leads to: a key's one slot, or the header of its run.
#[derive(Debug, Clone)]
pub struct Partition {
    storage: Storage,
    lines: usize,
    index_bytes: usize,
    /// Of all that follows the index, but for padding.
    rows_bytes: usize,
    entry_bytes: usize,
    bits: u32,
    has_headers: bool,
}

impl Partition {
    /// `bits` of the hash have chosen it. The storage must have the size that `info` gives.
    pub fn new(storage: Storage, info: &PartitionInfo, bits: u32, shape: Shape) -> Self {
        let has_headers = shape != Shape::Single;
        let entry_bytes = if has_headers { HEADER_BYTES } else { storage.layout.slot_bytes };
        let (lines, index_bytes) = (info.lines as usize, info.index_bytes() as usize);
        let rows_bytes = (info.guide.end() as usize).saturating_sub(index_bytes);
        Self { storage, lines, index_bytes, rows_bytes, entry_bytes, bits, has_headers }
    }

    /// Its bytes and their layout.
    #[inline(always)]
    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// The size of an entry.
    #[inline(always)]
    pub fn entry_bytes(&self) -> usize {
        self.entry_bytes
    }

    /// The offset of a hash's line.
    #[inline(always)]
    pub fn line_offset(&self, hash: u64) -> usize {
        line_of(hash, self.bits, self.lines) * LINE_BYTES
    }

    /// Asks for bytes on either side of where a hash's entry should be. They are seldom the entry's own,
    /// but the processor then looks its page up while it still waits for the line.
    #[inline(always)]
    pub fn prefetch_near(&self, hash: u64) {
        /// Half of what one cache line of a page table covers.
        const SIDE_BYTES: usize = 16 << 10;
        let guess = self.index_bytes + line_of(hash, self.bits, self.rows_bytes);
        prefetch(&self.storage.bytes, self.line_offset(hash));
        prefetch(&self.storage.bytes, guess.saturating_sub(SIDE_BYTES));
        prefetch(&self.storage.bytes, guess + SIDE_BYTES);
    }

    #[inline(always)]
    fn line(&self, offset: usize) -> Line<'_> {
        Line(self.storage.bytes[offset..].first_chunk().expect("the file holds its index"))
    }

    #[inline(always)]
    fn checked_line(&self, offset: usize) -> Result<Line<'_>, Damage> {
        self.storage.checked("the index", offset, LINE_BYTES).map(|_| self.line(offset))
    }

    /// The offset of a hash's block of the filter.
    #[inline(always)]
    pub fn filter_offset(&self, hash: u64) -> usize {
        self.lines * LINE_BYTES
            + line_of(hash, self.bits, self.lines * BLOCKS_PER_LINE) * BLOCK_BYTES
    }

    /// Whether the filter shows that no key has this hash. A damaged block shows nothing.
    #[inline(always)]
    pub fn surely_lacks(&self, hash: u64) -> bool {
        let block = self.storage.sealed(self.filter_offset(hash), BLOCK_BYTES);
        block.and_then(<[u8]>::first_chunk).is_some_and(|block| !filter::may_have(block, hash))
    }

    /// The offset of the entry that the index, unchecked, gives for a hash. If that entry is sound
    /// and has the key, it proves itself.
    #[inline(always)]
    pub fn locate(&self, hash: u64) -> usize {
        self.locate_by(self.line_offset(hash), hash)
    }

    /// [`Self::locate`], given the offset of the hash's line.
    #[inline(always)]
    pub fn locate_by(&self, line_offset: usize, hash: u64) -> usize {
        let line = self.line(line_offset);
        let at = line.offset().wrapping_add(line.entry_of(hash).wrapping_mul(self.entry_bytes));
        // A line of zeros leads to the first line, which would pass for a slot of its size.
        at.max(self.index_bytes)
    }

    /// Whether a hash's key can be nowhere but where [`Self::locate`] has said. A line that has
    /// arrived or been mended since may have said otherwise.
    #[inline(always)]
    pub fn is_located_surely(&self, hash: u64) -> bool {
        let offset = self.line_offset(hash);
        self.storage.sealed(offset, LINE_BYTES).is_some()
            && self.line(offset).crowded() == 0
            && self.storage.is_steady()
    }

    /// The hash and the slots of the entry at `at`.
    fn entry(&self, at: usize) -> Result<(u64, Run<'_>), Damage> {
        if self.has_headers {
            let header = self.storage.checked("a key", at, HEADER_BYTES)?;
            return Ok(Run::of_checked_header(&self.storage, header));
        }
        Ok((hash_key(self.storage.slot(at)?.key()?), Run { storage: &self.storage, at, count: 1 }))
    }

    /// A key's slots, with every step checked.
    pub fn find(&self, key: &[u8], hash: u64) -> Result<Option<Run<'_>>, Damage> {
        let line = self.checked_line(self.line_offset(hash))?;
        let compare = |entry: usize| {
            let (own, run) = self.entry(line.offset() + entry * self.entry_bytes)?;
            let by_key = if own == hash { run.row(0)?.key()?.cmp(key) } else { own.cmp(&hash) };
            Ok((by_key, run))
        };
        if line.entry_of(hash) < line.placed()
            && let (order, run) = compare(line.entry_of(hash))?
            && order.is_eq()
        {
            return Ok(Some(run));
        }
        let mut left = line.placed()..line.placed() + line.crowded();
        while !left.is_empty() {
            let middle = left.start.midpoint(left.end);
            match compare(middle)? {
                (order, run) if order.is_eq() => return Ok(Some(run)),
                (order, _) if order.is_lt() => left.start = middle + 1,
                _ => left.end = middle,
            }
        }
        Ok(None)
    }

    /// The offsets of the lines for these hashes, all of this partition.
    pub fn line_offsets(
        &self,
        hashes: &RangeInclusive<u64>,
    ) -> impl Iterator<Item = usize> + use<> {
        (self.line_offset(*hashes.start())..=self.line_offset(*hashes.end())).step_by(LINE_BYTES)
    }

    /// The slots of each key in the line at `offset`.
    pub fn runs(
        &self,
        offset: usize,
    ) -> Result<impl Iterator<Item = Result<Run<'_>, Damage>>, Damage> {
        let line = self.checked_line(offset)?;
        let entries = 0..line.placed() + line.crowded();
        Ok(entries.map(move |entry| match line.offset() + entry * self.entry_bytes {
            at if self.has_headers => self.entry(at).map(|(_, run)| run),
            at => Ok(Run { storage: &self.storage, at, count: 1 }),
        }))
    }

    /// Checks every byte.
    pub fn verify(&self, info: &PartitionInfo) -> Result<(), Damage> {
        let ((index, rows), mut digest) =
            (self.storage.bytes.split_at(info.index_bytes() as usize), Digest::default());
        digest.add(rows);
        if digest.finish(index) == info.digest {
            return Ok(());
        }
        // Only to say where, if a smaller checksum can.
        for offset in (0..self.lines * LINE_BYTES).step_by(LINE_BYTES) {
            self.runs(offset)?.try_for_each(|run| run?.rows().try_for_each(|row| row.map(drop)))?;
        }
        Err(self.storage.damage("the whole", 0))
    }
}
