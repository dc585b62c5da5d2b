//! Loose rows that only a log of changes calls for.

use super::{Codec, LooseCell, Stored};
use crate::checksum::Damage;
use crate::layout::{COLUMNS, KEY};
use crate::row::{Marks, Row};

impl Codec {
    /// Appends a loose row that hides `key` in older layers. Under `min` or `max` it may keep a rank,
    /// which a later row must reach.
    pub fn write_tombstone(&self, key: &[u8], rank: &[u8], out: &mut Vec<u8>) {
        let (start, nulls) = (out.len(), std::iter::repeat_with(|| LooseCell::Value(Stored::Null)));
        self.write_row((key, rank), nulls, out);
        self.loose().fields[KEY].number.write(&mut out[start..], Marks::TOMBSTONE.0.into());
    }

    /// Appends a loose row again, with some of its columns from an `earlier` one, of any key.
    pub fn write_completed(
        &self,
        (row, earlier): (&Row<'_>, &Row<'_>),
        columns: &[usize],
        out: &mut Vec<u8>,
    ) -> Result<(), Damage> {
        let mut buffers = vec![Vec::new(); self.columns.len()];
        let mut cells = Vec::with_capacity(buffers.len());
        for (column, buffer) in buffers.iter_mut().enumerate() {
            let (from, field) = match columns.contains(&column) {
                true => (earlier, &earlier.layout().fields[COLUMNS + column]),
                false => (row, &row.layout().fields[COLUMNS + column]),
            };
            cells.push(match field.number.read(from.bytes) {
                _ if field.null.is_set(from.bytes) => LooseCell::Value(Stored::Null),
                word @ 1.. if self.has_words(column) => LooseCell::Value(Stored::Number(word)),
                _ if field.same.is_set(from.bytes) && from.key()? == row.key()? => LooseCell::InKey,
                _ => LooseCell::Value(self.cell(from, column, buffer)?),
            });
        }
        let start = out.len();
        self.write_row((row.key()?, row.rank()?), cells.into_iter(), out);
        if self.is_ordered {
            self.place(&mut out[start..], row.span(), row.order());
        }
        Ok(())
    }
}
