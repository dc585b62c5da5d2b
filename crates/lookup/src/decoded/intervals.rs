//! From a point to its place among disjoint intervals. A point in none of them gets their count.

use std::hint::select_unpredictable;

use fileset_keys::{Point, Span};

pub(super) struct Intervals {
    /// Just outside all bounds that are not open. Points are held as distances from the first.
    edges: (Point, Point),
    /// The first and the last point of each, in order.
    spans: Vec<[u64; 2]>,
    /// For each stretch of `1 << shift` points, the last interval that starts before it, or else the first.
    starts: Vec<u32>,
    shift: u32,
    /// The halvings that reach any interval from its stretch's start.
    steps: u32,
}

impl Intervals {
    /// `None` unless they are some, and in order, and their bounds lie within 64 bits of each other.
    pub(super) fn new(spans: &[Span]) -> Option<Self> {
        let unless = |open: Point, bound: Point| (bound != open).then_some(bound);
        let bounds = |span: &Span| [unless(Point::MIN, span.first), unless(Point::MAX, span.last)];
        let mut closed = spans.iter().flat_map(bounds).flatten();
        let least = closed.next()?;
        let edges = (least.checked_sub(1)?, closed.next_back().unwrap_or(least).checked_add(1)?);
        let width = u64::try_from(edges.1.checked_sub(edges.0)?).ok()?;
        if !spans.is_sorted_by(|earlier, later| earlier.last < later.first) {
            return None;
        }
        let spans: Vec<_> = spans
            .iter()
            .map(|span| [span.first, span.last].map(|it| distance(edges, it)))
            .collect();
        let shift = width.ilog2().saturating_sub(spans.len().ilog2());
        let mut starts = vec![0_u32; (width >> shift) as usize + 2];
        spans.iter().for_each(|[first, _]| starts[(first >> shift) as usize + 1] += 1);
        let (mut before, most) = (0, *starts.iter().max()?);
        for start in &mut starts {
            before += *start;
            *start = before.saturating_sub(1);
        }
        Some(Self { edges, spans, starts, shift, steps: most.ilog2() + 1 })
    }

    /// Appends the place of each point. Each step is taken for many, so that their reads overlap.
    pub(super) fn find(&self, points: &[Option<Point>], found: &mut Vec<u32>) {
        const IN_STEP: usize = 256;
        let (spans, last) = (&self.spans[..], self.spans.len() as u32 - 1);
        let mut distances = [0; IN_STEP];
        for points in points.chunks(IN_STEP) {
            let (distances, done) = (&mut distances[..points.len()], found.len());
            for (to, point) in distances.iter_mut().zip(points) {
                *to = distance(self.edges, point.unwrap_or(Point::MIN));
            }
            found.extend(distances.iter().map(|it| self.starts[(it >> self.shift) as usize]));
            let places = &mut found[done..];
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
fn distance((low, high): (Point, Point), point: Point) -> u64 {
    point.min(high).saturating_sub(low) as u64
}
