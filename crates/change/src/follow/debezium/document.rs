//! MongoDB's nested values as text. Debezium writes the legacy form of extended JSON, and a build stores
//! the relaxed one.

use arrow_schema::TimeUnit;
use fileset_values::Zone;
use serde_json::{Map, Value, json};

use super::value::timestamp;

/// The relaxed form spells only the times from 1970 to 9999.
const SPELLED_MILLIS: std::ops::Range<i64> = 0..253_402_300_800_000;

pub(super) fn relaxed(json: &str) -> Option<String> {
    let mut value = serde_json::from_str(json).ok()?;
    relax(&mut value);
    Some(value.to_string())
}

fn relax(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(relax),
        Value::Object(fields) => match respelled(fields) {
            Some(other) => *value = other,
            None => fields.values_mut().for_each(relax),
        },
        _ => {}
    }
}

/// `None` if the two forms agree on this object.
fn respelled(fields: &Map<String, Value>) -> Option<Value> {
    let (name, inner) = fields.iter().next()?;
    Some(match (name.as_str(), fields.len()) {
        ("$numberLong", 1) => inner.as_str()?.parse::<i64>().ok()?.into(),
        ("$binary", 2) => json!({"$binary": {"base64": inner, "subType": fields.get("$type")?}}),
        ("$date", 1) => match inner.as_i64()? {
            millis if SPELLED_MILLIS.contains(&millis) => {
                let time = timestamp(millis, TimeUnit::Millisecond, Zone::Naive);
                let time = if time.contains('.') { time.trim_end_matches('0') } else { &time };
                json!({"$date": format!("{time}Z")})
            }
            millis => json!({"$date": {"$numberLong": millis.to_string()}}),
        },
        _ => return None,
    })
}
