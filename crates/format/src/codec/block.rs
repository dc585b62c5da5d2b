//! A block of rows, read column by column while it is still in cache.
//!
//! Nearly all its rows have one layout, and are read in tight loops. The null row and the few
//! *strangers* are read there as zeros, and the strangers are put right afterwards.

use super::slots::Slots;
use super::{Codec, Form, Gather, Stored};
use crate::checksum::Damage;
use crate::layout::{COLUMNS, Flag, KEY, Layout, Number};
use crate::row::Row;

const BLOCK_ROWS: usize = Gather::BLOCK_ROWS;

/// One byte, 0 or 1, for each row of a block.
type Marked = [u8; BLOCK_ROWS];

/// Rows that are ready to be read column by column.
pub(super) struct Block<'a, 'r, R> {
    pub(super) codec: &'r Codec,
    pub(super) layout: &'r Layout,
    pub(super) rows: &'a [R],
    /// Each row's bytes, or zeros if it does not have the layout.
    pub(super) slots: &'a Slots<'r>,
    /// Those that have the layout.
    pub(super) present: &'a Marked,
    pub(super) strangers: &'a [u16],
}

impl<'r, R: AsRef<Row<'r>>> Block<'_, 'r, R> {
    #[inline(always)]
    pub(super) fn cell<'b>(
        &self,
        row: usize,
        column: usize,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Stored<'b>, Damage>
    where
        'r: 'b,
    {
        self.codec.cell(self.rows[row].as_ref(), column, buffer)
    }

    /// `valid` stays `None` for as long as only the null rows are null. `present` marks the others in the
    /// blocks before.
    pub(super) fn append_validity(
        &self,
        column: usize,
        valid: &mut Option<Vec<u8>>,
        present: &[u8],
    ) {
        let null = self.layout.fields[COLUMNS + column].null;
        let is_null = |&row: &u16| {
            let stranger = self.rows[usize::from(row)].as_ref();
            let null: Flag = stranger.layout().fields[COLUMNS + column].null;
            null.is_set(stranger.bytes)
        };
        if valid.is_none() && null.is_never_set() && !self.strangers.iter().any(is_null) {
            return;
        }
        let mut marked = *self.present;
        if !null.is_never_set() {
            let pairs = marked.iter_mut().zip(self.slots.all());
            pairs.for_each(|(valid, slot)| *valid &= u8::from(!null.is_set(slot)));
        }
        for row in self.strangers {
            marked[usize::from(*row)] = u8::from(!is_null(row));
        }
        valid
            .get_or_insert_with(|| present.to_vec())
            .extend_from_slice(&marked[..self.slots.len()]);
    }

    /// The number that holds a column in every slot, if one does.
    fn number_of(&self, column: usize) -> Option<Number> {
        let key = &self.layout.fields[KEY].text;
        match self.codec.columns[column].1 {
            Form::Number(_) => Some(self.layout.fields[COLUMNS + column].number),
            Form::InKey { width, .. }
                if self.codec.key_parts == 1 && !key.varies() && width <= key.longest as usize =>
            {
                Some(Number { least: 0, mask: u128::MAX, at: key.start_base, bytes: 16 })
            }
            _ => None,
        }
    }

    pub(super) fn append_numbers<T: Integer>(
        &self,
        column: usize,
        out: &mut Vec<T>,
    ) -> Result<(), Damage> {
        let (start, buffer) = (out.len(), &mut Vec::new());
        let mut of_cell = |row| match self.cell(row, column, buffer)? {
            Stored::Number(number) => Ok(T::of(number)),
            _ => Ok::<_, Damage>(T::of(0)),
        };
        let Some(number) = self.number_of(column) else {
            return (0..self.slots.len()).try_for_each(|row| of_cell(row).map(|it| out.push(it)));
        };
        out.extend(self.slots.all().map(move |slot| T::read(&number, slot)));
        for &row in self.strangers {
            out[start + usize::from(row)] = of_cell(row.into())?;
        }
        Ok(())
    }

    pub(super) fn append_bytes(
        &self,
        column: usize,
        width: usize,
        out: &mut Vec<u8>,
    ) -> Result<(), Damage> {
        for row in 0..if width == 0 { 0 } else { self.slots.len() } {
            match self.cell(row, column, &mut Vec::new())? {
                Stored::Bytes(bytes) if bytes.len() == width => out.extend_from_slice(bytes),
                Stored::Null => out.resize(out.len() + width, 0),
                _ => return Err(Damage::of("a row")),
            }
        }
        Ok(())
    }

    /// Asks for the values of these columns that lie in the heap.
    pub(super) fn prefetch_heap(&self, columns: &[usize]) {
        let (mut far, mut count) = ([0; BLOCK_ROWS], 0);
        for (row, slot) in self.slots.all().enumerate() {
            far[count % BLOCK_ROWS] = row as u16;
            count += usize::from(self.layout.reaches_heap(slot));
        }
        for row in far[..count].iter().map(|&row| self.rows[usize::from(row)].as_ref()) {
            for field in columns.iter().map(|column| COLUMNS + column) {
                let longest = self.layout.fields[field].text.longest as usize;
                row.heap_offset(field)
                    .inspect(|&at| row.storage.prefetch(at, 8 + longest.min(248)));
            }
        }
    }
}

/// An integer of the width of some Arrow type.
pub(super) trait Integer: Sized {
    fn of(number: i128) -> Self;
    fn read(number: &Number, slot: &[u8]) -> Self;
}

macro_rules! integers {
    ($($type:ty: $read:ident),+) => {$(
        impl Integer for $type {
            fn of(number: i128) -> Self {
                number as Self
            }

            #[inline(always)]
            fn read(number: &Number, slot: &[u8]) -> Self {
                number.$read(slot) as Self
            }
        }
    )+};
}

integers!(i8: read_low, i16: read_low, i32: read_low, i64: read_low, i128: read);
