//! Wanted fields that no record has had so far. One that never comes is a mistyped name, not a
//! column of nulls.

use fileset_values::{NameError, NameIndex};

use super::cut::Segment;
use super::nested::Scanned;
use super::scan::Kind;
use super::walk::Walk;
use crate::{Error, Notes, outer_column};

pub(super) struct Unseen {
    wanted: Vec<Wanted>,
    seen: NameIndex,
}

struct Wanted {
    name: String,
    /// Whether an object on the way to it has been null, and whether the last has been anything
    /// else. Nulls alone do not show that a name is wrong.
    was_null: bool,
    was_lacking: bool,
}

impl Unseen {
    pub(super) fn new(wanted: &[String], seen: &[String]) -> Self {
        let seen = NameIndex::new(seen);
        let wanted = wanted.iter().filter(|name| seen.is_missing(name)).cloned();
        let wanted = wanted.map(|name| Wanted { name, was_null: false, was_lacking: false });
        Self { wanted: wanted.collect(), seen }
    }

    /// A fault is left for the decoder to tell, after the rows before it.
    pub(super) fn look_in(&mut self, segment: &Segment, notes: &Notes) {
        if self.wanted.is_empty() {
            return;
        }
        let mut walk = Walk::new(segment).listing_inner(true);
        while !self.wanted.is_empty() && walk.next(segment).is_some() {
            self.wanted.retain_mut(|wanted| !wanted.is_in(walk.scanned(segment)));
        }
        if walk.faults.end().is_some() {
            self.wanted.clear();
        }
        let so_far = |error| format!("{error}; no record has had it so far");
        notes.suspect(self.check(segment.place.name()).err().map(so_far));
    }

    /// For when the outer fields of all the records have been seen.
    pub(super) fn check_outer(&self, place: &str) -> Result<(), Error> {
        self.refuse(|it| outer_column(&self.seen, &it.name).is_err(), place)
    }

    pub(super) fn check(&self, place: &str) -> Result<(), Error> {
        self.refuse(|it| it.was_lacking || !it.was_null, place)
    }

    fn refuse(&self, is_wrong: impl Fn(&&Wanted) -> bool, place: &str) -> Result<(), Error> {
        let columns = self.seen.names().to_vec();
        match self.wanted.iter().find(is_wrong) {
            Some(Wanted { name, .. }) if !columns.is_empty() => Err(Error::Column {
                place: place.to_owned(),
                cause: NameError::Missing { name: name.clone(), columns },
            }),
            _ => Ok(()),
        }
    }
}

impl Wanted {
    fn is_in(&mut self, record: Scanned<'_>) -> bool {
        let kind_at = |path: &str| {
            let mut kind = None;
            let found = record.find(path, &mut |_, it| Ok(kind.replace(it.kind).is_none()));
            found.map_or(Some(Kind::Nested), |_| kind)
        };
        match self.name.rmatch_indices('.').find_map(|(dot, _)| kind_at(&self.name[..dot])) {
            Some(Kind::Null) => self.was_null = true,
            Some(_) => self.was_lacking = true,
            None => {}
        }
        kind_at(&self.name).is_some()
    }
}
