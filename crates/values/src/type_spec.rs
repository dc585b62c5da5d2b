//! One item of `--type`, and the Arrow type that it asks for.

use std::fmt;
use std::str::FromStr;

use arrow_array::Array;
use arrow_schema::{DataType, TimeUnit};

use crate::{Cells, Kind, Number, SpecError, Spelling, printable, value_type};

/// `COLUMN:TYPE`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TypeSpec {
    /// The column's name, as typed.
    pub column: String,
    pub(crate) wanted: Wanted,
    /// For a bare `decimal`: the most digits seen before the point, and after it.
    digits: (i32, i32),
    leaves_room: bool,
}

/// The decimal places that a bare `decimal` keeps for rows that could not be seen first.
const SPARE_PLACES: i32 = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    Text,
    Int,
    Float,
    Decimal(Option<(u8, i8)>),
    Date,
    Time(Option<TimeUnit>),
    Timestamp(Option<TimeUnit>),
    Bool,
    Uuid,
    Bytes,
    Cidr,
    Ip,
}

const NAMES: [(&str, Wanted); 20] = [
    ("text", Wanted::Text),
    ("int", Wanted::Int),
    ("float", Wanted::Float),
    ("decimal", Wanted::Decimal(None)),
    ("date", Wanted::Date),
    ("time", Wanted::Time(None)),
    ("time(0)", Wanted::Time(Some(TimeUnit::Second))),
    ("time(3)", Wanted::Time(Some(TimeUnit::Millisecond))),
    ("time(6)", Wanted::Time(Some(TimeUnit::Microsecond))),
    ("time(9)", Wanted::Time(Some(TimeUnit::Nanosecond))),
    ("timestamp", Wanted::Timestamp(None)),
    ("timestamp(0)", Wanted::Timestamp(Some(TimeUnit::Second))),
    ("timestamp(3)", Wanted::Timestamp(Some(TimeUnit::Millisecond))),
    ("timestamp(6)", Wanted::Timestamp(Some(TimeUnit::Microsecond))),
    ("timestamp(9)", Wanted::Timestamp(Some(TimeUnit::Nanosecond))),
    ("bool", Wanted::Bool),
    ("uuid", Wanted::Uuid),
    ("bytes", Wanted::Bytes),
    ("cidr", Wanted::Cidr),
    ("ip", Wanted::Ip),
];

impl Wanted {
    fn parse(name: &str) -> Option<Self> {
        let name = name.replace(' ', "").to_ascii_lowercase();
        if let Some((_, wanted)) = NAMES.iter().find(|(known, _)| *known == name) {
            return Some(*wanted);
        }
        let sizes = name.strip_prefix("decimal(")?.strip_suffix(')')?;
        let (precision, scale) = sizes.split_once(',').unwrap_or((sizes, "0"));
        let (precision, scale): (u8, u8) = (precision.parse().ok()?, scale.parse().ok()?);
        ((1..=76).contains(&precision) && scale <= precision)
            .then_some(Self::Decimal(Some((precision, scale as i8))))
    }
}

impl TypeSpec {
    /// Whether it asks for text.
    pub fn is_text(&self) -> bool {
        self.wanted == Wanted::Text
    }

    /// Whether this is a bare `decimal` whose scale depends on the values of a `source` column.
    pub fn has_open_scale(&self, source: &DataType) -> bool {
        self.wanted == Wanted::Decimal(None) && Kind::of(source) != Kind::Decimal
    }

    /// Widens an open scale to hold these values too.
    pub fn fit(&mut self, values: &dyn Array, spelling: &Spelling) {
        if !self.has_open_scale(values.data_type()) {
            return;
        }
        let cells = Cells::new(values);
        let numbers =
            (0..values.len()).filter_map(|row| spelling.number(cells.get(row).present()?).ok());
        self.digits =
            numbers.filter(Number::is_finite).fold(self.digits, |(whole, places), number| {
                (number.magnitude().max(whole), number.places_written().max(places))
            });
    }

    /// Makes an open scale generous, for a source whose later rows cannot be seen first.
    pub fn leave_room(&mut self) {
        self.leaves_room = true;
    }

    pub(crate) fn least_places(&self) -> Option<i32> {
        self.leaves_room.then_some(self.digits.1)
    }

