//! Delimited rejects of JSON note in each row what kind of value each column had, a letter for each.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StringArray};
use arrow_schema::Schema;
use fileset_values::NameIndex;

use super::noted::{KINDS_COLUMN, Text};
use super::rejects::added_columns;
use super::restore::texts_of;
use crate::json::{is_value, members_of};
use crate::{Batch, Error};

const STRING: u8 = b's';
/// A number, `true`, `false`, `null`, an array or an object.
const BARE: u8 = b'j';
const ABSENT: u8 = b'x';

/// For each row of a batch that has its JSON records, and begins with these `columns`.
pub(super) fn kinds(batch: &Batch, columns: &Schema) -> StringArray {
    let names = NameIndex::of(columns);
    let note = |record: String| {
        let mut kinds = vec![ABSENT; names.names().len()];
        for (name, value) in members_of(&record).unwrap_or_default() {
            if let Some(column) = names.get(&name) {
                kinds[column] = if value.starts_with('"') { STRING } else { BARE };
            }
        }
        kinds.into_iter().map(char::from).collect::<String>()
    };
    StringArray::from_iter_values(super::noted::objects(batch).map(note))
}

/// Writes the rows as JSON Lines.
pub(super) fn write_copy(text: &Text, copy: &Path) -> Result<(), Error> {
    let (chunks, layout) = text.read()?;
    let (names, unwritable) = (chunks.names(), |cause| text.place.unreadable(cause));
    let names = &names[..names.len() - 1];
    let own = names.len() - added_columns(names);
    let mut file = BufWriter::new(File::create(copy).map_err(unwritable)?);
    for chunk in chunks {
        for batch in chunk?.decode() {
            let columns = texts_of(&batch?, layout.separator);
            let columns: Vec<_> = columns.iter().map(|it| it.as_string::<i32>()).collect();
            for (row, kinds) in columns[names.len()].iter().enumerate() {
                let kinds = kinds.unwrap_or_default().as_bytes();
                if kinds.len() != own || !kinds.iter().all(|it| [STRING, BARE, ABSENT].contains(it))
                {
                    return Err(text.place.error(format!(
                        "the column {KINDS_COLUMN} does not have a letter for each of the input's \
                         {own} columns; undo that change, or remove it to read all as text"
                    )));
                }
                let member = |(at, name): (usize, &String)| {
                    let cell = columns[at].is_valid(row).then(|| columns[at].value(row));
                    let value = match (cell, kinds.get(at)) {
                        (None, Some(&ABSENT)) => return None,
                        (Some(cell), Some(&BARE)) if is_value(cell.as_bytes()) => {
                            cell.replace(['\r', '\n'], " ")
                        }
                        (cell, _) => serde_json::json!(cell).to_string(),
                    };
                    Some(format!("{}:{value}", serde_json::json!(name)))
                };
                let members: Vec<_> = names.iter().enumerate().filter_map(member).collect();
                writeln!(file, "{{{}}}", members.join(",")).map_err(unwritable)?;
            }
        }
    }
    file.flush().map_err(unwritable)
}
