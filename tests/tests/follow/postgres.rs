//! Every kind of change, value and fileset ends as a rebuild does.

use std::time::Duration;

use crate::{FOLLOW, Site, eventually, info, rows};

/// Text that neither compresses nor fits in a page.
const LONG: &str = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 400))";

#[test]
#[ignore = "needs tools/servers"]
fn inserts_updates_deletes_changed_keys_and_truncation_arrive() {
    let site = Site::new(
        "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')",
    );
    let follower = site.follow("--stats stats.json");
    let position = info(&site.sandbox)["position"].clone();
    for (sql, expected) in [
        (
            "INSERT INTO t VALUES (4, 'd'); UPDATE t SET v = NULL WHERE id = 1; DELETE FROM t WHERE id = 2",
            "1, 3,c 4,d",
        ),
        ("UPDATE t SET id = id + 10 WHERE id > 1", "1, 13,c 14,d"),
        (
            "BEGIN; DELETE FROM t; ROLLBACK; BEGIN; INSERT INTO t VALUES (5, 'lost'); TRUNCATE t; INSERT INTO t VALUES (6, 'f'); COMMIT",
            "6,f",
        ),
        ("TRUNCATE t", ""),
        ("INSERT INTO t VALUES (7, 'g')", "7,g"),
    ] {
        site.sql(sql);
        eventually(sql, || rows(&site.sandbox) == expected);
    }
    let described = info(&site.sandbox);
    assert_eq!((&described["follows"], &described["rows"]), (&"public.t".into(), &1.into()));
    assert_ne!(described["position"], position);
    assert!(!site.ok("cat ref.fs/*.manifest").contains(site.url.split([':', '@']).nth(2).unwrap()));
    for writer in [FOLLOW, "fileset compact ref.fs", "fileset unfollow ref.fs env:DB"] {
        site.says(writer, 2, &["another process is writing"]);
    }
    assert!(follower.end("-TERM").success());
    assert!(site.sandbox.read("stats.json").contains("\"changes\": 8"));
    assert_eq!(site.leftovers(), "1|1");
    site.says(
        "fileset unfollow ref.fs env:DB",
        0,
        &["dropped the replication slot", "publication"],
    );
    assert_eq!((site.leftovers(), rows(&site.sandbox)), ("0|0".into(), "7,g".into()));
    assert!(info(&site.sandbox)["follows"].is_null());
    site.sql("DELETE FROM t");
    site.assert_equals_a_rebuild("--key id");
}

