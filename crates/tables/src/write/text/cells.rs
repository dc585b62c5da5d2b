//! A column's values as they go into the output.

use std::borrow::Cow;

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_buffer::NullBuffer;
use arrow_schema::{ArrowError, DataType, Field};

use super::render::{Style, renderer};
use crate::block::{Block, Pool};
use crate::delimited::{find_unquotable, write_quoted};
use crate::json::holds_json;
use crate::layout::Syntax;
use crate::masks::find_json_special;

/// Quoting may double a cell, and offsets have 32 bits.
const MOST_BYTES: usize = i32::MAX as usize / 4;

pub(super) struct Cells<'a> {
    offsets: Cow<'a, [i32]>,
    bytes: Bytes<'a>,
    nulls: Option<NullBuffer>,
    /// For JSON: the cells are strings that need no escapes, and still lack their quotes and nulls.
    pub(super) are_bare_strings: bool,
}

enum Bytes<'a> {
    Borrowed(&'a [u8]),
    Made(Block),
}

impl<'a> Cells<'a> {
    /// Text that needs no quotes or escapes is not copied. One look settles that for the column.
    pub(super) fn new(
        field: &Field,
        array: &'a dyn Array,
        syntax: Syntax,
        pool: &Pool,
    ) -> Result<Self, ArrowError> {
        Ok(match (syntax, Self::borrowed(array)) {
            (Syntax::Json, Some(cells))
                if !holds_json(field) && find_json_special(cells.text(), 0).is_none() =>
            {
                Self { are_bare_strings: true, ..cells }
            }
            (Syntax::Json, _) => Self::rendered(field, array, Style::Json, pool)?,
            (Syntax::Delimited(separator), Some(cells)) => cells.quoted(separator, pool),
            (Syntax::Delimited(separator), None) => {
                Self::rendered(field, array, Style::Plain, pool)?.quoted(separator, pool)
            }
        })
    }

    /// The offsets of the cells, and the bytes that they index.
    #[inline(always)]
    pub(super) fn parts(&self) -> (&[i32], &[u8]) {
        match &self.bytes {
            Bytes::Borrowed(bytes) => (&self.offsets, bytes),
            Bytes::Made(bytes) => (&self.offsets, bytes),
        }
    }

    pub(super) fn text(&self) -> &[u8] {
        let (offsets, bytes) = self.parts();
        &bytes[offsets[0] as usize..offsets[offsets.len() - 1] as usize]
    }

    #[inline(always)]
    pub(super) fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    fn borrowed(array: &'a dyn Array) -> Option<Self> {
        let (offsets, bytes) = match array.data_type() {
            DataType::Utf8 => {
                let text = array.as_string::<i32>();
                (text.value_offsets().into(), text.value_data())
            }
            DataType::LargeUtf8 => {
                let text = array.as_string::<i64>();
                let (offsets, start) = (text.value_offsets(), text.value_offsets()[0]);
                i32::try_from(offsets[text.len()] - start).ok()?;
                (
                    offsets.iter().map(|offset| (offset - start) as i32).collect(),
                    &text.value_data()[start as usize..],
                )
            }
            _ => return None,
        };
        let cells = Self {
            offsets,
            bytes: Bytes::Borrowed(bytes),
            nulls: array.logical_nulls(),
            are_bare_strings: false,
        };
        (cells.text().len() <= MOST_BYTES).then_some(cells)
    }

    fn rendered(
        field: &Field,
        array: &dyn Array,
        style: Style,
        pool: &Pool,
    ) -> Result<Self, ArrowError> {
        let (mut offsets, mut bytes) = (Vec::with_capacity(array.len() + 1), pool.block());
        offsets.push(0);
        renderer(field, array, style)?.column(array.len(), &mut bytes, &mut offsets)?;
        if bytes.len() > MOST_BYTES {
            return Err(ArrowError::OffsetOverflowError(bytes.len()));
        }
        Ok(Self {
            offsets: offsets.into(),
            bytes: Bytes::Made(bytes),
            nulls: array.logical_nulls(),
            are_bare_strings: false,
        })
    }

    fn are_just_the_nulls_empty(&self) -> bool {
        let offsets = &*self.offsets;
        let empty: u32 =
            offsets.iter().zip(&offsets[1..]).map(|(start, end)| u32::from(start == end)).sum();
        let Some(nulls) = &self.nulls else { return empty == 0 };
        empty as usize == nulls.null_count()
            && (!nulls.inner()).set_indices().all(|row| offsets[row] == offsets[row + 1])
    }

    fn quoted(self, separator: u8, pool: &Pool) -> Self {
        let (offsets, source) = self.parts();
        let own = &source[..offsets[offsets.len() - 1] as usize];
        let mut special = find_unquotable(own, offsets[0] as usize, separator);
        if special == own.len() && self.are_just_the_nulls_empty() {
            return self;
        }
        let (mut ends, mut bytes) = (Vec::with_capacity(offsets.len()), pool.block());
        ends.push(0);
        for (row, bounds) in offsets.windows(2).enumerate() {
            let range = bounds[0] as usize..bounds[1] as usize;
            if special < range.start {
                special = find_unquotable(own, range.start, separator);
            }
            // Databases tell an empty text from null by its quotes.
            match (self.is_null(row), range.is_empty() || special < range.end) {
                (true, _) => {}
                (false, true) => write_quoted(&source[range], &mut bytes),
                (false, false) => bytes.extend_from(source, range),
            }
            ends.push(bytes.len() as i32);
        }
        Self { offsets: ends.into(), bytes: Bytes::Made(bytes), ..self }
    }
}
