//! A data file's columns, as those of the table now are: renamed, added, dropped or widened.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, ListArray, MapArray, StructArray, new_null_array};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Fields};
use fileset_values::{NameIndex, cast_strictly, with_child_fields};
use parquet::arrow::PARQUET_FIELD_ID_META_KEY;

const PHYSICAL_NAME: &str = "delta.columnMapping.physicalName";
const ID: &str = "delta.columnMapping.id";

/// What the files call a column.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mapping {
    OwnName,
    PhysicalName,
    Id,
}

/// The field without what the log notes on it.
pub(super) fn plain(field: &Field) -> FieldRef {
    let data_type = with_child_fields(field.data_type(), |child| plain(child));
    Arc::new(Field::new(field.name(), data_type, field.is_nullable()))
}

/// Finds the log's fields among a file's.
pub(super) struct Finder<'a> {
    mapping: Mapping,
    names: NameIndex,
    ids: HashMap<&'a String, usize>,
}

impl Finder<'_> {
    pub(super) fn find(&self, logged: &Field) -> Option<usize> {
        match logged.metadata().get(ID) {
            Some(id) if self.mapping == Mapping::Id && !self.ids.is_empty() => {
                self.ids.get(id).copied()
            }
            _ => self.names.get(self.mapping.stored_name(logged)),
        }
    }
}

impl Mapping {
    pub(super) fn stored_name(self, logged: &Field) -> &str {
        let physical = logged.metadata().get(PHYSICAL_NAME).filter(|_| self != Self::OwnName);
        physical.unwrap_or(logged.name())
    }

    pub(super) fn finder(self, stored: &Fields) -> Finder<'_> {
        let ids = stored.iter().map(|field| field.metadata().get(PARQUET_FIELD_ID_META_KEY));
        let ids = ids.enumerate().filter_map(|(index, id)| Some((id?, index))).collect();
        Finder { mapping: self, names: NameIndex::new(stored.iter().map(|it| it.name())), ids }
    }

    /// Gives stored values the [`plain`] form of the type that the log has for them.
    pub(super) fn reshape(
        self,
        array: &ArrayRef,
        logged: &DataType,
    ) -> Result<ArrayRef, ArrowError> {
        use DataType::*;
        let nulls = array.nulls().cloned();
        Ok(match (array.data_type(), logged) {
            (Struct(stored), Struct(fields)) => {
                if stored.find("typed_value").is_some() && fields.find("typed_value").is_none() {
                    return Err(ArrowError::NotYetImplemented("a shredded variant".to_owned()));
                }
                let (finder, array) = (self.finder(stored), array.as_struct());
                let columns = fields.iter().map(|field| match finder.find(field) {
                    Some(own) => self.reshape(array.column(own), field.data_type()),
                    None => Ok(new_null_array(plain(field).data_type(), array.len())),
                });
                let columns = columns.collect::<Result<_, _>>()?;
                let fields = fields.iter().map(|field| plain(field)).collect();
                Arc::new(StructArray::try_new_with_length(fields, columns, nulls, array.len())?)
            }
            (List(_), List(item)) => {
                let list = array.as_list::<i32>();
                let items = self.reshape(list.values(), item.data_type())?;
                Arc::new(ListArray::try_new(plain(item), list.offsets().clone(), items, nulls)?)
            }
            (LargeList(item) | FixedSizeList(item, _) | ListView(item), List(_)) => {
                self.reshape(&cast_strictly(array, &List(item.clone()))?, logged)?
            }
            (Map(..), Map(entry, is_sorted)) if let Struct(pair) = entry.data_type() => {
                let map = array.as_map();
                let columns = map.entries().columns().iter().zip(pair);
                let columns = columns.map(|(own, field)| self.reshape(own, field.data_type()));
                let columns = columns.collect::<Result<_, _>>()?;
                let pair = pair.iter().map(|field| plain(field)).collect();
                let (entries, offsets) =
                    (StructArray::try_new(pair, columns, None)?, map.offsets());
                Arc::new(MapArray::try_new(
                    plain(entry),
                    offsets.clone(),
                    entries,
                    nulls,
                    *is_sorted,
                )?)
            }
            _ => cast_strictly(array, &with_child_fields(logged, |child| plain(child)))?,
        })
    }
}
