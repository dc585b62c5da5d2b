//! A lookup tied to the columns of one input.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field, FieldRef};
use fileset_common::{Error, Result, quoted};
use fileset_expressions::Context;
use fileset_format::Gather;
use fileset_keys::{KeyEncoder, KeySpec, KeyState, Keys};
use fileset_tables::Places;
use fileset_values::{NameIndex, Spelling};

use crate::columns::Test;
use crate::decoded::Decoding;
use crate::derived::{Derived, Lets, Scope};
use crate::engine::Engine;
use crate::outcome::Outcome;
use crate::view::View;

/// The columns of the rows so far.
pub struct Names {
    /// All of them, decoded or not.
    all: NameIndex,
    /// Those that a batch holds.
    decoded: NameIndex,
    fields: Vec<FieldRef>,
    /// For each name that was taken, how many of its suffixes are too.
    suffixes_taken: HashMap<String, usize>,
}

const SUFFIX: &str = "_right";

impl Names {
    /// The columns of an input: the names of all, and the `fields` of those that are decoded.
    pub fn new(all: Vec<String>, fields: Vec<FieldRef>) -> Self {
        let decoded = NameIndex::new(fields.iter().map(|field| field.name()));
        Self { all: NameIndex::new(all), decoded, fields, suffixes_taken: HashMap::new() }
    }

    fn scope<'a>(&'a self, lets: &'a Lets, context: &'a Context) -> Scope<'a> {
        Scope::new((&self.all, &self.decoded, &self.fields), lets, context)
    }

    /// Adds a column, with a suffix if its name is taken.
    pub fn add(&mut self, field: &Field) -> FieldRef {
        let (name, mut free) = (field.name(), field.name().clone());
        while self.all.has_exactly(&free) {
            let taken = self.suffixes_taken.entry(name.clone()).or_default();
            *taken += 1;
            free = if *taken == 1 {
                format!("{name}{SUFFIX}")
            } else {
                format!("{name}{SUFFIX}{taken}")
            };
        }
        self.all.push(&free);
        self.decoded.push(&free);
        let field = Arc::new(field.clone().with_name(free));
        self.fields.push(field.clone());
        field
    }

    /// The name from which [`Self::add`] could have made `name`.
    pub fn without_suffix(name: &str) -> Option<&str> {
        let (stem, number) = name.rsplit_once(SUFFIX)?;
        let is_ours = |it: usize| it > 1 && it.to_string() == number;
        (number.is_empty() || number.parse().is_ok_and(is_ours)).then_some(stem)
    }
}

fn find(scope: &mut Scope<'_>, name: &str, flag: &str) -> Result<(usize, FieldRef)> {
    let column =
        scope.find(name).map_err(|error| error.within(format_args!("{flag}, in the input")))?;
    Ok((column, scope.field(column).clone()))
}

/// A `--when` test, which compares as a key of the column's type would.
pub(crate) struct Condition {
    pub(crate) column: usize,
    equal: bool,
    encoder: KeyEncoder,
    value: Keys,
}

impl Condition {
    fn new(test: &Test, scope: &mut Scope<'_>, spelling: &Spelling) -> Result<Self> {
        let (column, field) = find(scope, &test.column, "--when")?;
        let text: ArrayRef = Arc::new(StringArray::from(vec![&*test.value]));
        let spec =
            KeySpec { name: field.name().clone(), key_type: None, exact: false, nocase: false };
        let part =
            spec.resolve(&field, &arrow_array::new_empty_array(field.data_type()), spelling)?;
        let (encoder, mut value) = (KeyEncoder::new(&[part], spelling), Keys::default());
        encoder.encode(&[text], 1, &mut value);
        if let Some(fault) = value.faults().first() {
            return Err(Error::usage(format!("--when, column {}: {fault}", quoted(field.name()))));
        }
        Ok(Self { column, equal: test.equal, encoder, value })
    }

    /// Marks as skipped the rows that fail the test. An empty value stands for null.
    pub(crate) fn apply(&self, values: ArrayRef, keys: &mut Keys, outcomes: &mut [Outcome]) {
        self.encoder.encode(&[values], outcomes.len(), keys);
        let (state, value) = (self.value.state(0), self.value.get(0));
        for (row, outcome) in outcomes.iter_mut().enumerate() {
            let equal =
                keys.state(row) == state && state != KeyState::NoMatch && keys.get(row) == value;
            if equal != self.equal {
                *outcome = Outcome::Skipped;
            }
        }
    }
}

