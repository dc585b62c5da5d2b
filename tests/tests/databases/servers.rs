//! What a server's defaults, collations and ways of storing rows must not change.

use std::thread::sleep;
use std::time::Duration;

use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, DateTime, doc};
use mysql::prelude::Queryable;

use crate::admin::{self, Dialect, Type};
use crate::fixture::{Db, with_parameters};
use crate::streams::Live;
use crate::types::{check_keys, check_rows};

/// The rows are `(id, rank, v)`. Asserts that a build and a lookup choose the rows with these `v`.
#[track_caller]
fn check_order(db: &Db, [first, last]: [&str; 2]) {
    db.write("in.csv", "id\n1\n");
    for (policy, expected) in [("first", first), ("last", last)] {
        db.ok(&format!("build $DB -o r.fs --key id --on-duplicate {policy} --select v"));
        let expected = format!("id,v\n1,{expected}\n");
        assert_eq!(db.ok("probe r.fs in.csv"), expected);
        assert_eq!(
            db.ok(&format!("probe $DB in.csv --on id --on-duplicate {policy} --select v")),
            expected
        );
    }
}

fn a_table_with_no_key_keeps_its_order(db: &Db) {
    db.create(&[("id", Type::Int), ("rank", Type::Int), ("v", Type::Text)], &["id", "v"]);
    db.insert(&[["1", "0", "m"], ["1", "0", "z"], ["1", "0", "a"], ["1", "0", "n"]]);
    db.insert(&(2..2000).map(|id| [id.to_string(), "0".into(), "x".into()]).collect::<Vec<_>>());
    check_order(db, ["m", "n"]);
    if db.dialect == Dialect::Mysql {
        db.sql(&["CREATE INDEX plain ON $T (id)"]);
        check_order(db, ["m", "n"]);
        assert!(
            !db.run("probe $DB in.csv --on id --on-duplicate first").stderr.contains("no index")
        );
    }
}

fn a_table_in_parts_or_by_key_keeps_its_order(db: &Db) {
    db.sql(match db.dialect {
        Dialect::Sqlite => &["CREATE TABLE $T (id int, n int, v text, PRIMARY KEY (n)) WITHOUT ROWID"],
        Dialect::Mysql => &["CREATE TABLE $T (id int, n int PRIMARY KEY, v char(1)) PARTITION BY HASH (n) PARTITIONS 3"],
        _ => &[
            "CREATE TABLE $T (id int, n int, v text) PARTITION BY RANGE (n)",
            "CREATE TABLE $T_low PARTITION OF $T FOR VALUES FROM (0) TO (3)",
            "CREATE TABLE $T_high PARTITION OF $T FOR VALUES FROM (3) TO (9999)",
        ],
    });
    let others = (5..2000).map(|n| format!("{n}, {n}, 'x'"));
    let rows = ["1, 1, 'm'", "1, 3, 'z'", "1, 2, 'a'", "1, 4, 'n'"].map(String::from);
    db.insert_literals(&rows.into_iter().chain(others).collect::<Vec<_>>());
    db.sql(&["CREATE INDEX $T_key ON $T (id, v)"]);
    check_order(db, ["m", "n"]);
}

/// Asserts that each key finds the `id` beside it, through a build and by lookups of any size.
#[track_caller]
fn check_nocase(db: &Db, table: &str, pairs: &[(&str, u32)]) {
    db.write("in.csv", &pairs.iter().fold("k\n".to_owned(), |text, (key, _)| text + key + "\n"));
    let expected =
        pairs.iter().fold("k,id\n".to_owned(), |text, (key, id)| text + &format!("{key},{id}\n"));
    let reference = format!("$URL --table {table} --key k:text:nocase");
    db.ok(&format!("build {reference} -o r.fs"));
    for reference in ["r.fs", &reference, &format!("{reference} --batch-size 1")] {
        assert_eq!(
            db.ok(&format!("probe {reference} in.csv --select id")),
            expected,
            "{reference}"
        );
    }
}

