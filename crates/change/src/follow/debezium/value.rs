//! An event's values, as the text or bytes that the fileset's own conversions take.

use arrow_buffer::i256;
use arrow_schema::{DataType, Field, TimeUnit};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE};
use fileset_common::quoted;
use fileset_values::{
    Kind, Moment, Scalar, Zone, display_uuid, is_uuid, ticks_per_second, value_type,
};
use serde_json::value::RawValue;

use super::document::relaxed;
use super::encoding::{Encoding, Schema};
use super::envelope::{Object, object, unquoted};

/// What stands for a long value that the source's log left out, as text and as bytes in base64 and hex.
const PLACEHOLDERS: [&str; 3] = [
    "__debezium_unavailable_value",
    "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
    "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565",
];
/// PostgreSQL's infinite timestamps, as its JDBC driver has them.
const INFINITIES: [i64; 2] = [9_223_372_036_825_200_000, -9_223_372_036_832_400_000];
/// Its infinite dates, which have overflowed on their way.
const INFINITE_DAYS: [i64; 2] = [-2_147_472_692, -2_147_472_691];
/// The days from the year 0 to the year 9999. In any finer unit, only 1970's first midnight is among them.
const DAYS: std::ops::RangeInclusive<i64> = -719_528..=2_932_896;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Value {
    Null,
    Text(String),
    Bytes(Vec<u8>),
    /// The items of a list, or the members of a struct.
    Several(Vec<Value>),
}

/// What a value is to become.
#[derive(Debug, Clone)]
pub(super) struct Target {
    /// What the column holds. For text, what its stored values look like.
    pub(super) meaning: Kind,
    is_text: bool,
    pub(super) form: Form,
    pub(super) field: Field,
    /// What the user says of it.
    encoding: Option<Encoding>,
}

#[derive(Debug, Clone)]
pub(super) enum Form {
    Text,
    Bytes,
    List(Box<Target>),
    Struct(Vec<(String, Target)>),
}

/// Whether a value only says that the real one is as it was. In an array or a map, it is the only item.
pub(super) fn is_placeholder(value: &RawValue) -> bool {
    let is_one = |text: &str| PLACEHOLDERS.contains(&text);
    let json = value.get();
    match json.as_bytes() {
        [b'"', _, ..] if json.len() < 200 => {
            is_one(&json[1..json.len() - 1])
                || json.starts_with("\"{") && json.contains(PLACEHOLDERS[0])
        }
        [b'[' | b'{', ..] if json.len() < 200 => {
            let bytes = serde_json::from_str::<Vec<u8>>(json);
            json.split('"').any(is_one) || bytes.is_ok_and(|it| it == PLACEHOLDERS[0].as_bytes())
        }
        _ => false,
    }
}

fn base64(text: &str) -> Option<Vec<u8>> {
    STANDARD.decode(text).or_else(|_| URL_SAFE.decode(text)).ok()
}

fn hex(text: &str) -> Option<Vec<u8>> {
    hex::decode(text).ok()
}

fn decimal(text: &str, scale: i32) -> Option<String> {
    let bytes = base64(text)?;
    let mut whole = [if *bytes.first()? < 0x80 { 0 } else { 0xff }; 32];
    whole[32_usize.checked_sub(bytes.len())?..].copy_from_slice(&bytes);
    Some(Scalar::Decimal(i256::from_be_bytes(whole), scale.try_into().ok()?).to_string())
}

pub(super) fn timestamp(ticks: i64, unit: TimeUnit, zone: Zone) -> String {
    // A column of milliseconds may have them divided too.
    let is_infinite =
        |it: &i64| ticks == *it || unit == TimeUnit::Millisecond && ticks == it / 1000;
    let moment = match INFINITIES.iter().any(is_infinite) {
        true => Moment::infinity(ticks < 0, zone),
        false => Moment::from_ticks(ticks, ticks_per_second(unit), zone),
    };
    moment.to_string()
}

/// MySQL's times are spans too, of up to 838 hours either way.
fn time(nanos: i64) -> Option<String> {
    const HOUR: i64 = 3_600_000_000_000;
    let (hours, sign) = (nanos.checked_abs()? / HOUR, if nanos < 0 { "-" } else { "" });
    let within = Scalar::Time(nanos.abs() % HOUR).to_string();
    (hours <= 838).then(|| format!("{sign}{hours:02}{}", &within[2..]))
}

