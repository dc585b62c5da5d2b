//! ODBC's types. Values travel as text, fetched whole however long, so that nothing is rounded or
//! cut to a buffer's size.

use std::num::NonZeroUsize;

use fileset_values::{Moment, Scalar, Spelling};
use odbc_api::parameter::{InputParameter, VarCharBox, VarWCharBox, WithDataType};
use odbc_api::{CursorRow, DataType, IntoParameter, ResultSetMetadata};

use super::type_name::type_name;
use crate::database::candidates::Param;
use crate::database::column::{Kind, SourceColumn};
use crate::database::driver::Failure;
use crate::database::rows::{Rows, zone};
use crate::database::standard::{Dialect, WIDE};

pub(super) fn columns(
    result: &mut impl ResultSetMetadata,
    dialect: Dialect,
) -> Result<Vec<SourceColumn>, Failure> {
    let count = result.num_result_cols()? as u16;
    let describe = |number| {
        let (data_type, name) = (result.col_data_type(number)?, type_name(result, number));
        let kind = match data_type {
            DataType::BigInt
                if dialect == Dialect::Mysql && result.column_is_unsigned(number)? =>
            {
                Kind::UInt64
            }
            _ => kind(data_type, &name, dialect),
        };
        let is_wide = match dialect {
            // Its driver also calls a VARCHAR2 wide if its length counts characters.
            Dialect::Oracle => name.starts_with('n'),
            _ => matches!(data_type, DataType::WChar { .. } | DataType::WVarchar { .. }),
        };
        // Other drivers make up a size where there is none.
        let is_sized = matches!(dialect, Dialect::Oracle | Dialect::Db2 | Dialect::SqlServer)
            && matches!(
                data_type,
                DataType::Char { .. }
                    | DataType::WChar { .. }
                    | DataType::Varchar { .. }
                    | DataType::WVarchar { .. }
                    | DataType::Binary { .. }
                    | DataType::Varbinary { .. }
            );
        Ok(SourceColumn {
            comparison: if is_wide { WIDE } else { "" }.to_owned(),
            length: data_type.column_size().filter(|_| is_sized).map(usize::from),
            ..SourceColumn::new(&result.col_name(number)?, kind, &name)
        })
    };
    (1..=count).map(describe).collect()
}

fn kind(data_type: DataType, name: &str, dialect: Dialect) -> Kind {
    match (data_type, name) {
        (_, "bool" | "boolean") | (DataType::Bit, _) => Kind::Bool,
        (_, "uuid" | "uniqueidentifier") => Kind::Uuid,
        // Db2's driver has a code of its own for these.
        (_, "blob") => Kind::Bytes,
        // Oracle's dates have a time of day.
        (_, "date") if dialect == Dialect::Oracle => Kind::Timestamp { zoned: false },
        (_, "timestamptz") => Kind::Timestamp { zoned: true },
        (_, "timestamp") if dialect == Dialect::Mysql => Kind::Timestamp { zoned: true },
        // SQLite's driver reports these as text, and SQLite enforces no size.
        _ if dialect == Dialect::Sqlite && name.contains("int") => Kind::Int64,
        (_, "decimal" | "numeric") if dialect == Dialect::Sqlite => Kind::Numeric,
        // PostgreSQL's driver reports this size for a NUMERIC with none.
        (DataType::Numeric { precision: 28, scale: 6 }, _) if dialect == Dialect::Postgres => {
            Kind::Numeric
        }
        (DataType::Numeric { precision, scale } | DataType::Decimal { precision, scale }, _) => {
            Kind::decimal(precision as i64, scale.into())
        }
        (_, "number" | "decfloat" | "money") | (DataType::Float { precision: 54.. }, _) => {
            Kind::Numeric
        }
        (DataType::BigInt, _) if name.contains("unsigned") => Kind::UInt64,
        // PostgreSQL's driver gives a parameter the column's type, and a wider key would fail.
        (DataType::SmallInt, _) if dialect == Dialect::Postgres => Kind::Int16,
        (DataType::Integer, "int4") => Kind::Int32,
        (DataType::TinyInt | DataType::SmallInt | DataType::Integer | DataType::BigInt, _) => {
            Kind::Int64
        }
        (DataType::Real, _) => Kind::Float32,
        (DataType::Float { .. } | DataType::Double, _) => Kind::Float64,
        (DataType::Date, _) => Kind::Date,
        // Finer times, and those with offsets of their own, stay text.
        (DataType::Timestamp { precision: ..=6 }, _) if !name.contains(" with ") => {
            Kind::Timestamp { zoned: false }
        }
        // SQLite pads nothing.
        (DataType::Char { .. } | DataType::WChar { .. }, _) if dialect != Dialect::Sqlite => {
            Kind::PaddedText
        }
        (
            DataType::Binary { .. } | DataType::Varbinary { .. } | DataType::LongVarbinary { .. },
            _,
        ) => Kind::Bytes,
        _ => Kind::Text,
    }
}

