//! `--since` loses no row that commits late, or that changes while the table is read.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, sleep};
use std::time::Duration;

use mongodb::bson::oid::ObjectId;
use mongodb::bson::{Document, doc};

use crate::admin::{self, Dialect, Type};
use crate::fixture::Db;

/// Builds from one row, adds one for each of `later`, and returns those that an update takes.
fn taken(db: &Db, kind: Type, built: &str, later: &[&str], flags: &str) -> Vec<usize> {
    db.create(&[("id", Type::Int), ("changed", kind)], &["changed"]);
    db.insert(&[["0", built]]);
    db.ok("build $DB -o r.fs --key id --select changed");
    let rows =
        later.iter().zip(1..).map(|(value, id): (_, usize)| [id.to_string(), (*value).to_owned()]);
    db.insert(&rows.collect::<Vec<_>>());
    db.ok(&format!("update r.fs $DB {flags}"));
    ids(db)[1..].to_vec()
}

fn ids(db: &Db) -> Vec<usize> {
    db.rows_of("r.fs").iter().map(|row| row.split(',').next().unwrap().parse().unwrap()).collect()
}

fn a_time_may_be_an_hour_late(db: &Db) {
    let later = ["2024-03-01 08:30:00", "2024-03-01 09:00:00", "2024-03-01 11:00:00", ""];
    assert_eq!(taken(db, Type::Zoned, "2024-03-01 10:00:00", &later, "--since changed"), [2, 3]);
}

fn a_late_date_may_be_the_day_before(db: &Db) {
    let later = ["2024-02-28", "2024-02-29", "2024-03-02"];
    assert_eq!(taken(db, Type::Date, "2024-03-01", &later, "--since changed"), [2, 3]);
}

fn a_counter_may_be_late(db: &Db) {
    assert_eq!(taken(db, Type::Int, "100", &["7", "101", ""], "--since changed"), [1, 2]);
}

fn text_is_in_the_order_of_its_value(db: &Db) {
    let flags = "--since changed --overlap 0s";
    assert_eq!(taken(db, Type::Text, "9", &["8", "9", "10"], flags), [2, 3]);
}

fn dates_are_read_in_their_format(db: &Db) {
    let flags = "--since changed:date --date-format %d%m%Y";
    assert_eq!(taken(db, Type::Text, "31012024", &["01022024", "31122023"], flags), [1]);
}

fn numbers_are_read_with_their_mark(db: &Db) {
    let flags = "--since changed:decimal --decimal-mark , --overlap 0s";
    assert_eq!(taken(db, Type::Text, "9,5", &["9,25", "10,125"], flags), [2]);
}

fn times_are_read_in_their_zone(db: &Db) {
    let later = ["2024-02-29T21:30:00Z", "2024-02-29T17:00:00Z", "2024-03-01 06:00:00"];
    let flags = "--since changed:timestamp --timezone Asia/Tokyo";
    assert_eq!(taken(db, Type::Text, "2024-03-01 06:00:00", &later, flags), [1, 3]);
}

fn a_clock_may_have_been_put_forward(db: &Db) {
    let later = ["2024-03-31 01:30:00", "2024-03-30 23:00:00"];
    assert_eq!(taken(db, Type::Text, "2024-03-31 03:10:00", &later, "--since changed"), [1]);
}

fn a_row_from_the_future_hides_no_other(db: &Db) {
    let now = mongodb::bson::DateTime::now().try_to_rfc3339_string().unwrap();
    assert_eq!(taken(db, Type::Text, "9999-12-31T10:00:00Z", &[&now], "--since changed"), [1]);
}

fn a_counter_is_read_from_a_mark_that_has_settled(db: &Db) {
    db.create(&[("id", Type::Int), ("changed", Type::Int)], &["changed"]);
    db.insert(&[["0", "100"]]);
    db.ok("build $DB -o r.fs --key id");
    sleep(Duration::from_millis(1100));
    db.insert(&[["1", "200"]]);
    db.ok("update r.fs $DB --since changed --overlap 1s");
    db.insert(&[["2", "99"], ["3", "150"]]);
    db.ok("update r.fs $DB --since changed --overlap 1s");
    assert_eq!(ids(db), [0, 1, 3]);
}

fn an_object_id_may_be_all_digits(db: &Db) {
    let document = |id: i32, hex| doc! { "_id": ObjectId::parse_str(hex).unwrap(), "id": id };
    db.insert_documents(vec![document(0, "650000000000000000000005")]);
    db.ok("build $DB -o r.fs --key id");
    db.ok("build $DB -o s.fs --key id");
    db.insert_documents(vec![
        document(1, "650000000000000000000004"),
        document(2, "65000000000000000000000a"),
    ]);
    for (fileset, column) in [("r.fs", "_id:text"), ("s.fs", "_id")] {
        db.ok(&format!("update {fileset} $DB --since {column} --overlap 0s"));
        assert_eq!(
            db.rows_of(fileset),
            ["650000000000000000000005,0", "65000000000000000000000a,2"]
        );
    }
}

