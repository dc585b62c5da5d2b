//! Ordered values as 128-bit points, for ranges and as-of lookups. formats/keys.md specifies them.

mod numbers;
mod quick;
mod suggest;
mod tolerance;

use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use fileset_values::{
    BadValue, Cells, Misread, Scalar, SpecError, Spelling, Zone, parse_plain_date,
    parse_plain_integer, parse_plain_ipv4, parse_plain_timestamp, printable, read_uuid,
};

use self::numbers::{
    date_point, decimal_point, fixed_point, integer_point, is_sum_negative, linear_point,
};
pub(crate) use self::quick::read_texts;
pub use self::suggest::bound_types;
pub use self::tolerance::Tolerance;
use crate::network::ip_point;
use crate::part::write_part;
use crate::{Direction, KeyPart, KeyState, KeyType, Value};

/// A number whose order is the order of the value that it stands for.
pub type Point = u128;

/// The points from `first` to `last`, both included.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    /// The lowest point.
    pub first: Point,
    /// The highest point.
    pub last: Point,
}

const TEXT_BYTES: usize = 15;

/// A value's point, and whether the point stands for that value alone.
type Placed = (Point, bool);

/// Turns bounds and probed values into points.
#[derive(Debug, Clone)]
pub struct PointEncoder {
    part: KeyPart,
    spelling: Spelling,
}

impl PointEncoder {
    /// `part` describes the column of the bounds.
    pub fn new(part: &KeyPart, spelling: &Spelling) -> Result<Self, SpecError> {
        let advice = match part.key_type {
            KeyType::Cidr => "for addresses, give the type ip",
            KeyType::Bool | KeyType::Bytes | KeyType::Prefix => {
                "the types that can are int, decimal, date, time, timestamp, ip, text and uuid"
            }
            _ => return Ok(Self { part: part.clone(), spelling: spelling.clone() }),
        };
        let part = printable(&part.to_string());
        Err(SpecError(format!("{part} cannot bound a range or an as-of lookup; {advice}")))
    }

    /// Refuses a column type that could never be compared with the bounds.
    pub fn check(&self, data_type: &DataType) -> Result<(), SpecError> {
        self.part.check(data_type)?;
        // As text, 9 would fall after 10.
        if self.part.key_type == KeyType::Text && fileset_values::value_type(data_type).is_numeric()
        {
            return Err(SpecError(format!(
                "numbers cannot be ordered among the text of {}; build with the type int or decimal",
                printable(&self.part.to_string())
            )));
        }
        Ok(())
    }

    /// Replaces `points` with stored bounds: `None` for null or blank.
    pub fn bounds(
        &self,
        column: &ArrayRef,
        points: &mut Vec<Option<Point>>,
    ) -> Result<(), BadValue> {
        let mut first_fault = None;
        self.place_all(column, points, |row, value, placed| match placed {
            Ok((point, true)) => Some(point),
            placed => {
                let misread = || placed.err().unwrap_or_else(|| self.inexact_bound(value));
                first_fault.get_or_insert_with(|| misread().at(row, value));
                None
            }
        });
        first_fault.map_or(Ok(()), Err)
    }

    /// Replaces `points` with probed values, and `faults` with those that are unreadable.
    /// A null, blank or unreadable value has no point.
    pub fn probes(
        &self,
        column: &ArrayRef,
        points: &mut Vec<Option<Point>>,
        faults: &mut Vec<BadValue>,
    ) {
        faults.clear();
        if let (KeyType::Date, DataType::Timestamp(unit, zone)) =
            (self.part.key_type, column.data_type())
            && self.spelling.has_no_offset(zone.as_deref())
        {
            points.clear();
            return quick::dates(column, *unit, points);
        }
        self.place_all(column, points, |row, value, placed| {
            placed.map(|(point, _)| point).map_err(|it| faults.push(it.at(row, value))).ok()
        });
    }

    /// One probed value.
    #[inline]
    pub fn probe_one(&self, value: Value<'_>) -> Result<Option<Point>, BadValue> {
        if let (KeyType::Int, Value::Int(whole)) = (self.part.key_type, value)
            && let Ok(whole) = whole.try_into()
        {
            return Ok(Some(integer_point(whole)));
        }
        let value = value.into();
        let placed = self.place(value, &mut Vec::new()).map_err(|misread| misread.at(0, value))?;
        Ok(placed.map(|(point, _)| point))
    }

    /// Reads `--tolerance`: a span such as `3d` or `90m` for times, and a number for numbers.
    pub fn tolerance(&self, span: &str) -> Result<Tolerance, SpecError> {
        let zone = if self.part.zoned { self.spelling.calendar_zone() } else { Zone::Naive };
        Tolerance::parse(span, self.part.key_type, zone)
    }

