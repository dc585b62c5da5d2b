//! Finds separators and line ends outside quotes, 64 bytes at a time.
//!
//! A quote opens a quoted field only at the field's start. Elsewhere it is an ordinary character,
//! as in `5" pipe`. LF, CRLF and CR all end a line.

use super::dialect::{Dialect, NO_QUOTE};
use crate::masks::{Lanes, between, escaped_bytes, ones};
use crate::text_file::BYTE_ORDER_MARK;
use crate::vector::accelerated;

/// What 64 bytes hold. CRLF is marked at its CR.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Marks {
    pub(super) separators: u64,
    pub(super) record_ends: u64,
    /// Line breaks inside quotes that count as lines.
    pub(super) inner_breaks: u64,
    /// The second quote of a doubled pair, and escape characters.
    pub(super) escapes: u64,
    /// A byte after a closing quote that does not end the field.
    pub(super) trailers: u64,
    /// A quote that is an ordinary character.
    pub(super) strays: u64,
}

/// What 64 bytes hold, before it is known which of them are in quotes.
#[derive(Clone, Copy)]
struct Found {
    separators: u64,
    breaks: u64,
    /// Separators, CRs and LFs.
    bounds: u64,
    /// Where a quote could open a field.
    starts: u64,
    quotes: u64,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Scanner<'a> {
    bytes: &'a [u8],
    dialect: Dialect,
    /// Whether there may be escapes, comments or byte-order marks.
    is_unusual: bool,
    /// All ones inside quotes.
    inside: u64,
    // Each of these is the lowest bit for the next 64 bytes.
    at_field_start: u64,
    after_quote: u64,
    after_return: u64,
    at_record_start: u64,
    after_escape: u64,
    in_comment: u64,
}

impl<'a> Scanner<'a> {
    /// Starts at the start of a record.
    pub(super) fn new(bytes: &'a [u8], dialect: Dialect, has_byte_order_marks: bool) -> Self {
        Self {
            bytes,
            dialect,
            is_unusual: has_byte_order_marks || dialect.escape.or(dialect.comment).is_some(),
            inside: 0,
            at_field_start: 1,
            after_quote: 0,
            after_return: 0,
            at_record_start: 1,
            after_escape: 0,
            in_comment: 0,
        }
    }

    pub(super) fn is_inside_quotes(&self) -> bool {
        self.inside != 0
    }

    /// The 64 bytes from `at` on, which must follow those of the last call.
    #[inline(always)]
    pub(super) fn scan(&mut self, at: usize) -> Marks {
        let lanes = Lanes::load(self.bytes, at);
        let separators = lanes.equal(self.dialect.separator);
        let (returns, feeds) = (lanes.equal(b'\r'), lanes.equal(b'\n'));
        let breaks = returns | feeds & !(returns << 1 | self.after_return);
        self.after_return = returns >> 63;

        let bounds = separators | returns | feeds;
        let mut starts = bounds << 1 | self.at_field_start;
        self.at_field_start = bounds >> 63;
        if self.dialect.padded {
            // The carry of an addition runs through each leading run of spaces.
            let spaces = lanes.equal(b' ');
            let (past_spaces, overflow) = (starts & spaces).overflowing_add(spaces);
            starts |= past_spaces & !spaces;
            self.at_field_start |= u64::from(overflow);
        }
        let found =
            Found { separators, breaks, bounds, starts, quotes: lanes.equal(self.dialect.quote) };
        if self.is_unusual {
            // Passed by value, the scanner can stay in registers on the usual path.
            let marks;
            (*self, marks) = self.scan_unusual(at, found);
            return marks;
        }
        self.pair_quotes(found)
    }

    #[inline(always)]
    fn pair_quotes(&mut self, found: Found) -> Marks {
        let Found { separators, breaks, bounds, starts, mut quotes } = found;
        if quotes | self.inside | self.after_quote == 0 {
            return Marks { separators, record_ends: breaks, ..Marks::default() };
        }
        loop {
            let inside = between(quotes) ^ self.inside;
            let closing = quotes & !inside;
            let after_closing = closing << 1 | self.after_quote;
            let strays = quotes & inside & !(starts | after_closing);
            if strays == 0 {
                self.inside = (inside >> 63).wrapping_neg();
                self.after_quote = closing >> 63;
                return Marks {
                    separators: separators & !inside,
                    record_ends: breaks & !inside,
                    inner_breaks: if self.dialect.is_sheet { 0 } else { breaks & inside },
                    escapes: after_closing & quotes,
                    trailers: after_closing & !(quotes | bounds),
                    strays: found.quotes ^ quotes,
                };
            }
            // Only the first is certain: it upset the pairing of all that follow.
            quotes ^= lowest(strays);
        }
    }

