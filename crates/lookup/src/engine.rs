//! What a lookup settles for each generation that it looks in.

use std::sync::Arc;
use std::time::Duration;

use arrow_array::{ArrayRef, StringArray, new_null_array};
use arrow_schema::{DataType, Field, FieldRef};
use fileset_common::{Error, ErrorKind, Result, quoted};
use fileset_format::{EncodedRows, Gather, Matching, OnDuplicate, Row, RowEncoder};
use fileset_keys::{Keys, Point, Tolerance};
use fileset_tables::FieldPath;
use fileset_values::{Converter, NameIndex, without_enum};

use crate::columns::Selected;
use crate::database::DatabaseLookup;
use crate::derived::Lets;
use crate::mint::Mint;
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
    selected: Vec<Selected>,
    /// Whether one key can give several rows.
    pub several: bool,
    tolerance: Option<Tolerance>,
    /// Its fallback.
    pub database: Option<DatabaseLookup>,
    /// What is tried in turn for the rows that it misses.
    pub otherwise: Vec<Arc<Self>>,
    /// How it adds unknown keys, if it does.
    pub mint: Option<Mint>,
    /// A row of the defaults, if there are any.
    defaults: Option<Vec<u8>>,
}

impl Engine {
    /// The lookup in its first generation.
    pub fn open(setup: Setup, fileset: &View) -> Result<Self> {
        let selected = match setup.drops_hits {
            true => Vec::new(),
            false => columns::selection(&setup.options.select, fileset.definition())?,
        };
        Self::new(Arc::new(setup), fileset, selected)
    }

    fn new(setup: Arc<Setup>, fileset: &View, selected: Vec<Selected>) -> Result<Self> {
        let options = &setup.options;
        let fileset = fileset.reading(&setup.read)?.looking(options.direction)?;
        let definition = fileset.definition();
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
        let field = |Selected { column, path, name, .. }: &Selected| {
            let whole = || definition.schema.fields()[*column].clone();
            let field = Arc::unwrap_or_clone(path.as_ref().map_or_else(whole, FieldPath::field))
                .with_name(name);
            // A default, a fetched row or an alternative's may hold any value.
            let is_open = setup.source.is_some()
                || !options.default.is_empty()
                || !options.otherwise.is_empty();
            Arc::new(if is_open { without_enum(&field) } else { field })
        };
        let columns: Vec<usize> = selected.iter().map(|it| it.column).collect();
        if setup.source.is_some()
            && options.relation.query.is_none()
            && let Some(name) = Lets::stored(&fileset.manifest().properties)?.replacing()
        {
            return Err(Error::usage(format!(
                "the build's --let changes the column {}, so a fallback needs a --query that does too",
                quoted(name)
            )));
        }
        let defaults = default_values(&setup, &fileset, &selected)?;
        let engine = Self {
            on: columns::key_inputs(&options.on, definition)?,
            at,
            fields: selected.iter().map(field).collect(),
            several: definition.on_duplicate == OnDuplicate::All,
            tolerance,
            database: DatabaseLookup::open(&setup, &fileset, &columns)?,
            defaults: defaults
                .as_ref()
                .filter(|_| !options.default.is_empty())
                .map(|it| default_row(&fileset, it))
                .transpose()?,
            mint: Mint::new(&setup, &fileset, defaults.as_deref().unwrap_or_default())?,
            otherwise: Vec::new(),
            selected,
            columns,
            fileset,
            setup,
        };
        engine.check_age()?;
        Ok(engine)
    }