impl Target {
    pub(super) fn of(field: &Field, encoding: Option<Encoding>) -> Self {
        use DataType::*;
        let meaning = if is_uuid(field) { Kind::Text } else { Kind::of(field.data_type()) };
        let form = match value_type(field.data_type()) {
            List(item)
            | LargeList(item)
            | ListView(item)
            | LargeListView(item)
            | FixedSizeList(item, _) => Form::List(Self::of(item, encoding).into()),
            Struct(members) => Form::Struct(
                members.iter().map(|it| (it.name().clone(), Self::of(it, None))).collect(),
            ),
            _ if meaning == Kind::Bytes => Form::Bytes,
            _ => Form::Text,
        };
        Self { meaning, is_text: meaning == Kind::Text, form, field: field.clone(), encoding }
    }

    /// For an event with no schema: the one encoding that can have written such a value for this column.
    fn evident(&self, text: &str, is_string: bool) -> Result<Encoding, String> {
        let unknown = |what: &str, how: &str| {
            Err(format!(
                "{} {what}, and the event has no schema to say; set value.converter.schemas.enable=true, \
                 or give --encoded COL:{how}",
                quoted(text)
            ))
        };
        match (self.meaning, is_string) {
            (Kind::Date, false)
                if text
                    .parse()
                    .is_ok_and(|it| DAYS.contains(&it) || INFINITE_DAYS.contains(&it)) =>
            {
                Ok(Encoding::Days)
            }
            (Kind::Date | Kind::Timestamp | Kind::Time, false) => {
                unknown("may count any unit of time", "millis, micros or nanos")
            }
            // In a column of text, digits that happen to be base64 are a code, such as a postcode.
            (_, true) if self.is_text && text.bytes().all(|byte| byte.is_ascii_digit()) => {
                Ok(Encoding::Plain)
            }
            (Kind::Int | Kind::Float | Kind::Decimal, true)
                if !text.is_empty() && base64(text).is_some() =>
            {
                unknown("may be a decimal in base64", "decimal(SCALE) or plain")
            }
            (Kind::Bytes, true)
                if !text.is_empty() && hex(text).is_some() && base64(text).is_some() =>
            {
                unknown("may be base64 or hexadecimal", "base64 or hex")
            }
            (Kind::Bytes, true) => {
                Ok(if hex(text).is_some() { Encoding::Hex } else { Encoding::Base64 })
            }
            _ => Ok(Encoding::Plain),
        }
    }

    fn bytes(&self, bytes: Vec<u8>) -> Value {
        match self.form {
            Form::Bytes => Value::Bytes(bytes),
            _ => Value::Text(Scalar::Bytes(&bytes).to_string()),
        }
    }

    fn scalar(&self, text: &str, is_string: bool, encoding: Encoding) -> Option<Value> {
        let count = || text.parse::<i64>().ok();
        let is_number =
            matches!(self.meaning, Kind::Int | Kind::Float | Kind::Decimal | Kind::Bool);
        Some(Value::Text(match encoding {
            Encoding::Base64 => return base64(text).map(|bytes| self.bytes(bytes)),
            Encoding::Hex => return hex(text).map(|bytes| self.bytes(bytes)),
            Encoding::Bits if is_number => {
                let bytes = base64(text).filter(|bytes| bytes.len() <= 8)?;
                bytes.iter().rfold(0_u64, |sum, &byte| sum << 8 | u64::from(byte)).to_string()
            }
            Encoding::Interval if is_number => text.into(),
            Encoding::Bits | Encoding::Interval => return None,
            Encoding::Decimal(scale) if is_string => decimal(text, scale)?,
            Encoding::Days if count()? == INFINITE_DAYS[0] => "infinity".into(),
            Encoding::Days if count()? == INFINITE_DAYS[1] => "-infinity".into(),
            Encoding::Days => Scalar::Date(i32::try_from(count()?).ok()?.into()).to_string(),
            Encoding::Ticks(unit) if self.meaning != Kind::Time => {
                timestamp(count()?, unit, Zone::Naive)
            }
            Encoding::Ticks(unit) | Encoding::TimeOfDay(unit) => {
                time(count()?.checked_mul(1_000_000_000 / ticks_per_second(unit))?)?
            }
            Encoding::Unzoned => text.trim_end_matches('Z').into(),
            // MySQL's BIT(1).
            Encoding::Plain
                if self.meaning == Kind::Int && !is_string && text.parse::<bool>().is_ok() =>
            {
                u8::from(text == "true").to_string()
            }
            Encoding::Plain | Encoding::Decimal(_) => return Some(self.bytes_or_text(text)),
        }))
    }

    fn bytes_or_text(&self, text: &str) -> Value {
        match self.form {
            Form::Bytes => Value::Bytes(text.into()),
            _ => Value::Text(text.into()),
        }
    }

