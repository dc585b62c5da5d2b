//! Key bytes read back as values, for databases and messages.

use std::fmt;
use std::net::IpAddr;

use fileset_values::{Moment, NANOS_PER_SECOND, Scalar, Zone, display_uuid};

use crate::{KeyPart, KeyType, key_part};

/// A key part after its rules were applied.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Cleaned {
    /// Text; also a time of day, such as `09:30:00`, an address, and `IPv4` or `IPv6` for a network,
    /// whose key holds only its family.
    Text(String),
    /// An integer.
    Int(i128),
    /// A number in plain digits, such as `-12.5`.
    Decimal(String),
    /// Days since 1970.
    Date(i64),
    /// A timestamp: in UTC if its part is zoned.
    Timestamp {
        /// Since 1970.
        seconds: i64,
        /// Within the second.
        nanos: u32,
    },
    /// True or false.
    Bool(bool),
    /// A UUID.
    Uuid([u8; 16]),
    /// Bytes.
    Bytes(Vec<u8>),
}

/// The values in a key. `None` for malformed bytes.
pub fn decode_key(parts: &[KeyPart], key: &[u8]) -> Option<Vec<Cleaned>> {
    let decode =
        |(at, part): (usize, &KeyPart)| decode(part.key_type, key_part(key, at, parts.len())?);
    parts.iter().enumerate().map(decode).collect()
}

fn decode(key_type: KeyType, bytes: &[u8]) -> Option<Cleaned> {
    let text = || str::from_utf8(bytes).ok().map(str::to_owned);
    let narrow = || bytes.try_into().ok().map(i64::from_le_bytes);
    Some(match (key_type, bytes) {
        (KeyType::Text | KeyType::Prefix, _) => Cleaned::Text(text()?),
        (KeyType::Int, _) => match narrow() {
            Some(value) => Cleaned::Int(value.into()),
            None => Cleaned::Int(i128::from_le_bytes(bytes.try_into().ok()?)),
        },
        (KeyType::Decimal, _) => Cleaned::Decimal(text()?),
        (KeyType::Date, _) => Cleaned::Date(narrow()?),
        (KeyType::Time, _) => Cleaned::Text(Scalar::Time(narrow()?).to_string()),
        (KeyType::Timestamp, _) => {
            let (seconds, nanos) = bytes.split_first_chunk()?;
            let nanos = u32::from_le_bytes(nanos.try_into().ok()?);
            let nanos = Some(nanos).filter(|&nanos| i64::from(nanos) < NANOS_PER_SECOND)?;
            Cleaned::Timestamp { seconds: i64::from_le_bytes(*seconds), nanos }
        }
        (KeyType::Bool, [bit @ (0 | 1)]) => Cleaned::Bool(*bit == 1),
        (KeyType::Uuid, _) => Cleaned::Uuid(bytes.try_into().ok()?),
        (KeyType::Bytes, _) => Cleaned::Bytes(bytes.to_vec()),
        (KeyType::Cidr, [family @ (4 | 6)]) => Cleaned::Text(format!("IPv{family}")),
        (KeyType::Ip, _) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            let address = v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
            Cleaned::Text(address.ok()?.to_string())
        }
        (KeyType::Bool | KeyType::Cidr, _) => return None,
    })
}

impl fmt::Display for Cleaned {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) | Self::Decimal(text) => out.write_str(text),
            Self::Int(value) => value.fmt(out),
            Self::Date(days) => Scalar::Date(*days).fmt(out),
            &Self::Timestamp { seconds, nanos } => {
                Moment { seconds, nanos, zone: Zone::Naive }.fmt(out)
            }
            Self::Bool(value) => value.fmt(out),
            Self::Uuid(bytes) => display_uuid(*bytes).fmt(out),
            Self::Bytes(bytes) => Scalar::Bytes(bytes).fmt(out),
        }
    }
}
