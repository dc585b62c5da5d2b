//! Enough of Thrift's compact encoding to find one's way in a Parquet footer or page header.
//!
//! The Parquet library takes and gives a footer only whole, which for many row groups is several
//! times the size of a chunk of rows.

use std::io;

use crate::input::Cursor;

const LIST: u8 = 9;
const STRUCT: u8 = 12;

/// Fields of a footer.
pub(crate) const ROW_COUNT: i64 = 3;
pub(crate) const ROW_GROUPS: i64 = 4;

pub(crate) fn varint(cursor: &mut Cursor) -> io::Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = cursor.byte()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(malformed())
}

pub(crate) fn integer(cursor: &mut Cursor) -> io::Result<i64> {
    varint(cursor).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
}

/// The number and the type of the field that follows the field `last`, unless the struct ends.
fn field(cursor: &mut Cursor, last: i64) -> io::Result<Option<(i64, u8)>> {
    Ok(match cursor.byte()? {
        0 => None,
        kind @ ..16 => Some((integer(cursor)?, kind)),
        byte => Some((last.wrapping_add((byte >> 4).into()), byte & 15)),
    })
}

/// Goes on from the field `last` of a struct, or 0, to the value of the field `wanted`.
pub(crate) fn find_field(cursor: &mut Cursor, mut last: i64, wanted: i64) -> io::Result<()> {
    loop {
        let (number, kind) = field(cursor, last)?.ok_or_else(malformed)?;
        if number == wanted {
            return Ok(());
        }
        skip(cursor, kind, 0)?;
        last = number;
    }
}

/// The length of a list, and the type of its items.
pub(crate) fn list(cursor: &mut Cursor) -> io::Result<(u64, u8)> {
    let byte = cursor.byte()?;
    Ok((if byte >> 4 == 15 { varint(cursor)? } else { (byte >> 4).into() }, byte & 15))
}

pub(crate) fn skip_struct(cursor: &mut Cursor) -> io::Result<()> {
    skip(cursor, STRUCT, 0)
}

fn skip(cursor: &mut Cursor, kind: u8, depth: usize) -> io::Result<()> {
    const DEEPEST: usize = 32;
    // A boolean takes a byte in a list, and none as a field.
    let item = |cursor: &mut Cursor, kind: u8| skip(cursor, kind.max(3), depth + 1);
    match kind {
        _ if depth > DEEPEST => Err(malformed()),
        1 | 2 => Ok(()),
        3 => cursor.byte().map(drop),
        4..=6 => varint(cursor).map(drop),
        7 => cursor.pass(8).map(drop),
        8 => varint(cursor).and_then(|len| cursor.pass(len)).map(drop),
        LIST | 10 => {
            list(cursor).and_then(|(len, kind)| (0..len).try_for_each(|_| item(cursor, kind)))
        }
        STRUCT => {
            while let Some((_, kind)) = field(cursor, 0)? {
                skip(cursor, kind, depth + 1)?;
            }
            Ok(())
        }
        _ => Err(malformed()),
    }
}

fn malformed() -> io::Error {
    io::Error::other("its metadata is malformed")
}

pub(crate) fn encode_varint(mut value: u64) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

/// What comes before `len` structs in a list.
pub(crate) fn list_of_structs(len: u64) -> Vec<u8> {
    match len {
        ..15 => vec![(len as u8) << 4 | STRUCT],
        _ => [&[0xF0 | STRUCT], &encode_varint(len)[..]].concat(),
    }
}
