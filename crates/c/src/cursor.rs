//! One row at a time: straight from the fileset where the options allow, or else as a batch of one.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use fileset::{
    ErrorKind, Fileset, Lookup, LookupOptions, OnMiss, Options, Reference, RunOptions, Stage, Value,
};
use fileset_values::split_list;

use crate::failure::{Failure, Result};
use crate::run::lock;
use crate::texts::Texts;

/// The name of the input column that holds the point, as messages show it.
const AT: &str = "at value";

/// Clones share references, connections and caches, and reload together.
#[derive(Clone)]
pub(crate) struct Cursor {
    stage: Stage,
    /// A text column for each value of a call, and then for the point if there is one.
    input: SchemaRef,
    has_point: bool,
    /// The names of the columns that a match has.
    pub(crate) names: Arc<[String]>,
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

fn items(list: &[String]) -> Vec<String> {
    list.iter().flat_map(|element| split_list(element)).collect()
}

/// An option that a cursor would apply to each row as if that were a whole input.
pub(crate) fn whole_input_option(lookups: &[Lookup], run: &RunOptions) -> Option<String> {
    let given = lookups.iter().flat_map(|lookup| lookup.options.given()).chain(run.given());
    let names = ["rejects", "max_miss_rate", "save_fetched", "stats"];
    given.into_iter().find(|name| names.contains(&&**name))
}

pub(crate) fn refuse(option: Option<&String>) -> Result<()> {
    option.map_or(Ok(()), |name| {
        Err(Failure::usage(format!("{name} applies to a whole input, so a cursor cannot take it")))
    })
}

impl Cursor {
    /// Calls give the key's values, in the key's order.
    pub(crate) fn open(path: &Path, mut options: LookupOptions, run: RunOptions) -> Result<Self> {
        let given = options.given();
        if let Some(name) = given.iter().find(|name| ["on", "at", "when"].contains(&name.as_str()))
        {
            return Err(Failure::usage(format!(
                "{name} names input columns: use fileset_open, then fileset_stage_cursor"
            )));
        }
        let fileset = match Reference::from(path) {
            Reference::Database(_) => None,
            _ => match Fileset::open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound && path.exists() => None,
                opened => Some(opened?.reading(&run.read)?),
            },
        };
        let (parts, has_point) = match fileset.as_ref().map(Fileset::info).transpose()? {
            Some(info) => (info.key.len(), info.range.is_some() || info.as_of.is_some()),
            None => {
                let keys = &options.keys;
                (items(&keys.key).len(), !keys.range.is_empty() || keys.as_of.is_some())
            }
        };
        options.on = (1..=parts).map(|part| format!("key value {part}")).collect();
        options.at = has_point.then(|| AT.into());
        if options.default.is_empty() {
            options.on_miss.get_or_insert(OnMiss::Drop);
        }

        let (select, columns) = (items(&options.select), options.on.clone());
        let reference = fileset.clone().map_or_else(|| path.into(), Reference::from);
        let lookups = vec![Lookup::new(reference, options)];
        refuse(whole_input_option(&lookups, &run).as_ref())?;
        let mut cursor = Self::new(Stage::open(lookups, run)?, &columns, has_point)?;

        // A column that is renamed is not found here, which leaves it to the stage.
        let names = if select.is_empty() { &cursor.names[..] } else { &select };
        let fileset = fileset.filter(|_| given.iter().all(|name| name == "select"));
        cursor.direct = fileset.and_then(|it| View::new(it, names.iter()).ok()).map(|view| {
            Direct { newest: Arc::new((0.into(), view.clone().into())), reloads: 0, view }
        });
        Ok(cursor)
    }

    /// Calls give the values of these input columns, and then perhaps the point.
    pub(crate) fn new(stage: Stage, columns: &[String], has_point: bool) -> Result<Self> {
        let names = columns.iter().map(String::as_str).chain(has_point.then_some(AT));
        let fields: Vec<_> = names.map(|name| Field::new(name, DataType::Utf8, true)).collect();
        let input = Arc::new(Schema::new(fields));
        let output = stage.probe_batch(&RecordBatch::new_empty(input.clone()))?.schema();
        let added = output.fields().iter().skip(input.fields().len());
        let names = added.map(|field| field.name().clone()).collect();
        Ok(Self { stage, input, has_point, names, direct: None })
    }

    /// Returns whether it moved to another generation.
    pub(crate) fn reload(&self) -> Result<bool> {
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

    /// Replaces `found` with the matches.
    pub(crate) fn get(
        &mut self,
        values: &[Value<'_>],
        at: Option<&str>,
        found: &mut Texts,
    ) -> Result<()> {
        found.clear();
        let wanted = self.input.fields().len() - usize::from(self.has_point);
        if values.len() != wanted {
            let given = values.len();
            return Err(Failure::usage(format!("the lookup takes {wanted} values, not {given}")));
        }
        if at.is_some() && !self.has_point {
            return Err(Failure::usage("at needs a cursor on a reference with range or as_of"));
        }
        let at = self.has_point.then(|| Value::from(at));

        if let Some(Direct { view, reloads, newest }) = &mut self.direct {
            let latest = newest.0.load(Ordering::Acquire);
            if std::mem::replace(reloads, latest) != latest {
                *view = lock(&newest.1).clone();
            }
            let mut records = view.fileset.matches(values, at)?;
            return records.try_for_each(|it| found.push_record(it?, &view.schema, &view.columns));
        }
        let column = |value: &Value<'_>| {
            let text = if let Value::Text(text) = value { Some(*text) } else { None };
            Arc::new(StringArray::from(vec![text])) as ArrayRef
        };
        let columns = values.iter().chain(&at).map(column).collect();
        let row = RecordBatch::try_new(self.input.clone(), columns)?;
        found.push_batch(&self.stage.probe_batch(&row)?, row.num_columns());
        Ok(())
    }
}
