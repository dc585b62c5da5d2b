//! What is built on lookups and extracts.

use crate::admin::{Dialect, Type};
use crate::fixture::Db;

fn fetched_rows_are_marked_and_saved_once(db: &Db) {
    db.create_numbered(3);
    db.write("ref.csv", "id,v\n1,old\n");
    db.write("in.csv", "id\n3\n1\n9\n03\n");
    db.ok("build ref.csv -o r.fs --key id:int");
    let flags = "--source-column from --save-fetched new.csv --stats stats.json";
    assert_eq!(
        db.ok(&format!("probe r.fs in.csv --fallback $DB {flags}")),
        "id,v,from\n3,v3,database\n1,old,fileset\n9,,miss\n03,v3,database\n"
    );
    assert_eq!(
        ["hits", "database_hits", "misses", "keys_queried"].map(|it| db.stat(it)),
        [1, 2, 1, 2]
    );
    assert_eq!(db.read("new.csv"), "id,v\n3,v3\n");
    db.ok("update r.fs new.csv");
    assert_eq!(db.ok("get r.fs 3"), "id,v\n3,v3\n");
}

fn many_keys_take_few_queries_and_each_is_asked_once(db: &Db) {
    db.create_numbered(5000);
    let ids = || (0..60_000).map(|row| row * 7919 % 6000 + 1);
    db.write("in.csv", &ids().fold("id\n".to_owned(), |text, id| text + &format!("{id}\n")));
    let line = |id| if id <= 5000 { format!("{id},v{id}\n") } else { format!("{id},\n") };
    let expected = ids().fold("id,v\n".to_owned(), |text, id| text + &line(id));
    let probe = "probe $DB in.csv --on id --select v --stats stats.json";
    assert!(db.ok(probe) == expected);
    assert_eq!(db.stat("keys_queried"), 6000);
    assert!(db.stat("queries") <= 20, "{} queries", db.stat("queries"));
    // More than any server takes in one statement.
    assert!(db.ok(&format!("{probe} --batch-size 1000000 --cache-size 20kB")) == expected);
}

fn a_loose_collation_is_pointed_out(db: &Db) {
    db.create(&[("id", Type::Caseless), ("v", Type::Text)], &["id"]);
    db.insert(&[["ABC", "x"]]);
    db.write("in.csv", "id\nabc\n");
    let messages = db.run("probe $DB in.csv --on id").stderr;
    assert!(messages.contains("1 row") && messages.contains("id:text:nocase"), "{messages}");
    assert!(!messages.contains("no index"), "{messages}");
}

fn a_missing_index_is_pointed_out_once(db: &Db) {
    db.create(&[("id", Type::Padded), ("n", Type::Int), ("v", Type::Text)], &["id", "n"]);
    db.insert(&[["a", "1", "x"], ["b", "2", "y"]]);
    db.write("in.csv", "id,n,v\na,1,x\nb,2,y\n");
    for (key, notes) in [("id,n", 0), ("id", 0), ("v", 1)] {
        let messages = db.run(&format!("probe $DB in.csv --on {key} --batch-size 1")).stderr;
        assert_eq!(messages.matches("no index").count(), notes, "{key}: {messages}");
    }
}

fn ranges_fall_back(db: &Db) {
    let columns = [("k", Type::Text), ("lo", Type::Int), ("hi", Type::Int), ("v", Type::Text)];
    db.create(&columns, &["k"]);
    db.insert(&[["a", "0", "10", "a0"]]);
    db.ok("build $DB -o r.fs --key k --range lo,hi");
    db.insert(&[["a", "10", "", "a10"], ["b", "5", "6", "b5"]]);
    db.write("in.csv", "k,x\na,9\na,10\nb,5\nb,6\nc,1\n");
    assert_eq!(
        db.ok("probe r.fs in.csv --at x --select v --fallback $DB --source-column s"),
        "k,x,v,s\na,9,a0,fileset\na,10,a10,database\nb,5,b5,database\nb,6,,miss\nc,1,,miss\n"
    );
    db.run("probe $DB in.csv --range lo,hi --at x").refused("equality");
}

