//! As-of lookups that go forward, or to the nearest row. Rows are stored for looking backward, so each
//! finds the row before its point, and steps from there to the next.

use fileset_common::{Error, Result};
use fileset_format::{Damage, Marks, Matches, Matching, Run, Unchecked};
use fileset_keys::{Direction, Point, PointEncoder, Tolerance};
use fileset_probe::{Prober, Questions, Wanted, search};

use super::View;

impl View {
    /// The same fileset, with as-of lookups that go this way, if one is given.
    pub fn looking(self, direction: Option<Direction>) -> Result<Self> {
        let Some(direction) = direction else { return Ok(self) };
        match (&self.definition().matching, self.point_encoder()) {
            (Matching::AsOf(_), Some(points)) => points.check_direction(direction)?,
            _ => return Err(Error::usage("--direction needs a reference with --as-of")),
        }
        Ok(Self { direction, ..self })
    }

    /// Which way its as-of lookups go, unless it is the usual one.
    pub fn direction(&self) -> Option<Direction> {
        Some(self.direction).filter(|&direction| direction != Direction::Backward)
    }

    /// Reads `--tolerance`, if it is given.
    pub fn tolerance(&self, span: Option<&str>) -> Result<Option<Tolerance>> {
        match (span, &self.definition().matching, self.point_encoder()) {
            (None, ..) => Ok(None),
            (Some(span), Matching::AsOf(_), Some(points)) => Ok(Some(points.tolerance(span)?)),
            _ => Err(Error::usage("--tolerance needs a reference with --as-of")),
        }
    }

    /// Whether the rows that start at `earlier` answer for a point, and not those at `later`.
    #[inline(always)]
    fn stays(&self, earlier: Point, point: Point, later: Option<Point>) -> bool {
        let is_as_near = |points: &PointEncoder| {
            later.is_none_or(|later| points.is_earlier_as_near(earlier, point, later))
        };
        earlier == point
            || self.direction == Direction::Nearest && self.point_encoder().is_some_and(is_as_near)
    }

    /// Chooses between the rows at or `before` a point and those `after` it.
    #[inline(always)]
    fn choose<'a>(
        &self,
        point: Point,
        before: Option<Matches<'a>>,
        after: impl FnOnce() -> Result<Option<Matches<'a>>, Damage>,
    ) -> Result<Option<Matches<'a>>, Damage> {
        let start = before.map(|found| found.first.span().first);
        if self.direction == Direction::Backward || start == Some(point) {
            return Ok(before);
        }
        let after = after()?;
        let later = after.map(|found| found.first.from());
        Ok(if start.is_some_and(|start| self.stays(start, point, later)) { before } else { after })
    }

    /// The rows for a point, given those at or `before` it.
    #[inline]
    pub(super) fn turn<'a>(
        &'a self,
        key: (&[u8], u64),
        point: Point,
        before: Option<Matches<'a>>,
    ) -> Result<Option<Matches<'a>>, Damage> {
        self.choose(point, before, || self.index().following(key, point, before))
    }

    #[inline(never)]
    pub(super) fn find_turning<'a>(
        &'a self,
        prober: &mut Prober<'a>,
        questions: Questions<'_>,
        wanted: &mut [Wanted],
        mut hit: impl FnMut(usize, Matches<'a>),
    ) -> Result<(), Damage> {
        let (asked, mut before) = (wanted.to_vec(), vec![None; questions.keys.len()]);
        prober.find(questions, wanted, |row, found| {
            let run = found.run();
            run.storage.prefetch(run.offset(run.count), run.storage.layout().slot_bytes());
            before[row] = Some(found);
        })?;
        // Most keys stay, or step to the very next slot. Those slots are checked together.
        let (mut stepping, mut others) = (Vec::with_capacity(asked.len()), Vec::new());
        let mut slots = Vec::with_capacity(asked.len());
        for key in asked {
            if let (Some(point), Some(found)) = (questions.points[key.row], &before[key.row])
                && let later @ Some(_) = self.index().start_beside(found)
            {
                if self.stays(found.first.from(), point, later) {
                    hit(key.row, *found);
                } else {
                    let run = found.run();
                    slots.push(Unchecked::new(run.storage, run.offset(run.count)));
                    stepping.push(key);
                }
            } else {
                others.push(key);
            }
        }
        Unchecked::check_each(&slots, |at, slot| {
            match slot.filter(|slot| slot.marks() == Marks::default()) {
                Some(first) => hit(stepping[at].row, Matches { first, count: 1 }),
                None => others.push(stepping[at]),
            }
            Ok::<_, Damage>(())
        })?;
        for Wanted { hash, row } in others {
            if let Some(point) = questions.points[row]
                && let Some(found) =
                    self.turn((questions.keys.get(row), hash), point, before[row])?
            {
                hit(row, found);
            }
        }
        Ok(())
    }

    /// The rows for a point, among `all` the slots that were made for one key of a fallback.
    pub fn find_among<'a>(
        &self,
        all: Matches<'a>,
        point: Option<Point>,
        several: bool,
    ) -> Result<Option<Matches<'a>>, Damage> {
        let (Some(point), run): (_, Run<'a>) = (point, all.run()) else { return Ok(Some(all)) };
        let at = |point| Ok(search(run, point, several, false)?.filter(|found| found.count > 0));
        let before = at(point)?;
        let next = before.map_or(Some(all.first.from()), |it| it.first.until().checked_add(1));
        self.choose(point, before, || next.map_or(Ok(None), at))
    }

    /// The point that each row of a match must cover. As-of rows may lie after the probed one.
    #[inline]
    pub fn point_to_cover(&self, point: Option<Point>) -> Option<Point> {
        point.filter(|_| self.direction == Direction::Backward)
    }
}
