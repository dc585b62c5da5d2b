//! Oracle's types, and how each is read and bound.

use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime, Timelike};
use fileset_values::{Moment, SECONDS_PER_DAY, Scalar, Spelling};
use oracledb::{
    Metadata, OracleIntervalDS, OracleIntervalYM, OracleNumber, OracleTimestamp, Row, ToDbValue,
};

use crate::database::candidates::Param;
use crate::database::column::{Kind, SourceColumn};
use crate::database::driver::Failure;
use crate::database::oracle_sql;
use crate::database::rows::{Rows, zone};
use crate::database::sql::name;

/// The `native` of a column whose values the driver cannot give us.
const UNREADABLE: &str = "unreadable";
const ZONED: &str = "timestamp with time zone";
const LOCAL: &str = "timestamp with local time zone";
/// The digits that an `i64` always holds.
const INT64_DIGITS: u8 = 18;

pub(super) fn column(described: &Metadata) -> SourceColumn {
    use oracledb::*;
    let (precision, scale) = (described.precision(), described.scale());
    // Finer times stay text, so that no digit is lost.
    let time = |zoned| if scale <= 6 { Kind::Timestamp { zoned } } else { Kind::Text };
    let (kind, native) = match described.db_type() {
        DB_TYPE_NUMBER if scale == 0 && (1..=INT64_DIGITS).contains(&precision) => {
            (Kind::Int64, "number")
        }
        DB_TYPE_NUMBER => (Kind::decimal(precision.into(), scale.into()), "number"),
        DB_TYPE_BINARY_FLOAT => (Kind::Float32, "float"),
        DB_TYPE_BINARY_DOUBLE => (Kind::Float64, "float"),
        DB_TYPE_BOOLEAN => (Kind::Bool, "boolean"),
        DB_TYPE_DATE => (Kind::Timestamp { zoned: false }, "date"),
        DB_TYPE_TIMESTAMP => (time(false), "timestamp"),
        DB_TYPE_TIMESTAMP_TZ => (time(true), ZONED),
        DB_TYPE_TIMESTAMP_LTZ => (time(true), LOCAL),
        DB_TYPE_CHAR => (Kind::PaddedText, "char"),
        DB_TYPE_NCHAR => (Kind::PaddedText, "nchar"),
        DB_TYPE_VARCHAR => (Kind::Text, "varchar2"),
        DB_TYPE_NVARCHAR => (Kind::Text, "nvarchar2"),
        DB_TYPE_RAW => (Kind::Bytes, "raw"),
        DB_TYPE_BLOB | DB_TYPE_LONG_RAW => (Kind::Bytes, "lob"),
        DB_TYPE_CLOB | DB_TYPE_NCLOB | DB_TYPE_LONG | DB_TYPE_LONG_NVARCHAR | DB_TYPE_XMLTYPE => {
            (Kind::Text, "lob")
        }
        DB_TYPE_ROWID | DB_TYPE_UROWID => (Kind::Text, "rowid"),
        DB_TYPE_INTERVAL_DS => (Kind::Text, "interval day to second"),
        DB_TYPE_INTERVAL_YM => (Kind::Text, "interval year to month"),
        DB_TYPE_JSON => (Kind::Text, "json"),
        DB_TYPE_VECTOR => (Kind::Text, "vector"),
        _ => (Kind::Text, UNREADABLE),
    };
    let is_sized = native.contains("char") || native == "raw";
    SourceColumn {
        length: Some(described.max_size() as usize).filter(|&size| is_sized && size > 0),
        key_type: native.starts_with("timestamp").then_some("timestamp"),
        ..SourceColumn::new(described.name(), kind, native)
    }
}

/// A column in the form that [`push_row`] decodes.
pub(super) fn read(column: &SourceColumn) -> Result<String, Failure> {
    let name = name(column);
    Ok(match column.native.as_str() {
        // The driver knows no named zones, nor the database's own.
        ZONED | LOCAL => format!("SYS_EXTRACT_UTC({name})"),
        // The driver would give an object's fields in any order.
        "json" => format!("JSON_SERIALIZE({name} RETURNING CLOB)"),
        "vector" => format!("FROM_VECTOR({name} RETURNING CLOB)"),
        UNREADABLE => return Err(unfit(column, "read")),
        _ => name,
    })
}

fn unfit(column: &SourceColumn, verb: &str) -> Failure {
    Failure::Lasting(format!(
        "the type of the column \"{}\" cannot be {verb}; cast it with --query",
        column.name
    ))
}

/// The parameter with this number, in the column's own type.
pub(super) fn placeholder(column: &SourceColumn, number: usize) -> Result<String, Failure> {
    Ok(match column.native.as_str() {
        ZONED => format!("FROM_TZ(CAST(:{number} AS TIMESTAMP(9)), '+00:00')"),
        // The session's zone is UTC.
        LOCAL => format!("CAST(:{number} AS TIMESTAMP(9) WITH LOCAL TIME ZONE)"),
        // The driver binds text only in the database's character set, which may lack a letter.
        "nchar" | "nvarchar2" => oracle_sql::typed(column, &format!("UNISTR(:{number})")),
        "lob" | "rowid" | "json" | "vector" | UNREADABLE => return Err(unfit(column, "searched")),
        native if native.starts_with("interval") => return Err(unfit(column, "searched")),
        _ => oracle_sql::typed(column, &format!(":{number}")),
    })
}

