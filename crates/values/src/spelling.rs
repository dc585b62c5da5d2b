//! Reads a value as a wanted type, by the user's settings.

use std::sync::Arc;

use arrow_array::Array;
use arrow_array::timezone::Tz;
use arrow_buffer::i256;
use arrow_schema::DataType;
use chrono::format::{Item, StrftimeItems};

use crate::date_text::parse_moment;
use crate::time_text::END_OF_DAY;
use crate::{
    Cells, INFINITE_DAYS, Misread, Moment, Number, SECONDS_PER_DAY, Scalar, SpecError, Zone,
    parse_number, parse_plain_date, parse_plain_integer, parse_plain_timestamp, parse_time_of_day,
    printable, value_type,
};

/// How text spells typed values: `--date-format`, `--timezone` and `--decimal-mark`.
///
/// Its readers take a value that [`Scalar::present`] returned.
#[derive(Debug, Clone, Default)]
pub struct Spelling {
    date_format: Option<Arc<[Item<'static>]>>,
    timezone: Option<(Tz, Arc<str>)>,
    decimal_mark: Option<char>,
    /// Whether the text may have decimal points, whatever the mark.
    may_have_points: bool,
}

impl Spelling {
    /// Checks the three settings.
    pub fn new(
        date_format: Option<&str>,
        timezone: Option<&str>,
        decimal_mark: Option<char>,
    ) -> Result<Self, SpecError> {
        if !matches!(decimal_mark, None | Some('.' | ',')) {
            return Err(SpecError("--decimal-mark must be '.' or ','".into()));
        }
        let date_format = date_format.map(parse_date_format).transpose()?;
        let timezone = timezone.map(parse_timezone).transpose()?;
        Ok(Self { date_format, timezone, decimal_mark, may_have_points: false })
    }

    /// These settings, for a table that may be our own output and so have decimal points.
    #[must_use]
    pub fn doubting_points(self) -> Self {
        Self { may_have_points: true, ..self }
    }

    /// These settings for text that a program wrote: ISO dates, and a point as the decimal mark.
    pub fn timezone_only(&self) -> Self {
        Self { timezone: self.timezone.clone(), ..Self::default() }
    }

    /// Whether `--date-format` was given.
    pub fn has_date_format(&self) -> bool {
        self.date_format.is_some()
    }

    /// The name given to `--timezone`.
    pub fn timezone(&self) -> Option<&str> {
        self.timezone.as_ref().map(|(_, name)| &**name)
    }

    /// The zone on whose calendar zoned timestamps lie: that of `--timezone`, or else UTC.
    pub fn calendar_zone(&self) -> Zone {
        self.timezone.as_ref().map_or(Zone::Offset(0), |(zone, _)| Zone::Named(*zone))
    }

    /// The zone whose clock a value is read on: that of `--timezone` if the value is zoned, or else its own.
    #[inline]
    pub fn zone_of(&self, moment: &Moment) -> Zone {
        match &self.timezone {
            Some((zone, _)) if moment.is_zoned() => Zone::Named(*zone),
            _ => moment.zone,
        }
    }

    /// Whether timestamps in Arrow's `zone` are read on a clock with no offset from their counts.
    pub fn has_no_offset(&self, zone: Option<&str>) -> bool {
        zone.is_none_or(|own| {
            matches!(self.timezone().unwrap_or(own), "UTC" | "+00:00" | "Etc/UTC")
        })
    }

    /// Reads an exact number.
    pub fn number(&self, value: Scalar<'_>) -> Result<Number, Misread> {
        match value {
            Scalar::Text(text) => parse_number(text, self.decimal_mark),
            Scalar::Int(value) => Number::from_scaled(i256::from_i128(value), 0),
            Scalar::Bool(value) => self.number(Scalar::Int(value.into())),
            Scalar::Float32(value) => Number::from_float(value),
            Scalar::Float64(value) => Number::from_float(value),
            Scalar::Decimal(unscaled, scale) => Number::from_scaled(unscaled, scale),
            _ => Err(Misread::Not("a number")),
        }
    }

