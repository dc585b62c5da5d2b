//! The logical types of Parquet that no Arrow type implies, as marks on Arrow fields.

use std::sync::Arc;

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{DataType, Field};
use fileset_values::{child_fields, value_type};
use parquet::basic::{ConvertedType, LogicalType, Type as Physical};
use parquet::errors::ParquetError;
use parquet::schema::types::{ColumnDescriptor, Type, TypePtr};

use super::geo;

const UUID: &str = "arrow.uuid";
const JSON: &str = "arrow.json";
pub(super) const VARIANT: &str = "arrow.parquet.variant";
/// For the types that have no Arrow extension type, or one that does not imply them.
const KEY: &str = "PARQUET:logical_type";
/// The Parquet library's own mark for a time of day in UTC.
const UTC_TIME_KEY: &str = "adjusted_to_utc";

pub(crate) fn mark_leaf(field: Field, column: &ColumnDescriptor) -> Field {
    match (column.logical_type_ref(), column.converted_type()) {
        (Some(kind), _) => mark(field, kind),
        (None, ConvertedType::JSON) => mark(field, &LogicalType::Json),
        (None, ConvertedType::BSON) => mark(field, &LogicalType::Bson),
        (None, ConvertedType::ENUM) => mark(field, &LogicalType::Enum),
        _ => field,
    }
}

pub(crate) fn mark(mut field: Field, kind: &LogicalType) -> Field {
    let (extension, name) = match kind {
        LogicalType::Uuid => (Some((UUID, String::new())), None),
        LogicalType::Json => (Some((JSON, String::new())), None),
        LogicalType::Variant(_) => (Some((VARIANT, String::new())), None),
        LogicalType::Geometry(it) => (
            Some((geo::EXTENSION, geo::extension_metadata(it.crs.as_deref(), None))),
            Some("GEOMETRY"),
        ),
        LogicalType::Geography(it) => {
            let metadata = geo::extension_metadata(it.crs.as_deref(), it.algorithm());
            (Some((geo::EXTENSION, metadata)), Some("GEOGRAPHY"))
        }
        LogicalType::Bson => (None, Some("BSON")),
        LogicalType::Enum => (None, Some("ENUM")),
        LogicalType::File => (None, Some("FILE")),
        LogicalType::Time(time) if time.is_adjusted_to_u_t_c => {
            field.metadata_mut().insert(UTC_TIME_KEY, "");
            (None, None)
        }
        _ => (None, None),
    };
    if let Some((extension, metadata)) = extension.filter(|_| field.extension_type_name().is_none())
    {
        field.metadata_mut().insert(EXTENSION_TYPE_NAME_KEY, extension);
        field.metadata_mut().insert(EXTENSION_TYPE_METADATA_KEY, metadata);
    }
    field.metadata_mut().extend(name.map(|name| (KEY, name)));
    field
}

/// What a field's marks ask for, if its type allows that.
fn marked_type(field: &Field) -> Option<LogicalType> {
    use DataType::*;
    let name = field.metadata().get(KEY).map(String::as_str);
    match (value_type(field.data_type()), field.extension_type_name(), name) {
        (FixedSizeBinary(16), Some(UUID), _) => Some(LogicalType::Uuid),
        (Utf8 | LargeUtf8 | Utf8View, Some(JSON), _) => Some(LogicalType::Json),
        (Utf8 | LargeUtf8 | Utf8View, _, Some("ENUM")) => Some(LogicalType::Enum),
        (Binary | LargeBinary | BinaryView, Some(geo::EXTENSION), _) => {
            geo::logical_type(field, name.is_some())
        }
        (Binary | LargeBinary | BinaryView, _, Some("BSON")) => Some(LogicalType::Bson),
        (Struct(_), Some(VARIANT), _) => Some(LogicalType::variant(Some(1))),
        (Struct(_), _, Some("FILE")) => Some(LogicalType::File),
        _ => None,
    }
}

/// Whether Parquet defines no order for the values, which must then have no bounds.
pub(crate) fn is_unordered(field: &Field) -> bool {
    matches!(value_type(field.data_type()), DataType::Interval(_))
        || field.extension_type_name() == Some(geo::EXTENSION)
        || child_fields(field.data_type()).iter().any(|child| is_unordered(child))
}

/// A group with other fields.
pub(crate) fn with_fields(group: &Type, fields: Vec<TypePtr>) -> Type {
    Type::GroupType { basic_info: group.get_basic_info().clone(), fields }
}

/// Adds the logical types of `field` to `node`, which the library made for its stored values.
pub(crate) fn annotate(node: &TypePtr, field: &Field) -> Result<TypePtr, ParquetError> {
    let (info, kind) = (node.get_basic_info(), marked_type(field));
    let id = info.has_id().then(|| info.id());
    let data_type = value_type(field.data_type());
    Ok(Arc::new(match **node {
        Type::PrimitiveType { physical_type, type_length, .. } => {
            let leaf = Type::primitive_type_builder(node.name(), physical_type)
                .with_repetition(info.repetition())
                .with_length(type_length)
                .with_id(id);
            match (data_type, physical_type) {
                (DataType::Interval(_), Physical::FIXED_LEN_BYTE_ARRAY) => {
                    leaf.with_converted_type(ConvertedType::INTERVAL).build()?
                }
                _ if kind.is_some() => leaf.with_logical_type(kind).build()?,
                _ => return Ok(node.clone()),
            }
        }
        Type::GroupType { ref fields, .. } => {
            let inner = |nodes: &[TypePtr]| -> Result<Vec<_>, _> {
                nodes
                    .iter()
                    .zip(child_fields(data_type))
                    .map(|(node, it)| annotate(node, &it))
                    .collect()
            };
            match data_type {
                DataType::Struct(_) | DataType::Map(..) if kind.is_none() => {
                    with_fields(node, inner(fields)?)
                }
                DataType::Struct(_) => Type::group_type_builder(node.name())
                    .with_repetition(info.repetition())
                    .with_id(id)
                    .with_logical_type(kind)
                    .with_fields(inner(fields)?)
                    .build()?,
                // A list has a repeated group around its item.
                _ => with_fields(
                    node,
                    vec![with_fields(&fields[0], inner(fields[0].get_fields())?).into()],
                ),
            }
        }
    }))
}
