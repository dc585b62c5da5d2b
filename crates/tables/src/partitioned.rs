//! Tables of text, with the columns that folders such as `day=1` add to them.

use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Scalar, StringArray};
use arrow_schema::{DataType, Field, FieldRef, Schema};
use fileset_values::{Converter, NameIndex, Spelling, printable};

use crate::block::{Block, Pool};
use crate::delimited::write_field;
use crate::input::{Inputs, Partitions, add_new_names, find_columns};
use crate::json::{scan_object, unquote};
use crate::layout::Syntax;
use crate::locations::Place;
use crate::reader::Table;
use crate::records::{Fields, Records};
use crate::{Batch, Chunks, Error, Format, Layout, Places, ReadOptions, ReadPlan, Shape};

/// A column of one text, or of nulls.
pub(crate) fn repeated(value: Option<&str>, rows: usize) -> ArrayRef {
    Arc::new(match value {
        Some(value) => StringArray::new_repeated(value, rows),
        None => StringArray::new_null(rows),
    })
}

/// The value that a file's folders give to a column. Of two folders, the nearer counts.
pub(crate) fn folder_value<'a>(partitions: &'a Partitions, column: &str) -> Option<&'a str> {
    let column = NameIndex::new([column]);
    partitions.iter().rfind(|(name, _)| !column.is_missing(name))?.1.as_deref()
}

/// Each once, from the outermost folder on.
pub(crate) fn folder_names(partitions: &Partitions) -> Vec<String> {
    let mut names = NameIndex::default();
    for (name, _) in partitions.iter() {
        if names.is_missing(name) {
            names.push(name);
        }
    }
    names.names().to_vec()
}

pub(crate) struct Partitioned {
    table: Box<dyn Table>,
    /// The folders' columns, whether or not the files have them too.
    names: Vec<String>,
    /// For each run of files in one folder, the position at which its rows start.
    folders: Vec<(u64, Partitions)>,
    places: Places,
}

impl Partitioned {
    pub(crate) fn open(inputs: Inputs) -> Result<Box<dyn Table>, Error> {
        let files = inputs.files.clone().map(|file| (file, &inputs.entries[file]));
        let files = files.filter(|(_, entry)| entry.content.bytes() != Some(0));
        let mut folders: Vec<_> = files.map(|(file, it)| (file, it.partitions.clone())).collect();
        folders.dedup_by(|later, earlier| later.1 == earlier.1);
        let mut names = NameIndex::default();
        for (_, partitions) in &folders {
            add_new_names(&mut names, &folder_names(partitions));
        }
        let table = open_files(&inputs, &names)?;
        let format = table.layout().map(|layout| layout.format);
        if !format.is_some_and(|format| format.is_text() || format == Format::Xlsx) {
            // Typed files add these columns themselves.
            return Ok(table);
        }
        if !inputs.options.union_by_name && !is_json(&*table) {
            let own = NameIndex::new(table.seen_names());
            let added = |partitions| -> Vec<_> {
                folder_names(partitions).into_iter().filter(|it| own.is_missing(it)).collect()
            };
            for (file, partitions) in &folders {
                find_columns(
                    &added(&folders[0].1),
                    &added(partitions),
                    false,
                    &inputs.place(*file),
                )?;
            }
        }
        let folders = folders.into_iter().map(|(file, it)| (inputs.place(file).position(0), it));
        let (names, places) = (names.names().to_vec(), inputs.places());
        Ok(Box::new(Self { table, names, folders: folders.collect(), places }))
    }

    fn after(&self, mut names: Vec<String>) -> Vec<String> {
        let own = NameIndex::new(&names);
        names.extend(self.names.iter().filter(|name| own.is_missing(name)).cloned());
        names
    }
}

fn is_json(table: &dyn Table) -> bool {
    table.layout().is_some_and(|layout| layout.syntax() == Some(Syntax::Json))
}

