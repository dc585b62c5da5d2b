//! From lines of input to rows and what to do with them.

use std::collections::HashSet;

use arrow_schema::{DataType, Field};
use fileset_common::quoted;
use serde_json::value::RawValue;

use super::columns::{Columns, Image};
use super::envelope::{Envelope, Notice, Origin, RowSchema, object, split, unquoted};
use super::value::Value;
use crate::follow::pending::Action;

const MOST_NOTES: usize = 100;

/// What has been read, and not yet taken.
#[derive(Default)]
pub(super) struct Read {
    /// The table was emptied before these rows.
    pub(super) is_truncated: bool,
    pub(super) rows: Vec<Vec<Value>>,
    pub(super) actions: Vec<(Action, Vec<usize>)>,
    /// The line of each row.
    pub(super) lines: Vec<u64>,
    pub(super) events: u64,
    pub(super) has_heartbeat: bool,
    pub(super) notes: Vec<String>,
}

/// Reads events in their order.
#[derive(Default)]
pub(super) struct Events {
    /// The table that is wanted, if the user has named one.
    wanted: Option<String>,
    /// The table of the events so far.
    table: Vec<String>,
    schema: RowSchema,
    /// How many fields the last row had.
    width: usize,
    /// The columns and tables that are known to be left out.
    noted: HashSet<String>,
    pub(super) line: u64,
    pub(super) position: Option<String>,
    /// `None` until there is a fileset. The first row then only gives `first_fields`.
    pub(super) columns: Option<Columns>,
    pub(super) first_fields: Option<Vec<Field>>,
    pub(super) read: Read,
}

/// The columns of a new fileset, for rows like this one.
fn fields_of(json: &str, image: Image<'_>) -> Vec<Field> {
    let ordered: serde_json::Map<_, _> = serde_json::from_str(json).unwrap_or_default();
    let field = |(name, value): (&String, &serde_json::Value)| {
        let data_type = match image.schema.and_then(|it| it.member(name)) {
            Some(schema) => schema.data_type(),
            None if value.is_boolean() => DataType::Boolean,
            None if value.is_i64() && !image.is_document => DataType::Int64,
            None if value.is_f64() && !image.is_document => DataType::Float64,
            None => DataType::Utf8,
        };
        Field::new(name, data_type, true)
    };
    ordered.iter().map(field).collect()
}

impl Events {
    pub(super) fn of(wanted: Option<String>) -> Self {
        Self { wanted, ..Self::default() }
    }

    /// Reads one line. If it fails, nothing of it has been read.
    pub(super) fn push(&mut self, line: &[u8]) -> Result<(), String> {
        let line =
            str::from_utf8(line).map_err(|_| "this is not UTF-8")?.trim_start_matches('\u{feff}');
        match split(line)? {
            (key, Some(value)) => self.unwrap(value, key, None),
            (_, None) => Ok(()),
        }
    }

