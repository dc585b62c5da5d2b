//! Columns as the fields of rows, and back.

mod block;
mod cell;
mod changes;
mod coding;
mod encode;
mod gather;
mod nested_read;
mod nested_write;
mod picker;
mod slots;
mod text;

use std::sync::Arc;

use arrow_buffer::Buffer;
use arrow_schema::DataType;
use fileset_keys::{KeyType, Point, Span};

pub(crate) use self::cell::LooseCell;
pub use self::cell::Stored;
pub use self::coding::Coding;
pub use self::encode::{EncodedRows, RowEncoder, RowTooLarge};
pub use self::gather::{Gather, GatherError};
pub use self::picker::Picker;
use crate::checksum::Damage;
use crate::layout::{COLUMNS, EITHER, Extremes, FIRST, FROM, KEY, LAST, Layout, Profile, RANK};
use crate::manifest::{Definition, OnDuplicate, Shape};
use crate::row::{Marks, Row, Storage};

/// A part of the key, as text: its own bytes, or an integer's decimal digits.
#[derive(Debug, Clone, Copy)]
pub(crate) struct KeyText {
    part: usize,
    parts: usize,
    digits: bool,
}

impl KeyText {
    #[inline]
    pub(crate) fn of<'a>(self, key: &'a [u8], digits: &'a mut itoa::Buffer) -> Option<&'a [u8]> {
        let part = fileset_keys::key_part(key, self.part, self.parts)?;
        match self.digits {
            true => Some(digits.format(i64::from_le_bytes(part.try_into().ok()?)).as_bytes()),
            false => Some(part),
        }
    }

    /// Whether [`Self::of`] gives `text`. Digits are read sooner than they are written.
    #[inline(always)]
    fn spells(self, key: &[u8], text: &[u8]) -> bool {
        let Some(part) = fileset_keys::key_part(key, self.part, self.parts) else { return false };
        if !self.digits {
            return fileset_keys::same_key(part, text);
        }
        !matches!(text, [b'0', _, ..] | [b'-', b'0', ..])
            && fileset_values::parse_plain_integer(text).is_some_and(|it| it.to_le_bytes() == part)
    }
}

/// A column's dictionary. A field's number is 0, or that of its word from 1.
#[derive(Debug, Clone)]
pub(crate) struct Words {
    /// Where each begins, and its size. Number 0 is empty.
    places: Vec<(u32, u32)>,
    /// With room after them for a block copy.
    bytes: Vec<u8>,
    longest: usize,
}

impl Words {
    fn of(coding: &Coding) -> Self {
        let starts = [0].into_iter().chain(coding.word_ends.iter().copied());
        let places = starts.zip(&coding.word_ends).map(|(start, end)| (start, end - start));
        Self {
            places: [(0, 0)].into_iter().chain(places).collect(),
            bytes: [&coding.words[..], &[0; text::MAX_BLOCK_BYTES]].concat(),
            longest: coding.words().map(<[u8]>::len).max().unwrap_or(0),
        }
    }

    #[inline]
    fn get(&self, number: u64) -> Option<&[u8]> {
        let &(start, len) = self.places.get(number as usize)?;
        Some(&self.bytes[start as usize..][..len as usize])
    }
}

/// Which parts of its field a column uses.
#[derive(Debug, Clone)]
pub(crate) enum Form {
    /// Arrow's bytes, of this width, as a signed number.
    Number(usize),
    /// Arrow's bytes, of a width that no number has, as text.
    Bytes(usize),
    /// The low bytes of a part of the key.
    InKey {
        part: usize,
        width: usize,
    },
    Text,
    /// A word's number, or else text.
    Words(Words),
    /// Text, unless the flag says that the key spells it.
    KeyText(KeyText),
}

/// The size of a type whose values all have one.
pub(crate) fn fixed_width(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Null => Some(0),
        DataType::Boolean => Some(1),
        DataType::FixedSizeBinary(width) => usize::try_from(*width).ok(),
        other => other.primitive_width(),
    }
}

/// Whether values are strings of bytes, directly or through an Arrow dictionary.
fn is_text(data_type: &DataType) -> bool {
    use DataType::*;
    let plain = |data_type: &DataType| {
        matches!(data_type, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView)
    };
    plain(data_type) || matches!(data_type, Dictionary(_, values) if plain(values))
}

impl Form {
    fn of(data_type: &DataType, coding: &Coding, definition: &Definition) -> Self {
        match (fixed_width(data_type), coding.key_part()) {
            (Some(width), Some(part)) => Self::InKey { part, width },
            (Some(width @ (1 | 2 | 4 | 8 | 16)), None) => Self::Number(width),
            (Some(width), None) => Self::Bytes(width),
            (None, Some(part)) => {
                let key = &definition.key;
                let digits = key.get(part).is_some_and(|key| key.part.key_type == KeyType::Int);
                Self::KeyText(KeyText { part, parts: key.len(), digits })
            }
            (None, None) if coding.word_ends.is_empty() => Self::Text,
            (None, None) => Self::Words(Words::of(coding)),
        }
    }

