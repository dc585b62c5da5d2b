//! JDBC's types. No value passes through the JVM's time zone or its Julian calendar.

use fileset_values::Scalar;

use super::host::{Bound, Described, Getter};
use crate::database::candidates::Param;
use crate::database::column::{Kind, SourceColumn};
use crate::database::driver::Failure;
use crate::database::rows::{Rows, moment};
use crate::database::standard::{Dialect, WIDE};

/// The codes of `java.sql.Types`, and those that Oracle and SQL Server add.
mod code {
    pub(super) const BOOLEANS: [i64; 2] = [-7, 16];
    pub(super) const TINYINT: i64 = -6;
    pub(super) const SMALLINT: i64 = 5;
    pub(super) const INTEGER: i64 = 4;
    pub(super) const BIGINT: i64 = -5;
    pub(super) const FLOATS: [i64; 2] = [7, 100];
    pub(super) const DOUBLES: [i64; 3] = [6, 8, 101];
    pub(super) const DECIMALS: [i64; 2] = [2, 3];
    pub(super) const DATE: i64 = 91;
    pub(super) const TIMESTAMP: i64 = 93;
    pub(super) const ZONED: [i64; 4] = [2014, -101, -102, -155];
    pub(super) const PADDED: [i64; 2] = [1, -15];
    pub(super) const NATIONAL: [i64; 3] = [-15, -9, -16];
    pub(super) const SIZED: [i64; 6] = [1, 12, -15, -9, -2, -3];
    pub(super) const BYTES: [i64; 4] = [-2, -3, -4, 2004];
}

const POSTGRES_TEXTS: [&str; 5] = ["text", "varchar", "bpchar", "name", "citext"];

pub(super) fn column(described: &Described, dialect: Dialect) -> SourceColumn {
    // PostgreSQL's driver writes a type that is off the search path as "schema"."name".
    let name = described.type_name.to_lowercase();
    let name = name.rsplit('.').next().unwrap_or_default().trim_matches('"');
    let kind = kind(described, name, dialect);
    // Other drivers make up a size where there is none.
    let is_sized = matches!(dialect, Dialect::Oracle | Dialect::Db2 | Dialect::SqlServer)
        && code::SIZED.contains(&described.code)
        && described.precision > 0;
    SourceColumn {
        comparison: if code::NATIONAL.contains(&described.code) { WIDE } else { "" }.to_owned(),
        length: is_sized.then_some(described.precision as usize),
        is_rendered: dialect == Dialect::Postgres
            && kind.is_text()
            && !POSTGRES_TEXTS.contains(&name),
        ..SourceColumn::new(&described.name, kind, name)
    }
}

fn kind(described: &Described, name: &str, dialect: Dialect) -> Kind {
    let Described { code, precision, scale, is_signed, .. } = *described;
    match (code, name, dialect) {
        (_, "uuid" | "uniqueidentifier", _) => Kind::Uuid,
        (_, "bit" | "money", Dialect::Postgres) => Kind::Text,
        (_, "timestamptz", _) | (_, "timestamp", Dialect::Mysql) => Kind::Timestamp { zoned: true },
        (_, "bit", Dialect::Mysql) => Kind::UInt64,
        // MySQL's drivers take a TINYINT(1) for a boolean, though it may hold 7, and a YEAR for a date.
        (_, "year" | "boolean" | "tinyint", Dialect::Mysql) => Kind::Int64,
        // SQLite enforces no type, and its driver guesses dates from numbers.
        (code::DATE | code::TIMESTAMP, _, Dialect::Sqlite) => Kind::Text,
        (_, "real" | "float", Dialect::Sqlite) => Kind::Float64,
        (_, "decimal" | "numeric", Dialect::Sqlite) | (_, "decfloat", _) => Kind::Numeric,
        (code::SMALLINT, _, Dialect::Postgres) => Kind::Int16,
        (code::INTEGER, _, Dialect::Postgres) => Kind::Int32,
        (code::BIGINT, _, Dialect::Mysql) if !is_signed => Kind::UInt64,
        (code::TINYINT | code::SMALLINT | code::INTEGER | code::BIGINT, ..) => Kind::Int64,
        (code::DATE, ..) => Kind::Date,
        // Finer times stay text.
        (code::TIMESTAMP, ..) if scale <= 6 => Kind::Timestamp { zoned: false },
        _ if code::ZONED.contains(&code) && scale <= 6 => Kind::Timestamp { zoned: true },
        _ if code::BOOLEANS.contains(&code) => Kind::Bool,
        _ if code::FLOATS.contains(&code) => Kind::Float32,
        _ if code::DOUBLES.contains(&code) => Kind::Float64,
        _ if code::DECIMALS.contains(&code) => Kind::decimal(precision, scale),
        _ if code::PADDED.contains(&code) && dialect != Dialect::Sqlite => Kind::PaddedText,
        _ if code::BYTES.contains(&code) => Kind::Bytes,
        _ => Kind::Text,
    }
}

