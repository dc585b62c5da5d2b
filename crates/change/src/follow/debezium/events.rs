//! From lines of input to rows and what to do with them.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use arrow_schema::{DataType, Field};
use fileset_common::quoted;
use serde_json::value::RawValue;

use super::columns::{Columns, Image};
use super::envelope::{
    Envelope, MOST_WRAPPINGS, Notice, Origin, RowSchema, object, split, unquoted,
};
use super::value::Value;
use crate::follow::rows::Action;

const MOST_NOTES: usize = 100;
const NO_ROW: &str =
    "the event has no row in `after`; for MongoDB, set capture.mode=change_streams_update_full";
const NO_OLD_KEY: &str = "the event lacks the fileset's key in `before`; key the fileset by the table's \
                          primary key, log whole old rows, or print each message's key before its value";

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

/// MongoDB's connector looks each updated document up, unless it is told not to. It finds none if that
/// has been deleted since, in which case the deletion follows.
#[derive(Default)]
struct Lookups {
    /// Whether any has found its document.
    are_made: bool,
    /// Until then, the messages' keys of those that have not, and when each came.
    failed: HashMap<Option<String>, (Instant, u64)>,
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
    noted: HashSet<String>,
    /// The `source` of the last event, if it was a deletion. A changed key is that and an insert.
    deletion: Option<String>,
    /// Whether the messages' keys are known to name the fileset's rows.
    has_own_keys: bool,
    lookups: Lookups,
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

    /// Fails, with its line, if an update had no document, and its deletion is overdue.
    pub(super) fn check_lookups(&self, has_ended: bool) -> Result<(), (u64, String)> {
        const PATIENCE: Duration = Duration::from_secs(10);
        match self.lookups.failed.values().min() {
            Some((time, line)) if has_ended || time.elapsed() > PATIENCE => {
                Err((*line, NO_ROW.into()))
            }
            _ => Ok(()),
        }
    }

    /// Says a thing once, unless much has been said.
    fn note(&mut self, note: String) {
        if self.noted.len() < MOST_NOTES && self.noted.insert(note.clone()) {
            self.read.notes.push(note);
        }
    }

    /// Reads one line. If it fails, nothing of it has been read.
    pub(super) fn push(&mut self, line: &[u8]) -> Result<(), String> {
        let line =
            str::from_utf8(line).map_err(|_| "this is not UTF-8")?.trim_start_matches('\u{feff}');
        match split(line)? {
            (key, Some(value)) => self.unwrap(value, key, None, MOST_WRAPPINGS),
            (_, None) => Ok(()),
        }
    }

    /// `key` is the Kafka message's. The event may be wrapped up to `wrappings` times.
    fn unwrap(
        &mut self,
        json: &str,
        key: Option<&str>,
        schema: Option<&RawValue>,
        wrappings: u32,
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
                let (own_key, left) = (own_key.map(unquoted), wrappings.checked_sub(1));
                let left = left.ok_or("the event is wrapped in `payload` too many times")?;
                self.unwrap(unquoted(payload).trim(), own_key.as_deref().or(key), schema, left)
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
            self.note(format!("passed over the events of {table}; see --table"));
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
            if schema.is_none() && !is_document && new.is_some() {
                self.read.notes.push(
                    "the events have no schema, so a date, time or decimal is stored as Debezium encodes it, \
                     unless --encoded names its column"
                        .into(),
                );
            }
            self.first_fields =
                after.as_deref().zip(new).map(|(json, image)| fields_of(json, image));
            return Ok(());
        };
        // PostgreSQL's connector makes up an old version that it lacks, even from a column's default.
        let old_row = |old| columns.old_row(old, !origin.is_postgres);
        let row_of_key = || key.map_or(Ok(None), |key| columns.row_of_key(key));
        let (source, mut rows, mut notes) =
            (event.source.map(RawValue::get), Vec::new(), Vec::new());
        match (op, new) {
            ("c" | "r" | "u", Some(new)) => {
                let left = old.filter(|_| op == "u").map_or(Ok(None), old_row)?;
                if op == "u"
                    && left.is_none()
                    && !self.has_own_keys
                    && key.and_then(object).is_some()
                {
                    row_of_key()?.ok_or(NO_OLD_KEY)?;
                    self.has_own_keys = true;
                }
                let has_moved =
                    left.is_some() || source.is_some() && self.deletion.as_deref() == source;
                rows.extend(left.map(|row| (row, Action::Leave, Vec::new())));
                let (row, lacking) = columns.new_row(new)?;
                rows.push((row, if has_moved { Action::Arrive } else { Action::Put }, lacking));
                if std::mem::replace(&mut self.width, new.fields.len()) != new.fields.len() {
                    notes = columns.notes(new);
                }
                if event.description.is_some() {
                    self.lookups = Lookups { are_made: true, failed: HashMap::new() };
                }
            }
            ("u", None) if event.description.is_some() => {
                if !self.lookups.are_made {
                    let key = key.map(str::to_owned);
                    self.lookups.failed.entry(key).or_insert((Instant::now(), self.line));
                }
            }
            ("c" | "r" | "u", None) => return Err(NO_ROW.into()),
            ("d", _) => {
                let old =
                    old.filter(|old| !(origin.is_postgres && columns.may_lack_key(*old, key)));
                let row =
                    old.map_or(Ok(None), old_row)?.map_or_else(row_of_key, |it| Ok(Some(it)))?;
                rows.push((row.ok_or(NO_OLD_KEY)?, Action::Delete, Vec::new()));
                self.lookups.failed.remove(&key.map(str::to_owned));
            }
            ("t", _) => {
                let Read { is_truncated, rows, actions, lines, .. } = &mut self.read;
                (*is_truncated, *rows, *actions, *lines) =
                    (true, Vec::new(), Vec::new(), Vec::new());
            }
            _ => return Err(format!("the operation {} is not known", quoted(op))),
        }
        notes.into_iter().for_each(|note| self.note(note));
        self.deletion = source.filter(|_| op == "d").map(str::to_owned);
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
