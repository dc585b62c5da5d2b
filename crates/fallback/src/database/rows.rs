//! The one conversion from database values to Arrow, for scans and lookups alike.

use std::fmt::Write;

use arrow_array::builder::{
    ArrayBuilder, BinaryBuilder, BooleanBuilder, Date32Builder, Decimal128Builder, Float32Builder,
    Float64Builder, Int16Builder, Int32Builder, Int64Builder, StringBuilder,
    TimestampMicrosecondBuilder, UInt64Builder,
};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::TimeUnit;
use fileset_values::{
    Moment, Scalar, Spelling, Zone, batch_of, display_uuid, printable, read_uuid,
};

use super::column::{Kind, SourceColumn, fits_float, schema_of};
use super::driver::{Failure, Sink};

const BATCH_ROWS: usize = 16_384;
const BATCH_BYTES: usize = 2 << 20;
/// Arrow's 32-bit offsets, with room for one more value.
const MAX_BYTES: usize = 1 << 30;

/// Builds batches, value by value.
pub(crate) struct Rows<'a> {
    columns: &'a [SourceColumn],
    builders: Vec<Builder>,
    rows: usize,
    text_bytes: usize,
}

enum Builder {
    Bool(BooleanBuilder),
    Int16(Int16Builder),
    Int32(Int32Builder),
    Int64(Int64Builder),
    UInt64(UInt64Builder),
    Float32(Float32Builder),
    Float64(Float64Builder),
    Decimal(Decimal128Builder, i8),
    Date(Date32Builder),
    Timestamp(TimestampMicrosecondBuilder),
    Text(StringBuilder),
    PaddedText(StringBuilder),
    Bytes(BinaryBuilder),
}

macro_rules! with_builder {
    ($builder:expr, $inner:ident => $body:expr) => {
        match $builder {
            Builder::Bool($inner) => $body,
            Builder::Int16($inner) => $body,
            Builder::Int32($inner) => $body,
            Builder::Int64($inner) => $body,
            Builder::UInt64($inner) => $body,
            Builder::Float32($inner) => $body,
            Builder::Float64($inner) => $body,
            Builder::Decimal($inner, _) => $body,
            Builder::Date($inner) => $body,
            Builder::Timestamp($inner) => $body,
            Builder::Text($inner) | Builder::PaddedText($inner) => $body,
            Builder::Bytes($inner) => $body,
        }
    };
}

impl<'a> Rows<'a> {
    pub(crate) fn new(columns: &'a [SourceColumn], expected_rows: usize) -> Self {
        let builders = columns.iter().map(|column| Builder::new(column.kind, expected_rows));
        Self { columns, builders: builders.collect(), rows: 0, text_bytes: 0 }
    }

    pub(crate) fn for_scan(columns: &'a [SourceColumn]) -> Self {
        Self::new(columns, BATCH_ROWS.min(BATCH_BYTES / 16 / columns.len().max(1)))
    }

    /// Adds a value, unless that would lose some of it.
    #[inline]
    pub(crate) fn push(&mut self, column: usize, value: Scalar<'_>) -> Result<(), Failure> {
        self.text_bytes += match value {
            Scalar::Text(text) => text.len(),
            Scalar::Bytes(bytes) => bytes.len(),
            _ => 0,
        };
        if self.text_bytes > MAX_BYTES {
            return Err(Failure::lasting("a reply is larger than 1 GiB; lower --batch-size"));
        }
        self.builders[column].push(value).ok_or_else(|| self.misfit(column, &value.to_string()))
    }

    /// Adds a value that the server sent as text, whatever its column's type.
    pub(crate) fn push_text(&mut self, column: usize, text: &str) -> Result<(), Failure> {
        let (spelling, spelled) = (Spelling::default(), Scalar::Text(text));
        let uuid;
        let value = match self.columns[column].kind {
            Kind::Bool => spelling.boolean(spelled).ok().map(Scalar::Bool),
            Kind::Int16 | Kind::Int32 | Kind::Int64 | Kind::UInt64 => {
                spelling.integer(spelled).ok().flatten().map(Scalar::Int)
            }
            Kind::Float32 => text.parse().ok().map(Scalar::Float32),
            Kind::Float64 => text.parse().ok().map(Scalar::Float64),
            Kind::Decimal { scale, .. } => (spelling.number(spelled).ok())
                .filter(|number| number.is_finite() && number.places() <= scale.into())
                .and_then(|number| Some(Scalar::Decimal(number.scaled(scale.into())?, scale))),
            Kind::Date => match spelling.date(spelled) {
                Ok((days, false)) => Some(Scalar::Date(days)),
                _ => None,
            },
            Kind::Timestamp { zoned } => {
                spelling.timestamp(spelled, zoned).ok().map(Scalar::Timestamp)
            }
            Kind::Uuid => {
                uuid = read_uuid(spelled).ok().flatten().map(|it| display_uuid(it).to_string());
                uuid.as_deref().map(Scalar::Text)
            }
            Kind::Numeric | Kind::Text | Kind::PaddedText | Kind::Bytes => Some(spelled),
        };
        self.push(column, value.ok_or_else(|| self.misfit(column, text))?)
    }

