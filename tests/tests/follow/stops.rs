//! What a follower refuses or stops at. It says what to do, and harms neither the fileset nor the table.

use std::sync::PoisonError;

use crate::{FOLLOW, SERVER, SERVERS, Site, eventually, rows};

const TABLE: &str = "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a')";

#[test]
#[ignore = "needs tools/servers"]
fn a_table_that_cannot_be_followed_is_refused_before_anything_is_made() {
    let site = Site::new(
        "CREATE TABLE bare (id int); INSERT INTO bare VALUES (1); CREATE VIEW seen AS SELECT * FROM bare;
         CREATE TABLE nothing (id int PRIMARY KEY); ALTER TABLE nothing REPLICA IDENTITY NOTHING;
         CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE); CREATE UNLOGGED TABLE quick (id int PRIMARY KEY);
         CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent);
         CREATE TABLE t (id int PRIMARY KEY, v text);
         INSERT INTO t VALUES (1, 'a'), (2, 'a')",
    );
    for (flags, status, words) in [
        ("bare", 2, "ALTER TABLE public.bare REPLICA IDENTITY FULL"),
        ("bare --key id", 2, "would make its updates fail"),
        ("nothing", 2, "no replica identity"),
        ("deferred", 2, "no replica identity"),
        ("seen --key id", 2, "not a table"),
        ("quick", 2, "unlogged"),
        ("parent", 2, "inherit"),
        ("absent", 2, "no table \"absent\""),
        ("t --key v --select id", 2, "old \"v\""),
        ("t --select v --on-duplicate last", 2, "--on-duplicate all"),
        ("t --select v --type v:int", 1, "\"a\""),
    ] {
        site.says(
            &format!("fileset follow ref.fs env:DB --once --table {flags}"),
            status,
            &[words],
        );
        assert_eq!(site.leftovers(), "0|0", "{flags}");
        assert!(!site.sandbox.path("ref.fs").exists());
    }
    site.sql("UPDATE bare SET id = 2; DELETE FROM bare");
    site.says("fileset follow ref.fs sqlite:x.db --table t", 2, &["--changes debezium"]);
}

#[test]
#[ignore = "needs tools/servers"]
fn a_changed_schema_stops_it_whether_it_runs_or_not() {
    for (is_running, change, words) in [
        (true, "ADD w int DEFAULT 7", "\"w\" is new"),
        (true, "DROP CONSTRAINT t_pkey", "replica identity"),
        (false, "DROP v, ADD v text", "\"v\" has been dropped"),
        (false, "ALTER id TYPE bigint", "\"id\" has another type"),
        // Only the log shows a change that has been undone.
        (
            false,
            "RENAME v TO w; INSERT INTO t VALUES (2, 'b'); ALTER TABLE t RENAME w TO v",
            "\"v\" has been dropped",
        ),
    ] {
        let site = Site::new(TABLE);
        let mut follower = Some(site.follow("--heartbeat 50ms"));
        follower.take_if(|_| !is_running).map(|it| it.end("-KILL"));
        site.sql(&format!("ALTER TABLE t {change}"));
        assert_eq!(follower.unwrap_or_else(|| site.spawn(FOLLOW)).status(), Some(2));
        let log = site.sandbox.read("log");
        assert!(log.contains(words) && log.contains("--rebuild"), "{log}");
        assert_eq!((rows(&site.sandbox), site.leftovers()), ("1,a".into(), "0|0".into()));
        site.sql("UPDATE t SET v = 'b'; ALTER TABLE t REPLICA IDENTITY FULL");
        site.ok(&format!("{FOLLOW} --rebuild --once"));
        site.assert_equals_a_rebuild("--key id");
    }
}

#[test]
#[ignore = "needs tools/servers"]
fn a_table_that_gives_its_name_to_another_is_followed_further_only_by_its_new_one() {
    let site = Site::new(TABLE);
    let follower = site.follow("--heartbeat 50ms");
    site.sql(&format!("ALTER TABLE t RENAME TO old; {TABLE}"));
    assert_eq!(follower.status(), Some(2));
    assert!(site.sandbox.read("log").contains("--table public.old"));
    site.sql("UPDATE old SET v = 'old'; UPDATE t SET v = 'new'");
    site.ok("fileset follow ref.fs env:DB --once --table public.old");
    assert_eq!(rows(&site.sandbox), "1,old");
    site.ok(&format!("{FOLLOW} --once --rebuild"));
    assert_eq!((rows(&site.sandbox), site.leftovers()), ("1,new".into(), "1|1".into()));
}

