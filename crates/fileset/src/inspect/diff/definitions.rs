//! What differs between two filesets apart from their rows.

use arrow_schema::{Field, Schema};
use fileset_common::quoted;
use fileset_format::Definition;
use fileset_lookup::View;
use fileset_lookup::properties::TIMEZONE;
use fileset_values::{NameIndex, value_type};

use crate::inspect::matching::MatchingOptions;

/// Whether two columns store a value alike, as the encodings of text do.
fn same_bytes(old: &Field, new: &Field) -> bool {
    let (old, new) = (value_type(old.data_type()), value_type(new.data_type()));
    old == new || old.is_string() && new.is_string()
}

fn type_name(field: &Field) -> String {
    field.extension_type_name().map_or_else(|| field.data_type().to_string(), quoted)
}

/// Each column that can be compared, by its place in the old and in the new; and the differences.
pub(super) fn compare_columns(old: &Schema, new: &Schema) -> (Vec<(usize, usize)>, Vec<String>) {
    let (mut common, mut notes, mut places) = (Vec::new(), Vec::new(), Vec::new());
    let (names, mut is_added) = (NameIndex::of(new), vec![true; new.fields().len()]);
    for (from, was) in old.fields().iter().enumerate() {
        let name = quoted(was.name());
        // A name that is repeated can be followed only by its place.
        let in_place = (names.names().get(from) == Some(was.name())).then_some(from);
        let Some(to) = in_place.or_else(|| names.get(was.name())) else {
            notes.push(format!("the column {name} was removed"));
            continue;
        };
        let is = new.field(to);
        if is.name() != was.name() {
            notes.push(format!("the column {name} is now {}", quoted(is.name())));
        }
        if !same_bytes(was, is) || was.extension_type_name() != is.extension_type_name() {
            notes.push(format!(
                "the column {name} was {} and is {}",
                type_name(was),
                type_name(is)
            ));
        }
        common.extend(same_bytes(was, is).then_some((from, to)));
        places.push(to);
        is_added[to] = false;
    }
    let added = new.fields().iter().zip(is_added).filter(|(_, is_added)| *is_added);
    notes.extend(added.map(|(field, _)| format!("the column {} was added", quoted(field.name()))));
    notes.extend((!places.is_sorted()).then(|| "the columns are in another order".into()));
    (common, notes)
}

pub(super) fn match_alike(old: &Definition, new: &Definition) -> bool {
    MatchingOptions::of(old) == MatchingOptions::of(new)
}

/// The flags of `build` that bear on answers. The time zone does so through a fallback.
fn settings(fileset: &View) -> [(&'static str, Option<String>); 6] {
    let options = MatchingOptions::of(fileset.definition());
    [
        ("--key", Some(options.key.join(","))),
        ("--range", options.range.map(|columns| columns.join(","))),
        ("--range-end", options.range_end.map(str::to_owned)),
        ("--as-of", options.as_of),
        ("--on-duplicate", Some(options.on_duplicate)),
        ("--timezone", fileset.manifest().properties.get(TIMEZONE).cloned()),
    ]
}

pub(super) fn compare_settings(old: &View, new: &View) -> Vec<String> {
    let tell = |value: Option<String>| value.map_or("not set".into(), |value| quoted(&value));
    let changed = settings(old).into_iter().zip(settings(new)).filter(|(was, is)| was != is);
    changed
        .map(|((flag, was), (_, is))| format!("{flag} was {} and is {}", tell(was), tell(is)))
        .collect()
}
