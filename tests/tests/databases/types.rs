//! Each database's own types arrive without loss, the same by extract and by lookup.

use mongodb::bson::oid::ObjectId;
use mongodb::bson::{Bson, doc};

use crate::admin::{Dialect, Type};
use crate::fixture::Db;

/// Asserts that the key `id` gives `expected`, through a build and through a lookup.
#[track_caller]
pub(crate) fn check_rows(db: &Db, expected: &str) {
    let ids: String =
        expected.lines().map(|line| line.split(',').next().unwrap().to_owned() + "\n").collect();
    db.write("in.csv", &ids);
    db.ok("build $DB -o r.fs --key id");
    assert_eq!(db.ok("probe r.fs in.csv"), expected);
    assert_eq!(db.ok("probe $DB in.csv --on id"), expected);
}

/// Asserts that each key finds the row with the `id` 1 by its column, or misses.
#[track_caller]
pub(crate) fn check_keys(db: &Db, keys: &[(&str, &str, bool)]) {
    for (column, key, hits) in keys {
        db.write("key.csv", &format!("k\n{key}\n"));
        let output = db.ok(&format!("probe $DB key.csv --on k={column} --select id"));
        assert_eq!(output, format!("k,id\n{key},{}\n", if *hits { "1" } else { "" }), "{column}");
    }
}

fn postgres_numbers_and_times(db: &Db) {
    db.sql(&[
        "CREATE TABLE $T (id int, small int2, exact numeric(38,10), free numeric, single float4, \
         flag bool, day date, naive timestamp, zoned timestamptz, raw bytea)",
        "INSERT INTO $T VALUES (1, -32768, -1234567890123456789012345678.0000000001, \
         0.12345678901234567890123456789012345678901234567890, 0.1, true, '0001-01-01', \
         '1969-12-31 23:59:59.999999', '2024-01-01 00:00+05:30', '\\x00ff'), \
         (2, NULL, 0.00005, 1e40, NULL, false, '9999-12-31', NULL, NULL, NULL)",
    ]);
    check_rows(
        db,
        "id,small,exact,free,single,flag,day,naive,zoned,raw\n\
         1,-32768,-1234567890123456789012345678.0000000001,\
         0.12345678901234567890123456789012345678901234567890,0.1,true,0001-01-01,\
         1969-12-31T23:59:59.999999,2023-12-31T18:30:00Z,00ff\n\
         2,,0.0000500000,10000000000000000000000000000000000000000,,false,9999-12-31,,,\n",
    );
    check_keys(
        db,
        &[
            ("small", "-32768", true),
            ("small", "32768", false),
            ("exact", "-1234567890123456789012345678.0000000001", true),
            ("exact", "-1234567890123456789012345678.0000000002", false),
            ("free", "0.1234567890123456789012345678901234567890123456789", true),
            ("single", "0.1", true),
            ("flag", "yes", true),
            ("naive", "1969-12-31 23:59:59.999999", true),
        ],
    );
}

fn postgres_types_as_text(db: &Db) {
    db.sql(&[
        "CREATE TYPE $T_mood AS ENUM ('good', 'bad')",
        "CREATE DOMAIN $T_price AS numeric(5,2)",
        "CREATE TABLE $T (id int, mood $T_mood, price $T_price, address inet, list int[], \
         body jsonb, span interval, tag uuid, letter character)",
        "CREATE INDEX ON $T (mood)",
        "INSERT INTO $T VALUES (1, 'good', 9.5, '192.0.2.1', '{7}', '[true]', '1 day', \
         'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11', 'x'), \
         (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)",
    ]);
    check_rows(
        db,
        "id,mood,price,address,list,body,span,tag,letter\n\
         1,good,9.50,192.0.2.1,{7},[true],1 day,a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,x\n2,,,,,,,,\n",
    );
    check_keys(
        db,
        &[
            ("mood", "good", true),
            ("mood", "no such label", false),
            ("address", "192.0.2.1", true),
            ("address", "nonsense", false),
            ("tag", "A0EEBC999C0B4EF8BB6D6BB9BD380A11", true),
            ("letter", "xy", false),
        ],
    );
    assert!(!db.run("probe $DB key.csv --on k=mood").stderr.contains("no index"));
}

