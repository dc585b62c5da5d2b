//! The guide: about where each line's rows lie, for a reader to whom a second read costs much.
//!
//! A line's *stretch* holds its keys' values, runs and entries, and ends with a copy of the line. So
//! one read of a *window* around it answers for those keys, hit or miss, without the index.

use std::ops::Range;

use rkyv::{Archive, Deserialize, Serialize};

use crate::checksum::{is_sealed, u48_at};
use crate::line::LINE_BYTES;
use crate::partition::PartitionInfo;

const SECTIONS: usize = 16;
const POST_UNIT_BYTES: u64 = 64;

/// A partition's lines fall into sections, within which their stretches are taken to be of one size.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub struct Guide {
    /// Where each section ends.
    pub posts: [u32; SECTIONS],
    /// The most by which a guess is out, in bytes.
    pub reach: u32,
}

impl Guide {
    /// `ends` has the offset after each line's stretch.
    pub fn new(info: &PartitionInfo, ends: &[u64]) -> Self {
        let saturate = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
        let last_line =
            |section: usize| ((section + 1) * ends.len().div_ceil(SECTIONS)).min(ends.len());
        let post = |section| saturate(ends[last_line(section) - 1] / POST_UNIT_BYTES);
        let guide = Self { posts: std::array::from_fn(post), reach: 0 };
        let starts = std::iter::once(info.index_bytes()).chain(ends.iter().copied());
        let shortfalls = (0..).zip(starts.zip(ends)).map(|(line, (start, &end))| {
            let guess = guide.guess(info, line);
            guess.start.saturating_sub(start).max(end.saturating_sub(guess.end))
        });
        Self { reach: saturate(shortfalls.max().unwrap_or(0)), ..guide }
    }

    /// The offset after the last stretch.
    pub(crate) fn end(&self) -> u64 {
        u64::from(self.posts[SECTIONS - 1]) * POST_UNIT_BYTES
    }

    fn guess(&self, info: &PartitionInfo, line: u64) -> Range<u64> {
        let step = info.lines.div_ceil(SECTIONS as u64);
        let (section, place) = ((line / step) as usize, line % step);
        let post = |section: usize| u64::from(self.posts[section]) * POST_UNIT_BYTES;
        let start = section.checked_sub(1).map_or(info.index_bytes(), post);
        let bytes = u128::from(post(section).saturating_sub(start));
        let count = u128::from(step.min(info.lines - (line - place)));
        let before = |place: u64| start + (bytes * u128::from(place) / count) as u64;
        before(place)..before(place + 1)
    }
}

impl PartitionInfo {
    /// Bytes that hold the stretch of the line at an offset.
    pub fn window(&self, line_offset: usize) -> Range<usize> {
        let guess = self.guide.guess(self, (line_offset / LINE_BYTES) as u64);
        let within = |offset: u64| offset.clamp(self.index_bytes(), self.bytes) as usize;
        let reach = u64::from(self.guide.reach);
        within(guess.start.saturating_sub(reach))..within(guess.end + reach)
    }

    /// About the size of the largest window.
    pub fn window_bytes(&self) -> u64 {
        let firsts = (0..self.lines).step_by(self.lines.div_ceil(SECTIONS as u64).max(1) as usize);
        let guesses = firsts.map(|line| self.guide.guess(self, line));
        guesses.map(|it| it.end - it.start).max().unwrap_or(0) + 2 * u64::from(self.guide.reach)
    }

    /// Whether these are the bytes of the line at an offset.
    pub fn is_line(&self, line_offset: usize, bytes: &[u8; LINE_BYTES]) -> bool {
        is_sealed(bytes, self.salt.wrapping_add(line_offset as u64))
    }

    /// A line and its stretch, among `bytes`, which begin at the offset `at`.
    pub fn find_stretch<'a>(
        &self,
        line_offset: usize,
        (at, bytes): (usize, &'a [u8]),
    ) -> Option<(&'a [u8; LINE_BYTES], Range<usize>)> {
        let find = |line_offset: usize| {
            let mut places = (at.next_multiple_of(8)..at + bytes.len()).step_by(8);
            places.find_map(|place| {
                let line = bytes[place - at..].first_chunk::<LINE_BYTES>()?;
                // Its entries come just before it. Few other bytes begin with such an offset.
                let is_near = (self.index_bytes() as usize..=place).contains(&u48_at(line, 0));
                (is_near && self.is_line(line_offset, line)).then_some((line, place + LINE_BYTES))
            })
        };
        let (line, end) = find(line_offset)?;
        let start = line_offset.checked_sub(LINE_BYTES).and_then(find).map_or(at, |it| it.1);
        Some((line, start.min(end)..end))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash_key;

    #[test]
    fn every_window_holds_its_stretch_and_even_stretches_give_small_ones() {
        for (lines, spread) in (1..200).chain([3811]).flat_map(|it| [(it, 1), (it, 90_000)]) {
            let mut info = PartitionInfo { lines, ..PartitionInfo::default() };
            let mut bounds = vec![info.index_bytes()];
            for line in 0..lines {
                let more = 5000 + hash_key(&(lines << 32 | line).to_le_bytes()) % spread * 8;
                bounds.push(bounds[line as usize] + more);
            }
            (info.bytes, info.guide) = (bounds[lines as usize], Guide::new(&info, &bounds[1..]));
            for (line, stretch) in bounds.windows(2).enumerate() {
                let window = info.window(line * LINE_BYTES);
                assert!(window.start as u64 <= stretch[0] && stretch[1] <= window.end as u64);
                assert!(window.len() as u64 <= info.window_bytes() + 1);
            }
            assert!(spread > 1 || info.window_bytes() < 5300, "{info:?}");
        }
    }
}
