//! `--delete-when`: which rows of a source delete their key.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray, new_empty_array};
use arrow_schema::Schema;
use fileset_common::{Error, Result, quoted};
use fileset_format::{Definition, OnDuplicate, Shape};
use fileset_keys::{KeyEncoder, KeySpec, KeyState, Keys};
use fileset_lookup::rows::Fault;
use fileset_values::{Spelling, find_column};

/// The items of `--delete-when`, which all test one column.
pub(super) struct DeleteWhen {
    pub(super) column: String,
    values: Vec<String>,
    is_negated: bool,
}

/// The same, for the columns of one source.
pub(super) struct DeleteTest {
    column: usize,
    encoder: KeyEncoder,
    values: Keys,
    is_negated: bool,
}

impl DeleteWhen {
    /// `None` if there are no items.
    pub(super) fn parse(items: &[String], definition: &Definition) -> Result<Option<Self>> {
        let mut all: Option<Self> = None;
        for item in items {
            let parts = item.split_once('=').filter(|(column, value)| {
                !value.starts_with('=') && !column.is_empty() && !column.ends_with(['<', '>'])
            });
            let Some((column, value)) = parts else {
                let item = quoted(item);
                return Err(Error::usage(format!(
                    "--delete-when is written COL=VALUE or COL!=VALUE, not {item}"
                )));
            };
            let (is_negated, column) = (column.ends_with('!'), column.trim_end_matches('!').trim());
            let new = || Self { column: column.into(), values: Vec::new(), is_negated };
            let all = all.get_or_insert_with(new);
            // Whether all must hold or any would be a guess.
            if (&*all.column, all.is_negated) != (column, is_negated) {
                return Err(Error::usage(
                    "a repeated --delete-when lists the values of one column, all with = or all with !=",
                ));
            }
            all.values.push(value.into());
        }
        if all.is_some() {
            check_versions(definition).map_err(|error| error.within("--delete-when"))?;
        }
        Ok(all)
    }

    /// Values compare as keys of the column's type do, and an empty one stands for null.
    pub(super) fn bind(&self, source: &Schema, spelling: &Spelling) -> Result<DeleteTest> {
        let column = find_column(source, &self.column)?;
        let (field, mut values) = (source.field(column), Keys::default());
        let spec =
            KeySpec { name: field.name().clone(), key_type: None, exact: false, nocase: false };
        let part = spec.resolve(field, &new_empty_array(field.data_type()), spelling)?;
        let (encoder, texts) =
            (KeyEncoder::new(&[part], spelling), StringArray::from(self.values.clone()));
        encoder.encode(&[Arc::new(texts) as ArrayRef], self.values.len(), &mut values);
        match values.faults().first() {
            Some(fault) => Err(Error::usage(format!("column {}: {fault}", quoted(field.name())))),
            None => Ok(DeleteTest { column, encoder, values, is_negated: self.is_negated }),
        }
    }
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

impl DeleteTest {
    /// The numbers of the rows to upsert, and of those that delete.
    pub(super) fn split(&self, rows: &RecordBatch) -> Result<(Vec<u32>, Vec<u32>), Fault> {
        let mut keys = Keys::default();
        self.encoder.encode(&[rows.column(self.column).clone()], rows.num_rows(), &mut keys);
        if let Some(fault) = keys.faults().first() {
            let name = rows.schema_ref().field(self.column).name();
            return Err(Fault::in_column(name)(fault.value.clone()));
        }
        let is_listed = |row: usize| {
            (0..self.values.len()).any(|at| match (keys.state(row), self.values.state(at)) {
                (KeyState::Key, KeyState::Key) => keys.get(row) == self.values.get(at),
                (own, listed) => own == listed && own != KeyState::NoMatch,
            })
        };
        Ok((0..rows.num_rows() as u32).partition(|&row| is_listed(row as usize) == self.is_negated))
    }
}
