//! `coalesce` and `nullif`, whose arguments must meet in one type.

use arrow_array::{Array, BooleanArray, Scalar};
use arrow_schema::{DataType, TimeUnit};
use fileset_values::{Kind, SpecError, value_type};

use crate::cast::{cast, describe};
use crate::expression::{Arguments, Expression};
use crate::functions::{Bound, Context};

/// A type that holds the values of both. Text is read as the other type.
fn common_type(one: &DataType, other: &DataType) -> Result<DataType, SpecError> {
    use DataType::{Decimal32, Decimal64, Decimal128, Decimal256, Timestamp};
    /// For text, whose decimal places are not known.
    const SPARE_SCALE: i8 = 18;
    let both = [value_type(one), value_type(other)];
    let kinds = both.map(Kind::of);
    let are = |wanted: &[Kind]| kinds.iter().all(|it| *it == Kind::Text || wanted.contains(it));
    let scale = |data_type: &DataType| match *data_type {
        Decimal32(_, it) | Decimal64(_, it) | Decimal128(_, it) | Decimal256(_, it) => it,
        _ if Kind::of(data_type) == Kind::Text => SPARE_SCALE,
        _ => 0,
    };
    let zone =
        both.iter().find_map(|it| if let Timestamp(_, zone) = it { zone.clone() } else { None });
    Ok(match both {
        _ if are(&[]) => DataType::Utf8,
        [DataType::Null, only] | [only, DataType::Null] => only.clone(),
        [one, other] if one == other && kinds[0] != Kind::Other => one.clone(),
        _ if are(&[Kind::Bool]) => DataType::Boolean,
        _ if are(&[Kind::Int]) => DataType::Int64,
        _ if are(&[Kind::Int, Kind::Decimal]) => Decimal128(38, scale(both[0]).max(scale(both[1]))),
        _ if are(&[Kind::Int, Kind::Decimal, Kind::Float]) => DataType::Float64,
        _ if are(&[Kind::Date]) => DataType::Date32,
        _ if are(&[Kind::Time]) => DataType::Time64(TimeUnit::Microsecond),
        _ if are(&[Kind::Date, Kind::Timestamp]) => Timestamp(TimeUnit::Microsecond, zone),
        _ => {
            let (one, other) = (describe(one), describe(other));
            return Err(SpecError(format!("{one} and {other} have no type in common; use cast")));
        }
    })
}

pub(crate) fn coalesce(arguments: Vec<Expression>, context: &Context) -> Bound {
    let mut types = arguments.iter().map(Expression::data_type);
    let common = types.try_fold(DataType::Null, |common, next| common_type(&common, next))?;
    let arguments = arguments.into_iter().map(|argument| cast(argument, &common, context));
    Expression::call(arguments.collect::<Result<_, _>>()?, common, |arguments| {
        let mut chosen = arguments.full(0)?;
        for next in &arguments.arrays[1..] {
            let Some(nulls) = chosen.nulls().filter(|it| it.null_count() > 0) else { break };
            let has_value = BooleanArray::new(nulls.inner().clone(), None);
            chosen = match next.len() == arguments.rows {
                true => arrow_select::zip::zip(&has_value, &chosen, next)?,
                false => arrow_select::zip::zip(&has_value, &chosen, &Scalar::new(next))?,
            };
        }
        // An argument that is not reached cannot fail.
        let Arguments { arrays, faults, blamed, .. } = arguments;
        let mut blamed = blamed.iter();
        faults.retain(|fault| {
            let earlier = &arrays[..blamed.next().copied().unwrap_or(0)];
            earlier.iter().all(|array| array.is_null(fault.row.min(array.len() - 1)))
        });
        Ok(chosen)
    })
}

pub(crate) fn nullif(mut arguments: Vec<Expression>, context: &Context) -> Bound {
    let (other, value) = (arguments.remove(1), arguments.remove(0));
    let common = common_type(value.data_type(), other.data_type())?;
    if value.is_null() || other.is_null() {
        return Ok(value);
    }
    let data_type = value_type(value.data_type()).clone();
    let value = cast(value, &data_type, context)?;
    let compared = cast(Expression::column(0, data_type.clone()), &common, context)?;
    Expression::call(vec![value, cast(other, &common, context)?], data_type, move |arguments| {
        let compared = compared.compute(&[arguments.full(0)?.into()], arguments.rows)?;
        arguments.faults.extend(compared.faults);
        let equal = match &arguments.arrays[1] {
            other if other.len() == arguments.rows => arrow_ord::cmp::eq(&compared.values, other)?,
            other => arrow_ord::cmp::eq(&compared.values, &Scalar::new(other))?,
        };
        arrow_select::nullif::nullif(&arguments.full(0)?, &equal)
    })
}

impl Expression {
    /// Takes `given` in the rows that lack what this is computed from: those in which all of its
    /// `inputs` are null, or some are and so is the result.
    pub fn or_given(self, given: Self, inputs: Vec<Self>, context: &Context) -> Bound {
        let data_type = self.data_type().clone();
        let arguments = [self, cast(given, &data_type, context)?].into_iter().chain(inputs);
        Self::call(arguments.collect(), data_type, |arguments| {
            let all = (0..arguments.arrays.len()).map(|at| arguments.full(at));
            let all = all.collect::<Result<Vec<_>, _>>()?;
            let nulls: Vec<_> = all.iter().map(|array| array.logical_nulls()).collect();
            let is_null = |at: usize, row| nulls[at].as_ref().is_some_and(|it| it.is_null(row));
            let is_lacking = |row| {
                let lacking = (2..all.len()).filter(|&at| is_null(at, row)).count();
                lacking > 0 && (lacking == all.len() - 2 || is_null(0, row))
            };
            let mut blamed = arguments.blamed.iter();
            arguments.faults.retain(|fault| match blamed.next() {
                Some(0) => !is_lacking(fault.row) || is_null(1, fault.row),
                blamed => blamed == Some(&1) && is_lacking(fault.row),
            });
            let is_given = |row| Some(is_lacking(row) && !is_null(1, row));
            let is_given: BooleanArray = (0..arguments.rows).map(is_given).collect();
            arrow_select::zip::zip(&is_given, &all[1], &all[0])
        })
    }
}
