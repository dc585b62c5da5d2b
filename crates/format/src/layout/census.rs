//! Counts what loose rows hold, and chooses the slot that suits them.

use std::sync::Arc;

use super::profile::{EITHER, Extremes, SET, UNSET};
use super::tally::Tally;
use super::{COLUMNS, FIRST, FROM, KEY, LAST, Layout, Profile, RANK, REFERENCE_BYTES, UNTIL};
use crate::checksum::CHECKSUM_BYTES;
use crate::codec::Codec;
use crate::row::Marks;

/// What a lookup's time is worth in bytes of a row: for each cache line that a slot touches, and
/// for a visit to the heap. The visit is never worth less than the slot, lest wide rows all make one.
const LINE_COST: u64 = 16;
const HEAP_COST: u64 = 64;

const NOTHING_SEEN: Extremes = Extremes {
    nulls: 0,
    sames: 0,
    least: i128::MAX,
    greatest: i128::MIN,
    shortest: u32::MAX,
    longest: 0,
};

/// The rows that have one total of text.
#[derive(Debug, Clone, Copy, Default)]
struct Class {
    rows: u64,
    /// The sum of each one's longest text, which is what would go to the heap.
    longest_bytes: u64,
}

/// The sum of many rows, which is the same in whatever order they came.
#[derive(Debug, Clone)]
pub struct Census {
    codec: Arc<Codec>,
    /// Of the rows that it has absorbed, and of those that it has counted.
    fields: Vec<Extremes>,
    tally: Tally,
    /// By the bytes of text that could lie in the slot.
    classes: Vec<Class>,
    /// The most text that a row must keep in its slot, were all else sent to the heap.
    least_room: usize,
    has_empty_ranges: bool,
}

impl Census {
    /// Of no rows.
    pub fn new(codec: Arc<Codec>) -> Self {
        let fields = vec![NOTHING_SEEN; codec.loose().fields.len()];
        let tally = Tally::new(codec.loose());
        Self { codec, fields, tally, classes: Vec::new(), least_room: 0, has_empty_ranges: false }
    }

    /// Counts a loose row.
    #[inline]
    pub fn count(&mut self, row: &[u8]) {
        let (mut total, mut longest, mut kept) = (0, 0, 0);
        self.tally.count(self.codec.loose(), row, |len| {
            let len = if len > Layout::MAX_INLINE_BYTES { REFERENCE_BYTES } else { len };
            (total, longest, kept) =
                (total + len, longest.max(len), kept + len.min(REFERENCE_BYTES));
        });
        if total >= self.classes.len() {
            self.classes.resize(total + 1, Class::default());
        }
        self.classes[total].rows += 1;
        self.classes[total].longest_bytes += longest as u64;
        self.least_room = self.least_room.max(kept);
        if self.codec.is_ordered() {
            let span = self.codec.row(row).span();
            self.has_empty_ranges |= span.first > span.last;
        }
    }

    fn extremes(&self) -> Vec<Extremes> {
        let mut fields = self.fields.clone();
        self.tally.add_to(self.codec.loose(), &mut fields);
        fields
    }

    /// Adds the rows of another census.
    pub fn absorb(&mut self, other: &Self) {
        for (seen, other) in self.fields.iter_mut().zip(other.extremes()) {
            *seen = Extremes {
                nulls: seen.nulls | other.nulls,
                sames: seen.sames | other.sames,
                least: seen.least.min(other.least),
                greatest: seen.greatest.max(other.greatest),
                shortest: seen.shortest.min(other.shortest),
                longest: seen.longest.max(other.longest),
            };
        }
        self.classes.resize(self.classes.len().max(other.classes.len()), Class::default());
        for (class, other) in self.classes.iter_mut().zip(&other.classes) {
            class.rows += other.rows;
            class.longest_bytes += other.longest_bytes;
        }
        self.least_room = self.least_room.max(other.least_room);
        self.has_empty_ranges |= other.has_empty_ranges;
    }

    /// Takes the rows so far as a mere sample, so that the slot has room for any row at all.
    pub fn expect_any_row(&mut self) {
        self.fields.clone_from(&self.codec.loose_profile().fields);
        self.tally = Tally::new(self.codec.loose());
        self.least_room = REFERENCE_BYTES * self.codec.loose().varying_texts.len();
        self.has_empty_ranges = true;
        if self.codec.is_ordered() {
            // An update's rows must find room after these.
            (self.fields[RANK].least, self.fields[RANK].greatest) = (0, u64::MAX.into());
        } else {
            self.fields[KEY].greatest = 0;
        }
    }

