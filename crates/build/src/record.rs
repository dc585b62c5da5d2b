//! A row on its way to a partition: size, hash, position in the source, then the row itself.

use std::cmp::{Ordering, Reverse};
use std::hint::select_unpredictable;

use fileset_format::{Codec, Row, prefetch};
use fileset_keys::Point;

use crate::plan::MAX_BITS;

const HASH_AT: usize = 4;
const POSITION_AT: usize = 12;
const ROW_AT: usize = 20;

/// One record, with its hash at hand.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Record<'a> {
    pub(crate) hash: u64,
    /// From its start to the end of its block.
    onwards: &'a [u8],
}

#[inline]
pub(crate) fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    std::array::from_fn(|offset| bytes[at..at + N][offset])
}

/// The records that lie back to back in a block.
pub(crate) fn records_in(mut block: &[u8]) -> impl Iterator<Item = Record<'_>> {
    std::iter::from_fn(move || {
        let record = (!block.is_empty()).then(|| Record::new(block))?;
        prefetch(block, 1024);
        block = &block[record.bytes().len()..];
        Some(record)
    })
}

impl<'a> Record<'a> {
    /// What a record costs while it is sorted, beyond its bytes.
    pub(crate) fn sort_bytes(codec: &Codec) -> usize {
        2 * size_of::<Self>() + 4 + if codec.is_ordered() { 48 } else { 0 }
    }

    pub(crate) fn size(row: &[u8]) -> usize {
        ROW_AT + row.len()
    }

    #[inline]
    pub(crate) fn write(out: &mut Vec<u8>, hash: u64, position: u64, row: &[u8]) {
        let mut head = [0; ROW_AT];
        head[..HASH_AT].copy_from_slice(&(Self::size(row) as u32).to_le_bytes());
        head[HASH_AT..]
            .copy_from_slice([hash.to_le_bytes(), position.to_le_bytes()].as_flattened());
        out.extend_from_slice(&head);
        out.extend_from_slice(row);
    }

    /// The one at the start of `onwards`.
    #[inline]
    pub(crate) fn new(onwards: &'a [u8]) -> Self {
        Self { hash: u64::from_le_bytes(field(onwards, HASH_AT)), onwards }
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        [0, 64, 128].into_iter().for_each(|at| prefetch(self.onwards, at));
    }

    #[inline]
    pub(crate) fn bytes(&self) -> &'a [u8] {
        &self.onwards[..u32::from_le_bytes(field(self.onwards, 0)) as usize]
    }

    #[inline]
    pub(crate) fn position(&self) -> u64 {
        u64::from_le_bytes(field(self.onwards, POSITION_AT))
    }

    #[inline]
    pub(crate) fn row_bytes(&self) -> &'a [u8] {
        &self.bytes()[ROW_AT..]
    }

    #[inline]
    pub(crate) fn row(&self, codec: &'a Codec) -> Row<'a> {
        codec.row(&self.onwards[ROW_AT..])
    }

    fn key(&self, codec: &'a Codec) -> &'a [u8] {
        self.row(codec).key().unwrap_or_default()
    }

    /// The order of a partition: by hash, then key, then any start, then position.
    #[inline]
    pub(crate) fn order(&self, other: &Self, codec: &'a Codec) -> Ordering {
        let start = |this: &Self| codec.is_ordered().then(|| start(&this.row(codec)));
        self.hash
            .cmp(&other.hash)
            .then_with(|| self.key(codec).cmp(other.key(codec)))
            .then_with(|| start(self).cmp(&start(other)))
            .then_with(|| self.position().cmp(&other.position()))
    }
}

/// One of some sorted records, which lie anywhere. It asks for a later one meanwhile.
#[inline]
pub(crate) fn prefetched<'a>(records: &[Record<'a>], at: usize) -> Record<'a> {
    records.get(at + 12).inspect(|later| later.prefetch());
    records[at]
}

type Start = (Point, bool, Point, Reverse<Point>, i128);

/// A stretch's tombstone comes before its rows, and a wider row before those inside it.
#[inline]
fn start(row: &Row<'_>) -> Start {
    let span = row.span();
    (row.from(), !row.is_tombstone(), span.first, Reverse(span.last), row.order())
}

/// Sorts records of nearly one hash.
fn sort_group<'a>(group: &mut [Record<'a>], codec: &'a Codec) {
    if codec.is_ordered() && group.len() > 8 {
        // Reading a start for each comparison would cost more than all the rest.
        group.sort_by_cached_key(|record| (record.hash, record.row(codec).from()));
    }
    // A stable sort is fast on rows that are nearly in order.
    group.sort_by(|left, right| left.order(right, codec));
}

/// Sorts the records of one bin. Hashes are uniform, so one counting pass all but finishes the job.
pub(crate) fn sort_bin<'a>(records: Vec<Record<'a>>, codec: &'a Codec) -> Vec<Record<'a>> {
    let bits = records.len().max(2).ilog2().min(18);
    let group_of = |record: &Record<'_>| (record.hash << MAX_BITS >> (64 - bits)) as usize;
    let mut next = vec![0_u32; 1 << bits];
    records.iter().for_each(|record| next[group_of(record)] += 1);
    let mut total = 0;
    next.iter_mut().for_each(|count| total += std::mem::replace(count, total));
    let mut sorted = vec![Record::default(); records.len()];
    for record in records {
        let place = &mut next[group_of(&record)];
        sorted[*place as usize] = record;
        *place += 1;
    }
    let mut start = 0;
    for end in next {
        match &mut sorted[std::mem::replace(&mut start, end as usize)..end as usize] {
            [] | [_] => {}
            [left, right] if left.hash != right.hash => {
                (*left, *right) =
                    select_unpredictable(left.hash < right.hash, (*left, *right), (*right, *left));
            }
            group => sort_group(group, codec),
        }
    }
    sorted
}
