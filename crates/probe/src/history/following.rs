//! The as-of rows that start next after a point.

use fileset_format::{Damage, Marks, Matches, Run};
use fileset_keys::Point;

use super::count_before;
use crate::index::{Index, is_hit};
use crate::search::search;

/// What some layers say of a point.
struct Reply<'a> {
    /// `None` if they say nothing.
    found: Option<Matches<'a>>,
    /// The first later point of which they may say something else.
    change: Option<Point>,
}

impl Index {
    /// The rows of an as-of key that start next after a point. `current` is what [`Self::find`]
    /// gives for that point.
    #[inline]
    pub fn following<'a>(
        &'a self,
        (key, hash): (&[u8], u64),
        point: Point,
        current: Option<Matches<'a>>,
    ) -> Result<Option<Matches<'a>>, Damage> {
        // Unless an update comes between them, the next rows lie beside the current ones.
        if let Some(current) = current
            && let Reply { found: None, change } = self.ask(1, (key, hash), point)?
        {
            let base = &self.layers[0];
            match current.first.until().checked_add(1) {
                None if change.is_none() => return Ok(None),
                Some(next)
                    if change.is_none_or(|change| change > next)
                        && base.number_for(hash, next) == base.number_for(hash, point)
                        && let Some(found) = beside(current, next)? =>
                {
                    return Ok(Some(found));
                }
                _ => {}
            }
        }
        let mut next = self.ask(0, (key, hash), point)?.change;
        while let Some(point) = next {
            let Reply { found, change } = self.ask(0, (key, hash), point)?;
            if let Some(found) = found.filter(|found| starts_at(found, point)) {
                return Ok(Some(found));
            }
            next = change;
        }
        Ok(None)
    }

    /// Where the next rows of an as-of key start, if they surely lie in the slots after `current`.
    #[inline(always)]
    pub fn start_beside(&self, current: &Matches<'_>) -> Option<Point> {
        let [base] = &self.layers[..] else { return None };
        let next = current.first.until().checked_add(1)?;
        base.layer.fences.binary_search(&next).is_err().then_some(next)
    }

    /// Asks the layers from the newest down to `lowest`.
    #[inline]
    fn ask(
        &self,
        lowest: usize,
        (key, hash): (&[u8], u64),
        point: Point,
    ) -> Result<Reply<'_>, Damage> {
        let mut reply = Reply { found: None, change: None };
        for layer in self.layers.iter().skip(lowest).rev() {
            let number = layer.number_for(hash, point);
            let (partition, mut change) = (&layer.partitions[number], None);
            if !partition.surely_lacks(hash)
                && let Some(run) = partition.find(key, hash)?
            {
                reply.found = search(run, point, self.several, true)?;
                change = match reply.found {
                    Some(found) => found.first.until().checked_add(1),
                    None => next_interval(run, point)?,
                };
            }
            let change = change.or(layer.layer.fences.get(number).copied());
            reply.change = change.into_iter().chain(reply.change).min();
            if reply.found.is_some() {
                break;
            }
        }
        Ok(reply)
    }
}

#[inline]
fn starts_at(found: &Matches<'_>, point: Point) -> bool {
    is_hit(found) && found.first.span().first == point
}

/// Where the first of a run's intervals that lie after a point begins.
fn next_interval(run: Run<'_>, point: Point) -> Result<Option<Point>, Damage> {
    let passed = count_before(run, |from| from <= point)?;
    (passed < run.count).then(|| Ok(run.row(passed)?.from())).transpose()
}

/// The rows that start at `next`, if they are in the slots after the `current` ones.
#[inline]
fn beside(current: Matches<'_>, next: Point) -> Result<Option<Matches<'_>>, Damage> {
    let (run, mut at) = (current.run(), current.count);
    let mut last = run.row(at)?;
    while last.marks().has(Marks::IDLE) {
        at += 1;
        last = run.row(at)?;
    }
    let mut found = Matches { first: last, count: 1 };
    while last.marks().has(Marks::FOLLOWED) {
        last = run.row(at + found.count)?;
        found.count += 1;
    }
    Ok(Some(found).filter(|found| starts_at(found, next)))
}
