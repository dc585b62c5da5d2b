//! The columns of new members that the build computed with `--let`.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use fileset_common::{Error, ErrorKind, Result, quoted};
use fileset_tables::outer_column;
use fileset_values::{Converter, NameIndex, Spelling, display_value};

use crate::derived::{Lets, Projection};
use crate::view::View;

/// The lets whose inputs the fileset stores too, so that they are computed anew from its dump.
pub(super) struct StoredLets {
    lets: Lets,
    /// Those that a member leaves open.
    computed: Vec<String>,
    /// Those that it has a value for: as its key, its number or a default.
    pub(super) given: Vec<String>,
}

impl StoredLets {
    pub(super) fn new(fileset: &View, is_given: impl Fn(usize) -> bool) -> Result<Self> {
        let columns = NameIndex::of(&fileset.definition().schema);
        let lets = Lets::stored(&fileset.manifest().properties)?
            .lacking_in(|name| outer_column(&columns, name).is_ok());
        let stored = lets.names().filter(|it| !columns.is_missing(it) && !lets.reads_itself(it));
        let (given, computed): (Vec<_>, _) =
            stored.cloned().partition(|name| columns.get(name).is_some_and(&is_given));
        Ok(Self { lets: lets.giving(given.clone()), computed, given })
    }

    /// Makes the members what an update would make of them, which must leave the given values alone.
    pub(super) fn complete(&self, members: RecordBatch, built: &Spelling) -> Result<RecordBatch> {
        let (schema, mut columns) = (members.schema(), members.columns().to_vec());
        let names = NameIndex::of(&schema);
        for name in self.given.iter().chain(&self.computed) {
            let (at, values) = (names.find(name)?, self.compute(&members, name, built)?);
            let values = Converter::to_type(schema.field(at).data_type(), built).convert(&values);
            let values = values.map_err(|value| Error::bad_value("--mint", name, &value))?;
            if !self.given.contains(name) {
                columns[at] = values;
            } else if *values != *columns[at]
                && let Some(row) = (0..values.len())
                    .find(|&row| *values.slice(row, 1) != *columns[at].slice(row, 1))
            {
                let [given, computed] = [&columns[at], &values].map(|it| display_value(it, row));
                let (name, given, computed) = (quoted(name), quoted(&given), quoted(&computed));
                let message = format!(
                    "--mint: a new member has {given} in {name}, but the build's --let makes \
                     {computed} of its other values; give no --default to the columns that it reads"
                );
                return Err(Error::new(ErrorKind::BadValue, message));
            }
        }
        Ok(RecordBatch::try_new(schema, columns)?)
    }

    fn compute(&self, members: &RecordBatch, name: &String, built: &Spelling) -> Result<ArrayRef> {
        let wanted = (std::slice::from_ref(name), false);
        let apply = |rows: &RecordBatch| {
            let projection = Projection::new(rows.schema_ref(), wanted, &self.lets, built)?;
            let rows = projection.apply(rows).map_err(|fault| fault.at(|_| "--mint".into()))?;
            Ok::<_, Error>(rows.column(0).clone())
        };
        // The let may have been written for text that `--type` then converted.
        apply(members).or_else(|error| as_text(members).and_then(|it| apply(&it).ok()).ok_or(error))
    }
}

fn as_text(rows: &RecordBatch) -> Option<RecordBatch> {
    let text = Converter::to_type(&arrow_schema::DataType::Utf8, &Spelling::default());
    let columns = rows.schema_ref().fields().iter().zip(rows.columns()).map(|(field, values)| {
        (field.name(), text.convert(values).unwrap_or_else(|_| Arc::clone(values)), true)
    });
    RecordBatch::try_from_iter_with_nullable(columns).ok()
}
