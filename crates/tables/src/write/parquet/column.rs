//! Encodes one column of a row group, which is a column chunk for each of its leaves.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::arrow::ArrowSchemaConverter;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::{SchemaDescriptor, TypePtr};

use super::pages::PagedChunk;
use super::text;
use crate::conventions::nested::holds;
use crate::conventions::{convert, logical, spark};
use crate::size::array_bytes;

pub(super) fn properties() -> WriterPropertiesBuilder {
    // Statistics for each row group let readers skip it. Those for pages would cost more than
    // they give, and every one of them is held in memory until the end.
    WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        .set_write_batch_size(8 << 10)
}

pub(in crate::write) enum ColumnChunk {
    Library(ArrowColumnChunk),
    Text(PagedChunk),
}

impl ColumnChunk {
    pub(super) fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Library(chunk) => chunk.close().bytes_written as usize,
                Self::Text(chunk) => chunk.bytes.len(),
            }
    }

    pub(super) fn append_to(
        self,
        group: &mut SerializedRowGroupWriter<'_, impl Write + Send>,
    ) -> Result<(), ParquetError> {
        match self {
            Self::Library(chunk) => chunk.append_to_row_group(group),
            Self::Text(chunk) => group.append_column(&chunk.bytes, chunk.close),
        }
    }
}

pub(super) struct ColumnEncoder {
    /// Of this column alone, as it is stored.
    schema: SchemaRef,
    descriptor: SchemaDescriptor,
    has_bounds: bool,
}

impl ColumnEncoder {
    /// `field` holds no runs.
    pub(super) fn new(field: &Field) -> Result<Self, ParquetError> {
        let stored = convert::stored_type(field.data_type(), spark::is_marked(field));
        let schema = Arc::new(Schema::new(vec![field.clone().with_data_type(stored)]));
        let descriptor = ArrowSchemaConverter::new().convert(&schema)?;
        Ok(Self { schema, descriptor, has_bounds: !logical::is_unordered(field) })
    }

    /// Writes one null, so that a type that Parquet lacks is refused before any output.
    pub(super) fn check_type(field: &Field) -> Result<(), ParquetError> {
        let null = new_null_array(field.data_type(), 1);
        Self::new(&field.clone().with_nullable(true))?.encode(std::iter::once(&null)).map(drop)
    }

    /// The column in the file's schema, less the logical types that the library does not write.
    pub(super) fn node(&self) -> TypePtr {
        self.descriptor.root_schema().get_fields()[0].clone()
    }

    pub(super) fn encode<'a>(
        &self,
        arrays: impl Iterator<Item = &'a ArrayRef>,
    ) -> Result<Vec<ColumnChunk>, ParquetError> {
        let field = self.schema.field(0);
        let arrays = arrays.map(|array| {
            convert::to_stored(array, field.data_type())
                .map_err(|cause| ParquetError::General(convert::reason(cause)))
        });
        let arrays = join_small(arrays.collect::<Result<_, _>>()?)?;
        let repeats = repeats_enough(&arrays);
        if text::is_text(field.data_type()) {
            let chunk = text::encode(self.descriptor.column(0), &arrays, repeats)?;
            return Ok(vec![ColumnChunk::Text(chunk)]);
        }
        let mut properties = properties().set_dictionary_enabled(repeats);
        if !self.has_bounds {
            properties = properties.set_statistics_enabled(EnabledStatistics::None);
        }
        let root = self.descriptor.root_schema_ptr();
        let nowhere = SerializedFileWriter::new(io::sink(), root, properties.build().into())?;
        let mut writers = ArrowRowGroupWriterFactory::try_new(&nowhere, self.schema.clone())?
            .create_column_writers(0)?;
        for array in &arrays {
            let leaves = compute_leaves(field, array)?;
            writers.iter_mut().zip(&leaves).try_for_each(|(writer, leaf)| writer.write(leaf))?;
        }
        writers.into_iter().map(|writer| writer.close().map(ColumnChunk::Library)).collect()
    }
}

/// No page of text spans two arrays, and small pages compress badly.
fn join_small(arrays: Vec<ArrayRef>) -> Result<Vec<ArrayRef>, ParquetError> {
    const SMALL_BYTES: usize = 64 << 10;
    // Joined dictionaries might have more values than their keys can number.
    let is_dictionary = |it: &DataType| matches!(it, DataType::Dictionary(..));
    if arrays.len() < 2
        || holds(arrays[0].data_type(), &is_dictionary)
        || arrays.iter().map(|it| array_bytes(it)).sum::<usize>() > SMALL_BYTES * arrays.len()
    {
        return Ok(arrays);
    }
    Ok(vec![arrow_select::concat::concat(&Vec::from_iter(arrays.iter().map(AsRef::as_ref)))?])
}

/// Whether a dictionary pays. On distinct values it costs more than all the rest of the encoding.
fn repeats_enough(arrays: &[ArrayRef]) -> bool {
    const SAMPLE: usize = 2048;
    const LEAST_USES: usize = 5;
    let rows: usize = arrays.iter().map(Array::len).sum();
    let stride = (rows / SAMPLE).max(1);
    let (mut seen, mut sampled) = (HashSet::with_hasher(foldhash::fast::FixedState::default()), 0);
    for array in arrays {
        let data = array.to_data();
        for row in (0..array.len()).step_by(stride).filter(|&row| array.is_valid(row)) {
            let value = match (array.data_type(), array.data_type().primitive_width()) {
                (_, Some(width)) => &data.buffers()[0][(data.offset() + row) * width..][..width],
                (DataType::Utf8, _) => array.as_string::<i32>().value(row).as_bytes(),
                (DataType::LargeUtf8, _) => array.as_string::<i64>().value(row).as_bytes(),
                (DataType::Utf8View, _) => array.as_string_view().value(row).as_bytes(),
                (DataType::Binary, _) => array.as_binary::<i32>().value(row),
                _ => return true,
            };
            seen.insert(seen.hasher().hash_one(value));
            sampled += 1;
        }
    }
    // Among n values drawn from d that are equally likely, d(1 - e^(-n/d)) are distinct.
    let most_distinct = (rows / LEAST_USES).max(1) as f64;
    seen.len() as f64 <= (most_distinct * -(-f64::from(sampled) / most_distinct).exp_m1()).ceil()
}
