//! A field that no record need have. If none does, a field that looks like it shows a mistaken name.

use std::collections::HashSet;

use fileset_values::{NameIndex, fold_name, printable};

use super::cut::Segment;
use super::nested::Scanned;
use super::scan::Member;
use super::walk::{Walk, unquote};
use crate::{Error, Notes, RareField};

/// Records whose names are data must not fill the memory.
const MOST_NAMES: usize = 4096;

pub(super) struct Awaited {
    field: RareField,
    /// The other fields that are read, whose values show nothing.
    others: NameIndex,
    /// Names, with their quotes, that are known not to be like its own.
    unlike: HashSet<Vec<u8>>,
    /// The first field that may have been meant.
    rival: Option<String>,
}

fn last_part(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or(path)
}

impl Awaited {
    /// Takes the rare field out of those that are wanted.
    pub(super) fn split(wanted: &[String], rare: Option<RareField>) -> (Vec<String>, Option<Self>) {
        let mut others = wanted.to_vec();
        others.retain(|name| {
            rare.as_ref().is_none_or(|rare| fold_name(name) != fold_name(&rare.name))
        });
        let awaited = rare.map(|field| Self {
            field,
            others: NameIndex::new(others.iter().map(|it| last_part(it))),
            unlike: HashSet::new(),
            rival: None,
        });
        (others, awaited)
    }

    pub(super) fn comes_in(&mut self, segment: &Segment) -> bool {
        let mut walk = Walk::new(segment).listing_inner(self.field.name.contains('.'));
        while walk.next(segment).is_some() {
            let record @ Scanned { text, members, inner } = walk.scanned(segment);
            // A record that is at fault is the decoder's to tell of.
            if record.find(&self.field.name, &mut |_, _| Ok(true)).unwrap_or(true) {
                return true;
            } else if self.rival.is_none() && !self.field.is_known {
                let mut all = members.iter().chain(inner.iter().map(|it| &it.member));
                self.rival = all.find_map(|member| self.as_rival(text, member));
            }
        }
        false
    }

    fn as_rival(&mut self, text: &[u8], member: &Member) -> Option<String> {
        let (quoted, value) = (&text[member.name.clone()], &text[member.value.clone()]);
        let value =
            value.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(value);
        let is_value =
            |own: &String| own.trim().as_bytes().eq_ignore_ascii_case(value.trim_ascii());
        let has_value = self.field.values.iter().any(is_value);
        if !has_value && self.unlike.contains(quoted) {
            return None;
        }
        let name = unquote(quoted).ok()?;
        let (own, other) = (fold_name(last_part(&self.field.name)), fold_name(&name));
        let slips = (own.len().max(other.len()) / 3).min(2);
        if has_value && self.others.is_missing(&name) || strsim::osa_distance(&own, &other) <= slips
        {
            return Some(name.into_owned());
        } else if self.unlike.len() < MOST_NAMES {
            self.unlike.insert(quoted.to_vec());
        }
        None
    }

    /// For when the input has ended without it.
    pub(super) fn give_up(self, place: &str, notes: &Notes) -> Result<(), Error> {
        let absence = format!("no record has the field \"{}\"", printable(&self.field.name));
        if let Some(rival) = self.rival {
            let rival = printable(&rival);
            return Err(Error::input(
                place,
                format!(
                    "{absence}, and \"{rival}\" may be meant; if not, give one record the field, as null"
                ),
            ));
        } else if !self.field.is_known {
            notes.add(absence);
        }
        Ok(())
    }
}
