//! Arrow's arrays to and from those of `Column.java`.
//!
//! A column crosses as its size and its nulls, then its longs or its offsets, then its bytes or its
//! children. All values of a fixed width are longs there, which keeps the engines' code short.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer, ScalarBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field, SchemaRef};
use fileset::{Error, ErrorKind, Result};
use fileset_common::quoted;
use fileset_foreign::display_cell;
use fileset_values::{Converter, Spelling, batch_of, cast_strictly};

use crate::parcel::{Item, Parcel};
use crate::types::{LONG_DIGITS, Type};

fn misfit(field: &Field, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::BadValue, format!("column {}: {cause}", quoted(field.name())))
}

pub(crate) fn take_batch(parcel: &mut Parcel, schema: &SchemaRef) -> Result<RecordBatch> {
    let rows = parcel.count();
    let columns = schema.fields().iter().map(|field| take_column(parcel, field).map(make_array));
    Ok(batch_of(schema.clone(), columns.collect::<Result<_>>()?, rows)?)
}

fn narrowed<T: ArrowNativeType + TryFrom<i64>>(longs: &[i64], field: &Field) -> Result<Buffer> {
    let unfit = |long| misfit(field, format!("{long} does not fit the type {}", field.data_type()));
    let narrow = longs.iter().map(|&long| T::try_from(long).map_err(|_| unfit(long)));
    Ok(Buffer::from_vec(narrow.collect::<Result<Vec<T>>>()?))
}

fn values_of(longs: ScalarBuffer<i64>, field: &Field) -> Result<Buffer> {
    Ok(match field.data_type() {
        DataType::Boolean => {
            longs.iter().map(|&it| it != 0).collect::<BooleanBuffer>().into_inner()
        }
        DataType::Float32 => longs.iter().map(|&bits| f64::from_bits(bits as u64) as f32).collect(),
        DataType::Decimal128(..=LONG_DIGITS, _) => longs.iter().map(|&it| i128::from(it)).collect(),
        DataType::Decimal128(..) => {
            longs.chunks(2).map(|it| i128::from(it[1]) << 64 | i128::from(it[0] as u64)).collect()
        }
        other => match other.primitive_width() {
            Some(1) => narrowed::<i8>(&longs, field)?,
            Some(2) => narrowed::<i16>(&longs, field)?,
            Some(4) => narrowed::<i32>(&longs, field)?,
            _ => longs.into_inner(),
        },
    })
}

pub(crate) fn take_column(parcel: &mut Parcel, field: &Field) -> Result<ArrayData> {
    use DataType::*;
    let (size, nulls) = (parcel.count(), parcel.flags());
    let nulls = nulls.map(|nulls| nulls.iter().map(|&is_null| !is_null).collect::<NullBuffer>());
    let data = ArrayData::builder(field.data_type().clone()).len(size);
    let children = |parcel: &mut Parcel, fields: &[Arc<Field>]| {
        let children = fields.iter().map(|child| take_column(parcel, child));
        children.collect::<Result<Vec<_>>>().map_err(|error| error.within(quoted(field.name())))
    };
    let data = match field.data_type() {
        Null => return Ok(ArrayData::new_null(&Null, size)),
        Utf8 | Binary => data.add_buffer(parcel.ints().into_inner()).add_buffer(parcel.bytes()),
        List(item) => {
            let data = data.add_buffer(parcel.ints().into_inner());
            data.child_data(children(parcel, std::slice::from_ref(item))?)
        }
        Map(entry, _) if let Struct(pair) = entry.data_type() => {
            let (data, pair) =
                (data.add_buffer(parcel.ints().into_inner()), children(parcel, pair)?);
            let entries = ArrayData::builder(entry.data_type().clone()).len(pair[0].len());
            data.add_child_data(entries.child_data(pair).build().map_err(|it| misfit(field, it))?)
        }
        Struct(fields) => data.child_data(children(parcel, fields)?),
        _ => data.add_buffer(values_of(parcel.longs(), field)?),
    };
    // This checks the offsets, and that text is UTF-8.
    let data = data.nulls(nulls).build().map_err(|error| misfit(field, error))?;
    if let Decimal128(precision, _) = field.data_type() {
        let decimals = make_array(data.clone());
        let fit = decimals.as_primitive::<Decimal128Type>().validate_decimal_precision(*precision);
        fit.map_err(|error| misfit(field, error))?;
    }
    Ok(data)
}

fn cast(field: &Field, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    cast_strictly(array, to).map_err(|error| misfit(field, error))
}