    /// The same lookup in another generation, with nothing cached.
    pub fn moved_to(&self, fileset: &View) -> Result<Self> {
        fileset.index().inherit(self.fileset.index());
        let moved = || {
            let schema = &*fileset.definition().schema;
            let index = NameIndex::of(schema);
            let reselect =
                |it: &Selected| Selected::find(&it.source, Some(it.name.clone()), (schema, &index));
            let selected = self.selected.iter().map(reselect).collect::<Result<_>>()?;
            let newer = Self {
                otherwise: self.otherwise.clone(),
                ..Self::new(self.setup.clone(), fileset, selected)?
            };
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

    /// The input columns that this lookup and its alternatives read.
    pub fn input_names(&self) -> Vec<String> {
        let of = |Self { on, at, setup, .. }: &Self| {
            let tested = setup.tests.iter().map(|test| &test.column);
            let named = on.iter().chain(at).chain(tested).chain(setup.lets.names());
            setup.lets.inputs(&named.cloned().collect::<Vec<_>>())
        };
        self.with_alternatives().flat_map(of).collect()
    }

    /// The input columns that this lookup and its alternatives compare with keys of text.
    pub fn text_inputs(&self) -> impl Iterator<Item = &String> {
        let parts =
            self.with_alternatives().flat_map(|it| it.on.iter().zip(&it.fileset.definition().key));
        parts.filter(|(_, key)| key.part.key_type.is_text()).map(|(input, _)| input)
    }

    /// The items of `select` that choose the columns which it adds.
    pub fn selection(&self) -> Vec<String> {
        self.selected.iter().map(|it| columns::as_item(&it.source)).collect()
    }

    /// Its fallback, and those of its alternatives.
    pub fn databases(&self) -> impl Iterator<Item = &DatabaseLookup> {
        self.with_alternatives().flat_map(|engine| &engine.database)
    }

    /// The columns that it adds, before any suffix.
    pub fn added_fields(&self) -> impl Iterator<Item = FieldRef> {
        let source = self.setup.options.source_column.iter();
        let source = source.map(|name| Arc::new(Field::new(name, DataType::Utf8, false)));
        self.fields.iter().cloned().chain(source)
    }

    /// The most that the columns which it adds take in one row of its fileset.
    pub fn widest_row_bytes(&self) -> usize {
        let widest = self.with_alternatives().map(|it| it.fileset.widest_row_bytes(&it.columns));
        widest.max().unwrap_or(0)
    }

    /// A size that no gathered row passes, if that is so small that rows need not be measured.
    pub(crate) fn narrow_row_bytes(
        &self,
        gather: &Gather<'_>,
        limit_bytes: usize,
    ) -> Option<usize> {
        let narrow_bytes = self.fileset.narrow_row_bytes(gather, limit_bytes);
        narrow_bytes.filter(|bytes| {
            self.database.is_none() && gather.row_bytes(&self.miss_row()) <= 8 * bytes
        })
    }

    /// The columns to add, of the rows that have been gathered.
    pub(crate) fn finish(&self, gather: &mut Gather<'_>) -> Result<Vec<ArrayRef>> {
        let mut arrays = gather.finish().map_err(|error| self.fileset.ungathered(error))?;
        for (array, selected) in arrays.iter_mut().zip(&self.selected) {
            if let Some(path) = &selected.path {
                *array = path.extract(array)?;
            }
        }
        Ok(arrays)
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

/// One value for each column of the fileset, if any are needed.
fn default_values(
    setup: &Setup,
    fileset: &View,
    selected: &[Selected],
) -> Result<Option<Vec<ArrayRef>>> {
    let mints = setup.options.mint.is_some();
    if setup.options.default.is_empty() && !mints {
        return Ok(None);
    }
    let schema = fileset.schema();
    let mut values: Vec<_> =
        schema.fields().iter().map(|field| new_null_array(field.data_type(), 1)).collect();
    for item in &setup.options.default {
        let (column, text) = columns::default(item, (selected, mints), fileset.definition())?;
        let (field, text) =
            (schema.field(column), Arc::new(StringArray::from(vec![text])) as ArrayRef);
        let value = Converter::to_type(field.data_type(), &setup.spelling).convert(&text);
        values[column] = value.map_err(|value| {
            Error::usage(Error::bad_value("--default", field.name(), &value).to_string())
        })?;
    }
    Ok(Some(values))
}

fn default_row(fileset: &View, values: &[ArrayRef]) -> Result<Vec<u8>> {
    let (mut keys, mut rows) = (Keys::default(), EncodedRows::default());
    keys.push(&[]);
    let encoder = RowEncoder::new(fileset.codec().clone());
    let encoded = encoder.encode(values, (&keys, &Keys::default()), &mut rows);
    encoded.map_err(|error| Error::usage(format!("--default: {error}")))?;
    Ok(rows.get(0).to_vec())
}
