//! What the catalog says of a followed table, and whether it can be followed at all.

use fileset_values::printable;
use tokio_postgres::Row;

use super::super::PostgresSession;
use super::super::queries::Query;
use super::FeedError;

const NUMERIC: u32 = 1700;

/// A column of a table.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ColumnShape {
    /// Its name.
    pub name: String,
    /// Its number, which a column that takes its name does not share.
    pub number: i16,
    /// Changes whenever its values would be read differently.
    pub sql_type: String,
    /// Changes whenever anything about it is altered.
    pub stamp: String,
    /// The labels of its enum, oldest first.
    pub labels: Vec<String>,
    /// Whether the server computes it, and leaves it out of the log.
    pub is_generated: bool,
    /// Whether the log has its old value, for a row that is changed or deleted.
    pub is_identity: bool,
}

impl ColumnShape {
    /// The column as it is `now`, unless it can no longer be followed as this one.
    pub fn check<'a>(&self, now: Option<&'a Self>) -> Result<&'a Self, FeedError> {
        Err(self.changed(match now {
            None => "has been dropped or renamed",
            Some(now) if now.sql_type != self.sql_type => "has another type",
            Some(now) if self.is_identity && !now.is_identity => "has left the replica identity",
            Some(now) => return Ok(now),
        }))
    }

    /// The error for a column that a fileset of the whole table lacks.
    pub fn as_new(&self) -> FeedError {
        self.changed("is new")
    }

    fn changed(&self, how: &str) -> FeedError {
        FeedError::Changed(format!("the table's column \"{}\" {how}", printable(&self.name)))
    }
}

/// A table, as it is at one moment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableShape {
    /// Its number, which a table that takes its name does not share.
    pub id: u32,
    /// Its name, fit for SQL.
    pub name: String,
    /// The name of its schema.
    pub schema: String,
    /// Its columns.
    pub columns: Vec<ColumnShape>,
    /// The columns of its primary key, or of the index that stands for one.
    pub key: Vec<String>,
    /// The index that is its replica identity, as a literal of SQL.
    pub identity_index: Option<String>,
    /// Whether its rows are in partitions.
    pub is_partitioned: bool,
    /// Changes when the table or a partition is rewritten, truncated, attached or detached.
    pub storage: String,
    /// Changes when the table leaves its publication. `None` unless that has every change.
    pub membership: Option<u32>,
    /// Whether its publication has been told to pass nothing on.
    pub is_suspended: bool,
    /// Why it cannot be followed, and what to do.
    pub obstacle: Option<String>,
    /// How far the server's log reached.
    pub position: u64,
    /// The server's major version.
    pub server_version: i32,
}

/// A length or a precision changes no value that is stored, but a scale changes its Arrow type.
pub(super) fn type_name(id: u32, modifier: i32) -> String {
    if id == NUMERIC { format!("{id}({modifier})") } else { id.to_string() }
}

/// A column that an older server lacks is read through `to_jsonb`. The one row filter that leaves out
/// no row is that by which a publication depends on an index.
const SHAPE: &str = "
WITH c AS (SELECT c.*, nspname, current_setting('server_version_num')::int / 10000 AS version
  FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE c.oid = $1::oid),
leaves AS (SELECT l.oid, l.relfilenode, l.relreplident, l.relpersistence, l.relkind
  FROM pg_partition_tree($1::oid) t JOIN pg_catalog.pg_class l ON l.oid = t.relid WHERE t.isleaf),
keys AS (SELECT i.indkey[:i.indnkeyatts - 1] AS numbers, i.indimmediate AND i.indisvalid AND
    CASE c.relreplident WHEN 'd' THEN i.indisprimary WHEN 'i' THEN i.indisreplident
    ELSE c.relreplident = 'f' AND i.indisprimary END AS is_identity, i.indexrelid
  FROM c JOIN pg_catalog.pg_index i ON i.indrelid = c.oid AND (i.indisprimary OR i.indisreplident)
  ORDER BY 2 DESC LIMIT 1),
published AS (SELECT p.*, r.oid AS membership, to_jsonb(p) || to_jsonb(r) AS newer
  FROM pg_catalog.pg_publication p JOIN pg_catalog.pg_publication_rel r ON r.prpubid = p.oid
  WHERE p.pubname = $2::name AND r.prrelid = $1::oid)
SELECT a.attname::text, a.attnum, a.atttypid, a.atttypmod, a.xmin::text AS stamp,
  a.attgenerated = 'v' OR a.attgenerated = 's' AND version < 18 AS is_generated,
  array(SELECT enumlabel::text FROM pg_catalog.pg_type y JOIN pg_catalog.pg_enum e
    ON enumtypid IN (y.oid, typelem, typbasetype) WHERE y.oid = a.atttypid ORDER BY e.oid) AS labels,
  array_position((SELECT numbers FROM keys), a.attnum) AS key_place, t.*
