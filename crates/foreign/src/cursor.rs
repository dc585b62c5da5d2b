//! One row at a time: straight from the fileset where the options allow, or else as a batch of one.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray,
};
use arrow_schema::{DataType, Field, Fields, Schema, SchemaRef};
use fileset::{
    Error, ErrorKind, Fileset, Lookup, LookupOptions, OnMiss, Options, Record, Reference, Result,
    RunOptions, Stage, Value,
};
use fileset_common::items;
use fileset_common::parallel::lock;
use fileset_values::{counted, is_remote};

/// The name of the input column that holds the point, as messages show it.
const AT: &str = "at value";

/// Where a cursor puts the matches of one call.
pub trait Answer {
    /// Forgets the last call's.
    fn clear(&mut self);

    /// Adds these columns of a stored row.
    fn push_record(&mut self, record: Record<'_>, schema: &Schema, columns: &[usize])
    -> Result<()>;

    /// Adds each row's columns from `first` on.
    fn push_batch(&mut self, batch: &RecordBatch, first: usize) -> Result<()>;
}

/// Clones share references, connections and caches, and reload together.
#[derive(Clone)]
pub struct Cursor {
    stage: Stage,
    /// A text column for each value of a call, and then for the point if there is one.
    input: SchemaRef,
    has_point: bool,
    /// The columns that a match has.
    pub fields: Fields,
    direct: Option<Direct>,
}

/// Columns of a fileset that no option stands in the way of.
#[derive(Clone)]
struct Direct {
    view: View,
    /// The reloads that `view` has followed. A switched path may repeat a generation's number.
    reloads: u64,
    newest: Arc<(AtomicU64, Mutex<View>)>,
}

#[derive(Clone)]
struct View {
    fileset: Fileset,
    schema: SchemaRef,
    columns: Vec<usize>,
}

impl View {
    fn new<'a>(fileset: Fileset, names: impl Iterator<Item = &'a String>) -> Result<Self> {
        let columns = names.map(|name| fileset.column(name)).collect::<Result<_, _>>()?;
        Ok(Self { schema: fileset.schema(), fileset, columns })
    }
}

/// `None` for a reference of another kind: a database, or a plain file.
pub fn fileset_at(path: &Path) -> Result<Option<Fileset>> {
    if matches!(Reference::from(path), Reference::Database(_)) {
        return Ok(None);
    }
    let may_be_plain = || path.exists() || is_remote(path);
    match Fileset::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound && may_be_plain() => Ok(None),
        opened => opened.map(Some),
    }
}

impl Cursor {
    /// Calls give the key's values, in the key's order.
    pub fn open(path: &Path, mut options: LookupOptions, run: RunOptions) -> Result<Self> {
        let given = options.given();
        if let Some(name) = given.iter().find(|name| ["on", "at", "when"].contains(&name.as_str()))
        {
            return Err(Error::usage(format!(
                "{name} names input columns: use fileset_open, then fileset_stage_cursor"
            )));
        }
        let fileset = fileset_at(path)?.map(|it| it.reading(&run.read)).transpose()?;
        let (parts, has_point) = match fileset.as_ref().map(Fileset::info).transpose()? {
            Some(info) => (info.key.len(), info.range.is_some() || info.as_of.is_some()),
            None => {
                let keys = &options.keys;
                (items(&keys.key).len(), !keys.range.is_empty() || keys.as_of.is_some())
            }
        };
        options.on = (1..=parts).map(|part| format!("key value {part}")).collect();
        options.at = has_point.then(|| AT.into());
        if options.default.is_empty() && options.rejects.is_none() {
            options.on_miss.get_or_insert(OnMiss::Drop);
        }

        let (select, columns) = (items(&options.select), options.on.clone());
        let reference = fileset.clone().map_or_else(|| path.into(), Reference::from);
        let stage = Stage::open(vec![Lookup::new(reference, options)], run)?;
        let mut cursor = Self::new(stage, &columns, has_point)?;

        // A column that is renamed is not found here, which leaves it to the stage.
        let all = || cursor.fields.iter().map(|field| field.name().clone()).collect();
        let names = if select.is_empty() { all() } else { select };
        let fileset = fileset.filter(|_| given.iter().all(|name| name == "select"));
        cursor.direct = fileset.and_then(|it| View::new(it, names.iter()).ok()).map(|view| {
            Direct { newest: Arc::new((0.into(), view.clone().into())), reloads: 0, view }
        });
        Ok(cursor)
    }