pub(super) fn could_hold(column: &SourceColumn, value: &Param) -> bool {
    match value {
        Param::Text(text) if column.native.starts_with("timestamp") => fine_time(text).is_some(),
        _ => oracle_sql::could_hold(column, value),
    }
}

fn fine_time(text: &str) -> Option<NaiveDateTime> {
    let moment = Spelling::default().moment(Scalar::Text(text)).ok()?;
    let time = DateTime::from_timestamp(moment.seconds, moment.nanos)?.naive_utc();
    (1..=9999).contains(&time.year()).then_some(time)
}

pub(super) fn bound(value: &Param, column: &SourceColumn) -> Result<Box<dyn ToDbValue>, Failure> {
    let time = |time: Option<NaiveDateTime>| {
        let time = time.ok_or_else(|| Failure::lasting("a time is outside the calendar"))?;
        // Oracle counts 1 BC as the year -1.
        let year = (time.year() - i32::from(time.year() <= 0)) as i16;
        let [month, day, hour, minute, second] =
            [time.month(), time.day(), time.hour(), time.minute(), time.second()]
                .map(|it| it as u8);
        let time = OracleTimestamp::new_timestamp(
            year,
            month,
            day,
            hour,
            minute,
            second,
            time.nanosecond(),
        );
        Ok::<_, Failure>(Box::new(time))
    };
    let of_micros = |micros| DateTime::from_timestamp_micros(micros).map(|it| it.naive_utc());
    Ok(match value {
        Param::Bool(flag) => Box::new(*flag),
        Param::Int(whole) => Box::new(*whole),
        Param::Decimal(digits) => Box::new(digits.parse::<OracleNumber>()?),
        // Beside a BINARY_DOUBLE, a BINARY_FLOAT column would be converted.
        Param::Float(float) if column.kind == Kind::Float32 => Box::new(*float as f32),
        Param::Float(float) => Box::new(*float),
        Param::Date(days) => time(of_micros(days * SECONDS_PER_DAY * 1_000_000))?,
        Param::Timestamp(micros) => time(of_micros(*micros))?,
        Param::Text(text) if column.native.starts_with("timestamp") => time(fine_time(text))?,
        Param::Text(text) if column.native.starts_with('n') => Box::new(for_unistr(text)),
        Param::Text(text) => Box::new(text.clone()),
        Param::Uuid(bytes) => Box::new(bytes.to_vec()),
        Param::Bytes(bytes) => Box::new(bytes.clone()),
    })
}

fn for_unistr(text: &str) -> String {
    let escape = |unit| match u8::try_from(unit) {
        Ok(plain) if plain.is_ascii() && plain != b'\\' => char::from(plain).to_string(),
        _ => format!("\\{unit:04X}"),
    };
    text.encode_utf16().map(escape).collect()
}

pub(super) fn push_row(
    rows: &mut Rows<'_>,
    row: &Row,
    columns: &[SourceColumn],
) -> Result<(), Failure> {
    for (at, column) in columns.iter().enumerate() {
        let shown: Option<String>;
        let value = match (column.native.as_str(), column.kind) {
            ("number", _) if let Some(digits) = row.get::<Option<String>>(at)? => {
                rows.push_text(at, &digits)?;
                continue;
            }
            (native @ ("date" | "timestamp" | ZONED | LOCAL), _) => {
                let read = |time: OracleTimestamp| {
                    let moment = moment(time, [ZONED, LOCAL].contains(&native));
                    moment.map(Scalar::Timestamp).ok_or_else(|| rows.misfit(at, &time.to_string()))
                };
                row.get::<Option<_>>(at)?.map(read).transpose()?
            }
            (native @ ("interval day to second" | "interval year to month" | "rowid"), _) => {
                shown = match native {
                    "rowid" => row.get(at)?,
                    "interval day to second" => {
                        row.get::<Option<OracleIntervalDS>>(at)?.map(|it| it.to_string())
                    }
                    _ => row.get::<Option<OracleIntervalYM>>(at)?.map(|it| it.to_string()),
                };
                shown.as_deref().map(Scalar::Text)
            }
            (_, Kind::Bool) => row.get::<Option<_>>(at)?.map(Scalar::Bool),
            (_, Kind::Float32) => row.get::<Option<_>>(at)?.map(Scalar::Float32),
            (_, Kind::Float64) => row.get::<Option<_>>(at)?.map(Scalar::Float64),
            (_, Kind::Bytes) => row.get::<Option<_>>(at)?.map(Scalar::Bytes),
            _ => row.get::<Option<_>>(at)?.map(Scalar::Text),
        };
        rows.push(at, value.unwrap_or(Scalar::Null))?;
    }
    Ok(())
}

/// `None` for a day that only the Julian calendar has, such as 1500-02-29.
fn moment(time: OracleTimestamp, zoned: bool) -> Option<Moment> {
    let year = i32::from(time.year()) + i32::from(time.year() < 0);
    let date = NaiveDate::from_ymd_opt(year, time.month().into(), time.day().into())?;
    let clock = date.and_hms_opt(time.hour().into(), time.minute().into(), time.second().into())?;
    Some(Moment {
        seconds: clock.and_utc().timestamp(),
        nanos: time.nanoseconds(),
        zone: zone(zoned),
    })
}
