//! MySQL's types and binary values.

use chrono::{DateTime, Datelike, NaiveDate, Timelike};
use fileset_values::{SECONDS_PER_DAY, Scalar};

use super::wire::{Packet, Result, write_counted};
use crate::database::candidates::{END_OF_9999, Param};
use crate::database::column::{Kind, SourceColumn};
use crate::database::rows::{Rows, moment};

const TINY: u8 = 1;
const SHORT: u8 = 2;
const LONG: u8 = 3;
const FLOAT: u8 = 4;
const DOUBLE: u8 = 5;
const NULL: u8 = 6;
const TIMESTAMP: u8 = 7;
const LONGLONG: u8 = 8;
const INT24: u8 = 9;
const DATE: u8 = 10;
const TIME: u8 = 11;
const DATETIME: u8 = 12;
const YEAR: u8 = 13;
const BIT: u8 = 16;
const VECTOR: u8 = 242;
const JSON: u8 = 245;
const DECIMAL: u8 = 246;
const BLOB: u8 = 252;
const VARCHAR: u8 = 253;
const CHAR: u8 = 254;
const GEOMETRY: u8 = 255;

const UNSIGNED_FLAG: u64 = 32;
const ENUM_OR_SET_FLAGS: u64 = 256 | 2048;
const BINARY_CHARSET: u64 = 63;
/// The first day of the year 0, since 1970.
const FIRST_DAY: i64 = -719_528;

/// A column, as the server describes it.
pub(super) struct Described {
    code: u8,
    is_unsigned: bool,
    pub(super) column: SourceColumn,
}

impl Described {
    pub(super) fn read(mut packet: Packet<'_>, has_type_names: bool) -> Result<Self> {
        let mut names = [&[][..]; 6];
        names.iter_mut().try_for_each(|name| packet.counted().map(|it| *name = it))?;
        let name = String::from_utf8_lossy(names[4]);
        let mut type_name = &[][..];
        let mut more = Packet(if has_type_names { packet.counted()? } else { &[] });
        while !more.0.is_empty() {
            if let (0, text) = (more.number(1)?, more.counted()?) {
                type_name = text;
            }
        }
        let (charset, length) = (packet.number(3)? >> 8, packet.number(4)?);
        let (code, flags, scale) = (packet.number(1)? as u8, packet.number(2)?, packet.number(1)?);
        let is_unsigned = flags & UNSIGNED_FLAG != 0;
        let (kind, native) = match (code, is_unsigned) {
            (TINY | YEAR, _) | (SHORT, false) => (Kind::Int16, ""),
            (SHORT | INT24, _) | (LONG, false) => (Kind::Int32, ""),
            (LONG, _) | (LONGLONG, false) => (Kind::Int64, ""),
            (LONGLONG, _) => (Kind::UInt64, ""),
            (BIT, _) => (Kind::UInt64, "bit"),
            (FLOAT, _) => (Kind::Float32, ""),
            (DOUBLE, _) => (Kind::Float64, ""),
            (DECIMAL, _) => {
                // The length counts a sign and a point.
                let marks = i64::from(!is_unsigned) + i64::from(scale > 0);
                (Kind::decimal(length as i64 - marks, scale as i64), "")
            }
            (DATE, _) => (Kind::Date, ""),
            (DATETIME, _) => (Kind::Timestamp { zoned: false }, ""),
            // The session's zone is UTC.
            (TIMESTAMP, _) => (Kind::Timestamp { zoned: true }, ""),
            (TIME, _) => (Kind::Text, "time"),
            (JSON | NULL, _) => (Kind::Text, "json"),
            (GEOMETRY | VECTOR, _) => (Kind::Bytes, "opaque"),
            _ if type_name == b"uuid" => (Kind::Uuid, ""),
            _ if type_name.starts_with(b"inet") => (Kind::Text, "inet"),
            _ if charset == BINARY_CHARSET => (Kind::Bytes, "string"),
            (CHAR, _) if flags & ENUM_OR_SET_FLAGS == 0 => (Kind::PaddedText, "string"),
            _ => (Kind::Text, "string"),
        };
        let length = Some(length as usize).filter(|_| native == "string");
        let is_rendered = native != "string";
        let column = SourceColumn { length, is_rendered, ..SourceColumn::new(&name, kind, native) };
        Ok(Self { code, is_unsigned, column })
    }
}

pub(super) fn could_hold(column: &SourceColumn, value: &Param) -> bool {
    // The length is in bytes, and folding may treble them.
    let fits = |bytes: usize| column.length.is_none_or(|most| bytes / 4 <= most);
    match value {
        Param::Text(text) if column.native == "time" => is_time(text),
        Param::Text(text) => fits(text.len()),
        Param::Bytes(bytes) => fits(bytes.len()),
        Param::Decimal(digits) => digits.bytes().filter(u8::is_ascii_digit).count() <= 66,
        Param::Timestamp(..1_000_000) if column.kind == (Kind::Timestamp { zoned: true }) => false,
        _ => value.is_within_days(FIRST_DAY, END_OF_9999),
    }
}

/// Whether text is `[-]H:MM:SS[.ffffff]`, with up to 838 hours.
fn is_time(text: &str) -> bool {
    let (clock, fraction) = text.split_once('.').unwrap_or((text, "0"));
    let below = |digits: &str, bound| {
        digits.bytes().all(|it| it.is_ascii_digit())
            && digits.parse().is_ok_and(|it: u32| it < bound)
    };
    let parts: Vec<_> = clock.strip_prefix('-').unwrap_or(clock).split(':').collect();
    matches!(parts[..], [hours, minutes, seconds]
        if below(hours, 839) && below(minutes, 60) && below(seconds, 60) && below(fraction, 1_000_000))
}

