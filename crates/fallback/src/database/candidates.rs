//! The values that a batch of keys is asked for as.

use std::borrow::Cow;
use std::ops::Range;

use fileset_values::{SECONDS_PER_DAY, Scalar, display_uuid};

use super::driver::{Failure, Folding, Part, Plan};

/// Under a Turkish collation each i doubles the spellings of a caseless key, up to this many.
pub(super) const MAX_TURKISH_LETTERS: usize = 4;
pub(crate) const YEAR_1: i64 = -719_162;
pub(crate) const END_OF_9999: i64 = 2_932_896;

/// A value to bind.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Param {
    Bool(bool),
    Int(i128),
    Float(f64),
    /// Plain digits.
    Decimal(String),
    /// Days since 1970.
    Date(i64),
    /// Microseconds since 1970, in UTC if the column is zoned.
    Timestamp(i64),
    Uuid([u8; 16]),
    Text(String),
    Bytes(Vec<u8>),
}

impl Param {
    /// The value as SQL reads it from text. A timestamp has no offset.
    pub(crate) fn to_text(&self) -> String {
        match self {
            Self::Bool(value) => u8::from(*value).to_string(),
            Self::Int(value) => value.to_string(),
            Self::Float(value) => format!("{value:?}"),
            Self::Decimal(text) | Self::Text(text) => text.clone(),
            Self::Date(days) => Scalar::Date(*days).to_string(),
            Self::Timestamp(micros) => {
                super::rows::moment(*micros, false).to_string().replace('T', " ")
            }
            Self::Uuid(bytes) => display_uuid(*bytes).to_string(),
            Self::Bytes(bytes) => Scalar::Bytes(bytes).to_string(),
        }
    }

    /// Whether this is no date or time, or one between these days since 1970.
    pub(crate) fn is_within_days(&self, first: i64, last: i64) -> bool {
        match *self {
            Self::Date(days) => (first..=last).contains(&days),
            Self::Timestamp(micros) => {
                (first..=last).contains(&micros.div_euclid(SECONDS_PER_DAY * 1_000_000))
            }
            _ => true,
        }
    }

    /// Roughly the bytes that the value adds to a query.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Decimal(text) | Self::Text(text) => 16 + text.len(),
            Self::Bytes(bytes) => 16 + bytes.len(),
            _ => 32,
        }
    }
}

/// For each key and key column, the one or more values that the column may hold it as.
#[derive(Clone)]
pub(crate) struct Candidates {
    parts: usize,
    values: Vec<Param>,
    /// Where each key's parts start in `values`, and where the last one ends.
    bounds: Vec<usize>,
}

impl Candidates {
    pub(crate) fn new(parts: usize) -> Self {
        Self { parts, values: Vec::new(), bounds: vec![0] }
    }

    /// Adds a key, whose values `fill` appends part by part. It is left out if a part gets none.
    pub(crate) fn push(&mut self, mut fill: impl FnMut(usize, &mut Vec<Param>)) -> bool {
        let (values_before, bounds_before) = (self.values.len(), self.bounds.len());
        for part in 0..self.parts {
            let start = self.values.len();
            fill(part, &mut self.values);
            for at in (start + 1..self.values.len()).rev() {
                if self.values[start..at].contains(&self.values[at]) {
                    self.values.remove(at);
                }
            }
            if self.values.len() == start {
                self.values.truncate(values_before);
                self.bounds.truncate(bounds_before);
                return false;
            }
            self.bounds.push(self.values.len());
        }
        true
    }

    pub(crate) fn len(&self) -> usize {
        (self.bounds.len() - 1) / self.parts
    }

    pub(crate) fn of(&self, key: usize, part: usize) -> &[Param] {
        let at = key * self.parts + part;
        &self.values[self.bounds[at]..self.bounds[at + 1]]
    }

    /// Consecutive keys that one query can carry. A key's tuples stay together.
    pub(crate) fn groups(&self, plan: &Plan) -> Result<Vec<Range<usize>>, Failure> {
        let mut groups: Vec<Range<usize>> = Vec::new();
        let (mut group_tuples, mut group_bytes) = (0_usize, 0_usize);
        for key in 0..self.len() {
            let parts = || (0..self.parts).map(|part| self.of(key, part));
            let tuples: usize = parts().map(<[_]>::len).product();
            let weigh = |values: &[Param]| {
                values.iter().map(Param::bytes).sum::<usize>() * (tuples / values.len())
            };
            let bytes: usize = parts().map(weigh).sum();
            if bytes > plan.max_bytes {
                return Err(Failure::lasting("a key is longer than a query to this server may be"));
            }
            (group_tuples, group_bytes) = (group_tuples + tuples, group_bytes + bytes);
            match groups.last_mut() {
                Some(group) if group_tuples <= plan.max_tuples && group_bytes <= plan.max_bytes => {
                    group.end += 1;
                }
                _ => {
                    groups.push(key..key + 1);
                    (group_tuples, group_bytes) = (tuples, bytes);
                }
            }
        }
        Ok(groups)
    }

    pub(crate) fn slice(&self, keys: Range<usize>) -> Cow<'_, Self> {
        if keys.len() == self.len() {
            return Cow::Borrowed(self);
        }
        let bounds = &self.bounds[keys.start * self.parts..=keys.end * self.parts];
        Cow::Owned(Self {
            parts: self.parts,
            values: self.values[bounds[0]..bounds[bounds.len() - 1]].to_vec(),
            bounds: bounds.iter().map(|bound| bound - bounds[0]).collect(),
        })
    }

    /// Whether a caseless part has a value that its column's own way of folding could miss.
    pub(crate) fn need_full_folding(&self, parts: &[Part]) -> bool {
        let exceeds = |folding, value: &Param| match (folding, value) {
            (Folding::None, _) => true,
            (Folding::Ascii, Param::Text(text)) => {
                text.contains(|letter: char| !letter.is_ascii() && letter != 'ß')
            }
            (Folding::Turkish, Param::Text(text)) => {
                text.matches('i').count() > MAX_TURKISH_LETTERS || text.contains('İ')
            }
            _ => false,
        };
        parts.iter().enumerate().filter(|(_, part)| part.nocase).any(|(at, part)| {
            (0..self.len()).flat_map(|key| self.of(key, at)).any(|it| exceeds(part.folding, it))
        })
    }

    /// The most values that any key has, for each part.
    pub(crate) fn widths(&self) -> Vec<usize> {
        let width = |part| (0..self.len()).map(|key| self.of(key, part).len()).max().unwrap_or(1);
        (0..self.parts).map(width).collect()
    }

    /// One of a key's values. The last stands in for those that other keys have more.
    pub(crate) fn slot(&self, key: usize, part: usize, slot: usize) -> &Param {
        let values = self.of(key, part);
        &values[slot.min(values.len() - 1)]
    }

    /// Every way of taking one value for each part of a key.
    pub(crate) fn tuples(&self, key: usize) -> Vec<Vec<&Param>> {
        (0..self.parts).fold(vec![Vec::new()], |tuples, part| {
            let longer = |tuple: &Vec<_>, value| [tuple.as_slice(), &[value]].concat();
            let values = self.of(key, part);
            tuples.iter().flat_map(|tuple| values.iter().map(|it| longer(tuple, it))).collect()
        })
    }
}