/// The values in a plain type, to which they lose nothing.
pub(crate) fn converted(field: &Field, array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if array.data_type() == to {
        return Ok(array.clone());
    }
    if *to == DataType::Utf8 && !fileset_values::value_type(array.data_type()).is_string() {
        let nulls = array.logical_nulls();
        let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let text = |row| is_valid(row).then(|| display_cell(field, array, row));
        return Ok(Arc::new((0..array.len()).map(text).collect::<StringArray>()));
    }
    let nearest = cast(field, array, &Type::of(field).to_arrow());
    let converter = Converter::to_type(to, &Spelling::default());
    converter.convert(&nearest?).map_err(|error| misfit(field, error))
}

/// Of an array in a plain type of fixed width.
pub(crate) fn longs_of(array: &dyn Array) -> ScalarBuffer<i64> {
    fn widened<T: ArrowNativeType + Into<i64>>(data: &ArrayData) -> ScalarBuffer<i64> {
        data.buffer::<T>(0)[..data.len()].iter().map(|&value| value.into()).collect()
    }
    let decimals = || array.as_primitive::<Decimal128Type>().values().iter();
    match array.data_type() {
        DataType::Boolean => array.as_boolean().values().iter().map(i64::from).collect(),
        DataType::Float32 => {
            let floats = array.as_primitive::<Float32Type>().values().iter();
            floats.map(|&float| f64::from(float).to_bits() as i64).collect()
        }
        DataType::Float64 => array.as_primitive::<Float64Type>().values().inner().clone().into(),
        DataType::Decimal128(..=LONG_DIGITS, _) => decimals().map(|&it| it as i64).collect(),
        DataType::Decimal128(..) => {
            decimals().flat_map(|&it| [it as i64, (it >> 64) as i64]).collect()
        }
        other => {
            let data = array.to_data();
            match other.primitive_width() {
                Some(1) => widened::<i8>(&data),
                Some(2) => widened::<i16>(&data),
                Some(4) => widened::<i32>(&data),
                _ => ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len()),
            }
        }
    }
}

pub(crate) fn put_column(
    parcel: &mut Parcel,
    field: &Field,
    array: &ArrayRef,
    wanted: &Type,
) -> Result<()> {
    use DataType::*;
    let nulls = array.logical_nulls().filter(|nulls| nulls.null_count() > 0);
    parcel.put_count(array.len());
    parcel.put(nulls.map_or(Item::Null, |it| Item::Flags(it.iter().map(|valid| !valid).collect())));
    let stored = fileset_values::value_type(field.data_type());
    match (wanted, stored) {
        (Type::Plain(Null), Null) => {}
        (Type::Plain(Utf8 | Binary) | Type::Other, _) => {
            let data = converted(field, array, &wanted.to_arrow())?.to_data();
            let offsets =
                ScalarBuffer::new(data.buffers()[0].clone(), data.offset(), data.len() + 1);
            let bytes = data.buffers()[1].slice_with_length(0, offsets[data.len()] as usize);
            parcel.put(Item::Ints(offsets));
            parcel.put(Item::Bytes(bytes));
        }
        (Type::Plain(to), _) => parcel.put(Item::Longs(longs_of(&converted(field, array, to)?))),
        (
            Type::List(of),
            List(item)
            | LargeList(item)
            | FixedSizeList(item, _)
            | ListView(item)
            | LargeListView(item),
        ) => {
            let lists = cast(field, array, &List(item.clone()))?;
            parcel.put(Item::Ints(lists.as_list::<i32>().offsets().inner().clone()));
            put_column(parcel, item, lists.as_list::<i32>().values(), of)?;
        }
        (Type::Map(of), Map(..)) => {
            let maps = cast(field, array, stored)?;
            parcel.put(Item::Ints(maps.as_map().offsets().inner().clone()));
            let entries = maps.as_map().entries();
            for ((field, array), of) in entries.fields().iter().zip(entries.columns()).zip(&**of) {
                put_column(parcel, field, array, of)?;
            }
        }
        (Type::Struct(of), Struct(fields)) if of.len() == fields.len() => {
            let structs = cast(field, array, stored)?;
            for ((field, array), of) in fields.iter().zip(structs.as_struct().columns()).zip(of) {
                put_column(parcel, field, array, &of.1)?;
            }
        }
        _ => {
            return Err(misfit(field, format!("{stored} cannot be read as {}", wanted.to_arrow())));
        }
    }
    Ok(())
}
