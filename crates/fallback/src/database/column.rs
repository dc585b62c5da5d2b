//! The types that database values arrive as.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use fileset_keys::KEY_TYPE_METADATA;
use fileset_values::Scalar;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Bool,
    Int16,
    Int32,
    Int64,
    UInt64,
    Float32,
    Float64,
    Decimal {
        precision: u8,
        scale: i8,
    },
    /// An exact number of any scale, which no Arrow decimal holds: its digits, as text.
    Numeric,
    Date,
    Timestamp {
        zoned: bool,
    },
    /// As text, in the usual spelling.
    Uuid,
    Text,
    /// `CHAR(n)`, whose trailing spaces are not data.
    PaddedText,
    Bytes,
}

impl Kind {
    pub(crate) fn decimal(precision: i64, scale: i64) -> Self {
        match (1..=38).contains(&precision) && (0..=precision).contains(&scale) {
            true => Self::Decimal { precision: precision as u8, scale: scale as i8 },
            false => Self::Numeric,
        }
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::PaddedText)
    }

    pub(crate) fn is_integer(self) -> bool {
        matches!(self, Self::Int16 | Self::Int32 | Self::Int64 | Self::UInt64)
    }

    pub(crate) fn is_number(self) -> bool {
        self.is_integer()
            || matches!(self, Self::Float32 | Self::Float64 | Self::Decimal { .. } | Self::Numeric)
    }

    pub(crate) fn data_type(self) -> DataType {
        match self {
            Self::Bool => DataType::Boolean,
            Self::Int16 => DataType::Int16,
            Self::Int32 => DataType::Int32,
            Self::Int64 => DataType::Int64,
            Self::UInt64 => DataType::UInt64,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Decimal { precision, scale } => DataType::Decimal128(precision, scale),
            Self::Date => DataType::Date32,
            Self::Timestamp { zoned } => {
                DataType::Timestamp(TimeUnit::Microsecond, zoned.then(|| "UTC".into()))
            }
            Self::Numeric | Self::Uuid | Self::Text | Self::PaddedText => DataType::Utf8,
            Self::Bytes => DataType::Binary,
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct SourceColumn {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    /// Any row may hold any type, so `kind` only describes the rows seen.
    pub(crate) loose: bool,
    /// Its text is the server's way of writing another type, and so has one spelling.
    pub(crate) is_rendered: bool,
    /// The driver's own name for the type.
    pub(crate) native: String,
    /// What else the driver needs in order to compare it, such as an operator.
    pub(crate) comparison: String,
    /// MySQL's, for a column of text. Behind ODBC or JDBC, only a key column has it.
    pub(crate) collation: String,
    /// The longest value, where the server enforces one.
    pub(crate) length: Option<usize>,
    /// What its text stands for, as a key type.
    pub(crate) key_type: Option<&'static str>,
}

impl SourceColumn {
    pub(crate) fn new(name: &str, kind: Kind, native: &str) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            loose: false,
            is_rendered: false,
            native: native.to_owned(),
            comparison: String::new(),
            collation: String::new(),
            length: None,
            key_type: None,
        }
    }
}

pub(crate) fn schema_of(columns: &[SourceColumn]) -> SchemaRef {
    let field = |column: &SourceColumn| {
        let mut field = Field::new(&column.name, column.kind.data_type(), true);
        let key_type = match column.kind {
            Kind::Numeric => "decimal",
            Kind::Uuid => "uuid",
            Kind::Text if let Some(key_type) = column.key_type => key_type,
            _ => return field,
        };
        field.metadata_mut().insert(KEY_TYPE_METADATA.to_owned(), key_type.to_owned());
        field
    };
    Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()))
}

/// Whether a float holds `value` exactly, and prints it in full.
pub(crate) fn fits_float(value: i128) -> bool {
    value.unsigned_abs() <= 1 << f64::MANTISSA_DIGITS
}

/// Finds the narrowest kind that holds every value of a loosely typed column.
#[derive(Clone, Copy, Default)]
pub(crate) struct Survey {
    kind: Option<Kind>,
    has_long_integer: bool,
}

impl Survey {
    /// Notes a value, and the kind that a column of only such values would have.
    pub(crate) fn see(&mut self, value: Scalar<'_>, own: Kind) {
        use Kind::{Bytes, Float64, Int64, Numeric, Text};
        match value {
            Scalar::Null => return,
            Scalar::Int(value) => self.has_long_integer |= !fits_float(value),
            _ => {}
        }
        self.kind = Some(match (self.kind.unwrap_or(own), own) {
            (seen, own) if seen == own => seen,
            (Int64 | Float64, Int64 | Float64) => Float64,
            (Int64 | Float64 | Numeric, Int64 | Float64 | Numeric) => Numeric,
            (Bytes, _) | (_, Bytes) => Bytes,
            _ => Text,
        });
    }

    /// `None` if every value was null.
    pub(crate) fn kind(self) -> Option<Kind> {
        match self.kind {
            Some(Kind::Float64) if self.has_long_integer => Some(Kind::Numeric),
            kind => kind,
        }
    }
}
