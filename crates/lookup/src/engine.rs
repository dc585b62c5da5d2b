//! What a lookup settles for each generation that it looks in.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, StringArray, new_null_array};
use arrow_schema::FieldRef;
use fileset_common::{Error, ErrorKind, Result};
use fileset_format::{EncodedRows, Matching, OnDuplicate, Row, RowEncoder};
use fileset_keys::{Keys, Point, Tolerance};
use fileset_values::{Converter, without_enum};

use crate::database::DatabaseLookup;
use crate::setup::Setup;
use crate::view::View;
use crate::{columns, properties};

/// A lookup in one generation.
pub struct Engine {
    /// What every generation shares.
    pub setup: Arc<Setup>,
    /// The generation.
    pub fileset: View,
    /// The input's columns, for each part of the key and for the point.
    pub(crate) on: Vec<String>,
    pub(crate) at: Option<String>,
    /// The columns to add: their places in the fileset, and their names and types in the output.
    pub(crate) columns: Vec<usize>,
    pub(crate) fields: Vec<FieldRef>,
    /// Whether one key can give several rows.
    pub(crate) several: bool,
    tolerance: Option<Tolerance>,
    /// Its fallback.
    pub database: Option<DatabaseLookup>,
    /// A row of the defaults, if there are any.
    defaults: Option<Vec<u8>>,
}

impl Engine {
    /// The lookup in its first generation.
    pub fn open(setup: Setup, fileset: &View) -> Result<Self> {
        let selected = columns::selection(&setup.options.select, fileset.definition())?;
        Self::new(Arc::new(setup), fileset, &selected)
    }

    fn new(setup: Arc<Setup>, fileset: &View, selected: &[(usize, String)]) -> Result<Self> {
        let options = &setup.options;
        let fileset = fileset.reading(&setup.read)?.looking(options.direction)?;
        let definition = fileset.definition();
        if definition.has_prefix() && setup.source.is_some() {
            return Err(Error::usage(
                "a database cannot be asked for the longest prefix; \
                 build a fileset from the whole table instead",
            ));
        }
        let at = match (&definition.matching, options.at.clone()) {
            (Matching::Key, Some(_)) => {
                return Err(Error::usage("--at needs a reference with --range or --as-of"));
            }
            (Matching::Range { .. }, None) => {
                return Err(Error::usage("a range lookup needs --at COL"));
            }
            (Matching::AsOf(column), None) => Some(column.part.name.clone()),
            (_, at) => at,
        };
        let tolerance = fileset.tolerance(options.tolerance.as_deref())?;
        let field = |(column, name): &(usize, String)| {
            let field = definition.schema.field(*column).clone().with_name(name);
            // A default or a fetched row may hold any value.
            let is_open = setup.source.is_some() || !options.default.is_empty();
            Arc::new(if is_open { without_enum(&field) } else { field })
        };
        let columns: Vec<usize> = selected.iter().map(|(column, _)| *column).collect();
        let engine = Self {
            on: columns::key_inputs(&options.on, definition)?,
            at,
            fields: selected.iter().map(field).collect(),
            several: definition.on_duplicate == OnDuplicate::All,
            tolerance,
            database: DatabaseLookup::open(&setup, &fileset, &columns)?,
            defaults: default_row(&setup, &fileset, selected)?,
            columns,
            fileset,
            setup,
        };
        engine.check_age()?;
        Ok(engine)
    }

    /// The same lookup in another generation, with nothing cached.
    pub fn moved_to(&self, fileset: &View) -> Result<Self> {
        let moved = || {
            let reselect = |(column, field): (&usize, &FieldRef)| {
                let name = self.fileset.definition().schema.field(*column).name();
                Ok((fileset.column(name)?, field.name().clone()))
            };
            let selected =
                self.columns.iter().zip(&self.fields).map(reselect).collect::<Result<Vec<_>>>()?;
            let newer = Self::new(self.setup.clone(), fileset, &selected)?;
            match (&newer.on, &newer.at, &newer.fields) == (&self.on, &self.at, &self.fields) {
                true => Ok(newer),
                false => Err(Error::usage(
                    "its key or its columns' types are not those of the output so far",
                )),
            }
        };
        let (generation, path) = (fileset.generation(), fileset.path());
        moved().map_err(|error| {
            error.within(format_args!("cannot move to generation {generation} of {path:?}"))
        })
    }

    /// Fails if the data is older than `max_age`.
    pub fn check_age(&self) -> Result<()> {
        let Some(limit) = self.setup.options.max_age else { return Ok(()) };
        let age = properties::age(self.fileset.manifest());
        if age <= limit.0 {
            return Ok(());
        }
        let age = humantime::format_duration(if age.as_secs() > 9 {
            Duration::from_secs(age.as_secs())
        } else {
            age
        });
        let path = self.fileset.path();
        Err(Error::new(
            ErrorKind::Guard,
            format!("the data of {path:?} is {age} old, more than --max-age {limit}"),
        ))
    }

    /// The input columns that this lookup reads.
    pub fn input_names(&self) -> impl Iterator<Item = &String> {
        self.on.iter().chain(&self.at).chain(self.setup.tests.iter().map(|test| &test.column))
    }

    /// The columns that it adds, before any suffix.
    pub fn output_names(&self) -> impl Iterator<Item = &String> {
        self.fields.iter().map(|field| field.name()).chain(&self.setup.options.source_column)
    }

    pub(crate) fn has_tolerance(&self) -> bool {
        self.tolerance.is_some()
    }

    /// Whether an as-of row is within the tolerance of `point`.
    #[inline]
    pub(crate) fn is_recent(&self, row: &Row<'_>, point: Option<Point>) -> bool {
        let both = self.tolerance.as_ref().zip(point);
        both.is_none_or(|(tolerance, point)| tolerance.allows(row.span().first, point))
    }

    /// What a miss is gathered from.
    pub(crate) fn miss_row(&self) -> Row<'_> {
        let codec = self.fileset.codec();
        self.defaults.as_ref().map_or_else(|| codec.null_row(), |row| codec.row(row))
    }
}

fn default_row(
    setup: &Setup,
    fileset: &View,
    selected: &[(usize, String)],
) -> Result<Option<Vec<u8>>> {
    if setup.options.default.is_empty() {
        return Ok(None);
    }
    let schema = fileset.schema();
    let mut values: Vec<_> =
        schema.fields().iter().map(|field| new_null_array(field.data_type(), 1)).collect();
    for item in &setup.options.default {
        let (column, text) = columns::default(item, selected, fileset.definition())?;
        let (field, text) =
            (schema.field(column), Arc::new(StringArray::from(vec![text])) as ArrayRef);
        let value = Converter::to_type(field.data_type(), &setup.spelling).convert(&text);
        values[column] = value.map_err(|value| {
            Error::usage(Error::bad_value("--default", field.name(), &value).to_string())
        })?;
    }
    let (mut keys, mut rows) = (Keys::default(), EncodedRows::default());
    keys.push(&[]);
    let encoder = RowEncoder::new(fileset.codec().clone());
    let encoded = encoder.encode(&values, (&keys, &Keys::default()), &mut rows);
    encoded.map_err(|error| Error::usage(format!("--default: {error}")))?;
    Ok(Some(rows.get(0).to_vec()))
}
