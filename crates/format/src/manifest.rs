//! The manifest: all that one generation is, apart from its partitions' bytes.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use arrow_schema::SchemaRef;
use fileset_keys::{KeyPart, KeyType, Point, Span};
use rkyv::{Archive, Deserialize, Serialize};

use crate::checksum::Damage;
use crate::codec::Coding;
use crate::format1;
use crate::layout::{KEY, Profile};
use crate::partition::PartitionInfo;

/// The format that this crate writes. It reads the earlier one too.
pub const FORMAT_VERSION: u32 = 2;

/// Why a pointer or a manifest cannot be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum OpenError {
    /// The bytes are damaged.
    #[error(transparent)]
    Damage(#[from] Damage),
    /// Another release wrote them.
    #[error(
        "it has format version {0}, and this release reads up to version {FORMAT_VERSION}; upgrade fileset"
    )]
    Version(u64),
}

/// A column that takes part in matching.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    /// Its place in the schema.
    pub index: usize,
    /// Its name, and the type and rules by which it compares.
    pub part: KeyPart,
}

/// How rows are chosen among those whose key is equal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Matching {
    /// By the key alone. If one of its parts is a network or a prefix, by the longest prefix.
    Key,
    /// By a range that covers the probed point.
    Range {
        /// The start, whose type the end shares.
        from: Column,
        /// The end's place in the schema.
        to: usize,
        /// Whether the end is part of the range.
        inclusive: bool,
    },
    /// By the latest value at or before the probed point.
    AsOf(Column),
}

/// What is done with rows that have one key, or cover one point.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnDuplicate {
    /// They fail the build.
    Error,
    /// The first in the source counts.
    First,
    /// The last in the source counts.
    Last,
    /// All count.
    All,
    /// The one with the least or greatest value in a column counts; of equals, the first.
    Best {
        /// Whether the greatest wins.
        greatest: bool,
        /// The column's place in the schema.
        column: usize,
        /// The type that the column was given for this purpose, if any.
        key_type: Option<KeyType>,
    },
}

/// What a partition holds for a key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// One row.
    Single,
    /// Its rows, in source order.
    Group,
    /// A slot for each interval of points, in their order.
    Ordered,
}

/// What a fileset holds and how it matches. All layers of a generation share it.
#[derive(Debug, Clone, PartialEq)]
pub struct Definition {
    /// The columns, key columns included.
    pub schema: SchemaRef,
    /// How each column is stored.
    pub codings: Vec<Coding>,
    /// The key, which may be empty for ranges and as-of.
    pub key: Vec<Column>,
    /// How rows of one key are chosen.
    pub matching: Matching,
    /// How ties are settled.
    pub on_duplicate: OnDuplicate,
}

impl Definition {
    /// The types and rules of the key.
    pub fn key_parts(&self) -> Vec<KeyPart> {
        self.key.iter().map(|column| column.part.clone()).collect()
    }

    /// The part of the key that is a network, if any.
    pub fn network_part(&self) -> Option<usize> {
        self.key.iter().position(|column| column.part.key_type == KeyType::Cidr)
    }

    /// Whether the last part of the key matches by the longest prefix of a text.
    #[inline]
    pub fn has_prefix(&self) -> bool {
        self.key.last().is_some_and(|column| column.part.key_type == KeyType::Prefix)
    }

    /// The column that `--at` is compared with, if any.
    pub fn ordered_column(&self) -> Option<&Column> {
        match &self.matching {
            Matching::Key => None,
            Matching::Range { from: column, .. } | Matching::AsOf(column) => Some(column),
        }
    }

    /// The places of all the columns that matching reads.
    pub fn matching_columns(&self) -> Vec<usize> {
        let mut columns: Vec<_> =
            self.key.iter().chain(self.ordered_column()).map(|column| column.index).collect();
        if let Matching::Range { to, .. } = self.matching {
            columns.push(to);
        }
        if let OnDuplicate::Best { column, .. } = self.on_duplicate {
            columns.push(column);
        }
        columns
    }