/// A header is not expected to have the folders' columns, unless it turns out to.
fn open_files(inputs: &Inputs, folders: &NameIndex) -> Result<Box<dyn Table>, Error> {
    let (expected, in_folders): (Vec<_>, Vec<_>) =
        inputs.options.expected_columns.iter().cloned().partition(|it| folders.is_missing(it));
    let has_all = |table: Box<dyn Table>| {
        let own = NameIndex::new(table.seen_names());
        !in_folders.iter().any(|name| own.is_missing(name))
    };
    let mut inputs = inputs.clone();
    if !in_folders.is_empty()
        && !inputs.again().is_some_and(|again| again.into_plain_table().is_ok_and(has_all))
    {
        let options = ReadOptions::clone(&inputs.options);
        inputs.options = Arc::new(ReadOptions { expected_columns: expected, ..options });
    }
    inputs.into_plain_table()
}

impl Table for Partitioned {
    fn names(&self) -> Vec<String> {
        self.after(self.table.names())
    }

    fn seen_names(&self) -> Vec<String> {
        self.after(self.table.seen_names())
    }

    fn layout(&self) -> Option<Layout> {
        self.table.layout()
    }

    fn allow_absent(&mut self, field: crate::RareField) {
        self.table.allow_absent(field);
    }

    fn keep_text(&mut self, columns: &[String], of_integers: bool) {
        self.table.keep_text(columns, of_integers);
    }

    fn chunks(self: Box<Self>, plan: ReadPlan) -> Result<Chunks, Error> {
        let is_json = is_json(&*self.table);
        if !is_json {
            // So that a missing column is told with all the names on offer.
            plan.projection(
                &self.names(),
                None,
                Place { places: self.places.clone(), file: 0 }.name(),
            )?;
        }
        let Self { table, names: folder_names, folders, places } = *self;
        let (own, in_folders) = (NameIndex::new(table.seen_names()), NameIndex::new(&folder_names));
        let is_in_files = |name: &String| !own.is_missing(name) || in_folders.is_missing(name);
        let columns = plan.columns.clone().map(|it| it.into_iter().filter(is_in_files).collect());
        let mut chunks = table.chunks(ReadPlan { columns, ..plan.clone() })?;

        let (mut shape, mut names) = (chunks.shape(), chunks.names());
        let (listed, decoded) = (NameIndex::new(&names), NameIndex::of(&shape.schema));
        let wanted = plan.sufficient_columns(shape.syntax).map(NameIndex::new);
        let (mut added, mut filled, mut recorded) = (Vec::new(), Vec::new(), Vec::new());
        for name in folder_names {
            if listed.is_missing(&name) {
                names.push(name.clone());
            } else if !is_json {
                continue;
            }
            match decoded.get(&name) {
                Some(column) => filled.push(column),
                None if wanted.as_ref().is_some_and(|it| it.is_missing(&name)) => {
                    shape.complete = false;
                }
                None => added.push(Arc::new(Field::new(&name, DataType::Utf8, true))),
            }
            recorded.push(name);
        }
        if !is_json {
            shape.labels.extend(recorded.iter().cloned());
        }
        let fields: Vec<_> = shape.schema.fields().iter().chain(&added).cloned().collect();
        let (syntax, pool) = (shape.syntax, Pool::default());
        let adder = Arc::new(Adder { folders, places, added, filled, recorded, syntax, pool });
        let shape = Shape { schema: Arc::new(Schema::new(fields)), ..shape };
        Ok(Chunks::new(shape, names, chunks.notes(), move || {
            let Some(chunk) = chunks.next().transpose()? else { return Ok(None) };
            let adder = adder.clone();
            Ok(Some(chunk.map(move |batch| adder.add_to(batch))))
        }))
    }
}

struct Adder {
    folders: Vec<(u64, Partitions)>,
    places: Places,
    added: Vec<FieldRef>,
    /// The columns that some JSON records have themselves. The others take their folder's value.
    filled: Vec<usize>,
    /// The columns that kept records gain.
    recorded: Vec<String>,
    syntax: Option<Syntax>,
    pool: Pool,
}

