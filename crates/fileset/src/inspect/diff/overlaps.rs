//! Finds ranges that have changed places, in the source's order, with one that they overlap.

use std::collections::{BTreeMap, BTreeSet};

use fileset_keys::{Point, Span};

/// A range's rank, and its place in the old order. Order chooses only among equal ranks.
type Ranked<'a> = (&'a [u8], i128);

/// The ranges of one key that cover the latest start.
#[derive(Default)]
pub(super) struct Overlaps<'a> {
    /// The place of each in the new order. Within a rank these rise, so neighbours speak for all.
    new_places: BTreeMap<Ranked<'a>, i128>,
    ends: BTreeSet<(Point, Ranked<'a>)>,
}

impl<'a> Overlaps<'a> {
    /// Takes ranges in order of start. Of each pair that has changed places, at least one fails.
    pub(super) fn keeps_order(
        &mut self,
        (span, rank): (Span, &'a [u8]),
        old: i128,
        new: i128,
    ) -> bool {
        if span.first > span.last {
            return true;
        }
        while let Some(&(_, ended)) = self.ends.first().filter(|(last, _)| *last < span.first) {
            self.new_places.remove(&ended);
            self.ends.pop_first();
        }
        let earlier = self.new_places.range((rank, i128::MIN)..(rank, old)).next_back();
        let later = self.new_places.range((rank, old)..(rank, i128::MAX)).next();
        let keeps =
            earlier.is_none_or(|(_, &its)| its < new) && later.is_none_or(|(_, &its)| its > new);
        if keeps {
            self.new_places.insert((rank, old), new);
            self.ends.insert((span.last, (rank, old)));
        }
        keeps
    }
}
