//! Messages about rows that share a key.

use fileset_build::{Duplicate, Duplicates};
use fileset_common::{Error, ErrorKind, Result, quoted};
use fileset_format::{Definition, Matching, OnDuplicate};
use fileset_keys::{KeyType, decode_key};
use fileset_values::{counted, printable};

/// A key's bytes, for a message. Empty if there is nothing to tell.
fn describe_key(definition: &Definition, key: &[u8]) -> String {
    let parts = definition.key_parts();
    let values = decode_key(&parts, key).unwrap_or_default();
    // The key holds only a network's family.
    let told = parts.iter().zip(values).filter(|(part, _)| part.key_type != KeyType::Cidr);
    let told = told
        .map(|(part, value)| format!("{} = {}", printable(&part.name), quoted(&value.to_string())));
    told.collect::<Vec<_>>().join(", ")
}

fn describe(
    duplicate: &Duplicate,
    definition: &Definition,
    place: &dyn Fn(u64) -> String,
) -> String {
    let [first, second] = duplicate.positions.map(place);
    let rows = if first == second { first } else { format!("{first} and {second}") };
    match describe_key(definition, &duplicate.key) {
        key if key.is_empty() => rows,
        key => format!("{key} ({rows})"),
    }
}

/// Fails if any key has rows that the policy forbids.
pub fn check_duplicates(
    duplicates: &Duplicates,
    definition: &Definition,
    place: &dyn Fn(u64) -> String,
) -> Result<()> {
    let Duplicates { keys, examples, .. } = duplicates;
    let what = match (&definition.matching, keys) {
        (_, 0) => return Ok(()),
        (Matching::Range { .. }, _) => "duplicate rows, whose ranges overlap".to_owned(),
        (Matching::AsOf(column), _) => {
            format!("duplicate rows, with one {}", quoted(&column.part.name))
        }
        _ if definition.network_part().is_some() => "duplicate networks".to_owned(),
        _ => counted(*keys, "duplicate key"),
    };
    let mut lines: Vec<_> = examples.iter().map(|each| describe(each, definition, place)).collect();
    if *keys > lines.len() as u64 {
        lines.push(format!("and {}", counted(keys - lines.len() as u64, "more key")));
    }
    let hint = "choose among them with --on-duplicate first, last, all, min:COL or max:COL";
    Err(Error::new(ErrorKind::DuplicateKey, format!("{what}:\n  {}\n{hint}", lines.join("\n  "))))
}

/// Adds to a build's error what only the definition and the source can tell.
pub fn explain(
    error: fileset_build::Error,
    definition: &Definition,
    place: &dyn Fn(u64) -> String,
) -> Error {
    let (fileset_build::Error::Incomparable(rows), OnDuplicate::Best { column, .. }) =
        (&error, definition.on_duplicate)
    else {
        return error.into();
    };
    let (rows, name) = (describe(rows, definition, place), definition.schema.field(column).name());
    let hint = "give the column's type, as in --on-duplicate max:COL:TYPE";
    Error::from(error).within(format_args!("{rows}, column {}", quoted(name))).with_hint(hint)
}