/// A value under the column's own SQL type, so that the server does not convert the column.
pub(super) fn bound(param: &Param, column: &SourceColumn) -> Box<dyn InputParameter> {
    let data_type = match param {
        Param::Bytes(bytes) => return Box::new(bytes.clone().into_parameter()),
        Param::Float(float) => return Box::new(*float),
        Param::Text(text) => {
            let units: Vec<u16> = text.encode_utf16().collect();
            let length = NonZeroUsize::new(text.len());
            // Oracle pads for a comparison only if both sides are CHAR.
            let data_type = match (column.kind == Kind::PaddedText, column.comparison == WIDE) {
                (true, true) => DataType::WChar { length },
                (true, false) => DataType::Char { length },
                (false, true) => DataType::WVarchar { length },
                (false, false) => DataType::Varchar { length },
            };
            return Box::new(WithDataType { value: VarWCharBox::from_vec(units), data_type });
        }
        Param::Bool(_) => DataType::Bit,
        Param::Int(whole) if i64::try_from(*whole).is_ok() => DataType::BigInt,
        Param::Int(_) => DataType::Decimal { precision: 38, scale: 0 },
        Param::Decimal(digits) => {
            let scale = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
            DataType::Decimal { precision: digits.len().max(38), scale: scale as i16 }
        }
        Param::Date(_) => DataType::Date,
        Param::Timestamp(_) => DataType::Timestamp { precision: 6 },
        Param::Uuid(_) => DataType::Varchar { length: NonZeroUsize::new(36) },
    };
    Box::new(WithDataType { value: VarCharBox::from_string(param.to_text()), data_type })
}

/// Reads rows through buffers that grow to the longest value.
#[derive(Default)]
pub(super) struct Reader {
    bytes: Vec<u8>,
    units: Vec<u16>,
}

impl Reader {
    /// Adds the values at `positions` in `row`.
    pub(super) fn push_row(
        &mut self,
        rows: &mut Rows<'_>,
        row: &mut CursorRow<'_>,
        columns: &[SourceColumn],
        positions: &[(usize, usize)],
    ) -> Result<(), Failure> {
        for &(position, at) in positions {
            let number = position as u16 + 1;
            match columns[at].kind {
                Kind::Bytes if row.get_binary(number, &mut self.bytes)? => {
                    rows.push(at, Scalar::Bytes(&self.bytes))?;
                }
                // Narrow text would be in whatever encoding the locale has.
                Kind::Text | Kind::PaddedText if row.get_wide_text(number, &mut self.units)? => {
                    let lossy = |_| rows.misfit(at, &String::from_utf16_lossy(&self.units));
                    let text = String::from_utf16(&self.units).map_err(lossy)?;
                    rows.push(at, Scalar::Text(&text))?;
                }
                Kind::Bytes | Kind::Text | Kind::PaddedText => rows.push(at, Scalar::Null)?,
                _ if !row.get_text(number, &mut self.bytes)? => rows.push(at, Scalar::Null)?,
                kind => push_typed(rows, at, kind, &String::from_utf8_lossy(&self.bytes))?,
            }
        }
        Ok(())
    }
}

fn push_typed(rows: &mut Rows<'_>, at: usize, kind: Kind, text: &str) -> Result<(), Failure> {
    match kind {
        Kind::Date | Kind::Timestamp { .. } if text.starts_with("0000-00-00") => {
            rows.push(at, Scalar::Null)
        }
        // The session's zone is UTC, and ODBC's timestamps show no offset.
        Kind::Timestamp { zoned: true } => match Spelling::default().moment(Scalar::Text(text)) {
            Ok(moment) => rows.push(at, Scalar::Timestamp(Moment { zone: zone(true), ..moment })),
            Err(_) => Err(rows.misfit(at, text)),
        },
        _ => rows.push_text(at, text),
    }
}

#[cfg(test)]
mod tests {
    use odbc_api::sys::SqlDataType;

    use super::*;

    #[test]
    fn a_db2_blob_is_bytes() {
        let blob = DataType::new(SqlDataType(-98), 1 << 20, 0);
        assert_eq!(kind(blob, "blob", Dialect::Db2), Kind::Bytes);
    }
}
