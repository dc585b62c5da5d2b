//! The distinct requests in one chunk's misses.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_schema::DataType;
use fileset_keys::{Cleaned, KeyPart, KeyType, Keys, decode_key, key_part};
use hashbrown::HashMap;

use crate::{Error, Key};

/// A key, and how the input spelled it where the source may care.
///
/// Two spellings of one key are two requests, since each may find a row that the other does not. So
/// an answer never depends on which spelling came first, or on what is cached.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct KeyRequest<'a> {
    pub(crate) key: &'a [u8],
    given: Vec<(usize, &'a str)>,
}

impl KeyRequest<'_> {
    /// Replaces `name` with bytes that no other request has.
    pub(crate) fn write_name(&self, name: &mut Vec<u8>) {
        name.clear();
        name.push(self.given.len() as u8);
        for (part, text) in &self.given {
            name.push(*part as u8);
            name.extend((text.len() as u64).to_le_bytes());
            name.extend(text.as_bytes());
        }
        name.extend(self.key);
    }

    pub(crate) fn decode(&self, parts: &[KeyPart]) -> Result<Key, Error> {
        let malformed = || Error::Invalid("a key does not fit its key columns".into());
        Ok(Key {
            cleaned: decode_key(parts, self.key).ok_or_else(malformed)?,
            given: self.given.iter().map(|&(part, text)| (part, text.to_owned())).collect(),
        })
    }
}

/// The input's text columns among the parts whose spelling matters.
pub(crate) struct Spellings(Vec<(usize, StringArray)>);

impl Spellings {
    pub(crate) fn new(given: &[ArrayRef], spelled_parts: &[usize]) -> Result<Self, Error> {
        let mut columns = Vec::new();
        for &part in spelled_parts {
            if let Some(column) = given.get(part).filter(|column| is_text(column.data_type())) {
                let text = arrow_cast::cast(column, &DataType::Utf8)
                    .map_err(|error| Error::Invalid(error.to_string()))?;
                columns.push((part, text.as_string().clone()));
            }
        }
        Ok(Self(columns))
    }

    fn differing(&self, parts: &[KeyPart], key: &[u8], row: usize) -> Vec<(usize, &str)> {
        let texts = self.0.iter().map(|(part, column)| (*part, column.value(row)));
        texts.filter(|&(part, text)| !is_clean(parts, key, part, text)).collect()
    }
}

pub(crate) fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        other => other.is_string(),
    }
}

/// Whether asking for the cleaned value already covers `text`.
fn is_clean(parts: &[KeyPart], key: &[u8], part: usize, text: &str) -> bool {
    let Some(bytes) = key_part(key, part, parts.len()) else { return false };
    match parts[part].key_type {
        KeyType::Text if parts[part].nocase => bytes.eq_ignore_ascii_case(text.as_bytes()),
        KeyType::Text | KeyType::Bytes => bytes == text.as_bytes(),
        KeyType::Int => !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit()),
        _ => decode_key(&parts[part..=part], bytes)
            .is_some_and(|cleaned| cleaned.iter().map(Cleaned::to_string).eq([text])),
    }
}

/// The requests of `rows`, and the number of each row's request. Rows share one only if `share` is set.
pub(crate) fn gather<'a>(
    parts: &[KeyPart],
    keys: &'a Keys,
    spellings: &'a Spellings,
    rows: &[u32],
    share: bool,
) -> (Vec<KeyRequest<'a>>, Vec<usize>) {
    let of_rows = rows.iter().map(|&row| {
        let key = keys.get(row as usize);
        KeyRequest { key, given: spellings.differing(parts, key, row as usize) }
    });
    if !share {
        return (of_rows.collect(), (0..rows.len()).collect());
    }
    let mut requests = Vec::new();
    let mut numbers = HashMap::with_capacity(rows.len());
    let numbered = of_rows.map(|request| {
        *numbers.entry(request).or_insert_with_key(|request| {
            requests.push(request.clone());
            requests.len() - 1
        })
    });
    let numbered = numbered.collect();
    (requests, numbered)
}

/// Splits the positions of `requests` into rounds, none of which holds a key twice.
///
/// Within a batch, a returned row's key then names the one request that it answers.
pub(crate) fn rounds(requests: &[&KeyRequest<'_>], are_distinct: bool) -> Vec<Vec<usize>> {
    if are_distinct && requests.iter().all(|request| request.given.is_empty()) {
        return vec![(0..requests.len()).collect()];
    }
    let mut rounds: Vec<Vec<usize>> = Vec::new();
    let mut times_seen: HashMap<&[u8], usize> = HashMap::new();
    for (position, request) in requests.iter().enumerate() {
        let round = times_seen.entry(request.key).or_default();
        if *round == rounds.len() {
            rounds.push(Vec::new());
        }
        rounds[*round].push(position);
        *round += 1;
    }
    rounds
}
