//! Options set by name, as a job file and other languages give them.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::alternative::Alternative;
use super::build::{BuildOptions, UpdateOptions};
use super::lookup::{LookupOptions, RunOptions};
use super::read::ReadOptions;
use super::resources::Resources;
use crate::error::{Error, Result, quoted};

/// Options that can be set by their flags' names, with `_` for `-`.
pub trait Options: Default + Serialize + DeserializeOwned {
    /// Takes out of `named` the values that belong to these options, and leaves the rest.
    ///
    /// A list may be given as one text, as an array, or as an object: `{"tier": "none"}` is
    /// `tier=none` to `default`, and `tier:none` to `select`. A null leaves the default.
    fn take_from(named: &mut Map<String, Value>) -> Result<Self> {
        let known = to_map(&Self::default());
        let mut taken = Map::new();
        for (name, value) in std::mem::take(named) {
            let field = name.replace('-', "_");
            match known.get(&field) {
                None => drop(named.insert(name, value)),
                Some(_) if value.is_null() => {}
                Some(_) if field == "otherwise" => drop(taken.insert(field, alternatives(value)?)),
                Some(Value::Array(_)) => {
                    drop(taken.insert(field.clone(), list(&field, value).into()))
                }
                Some(_) => drop(taken.insert(field.clone(), scalar::<Self>(&field, value)?)),
            }
        }
        serde_json::from_value(taken.into()).map_err(|error| Error::usage(error.to_string()))
    }

    /// As [`Self::take_from`], but a name that is left over is an error.
    fn from_named(mut named: Map<String, Value>) -> Result<Self> {
        let options = Self::take_from(&mut named)?;
        let Some(unknown) = named.keys().next() else { return Ok(options) };
        let known: Vec<_> = to_map(&options).into_iter().map(|(name, _)| name).collect();
        let (unknown, known) = (quoted(unknown), known.join(", "));
        Err(Error::usage(format!("there is no option {unknown}; the options are {known}")))
    }

    /// The names of the options that differ from their defaults.
    fn given(&self) -> Vec<String> {
        let defaults = to_map(&Self::default());
        let given =
            to_map(self).into_iter().filter(|(name, value)| defaults.get(name) != Some(value));
        given.map(|(name, _)| name).collect()
    }
}

impl Options for BuildOptions {}
impl Options for UpdateOptions {}
impl Options for LookupOptions {}
impl Options for RunOptions {}
impl Options for ReadOptions {}
impl Options for Resources {}

/// Each option, by its name.
pub fn to_map(options: &impl Serialize) -> Map<String, Value> {
    match serde_json::to_value(options) {
        Ok(Value::Object(map)) => map,
        _ => Map::new(),
    }
}

fn text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

pub(super) fn list(field: &str, value: Value) -> Vec<String> {
    let joint = if matches!(field, "select" | "type" | "key") { ':' } else { '=' };
    match value {
        Value::Array(items) => items.into_iter().map(text).collect(),
        Value::Object(pairs) => {
            let items = |(name, value): (String, Value)| {
                // Only a reading option may be a list itself.
                let values = match value {
                    Value::Null => Vec::new(),
                    Value::Array(values) if field == "reference_option" => values,
                    one => vec![one],
                };
                values.into_iter().map(move |value| format!("{name}{joint}{}", text(value)))
            };
            pairs.into_iter().flat_map(items).collect()
        }
        one => vec![text(one)],
    }
}

/// Checks each table alone, so that an error can give its number.
fn alternatives(value: Value) -> Result<Value> {
    let tables = if let Value::Array(tables) = value { tables } else { vec![value] };
    for (table, number) in tables.iter().zip(1..) {
        Alternative::try_from(table.clone())
            .map_err(|error| error.within(format_args!("otherwise {number}")))?;
    }
    Ok(tables.into())
}

/// Checks one value alone, so that an error can name its option. A number serves as its digits,
/// and text as the number or truth that it spells.
fn scalar<T: Options>(field: &str, value: Value) -> Result<Value> {
    let check = |value: Value| {
        let alone = Map::from_iter([(field.to_owned(), value.clone())]);
        serde_json::from_value::<T>(alone.into()).map(|_| value)
    };
    let checked = match &value {
        Value::Number(number) => check(number.to_string().into()).or_else(|as_text| {
            let wants_a_number = as_text.to_string().starts_with("invalid type");
            if wants_a_number { check(value) } else { Err(as_text) }
        }),
        Value::String(text)
            if let Ok(plain @ (Value::Bool(_) | Value::Number(_))) = text.parse() =>
        {
            check(value).or_else(|as_text| check(plain).map_err(|_| as_text))
        }
        _ => check(value),
    };
    checked.map_err(|error| {
        Error::usage(format!("{field}: {}", fileset_values::printable(&error.to_string())))
    })
}