fn postgres_a_decimal_that_is_no_number_is_refused_by_name(db: &Db) {
    db.sql(&["CREATE TABLE $T (id int, price numeric(5,2))", "INSERT INTO $T VALUES (1, 'NaN')"]);
    db.run("build $DB -o r.fs --key id").refused("\"price\" holds \"NaN\"");
    db.ok("build $URL --query select~id,nullif(price,'NaN')~price~from~$T -o r.fs --key id");
}

fn postgres_keys_beyond_the_encoding_miss(db: &Db) {
    db.sql(&["CREATE DATABASE $T ENCODING LATIN1 LOCALE 'C' TEMPLATE template0"]);
    let url = format!("{}/{}", db.url.rsplit_once('/').unwrap().0, db.table);
    crate::admin::run_sql(&url, &["CREATE TABLE t AS SELECT 'café' id, 'x' v".into()]);
    db.write("in.csv", "id\n😀\ncafé\n");
    let output = db.run_at(&url, "probe $URL --table t in.csv --on id").succeeded();
    assert_eq!(output, "id,v\n😀,\ncafé,x\n");
}

fn postgres_nocase_under_the_c_locale(db: &Db) {
    db.sql(&[
        "CREATE TABLE $T (id int, name text COLLATE \"C\")",
        "INSERT INTO $T VALUES (1, 'ÉCOLE')",
    ]);
    db.write("in.csv", "name\nécole\n");
    assert_eq!(db.ok("probe $DB in.csv --key name:text:nocase"), "name,id\nécole,1\n");
}

fn postgres_duplicates_come_in_the_order_of_a_scan(db: &Db) {
    db.create(&[("id", Type::Int), ("v", Type::Int)], &["id", "v"]);
    db.insert(
        &(0..2000).map(|row| [row % 500, 2000 - row].map(|it| it.to_string())).collect::<Vec<_>>(),
    );
    db.sql(&["VACUUM ANALYZE $T"]);
    db.write("in.csv", "id\n0\n");
    assert_eq!(db.ok("probe $DB in.csv --on id --on-duplicate first"), "id,v\n0,2000\n");
}

fn mysql_types(db: &Db) {
    db.sql(&[
        "SET sql_mode = ''",
        "CREATE TABLE $T (id int PRIMARY KEY, big bigint unsigned, wide decimal(50,2), \
         exact decimal(38,0), day date, naive datetime(6), span time, mood enum('good', 'bad'), \
         west varchar(9) CHARACTER SET latin1, raw varbinary(4), single float, KEY (big), KEY (exact), KEY (west))",
        "INSERT INTO $T VALUES (1, 18446744073709551615, 123456789012345678901234567890123456789012345678.01, \
         10000000000000000000000000000000000001, '0000-00-00', '2024-01-31 10:00:00.000001', \
         '-100:00:00', 'bad', 'café', x'00ff', 0.1)",
    ]);
    check_rows(
        db,
        "id,big,wide,exact,day,naive,span,mood,west,raw,single\n\
         1,18446744073709551615,123456789012345678901234567890123456789012345678.01,\
         10000000000000000000000000000000000001,,2024-01-31T10:00:00.000001,-100:00:00,bad,café,00ff,0.1\n",
    );
    check_keys(
        db,
        &[
            ("big", "18446744073709551615", true),
            ("big", "18446744073709551614", false),
            ("big", "-1", false),
            ("exact", "10000000000000000000000000000000000001", true),
            ("exact", "10000000000000000000000000000000000002", false),
            ("mood", "2", false),
            ("west", "café", true),
            ("west", "😀", false),
            ("single", "0.1", true),
        ],
    );
}

fn long_text_is_never_cut(db: &Db) {
    let column = if db.dialect == Dialect::Mysql { "MEDIUMTEXT" } else { "TEXT" };
    let text = "é".repeat(150_000);
    db.sql(&[
        &format!("CREATE TABLE $T (id int, v {column})"),
        &format!("INSERT INTO $T VALUES (1, '{text}')"),
    ]);
    check_rows(db, &format!("id,v\n1,{text}\n"));
}

