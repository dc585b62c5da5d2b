//! Names for the fields that are added to a JSON record, which may have fields of its own by then.

use std::borrow::Cow;
use std::collections::HashSet;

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

/// The prefixes of `names` in one record, which lacks its closing brace. A name that the record
/// has gets `_right`, then `_right2`, as a column's would.
pub(super) fn prefixes_within(open_record: &[u8], names: &[String]) -> Vec<Block> {
    let (record, mut members) = ([open_record, b"}"].concat(), Vec::new());
    scan_object(&record, 0, &mut members).expect("the reader has checked the record");
    let own = members.iter().filter_map(|member| unquote(&record[member.name.clone()]).ok());
    let own: HashSet<Cow<str>> = own.collect();
    let mut taken: HashSet<String> = names.iter().cloned().collect();
    let free_name = |name: &String| {
        let (mut free, mut count) = (name.clone(), 0);
        while own.contains(free.as_str()) || count > 0 && !taken.insert(free.clone()) {
            count += 1;
            free =
                if count == 1 { format!("{name}_right") } else { format!("{name}_right{count}") };
        }
        prefix(&free)
    };
    names.iter().map(free_name).collect()
}
