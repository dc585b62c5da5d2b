//! Rejects beside text whose columns come from elsewhere: from `--widths`, or from folders such as
//! `day=1`. The rejects have all their columns in a header, so the two are read as separate tables.

use std::collections::VecDeque;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use fileset_values::NameIndex;

use super::rejects::open_whole;
use crate::delimited::DelimitedTable;
use crate::input::{Family, Inputs, add_new_names, find_columns};
use crate::partitioned::repeated;
use crate::reader::Table;
use crate::{Batch, Chunk, Chunks, Error, Format, Layout, Notes, ReadPlan, Shape};

/// A table, and its index for each of the whole's columns.
type Part = (Box<dyn Table>, Vec<Option<usize>>);

struct Joined {
    parts: Vec<Part>,
    names: Vec<String>,
    layout: Option<Layout>,
    notes: Notes,
}

/// `None` if the files can be read as one table.
pub(in crate::input) fn beside_rejects(inputs: &Inputs) -> Result<Option<Box<dyn Table>>, Error> {
    let (entries, options) = (&inputs.entries, &inputs.options);
    let is_fixed = !options.widths.is_empty();
    let has_folders = entries.iter().any(|entry| !entry.partitions.is_empty());
    if !options.takes_rejects || inputs.is_single() || !is_fixed && !has_folders {
        return Ok(None);
    }
    let is_rejects = |file: usize| {
        let path = entries[file].path.as_deref().filter(|_| entries[file].partitions.is_empty());
        path.is_some_and(|path| open_whole(path, options).is_some())
    };
    let kinds: Vec<_> = (0..entries.len()).map(is_rejects).collect();
    let Some(first) = kinds.iter().position(|it| !it).filter(|_| kinds.contains(&true)) else {
        return Ok(None);
    };
    // JSON and typed files deal with their folders one by one.
    let has_cells = |again: Inputs| {
        let input = again.part(first..entries.len()).open_next().ok().flatten();
        input.is_some_and(|input| Family::of(input.format) == Family::Cells)
    };
    if !is_fixed && !inputs.again().is_some_and(has_cells) {
        return Ok(None);
    }
    let (mut tables, mut end, mut layout) = (Vec::<(usize, Box<dyn Table>)>::new(), 0, None);
    for run in kinds.chunk_by(|one, other| one == other) {
        let start = end;
        end += run.len();
        let mut part = inputs.part(start..end);
        if !run[0] {
            match part.into_uniform_table() {
                Err(Error::Empty { .. }) => {}
                table => {
                    let table = table?;
                    layout = layout.or(table.layout());
                    tables.push((start, table));
                }
            }
        } else if let Some(input) = part.open_like(Format::Csv)? {
            tables.push((start, Box::new(DelimitedTable::open(input, part)?)));
        }
    }
    let Some((_, head)) = tables.first() else { return Ok(None) };
    let (mut names, is_union) = (NameIndex::new(head.names()), options.union_by_name);
    let layout = layout.or(head.layout());
    for (_, table) in tables.iter().filter(|_| is_union) {
        add_new_names(&mut names, &table.names());
    }
    let (names, mut parts) = (names.names().to_vec(), Vec::new());
    for (file, table) in tables {
        let order = find_columns(&names, &table.names(), is_union, &inputs.place(file))?;
        parts.push((table, order));
    }
    Ok(Some(Box::new(Joined { parts, names, layout, notes: inputs.notes.clone() })))
}

impl Table for Joined {
    fn names(&self) -> Vec<String> {
        self.names.clone()
    }

    fn layout(&self) -> Option<Layout> {
        self.layout.clone()
    }

    /// The parts spell their records differently, so every column is decoded.
    fn chunks(self: Box<Self>, plan: ReadPlan) -> Result<Chunks, Error> {
        let Self { parts, names, notes, .. } = *self;
        let whole = ReadPlan { columns: None, pass_to: Vec::new(), ..plan };
        let mut queue = VecDeque::new();
        for (table, order) in parts {
            queue.push_back((table.chunks(whole.clone())?, Arc::new(order)));
        }
        let fields = names.iter().map(|name| Field::new(name, DataType::Utf8, true));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        Ok(Chunks::new(Shape::of(schema.clone()), names, notes, move || {
            while let Some((chunks, order)) = queue.front_mut() {
                let Some(chunk) = chunks.next().transpose()? else {
                    queue.pop_front();
                    continue;
                };
                let (schema, order) = (schema.clone(), order.clone());
                return Ok(Some(chunk.map(move |batch: Batch| {
                    let column = |at: &Option<usize>| -> ArrayRef {
                        let absent = || repeated(None, batch.len());
                        at.map_or_else(absent, |at| batch.columns().column(at).clone())
                    };
                    let columns = order.iter().map(column).collect();
                    Ok(batch.with_columns(RecordBatch::try_new(schema.clone(), columns)?))
                })));
            }
            Ok(None::<Chunk>)
        }))
    }
}