fn nocase_holds_under_any_collation(db: &Db) {
    let declarations: &[&str] = match db.dialect {
        Dialect::Sqlite => &["text", "text COLLATE RTRIM", "blob"],
        Dialect::Postgres => {
            &["text COLLATE \"tr-x-icu\"", "text COLLATE \"C\"", "char(20)", "bytea"]
        }
        _ => &[
            "varchar(40) COLLATE utf8mb4_turkish_ci",
            "varchar(40) COLLATE utf8mb4_unicode_ci",
            "varchar(40) COLLATE utf8mb4_bin",
            "varchar(40) COLLATE latin5_turkish_ci",
            "varbinary(40)",
            "binary(40)",
        ],
    };
    for declaration in declarations {
        let cast = |text| match *declaration {
            "blob" => format!("CAST('{text}' AS blob)"),
            _ => format!("'{text}'"),
        };
        db.sql(&["DROP TABLE IF EXISTS $T", &format!("CREATE TABLE $T (id int, k {declaration})")]);
        let stored = ["INV-1", "MIxiNG", "MISSISSIPPI-III", "ÉTÉ", "Straße", "İzmir"];
        db.insert_literals(
            &stored.iter().zip(1..).map(|(k, id)| format!("{id}, {}", cast(k))).collect::<Vec<_>>(),
        );
        let keys = ["INV-1", "inv-1", "mixing", "Mississippi-iii", "été", "STRASSE", "İZMIR"];
        check_nocase(db, "$T", &keys.into_iter().zip([1, 1, 2, 3, 4, 5, 6]).collect::<Vec<_>>());
    }
}

fn postgres_citext_may_be_off_the_search_path(db: &Db) {
    db.sql(&["CREATE DATABASE $T"]);
    let url = format!("{}/{}", db.url.rsplit_once('/').unwrap().0, db.table);
    let statements = "CREATE SCHEMA aside; CREATE EXTENSION citext SCHEMA aside; \
        CREATE TABLE t (k aside.citext PRIMARY KEY, unindexed aside.citext, id int); \
        INSERT INTO t VALUES ('Ann', 'Ann', 1)";
    admin::run_sql(&url, &[statements.into()]);
    db.write("in.csv", "k\nAnn\nANN\n");
    for column in ["k", "unindexed"] {
        let run = db.run_at(
            &url,
            &format!(
                "probe $URL --table t in.csv --key {column}:nocase --on k={column} --select id"
            ),
        );
        assert_eq!(run.stderr.contains("no index"), column != "k", "{}", run.stderr);
        assert_eq!(run.succeeded(), "k,id\nAnn,1\nANN,1\n");
    }
}

fn postgres_a_key_that_is_no_value_costs_few_queries(db: &Db) {
    db.sql(&[
        "CREATE TABLE $T (k inet PRIMARY KEY, id int)",
        "INSERT INTO $T VALUES ('192.0.2.100', 1)",
    ]);
    let others: String = (0..100).map(|host| format!(" 192.0.2.{host}\n")).collect();
    db.write("in.csv", &format!("k\n192.0.2.100\nnonsense\n{others}"));
    let output = db.ok("probe $DB in.csv --on k --stats stats.json");
    assert!(output.starts_with("k,id\n192.0.2.100,1\nnonsense,\n"), "{output}");
    assert!(db.stat("queries") <= 9, "{} queries", db.stat("queries"));
}

fn postgres_tables_that_copy_would_misread_are_whole(db: &Db) {
    db.sql(&[
        "CREATE TABLE $T (id int, twice int GENERATED ALWAYS AS (2 * id) STORED)",
        "INSERT INTO $T VALUES (1)",
        "CREATE MATERIALIZED VIEW $T_view AS SELECT * FROM $T",
        "CREATE TABLE $T_parent (id int, twice int)",
        "CREATE TABLE $T_child () INHERITS ($T_parent)",
        "INSERT INTO $T_child VALUES (1, 2)",
    ]);
    for table in ["$T", "$T_view", "$T_parent", "$T_child"] {
        db.ok(&format!("build $URL --table {table} -o r.fs --key id"));
        assert_eq!(db.rows_of("r.fs"), ["1,2"], "{table}");
    }
}

