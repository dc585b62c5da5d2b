//! The numbers that a lookup's alternatives and fallbacks hold, which a new member must not share.

use std::collections::HashSet;

use fileset_common::{Resources, Result};
use fileset_lookup::{Engine, Mint};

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
    }
    Ok(highest)
}
