//! What the catalog says of a followed table, and whether it can be followed at all.

use super::super::PostgresSession;
use super::super::queries::Query;
use super::FeedError;
use crate::database::driver::Failure;

const NUMERIC: u32 = 1700;

/// A column of a table.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnShape {
    /// Its name.
    pub name: String,
    /// Its number, which a column that takes its name does not share.
    pub number: i16,
    /// Changes whenever its values would be read differently.
    pub sql_type: String,
    /// Changes whenever anything about it is altered.
    pub stamp: String,
    /// Whether the server computes it, and leaves it out of the log.
    pub is_generated: bool,
    /// Whether the log has its old value, for a row that is changed or deleted.
    pub is_identity: bool,
}

/// A table, as it is at one moment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableShape {
    /// Its number, which a table that takes its name does not share.
    pub id: u32,
    /// Its name, fit for SQL.
    pub name: String,
    /// Its columns.
    pub columns: Vec<ColumnShape>,
    /// The columns of its primary key, or of the index that stands for one.
    pub key: Vec<String>,
    /// Whether its rows are in partitions.
    pub is_partitioned: bool,
    /// Changes when the table or a partition is rewritten, truncated, attached or detached.
    pub storage: String,
    /// Changes when the table leaves its publication. `None` unless that has every change.
    pub membership: Option<u32>,
    /// Why it cannot be followed, and what to do.
    pub obstacle: Option<String>,
    /// How far the server's log reached.
    pub position: u64,
}

/// A length or a precision changes no value that is stored, but a scale changes its Arrow type.
pub(super) fn type_name(id: u32, modifier: i32) -> String {
    if id == NUMERIC { format!("{id}({modifier})") } else { id.to_string() }
}

/// A column that an older server lacks is read through `to_jsonb`.
const SHAPE: &str = "
WITH c AS (SELECT * FROM pg_catalog.pg_class WHERE oid = $1::oid),
leaves AS (SELECT l.oid, l.relfilenode, l.relreplident, l.relpersistence, l.relkind
  FROM pg_partition_tree($1::oid) t JOIN pg_catalog.pg_class l ON l.oid = t.relid WHERE t.isleaf),
keys AS (SELECT i.indkey[:i.indnkeyatts - 1] AS numbers, i.indimmediate AND i.indisvalid AND
    CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident
    ELSE c.relreplident = 'f' AND i.indisprimary END AS is_identity
  FROM c JOIN pg_catalog.pg_index i ON i.indrelid = c.oid AND (i.indisprimary OR i.indisreplident)
  ORDER BY 2 DESC LIMIT 1)
SELECT a.attname::text, a.attnum, a.atttypid, a.atttypmod, a.xmin::text, a.attgenerated <> '',
  array_position((SELECT numbers FROM keys), a.attnum), t.*
FROM (SELECT (SELECT format('%I.%I', nspname, c.relname) FROM pg_catalog.pg_namespace n
    WHERE n.oid = c.relnamespace),
  c.relkind::text, c.relreplident = 'f' AND c.relkind = 'r',
  coalesce((SELECT is_identity FROM keys), false) AND NOT EXISTS (SELECT FROM leaves
    WHERE c.relkind = 'p' AND (relreplident NOT IN ('d', 'f') OR c.relreplident = 'i')),
  c.relpersistence = 'p' AND NOT EXISTS (SELECT FROM leaves WHERE relpersistence <> 'p' OR relkind <> 'r'),
  c.relkind = 'r' AND EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = c.oid),
  row_security_active(c.oid),
  concat(c.relfilenode, ':', (SELECT concat(count(*), ':', sum(oid::int8), ':', sum(relfilenode::int8)) FROM leaves)),
  (SELECT r.oid FROM pg_catalog.pg_publication p JOIN pg_catalog.pg_publication_rel r ON r.prpubid = p.oid
    WHERE p.pubname = $2::name AND r.prrelid = c.oid AND p.pubinsert AND p.pubupdate AND p.pubdelete
    AND p.pubtruncate AND to_jsonb(r) ->> 'prqual' IS NULL AND to_jsonb(r) ->> 'prattrs' IS NULL
    AND (c.relkind <> 'p' OR to_jsonb(p) ->> 'pubviaroot' = 'true')),
  (pg_current_wal_flush_lsn() - '0/0')::int8
  FROM c OFFSET 0) t
JOIN pg_catalog.pg_attribute a ON a.attrelid = $1::oid AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum";

pub(super) fn read(
    session: &PostgresSession,
    id: u32,
    publication: &str,
) -> Result<TableShape, FeedError> {
    let rows = session.rows(&Query::with_texts(SHAPE, &[&id.to_string(), publication]))?;
    let Some(table) = rows.first() else {
        return Err(FeedError::Changed("the table has been dropped".into()));
    };
    let shape = || {
        let (name, kind): (String, &str) = (table.try_get(7)?, table.try_get(8)?);
        let [is_full, has_key, is_logged, has_heirs, has_policies] =
            [9, 10, 11, 12, 13].map(|at| table.try_get::<_, bool>(at));
        let (is_full, has_key, is_logged) = (is_full?, has_key?, is_logged?);
        let (has_heirs, has_policies) = (has_heirs?, has_policies?);
        let (mut columns, mut key) = (Vec::new(), Vec::new());
        for row in &rows {
            let (name, place): (String, Option<i32>) = (row.try_get(0)?, row.try_get(6)?);
            key.extend(place.map(|place| (place, name.clone())));
            columns.push(ColumnShape {
                name,
                number: row.try_get(1)?,
                sql_type: type_name(row.try_get(2)?, row.try_get(3)?),
                stamp: row.try_get(4)?,
                is_generated: row.try_get(5)?,
                is_identity: is_full || has_key && place.is_some(),
            });
        }
        key.sort();
        let lacks_identity = !is_full && !has_key;
        let obstacle = match kind {
            "r" | "p" if !is_logged => Some("is unlogged, or has a partition that is".into()),
            "r" if has_heirs => Some("has tables that inherit from it; follow each alone".into()),
            "r" | "p" if has_policies => Some(
                "has row security, which the log ignores; use a role with BYPASSRLS".into(),
            ),
            "r" if lacks_identity => Some(format!(
                "has no replica identity, so publishing it would make its updates fail; give it a \
                 primary key, or run ALTER TABLE {name} REPLICA IDENTITY FULL"
            )),
            "p" if lacks_identity => Some(
                "is partitioned, and needs a primary key as the replica identity of every partition"
                    .into(),
            ),
            "r" | "p" => None,
            _ => Some("is not a table, and only a table's changes are logged".to_owned()),
        };
        Ok::<_, tokio_postgres::Error>(TableShape {
            id,
            obstacle: obstacle.map(|why: String| format!("{name} {why}")),
            name,
            columns,
            key: key.into_iter().map(|(_, name)| name).collect(),
            is_partitioned: kind == "p",
            storage: table.try_get(14)?,
            membership: table.try_get(15)?,
            position: table.try_get::<_, i64>(16)? as u64,
        })
    };
    Ok(shape().map_err(Failure::from)?)
}
