//! What becomes of a row that found nothing.

use fileset_common::{Error, ErrorKind, OnMiss, Result, quoted};
use fileset_tables::Batch;
use fileset_values::{BadValue, display_value, printable};

use crate::attempt::Attempt;
use crate::outcome::Outcome;
use crate::setup::Setup;

/// An input row that a lookup turned away.
#[derive(Debug)]
pub struct Reject {
    /// Where the input has it.
    pub position: u64,
    /// Why, for the rejects file.
    pub reason: std::borrow::Cow<'static, str>,
}

pub(crate) struct Misses<'a> {
    pub(crate) setup: &'a Setup,
    pub(crate) batch: &'a Batch,
    pub(crate) rejects: Vec<Reject>,
}

impl Attempt<'_> {
    /// Why a row of the slice is unreadable, and in which column.
    fn fault(&self, row: usize) -> Option<(usize, &BadValue)> {
        let Self { engine, binding, asked, .. } = self;
        let key_fault = || {
            let faults = asked.keys.faults();
            let fault = &faults[faults.binary_search_by_key(&row, |it| it.value.row).ok()?];
            Some((binding.keys[fault.part], &fault.value))
        };
        let point_fault = || {
            let found = asked.point_faults.binary_search_by_key(&row, |fault| fault.row).ok()?;
            let network = engine.fileset.definition().network_part();
            Some((
                binding.at.or(network.map(|part| binding.keys[part]))?,
                &asked.point_faults[found],
            ))
        };
        self.inputs.fault(self.start + row).or_else(key_fault).or_else(point_fault)
    }
}

impl Misses<'_> {
    /// Whether a row of the attempt's slice stays. Rejects it, or fails, as the options say.
    #[inline]
    pub(crate) fn keeps(&mut self, attempt: &Attempt<'_>, row: usize) -> Result<bool> {
        match (attempt.answers.outcomes[row], self.setup.on_miss) {
            (Outcome::Skipped, _) | (Outcome::Miss | Outcome::NullKey, OnMiss::Keep) => Ok(true),
            (Outcome::Miss | Outcome::NullKey, OnMiss::Drop) => Ok(false),
            _ => self.refuse(attempt, row).map(|()| false),
        }
    }

    fn refuse(&mut self, attempt: &Attempt<'_>, row: usize) -> Result<()> {
        let Attempt { engine, binding, inputs, start, asked, answers, .. } = attempt;
        let (outcome, position) = (answers.outcomes[row], self.batch.position(start + row));
        let place = || binding.places.describe(position);
        let own = self.batch.columns().schema_ref().fields();
        let name = |column: usize| {
            own.get(column).unwrap_or_else(|| &binding.derived.fields[column - own.len()]).name()
        };
        let fault = (outcome == Outcome::Unreadable).then(|| attempt.fault(row)).flatten();
        let reason = match (fault, self.setup.rejects()) {
            (Some((column, value)), true) => {
                format!("unreadable key: column {}: {value}", quoted(name(column))).into()
            }
            (Some((column, value)), false) => {
                let error = Error::bad_value(&place(), name(column), value);
                return Err(error.with_hint("--rejects FILE sets such rows aside"));
            }
            (None, true) if outcome == Outcome::NullKey => "null key".into(),
            (None, true) => {
                let fetched = answers.fetched.binary_search(&row).is_ok();
                engine.fileset.why_missed(&asked.keys, row, fetched)?.into()
            }
            (None, false) => {
                let tell = |&column: &usize| {
                    let value = display_value(&inputs.columns[column], start + row);
                    format!("{} = {}", printable(name(column)), quoted(&value))
                };
                let key: Vec<_> = binding.keys.iter().chain(&binding.at).map(tell).collect();
                let (place, lookup, key) = (place(), quoted(&self.setup.name), key.join(", "));
                let message =
                    format!("{place}: {lookup} has no match for {key}, and --on-miss is fail");
                return Err(Error::new(ErrorKind::Miss, message));
            }
        };
        self.rejects.push(Reject { position, reason });
        Ok(())
    }
}
