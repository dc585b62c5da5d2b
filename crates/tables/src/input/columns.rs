//! The columns of several files, matched by name.

use fileset_values::{NameIndex, printable};

use crate::Error;
use crate::locations::Place;

/// For each of a table's `columns`, its index among a file's `names`. Only in a union of files may
/// one be missing.
pub(crate) fn find_columns(
    columns: &[String],
    names: &[String],
    is_union: bool,
    place: &Place,
) -> Result<Vec<Option<usize>>, Error> {
    if columns == names {
        return Ok((0..names.len()).map(Some).collect());
    }
    let mismatch = |name: &str, whose: &str| {
        place.error(format!(
            "the column \"{}\" is {whose}; files read together need the same columns, in any \
             order, or --union-by-name",
            printable(name)
        ))
    };
    let (index, mut order, mut extra) = (NameIndex::new(columns), vec![None; columns.len()], None);
    for (own, name) in names.iter().enumerate() {
        match index.get(name) {
            Some(column) if order[column].is_none() => order[column] = Some(own),
            _ => extra = extra.or(Some(name)),
        }
    }
    match (order.iter().position(Option::is_none).filter(|_| !is_union), extra) {
        (Some(column), _) => {
            Err(mismatch(&columns[column], "in the first file but not in this one"))
        }
        (None, Some(name)) if is_union => Err(place.error(format!(
            "the column \"{}\" could be more than one of the other files' columns; rename it",
            printable(name)
        ))),
        (None, Some(name)) => Err(mismatch(name, "in this file but not in the first")),
        (None, None) => Ok(order),
    }
}

/// Adds those of a file's `names` that the `union` lacks, and gives their indices.
pub(crate) fn add_new_names(union: &mut NameIndex, names: &[String]) -> Vec<usize> {
    if union.names() == names {
        return Vec::new();
    }
    let own = NameIndex::new(names);
    // A name in another case is the same column, unless the file has both spellings.
    let is_known = |name: &str| {
        union.has_exactly(name)
            || union.get(name).is_some_and(|like| !own.has_exactly(&union.names()[like]))
    };
    let new: Vec<_> = (0..names.len()).filter(|&index| !is_known(&names[index])).collect();
    new.iter().for_each(|&index| union.push(&names[index]));
    new
}
