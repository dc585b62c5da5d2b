//! One key at a time.

use std::cell::RefCell;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, TimeUnit};
use fileset_common::{Error, Result};
use fileset_format::{Damage, Entry, Gather, OnDuplicate, Row, Shape, hash_key};
use fileset_keys::{KeyState, Point, Value, address_point};
use fileset_probe::{Search, run_searches};
use fileset_values::value_type;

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
        let Some(entry) = self.entry(key)? else { return Ok(None) };
        let row = entry.checked_first_row(self.shape());
        Ok(Some(Record { fileset: self, row: row.map_err(|damage| self.damaged(damage))? }))
    }

    /// Every row that matches, in source order. `at` is for ranges and as-of. Allocates nothing.
    pub fn matches(
        &self,
        key: &[Value<'_>],
        at: Option<Value<'_>>,
    ) -> Result<impl Iterator<Item = Result<Record<'_>>> + use<'_>> {
        let damaged = |damage| self.damaged(damage);
        let (entry, point) = (self.entry(key)?, self.point(key, at)?);
        let (mut all, mut covering) = (None, None);
        match (entry, self.shape(), point) {
            (Some(entry), Shape::Ordered, Some(point)) => {
                let mut search = [Some(Search::new(entry, point).map_err(damaged)?)];
                run_searches(&mut search);
                let several = self.definition().on_duplicate == OnDuplicate::All;
                covering =
                    search[0].map(|search| search.rows(several)).transpose().map_err(damaged)?;
            }
            (None, ..) | (_, Shape::Ordered, None) => {}
            (Some(entry), shape, _) => all = Some(entry.rows(shape).map_err(damaged)?),
        }
        let covering = covering.into_iter().flatten().map(|found| found.map(|(row, _)| row));
        let rows = all.into_iter().flatten().chain(covering);
        Ok(rows.map(move |row| {
            Ok(Record { fileset: self, row: row.map_err(|damage| self.damaged(damage))? })
        }))
    }

    /// [`Self::matches`], as Arrow.
    pub fn get_batch(&self, key: &[Value<'_>], at: Option<Value<'_>>) -> Result<RecordBatch> {
        let rows = self.matches(key, at)?.map(|record| record.map(|record| record.row));
        self.to_batch(&rows.collect::<Result<Vec<_>>>()?)
    }

    fn to_batch(&self, rows: &[Row<'_>]) -> Result<RecordBatch> {
        let columns: Vec<usize> = (0..self.definition().schema.fields().len()).collect();
        let mut gather = Gather::new(self.codec(), &columns, rows.len());
        let arrays = gather.append(rows).and_then(|()| gather.finish());
        Ok(RecordBatch::try_new(self.schema(), arrays.map_err(|error| self.ungathered(error))?)?)
    }

    #[inline]
    fn entry(&self, values: &[Value<'_>]) -> Result<Option<Entry<'_>>> {
        let parts = self.key_encoder().parts();
        if values.len() != parts.len() {
            let names: Vec<_> =
                parts.iter().map(|part| fileset_values::printable(&part.name)).collect();
            let (count, names, given) = (parts.len(), names.join(", "), values.len());
            let noun = if count == 1 { "value" } else { "values" };
            return Err(Error::usage(format!(
                "the key ({names}) takes {count} {noun}, not {given}"
            )));
        }
        KEY.with_borrow_mut(|key| match self.key_encoder().encode_one(values, key) {
            Ok(KeyState::Key) => {
                fileset_probe::find(self.layers(), self.shape(), key, hash_key(key))
                    .map_err(|damage| self.damaged(damage))
            }
            Ok(_) => Ok(None),
            Err(fault) => Err(Error::bad_value("the key", &parts[fault.part].name, &fault.value)),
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

impl<'a> Record<'a> {
    /// The value of the column at this place in the schema. Compressed text is decoded into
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
        let cell =
            self.fileset.codec().cell(&self.row, column, buffer).and_then(|bytes| match bytes {
                Some(bytes) => read_cell(data_type, bytes).ok_or_else(|| Damage::of("a value")),
                None => Ok(Cell::Null),
            });
        cell.map_err(|damage| self.fileset.damaged(damage))
    }

    /// The whole row, as Arrow.
    pub fn to_batch(&self) -> Result<RecordBatch> {
        self.fileset.to_batch(&[self.row])
    }
}

#[inline]
fn read_cell<'a>(data_type: &DataType, bytes: &'a [u8]) -> Option<Cell<'a>> {
    use DataType::*;
    let unsigned = || bytes.iter().rfold(0, |value, &byte| value << 8 | i128::from(byte));
    let signed = || {
        let spare_bits = 128_usize.saturating_sub(8 * bytes.len()) % 128;
        unsigned() << spare_bits >> spare_bits
    };
    Some(match data_type {
        Utf8 | LargeUtf8 | Utf8View => Cell::Text(str::from_utf8(bytes).ok()?),
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => Cell::Bytes(bytes),
        Boolean => Cell::Bool(bytes != [0]),
        Int64 => Cell::Int(i64::from_le_bytes(bytes.try_into().ok()?).into()),
        Int8 | Int16 | Int32 => Cell::Int(signed()),
        UInt8 | UInt16 | UInt32 | UInt64 => Cell::Int(unsigned()),
        Float32 => Cell::Float(f32::from_le_bytes(bytes.try_into().ok()?).into()),
        Float64 => Cell::Float(f64::from_le_bytes(bytes.try_into().ok()?)),
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => {
            Cell::Decimal(signed(), *scale)
        }
        Date32 => Cell::Date(i32::from_le_bytes(bytes.try_into().ok()?)),
        Timestamp(unit, _) => Cell::Timestamp(i64::from_le_bytes(bytes.try_into().ok()?), *unit),
        _ => Cell::Other,
    })
}
