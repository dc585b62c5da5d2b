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
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let _ = address;
}

/// The processor's CRC-32C, a step at a time.
///
/// Assembly, because an intrinsic could not be inlined into code for the baseline.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod crc {
    /// Proves that the processor has the instructions.
    #[derive(Clone, Copy)]
    pub(super) struct Crc(());

    macro_rules! step {
        ($name:ident($type:ty), $class:ident $x86:literal, $arm:literal) => {
            #[inline(always)]
            pub(super) fn $name(self, mut register: u64, value: $type) -> u64 {
                // SAFETY: the processor has the instruction, which touches only these registers.
                unsafe {
                    #[cfg(target_arch = "x86_64")]
                    std::arch::asm!($x86, inout(reg) register, in($class) value,
                        options(pure, nomem, nostack, preserves_flags));
                    #[cfg(target_arch = "aarch64")]
                    std::arch::asm!(".arch_extension crc", $arm, inout(reg) register, in(reg) value,
                        options(pure, nomem, nostack, preserves_flags));
                }
                register
            }
        };
    }

    impl Crc {
        #[inline(always)]
        pub(super) fn detect() -> Option<Self> {
            let is_there = cfg_select! {
                target_arch = "x86_64" => { std::arch::is_x86_feature_detected!("sse4.2") }
                _ => { std::arch::is_aarch64_feature_detected!("crc") }
            };
            is_there.then_some(Self(()))
        }

        step!(word(u64), reg "crc32 {0}, {1}", "crc32cx {0:w}, {0:w}, {1:x}");
        step!(half(u32), reg "crc32 {0:e}, {1:e}", "crc32cw {0:w}, {0:w}, {1:w}");
        step!(byte(u8), reg_byte "crc32 {0:e}, {1}", "crc32cb {0:w}, {0:w}, {1:w}");
    }
}

/// The register of a CRC-32C after `bytes`, with no inversion at either end.
///
/// A call into the library costs more than a whole slot does here, so only long runs go there.
#[inline(always)]
pub(crate) fn crc32c(register: u32, bytes: &[u8]) -> u32 {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if bytes.len() <= 1024
        && let Some(crc) = crc::Crc::detect()
    {
        let mut register = u64::from(register);
        let (words, rest) = bytes.as_chunks::<8>();
        let (fours, words) = words.as_chunks::<4>();
        for &four in fours {
            for word in four {
                register = crc.word(register, u64::from_le_bytes(word));
            }
        }
        for &word in words {
            register = crc.word(register, u64::from_le_bytes(word));
        }
        if !rest.is_empty() {
            let (halves, rest) = rest.as_chunks::<4>();
            if let Some(&half) = halves.first() {
                register = crc.half(register, u32::from_le_bytes(half));
            }
            for &byte in rest {
                register = crc.byte(register, byte);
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
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    #[cfg_attr(target_arch = "x86_64", target_feature(enable = "sse4.2"))]
    #[cfg_attr(target_arch = "aarch64", target_feature(enable = "crc"))]
    fn by_fours<'a>(
        words: usize,
        item: &impl Fn(usize) -> (u32, &'a [u8]),
        out: &mut [u32],
    ) -> usize {
        #[cfg(target_arch = "aarch64")]
        use std::arch::aarch64::__crc32cd as step;
        #[cfg(target_arch = "x86_64")]
        use std::arch::x86_64::_mm_crc32_u64 as step;
        let fours = out.as_chunks_mut::<4>().0;
        for (first, out) in (0..).step_by(4).zip(&mut *fours) {
            let [a, b, c, d] = [item(first), item(first + 1), item(first + 2), item(first + 3)];
            let read = |(_, bytes): (u32, &'a [u8])| bytes.as_chunks::<8>().0.get(..words);
            let (Some(w), Some(x), Some(y), Some(z)) = (read(a), read(b), read(c), read(d)) else {
                return first;
            };
            let mut sums = [a.0 as _, b.0 as _, c.0 as _, d.0 as _];
            for at in 0..words {
                for (sum, word) in sums.iter_mut().zip([w[at], x[at], y[at], z[at]]) {
                    *sum = step(*sum, u64::from_le_bytes(word));
                }
            }
            *out = [sums[0] as _, sums[1] as _, sums[2] as _, sums[3] as _];
        }
        4 * fours.len()
    }
    let registers = &mut registers[..count];
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    let done = match crc::Crc::detect() {
        // SAFETY: the processor has the instruction.
        Some(_) => unsafe { by_fours(words, &item, registers) },
        None => 0,
    };
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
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
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every AArch64 processor has NEON, and the loads read exactly the node.
    unsafe {
        use std::arch::aarch64::*;
        let at_most = |at: usize| {
            vcleq_s32(vreinterpretq_s32_u8(vld1q_u8(node[at..].as_ptr())), vdupq_n_s32(limit))
        };
        // Each that is counts as minus one.
        let halves = (vaddq_u32(at_most(0), at_most(16)), vaddq_u32(at_most(32), at_most(48)));
        vaddvq_u32(vaddq_u32(halves.0, halves.1)).wrapping_neg() as usize
    }
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    node.as_chunks().0.iter().filter(|&&number| i32::from_le_bytes(number) <= limit).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(len: usize) -> Vec<u8> {
        (0..len as u64).map(|at| crate::hash_key(&at.to_le_bytes()) as u8).collect()
    }

    fn bit_by_bit(register: u32, bytes: &[u8]) -> u32 {
        let shift = |register: u32, _| (register >> 1) ^ ((register & 1) * 0x82F6_3B78);
        bytes
            .iter()
            .fold(register, |register, &byte| (0..8).fold(register ^ u32::from(byte), shift))
    }

    #[test]
    fn a_crc_is_right_at_every_length_and_alignment() {
        assert_eq!(!crc32c(!0, b"123456789"), 0xE306_9283);
        let bytes = noise(1200);
        for len in (0..80).chain(1015..1035) {
            for start in 0..8 {
                let (register, bytes) = (!(len as u32) << start, &bytes[start..start + len]);
                assert_eq!(crc32c(register, bytes), bit_by_bit(register, bytes), "{start} {len}");
            }
        }
    }

    #[test]
    fn crcs_side_by_side_equal_those_taken_alone() {
        let bytes = noise(100);
        for (count, words, short) in (0..14 * 6 * 15).map(|it| (it % 14, it / 14 % 6, it / 84)) {
            let item =
                |at: usize| (!(at as u32), &bytes[at..if at == short { at + 7 } else { 100 }]);
            let alone = |(register, bytes): (u32, &[u8])| {
                bytes.get(..8 * words).map_or(1, |bytes| bit_by_bit(register, bytes))
            };
            let mut registers = vec![0; count];
            crc32c_each(count, words, item, &mut registers);
            assert_eq!(registers, Vec::from_iter((0..count).map(item).map(alone)));
        }
    }

    #[test]
    fn a_node_is_counted_as_its_numbers_are() {
        let numbers = [
            i32::MIN,
            -70_000,
            -9,
            -9,
            -1,
            0,
            1,
            2,
            2,
            2,
            255,
            256,
            1 << 16,
            1 << 24,
            1 << 30,
            i32::MAX,
        ];
        let node = numbers.map(i32::to_le_bytes).as_flattened().try_into().unwrap();
        for limit in numbers.into_iter().flat_map(|it| [it.wrapping_sub(1), it, it.wrapping_add(1)])
        {
            let count = numbers.iter().filter(|&&number| number <= limit).count();
            assert_eq!(count_at_most(&node, limit), count, "{limit}");
        }
    }
}
