//! Why keys miss.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use fileset_change::load::SourceRows;
use fileset_change::scan::scan_columns;
use fileset_common::{Error, Opening, ReadOptions, Resources, Result, Table};
use fileset_keys::{KeyEncoder, KeyPart, KeyState, KeyType, Keys};
use fileset_lookup::key_inputs;
use fileset_values::{Spelling, display_value, find_column};
use serde::Serialize;

use crate::fileset::Fileset;

const KEYS_SHOWN: usize = 10;

/// A key that the fileset lacks.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct MissingKey {
    /// Its values, as the input spells them.
    pub values: Vec<String>,
    /// The rows that have it.
    pub rows: u64,
}

/// A change to the key that would turn misses into hits.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Remedy {
    /// The rows that would then hit.
    pub rows: u64,
    /// What stands in their way.
    pub cause: String,
    /// The flag to build with.
    pub flag: String,
}

/// What an input's keys find, and why the rest do not.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The input's rows.
    pub rows: u64,
    /// Those whose key the fileset has, at whatever point.
    pub hits: u64,
    /// Whether a probe needs a range or an as-of row as well, and so may miss where the key hits.
    pub needs_point: bool,
    /// Those whose key it lacks.
    pub misses: u64,
    /// Those whose key has a null part.
    pub null_keys: u64,
    /// Those whose key cannot be read as its type.
    pub unreadable_keys: u64,
    /// The first of those, and why.
    pub first_unreadable: Option<String>,
    /// The missed and unreadable rows that were examined: all, unless they outgrew the memory.
    pub examined: u64,
    /// The commonest keys among them.
    pub commonest: Vec<MissingKey>,
    /// What would help, the most helpful first.
    pub remedies: Vec<Remedy>,
}

impl Fileset {
    /// Looks up the keys of `input`, named as for [`LookupOptions::on`](crate::LookupOptions::on),
    /// and tries other treatments on those that miss.
    pub fn explain(
        &self,
        input: impl Into<Table>,
        on: &[String],
        read: &ReadOptions,
        resources: &Resources,
    ) -> Result<Explanation> {
        if self.view.definition().key.is_empty() || self.view.definition().network_part().is_some()
        {
            return Err(Error::usage(
                "explain examines equality keys, and this fileset matches by span",
            ));
        }
        let fileset = self.reading(read)?;
        let (mut explanation, missing) = fileset.find_missing(input.into(), on, read, resources)?;
        let mut missing: Vec<_> =
            missing.into_iter().map(|(values, rows)| MissingKey { values, rows }).collect();
        missing.sort_unstable_by(|a, b| b.rows.cmp(&a.rows).then_with(|| a.values.cmp(&b.values)));
        explanation.examined = missing.iter().map(|key| key.rows).sum();
        if !missing.is_empty() {
            explanation.remedies =
                fileset.try_treatments(&missing, &read.spelling()?, resources)?;
        }
        explanation.needs_point = self.view.definition().ordered_column().is_some();
        missing.truncate(KEYS_SHOWN);
        Ok(Explanation { commonest: missing, ..explanation })
    }

    fn find_missing(
        &self,
        input: Table,
        on: &[String],
        read: &ReadOptions,
        resources: &Resources,
    ) -> Result<(Explanation, HashMap<Vec<String>, u64>)> {
        let names = key_inputs(on, self.view.definition())?;
        let (reader, _) = input.open(Opening::new(read, resources, &names))?;
        let rows = SourceRows::new(reader, Some(names.clone()))?;
        let (schema, places, fileset) = (rows.schema(), rows.places.clone(), self.view.clone());
        let inputs =
            names.iter().map(|name| find_column(&schema, name)).collect::<Result<Vec<_>, _>>()?;
        let batches = rows.map(resources.thread_count(), &resources.monitor, move |batch| {
            let columns: Vec<_> =
                inputs.iter().map(|&input| batch.columns().column(input).clone()).collect();
            let mut keys = Keys::default();
            fileset.key_encoder().encode(&columns, batch.len(), &mut keys);
            let is_found = fileset.has_keys(&keys)?;
            let spell =
                |row| columns.iter().map(|column| display_value(column, row)).collect::<Vec<_>>();
            let outcome = |row: usize| (!is_found[row]).then(|| (keys.state(row), spell(row)));
            let fault = keys.faults().first().map(|fault| {
                let place = places.describe(batch.position(fault.value.row));
                Error::bad_value(&place, &names[fault.part], &fault.value).to_string()
            });
            Ok((batch.len() as u64, (0..keys.len()).filter_map(outcome).collect::<Vec<_>>(), fault))
        });
        // Each key is held as text, and again as bytes for each of several treatments.
        let mut room_bytes = resources.memory_bytes()? / 16;
        let (mut sum, mut missing) = (Explanation::default(), HashMap::new());
        for batch in batches {
            let (rows, unmatched, fault) = batch?;
            (sum.rows, sum.hits) = (sum.rows + rows, sum.hits + rows - unmatched.len() as u64);
            sum.first_unreadable = sum.first_unreadable.or(fault);
            for (state, values) in unmatched {
                *match state {
                    KeyState::Null => &mut sum.null_keys,
                    KeyState::Unreadable => &mut sum.unreadable_keys,
                    KeyState::Key | KeyState::NoMatch => &mut sum.misses,
                } += 1;
                if let Some(count) = missing.get_mut(&values) {
                    *count += 1;
                } else if state != KeyState::Null && room_bytes > 0 {
                    room_bytes =
                        room_bytes.saturating_sub(values.iter().map(|it| it.len() + 64).sum());
                    missing.insert(values, 1);
                }
            }
        }
        Ok((sum, missing))
    }

