//! From options and a sample of the source to a fileset's definition.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{Field, Schema};
use fileset_common::{Error, KeyOptions, RangeEnd, Result, items, quoted};
use fileset_format::{Coding, Column, Definition, Matching, OnDuplicate};
use fileset_keys::{KeySpec, KeyType};
use fileset_values::{Converter, Kind, NameIndex, Spelling, TypeSpec, find_column};

use super::checks::{check_key, untyped_bound};
use super::fault::Fault;

/// [`KeyOptions`], parsed and checked.
#[derive(Debug, Clone)]
pub struct KeyPlan {
    key: Vec<KeySpec>,
    types: Vec<TypeSpec>,
    /// None; one for as-of; or two for a range.
    bounds: Vec<KeySpec>,
    inclusive: bool,
    on_duplicate: OnDuplicate,
    rank: Option<KeySpec>,
}

/// A definition, with what turns its source's columns into its own.
pub struct Defined {
    /// The definition.
    pub definition: Definition,
    pub(crate) converters: Vec<Converter>,
}

fn parse_all<T: std::str::FromStr>(list: &[String]) -> Result<Vec<T>>
where
    Error: From<T::Err>,
{
    items(list).iter().map(|item| Ok(item.parse()?)).collect()
}

fn parse_policy(policy: &str) -> Result<(OnDuplicate, Option<KeySpec>)> {
    let (word, column) = policy.split_once(':').unwrap_or((policy, ""));
    Ok(match (&*word.trim().to_ascii_lowercase(), column) {
        ("error", "") => (OnDuplicate::Error, None),
        ("first", "") => (OnDuplicate::First, None),
        ("last", "") => (OnDuplicate::Last, None),
        ("all", "") => (OnDuplicate::All, None),
        (word @ ("min" | "max"), column) if !column.is_empty() => {
            let spec: KeySpec = column.parse()?;
            let best =
                OnDuplicate::Best { greatest: word == "max", column: 0, key_type: spec.key_type };
            (best, Some(spec))
        }
        _ => {
            let policies = "error, first, last, all, min:COL or max:COL";
            return Err(Error::usage(format!(
                "--on-duplicate is {policies}, not {}",
                quoted(policy)
            )));
        }
    })
}

impl KeyPlan {
    /// Parses and checks the options.
    pub fn new(options: &KeyOptions) -> Result<Self> {
        let (key, mut bounds): (Vec<KeySpec>, Vec<KeySpec>) =
            (parse_all(&options.key)?, parse_all(&options.range)?);
        let problem = match (bounds.len(), &options.as_of) {
            (1.., Some(_)) => Some("--range and --as-of cannot be used together"),
            (1 | 3.., _) => Some("--range takes two columns: FROM,TO"),
            (0, _) if options.range_end.is_some() => Some("--range-end needs --range"),
            (0, None) if key.is_empty() => Some("name the key columns with --key"),
            _ => None,
        };
        problem.map_or(Ok(()), |problem| Err(Error::usage(problem)))?;
        bounds.extend(options.as_of.as_deref().map(str::parse::<KeySpec>).transpose()?);
        let (on_duplicate, rank) =
            parse_policy(options.on_duplicate.as_deref().unwrap_or("error"))?;
        let inclusive = options.range_end == Some(RangeEnd::Inclusive);
        Ok(Self { key, types: parse_all(&options.types)?, bounds, inclusive, on_duplicate, rank })
    }

    /// The items of `--type`.
    pub fn types_mut(&mut self) -> &mut [TypeSpec] {
        &mut self.types
    }

    /// The names of the key's parts.
    pub fn key_names(&self) -> Vec<&str> {
        self.key.iter().map(|spec| &*spec.name).collect()
    }

    /// The columns that a header must have.
    pub fn expected_columns(&self) -> Vec<String> {
        self.key.iter().chain(&self.bounds).map(|spec| spec.name.clone()).collect()
    }

    /// All the columns that it names.
    pub fn named_columns(&self) -> Vec<String> {
        let ranked = self.rank.iter().map(|spec| spec.name.clone());
        let typed = self.types.iter().map(|spec| spec.column.clone());
        self.expected_columns().into_iter().chain(ranked).chain(typed).collect()
    }

