//! Why keys miss.

mod outcomes;
mod remedies;

use std::collections::HashMap;

use fileset_change::load::SourceRows;
use fileset_common::{Error, LookupOptions, Opening, ReadOptions, Resources, Result, Table};
use fileset_lookup::derived::Lets;
use fileset_lookup::key_inputs;
use serde::Serialize;

use self::outcomes::{Examiner, Outcome};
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
    /// The command that takes the flag: `build` or `probe`.
    pub command: &'static str,
    /// The flag that would help.
    pub flag: String,
}

/// What an input's keys find, and why the rest do not.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The input's rows.
    pub rows: u64,
    /// Those that find a row.
    pub hits: u64,
    /// Whether no point was looked up though a probe needs one, so that `hits` counts keys alone.
    pub needs_point: bool,
    /// Those that find none.
    pub misses: u64,
    /// The misses whose key it has, but with no row at their point.
    pub no_row_at_point: u64,
    /// Whether it orders its bounds as text, though points are IP addresses. The type `ip` is right.
    pub orders_addresses_as_text: bool,
    /// Those whose point, or a part of whose key, is null.
    pub null_keys: u64,
    /// Those whose key or point cannot be read as its type.
    pub unreadable_keys: u64,
    /// The first of those, and why.
    pub first_unreadable: Option<String>,
    /// The rows with an unknown or unreadable key that were examined: all, unless they outgrew the
    /// memory.
    pub examined: u64,
    /// The rows that did outgrow it.
    pub unexamined: u64,
    /// The commonest keys among those examined.
    pub commonest: Vec<MissingKey>,
    /// What would help, the most helpful first.
    pub remedies: Vec<Remedy>,
}

impl Fileset {
    /// Looks up the keys of `input`, named as for [`LookupOptions::on`], and tries other treatments
    /// on those that miss.
    pub fn explain(
        &self,
        input: impl Into<Table>,
        on: &[String],
        read: &ReadOptions,
        resources: &Resources,
    ) -> Result<Explanation> {
        let lookup = LookupOptions { on: on.to_vec(), ..LookupOptions::default() };
        self.explain_lookup(input, &lookup, read, resources)
    }

    /// As [`Self::explain`], for the `on`, `lets`, `at`, `direction` and `tolerance` of a lookup.
    pub fn explain_lookup(
        &self,
        input: impl Into<Table>,
        lookup: &LookupOptions,
        read: &ReadOptions,
        resources: &Resources,
    ) -> Result<Explanation> {
        if self.view.definition().network_part().is_some() {
            return Err(Error::usage(
                "explain examines equality keys, and this fileset matches by network",
            ));
        }
        let inputs = key_inputs(&lookup.on, self.view.definition())?;
        let (lets, spelling) = (Lets::parse(&lookup.lets)?, read.spelling()?);
        let (reader, _) =
            input.into().open(Opening::new(read, resources, &lets.inputs(&inputs)))?;
        let examiner = Examiner::new(self.view.reading(read)?, lookup, &inputs, (&reader, &lets))?;
        let rows = SourceRows::computing(reader, Some(examiner.columns.clone()), &lets, &spelling)?;
        let (mut explanation, missing) = count(examiner, rows, resources)?;
        let mut missing: Vec<_> =
            missing.into_iter().map(|(values, rows)| MissingKey { values, rows }).collect();
        missing.sort_unstable_by(|a, b| b.rows.cmp(&a.rows).then_with(|| a.values.cmp(&b.values)));
        explanation.examined = missing.iter().map(|key| key.rows).sum();
        if !missing.is_empty() {
            explanation.remedies = self.try_treatments(&inputs, &missing, &spelling, resources)?;
        }
        missing.truncate(KEYS_SHOWN);
        Ok(Explanation { commonest: missing, ..explanation })
    }
}

/// The counts of outcomes, and of each key that the fileset lacks.
fn count(
    examiner: Examiner,
    rows: SourceRows,
    resources: &Resources,
) -> Result<(Explanation, HashMap<Vec<String>, u64>)> {
    let mut sum = Explanation { needs_point: examiner.lacks_point(), ..Explanation::default() };
    // A chunk's missing keys are spelt out, which takes many times their size.
    let threads = resources.for_teams_of(3).thread_count();
    let batches = rows.map(threads, &resources.monitor, move |batch| Ok(examiner.examine(batch)?));
    // Each key is held as text, and again as bytes for each of several treatments.
    let (mut room_bytes, mut missing) = (resources.memory_bytes()? / 16, HashMap::new());
    for batch in batches {
        let batch = batch?;
        sum.first_unreadable = sum.first_unreadable.or(batch.first_unreadable);
        sum.orders_addresses_as_text |= batch.orders_addresses_as_text;
        for outcome in batch.outcomes {
            sum.rows += 1;
            sum.no_row_at_point += u64::from(outcome == Outcome::NoRowAtPoint);
            *match outcome {
                Outcome::Hit => &mut sum.hits,
                Outcome::Null => &mut sum.null_keys,
                Outcome::Unreadable => &mut sum.unreadable_keys,
                Outcome::UnknownKey | Outcome::NoRowAtPoint => &mut sum.misses,
            } += 1;
        }
        for values in batch.missing {
            if let Some(count) = missing.get_mut(&values) {
                *count += 1;
            } else if room_bytes > 0 {
                room_bytes = room_bytes.saturating_sub(values.iter().map(|it| it.len() + 64).sum());
                missing.insert(values, 1);
            } else {
                sum.unexamined += 1;
            }
        }
    }
    Ok((sum, missing))
}