    /// A value that an object spells: a decimal with its own scale, or one of MongoDB's extended JSON.
    fn wrapped(&self, fields: &Object<'_>) -> Option<Value> {
        let text = |name: &str| fields.get(name).map(|it| unquoted(it));
        let (name, inner) = fields.first_key_value()?;
        Some(Value::Text(match (name.as_str(), fields.len()) {
            ("scale", 2) if fields.get("value")?.get().starts_with('"') => {
                decimal(&text("value")?, text("scale")?.parse().ok()?)?
            }
            (
                "$oid" | "$uuid" | "$numberLong" | "$numberInt" | "$numberDouble"
                | "$numberDecimal",
                1,
            ) => unquoted(inner).into_owned(),
            ("$date", 1) => {
                let inner = unquoted(
                    object(inner.get())
                        .and_then(|it| it.get("$numberLong").copied())
                        .unwrap_or(inner),
                );
                let spelled = |millis| timestamp(millis, TimeUnit::Millisecond, Zone::Offset(0));
                inner.parse().map_or_else(|_| inner.to_string(), spelled)
            }
            ("$binary", _) => {
                let (content, subtype) = match object(inner.get()) {
                    Some(inner) => (*inner.get("base64")?, *inner.get("subType")?),
                    None => (*inner, *fields.get("$type")?),
                };
                let bytes = base64(&unquoted(content))?;
                match <[u8; 16]>::try_from(&bytes[..]) {
                    Ok(uuid) if unquoted(subtype) == "04" && self.meaning != Kind::Bytes => {
                        display_uuid(uuid).to_string()
                    }
                    _ => return Some(self.bytes(bytes)),
                }
            }
            _ => return None,
        }))
    }

    /// In a `document`, which is MongoDB's, a value with no wrapping means what it says.
    pub(super) fn read(
        &self,
        value: &RawValue,
        schema: Option<&Schema>,
        document: bool,
    ) -> Result<Value, String> {
        let json = value.get();
        let unfit = || format!("{} is not what the column or its encoding calls for", quoted(json));
        match (json.as_bytes()[0], &self.form) {
            (b'n', _) => Ok(Value::Null),
            (b'[', Form::List(item)) => {
                let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| unfit())?;
                let schema = schema.and_then(|it| it.items.as_deref());
                items
                    .into_iter()
                    .map(|it| item.read(it, schema, document))
                    .collect::<Result<_, _>>()
                    .map(Value::Several)
            }
            (b'{', Form::Struct(members)) => {
                let fields = object(json).ok_or_else(unfit)?;
                let member = |(name, target): &(String, Self)| match fields.get(name) {
                    Some(value) => {
                        target.read(value, schema.and_then(|it| it.member(name)), document)
                    }
                    None => Ok(Value::Null),
                };
                members.iter().map(member).collect::<Result<_, _>>().map(Value::Several)
            }
            (_, Form::List(_) | Form::Struct(_)) => Err(unfit()),
            (b'[' | b'{', _) => {
                // Among a document's own objects, one may well have a `scale` and a `value`.
                let fields = object(json)
                    .filter(|it| document == it.keys().all(|name| name.starts_with('$')));
                match fields.and_then(|fields| self.wrapped(&fields)) {
                    Some(Value::Text(text)) => Ok(self.bytes_or_text(&text)),
                    Some(other) => Ok(other),
                    None if schema.is_none_or(Schema::is_plain) && self.meaning != Kind::Bytes => {
                        let text = if document { relaxed(json) } else { Some(json.into()) };
                        text.map(Value::Text).ok_or_else(unfit)
                    }
                    None => Err(format!(
                        "{} holds encoded values, and the column is not a list or a struct",
                        quoted(json)
                    )),
                }
            }
            (first, _) => {
                let (text, is_string) = (unquoted(value), first == b'"');
                let encoding = match (schema.map(Schema::encoding), self.encoding) {
                    // A schema says "string" for bytes in any spelling.
                    (Some(Ok(Encoding::Plain)), None) if self.meaning == Kind::Bytes => {
                        self.evident(&text, is_string)?
                    }
                    (Some(Ok(Encoding::Plain) | Err(_)) | None, Some(given)) => given,
                    (Some(Ok(known)), _) => known,
                    (Some(Err(name)), None) => {
                        return Err(format!(
                            "the encoding {} is not known; give --encoded COL:HOW",
                            quoted(name)
                        ));
                    }
                    (None, None) if document => Encoding::Plain,
                    (None, None) => self.evident(&text, is_string)?,
                };
                self.scalar(&text, is_string, encoding).ok_or_else(unfit)
            }
        }
    }
}
