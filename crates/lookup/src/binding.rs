//! A lookup tied to the columns of one input.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicI64;

use arrow_schema::{Field, FieldRef};
use fileset_common::{Error, Result, quoted};
use fileset_expressions::Context;
use fileset_tables::Places;
use fileset_values::{NameIndex, with_suffix};

use crate::condition::{Condition, Test};
use crate::decoded::Decoding;
use crate::derived::{Derived, Lets, Scope};
use crate::engine::Engine;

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
            free = with_suffix(name, *taken);
        }
        self.all.push(&free);
        self.decoded.push(&free);
        let field = Arc::new(field.clone().with_name(free));
        self.fields.push(field.clone());
        field
    }
}

fn find(scope: &mut Scope<'_>, name: &str, flag: &str) -> Result<(usize, FieldRef)> {
    let column =
        scope.find(name).map_err(|error| error.within(format_args!("{flag}, in the input")))?;
    Ok((column, scope.field(column).clone()))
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
        let added = engine.added_fields().map(|field| names.add(&field)).collect();
        Ok(Self { added, otherwise, ..own })
    }

    /// Allows it so much memory for a decoded copy of its reference.
    #[must_use]
    pub fn copying_within(mut self, bytes: usize) -> Self {
        self.decoding.limit_bytes = bytes;
        self
    }

    /// Whether it has made such a copy, and answers from that.
    pub fn has_copy(&self) -> bool {
        self.decoding.has_copy()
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
        let condition = |test: &Test| {
            let (column, field) = find(&mut scope, &test.column, "--when")?;
            test.bind(column, &field, &engine.setup.spelling).map_err(|it| it.within("--when"))
        };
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
