//! A Parquet footer, whose row groups are decoded one at a time.

use std::sync::Arc;

use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::{
    FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy, RowGroupMetaData,
};
use parquet::schema::types::{SchemaDescPtr, SchemaDescriptor, Type, TypePtr};

use crate::conventions::logical::with_fields;
use crate::input::{Cursor, Stored};
use crate::thrift;
use crate::typed::{Budget, Fault};

const STEP_BYTES: u64 = 64 << 10;

pub(super) struct Footer {
    /// With no row groups. Its count of rows is not used, since some writers get it wrong.
    pub(super) metadata: ParquetMetaData,
    /// The schema by which the library is to decode.
    pub(super) decoded: SchemaDescPtr,
    pub(super) groups: Groups,
}

impl Footer {
    pub(super) fn read(file: &Stored, budget: &Budget) -> Result<Self, Fault> {
        const TAIL_BYTES: u64 = 8;
        let end = file.len().checked_sub(TAIL_BYTES).ok_or("it has no footer")?;
        let tail = FooterTail::try_from(&file.read(end, TAIL_BYTES)?[..])?;
        if tail.is_encrypted_footer() {
            return Err(Fault::Refused("encrypted Parquet is not read; decrypt it".to_owned()));
        }
        let len = tail.metadata_length() as u64;
        let mut footer = file.slice(end.checked_sub(len).ok_or("it has no footer")?, len)?;
        if len <= STEP_BYTES {
            footer = Stored::Memory(footer.read(0, len)?);
        }

        let mut cursor = footer.cursor(0, STEP_BYTES);
        thrift::find_field(&mut cursor, 0, thrift::ROW_GROUPS)?;
        let before = cursor.offset();
        let (count, _) = thrift::list(&mut cursor)?;
        let first = cursor.clone();
        (0..count).try_for_each(|_| thrift::skip_struct(&mut cursor))?;
        budget.check("its schema", 4 * (before + cursor.left()) as usize)?;
        let (head, rest) = (footer.read(0, before)?, cursor.bytes(cursor.left())?);
        let metadata = [&head[..], &thrift::list_of_structs(0), &rest].concat();
        let metadata = ParquetMetaDataReader::decode_metadata(&metadata)?;

        let root = relabel(&metadata.file_metadata().schema_descr().root_schema_ptr())?;
        let decoded = Arc::new(SchemaDescriptor::new(root));
        let options = ParquetMetaDataOptions::new()
            .with_schema(decoded.clone())
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
        Ok(Self { metadata, decoded, groups: Groups { cursor: first, count, options } })
    }
}

/// The library would wrap an INT96 around and drop an interval's months, so it is asked for their
/// twelve bytes. It would give an enum's names as binary.
fn relabel(node: &TypePtr) -> Result<TypePtr, ParquetError> {
    let info = node.get_basic_info();
    let leaf = |physical| {
        Type::primitive_type_builder(node.name(), physical)
            .with_repetition(info.repetition())
            .with_id(info.has_id().then(|| info.id()))
    };
    Ok(Arc::new(match **node {
        Type::GroupType { ref fields, .. } => {
            with_fields(node, fields.iter().map(relabel).collect::<Result<_, _>>()?)
        }
        Type::PrimitiveType { physical_type, .. } => match info.converted_type() {
            kind if kind == ConvertedType::INTERVAL || physical_type == Physical::INT96 => {
                leaf(Physical::FIXED_LEN_BYTE_ARRAY).with_length(12).build()?
            }
            ConvertedType::ENUM => {
                leaf(physical_type).with_logical_type(Some(LogicalType::String)).build()?
            }
            _ => return Ok(node.clone()),
        },
    }))
}

/// The row groups that are still to come.
#[derive(Clone)]
pub(super) struct Groups {
    cursor: Cursor,
    count: u64,
    options: ParquetMetaDataOptions,
}

impl Groups {
    /// Passes over those with no rows.
    pub(super) fn next(&mut self) -> Result<Option<RowGroupMetaData>, Fault> {
        // A footer of version 1, no rows and a list of one row group.
        const BEFORE: &[u8] = &[0x15, 2, 0x26, 0, 0x19, 0x1C];
        while let Some(count) = self.count.checked_sub(1) {
            let mut start = self.cursor.clone();
            thrift::skip_struct(&mut self.cursor)?;
            let footer =
                [BEFORE, &start.bytes(self.cursor.offset() - start.offset())?, &[0]].concat();
            let footer =
                ParquetMetaDataReader::decode_metadata_with_options(&footer, Some(&self.options))?;
            let group = footer.into_builder().take_row_groups().remove(0);
            self.count = count;
            for column in group.columns() {
                let is_flat = column.column_descr().max_rep_level() == 0;
                let surplus = column.num_values().checked_sub(group.num_rows());
                if !surplus.is_some_and(|surplus| surplus == 0 || surplus > 0 && !is_flat) {
                    return Err(
                        "a row group does not hold the number of rows that it states".into()
                    );
                }
                if column.file_path().is_some_and(|path| !path.is_empty()) {
                    let reason = "this is a summary of other Parquet files; name their folder";
                    return Err(Fault::Refused(reason.to_owned()));
                }
            }
            if u64::try_from(group.num_rows())? > 0 {
                return Ok(Some(group));
            }
        }
        Ok(None)
    }
}
