//! How a column is stored, and how that is chosen from a sample.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::DataType;
use fileset_keys::KeyType;
use hashbrown::HashSet;
use rkyv::{Archive, Deserialize, Serialize};

use super::encode::Cells;
use super::is_text;
use crate::manifest::Column;

const MAX_WORDS: usize = 4096;
const MAX_WORD_BYTES: usize = 255;
/// For all columns together, since every open reads the dictionaries.
const MAX_DICTIONARY_BYTES: usize = 256 << 10;

/// How one column is stored. At most one of the two ways is used.
#[derive(Debug, Clone, Default, PartialEq, Eq, Archive, Serialize, Deserialize)]
pub struct Coding {
    /// The part of the key, from 1, that holds the value too; or 0.
    pub(crate) key_part: u32,
    pub(crate) word_ends: Vec<u32>,
    pub(crate) words: Vec<u8>,
}

impl Coding {
    /// Chooses a coding for each column from its first rows. A later value that a coding did not
    /// foresee only takes more room.
    pub fn choose(sample: &[ArrayRef], key: &[Column]) -> Vec<Self> {
        let mut dictionary_room = MAX_DICTIONARY_BYTES;
        let choose = |(index, array): (usize, &ArrayRef)| {
            let in_key = |column: &Column| {
                column.index == index && key_holds(column.part.key_type, array.data_type())
            };
            if let Some(part) = key.iter().position(in_key) {
                return Self { key_part: part as u32 + 1, ..Self::default() };
            }
            if !is_text(array.data_type()) {
                return Self::default();
            }
            // An Arrow dictionary is taken whole, which keeps the order of ordered categories.
            let categories = array.as_any_dictionary_opt().map(|dictionary| dictionary.values());
            let words = Self::with_words(categories.unwrap_or(array), categories.is_some());
            if let Some(coding) = words.filter(|coding| coding.words.len() <= dictionary_room) {
                dictionary_room -= coding.words.len();
                return coding;
            }
            Self::default()
        };
        sample.iter().enumerate().map(choose).collect()
    }

    fn with_words(array: &ArrayRef, are_categories: bool) -> Option<Self> {
        let cells = Cells::of(array);
        let mut coding = Self::default();
        let (mut seen, mut count) = (HashSet::new(), 0);
        for value in cells.non_null().filter(|value| are_categories || !value.is_empty()) {
            count += 1;
            if seen.insert(value) {
                if seen.len() > MAX_WORDS || value.len() > MAX_WORD_BYTES {
                    return None;
                }
                coding.words.extend_from_slice(value);
                coding.word_ends.push(coding.words.len() as u32);
            }
        }
        let repetitive = seen.len() * 8 <= count && coding.words.len() > 2 * seen.len();
        (are_categories || repetitive).then_some(coding)
    }

    /// The words of the column's dictionary.
    pub fn words(&self) -> impl Iterator<Item = &[u8]> {
        let starts = std::iter::once(&0).chain(&self.word_ends);
        starts.zip(&self.word_ends).map(|(&start, &end)| &self.words[start as usize..end as usize])
    }

    pub(crate) fn key_part(&self) -> Option<usize> {
        (self.key_part as usize).checked_sub(1)
    }

    pub(crate) fn is_sound(&self) -> bool {
        (self.key_part == 0 || self.word_ends.is_empty())
            && self.word_ends.len() <= MAX_WORDS
            && self.word_ends.is_sorted()
            && self.word_ends.last().map_or(0, |&end| end as usize) == self.words.len()
            && self.words().all(|word| word.len() <= MAX_WORD_BYTES)
    }
}

/// Whether a key of this type can stand in for the column that it was made from.
fn key_holds(key_type: KeyType, data_type: &DataType) -> bool {
    match key_type {
        KeyType::Int => data_type.is_integer() || data_type.is_string(),
        KeyType::Date => *data_type == DataType::Date32,
        KeyType::Uuid if *data_type == DataType::FixedSizeBinary(16) => true,
        KeyType::Text | KeyType::Prefix | KeyType::Bytes => {
            is_text(data_type) && !matches!(data_type, DataType::Dictionary(..))
        }
        _ => false,
    }
}