fn postgres_a_failing_view_is_no_miss(db: &Db) {
    db.create_numbered(3);
    db.write("in.csv", "id\n1\n2\n3\n");
    db.run("probe $URL in.csv --on id --query select~id,1/(id-2)~v~from~$T -o out.csv")
        .refused("division");
}

fn mysql_bits_are_numbers_in_any_expression(db: &Db) {
    db.sql(&["CREATE TABLE $T (id int, b bit(8))", "INSERT INTO $T VALUES (1, 1), (2, 49)"]);
    db.write("in.csv", "id\n1\n2\n");
    for expression in ["b", "coalesce(b,b)", "max(b)", "if(id,b,b)", "case~when~id~then~b~end"] {
        let query = format!(
            "$URL --key id --query select~id,{expression}~v~from~$T~group~by~id,b~order~by~id"
        );
        db.ok(&format!("build {query} -o r.fs"));
        assert_eq!(db.rows_of("r.fs"), ["1,1", "2,49"], "{expression}");
        assert_eq!(db.ok(&format!("probe {query} in.csv")), "id,v\n1,1\n2,49\n", "{expression}");
    }
}

/// These logins have a limit of two rows, no autocommit, dirty reads, and two seconds to idle.
fn mysql_defaults_change_nothing(db: &Db) {
    db.create_numbered(4);
    let mut writer = admin::mysql_connection(&db.admin_url);
    writer.query_drop(format!("BEGIN; INSERT INTO {} VALUES (9, 'dirty')", db.table)).unwrap();
    db.ok("build $DB -o r.fs --key id");
    assert_eq!(db.rows_of("r.fs"), ["1,v1", "2,v2", "3,v3", "4,v4"]);
    let mut live = Live::start(db, &db.url, "");
    db.insert(&[["5", "new"], ["6", "later"]]);
    assert_eq!([live.ask("5"), live.ask("9")], ["5,new", "9,"]);
    sleep(Duration::from_millis(3200));
    assert_eq!(live.ask("6"), "6,later");
    assert_eq!(live.finish().0, Some(0));
}

fn mysql_values_may_span_packets(db: &Db) {
    db.sql(&[
        "CREATE TABLE $T (id int, a longtext, b longtext)",
        "INSERT INTO $T VALUES (1, repeat('a', 9000000), repeat('b', 9000000)), (2, 'c', 'd')",
    ]);
    db.write("in.csv", "id\n1\n2\n");
    let [a, b] = ["a", "b"].map(|letter| letter.repeat(9_000_000));
    assert!(db.ok("probe $DB in.csv --on id") == format!("id,a,b\n1,{a},{b}\n2,c,d\n"));
}

fn mariadb_uuids_are_uuids(db: &Db) {
    let uuid = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11";
    db.sql(&[
        "CREATE TABLE $T (id int, tag uuid)",
        &format!("INSERT INTO $T VALUES (1, '{uuid}')"),
    ]);
    check_rows(db, &format!("id,tag\n1,{uuid}\n"));
    check_keys(db, &[("tag", &uuid.to_uppercase(), true)]);
}

fn mongodb_keys_may_be_of_any_type(db: &Db) {
    let time = DateTime::from_millis(1_709_287_200_250);
    db.insert_documents(vec![
        doc! { "id": 1, "k": "text" },
        doc! { "id": 2, "k": 1.5 },
        doc! { "id": 3, "k": true },
        doc! { "id": 4, "k": time },
        doc! { "id": 5, "k": 2.0 },
        doc! { "id": 6, "k": { "a": 1 } },
    ]);
    let keys = ["TEXT", "1.5", "true", "2024-03-01T10:00:00.250Z", "2.0"];
    check_nocase(db, "$T", &keys.into_iter().zip(1..).collect::<Vec<_>>());
    // Text that reads as an operator or a pattern is only text.
    db.write(
        "in.jsonl",
        r#"{"k":"{\"a\":1}"}
{"k":"{\"$gt\":\"\"}"}
{"k":"{\"$regularExpression\":{\"pattern\":\"(\",\"options\":\"\"}}"}
"#,
    );
    let output = db.ok("probe $DB in.jsonl --on k --select id --format csv");
    assert_eq!(
        output.lines().map(|line| line.rsplit(',').next().unwrap()).collect::<Vec<_>>(),
        ["id", "6", "", ""]
    );
}

