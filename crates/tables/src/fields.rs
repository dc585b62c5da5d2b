//! Fields inside a column, which are named with dots: `user.id`.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BooleanArray};
use arrow_schema::{DataType, Field, FieldRef};
use fileset_values::{NameError, NameIndex, printable};

use crate::Error;

/// The column that `name` means, or else the one that holds it, with the rest of the name.
pub fn outer_column<'a>(
    columns: &NameIndex,
    name: &'a str,
) -> Result<(usize, Option<&'a str>), NameError> {
    let mut parts = name.rmatch_indices('.').map(|(dot, _)| (&name[..dot], &name[dot + 1..]));
    match parts.find(|(outer, _)| !columns.is_missing(outer)) {
        Some((outer, rest)) if columns.is_missing(name) => Ok((columns.find(outer)?, Some(rest))),
        _ => Ok((columns.find(name)?, None)),
    }
}

/// The way from a column to a field inside it.
#[derive(Debug, Clone)]
pub struct FieldPath {
    /// The place of a field in each struct on the way.
    children: Vec<usize>,
    /// The rest of the name, where the way goes on in JSON.
    #[cfg(feature = "files")]
    in_json: Option<String>,
    field: Field,
}

impl FieldPath {
    /// The field that `path` names inside `column`.
    pub fn new(column: &Field, path: &str) -> Result<Self, Error> {
        let whole = format!("{}.{path}", column.name());
        let refuse =
            |why: String| Error::Usage(format!("there is no \"{}\": {why}", printable(&whole)));
        let mut this = Self {
            children: Vec::new(),
            #[cfg(feature = "files")]
            in_json: None,
            field: column.clone(),
        };
        let mut rest = Some(path);
        while let Some(path) = rest.take() {
            let name = printable(this.field.name());
            match this.field.data_type() {
                DataType::Struct(fields) => {
                    let names = NameIndex::new(fields.iter().map(|field| field.name()));
                    let found = outer_column(&names, path);
                    let child;
                    (child, rest) =
                        found.map_err(|error| refuse(format!("in \"{name}\", {error}")))?;
                    this.children.push(child);
                    this.field = fields[child].as_ref().clone();
                }
                DataType::Null => {}
                #[cfg(feature = "files")]
                _ if crate::json::may_hold_objects(&this.field) => {
                    this.in_json = Some(path.to_owned());
                    this.field = Field::new("", DataType::Utf8, true);
                }
                _ => return Err(refuse(format!("\"{name}\" is neither a struct nor JSON"))),
            }
        }
        this.field = this.field.with_name(&whole).with_nullable(true);
        Ok(this)
    }

    /// The field, with its whole name.
    pub fn field(&self) -> FieldRef {
        self.field.clone().into()
    }

    /// The field's values. One is null wherever something that holds it is.
    pub fn extract(&self, column: &ArrayRef) -> Result<ArrayRef, Error> {
        let mut values = column.clone();
        for &child in &self.children {
            let child = values.as_struct().column(child);
            values = match values.nulls() {
                Some(nulls) => {
                    arrow_select::nullif::nullif(child, &BooleanArray::new(!nulls.inner(), None))?
                }
                None => child.clone(),
            };
        }
        #[cfg(feature = "files")]
        if let Some(path) = &self.in_json {
            return crate::json::extract(&values, path);
        }
        Ok(values)
    }
}
