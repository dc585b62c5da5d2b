//! Asks the server for column types, indexes and plans.
//!
//! The driver looks up any type that it does not know with a named statement, which PgBouncer may
//! lose. So no query here returns such a type.

use tokio_postgres::SimpleQueryMessage;
use tokio_postgres::types::Type;

use super::PostgresSession;
use super::queries::{self, Query};
use crate::database::candidates::Candidates;
use crate::database::column::{Kind, SourceColumn};
use crate::database::driver::{Failure, Folding, Origin, Part, Select, Table};
use crate::database::sql::{join, name, qualified};

/// A column's `native` is the name of a type that we decode, or one of these before a type's name.
/// With no name, the column is compared as text.
pub(super) const OTHER: &str = "other ";
pub(super) const ENUM: &str = "enum ";
pub(super) const CITEXT: &str = "citext ";
/// The pages at the end of a table that its last rows are taken from.
const LAST_PAGES: i64 = 3;

/// A `FROM` clause with the table's columns and one row of nulls, for which nothing is read.
fn null_row(table: &Table) -> String {
    format!("(SELECT) one LEFT JOIN {} t ON true", table.shape)
}

pub(super) fn describe(session: &PostgresSession, origin: Origin<'_>) -> Result<Table, Failure> {
    let mut table = Table::of(origin, '"');
    table.value_check = Some(crate::database::sql::postgres_could_hold);
    table.shape = format!("(SELECT * FROM {} LIMIT 0)", table.from);
    // Unlike the simple protocol below, this refuses a second statement.
    session.rows(&Query::plain(format!("SELECT FROM {} LIMIT 0", table.from)))?;
    if let Origin::Table(path) = origin {
        read_storage(session, &qualified(path, '"'), &mut table)?;
    }
    let empty = format!("SELECT * FROM {} t LIMIT 0", table.shape);
    for message in session.transact("", session.client.simple_query(&empty))? {
        if let SimpleQueryMessage::RowDescription(columns) = message {
            table.columns =
                columns.iter().map(|it| SourceColumn::new(it.name(), Kind::Text, "")).collect();
        }
    }
    read_types(session, &mut table)?;
    read_scales(session, &mut table)?;
    Ok(table)
}

fn read_types(session: &PostgresSession, table: &mut Table) -> Result<(), Failure> {
    // COALESCE turns a domain into its base type.
    let types = join(&table.columns, ", ", |it| format!("pg_typeof(COALESCE({}, NULL))", name(it)));
    // An extension's schema may be off the search path, and its operators with it.
    let sql = format!(
        "SELECT y.oid, y.typname::text, y.typtype = 'e', has_schema_privilege(s.oid, 'USAGE'), \
         format('%I.%I', s.nspname, y.typname), \
         (SELECT format('OPERATOR(%I.=)', s.nspname) FROM pg_catalog.pg_operator o \
          WHERE (o.oprname, o.oprleft, o.oprright, o.oprnamespace) = ('=', y.oid, y.oid, s.oid)) \
         FROM {}, unnest(ARRAY[{types}]::oid[]) WITH ORDINALITY u(id, n), \
         pg_catalog.pg_type y, pg_catalog.pg_namespace s \
         WHERE y.oid = u.id AND s.oid = y.typnamespace ORDER BY u.n",
        null_row(table)
    );
    for (column, row) in table.columns.iter_mut().zip(session.rows(&Query::plain(sql))?) {
        let (type_name, full_name): (&str, &str) = (row.try_get(1)?, row.try_get(4)?);
        if let Some(kind) = Type::from_oid(row.try_get(0)?).and_then(|it| kind_of(&it)) {
            (column.kind, column.native) = (kind, type_name.to_owned());
        } else if row.try_get(3)? {
            let family = match type_name {
                _ if row.try_get(2)? => ENUM,
                "citext" => CITEXT,
                _ => OTHER,
            };
            column.native = format!("{family}{full_name}");
            column.is_rendered = family == OTHER;
            column.comparison = row.try_get::<_, Option<_>>(5)?.unwrap_or_default();
        } else {
            column.native = OTHER.to_owned();
        }
    }
    Ok(())
}

fn kind_of(sql_type: &Type) -> Option<Kind> {
    Some(match *sql_type {
        Type::BOOL => Kind::Bool,
        Type::INT2 => Kind::Int16,
        Type::INT4 => Kind::Int32,
        Type::INT8 | Type::OID => Kind::Int64,
        Type::FLOAT4 => Kind::Float32,
        Type::FLOAT8 => Kind::Float64,
        Type::NUMERIC | Type::MONEY => Kind::Numeric,
        Type::DATE => Kind::Date,
        Type::TIMESTAMP => Kind::Timestamp { zoned: false },
        Type::TIMESTAMPTZ => Kind::Timestamp { zoned: true },
        Type::UUID => Kind::Uuid,
        Type::TEXT | Type::VARCHAR | Type::NAME => Kind::Text,
        Type::BPCHAR => Kind::PaddedText,
        Type::BYTEA => Kind::Bytes,
        _ => return None,
    })
}