fn time_of(version: usize) -> String {
    format!("2024-03-01 {:02}:{:02}:{:02}", 5 + version / 3600, version / 60 % 60, version % 60)
}

/// Gives some rows a new version: in place, or by deleting them and inserting them again.
fn rewrite(db: &Db, ids: &[usize], version: usize, in_place: bool) {
    let list: Vec<_> = ids.iter().map(ToString::to_string).collect();
    let (time, quote) = (time_of(version), |name| db.dialect.quote(name));
    if db.dialect == Dialect::Mongodb {
        let filter = doc! { "id": { "$in": ids.iter().map(|&id| id as i64).collect::<Vec<_>>() } };
        let set = doc! { "version": version as i64, "at": admin::bson_value(Type::Zoned, &time) };
        let command: Document = match in_place {
            true => {
                doc! { "update": &db.table, "updates": [{ "q": filter, "u": { "$set": set }, "multi": true }] }
            }
            false => doc! { "delete": &db.table, "deletes": [{ "q": filter, "limit": 0 }] },
        };
        admin::run_mongodb(&db.admin_url, [command]);
    } else {
        let time = db.dialect.literal(Type::Zoned, &time);
        let change = match in_place {
            true => {
                format!("UPDATE $T SET {} = {version}, {} = {time}", quote("version"), quote("at"))
            }
            false => "DELETE FROM $T".into(),
        };
        db.sql(&[&format!("{change} WHERE {} IN ({})", quote("id"), list.join(", "))]);
    }
    if !in_place {
        db.insert(
            &list.into_iter().map(|id| [id, version.to_string(), time.clone()]).collect::<Vec<_>>(),
        );
    }
}

/// One writer rewrites rows as fast as it can. Another takes a version, and writes it only later.
fn beside_writers_it_ends_equal_to_a_rebuild(db: &Db) {
    // More than one reply of any server holds. The emulator of Oracle is slow.
    let rows = if db.dialect == Dialect::Oracle { 5000 } else { 20_000 };
    db.create(&[("id", Type::Int), ("version", Type::Int), ("at", Type::Zoned)], &["id"]);
    db.insert(&(0..rows).map(|id| [id.to_string(), "0".into(), time_of(0)]).collect::<Vec<_>>());
    match db.dialect {
        Dialect::Sqlite => db.sql(&["PRAGMA journal_mode = WAL"]),
        Dialect::Mongodb => {
            let index = doc! { "key": { "at": 1 }, "name": "at" };
            admin::run_mongodb(
                &db.admin_url,
                [doc! { "createIndexes": &db.table, "indexes": [index] }],
            );
        }
        _ => {}
    }
    let (versions, is_over, writing) =
        (AtomicUsize::new(1), AtomicBool::new(false), std::sync::Mutex::new(()));
    let update = || {
        ["version", "at"].map(|column| db.run(&format!("update {column}.fs $DB --since {column}")))
    };
    let runs = thread::scope(|scope| {
        for (parity, delay) in [(0_usize, 0), (1, 300)] {
            let (versions, is_over, writing) = (&versions, &is_over, &writing);
            scope.spawn(move || {
                while !is_over.load(Relaxed) {
                    let version = versions.fetch_add(1, Relaxed);
                    sleep(Duration::from_millis(delay + 5));
                    let id = |at: usize| (version * 7919 + at * 499) % (rows / 2) * 2 + parity;
                    // The writers would deadlock on MySQL's gaps.
                    let _alone = writing.lock().unwrap();
                    rewrite(db, &(0..20).map(id).collect::<Vec<_>>(), version, version % 3 > 0);
                }
            });
        }
        let builds =
            ["version", "at"].map(|column| db.run(&format!("build $DB -o {column}.fs --key id")));
        let runs = [builds, update(), update()];
        is_over.store(true, Relaxed);
        runs
    });
    runs.into_iter().flatten().chain(update()).for_each(|run| drop(run.succeeded()));
    db.ok("build $DB -o rebuilt.fs --key id");
    let rebuilt = db.rows_of("rebuilt.fs");
    assert!(rebuilt.len() == rows && versions.into_inner() > 3);
    assert!(db.rows_of("version.fs") == rebuilt && db.rows_of("at.fs") == rebuilt);
}

on_databases!(all and jdbc:
    a_late_date_may_be_the_day_before,
    a_counter_may_be_late,
    text_is_in_the_order_of_its_value,
    dates_are_read_in_their_format,
    numbers_are_read_with_their_mark,
    times_are_read_in_their_zone,
    a_time_may_be_an_hour_late,
);
on_databases!([sqlite]: a_clock_may_have_been_put_forward, a_row_from_the_future_hides_no_other);
on_databases!([sqlite, postgres]: a_counter_is_read_from_a_mark_that_has_settled);
on_databases!([mongodb]: an_object_id_may_be_all_digits);
on_databases!([sqlite, postgres, mysql, mariadb, mongodb, oracle, odbc]: beside_writers_it_ends_equal_to_a_rebuild);
