//! Slots that are fetched and checked many at a time.

use std::ops::Range;

use crate::checksum::start;
use crate::row::{Row, Storage};
use crate::vector::{crc32c_each, prefetch};

const AT_A_TIME: usize = 32;

/// A place in a storage, of which nothing has been read.
#[derive(Debug, Clone, Copy)]
pub struct Unchecked<'a>(Row<'a>);

impl<'a> Unchecked<'a> {
    /// An offset past the end is taken as the end.
    #[inline(always)]
    pub fn new(storage: &'a Storage, at: usize) -> Self {
        Self(Row { bytes: &storage.bytes[at.min(storage.bytes.len())..], storage })
    }

    /// Its storage and its offset.
    #[inline(always)]
    pub fn place(&self) -> (&'a Storage, usize) {
        self.0.place()
    }

    /// Asks for `len` bytes at each place, or for the first of very many.
    ///
    /// A prefetch holds up what follows until its page is found. So these loops do nothing else, and
    /// the processor then finds many pages at once.
    #[inline(always)]
    pub fn prefetch(places: &[Self], len: usize) {
        const MOST_BYTES: usize = 2048;
        let last = len.clamp(1, MOST_BYTES) - 1;
        places.iter().for_each(|place| prefetch(place.0.bytes, 0));
        for line in 1..=last.div_ceil(64) {
            places.iter().for_each(|place| prefetch(place.0.bytes, last.min(64 * line)));
        }
    }

    /// Gives `each` the numbers of a few places at a time, having asked for `len` bytes at the next
    /// few. The processor drops requests that come faster than memory answers.
    #[inline(always)]
    pub fn paced<E>(
        places: &[Self],
        len: usize,
        mut each: impl FnMut(Range<usize>) -> Result<(), E>,
    ) -> Result<(), E> {
        let step = (AT_A_TIME * 128 / len.max(128)).max(4) / 4 * 4;
        let few = |first: usize| first.min(places.len())..places.len().min(first + step);
        Self::prefetch(&places[few(0)], len);
        (0..places.len()).step_by(step).try_for_each(|first| {
            Self::prefetch(&places[few(first + step)], len);
            each(few(first))
        })
    }

    /// Fetches slots and checks them, as [`Self::check_each`] does.
    #[inline(always)]
    pub fn fetch_each<E>(
        slots: &[Self],
        mut each: impl FnMut(usize, Option<Row<'a>>) -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(first) = slots.first() else { return Ok(()) };
        Self::paced(slots, first.0.layout().slot_bytes, |few| {
            Self::check_each(&slots[few.clone()], |at, row| each(few.start + at, row))
        })
    }

    /// Gives `each` the number of every slot, and its row if its checksum holds. They all have one layout.
    #[inline(always)]
    pub fn check_each<E>(
        slots: &[Self],
        mut each: impl FnMut(usize, Option<Row<'a>>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut remainders = [0; AT_A_TIME];
        for (first, slots) in (0..).step_by(AT_A_TIME).zip(slots.chunks(AT_A_TIME)) {
            let sealed = |at: usize| {
                let (storage, offset) = slots[at].place();
                (start(storage.salt.wrapping_add(offset as u64)), slots[at].0.bytes)
            };
            crc32c_each(slots.len(), slots[0].0.layout().slot_bytes / 8, sealed, &mut remainders);
            for ((at, slot), &remainder) in (first..).zip(slots).zip(&remainders) {
                each(at, (remainder == 0).then_some(slot.0))?;
            }
        }
        Ok(())
    }
}