/// Appends a value, and returns its type and flags. As text, a number would compare as a float.
pub(super) fn write(value: &Param, out: &mut Vec<u8>) -> [u8; 2] {
    let mut write_time = |micros: i64| {
        let time = DateTime::from_timestamp_micros(micros).unwrap_or_default();
        out.push(11);
        out.extend((time.year() as u16).to_le_bytes());
        out.extend(
            [time.month(), time.day(), time.hour(), time.minute(), time.second()]
                .map(|it| it as u8),
        );
        out.extend(time.timestamp_subsec_micros().to_le_bytes());
        [DATETIME, 0]
    };
    match value {
        Param::Date(days) => write_time(days * SECONDS_PER_DAY * 1_000_000),
        Param::Timestamp(micros) => write_time(*micros),
        Param::Int(whole) => {
            out.extend((*whole as u64).to_le_bytes());
            [LONGLONG, if *whole > i64::MAX.into() { 0x80 } else { 0 }]
        }
        Param::Float(float) => {
            out.extend(float.to_le_bytes());
            [DOUBLE, 0]
        }
        Param::Bytes(bytes) => {
            write_counted(bytes, out);
            [BLOB, 0]
        }
        other => {
            write_counted(other.to_text().as_bytes(), out);
            [if matches!(other, Param::Decimal(_)) { DECIMAL } else { VARCHAR }, 0]
        }
    }
}

/// Adds each value of a row to the column that `targets` has for it.
#[inline]
pub(super) fn push_row(
    rows: &mut Rows<'_>,
    mut row: Packet<'_>,
    described: &[Described],
    targets: &[Option<usize>],
) -> Result<()> {
    // The first two bits are unused.
    let nulls = row.take((described.len() + 9) / 8)?;
    for ((bit, described), target) in (2..).zip(described).zip(targets) {
        let width = match described.code {
            TINY => 1,
            SHORT | YEAR => 2,
            LONG | INT24 | FLOAT => 4,
            LONGLONG | DOUBLE => 8,
            _ => 0,
        };
        let bytes = match width {
            _ if nulls[bit / 8] >> (bit % 8) & 1 == 1 => None,
            0 => Some(row.counted()?),
            _ => Some(row.take(width)?),
        };
        match (*target, bytes) {
            (None, _) => {}
            (Some(at), None) => rows.push(at, Scalar::Null)?,
            (Some(at), Some(bytes)) if width > 0 => {
                rows.push(at, number(described, Packet(bytes).number(width)?, width))?;
            }
            (Some(at), Some(bytes)) => push_counted(rows, at, described, bytes)?,
        }
    }
    Ok(())
}

#[inline]
fn number(described: &Described, bits: u64, width: usize) -> Scalar<'static> {
    let unused = 64 - 8 * width as u32;
    match described.code {
        FLOAT => Scalar::Float32(f32::from_bits(bits as u32)),
        DOUBLE => Scalar::Float64(f64::from_bits(bits)),
        _ if described.is_unsigned => Scalar::Int(bits.into()),
        _ => Scalar::Int(((bits << unused) as i64 >> unused).into()),
    }
}

#[inline]
fn push_counted(rows: &mut Rows<'_>, at: usize, described: &Described, bytes: &[u8]) -> Result<()> {
    // A time leaves out the zeros at its end.
    let whole = || std::array::from_fn::<u8, 12, _>(|at| bytes.get(at).copied().unwrap_or(0));
    Ok(match described.code {
        DECIMAL => rows.push_text(at, &String::from_utf8_lossy(bytes)),
        // The zero date is MySQL's way to say that there is none.
        DATE | DATETIME | TIMESTAMP if bytes.iter().all(|&byte| byte == 0) => {
            rows.push(at, Scalar::Null)
        }
        DATE | DATETIME | TIMESTAMP => match (whole(), described.column.kind) {
            (fields, kind) if let Some(time) = time(fields, kind) => rows.push(at, time),
            ([low, high, month, day, ..], _) => {
                let year = u16::from_le_bytes([low, high]);
                Err(rows.misfit(at, &format!("{year:04}-{month:02}-{day:02}")))
            }
        },
        TIME => {
            let [is_negative, days, _, _, _, hours, minutes, seconds, micros @ ..] = whole();
            let sign = if is_negative == 1 { "-" } else { "" };
            let (hours, micros) =
                (u32::from(days) * 24 + u32::from(hours), u32::from_le_bytes(micros));
            let fraction = if micros == 0 { String::new() } else { format!(".{micros:06}") };
            rows.push_text(at, &format!("{sign}{hours:02}:{minutes:02}:{seconds:02}{fraction}"))
        }
        _ => rows.push(at, Scalar::Bytes(bytes)),
    }?)
}

/// `None` for a day that the calendar lacks, such as 2024-00-00.
#[inline]
fn time(fields: [u8; 12], kind: Kind) -> Option<Scalar<'static>> {
    let [low, high, month, day, hour, minute, second, micros @ .., _] = fields;
    let year = u16::from_le_bytes([low, high]);
    let date = NaiveDate::from_ymd_opt(year.into(), month.into(), day.into())?;
    let Kind::Timestamp { zoned } = kind else {
        return Some(Scalar::Date(date.to_epoch_days().into()));
    };
    let micros = u32::from_le_bytes(micros);
    let time = date.and_hms_micro_opt(hour.into(), minute.into(), second.into(), micros)?;
    Some(Scalar::Timestamp(moment(time.and_utc().timestamp_micros(), zoned)))
}
