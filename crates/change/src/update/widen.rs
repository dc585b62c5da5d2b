//! Gives a column that has held only nulls the type of the values that now come.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema};
use fileset_common::Result;
use fileset_lookup::View;
use fileset_store::Snapshot;
use fileset_values::{NameIndex, with_child_fields};

use crate::publish::view_of;

/// Stored nulls are the same bytes whatever their type, at any depth.
fn widened(own: &FieldRef, given: &FieldRef) -> FieldRef {
    if *own.data_type() == DataType::Null {
        return Arc::new(given.as_ref().clone().with_name(own.name()).with_nullable(true));
    }
    let mut children = Vec::new();
    with_child_fields(given.data_type(), |child| {
        children.push(child.clone());
        child.clone()
    });
    let is_struct = matches!(own.data_type(), DataType::Struct(_));
    let data_type = with_child_fields(own.data_type(), |child| {
        let its = children
            .iter()
            .find(|it| if is_struct { it.name() == child.name() } else { children.len() == 1 });
        its.map_or_else(|| child.clone(), |its| widened(child, its))
    });
    Arc::new(own.as_ref().clone().with_data_type(data_type))
}

/// The fileset, with the source's type wherever its own is null.
pub(super) fn widen(fileset: &View, source: &Schema) -> Result<View> {
    let (names, mut manifest) = (NameIndex::of(source), fileset.manifest().clone());
    let field = |own: &FieldRef| {
        names.get(own.name()).map_or_else(|| own.clone(), |at| widened(own, &source.fields()[at]))
    };
    let schema = &manifest.definition.schema;
    let fields: Vec<_> = schema.fields().iter().map(field).collect();
    manifest.definition.schema =
        Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
    view_of(Snapshot { manifest: manifest.into(), ..fileset.snapshot().clone() })
}
