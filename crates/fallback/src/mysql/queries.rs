//! MySQL's statements.

use crate::database::candidates::{Candidates, Param};
use crate::database::column::{Kind, SourceColumn};
use crate::database::driver::{Extent, Part, Scan, Select};
use crate::database::sql::{join, mysql_text, padded_tuples, quote, repeat};

/// Makes the server read a table in the order in which it is stored.
pub(super) const NO_INDEX: &str = " USE INDEX ()";

pub(super) fn name(column: &SourceColumn) -> String {
    format!("t.{}", quote(&column.name, '`'))
}

fn read(column: &SourceColumn) -> String {
    match column.native.as_str() {
        // A BIT comes as bytes from a table and as digits from an expression, under one description.
        "bit" => format!("CAST({} AS UNSIGNED)", name(column)),
        _ => name(column),
    }
}

/// The two sides of a comparison.
fn sides(part: &Part, folds_fully: bool) -> (String, String) {
    let (name, collation) = (name(&part.column), part.column.collation.as_str());
    let unicode = |sql: &str| format!("CONVERT({sql} USING utf8mb4) COLLATE utf8mb4_bin");
    if part.nocase && folds_fully {
        return (format!("LOWER({})", unicode(&name)), format!("LOWER({})", unicode("?")));
    }
    let key = match part.column.native.as_str() {
        "json" => return (unicode(&name), "?".into()),
        "opaque" => return (format!("CAST({name} AS BINARY)"), "?".into()),
        // Were the parameter itself a time, MySQL 9.6 would not find midnight.
        "time" => "CAST(CONCAT(?) AS TIME(6))".into(),
        // MariaDB reads the whole table for a list of both signed and unsigned values.
        _ if part.column.kind == Kind::UInt64 => "CAST(? AS UNSIGNED)".into(),
        _ => mysql_text(collation),
    };
    match part.nocase
        && part.column.kind != Kind::Bytes
        && !collation.is_empty()
        && !collation.ends_with("_ci")
    {
        true => (format!("LOWER({name})"), format!("LOWER({key})")),
        false => (name, key),
    }
}

/// A list of keys, which the server turns into one sorted walk of the index. The key rules pair the
/// rows with their keys: ordinals cost twice the time by `UNION ALL`, and by `JSON_TABLE` gain
/// nothing and need a newer server.
pub(super) fn for_keys<'a>(select: &Select, keys: &'a Candidates) -> (String, Vec<&'a Param>) {
    let folds_fully = keys.need_full_folding(&select.parts);
    let (lefts, rights): (Vec<_>, Vec<_>) =
        select.parts.iter().map(|part| sides(part, folds_fully)).unzip();
    let tuples = padded_tuples(keys, &select.plan);
    let (left, right) = (lefts.join(", "), format!("({})", rights.join(", ")));
    let condition = match &select.parts[..] {
        // MySQL 9.6 finds only some of a list of times.
        [only] if only.column.native == "time" => {
            repeat(&format!("{left} = {right}"), tuples.len(), " OR ")
        }
        _ => format!("({left}) IN ({})", repeat(&right, tuples.len(), ", ")),
    };
    let sql = format!(
        "SELECT {} FROM {}{} WHERE {condition}{}",
        join(&select.columns, ", ", read),
        select.table.from,
        select.plan.index_hint,
        select.order_by()
    );
    (sql, tuples.into_iter().flatten().collect())
}

/// The statement, and where each column is in its rows.
pub(super) fn for_scan(scan: &Scan) -> (String, Vec<usize>) {
    if let Some(bare) = scan.bare_query()
        && scan.columns.iter().all(|column| column.native != "bit")
    {
        return bare;
    }
    let mut from = scan.table.from.clone();
    let mentions = |query: &str, word| query.to_ascii_lowercase().contains(word);
    match &scan.table.query {
        _ if scan.any_order => {}
        // A subquery keeps its order only if it has a limit.
        Some(query) if mentions(query, "order by") && !mentions(query, "limit") => {
            from = format!("({query}\nLIMIT {}) t", u64::MAX);
        }
        None if scan.table.scans_in_order && matches!(scan.extent, Extent::All) => from += NO_INDEX,
        _ => {}
    }
    let at_least = |column: &SourceColumn, _: &Param| match column.native.as_str() {
        "opaque" => format!("CAST({} AS BINARY) >= ?", name(column)),
        _ => format!("{} >= ?", name(column)),
    };
    let (columns, clauses) =
        (join(&scan.columns, ", ", read), scan.clauses(name, at_least, "LIMIT #"));
    (format!("SELECT {columns} FROM {from}{clauses}"), (0..scan.columns.len()).collect())
}
