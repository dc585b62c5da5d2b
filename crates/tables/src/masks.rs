//! Text seen 64 bytes at a time, with one bit for each byte.

use wide::u8x16;

use crate::vector::{first_marked, marks};

/// 64 bytes in vector registers.
#[derive(Clone, Copy)]
pub(crate) struct Lanes([u8x16; 4]);

impl Lanes {
    /// The bytes from `at` on. None past the end equals an ASCII character.
    #[inline(always)]
    pub(crate) fn load(bytes: &[u8], at: usize) -> Self {
        match bytes[at..].first_chunk() {
            Some(whole) => Self::of(whole),
            None => Self::of(&last_part(&bytes[at..])),
        }
    }

    #[inline(always)]
    fn of(bytes: &[u8; 64]) -> Self {
        let parts = bytes.as_chunks().0;
        Self(std::array::from_fn(|lane| u8x16::from_array(parts[lane])))
    }

    /// The bytes that equal `byte`.
    #[inline(always)]
    pub(crate) fn equal(self, byte: u8) -> u64 {
        let equal = |lane: usize| self.0[lane].simd_eq(u8x16::splat(byte));
        marks([equal(0), equal(1), equal(2), equal(3)])
    }
}

/// Sets each bit from an odd set bit up to, but not including, the next.
#[inline(always)]
pub(crate) fn between(mut bits: u64) -> u64 {
    for shift in [1, 2, 4, 8, 16, 32] {
        bits ^= bits << shift;
    }
    bits
}

/// The bytes that follow an escape which is not itself escaped. `carry` links one call to the next.
#[inline(always)]
pub(crate) fn escaped_bytes(escapes: u64, carry: &mut u64) -> u64 {
    let mut escaped = std::mem::take(carry);
    for bit in ones(escapes) {
        let escape = 1 << bit & !escaped;
        escaped |= escape << 1;
        *carry = escape >> 63;
    }
    escaped
}

/// The indices of the set bits, ascending.
#[inline(always)]
pub(crate) fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        index
    })
}

/// The first byte from `at` on that `picks` marks among its 16.
#[inline(always)]
fn find(bytes: &[u8], mut at: usize, picks: impl Fn(u8x16) -> u8x16) -> Option<usize> {
    while let Some(part) = bytes.get(at..)?.first_chunk() {
        match first_marked(picks(u8x16::from_array(*part))) {
            None => at += 16,
            Some(found) => return Some(at + found),
        }
    }
    let found = first_marked(picks(u8x16::from_array(last_part(&bytes[at..]))))?;
    Some(at + found).filter(|&found| found < bytes.len())
}

/// Padded with 0xFF, which UTF-8 never holds.
#[inline(never)]
fn last_part<const N: usize>(bytes: &[u8]) -> [u8; N] {
    let mut padded = [0xFF; N];
    padded[..bytes.len()].copy_from_slice(bytes);
    padded
}

#[inline(always)]
fn at_most(lane: u8x16, most: u8) -> u8x16 {
    lane.min(u8x16::splat(most)).simd_eq(lane)
}

/// The first byte from `at` on that JSON must escape: a quote, a backslash or a control character.
#[inline(always)]
pub(crate) fn find_json_special(bytes: &[u8], at: usize) -> Option<usize> {
    find(bytes, at, |lane| {
        at_most(lane, 0x1F) | lane.simd_eq(u8x16::splat(b'"')) | lane.simd_eq(u8x16::splat(b'\\'))
    })
}

/// The first byte from `at` on that is one of `wanted`.
#[inline(always)]
pub(crate) fn find_any<const N: usize>(bytes: &[u8], at: usize, wanted: [u8; N]) -> Option<usize> {
    find(bytes, at, |lane| {
        wanted.iter().fold(u8x16::splat(0), |all, &byte| all | lane.simd_eq(u8x16::splat(byte)))
    })
}

/// The end of the run of digits at `at`.
#[inline(always)]
pub(crate) fn skip_digits(bytes: &[u8], at: usize) -> usize {
    find(bytes, at, |lane| !at_most(lane - u8x16::splat(b'0'), 9)).unwrap_or(bytes.len())
}
