//! What a lookup asks of a slot.

use fileset_keys::{Point, Span, same_key};

use crate::checksum::Damage;
use crate::layout::{FROM, Field, KEY, Layout, UNTIL};
use crate::row::{Marks, Row};

/// A copy of the few fields that decide a match, which a loop over one layout's slots keeps at hand.
#[derive(Debug, Clone, Copy)]
pub struct Matcher {
    key: Field,
    from: Field,
    until: Field,
}

impl Matcher {
    /// For the slots of a layout.
    #[inline(always)]
    pub fn new(layout: &Layout) -> Self {
        Self { key: layout.fields[KEY], from: layout.fields[FROM], until: layout.fields[UNTIL] }
    }

    /// Whether a slot has a key.
    #[inline(always)]
    pub fn has_key(&self, slot: &Row<'_>, key: &[u8]) -> Result<bool, Damage> {
        Ok(self.key.text.longest == 0 && key.is_empty()
            || same_key(slot.text_at(&self.key.text)?, key))
    }

    /// What a slot is.
    #[inline(always)]
    pub fn marks(&self, slot: &Row<'_>) -> Marks {
        Marks(self.key.number.read_low(slot.bytes) as u8)
    }

    /// The points for which a slot is the one row that answers, if there are any.
    #[inline(always)]
    pub fn interval(&self, slot: &Row<'_>) -> Option<Span> {
        let (first, last) = self.bounds(slot);
        let is_row = !self.marks(slot).has(Marks::IDLE | Marks::FOLLOWED | Marks::TOMBSTONE);
        (is_row && first <= last).then_some(Span { first, last })
    }

    #[inline(always)]
    fn bounds(&self, slot: &Row<'_>) -> (Point, Point) {
        (self.from.point(slot.bytes, Point::MIN), self.until.point(slot.bytes, Point::MAX))
    }

    /// Whether a slot is the last of those that answer for a point.
    #[inline(always)]
    pub fn answers(&self, slot: &Row<'_>, point: Point) -> bool {
        let is_last = !self.marks(slot).has(Marks::IDLE | Marks::FOLLOWED);
        let (from, until) = self.bounds(slot);
        is_last & (from <= point) & (point <= until)
    }
}
