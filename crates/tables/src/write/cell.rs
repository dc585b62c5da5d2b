//! One value, apart from any output.

use arrow_array::Array;
use arrow_schema::Field;

use super::Writer;
use super::text::{Style, renderer};
use crate::Error;
use crate::block::Block;

impl Writer {
    /// A value as delimited output spells it, before any quoting. A nested one is JSON.
    pub fn spell(field: &Field, array: &dyn Array, row: usize) -> Result<String, Error> {
        let mut text = Block::default();
        renderer(field, array, Style::Plain)?.value(row, &mut text)?;
        Ok(String::from_utf8_lossy(&text).into_owned())
    }
}