    /// With room for any value.
    fn extremes(&self) -> Extremes {
        let nullable = Extremes { nulls: EITHER, ..Extremes::ABSENT };
        match self {
            Self::Number(width) => nullable.with_number(*width),
            Self::InKey { .. } | Self::Bytes(0) => nullable,
            Self::Bytes(_) | Self::Text => nullable.with_text(),
            Self::Words(words) => {
                Extremes { greatest: words.places.len() as i128 - 1, ..nullable.with_text() }
            }
            Self::KeyText(_) => Extremes { sames: EITHER, ..nullable.with_text() },
        }
    }
}

/// What the fields of a fileset's rows mean.
#[derive(Debug)]
pub struct Codec {
    pub(crate) columns: Vec<(DataType, Form)>,
    key_parts: usize,
    is_ordered: bool,
    has_disjoint_rows: bool,
    loose_profile: Profile,
    /// Loose rows have no heap, and lie wherever their owners keep them.
    loose: Storage,
    /// Holds the null row, and tells it from all others.
    null: Storage,
}

impl Codec {
    /// The codec of a definition.
    pub fn new(definition: &Definition) -> Self {
        let column = |(field, coding): (&arrow_schema::FieldRef, &Coding)| {
            (field.data_type().clone(), Form::of(field.data_type(), coding, definition))
        };
        let columns: Vec<_> =
            definition.schema.fields().iter().zip(&definition.codings).map(column).collect();
        let is_ordered = definition.shape() == Shape::Ordered;
        let mut fields = vec![Extremes::ABSENT; COLUMNS];
        fields[KEY] = Extremes { greatest: Marks::ALL.0.into(), ..Extremes::ABSENT.with_text() };
        if matches!(definition.on_duplicate, OnDuplicate::Best { .. }) {
            fields[RANK] = fields[RANK].with_text();
        }
        if is_ordered {
            fields[RANK] = fields[RANK].with_number(16);
            for point in [FROM, FIRST, LAST] {
                fields[point] = Extremes { nulls: EITHER, ..Extremes::ABSENT.with_number(16) };
            }
        }
        fields.extend(columns.iter().map(|(_, form)| form.extremes()));
        let loose_profile = Profile { fields, end_bytes: 4, ..Profile::default() };
        let layout = Arc::new(Layout::new(&loose_profile));
        let mut null_row = layout.blank.clone();
        layout.fields[COLUMNS..].iter().for_each(|field| field.null.write(&mut null_row, true));
        Self {
            columns,
            key_parts: definition.key.len(),
            is_ordered,
            has_disjoint_rows: definition.has_disjoint_rows(),
            loose_profile,
            null: Storage::new(Buffer::from_vec(null_row), layout.clone(), 0),
            loose: Storage::new(Buffer::default(), layout, 0),
        }
    }

    #[inline(always)]
    pub(crate) fn loose(&self) -> &Layout {
        &self.loose.layout
    }

    pub(crate) fn loose_profile(&self) -> &Profile {
        &self.loose_profile
    }

    /// Whether rows cover points.
    #[inline]
    pub fn is_ordered(&self) -> bool {
        self.is_ordered
    }

    pub(crate) fn has_disjoint_rows(&self) -> bool {
        self.has_disjoint_rows
    }

    pub(crate) fn has_words(&self, column: usize) -> bool {
        matches!(self.columns[column].1, Form::Words(_))
    }

    /// The loose row at the start of `bytes`.
    #[inline(always)]
    pub fn row<'a>(&'a self, bytes: &'a [u8]) -> Row<'a> {
        Row { bytes, storage: &self.loose }
    }

    /// A row whose values are all null, so that a miss is gathered as a hit is.
    #[inline]
    pub fn null_row(&self) -> Row<'_> {
        Row { bytes: &self.null.bytes, storage: &self.null }
    }

    /// Appends a slot's row as a loose one.
    #[inline]
    pub fn loosen(&self, row: &Row<'_>, out: &mut Vec<u8>) -> Result<(), Damage> {
        let start = out.len();
        self.loose().unpack(row, out)?;
        if self.is_ordered {
            self.place(&mut out[start..], row.span(), row.order());
            self.loose().fields[KEY].number.write(&mut out[start..], 0);
        }
        Ok(())
    }

    /// Gives a loose row the points that it covers, and its place in the source's order.
    #[inline]
    pub fn place(&self, row: &mut [u8], span: Span, order: i128) {
        let loose = self.loose();
        loose.write_point(FROM, row, span.first, Point::MIN);
        loose.write_point(FIRST, row, span.first, Point::MIN);
        loose.write_point(LAST, row, span.last, Point::MAX);
        loose.fields[RANK].number.write(row, order);
    }

    /// Makes a loose row a copy that answers from a point after its start.
    pub fn lend(&self, row: &mut [u8], from: Point) {
        self.loose().write_point(FROM, row, from, Point::MIN);
        self.loose().fields[KEY].number.write(row, Marks::COPY.0.into());
    }

    fn key_part<'a>(&self, row: &Row<'a>, part: usize) -> Result<&'a [u8], Damage> {
        fileset_keys::key_part(row.key()?, part, self.key_parts).ok_or_else(|| Damage::of("a key"))
    }
}