fn read_scales(session: &PostgresSession, table: &mut Table) -> Result<(), Failure> {
    let from = null_row(table);
    let mut numerics: Vec<_> =
        table.columns.iter_mut().filter(|it| it.native == "numeric").collect();
    if numerics.is_empty() {
        return Ok(());
    }
    let sql = format!("SELECT {} FROM {from}", join(&numerics, ", ", |column| name(column)));
    for row in session.rows(&Query::plain(sql))? {
        for (column, described) in numerics.iter_mut().zip(row.columns()) {
            // Precision and scale are the halves of the modifier, less a header's four bytes.
            let modifier = i64::from(described.type_modifier()) - 4;
            column.kind = Kind::decimal(modifier >> 16, modifier & 0xffff);
        }
    }
    Ok(())
}

fn read_storage(session: &PostgresSession, name: &str, table: &mut Table) -> Result<(), Failure> {
    // Version 14 can read a range of pages.
    let sql = "SELECT c.relkind IN ('r', 'm', 'p'), c.relkind = 'p' OR c.relhassubclass, \
               has_table_privilege(c.oid, 'SELECT'), c.reltype::regtype::text, \
               CASE WHEN current_setting('server_version_num')::int >= 140000 \
               THEN pg_relation_size(c.oid) / current_setting('block_size')::int END, \
               c.relkind = 'r' AND NOT EXISTS (SELECT FROM pg_catalog.pg_attribute a \
               WHERE a.attrelid = c.oid AND to_jsonb(a) ->> 'attgenerated' <> '') \
               FROM pg_catalog.pg_class c WHERE c.oid = to_regclass($1)";
    for row in session.rows(&Query::with_texts(sql, &[name]))? {
        let (is_stored, has_parts): (bool, bool) = (row.try_get(0)?, row.try_get(1)?);
        if !row.try_get::<_, bool>(2)? {
            // With grants on some columns, neither `*` nor a row's place may be read.
            table.shape = format!("(SELECT (NULL::{}).*)", row.try_get::<_, &str>(3)?);
        } else if is_stored && has_parts {
            table.storage_order = Some("t.tableoid, t.ctid".into());
        } else if is_stored {
            (table.storage_order, table.scans_in_order) = (Some("t.ctid".into()), true);
            table.copy_name = row.try_get::<_, bool>(5)?.then(|| name.to_owned());
            let from =
                |pages: i64| format!("WHERE t.ctid >= '({},0)'", (pages - LAST_PAGES).max(0));
            table.last_rows = row.try_get::<_, Option<i64>>(4)?.map(from);
        }
    }
    Ok(())
}

pub(super) fn plan(
    session: &PostgresSession,
    select: &mut Select,
    examples: &Candidates,
) -> Result<(), Failure> {
    for part in select.parts.iter_mut().filter(|part| part.nocase) {
        part.folding = folding(session, &select.table, part)?;
    }
    let has_index = match uses_index(session, select, examples) {
        Ok(true) => true,
        // A type may have no equality, as json has none, and without an index text does as well.
        Ok(false) | Err(Failure::Lasting(_) | Failure::UnfitKey(_)) => {
            let others = select.parts.iter_mut().filter(|it| it.column.native.starts_with(OTHER));
            others.for_each(|part| part.column.native = OTHER.to_owned());
            uses_index(session, select, examples)?
        }
        Err(other) => return Err(other),
    };
    select.plan.lacks_index = !has_index;
    select.plan.max_batch_keys = if has_index { 4096 } else { 65_536 };
    Ok(())
}

fn uses_index(
    session: &PostgresSession,
    select: &Select,
    examples: &Candidates,
) -> Result<bool, Failure> {
    let mut query = queries::for_each_key(select, examples);
    query.sql.insert_str(0, "EXPLAIN ");
    // The planner reads a small table whole even where it has an index.
    let steps =
        session.rows_with("; SET LOCAL enable_seqscan = off; SET LOCAL jit = off", &query)?;
    Ok(steps.iter().filter_map(|step| step.try_get::<_, &str>(0).ok()).any(|step| {
        step.contains("Index Cond:") && ["k.c", "$", "Plan "].iter().any(|it| step.contains(it))
    }))
}

/// What `lower` makes of I and É in a column. Where ICU is missing, it is all that there is.
fn folding(session: &PostgresSession, table: &Table, part: &Part) -> Result<Folding, Failure> {
    if part.column.kind == Kind::Bytes {
        return Ok(Folding::Full);
    }
    let sql = format!(
        "SELECT lower(COALESCE({}::text, 'I' || \
         CASE WHEN getdatabaseencoding() IN ('UTF8', 'LATIN1', 'LATIN9', 'WIN1252') \
         THEN chr(201) ELSE '' END)), \
         EXISTS (SELECT FROM pg_catalog.pg_collation WHERE collname = 'und-x-icu') FROM {}",
        name(&part.column),
        null_row(table)
    );
    let rows = session.rows(&Query::plain(sql))?;
    let Some(row) = rows.first() else { return Ok(Folding::Full) };
    let (lowered, has_icu): (&str, bool) = (row.try_get(0)?, row.try_get(1)?);
    Ok(match lowered {
        _ if !lowered.starts_with('i') => Folding::Turkish,
        "iÉ" if has_icu => Folding::Ascii,
        _ => Folding::Full,
    })
}
