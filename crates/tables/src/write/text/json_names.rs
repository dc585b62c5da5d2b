//! Names for the fields that are added to a JSON record, which may have fields of its own by then.

use std::borrow::Cow;
use std::collections::HashSet;

use fileset_values::{with_suffix, without_suffix};

use super::render::write_json_string;
use crate::block::Block;
use crate::json::{scan_object, unquote};

/// `,"name":`
pub(super) fn prefix(name: &str) -> Block {
    let mut prefix = Block::default();
    prefix.push(b',');
    write_json_string(name.as_bytes(), &mut prefix);
    prefix.push(b':');
    prefix
}

/// The prefixes of `names` in one record, which lacks its closing brace. A name that is taken gets
/// `_right`, then `_right2`, as a column's would.
pub(super) fn prefixes_within(open_record: &[u8], names: &[String]) -> Vec<Block> {
    let (record, mut members) = ([open_record, b"}"].concat(), Vec::new());
    scan_object(&record, 0, &mut members).expect("the reader has checked the record");
    let own = members.iter().filter_map(|member| unquote(&record[member.name.clone()]).ok());
    let mut taken: HashSet<Cow<str>> = own.collect();
    let mut earlier: HashSet<Cow<str>> = HashSet::new();
    let mut prefixes = Vec::new();
    for name in names {
        // A suffix that an earlier added name caused is chosen afresh, so that they keep their order.
        let stem = without_suffix(name);
        let stem = stem.filter(|stem| first_free(stem, &earlier) == *name).unwrap_or(name);
        let free = first_free(stem, &taken);
        prefixes.push(prefix(&free));
        taken.insert(free);
        earlier.insert(name.into());
    }
    prefixes
}

fn first_free<'a>(name: &'a str, taken: &HashSet<Cow<str>>) -> Cow<'a, str> {
    let (mut free, mut count) = (Cow::Borrowed(name), 0);
    while taken.contains(&*free) {
        count += 1;
        free = with_suffix(name, count).into();
    }
    free
}
