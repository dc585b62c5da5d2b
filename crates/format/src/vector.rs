//! What needs the processor's own instructions.
#![cfg_attr(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    expect(unsafe_code, reason = "prefetch, CRC and vector compare")
)]

/// Asks for the cache line that holds the byte at `at` of `items`. Out of bounds is harmless.
#[inline(always)]
pub fn prefetch<T>(items: &[T], at: usize) {
    let address = items.as_ptr().cast::<u8>().wrapping_add(at);
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and never faults, whatever the address.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// The register of a CRC-32C after `bytes`, with no inversion at either end.
///
/// A call into the library costs more than a whole slot does here, so only long runs go there.
#[inline(always)]
pub(crate) fn crc32c(register: u32, bytes: &[u8]) -> u32 {
    #[cfg(target_arch = "x86_64")]
    if bytes.len() <= 1024 && std::arch::is_x86_feature_detected!("sse4.2") {
        // Assembly, because an intrinsic could not be inlined into code for the baseline.
        macro_rules! step {
            ($instruction:literal, $register:ident, $class:ident $value:expr) => {
                // SAFETY: the processor has the instruction, which touches only these registers.
                unsafe {
                    std::arch::asm!($instruction, inout(reg) $register, in($class) $value,
                        options(pure, nomem, nostack, preserves_flags));
                }
            };
        }
        let mut register = u64::from(register);
        let (words, rest) = bytes.as_chunks::<8>();
        let (fours, words) = words.as_chunks::<4>();
        for &four in fours {
            for word in four {
                step!("crc32 {0}, {1}", register, reg u64::from_le_bytes(word));
            }
        }
        for &word in words {
            step!("crc32 {0}, {1}", register, reg u64::from_le_bytes(word));
        }
        if !rest.is_empty() {
            let (halves, rest) = rest.as_chunks::<4>();
            if let Some(&half) = halves.first() {
                step!("crc32 {0:e}, {1:e}", register, reg u32::from_le_bytes(half));
            }
            for &byte in rest {
                step!("crc32 {0:e}, {1}", register, reg_byte byte);
            }
        }
        return register as u32;
    }
    !crc32c::crc32c_append(!register, bytes)
}

/// [`crc32c`] of the first `words` of each of several, side by side. One that is shorter gives 1.
#[inline(always)]
pub(crate) fn crc32c_each<'a>(
    count: usize,
    words: usize,
    item: impl Fn(usize) -> (u32, &'a [u8]),
    registers: &mut [u32],
) {
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "sse4.2")]
    fn by_fours<'a>(
        words: usize,
        item: &impl Fn(usize) -> (u32, &'a [u8]),
        out: &mut [u32],
    ) -> usize {
        let fours = out.as_chunks_mut::<4>().0;
        for (first, out) in (0..).step_by(4).zip(&mut *fours) {
            let [a, b, c, d] = [item(first), item(first + 1), item(first + 2), item(first + 3)];
            let read = |(_, bytes): (u32, &'a [u8])| bytes.as_chunks::<8>().0.get(..words);
            let (Some(w), Some(x), Some(y), Some(z)) = (read(a), read(b), read(c), read(d)) else {
                return first;
            };
            let mut sums = [a.0.into(), b.0.into(), c.0.into(), d.0.into()];
            for at in 0..words {
                for (sum, word) in sums.iter_mut().zip([w[at], x[at], y[at], z[at]]) {
                    *sum = std::arch::x86_64::_mm_crc32_u64(*sum, u64::from_le_bytes(word));
                }
            }
            *out = [sums[0] as u32, sums[1] as u32, sums[2] as u32, sums[3] as u32];
        }
        4 * fours.len()
    }
    let registers = &mut registers[..count];
    #[cfg(target_arch = "x86_64")]
    let done = match std::arch::is_x86_feature_detected!("sse4.2") {
        // SAFETY: the processor has the instruction.
        true => unsafe { by_fours(words, &item, registers) },
        false => 0,
    };
    #[cfg(not(target_arch = "x86_64"))]
    let done = 0;
    for (at, register) in registers.iter_mut().enumerate().skip(done) {
        let (start, bytes) = item(at);
        *register = bytes.get(..8 * words).map_or(1, |bytes| crc32c(start, bytes));
    }
}

/// How many of a node's sixteen rising numbers are at most `limit`.
#[inline(always)]
pub(crate) fn count_at_most(node: &[u8; 64], limit: i32) -> usize {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has SSE2, and the loads read exactly the node.
    unsafe {
        use std::arch::x86_64::*;
        let above = |at: usize| {
            _mm_cmpgt_epi32(_mm_loadu_si128(node[at..].as_ptr().cast()), _mm_set1_epi32(limit))
        };
        let halves = (_mm_packs_epi32(above(0), above(16)), _mm_packs_epi32(above(32), above(48)));
        (_mm_movemask_epi8(_mm_packs_epi16(halves.0, halves.1)) | 1 << 16).trailing_zeros() as usize
    }
    #[cfg(not(target_arch = "x86_64"))]
    node.as_chunks().0.iter().filter(|&&number| i32::from_le_bytes(number) <= limit).count()
}
