//! The kernel's part in `--mint`: which keys are unknown, and the rows to add for them.

mod computed;
mod survey;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray, UInt32Array};
use arrow_schema::DataType;
use fileset_common::{Error, ErrorKind, Result, quoted};
use fileset_format::Matching;
use fileset_keys::{KeyEncoder, KeyPart, Keys, decode_key};
use fileset_values::{Converter, Kind, Spelling, display_value};

use self::computed::StoredLets;
use crate::attempt::Attempt;
use crate::binding::Binding;
use crate::derived::Lets;
use crate::engine::Engine;
use crate::outcome::Outcome;
use crate::setup::Setup;
use crate::view::View;

/// How a lookup adds the keys that its fileset lacks.
pub struct Mint {
    /// The place of the numbers in the fileset.
    pub column: usize,
    name: String,
    /// For each column, one value: its default, or null.
    defaults: Vec<ArrayRef>,
    lets: StoredLets,
}

impl Mint {
    /// With a column's name, the property that holds the least number minted since the last update.
    pub const FRESH: &str = "minted_from:";

    pub(crate) fn new(
        setup: &Setup,
        fileset: &View,
        defaults: &[ArrayRef],
    ) -> Result<Option<Self>> {
        let Some(name) = &setup.options.mint else { return Ok(None) };
        let column = fileset.column(name).map_err(|error| error.within("--mint"))?;
        let (definition, name) = (fileset.definition(), quoted(name));
        let (field, defaults) = (definition.schema.field(column), defaults.to_vec());
        let data_type = field.data_type();
        check_fallback(setup)?;
        let refusal = match &definition.matching {
            _ if definition.key.is_empty()
                || definition.network_part().is_some()
                || definition.has_prefix() =>
            {
                "needs a key that matches by equality".into()
            }
            _ if definition.matching_columns().contains(&column) => {
                format!("cannot number {name}, by which rows are matched")
            }
            _ if !matches!(Kind::of(data_type), Kind::Int | Kind::Decimal | Kind::Text) => {
                format!("needs a column of integers, and {name} has the type {data_type}")
            }
            Matching::AsOf(start) if defaults[start.index].is_null(0) => {
                let start = fileset_values::printable(&start.part.name);
                format!("needs to know from when a new row holds: give --default {start}=VALUE")
            }
            _ => {
                let is_given = |at: usize| {
                    at == column
                        || definition.matching_columns().contains(&at)
                        || defaults[at].logical_null_count() == 0
                };
                let lets = StoredLets::new(fileset, is_given)?;
                return Ok(Some(Self { column, name: field.name().clone(), defaults, lets }));
            }
        };
        Err(Error::usage(format!("--mint {refusal}")))
    }

    /// The values of a fileset's `column`, as integers.
    pub fn numbers(fileset: &View, column: usize, values: &ArrayRef) -> Result<Int64Array> {
        let numbers = Converter::to_type(&DataType::Int64, &Spelling::default()).convert(values);
        numbers.map(|numbers| numbers.as_primitive::<Int64Type>().clone()).map_err(|value| {
            let name = fileset.definition().schema.field(column).name();
            Error::bad_value(&format!("--mint: {:?}", fileset.path()), name, &value)
        })
    }

    /// A whole row for each of the `keys`, which takes the next of the `numbers`. `built` is how the
    /// fileset's source was read, and so how its rows will be read again.
    pub fn members(
        &self,
        (engine, built): (&Engine, &Spelling),
        keys: &[ArrayRef],
        numbers: &mut Range<i64>,
    ) -> Result<RecordBatch> {
        let (definition, rows) = (engine.fileset.definition(), keys[0].len());
        let firsts = UInt32Array::from(vec![0; rows]);
        let mut columns = arrow_select::take::take_arrays(&self.defaults, &firsts, None)?;
        let numbers: ArrayRef =
            Arc::new(Int64Array::from_iter_values(numbers.take(rows).collect::<Vec<_>>()));
        let parts = || definition.key.iter().map(|key| key.index);
        let spellings = [&engine.setup.spelling, built];
        let spelt = definition.key.iter().zip(keys).map(|(key, values)| {
            match Kind::of(definition.schema.field(key.index).data_type()) {
                Kind::Text => spelt_for_both(&key.part, values, spellings),
                _ => values.clone(),
            }
        });
        let spelt: Vec<_> = spelt.collect();
        for (column, values) in parts().zip(&spelt).chain([(self.column, &numbers)]) {
            let field = definition.schema.field(column);
            let converted =
                Converter::to_type(field.data_type(), &engine.setup.spelling).convert(values);
            columns[column] =
                converted.map_err(|value| Error::bad_value("--mint", field.name(), &value))?;
        }
        // Under `id:text`, a column of integers would store 007 as 7, which may be another member.
        let stored: Vec<_> = parts().map(|column| columns[column].clone()).collect();
        let asked = encode(&definition.key_parts(), keys, spellings[0]);
        let stored = spellings.map(|it| encode(&definition.key_parts(), &stored, it));
        if let Some(row) =
            (0..rows).find(|&row| stored.iter().any(|it| it.get(row) != asked.get(row)))
        {
            let key: Vec<_> = keys.iter().map(|part| quoted(&display_value(part, row))).collect();
            let key = key.join(", ");
            let message = format!("--mint: the fileset's columns would store {key} as another key");
            return Err(Error::new(ErrorKind::BadValue, message));
        }
        self.lets.complete(RecordBatch::try_new(definition.schema.clone(), columns)?, built)
    }

