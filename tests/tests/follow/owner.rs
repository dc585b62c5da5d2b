//! Whatever the table's owner does to it, and with no follower running, its rows can still be written.

use crate::{FOLLOW, Site, rows};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0)";
const WRITES: &str = "UPDATE t SET v = v + 1; DELETE FROM t WHERE id = 0";

fn version(site: &Site) -> u32 {
    site.sql("SHOW server_version_num").parse::<u32>().unwrap() / 10_000
}

#[test]
#[ignore = "needs tools/servers"]
fn a_table_that_loses_its_identity_takes_writes_at_once_and_is_read_again_when_it_has_one() {
    let by_index = "CREATE UNIQUE INDEX i ON t (id); ALTER TABLE t REPLICA IDENTITY USING INDEX i";
    let partitioned =
        "DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY LIST (id);
                       CREATE TABLE part PARTITION OF t DEFAULT; INSERT INTO t VALUES (1, 0)";
    for (before, loss, repair) in [
        ("", "ALTER TABLE t DROP CONSTRAINT t_pkey", "ALTER TABLE t ADD PRIMARY KEY (id)"),
        (
            "",
            "SET session_replication_role = replica; ALTER TABLE t REPLICA IDENTITY NOTHING",
            "ALTER TABLE t REPLICA IDENTITY FULL",
        ),
        (by_index, "DROP INDEX i", by_index),
        (
            partitioned,
            "ALTER TABLE part REPLICA IDENTITY NOTHING",
            "ALTER TABLE part REPLICA IDENTITY DEFAULT",
        ),
    ] {
        let site = Site::new(&format!("{TABLE}; {before}"));
        site.ok(&format!("{FOLLOW} --once"));
        site.sql(&format!("BEGIN; {loss}; {WRITES}; COMMIT; {WRITES}; {repair}"));
        site.says(&format!("{FOLLOW} --once"), 0, &["read again"]);
        assert_eq!(rows(&site.sandbox), "1,2", "{loss}");
        site.sql(&format!("{loss}; {WRITES}"));
        site.says(&format!("{FOLLOW} --once"), 2, &["replica identity", "--rebuild"]);
        assert_eq!((rows(&site.sandbox), site.leftovers()), ("1,2".into(), "0|0".into()));
    }
}

#[test]
#[ignore = "needs tools/servers"]
fn without_an_event_trigger_a_key_is_dropped_only_together_with_the_publication() {
    let role = format!("owner_{}", std::process::id());
    let site = Site::new(TABLE);
    let (place, database) = (site.url.split_once('@').unwrap().1, site.url.rsplit('/').next());
    site.sql(&format!(
        "CREATE ROLE {role} LOGIN REPLICATION PASSWORD 'secret'; ALTER TABLE t OWNER TO {role};
         GRANT CREATE ON DATABASE {} TO {role}",
        database.unwrap()
    ));
    let follow = format!("fileset follow ref.fs postgres://{role}:secret@{place} --table t --once");
    site.says(&follow, 0, &["may not make an event trigger"]);
    site.sql(&format!("{WRITES}; REINDEX TABLE CONCURRENTLY t; {WRITES}"));
    site.says(&follow, 0, &["2 changes"]);
    assert_eq!(rows(&site.sandbox), "1,2");
    if version(&site) >= 15 {
        let drop = "ALTER TABLE t DROP CONSTRAINT t_pkey";
        site.says(&format!("psql -X \"$DB\" -c '{drop}'"), 1, &["publication fileset_", "CASCADE"]);
        site.sql(&format!("{drop} CASCADE; {WRITES}; ALTER TABLE t ADD PRIMARY KEY (id)"));
        site.ok(&format!("{follow} --rebuild"));
    }
    site.sql("DROP TABLE t");
}

#[test]
#[ignore = "needs tools/servers"]
fn a_generated_column_in_the_identity_stops_no_write() {
    let site = Site::new(&format!(
        "{TABLE}; ALTER TABLE t REPLICA IDENTITY FULL, ADD twice int GENERATED ALWAYS AS (2 * v) STORED"
    ));
    let has_them_logged = version(&site) >= 18;
    if !has_them_logged {
        site.says(&format!("{FOLLOW} --once"), 2, &["generated column \"twice\""]);
    }
    let flags = if has_them_logged { "--key id" } else { "--key id --select v" };
    site.ok(&format!("{FOLLOW} --once {flags}"));
    site.sql(WRITES);
    site.assert_equals_a_rebuild(flags);
    if has_them_logged {
        site.sql(&format!("ALTER TABLE t ADD w int GENERATED ALWAYS AS (v) VIRTUAL; {WRITES}"));
        site.says(&format!("{FOLLOW} --once"), 2, &["virtual column"]);
    }
}
