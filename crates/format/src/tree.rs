//! A static tree over the starts of a run's intervals, with sixteen 31-bit numbers in a node.
//!
//! It only guesses where a point lies. The slots themselves prove or correct the guess, so the tree
//! needs neither exact starts nor checksums.

use fileset_keys::Point;

use crate::checksum::bytes_at;
use crate::vector::{count_at_most, prefetch};

/// The size of a node, and of the scale before the root.
pub const NODE_BYTES: usize = 64;
/// Fewer slots are halved as quickly.
pub const MIN_SLOTS: usize = 8;
const FANOUT_BITS: u32 = 4;
/// Keeps a tree that is being written within 8 MiB.
const MAX_LEAF_BITS: u32 = 21;

/// The tree has the start of one slot in two to this power.
#[inline(always)]
pub fn stride_bits(slots: usize) -> u32 {
    (slots - 1).ilog2().saturating_sub(MAX_LEAF_BITS - 1)
}

/// Brings points down to numbers of the same order, some of which may be equal.
#[derive(Debug, Clone, Copy)]
pub struct Scale {
    low: Point,
    shift: u32,
}

impl Scale {
    /// For starts between these two. One that is open lies far from all others, and is left out.
    pub fn new(low: Point, high: Point) -> Self {
        let width = high.saturating_sub(low);
        Self { low, shift: (Point::BITS - width.leading_zeros()).saturating_sub(30) }
    }

    #[inline(always)]
    fn read(bytes: &[u8; NODE_BYTES]) -> Self {
        Self { low: Point::from_le_bytes(bytes_at(bytes, 0)), shift: bytes[16].into() }
    }

    /// The number that stands for a point.
    #[inline(always)]
    pub fn number(self, point: Point) -> i32 {
        let above = point.wrapping_sub(self.low).wrapping_shr(self.shift).min(1 << 30) as i32 + 1;
        std::hint::select_unpredictable(point < self.low, 0, above)
    }
}

/// The shift of the root: a level holds every leaf whose number is a multiple of two to its shift.
#[inline(always)]
fn root_shift(leaves: usize) -> u32 {
    ((leaves - 1) | 1).ilog2() / FANOUT_BITS * FANOUT_BITS
}

/// Appends the tree over these numbers, root first.
pub fn write(out: &mut Vec<u8>, scale: Scale, leaves: &[i32]) {
    out.extend_from_slice(&scale.low.to_le_bytes());
    out.extend_from_slice(&bytes_at::<{ NODE_BYTES - 16 }>(&[scale.shift as u8], 0));
    for shift in (0..=root_shift(leaves.len())).rev().step_by(FANOUT_BITS as usize) {
        let level = leaves.iter().copied().step_by(1 << shift);
        let padding = level.len().next_multiple_of(1 << FANOUT_BITS) - level.len();
        out.extend(level.chain(std::iter::repeat_n(i32::MAX, padding)).flat_map(i32::to_le_bytes));
    }
}

/// One point on its way down a tree, a node at a time, so that many can go in step.
#[derive(Debug, Clone, Copy)]
pub struct Descent<'a> {
    nodes: &'a [[u8; NODE_BYTES]],
    /// The first node of its level.
    level: u32,
    /// The node to read next; in the end, the leaf.
    node: u32,
    last_leaf: u32,
    /// That of the level, plus one level's worth. Zero in the end.
    shift: u32,
    number: i32,
}

impl<'a> Descent<'a> {
    /// Reads the scale of the tree at `at`, over so many slots.
    #[inline(always)]
    pub fn new(bytes: &'a [u8], at: usize, slots: usize, point: Point) -> Self {
        let last_leaf = (slots - 1) >> stride_bits(slots);
        let nodes = bytes.get(at..).unwrap_or_default().as_chunks().0;
        let (scale, nodes) = nodes.split_first().unwrap_or((&[0; NODE_BYTES], nodes));
        Self {
            nodes,
            level: 0,
            node: 0,
            last_leaf: last_leaf as u32,
            shift: root_shift(last_leaf + 1) + FANOUT_BITS,
            number: Scale::read(scale).number(point),
        }
    }

    /// Whether a leaf has been reached.
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.shift == 0
    }

    /// The levels still to go down.
    #[inline(always)]
    pub fn steps_left(&self) -> u32 {
        self.shift / FANOUT_BITS
    }

    #[inline(always)]
    fn next(&self) -> usize {
        self.level as usize + self.node as usize
    }

    /// The offset, in the bytes that it was given, of the node that the next step reads.
    pub fn next_offset(&self, bytes: &[u8]) -> usize {
        self.nodes.get(self.next()).map_or(0, |node| node.as_ptr().addr() - bytes.as_ptr().addr())
    }

    /// Asks for that node.
    #[inline(always)]
    pub fn prefetch(&self) {
        prefetch(self.nodes, self.next() * NODE_BYTES);
    }

    /// Goes down one level.
    #[inline(always)]
    pub fn step(&mut self) {
        let node = self.nodes.get(self.next());
        let child = node.map_or(0, |node| count_at_most(node, self.number)).saturating_sub(1);
        self.level += (self.last_leaf >> self.shift) + 1;
        self.node = self.node << FANOUT_BITS | child as u32;
        self.shift -= FANOUT_BITS;
    }

    /// The last of so many slots that seems to start at or before the point.
    #[inline(always)]
    pub fn guess(&self, slots: usize) -> usize {
        ((self.node as usize) << stride_bits(slots)).min(slots - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_guess_is_right_where_starts_are_not_too_close() {
        for slots in [8, 16, 17, 255, 256, 257, 5000] {
            let starts: Vec<Point> = (0..slots as Point).map(|n| 100 + n * n).collect();
            let (scale, mut bytes) = (Scale::new(starts[0], starts[slots - 1]), Vec::new());
            write(&mut bytes, scale, &Vec::from_iter(starts.iter().map(|&it| scale.number(it))));
            for point in starts.iter().flat_map(|&start| [start - 1, start]).chain([Point::MAX]) {
                let mut descent = Descent::new(&bytes, 0, slots, point);
                while !descent.is_done() {
                    descent.step();
                }
                let expected = starts.partition_point(|&start| start <= point).saturating_sub(1);
                assert_eq!(descent.guess(slots), expected);
            }
        }
    }
}
