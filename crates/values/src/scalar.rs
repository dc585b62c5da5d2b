//! One value, whatever its Arrow width or encoding.

use std::fmt;

use arrow_buffer::i256;
use arrow_schema::DataType;

use crate::moment::write_date;
use crate::time_text::END_OF_DAY;
use crate::{Moment, NANOS_PER_SECOND, Number};

/// One value of a column.
#[derive(Debug, Clone, Copy)]
pub enum Scalar<'a> {
    /// No value.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer of any width, or a duration in its own unit.
    Int(i128),
    /// A 16- or 32-bit float.
    Float32(f32),
    /// A 64-bit float.
    Float64(f64),
    /// An unscaled decimal, and its scale.
    Decimal(i256, i8),
    /// Days since 1970.
    Date(i64),
    /// Nanoseconds since midnight.
    Time(i64),
    /// A timestamp.
    Timestamp(Moment),
    /// Text.
    Text(&'a str),
    /// Binary.
    Bytes(&'a [u8]),
    /// A value of [`Kind::Other`].
    Other,
}

/// Drops white space and NUL padding from both ends.
#[inline]
pub fn trim(text: &str) -> &str {
    text.trim_matches(|character: char| character.is_whitespace() || character == '\0')
}

impl Scalar<'_> {
    /// The value as a typed reader takes it: text trimmed, and UTF-8 bytes as text.
    /// `None` for null, blank text and NaN.
    #[inline]
    pub fn present(self) -> Option<Self> {
        let text = match self {
            Self::Null => return None,
            Self::Float32(value) if value.is_nan() => return None,
            Self::Float64(value) if value.is_nan() => return None,
            Self::Text(text) => text,
            Self::Bytes(bytes) if let Ok(text) = str::from_utf8(bytes) => text,
            _ => return Some(self),
        };
        Some(trim(text)).filter(|text| !text.is_empty()).map(Self::Text)
    }
}

impl fmt::Display for Scalar<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Null => Ok(()),
            Self::Bool(value) => value.fmt(out),
            Self::Int(value) => value.fmt(out),
            Self::Float32(value) => write!(out, "{value:?}"),
            Self::Float64(value) => write!(out, "{value:?}"),
            Self::Decimal(unscaled, scale) => match Number::from_scaled(unscaled, scale) {
                Ok(number) => write!(out, "{number:.*}", scale.max(0) as usize),
                Err(_) => write!(out, "{unscaled}e{}", -i32::from(scale)),
            },
            Self::Date(days) => write_date(days, out),
            Self::Time(END_OF_DAY) => out.write_str("24:00:00"),
            Self::Time(nanos) => {
                let time = chrono::NaiveTime::MIN + chrono::TimeDelta::nanoseconds(nanos);
                match nanos.div_euclid(NANOS_PER_SECOND) {
                    0..86_400 => time.fmt(out),
                    _ => write!(out, "{nanos} nanoseconds from midnight"),
                }
            }
            Self::Timestamp(moment) => moment.fmt(out),
            Self::Text(text) => out.write_str(text),
            Self::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => out.write_str(text),
                Err(_) => bytes.iter().try_for_each(|byte| write!(out, "{byte:02x}")),
            },
            Self::Other => out.write_str("…"),
        }
    }
}

/// What a column holds, whatever its width or encoding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "each names a family of Arrow types")]
pub enum Kind {
    Null,
    Bool,
    Int,
    Float,
    Decimal,
    Date,
    Time,
    Timestamp,
    Duration,
    Text,
    Bytes,
    /// Intervals and nested types.
    Other,
}

impl Kind {
    /// The kind of an Arrow type.
    pub fn of(data_type: &DataType) -> Self {
        use DataType::*;
        match value_type(data_type) {
            Null => Self::Null,
            Boolean => Self::Bool,
            Int8 | Int16 | Int32 | Int64 | UInt8 | UInt16 | UInt32 | UInt64 => Self::Int,
            Float16 | Float32 | Float64 => Self::Float,
            Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Self::Decimal,
            Date32 | Date64 => Self::Date,
            Time32(_) | Time64(_) => Self::Time,
            Timestamp(..) => Self::Timestamp,
            Duration(_) => Self::Duration,
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Self::Bytes,
            _ => Self::Other,
        }
    }

    /// Whether some value of kind `source` can be read as this kind.
    pub fn reads(self, source: Self) -> bool {
        use Kind::*;
        match (self, source) {
            (_, Null) => true,
            (Other | Duration, _) | (_, Other | Duration) => false,
            (Text, _) | (_, Text | Bytes) => true,
            (Bool | Int | Float | Decimal, Bool | Int | Float | Decimal) => true,
            // An integer may spell a date, as 20240304 does.
            (Date | Timestamp, Date | Timestamp | Int) => true,
            _ => self == source,
        }
    }
}

/// The type of the values behind any dictionary or run-end encoding.
pub fn value_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::Dictionary(_, values) => value_type(values),
        DataType::RunEndEncoded(_, values) => value_type(values.data_type()),
        plain => plain,
    }
}
