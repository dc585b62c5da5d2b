//! The values of one row, one at a time, for callers that work by rows.

use super::{Codec, Form};
use crate::checksum::{Damage, bytes_at};
use crate::layout::{COLUMNS, RANK};
use crate::row::Row;

/// One value, whatever its row's layout.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stored<'a> {
    /// No value.
    Null,
    /// Arrow's bytes, as a signed integer, for a type that is 1, 2, 4, 8 or 16 bytes wide.
    Number(i128),
    /// Text as it is, and the bytes of any other type.
    Bytes(&'a [u8]),
}

impl Stored<'_> {
    /// Arrow's bytes for a type of one width.
    pub(crate) fn of_fixed(bytes: &[u8]) -> Stored<'_> {
        match bytes.len() {
            width @ (1 | 2 | 4 | 8 | 16) => {
                let spare_bits = 128 - 8 * width;
                Stored::Number(i128::from_le_bytes(bytes_at(bytes, 0)) << spare_bits >> spare_bits)
            }
            _ => Stored::Bytes(bytes),
        }
    }
}

impl Codec {
    /// The value of one column. Text that the row does not hold as it is goes into `buffer`.
    #[inline(always)]
    pub fn cell<'a>(
        &'a self,
        row: &Row<'a>,
        column: usize,
        buffer: &'a mut Vec<u8>,
    ) -> Result<Stored<'a>, Damage> {
        let (field, damage) = (&row.layout().fields[COLUMNS + column], || Damage::of("a row"));
        if field.null.is_set(row.bytes) {
            return Ok(Stored::Null);
        }
        Ok(Stored::Bytes(match &self.columns[column].1 {
            Form::Number(_) => return Ok(Stored::Number(field.number.read(row.bytes))),
            Form::InKey { part, width } => {
                let bytes = self.key_part(row, *part)?.get(..*width).ok_or_else(damage)?;
                return Ok(match <[u8; 8]>::try_from(bytes) {
                    Ok(word) => Stored::Number(i64::from_le_bytes(word).into()),
                    Err(_) => Stored::of_fixed(bytes),
                });
            }
            Form::Words(words) if let number @ 1.. = field.number.read_low(row.bytes) => {
                words.get(number).ok_or_else(damage)?
            }
            Form::KeyText(from) if field.same.is_set(row.bytes) => {
                from.of(row.key()?, &mut itoa::Buffer::new())
                    .ok_or_else(damage)?
                    .clone_into(buffer);
                buffer
            }
            _ => row.text(COLUMNS + column)?,
        }))
    }

    /// Whether two rows have the same values and rank.
    pub fn same_row(&self, left: &Row<'_>, right: &Row<'_>) -> Result<bool, Damage> {
        let (buffer, other_buffer) = (&mut Vec::new(), &mut Vec::new());
        for column in 0..self.columns.len() {
            if self.cell(left, column, buffer)? != self.cell(right, column, other_buffer)? {
                return Ok(false);
            }
        }
        Ok(left.rank()? == right.rank()?)
    }

    /// Appends a loose row.
    pub(crate) fn write_row<'a>(
        &self,
        (key, rank): (&[u8], &[u8]),
        cells: impl Iterator<Item = LooseCell<'a>>,
        out: &mut Vec<u8>,
    ) {
        let (start, loose, mut texts) = (out.len(), self.loose(), 0);
        out.resize(start + loose.texts_at, 0);
        let mut push = |text: &[u8], out: &mut Vec<u8>| {
            out.extend_from_slice(text);
            let end = out.len() - start - loose.texts_at;
            loose.write_loose_end(&mut out[start..], texts, end);
            texts += 1;
        };
        push(key, out);
        if loose.fields[RANK].text.varies() {
            push(rank, out);
        }
        for (field, cell) in loose.fields[COLUMNS..].iter().zip(cells) {
            let (row, mut text) = (&mut out[start..], &[][..]);
            match cell {
                LooseCell::Value(Stored::Null) => field.null.write(row, true),
                LooseCell::Value(Stored::Number(number)) => field.number.write(row, number),
                LooseCell::Value(Stored::Bytes(bytes)) => text = bytes,
                LooseCell::InKey => field.same.write(row, true),
            }
            if field.text.varies() {
                push(text, out);
            }
        }
    }

    /// Appends a loose row again, with this rank.
    pub fn write_ranked(
        &self,
        row: &Row<'_>,
        rank: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Damage> {
        let cell = |(at, field): (usize, &crate::layout::Field)| {
            Ok(match row.text(at)? {
                _ if field.null.is_set(row.bytes) => LooseCell::Value(Stored::Null),
                _ if field.same.is_set(row.bytes) => LooseCell::InKey,
                [] => LooseCell::Value(Stored::Number(field.number.read(row.bytes))),
                text => LooseCell::Value(Stored::Bytes(text)),
            })
        };
        let cells = row.layout().fields.iter().enumerate().skip(COLUMNS).map(cell);
        let cells = cells.collect::<Result<Vec<_>, Damage>>()?;
        self.write_row((row.key()?, rank), cells.into_iter(), out);
        Ok(())
    }
}

/// What a loose row holds for a column.
pub(crate) enum LooseCell<'a> {
    /// Its value, or its word's number.
    Value(Stored<'a>),
    InKey,
}