#[test]
#[ignore = "needs tools/servers"]
fn every_type_arrives_as_a_build_reads_it_whatever_the_roles_settings() {
    let site = Site::new(
        "CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN price AS numeric(7,2);
         CREATE TABLE t (id bigint PRIMARY KEY, b bool, s int2, r float4, f float8, d numeric(12,3), n numeric,
           m money, day date, ts timestamp, tz timestamptz, u uuid, c char(5), x text, y bytea, e mood, p price,
           j jsonb, a int[], i interval, ip inet, tm time, o oid, dr daterange, \"odd \"\"name\" name);
         DO $$ DECLARE setting text; BEGIN FOREACH setting IN ARRAY ARRAY['DateStyle = German',
           'IntervalStyle = sql_standard', 'bytea_output = escape', 'extra_float_digits = -10',
           'TimeZone = ''Pacific/Chatham'''] LOOP
           EXECUTE format('ALTER DATABASE %I SET %s', current_database(), setting); END LOOP; END $$",
    );
    site.ok(&format!("{FOLLOW} --once"));
    site.sql(
        "SET DateStyle = ISO; INSERT INTO t (id) VALUES (0); INSERT INTO t VALUES
         (1, true, -5, 0.1, 0.1::float8 + 0.2, -1.5, 1e-30, -1234.05, '2024-02-29', '1969-12-31 23:59:59.5',
          '1900-01-01 00:00:00.000001+05:30', gen_random_uuid(), 'ab', E'é\\n\"', '\\x00ff5c', 'ok', 9.99,
          '{\"a\": [1]}', '{1,NULL}', '1 year -2 days 3.5 seconds', '10.0.0.1', '24:00', 4294967295,
          '[2024-01-02,2024-03-04)', 'n'),
         (2, false, 0, 'NaN', '-Infinity', 0, 'NaN', 0, 'infinity', '-infinity', 'infinity', NULL, '', '', '',
          'sad', 0, 'null', '{}', '0', '::1/64', '00:00', 0, 'empty', ''),
         (3, NULL, NULL, 3e38, 5e-324, NULL, 100, 0.07, '0044-03-15 BC', '0001-02-29 01:02:03 BC',
          '12345-06-07 08:09:10.11', NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
    );
    site.ok(&format!("{FOLLOW} --once; fileset build env:DB --table t -o built.fs --key id"));
    assert_eq!(site.ok("fileset diff ref.fs built.fs --rows --format jsonl"), "");
    assert_eq!(info(&site.sandbox)["rows"], 4);
}

#[test]
#[ignore = "needs tools/servers"]
fn long_values_that_the_log_leaves_out_are_kept() {
    let site = Site::new(&format!(
        "CREATE TABLE t (id text PRIMARY KEY, n int, long text, blob bytea);
         INSERT INTO t VALUES ('a', 0, {LONG}, {LONG}::bytea), ('b', 0, {LONG}, NULL);
         INSERT INTO t VALUES (left({LONG}, 2500), 0, 'short', NULL)"
    ));
    let flags = "--key id --let 'head=left(long, 5)'";
    site.ok(&format!("{FOLLOW} {flags} --once"));
    site.sql(&format!(
        "UPDATE t SET n = 1; UPDATE t SET id = 'z' WHERE id = 'a'; INSERT INTO t VALUES ('c', 0, {LONG}, NULL);
         UPDATE t SET n = 2; UPDATE t SET id = 'a', n = 3 WHERE id = 'c'; UPDATE t SET long = {LONG} WHERE id = 'z'"
    ));
    site.assert_equals_a_rebuild(flags);
    site.ok(&format!("{FOLLOW} --rebuild --let 'mixed=n || long' --once"));
    site.sql("UPDATE t SET n = 4");
    site.says(
        &format!("{FOLLOW} --once"),
        2,
        &["--let \"mixed\"", "REPLICA IDENTITY FULL", "--rebuild"],
    );
    site.sql("ALTER TABLE t REPLICA IDENTITY FULL");
    site.ok(&format!("{FOLLOW} --rebuild --once"));
    site.sql("UPDATE t SET n = 5");
    site.assert_equals_a_rebuild("--key id --let 'mixed=n || long'");
}

#[test]
#[ignore = "needs tools/servers"]
fn groups_histories_ranges_and_other_keys_follow_row_by_row() {
    for (identity, flags) in [
        ("DEFAULT", "--key k --on-duplicate all"),
        ("DEFAULT", "--key k --as-of at"),
        ("DEFAULT", "--key k --range at,until"),
        ("FULL", "--key v --on-duplicate all --select k"),
        ("FULL", "--key code:nocase"),
        ("USING INDEX t_code_key", "--key code --select v"),
    ] {
        let site = Site::new(&format!(
            "CREATE TABLE t (k int, at int, until int, v int, code text NOT NULL UNIQUE, PRIMARY KEY (k, at));
             ALTER TABLE t REPLICA IDENTITY {identity};
             INSERT INTO t SELECT n % 5, n * 10, n * 10 + 5, n % 3, 'C' || n FROM generate_series(1, 60) n"
        ));
        site.ok(&format!("{FOLLOW} {flags} --once"));
        site.sql(
            "DELETE FROM t WHERE at % 70 = 0; UPDATE t SET v = v + 1 WHERE k = 1; UPDATE t SET k = 7 WHERE at < 100;
             UPDATE t SET at = at + 1, code = code || 'x' WHERE k = 2; INSERT INTO t VALUES (9, 1, NULL, NULL, 'new');
             BEGIN; INSERT INTO t VALUES (9, 5, NULL, 1, 'newer'); UPDATE t SET until = 5 WHERE code = 'new'; COMMIT",
        );
        site.assert_equals_a_rebuild(flags);
    }
}

#[test]
#[ignore = "needs tools/servers"]
fn a_transaction_larger_than_the_memory_arrives_whole_though_its_keys_collide_on_the_way() {
    let site = Site::new(
        "CREATE TABLE t (id int, v text); ALTER TABLE t REPLICA IDENTITY FULL;
         INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 30000) n",
    );
    site.ok(&format!("{FOLLOW} --key id --once --keep 9"));
    site.sql("UPDATE t SET id = id + 10000");
    site.ok(&format!("{FOLLOW} --once --memory 16M"));
    for kept in info(&site.sandbox)["generations"].as_array().unwrap() {
        assert_eq!(kept["rows"], 30_000);
    }
    site.assert_equals_a_rebuild("--key id");
    site.sql("INSERT INTO t VALUES (20000, 'twin')");
    site.says(&format!("{FOLLOW} --once"), 1, &["duplicate key", "20000", "--rebuild"]);
}

#[test]
#[ignore = "needs tools/servers"]
fn what_the_log_does_not_tell_is_read_again() {
    let site = Site::new(
        "CREATE TABLE t (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
         CREATE TABLE high PARTITION OF t FOR VALUES FROM (10) TO (20); INSERT INTO t VALUES (1, 1), (2, 2)",
    );
    site.ok(&format!("{FOLLOW} --once"));
    site.sql("UPDATE t SET id = 12 WHERE id = 2; INSERT INTO high VALUES (13, 3)");
    site.says(&format!("{FOLLOW} --once"), 0, &["3 changes"]);
    site.assert_equals_a_rebuild("--key id");
    let _follower = site.follow("");
    site.sql("TRUNCATE low");
    eventually("the partition emptied", || rows(&site.sandbox) == "12,2 13,3");

    let plain =
        Site::alone("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1)");
    plain.ok(&format!("{FOLLOW} --once"));
    plain.sql("VACUUM FULL t");
    plain.says(&format!("{FOLLOW} --once --stats stats.json"), 0, &[]);
    assert!(plain.sandbox.read("stats.json").contains("\"builds\": 0"));
    plain.sql("ALTER TABLE t ALTER v TYPE int USING v * 100");
    plain.assert_equals_a_rebuild("--key id");

    plain.sql("CREATE TYPE mood AS ENUM ('sad'); ALTER TABLE t ADD m mood DEFAULT 'sad'");
    plain.ok(&format!("{FOLLOW} --once --rebuild"));
    plain.sql("ALTER TYPE mood ADD VALUE 'ok' BEFORE 'sad'; INSERT INTO t VALUES (2, 2, 'ok')");
    plain.says(&format!("{FOLLOW} --once"), 0, &["1 change"]);
    plain.sql("ALTER TYPE mood RENAME VALUE 'ok' TO 'fine'");
    plain.ok(&format!("{FOLLOW} --once"));
    assert_eq!(rows(&plain.sandbox), "1,100,sad 2,2,fine");
}

#[test]
#[ignore = "needs tools/servers"]
fn catching_up_includes_commits_that_did_not_wait_for_the_disk() {
    let site = Site::new("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0)");
    site.ok(&format!("{FOLLOW} --once"));
    for round in 1..4 {
        site.sql("SET synchronous_commit = off; UPDATE t SET v = v + 1");
        site.ok(&format!("{FOLLOW} --once"));
        assert_eq!(rows(&site.sandbox), format!("1,{round}"));
    }
}

#[test]
#[ignore = "needs tools/servers"]
fn max_age_knows_a_quiet_table_from_a_dead_follower() {
    let site = Site::new("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE other (n int)");
    let (follower, probe) =
        (site.follow("--heartbeat 100ms"), "echo id | fileset probe ref.fs --max-age 1500ms");
    let written = site.sql("INSERT INTO other VALUES (1); SELECT pg_current_wal_lsn()");
    std::thread::sleep(Duration::from_millis(1600));
    eventually("a quiet table is fresh", || site.sandbox.run(probe).status == 0);
    // Other tables' changes must not pile up behind the slot.
    let passed = format!(
        "SELECT confirmed_flush_lsn >= '{written}' FROM pg_replication_slots WHERE database = current_database()"
    );
    eventually("the slot moved on", || site.sql(&passed) == "t");
    follower.end("-KILL");
    std::thread::sleep(Duration::from_millis(1600));
    site.says(probe, 1, &["--max-age"]);
}

#[test]
#[ignore = "needs tools/servers"]
fn a_fileset_that_was_built_by_hand_keeps_its_options_and_a_role_needs_no_more_than_to_replicate() {
    let role = format!("reader_{}", std::process::id());
    let site = Site::new(&format!(
        "CREATE TABLE t (id int PRIMARY KEY, v text, w text); INSERT INTO t VALUES (1, 'a', 'x');
         CREATE ROLE {role} LOGIN PASSWORD 'secret'; GRANT SELECT ON t TO {role}"
    ));
    site.ok("fileset build env:DB --table t -o ref.fs --key id --select v");
    let tls = std::env::var("FILESET_TEST_POSTGRES_TLS").unwrap();
    let (place, tls) = (site.url.split_once('@').unwrap().1, tls.split_once('?').unwrap().1);
    let follow = format!(
        "fileset follow ref.fs 'postgres://{role}:secret@{place}?{tls}&channel_binding=require' --table t --once --slot {role}"
    );
    site.says(&follow, 2, &[&format!("ALTER ROLE \"{role}\" REPLICATION")]);
    site.sql(&format!("ALTER ROLE {role} REPLICATION"));
    let create = format!("CREATE PUBLICATION \"fileset_{role}\" FOR TABLE ONLY public.t");
    let refusal = site.sandbox.says(&site.script(&follow), 2, &[&create]).stderr;
    site.sql(refusal.split_once("owner run ").unwrap().1);
    site.ok(&follow);
    site.sql(
        "ALTER TABLE t DROP w, ADD z int, ALTER v SET NOT NULL; INSERT INTO t VALUES (2, 'b', 0)",
    );
    site.ok(&follow);
    assert_eq!(rows(&site.sandbox), "1,a 2,b");
    site.says(&format!("{FOLLOW} --key v"), 2, &["another --key"]);
}
