//! Parquet, Arrow IPC and Avro, whose columns have types of their own.

#[cfg(feature = "avro")]
mod avro;
mod budget;
mod conform;
#[cfg(feature = "delta")]
pub(crate) mod delta;
mod fault;
mod ipc;
mod parquet;
mod rows;

use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use fileset_values::{NameIndex, find_name, without_enum};

use self::budget::Budget;
use self::conform::{Conformer, Implied};
use self::fault::{Fault, Origin};
use self::rows::{Part, Rows};
use crate::arrays::field_names;
use crate::conventions::{geo, pandas};
use crate::input::probing::{TextsColumn, own_columns};
use crate::input::{Input, Inputs, add_new_names, find_columns};
use crate::partitioned::{folder_names, folder_value};
use crate::reader::Table;
use crate::{Chunks, Error, Format, Layout, ReadPlan, Shape};

/// The reading of one format.
trait Parts: Send {
    fn schema(&self) -> SchemaRef;
    /// `None` if only reading the rows would tell.
    fn count_rows(&self) -> Result<Option<u64>, Fault>;
    /// Called once, before [`Self::next`]. `projection` ascends.
    fn prepare(&mut self, projection: Vec<usize>, chunk_bytes: usize) -> Result<(), Fault>;
    fn next(&mut self) -> Result<Option<Part>, Fault>;
    /// The rows that [`Self::next`] gives and the table no longer has. Ascending.
    fn deleted_rows(&self, _: &Budget) -> Result<Vec<u64>, Fault> {
        Ok(Vec::new())
    }
}

struct File {
    origin: Origin,
    parts: Box<dyn Parts>,
    /// The stored columns, then the implied ones.
    schema: Schema,
    implied: Vec<Implied>,
    /// Of a rejects file. It is stored after the columns of `schema`.
    texts: Option<TextsColumn>,
}

impl File {
    fn open(input: Input, inputs: &Inputs, budget: &Budget) -> Result<Self, Error> {
        let Input { mut feed, format, partitions } = input;
        let origin = Origin { place: feed.place.clone(), format, source: feed.source() };
        origin.decoding(|| {
            let budget = budget.clone();
            let parts: Box<dyn Parts> = match format {
                Format::Parquet => {
                    Box::new(parquet::ParquetFile::open(feed.stored(budget.bytes)?, budget)?)
                }
                Format::Arrow => Box::new(ipc::Ipc::open_file(feed.stored(budget.bytes)?, budget)?),
                #[cfg(feature = "avro")]
                Format::Avro => Box::new(avro::Avro::open(feed, budget)?),
                #[cfg(not(feature = "avro"))]
                Format::Avro => {
                    let reason = "this is an Avro file; reading one needs the cargo feature `avro`";
                    return Err(Fault::Refused(reason.to_owned()));
                }
                _ => Box::new(ipc::Ipc::open_stream(feed, inputs, budget)?),
            };
            #[cfg(feature = "delta")]
            let parts = match inputs.entries[origin.place.file].content.logged() {
                Some(logged) => Box::new(delta::DeltaFile::new(parts, logged)),
                None => parts,
            };
            let Schema { fields, mut metadata } = geo::mark_columns(&parts.schema());
            let (mut fields, mut implied) = (fields.to_vec(), Vec::new());
            let mut names = field_names(&parts.schema());
            let texts = TextsColumn::among(&names, &inputs.options);
            names.truncate(own_columns(&names, &inputs.options));
            fields.truncate(names.len());
            if let Some(index) = pandas::RangeIndex::of(&metadata)
                && !names.contains(&index.name)
                && parts.count_rows()? == Some(index.rows)
            {
                index.declare_as_column(&mut metadata);
                fields.push(Field::new(&index.name, DataType::Int64, true).into());
                implied.push(Implied::Range { start: index.start, step: index.step });
                names.push(index.name);
            }
            for name in folder_names(&partitions) {
                if find_name(&names, &name).is_err() {
                    implied.push(Implied::Folder(folder_value(&partitions, &name).map(Into::into)));
                    fields.push(Field::new(name, DataType::Utf8, true).into());
                }
            }
            let schema = Schema::new_with_metadata(fields, metadata);
            Ok(Self { origin: origin.clone(), parts, schema, implied, texts })
        })
    }
}