    /// The refusal of a value, given as text.
    #[cold]
    pub(crate) fn misfit(&self, column: usize, value: &str) -> Failure {
        let SourceColumn { name, kind, .. } = &self.columns[column];
        let message = format!(
            "column \"{}\" holds \"{}\", which the type {} cannot hold; \
             cast or replace it with --query",
            printable(name),
            printable(value),
            kind.data_type()
        );
        Failure::Misfit(column, message)
    }

    #[inline]
    pub(crate) fn end_row(&mut self) {
        self.rows += 1;
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.rows >= BATCH_ROWS
            || self.text_bytes + self.rows * 8 * self.builders.len() >= BATCH_BYTES
    }

    /// Ends a row of a scan, and passes the batch on once it is full.
    #[inline]
    pub(crate) fn end_scanned_row(&mut self, sink: &mut Sink<'_>) -> Result<(), Failure> {
        self.rows += 1;
        if !self.is_full() {
            return Ok(());
        }
        sink(std::mem::replace(self, Self::for_scan(self.columns)).finish()?)
    }

    pub(crate) fn finish(mut self) -> Result<RecordBatch, Failure> {
        let arrays = self.builders.iter_mut().map(|builder| -> ArrayRef {
            with_builder!(builder, inner => ArrayBuilder::finish(inner))
        });
        batch_of(schema_of(self.columns), arrays.collect(), self.rows).map_err(Failure::lasting)
    }
}

impl Builder {
    fn new(kind: Kind, rows: usize) -> Self {
        let data_type = kind.data_type();
        match kind {
            Kind::Bool => Self::Bool(BooleanBuilder::with_capacity(rows)),
            Kind::Int16 => Self::Int16(Int16Builder::with_capacity(rows)),
            Kind::Int32 => Self::Int32(Int32Builder::with_capacity(rows)),
            Kind::Int64 => Self::Int64(Int64Builder::with_capacity(rows)),
            Kind::UInt64 => Self::UInt64(UInt64Builder::with_capacity(rows)),
            Kind::Float32 => Self::Float32(Float32Builder::with_capacity(rows)),
            Kind::Float64 => Self::Float64(Float64Builder::with_capacity(rows)),
            Kind::Decimal { scale, .. } => Self::Decimal(
                Decimal128Builder::with_capacity(rows).with_data_type(data_type),
                scale,
            ),
            Kind::Date => Self::Date(Date32Builder::with_capacity(rows)),
            Kind::Timestamp { .. } => Self::Timestamp(
                TimestampMicrosecondBuilder::with_capacity(rows).with_data_type(data_type),
            ),
            Kind::Numeric | Kind::Uuid | Kind::Text => {
                Self::Text(StringBuilder::with_capacity(rows, rows * 16))
            }
            Kind::PaddedText => Self::PaddedText(StringBuilder::with_capacity(rows, rows * 16)),
            Kind::Bytes => Self::Bytes(BinaryBuilder::with_capacity(rows, rows * 16)),
        }
    }

    #[inline]
    fn push(&mut self, value: Scalar<'_>) -> Option<()> {
        match (self, value) {
            (any, Scalar::Null) => with_builder!(any, inner => inner.append_null()),
            (Self::Bool(out), Scalar::Bool(value)) => out.append_value(value),
            (Self::Int16(out), Scalar::Int(value)) => out.append_value(value.try_into().ok()?),
            (Self::Int32(out), Scalar::Int(value)) => out.append_value(value.try_into().ok()?),
            (Self::Int64(out), Scalar::Int(value)) => out.append_value(value.try_into().ok()?),
            (Self::UInt64(out), Scalar::Int(value)) => out.append_value(value.try_into().ok()?),
            (Self::Float32(out), Scalar::Float32(value)) => out.append_value(value),
            (Self::Float64(out), Scalar::Float64(value)) => out.append_value(value),
            (Self::Float64(out), Scalar::Int(value)) if fits_float(value) => {
                out.append_value(value as f64);
            }
            (Self::Decimal(out, wanted), Scalar::Decimal(value, scale)) if scale == *wanted => {
                out.append_value(value.to_i128()?);
            }
            (Self::Date(out), Scalar::Date(days)) => out.append_value(days.try_into().ok()?),
            (Self::Timestamp(out), Scalar::Timestamp(moment)) => {
                out.append_value(moment.to_ticks(TimeUnit::Microsecond)?);
            }
            (Self::Text(out), Scalar::Text(text)) => out.append_value(text),
            (Self::Text(out), Scalar::Bytes(bytes)) => {
                out.append_value(str::from_utf8(bytes).ok()?)
            }
            (Self::Text(out), other) => {
                write!(out, "{other}").ok()?;
                out.append_value("");
            }
            (Self::PaddedText(out), Scalar::Text(text)) => {
                out.append_value(text.trim_end_matches(' '));
            }
            (Self::PaddedText(out), Scalar::Bytes(bytes)) => {
                out.append_value(str::from_utf8(bytes).ok()?.trim_end_matches(' '));
            }
            (Self::Bytes(out), Scalar::Bytes(bytes)) => out.append_value(bytes),
            (Self::Bytes(out), other) => out.append_value(other.to_string()),
            _ => return None,
        }
        Some(())
    }
}

/// A timestamp from microseconds since 1970.
#[inline]
pub(crate) fn moment(micros: i64, zoned: bool) -> Moment {
    Moment::from_ticks(micros, 1_000_000, zone(zoned))
}

#[inline]
pub(crate) fn zone(zoned: bool) -> Zone {
    if zoned { Zone::Offset(0) } else { Zone::Naive }
}
