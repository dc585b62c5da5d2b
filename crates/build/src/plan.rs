//! What must be known of all a layer's rows before any is written.

use std::collections::BTreeMap;
use std::sync::Arc;

use fileset_format::{Census, Codec, Layer, Layout, PartitionInfo, Profile, hash_row};
use fileset_keys::{Point, Span};

use crate::duplicates::Rules;

/// The most partitions that a layer is given, as a power of two.
pub(crate) const MAX_BITS: u32 = 8;

/// The items that have the least hashes: a fair sample, and the same in whatever order they came.
#[derive(Debug, Clone)]
struct Sample<T> {
    items: BTreeMap<u64, T>,
    /// The greatest hash that could still get in.
    limit: u64,
}

impl<T: Copy> Sample<T> {
    const ITEMS: usize = 4096;

    fn new() -> Self {
        Self { items: BTreeMap::new(), limit: u64::MAX }
    }

    #[inline]
    fn offer(&mut self, hash: u64, item: impl FnOnce() -> T) {
        if hash <= self.limit {
            self.items.entry(hash).or_insert_with(item);
            if self.items.len() > Self::ITEMS {
                self.limit = self.items.pop_last().map_or(0, |(hash, _)| hash - 1);
            }
        }
    }

    fn absorb(&mut self, other: &Self) {
        other.items.iter().for_each(|(&hash, &item)| self.offer(hash, || item));
    }

    /// About how many distinct hashes were offered: exactly, if they were few.
    fn distinct(&self) -> u64 {
        match self.items.last_key_value().filter(|_| self.items.len() == Self::ITEMS) {
            Some((&last, _)) => (((Self::ITEMS as u128) << 64) / u128::from(last)) as u64,
            None => self.items.len() as u64,
        }
    }
}

/// What is learnt from each row as it passes.
#[derive(Debug, Clone)]
pub(crate) struct Survey {
    codec: Arc<Codec>,
    census: Census,
    rows: u64,
    keys: Sample<()>,
    /// Only where there is no key to share the rows out by.
    spans: Option<Sample<Span>>,
}

impl Survey {
    pub(crate) fn new(rules: &Rules) -> Self {
        let (codec, spans) = (rules.codec.clone(), rules.is_keyless.then(Sample::new));
        Self { census: Census::new(codec.clone()), codec, rows: 0, keys: Sample::new(), spans }
    }

    #[inline]
    pub(crate) fn count(&mut self, hash: u64, row: &[u8]) {
        self.census.count(row);
        self.rows += 1;
        // The high bits have chosen the partition, so they are no fair sample within one.
        self.keys.offer(hash.rotate_left(32), || ());
        if let Some(spans) = &mut self.spans {
            spans.offer(hash_row(row), || self.codec.row(row).span());
        }
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        self.census.absorb(&other.census);
        self.rows += other.rows;
        self.keys.absorb(&other.keys);
        if let Some((spans, other)) = self.spans.as_mut().zip(other.spans.as_ref()) {
            spans.absorb(other);
        }
    }

    pub(crate) fn keys(&self) -> u64 {
        self.keys.distinct().min(self.rows)
    }

    pub(crate) fn census(&self) -> &Census {
        &self.census
    }

    /// Starts that share the rows out evenly, among so few partitions that few rows cross them.
    fn fences(&self, rules: &Rules, most_bits: u32) -> Vec<Point> {
        let mut spans: Vec<Span> =
            self.spans.iter().flat_map(|it| it.items.values()).copied().collect();
        spans.sort_unstable_by_key(|span| span.first);
        let starts: Vec<_> =
            spans.iter().map(|span| span.first).filter(|&it| it > Point::MIN).collect();
        let choices = (1..=if starts.is_empty() { 0 } else { most_bits }).rev().map(|bits| {
            (1..1_usize << bits)
                .map(|fence| starts[(fence * starts.len()) >> bits])
                .collect::<Vec<_>>()
        });
        let is_good = |fences: &Vec<Point>| {
            let crossed = spans.iter().map(|&span| rules.partitions_of(span, fences).count() - 1);
            crossed.sum::<usize>() <= spans.len() / 2
        };
        { choices }.find(is_good).unwrap_or_default()
    }
}

/// How a layer is laid out.
#[derive(Debug, Clone)]
pub struct Plan {
    pub(crate) rules: Rules,
    /// What its rows hold.
    pub profile: Profile,
    pub(crate) layout: Arc<Layout>,
    /// The number of partitions, as a power of two.
    pub bits: u32,
    pub(crate) fences: Vec<Point>,
    /// About how many keys the layer has: exactly, if they are few.
    pub keys: u64,
    pub(crate) keys_per_partition: u64,
}

impl Plan {
    /// The number of partitions, as a power of two, for rows of this size. Many come early, for the
    /// sake of threads; more only slowly, since every open maps them all.
    fn partition_bits(bytes: u64) -> u32 {
        let halvings_to = |size: u64| (bytes / size).max(1).ilog2();
        let steps = [(8 << 20, 3), (32 << 20, 6), (64 << 20, MAX_BITS)];
        steps.into_iter().map(|(size, most)| halvings_to(size).min(most)).fold(0, u32::max)
    }

    /// Only the base layer may have fences.
    pub(crate) fn new(rules: &Rules, survey: &Survey, bytes: u64, is_base: bool) -> Self {
        let mut bits = Self::partition_bits(bytes);
        let fences = survey.fences(rules, if is_base { bits } else { 0 });
        if rules.is_keyless {
            bits = (fences.len() + 1).ilog2();
        }
        let keys = survey.keys();
        let keys_per_partition = if rules.is_keyless { keys } else { keys >> bits };
        Self {
            fences,
            keys,
            ..Self::with_profile(rules, survey.census.profile(), bits, keys_per_partition)
        }
    }

    /// For one of `1 << bits` partitions, with about so many keys, whose slots were settled before.
    pub fn with_profile(rules: &Rules, profile: Profile, bits: u32, keys: u64) -> Self {
        let (rules, layout) = (rules.clone(), Arc::new(Layout::new(&profile)));
        Self { rules, profile, layout, bits, fences: Vec::new(), keys, keys_per_partition: keys }
    }

    pub(crate) fn hash_bits(&self) -> u32 {
        if self.fences.is_empty() { self.bits } else { 0 }
    }

    /// The layer that these partitions make.
    pub fn layer(&self, generation: u64, partitions: Vec<PartitionInfo>) -> Layer {
        Layer { generation, profile: self.profile.clone(), fences: self.fences.clone(), partitions }
    }
}