fn as_of_asks_past_the_latest_stored_row(db: &Db) {
    db.create(&[("k", Type::Text), ("day", Type::Date), ("rate", Type::Int)], &["k", "day"]);
    db.insert(&[["eur", "2024-01-01", "1"], ["eur", "2024-01-05", "5"]]);
    db.ok("build $DB -o r.fs --key k --as-of day:date");
    db.insert(&[["eur", "2024-01-09", "9"], ["usd", "2024-01-02", "2"]]);
    db.write(
        "in.csv",
        "k,at\neur,2024-01-03\neur,2024-01-07\neur,2024-01-10\nusd,2024-01-01\nusd,2024-01-02\n",
    );
    let expected = "k,at,rate\neur,2024-01-03,1\neur,2024-01-07,5\neur,2024-01-10,9\nusd,2024-01-01,\nusd,2024-01-02,2\n";
    assert_eq!(db.ok("probe r.fs in.csv --at at --select rate --fallback $DB"), expected);
    assert_eq!(db.ok("probe $DB in.csv --key k --as-of day:date --at at --select rate"), expected);
}

fn select_may_name_a_column_that_is_needed_anyway(db: &Db) {
    db.create(&[("id", Type::Int), ("rank", Type::Int), ("v", Type::Text), ("w", Type::Text)], &[]);
    db.insert(&[["1", "5", "low", "x"], ["1", "6", "high", "x"]]);
    db.ok("build $DB -o r.fs --key id --on-duplicate max:rank --select ID,rank,v");
    assert_eq!(db.rows_of("r.fs"), ["1,6,high"]);
    db.ok("build $DB -o s.fs --key id --as-of rank:int --select rank,v");
    assert_eq!(db.rows_of("s.fs"), ["1,5,low", "1,6,high"]);
}

/// The keys are more than one statement holds, and the collation finds them equal in pairs.
fn a_row_that_two_statements_return_counts_once(db: &Db) {
    db.create(&[("id", Type::Caseless), ("v", Type::Text)], &["id"]);
    db.insert(&[["Key", "x"]]);
    let fillers: String = (0..20_000).map(|key| format!("n{key}\n")).collect();
    db.write("in.csv", &format!("id\nKey\n{fillers}KEY\n"));
    let output = db.ok("probe $DB in.csv --on id --select v --batch-size 100000");
    assert!(output.starts_with("id,v\nKey,x\n") && output.ends_with("\nKEY,\n"));
}

fn names_are_quoted(db: &Db) {
    let (key, value) = ("Order", "a\"b`c;?");
    db.create(&[(key, Type::Int), (value, Type::Text)], &[key]);
    db.insert(&[["1", "x"]]);
    db.write("in.csv", "order\n1\n");
    let schema = match db.dialect {
        Dialect::Sqlite => "main.",
        Dialect::Postgres => "\"public\".",
        Dialect::Mysql => "`fileset`.",
        _ => "",
    };
    let table = schema.to_owned()
        + &if db.dialect == Dialect::Mongodb { db.table.clone() } else { db.table.to_uppercase() };
    let output = db.ok(&format!("probe $URL in.csv --table {table} --on order"));
    assert!(output.ends_with(",x\n") && output.contains("b`c;?"), "{output}");
    db.run("probe $URL in.csv --table $T;drop~table~$T --on order").refused("drop table");
    db.ok("build $DB -o r.fs --key order");
}

on_databases!(all and jdbc:
    fetched_rows_are_marked_and_saved_once,
    many_keys_take_few_queries_and_each_is_asked_once,
    ranges_fall_back,
    as_of_asks_past_the_latest_stored_row,
    select_may_name_a_column_that_is_needed_anyway,
    names_are_quoted,
);
on_databases!([sqlite, postgres, pgbouncer, mysql, mariadb, mongodb]:
    a_loose_collation_is_pointed_out,
    a_row_that_two_statements_return_counts_once,
    a_missing_index_is_pointed_out_once,
);
