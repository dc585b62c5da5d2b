//! Geometry, which Parquet's logical types, GeoParquet and GeoArrow each describe in their own way.

use arrow_schema::extension::{EXTENSION_TYPE_METADATA_KEY, EXTENSION_TYPE_NAME_KEY};
use arrow_schema::{Field, FieldRef, Fields, Schema};
use parquet::basic::{EdgeInterpolationAlgorithm as Edges, LogicalType};
use serde_json::{Map, Value, json};

/// GeoParquet's description of a file.
pub(crate) const FILE_KEY: &str = "geo";
/// One column's part of that description.
const FIELD_KEY: &str = "PARQUET:geo";
pub(super) const EXTENSION: &str = "geoarrow.wkb";

/// What Parquet and GeoParquet mean by no reference system. GeoArrow means that it is unknown.
const DEFAULT_CRS: &str = "OGC:CRS84";
const UNKNOWN_CRS: &str = "srid:0";
const EDGES: [(Edges, &str); 5] = [
    (Edges::SPHERICAL, "spherical"),
    (Edges::VINCENTY, "vincenty"),
    (Edges::THOMAS, "thomas"),
    (Edges::ANDOYER, "andoyer"),
    (Edges::KARNEY, "karney"),
];

/// GeoArrow's metadata for a logical type. Edges are given for geography alone.
pub(super) fn extension_metadata(crs: Option<&str>, edges: Option<Edges>) -> String {
    let crs = crs.unwrap_or(DEFAULT_CRS);
    let projjson = serde_json::from_str(crs).ok().filter(Value::is_object);
    let crs = (crs != UNKNOWN_CRS).then(|| projjson.unwrap_or(crs.into()));
    describe(crs, EDGES.iter().find(|(known, _)| Some(*known) == edges).map(|(_, name)| *name))
}

fn describe(crs: Option<Value>, edges: Option<&str>) -> String {
    let members = [("crs", crs), ("edges", edges.map(Value::from))];
    Value::from_iter(members.into_iter().filter_map(|(name, value)| Some((name, value?))))
        .to_string()
}

/// `None` for a column that came from GeoParquet alone, whose readers may know no such type.
pub(super) fn logical_type(field: &Field, had_one: bool) -> Option<LogicalType> {
    if !had_one && field.metadata().contains_key(FIELD_KEY) {
        return None;
    }
    let described: Value = field
        .extension_type_metadata()
        .and_then(|it| serde_json::from_str(it).ok())
        .unwrap_or_default();
    let crs = match &described["crs"] {
        Value::Null => UNKNOWN_CRS.to_owned(),
        Value::String(name) => name.clone(),
        projjson => projjson.to_string(),
    };
    let crs = (crs != DEFAULT_CRS).then_some(crs);
    Some(match EDGES.iter().find(|(_, name)| described["edges"] == *name) {
        Some((edges, _)) => LogicalType::geography(crs, Some(*edges)),
        None => LogicalType::geometry(crs),
    })
}

/// Whether two columns of geometry name different reference systems or edges.
pub(crate) fn conflict(one: &Field, other: &Field) -> bool {
    let system = |field: &Field| {
        let text = field
            .extension_type_metadata()
            .filter(|_| field.extension_type_name() == Some(EXTENSION));
        let described: Value = serde_json::from_str(text?).ok()?;
        // Versions of PROJJSON describe one system in different words, but keep its id.
        let (crs, id) = (&described["crs"], &described["crs"]["id"]);
        let code = id["code"].as_str().map_or_else(|| id["code"].to_string(), Into::into);
        let name = id["authority"].as_str().map(|authority| format!("{authority}:{code}").into());
        Some((name.unwrap_or_else(|| crs.clone()), described["edges"].clone()))
    };
    system(one).zip(system(other)).is_some_and(|(one, other)| one != other)
}

/// Gives each column its part of the file's description, less what holds of this file's rows alone.
pub(crate) fn mark_columns(schema: &Schema) -> Schema {
    let file =
        schema.metadata().get(FILE_KEY).and_then(|it| serde_json::from_str::<Value>(it).ok());
    let Some(file) = file else { return schema.clone() };
    let mark = |field: &FieldRef| {
        let Some(mut column) = file["columns"][field.name()].as_object().cloned() else {
            return field.clone();
        };
        column.retain(|name, _| !matches!(name.as_str(), "bbox" | "covering"));
        column.insert("geometry_types".to_owned(), json!([]));
        let mut metadata = field.metadata().clone();
        if column.get("encoding").is_some_and(|it| it == "WKB")
            && field.extension_type_name().is_none()
        {
            let crs = column.get("crs").cloned().unwrap_or(DEFAULT_CRS.into());
            let edges = column.get("edges").and_then(Value::as_str).filter(|&it| it != "planar");
            metadata.insert(EXTENSION_TYPE_NAME_KEY, EXTENSION);
            metadata.insert(
                EXTENSION_TYPE_METADATA_KEY,
                describe((!crs.is_null()).then_some(crs), edges),
            );
        }
        metadata.insert(FIELD_KEY, Value::from(column).to_string());
        Field::clone(field).with_metadata(metadata).into()
    };
    let fields: Fields = schema.fields().iter().map(mark).collect();
    let mut marked = Schema::new_with_metadata(fields, schema.metadata().clone());
    describe_file(&mut marked);
    marked
}

/// Makes the file's description that of the columns which the schema now has.
pub(crate) fn describe_file(schema: &mut Schema) {
    let column = |field: &FieldRef| {
        Some((field.name().clone(), serde_json::from_str(field.metadata().get(FIELD_KEY)?).ok()?))
    };
    let columns: Map<String, Value> = schema.fields().iter().filter_map(column).collect();
    let old =
        schema.metadata.remove(FILE_KEY).and_then(|it| serde_json::from_str::<Value>(&it).ok());
    let primary =
        old.as_ref().and_then(|old| columns.get_key_value(old["primary_column"].as_str()?));
    if let Some((primary, _)) = primary.or(columns.iter().next()) {
        let file = json!({"version": "1.1.0", "primary_column": primary, "columns": columns});
        schema.metadata.insert(FILE_KEY, file.to_string());
    }
}