    /// Reads the fileset's keys once, and encodes them and the missing keys under each treatment.
    fn try_treatments(
        &self,
        missing: &[MissingKey],
        spelling: &Spelling,
        resources: &Resources,
    ) -> Result<Vec<Remedy>> {
        let parts = self.view.key_encoder().parts();
        let column = |part| {
            Arc::new(missing.iter().map(|key| Some(&key.values[part])).collect::<StringArray>())
                as ArrayRef
        };
        let given: Vec<_> = (0..parts.len()).map(column).collect();
        let trials: Arc<[Trial]> =
            treatments(parts).map(|it| Trial::new(it, &given, spelling)).collect();
        let (columns, shared) = (
            self.view.definition().key.iter().map(|column| column.index).collect(),
            trials.clone(),
        );
        let found = scan_columns(&self.view, columns, resources, 1 << 20, move |batch| {
            Ok(shared.iter().map(|trial| trial.matches(batch.columns())).collect::<Vec<_>>())
        })?;
        let mut cured = vec![vec![false; missing.len()]; trials.len()];
        for batch in found {
            for (cured, keys) in cured.iter_mut().zip(batch?) {
                keys.into_iter().for_each(|key| cured[key] = true);
            }
        }
        let (mut remedies, mut credited) = (Vec::<Remedy>::new(), vec![false; missing.len()]);
        for (trial, cured) in trials.iter().zip(cured) {
            let parts: Vec<_> = trial.encoder.parts().iter().map(KeyPart::to_string).collect();
            let flag = format!("--key {}", parts.join(","));
            // A key counts for the mildest treatment that cures it.
            for key in (0..missing.len())
                .filter(|&key| cured[key] && !std::mem::replace(&mut credited[key], true))
            {
                let (rows, cause) = (missing[key].rows, trial.cause(&missing[key].values));
                match remedies.iter_mut().find(|known| known.flag == flag && known.cause == cause) {
                    Some(known) => known.rows += rows,
                    None => remedies.push(Remedy { rows, cause: cause.into(), flag: flag.clone() }),
                }
            }
        }
        remedies.sort_by_key(|remedy| std::cmp::Reverse(remedy.rows));
        Ok(remedies)
    }
}

/// Each is the number of a part, and the key with that part changed; the mildest come first.
fn treatments(parts: &[KeyPart]) -> impl Iterator<Item = (usize, Vec<KeyPart>)> {
    use KeyType::*;
    let changes = [
        (Text, false),
        (Text, true),
        (Int, false),
        (Decimal, false),
        (Uuid, false),
        (Date, false),
        (Timestamp, false),
        (Time, false),
        (Bool, false),
    ];
    changes.into_iter().flat_map(move |(key_type, nocase)| {
        (0..parts.len()).filter_map(move |at| {
            let (part, mut changed) = (&parts[at], parts.to_vec());
            let nocase = key_type == Text && (nocase || part.nocase);
            changed[at] = KeyPart { key_type, nocase, exact: false, ..part.clone() };
            (changed[at] != *part && (part.key_type == Text || key_type == Text))
                .then_some((at, changed))
        })
    })
}

struct Trial {
    part: usize,
    encoder: KeyEncoder,
    /// The missing keys that have each encoding.
    missing: HashMap<Vec<u8>, Vec<usize>>,
}

impl Trial {
    fn new((part, parts): (usize, Vec<KeyPart>), given: &[ArrayRef], spelling: &Spelling) -> Self {
        let (encoder, mut keys) = (KeyEncoder::new(&parts, spelling), Keys::default());
        encoder.encode(given, given[0].len(), &mut keys);
        let mut missing: HashMap<_, Vec<_>> = HashMap::new();
        for row in (0..keys.len()).filter(|&row| keys.state(row) == KeyState::Key) {
            missing.entry(keys.get(row).to_vec()).or_default().push(row);
        }
        Self { part, encoder, missing }
    }

    /// The missing keys that these of the fileset would match.
    fn matches(&self, columns: &[ArrayRef]) -> Vec<usize> {
        let mut keys = Keys::default();
        if !self.missing.is_empty() {
            self.encoder.encode(columns, columns[0].len(), &mut keys);
        }
        (0..keys.len())
            .filter_map(|row| self.missing.get(keys.get(row)))
            .flatten()
            .copied()
            .collect()
    }

    fn cause(&self, values: &[String]) -> &'static str {
        let (part, value) = (&self.encoder.parts()[self.part], values[self.part].trim());
        match part.key_type {
            KeyType::Text if part.nocase => "upper and lower case",
            KeyType::Text => "surrounding spaces, Unicode forms or the key's type",
            KeyType::Int if value.contains('.') => "a trailing \".0\"",
            KeyType::Int if value.starts_with('0') => "leading zeros",
            KeyType::Int => "leading zeros or a trailing \".0\" in the fileset",
            KeyType::Decimal => "the spelling of numbers",
            KeyType::Uuid => "the spelling of UUIDs",
            KeyType::Date | KeyType::Timestamp => "the spelling of dates",
            KeyType::Time => "the spelling of times",
            _ => "the key's type",
        }
    }
}
