//! Keeps each dictionary column's type able to hold the categories that later rows bring.
//!
//! pandas gives a few categories an 8-bit index, and Polars lists an Enum's in the field's metadata.
//! Stored rows depend on neither, so both can change after the rows are written.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, FieldRef, Schema};
use fileset_common::parallel::lock;
use fileset_format::{Definition, hash_key};
use fileset_values::{Cells, Scalar, with_child_fields, without_enum};

use crate::properties::Properties;

/// More than any index that is watched can hold.
const MOST_COUNTED: usize = (1 << 16) + 1;

struct Watched {
    column: usize,
    /// How many categories its index can tell apart.
    capacity: usize,
    /// How many the definition lists.
    listed: usize,
    /// The hashes of those, and of the others that have been met.
    seen: Mutex<HashSet<u64>>,
}

/// The categories met in each dictionary column whose type limits them.
pub struct Categories(Vec<Watched>);

impl Categories {
    pub(super) fn new(definition: &Definition) -> Self {
        let watch = |(column, field): (usize, &FieldRef)| {
            let DataType::Dictionary(index, _) = field.data_type() else { return None };
            let bits = 8 * index.primitive_width()? - usize::from(index.is_signed_integer());
            let capacity = if bits <= 16 { 1 << bits } else { usize::MAX };
            let seen: HashSet<_> = definition.codings[column].words().map(hash_key).collect();
            (capacity < usize::MAX || without_enum(field) != **field).then(|| Watched {
                column,
                capacity,
                listed: seen.len(),
                seen: seen.into(),
            })
        };
        Self(definition.schema.fields().iter().enumerate().filter_map(watch).collect())
    }

    /// `batch` has the definition's columns.
    pub(super) fn note(&self, batch: &RecordBatch) {
        for Watched { column, seen, .. } in &self.0 {
            let values = batch.column(*column).as_any_dictionary().values();
            let cells = Cells::new(values);
            let hashes = (0..values.len()).filter_map(|row| match cells.get(row) {
                Scalar::Null => None,
                Scalar::Text(text) => Some(hash_key(text.as_bytes())),
                Scalar::Bytes(bytes) => Some(hash_key(bytes)),
                other => Some(hash_key(other.to_string().as_bytes())),
            });
            let hashes: Vec<_> = hashes.take(MOST_COUNTED).collect();
            let mut seen = lock(seen);
            if seen.len() < MOST_COUNTED {
                seen.extend(hashes);
            }
        }
    }

    /// Widens each index that may have been outgrown, and drops each list that is incomplete.
    pub fn settle(&self, definition: &mut Definition, properties: &mut Properties) {
        let mut fields: Vec<_> =
            definition.schema.fields().iter().map(without_inner_enums).collect();
        for Watched { column, capacity, listed, seen } in &self.0 {
            let unlisted = lock(seen).len() - listed;
            if unlisted == 0 {
                continue;
            }
            let mut field = without_enum(&fields[*column]);
            // Earlier writers' may be the same ones again, so this is an upper bound.
            let count = properties.entry(format!("unlisted:{column}")).or_default();
            let unlisted = unlisted + count.parse().unwrap_or(0);
            *count = unlisted.to_string();
            if listed + unlisted > *capacity
                && let DataType::Dictionary(_, values) = field.data_type()
            {
                field.set_data_type(DataType::Dictionary(DataType::Int32.into(), values.clone()));
            }
            fields[*column] = Arc::new(field);
        }
        definition.schema = Arc::new(Schema::new(fields));
    }
}

/// Categories inside lists and structs are not watched, so no list of them can be trusted.
fn without_inner_enums(field: &FieldRef) -> FieldRef {
    let open = |inner: &FieldRef| without_inner_enums(&without_enum(inner).into());
    Arc::new(field.as_ref().clone().with_data_type(with_child_fields(field.data_type(), open)))
}
