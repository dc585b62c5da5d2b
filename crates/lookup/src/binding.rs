//! A lookup tied to the columns of one input.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, Field, FieldRef};
use fileset_common::{Error, Result, quoted};
use fileset_format::Gather;
use fileset_keys::{KeyEncoder, KeySpec, KeyState, Keys};
use fileset_tables::Places;
use fileset_values::{NameIndex, Spelling};

use crate::columns::Test;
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

    fn find(&self, name: &str, flag: &str) -> Result<(usize, &FieldRef)> {
        let found = self.all.find(name).and_then(|at| self.decoded.find(&self.all.names()[at]));
        let at = found
            .map_err(|error| Error::from(error).within(format_args!("{flag}, in the input")))?;
        Ok((at, &self.fields[at]))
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

/// A `--when` test, which compares as a key of the column's type would.
pub(crate) struct Condition {
    pub(crate) column: usize,
    equal: bool,
    encoder: KeyEncoder,
    value: Keys,
}

impl Condition {
    fn new(test: &Test, names: &Names, spelling: &Spelling) -> Result<Self> {
        let (column, field) = names.find(&test.column, "--when")?;
        let text: ArrayRef = Arc::new(StringArray::from(vec![&*test.value]));
        let spec =
            KeySpec { name: field.name().clone(), key_type: None, exact: false, nocase: false };
        let part =
            spec.resolve(field, &arrow_array::new_empty_array(field.data_type()), spelling)?;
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
        self.fileset.widest_row_bytes(&self.columns)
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
    /// The columns that it adds, with their final names.
    pub added: Vec<FieldRef>,
    pub(crate) places: Places,
    /// About how large a batch of output may grow.
    pub(crate) limit_bytes: usize,
}

impl Binding {
    /// Finds the lookup's columns among `names`, and adds its own. `places` describes rows.
    pub fn new(
        engine: &Engine,
        names: &mut Names,
        places: Places,
        limit_bytes: usize,
    ) -> Result<Self> {
        let in_column = |field: &FieldRef| {
            let name = quoted(field.name());
            move |error| Error::from(error).within(format_args!("the input's column {name}"))
        };
        let mut keys = Vec::new();
        for (part, name) in engine.on.iter().enumerate() {
            let (column, field) = names.find(name, "--on")?;
            engine
                .fileset
                .key_encoder()
                .check(part, field.data_type())
                .map_err(in_column(field))?;
            keys.push(column);
        }
        let mut at = None;
        if let Some((name, points)) = engine.at.as_ref().zip(engine.fileset.point_encoder()) {
            let (column, field) = names.find(name, "--at")?;
            points.check(field.data_type()).map_err(in_column(field))?;
            at = Some(column);
        }
        let condition = |test| Condition::new(test, names, &engine.setup.spelling);
        let conditions = engine.setup.tests.iter().map(condition).collect::<Result<_>>()?;
        let source = engine.setup.options.source_column.iter();
        let source = source.map(|name| Arc::new(Field::new(name, DataType::Utf8, false)));
        let added =
            engine.fields.iter().cloned().chain(source).map(|field| names.add(&field)).collect();
        Ok(Self { keys, at, conditions, added, places, limit_bytes })
    }
}
