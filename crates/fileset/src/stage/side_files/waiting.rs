//! The rejects of one input batch, which several lookups give in no common order.

use fileset_common::Result;
use fileset_lookup::Reject;

/// Rejects are merged, and written, this many at a time.
const PIECE_REJECTS: usize = 1 << 16;

/// Several matches of an earlier lookup can multiply a row's rejects without limit, so equal ones are
/// counted and not kept.
#[derive(Default)]
pub(super) struct Waiting {
    /// Each has its lookup's number, and how often it came.
    rejects: Vec<(usize, Reject, usize)>,
    merged_len: usize,
}

impl Waiting {
    pub(super) fn add(&mut self, lookup: usize, rejects: Vec<Reject>) {
        self.rejects.extend(rejects.into_iter().map(|reject| (lookup, reject, 1)));
        if self.rejects.len() > PIECE_REJECTS.max(2 * self.merged_len) {
            self.merge();
        }
    }

    fn merge(&mut self) {
        fn order((lookup, reject, _): &(usize, Reject, usize)) -> (u64, usize, &str) {
            (reject.position, *lookup, &reject.reason)
        }
        self.rejects.sort_by(|one, other| order(one).cmp(&order(other)));
        self.rejects.dedup_by(|later, earlier| {
            let is_repeat = order(later) == order(earlier);
            earlier.2 += if is_repeat { later.2 } else { 0 };
            is_repeat
        });
        self.merged_len = self.rejects.len();
    }

    /// Gives `write` all of them, each with its lookup's number, in input order.
    pub(super) fn drain(
        &mut self,
        mut write: impl FnMut(&[(usize, &Reject)]) -> Result<()>,
    ) -> Result<()> {
        self.merge();
        let Self { rejects, .. } = std::mem::take(self);
        let mut each = rejects
            .iter()
            .flat_map(|(lookup, reject, times)| std::iter::repeat_n((*lookup, reject), *times));
        loop {
            match &each.by_ref().take(PIECE_REJECTS).collect::<Vec<_>>()[..] {
                [] => return Ok(()),
                piece => write(piece)?,
            }
        }
    }
}
