//! From a key to its place among some keys. A key that is not among them gets their count.

use fileset_format::hash_key;
use fileset_keys::{Keys, same_key};
use hashbrown::HashTable;

pub(super) enum Directory {
    /// For numbers or dates that lie close together: a place for each from the least, and a last for all others.
    Dense {
        least: i64,
        places: Vec<u32>,
    },
    Hashed {
        keys: Keys,
        places: HashTable<u32>,
    },
}

fn words(keys: &Keys) -> Option<impl ExactSizeIterator<Item = i64>> {
    let (_, bytes) = keys.fixed_width().filter(|(width, _)| *width == 8)?;
    Some(bytes.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word)))
}

impl Directory {
    pub(super) fn new(keys: Keys) -> Self {
        Self::dense(&keys).unwrap_or_else(|| {
            let mut places = HashTable::with_capacity(keys.len());
            let hash = |place: &u32| hash_key(keys.get(*place as usize));
            (0..keys.len() as u32).for_each(|place| {
                places.insert_unique(hash(&place), place, hash);
            });
            Self::Hashed { keys, places }
        })
    }

    fn dense(keys: &Keys) -> Option<Self> {
        const MOST_PLACES_A_KEY: u64 = 6;
        let (least, greatest) = (words(keys)?.min()?, words(keys)?.max()?);
        let width = greatest.abs_diff(least);
        if width > MOST_PLACES_A_KEY * keys.len() as u64 {
            return None;
        }
        let mut places = vec![keys.len() as u32; width as usize + 2];
        words(keys)?.zip(0..).for_each(|(key, place)| places[key.abs_diff(least) as usize] = place);
        Some(Self::Dense { least, places })
    }

    /// Appends the place of each of `wanted`.
    pub(super) fn find(&self, wanted: &Keys, found: &mut Vec<u32>) {
        let each = (0..wanted.len()).map(|row| wanted.get(row));
        match self {
            Self::Dense { least, places } => {
                let (least, last) = (*least, places.len() - 1);
                let place = |key: i64| places[last.min(key.wrapping_sub(least) as usize)];
                match words(wanted) {
                    Some(words) => found.extend(words.map(place)),
                    None => found.extend(each.map(|key| {
                        key.try_into().map_or(places[last], |word| place(i64::from_le_bytes(word)))
                    })),
                }
            }
            Self::Hashed { keys, places } => {
                let absent = keys.len() as u32;
                match keys.fixed_width().zip(wanted.fixed_width()) {
                    // With the size known, the hash and the comparison have no branch.
                    Some(((8, own), (8, words))) => {
                        let own = own.as_chunks::<8>().0;
                        found.extend(words.as_chunks::<8>().0.iter().map(|word| {
                            let place =
                                places.find(hash_key(word), |&at| own[at as usize] == *word);
                            place.copied().unwrap_or(absent)
                        }));
                    }
                    _ => found.extend(each.map(|key| {
                        let is_it = |&at: &u32| same_key(keys.get(at as usize), key);
                        places.find(hash_key(key), is_it).copied().unwrap_or(absent)
                    })),
                }
            }
        }
    }
}