impl Engine {
    /// The most that the columns which it adds take in one row of its fileset.
    pub fn widest_row_bytes(&self) -> usize {
        let widest = self.with_alternatives().map(|it| it.fileset.widest_row_bytes(&it.columns));
        widest.max().unwrap_or(0)
    }
}

impl View {
    /// The most that these columns take in one row, once they are gathered.
    pub fn widest_row_bytes(&self, columns: &[usize]) -> usize {
        let gather = Gather::new(self.codec(), columns, 0);
        self.layers().iter().map(|layer| gather.widest_row_bytes(layer.layout())).max().unwrap_or(0)
    }
}

/// Where one lookup finds its columns in a batch, and what it adds. Every generation shares it.
pub struct Binding {
    pub(crate) keys: Vec<usize>,
    pub(crate) at: Option<usize>,
    pub(crate) conditions: Vec<Condition>,
    /// The columns among those that a batch does not have as such.
    pub(crate) derived: Derived,
    pub(crate) otherwise: Vec<Self>,
    /// The least number that the run has minted.
    pub(crate) first_minted: AtomicI64,
    /// The columns that it adds, with their final names.
    pub added: Vec<FieldRef>,
    pub(crate) places: Places,
    /// About how large a batch of output may grow.
    pub(crate) limit_bytes: usize,
    pub(crate) decoding: Decoding,
}

impl Binding {
    /// Finds the lookup's columns among `names`, and adds its own. `places` describes rows.
    pub fn new(
        engine: &Engine,
        names: &mut Names,
        places: Places,
        limit_bytes: usize,
    ) -> Result<Self> {
        let context = Context::new(&engine.setup.spelling);
        let reading =
            |engine| Self::reading(engine, (names, &context), places.clone(), limit_bytes);
        let (own, others) = (reading(engine)?, engine.otherwise.iter().zip(1..));
        let otherwise = others.map(|(other, number)| {
            reading(other).map_err(|error| error.within(format_args!("otherwise {number}")))
        });
        let otherwise = otherwise.collect::<Result<_>>()?;
        let source = engine.setup.options.source_column.iter();
        let source = source.map(|name| Arc::new(Field::new(name, DataType::Utf8, false)));
        let added =
            engine.fields.iter().cloned().chain(source).map(|field| names.add(&field)).collect();
        Ok(Self { added, otherwise, ..own })
    }

    /// Allows it so much memory for a decoded copy of its reference.
    #[must_use]
    pub fn copying_within(mut self, bytes: usize) -> Self {
        self.decoding.limit_bytes = bytes;
        self
    }

    /// A binding that adds nothing.
    fn reading(
        engine: &Engine,
        (names, context): (&Names, &Context),
        places: Places,
        limit_bytes: usize,
    ) -> Result<Self> {
        let lets = &engine.setup.lets;
        // A let that nothing uses is checked, but never computed.
        let (mut checked, mut scope) = (names.scope(lets, context), names.scope(lets, context));
        lets.names().try_for_each(|name| checked.find(name).map(drop))?;
        let in_column = |field: &FieldRef| {
            let name = quoted(field.name());
            move |error| Error::from(error).within(format_args!("the input's column {name}"))
        };
        let mut keys = Vec::new();
        for (part, name) in engine.on.iter().enumerate() {
            let (column, field) = find(&mut scope, name, "--on")?;
            engine
                .fileset
                .key_encoder()
                .check(part, field.data_type())
                .map_err(in_column(&field))?;
            keys.push(column);
        }
        let mut at = None;
        if let Some((name, points)) = engine.at.as_ref().zip(engine.fileset.point_encoder()) {
            let (column, field) = find(&mut scope, name, "--at")?;
            points.check(field.data_type()).map_err(in_column(&field))?;
            at = Some(column);
        }
        let condition = |test| Condition::new(test, &mut scope, &engine.setup.spelling);
        let conditions = engine.setup.tests.iter().map(condition).collect::<Result<_>>()?;
        let (derived, first_minted, (added, otherwise)) =
            (scope.derived, i64::MAX.into(), Default::default());
        Ok(Self {
            keys,
            at,
            conditions,
            derived,
            otherwise,
            first_minted,
            added,
            places,
            limit_bytes,
            decoding: Decoding::default(),
        })
    }
}
