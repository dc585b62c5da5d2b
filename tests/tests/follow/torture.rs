//! Concurrent writers, a follower that is killed at random, and a server that restarts.

use std::collections::BTreeSet;
use std::sync::PoisonError;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use fileset::{Fileset, Resources};

use crate::{FOLLOW, SERVER, SERVERS, Site, eventually};

/// Every transaction keeps the sum of the balances, and none of its statements does.
const BANK: &str = "
CREATE TABLE t (id bigint PRIMARY KEY, balance bigint, slot int, long text);
CREATE INDEX ON t (slot);
CREATE SEQUENCE ids START 10000;
INSERT INTO t SELECT n, 100, n, CASE WHEN n % 500 = 0 THEN
  (SELECT string_agg(md5((n * m)::text), '') FROM generate_series(1, 300) m) END FROM generate_series(0, 5999) n;
CREATE PROCEDURE churn(writer int) LANGUAGE plpgsql AS $$
DECLARE low int; high int; old t;
BEGIN
  PERFORM setseed(writer / 10.0);
  LOOP
    low := floor(random() * 30) * 100; high := 3000 + floor(random() * 3000);
    UPDATE t SET balance = balance - 7, id = CASE WHEN random() < 0.2 THEN nextval('ids') ELSE id END WHERE slot = low;
    IF random() < 0.3 THEN
      DELETE FROM t WHERE slot = high RETURNING * INTO old;
      INSERT INTO t SELECT nextval('ids'), old.balance + 7, high, old.long WHERE old.id IS NOT NULL;
    ELSE
      UPDATE t SET balance = balance + 7 WHERE slot = high RETURNING * INTO old;
    END IF;
    IF old.id IS NULL OR random() < 0.1 THEN ROLLBACK; ELSE COMMIT; END IF;
    PERFORM pg_sleep(0.002);
  END LOOP;
END $$";
const TOTAL: i64 = 600_000;

/// Ends the readers, even if the test fails.
struct Done<'a>(&'a AtomicBool);

impl Drop for Done<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
#[ignore = "needs tools/servers"]
fn it_ends_equal_to_a_rebuild_and_no_reader_sees_part_of_a_transaction() {
    let _alone = SERVER.write().unwrap_or_else(PoisonError::into_inner);
    let (site, done) = (Site::alone(BANK), AtomicBool::new(false));
    let (path, follow) = (site.sandbox.path("ref.fs"), format!("{FOLLOW} --interval 5ms"));
    let write = || {
        [1, 2, 3].map(|writer| site.spawn(&format!("psql -Xq \"$DB\" -c 'CALL churn({writer})'")))
    };
    let read = || {
        let mut seen = BTreeSet::new();
        while !done.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(20));
            let Some(fileset) =
                path.join("fileset.current").exists().then(|| Fileset::open(&path).unwrap())
            else {
                continue;
            };
            let balances = fileset.scan(&Resources::default()).unwrap().map(|rows| {
                rows.unwrap().column(1).as_primitive::<Int64Type>().values().iter().sum::<i64>()
            });
            assert_eq!((balances.sum::<i64>(), fileset.rows()), (TOTAL, 6000));
            seen.insert(fileset.generation());
        }
        seen.len()
    };
    let generation = || Fileset::open(&path).map_or(0, |it| it.generation());
    std::thread::scope(|scope| {
        let (reader, ending) = (scope.spawn(read), Done(&done));
        let mut _writers = write();
        // The first kills fall within the first build.
        for round in 0..30_u64 {
            let (follower, before) = (site.spawn(&follow), generation());
            if round % 3 == 2 {
                eventually("it published", || generation() > before + 1);
            }
            std::thread::sleep(Duration::from_millis(round * 7919 % 331));
            assert_eq!(follower.end("-KILL").code(), None, "{}", site.sandbox.read("log"));
        }
        let follower = site.follow("");
        site.ok(&format!("{SERVERS} restart postgres"));
        _writers = write();
        let written = site.sql("SELECT pg_sleep(0.5); SELECT pg_current_wal_lsn()");
        let passed = format!(
            "SELECT confirmed_flush_lsn > '{written}' FROM pg_replication_slots WHERE database = current_database()"
        );
        eventually("it resumed", || site.sql(&passed) == "t");
        let end = "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE query LIKE 'CALL churn%'";
        site.sql(end);
        assert!(follower.end("-TERM").success());
        drop(ending);
        assert!(reader.join().unwrap() > 10);
    });
    assert!(!site.sandbox.read("log").contains("read public.t"), "it was built again");
    site.assert_equals_a_rebuild("--key id");
}
