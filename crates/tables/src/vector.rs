//! What needs the processor's own vector instructions.
#![cfg_attr(
    any(target_arch = "x86_64", target_arch = "aarch64"),
    expect(unsafe_code, reason = "choosing vector code at run time, and NEON")
)]

use wide::u8x16;

/// Runs `work`, which must be marked `#[inline(always)]`, as must the hot functions that it calls.
///
/// On x86-64 it is compiled a second time, for processors with wider vectors and bit counting. Every
/// AArch64 processor has NEON, so there once is enough.
#[inline(always)]
pub(crate) fn accelerated<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn with_avx2<T>(work: impl FnOnce() -> T) -> T {
            work()
        }
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt")
        {
            // SAFETY: the processor has each feature that the function enables.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// One bit for each of the 64 bytes that comparisons gave.
#[inline(always)]
pub(crate) fn marks(lanes: [u8x16; 4]) -> u64 {
    // NEON has no instruction for this. Adding neighbours gathers all four lanes at once.
    #[cfg(target_arch = "aarch64")]
    // SAFETY: every AArch64 processor has NEON, and each load reads exactly its lane.
    unsafe {
        use std::arch::aarch64::*;
        let weights = vreinterpretq_u8_u64(vdupq_n_u64(0x8040_2010_0804_0201));
        let bits = |lane: usize| vandq_u8(vld1q_u8(lanes[lane].to_array().as_ptr()), weights);
        let fours = vpaddq_u8(vpaddq_u8(bits(0), bits(1)), vpaddq_u8(bits(2), bits(3)));
        vgetq_lane_u64::<0>(vreinterpretq_u64_u8(vpaddq_u8(fours, fours)))
    }
    #[cfg(not(target_arch = "aarch64"))]
    {
        let bits = |lane: usize| u64::from(lanes[lane].to_bitmask());
        bits(0) | bits(1) << 16 | bits(2) << 32 | bits(3) << 48
    }
}

/// The place of the first byte for which a comparison held.
#[inline(always)]
pub(crate) fn first_marked(lane: u8x16) -> Option<usize> {
    // One narrowing shift leaves four bits of each byte.
    #[cfg(target_arch = "aarch64")]
    // SAFETY: as above.
    let (bits, bits_per_byte) = unsafe {
        use std::arch::aarch64::*;
        let pairs = vreinterpretq_u16_u8(vld1q_u8(lane.to_array().as_ptr()));
        (vget_lane_u64::<0>(vreinterpret_u64_u8(vshrn_n_u16::<4>(pairs))), 4)
    };
    #[cfg(not(target_arch = "aarch64"))]
    let (bits, bits_per_byte) = (lane.to_bitmask(), 1);
    (bits != 0).then(|| bits.trailing_zeros() as usize / bits_per_byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_marked_byte_has_its_own_bit() {
        let mixed = (1..2000u64).map(|seed| seed.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        for bits in (0..64).flat_map(|at| [1 << at, !0 << at]).chain([0]).chain(mixed) {
            let byte = |at: usize| if bits >> at & 1 == 1 { 0xFF } else { 0 };
            let lane = |lane: usize| std::array::from_fn(|at| byte(16 * lane + at));
            assert_eq!(marks([0, 1, 2, 3].map(lane).map(u8x16::from_array)), bits);
            let first = lane(0).iter().position(|&byte| byte != 0);
            assert_eq!(first_marked(u8x16::from_array(lane(0))), first, "{bits:x}");
        }
    }
}