    /// Reads a number for a column of floats or decimals, which we write with a point.
    pub(crate) fn fraction(&self, value: Scalar<'_>) -> Result<Number, Misread> {
        let number = self.number(value)?;
        match value {
            Scalar::Text(text)
                if self.may_have_points
                    && !text.contains(',')
                    && parse_number(text, Some('.')).is_ok_and(|other| other != number) =>
            {
                Err(Misread::Unfit(format!(
                    "could be {text} or, by the build's decimal comma, {}; set --decimal-mark",
                    text.replace('.', "")
                )))
            }
            _ => Ok(number),
        }
    }

    /// Reads an integer. `None` is a number that equals no 128-bit integer, such as 9.5.
    #[inline]
    pub fn integer(&self, value: Scalar<'_>) -> Result<Option<i128>, Misread> {
        match value {
            Scalar::Int(value) => Ok(Some(value)),
            Scalar::Text(text) if let Some(value) = parse_plain_integer(text.as_bytes()) => {
                Ok(Some(value.into()))
            }
            // The bound keeps to floats that convert exactly.
            Scalar::Float64(value) if value.abs() < i64::MAX as f64 => {
                Ok(Some(value as i64).filter(|&whole| whole as f64 == value).map(i128::from))
            }
            _ => match self.number(value).map_err(|misread| misread.wanting("an integer"))? {
                number if number.is_finite() => Ok(number.to_integer()),
                _ => Err(Misread::Not("an integer")),
            },
        }
    }

    /// Reads true or false, t or f, yes or no, y or n, on or off, in any case, and 1 or 0.
    pub fn boolean(&self, value: Scalar<'_>) -> Result<bool, Misread> {
        let text = if let Scalar::Text(text) = value { text } else { "" };
        let is_one_of = |words: [&str; 5]| words.iter().any(|it| it.eq_ignore_ascii_case(text));
        match value {
            Scalar::Bool(value) => Ok(value),
            _ if is_one_of(["true", "t", "yes", "y", "on"]) => Ok(true),
            _ if is_one_of(["false", "f", "no", "n", "off"]) => Ok(false),
            _ => match self.integer(value) {
                Ok(Some(bit @ (0 | 1))) => Ok(bit == 1),
                _ => Err(Misread::Not("true or false")),
            },
        }
    }

    /// Reads a date or timestamp as it was written. A date is its naive midnight.
    pub fn moment(&self, value: Scalar<'_>) -> Result<Moment, Misread> {
        match value {
            Scalar::Timestamp(moment) => Ok(moment),
            Scalar::Date(days) => Ok(Moment::midnight(days)),
            Scalar::Text(text) => match (&self.date_format, parse_plain_date(text.as_bytes())) {
                (None, Some(days)) => Ok(Moment::midnight(days)),
                (None, _) if let Some(moment) = parse_plain_timestamp(text.as_bytes()) => {
                    Ok(moment)
                }
                (format, _) => parse_moment(text, format.as_deref()),
            },
            Scalar::Int(digits) => self.moment(Scalar::Text(itoa::Buffer::new().format(digits))),
            _ => Err(Misread::Not("a date")),
        }
    }

    /// Reads a date as days since 1970, and says whether a time of day was cut off. A zoned
    /// timestamp has the date that it has in `--timezone`, or else in its own zone.
    pub fn date(&self, value: Scalar<'_>) -> Result<(i64, bool), Misread> {
        let moment = self.moment(value)?;
        if moment.is_infinite() {
            return Ok((moment.seconds.signum() * INFINITE_DAYS, false));
        }
        let seconds = Moment { zone: self.zone_of(&moment), ..moment }.clock_seconds()?;
        let has_time = seconds % SECONDS_PER_DAY != 0 || moment.nanos != 0;
        Ok((seconds.div_euclid(SECONDS_PER_DAY), has_time))
    }

    /// Reads a time of day, from 00:00 to 24:00, as nanoseconds since midnight.
    pub fn time(&self, value: Scalar<'_>) -> Result<i64, Misread> {
        let nanos = match value {
            Scalar::Time(nanos) => Some(nanos),
            Scalar::Text(text) => parse_time_of_day(text),
            _ => None,
        };
        let nanos = nanos.filter(|nanos| (0..=END_OF_DAY).contains(nanos));
        nanos.ok_or(Misread::Not("a time of day, such as 9:30, 21:30:15 or 9:30 PM"))
    }

