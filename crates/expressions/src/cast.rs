//! `cast`. Text is read by the project's own rules, and never rounded.

use std::fmt::Write;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Float64Type};
use arrow_array::{Array, ArrayRef, new_empty_array, new_null_array};
use arrow_schema::{ArrowError, DataType, TimeUnit};
use fileset_values::{
    BadValue, Cells, Converter, Kind, Misread, Scalar, SpecError, display_uuid, display_value,
    printable, value_type,
};

use crate::expression::{Arguments, Expression};
use crate::functions::{Bound, Context};
use crate::{text, time};

const UUID: DataType = DataType::FixedSizeBinary(16);

/// The type that SQL calls `name`.
pub(crate) fn type_named(name: &str) -> Result<DataType, SpecError> {
    let name = name.to_lowercase();
    let (word, sizes) = name.strip_suffix(')').and_then(|it| it.split_once('(')).unzip();
    let decimal = |sizes: &str| {
        let (precision, scale) = sizes.split_once(',').unwrap_or((sizes, "0"));
        let (precision, scale): (u8, u8) = (precision.parse().ok()?, scale.trim().parse().ok()?);
        ((1..=38).contains(&precision) && scale <= precision)
            .then_some(DataType::Decimal128(precision, scale as i8))
    };
    Ok(match (word.unwrap_or(&name), sizes) {
        ("text" | "varchar" | "string" | "char", _) => DataType::Utf8,
        ("tinyint", None) => DataType::Int8,
        ("smallint" | "int2", None) => DataType::Int16,
        ("int" | "integer" | "int4", None) => DataType::Int32,
        ("bigint" | "int8" | "int64" | "long", None) => DataType::Int64,
        ("ubigint", None) => DataType::UInt64,
        ("float" | "real" | "float4", None) => DataType::Float32,
        ("double" | "double precision" | "float8", None) => DataType::Float64,
        ("decimal" | "numeric", _) if let Some(it) = decimal(sizes.unwrap_or("18,3")) => it,
        ("bool" | "boolean", None) => DataType::Boolean,
        ("date", None) => DataType::Date32,
        ("time", None) => DataType::Time64(TimeUnit::Microsecond),
        ("timestamp" | "datetime" | "timestamp without time zone", None) => time::NAIVE,
        ("timestamptz" | "timestamp with time zone", None) => time::zoned(None),
        ("uuid", None) => UUID,
        _ => {
            return Err(SpecError(format!(
                "there is no cast to \"{}\"; the types are text, tinyint, smallint, int, bigint, \
                 ubigint, float, double, decimal(P,S), boolean, date, time, timestamp, timestamptz \
                 and uuid",
                printable(&name)
            )));
        }
    })
}

/// A type, for a message.
pub(crate) fn describe(data_type: &DataType) -> String {
    match Kind::of(data_type) {
        Kind::Text => "text".into(),
        _ => printable(&value_type(data_type).to_string()),
    }
}

pub(crate) fn cast(value: Expression, target: &DataType, context: &Context) -> Bound {
    use Kind::*;
    if value.data_type() == target {
        return Ok(value);
    }
    if value.is_null() {
        return Ok(Expression::constant(new_null_array(target, 1)));
    }
    let (source, spelling) = (value_type(value.data_type()).clone(), &context.spelling);
    let call = |value, kernel: fn(&mut Arguments, &DataType) -> Result<ArrayRef, ArrowError>| {
        let own = target.clone();
        Expression::strict(vec![value], target.clone(), move |arguments| kernel(arguments, &own))
    };
    match (Kind::of(&source), Kind::of(target)) {
        _ if source == *target => call(value, by_arrow),
        (Text | Bool | Int | Decimal, Text) => call(value, by_arrow),
        (Float | Date | Time | Timestamp, Text) => to_text(value, context),
        (Bytes, Text) if source == UUID => to_text(value, context),
        (Text | Date | Timestamp, Date | Timestamp) | (Timestamp, Time) => {
            time::cast(value, target, spelling)
        }
        (Text, Bool | Int | Float | Decimal | Time | Bytes) | (Time, Time) => {
            let converter = Converter::to_type(target, spelling);
            Expression::strict(vec![value], target.clone(), move |arguments| {
                convert(&converter, &arguments.arrays[0], &mut arguments.faults)
            })
        }
        (Float, Int) => call(cast(value, &DataType::Float64, context)?, |arguments, target| {
            let floats = arguments.arrays[0].as_primitive::<Float64Type>();
            arguments.arrays[0] = Arc::new(floats.unary::<_, Float64Type>(f64::round_ties_even));
            by_arrow(arguments, target)
        }),
        // Arrow would make an infinity of a value that is too large.
        (_, Float)
            if *target == DataType::Float32
                && matches!(source, DataType::Float64 | DataType::Decimal256(..)) =>
        {
            call(cast(value, &DataType::Float64, context)?, |arguments, _| {
                let narrow =
                    |wide: f64| Some(wide as f32).filter(|it| it.is_finite() == wide.is_finite());
                let floats = arguments.arrays[0].as_primitive::<Float64Type>();
                let values = Arc::new(floats.unary_opt::<_, Float32Type>(narrow));
                Ok(with_misfits(arguments, values))
            })
        }
        // Arrow rounds between decimals, but would cut an integer's fraction off.
        (Decimal, Int) => call(cast(value, &DataType::Decimal128(38, 0), context)?, by_arrow),
        (Bool | Decimal, Bool | Decimal)
            if (source == DataType::Boolean) != (*target == DataType::Boolean) =>
        {
            cast(cast(value, &DataType::Float64, context)?, target, context)
        }
        (Bool | Int | Float | Decimal, Bool | Int | Float | Decimal) => call(value, by_arrow),
        _ => {
            Err(SpecError(format!("{} cannot be cast to {}", describe(&source), describe(target))))
        }
    }
}

