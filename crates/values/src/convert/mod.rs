//! Converts arrays between types without loss.

mod arrays;
mod by_cast;
mod scalars;

use std::collections::HashMap;

use arrow_array::{Array, ArrayRef, new_null_array};
use arrow_schema::extension::EXTENSION_TYPE_NAME_KEY;
use arrow_schema::{DataType, Field};

use crate::type_spec::Wanted;
use crate::{
    BadValue, Cells, Kind, Misread, Network, SpecError, Spelling, TypeSpec, display_value,
    printable, value_type,
};

const UUID_EXTENSION: &str = "arrow.uuid";

const LEAST_PLACES: &str = "fileset:least_places";

/// For decimals whose scale only leaves room: the places down to which text drops trailing zeros.
pub fn least_places(field: &Field) -> Option<usize> {
    field.metadata().get(LEAST_PLACES)?.parse().ok()
}

/// Whether a field is marked as holding UUIDs.
pub fn is_uuid(field: &Field) -> bool {
    field.extension_type_name() == Some(UUID_EXTENSION)
}

/// Converts arrays to one type. A value that would change on the way is an error.
#[derive(Debug, Clone)]
pub struct Converter {
    target: DataType,
    spelling: Spelling,
    wanted: Option<Wanted>,
    least_places: Option<i32>,
}

impl Converter {
    /// For an item of `--type`. `sample`, the column's first rows, settles what the item leaves
    /// open: a decimal's scale, and a timestamp's unit and whether it is zoned.
    pub fn for_spec(
        spec: &TypeSpec,
        sample: &ArrayRef,
        spelling: &Spelling,
    ) -> Result<Self, SpecError> {
        let mut spec = spec.clone();
        spec.fit(sample, spelling);
        let converter = Self {
            target: spec.data_type(sample, spelling),
            spelling: spelling.clone(),
            wanted: Some(spec.wanted),
            least_places: spec.least_places(),
        };
        if !converter.accepts(sample.data_type()) {
            return Err(SpecError(format!(
                "--type {} cannot convert a column of type {}",
                printable(&spec.to_string()),
                printable(&sample.data_type().to_string())
            )));
        }
        Ok(converter)
    }

    /// For any Arrow type.
    pub fn to_type(target: &DataType, spelling: &Spelling) -> Self {
        Self {
            target: target.clone(),
            spelling: spelling.clone(),
            wanted: None,
            least_places: None,
        }
    }

    /// The type of the results.
    pub fn data_type(&self) -> &DataType {
        &self.target
    }

    /// The field that describes the results, where `source` describes the input.
    pub fn field(&self, source: &Field) -> Field {
        let field = Field::new(source.name(), self.target.clone(), true);
        let mark = |key: &str, value: String| HashMap::from([(key.to_owned(), value)]);
        match self.wanted {
            Some(Wanted::Uuid) => {
                field.with_metadata(mark(EXTENSION_TYPE_NAME_KEY, UUID_EXTENSION.into()))
            }
            _ if let Some(places) = self.least_places => {
                field.with_metadata(mark(LEAST_PLACES, places.to_string()))
            }
            _ if *source.data_type() == self.target => source.clone().with_nullable(true),
            _ => field,
        }
    }

    /// False when no value of type `source` could ever fit.
    pub fn accepts(&self, source: &DataType) -> bool {
        match (Kind::of(&self.target), Kind::of(source)) {
            (Kind::Text | Kind::Null, _) | (_, Kind::Null) => true,
            (Kind::Other | Kind::Duration, _) => by_cast::accepts(source, value_type(&self.target)),
            (target, source) => target.reads(source),
        }
    }

    /// Converts `array`. One that has the type already is returned as it is.
    pub fn convert(&self, array: &ArrayRef) -> Result<ArrayRef, BadValue> {
        if let Some(wanted @ (Wanted::Cidr | Wanted::Ip)) = self.wanted {
            check_networks(array, wanted)?;
        }
        if *array.data_type() == self.target {
            return Ok(array.clone());
        }
        if array.logical_null_count() == array.len() {
            return Ok(new_null_array(&self.target, array.len()));
        }
        let plain = value_type(&self.target);
        if !self.accepts(array.data_type()) {
            return Err(misfit(array, first_value(array), plain));
        }
        let values = match value_type(array.data_type()) == plain {
            true => by_cast::recode(array, plain)?,
            false => arrays::convert(array, plain, &self.spelling)?,
        };
        by_cast::recode(&values, &self.target)
    }
}

fn check_networks(array: &dyn Array, wanted: Wanted) -> Result<(), BadValue> {
    let cells = Cells::new(array);
    (0..array.len()).try_for_each(|row| {
        let Some(value) = cells.get(row).present() else { return Ok(()) };
        let read = if wanted == Wanted::Ip { Network::read_address } else { Network::read };
        read(value).map(drop).map_err(|misread| misread.at(row, value))
    })
}

fn first_value(array: &dyn Array) -> usize {
    array.logical_nulls().and_then(|nulls| nulls.valid_indices().next()).unwrap_or(0)
}

fn does_not_fit(target: &DataType) -> Misread {
    Misread::Unfit(format!("does not fit the type {}", printable(&target.to_string())))
}

fn misfit(array: &dyn Array, row: usize, target: &DataType) -> BadValue {
    does_not_fit(target).at(row, display_value(array, row))
}

/// The field without Polars' list of an Enum's values, outside which Polars reads a value as null.
pub fn without_enum(field: &Field) -> Field {
    let mut field = field.clone();
    field.metadata_mut().retain(|name, _| !name.starts_with("_PL_ENUM"));
    field
}