    /// Refuses a direction that the type of the bounds cannot go in.
    pub fn check_direction(&self, direction: Direction) -> Result<(), SpecError> {
        match (direction, self.part.key_type) {
            (Direction::Nearest, key_type @ (KeyType::Text | KeyType::Uuid | KeyType::Ip)) => {
                Err(SpecError(format!(
                    "--direction nearest needs numbers or times, and not the type {key_type}"
                )))
            }
            _ => Ok(()),
        }
    }

    /// Whether a point between two bounds is no further from the earlier than from the later.
    #[inline]
    pub fn is_earlier_as_near(&self, earlier: Point, at: Point, later: Point) -> bool {
        match self.part.key_type {
            KeyType::Decimal => !is_sum_negative([(1, earlier), (-2, at), (1, later)]),
            _ => at.abs_diff(earlier) <= at.abs_diff(later),
        }
    }

    /// Replaces `points`. `settle` sees each value that no quick path takes, unless it is null.
    fn place_all(
        &self,
        column: &dyn Array,
        points: &mut Vec<Option<Point>>,
        mut settle: impl FnMut(usize, Scalar<'_>, Result<Placed, Misread>) -> Option<Point>,
    ) {
        points.clear();
        if quick::scale(&self.part, column, points) {
            return;
        }
        let (cells, mut scratch) = (Cells::new(column), Vec::new());
        let general = &mut |row| {
            let value = cells.get(row);
            settle(row, value, self.place(value, &mut scratch).transpose()?)
        };
        match (self.part.key_type, self.spelling.has_date_format()) {
            (KeyType::Int, _) => {
                let plain = |text: &[u8]| parse_plain_integer(text).map(integer_point);
                read_texts(column, points, plain, general);
            }
            (KeyType::Ip, _) => {
                read_texts(column, points, |it| parse_plain_ipv4(it).map(Point::from), general);
            }
            (KeyType::Date, false) => {
                read_texts(column, points, |it| parse_plain_date(it).map(date_point), general);
            }
            (KeyType::Timestamp, false) => {
                let plain = |text: &[u8]| {
                    let moment = parse_plain_timestamp(text)?;
                    (moment.is_zoned() == self.part.zoned)
                        .then(|| linear_point(moment.total_nanos()))
                };
                read_texts(column, points, plain, general);
            }
            _ => points.extend((0..column.len()).map(general)),
        }
    }

    fn place(&self, value: Scalar<'_>, scratch: &mut Vec<u8>) -> Result<Option<Placed>, Misread> {
        let spelling = &self.spelling;
        Ok(Some(match (self.part.key_type, value.present()) {
            (KeyType::Uuid, _) => {
                return Ok(read_uuid(value)?.map(|it| (Point::from_be_bytes(it), true)));
            }
            (KeyType::Text, _) => {
                scratch.clear();
                let state = write_part(&self.part, value, spelling, scratch)?;
                return Ok((state == KeyState::Key).then(|| text_point(scratch)));
            }
            (_, None) => return Ok(None),
            (KeyType::Int, Some(value)) => match spelling.integer(value) {
                Ok(Some(whole)) if let Ok(whole) = i64::try_from(whole) => {
                    (integer_point(whole), true)
                }
                _ => fixed_point(&spelling.number(value)?),
            },
            (KeyType::Decimal, Some(value)) => decimal_point(&spelling.number(value)?),
            (KeyType::Date, Some(value)) => {
                let (days, has_time) = spelling.date(value)?;
                (date_point(days), !has_time)
            }
            (KeyType::Ip, Some(value)) => (ip_point(value)?, true),
            (KeyType::Time, Some(value)) => (linear_point(spelling.time(value)?.into()), true),
            (_, Some(value)) => {
                (linear_point(spelling.timestamp(value, self.part.zoned)?.total_nanos()), true)
            }
        }))
    }

    fn inexact_bound(&self, value: Scalar<'_>) -> Misread {
        Misread::unfit(match self.part.key_type {
            KeyType::Int => "is not an integer of at most 28 digits; use the type decimal",
            KeyType::Decimal => "has more than the 34 significant digits that a bound can hold",
            KeyType::Date => "has a time of day; use the type timestamp",
            _ if ip_point(value).is_ok() => "is an address; use the type ip",
            _ => "is longer than the 15 bytes that a text bound can hold",
        })
    }
}

fn text_point(text: &[u8]) -> Placed {
    let kept = text.len().min(TEXT_BYTES);
    let mut bytes = [0; 16];
    bytes[..kept].copy_from_slice(&text[..kept]);
    bytes[TEXT_BYTES] = text.len().min(TEXT_BYTES + 1) as u8;
    (Point::from_be_bytes(bytes), text.len() == kept)
}