    /// The columns to read, if only some are selected.
    pub fn columns_for(&self, selected: Vec<String>) -> Option<Vec<String>> {
        (!selected.is_empty()).then(|| [self.named_columns(), selected].concat())
    }

    /// The definition for a source of which these are the first rows.
    pub fn define(&self, sample: &RecordBatch, spelling: &Spelling) -> Result<Defined, Fault> {
        let source = sample.schema_ref();
        let unchanged = |field: &Arc<Field>| Converter::to_type(field.data_type(), spelling);
        let mut converters: Vec<_> = source.fields().iter().map(unchanged).collect();
        let names = NameIndex::of(source);
        for spec in &self.types {
            let index =
                names.get(&spec.column).map_or_else(|| find(source, &spec.column, "--type"), Ok)?;
            converters[index] =
                Converter::for_spec(spec, sample.column(index), spelling).map_err(Error::from)?;
        }
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for ((converter, field), column) in
            converters.iter().zip(source.fields()).zip(sample.columns())
        {
            fields.push(converter.field(field));
            columns.push(converter.convert(column).map_err(Fault::in_column(field.name()))?);
        }
        let schema = Schema::new(fields);
        let resolve = |spec: &KeySpec, flag| {
            let index = find(&schema, &spec.name, flag)?;
            Ok(Column {
                index,
                part: spec.resolve(schema.field(index), &columns[index], spelling)?,
            })
        };
        let key = self.key.iter().map(|spec| resolve(spec, "--key")).collect::<Result<Vec<_>>>()?;
        let matching = self.matching(&schema, &columns, spelling)?;
        let mut on_duplicate = self.on_duplicate;
        if let (OnDuplicate::Best { column, .. }, Some(spec)) = (&mut on_duplicate, &self.rank) {
            *column = find(&schema, &spec.name, "--on-duplicate")?;
        }
        check_key(&key, &matching)?;
        let codings = Coding::choose(&columns, &key);
        let definition = Definition { schema: schema.into(), codings, key, matching, on_duplicate };
        Ok(Defined { definition, converters })
    }

    fn matching(
        &self,
        schema: &Schema,
        columns: &[ArrayRef],
        spelling: &Spelling,
    ) -> Result<Matching> {
        let Some(first) = self.bounds.first() else { return Ok(Matching::Key) };
        let flag = if self.bounds.len() == 2 { "--range" } else { "--as-of" };
        let mut types = self.bounds.iter().filter_map(|spec| spec.key_type);
        let key_type = types.next();
        if types.any(|other| Some(other) != key_type) {
            return Err(Error::usage("the two columns of --range must have one type"));
        }
        let index = find(schema, &first.name, flag)?;
        if key_type.is_none()
            && matches!(Kind::of(schema.field(index).data_type()), Kind::Text | Kind::Null)
        {
            return Err(untyped_bound(flag, &first.name, &columns[index], spelling));
        }
        let to = self.bounds.get(1).map(|spec| find(schema, &spec.name, flag)).transpose()?;
        // Whether timestamps are zoned shows in whichever bound has a value.
        let has_values =
            |index: &usize| columns[*index].logical_null_count() < columns[*index].len();
        let telling = [index].into_iter().chain(to).find(has_values).unwrap_or(index);
        let spec = KeySpec { key_type, ..first.clone() };
        let from =
            Column { index, part: spec.resolve(schema.field(index), &columns[telling], spelling)? };
        Ok(match to {
            Some(to) => Matching::Range { from, to, inclusive: self.inclusive },
            None => Matching::AsOf(from),
        })
    }
}

fn find(schema: &Schema, name: &str, flag: &str) -> Result<usize> {
    find_column(schema, name).map_err(|error| {
        let error = Error::from(error).within(flag);
        // What follows a colon is taken as part of the name unless it is a type or a rule.
        match name.rsplit_once(':').map(|(_, word)| word.parse::<KeyType>()) {
            Some(Err(not_a_type)) => error.with_hint(&not_a_type.to_string()),
            _ => error,
        }
    })
}
