//! Matching of column names.

use std::collections::HashMap;

use arrow_schema::Schema;

use crate::printable;

/// A column name that fits no column, or several.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum NameError {
    /// No column has the name.
    #[error("no column is named \"{}\"; the columns are {}", printable(name), list(columns))]
    Missing {
        /// The name that was asked for.
        name: String,
        /// The names on offer.
        columns: Vec<String>,
    },
    /// Several columns fit equally well.
    #[error("\"{}\" could mean any of the columns {}", printable(name), list(columns))]
    Ambiguous {
        /// The name that was asked for.
        name: String,
        /// The names that fit.
        columns: Vec<String>,
    },
}

fn list(names: &[String]) -> String {
    const SHOWN: usize = 30;
    let mut shown: Vec<_> =
        names.iter().take(SHOWN).map(|name| format!("\"{}\"", printable(name))).collect();
    if names.len() > SHOWN {
        shown.push(format!("and {} more", names.len() - SHOWN));
    }
    shown.join(", ")
}

/// A name without its case and surrounding spaces, by which names match unless one matches exactly.
pub fn fold_name(name: &str) -> String {
    name.trim().to_lowercase()
}

const SUFFIX: &str = "_right";

/// What an added column is called when `taken` of its names are: `name_right`, then `name_right2`.
pub fn with_suffix(name: &str, taken: usize) -> String {
    if taken == 1 { format!("{name}{SUFFIX}") } else { format!("{name}{SUFFIX}{taken}") }
}

/// The name from which [`with_suffix`] could have made `name`.
pub fn without_suffix(name: &str) -> Option<&str> {
    let (stem, number) = name.rsplit_once(SUFFIX)?;
    let is_ours = |it: usize| it > 1 && it.to_string() == number;
    (number.is_empty() || number.parse().is_ok_and(is_ours)).then_some(stem)
}

/// Finds `name` exactly, else ignoring case and surrounding spaces, where only one column fits.
pub fn find_name<S: AsRef<str>>(columns: &[S], name: &str) -> Result<usize, NameError> {
    let fitting = |fits: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..columns.len()).filter(|&at| fits(columns[at].as_ref())).collect()
    };
    let mut found = fitting(&|column| column == name);
    if found.is_empty() {
        let folded = fold_name(name);
        found = fitting(&|column| fold_name(column) == folded);
    }
    let owned = |at: usize| columns[at].as_ref().to_owned();
    let name = name.to_owned();
    match found[..] {
        [at] => Ok(at),
        [] => Err(NameError::Missing { name, columns: (0..columns.len()).map(owned).collect() }),
        _ => Err(NameError::Ambiguous { name, columns: found.into_iter().map(owned).collect() }),
    }
}

/// [`find_name`] among the fields of a schema.
pub fn find_column(schema: &Schema, name: &str) -> Result<usize, NameError> {
    let columns: Vec<&String> = schema.fields().iter().map(|field| field.name()).collect();
    find_name(&columns, name)
}

/// Column names, for many searches by the rules of [`find_name`], each in constant time.
#[derive(Debug, Clone, Default)]
pub struct NameIndex {
    names: Vec<String>,
    /// In both maps, `None` stands for several columns.
    exact: HashMap<String, Option<usize>>,
    folded: HashMap<String, Option<usize>>,
}

impl NameIndex {
    /// Indexes names, which may repeat.
    pub fn new<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> Self {
        let mut index = Self::default();
        names.into_iter().for_each(|name| index.push(name));
        index
    }

    /// Indexes the fields of a schema.
    pub fn of(schema: &Schema) -> Self {
        Self::new(schema.fields().iter().map(|field| field.name()))
    }

    /// Adds a column after the others.
    pub fn push(&mut self, name: impl AsRef<str>) {
        let (name, at) = (name.as_ref(), Some(self.names.len()));
        self.exact.entry(name.to_owned()).and_modify(|only| *only = None).or_insert(at);
        self.folded.entry(fold_name(name)).and_modify(|only| *only = None).or_insert(at);
        self.names.push(name.to_owned());
    }

    /// The names, in order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// As [`find_name`]. The error lists the columns, so only success takes constant time.
    pub fn find(&self, name: &str) -> Result<usize, NameError> {
        self.get(name).map_or_else(|| find_name(&self.names, name), Ok)
    }

    /// The one column that fits.
    pub fn get(&self, name: &str) -> Option<usize> {
        self.fitting(name).flatten()
    }

    /// Whether no column fits, not even ambiguously.
    pub fn is_missing(&self, name: &str) -> bool {
        self.fitting(name).is_none()
    }

    /// Whether some column has this very name.
    pub fn has_exactly(&self, name: &str) -> bool {
        self.exact.contains_key(name)
    }

    fn fitting(&self, name: &str) -> Option<Option<usize>> {
        self.exact.get(name).or_else(|| self.folded.get(&fold_name(name))).copied()
    }
}
