//! PostgreSQL's binary values.

use std::io::Write;

use arrow_buffer::i256;
use bytes::BytesMut;
use fileset_values::{INFINITE_DAYS, Scalar, display_uuid};
use tokio_postgres::Row;
use tokio_postgres::types::{FromSql, IsNull, ToSql, Type, to_sql_checked};

use crate::BoxError;
use crate::database::candidates::Param;
use crate::database::column::{Kind, SourceColumn};
use crate::database::driver::Failure;
use crate::database::rows::{Rows, moment};

/// From 1970 to 2000, which PostgreSQL counts from.
pub(super) const EPOCH_DAYS: i64 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS * 86_400 * 1_000_000;

/// A signature, no flags, and no extension.
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";

/// A date or a timestamp, as the protocol has it.
#[derive(Debug)]
pub(super) enum BinaryTime {
    Days(i32),
    Micros(i64),
}

pub(super) fn to_binary(value: &Param) -> Option<BinaryTime> {
    Some(match *value {
        Param::Date(INFINITE_DAYS) => BinaryTime::Days(i32::MAX),
        Param::Date(days) if days == -INFINITE_DAYS => BinaryTime::Days(i32::MIN),
        Param::Date(days) => BinaryTime::Days((days - EPOCH_DAYS).try_into().ok()?),
        Param::Timestamp(i64::MAX) => BinaryTime::Micros(i64::MAX),
        Param::Timestamp(micros) => BinaryTime::Micros(micros.saturating_sub(EPOCH_MICROS)),
        _ => return None,
    })
}

impl ToSql for BinaryTime {
    fn to_sql(&self, sql_type: &Type, out: &mut BytesMut) -> Result<IsNull, BoxError> {
        match self {
            Self::Days(days) => days.to_sql(sql_type, out),
            Self::Micros(micros) => micros.to_sql(sql_type, out),
        }
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

struct Raw<'a>(&'a [u8]);

impl<'a> FromSql<'a> for Raw<'a> {
    fn from_sql(_: &Type, bytes: &'a [u8]) -> Result<Self, BoxError> {
        Ok(Self(bytes))
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

pub(super) fn push_row(
    rows: &mut Rows<'_>,
    row: &Row,
    columns: &[SourceColumn],
) -> Result<(), Failure> {
    for (at, column) in columns.iter().enumerate() {
        push(rows, at, column.kind, row.try_get::<_, Option<Raw<'_>>>(at)?.map(|raw| raw.0))?;
    }
    Ok(())
}

/// Adds the row in a message of a binary `COPY`, and says whether there was one. A row is a count
/// of values, and each value after its length.
#[inline]
pub(super) fn push_copied(
    rows: &mut Rows<'_>,
    message: &[u8],
    columns: &[SourceColumn],
) -> Result<bool, Failure> {
    let malformed = || Failure::lasting("the server's reply to COPY is malformed");
    let message = message.strip_prefix(COPY_HEADER).unwrap_or(message);
    let (count, mut rest) = message.split_first_chunk().ok_or_else(malformed)?;
    if i16::from_be_bytes(*count) < 0 {
        return Ok(false);
    }
    for (at, column) in columns.iter().enumerate() {
        let (length, after) = rest.split_first_chunk().ok_or_else(malformed)?;
        rest = after;
        let length = usize::try_from(i32::from_be_bytes(*length)).ok();
        let bytes = length.map(|length| rest.split_off(..length).ok_or_else(malformed));
        push(rows, at, column.kind, bytes.transpose()?)?;
    }
    if rest.is_empty() { Ok(true) } else { Err(malformed()) }
}

#[inline]
pub(super) fn push(
    rows: &mut Rows<'_>,
    at: usize,
    kind: Kind,
    bytes: Option<&[u8]>,
) -> Result<(), Failure> {
    let Some(bytes) = bytes else { return rows.push(at, Scalar::Null) };
    match (decode(kind, bytes, &mut [0; 36]), kind) {
        (Some(value), _) => rows.push(at, value),
        (None, Kind::Timestamp { .. }) => Err(rows.misfit(at, "a time past the year 294247")),
        (None, _) => Err(rows.misfit(at, "NaN")),
    }
}

/// `None` for a value that the kind lacks: a time too far off, or a decimal that is not a number.
#[inline]
fn decode<'a>(kind: Kind, bytes: &'a [u8], uuid: &'a mut [u8; 36]) -> Option<Scalar<'a>> {
    Some(match kind {
        Kind::Bool => Scalar::Bool(bytes == [1]),
        Kind::Int16 => Scalar::Int(i16::from_be_bytes(bytes.try_into().ok()?).into()),
        Kind::Int32 => Scalar::Int(i32::from_be_bytes(bytes.try_into().ok()?).into()),
        Kind::Int64 | Kind::UInt64 => {
            Scalar::Int(i64::from_be_bytes(bytes.try_into().ok()?).into())
        }
        Kind::Float32 => Scalar::Float32(f32::from_be_bytes(bytes.try_into().ok()?)),
        Kind::Float64 => Scalar::Float64(f64::from_be_bytes(bytes.try_into().ok()?)),
        Kind::Decimal { scale, .. } => {
            Scalar::Decimal(i256::from_i128(unscaled(bytes, scale)?), scale)
        }
        Kind::Date => match i32::from_be_bytes(bytes.try_into().ok()?) {
            days @ (i32::MIN | i32::MAX) => Scalar::Date(i64::from(days.signum()) * INFINITE_DAYS),
            days => Scalar::Date(i64::from(days) + EPOCH_DAYS),
        },
        Kind::Timestamp { zoned } => match i64::from_be_bytes(bytes.try_into().ok()?) {
            infinite @ (i64::MIN | i64::MAX) => Scalar::Timestamp(moment(infinite, zoned)),
            micros => Scalar::Timestamp(moment(micros.checked_add(EPOCH_MICROS)?, zoned)),
        },
        Kind::Uuid => {
            write!(&mut uuid[..], "{}", display_uuid(bytes.try_into().ok()?)).ok()?;
            Scalar::Bytes(uuid)
        }
        Kind::Numeric | Kind::Text | Kind::PaddedText | Kind::Bytes => Scalar::Bytes(bytes),
    })
}

/// A NUMERIC times `10^scale`. It is four words (count, weight, sign, scale), then digits in base
/// 10,000, of which the first counts `10000^weight`.
fn unscaled(bytes: &[u8], scale: i8) -> Option<i128> {
    let ([_, weight, sign, _], digits) = bytes.as_chunks::<2>().0.split_first_chunk()?;
    let mut exponent = 4 * i32::from(i16::from_be_bytes(*weight)) + i32::from(scale);
    let mut value = 0_i128;
    for digit in digits.iter().map(|digit| u16::from_be_bytes(*digit)) {
        let worth = match u32::try_from(exponent) {
            Ok(exponent) => i128::from(digit).checked_mul(10_i128.checked_pow(exponent)?)?,
            Err(_) => {
                let divisor = 10_u16.pow(exponent.unsigned_abs().min(4));
                digit.is_multiple_of(divisor).then_some(digit / divisor)?.into()
            }
        };
        value = value.checked_add(worth)?;
        exponent -= 4;
    }
    match u16::from_be_bytes(*sign) {
        0 => Some(value),
        0x4000 => Some(-value),
        _ => None,
    }
}
