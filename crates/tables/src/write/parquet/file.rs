//! The row groups of a Parquet file in turn, and its footer.
//!
//! The library's file writer keeps about a kilobyte for each column of each row group. Here each
//! group's entry is encoded at once, and leaves memory if there are very many.

use std::io::{self, BufWriter, Seek, Write};
use std::sync::Arc;

use arrow_schema::Schema;
use bytes::Bytes;
use parquet::arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::file::properties::{DEFAULT_CREATED_BY, WriterPropertiesPtr};
use parquet::file::writer::{SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type, TypePtr};
use tempfile::SpooledTempFile;

use super::Failure;
use super::column::{ColumnChunk, properties};
use crate::conventions::{geo, logical, spark};
use crate::input::Stored;
use crate::write::Outlet;
use crate::{Error, thrift};

const MAGIC: &[u8] = b"PAR1";

pub(super) struct ParquetFile {
    output: TrackedWrite<BufWriter<Outlet>>,
    /// By which column chunks are encoded.
    stored: SchemaDescPtr,
    properties: WriterPropertiesPtr,
    footer: Footer,
    entries: SpooledTempFile,
    groups: u64,
    rows: u64,
}

impl ParquetFile {
    /// `nodes` are the stored types of the schema's columns.
    pub(super) fn new(
        file: Outlet,
        mut schema: Schema,
        nodes: Vec<TypePtr>,
        footer_memory_bytes: usize,
    ) -> Result<Self, Failure> {
        let annotated =
            nodes.iter().zip(schema.fields()).map(|(node, it)| logical::annotate(node, it));
        let annotated = annotated.collect::<Result<_, _>>()?;
        geo::describe_file(&mut schema);
        let notes = [
            (ARROW_SCHEMA_META_KEY, Some(encode_arrow_schema(&schema))),
            (geo::FILE_KEY, schema.metadata().get(geo::FILE_KEY).cloned()),
            (spark::FILE_KEY, spark::describe_file(schema.fields())),
        ];
        let notes = notes.into_iter().filter_map(|(key, it)| Some(KeyValue::new(key.into(), it?)));
        let mut output = TrackedWrite::new(BufWriter::with_capacity(256 << 10, file));
        output.write_all(MAGIC)?;
        Ok(Self {
            output,
            stored: descriptor(nodes)?,
            properties: properties().build().into(),
            footer: Footer::encode(annotated, notes.collect(), Vec::new())?,
            entries: SpooledTempFile::new(footer_memory_bytes),
            groups: 0,
            rows: 0,
        })
    }

    pub(super) fn write(&mut self, chunks: Vec<ColumnChunk>) -> Result<(), Failure> {
        // Every group must have an ordinal or none, and one beyond 16 bits is left out.
        const NO_ORDINAL: i32 = i32::MAX;
        let (stored, properties) = (self.stored.clone(), self.properties.clone());
        let mut writer =
            SerializedRowGroupWriter::new(stored, properties, &mut self.output, NO_ORDINAL, None);
        chunks.into_iter().try_for_each(|chunk| chunk.append_to(&mut writer))?;
        let group = Arc::unwrap_or_clone(writer.close()?);
        (self.groups, self.rows) = (self.groups + 1, self.rows + group.num_rows() as u64);
        let entry = Footer::encode(Vec::new(), Vec::new(), vec![group])?.entries;
        self.entries.write_all(&entry).map_err(|cause| {
            Error::Unwritable(format!(
                "the Parquet footer outgrew its share of the memory, and a temporary file failed: \
                 {cause}; raise --memory, or set TMPDIR"
            ))
        })?;
        Ok(self.output.flush()?)
    }

    pub(super) fn finish(mut self) -> Result<(), Failure> {
        const NEXT_FIELD_IS_A_LIST: u8 = 0x19;
        let start = self.output.bytes_written();
        let (rows, list) =
            (thrift::encode_varint(self.rows << 1), thrift::list_of_structs(self.groups));
        self.output
            .write_all(&[&self.footer.head[..], &rows, &[NEXT_FIELD_IS_A_LIST], &list].concat())?;
        self.entries.rewind()?;
        io::copy(&mut self.entries, &mut self.output)?;
        self.output.write_all(&self.footer.tail)?;
        let len = i32::try_from(self.output.bytes_written() - start).map_err(|_| {
            Error::Unwritable("the Parquet footer is over 2 GiB; raise --memory".to_owned())
        })?;
        self.output.write_all(&[&len.to_le_bytes(), MAGIC].concat())?;
        Ok(self.output.flush()?)
    }
}

fn descriptor(nodes: Vec<TypePtr>) -> Result<SchemaDescPtr, ParquetError> {
    let root = Type::group_type_builder("arrow_schema").with_fields(nodes).build()?;
    Ok(Arc::new(SchemaDescriptor::new(root.into())))
}

/// A footer as the library encodes it, less its counts of rows and of row groups.
struct Footer {
    head: Bytes,
    entries: Bytes,
    tail: Bytes,
}

impl Footer {
    fn encode(
        nodes: Vec<TypePtr>,
        notes: Vec<KeyValue>,
        groups: Vec<RowGroupMetaData>,
    ) -> Result<Self, ParquetError> {
        let (maker, mut bytes) = (Some(DEFAULT_CREATED_BY.to_owned()), Vec::new());
        let file = FileMetaData::new(1, 0, maker, Some(notes), descriptor(nodes)?, None);
        ParquetMetaDataWriter::new(&mut bytes, &ParquetMetaData::new(file, groups)).finish()?;
        bytes.truncate(bytes.len() - size_of::<u32>() - MAGIC.len());

        let bytes = Bytes::from(bytes);
        let mut cursor = Stored::Memory(bytes.clone()).cursor(0, u64::MAX);
        thrift::find_field(&mut cursor, 0, thrift::ROW_COUNT)?;
        let head = bytes.slice(..cursor.offset() as usize);
        thrift::integer(&mut cursor)?;
        thrift::find_field(&mut cursor, thrift::ROW_COUNT, thrift::ROW_GROUPS)?;
        let (count, _) = thrift::list(&mut cursor)?;
        let start = cursor.offset() as usize;
        (0..count).try_for_each(|_| thrift::skip_struct(&mut cursor))?;
        let end = cursor.offset() as usize;
        Ok(Self { head, entries: bytes.slice(start..end), tail: bytes.slice(end..) })
    }
}
