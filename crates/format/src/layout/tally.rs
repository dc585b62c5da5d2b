//! The extremes of loose rows, kept in whole words so that a row is counted quickly.

use super::profile::{Extremes, SET, UNSET};
use super::{Flag, Layout};
use crate::checksum::bytes_at;

/// A number of at most eight bytes, as its distance from the least that it could be.
#[derive(Debug, Clone, Copy)]
struct Narrow {
    field: usize,
    at: usize,
    mask: u64,
    null: Flag,
    least: u64,
    greatest: u64,
}

#[derive(Debug, Clone)]
pub(super) struct Tally {
    /// For each eight bytes of flags: those that some row had set, and those that some had not.
    flags: Vec<[u64; 2]>,
    narrow: Vec<Narrow>,
    /// The field, the least and the greatest of each other number.
    wide: Vec<(usize, i128, i128)>,
    /// The shortest and the longest of each text.
    texts: Vec<[u32; 2]>,
}

impl Tally {
    pub(super) fn new(loose: &Layout) -> Self {
        let flag_bytes =
            loose.fields.iter().map(|it| it.null.at.max(it.same.at) as usize + 1).max();
        let (narrow, wide): (Vec<usize>, _) =
            loose.numbered.iter().partition(|&&field| loose.fields[field].number.bytes <= 8);
        let unseen = |field: usize| {
            let (number, null) = (loose.fields[field].number, loose.fields[field].null);
            let (at, mask) = (number.at as usize, number.mask as u64);
            Narrow { field, at, mask, null, least: u64::MAX, greatest: 0 }
        };
        Self {
            flags: vec![[0; 2]; flag_bytes.unwrap_or(0).div_ceil(8)],
            narrow: narrow.into_iter().map(unseen).collect(),
            wide: wide.into_iter().map(|field| (field, i128::MAX, i128::MIN)).collect(),
            texts: vec![[u32::MAX, 0]; loose.varying_texts.len()],
        }
    }

    /// Also tells `each_text` the size of each text.
    #[inline(always)]
    pub(super) fn count(&mut self, loose: &Layout, row: &[u8], mut each_text: impl FnMut(usize)) {
        let word = |at: usize| u64::from_le_bytes(bytes_at(row, at));
        for ([set, unset], at) in self.flags.iter_mut().zip((0..).step_by(8)) {
            (*set, *unset) = (*set | word(at), *unset | !word(at));
        }
        for Narrow { at, mask, null, least, greatest, .. } in &mut self.narrow {
            let distance = word(*at) & *mask;
            if ((distance < *least) | (distance > *greatest)) & !null.is_set(row) {
                (*least, *greatest) = (distance.min(*least), distance.max(*greatest));
            }
        }
        for (field, least, greatest) in &mut self.wide {
            if !loose.fields[*field].null.is_set(row) {
                let value = loose.fields[*field].number.read(row);
                (*least, *greatest) = (value.min(*least), value.max(*greatest));
            }
        }
        let mut start = 0;
        for ([shortest, longest], end) in self.texts.iter_mut().zip(loose.loose_ends(row)) {
            let len = end - std::mem::replace(&mut start, end);
            if (len < *shortest) | (len > *longest) {
                (*shortest, *longest) = (len.min(*shortest), len.max(*longest));
            }
            each_text(len as usize);
        }
    }

    /// Widens the extremes of each field by what it has counted.
    pub(super) fn add_to(&self, loose: &Layout, fields: &mut [Extremes]) {
        let states = |flag: Flag| {
            let [set, unset] = self.flags[flag.at as usize / 8]
                .map(|word| word.to_le_bytes()[flag.at as usize % 8] & flag.mask != 0);
            (SET * u8::from(set)) | (UNSET * u8::from(unset))
        };
        for &at in &loose.flagged {
            fields[at].nulls |= states(loose.fields[at].null);
            fields[at].sames |= states(loose.fields[at].same);
        }
        let narrow = self.narrow.iter().filter(|it| it.least <= it.greatest).map(|it| {
            let base = loose.fields[it.field].number.least;
            (it.field, base + i128::from(it.least), base + i128::from(it.greatest))
        });
        for (at, least, greatest) in narrow.chain(self.wide.iter().copied()) {
            let seen = &mut fields[at];
            (seen.least, seen.greatest) = (seen.least.min(least), seen.greatest.max(greatest));
        }
        for (&at, &[shortest, longest]) in loose.varying_texts.iter().zip(&self.texts) {
            let seen = &mut fields[at];
            (seen.shortest, seen.longest) =
                (seen.shortest.min(shortest), seen.longest.max(longest));
        }
    }
}
