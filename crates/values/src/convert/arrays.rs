//! Builds an array of each plain type from the values of another.

use std::sync::Arc;

use arrow_array::builder::LargeStringBuilder;
use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, BooleanArray, FixedSizeBinaryArray, LargeBinaryArray, LargeStringArray,
    NullArray, PrimitiveArray,
};
use arrow_buffer::{NullBufferBuilder, i256};
use arrow_schema::{DataType, TimeUnit};

use super::{by_cast, does_not_fit, misfit, scalars};
use crate::{
    BadValue, Cells, INFINITE_DAYS, Kind, Misread, NANOS_PER_SECOND, Scalar, Spelling, read_uuid,
    text_formatter, ticks_per_second,
};

pub(super) fn convert(
    array: &ArrayRef,
    target: &DataType,
    spelling: &Spelling,
) -> Result<ArrayRef, BadValue> {
    use DataType::*;
    let job = Job { array, cells: Cells::new(array), target, spelling };
    match *target {
        Null => job
            .present(|_| Err::<(), _>(does_not_fit(target)))
            .collect::<Result<Vec<_>, _>>()
            .map(|nulls| Arc::new(NullArray::new(nulls.len())) as ArrayRef),
        Boolean => {
            let values = job.present(|value| spelling.boolean(value));
            Ok(Arc::new(values.collect::<Result<BooleanArray, _>>()?))
        }
        Int8 => job.integers::<Int8Type>(),
        Int16 => job.integers::<Int16Type>(),
        Int32 => job.integers::<Int32Type>(),
        Int64 => job.integers::<Int64Type>(),
        UInt8 => job.integers::<UInt8Type>(),
        UInt16 => job.integers::<UInt16Type>(),
        UInt32 => job.integers::<UInt32Type>(),
        UInt64 => job.integers::<UInt64Type>(),
        Float16 => by_cast::convert(&convert(array, &Float32, spelling)?, target),
        Float32 => job.floats::<Float32Type>(),
        Float64 => job.floats::<Float64Type>(),
        Decimal32(precision, scale) => job.decimals::<Decimal32Type>(precision, scale),
        Decimal64(precision, scale) => job.decimals::<Decimal64Type>(precision, scale),
        Decimal128(precision, scale) => job.decimals::<Decimal128Type>(precision, scale),
        Decimal256(precision, scale) => job.primitives::<Decimal256Type>(|value| {
            scalars::decimal(value, precision, scale, spelling)
        }),
        Date32 => job.narrowed::<Date32Type>(|value| scalars::days(value, spelling)),
        Date64 => job.narrowed::<Date64Type>(|value| {
            Ok(match scalars::days(value, spelling)? {
                days if days.abs() == INFINITE_DAYS.into() => days.signum() * i128::from(i64::MAX),
                days => days * 86_400_000,
            })
        }),
        Time32(TimeUnit::Second) => job.times::<Time32SecondType>(TimeUnit::Second),
        Time32(unit) => job.times::<Time32MillisecondType>(unit),
        Time64(TimeUnit::Nanosecond) => job.times::<Time64NanosecondType>(TimeUnit::Nanosecond),
        Time64(unit) => job.times::<Time64MicrosecondType>(unit),
        Timestamp(unit, ref zone) => match unit {
            TimeUnit::Second => job.timestamps::<TimestampSecondType>(zone.is_some()),
            TimeUnit::Millisecond => job.timestamps::<TimestampMillisecondType>(zone.is_some()),
            TimeUnit::Microsecond => job.timestamps::<TimestampMicrosecondType>(zone.is_some()),
            TimeUnit::Nanosecond => job.timestamps::<TimestampNanosecondType>(zone.is_some()),
        },
        Utf8 | LargeUtf8 | Utf8View => job.text(),
        Binary | LargeBinary | BinaryView => {
            let values = job.rows(|value| Ok(scalars::bytes(value)));
            Ok(Arc::new(values.collect::<Result<LargeBinaryArray, _>>()?))
        }
        FixedSizeBinary(size) => job.fixed_size_binary(size),
        _ => by_cast::convert(array, target),
    }
}

struct Job<'a> {
    array: &'a dyn Array,
    cells: Cells<'a>,
    target: &'a DataType,
    spelling: &'a Spelling,
}