    /// `key` is the Kafka message's.
    fn unwrap(
        &mut self,
        json: &str,
        key: Option<&str>,
        schema: Option<&RawValue>,
    ) -> Result<(), String> {
        const NO_EVENT: &str = "this is not a change event: it has no `op`; if the connector flattens its \
                                events with ExtractNewRecordState, remove that transform";
        if json == "null" {
            return Ok(());
        }
        let envelope =
            serde_json::from_str::<Envelope<'_>>(json).ok().filter(|_| json.starts_with('{'));
        match envelope.ok_or(NO_EVENT)? {
            envelope @ Envelope { op: Some(op), .. } => {
                self.change(&unquoted(op), &envelope, key, schema)
            }
            Envelope { payload: Some(payload), schema, key: own_key, .. } => {
                let own_key = own_key.map(unquoted);
                self.unwrap(unquoted(payload).trim(), own_key.as_deref().or(key), schema)
            }
            _ => {
                self.read.has_heartbeat |=
                    matches!(Notice::of(json).ok_or(NO_EVENT)?, Notice::Heartbeat);
                Ok(())
            }
        }
    }

    /// Whether an event is of the table that is followed.
    fn is_wanted(&mut self, origin: &Origin) -> Result<bool, String> {
        if origin.table.is_empty() || origin.table == self.table {
            return Ok(true);
        } else if self.wanted.as_ref().is_some_and(|name| !origin.is_of(name)) {
            let table = quoted(&origin.table.join("."));
            if self.noted.len() < MOST_NOTES && self.noted.insert(table.clone()) {
                self.read.notes.push(format!("passed over the events of {table}; see --table"));
            }
            return Ok(false);
        }
        // Shards of one table have one name, in several databases.
        if self
            .table
            .last()
            .is_some_and(|name| Some(name) != origin.table.last() || self.wanted.is_none())
        {
            let [first, second] = [&self.table, &origin.table].map(|it| quoted(&it.join(".")));
            return Err(format!(
                "there are events of {first} and of {second}; choose with --table"
            ));
        }
        self.table.clone_from(&origin.table);
        Ok(true)
    }

    fn change(
        &mut self,
        op: &str,
        event: &Envelope<'_>,
        key: Option<&str>,
        schema: Option<&RawValue>,
    ) -> Result<(), String> {
        let origin = Origin::of(event.source);
        if op == "m" || !self.is_wanted(&origin)? {
            return Ok(());
        }
        let (before, after) = (event.before.map(unquoted), event.after.map(unquoted));
        let is_document =
            [event.before, event.after].iter().flatten().any(|it| it.get().starts_with('"'));
        let schema = self.schema.of(schema)?;
        let (old_fields, new_fields) =
            (before.as_deref().and_then(object), after.as_deref().and_then(object));
        let [old, new] = [&old_fields, &new_fields]
            .map(|it| Some(Image { fields: it.as_ref()?, schema, is_document }));
        let Some(columns) = &self.columns else {
            self.first_fields =
                after.as_deref().zip(new).map(|(json, image)| fields_of(json, image));
            return Ok(());
        };
        let old = || old.map_or(Ok(None), |old| columns.old_row(old));
        let mut rows = Vec::new();
        match (op, new) {
            ("c" | "r" | "u", Some(new)) => {
                if op == "u" {
                    rows.extend(old()?.map(|row| (row, Action::Leave, Vec::new())));
                }
                let (row, lacking) = columns.new_row(new)?;
                rows.push((row, Action::Put, lacking));
                if std::mem::replace(&mut self.width, new.fields.len()) != new.fields.len() {
                    let unread = columns.unread(new).filter(|it| {
                        self.noted.len() < MOST_NOTES && self.noted.insert((*it).clone())
                    });
                    let note = |name: &String| {
                        format!("left out the column {}, which the fileset lacks", quoted(name))
                    };
                    self.read.notes.extend(unread.map(note));
                }
            }
            ("c" | "r" | "u", None) => {
                return Err("the event has no row in `after`; for MongoDB, set \
                            capture.mode=change_streams_update_full"
                    .into());
            }
            ("d", _) => {
                let row = match old()? {
                    None => key.map_or(Ok(None), |key| row_of_key(columns, key))?,
                    found => found,
                };
                let row = row.ok_or(
                    "the deletion lacks the fileset's key in `before`; key the fileset by the table's \
                     primary key, log whole old rows, or print each message's key before its value",
                )?;
                rows.push((row, Action::Delete, Vec::new()));
            }
            ("t", _) => {
                let Read { is_truncated, rows, actions, lines, .. } = &mut self.read;
                (*is_truncated, *rows, *actions, *lines) =
                    (true, Vec::new(), Vec::new(), Vec::new());
            }
            _ => return Err(format!("the operation {} is not known", quoted(op))),
        }
        for (row, action, lacking) in rows {
            self.read.rows.push(row);
            self.read.actions.push((action, lacking));
            self.read.lines.push(self.line);
        }
        self.read.events += 1;
        self.position = origin.position.or(self.position.take());
        Ok(())
    }
}

/// The row that a Kafka message's key names. MongoDB's has the document's `_id`, as JSON, in `id`.
fn row_of_key(columns: &Columns, key: &str) -> Result<Option<Vec<Value>>, String> {
    let Some(outer) = object(key) else { return Ok(None) };
    let payload = outer.get("payload").filter(|_| outer.contains_key("schema"));
    let schema = payload.and_then(|_| serde_json::from_str(outer["schema"].get()).ok());
    let fields = payload.and_then(|it| object(it.get())).unwrap_or_else(|| outer.clone());
    let own =
        columns.old_row(Image { fields: &fields, schema: schema.as_ref(), is_document: false })?;
    let Some(id) = fields.get("id").filter(|_| own.is_none() && fields.len() == 1) else {
        return Ok(own);
    };
    let document = format!("{{\"_id\":{}}}", unquoted(id));
    let Some(fields) = object(&document) else { return Ok(None) };
    columns.old_row(Image { fields: &fields, schema: None, is_document: true })
}
