//! SQLite's statements and the values bound to them.

use rusqlite::types::Value;

use crate::database::candidates::{Candidates, Param};
use crate::database::column::{Kind, SourceColumn};
use crate::database::driver::{Scan, Select};
use crate::database::sql::{equals_any, join, name, padded_tuples, repeat};

/// Our function for lower case; SQLite's own knows only ASCII.
pub(super) const LOWER: &str = "fileset_lower";
pub(super) const MAX_PARAMETERS: usize = 32_766;

/// The kind that a declared type suggests, after SQLite's rules of affinity.
pub(super) fn declared_kind(declared: &str) -> Kind {
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    if has(&["INT", "BOOL"]) {
        Kind::Int64
    } else if has(&["CHAR", "CLOB", "TEXT"]) {
        Kind::Text
    } else if has(&["BLOB"]) {
        Kind::Bytes
    } else if has(&["REAL", "FLOA", "DOUB"]) || (has(&[","]) && !has(&[",0)", ", 0)"])) {
        Kind::Float64
    } else {
        Kind::Text
    }
}

fn select_where(select: &Select, condition: &str) -> String {
    let columns = join(&select.columns, ", ", name);
    format!("SELECT {columns} FROM {} WHERE {condition}{}", select.table.from, select.order_by())
}

pub(super) fn for_one_key(select: &Select, widths: &[usize]) -> String {
    let condition = join(select.parts.iter().zip(widths), " AND ", |(part, &width)| {
        let collation = if part.nocase { " COLLATE NOCASE" } else { "" };
        equals_any(&(name(&part.column) + collation), &vec!["?".into(); width])
    });
    select_where(select, &condition)
}

/// A statement that reads the table once, for many keys.
pub(super) fn for_one_pass(select: &Select, keys: &Candidates) -> (String, Vec<Value>) {
    let fold = |nocase, sql: String| if nocase { format!("{LOWER}({sql})") } else { sql };
    let columns = join(&select.parts, ", ", |part| fold(part.nocase, name(&part.column)));
    let wanted = join(select.parts.iter().zip(1..), ", ", |(part, number)| {
        fold(part.nocase, format!("column{number}"))
    });
    let tuple = format!("({})", repeat("?", select.parts.len(), ", "));
    let list = padded_tuples(keys, &select.plan);
    let tuples = repeat(&tuple, list.len(), ", ");
    let condition = format!("({columns}) IN (SELECT {wanted} FROM (VALUES {tuples}))");
    (select_where(select, &condition), list.into_iter().flatten().map(value).collect())
}

pub(super) fn for_scan(scan: &Scan) -> (String, Vec<Value>) {
    let mut clauses = scan.clauses(name, |column, _| format!("{} >= ?", name(column)), "LIMIT #");
    if scan.bound().is_some() {
        // The plus leaves the planner free to use the bounded column's index.
        clauses = clauses.replace(" >= ? ORDER BY ", " >= ? ORDER BY +");
    }
    let sql =
        format!("SELECT {} FROM {}{clauses}", join(&scan.columns, ", ", name), scan.table.from);
    (sql, scan.bound().iter().map(|(_, bound)| value(bound)).collect())
}

/// SQLite has no booleans, decimals or times; their stand-ins are among a key's other values.
pub(super) fn could_hold(_: &SourceColumn, param: &Param) -> bool {
    match param {
        Param::Int(whole) => i64::try_from(*whole).is_ok(),
        Param::Float(_) | Param::Text(_) | Param::Bytes(_) | Param::Uuid(_) => true,
        Param::Bool(_) | Param::Decimal(_) | Param::Date(_) | Param::Timestamp(_) => false,
    }
}

/// Drops the values that a column's affinity would turn into another of the same key, so that the
/// usual key is one descent of the index.
pub(super) fn distinct_by_affinity(select: &Select, keys: &Candidates) -> Candidates {
    let converts = |column: &SourceColumn| {
        ["INT", "CHAR", "CLOB", "TEXT"].iter().any(|word| column.native.contains(word))
    };
    let converting: Vec<bool> = select.parts.iter().map(|part| converts(&part.column)).collect();
    let mut distinct = Candidates::new(select.parts.len());
    for key in 0..keys.len() {
        distinct.push(|part, values| match keys.of(key, part) {
            [whole @ Param::Int(number), Param::Text(digits)]
                if converting[part] && digits.parse() == Ok(*number) && is_plain(digits) =>
            {
                values.push(whole.clone());
            }
            all => values.extend_from_slice(all),
        });
    }
    distinct
}

fn is_plain(digits: &str) -> bool {
    digits == "0" || digits.starts_with(|first| matches!(first, '1'..='9'))
}

pub(super) fn value(param: &Param) -> Value {
    match param {
        Param::Int(whole) => i64::try_from(*whole).map_or(Value::Null, Value::Integer),
        Param::Float(float) => Value::Real(*float),
        Param::Uuid(bytes) => Value::Blob(bytes.to_vec()),
        Param::Bytes(bytes) => Value::Blob(bytes.clone()),
        other => Value::Text(other.to_text()),
    }
}