pub(super) fn getter(column: &SourceColumn, dialect: Dialect) -> Getter {
    match (column.kind, dialect) {
        (Kind::Bool, _) => Getter::Boolean,
        (Kind::Int16 | Kind::Int32 | Kind::Int64, _) => Getter::Long,
        (Kind::Float32, _) => Getter::Float,
        (Kind::Float64, _) => Getter::Double,
        (Kind::UInt64 | Kind::Decimal { .. } | Kind::Numeric, _) => Getter::Decimal,
        (Kind::Date, _) => Getter::Date,
        // The session's zone is UTC.
        (Kind::Timestamp { .. }, Dialect::Mysql | Dialect::Db2) => Getter::ByCalendar,
        (Kind::Timestamp { zoned: false }, _) => Getter::Timestamp,
        (Kind::Timestamp { zoned: true }, _) => Getter::Instant,
        (Kind::Uuid | Kind::Text | Kind::PaddedText, _) => Getter::Text,
        (Kind::Bytes, _) => Getter::Bytes,
    }
}

/// Adds what the column's [`getter`] gave.
pub(super) fn push(
    rows: &mut Rows<'_>,
    at: usize,
    (column, dialect): (&SourceColumn, Dialect),
    value: Scalar<'_>,
) -> Result<(), Failure> {
    let kind = column.kind;
    let value = match (kind, value) {
        (Kind::Bool, Scalar::Int(truth)) => Scalar::Bool(truth != 0),
        (Kind::Date, Scalar::Int(days)) => Scalar::Date(days as i64),
        (Kind::Timestamp { zoned }, Scalar::Int(micros)) => {
            Scalar::Timestamp(moment(micros as i64, zoned))
        }
        (Kind::Float32, Scalar::Float64(float)) => Scalar::Float32(float as f32),
        (_, Scalar::Text(text)) if !kind.is_text() => return rows.push_text(at, text),
        // As the built-in driver spells it.
        (_, Scalar::Text(text)) if dialect == Dialect::Mysql && column.native == "time" => {
            return match text.split_once('.') {
                Some((whole, zeros)) if zeros.bytes().all(|it| it == b'0') => {
                    rows.push_text(at, whole)
                }
                Some((whole, places)) => rows.push_text(at, &format!("{whole}.{places:0<6}")),
                None => rows.push_text(at, text),
            };
        }
        _ => value,
    };
    rows.push(at, value)
}

/// A value under the column's own type, so that the server does not convert the column.
pub(super) fn bound<'a>(param: &'a Param, column: &SourceColumn, dialect: Dialect) -> Bound<'a> {
    let is_zoned = column.kind == Kind::Timestamp { zoned: true };
    match (param, dialect) {
        (Param::Bytes(bytes), _) => Bound::Bytes(bytes),
        (Param::Bool(truth), _) => Bound::Boolean(*truth),
        (Param::Date(_) | Param::Timestamp(_), Dialect::Postgres) => {
            Bound::Untyped(postgres_time(&param.to_text(), is_zoned))
        }
        (_, Dialect::Postgres) => Bound::Untyped(param.to_text()),
        (Param::Int(whole), _) if let Ok(whole) = i64::try_from(*whole) => Bound::Long(whole),
        (Param::Int(_) | Param::Decimal(_), _) => Bound::Decimal(param.to_text()),
        (Param::Float(float), _) => Bound::Double(*float),
        (_, Dialect::Mysql | Dialect::Db2) => Bound::Text(param.to_text()),
        (Param::Date(days), _) => Bound::Date(*days),
        (Param::Timestamp(micros), _) if is_zoned => Bound::Instant(*micros),
        (Param::Timestamp(micros), _) => Bound::Timestamp(*micros),
        _ if column.comparison == WIDE => Bound::WideText(param.to_text()),
        _ => Bound::Text(param.to_text()),
    }
}

/// PostgreSQL's years have no sign, and the one before 1 is 1 BC.
fn postgres_time(iso: &str, is_zoned: bool) -> String {
    let zone = if is_zoned { "+00" } else { "" };
    let (year, rest) = iso.split_at(iso[1..].find('-').map_or(0, |dash| dash + 1));
    match year.parse::<i64>() {
        Ok(year @ 1..) => format!("{year:04}{rest}{zone}"),
        Ok(year) => format!("{:04}{rest}{zone} BC", 1 - year),
        Err(_) => iso.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn postgres_gets_every_year_in_its_own_words() {
        let column = SourceColumn::new("k", Kind::Timestamp { zoned: true }, "timestamptz");
        for (micros, text) in [
            (0, "1970-01-01 00:00:00+00"),
            (-62_167_219_200_000_000, "0001-01-01 00:00:00+00 BC"),
            (-62_198_755_200_000_000, "0002-01-01 00:00:00+00 BC"),
            (253_402_300_800_000_000, "10000-01-01 00:00:00+00"),
            (-i64::MAX, "-infinity"),
        ] {
            let param = Param::Timestamp(micros);
            assert_eq!(bound(&param, &column, Dialect::Postgres), Bound::Untyped(text.into()));
        }
    }
}
