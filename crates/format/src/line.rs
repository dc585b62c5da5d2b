//! The index: a minimal perfect hash in each cache line, for the keys of one small range of hashes.
//!
//! The keys fall into buckets of about three. A bucket's *pilot* sends each of its keys to an entry of
//! its own: the high byte chooses a hash function, and the low byte rotates its results.

use crate::checksum::{bytes_at, u48, u48_at};

/// The size of a line.
pub const LINE_BYTES: usize = 64;
/// The mean. More than [`MAX_PLACED`] keys in a line are then five standard deviations away.
pub const KEYS_PER_LINE: u64 = 82;
/// The most keys that a line can hold out of reach of its pilots.
pub const MAX_CROWDED: usize = (1 << 24) - 1;

const BUCKETS: usize = 25;
const PLACED_AT: usize = 6;
const PILOTS_AT: usize = 10;
/// The free entries are the bits of one integer.
const MAX_PLACED: usize = u128::BITS as usize;
/// The pilot of a bucket whose keys could not be placed. They follow the others, in order.
const CROWDED: u16 = u16::MAX;

#[inline(always)]
fn bucket_of(hash: u64) -> usize {
    ((hash as u32 as u64 * BUCKETS as u64) >> 32) as usize
}

#[inline(always)]
fn unrotated(hash: u64, function: u8, placed: usize) -> usize {
    let mixed = (hash ^ u64::from(function).wrapping_mul(0x9e37_79b9_7f4a_7c15))
        .wrapping_mul(0xd6e8_feb8_6659_fd93);
    (((mixed >> 32) * placed as u64) >> 32) as usize
}

#[inline(always)]
fn entry_of(hash: u64, pilot: u16, placed: usize) -> usize {
    let entry = unrotated(hash, (pilot >> 8) as u8, placed) + usize::from(pilot as u8);
    entry.min(entry.wrapping_sub(placed))
}

/// One line, not yet checked.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Line<'a>(pub(crate) &'a [u8; LINE_BYTES]);

impl Line<'_> {
    /// The offset of its first entry.
    #[inline(always)]
    pub(crate) fn offset(self) -> usize {
        u48_at(self.0, 0)
    }

    /// The entries that pilots lead to.
    #[inline(always)]
    pub(crate) fn placed(self) -> usize {
        self.0[PLACED_AT].into()
    }

    /// The entries after those.
    #[inline(always)]
    pub(crate) fn crowded(self) -> usize {
        (u32::from_le_bytes(bytes_at(self.0, PLACED_AT)) >> 8) as usize
    }

    /// The one placed entry that may have a hash.
    #[inline(always)]
    pub(crate) fn entry_of(self, hash: u64) -> usize {
        let pilot = u16::from_le_bytes(bytes_at(self.0, PILOTS_AT + 2 * bucket_of(hash)));
        entry_of(hash, pilot, self.placed())
    }
}

/// Some bits twice over, so that any rotation of them is read with two shifts.
struct Ring([u64; 4]);

impl Ring {
    #[inline(always)]
    fn new(bits: u128, count: usize) -> Self {
        let (low, high) = (bits | bits.unbounded_shl(count as u32), bits >> (MAX_PLACED - count));
        Self([low as u64, (low >> 64) as u64, high as u64, (high >> 64) as u64])
    }

    #[inline(always)]
    fn from(&self, bit: usize) -> u128 {
        let joined = |low: u64, high: u64| u128::from(high) << 64 | u128::from(low);
        let word = |at: usize| (joined(self.0[at], self.0[at + 1]) >> (bit % 64)) as u64;
        joined(word(bit / 64 % 2), word(bit / 64 % 2 + 1))
    }
}

/// Finds the pilots of one line after another.
#[derive(Debug, Default)]
pub struct Placer {
    /// The hashes of each bucket's keys.
    buckets: [Vec<u64>; BUCKETS],
    pilots: [u16; BUCKETS],
    placed: usize,
    entries: Vec<u32>,
}

