//! The one way that Arrow values are written as text.

use std::fmt::Write;

use arrow_array::cast::AsArray;
use arrow_array::types::IntervalYearMonthType;
use arrow_array::{Array, IntervalYearMonthArray};
use arrow_cast::display::{
    ArrayFormatter, ArrayFormatterFactory, DisplayIndex, FormatOptions, FormatResult,
};
use arrow_schema::{ArrowError, Field};

use crate::time_text::END_OF_DAY;
use crate::{Cells, INFINITE_DAYS, Kind, Scalar};

/// Arrow's formatter settings for text output: ISO dates and times, floats in the fewest digits
/// that read back the same, binary as hexadecimal, and null as nothing.
pub(crate) const TEXT_FORMAT: FormatOptions<'static> =
    FormatOptions::new().with_formatter_factory(Some(&Exceptions));

/// Writes the values of an array as text output has them.
pub fn text_formatter(array: &dyn Array) -> Result<ArrayFormatter<'_>, ArrowError> {
    // Arrow asks the factory only about the parts of nested values.
    let own = Exceptions.create_array_formatter(array, &TEXT_FORMAT, None)?;
    own.map_or_else(|| ArrayFormatter::try_new(array, &TEXT_FORMAT), Ok)
}

/// One value of any type as text, for messages. It is not escaped.
pub fn display_value(array: &dyn Array, row: usize) -> String {
    text_formatter(array)
        .and_then(|formatter| formatter.value(row).try_to_string())
        .unwrap_or_else(|_| format!("<{}>", array.data_type()))
}

/// The values that Arrow's own formatter refuses or garbles.
#[derive(Debug)]
struct Exceptions;

impl ArrayFormatterFactory for Exceptions {
    fn create_array_formatter<'a>(
        &self,
        array: &'a dyn Array,
        options: &FormatOptions<'a>,
        _: Option<&'a Field>,
    ) -> Result<Option<ArrayFormatter<'a>>, ArrowError> {
        let usual = || ArrayFormatter::try_new(array, options);
        let display: Box<dyn DisplayIndex> = match Kind::of(array.data_type()) {
            Kind::Date | Kind::Time | Kind::Timestamp => {
                Box::new(Times { cells: Cells::new(array), usual: usual()? })
            }
            _ if let Some(months) = array.as_primitive_opt::<IntervalYearMonthType>() => {
                Box::new(Months(months))
            }
            _ => return Ok(None),
        };
        Ok(Some(ArrayFormatter::new(display, options.safe())))
    }
}

struct Times<'a> {
    cells: Cells<'a>,
    usual: ArrayFormatter<'a>,
}

impl DisplayIndex for Times<'_> {
    fn write(&self, row: usize, out: &mut dyn Write) -> FormatResult {
        let value = self.cells.get(row);
        let is_furthest = match value {
            Scalar::Date(days) => days.abs() == INFINITE_DAYS,
            Scalar::Timestamp(moment) => moment.is_infinite(),
            _ => matches!(value, Scalar::Time(END_OF_DAY)),
        };
        match is_furthest {
            true => Ok(write!(out, "{value}")?),
            false => Ok(self.usual.value(row).write(out)?),
        }
    }
}

/// Arrow writes minus one month as `-1 years 11 mons`.
struct Months<'a>(&'a IntervalYearMonthArray);

impl DisplayIndex for Months<'_> {
    fn write(&self, row: usize, out: &mut dyn Write) -> FormatResult {
        if self.0.is_valid(row) {
            let months = self.0.value(row);
            write!(out, "{} years {} mons", months / 12, months % 12)?;
        }
        Ok(())
    }
}