pub(crate) struct TypedTable {
    file: File,
    /// The first file's columns, and in a union those that later files add.
    fields: Vec<FieldRef>,
    inputs: Inputs,
    budget: Budget,
}

impl TypedTable {
    pub(crate) fn open(first: Input, mut inputs: Inputs) -> Result<Self, Error> {
        let budget = Budget::new(inputs.memory_bytes(), inputs.options.threads);
        let file = File::open(first, &inputs, &budget)?;
        let mut fields = file.schema.fields().to_vec();
        inputs.first_fields = fields.clone().into();
        if let Some(mut later) = inputs.to_unite()? {
            let mut names = NameIndex::of(&file.schema);
            while let Some(input) = later.open_like(file.origin.format)? {
                let schema = File::open(input, &later, &budget)?.schema;
                let new = add_new_names(&mut names, &field_names(&schema));
                fields.extend(new.into_iter().map(|index| schema.fields[index].clone()));
            }
        }
        Ok(Self { file, fields, inputs, budget })
    }

    /// The first file's, widened so that later files fit.
    fn schema(&self) -> Result<Schema, Error> {
        let mut fields = self.fields.clone();
        let is_untyped = |field: &FieldRef| field.data_type().is_null();
        // A writer that saw only nulls in a column may not have known its type.
        if let Some(mut inputs) = self.inputs.again().filter(|inputs| !inputs.is_single()) {
            while fields.iter().any(is_untyped) {
                let Some(input) = inputs.open_like(self.file.origin.format)? else { break };
                let later = File::open(input, &inputs, &self.budget)?.schema.fields;
                let later: HashMap<_, _> = later.iter().map(|it| (it.name(), it)).collect();
                for field in fields.iter_mut().filter(|field| is_untyped(field)) {
                    if let Some(&typed) = later.get(field.name()) {
                        *field = typed.clone();
                    }
                }
            }
        }
        if !self.inputs.is_single() {
            for field in &mut fields {
                *field = Arc::new(without_enum(field).with_nullable(true));
            }
        }
        Ok(Schema::new_with_metadata(fields, self.file.schema.metadata().clone()))
    }
}

impl Table for TypedTable {
    fn names(&self) -> Vec<String> {
        self.fields.iter().map(|field| field.name().clone()).collect()
    }

    fn layout(&self) -> Option<Layout> {
        Some(Layout::plain(self.file.origin.format))
    }

    fn chunks(self: Box<Self>, plan: ReadPlan) -> Result<Chunks, Error> {
        let names = self.names();
        let projection = plan.projection(&names, None, self.file.origin.place.name())?;
        let schema = Arc::new(self.schema()?.project(&projection)?);
        let Self { mut file, mut inputs, budget, .. } = *self;
        let (shape, format, chunk_bytes) =
            (Shape::of(schema.clone()), file.origin.format, plan.chunk_bytes);
        let (all_names, is_union, room) =
            (names.clone(), inputs.options.union_by_name, budget.clone());
        let prepare = move |file: &mut File| {
            let order =
                find_columns(&all_names, &field_names(&file.schema), is_union, &file.origin.place)?;
            let wanted: Vec<_> = projection.iter().map(|&index| order[index]).collect();
            let deleted = file.origin.decoding(|| file.parts.deleted_rows(&room))?;
            let (conformer, own) = Conformer::new(file, &wanted, schema.clone(), deleted)?;
            file.origin.decoding(|| file.parts.prepare(own, chunk_bytes))?;
            Ok::<_, Error>(Arc::new(conformer))
        };
        let (mut conformer, mut next_row, mut begun) = (prepare(&mut file)?, 0, None::<Rows>);
        Ok(Chunks::new(shape, names, inputs.notes.clone(), move || {
            loop {
                if let Some(rows) = begun.take() {
                    let chunk;
                    (chunk, begun) = rows.into_chunk(&budget);
                    return Ok(Some(chunk));
                }
                if let Some(part) = file.origin.decoding(|| file.parts.next())? {
                    let first_row = next_row;
                    next_row += part.rows;
                    begun = Some(Rows::new(part, first_row, conformer.clone(), chunk_bytes));
                    continue;
                }
                let Some(input) = inputs.open_like(format)? else { return Ok(None) };
                file = File::open(input, &inputs, &budget)?;
                (conformer, next_row) = (prepare(&mut file)?, 0);
            }
        }))
    }
}
