//! Tests of a column against values, as `--when` and `--delete-when` make them.

use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray, new_empty_array};
use arrow_schema::Field;
use fileset_common::{Error, Result, quoted};
use fileset_keys::{KeyEncoder, KeySpec, KeyState, Keys};
use fileset_values::Spelling;

/// `COL=VALUE` or `COL!=VALUE`, perhaps with further values.
#[derive(Debug, Clone)]
pub struct Test {
    /// The column's name.
    pub column: String,
    /// Whether it holds for the listed values, or else for all others.
    pub equal: bool,
    /// An empty one stands for null.
    pub values: Vec<String>,
}

impl Test {
    /// Reads an item of this flag.
    pub fn parse(item: &str, flag: &str) -> Result<Self> {
        // `kind==web` would otherwise compare with "=web", and never hold.
        let is_test = |(column, value): &(&str, &str)| {
            !value.starts_with('=') && !column.ends_with(['<', '>'])
        };
        let Some((column, value)) = item.split_once('=').filter(is_test) else {
            let item = quoted(item);
            return Err(Error::usage(format!(
                "{flag} is written COL=VALUE or COL!=VALUE, not {item}"
            )));
        };
        let negated = column.strip_suffix('!');
        let column = negated.unwrap_or(column).trim().into();
        Ok(Self { column, equal: negated.is_none(), values: vec![value.into()] })
    }

    /// For the column at this place. Values compare as keys of its type do.
    pub fn bind(&self, column: usize, field: &Field, spelling: &Spelling) -> Result<Condition> {
        let spec =
            KeySpec { name: field.name().clone(), key_type: None, exact: false, nocase: false };
        let part = spec.resolve(field, &new_empty_array(field.data_type()), spelling)?;
        let (encoder, mut values) = (KeyEncoder::new(&[part], spelling), Keys::default());
        let texts: ArrayRef = Arc::new(StringArray::from(self.values.clone()));
        encoder.encode(&[texts], self.values.len(), &mut values);
        match values.faults().first() {
            Some(fault) => Err(Error::usage(format!("column {}: {fault}", quoted(field.name())))),
            None => Ok(Condition { column, equal: self.equal, encoder, values }),
        }
    }
}

/// A [`Test`] that is tied to a column.
pub struct Condition {
    /// The column's place.
    pub column: usize,
    equal: bool,
    encoder: KeyEncoder,
    values: Keys,
}

impl Condition {
    /// Reads the column into `keys`, which then has any faults, and says for each row whether it holds.
    pub fn holds<'a>(
        &'a self,
        column: ArrayRef,
        keys: &'a mut Keys,
    ) -> impl Iterator<Item = bool> + 'a {
        let (rows, listed) = (column.len(), &self.values);
        self.encoder.encode(&[column], rows, keys);
        (0..rows).map(move |row| {
            let (state, key) = (keys.state(row), keys.get(row));
            let is_it = |at| listed.state(at) == state && listed.get(at) == key;
            self.equal == (state != KeyState::NoMatch && (0..listed.len()).any(is_it))
        })
    }
}
