//! One row at a time, through a buffer that `Lookup.java` keeps. Numbers are little-endian.
//!
//! A request is its form, its number of values, and the values: the key's, then the point. Each is a
//! tag and then eight bytes, or a length and that many bytes. An answer is its number of rows and
//! their cells, each a length (-1 for null) and that many bytes; or the negated status and a message.

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::{DataType, Schema};
use fileset::{Cell, Error, Record, Result, Value};
use fileset_foreign::cursor::{Answer, Cursor};
use fileset_foreign::{FilesetStatus, Texts};

use crate::bridge::guard;
use crate::columns::{converted, longs_of};
use crate::types::{LONG_DIGITS, Type};

/// The bits of a request's form. With `AGAIN`, the last answer is wanted, now that it fits.
const TYPED: u8 = 1;
const HISTORY: u8 = 2;
const AGAIN: u8 = 4;
/// A key and point of up to this many values are read without allocating.
const USUAL_VALUES: usize = 5;
const COUNT_BYTES: usize = 4;

pub(crate) struct Rows {
    cursor: Cursor,
    texts: Texts,
    cells: Cells,
}

/// An answer as it is sent, but for the count.
struct Cells {
    count: i32,
    bytes: Vec<u8>,
    /// Of each column: a plain type, which is text for a nested one.
    types: Vec<DataType>,
    decoded: Vec<u8>,
}

impl Rows {
    pub(crate) fn new(cursor: Cursor) -> Self {
        let flat = |field: &arrow_schema::FieldRef| match Type::of(field) {
            Type::Plain(data_type) => data_type,
            _ => DataType::Utf8,
        };
        let types = cursor.fields.iter().map(flat).collect();
        let cells = Cells { count: 0, bytes: Vec::new(), types, decoded: Vec::new() };
        Self { cursor, texts: Texts::default(), cells }
    }

    /// Replaces the request with its answer if that fits, and returns the answer's length.
    pub(crate) fn serve(&mut self, buffer: &mut [u8]) -> i32 {
        if buffer[0] != AGAIN
            && let Err(error) = guard(|| self.look_up(buffer))
        {
            self.cells.count = -(FilesetStatus::from(error.kind()) as i32);
            self.cells.bytes = error.to_string().into_bytes();
        }
        let length = COUNT_BYTES + self.cells.bytes.len();
        if let Some(room) = buffer.get_mut(..length) {
            room[..COUNT_BYTES].copy_from_slice(&self.cells.count.to_le_bytes());
            room[COUNT_BYTES..].copy_from_slice(&self.cells.bytes);
        }
        length as i32
    }

    fn look_up(&mut self, mut request: &[u8]) -> Result<()> {
        let ([form], count) = (take(&mut request), i32::from_le_bytes(take(&mut request)) as usize);
        let (mut few, mut many) = ([Value::Null; USUAL_VALUES], Vec::new());
        let values = few.get_mut(..count).unwrap_or_else(|| {
            many.resize(count, Value::Null);
            &mut many
        });
        values.iter_mut().for_each(|value| *value = take_value(&mut request));
        let (key, at) =
            (&values[..count - 1], Some(values[count - 1]).filter(|it| *it != Value::Null));
        let Self { cursor, texts, cells } = self;
        match (form & TYPED != 0, form & HISTORY != 0) {
            (true, false) => cursor.get(key, at, cells)?,
            (true, true) => cursor.history(key, cells)?,
            (false, false) => cursor.get(key, at, texts)?,
            (false, true) => cursor.history(key, texts)?,
        }
        if form & TYPED == 0 {
            cells.clear();
            cells.count = texts.rows() as i32;
            let without_nul = texts.values().map(|text| text.map(|text| &text[..text.len() - 1]));
            without_nul.for_each(|text| put_cell(&mut cells.bytes, text));
        }
        match cells.bytes.len() < 1 << 30 {
            true => Ok(()),
            false => Err(Error::usage("the matches of one key take more than 1 GiB; use a Stage")),
        }
    }
}

