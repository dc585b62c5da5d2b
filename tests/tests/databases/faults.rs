//! A database error is never a miss: what passes is retried, and what lasts ends the run.

use std::io::Write;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use crate::admin::{Dialect, Type};
use crate::fixture::{Db, with_parameters};
use crate::proxy::{Mode, Proxy};
use crate::streams::Live;

fn numbered_lines(count: usize, line: fn(usize) -> String) -> String {
    (1..=count).map(|id| line(id) + "\n").collect()
}

fn what_does_not_fit_fails_before_any_output(db: &Db) {
    db.create(&[("id", Type::Int), ("v", Type::Date)], &["id"]);
    db.insert(&[["1", "2024-01-31"]]);
    // The first row hits the fileset, and needs no database.
    db.write("in.csv", "id\n5\n1\n");
    db.write("ref.csv", "id,v,absent\n5,1,x\n");
    db.ok("build ref.csv -o r.fs --key id:int --type v:int");
    db.run("probe r.fs in.csv --fallback $URL --table nowhere").refused("nowhere");
    db.run("probe r.fs in.csv --fallback $DB").refused("absent");
    // SQLite has no dates, and so no type to refuse before it meets the value.
    if db.dialect != Dialect::Sqlite {
        db.run("probe r.fs in.csv --fallback $DB --select v").refused("\"v\"");
    }
    let run = db.run("probe r.fs in.csv --fallback $DB --select v -o out.csv");
    assert!(matches!(run.status, Some(1 | 2)) && !db.path("out.csv").exists(), "{}", run.stderr);
    db.run("build $URL --query select~nonsense~from -o q.fs --key id").refused("--query");
}

fn a_duplicate_in_the_database_breaks_the_rule_as_in_a_build(db: &Db) {
    db.create_numbered(2);
    db.insert(&[["2", "again"]]);
    db.write("in.csv", "id\n2\n");
    let run = db.run("probe $DB in.csv --on id");
    assert!(run.status == Some(1) && run.stderr.contains("--on-duplicate"), "{}", run.stderr);
}

fn a_restart_in_mid_run_loses_no_row(db: &Db) {
    db.create_numbered(300);
    let mut live = Live::start(db, &db.url, "--batch-size 50");
    db.with_server_down(|| {
        live.send(numbered_lines(300, |id| id.to_string()).trim_end());
        thread::sleep(Duration::from_millis(300));
    });
    for id in 1..=300 {
        assert_eq!(live.receive(), format!("{id},v{id}"));
    }
    assert_eq!(live.finish().0, Some(0));
}

fn half_a_reply_is_dropped_and_asked_for_again(db: &Db) {
    db.create_numbered(300);
    let proxy = Proxy::before(&db.url);
    let mut live = Live::start(db, &proxy.url, "");
    proxy.set(Mode::CutAt("v150"));
    live.send(numbered_lines(300, |id| id.to_string()).trim_end());
    for id in 1..=300 {
        assert_eq!(live.receive(), format!("{id},v{id}"));
    }
    assert!(proxy.has_cut());
    assert_eq!(live.finish().0, Some(0));
}

fn an_extract_that_breaks_off_is_never_published_short(db: &Db) {
    db.create_numbered(40_000);
    let proxy = Proxy::before(&db.url);
    proxy.set(Mode::CutAt("v30000"));
    let run = db.run_at(&proxy.url, "build $DB -o r.fs --key id --select v");
    assert!(proxy.has_cut());
    if run.status == Some(0) {
        assert_eq!(db.ok("dump r.fs").lines().count(), 40_001);
    } else {
        run.refused("run it again");
        assert_eq!(db.run("get r.fs 1").status, Some(2));
    }
}

fn a_silent_server_runs_into_the_time_limit(db: &Db) {
    db.create_numbered(3);
    let proxy = Proxy::before(&db.url);
    let mut live = Live::start(db, &proxy.url, "--query-timeout 1500ms");
    proxy.set(Mode::Silent);
    live.send("2");
    let (status, messages) = live.finish();
    assert!(status == Some(2) && messages.contains("--query-timeout"), "{messages}");
}

fn a_slow_query_runs_into_the_time_limit(db: &Db) {
    db.create_numbered(3);
    db.write("in.csv", "id\n1\n");
    let slow = match db.dialect {
        Dialect::Postgres => "(select~'x'~from~pg_sleep(20+id))",
        Dialect::Mysql => "sleep(20+id)",
        _ => "(with~recursive~c(n)~as~(select~id~union~all~select~n~from~c)~select~max(n)~from~c)",
    };
    let query = format!("--query select~id,{slow}~as~v~from~$T");
    db.run(&format!("probe $URL in.csv --on id {query} --query-timeout 1s -o out.csv"))
        .refused("--query-timeout");
    assert!(!db.path("out.csv").exists());
}

fn connecting_has_a_time_limit(db: &Db) {
    let proxy = Proxy::before(&db.url);
    proxy.set(Mode::Silent);
    let limit = if db.dialect == Dialect::Mongodb {
        "serverSelectionTimeoutMS=500"
    } else {
        "connect_timeout=1"
    };
    db.run_at(&with_parameters(&proxy.url, limit), "build $DB -o r.fs --key id").refused("gave up");
}

fn a_lasting_outage_ends_the_run_and_leaves_no_file(db: &Db) {
    db.create_numbered(3);
    let proxy = Proxy::before(&db.url);
    // A second output shows when the first row has been through the database.
    let mut command =
        db.command_at(&proxy.url, "probe $DB --on id -o out.csv --rejects /dev/stdout");
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut input = child.stdin.take().unwrap();
    input.write_all(b"id\n1\n9\n").unwrap();
    let mut rejects =
        std::io::BufRead::lines(std::io::BufReader::new(child.stdout.take().unwrap()));
    assert!(rejects.nth(1).unwrap().unwrap().starts_with("9,"));
    proxy.set(Mode::Down);
    input.write_all(b"2\n").unwrap();
    drop(input);
    // The server may now be restarted, which this test's long wait should not hold up.
    db.release_server();
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert!(rejects.next().is_none() && !db.path("out.csv").exists());
}

fn a_missing_file_is_not_created(db: &Db) {
    db.run("build $DB -o r.fs --key id").refused("ref.db");
    assert!(!db.path("ref.db").exists());
}

on_databases!(all and jdbc:
    what_does_not_fit_fails_before_any_output,
    a_duplicate_in_the_database_breaks_the_rule_as_in_a_build,
);
on_databases!([postgres, pgbouncer, postgres_tls, mysql, mariadb, mongodb, odbc, odbc_mysql]: a_restart_in_mid_run_loses_no_row);
on_databases!([postgres, pgbouncer, mysql, mariadb, mongodb, oracle, odbc_mysql]:
    half_a_reply_is_dropped_and_asked_for_again,
);
on_databases!([postgres, pgbouncer, mysql, mariadb, mongodb, oracle, odbc_mysql, jdbc_postgres, jdbc_mariadb]:
    an_extract_that_breaks_off_is_never_published_short,
);
on_databases!([postgres, mysql, mariadb, mongodb, oracle]: a_silent_server_runs_into_the_time_limit, connecting_has_a_time_limit);
on_databases!([sqlite, postgres, mysql, mariadb, odbc, odbc_mysql, jdbc_postgres, jdbc_mariadb]: a_slow_query_runs_into_the_time_limit);
on_databases!([postgres]: a_lasting_outage_ends_the_run_and_leaves_no_file);
on_databases!([sqlite, odbc_sqlite]: a_missing_file_is_not_created);