fn sqlite_columns_of_mixed_types(db: &Db) {
    db.sql(&[
        "CREATE TABLE $T (id, n INTEGER, x REAL, big, price DECIMAL(9,2))",
        "INSERT INTO $T VALUES (1, 5, 0.30000000000000004, 9007199254740993, 2), ('2', 'n/a', 1, 0.5, 2.5)",
    ]);
    check_rows(
        db,
        "id,n,x,big,price\n1,5,0.30000000000000004,9007199254740993,2.0\n2,n/a,1.0,0.5,2.5\n",
    );
}

fn sqlite_values_beyond_the_sample(db: &Db) {
    db.sql(&[
        "CREATE TABLE $T (id INTEGER PRIMARY KEY, n INTEGER)",
        "WITH RECURSIVE c(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM c LIMIT 5000) \
         INSERT INTO $T SELECT i, i FROM c",
        "UPDATE $T SET n = 'n/a' WHERE id = 5000",
    ]);
    db.write("in.csv", "id\n1\n5000\n");
    db.ok("build $DB -o r.fs --key id");
    let expected = "id,n\n1,1\n5000,n/a\n";
    assert_eq!(db.ok("probe r.fs in.csv"), expected);
    // A lookup cannot know beforehand, and must not pass the value off as something else.
    let run = db.run("probe $DB in.csv --on id -o out.csv");
    assert!(run.status != Some(0) && run.stderr.contains("n/a"), "{}", run.stderr);
    assert_eq!(db.ok("probe $DB in.csv --on id --type n:text"), expected);
}

fn mongodb_fields_that_vary(db: &Db) {
    let id = ObjectId::parse_str("65b9a0000000000000000001").unwrap();
    let exact = Bson::Decimal128("0.1234567890123456789012345".parse().unwrap());
    db.insert_documents(vec![
        doc! { "_id": id, "id": 1, "n": 1, "exact": exact, "mixed": 7, "list": [1, 2], "inner": { "a": true } },
        doc! { "_id": "two", "id": 2_i64, "n": 2.5, "exact": 3, "mixed": "007", "late": true },
    ]);
    check_rows(
        db,
        "id,_id,n,exact,mixed,list,inner,late\n\
         1,65b9a0000000000000000001,1.0,0.1234567890123456789012345,7,\"[1,2]\",\"{\"\"a\"\":true}\",\n\
         2,two,2.5,3,007,,,true\n",
    );
    check_keys(
        db,
        &[
            ("_id", "65b9a0000000000000000001", true),
            ("mixed", "7", true),
            ("n", "1", true),
            ("exact", "0.12345678901234567890123450", true),
            ("list", "1", false),
        ],
    );
}

fn mongodb_fields_beyond_the_sample(db: &Db) {
    let mut documents: Vec<_> = (0..3000).map(|id| doc! { "_id": id, "v": "x" }).collect();
    documents[1500].insert("rare", "found");
    db.insert_documents(documents);
    db.write("in.csv", "_id\n1500\n");
    db.ok("build $DB -o r.fs --key _id");
    let expected = "_id,v,rare\n1500,x,found\n";
    assert_eq!(db.ok("probe r.fs in.csv"), expected);
    assert!(db.run("probe $DB in.csv --on _id").stderr.contains("left out: rare"));
    db.write("ref.csv", "_id,v,rare\n-1,a,b\n");
    assert_eq!(db.ok("probe ref.csv in.csv --on _id --fallback $DB"), expected);
}

on_databases!([postgres, pgbouncer, odbc, jdbc_postgres]: postgres_numbers_and_times);
on_databases!([postgres, pgbouncer, jdbc_postgres]: postgres_types_as_text);
on_databases!([postgres]:
    postgres_a_decimal_that_is_no_number_is_refused_by_name,
    postgres_keys_beyond_the_encoding_miss,
    postgres_nocase_under_the_c_locale,
    postgres_duplicates_come_in_the_order_of_a_scan,
);
on_databases!([mysql, mariadb, jdbc_mariadb]: mysql_types);
on_databases!([sqlite, postgres, mysql, mariadb, odbc, odbc_mysql, odbc_sqlite, jdbc_postgres, jdbc_mariadb]: long_text_is_never_cut);
on_databases!([sqlite]: sqlite_columns_of_mixed_types, sqlite_values_beyond_the_sample);
on_databases!([mongodb]: mongodb_fields_that_vary, mongodb_fields_beyond_the_sample);