    /// The Arrow type for a column that starts with `sample`.
    pub(crate) fn data_type(&self, sample: &dyn Array, spelling: &Spelling) -> DataType {
        let source = value_type(sample.data_type());
        let cells = Cells::new(sample);
        let values = (0..sample.len()).filter_map(|row| cells.get(row).present());
        match (self.wanted, Kind::of(source)) {
            (Wanted::Text, Kind::Text)
            | (Wanted::Bytes, Kind::Bytes)
            | (Wanted::Time(None), Kind::Time)
            | (Wanted::Decimal(None), Kind::Decimal) => source.clone(),
            (Wanted::Text | Wanted::Cidr | Wanted::Ip, _) => DataType::Utf8,
            (Wanted::Bytes, _) => DataType::Binary,
            (Wanted::Int, _) if *source == DataType::UInt64 => DataType::UInt64,
            (Wanted::Int, _) => DataType::Int64,
            (Wanted::Float, _) => DataType::Float64,
            (Wanted::Date, _) => DataType::Date32,
            (Wanted::Bool, _) => DataType::Boolean,
            (Wanted::Uuid, _) => DataType::FixedSizeBinary(16),
            (Wanted::Decimal(Some((precision, scale))), _) => decimal(precision, scale),
            (Wanted::Decimal(None), _) => {
                let (whole, mut places) = self.digits;
                if self.leaves_room {
                    // Some digits before the point are kept spare too.
                    places = places.max(SPARE_PLACES.min(38 - 6 - whole));
                }
                decimal(if whole + places <= 38 { 38 } else { 76 }, places.min(76) as i8)
            }
            (Wanted::Time(unit), _) => {
                let mut times = values.filter_map(|value| spelling.time(value).ok());
                match unit {
                    Some(unit @ (TimeUnit::Second | TimeUnit::Millisecond)) => {
                        DataType::Time32(unit)
                    }
                    Some(unit) => DataType::Time64(unit),
                    None if times.any(|nanos| nanos % 1000 != 0) => {
                        DataType::Time64(TimeUnit::Nanosecond)
                    }
                    None => DataType::Time64(TimeUnit::Microsecond),
                }
            }
            (Wanted::Timestamp(unit), _) => {
                let (own_unit, own_zone) = match source {
                    DataType::Timestamp(unit, zone) => (Some(*unit), zone.clone()),
                    _ => (None, None),
                };
                // Nanoseconds reach only from 1677 to 2262, so they are not the default.
                let mut moments = values.filter_map(|value| spelling.moment(value).ok());
                let unit = unit.or(own_unit).unwrap_or_else(|| {
                    match moments.any(|moment| moment.nanos % 1000 != 0) {
                        true => TimeUnit::Nanosecond,
                        false => TimeUnit::Microsecond,
                    }
                });
                let zone = spelling.is_zoned(sample).then(|| spelling.timezone().unwrap_or("UTC"));
                DataType::Timestamp(unit, own_zone.or(zone.map(Into::into)))
            }
        }
    }
}

fn decimal(precision: u8, scale: i8) -> DataType {
    match precision {
        ..=38 => DataType::Decimal128(precision, scale),
        _ => DataType::Decimal256(precision, scale),
    }
}

impl FromStr for TypeSpec {
    type Err = SpecError;

    fn from_str(text: &str) -> Result<Self, SpecError> {
        let spec = text.rsplit_once(':').and_then(|(column, name)| {
            let column = Some(column.trim()).filter(|column| !column.is_empty())?.to_owned();
            Some(Self { column, wanted: Wanted::parse(name)?, digits: (0, 0), leaves_room: false })
        });
        spec.ok_or_else(|| {
            SpecError(format!(
                "--type \"{}\" is not COLUMN:TYPE; the types are text, int, float, decimal, \
                 decimal(P,S) with S <= P <= 76, date, time, time(0|3|6|9), timestamp, \
                 timestamp(0|3|6|9), bool, uuid, bytes, ip and cidr",
                printable(text)
            ))
        })
    }
}

impl fmt::Display for TypeSpec {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:", self.column)?;
        if let Wanted::Decimal(Some((precision, scale))) = self.wanted {
            return write!(out, "decimal({precision},{scale})");
        }
        let mut names = NAMES.iter().filter(|(_, wanted)| *wanted == self.wanted);
        names.try_for_each(|(name, _)| out.write_str(name))
    }
}