#[test]
#[ignore = "needs tools/servers"]
fn changes_that_are_lost_are_never_passed_over() {
    let own = "FROM pg_replication_slots WHERE database = current_database()";
    let psql = |sql: &str| format!("until psql -Xq \"$DB\" -c \"{sql}\"; do sleep 0.1; done");
    let site = Site::new(TABLE);
    for (harm, words) in [
        (psql(&format!("SELECT pg_drop_replication_slot(slot_name) {own}")), "is gone"),
        ("fileset rollback ref.fs".into(), "after a rollback"),
        (psql("ALTER PUBLICATION fileset_lost SET (publish = 'insert')"), "dropped or altered"),
        (
            psql(
                "DROP TABLE t; CREATE TABLE t AS SELECT 1 id, 'z' v; ALTER TABLE t ADD PRIMARY KEY (id)",
            ),
            "another table",
        ),
    ] {
        site.ok(&format!("{FOLLOW} --rebuild --once --slot lost"));
        site.sql("UPDATE t SET v = v || '+'");
        site.assert_equals_a_rebuild("--key id");
        let before = site.ok(&format!("{harm} >&2; fileset dump ref.fs"));
        site.says(&format!("{FOLLOW} --once"), 2, &[words, "--rebuild"]);
        assert_eq!(site.ok("fileset verify ref.fs; fileset dump ref.fs"), before);
    }
}

#[test]
#[ignore = "needs tools/servers"]
fn a_copy_gets_a_slot_of_its_own_and_a_fileset_that_has_moved_keeps_its_own() {
    let site = Site::new(TABLE);
    site.ok(&format!("{FOLLOW} --once; cp -r ref.fs copy.fs; fileset unfollow copy.fs env:DB"));
    site.sql("INSERT INTO t VALUES (2, 'b')");
    site.ok("fileset follow copy.fs env:DB --once; mv copy.fs moved.fs");
    site.says("fileset follow moved.fs env:DB --once", 0, &["in 1 generation"]);
    assert_eq!(site.leftovers(), "2|2");
    site.ok("fileset unfollow moved.fs env:DB");
    site.says(&format!("{FOLLOW} --once"), 0, &["1 change"]);
    assert_eq!(site.leftovers(), "1|1");
}

#[test]
#[ignore = "needs tools/servers"]
fn the_slot_of_a_fileset_that_has_been_removed_is_found_again() {
    let site = Site::new(TABLE);
    site.ok(&format!("{FOLLOW} --once; rm -r ref.fs; {FOLLOW} --once; rm -r ref.fs"));
    assert_eq!(site.leftovers(), "1|1");
    site.ok("fileset unfollow ./ref.fs/ env:DB");
    assert_eq!(site.leftovers(), "0|0");
}

#[test]
#[ignore = "needs tools/servers"]
fn a_first_build_that_is_stopped_while_it_waits_leaves_no_slot() {
    // An open transaction holds up the making of every slot on the server.
    let _alone = SERVER.write().unwrap_or_else(PoisonError::into_inner);
    let site = Site::alone(TABLE);
    let _open = site.spawn("psql -Xq \"$DB\" -c 'UPDATE t SET v = v; SELECT pg_sleep(600)'");
    let sleeper =
        "FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()";
    eventually("it is open", || site.sql(&format!("SELECT count(*) {sleeper}")) == "1");
    let follower = site.spawn(FOLLOW);
    eventually("it says why it waits", || {
        site.sandbox.read("log").contains("waiting for the transactions")
    });
    assert!(follower.end("-TERM").success());
    let leftovers = site.leftovers();
    site.sql(&format!("SELECT pg_terminate_backend(pid) {sleeper}"));
    assert_eq!(leftovers, "0|0");
}

#[test]
#[ignore = "needs tools/servers"]
fn a_missing_setting_is_named() {
    let sandbox = fileset_tests::sandbox!();
    let script = format!(
        "env -u FILESET_TEST_POSTGRES POSTGRES_SETTINGS='wal_level=replica shared_buffers=16MB' {SERVERS} run \
         --only postgres fileset follow ref.fs env:FILESET_TEST_POSTGRES --table t"
    );
    sandbox.says(&script, 2, &["ALTER SYSTEM SET wal_level = logical", "restart"]);
    assert_eq!(sandbox.list("."), [""; 0]);
}