FROM (SELECT format('%I.%I', nspname, relname) AS name, nspname::text, relkind::text, version,
  relreplident = 'f' AND relkind = 'r' AS is_full,
  coalesce((SELECT is_identity FROM keys), false) AND NOT EXISTS (SELECT FROM leaves
    WHERE c.relkind = 'p' AND (relreplident NOT IN ('d', 'f') OR c.relreplident = 'i')) AS has_key,
  (SELECT quote_literal(format('%I.%I', c.nspname, i.relname)) FROM keys JOIN pg_catalog.pg_class i
    ON i.oid = indexrelid WHERE is_identity AND (c.relreplident <> 'f' OR c.relkind = 'p')) AS identity_index,
  (relreplident = 'f' OR EXISTS (SELECT FROM leaves WHERE relreplident = 'f')) AND EXISTS (SELECT
    FROM pg_catalog.pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v' AND NOT attisdropped)
    AS has_virtual_identity,
  relpersistence = 'p' AND NOT EXISTS (SELECT FROM leaves WHERE relpersistence <> 'p' OR relkind <> 'r')
    AS is_logged,
  relkind = 'r' AND EXISTS (SELECT FROM pg_catalog.pg_inherits WHERE inhparent = c.oid) AS has_heirs,
  row_security_active(c.oid) AS has_policies,
  concat(relfilenode, ':', (SELECT concat(count(*), ':', sum(oid::int8), ':', sum(relfilenode::int8))
    FROM leaves)) AS storage,
  (SELECT membership FROM published WHERE pubinsert AND pubupdate AND pubdelete AND pubtruncate
    AND coalesce(newer ->> 'prqual' ~ '^[{]NULLTEST :arg [{]CONST :consttype 2205 [^}]*[}] :nulltesttype 1 ', true)
    AND newer ->> 'prattrs' IS NULL AND coalesce(newer ->> 'pubgencols', 's') = 's'
    AND (c.relkind <> 'p' OR pubviaroot)) AS membership,
  EXISTS (SELECT FROM published WHERE NOT (pubinsert OR pubupdate OR pubdelete OR pubtruncate))
    AS is_suspended,
  (pg_current_wal_flush_lsn() - '0/0')::int8 AS position
  FROM c OFFSET 0) t
JOIN pg_catalog.pg_attribute a ON a.attrelid = $1::oid AND a.attnum > 0 AND NOT a.attisdropped
ORDER BY a.attnum";

/// Why a table cannot be followed, and what to do.
fn obstacle(table: &Row, name: &str) -> Result<Option<String>, tokio_postgres::Error> {
    let holds = |column: &str| table.try_get::<_, bool>(column);
    let lacks_identity = !holds("is_full")? && !holds("has_key")?;
    let why = match table.try_get("relkind")? {
        "r" | "p" if !holds("is_logged")? => "is unlogged, or has a partition that is",
        "r" if holds("has_heirs")? => "has tables that inherit from it; follow each alone",
        "r" | "p" if holds("has_policies")? => {
            "has row security, which the log ignores; use a role with BYPASSRLS"
        }
        "r" if lacks_identity => &format!(
            "has no replica identity, so publishing it would make its updates fail; give it a primary \
             key, or run ALTER TABLE {name} REPLICA IDENTITY FULL"
        ),
        "p" if lacks_identity => {
            "is partitioned, and needs a primary key as the replica identity of every partition"
        }
        "r" | "p" if holds("has_virtual_identity")? => {
            "has a virtual column in its replica identity, so publishing it would make its updates \
             fail; make its primary key the identity"
        }
        "r" | "p" => return Ok(None),
        _ => "is not a table, and only a table's changes are logged",
    };
    Ok(Some(format!("{name} {why}")))
}

pub(super) fn read(
    session: &PostgresSession,
    id: u32,
    publication: &str,
) -> Result<TableShape, FeedError> {
    let rows = session.rows(&Query::with_texts(SHAPE, &[&id.to_string(), publication]))?;
    let Some(table) = rows.first() else {
        return Err(FeedError::Changed("the table has been dropped".into()));
    };
    let (is_full, has_key): (bool, bool) = (table.try_get("is_full")?, table.try_get("has_key")?);
    let (mut columns, mut key) = (Vec::new(), Vec::new());
    for row in &rows {
        let (name, place): (String, Option<i32>) =
            (row.try_get("attname")?, row.try_get("key_place")?);
        key.extend(place.map(|place| (place, name.clone())));
        columns.push(ColumnShape {
            name,
            number: row.try_get("attnum")?,
            sql_type: type_name(row.try_get("atttypid")?, row.try_get("atttypmod")?),
            stamp: row.try_get("stamp")?,
            labels: row.try_get("labels")?,
            is_generated: row.try_get("is_generated")?,
            is_identity: is_full || has_key && place.is_some(),
        });
    }
    key.sort();
    let name: String = table.try_get("name")?;
    Ok(TableShape {
        id,
        obstacle: obstacle(table, &name)?,
        name,
        schema: table.try_get("nspname")?,
        columns,
        key: key.into_iter().map(|(_, name)| name).collect(),
        identity_index: table.try_get("identity_index")?,
        is_partitioned: table.try_get::<_, &str>("relkind")? == "p",
        storage: table.try_get("storage")?,
        membership: table.try_get("membership")?,
        is_suspended: table.try_get("is_suspended")?,
        position: table.try_get::<_, i64>("position")? as u64,
        server_version: table.try_get("version")?,
    })
}