impl<'a> Job<'a> {
    fn rows<T>(
        &self,
        read: impl Fn(Scalar<'a>) -> Result<Option<T>, Misread>,
    ) -> impl Iterator<Item = Result<Option<T>, BadValue>> {
        (0..self.array.len()).map(move |row| {
            read(self.cells.get(row)).map_err(|misread| misread.at(row, self.cells.get(row)))
        })
    }

    fn present<T>(
        &self,
        read: impl Fn(Scalar<'a>) -> Result<T, Misread>,
    ) -> impl Iterator<Item = Result<Option<T>, BadValue>> {
        self.rows(move |value| value.present().map(&read).transpose())
    }

    fn collect<T: ArrowPrimitiveType>(
        &self,
        rows: impl Iterator<Item = Result<Option<T::Native>, BadValue>>,
    ) -> Result<ArrayRef, BadValue> {
        let mut values = Vec::with_capacity(self.array.len());
        let mut nulls = NullBufferBuilder::new(self.array.len());
        for value in rows {
            let value = value?;
            nulls.append(value.is_some());
            values.push(value.unwrap_or_default());
        }
        let array = PrimitiveArray::<T>::new(values.into(), nulls.finish());
        Ok(Arc::new(array.with_data_type(self.target.clone())))
    }

    fn primitives<T: ArrowPrimitiveType>(
        &self,
        read: impl Fn(Scalar<'a>) -> Result<T::Native, Misread>,
    ) -> Result<ArrayRef, BadValue> {
        self.collect::<T>(self.present(read))
    }

    fn narrowed<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(
        &self,
        read: impl Fn(Scalar<'a>) -> Result<i128, Misread>,
    ) -> Result<ArrayRef, BadValue> {
        self.primitives::<T>(|value| read(value)?.try_into().map_err(|_| does_not_fit(self.target)))
    }

    fn integers<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(&self) -> Result<ArrayRef, BadValue> {
        self.narrowed::<T>(|value| {
            self.spelling.integer(value)?.ok_or(Misread::Not("an integer of at most 64 bits"))
        })
    }

    fn floats<T: ArrowPrimitiveType<Native: scalars::Float>>(&self) -> Result<ArrayRef, BadValue> {
        self.collect::<T>(self.rows(|value| scalars::float(value, self.spelling)))
    }

    fn decimals<T: DecimalType<Native: TryFrom<i128>>>(
        &self,
        precision: u8,
        scale: i8,
    ) -> Result<ArrayRef, BadValue> {
        self.narrowed::<T>(|value| {
            scalars::decimal(value, precision, scale, self.spelling).map(i256::as_i128)
        })
    }

    fn times<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(
        &self,
        unit: TimeUnit,
    ) -> Result<ArrayRef, BadValue> {
        self.narrowed::<T>(|value| {
            let nanos = self.spelling.time(value)?;
            scalars::check_unit(nanos, unit, "time")?;
            Ok((nanos / (NANOS_PER_SECOND / ticks_per_second(unit))).into())
        })
    }

    fn timestamps<T: ArrowTimestampType>(&self, zoned: bool) -> Result<ArrayRef, BadValue> {
        self.primitives::<T>(|value| {
            let moment = self.spelling.timestamp(value, zoned)?;
            moment.to_ticks(T::UNIT).ok_or_else(|| {
                let too_fine = scalars::check_unit(moment.nanos.into(), T::UNIT, "timestamp");
                too_fine.err().unwrap_or_else(|| does_not_fit(self.target))
            })
        })
    }

    fn text(&self) -> Result<ArrayRef, BadValue> {
        if let Kind::Text | Kind::Bytes = Kind::of(self.array.data_type()) {
            let values = self.rows(|value| {
                let text = scalars::bytes(value).map(str::from_utf8).transpose();
                text.map_err(|_| Misread::Not("UTF-8 text"))
            });
            return Ok(Arc::new(values.collect::<Result<LargeStringArray, _>>()?));
        }
        let unwritable = |row| misfit(self.array, row, self.target);
        let formatter = text_formatter(self.array).map_err(|_| unwritable(0))?;
        let nulls = self.array.logical_nulls();
        let mut texts = LargeStringBuilder::new();
        for row in 0..self.array.len() {
            if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
                texts.append_null();
            } else {
                formatter.value(row).write(&mut texts).map_err(|_| unwritable(row))?;
                texts.append_value("");
            }
        }
        Ok(Arc::new(texts.finish()))
    }

    fn fixed_size_binary(&self, size: i32) -> Result<ArrayRef, BadValue> {
        let values = self.rows(|value| match scalars::bytes(value) {
            _ if size == 16 => Ok(read_uuid(value)?.map(Vec::from)),
            Some(bytes) if bytes.len() != size as usize => Err(does_not_fit(self.target)),
            bytes => Ok(bytes.map(Vec::from)),
        });
        let values = values.collect::<Result<Vec<_>, _>>()?;
        let array = FixedSizeBinaryArray::try_from_sparse_iter_with_size(values.into_iter(), size);
        Ok(Arc::new(array.map_err(|_| misfit(self.array, 0, self.target))?))
    }
}
