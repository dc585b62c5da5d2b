//! What differs among the servers behind ODBC and JDBC. All that concerns SQL Server, Db2 and Oracle follows
//! their makers' manuals, and has not been run against them.

use crate::database::candidates::{END_OF_9999, Param, YEAR_1};
use crate::database::column::{Kind, SourceColumn};
use crate::database::driver::{Scan, Select, Table};
use crate::database::oracle_sql;
use crate::database::sql::{MYSQL_SESSION, equals_any, folded, join, mysql_text, quote, repeat};

/// The `comparison` of a column of national characters.
pub(crate) const WIDE: &str = "wide";
/// The first and last days of SQL Server's `datetime` and `smalldatetime`, since 1970.
const DATETIME_DAYS: (i64, i64) = (-79_257, END_OF_9999);
const SMALLDATETIME_DAYS: (i64, i64) = (-25_567, 39_967);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    Postgres,
    Mysql,
    Sqlite,
    SqlServer,
    Db2,
    Oracle,
    Other,
}

impl Dialect {
    pub(crate) fn of(product: &str) -> Self {
        match product {
            "PostgreSQL" => Self::Postgres,
            "MariaDB" | "MySQL" => Self::Mysql,
            "SQLite" => Self::Sqlite,
            "Microsoft SQL Server" => Self::SqlServer,
            "Oracle" => Self::Oracle,
            _ if product.starts_with("DB2") => Self::Db2,
            _ => Self::Other,
        }
    }

    /// Overrides the server's defaults that could change a result.
    pub(crate) fn session(self) -> &'static [&'static str] {
        match self {
            Self::Postgres => &["SET TIME ZONE 'UTC'; SET IntervalStyle = postgres; \
                                 SET extra_float_digits = 3; SET bytea_output = hex"],
            Self::Mysql => &MYSQL_SESSION,
            Self::SqlServer => &["SET ROWCOUNT 0; SET TEXTSIZE 2147483647; SET DATEFORMAT ymd"],
            Self::Oracle => &oracle_sql::SESSION,
            Self::Sqlite | Self::Db2 | Self::Other => &[],
        }
    }

    pub(super) fn value_check(self) -> fn(&SourceColumn, &Param) -> bool {
        match self {
            Self::Oracle => {
                |column, value| could_hold(column, value) && oracle_sql::could_hold(column, value)
            }
            // Db2 fails a statement whose parameter has more bytes than the column.
            Self::Db2 => |column, value| match (value, column.length) {
                (Param::Text(text), Some(most))
                    if column.comparison != WIDE && text.len() > most =>
                {
                    false
                }
                _ => could_hold(column, value),
            },
            Self::SqlServer => |column, value| {
                let (first, last) = match column.native.as_str() {
                    "datetime" => DATETIME_DAYS,
                    "smalldatetime" => SMALLDATETIME_DAYS,
                    _ => (YEAR_1, END_OF_9999),
                };
                could_hold(column, value) && value.is_within_days(first, last)
            },
            _ => could_hold,
        }
    }

    /// A parameter in the column's own type.
    fn placeholder(self, column: &SourceColumn) -> String {
        match (self, column.native.as_str()) {
            // A `datetime` counts 300ths of a second, so one that shows .003 equals no finer time.
            // The others arrive as text, and a key that is no such time must not fail the batch.
            (Self::SqlServer, native @ ("datetime" | "smalldatetime")) => {
                format!("TRY_CAST(? AS {native})")
            }
            (Self::SqlServer, native @ ("datetime2" | "datetimeoffset" | "time"))
                if column.kind == Kind::Text =>
            {
                format!("TRY_CAST(? AS {native})")
            }
            // The driver may bind wide text as NVARCHAR2, which the column would be converted to.
            (Self::Oracle, "varchar2") => "CAST(? AS VARCHAR2(4000))".into(),
            (Self::Oracle, _) => oracle_sql::typed(column, "?"),
            // The driver sends these as text, which the server would compare as a float.
            (Self::Mysql, _) if let Kind::Decimal { precision, scale } = column.kind => {
                format!("CAST(? AS DECIMAL({precision}, {scale}))")
            }
            (Self::Mysql, _) => mysql_text(&column.collation),
            _ => "?".into(),
        }
    }

    fn limit(self) -> &'static str {
        match self {
            Self::Postgres | Self::Mysql | Self::Sqlite => "LIMIT #",
            Self::Db2 => "FETCH FIRST # ROWS ONLY",
            Self::Oracle => "AND ROWNUM <= #",
            Self::SqlServer | Self::Other => "",
        }
    }
}

fn could_hold(column: &SourceColumn, value: &Param) -> bool {
    let fits = |length: usize| column.length.is_none_or(|most| length <= most);
    match value {
        // Drivers take a NUL for the end of the text, or refuse it.
        Param::Text(text) => !text.contains('\0') && fits(text.chars().count()),
        Param::Bytes(bytes) => fits(bytes.len()),
        _ => value.is_within_days(YEAR_1, END_OF_9999),
    }
}

/// Whether a query begins as one that reads, and has no second statement.
pub(super) fn only_reads(query: &str) -> bool {
    let first = query.split(|it: char| !it.is_alphabetic()).find(|word| !word.is_empty());
    first.is_some_and(|word| ["select", "with"].iter().any(|it| word.eq_ignore_ascii_case(it)))
        && !query.contains(';')
}

