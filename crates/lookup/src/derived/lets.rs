//! The items of `--let`.

use fileset_common::{Error, ErrorKind, Result, quoted};
use fileset_expressions::Formula;

use crate::properties::Properties;

/// Named expressions, each of which may use those before it.
#[derive(Debug, Clone, Default)]
pub struct Lets(pub(super) Vec<(String, Formula)>);

pub(super) fn is_same(one: &str, other: &str) -> bool {
    one.trim().to_lowercase() == other.trim().to_lowercase()
}

pub(super) fn in_let(name: &str) -> impl FnOnce(Error) -> Error {
    move |error| error.within(format_args!("--let {}", fileset_values::printable(name)))
}

impl Lets {
    /// The manifest's property that holds a build's items, as a JSON array.
    pub const PROPERTY: &str = "let";

    /// Parses items written `NAME=EXPR`.
    pub fn parse(items: &[String]) -> Result<Self> {
        let parse = |item: &String| {
            let parts = item.split_once('=').map(|(name, text)| (name.trim(), text));
            let Some((name, text)) = parts.filter(|(name, _)| !name.is_empty()) else {
                return Err(Error::usage(format!(
                    "--let is written NAME=EXPR, not {}",
                    quoted(item)
                )));
            };
            let name = name.strip_prefix('"').and_then(|it| it.strip_suffix('"')).unwrap_or(name);
            Ok((name.to_owned(), text.parse().map_err(Error::from).map_err(in_let(name))?))
        };
        items.iter().map(parse).collect::<Result<_>>().map(Self)
    }

    /// Those that a fileset was built with.
    pub fn stored(properties: &Properties) -> Result<Self> {
        let items = properties.get(Self::PROPERTY).map(|json| serde_json::from_str::<Vec<_>>(json));
        let items = items.transpose().map_err(|error| {
            Error::new(ErrorKind::Version, format!("cannot read the --let of the build: {error}"))
        })?;
        Self::parse(&items.unwrap_or_default())
    }

    /// The names that they define.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(name, _)| name)
    }

    /// The table's own columns that it takes to have the `wanted` ones.
    pub fn inputs(&self, wanted: &[String]) -> Vec<String> {
        let mut inputs = wanted.to_vec();
        for (name, formula) in self.0.iter().rev() {
            if inputs.extract_if(.., |input| is_same(input, name)).count() == 0 {
                continue;
            }
            for column in formula.columns() {
                if !inputs.iter().any(|input| input == column) {
                    inputs.push(column.to_owned());
                }
            }
        }
        inputs
    }

    /// Without those whose result a table `has` in place of their inputs, as a dump does.
    pub fn lacking_in(&self, has: impl Fn(&str) -> bool) -> Self {
        let mut kept = Self::default();
        for item @ (name, formula) in &self.0 {
            let is_at_hand =
                |column: &&str| has(column) || kept.names().any(|it| is_same(it, column));
            if !has(name) || formula.columns().iter().all(is_at_hand) {
                kept.0.push(item.clone());
            }
        }
        kept
    }

    /// The first that takes the name of a column that it reads.
    pub(crate) fn replacing(&self) -> Option<&String> {
        let reads_itself = |name: &&String| {
            self.inputs(std::slice::from_ref(name)).iter().any(|input| is_same(input, name))
        };
        self.names().find(reads_itself)
    }
}
