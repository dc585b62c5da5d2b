//! The publication, and what keeps it from harming its table.
//!
//! PostgreSQL refuses the updates and deletes of a published table that has no replica identity. So a
//! *guard*, an event trigger, suspends the publication in the very command that takes the identity away.
//! Where the role may not make one, the publication depends on the identity's index, which can then be
//! dropped only together with it.

use super::{Connection, FeedError, TableShape};
use crate::database::sql::quote;

/// It runs after every command of every role, so it takes no lock on a table, and never fails.
const GUARD: &str = "
BEGIN
  IF EXISTS (
    WITH RECURSIVE tables(id) AS (
      SELECT r.prrelid FROM pg_publication p JOIN pg_publication_rel r ON r.prpubid = p.oid
        WHERE p.pubname = '{name}' AND (p.pubupdate OR p.pubdelete)
      UNION SELECT inhrelid FROM pg_inherits JOIN tables ON inhparent = id)
    SELECT FROM tables JOIN pg_class c ON c.oid = id AND c.relkind = 'r'
    WHERE CASE c.relreplident
      WHEN 'f' THEN EXISTS (SELECT FROM pg_attribute
        WHERE attrelid = id AND attgenerated = 'v' AND NOT attisdropped)
      ELSE NOT EXISTS (SELECT FROM pg_index WHERE indrelid = id AND indisvalid AND indimmediate
        AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END) END)
  THEN
    ALTER PUBLICATION \"{name}\" SET (publish = '');
    RAISE WARNING 'the publication {name} is suspended, since its table has no usable replica identity'
      USING HINT = 'Its fileset stays as it is until the table has one again, and is read anew.';
  END IF;
EXCEPTION WHEN OTHERS THEN
  RAISE WARNING 'could not check the publication {name}: %', SQLERRM;
END";

impl Connection<'_> {
    /// If the server refuses a statement, the error says who could run it.
    fn run_or_ask(&self, statement: &str, (who, shown): (&str, &str)) -> Result<(), FeedError> {
        self.run(statement).map_err(|error| match error {
            FeedError::Lasting(cause) => {
                FeedError::Lasting(format!("{cause}; have {who} run {shown}"))
            }
            other => other,
        })
    }

    /// The guard's function, if there is a guard.
    fn guard_function(&self) -> Result<Option<String>, FeedError> {
        let sql = "SELECT evtfoid::regprocedure::text FROM pg_catalog.pg_event_trigger \
                   WHERE evtname = $1::name";
        Ok(self.ask(sql, &[&self.feed.name])?.map(|[function]| function))
    }

    /// Says whether there is a guard, having made one if the role may.
    fn guard(&self, table: &TableShape) -> Result<bool, FeedError> {
        if self.guard_function()?.is_some() {
            return Ok(true);
        }
        let (name, body) = (quote(&self.feed.name, '"'), GUARD.replace("{name}", &self.feed.name));
        let function = format!("{}.{name}()", quote(&table.schema, '"'));
        let create = format!(
            "DROP FUNCTION IF EXISTS {function}; \
             CREATE FUNCTION {function} RETURNS event_trigger LANGUAGE plpgsql \
             SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET jit = off AS $${body}$$; \
             CREATE EVENT TRIGGER {name} ON ddl_command_end EXECUTE FUNCTION {function}; \
             ALTER EVENT TRIGGER {name} ENABLE ALWAYS"
        );
        match self.run(&create) {
            Err(FeedError::Lasting(_)) => Ok(false),
            made => made.map(|()| true),
        }
    }

    /// Publishes a table, unless the publication has it already. Says whether there is a guard.
    pub fn publish(&self, table: &TableShape) -> Result<bool, FeedError> {
        let (name, is_guarded) = (quote(&self.feed.name, '"'), self.guard(table)?);
        if table.membership.is_some() {
            return Ok(is_guarded);
        }
        let only = if table.is_partitioned { "" } else { "ONLY " };
        let mut create = format!("CREATE PUBLICATION {name} FOR TABLE {only}{}", table.name);
        if let Some(index) = table.identity_index.as_ref().filter(|_| !is_guarded)
            && table.server_version >= 15
        {
            create += &format!(" WHERE ({index}::regclass IS NOT NULL)");
        }
        let options = [
            (table.is_partitioned, "publish_via_partition_root"),
            // Otherwise updates fail, if the identity has such a column.
            (table.server_version >= 18, "publish_generated_columns = stored"),
        ];
        let options: Vec<_> = options.iter().filter(|it| it.0).map(|it| it.1).collect();
        if !options.is_empty() {
            create += &format!(" WITH ({})", options.join(", "));
        }
        let replace = format!("DROP PUBLICATION IF EXISTS {name}; {create}");
        self.run_or_ask(&replace, ("the table's owner", &replace)).map(|()| is_guarded)
    }

    /// Drops the publication and its guard, and says whether there was each.
    pub fn drop_publication(&self) -> Result<[bool; 2], FeedError> {
        let sql = "SELECT pubname::text FROM pg_catalog.pg_publication WHERE pubname = $1::name";
        let publication = self.ask(sql, &[&self.feed.name])?;
        let drops = [
            publication.map(|[name]| format!("DROP PUBLICATION {}", quote(&name, '"'))),
            self.guard_function()?.map(|function| format!("DROP FUNCTION {function} CASCADE")),
        ];
        let all = drops.iter().flatten().cloned().collect::<Vec<_>>().join("; ");
        if !all.is_empty() {
            self.run_or_ask(&all, ("its owner", &all))?;
        }
        Ok(drops.map(|it| it.is_some()))
    }
}
