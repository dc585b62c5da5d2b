//! How Debezium writes a value: what its schema, the user, or the column itself says of that.

use std::collections::BTreeMap;
use std::str::FromStr;

use arrow_schema::{DataType, TimeUnit};
use fileset_common::{Error, items, quoted};
use fileset_values::find_name;
use serde::Deserialize;

/// Kafka Connect's description of a value.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Schema {
    #[serde(rename = "type")]
    pub(super) literal: String,
    pub(super) name: Option<String>,
    /// Its name as a member of a struct.
    pub(super) field: String,
    pub(super) fields: Vec<Schema>,
    pub(super) items: Option<Box<Schema>>,
    optional: bool,
    default: Option<serde_json::Value>,
    parameters: Option<BTreeMap<String, serde_json::Value>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Encoding {
    /// It means what it says.
    Plain,
    /// A count of days since 1970.
    Days,
    /// A count of these since 1970, in no zone.
    Ticks(TimeUnit),
    /// A count of these since midnight.
    TimeOfDay(TimeUnit),
    /// ISO 8601 with a `Z`, although the source has no zone.
    Unzoned,
    /// Base64 of a big-endian two's complement integer, with this scale.
    Decimal(i32),
    /// Base64 of a little-endian integer.
    Bits,
    /// Microseconds, with months and days at their average length.
    Interval,
    Base64,
    Hex,
}

impl FromStr for Encoding {
    type Err = ();

    fn from_str(name: &str) -> Result<Self, ()> {
        let scale = || name.strip_prefix("decimal(")?.strip_suffix(')')?.trim().parse().ok();
        Ok(match name {
            "plain" => Self::Plain,
            "days" => Self::Days,
            "millis" => Self::Ticks(TimeUnit::Millisecond),
            "micros" => Self::Ticks(TimeUnit::Microsecond),
            "nanos" => Self::Ticks(TimeUnit::Nanosecond),
            "base64" => Self::Base64,
            "hex" => Self::Hex,
            _ => Self::Decimal(scale().ok_or(())?),
        })
    }
}

impl Encoding {
    /// What the items of `--encoded` say of each of these columns.
    pub(super) fn given(
        encoded: &[String],
        columns: &[impl AsRef<str>],
    ) -> Result<Vec<Option<Self>>, Error> {
        let mut encodings = vec![None; columns.len()];
        for item in items(encoded) {
            let parsed = item
                .rsplit_once(':')
                .and_then(|(name, how)| Some((name, how.trim().parse().ok()?)));
            let (name, encoding) = parsed.ok_or_else(|| {
                Error::usage(format!(
                    "--encoded is written COL:days, millis, micros, nanos, decimal(SCALE), base64, hex or \
                     plain, not {}",
                    quoted(&item)
                ))
            })?;
            let at = find_name(columns, name).map_err(|it| Error::from(it).within("--encoded"))?;
            encodings[at] = Some(encoding);
        }
        Ok(encodings)
    }

    /// The type of a new fileset's column, if it follows from this. `precision` is a decimal's.
    pub(super) fn data_type(self, precision: i32) -> Option<DataType> {
        Some(match self {
            Self::Days => DataType::Date32,
            Self::Ticks(unit) => DataType::Timestamp(unit, None),
            Self::Decimal(scale)
                if (0..=precision).contains(&scale) && (1..=38).contains(&precision) =>
            {
                DataType::Decimal128(precision as u8, scale as i8)
            }
            Self::Base64 | Self::Hex => DataType::Binary,
            Self::Bits => DataType::UInt64,
            _ => return None,
        })
    }
}

impl Schema {
    pub(super) fn member(&self, name: &str) -> Option<&Self> {
        self.fields.iter().find(|it| it.field == name)
    }

    /// Whether Kafka's converter, unless it is told not to, writes a default in place of its nulls.
    pub(super) fn may_hide_nulls(&self) -> bool {
        self.optional && self.default.is_some()
    }

    fn parameter(&self, name: &str) -> Option<i32> {
        let value = self.parameters.as_ref()?.get(name)?;
        value.as_str().map_or_else(|| value.to_string(), str::to_owned).parse().ok()
    }

    /// Fails, with the type's name, for a number or bytes of a meaning that is not known here.
    pub(super) fn encoding(&self) -> Result<Encoding, &str> {
        use {Encoding::*, TimeUnit::*};
        let Some(name) = self.name.as_deref() else {
            return Ok(if self.literal == "bytes" { Base64 } else { Plain });
        };
        let own = ["io.debezium.time.", "io.debezium.data.", "org.apache.kafka.connect.data."];
        Ok(match own.iter().find_map(|package| name.strip_prefix(package)).unwrap_or_default() {
            "Date" => Days,
            "Timestamp" => Ticks(Millisecond),
            "MicroTimestamp" => Ticks(Microsecond),
            "NanoTimestamp" => Ticks(Nanosecond),
            "Time" => TimeOfDay(Millisecond),
            "MicroTime" => TimeOfDay(Microsecond),
            "NanoTime" => TimeOfDay(Nanosecond),
            "IsoDate" | "IsoTime" | "IsoTimestamp" => Unzoned,
            "Decimal" => Decimal(self.parameter("scale").ok_or(name)?),
            "Bits" => Bits,
            "MicroDuration" => Interval,
            "Year" => Plain,
            _ if self.literal == "bytes" || self.literal.starts_with("int") => return Err(name),
            _ => Plain,
        })
    }

    /// Whether its JSON, as it stands, says what it means at every depth.
    pub(super) fn is_plain(&self) -> bool {
        let mut inner = self.fields.iter().chain(self.items.as_deref());
        self.encoding() == Ok(Encoding::Plain) && inner.all(Self::is_plain)
    }

    /// The type of a new fileset's column for such values.
    pub(super) fn data_type(&self) -> DataType {
        let precision = self.parameter("connect.decimal.precision").unwrap_or(38);
        match (self.encoding(), &*self.literal) {
            _ if self.name.as_deref() == Some("io.debezium.time.ZonedTimestamp") => {
                DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()))
            }
            (Ok(encoding), _) if let Some(data_type) = encoding.data_type(precision) => data_type,
            (Ok(Encoding::Plain | Encoding::Interval), "int8" | "int16" | "int32" | "int64") => {
                DataType::Int64
            }
            (_, "float" | "float32") => DataType::Float32,
            (_, "double" | "float64") => DataType::Float64,
            (_, "boolean") => DataType::Boolean,
            (_, "array") if let Some(items) = &self.items => {
                DataType::new_list(items.data_type(), true)
            }
            _ => DataType::Utf8,
        }
    }
}
