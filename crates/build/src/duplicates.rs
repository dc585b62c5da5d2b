//! The rules that choose between rows, and the report of those that no rule separates.

use std::cmp::Ordering;
use std::ops::RangeInclusive;
use std::sync::Arc;

use fileset_format::{Codec, Definition, Matching, OnDuplicate, Shape};
use fileset_keys::{Point, Span};

/// What a build needs to know of a definition.
#[derive(Debug, Clone)]
pub struct Rules {
    /// What the fields of its rows mean.
    pub codec: Arc<Codec>,
    pub(crate) shape: Shape,
    pub(crate) on_duplicate: OnDuplicate,
    /// For networks and as-of: a span inside another wins, and only equal spans are duplicates.
    pub(crate) narrowest_wins: bool,
    pub(crate) is_keyless: bool,
    is_as_of: bool,
}

impl Rules {
    /// The rules of a definition.
    pub fn of(definition: &Definition) -> Self {
        Self {
            codec: Arc::new(Codec::new(definition)),
            shape: definition.shape(),
            on_duplicate: definition.on_duplicate,
            narrowest_wins: !matches!(definition.matching, Matching::Range { .. }),
            is_keyless: definition.shape() == Shape::Ordered && definition.is_keyless(),
            is_as_of: matches!(definition.matching, Matching::AsOf(_)),
        }
    }

    /// The partitions that a row may answer in. Some row starts at each fence, and ends an as-of row.
    pub(crate) fn partitions_of(&self, span: Span, fences: &[Point]) -> RangeInclusive<usize> {
        let holding = |point| fences.partition_point(|&fence| fence <= point);
        holding(span.first)..=holding(if self.is_as_of {
            span.first
        } else {
            span.last.max(span.first)
        })
    }

    /// Compares two rows, each a rank and a position. The greater is chosen.
    pub fn prefer(&self, left: (&[u8], i128), right: (&[u8], i128)) -> Ordering {
        let earlier = right.1.cmp(&left.1);
        match self.on_duplicate {
            OnDuplicate::Last => earlier.reverse(),
            OnDuplicate::Best { greatest, .. } => {
                let not_null = right.0.is_empty().cmp(&left.0.is_empty());
                let by_rank = if greatest { left.0.cmp(right.0) } else { right.0.cmp(left.0) };
                not_null.then(by_rank).then(earlier)
            }
            OnDuplicate::Error | OnDuplicate::First | OnDuplicate::All => earlier,
        }
    }
}

/// Two rows that have one key, or cover one point.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Duplicate {
    /// Their positions in the source, the earlier first.
    pub positions: [u64; 2],
    /// Their key's bytes.
    pub key: Vec<u8>,
}

/// The duplicates of a build.
#[derive(Debug, Clone, Default)]
pub struct Duplicates {
    /// Under [`OnDuplicate::Error`], the number of keys that have any.
    pub keys: u64,
    /// One for each of the first few such keys, in source order.
    pub examples: Vec<Duplicate>,
    /// Rows that another policy left out.
    pub rows_dropped: u64,
}

impl Duplicates {
    const EXAMPLES: usize = 5;

    pub(crate) fn report(&mut self, key: &[u8], mut positions: [u64; 2]) {
        self.keys += 1;
        positions.sort_unstable();
        if self.examples.get(Self::EXAMPLES - 1).is_none_or(|last| positions < last.positions) {
            self.add_examples(vec![Duplicate { positions, key: key.to_vec() }]);
        }
    }

    /// Adds those of another partition.
    pub fn absorb(&mut self, other: Self) {
        self.keys += other.keys;
        self.rows_dropped += other.rows_dropped;
        self.add_examples(other.examples);
    }

    fn add_examples(&mut self, examples: Vec<Duplicate>) {
        self.examples.extend(examples);
        self.examples.sort_unstable();
        self.examples.truncate(Self::EXAMPLES);
    }
}
