//! Fields inside a column, which are named with dots: `user.id`.

#[cfg(feature = "files")]
use std::cmp::Reverse;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_schema::{DataType, Field, FieldRef};
use fileset_values::{NameError, NameIndex, printable};

use crate::Error;

/// The column that `name` means, or else the one that holds it, with the rest of the name.
pub fn outer_column<'a>(
    columns: &NameIndex,
    name: &'a str,
) -> Result<(usize, Option<&'a str>), NameError> {
    let mut parts = name.rmatch_indices('.').map(|(dot, _)| (&name[..dot], &name[dot + 1..]));
    match parts.find(|(outer, _)| !columns.is_missing(outer)) {
        Some((outer, rest)) if columns.is_missing(name) => Ok((columns.find(outer)?, Some(rest))),
        _ => Ok((columns.find(name)?, None)),
    }
}

/// Marks a column that was made of JSON records, and in which a name must be searched for as it would
/// be in them: among objects and plain strings, and among the other marked columns that it could
/// mean. Its value lists the texts that stand for null.
#[cfg(feature = "files")]
const SEARCHED: &str = "fileset:objects";

#[cfg(feature = "files")]
pub(crate) fn mark_searched(mut field: Field, nulls: &[String]) -> Field {
    field.metadata_mut().insert(SEARCHED.to_owned(), serde_json::json!(nulls).to_string());
    field
}

/// If `name` spells `path`, or its start up to a dot: whether it does so only by ignoring case and
/// spaces, and how much it spells. The least is the likeliest to be meant.
#[cfg(feature = "files")]
pub(crate) fn rank_as_start(name: &str, path: &str) -> Option<(bool, Reverse<usize>)> {
    let start = |name: &str| {
        let (start, rest) = path.split_at_checked(name.len())?;
        (rest.is_empty() || rest.starts_with('.')).then_some(start)
    };
    if start(name) == Some(name) {
        return Some((false, Reverse(name.len())));
    }
    let (name, start) = (name.trim(), start(name.trim())?);
    let is_same = start.eq_ignore_ascii_case(name)
        || !name.is_ascii() && start.to_lowercase() == name.to_lowercase();
    is_same.then_some((true, Reverse(name.len())))
}

/// How a way goes on in JSON.
#[cfg(feature = "files")]
#[derive(Debug, Clone)]
enum InJson {
    /// To the text of the value itself.
    Whole,
    /// By the rest of the name, to a value that is none of these spellings of null.
    Field(String, Vec<String>),
}

/// The way from a column to a field inside it.
#[derive(Debug, Clone)]
pub struct FieldPath {
    /// The place of a field in each struct on the way.
    children: Vec<usize>,
    #[cfg(feature = "files")]
    in_json: Option<InJson>,
    field: Field,
}

impl FieldPath {
    /// The field that `path` names inside `column`.
    pub fn new(column: &Field, path: &str) -> Result<Self, Error> {
        let whole = format!("{}.{path}", column.name());
        let refuse =
            |why: String| Error::Usage(format!("there is no \"{}\": {why}", printable(&whole)));
        let mut this = Self {
            children: Vec::new(),
            #[cfg(feature = "files")]
            in_json: None,
            field: column.clone(),
        };
        let mut rest = Some(path);
        while let Some(path) = rest.take() {
            let name = printable(this.field.name());
            match this.field.data_type() {
                DataType::Struct(fields) => {
                    let names = NameIndex::new(fields.iter().map(|field| field.name()));
                    let found = outer_column(&names, path);
                    let child;
                    (child, rest) =
                        found.map_err(|error| refuse(format!("in \"{name}\", {error}")))?;
                    this.children.push(child);
                    this.field = fields[child].as_ref().clone();
                }
                DataType::Null => {}
                #[cfg(feature = "files")]
                _ if let nulls = this.field.metadata().get(SEARCHED)
                    && (nulls.is_some() || crate::json::holds_json(&this.field)) =>
                {
                    let nulls = nulls.and_then(|list| serde_json::from_str(list).ok());
                    this.in_json = Some(InJson::Field(path.to_owned(), nulls.unwrap_or_default()));
                    this.field = Field::new("", DataType::Utf8, true);
                }
                _ => return Err(refuse(format!("\"{name}\" is neither a struct nor JSON"))),
            }
        }
        this.field = this.field.with_name(&whole).with_nullable(true);
        Ok(this)
    }

    /// Where `name` seems to lie in `columns[likeliest]` and that was made of JSON records: the ways
    /// to all that it could mean, each with its column. The first that is not null in a row counts.
    pub fn in_records(columns: &[FieldRef], likeliest: usize, name: &str) -> Vec<(usize, Self)> {
        #[cfg(feature = "files")]
        if columns[likeliest].metadata().contains_key(SEARCHED) {
            let way = |(at, column): (usize, &FieldRef)| {
                column.metadata().get(SEARCHED)?;
                let rank @ (_, Reverse(len)) = rank_as_start(column.name(), name)?;
                let way = match name.get(len + 1..) {
                    Some(rest) => Self::new(column, rest).ok()?,
                    None => Self {
                        children: Vec::new(),
                        in_json: crate::json::holds_json(column).then_some(InJson::Whole),
                        field: Field::new(name, DataType::Utf8, true),
                    },
                };
                Some((rank, (at, way)))
            };
            let mut ways: Vec<_> = columns.iter().enumerate().filter_map(way).collect();
            ways.sort_by_key(|(rank, _)| *rank);
            return ways.into_iter().map(|(_, way)| way).collect();
        }
        _ = (columns, likeliest, name);
        Vec::new()
    }

    /// The field, with its whole name.
    pub fn field(&self) -> FieldRef {
        self.field.clone().into()
    }

    /// The field's values. One is null wherever something that holds it is.
    pub fn extract(&self, column: &ArrayRef) -> Result<ArrayRef, Error> {
        let mut values = column.clone();
        for &child in &self.children {
            let child = values.as_struct().column(child);
            values = match values.nulls() {
                Some(nulls) => {
                    arrow_select::nullif::nullif(child, &BooleanArray::new(!nulls.inner(), None))?
                }
                None => child.clone(),
            };
        }
        #[cfg(feature = "files")]
        let values = match &self.in_json {
            Some(InJson::Field(path, nulls)) => crate::json::extract(&values, path, nulls)?,
            Some(InJson::Whole) => crate::json::unquoted(&values)?,
            None if self.children.is_empty() => arrow_cast::cast(&values, self.field.data_type())?,
            None => values,
        };
        Ok(values)
    }
}