    /// Reads a timestamp that is to stand beside `zoned` ones, or beside naive ones.
    pub fn timestamp(&self, value: Scalar<'_>, zoned: bool) -> Result<Moment, Misread> {
        let moment = self.moment(value)?;
        match &self.timezone {
            _ if moment.is_zoned() == zoned => Ok(moment),
            _ if moment.is_infinite() => {
                Ok(Moment { zone: if zoned { Zone::Offset(0) } else { Zone::Naive }, ..moment })
            }
            Some((zone, name)) => moment.cross(*zone, name),
            None => Err(Misread::unfit(match zoned {
                true => "has no offset, but the timestamps beside it are zoned; set --timezone",
                false => "has an offset, but the timestamps beside it have none; set --timezone",
            })),
        }
    }

    /// Whether a column that starts with `sample` is to be held as zoned timestamps: it is if
    /// `--timezone` is given, or if its type or its first finite value carries an offset.
    pub fn is_zoned(&self, sample: &dyn Array) -> bool {
        let cells = Cells::new(sample);
        let mut moments =
            (0..sample.len()).filter_map(|row| self.moment(cells.get(row).present()?).ok());
        self.timezone.is_some()
            || matches!(value_type(sample.data_type()), DataType::Timestamp(_, Some(_)))
            || moments.find(|moment| !moment.is_infinite()).is_some_and(|moment| moment.is_zoned())
    }

    /// Whether plain text such as `1.5` means what it means to Rust.
    pub(crate) fn point_is_decimal_mark(&self) -> bool {
        self.decimal_mark != Some(',')
    }
}

/// Reads a UUID: 16 bytes, or hexadecimal in any case, bare, hyphenated, in braces or as a URN.
/// `None` is null or blank.
pub fn read_uuid(value: Scalar<'_>) -> Result<Option<[u8; 16]>, Misread> {
    if let Scalar::Bytes(bytes) = value
        && let Ok(bytes) = bytes.try_into()
    {
        return Ok(Some(bytes));
    }
    let read = |value| match value {
        Scalar::Text(text) if let Ok(uuid) = uuid::Uuid::try_parse(text) => Ok(uuid.into_bytes()),
        _ => Err(Misread::Not("a UUID")),
    };
    value.present().map(read).transpose()
}

/// A UUID in its usual spelling: lower case, with hyphens.
pub fn display_uuid(bytes: [u8; 16]) -> impl std::fmt::Display {
    uuid::Uuid::from_bytes(bytes)
}

fn parse_date_format(format: &str) -> Result<Arc<[Item<'static>]>, SpecError> {
    let items = StrftimeItems::new(format).parse_to_owned().ok().filter(|_| format.contains('%'));
    let refusal = |problem| SpecError(format!("--date-format \"{}\" {problem}", printable(format)));
    let items = items.ok_or_else(|| refusal("is not a strftime pattern such as %d/%m/%Y"))?;
    // chrono skips a zone's name without reading it, and takes %f as a count of nanoseconds.
    if items.contains(&Item::Fixed(chrono::format::Fixed::TimezoneName)) {
        return Err(refusal(
            "has %Z, but a zone's abbreviation is ambiguous; use %z or --timezone",
        ));
    }
    if format.contains(".%f") {
        return parse_date_format(&format.replace(".%f", "%.f"));
    }
    if format.contains("%f") {
        return Err(refusal("has %f with no point before it; use %3f, %6f or %9f"));
    }
    Ok(items.into())
}

fn parse_timezone(name: &str) -> Result<(Tz, Arc<str>), SpecError> {
    let name = if name.eq_ignore_ascii_case("utc") || name == "Z" { "UTC" } else { name };
    let zone = name.parse().map_err(|_| {
        SpecError(format!(
            "--timezone \"{}\" is not a zone such as UTC, Europe/Paris or +05:30",
            printable(name)
        ))
    })?;
    Ok((zone, name.into()))
}