fn by_arrow(arguments: &mut Arguments, target: &DataType) -> Result<ArrayRef, ArrowError> {
    let values = arrow_cast::cast(&arguments.arrays[0], target)?;
    Ok(with_misfits(arguments, values))
}

/// Adds a fault for each value that did not fit, and so has become null.
fn with_misfits(arguments: &mut Arguments, values: ArrayRef) -> ArrayRef {
    let source = &arguments.arrays[0];
    if values.null_count() > source.logical_null_count() {
        let before = source.logical_nulls();
        let is_lost = |row: &usize| {
            values.is_null(*row) && before.as_ref().is_none_or(|it| it.is_valid(*row))
        };
        let misfit = Misread::Unfit(format!("does not fit the type {}", values.data_type()));
        let lost = (0..values.len()).filter(is_lost);
        arguments.faults.extend(lost.map(|row| misfit.clone().at(row, display_value(source, row))));
    }
    values
}

/// A converter stops at its first fault, so this goes on after each.
fn convert(
    converter: &Converter,
    source: &ArrayRef,
    faults: &mut Vec<BadValue>,
) -> Result<ArrayRef, ArrowError> {
    /// Starting again costs as much as the rows that are offered.
    const ROWS_AFTER_FAULT: usize = 256;
    let mut pieces = vec![new_empty_array(converter.data_type())];
    let (mut start, mut rows) = (0, source.len());
    while start < source.len() {
        match converter.convert(&source.slice(start, rows)) {
            Ok(whole) if rows == source.len() => return Ok(whole),
            Err(fault) if fault.row > 0 => {
                rows = fault.row;
                continue;
            }
            Err(fault) => {
                faults.push(BadValue { row: start, ..fault });
                pieces.push(new_null_array(converter.data_type(), 1));
            }
            Ok(piece) => pieces.push(piece),
        }
        start += pieces[pieces.len() - 1].len();
        rows = ROWS_AFTER_FAULT.min(source.len() - start);
    }
    arrow_select::concat::concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<_>>())
}

fn to_text(value: Expression, context: &Context) -> Bound {
    let spelling = context.spelling.clone();
    Expression::strict(vec![value], DataType::Utf8, move |arguments| {
        let (source, mut written) = (arguments.arrays[0].clone(), String::new());
        let cells = Cells::new(&source);
        text::build(arguments, |row, out| {
            written.clear();
            let _ = match cells.get(row) {
                Scalar::Timestamp(moment) => time::write_timestamp(moment, &spelling, &mut written),
                time @ Scalar::Time(_) => time::write_shortest(time, &mut written),
                float @ (Scalar::Float32(_) | Scalar::Float64(_)) => {
                    write_float(float, &mut written)
                }
                Scalar::Bytes(bytes) if let Ok(uuid) = bytes.try_into() => {
                    write!(written, "{}", display_uuid(uuid))
                }
                other => write!(written, "{other}"),
            };
            out.extend_from_slice(written.as_bytes());
            Ok(())
        })
    })
}

/// The fewest digits that read back the same. An exponent has a sign and at least two digits.
fn write_float(float: Scalar<'_>, out: &mut String) -> std::fmt::Result {
    let written = match float {
        // Of two spellings that are equally near, Rust's own takes the greater, and DuckDB the even.
        Scalar::Float64(value) if value.is_finite() && value.abs() >= 1e-4 => {
            ryu::Buffer::new().format_finite(value).to_owned()
        }
        _ => float.to_string().to_lowercase(),
    };
    match written.split_once('e').and_then(|(digits, it)| Some((digits, it.parse::<i32>().ok()?))) {
        Some((digits, exponent)) => write!(out, "{digits}e{exponent:+03}"),
        None => out.write_str(&written),
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::{DictionaryArray, Float64Array, Int32Array, RunArray};
    use fileset_values::Spelling;

    use super::*;

    /// The values as text, and the rows that have faults.
    fn cast_to(target: &DataType, column: ArrayRef) -> (Vec<Option<String>>, Vec<usize>) {
        let (rows, value) = (column.len(), Expression::column(0, column.data_type().clone()));
        let cast = cast(value, target, &Context::new(&Spelling::default())).unwrap();
        let computed = cast.compute(&[column.into()], rows).unwrap();
        let shown =
            |row| computed.values.is_valid(row).then(|| display_value(&computed.values, row));
        ((0..rows).map(shown).collect(), computed.faults.iter().map(|fault| fault.row).collect())
    }

    #[test]
    fn a_null_behind_an_encoding_stays_null_as_text() {
        let floats = Float64Array::from(vec![Some(1.5), None]);
        let runs = RunArray::try_new(&Int32Array::from(vec![1, 2]), &floats).unwrap();
        let dictionary = DictionaryArray::new(Int32Array::from(vec![0, 1]), Arc::new(floats));
        for column in [Arc::new(runs) as ArrayRef, Arc::new(dictionary)] {
            assert_eq!(cast_to(&DataType::Utf8, column), (vec![Some("1.5".into()), None], vec![]));
        }
    }

    #[test]
    fn a_double_that_no_float_holds_is_a_fault_and_not_an_infinity() {
        let column = Arc::new(Float64Array::from(vec![1.5, -1e300, f64::INFINITY]));
        let values = vec![Some("1.5".into()), None, Some("inf".into())];
        assert_eq!(cast_to(&DataType::Float32, column), (values, vec![1]));
    }
}