fn take<const N: usize>(request: &mut &[u8]) -> [u8; N] {
    let (first, rest) = request.split_first_chunk().expect("a whole request");
    *request = rest;
    *first
}

fn take_value<'a>(request: &mut &'a [u8]) -> Value<'a> {
    match take(request) {
        [b'J'] => i64::from_le_bytes(take(request)).into(),
        [b'D'] => f64::from_le_bytes(take(request)).into(),
        [b'Z'] => (i64::from_le_bytes(take(request)) != 0).into(),
        [tag @ (b'T' | b'B')] => {
            let length = i32::from_le_bytes(take(request)) as usize;
            let bytes = request.split_off(..length).expect("a whole request");
            if tag == b'B' { bytes.into() } else { str::from_utf8(bytes).expect("UTF-8").into() }
        }
        _ => Value::Null,
    }
}

#[inline]
fn put_cell(out: &mut Vec<u8>, cell: Option<&[u8]>) {
    out.extend(cell.map_or(-1, |bytes| bytes.len() as i32).to_le_bytes());
    out.extend_from_slice(cell.unwrap_or_default());
}

impl Cells {
    /// For any value, but slow.
    fn push_cell(
        &mut self,
        at: usize,
        batch: &RecordBatch,
        column: usize,
        row: usize,
    ) -> Result<()> {
        let (field, value) = (batch.schema_ref().field(column), batch.column(column).slice(row, 1));
        if value.logical_null_count() > 0 {
            put_cell(&mut self.bytes, None);
            return Ok(());
        }
        let value = converted(field, &value, &self.types[at])?;
        let bytes = match value.data_type() {
            DataType::Utf8 => value.as_string::<i32>().value(0).into(),
            DataType::Binary => value.as_binary::<i32>().value(0).into(),
            _ => longs_of(&value).iter().flat_map(|long| long.to_le_bytes()).collect::<Vec<_>>(),
        };
        put_cell(&mut self.bytes, Some(&bytes));
        Ok(())
    }
}

impl Answer for Cells {
    fn clear(&mut self) {
        self.count = 0;
        self.bytes.clear();
    }

    fn push_record(&mut self, record: Record<'_>, _: &Schema, columns: &[usize]) -> Result<()> {
        let mut whole = None;
        for (at, &column) in columns.iter().enumerate() {
            let mut put = |bytes: &[u8]| put_cell(&mut self.bytes, Some(bytes));
            match (record.cell(column, &mut self.decoded)?, &self.types[at]) {
                (Cell::Null, _) => put_cell(&mut self.bytes, None),
                (Cell::Text(text), _) => put(text.as_bytes()),
                (Cell::Bytes(bytes), DataType::Binary) => put(bytes),
                (Cell::Bool(truth), _) => put(&i64::from(truth).to_le_bytes()),
                (Cell::Float(float), _) => put(&float.to_le_bytes()),
                (Cell::Date(days), _) => put(&i64::from(days).to_le_bytes()),
                (Cell::Timestamp(ticks, _), _) => put(&ticks.to_le_bytes()),
                (Cell::Int(digits) | Cell::Decimal(digits, _), of) if *of != DataType::Utf8 => {
                    let is_wide =
                        matches!(of, DataType::Decimal128(most, _) if *most > LONG_DIGITS);
                    put(&digits.to_le_bytes()[..if is_wide { 16 } else { 8 }])
                }
                _ => {
                    let row = whole.take().map_or_else(|| record.to_batch(), Ok)?;
                    self.push_cell(at, whole.insert(row), column, 0)?;
                }
            }
        }
        self.count += 1;
        Ok(())
    }

    fn push_batch(&mut self, batch: &RecordBatch, first: usize) -> Result<()> {
        for row in 0..batch.num_rows() {
            (0..self.types.len()).try_for_each(|at| self.push_cell(at, batch, first + at, row))?;
            self.count += 1;
        }
        Ok(())
    }
}
