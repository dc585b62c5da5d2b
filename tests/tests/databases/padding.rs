//! A new key is found though it is stored padded, as the table's others are.

use crate::admin::{Dialect, Type};
use crate::fixture::Db;

/// Builds from keys stored by `pad`, adds two more, and looks them up in every way.
fn check(db: &Db, key: &str, pad: fn(&str) -> String) {
    db.create(&[("id", Type::Text), ("v", Type::Text)], &["id"]);
    db.insert(&["1", "22", "333"].map(|id| [pad(id), "old".into()]));
    db.ok(&format!("build $DB -o r.fs --key {key}"));
    db.insert(&["42", "7"].map(|id| [pad(id), format!("new{id}")]));
    db.write("in.csv", "id\n42\n22\n4\n 7\n420\n");
    for reference in ["r.fs --fallback $DB".into(), format!("$DB --key {key} --batch-size 1")] {
        let run = db.run(&format!("probe {reference} in.csv --select v"));
        assert!(!run.stderr.contains("no index"), "{}", run.stderr);
        assert_eq!(run.succeeded(), "id,v\n42,new42\n22,old\n4,\n 7,new7\n420,\n");
    }
}

fn with_spaces_after(db: &Db) {
    check(db, "id", |id| format!("{id:<6}"));
}

fn with_spaces_before(db: &Db) {
    check(db, "id", |id| format!("{id:>6}"));
}

fn with_zeros(db: &Db) {
    check(db, "id:int", |id| format!("{id:0>6}"));
}

fn with_zeros_on_both_sides_and_spaces(db: &Db) {
    check(db, "id:decimal", |id| format!("{id:0>5}.00  "));
}

fn in_each_column_of_a_key(db: &Db) {
    db.create(&[("code", Type::Text), ("n", Type::Text), ("v", Type::Text)], &["code", "n"]);
    db.insert(&[["A1   ", "0001", "x"], ["B    ", "0042", "y"]]);
    db.write("in.csv", "code,n\nB,42\nB,1\n");
    assert_eq!(db.ok("probe $DB in.csv --key code,n:int --select v"), "code,n,v\nB,42,y\nB,1,\n");
}

fn only_in_the_rows_stored_last(db: &Db) {
    db.create(&[("n", Type::Int), ("id", Type::Text)], &["id"]);
    if db.dialect == Dialect::Mysql {
        db.sql(&["ALTER TABLE $T ADD PRIMARY KEY (n)"]);
    }
    let row = |n: usize| [n.to_string(), if n < 3000 { n.to_string() } else { format!("{n:08}") }];
    db.insert(&(0..5000).map(row).collect::<Vec<_>>());
    db.write("in.csv", "id\n7\n3001\n");
    assert_eq!(db.ok("probe $DB in.csv --key id:int --select n"), "id,n\n7,7\n3001,3001\n");
}

fn but_an_exact_key_is_not(db: &Db) {
    db.create(&[("id", Type::Text), ("v", Type::Text)], &["id"]);
    db.insert(&[["a  ", "x"]]);
    db.write("in.csv", "id\na\na  \n");
    assert_eq!(db.ok("probe $DB in.csv --key id:exact --select v"), "id,v\na,\na  ,x\n");
}

on_databases!(all and jdbc:
    with_spaces_after,
    with_spaces_before,
    with_zeros,
    with_zeros_on_both_sides_and_spaces,
    in_each_column_of_a_key,
    but_an_exact_key_is_not,
);
on_databases!([sqlite, postgres, mysql, mariadb, mongodb]: only_in_the_rows_stored_last);
