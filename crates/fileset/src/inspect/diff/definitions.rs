//! What differs between two filesets apart from their rows.

use arrow_schema::{Field, Schema};
use fileset_common::{Error, Result, quoted};
use fileset_format::Definition;
use fileset_lookup::View;
use fileset_lookup::properties::TIMEZONE;
use fileset_tables::{FieldPath, outer_column};
use fileset_values::{NameIndex, value_type};

use super::inner::{Inner, Place};
use crate::inspect::matching::MatchingOptions;

/// What counts in a row.
#[derive(Default)]
pub(super) struct Compared {
    /// Each by its place in the old and in the new.
    pub(super) columns: Vec<(usize, usize)>,
    pub(super) inner: Vec<Inner>,
    /// How the columns themselves differ.
    pub(super) notes: Vec<String>,
}

/// Whether two columns store a value alike, as the encodings of text do.
pub(super) fn same_bytes(old: &Field, new: &Field) -> bool {
    let (old, new) = (value_type(old.data_type()), value_type(new.data_type()));
    old == new || old.is_string() && new.is_string()
}

fn type_name(field: &Field) -> String {
    field.extension_type_name().map_or_else(|| field.data_type().to_string(), quoted)
}

/// Each column's place in the old and in the new: the old columns, and then the added ones.
pub(super) fn pair_columns(old: &Schema, new: &Schema) -> Vec<[Option<usize>; 2]> {
    let (names, mut is_added) = (NameIndex::of(new), vec![true; new.fields().len()]);
    let mut pairs = Vec::new();
    for (from, was) in old.fields().iter().enumerate() {
        // A name that is repeated can be followed only by its place.
        let in_place = (names.names().get(from) == Some(was.name())).then_some(from);
        let to = in_place.or_else(|| names.get(was.name()));
        to.inspect(|&to| is_added[to] = false);
        pairs.push([Some(from), to]);
    }
    pairs.extend((0..is_added.len()).filter(|&to| is_added[to]).map(|to| [None, Some(to)]));
    pairs
}

/// A column that holds only nulls can be compared with any other.
fn are_comparable(old: &Field, new: &Field) -> bool {
    same_bytes(old, new) || old.data_type().is_null() || new.data_type().is_null()
}

fn compare_columns(old: &Schema, new: &Schema, order_counts: bool) -> Compared {
    let (mut common, mut notes, mut places) = (Vec::new(), Vec::new(), Vec::new());
    for pair in pair_columns(old, new) {
        let [Some(from), Some(to)] = pair else {
            let removed = pair[0].map(|from| (old.field(from), "removed"));
            let lone = removed.or(pair[1].map(|to| (new.field(to), "added")));
            notes.extend(
                lone.map(|(it, how)| format!("the column {} was {how}", quoted(it.name()))),
            );
            continue;
        };
        let (was, is) = (old.field(from), new.field(to));
        let name = quoted(was.name());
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
        common.extend(are_comparable(was, is).then_some((from, to)));
        places.push(to);
    }
    if order_counts && !places.is_sorted() {
        notes.push("the columns are in another order".into());
    }
    Compared { columns: common, inner: Vec::new(), notes }
}

/// Where a schema has what `--compare` names.
pub(super) fn compared_place(schema: &Schema, name: &str, side: &str) -> Result<Place> {
    let find = || {
        let (column, rest) = outer_column(&NameIndex::of(schema), name)?;
        let path = rest.map(|rest| FieldPath::new(schema.field(column), rest));
        Ok::<_, Error>((column, path.transpose()?))
    };
    find().map_err(|error| error.within(format_args!("--compare, in {side}")))
}

impl Compared {
    /// The `chosen` columns, or if there are none all that can be compared.
    pub(super) fn new(
        (old, new): (&Schema, &Schema),
        chosen: &[String],
        order_counts: bool,
    ) -> Result<Self> {
        if chosen.is_empty() {
            return Ok(compare_columns(old, new, order_counts));
        }
        let mut compared = Self::default();
        for name in chosen {
            let (from, to) = (compared_place(old, name, "OLD")?, compared_place(new, name, "NEW")?);
            let field = |schema: &Schema, (column, path): &Place| {
                path.as_ref().map_or_else(|| schema.fields()[*column].clone(), FieldPath::field)
            };
            let (was, is) = (field(old, &from), field(new, &to));
            if !are_comparable(&was, &is) {
                let (name, was, is) = (quoted(name), type_name(&was), type_name(&is));
                let message = format!("--compare: the column {name} was {was} and is {is}");
                return Err(Error::usage(message));
            }
            if from.1.is_none() && to.1.is_none() {
                compared.columns.push((from.0, to.0));
                continue;
            }
            let (was, is) = (old.field(from.0), new.field(to.0));
            let follows_columns = was.name() == is.name() && same_bytes(was, is);
            compared.inner.push(Inner { name: name.clone(), places: [from, to], follows_columns });
        }
        Ok(compared)
    }

    /// Rows that are equal in these columns are the same.
    pub(super) fn outer_columns(&self) -> Vec<(usize, usize)> {
        self.columns.iter().copied().chain(self.inner.iter().map(Inner::columns)).collect()
    }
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
