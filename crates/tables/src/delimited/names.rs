//! Column names made from a header's cells.

use std::collections::{HashMap, HashSet};

use fileset_values::{NameIndex, printable};

pub(crate) fn numbered(index: usize) -> String {
    format!("column{}", index + 1)
}

/// A distinct name for each label: `column3` for an empty one, `name_2` for a repeat. The first of
/// a repeated name keeps it, unless `expected` asks for it as `name_1`.
pub(super) fn distinct(labels: &[String], expected: &[String]) -> Vec<String> {
    let mut totals: HashMap<&str, usize> = HashMap::new();
    for label in labels {
        *totals.entry(label).or_default() += 1;
    }
    let mut seen: HashMap<&str, usize> = HashMap::new();
    let (mut made, expected) = (HashSet::new(), NameIndex::new(expected));
    let name = |(index, label): (usize, &String)| {
        let count = seen.entry(labels[index].as_str()).or_default();
        *count += 1;
        let asked_by_number = || !expected.is_missing(&format!("{label}_1"));
        if !label.is_empty() && *count == 1 && (totals[label.as_str()] == 1 || !asked_by_number()) {
            return label.clone();
        }
        let mut name = if label.is_empty() { numbered(index) } else { format!("{label}_{count}") };
        while totals.contains_key(name.as_str()) || !made.insert(name.clone()) {
            name.push('_');
        }
        name
    };
    labels.iter().enumerate().map(name).collect()
}

/// What to say if a key's name stands on several columns.
pub(super) fn repeated_key(labels: &[String], expected: &[String]) -> Option<String> {
    let mut seen = HashSet::new();
    let repeated = NameIndex::new(labels.iter().filter(|label| !seen.insert(*label)));
    let key = printable(expected.iter().find(|key| !repeated.is_missing(key))?);
    Some(format!(
        "the header has \"{key}\" more than once; in --key or --on, write \"{key}_1\" for the first \
         or \"{key}_2\" for the second"
    ))
}
