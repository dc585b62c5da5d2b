//! Asks the server for columns, collations, indexes and plans.

use super::connection::{Connection, Record};
use super::queries::{self, NO_INDEX, name};
use super::values;
use super::wire::{Error, Result};
use crate::database::candidates::Candidates;
use crate::database::column::Kind;
use crate::database::driver::{Folding, Origin, Select, Table};
use crate::database::sql::{join, qualified, quote};

/// Longer lists outgrow the range optimizer's memory, and the server then reads the whole table.
const MAX_TUPLES: usize = 4096;
const MAX_PLACEHOLDERS: usize = 65_535;
const DENIED_CODES: [u16; 2] = [1142, 1143];
const CANNOT_EXPLAIN_VIEW: u16 = 1345;

struct Index {
    name: String,
    columns: Vec<String>,
    /// It is unique and holds no null, so InnoDB may store the rows by it.
    can_cluster: bool,
}

fn field<'a>(record: &'a Record, name: &str) -> &'a str {
    record.get(name).map_or("", String::as_str)
}

pub(super) fn describe(connection: &mut Connection, origin: Origin<'_>) -> Result<Table> {
    let mut table = Table::of(origin, '`');
    table.value_check = Some(values::could_hold);
    let from = table.from.clone();
    let empty = |columns: &str| format!("SELECT {columns} FROM {from} LIMIT 0");
    let mut sql = empty("*");
    let described = match (connection.prepare(&sql), origin) {
        // With grants on some columns, only those are shown.
        (Err(Error::Server { code, .. }), Origin::Table(path)) if DENIED_CODES.contains(&code) => {
            let shown =
                connection.records(&format!("SHOW COLUMNS FROM {}", qualified(path, '`')), &[])?;
            sql = empty(&join(&shown, ", ", |it| quote(field(it, "Field"), '`')));
            connection.prepare(&sql)?
        }
        (described, _) => described?,
    };
    table.columns = described.into_iter().map(|it| it.column).collect();
    read_collations(connection, &sql, &mut table)?;
    if let Origin::Table(_) = origin {
        read_storage_order(connection, &mut table)?;
    }
    Ok(table)
}

fn read_collations(connection: &mut Connection, empty: &str, table: &mut Table) -> Result<()> {
    let texts = table.columns.iter_mut().filter(|it| it.kind.is_text() && it.native == "string");
    let mut texts: Vec<_> = texts.collect();
    if texts.is_empty() {
        return Ok(());
    }
    let sql = format!(
        "SELECT {} FROM (SELECT 1) one LEFT JOIN ({empty}) t ON TRUE",
        join(texts.iter().enumerate(), ", ", |(at, it)| format!("COLLATION({}) c{at}", name(it))),
    );
    for record in connection.records(&sql, &[])? {
        for (at, column) in texts.iter_mut().enumerate() {
            column.collation = field(&record, &format!("c{at}")).to_owned();
        }
    }
    Ok(())
}

/// The indexes that hold whole columns in order, the primary key first.
fn indexes(connection: &mut Connection, table: &Table) -> Result<Vec<Index>> {
    let sql = format!("SHOW INDEX FROM {}", table.from.strip_suffix(" t").unwrap_or_default());
    let records = match connection.records(&sql, &[]) {
        Err(Error::Server { code, .. }) if DENIED_CODES.contains(&code) => Vec::new(),
        records => records?,
    };
    let is_plain = |it: &Record| {
        let is_used = field(it, "Visible") != "NO" && field(it, "Ignored") != "YES";
        let is_known = table.columns.iter().any(|column| column.name == field(it, "Column_name"));
        let is_whole = field(it, "Sub_part").is_empty() || field(it, "Key_name") == "PRIMARY";
        is_used && is_known && is_whole && field(it, "Index_type") == "BTREE"
    };
    let indexes = records.chunk_by(|one, next| field(one, "Key_name") == field(next, "Key_name"));
    let indexes = indexes.filter(|parts| parts.iter().all(is_plain)).map(|parts| Index {
        name: field(&parts[0], "Key_name").to_owned(),
        columns: parts.iter().map(|it| field(it, "Column_name").to_owned()).collect(),
        can_cluster: parts
            .iter()
            .all(|it| field(it, "Non_unique") == "0" && field(it, "Null") != "YES"),
    });
    Ok(indexes.collect())
}

fn read_storage_order(connection: &mut Connection, table: &mut Table) -> Result<()> {
    if let Some(index) = indexes(connection, table)?.into_iter().find(|index| index.can_cluster) {
        let order = |way| join(&index.columns, ", ", |it| format!("t.{}{way}", quote(it, '`')));
        table.storage_order = Some(order(""));
        table.last_rows = Some(format!("ORDER BY {}", order(" DESC")));
        return Ok(());
    }
    // The rows are stored by a hidden number, which no query can name. A view has no such order.
    let name = table.from.strip_suffix(" t").unwrap_or_default();
    table.scans_in_order = match connection.records(&format!("SHOW CREATE TABLE {name}"), &[]) {
        Ok(records) => records.iter().any(|record| record.contains_key("Table")),
        Err(Error::Server { code, .. }) if DENIED_CODES.contains(&code) => false,
        Err(other) => return Err(other),
    };
    Ok(())
}

pub(super) fn plan(
    connection: &mut Connection,
    select: &mut Select,
    examples: &Candidates,
) -> Result<()> {
    let packet = connection.records("SELECT @@max_allowed_packet bytes", &[])?;
    let packet_bytes = packet.first().and_then(|it| field(it, "bytes").parse().ok());
    select.plan.max_bytes = packet_bytes.unwrap_or(1 << 20) / 2;
    select.plan.max_tuples = MAX_TUPLES.min(MAX_PLACEHOLDERS / select.parts.len());
    for part in &mut select.parts {
        let has = |words: [&str; 2]| words.iter().any(|it| part.column.collation.contains(it));
        if part.column.kind == Kind::Bytes || part.column.native == "json" {
            part.folding = Folding::None;
        } else if has(["turkish", "_tr_"]) {
            part.folding = Folding::Turkish;
        }
    }
    if select.table.scans_in_order && !select.any_order {
        // An index keeps rows in their stored order only where all its columns are equal.
        let is_key = |name: &String| select.parts.iter().any(|part| part.column.name == *name);
        let fitting = indexes(connection, &select.table)?.into_iter();
        let fitting = fitting.filter(|index| index.columns.iter().all(is_key));
        select.plan.index_hint = match fitting.max_by_key(|index| index.columns.len()) {
            Some(index) => format!(" FORCE INDEX ({})", quote(&index.name, '`')),
            None => NO_INDEX.into(),
        };
    }
    let (sql, values) = queries::for_keys(select, examples);
    let steps = match connection
        .records(&format!("EXPLAIN /*!80000 FORMAT=TRADITIONAL */ {sql}"), &values)
    {
        // Explaining a view takes a privilege that reading it does not.
        Err(Error::Server { code: CANNOT_EXPLAIN_VIEW, .. }) => Vec::new(),
        steps => steps?,
    };
    select.plan.lacks_index =
        steps.iter().any(|step| ["ALL", "index"].contains(&field(step, "type")))
            && steps.iter().all(|step| !step.contains_key("possible_keys"));
    Ok(())
}