pub(super) struct Statements {
    pub(super) dialect: Dialect,
    pub(super) quote_mark: char,
}

impl Statements {
    fn name(&self, column: &SourceColumn) -> String {
        format!("t.{}", quote(&column.name, self.quote_mark))
    }

    /// What a key is compared with. PostgreSQL fails a statement whose text is not of the column's type.
    fn compared(&self, column: &SourceColumn) -> String {
        match self.dialect == Dialect::Postgres && column.is_rendered {
            true => format!("CONCAT({})", self.name(column)),
            false => self.name(column),
        }
    }

    fn read(&self, table: &Table, column: &SourceColumn) -> String {
        let name = self.name(column);
        match (self.dialect, column.kind) {
            // SQLite's driver would round to 15 digits.
            (Dialect::Sqlite, Kind::Float64 | Kind::Numeric) => {
                format!("NULLIF(quote({name}), 'NULL')")
            }
            // MySQL would round to 6. A query's scan runs as it is written, and a lookup must agree.
            (Dialect::Mysql, Kind::Float32) if table.query.is_none() => format!("{name} * 1e0"),
            // Once a statement has run a few times, the driver would spell these in its own way.
            (Dialect::Postgres, _) if column.is_rendered => {
                format!("CASE WHEN num_nulls({name}) = 0 THEN CONCAT({name}) END")
            }
            _ => name,
        }
    }

    pub(super) fn for_collation(&self, table: &Table, column: &SourceColumn) -> String {
        format!("SELECT COLLATION(MAX({})) FROM {} WHERE 1 = 0", self.name(column), table.from)
    }

    pub(super) fn for_keys(&self, select: &Select, tuples: usize) -> String {
        let equals = |at: usize, count| {
            let part = &select.parts[at];
            let key = folded(part.nocase, self.dialect.placeholder(&part.column));
            equals_any(&folded(part.nocase, self.compared(&part.column)), &vec![key; count])
        };
        let condition = match select.parts.len() {
            1 => equals(0, tuples),
            parts => {
                let one_key = format!("({})", join(0..parts, " AND ", |at| equals(at, 1)));
                repeat(&one_key, tuples, " OR ")
            }
        };
        let columns = join(&select.columns, ", ", |column| self.read(&select.table, column));
        format!("SELECT {columns} FROM {} WHERE {condition}", select.table.from)
    }

    /// The statement, and where each column is in its rows.
    pub(super) fn for_scan(&self, scan: &Scan) -> (String, Vec<usize>) {
        if let Some(bare) = scan.bare_query()
            && (self.dialect != Dialect::Sqlite || scan.table.is_bare)
        {
            return bare;
        }
        let at_least = |column: &SourceColumn, _: &Param| {
            format!("{} >= {}", self.compared(column), self.dialect.placeholder(column))
        };
        let columns = join(&scan.columns, ", ", |column| self.read(&scan.table, column));
        let clauses = scan.clauses(|column| self.name(column), at_least, self.dialect.limit());
        (
            format!("SELECT {columns} FROM {}{clauses}", scan.table.from),
            (0..scan.columns.len()).collect(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAIVE: Kind = Kind::Timestamp { zoned: false };

    fn column(kind: Kind, native: &str, length: Option<usize>) -> SourceColumn {
        SourceColumn { length, ..SourceColumn::new("k", kind, native) }
    }

    #[test]
    fn a_key_is_cast_where_the_server_would_convert_the_column() {
        for (dialect, column, placeholder) in [
            (Dialect::SqlServer, column(NAIVE, "datetime", None), "TRY_CAST(? AS datetime)"),
            (Dialect::SqlServer, column(NAIVE, "datetime2", None), "?"),
            (Dialect::Oracle, column(NAIVE, "date", None), "CAST(? AS DATE)"),
            (Dialect::Oracle, column(Kind::Text, "varchar2", Some(9)), "CAST(? AS VARCHAR2(4000))"),
            (Dialect::Oracle, column(Kind::PaddedText, "char", Some(9)), "CAST(? AS CHAR(9 CHAR))"),
        ] {
            assert_eq!(dialect.placeholder(&column), placeholder);
        }
    }

    #[test]
    fn a_key_that_would_fail_the_statement_is_not_sent() {
        let (code, text) =
            (column(Kind::Text, "varchar", Some(3)), |it: &str| Param::Text(it.into()));
        let year_1700 = Param::Timestamp(-8_520_336_000_000_000);
        for (dialect, column, value, is_sent) in [
            (Dialect::Db2, &code, text("abc"), true),
            (Dialect::Db2, &code, text("abcd"), false),
            (Dialect::Db2, &code, text("abé"), false),
            (Dialect::SqlServer, &code, text("abé"), true),
            (Dialect::Oracle, &code, text(""), false),
            (Dialect::SqlServer, &column(NAIVE, "datetime", None), year_1700.clone(), false),
            (Dialect::SqlServer, &column(NAIVE, "datetime2", None), year_1700, true),
        ] {
            assert_eq!(dialect.value_check()(column, &value), is_sent, "{value:?}");
        }
    }
}
