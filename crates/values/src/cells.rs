//! Reads any Arrow array a value at a time.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayAccessor};
use arrow_buffer::i256;
use arrow_schema::{DataType, TimeUnit};

use crate::{
    INFINITE_DAYS, Moment, NANOS_PER_SECOND, SECONDS_PER_DAY, Scalar, Zone, ticks_per_second,
};

/// The values of an array, with the choice of type made once.
pub struct Cells<'a>(Box<dyn Fn(usize) -> Scalar<'a> + 'a>);

impl<'a> Cells<'a> {
    /// Prepares to read `array`.
    pub fn new(array: &'a dyn Array) -> Self {
        use DataType::*;
        match array.data_type() {
            Null => Self(Box::new(|_| Scalar::Null)),
            Boolean => Self::of(array.as_boolean(), Scalar::Bool),
            Int8 => Self::integers::<Int8Type>(array),
            Int16 => Self::integers::<Int16Type>(array),
            Int32 => Self::integers::<Int32Type>(array),
            Int64 => Self::integers::<Int64Type>(array),
            UInt8 => Self::integers::<UInt8Type>(array),
            UInt16 => Self::integers::<UInt16Type>(array),
            UInt32 => Self::integers::<UInt32Type>(array),
            UInt64 => Self::integers::<UInt64Type>(array),
            Float16 => {
                Self::of(array.as_primitive::<Float16Type>(), |it| Scalar::Float32(it.into()))
            }
            Float32 => Self::of(array.as_primitive::<Float32Type>(), Scalar::Float32),
            Float64 => Self::of(array.as_primitive::<Float64Type>(), Scalar::Float64),
            &Decimal32(_, scale) => Self::decimals::<Decimal32Type>(array, scale, i256::from),
            &Decimal64(_, scale) => Self::decimals::<Decimal64Type>(array, scale, i256::from),
            &Decimal128(_, scale) => {
                Self::decimals::<Decimal128Type>(array, scale, i256::from_i128)
            }
            &Decimal256(_, scale) => Self::decimals::<Decimal256Type>(array, scale, |wide| wide),
            Date32 => Self::of(array.as_primitive::<Date32Type>(), |days| {
                Scalar::Date(i64::from(days).max(-INFINITE_DAYS))
            }),
            Date64 => Self::of(array.as_primitive::<Date64Type>(), |millis| {
                Scalar::Date(match Moment::are_ticks_infinite(millis) {
                    true => millis.signum() * INFINITE_DAYS,
                    false => millis.div_euclid(SECONDS_PER_DAY * 1000),
                })
            }),
            Time32(TimeUnit::Second) => Self::times::<Time32SecondType>(array, NANOS_PER_SECOND),
            Time32(_) => Self::times::<Time32MillisecondType>(array, 1_000_000),
            Time64(TimeUnit::Microsecond) => Self::times::<Time64MicrosecondType>(array, 1000),
            Time64(_) => Self::times::<Time64NanosecondType>(array, 1),
            Timestamp(unit, zone) => {
                let named = |name: &str| name.parse().map_or(Zone::Offset(0), Zone::Named);
                let zone = zone.as_deref().map_or(Zone::Naive, named);
                let (ticks, per_second) = (timestamp_ticks(array, *unit), ticks_per_second(*unit));
                Self::valid(array, move |row| {
                    Scalar::Timestamp(Moment::from_ticks(ticks[row], per_second, zone))
                })
            }
            Duration(TimeUnit::Second) => Self::integers::<DurationSecondType>(array),
            Duration(TimeUnit::Millisecond) => Self::integers::<DurationMillisecondType>(array),
            Duration(TimeUnit::Microsecond) => Self::integers::<DurationMicrosecondType>(array),
            Duration(TimeUnit::Nanosecond) => Self::integers::<DurationNanosecondType>(array),
            Utf8 => Self::of(array.as_string::<i32>(), Scalar::Text),
            LargeUtf8 => Self::of(array.as_string::<i64>(), Scalar::Text),
            Utf8View => Self::of(array.as_string_view(), Scalar::Text),
            Binary => Self::of(array.as_binary::<i32>(), Scalar::Bytes),
            LargeBinary => Self::of(array.as_binary::<i64>(), Scalar::Bytes),
            BinaryView => Self::of(array.as_binary_view(), Scalar::Bytes),
            FixedSizeBinary(_) => Self::of(array.as_fixed_size_binary(), Scalar::Bytes),
            Dictionary(..) => {
                let dictionary = array.as_any_dictionary();
                if dictionary.values().is_empty() {
                    return Self(Box::new(|_| Scalar::Null));
                }
                let (values, keys) = (Self::new(dictionary.values()), dictionary.normalized_keys());
                Self::valid(array, move |row| values.get(keys[row]))
            }
            RunEndEncoded(ends, _) => match ends.data_type() {
                Int16 => Self::runs::<Int16Type>(array),
                Int32 => Self::runs::<Int32Type>(array),
                _ => Self::runs::<Int64Type>(array),
            },
            _ => Self::valid(array, |_| Scalar::Other),
        }
    }

    /// The value in `row`.
    #[inline]
    pub fn get(&self, row: usize) -> Scalar<'a> {
        (self.0)(row)
    }

    fn valid(array: &'a dyn Array, read: impl Fn(usize) -> Scalar<'a> + 'a) -> Self {
        let nulls = array.nulls();
        Self(Box::new(move |row| match nulls {
            Some(nulls) if nulls.is_null(row) => Scalar::Null,
            _ => read(row),
        }))
    }

    fn of<A: ArrayAccessor + 'a>(array: A, wrap: impl Fn(A::Item) -> Scalar<'a> + 'a) -> Self {
        Self(Box::new(
            move |row| {
                if array.is_null(row) { Scalar::Null } else { wrap(array.value(row)) }
            },
        ))
    }

    fn integers<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &'a dyn Array) -> Self {
        Self::of(array.as_primitive::<T>(), |value| Scalar::Int(value.into()))
    }

    fn decimals<T: DecimalType>(
        array: &'a dyn Array,
        scale: i8,
        widen: fn(T::Native) -> i256,
    ) -> Self {
        Self::of(array.as_primitive::<T>(), move |value| Scalar::Decimal(widen(value), scale))
    }

    fn times<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &'a dyn Array, nanos: i64) -> Self {
        Self::of(array.as_primitive::<T>(), move |time| {
            Scalar::Time(nanos.saturating_mul(time.into()))
        })
    }

    fn runs<T: RunEndIndexType>(array: &'a dyn Array) -> Self {
        let runs = array.as_run::<T>();
        let values = Self::new(runs.values());
        Self(Box::new(move |row| values.get(runs.get_physical_index(row))))
    }
}

/// The raw values of a timestamp array whose unit is `unit`.
pub fn timestamp_ticks(array: &dyn Array, unit: TimeUnit) -> &[i64] {
    match unit {
        TimeUnit::Second => array.as_primitive::<TimestampSecondType>().values(),
        TimeUnit::Millisecond => array.as_primitive::<TimestampMillisecondType>().values(),
        TimeUnit::Microsecond => array.as_primitive::<TimestampMicrosecondType>().values(),
        TimeUnit::Nanosecond => array.as_primitive::<TimestampNanosecondType>().values(),
    }
}