    /// A comment becomes a record of one field, which the splitter drops.
    #[inline(never)]
    fn scan_unusual(mut self, at: usize, mut found: Found) -> (Self, Marks) {
        let lanes = Lanes::load(self.bytes, at);
        let equal = |mark: Option<u8>| mark.map_or(0, |mark| lanes.equal(mark));
        let (escapes, openers) = (equal(self.dialect.escape), equal(self.dialect.comment));
        let escaped = escaped_bytes(escapes, &mut self.after_escape);
        // Where there are quotes, they alone shelter separators and line breaks.
        let literal = if self.dialect.quote == NO_QUOTE { escaped } else { 0 };
        let follows_mark = |&bit: &usize| {
            let before = self.bytes[..at + bit].strip_suffix(BYTE_ORDER_MARK);
            before.is_some_and(|it| {
                matches!(it, [] | [.., b'\n' | b'\r']) || it.ends_with(BYTE_ORDER_MARK)
            })
        };
        let marked =
            ones(found.quotes | openers).filter(follows_mark).fold(0, |all, bit| all | 1 << bit);
        found.starts |= marked;
        found.quotes &= !escaped;

        // From a set bit through the next line break.
        let line_from =
            |first: u64| (lowest(found.breaks & first.wrapping_neg()) << 1).wrapping_sub(first);
        let mut comments = line_from(self.in_comment);
        loop {
            let (mut after, literal) = (self, literal & !comments);
            let mut marks = after.pair_quotes(Found {
                separators: found.separators & !literal & !comments,
                breaks: found.breaks & !literal,
                quotes: found.quotes & !comments,
                ..found
            });
            let ended = marks.record_ends << 1 | self.at_record_start;
            let feeds = ended & lanes.equal(b'\n');
            let outside = !(between(found.quotes & !comments & !marks.strays) ^ self.inside);
            match openers & (ended | feeds << 1 | marked & outside) & !comments {
                0 => {
                    after.at_record_start = (marks.record_ends | feeds) >> 63;
                    after.in_comment = (comments & !found.breaks) >> 63;
                    marks.inner_breaks |= found.breaks & literal;
                    marks.escapes |= escapes | escaped;
                    return (after, marks);
                }
                // Only the first is certain, since quotes within it do not count.
                opening => comments |= line_from(lowest(opening)),
            }
        }
    }
}

#[inline(always)]
fn lowest(bits: u64) -> u64 {
    bits & bits.wrapping_neg()
}

/// Whether text has byte-order marks, as where files were joined, and whether it has backslashes.
pub(super) fn marks_and_backslashes(bytes: &[u8]) -> (bool, bool) {
    // Most text has neither first byte, which one pass shows.
    let rest = &bytes[memchr::memchr2(BYTE_ORDER_MARK[0], b'\\', bytes).unwrap_or(bytes.len())..];
    (memchr::memmem::find(rest, BYTE_ORDER_MARK).is_some(), memchr::memchr(b'\\', rest).is_some())
}

/// The offset after the line end that is marked at `end`.
#[inline]
pub(super) fn past_line_end(bytes: &[u8], end: usize) -> usize {
    end + 1 + usize::from(bytes.get(end..end + 2) == Some(b"\r\n"))
}

/// The length of the whole records at the start of `bytes`, and how many lines they take.
pub(super) fn whole_records(bytes: &[u8], dialect: Dialect) -> Option<(usize, u64)> {
    if memchr::memchr3(dialect.quote, dialect.escape.unwrap_or(b'\r'), b'\r', bytes).is_none() {
        let end = memchr::memrchr(b'\n', bytes)?;
        return Some((end + 1, memchr::memchr_iter(b'\n', bytes).count() as u64));
    }
    accelerated(
        #[inline(always)]
        || scan_whole_records(bytes, dialect),
    )
}

#[inline(always)]
fn scan_whole_records(bytes: &[u8], dialect: Dialect) -> Option<(usize, u64)> {
    let mut scanner = Scanner::new(bytes, dialect, marks_and_backslashes(bytes).0);
    let (mut lines, mut last) = (0, None);
    for at in (0..bytes.len()).step_by(64) {
        let marks = scanner.scan(at);
        let breaks = marks.record_ends | marks.inner_breaks;
        if marks.record_ends != 0 {
            last = Some((at, marks.record_ends, breaks, lines));
        }
        lines += u64::from(breaks.count_ones());
    }
    let (at, record_ends, breaks, lines) = last?;
    let beyond = record_ends.leading_zeros();
    let end = at + 63 - beyond as usize;
    Some((past_line_end(bytes, end), lines + u64::from((breaks << beyond).count_ones())))
}
