//! Spark keeps its own schema in a Parquet file, and trusts it above the file's. Only there is an
//! interval more than an integer, or a vector more than a struct.

use std::collections::HashMap;

use arrow_schema::{DataType, Field, Fields, IntervalUnit, Metadata, TimeUnit};
use fileset_values::{child_fields, value_type};
use serde_json::{Value, json};

use super::logical::VARIANT;

pub(crate) const FILE_KEY: &str = "org.apache.spark.sql.parquet.row.metadata";
/// A column's entry in Spark's schema, if that says more than its Parquet type does.
const FIELD_KEY: &str = "SPARK:field";

/// Spark's fields by name. Removes all that Spark noted, which holds of this file alone.
pub(crate) fn take_fields(metadata: &mut Metadata) -> Option<HashMap<String, Value>> {
    let schema = metadata.remove(FILE_KEY);
    metadata.retain(|key, _| !key.starts_with("org.apache.spark."));
    let schema: Value = serde_json::from_str(&schema?).ok()?;
    let named = |field: &Value| Some((field["name"].as_str()?.to_owned(), field.clone()));
    schema["fields"].as_array()?.iter().map(named).collect()
}

/// Spark's types for the fields directly inside `data_type`, which it knows as `spark`.
pub(crate) fn children<'a>(spark: Option<&'a Value>, data_type: &DataType) -> Vec<&'a Value> {
    let Some(spark) = spark else { return Vec::new() };
    match (spark["type"].as_str(), data_type) {
        (Some("udt"), _) => children(spark.get("sqlType"), data_type),
        (Some("array"), _) => vec![&spark["elementType"]],
        (Some("map"), DataType::Map(..)) => vec![spark],
        (Some("map"), _) => vec![&spark["keyType"], &spark["valueType"]],
        _ => spark["fields"].as_array().into_iter().flatten().map(|it| &it["type"]).collect(),
    }
}

pub(crate) fn interval_type(spark: Option<&Value>, stored: &DataType) -> Option<DataType> {
    match spark?.as_str()?.strip_prefix("interval ").map(|_| stored)? {
        DataType::Int32 => Some(DataType::Interval(IntervalUnit::YearMonth)),
        DataType::Int64 => Some(DataType::Duration(TimeUnit::Microsecond)),
        _ => None,
    }
}

pub(crate) fn mark(mut field: Field, spark: Option<&Value>) -> Field {
    if let Some(spark) = spark.filter(|spark| says_more(spark)) {
        let entry = json!({"type": spark["type"], "metadata": spark["metadata"]});
        field.metadata_mut().insert(FIELD_KEY, entry.to_string());
    }
    field
}

pub(crate) fn is_marked(field: &Field) -> bool {
    field.metadata().contains_key(FIELD_KEY)
}

fn says_more(spark: &Value) -> bool {
    const OWN_TYPES: [&str; 7] = ["interval", "variant", "udt", "time(", "geo", "char", "varchar"];
    match spark {
        Value::String(name) => OWN_TYPES.iter().any(|own| name.starts_with(own)),
        Value::Array(fields) => fields.iter().any(says_more),
        Value::Object(members) => members.iter().any(|(key, value)| match key.as_str() {
            "metadata" => value.as_object().is_some_and(|notes| !notes.is_empty()),
            "name" => false,
            _ => says_more(value),
        }),
        _ => false,
    }
}

/// Spark's schema for an output, if a column needs it and Spark has a type for every column.
pub(crate) fn describe_file(fields: &Fields) -> Option<String> {
    fields
        .iter()
        .any(|field| is_marked(field))
        .then(|| describe_struct(fields))?
        .map(|it| it.to_string())
}

fn describe_struct(fields: &Fields) -> Option<Value> {
    let entry = |field: &Field| {
        let marked = field.metadata().get(FIELD_KEY).and_then(|it| serde_json::from_str(it).ok());
        let mut entry = match marked.filter(Value::is_object) {
            Some(entry) => entry,
            None => json!({"type": describe(field)?, "metadata": {}}),
        };
        (entry["name"], entry["nullable"]) = (field.name().as_str().into(), true.into());
        Some(entry)
    };
    let entries = fields.iter().map(|field| entry(field)).collect::<Option<Vec<_>>>()?;
    Some(json!({"type": "struct", "fields": entries}))
}

/// The type that Spark would give the column by itself.
fn describe(field: &Field) -> Option<Value> {
    use DataType::*;
    let name = match value_type(field.data_type()) {
        Null => "void",
        Boolean => "boolean",
        Int8 => "byte",
        Int16 | UInt8 => "short",
        Int32 | UInt16 => "integer",
        Int64 | UInt32 | Duration(_) => "long",
        UInt64 => "decimal(20,0)",
        Float32 => "float",
        Float64 => "double",
        Utf8 | LargeUtf8 | Utf8View => "string",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "binary",
        Date32 | Date64 => "date",
        Timestamp(TimeUnit::Nanosecond, _) => return None,
        Timestamp(_, Some(_)) => "timestamp",
        Timestamp(_, None) => "timestamp_ntz",
        Decimal32(digits, scale)
        | Decimal64(digits, scale)
        | Decimal128(digits, scale)
        | Decimal256(digits @ ..=38, scale) => {
            return Some(format!("decimal({digits},{scale})").into());
        }
        Struct(_) if field.extension_type_name() == Some(VARIANT) => "variant",
        Struct(fields) => return describe_struct(fields),
        Map(entries, _) => {
            let [key, value] = &child_fields(entries.data_type())[..] else { return None };
            let (key, value) = (describe(key)?, describe(value)?);
            return Some(
                json!({"type": "map", "keyType": key, "valueType": value, "valueContainsNull": true}),
            );
        }
        other => {
            let item = describe(child_fields(other).first()?)?;
            return Some(json!({"type": "array", "elementType": item, "containsNull": true}));
        }
    };
    Some(name.into())
}
