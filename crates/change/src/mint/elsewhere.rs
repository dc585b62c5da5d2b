//! The numbers that a lookup's alternatives and fallbacks hold, which a new member must not share.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use fileset_common::{Resources, Result};
use fileset_fallback::{Database, Extract};
use fileset_lookup::{Engine, Mint, View};
use fileset_values::NameIndex;

use super::highest::uncovered;

/// The highest of `floor` and of the numbers in all that `engine` asks beside its own fileset.
/// `scanned` has, for each alternative, the layers that `floor` is known to cover.
pub(super) fn highest(
    (engine, mint): (&Engine, &Mint),
    floor: i64,
    scanned: &mut Vec<HashSet<u64>>,
    resources: &Resources,
) -> Result<i64> {
    let mut highest = floor;
    scanned.resize_with(1 + engine.otherwise.len(), HashSet::new);
    for ((at, other), scanned) in engine.with_alternatives().enumerate().zip(scanned) {
        let Some(column) = mint.column_in(engine, other) else { continue };
        if at > 0 {
            let name = other.fileset.definition().schema.field(column).name();
            highest = highest.max(uncovered(&other.fileset, name, scanned, resources)?);
        }
        if let Some(database) = other.setup.source.as_ref().and_then(|source| source.database()) {
            highest = in_database(database, (&other.fileset, column), highest, resources)?;
        }
    }
    Ok(highest)
}

/// Reads only the rows from `floor` up, where the server can tell them.
fn in_database(
    database: &Database,
    (fileset, column): (&View, usize),
    floor: i64,
    resources: &Resources,
) -> Result<i64> {
    let names = [fileset.definition().schema.field(column).name().clone()];
    if NameIndex::of(&database.schema()).is_missing(&names[0]) {
        return Ok(floor);
    }
    let bound: ArrayRef = Arc::new(Int64Array::from(vec![floor]));
    let since = Some((names[0].as_str(), &bound));
    let mut batches = database.scan(Extract { columns: Some(&names), since, any_order: true })?;
    batches.try_fold(floor, |highest, batch| {
        resources.monitor.advance(0)?;
        let numbers = Mint::numbers(fileset, column, batch?.column(0))?;
        Ok(numbers.iter().flatten().fold(highest, i64::max))
    })
}
