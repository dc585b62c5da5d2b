//! `--delete-when`: which rows of a source delete their key.

use arrow_array::RecordBatch;
use fileset_common::{Error, Result};
use fileset_format::{Definition, OnDuplicate, Shape};
use fileset_keys::Keys;
use fileset_lookup::properties::Properties;
use fileset_lookup::rows::Fault;
use fileset_lookup::{Condition, Test};
use fileset_tables::RareField;

use crate::provenance::DELETED_BY;

/// The items of `--delete-when` as one test, or `None` if there are none.
pub(super) fn parse(items: &[String], definition: &Definition) -> Result<Option<Test>> {
    let mut tests = items.iter().map(|item| Test::parse(item, "--delete-when"));
    let Some(mut all) = tests.next().transpose()? else { return Ok(None) };
    for test in tests {
        let Test { column, equal, values } = test?;
        // Whether all must hold or any would be a guess.
        if (&all.column, all.equal) != (&column, equal) {
            return Err(Error::usage(
                "a repeated --delete-when lists the values of one column, all with = or all with !=",
            ));
        }
        all.values.extend(values);
    }
    check_versions(definition).map_err(|error| error.within("--delete-when"))?;
    Ok(Some(all))
}

/// Only a plain key's tombstone can keep a version.
pub(crate) fn check_versions(definition: &Definition) -> Result<()> {
    match (definition.shape(), definition.on_duplicate) {
        (Shape::Ordered, OnDuplicate::Best { .. }) => Err(Error::usage(
            "a fileset of ranges, as-of rows or networks cannot remember the versions of deleted rows; \
             build it without min: or max:, so that changes apply in their order",
        )),
        _ => Ok(()),
    }
}

/// The numbers of the rows to upsert, and of those that delete.
pub(super) fn split(test: &Condition, rows: &RecordBatch) -> Result<(Vec<u32>, Vec<u32>), Fault> {
    let mut keys = Keys::default();
    let deletes: Vec<_> = test.holds(rows.column(test.column).clone(), &mut keys).collect();
    if let Some(fault) = keys.faults().first() {
        let name = rows.schema_ref().field(test.column).name();
        return Err(Fault::in_column(name)(fault.value.clone()));
    }
    Ok((0..rows.num_rows() as u32).partition(|&row| !deletes[row as usize]))
}

/// The tested column, as one that a batch with no deletions may lack. `None` if a null deletes.
pub(super) fn rare_field(test: &Test, properties: &Properties) -> Option<RareField> {
    let deletes_nulls = test.values.iter().any(|it| it.trim().is_empty()) == test.equal;
    (!deletes_nulls).then(|| RareField {
        name: test.column.clone(),
        values: if test.equal { test.values.clone() } else { Vec::new() },
        is_known: properties.get(DELETED_BY) == Some(&test.column),
    })
}
