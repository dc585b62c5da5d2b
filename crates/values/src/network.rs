//! IP addresses and networks.

use std::net::IpAddr;

use crate::{Misread, Scalar};

/// An address with a prefix length. An IPv4-mapped IPv6 address counts as IPv4.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Network {
    /// 4 or 6.
    pub family: u8,
    /// The address as written, as a number.
    pub address: u128,
    host_bits: u32,
}

impl Network {
    /// Reads trimmed text as `ADDRESS/LENGTH`, or as a bare address of full length.
    pub fn read(value: Scalar<'_>) -> Result<Self, Misread> {
        const NOT_A_NETWORK: Misread = Misread::Not("an IP address or network");
        let Scalar::Text(text) = value else { return Err(NOT_A_NETWORK) };
        let (address, length) = match text.split_once('/') {
            Some((address, length)) => (address, Some(length)),
            None => (text, None),
        };
        let mut address: IpAddr = address.parse().map_err(|_| NOT_A_NETWORK)?;
        let bits: u32 = if address.is_ipv4() { 32 } else { 128 };
        let host_bits = length.map_or(Some(0), |length| bits.checked_sub(length.parse().ok()?));
        let host_bits = host_bits.ok_or(NOT_A_NETWORK)?;
        if host_bits <= 32 {
            address = address.to_canonical();
        }
        Ok(match address {
            IpAddr::V4(address) => Self { family: 4, address: address.to_bits().into(), host_bits },
            IpAddr::V6(address) => Self { family: 6, address: address.to_bits(), host_bits },
        })
    }

    /// Reads one address, which may carry its network's prefix length, as an interface's does.
    pub fn read_address(value: Scalar<'_>) -> Result<Self, Misread> {
        let network = Self::read(value).map_err(|_| Misread::Not("an IP address"))?;
        match network.last_address() {
            Ok(last) if last > network.address => {
                Err(Misread::unfit("is a network, and a lookup takes one address"))
            }
            _ => Ok(network),
        }
    }

    /// The network's last address. Fails if the address written is not its first.
    pub fn last_address(&self) -> Result<u128, Misread> {
        let hosts = u128::MAX.checked_shr(128 - self.host_bits).unwrap_or(0);
        if self.address & hosts != 0 {
            return Err(Misread::unfit("has bits set past its prefix length"));
        }
        Ok(self.address | hosts)
    }
}

/// Reads a bare IPv4 address of 8 bytes or more, with no branch on the sizes of its numbers.
#[inline]
pub fn parse_plain_ipv4(text: &[u8]) -> Option<u32> {
    const EACH: u128 = u128::MAX / 255;
    let (head, tail) = (text.first_chunk::<8>()?, text.last_chunk::<8>()?);
    if text.len() > 15 {
        return None;
    }
    let (head, tail) = (u64::from_le_bytes(*head), u64::from_le_bytes(*tail));
    // A fourth dot closes the last number.
    let closed_tail = u128::from(tail) | u128::from(b'.') << 64;
    let bytes = u128::from(head) | closed_tail << (8 * (text.len() - 8));
    let unlike = bytes ^ (EACH * u128::from(b'.'));
    let mut dots = !(((unlike & (EACH * 0x7f)) + EACH * 0x7f) | unlike) & (EACH * 0x80);
    let mut padded = [0; 24];
    padded[3..19].copy_from_slice(&bytes.to_le_bytes());
    let (mut address, mut start, mut is_sound) = (0, 0, true);
    for _ in 0..4 {
        let end = dots.trailing_zeros() as usize / 8;
        dots &= dots.wrapping_sub(1);
        let len = end.wrapping_sub(start).wrapping_sub(1).min(3) + 1;
        let last_three = u32::from_le_bytes(*padded[end..].first_chunk()?) ^ 0x3030_3030;
        let digits = last_three & [0, 0xff_0000, 0xff_ff00, 0xff_ffff, 0][len];
        let number = (digits & 0xff) * 100 + (digits >> 8 & 0xff) * 10 + (digits >> 16);
        is_sound &= (digits | (digits + 0x06_0606)) & 0xf0_f0f0 == 0;
        // No leading zero, which some read as octal.
        is_sound &= ([0, 0, 10, 100, 256][len]..256).contains(&number);
        (address, start) = (address << 8 | number, end + 1);
    }
    (is_sound && start == text.len() + 1).then_some(address)
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::parse_plain_ipv4;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 20_000, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn the_quick_parser_agrees_with_the_standard_one(
            text in "([0-2]?[0-9]{1,2}\\.){3}[0-2]?[0-9]{1,2}|([0-2]{0,4}[.]?[.:/é]?){4,5}"
        ) {
            let expected = text.parse::<Ipv4Addr>().ok().filter(|_| text.len() >= 8);
            prop_assert_eq!(parse_plain_ipv4(text.as_bytes()), expected.map(Ipv4Addr::to_bits));
        }
    }
}