fn mongodb_legacy_uuids_are_found(db: &Db) {
    let bytes = (0..16).collect();
    db.insert_documents(vec![
        doc! { "id": 1, "k": Binary { subtype: BinarySubtype::UuidOld, bytes } },
    ]);
    for (representation, uuid) in [
        ("standard", "00010203-0405-0607-0809-0a0b0c0d0e0f"),
        ("pythonLegacy", "00010203-0405-0607-0809-0a0b0c0d0e0f"),
        ("javaLegacy", "07060504-0302-0100-0f0e-0d0c0b0a0908"),
        ("csharpLegacy", "03020100-0504-0706-0809-0a0b0c0d0e0f"),
    ] {
        let url = with_parameters(&db.url, &format!("uuidRepresentation={representation}"));
        db.write("in.csv", &format!("k\n{uuid}\n"));
        db.run_at(&url, "build $DB -o r.fs --key k:uuid").succeeded();
        for reference in ["r.fs", "$DB --key k:uuid"] {
            let output = db.run_at(&url, &format!("probe {reference} in.csv --select id"));
            assert_eq!(output.succeeded(), format!("k,id\n{uuid},1\n"));
        }
    }
}

fn mongodb_nocase_holds_on_a_view(db: &Db) {
    db.insert_documents(
        ["Ann", "a.n", "ÉTÉ (1)"]
            .into_iter()
            .zip(1..)
            .map(|(k, id)| doc! { "id": id, "k": k })
            .collect(),
    );
    let view = doc! { "create": format!("{}_view", db.table), "viewOn": &db.table, "pipeline": [] };
    admin::run_mongodb(&db.url, [view]);
    check_nocase(db, "$T_view", &[("ANN", 1), ("A.N", 2), ("été (1)", 3)]);
}

/// As SQL Server refuses one with `ORDER BY`, MariaDB refuses a subquery that names two columns alike.
fn odbc_builds_from_a_query_that_cannot_be_wrapped(db: &Db) {
    db.create_numbered(2);
    let query = "$URL --key id --select v --query select~id,v,1~x,2~x~from~$T~order~by~id";
    db.ok(&format!("build {query} -o r.fs"));
    assert_eq!(db.rows_of("r.fs"), ["1,v1", "2,v2"]);
    db.write("in.csv", "id\n1\n");
    db.run(&format!("probe {query} in.csv")).refused("subquery");
}

on_databases!([sqlite, postgres, mysql, mariadb, mongodb, oracle]: a_table_with_no_key_keeps_its_order);
on_databases!([sqlite, postgres, mysql, mariadb]:
    a_table_in_parts_or_by_key_keeps_its_order,
    nocase_holds_under_any_collation,
);
on_databases!([postgres]: postgres_citext_may_be_off_the_search_path, postgres_a_failing_view_is_no_miss,
    postgres_tables_that_copy_would_misread_are_whole, postgres_a_key_that_is_no_value_costs_few_queries);
on_databases!([mysql, mariadb]: mysql_bits_are_numbers_in_any_expression, mysql_values_may_span_packets);
on_databases!([mysql_odd, mariadb_odd]: mysql_defaults_change_nothing);
on_databases!([mariadb]: mariadb_uuids_are_uuids);
on_databases!([mongodb]: mongodb_keys_may_be_of_any_type, mongodb_legacy_uuids_are_found, mongodb_nocase_holds_on_a_view);
on_databases!([odbc_mysql]: odbc_builds_from_a_query_that_cannot_be_wrapped);