impl Placer {
    /// Gives the number of the key for each entry. The keys are in order of hash, then of bytes.
    pub fn place(&mut self, hashes: &[u64]) -> &[u32] {
        self.buckets.iter_mut().for_each(Vec::clear);
        hashes.iter().for_each(|&hash| self.buckets[bucket_of(hash)].push(hash));
        // The largest go first, while there is most room. The sort is of unique numbers.
        let mut turns: [u64; BUCKETS] =
            std::array::from_fn(|at| !(self.buckets[at].len() as u64) << 8 | at as u64);
        turns.sort_unstable();
        let turns = turns.map(|turn| turn as u8 as usize);
        (self.pilots, self.placed) = ([0; BUCKETS], hashes.len());
        while let Err(bucket) = self.find_pilots(&turns) {
            self.pilots[bucket] = CROWDED;
            self.placed -= self.buckets[bucket].len();
        }
        self.entries.clear();
        self.entries.resize(self.placed, 0);
        for (key, &hash) in (0..).zip(hashes) {
            match self.pilots[bucket_of(hash)] {
                CROWDED => self.entries.push(key),
                pilot => self.entries[entry_of(hash, pilot, self.placed)] = key,
            }
        }
        &self.entries
    }

    /// Fails with a bucket that has no pilot.
    fn find_pilots(&mut self, turns: &[usize]) -> Result<(), usize> {
        let placed = self.placed;
        let all = u128::MAX.unbounded_shr(MAX_PLACED.saturating_sub(placed) as u32);
        let mut free = all;
        for &bucket in turns {
            let hashes = &self.buckets[bucket];
            if self.pilots[bucket] == CROWDED || hashes.is_empty() {
                continue;
            } else if placed > MAX_PLACED {
                return Err(bucket);
            }
            // All rotations are tried at once: one bit for each under which every key lands free.
            let ring = Ring::new(free, placed);
            let try_function = |function: u8| {
                let entries = hashes.iter().map(|&hash| unrotated(hash, function, placed));
                let rotations = entries.clone().fold(all, |so_far, it| so_far & ring.from(it));
                let take =
                    |taken: u128, it: usize| (taken >> it & 1 == 0).then_some(taken | 1 << it);
                let taken = (rotations != 0).then(|| { entries }.try_fold(0, take))??;
                Some((function, rotations.trailing_zeros() as usize, taken))
            };
            let (function, rotation, taken) = (0..u8::MAX).find_map(try_function).ok_or(bucket)?;
            free &= !(taken << rotation | taken.unbounded_shr((placed - rotation) as u32));
            self.pilots[bucket] = u16::from_le_bytes([rotation as u8, function]);
        }
        Ok(())
    }

    /// The line, not yet sealed, whose entries begin at `offset`. `None` if too many are crowded.
    pub fn line(&self, offset: u64) -> Option<[u8; LINE_BYTES]> {
        let crowded =
            Some(self.entries.len() - self.placed).filter(|&count| count <= MAX_CROWDED)?;
        let mut line = [0; LINE_BYTES];
        line[..PLACED_AT].copy_from_slice(&u48(offset));
        let counts = self.placed as u32 | (crowded as u32) << 8;
        line[PLACED_AT..PILOTS_AT].copy_from_slice(&counts.to_le_bytes());
        line[PILOTS_AT..][..2 * BUCKETS]
            .copy_from_slice(self.pilots.map(u16::to_le_bytes).as_flattened());
        Some(line)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash_key;

    #[test]
    fn every_key_gets_an_entry_of_its_own_and_few_are_crowded() {
        let (mut placer, mut crowded) = (Placer::default(), 0);
        for round in 0..3000_u64 {
            let hash = |key: u64| hash_key(&(round << 32 | key).to_le_bytes());
            let hashes: Vec<_> = (0..round % 140).map(hash).collect();
            let entries = placer.place(&hashes).to_vec();
            let bytes = placer.line(0).unwrap();
            let line = Line(&bytes);
            assert_eq!(line.placed() + line.crowded(), hashes.len());
            for (entry, &key) in entries[..line.placed()].iter().enumerate() {
                assert_eq!(line.entry_of(hashes[key as usize]), entry);
            }
            let mut keys = entries.clone();
            keys.sort_unstable();
            assert!(keys.into_iter().eq(0..hashes.len() as u32));
            crowded += if hashes.len() <= 100 { line.crowded() } else { 0 };
        }
        assert!(crowded < 100, "{crowded} of 110,000 keys were crowded");
    }
}
