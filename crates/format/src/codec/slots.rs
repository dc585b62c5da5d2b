//! The bytes of a block of rows, all of one length, so that a column's bounds are checked once.
#![expect(unsafe_code, reason = "slices that share their length")]

use std::marker::PhantomData;

use super::Gather;

pub(super) struct Slots<'r> {
    starts: [*const u8; Gather::BLOCK_ROWS],
    count: usize,
    /// So many bytes follow each start.
    reach: usize,
    bytes: PhantomData<&'r [u8]>,
}

impl<'r> Slots<'r> {
    /// Takes from each of `rows` as many bytes as `blank` has. A row that is shorter, or for which
    /// `read` says no, is replaced by `blank`, and has a zero in `taken`.
    #[inline(always)]
    pub(super) fn new<R>(
        rows: &[R],
        blank: &'r [u8],
        read: impl Fn(&R) -> (&'r [u8], bool),
        taken: &mut [u8; Gather::BLOCK_ROWS],
    ) -> Self {
        let mut starts = [blank.as_ptr(); Gather::BLOCK_ROWS];
        for ((row, start), taken) in rows.iter().zip(&mut starts).zip(taken) {
            let (bytes, counts) = read(row);
            let is_taken = counts & (bytes.len() >= blank.len());
            *start = std::hint::select_unpredictable(is_taken, bytes.as_ptr(), blank.as_ptr());
            *taken = is_taken.into();
        }
        let count = rows.len().min(Gather::BLOCK_ROWS);
        Self { starts, count, reach: blank.len(), bytes: PhantomData }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.count
    }

    #[inline(always)]
    pub(super) fn of(
        &self,
        rows: std::ops::Range<usize>,
    ) -> impl ExactSizeIterator<Item = &'r [u8]> {
        let reach = self.reach;
        // SAFETY: each start is that of a slice which lives for `'r` and has at least `reach` bytes.
        self.starts[rows]
            .iter()
            .map(move |&start| unsafe { std::slice::from_raw_parts(start, reach) })
    }

    #[inline(always)]
    pub(super) fn all(&self) -> impl ExactSizeIterator<Item = &'r [u8]> {
        self.of(0..self.count)
    }
}
