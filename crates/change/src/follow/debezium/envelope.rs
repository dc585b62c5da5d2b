//! One line of input: Debezium's envelope, in any of the wrappings that its converters and Kafka's
//! tools give it.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::encoding::Schema;

/// Kafka's converter and `kcat` each wrap an event once. Each wrapping takes room on the stack.
pub(super) const MOST_WRAPPINGS: u32 = 8;

/// An object, with its values unread.
pub(super) type Object<'a> = BTreeMap<String, &'a RawValue>;

/// `None` for a value that is no object.
pub(super) fn object(json: &str) -> Option<Object<'_>> {
    serde_json::from_str(json).ok()
}

/// A value's own JSON or, if it is a string, the JSON that the string holds.
pub(super) fn unquoted(value: &RawValue) -> Cow<'_, str> {
    match value.get() {
        quoted if quoted.starts_with('"') => {
            serde_json::from_str(quoted).map_or(quoted.into(), Cow::Owned)
        }
        json => json.into(),
    }
}

/// A null counts as absent.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Envelope<'a> {
    #[serde(borrow)]
    pub(super) schema: Option<&'a RawValue>,
    pub(super) payload: Option<&'a RawValue>,
    /// What `kcat -J` calls the message's key.
    pub(super) key: Option<&'a RawValue>,
    pub(super) op: Option<&'a RawValue>,
    pub(super) before: Option<&'a RawValue>,
    pub(super) after: Option<&'a RawValue>,
    pub(super) source: Option<&'a RawValue>,
    /// What an update of MongoDB's has changed.
    #[serde(rename = "updateDescription")]
    pub(super) description: Option<&'a RawValue>,
}

/// What a line that has no `op` is.
pub(super) enum Notice {
    Heartbeat,
    /// A tombstone, the start or end of a transaction, or a change of schema.
    Other,
}

impl Notice {
    pub(super) fn of(json: &str) -> Option<Self> {
        let fields = object(json)?;
        let has = |name: &str| fields.contains_key(name);
        let is_boundary =
            fields.get("status").is_some_and(|it| ["\"BEGIN\"", "\"END\""].contains(&it.get()));
        match () {
            () if fields.len() == 1 && has("ts_ms") => Some(Self::Heartbeat),
            () if has("payload") || is_boundary || has("ddl") || has("tableChanges") => {
                Some(Self::Other)
            }
            () => None,
        }
    }
}

/// Tells an event from a message's key, which may be wrapped in the same way, up to `wrappings` times.
fn is_event(fields: &Object<'_>, wrappings: u32) -> bool {
    let inner = || {
        let wrappings = wrappings.checked_sub(1)?;
        object(&unquoted(fields.get("payload")?)).map(|it| is_event(&it, wrappings))
    };
    fields.contains_key("op") || inner() == Some(true)
}

/// The message's value, and its key if the line has one before it, as Kafka's tools can print.
pub(super) fn split(line: &str) -> Result<(Option<&str>, Option<&str>), String> {
    // After a key, kcat prints a tombstone as nothing, or as NULL. Alone, it may be NULL too.
    let (key, value) = line.rsplit_once('\t').unwrap_or(("", line));
    let is_key = |key: Object<'_>| !is_event(&key, MOST_WRAPPINGS);
    let is_blank = value.trim().is_empty() && object(key).is_some_and(is_key);
    if is_blank || value.trim() == "NULL" {
        return Ok((None, None));
    }
    let mut values = serde_json::Deserializer::from_str(line).into_iter::<&RawValue>();
    let mut next = || values.next().transpose().map(|it| it.map(RawValue::get));
    let not_json = |error: serde_json::Error| {
        let message = error.to_string();
        format!("this is not JSON: {}", message.split(" at line").next().unwrap_or_default())
    };
    match (next().map_err(not_json)?, next().map_err(not_json)?, next().map_err(not_json)?) {
        (value, None, _) => Ok((None, value)),
        (key, value, None) if key.and_then(object).is_none_or(is_key) => Ok((key, value)),
        _ => Err("there are several events on this line".into()),
    }
}

/// The fields of a Kafka message's key, and their schema.
pub(super) fn key_fields(key: &str) -> Option<(Object<'_>, Option<Schema>)> {
    let outer = object(key)?;
    let Some((payload, schema)) = outer.get("payload").zip(outer.get("schema")) else {
        return Some((outer, None));
    };
    Some((object(payload.get())?, serde_json::from_str(schema.get()).ok()))
}

/// Which table an event is of, and where in the source's log.
pub(super) struct Origin {
    /// Its database, schema and table, as far as it says.
    pub(super) table: Vec<String>,
    pub(super) position: Option<String>,
    pub(super) is_postgres: bool,
}

impl Origin {
    pub(super) fn of(source: Option<&RawValue>) -> Self {
        const TABLE: [&str; 4] = ["db", "schema", "table", "collection"];
        /// Of PostgreSQL, MySQL, Oracle, SQL Server and MongoDB.
        const POSITION: [&str; 6] = ["lsn", "file", "pos", "scn", "commit_lsn", "ord"];
        let fields = source.and_then(|it| object(it.get())).unwrap_or_default();
        let value =
            |name: &str| fields.get(name).filter(|it| it.get() != "null").map(|it| unquoted(it));
        let position = POSITION.iter().filter_map(|name| Some(format!("{name}={}", value(name)?)));
        Self {
            table: TABLE.into_iter().filter_map(value).map(Cow::into_owned).collect(),
            is_postgres: value("connector").is_some_and(|it| it == "postgresql"),
            position: Some(position.collect::<Vec<_>>().join(" ")).filter(|it| !it.is_empty()),
        }
    }

    /// Whether a name, with or without its schema and database, is this table's.
    pub(super) fn is_of(&self, name: &str) -> bool {
        let (own, name) = (format!(".{}", self.table.join(".")), format!(".{name}"));
        own.to_lowercase().ends_with(&name.to_lowercase())
    }
}

/// The schema of an envelope's rows, which is parsed again only when it changes.
#[derive(Default)]
pub(super) struct RowSchema {
    json: String,
    row: Option<Schema>,
}

impl RowSchema {
    pub(super) fn of(&mut self, envelope: Option<&RawValue>) -> Result<Option<&Schema>, String> {
        let json = envelope.map_or("", RawValue::get);
        if self.json != json {
            let parsed = envelope.map(|it| serde_json::from_str::<Schema>(it.get())).transpose();
            let parsed = parsed.map_err(|error| format!("its schema cannot be read: {error}"))?;
            let row = parsed.and_then(|it| it.member("after").or(it.member("before")).cloned());
            // MongoDB's rows are strings, whose values say their own types.
            (self.json, self.row) = (json.to_owned(), row.filter(|row| !row.fields.is_empty()));
        }
        Ok(self.row.as_ref())
    }
}