    /// The properties that a fileset needs once it has members from this mint.
    pub fn properties(&self) -> impl Iterator<Item = (String, String)> {
        self.lets.given.iter().map(|name| ([Lets::GIVEN, name].concat(), String::new()))
    }

    /// The column that holds the numbers in `other`, which is `lookup` or one of its alternatives.
    pub fn column_in(&self, lookup: &Engine, other: &Engine) -> Option<usize> {
        match lookup.columns.iter().position(|&column| column == self.column) {
            Some(selected) => Some(other.columns[selected]),
            None => other.fileset.column(&self.name).ok(),
        }
    }

    /// The rows of a slice that hit a member which is fresh from the mint.
    pub(crate) fn fresh_hits(&self, attempt: &Attempt<'_>) -> Result<Vec<usize>> {
        let properties = &attempt.engine.fileset.manifest().properties;
        let least = properties.get(&[Self::FRESH, &self.name].concat());
        match least.and_then(|number| number.parse().ok()) {
            Some(least) => self.hits_from(least, attempt),
            None => Ok(Vec::new()),
        }
    }

    /// The rows of a slice that the fileset answers with a number of at least `least`.
    fn hits_from(&self, least: i64, attempt: &Attempt<'_>) -> Result<Vec<usize>> {
        let (fileset, answers) = (&attempt.engine.fileset, &attempt.answers);
        let column = fileset.column(&self.name)?;
        let is_hit = |&row: &usize| matches!(answers.outcomes[row], Outcome::Hit | Outcome::Minted);
        let hits: Vec<_> = (0..answers.outcomes.len()).filter(is_hit).collect();
        let found: Vec<_> = hits.iter().map(|&row| answers.found[row].first).collect();
        let numbers = Self::numbers(fileset, column, &fileset.gather(&[column], &found)?[0])?;
        let later = hits.into_iter().zip(&numbers).filter(|(_, number)| *number >= Some(least));
        Ok(later.map(|(row, _)| row).collect())
    }

    /// Tells the hits whose numbers this run gave from the others, if the output shows that.
    pub(crate) fn mark(&self, attempt: &mut Attempt<'_>) -> Result<()> {
        let first = attempt.binding.first_minted.load(Ordering::Relaxed);
        if first < i64::MAX && attempt.engine.setup.options.source_column.is_some() {
            for row in self.hits_from(first, attempt)? {
                attempt.answers.outcomes[row] = Outcome::Minted;
            }
        }
        Ok(())
    }
}

fn encode(parts: &[KeyPart], columns: &[ArrayRef], spelling: &Spelling) -> Keys {
    let mut keys = Keys::default();
    KeyEncoder::new(parts, spelling).encode(columns, columns[0].len(), &mut keys);
    keys
}

/// The values of a key's part, spelt plainly where the second spelling would read them as other keys.
fn spelt_for_both(part: &KeyPart, values: &ArrayRef, spellings: [&Spelling; 2]) -> ArrayRef {
    let parts = std::slice::from_ref(part);
    let [meant, read] = spellings.map(|it| encode(parts, std::slice::from_ref(values), it));
    let is_misread = |row| meant.get(row) != read.get(row);
    if !(0..values.len()).any(is_misread) {
        return values.clone();
    }
    let spell = |row| match decode_key(parts, meant.get(row)).filter(|_| is_misread(row)) {
        Some(plain) => plain[0].to_string(),
        None => display_value(values, row),
    };
    Arc::new(StringArray::from_iter_values((0..values.len()).map(spell)))
}

/// Refuses a fallback that could hold any number unseen.
pub(crate) fn check_fallback(setup: &Setup) -> Result<()> {
    match setup.source.as_ref().is_some_and(|source| source.database().is_none()) {
        true => Err(Error::usage(
            "--mint cannot learn which numbers a function holds; give it a database as the fallback",
        )),
        false => Ok(()),
    }
}

impl Binding {
    /// Notes numbers that this run has given.
    pub fn note_minted(&self, numbers: &Range<i64>) {
        if !numbers.is_empty() {
            self.first_minted.fetch_min(numbers.start, Ordering::Relaxed);
        }
    }
}
