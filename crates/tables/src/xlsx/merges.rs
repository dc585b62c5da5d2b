//! Merged ranges, of which a workbook saves only the first cell.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::rc::Rc;

use calamine::Dimensions;

use crate::limits;

/// The filled cells of a row, by column.
pub(super) type Row = BTreeMap<u32, Rc<str>>;

#[derive(Default)]
pub(super) struct Merges {
    /// The first is last.
    waiting: Vec<Dimensions>,
    open: Vec<(Dimensions, Rc<str>)>,
}

impl Merges {
    pub(super) fn new(mut ranges: Vec<Dimensions>) -> Self {
        ranges.sort_unstable_by_key(|range| Reverse(range.start));
        Self { waiting: ranges, open: Vec::new() }
    }

    /// Gives each cell under a range that range's value. Rows must come in order.
    pub(super) fn fill(&mut self, number: u32, row: &mut Row) {
        while let Some(range) = self.waiting.pop_if(|range| range.start.0 <= number) {
            let value = row.get(&range.start.1).filter(|_| range.start.0 == number);
            self.open.extend(value.map(|value| (range, value.clone())));
        }
        self.open.retain(|(range, _)| range.end.0 >= number);
        for (range, value) in &self.open {
            for column in range.start.1..=range.end.1.min(limits::COLUMNS as u32) {
                row.entry(column).or_insert_with(|| value.clone());
            }
        }
    }
}
