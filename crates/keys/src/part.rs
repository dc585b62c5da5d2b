//! The bytes of one key part. formats/keys.md specifies them.

use std::fmt::Display;
use std::io::Write;

use fileset_values::{Misread, Moment, Network, Scalar, Spelling, read_uuid};

use crate::text::write_clean;
use crate::{KeyPart, KeyState, KeyType};

/// Appends `value` as a key part. It appends nothing unless the state is [`KeyState::Key`].
pub(crate) fn write_part(
    part: &KeyPart,
    value: Scalar<'_>,
    spelling: &Spelling,
    key: &mut Vec<u8>,
) -> Result<KeyState, Misread> {
    let start = key.len();
    match (part.key_type, value) {
        (KeyType::Text | KeyType::Prefix, Scalar::Text(text)) => {
            write_clean(text, part.exact, part.nocase, key)
        }
        (KeyType::Text | KeyType::Prefix, Scalar::Bytes(bytes)) => {
            let not_text = Misread::Not("UTF-8 text; give the key the type bytes or uuid");
            write_clean(str::from_utf8(bytes).map_err(|_| not_text)?, part.exact, part.nocase, key);
        }
        (KeyType::Bytes, Scalar::Text(text)) => key.extend_from_slice(text.as_bytes()),
        (KeyType::Bytes, Scalar::Bytes(bytes)) => key.extend_from_slice(bytes),
        (KeyType::Uuid, _) => key.extend(read_uuid(value)?.iter().flatten()),
        _ if let Some(value) = value.present() => return write_typed(part, value, spelling, key),
        _ => {}
    }
    Ok(if key.len() == start { KeyState::Null } else { KeyState::Key })
}

fn write_typed(
    part: &KeyPart,
    value: Scalar<'_>,
    spelling: &Spelling,
    key: &mut Vec<u8>,
) -> Result<KeyState, Misread> {
    match part.key_type {
        KeyType::Int => match spelling.integer(value)? {
            Some(integer) => write_int(integer, key),
            None => return Ok(KeyState::NoMatch),
        },
        KeyType::Decimal => match spelling.number(value)? {
            number if number.is_finite() => write_display(number, key),
            _ => return Err(Misread::Not("a finite number")),
        },
        KeyType::Date => match spelling.date(value)? {
            (days, false) => write_int(days.into(), key),
            (_, true) => return Ok(KeyState::NoMatch),
        },
        KeyType::Time => write_int(spelling.time(value)?.into(), key),
        KeyType::Timestamp => key.extend(timestamp_bytes(spelling.timestamp(value, part.zoned)?)),
        KeyType::Bool => key.push(spelling.boolean(value)?.into()),
        KeyType::Cidr => key.push(Network::read(value)?.family),
        KeyType::Ip => match Network::read_address(value)? {
            Network { family: 4, address, .. } => key.extend((address as u32).to_be_bytes()),
            Network { address, .. } => key.extend(address.to_be_bytes()),
        },
        KeyType::Text | KeyType::Prefix => {
            let start = key.len();
            write_as_text(value, spelling, key)?;
            if part.nocase {
                key[start..].make_ascii_lowercase();
            }
        }
        KeyType::Uuid | KeyType::Bytes => return Err(Misread::Not("text or bytes")),
    }
    Ok(KeyState::Key)
}

/// A whole number is its digits in any type, because a column of integers with gaps often
/// arrives as floats. Other values are as text output has them.
fn write_as_text(value: Scalar<'_>, spelling: &Spelling, key: &mut Vec<u8>) -> Result<(), Misread> {
    match value {
        Scalar::Other => return Err(Misread::Not("text")),
        Scalar::Int(_) | Scalar::Float32(_) | Scalar::Float64(_) | Scalar::Decimal(..)
            if let Ok(Some(whole)) = spelling.integer(value) =>
        {
            key.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes());
        }
        _ => write_display(value, key),
    }
    Ok(())
}

#[inline]
pub(crate) fn write_int(value: i128, key: &mut Vec<u8>) {
    match i64::try_from(value) {
        Ok(narrow) => key.extend_from_slice(&narrow.to_le_bytes()),
        Err(_) => key.extend_from_slice(&value.to_le_bytes()),
    }
}

#[inline]
pub(crate) fn timestamp_bytes(moment: Moment) -> [u8; 12] {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&moment.seconds.to_le_bytes());
    bytes[8..].copy_from_slice(&moment.nanos.to_le_bytes());
    bytes
}

fn write_display(value: impl Display, key: &mut Vec<u8>) {
    write!(key, "{value}").expect("a vector takes any bytes");
}
