//! From a point to its place among disjoint intervals. A point in none of them gets their count.

use std::hint::select_unpredictable;

use fileset_format::prefetch;
use fileset_keys::{Point, Span};

/// Intervals in order. A point is held as its distance from `low`, which lies before all closed bounds.
#[derive(Default)]
pub(super) struct Spans {
    low: Option<Point>,
    bounds: Vec<[u64; 2]>,
    /// Whether they overlap, or some bounds lie more than 64 bits apart.
    is_unfit: bool,
}

pub(super) struct Intervals {
    low: Point,
    spans: Vec<[u64; 2]>,
    /// For each stretch of `1 << shift` points, the last interval that starts before it, or else the first.
    starts: Vec<u32>,
    shift: u32,
    /// The halvings that reach any interval from its stretch's start.
    steps: u32,
}

impl Spans {
    pub(super) fn with_capacity(count: usize) -> Self {
        Self { bounds: Vec::with_capacity(count), ..Self::default() }
    }

    #[inline(always)]
    pub(super) fn push(&mut self, Span { first, last }: Span) {
        let least = if first == Point::MIN { last } else { first };
        let low = *self.low.get_or_insert(least.saturating_sub(1));
        let (start, end) = (distance(low, first), distance(low, last));
        let is_exact = |distance: u64| (1..u64::MAX).contains(&distance);
        self.is_unfit |= !(is_exact(start) || first == Point::MIN)
            || !(is_exact(end) || last == Point::MAX)
            || self.bounds.last().is_some_and(|[_, before]| *before >= start);
        self.bounds.push([start, end]);
    }
}

impl Intervals {
    pub(super) fn new(Spans { low, bounds: spans, is_unfit }: Spans) -> Option<Self> {
        let (low, last_start) = (low.filter(|_| !is_unfit)?, spans.last()?[0]);
        let shift = (last_start | 1).ilog2().saturating_sub((spans.len() / 2).max(1).ilog2());
        let mut starts = vec![0_u32; (last_start >> shift) as usize + 2];
        spans.iter().for_each(|[first, _]| starts[(first >> shift) as usize + 1] += 1);
        let (mut before, most) = (0, *starts.iter().max()?);
        for start in &mut starts {
            before += *start;
            *start = before.saturating_sub(1);
        }
        Some(Self { low, spans, starts, shift, steps: most.ilog2() + 1 })
    }

    /// Appends the place of each point. Each step is taken for many, so that their reads overlap.
    pub(super) fn find(&self, points: &[Option<Point>], found: &mut Vec<u32>) {
        const IN_STEP: usize = 64;
        let (spans, last) = (&self.spans[..], self.spans.len() as u32 - 1);
        let mut distances = [0; IN_STEP];
        for points in points.chunks(IN_STEP) {
            let (distances, done) = (&mut distances[..points.len()], found.len());
            for (to, point) in distances.iter_mut().zip(points) {
                *to = distance(self.low, point.unwrap_or(Point::MIN));
            }
            let stretch = |point: &u64| ((point >> self.shift) as usize).min(self.starts.len() - 1);
            distances
                .iter()
                .for_each(|point| prefetch(&self.starts, stretch(point) * size_of::<u32>()));
            found.extend(distances.iter().map(|point| self.starts[stretch(point)]));
            let places = &mut found[done..];
            let size = size_of::<[u64; 2]>();
            places.iter().for_each(|&place| prefetch(spans, (place as usize + 1) * size));
            for step in (0..self.steps).rev().map(|halvings| 1 << halvings) {
                for (place, &point) in places.iter_mut().zip(&*distances) {
                    let next = last.min(*place + step);
                    *place = select_unpredictable(spans[next as usize][0] <= point, next, *place);
                }
            }
            for (place, &point) in places.iter_mut().zip(&*distances) {
                let [first, end] = spans[*place as usize];
                *place = select_unpredictable((first <= point) & (point <= end), *place, last + 1);
            }
        }
    }
}

#[inline(always)]
fn distance(low: Point, point: Point) -> u64 {
    point.saturating_sub(low).try_into().unwrap_or(u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_point_finds_the_one_interval_that_covers_it() {
        let bounds = [Point::MIN, 1, 7, 8, 9, 1 << 40, 1 << 100, Point::MAX - 1, Point::MAX];
        let near = bounds.iter().flat_map(|it| [it.saturating_sub(1), *it, it.saturating_add(1)]);
        let (points, mut tried): (Vec<_>, _) = (near.map(Some).collect(), 0);
        // Each bound is left out, or ends an interval, or is one.
        for choice in 0..3_usize.pow(bounds.len() as u32) {
            let times = |at: usize| choice / 3_usize.pow(at as u32) % 3;
            let ends: Vec<_> =
                (0..bounds.len()).flat_map(|at| vec![bounds[at]; times(at)]).collect();
            let (ends, mut spans, mut found) = (ends.as_chunks().0, Spans::default(), Vec::new());
            ends.iter().for_each(|&[first, last]| spans.push(Span { first, last }));
            let Some(intervals) = Intervals::new(spans) else { continue };
            intervals.find(&points, &mut found);
            for (point, found) in points.iter().flatten().zip(found) {
                let covering =
                    ends.iter().position(|[first, last]| (first..=last).contains(&point));
                assert_eq!(found as usize, covering.unwrap_or(ends.len()), "{point} in {ends:?}");
            }
            tried += 1;
        }
        assert!(tried > 200, "{tried}");
    }
}
