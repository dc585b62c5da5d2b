//! Fields inside columns, where `--compare` names them.

use arrow_array::{Array, ArrayRef};
use fileset_change::scan::scan_columns;
use fileset_common::{Error, Resources, Result, quoted};
use fileset_format::Row;
use fileset_lookup::View;
use fileset_tables::FieldPath;
use fileset_values::{Converter, Spelling};

/// A column, and perhaps the way to a field inside it.
pub(super) type Place = (usize, Option<FieldPath>);

/// A value that lies inside a column, in the old fileset or in the new.
pub(super) struct Inner {
    pub(super) name: String,
    pub(super) places: [Place; 2],
    /// Whether it is equal wherever the two columns are.
    pub(super) follows_columns: bool,
}

fn value(fileset: &View, row: &Row<'_>, (column, path): &Place) -> Result<ArrayRef> {
    let whole = fileset.gather(&[*column], &[*row])?.remove(0);
    Ok(path.as_ref().map(|path| path.extract(&whole)).transpose()?.unwrap_or(whole))
}

impl Inner {
    pub(super) fn columns(&self) -> (usize, usize) {
        (self.places[0].0, self.places[1].0)
    }

    pub(super) fn is_same(&self, [old, new]: [&View; 2], rows: [&Row<'_>; 2]) -> Result<bool> {
        let was = value(old, rows[0], &self.places[0])?;
        let is = value(new, rows[1], &self.places[1])?;
        let is = Converter::to_type(was.data_type(), &Spelling::default()).convert(&is);
        Ok(is.is_ok_and(|is| *is == *was))
    }

    /// Fails if it is in JSON, and no row has it. A misspelt name would else hide every change.
    pub(super) fn check_occurs(&self, sides: [&View; 2], resources: &Resources) -> Result<()> {
        for (fileset, (column, path)) in sides.into_iter().zip(&self.places) {
            let is_json = fileset.definition().schema.field(*column).data_type().is_string();
            let Some(path) = path.clone().filter(|_| is_json) else { return Ok(()) };
            let occurs = move |rows: arrow_array::RecordBatch| {
                Ok(path.extract(rows.column(0))?.null_count() < rows.num_rows())
            };
            for occurs in scan_columns(fileset, vec![*column], resources, 1 << 20, occurs)? {
                if occurs? {
                    return Ok(());
                }
            }
        }
        match sides.iter().all(|fileset| fileset.rows() == 0) {
            true => Ok(()),
            false => Err(Error::usage(format!("--compare: no row has {}", quoted(&self.name)))),
        }
    }
}
