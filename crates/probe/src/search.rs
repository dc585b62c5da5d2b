//! The search for a point among a key's intervals, in steps, so that many can overlap their waits.
//!
//! Every slot that is read is checked, so the result is proved whatever the first guess was.

use std::hint::select_unpredictable;

use fileset_format::tree::{self, Descent};
use fileset_format::{Damage, Marks, Matcher, Matches, Row, Run};
use fileset_keys::Point;

#[derive(Debug, Clone, Copy)]
pub(crate) struct Search<'a> {
    pub(crate) run: Run<'a>,
    /// The slots still in question.
    start: usize,
    end: usize,
    /// The one to read next.
    next: usize,
    /// How far to go from it. A good guess is corrected in small steps that grow.
    reach: usize,
}

impl<'a> Search<'a> {
    #[inline(always)]
    pub(crate) fn new(run: Run<'a>) -> Self {
        Self { run, start: 0, end: run.count, next: run.count / 2, reach: run.count }
    }

    #[inline(always)]
    pub(crate) fn has_tree(&self) -> bool {
        self.run.count >= tree::MIN_SLOTS
    }

    #[inline(always)]
    pub(crate) fn descent(&self, point: Point) -> Descent<'a> {
        Descent::new(self.run.storage.bytes(), self.run.tree_offset(), self.run.count, point)
    }

    #[inline(always)]
    pub(crate) fn aim(&mut self, guess: usize) {
        (self.next, self.reach) = (guess, 1);
    }

    #[inline(always)]
    pub(crate) fn next_offset(&self) -> usize {
        self.run.offset(self.next)
    }

    /// Whether no slot is left that could answer.
    #[inline(always)]
    pub(crate) fn is_exhausted(&self) -> bool {
        self.start >= self.end
    }

    /// Goes on from a slot that was not the one.
    #[inline(always)]
    pub(crate) fn pass(&mut self, row: &Row<'_>, point: Point) {
        let is_later = row.from() <= point;
        (self.start, self.end) =
            select_unpredictable(is_later, (self.next + 1, self.end), (self.start, self.next));
        let middle = self.start.midpoint(self.end);
        let (later, earlier) = (self.next + self.reach, self.next.saturating_sub(self.reach));
        self.next = select_unpredictable(is_later, later.min(middle), earlier.max(middle));
        self.reach = self.reach.saturating_mul(2).min(self.run.count);
    }

    /// The answer, given the slot that answers. It may have no rows.
    #[inline(always)]
    pub(crate) fn matches(
        &self,
        last: Row<'a>,
        point: Point,
        several: bool,
    ) -> Result<Matches<'a>, Damage> {
        if several { self.covering(last, point) } else { Ok(Matches { first: last, count: 1 }) }
    }

    #[inline(never)]
    fn covering(&self, last: Row<'a>, point: Point) -> Result<Matches<'a>, Damage> {
        let mut found = Matches { first: last, count: last.covers(point).into() };
        for index in (0..self.next).rev() {
            let row = self.run.row(index)?;
            if !row.marks().has(Marks::FOLLOWED) {
                break;
            } else if row.covers(point) {
                found = Matches { first: row, count: self.next - index + 1 };
            }
        }
        Ok(found)
    }
}

/// What a run says of a point; `None` if it says nothing. A copy of a run has no tree.
pub fn search(
    run: Run<'_>,
    point: Point,
    several: bool,
    has_tree: bool,
) -> Result<Option<Matches<'_>>, Damage> {
    let mut search = Search::new(run);
    if has_tree && search.has_tree() {
        let mut descent = search.descent(point);
        while !descent.is_done() {
            descent.step();
        }
        search.aim(descent.guess(run.count));
    }
    while !search.is_exhausted() {
        let row = run.row(search.next)?;
        if Matcher::new(run.storage.layout()).answers(&row, point) {
            return search.matches(row, point, several).map(Some);
        }
        search.pass(&row, point);
    }
    Ok(None)
}
