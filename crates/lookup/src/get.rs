//! One key at a time.

use std::cell::RefCell;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, TimeUnit};
use fileset_common::{Error, Result};
use fileset_format::{Damage, Matches, Row, Shape, Stored};
use fileset_keys::{KeyPart, KeyState, Point, Value, address_point};
use fileset_probe::History;
use fileset_values::{counted, printable, value_type};

use crate::view::View;

thread_local! {
    static KEY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) };
}

/// One row of a fileset, whose checksum has been checked.
#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    fileset: &'a View,
    row: Row<'a>,
}

/// One value of a [`Record`].
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub enum Cell<'a> {
    /// No value.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer of any width.
    Int(i128),
    /// A 32-bit or 64-bit float.
    Float(f64),
    /// A decimal: the digits, and how many of them follow the point.
    Decimal(i128, i8),
    /// Days since 1970.
    Date(i32),
    /// Ticks since 1970. The schema has the zone, if there is one.
    Timestamp(i64, TimeUnit),
    /// Text.
    Text(&'a str),
    /// Bytes.
    Bytes(&'a [u8]),
    /// A value of another type, which [`Record::to_batch`] gives.
    Other,
}

impl View {
    /// The first row that matches, given one value for each key column. Allocates nothing.
    #[inline]
    pub fn get(&self, key: &[Value<'_>]) -> Result<Option<Record<'_>>> {
        if self.shape() == Shape::Ordered {
            return self.matches(key, None)?.next().transpose();
        }
        Ok(self
            .find(key, Some(Point::MIN))?
            .map(|found| Record { fileset: self, row: found.first }))
    }

    /// Every row that matches, in source order. `at` is for ranges and as-of. Allocates nothing.
    pub fn matches(
        &self,
        key: &[Value<'_>],
        at: Option<Value<'_>>,
    ) -> Result<impl Iterator<Item = Result<Record<'_>>> + use<'_>> {
        self.check_count(key)?;
        let point = self.point(key, at)?;
        let found =
            self.find(key, point.or((self.shape() != Shape::Ordered).then_some(Point::MIN)))?;
        let point = self.point_to_cover(point);
        let rows = found.into_iter().flat_map(move |found| found.rows(point));
        Ok(rows.map(move |row| {
            Ok(Record { fileset: self, row: row.map_err(|damage| self.damaged(damage))? })
        }))
    }

    /// As [`Self::matches`]; but with no `at`, all of a key's ranges or as-of rows, in order of start.
    pub fn get_all(&self, key: &[Value<'_>], at: Option<Value<'_>>) -> Result<Vec<Record<'_>>> {
        if at.is_some() || self.point_encoder().is_none() {
            return self.matches(key, at)?.collect();
        }
        let history = self.with_key(key, |key| {
            let history = History::new(self.layers(), key)?;
            let records = history.by_start().map(|row| Ok(Record { fileset: self, row: row? }));
            records.collect::<Result<_, _>>().map(Some)
        });
        Ok(history?.unwrap_or_default())
    }

    /// [`Self::get_all`], as Arrow.
    pub fn get_batch(&self, key: &[Value<'_>], at: Option<Value<'_>>) -> Result<RecordBatch> {
        self.to_batch(&Vec::from_iter(self.get_all(key, at)?.iter().map(|record| record.row)))
    }

    fn to_batch(&self, rows: &[Row<'_>]) -> Result<RecordBatch> {
        let columns: Vec<usize> = (0..self.definition().schema.fields().len()).collect();
        Ok(RecordBatch::try_new(self.schema(), self.gather(&columns, rows)?)?)
    }

    #[inline(always)]
    fn check_count(&self, values: &[Value<'_>]) -> Result<()> {
        let parts = self.key_encoder().parts();
        if values.len() == parts.len() { Ok(()) } else { Err(wrong_count(parts, values.len())) }
    }

    /// With no point, the key is only checked.
    #[inline(always)]
    fn find(&self, values: &[Value<'_>], point: Option<Point>) -> Result<Option<Matches<'_>>> {
        self.with_key(values, |key| point.map_or(Ok(None), |point| self.find_one(key, point)))
    }

    /// What `find` makes of the key of these values, if they have one.
    #[inline(always)]
    fn with_key<T>(
        &self,
        values: &[Value<'_>],
        find: impl FnOnce(&[u8]) -> Result<Option<T>, Damage>,
    ) -> Result<Option<T>> {
        self.check_count(values)?;
        KEY.with_borrow_mut(|key| match self.key_encoder().encode_one(values, key) {
            Ok(KeyState::Key) => find(key).map_err(|damage| self.damaged(damage)),
            Ok(_) => Ok(None),
            Err(fault) => {
                let part = &self.key_encoder().parts()[fault.part];
                Err(Error::bad_value("the key", &part.name, &fault.value))
            }
        })
    }

    fn point(&self, key: &[Value<'_>], at: Option<Value<'_>>) -> Result<Option<Point>> {
        let definition = self.definition();
        match (self.point_encoder().zip(definition.ordered_column()), at) {
            (Some((encoder, column)), Some(at)) => encoder
                .probe_one(at)
                .map_err(|value| Error::bad_value("--at", &column.part.name, &value)),
            (Some(_), None) => Err(Error::usage("this fileset's rows hold for a span: give --at")),
            (None, Some(_)) => Err(Error::usage("--at needs a fileset with --range or --as-of")),
            (None, None) => definition.network_part().map_or(Ok(None), |part| {
                address_point(key[part]).map_err(|value| {
                    Error::bad_value("the key", &definition.key[part].part.name, &value)
                })
            }),
        }
    }
}

#[cold]
fn wrong_count(parts: &[KeyPart], given: usize) -> Error {
    let names: Vec<_> = parts.iter().map(|part| printable(&part.name)).collect();
    let (wanted, names) = (counted(parts.len() as u64, "value"), names.join(", "));
    Error::usage(format!("the key ({names}) takes {wanted}, not {given}"))
}

impl<'a> Record<'a> {
    /// The value of the column at this place in the schema. Text that only the key holds is spelled into
    /// `buffer`; reuse it, and nothing is allocated.
    ///
    /// # Panics
    /// If there is no such column.
    #[inline]
    pub fn cell<'b>(&self, column: usize, buffer: &'b mut Vec<u8>) -> Result<Cell<'b>>
    where
        'a: 'b,
    {
        let data_type = value_type(self.fileset.definition().schema.field(column).data_type());
        let stored = self.fileset.codec().cell(&self.row, column, buffer);
        let cell =
            stored.and_then(|it| read_cell(data_type, it).ok_or_else(|| Damage::of("a value")));
        cell.map_err(|damage| self.fileset.damaged(damage))
    }

    /// The whole row, as Arrow.
    pub fn to_batch(&self) -> Result<RecordBatch> {
        self.fileset.to_batch(&[self.row])
    }
}

#[inline(always)]
fn read_cell<'a>(data_type: &DataType, stored: Stored<'a>) -> Option<Cell<'a>> {
    use DataType::*;
    use Stored::{Bytes, Number};
    Some(match (stored, data_type) {
        (Stored::Null, _) => Cell::Null,
        (Bytes(bytes), Utf8 | LargeUtf8 | Utf8View) => Cell::Text(str::from_utf8(bytes).ok()?),
        (Bytes(bytes), Binary | LargeBinary | BinaryView | FixedSizeBinary(_)) => {
            Cell::Bytes(bytes)
        }
        (Number(number), Boolean) => Cell::Bool(number != 0),
        (Number(number), Int8 | Int16 | Int32 | Int64) => Cell::Int(number),
        (Number(number), UInt8 | UInt16 | UInt32 | UInt64) => {
            Cell::Int(number & ((1 << (8 * data_type.primitive_width()?)) - 1))
        }
        (Number(bits), Float32) => Cell::Float(f32::from_bits(bits as u32).into()),
        (Number(bits), Float64) => Cell::Float(f64::from_bits(bits as u64)),
        (Number(digits), Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale)) => {
            Cell::Decimal(digits, *scale)
        }
        (Number(days), Date32) => Cell::Date(days as i32),
        (Number(ticks), Timestamp(unit, _)) => Cell::Timestamp(ticks as i64, *unit),
        _ => Cell::Other,
    })
}