    /// Whether rows are told apart by their points alone, but for a network's family.
    pub fn is_keyless(&self) -> bool {
        self.key.iter().all(|column| column.part.key_type == KeyType::Cidr)
    }

    /// Whether a row answers for one stretch of points at most, beginning at its own start.
    pub fn has_disjoint_rows(&self) -> bool {
        match self.matching {
            Matching::Key => false,
            Matching::Range { .. } => self.on_duplicate == OnDuplicate::Error,
            Matching::AsOf(_) => true,
        }
    }

    /// What a partition holds for a key.
    pub fn shape(&self) -> Shape {
        if self.matching != Matching::Key || self.network_part().is_some() {
            Shape::Ordered
        } else if self.on_duplicate == OnDuplicate::All {
            Shape::Group
        } else {
            Shape::Single
        }
    }
}

/// A set of partitions that covers all keys. Its rows hide those of older layers.
#[derive(Debug, Clone, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub struct Layer {
    /// The generation that wrote it.
    pub generation: u64,
    /// What decides the layout of its slots.
    pub profile: Profile,
    /// If points choose the partition, and not hashes: where each partition but the first begins.
    pub fences: Vec<Point>,
    /// A power of two of partitions, in order.
    pub partitions: Vec<PartitionInfo>,
}

impl Layer {
    /// The most partitions that a layer may have, as a power of two.
    pub const MAX_PARTITION_BITS: u32 = 12;

    /// The number of high hash bits that choose a partition.
    #[inline]
    pub fn partition_bits(&self) -> u32 {
        if self.fences.is_empty() { self.partitions.len().trailing_zeros() } else { 0 }
    }

    /// The points that a partition answers for, which are all of them if there are no fences.
    pub fn between_fences(fences: &[Point], partition: usize) -> Span {
        Span {
            first: fences.get(partition.wrapping_sub(1)).copied().unwrap_or(Point::MIN),
            last: fences.get(partition).map_or(Point::MAX, |fence| fence.saturating_sub(1)),
        }
    }

    /// No key of the layer has a size, in bytes, outside these.
    pub fn key_sizes(&self) -> RangeInclusive<usize> {
        let key = &self.profile.fields[KEY];
        key.shortest as usize..=key.longest as usize
    }

    /// The sum of some figure over the partitions.
    pub fn total(&self, figure: impl Fn(&PartitionInfo) -> u64) -> u64 {
        self.partitions.iter().map(figure).sum()
    }
}

/// One generation of a fileset.
#[derive(Debug, Clone, PartialEq)]
pub struct Manifest {
    /// Its number, which no other generation of the fileset has had.
    pub generation: u64,
    /// When its data was read from the source, in milliseconds since 1970.
    pub loaded_unix_millis: u64,
    /// The keys that it answers.
    pub keys: u64,
    /// The rows of those keys.
    pub rows: u64,
    /// What it holds and how it matches.
    pub definition: Definition,
    /// Its layers, oldest first. One of format 1 has none until its rows are loaded.
    pub layers: Vec<Layer>,
    /// Where the rows are, if it has format 1.
    pub format1: Option<format1::Contents>,
    /// Metadata that a reader may ignore.
    pub properties: BTreeMap<String, String>,
}

impl Manifest {
    /// The format that it was written in.
    pub fn version(&self) -> u32 {
        if self.format1.is_some() { 1 } else { FORMAT_VERSION }
    }

    /// For each of its layers: the generation that wrote it, and each partition's token and size.
    pub fn files(&self) -> Vec<(u64, Vec<(u64, u64)>)> {
        let files = |layer: &Layer| {
            (layer.generation, layer.partitions.iter().map(|it| (it.token, it.bytes)).collect())
        };
        match &self.format1 {
            Some(contents) => contents.files(),
            None => self.layers.iter().map(files).collect(),
        }
    }
}
