//! Hashes and checksums.
//!
//! A checksum starts from a *seal*: its partition's salt plus the offset of the bytes that it
//! covers. Intact bytes in the wrong place, or from another file, therefore fail it too.

use xxhash_rust::xxh3::{Xxh3Default, xxh3_64, xxh3_64_with_seed};

use crate::vector::crc32c;

pub(crate) const CHECKSUM_BYTES: usize = 4;

/// Bytes that fail their checksum or make no sense.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("{what} is damaged")]
pub struct Damage {
    /// The kind of thing that was being read.
    pub what: &'static str,
    /// The seal of the damaged bytes, from which their file and offset follow.
    pub seal: Option<u64>,
}

impl Damage {
    #[cold]
    pub(crate) fn at(what: &'static str, seal: u64) -> Self {
        Self { what, seal: Some(seal) }
    }

    /// Damage that has no one place.
    #[cold]
    pub fn of(what: &'static str) -> Self {
        Self { what, seal: None }
    }
}

/// The hash that places a key.
#[inline]
pub fn hash_key(key: &[u8]) -> u64 {
    xxh3_64(key)
}

/// One row's share of its partition's salt.
#[inline]
pub fn hash_row(row: &[u8]) -> u64 {
    xxh3_64(row)
}

/// The digest of a whole partition. The index comes last, as it is written last.
#[derive(Default)]
pub struct Digest(Xxh3Default);

impl Digest {
    /// Adds the next bytes after the index.
    pub fn add(&mut self, bytes: &[u8]) {
        self.0.update(bytes);
    }

    /// Adds the index.
    pub fn finish(&self, index: &[u8]) -> u64 {
        xxh3_64_with_seed(index, self.0.digest())
    }
}

/// A register that starts at zero would accept zeroed bytes.
#[inline(always)]
pub(crate) fn start(seal: u64) -> u32 {
    seal as u32 | 1
}

/// Fills the last four bytes with the checksum of those before them.
#[inline]
pub fn seal(bytes: &mut [u8], seal: u64) {
    if let Some((covered, sum)) = bytes.split_last_chunk_mut::<CHECKSUM_BYTES>() {
        *sum = crc32c(start(seal), covered).to_le_bytes();
    }
}

/// Whether bytes end with their checksum. A CRC that runs on over its own result comes to zero.
#[inline(always)]
pub(crate) fn is_sealed(bytes: &[u8], seal: u64) -> bool {
    crc32c(start(seal), bytes) == 0
}

/// The `N` bytes at `at`, with zeros for any that lie past the end.
#[inline(always)]
pub(crate) fn bytes_at<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    #[cold]
    fn padded<const N: usize>(rest: &[u8]) -> [u8; N] {
        std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0))
    }
    match bytes.get(at..at.wrapping_add(N)).and_then(<[u8]>::first_chunk) {
        Some(found) => *found,
        None => padded(bytes.get(at..).unwrap_or_default()),
    }
}

/// An offset or a count, which takes six bytes.
#[inline(always)]
pub(crate) fn u48_at(bytes: &[u8], at: usize) -> usize {
    (u64::from_le_bytes(bytes_at(bytes, at)) & ((1 << 48) - 1)) as usize
}

pub(crate) fn u48(number: u64) -> [u8; 6] {
    bytes_at(&number.to_le_bytes(), 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_processor_and_the_library_agree_at_every_size() {
        let bytes: Vec<u8> = (0..600_u32).map(|n| hash_key(&n.to_le_bytes()) as u8).collect();
        for len in 0..bytes.len() {
            assert_eq!(crc32c(77, &bytes[..len]), !crc32c::crc32c_append(!77, &bytes[..len]));
        }
    }

    #[test]
    fn a_seal_holds_only_in_its_place_and_never_over_zeros() {
        let mut bytes = *b"some bytes..";
        seal(&mut bytes, 64);
        assert!(is_sealed(&bytes, 64) && !is_sealed(&bytes, 72));
        assert!(!is_sealed(&[0; 12], 0) && !is_sealed(&[0; 12], 1 << 32));
    }
}