    /// The layout of the slots that these rows will take.
    pub fn profile(&self) -> Profile {
        let settle = |(at, seen): (usize, &Extremes)| {
            let (least, greatest) =
                if seen.least > seen.greatest { (0, 0) } else { (seen.least, seen.greatest) };
            // Zeros in place of a row must not spell a word.
            let least = if at >= COLUMNS && self.codec.has_words(at - COLUMNS) { 0 } else { least };
            let (nulls, sames) = (seen.nulls.max(UNSET), seen.sames.max(UNSET));
            let shortest = seen.shortest.min(seen.longest);
            Extremes { nulls, sames, least, greatest, shortest, longest: seen.longest }
        };
        let seen = self.extremes();
        let mut fields: Vec<_> = seen.iter().enumerate().map(settle).collect();
        if self.codec.is_ordered() {
            self.allow_for_intervals(&seen, &mut fields);
        }
        self.with_slot(Profile { fields, end_bytes: 1, ..Profile::default() })
    }

    /// An interval begins and ends at, or next to, the bound of some row.
    fn allow_for_intervals(&self, seen: &[Extremes], fields: &mut [Extremes]) {
        let bounds = [FROM, FIRST, LAST].map(|at| seen[at]);
        let least = bounds.iter().map(|seen| seen.least).min().unwrap_or(0);
        let greatest = bounds.iter().map(|seen| seen.greatest).max().unwrap_or(0);
        let (least, greatest) = (least.min(greatest).saturating_sub(1), greatest.saturating_add(1));
        fields[FROM] = Extremes { nulls: EITHER, least, greatest, ..Extremes::ABSENT };
        fields[UNTIL] = fields[FROM];
        let is_patch = fields[KEY].greatest > 0;
        fields[KEY] = Extremes { least: 0, greatest: Marks::ALL.0.into(), ..fields[KEY] };
        if !is_patch && !self.has_empty_ranges && self.codec.has_disjoint_rows() {
            fields[FIRST] = Extremes { sames: SET, ..Extremes::ABSENT };
            if fields[LAST].nulls != SET {
                fields[LAST] = fields[FIRST];
            }
        }
    }

    /// Chooses the slot for which size and time together cost least.
    fn with_slot(&self, mut profile: Profile) -> Profile {
        // Texts of one size have places of their own, and were counted among the others.
        let fixed_texts = || profile.fields.iter().filter_map(Extremes::text_bytes);
        let classes = self.classes.get(fixed_texts().sum()..).unwrap_or_default();
        let kept: usize = fixed_texts().map(|len| len.min(REFERENCE_BYTES)).sum();
        let least_room = self.least_room.saturating_sub(kept);
        let most_room = classes.len().saturating_sub(1).max(least_room);
        let rows: u64 = classes.iter().map(|class| class.rows).sum();
        // For each room: the rows that it cannot hold, their text, and their longest texts.
        let mut beyond = vec![(0, 0, 0); most_room + 1];
        for (total, class) in classes.iter().enumerate().skip(1).rev() {
            let (rows, text, longest) = beyond[total];
            let text = text + class.rows * total as u64;
            beyond[total - 1] = (rows + class.rows, text, longest + class.longest_bytes);
        }
        let mut best = (u64::MAX, 0, 0, false);
        for (end_bytes, limit) in [(1, 0x7f), (2, 0x7fff), (4, i32::MAX as usize)] {
            profile.end_bytes = end_bytes;
            let fixed_bytes = profile.fixed_bytes() + CHECKSUM_BYTES;
            let slots = ((fixed_bytes + least_room).next_multiple_of(8)..).step_by(8);
            for slot in slots.take_while(|slot| slot - fixed_bytes <= limit.min(most_room + 64)) {
                let room = slot - fixed_bytes;
                let (spilled, text, longest) = beyond[room.min(most_room)];
                let heap = longest.max(text - spilled * room as u64)
                    + spilled * (8 + HEAP_COST.max(slot as u64));
                let touched = (slot + 64 - (1 << slot.trailing_zeros().min(6))) as u64;
                let cost = rows.max(1) * (slot as u64 + touched * LINE_COST / 64) + heap;
                best = best.min((cost, slot as u32, end_bytes, spilled > 0));
            }
        }
        let (_, slot_bytes, end_bytes, spills) = best;
        let is_long = |field: &Extremes| field.longest as usize > Layout::MAX_INLINE_BYTES;
        let has_heap = spills || profile.fields.iter().any(is_long);
        Profile { slot_bytes, end_bytes, has_heap, ..profile }
    }
}