impl Adder {
    /// A batch's rows are all of one file.
    fn add_to(&self, mut batch: Batch) -> Result<Batch, Error> {
        if batch.is_empty() {
            return batch
                .append(&self.added, self.added.iter().map(|_| repeated(None, 0)).collect());
        }
        let run = self.folders.partition_point(|(start, _)| *start <= batch.position(0));
        let partitions = &self.folders[run.saturating_sub(1)].1;
        for &column in &self.filled {
            batch = self.fill(batch, column, partitions)?;
        }
        batch.records = match (batch.records.take(), self.syntax) {
            (Some(records), Some(Syntax::Delimited(separator))) if !self.recorded.is_empty() => {
                Some(self.with_cells(&records, separator, partitions))
            }
            (Some(records), Some(Syntax::Json)) => Some(self.with_fields(&records, partitions)),
            (records, _) => records,
        };
        let column =
            |field: &FieldRef| repeated(folder_value(partitions, field.name()), batch.len());
        let columns = self.added.iter().map(column).collect();
        batch.append(&self.added, columns)
    }

    fn fill(&self, batch: Batch, column: usize, partitions: &Partitions) -> Result<Batch, Error> {
        let (schema, mut columns, _) = batch.columns().clone().into_parts();
        let (field, own) = (schema.field(column), &columns[column]);
        let Some(nulls) = own.nulls().filter(|nulls| nulls.null_count() > 0) else {
            return Ok(batch);
        };
        let value = repeated(folder_value(partitions, field.name()), 1);
        let converter = Converter::to_type(field.data_type(), &Spelling::default());
        let value = converter.convert(&value).map_err(|bad| {
            let (name, value) = (printable(field.name()), printable(&bad.value));
            let reason = format!("\"{value}\", which a folder gives to \"{name}\", {}", bad.reason);
            Error::input(self.places.describe(batch.position(0)), reason)
        })?;
        let is_own = BooleanArray::new(nulls.inner().clone(), None);
        columns[column] = arrow_select::zip::zip(&is_own, own, &Scalar::new(value))?;
        Ok(batch.with_columns(arrow_array::RecordBatch::try_new(schema, columns)?))
    }

    fn with_cells(&self, records: &Records, separator: u8, partitions: &Partitions) -> Records {
        let mut cells = Block::default();
        for name in &self.recorded {
            cells.push(separator);
            let value = folder_value(partitions, name).unwrap_or_default();
            write_field(value.as_bytes(), separator, &mut cells);
        }
        self.extended(records, Fields::None, |_, target| {
            target.extend_from(cells.padded(), 0..cells.len());
        })
    }

    fn with_fields(&self, records: &Records, partitions: &Partitions) -> Records {
        let spell = |name: &String| {
            let value = serde_json::Value::from(folder_value(partitions, name));
            format!("{}:{value}", serde_json::Value::from(&**name))
        };
        let fields: Vec<_> = self.recorded.iter().map(|name| (name, spell(name))).collect();
        let may_have_own = records.may_have_field(&self.recorded);
        let (mut whole, mut members) = (Vec::new(), Vec::new());
        self.extended(records, records.fields_with(&self.recorded), |record, target| {
            members.clear();
            if may_have_own {
                whole = [record, b"}"].concat();
                // It has been scanned before.
                _ = scan_object(&whole, 0, &mut members);
            }
            let mut is_first = record == b"{";
            for (name, field) in &fields {
                let mut own = members.iter().map(|member| unquote(&whole[member.name.clone()]));
                if !own.any(|own| own.is_ok_and(|own| own == **name)) {
                    target.extend(if std::mem::take(&mut is_first) { b"" } else { b"," });
                    target.extend(field.as_bytes());
                }
            }
        })
    }

    /// A copy of each record, to which `add` has appended.
    fn extended(
        &self,
        records: &Records,
        fields: Fields,
        mut add: impl FnMut(&[u8], &mut Block),
    ) -> Records {
        let (source, mut target) = (records.bytes.padded(), self.pool.block());
        let extend = |&[start, end]: &[u32; 2]| {
            let (range, new_start) = (start as usize..end as usize, target.len());
            target.extend_from(source, range.clone());
            add(&source[range], &mut target);
            [new_start as u32, target.len() as u32]
        };
        let spans = records.spans().iter().map(extend).collect();
        Records::new(Arc::new(target), spans, fields)
    }
}
