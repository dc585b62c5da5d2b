//! Tries other treatments on the keys that miss.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use fileset_change::scan::scan_columns;
use fileset_common::{Resources, Result};
use fileset_keys::{KeyEncoder, KeyPart, KeyState, KeyType, Keys};
use fileset_values::{Scalar, Spelling};

use super::{MissingKey, Remedy};
use crate::fileset::Fileset;

impl Fileset {
    /// Reads the fileset's keys once, and encodes them and the missing keys under each treatment.
    /// `inputs` names the input's column for each part.
    pub(super) fn try_treatments(
        &self,
        inputs: &[String],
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
        let of_dates = (0..parts.len()).filter_map(|part| {
            let mut given = given.clone();
            given[part] =
                dates(&parts[part], missing.iter().map(|key| &*key.values[part]), spelling)?;
            Some(Trial { takes_date: true, ..Trial::new((part, parts.to_vec()), &given, spelling) })
        });
        let trials: Arc<[Trial]> =
            treatments(parts).map(|it| Trial::new(it, &given, spelling)).chain(of_dates).collect();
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
            let (command, flag) = trial.advice(inputs);
            // A key counts for the mildest treatment that cures it.
            for key in (0..missing.len())
                .filter(|&key| cured[key] && !std::mem::replace(&mut credited[key], true))
            {
                let (rows, cause) = (missing[key].rows, trial.cause(&missing[key].values));
                match remedies.iter_mut().find(|known| known.flag == flag && known.cause == cause) {
                    Some(known) => known.rows += rows,
                    None => remedies.push(Remedy {
                        rows,
                        cause: cause.into(),
                        command,
                        flag: flag.clone(),
                    }),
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
        (Ip, false),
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
            let is_tried = part.key_type == Text || key_type == Text && part.key_type != Prefix;
            (is_tried && changed[at] != *part).then_some((at, changed))
        })
    })
}

/// The dates of those values that are timestamps, if there are any and the part could be a date.
fn dates<'a>(
    part: &KeyPart,
    values: impl Iterator<Item = &'a str>,
    spelling: &Spelling,
) -> Option<ArrayRef> {
    let date = |text| {
        let days = Scalar::Text(text).present().and_then(|value| spelling.date(value).ok());
        days.filter(|_| text.contains(':')).map(|(days, _)| Scalar::Date(days).to_string())
    };
    let could_be = matches!(part.key_type, KeyType::Date | KeyType::Timestamp | KeyType::Text);
    let dates: StringArray = could_be.then(|| values.map(date).collect())?;
    dates.iter().any(|date| date.is_some()).then(|| Arc::new(dates) as ArrayRef)
}

/// One word of a shell's command.
fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|it| it.is_alphanumeric() || "_-.,:=".contains(it));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

struct Trial {
    part: usize,
    /// Whether the input's values of that part were cut to their dates.
    takes_date: bool,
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
        Self { part, takes_date: false, encoder, missing }
    }

    /// The command that applies the treatment, and its flags.
    fn advice(&self, inputs: &[String]) -> (&'static str, String) {
        let parts = self.encoder.parts();
        if !self.takes_date {
            let parts: Vec<_> = parts.iter().map(KeyPart::to_string).collect();
            return ("build", format!("--key {}", parts.join(",")));
        }
        let (mut inputs, computed) = (inputs.to_vec(), "key_date");
        let mut column = std::mem::replace(&mut inputs[self.part], computed.into());
        let is_word = |word: &str| {
            word.starts_with(char::is_alphabetic)
                && word.chars().all(|it| it.is_alphanumeric() || it == '_')
        };
        if !column.split('.').all(is_word) {
            column = format!("\"{}\"", column.replace('"', "\"\""));
        }
        let on = inputs.iter().zip(parts).map(|(input, part)| format!("{input}={}", part.name));
        let [expression, on] = [format!("{computed}=date({column})"), Vec::from_iter(on).join(",")];
        ("probe", format!("--let {} --on {}", shell_word(&expression), shell_word(&on)))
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
            _ if self.takes_date => "a time of day",
            KeyType::Ip => "the spelling of addresses",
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