    /// Calls give the values of these input columns, and then perhaps the point.
    pub fn new(stage: Stage, columns: &[String], has_point: bool) -> Result<Self> {
        if let Some(name) = stage.whole_input_option() {
            let message = format!("{name} applies to a whole input, so a cursor cannot take it");
            return Err(Error::usage(message));
        }
        let names = columns.iter().map(String::as_str).chain(has_point.then_some(AT));
        let fields: Vec<_> = names.map(|name| Field::new(name, DataType::Utf8, true)).collect();
        let input = Arc::new(Schema::new(fields));
        let output = stage.probe_batch(&RecordBatch::new_empty(input.clone()))?.schema();
        let added = output.fields().iter().skip(input.fields().len());
        let fields = added.cloned().collect();
        Ok(Self { stage, input, has_point, fields, direct: None })
    }

    /// Returns whether it moved to another generation.
    pub fn reload(&self) -> Result<bool> {
        // The stage refuses a generation whose key or columns have changed.
        let mut moved = self.stage.reload()?;
        if let Some((reloads, view)) = self.direct.as_ref().map(|direct| &*direct.newest) {
            let mut view = lock(view);
            if let Some(newer) = view.fileset.newer()? {
                let names = view.columns.iter().map(|&column| view.schema.field(column).name());
                *view = View::new(newer, names)?;
                reloads.fetch_add(1, Ordering::Release);
                moved = true;
            }
        }
        Ok(moved)
    }

    /// The generation that it has reached, if it reads the fileset directly.
    #[inline]
    fn view(&mut self) -> Option<&View> {
        let Direct { view, reloads, newest } = self.direct.as_mut()?;
        let latest = newest.0.load(Ordering::Acquire);
        if std::mem::replace(reloads, latest) != latest {
            *view = lock(&newest.1).clone();
        }
        Some(view)
    }

    /// Replaces `found` with the matches.
    pub fn get(
        &mut self,
        values: &[Value<'_>],
        at: Option<Value<'_>>,
        found: &mut impl Answer,
    ) -> Result<()> {
        found.clear();
        let wanted = self.input.fields().len() - usize::from(self.has_point);
        if values.len() != wanted {
            let (wanted, given) = (counted(wanted as u64, "value"), values.len());
            return Err(Error::usage(format!("the lookup takes {wanted}, not {given}")));
        }
        if at.is_some() && !self.has_point {
            return Err(Error::usage("at needs a cursor on a reference with range or as_of"));
        }
        let at = self.has_point.then(|| at.unwrap_or(Value::Null));

        if let Some(view) = self.view() {
            let mut records = view.fileset.matches(values, at)?;
            return records.try_for_each(|it| found.push_record(it?, &view.schema, &view.columns));
        }
        let names = self.input.fields().iter().map(|field| field.name());
        let columns = names.zip(values.iter().chain(&at).map(column_of));
        let row = RecordBatch::try_from_iter(columns)?;
        found.push_batch(&self.stage.probe_batch(&row)?, row.num_columns())
    }

    /// Replaces `found` with all of a key's rows, at whatever point.
    pub fn history(&mut self, values: &[Value<'_>], found: &mut impl Answer) -> Result<()> {
        found.clear();
        let refusal = "a history needs a cursor on a fileset, with no option but select";
        let view = self.view().ok_or_else(|| Error::usage(refusal))?;
        let mut records = view.fileset.get_all(values, None)?.into_iter();
        records.try_for_each(|it| found.push_record(it, &view.schema, &view.columns))
    }
}

fn column_of(value: &Value<'_>) -> ArrayRef {
    match *value {
        Value::Null => Arc::new(StringArray::new_null(1)),
        Value::Int(whole) => match i64::try_from(whole) {
            Ok(whole) => Arc::new(Int64Array::from(vec![whole])),
            Err(_) => Arc::new(StringArray::from(vec![whole.to_string()])),
        },
        Value::Float(float) => Arc::new(Float64Array::from(vec![float])),
        Value::Bool(truth) => Arc::new(BooleanArray::from(vec![truth])),
        Value::Text(text) => Arc::new(StringArray::from(vec![text])),
        Value::Bytes(bytes) => Arc::new(BinaryArray::from(vec![bytes])),
    }
}
