//! A Bloom filter beside the index, so that most misses need not read a slot.

/// Three words of bits, and a checksum.
pub const BLOCK_BYTES: usize = 16;
/// About ten keys share a block, and one miss in thirty gets past it.
pub const BLOCKS_PER_LINE: usize = 8;

/// Two bits in each word.
#[inline(always)]
fn bits(hash: u64) -> u128 {
    let word = |shift: u32| 1_u32 << (hash >> shift & 31) | 1 << (hash >> (shift + 5) & 31);
    u128::from(word(0)) | u128::from(word(10)) << 32 | u128::from(word(20)) << 64
}

/// Notes a hash in its block.
#[inline]
pub fn insert(block: &mut [u8; BLOCK_BYTES], hash: u64) {
    *block = (u128::from_le_bytes(*block) | bits(hash)).to_le_bytes();
}

#[inline(always)]
pub(crate) fn may_have(block: &[u8; BLOCK_BYTES], hash: u64) -> bool {
    !u128::from_le_bytes(*block) & bits(hash) == 0
}
