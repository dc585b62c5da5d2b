//! The keys and bounds that a fileset cannot have.

use arrow_array::ArrayRef;
use fileset_common::{Error, Result, quoted};
use fileset_format::{Column, Matching};
use fileset_keys::{KeyType, bound_types};
use fileset_values::{Spelling, printable};

/// Refuses a key whose parts do not go together, or with the way of matching.
pub fn check_key(key: &[Column], matching: &Matching) -> Result<()> {
    for (at, column) in key.iter().enumerate() {
        let (name, key_type) = (quoted(&column.part.name), column.part.key_type);
        let is_inexact = |it: &Column| matches!(it.part.key_type, KeyType::Cidr | KeyType::Prefix);
        let problem = if key[..at].iter().any(|earlier| earlier.index == column.index) {
            format!("--key names {name} twice")
        } else if !is_inexact(column) {
            continue;
        } else if key[..at].iter().any(is_inexact) {
            "a key can have only one cidr or prefix column".into()
        } else if *matching != Matching::Key {
            format!("a {key_type} key cannot be combined with --range or --as-of")
        } else if key_type == KeyType::Prefix && at + 1 < key.len() {
            format!("the prefix {name} must come last in --key")
        } else {
            continue;
        };
        return Err(Error::usage(problem));
    }
    Ok(())
}

/// The error for a text column that `flag` names with no type. It offers those that suit its values.
pub fn untyped_bound(flag: &str, name: &str, sample: &ArrayRef, spelling: &Spelling) -> Error {
    let name = printable(name);
    let choices: Vec<_> =
        bound_types(sample, spelling).iter().map(|key_type| format!("{name}:{key_type}")).collect();
    Error::usage(format!(
        "{flag} needs the type of the text column \"{name}\": write {}",
        choices.join(" or ")
    ))
}
