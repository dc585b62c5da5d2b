//! The items of `--let`.

use fileset_common::{Error, ErrorKind, Result, quoted};
use fileset_expressions::Formula;

use crate::properties::Properties;

/// Named expressions, each of which may use those before it.
#[derive(Debug, Clone, Default)]
pub struct Lets {
    pub(super) items: Vec<(String, Formula)>,
    /// Those whose results some stored rows have without their inputs.
    given: Vec<String>,
    /// Whether the table in hand is known to have all of those.
    is_fitted: bool,
}

pub(super) fn is_same(one: &str, other: &str) -> bool {
    fileset_values::fold_name(one) == fileset_values::fold_name(other)
}

pub(super) fn in_let(name: &str) -> impl FnOnce(Error) -> Error {
    move |error| error.within(format_args!("--let {}", fileset_values::printable(name)))
}

impl Lets {
    /// The manifest's property that holds a build's items, as a JSON array.
    pub const PROPERTY: &str = "let";

    /// With a let's name, the property that says that `--mint` has stored its result alone. A table
    /// with such rows, as a dump is, could not have it computed, so there its own column counts.
    pub const GIVEN: &str = "given:";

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
        items
            .iter()
            .map(parse)
            .collect::<Result<_>>()
            .map(|items| Self { items, ..Self::default() })
    }

    /// Those that a fileset was built with.
    pub fn stored(properties: &Properties) -> Result<Self> {
        let items = properties.get(Self::PROPERTY).map(|json| serde_json::from_str::<Vec<_>>(json));
        let items = items.transpose().map_err(|error| {
            Error::new(ErrorKind::Version, format!("cannot read the --let of the build: {error}"))
        })?;
        let given = properties.keys().filter_map(|name| name.strip_prefix(Self::GIVEN));
        Ok(Self::parse(&items.unwrap_or_default())?.giving(given.map(str::to_owned).collect()))
    }

    pub(crate) fn giving(self, given: Vec<String>) -> Self {
        Self { given, ..self }
    }

    pub(super) fn may_be_given(&self, name: &str) -> bool {
        self.given.iter().any(|it| is_same(it, name))
    }

    /// The names that they define.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.items.iter().map(|(name, _)| name)
    }

    /// The table's own columns that it takes to have the `wanted` ones.
    pub fn inputs(&self, wanted: &[String]) -> Vec<String> {
        let mut inputs = wanted.to_vec();
        for (name, formula) in self.items.iter().rev() {
            if inputs.extract_if(.., |input| is_same(input, name)).count() == 0 {
                continue;
            }
            let given = (self.is_fitted && self.may_be_given(name)).then_some(name.as_str());
            for column in formula.columns().into_iter().chain(given) {
                if !inputs.iter().any(|input| input == column) {
                    inputs.push(column.to_owned());
                }
            }
        }
        inputs
    }

    /// Without those whose result a table `has` in place of their inputs, as a dump does.
    pub fn lacking_in(&self, has: impl Fn(&str) -> bool) -> Self {
        let (mut items, mut computable) = (Vec::new(), Vec::<&str>::new());
        for item @ (name, formula) in &self.items {
            let is_at_hand =
                |column: &&str| has(column) || computable.iter().any(|it| is_same(it, column));
            let is_computable = formula.columns().iter().all(is_at_hand);
            computable.extend(is_computable.then_some(name.as_str()));
            items.extend((is_computable || !has(name)).then(|| item.clone()));
        }
        let given = self.given.iter().filter(|name| has(name)).cloned().collect();
        Self { items, given, is_fitted: true }
    }

    /// Whether it takes the name of a column that it reads.
    pub(crate) fn reads_itself(&self, name: &String) -> bool {
        let computed = Self { items: self.items.clone(), ..Self::default() };
        computed.inputs(std::slice::from_ref(name)).iter().any(|input| is_same(input, name))
    }

    /// The first that does.
    pub(crate) fn replacing(&self) -> Option<&String> {
        self.names().find(|name| self.reads_itself(name))
    }
}
