//! How a table pads its keys, learned from a sample, so that a key can be asked for as it is stored.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fileset_keys::KeyType;
use fileset_values::trim;

/// Each one makes every query longer.
const MAX_PADDINGS: usize = 8;
/// The length of `2024-01-31 10:00:00`.
const WHOLE_SECONDS: usize = 19;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Padding {
    /// Zeros at the end of a number or a time, up to this many decimal places.
    Places(usize),
    /// Zeros at the start of a number, up to this width.
    Zeros(usize),
    /// Blanks before the key, up to a width.
    Before(char, usize),
    /// Blanks after the key, up to a width.
    After(char, usize),
    /// The same blanks before and after a key of any length.
    Around(String, String),
}

/// Paddings in the order in which they nest: decimal places, leading zeros, blanks.
#[derive(Debug, Default)]
pub(super) struct Paddings([Vec<Padding>; 3]);

impl Paddings {
    pub(super) fn of(sample: &[String], key_type: KeyType) -> Self {
        let stored = || sample.iter().map(String::as_str).filter(|text| !trim(text).is_empty());
        let is_number = matches!(key_type, KeyType::Int | KeyType::Decimal);
        let has_places = is_number || key_type == KeyType::Timestamp;
        let mut paddings = [
            commonest(stored().filter(|_| has_places).map(|text| places_in(trim(text)))),
            commonest(stored().filter(|_| is_number).map(|text| zeros_in(trim(text)))),
            commonest(stored().map(blanks_in)),
        ];
        // Keys of one width may be padded, though none of these needed it.
        let mut widths = stored().map(|text| text.chars().count());
        if let Some(width) = widths.next().filter(|first| widths.all(|width| width == *first))
            && paddings.iter().all(Vec::is_empty)
        {
            paddings[1].extend(is_number.then_some(Padding::Zeros(width)));
            paddings[2].push(Padding::After(' ', width));
        }
        Self(paddings)
    }

    /// Adds the padded forms of each of `texts`.
    pub(super) fn add_forms(&self, texts: &mut Vec<String>) {
        for paddings in self.0.iter().filter(|paddings| !paddings.is_empty()) {
            for text in texts.clone() {
                paddings.iter().for_each(|padding| padding.add_forms(&text, texts));
            }
        }
    }
}

impl Padding {
    fn add_forms(&self, text: &str, forms: &mut Vec<String>) {
        // A width may count characters or bytes.
        let fills = |blank: char, width: usize| {
            let missing = [text.chars().count(), text.len()].map(|it| width.saturating_sub(it));
            let missing = missing.into_iter().take(if text.is_ascii() { 1 } else { 2 });
            missing.filter(|&count| count > 0).map(move |count| blank.to_string().repeat(count))
        };
        match *self {
            Self::Places(places) => forms.extend(with_places(text, places)),
            Self::Zeros(width) => {
                let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
                forms.extend(fills('0', width).map(|zeros| format!("{sign}{zeros}{digits}")));
            }
            Self::Before(blank, width) => forms.extend(fills(blank, width).map(|it| it + text)),
            Self::After(blank, width) => {
                forms.extend(fills(blank, width).map(|blanks| format!("{text}{blanks}")));
            }
            Self::Around(ref before, ref after) => forms.push(format!("{before}{text}{after}")),
        }
    }
}

fn with_places(text: &str, places: usize) -> Option<String> {
    let (head, rest) = match text.split_once('.') {
        Some(parts) => parts,
        None if text.contains(':') => text.split_at_checked(WHOLE_SECONDS)?,
        None => (text, ""),
    };
    let offset = rest.trim_start_matches(|it: char| it.is_ascii_digit());
    let fraction = rest[..rest.len() - offset.len()].trim_end_matches('0');
    (fraction.len() <= places).then(|| format!("{head}.{fraction:0<places$}{offset}"))
}

fn places_in(text: &str) -> Vec<Padding> {
    let digits = |rest: &str| rest.bytes().take_while(u8::is_ascii_digit).count();
    let places = text.split_once('.').map(|(_, rest)| digits(rest));
    Vec::from_iter(places.filter(|&places| places > 0).map(Padding::Places))
}

fn zeros_in(text: &str) -> Vec<Padding> {
    let is_padded = matches!(text.trim_start_matches('-').as_bytes(), [b'0', b'0'..=b'9', ..]);
    Vec::from_iter(is_padded.then_some(Padding::Zeros(text.len())))
}

/// Each padding that would explain the blanks around a key.
fn blanks_in(text: &str) -> Vec<Padding> {
    let Some((before, after)) = text.split_once(trim(text)) else { return Vec::new() };
    let only = |blanks: &str| {
        blanks.chars().next().filter(|&first| blanks.chars().all(|blank| blank == first))
    };
    let mut widths = vec![text.chars().count(), text.len()];
    widths.dedup();
    let mut paddings: Vec<_> = match (before, after) {
        ("", "") => return Vec::new(),
        ("", _) if let Some(blank) = only(after) => {
            widths.into_iter().map(|width| Padding::After(blank, width)).collect()
        }
        (_, "") if let Some(blank) = only(before) => {
            widths.into_iter().map(|width| Padding::Before(blank, width)).collect()
        }
        _ => Vec::new(),
    };
    paddings.push(Padding::Around(before.to_owned(), after.to_owned()));
    paddings
}

/// Of each key's explanations, those that explain the most other keys; and of these the commonest.
fn commonest(explanations: impl Iterator<Item = Vec<Padding>>) -> Vec<Padding> {
    let explanations: Vec<_> = explanations.collect();
    let mut votes = BTreeMap::<&Padding, usize>::new();
    explanations.iter().flatten().for_each(|padding| *votes.entry(padding).or_default() += 1);
    let mut best = Vec::new();
    for paddings in &explanations {
        let most = paddings.iter().map(|padding| votes[padding]).max();
        best.extend(paddings.iter().filter(|padding| Some(votes[padding]) == most));
    }
    best.sort_by_key(|&padding| (Reverse(votes[padding]), padding));
    best.dedup();
    best.into_iter().take(MAX_PADDINGS).cloned().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_padded_as_the_sample_is() {
        use KeyType::{Decimal, Int, Text, Timestamp};
        for (sample, key_type, forms) in [
            (&["A1   ", "B22  "][..], Text, &["C", "C    "][..]),
            (&["A1 ", "B22 "], Text, &["C", "C "]),
            (&["A1  "], Text, &["C", "C   ", "C  "]),
            (&["   A1", "  B22"], Text, &["é", "    é", "   é"]),
            (&["a\0\0", "bb\0"], Text, &["c", "c\0\0"]),
            (&["007", "12", ""], Text, &["7"]),
            (&["0007", "1234"], Int, &["-5", "-005"]),
            (&["1234", "5678"], Int, &["5", "0005", "5   "]),
            (&["007 ", "012 "], Int, &["5", "005", "5   ", "5 ", "005 ", "005 "]),
            (&["01.50", "12.25"], Decimal, &["7.5", "7.50", "007.5", "07.50"]),
            (
                &["2024-01-31T10:00:00.250Z"],
                Timestamp,
                &["2024-02-01T09:00:00Z", "2024-02-01T09:00:00.000Z"],
            ),
        ] {
            let sample: Vec<_> = sample.iter().map(|&text| text.to_owned()).collect();
            let mut texts = vec![forms[0].to_owned()];
            Paddings::of(&sample, key_type).add_forms(&mut texts);
            assert_eq!(texts, forms, "{sample:?}");
        }
    }
}
