//! Decoded columns, laid out so that any rows are picked from them in a few instructions each.
#![expect(unsafe_code, reason = "text that was checked once is copied into fresh memory")]

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray, UInt32Array};
use arrow_buffer::{ArrowNativeType, Buffer, NullBuffer, OffsetBuffer, ScalarBuffer};
use arrow_schema::{ArrowError, DataType};

use super::gather::nulls_of;
use super::nested_read::{cast, fixed_array};

/// Texts in cells of one size. The last byte of each is its length.
struct Cells {
    bytes: Buffer,
    cell_bytes: usize,
    mean_bytes: usize,
}

enum Values {
    Of4(ScalarBuffer<u32>),
    Of8(ScalarBuffer<u64>),
    Text(Cells),
    /// With its nulls.
    Other(ArrayRef),
}

struct Column {
    data_type: DataType,
    values: Values,
    /// Its place among the validities.
    validity: Option<usize>,
}

/// Some columns of all the rows of a small reference.
pub struct Picker {
    columns: Vec<Column>,
    /// One byte for each row. Columns that are null in the same rows share theirs.
    validities: Vec<Vec<u8>>,
    row_bytes: usize,
}

impl Picker {
    /// Whether it holds columns of this type. Rows of the others would each keep the whole column alive.
    pub fn holds(data_type: &DataType) -> bool {
        data_type.is_string() || super::fixed_width(data_type).is_some()
    }

    /// `None` if some text is too long for a cell.
    pub fn new(arrays: Vec<ArrayRef>) -> Option<Self> {
        let (mut columns, mut all_nulls, mut row_bytes) = (vec![], Vec::<NullBuffer>::new(), 0);
        for array in arrays {
            let (data_type, data) = (array.data_type().clone(), array.to_data());
            let numbers = || data.buffers()[0].clone();
            let values = match data_type.primitive_width() {
                Some(4) => Values::Of4(ScalarBuffer::new(numbers(), data.offset(), data.len())),
                Some(8) if numbers().as_ptr().cast::<u64>().is_aligned() => {
                    Values::Of8(ScalarBuffer::new(numbers(), data.offset(), data.len()))
                }
                _ if data_type.is_string() => {
                    Values::Text(Cells::new(cast(&array, &DataType::Utf8).ok()?.as_string())?)
                }
                _ => Values::Other(array.clone()),
            };
            row_bytes += match &values {
                Values::Text(cells) => cells.cell_bytes + 4,
                _ => super::fixed_width(&data_type)? + 1,
            };
            let nulls = array.nulls().filter(|_| !matches!(values, Values::Other(_)));
            let validity = nulls.map(|nulls| {
                all_nulls.iter().position(|it| it == nulls).unwrap_or_else(|| {
                    all_nulls.push(nulls.clone());
                    all_nulls.len() - 1
                })
            });
            columns.push(Column { data_type, values, validity });
        }
        let validities = all_nulls.iter().map(|it| it.iter().map(u8::from).collect()).collect();
        Some(Self { columns, validities, row_bytes })
    }

    /// No picked row takes more room.
    pub fn row_bytes(&self) -> usize {
        self.row_bytes
    }

    /// These rows of each column. They may repeat.
    pub fn pick(&self, rows: &[u32]) -> Result<Vec<ArrayRef>, ArrowError> {
        let nulls: Vec<_> = self.validities.iter().map(|it| nulls_of(picked(it, rows))).collect();
        let pick = |Column { data_type, values, validity }: &Column| {
            let nulls = validity.and_then(|at| nulls[at].clone());
            let numbers = match values {
                Values::Of4(values) => Buffer::from_vec(picked(values, rows)),
                Values::Of8(values) => Buffer::from_vec(picked(values, rows)),
                Values::Text(cells) => {
                    let texts: ArrayRef = Arc::new(cells.pick(rows, nulls)?);
                    return cast(&texts, data_type);
                }
                Values::Other(array) => {
                    return arrow_select::take::take(
                        array,
                        &UInt32Array::from(rows.to_vec()),
                        None,
                    );
                }
            };
            fixed_array(data_type, rows.len(), numbers, nulls)
        };
        self.columns.iter().map(pick).collect()
    }
}

#[inline(never)]
fn picked<T: ArrowNativeType>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

impl Cells {
    const SIZES: [usize; 5] = [16, 32, 48, 64, 128];

    fn new(texts: &StringArray) -> Option<Self> {
        let longest = texts.offsets().lengths().max().unwrap_or(0);
        let cell_bytes = Self::SIZES.into_iter().find(|&size| size > longest)?;
        let mut bytes = arrow_buffer::MutableBuffer::from_len_zeroed(texts.len() * cell_bytes);
        for (row, cell) in bytes.chunks_exact_mut(cell_bytes).enumerate() {
            let text = texts.value(row).as_bytes();
            cell[..text.len()].copy_from_slice(text);
            cell[cell_bytes - 1] = text.len() as u8;
        }
        let mean_bytes = texts.value_data().len().div_ceil(texts.len().max(1));
        Some(Self { bytes: bytes.into(), cell_bytes, mean_bytes })
    }

    fn pick(&self, rows: &[u32], nulls: Option<NullBuffer>) -> Result<StringArray, ArrowError> {
        let (offsets, bytes) = match self.cell_bytes {
            16 => self.copy::<16>(rows),
            32 => self.copy::<32>(rows),
            48 => self.copy::<48>(rows),
            64 => self.copy::<64>(rows),
            _ => self.copy::<128>(rows),
        };
        i32::try_from(bytes.len()).map_err(|_| ArrowError::OffsetOverflowError(bytes.len()))?;
        assert!(nulls.as_ref().is_none_or(|nulls| nulls.len() == rows.len()));
        // SAFETY: the offsets rise from zero to the end of the bytes, with no overflow, and between
        // each two lies a whole `str`.
        Ok(unsafe {
            let offsets = OffsetBuffer::new_unchecked(offsets.into());
            StringArray::new_unchecked(offsets, Buffer::from_vec(bytes), nulls)
        })
    }

    /// Copies whole cells, each over the unused end of the one before.
    #[inline(never)]
    fn copy<const BYTES: usize>(&self, rows: &[u32]) -> (Vec<i32>, Vec<u8>) {
        const BLOCK_ROWS: usize = 256;
        let cells = self.bytes.as_chunks::<BYTES>().0;
        let spare = rows.len().min(BLOCK_ROWS) * BYTES;
        let mut bytes = Vec::<u8>::with_capacity(rows.len() * self.mean_bytes + spare);
        let mut offsets = Vec::with_capacity(rows.len() + 1);
        offsets.push(0);
        for block in rows.chunks(BLOCK_ROWS) {
            bytes.reserve(block.len() * BYTES);
            let (start, mut len) = (bytes.as_mut_ptr(), bytes.len());
            for (offset, &row) in offsets.spare_capacity_mut().iter_mut().zip(block) {
                let cell = &cells[row as usize];
                // SAFETY: there is room for a cell for each row of the block, and `new` made every
                // length less than a cell.
                unsafe { start.add(len).cast::<[u8; BYTES]>().write(*cell) };
                len += usize::from(cell[BYTES - 1]);
                offset.write(len as i32);
            }
            // SAFETY: the loop has written these bytes, and one offset for each row.
            unsafe {
                bytes.set_len(len);
                offsets.set_len(offsets.len() + block.len());
            }
        }
        (offsets, bytes)
    }
}
