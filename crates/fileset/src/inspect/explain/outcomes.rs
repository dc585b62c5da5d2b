//! What each row of an input finds.

use fileset_common::{Error, LookupOptions, Result};
use fileset_format::{Matching, hash_key};
use fileset_keys::{KeyState, KeyType, Keys, Tolerance};
use fileset_lookup::View;
use fileset_lookup::derived::Lets;
use fileset_probe::{Prober, Questions, Wanted};
use fileset_tables::{Batch, Places, Reader};
use fileset_values::{Cells, Network, display_value, find_column, find_name};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Hit,
    UnknownKey,
    NoRowAtPoint,
    Null,
    Unreadable,
}

pub(super) struct Examined {
    pub(super) outcomes: Vec<Outcome>,
    /// The values of each key that is unknown or unreadable.
    pub(super) missing: Vec<Vec<String>>,
    pub(super) first_unreadable: Option<String>,
    pub(super) orders_addresses_as_text: bool,
}

pub(super) struct Examiner {
    fileset: View,
    /// The input's column for each part of the key, and then for the point if it has one.
    pub(super) columns: Vec<String>,
    tolerance: Option<Tolerance>,
    places: Places,
}

impl Examiner {
    pub(super) fn new(
        fileset: View,
        lookup: &LookupOptions,
        key: &[String],
        (input, lets): (&Reader, &Lets),
    ) -> Result<Self> {
        let fileset = fileset.looking(lookup.direction)?;
        let names = [input.column_names(), lets.names().cloned().collect()].concat();
        let at = match (&fileset.definition().matching, lookup.at.clone()) {
            (Matching::Key, Some(_)) => {
                return Err(Error::usage("--at needs a fileset with --range or --as-of"));
            }
            (Matching::AsOf(column), None) => {
                Some(column.part.name.clone()).filter(|name| find_name(&names, name).is_ok())
            }
            (_, at) => at,
        };
        if key.is_empty() && at.is_none() {
            return Err(Error::usage(
                "this fileset has no equality key, so explain needs --at COL",
            ));
        }
        let tolerance = fileset.tolerance(lookup.tolerance.as_deref())?;
        let columns = key.iter().cloned().chain(at).collect();
        Ok(Self { fileset, columns, tolerance, places: input.places() })
    }

    /// Whether a probe would need a point, and the input has none.
    pub(super) fn lacks_point(&self) -> bool {
        self.fileset.point_encoder().is_some()
            && self.columns.len() == self.fileset.definition().key.len()
    }

    pub(super) fn examine(&self, batch: &Batch) -> Result<Examined> {
        let (fileset, input) = (&self.fileset, batch.columns());
        let column =
            |name: &String| Ok(input.column(find_column(input.schema_ref(), name)?).clone());
        let columns = self.columns.iter().map(column).collect::<Result<Vec<_>>>()?;
        let (key, at) = columns.split_at(fileset.definition().key.len());
        let (mut keys, mut points, mut point_faults) = (Keys::default(), Vec::new(), Vec::new());
        fileset.key_encoder().encode(key, batch.len(), &mut keys);
        if let Some((encoder, at)) = fileset.point_encoder().zip(at.first()) {
            encoder.check(at.data_type())?;
            encoder.probes(at, &mut points, &mut point_faults);
        }
        let hits = self.hits(Questions { keys: &keys, points: &points })?;
        let (mut outcomes, mut missing) = (Vec::with_capacity(batch.len()), Vec::new());
        for (row, is_hit) in hits.into_iter().enumerate() {
            let (state, is_faulty) =
                (keys.state(row), point_faults.binary_search_by_key(&row, |it| it.row).is_ok());
            let outcome = match (state, points.get(row)) {
                _ if is_hit => Outcome::Hit,
                _ if is_faulty || state == KeyState::Unreadable => Outcome::Unreadable,
                (KeyState::Null, _) | (_, Some(None)) => Outcome::Null,
                (KeyState::Key, Some(_))
                    if key.is_empty() || fileset.has_history(keys.get(row))? =>
                {
                    Outcome::NoRowAtPoint
                }
                _ => Outcome::UnknownKey,
            };
            if outcome == Outcome::UnknownKey || state == KeyState::Unreadable {
                missing.push(key.iter().map(|column| display_value(column, row)).collect());
            }
            outcomes.push(outcome);
        }
        let in_key = keys.faults().first().map(|fault| (fault.part, &fault.value));
        let faults = in_key.into_iter().chain(point_faults.first().map(|it| (key.len(), it)));
        let first_unreadable = faults.min_by_key(|(_, value)| value.row).map(|(column, value)| {
            let place = self.places.describe(batch.position(value.row));
            Error::bad_value(&place, &self.columns[column], value).to_string()
        });
        let bound = fileset.definition().ordered_column().map(|column| column.part.key_type);
        let orders_addresses_as_text = bound == Some(KeyType::Text)
            && at.first().is_some_and(|at| {
                let cells = Cells::new(at);
                let first = (0..at.len()).find_map(|row| cells.get(row).present());
                first.is_some_and(|value| Network::read_address(value).is_ok())
            });
        Ok(Examined { outcomes, missing, first_unreadable, orders_addresses_as_text })
    }

    fn hits(&self, questions: Questions<'_>) -> Result<Vec<bool>> {
        let (fileset, Questions { keys, points }) = (&self.fileset, questions);
        if self.lacks_point() {
            return fileset.has_keys(keys);
        }
        let is_asked =
            |&row: &usize| keys.state(row) == KeyState::Key && points.get(row) != Some(&None);
        let want = |row| Wanted { hash: hash_key(keys.get(row)), row };
        let mut wanted: Vec<_> = (0..keys.len()).filter(is_asked).map(want).collect();
        let (mut hits, mut prober) =
            (vec![false; keys.len()], Prober::new(fileset.index(), &[], None));
        let found = fileset.find_each(&mut prober, questions, &mut wanted, |row, found| {
            let limit = self.tolerance.zip(points.get(row).copied().flatten());
            hits[row] = limit.is_none_or(|(it, point)| it.allows(found.first.span().first, point));
        });
        found.map_err(|damage| fileset.damaged(damage))?;
        Ok(hits)
    }
}
