//! Every type of column that a server has, as key, as value and as the column of `--since`.
//!
//! `FILESET_TEST_SEED` draws other values, and deals them out differently. `FILESET_TEST_TYPE` runs
//! only the types whose declaration holds that text.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use mongodb::bson::{Binary, Bson, doc};
use serde_json::Value;

use crate::admin::{self, Dialect};
use crate::fixture::Db;
use crate::type_lists::{self, ColumnType};

/// Rows with a null key, so that reading the table or the whole index shows.
const FILLER_ROWS: u64 = 1000;
/// Text keys that no column holds, and that some type would refuse or misread.
const STRANGERS: &str = "k\nnonsense\n😀\n2\n'\n99:99:99\n{\n1 day 1\n";

pub(crate) struct Random(u64);

impl Random {
    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 24) % bound
    }
}

/// The table `(n, k, v)`, whose row `n` has the value `n` as both `k` and `v`.
struct Trial<'a> {
    db: Db,
    column: &'a ColumnType,
    values: Vec<String>,
}

impl Trial<'_> {
    fn create(&self) {
        let Self { db, column, .. } = self;
        let fillers = 1000..1000 + FILLER_ROWS as i64;
        if db.dialect == Dialect::Mongodb {
            admin::run_mongodb(&db.url, admin::create_collection(&db.table, false, &["k"]));
            return db.insert_documents(fillers.map(|n| doc! { "_id": n, "n": n }).collect());
        }
        let [n, k, v] = ["n", "k", "v"].map(|name| db.dialect.quote(name));
        let declared = column.declaration;
        let create = format!("CREATE TABLE $T ({n} DECIMAL(9), {k} {declared}, {v} {declared})");
        let index =
            column.index.map(|index| format!("CREATE INDEX $T_k ON $T {}", index.replace('k', &k)));
        db.sql(
            &column
                .prelude
                .iter()
                .copied()
                .chain([&*create])
                .chain(index.as_deref())
                .collect::<Vec<_>>(),
        );
        if db.dialect != Dialect::Oracle {
            db.insert_literals(&fillers.map(|n| format!("{n}, NULL, NULL")).collect::<Vec<_>>());
        }
    }

    fn insert(&self, rows: std::ops::Range<usize>) {
        let Self { db, column, values } = self;
        let literal = |n: usize| column.literal(&values[n], db.dialect);
        if db.dialect == Dialect::Mongodb {
            let value = |n| bson_of(serde_json::from_str(&literal(n)).unwrap());
            let document =
                |n| doc! { "_id": n as i64, "n": n as i64, "k": value(n), "v": value(n) };
            return db.insert_documents(rows.map(document).collect());
        }
        let rows: Vec<_> = rows.map(|n| format!("{n}, {0}, {0}", literal(n))).collect();
        let insert = format!("INSERT INTO $T VALUES ({})", rows.join("), ("));
        db.sql(&match db.dialect {
            Dialect::Mysql => vec!["SET time_zone = '+00:00'", &insert, "ANALYZE TABLE $T"],
            Dialect::Postgres => vec!["SET TimeZone = UTC", &insert, "ANALYZE $T"],
            _ => vec![insert.as_str()],
        });
    }

    fn delete_last(&self) {
        let (db, n) = (&self.db, self.values.len() as i64 - 1);
        if db.dialect == Dialect::Mongodb {
            let delete =
                doc! { "delete": &db.table, "deletes": [{ "q": { "_id": n }, "limit": 1 }] };
            admin::run_mongodb(&db.url, [delete]);
        } else {
            db.sql(&[&format!("DELETE FROM $T WHERE {} = {n}", db.dialect.quote("n"))]);
        }
    }

    /// Half the values are in a fileset, and the last is nowhere.
    fn check(&self) {
        let Self { db, column, values } = self;
        let count = values.len();
        self.create();
        self.insert(0..count / 2);
        db.ok("build $DB -o since.fs --key n:int --select v");
        if column.is_key {
            db.ok("build $DB -o half.fs --key k --select n,v");
        }
        self.insert(count / 2..count);
        db.ok("build $DB -o all.fs --key n:int --select k,v");
        self.check_values();
        if column.is_key {
            db.ok("probe all.fs n.csv --select k -o keys.arrow");
        }
        self.check_since();
        self.delete_last();
        if column.is_key {
            self.check_keys();
        }
    }

    fn check_values(&self) {
        let db = &self.db;
        db.write(
            "n.csv",
            &(0..self.values.len()).fold("n\n".to_owned(), |text, n| text + &format!("{n}\n")),
        );
        let line = |(n, value): (usize, &String)| match value.contains([',', '"']) {
            true => format!("{n},\"{}\"\n", value.replace('"', "\"\"")),
            false => format!("{n},{value}\n"),
        };
        let expected =
            "n,v\n".to_owned() + &self.values.iter().enumerate().map(line).collect::<String>();
        assert_eq!(db.ok("probe all.fs n.csv --select v"), expected);
        assert_eq!(db.ok("probe $DB n.csv --key n:int --select v"), expected);
    }

    /// The server leaves out just what an update from a file of all the rows leaves out.
    fn check_since(&self) {
        let db = &self.db;
        db.ok("dump all.fs -o all.arrow");
        let update = |source: &str, spec: &str| {
            db.run(&format!("update since.fs {source} --since {spec} --overlap 0s"))
        };
        // Text of several sorts, such as words and numbers, has no order until it is given one.
        let spec = if update("all.arrow", "v").status == Some(0) { "v" } else { "v:text" };
        if spec != "v" {
            update("all.arrow", spec).succeeded();
        }
        let from_file = db.rows_of("since.fs");
        db.ok("rollback since.fs");
        update("$DB", spec).succeeded();
        assert_eq!(db.rows_of("since.fs"), from_file);
        // This one starts from the mark as it was recorded, which is the highest value.
        db.ok("update since.fs --delete n.csv");
        update("$DB", spec).succeeded();
        // A year of five digits makes a mark that does not read back, so every row is taken.
        if self.values.iter().any(|value| value.starts_with('+')) {
            return assert!(db.rows_of("since.fs").iter().any(|row| row.contains(",+12000")));
        }
        let endless = self.values.iter().filter(|value| *value == "infinity").count() as u64;
        assert_eq!(db.rows_of("since.fs").len() as u64, 1 + endless + self.filler_rows());
    }

    fn filler_rows(&self) -> u64 {
        if self.db.dialect == Dialect::Oracle { 0 } else { FILLER_ROWS }
    }

    fn check_keys(&self) {
        let (db, last) = (&self.db, self.values.len() - 1);
        db.ok("build $DB -o full.fs --key k --select n,v");
        let probe = "keys.arrow --select n:found,v --format jsonl";
        let rebuilt = db.ok(&format!("probe full.fs {probe}"));
        for (n, line) in rebuilt.lines().enumerate() {
            let found = serde_json::from_str::<Value>(line).unwrap()["found"].to_string();
            assert_eq!(
                found.trim_matches('"'),
                if n < last { n.to_string() } else { "null".into() },
                "{line}"
            );
        }
        let before = self.server_count(0);
        for reference in ["half.fs --fallback $DB", "$DB --key k", "$DB --key k --batch-size 1"] {
            let run = db.run(&format!("probe {reference} {probe}"));
            assert!(
                self.column.index.is_none() || !run.stderr.contains("no index"),
                "{}",
                run.stderr
            );
            assert_eq!(run.succeeded(), rebuilt, "{reference}");
        }
        if let Some(before) = before {
            // Each of the three runs may also use the index once, for its sample.
            let wanted = if db.dialect == Dialect::Postgres { 4..u64::MAX } else { 1..FILLER_ROWS };
            let counted = self.server_count(before + wanted.start).unwrap() - before;
            assert!(wanted.contains(&counted), "the server counted {counted}, not {wanted:?}");
        }
        assert_eq!(
            db.ok(&format!("probe $DB --key k,n:int {probe}")),
            rebuilt,
            "a key of two columns"
        );

        db.write("strangers.csv", STRANGERS);
        let misses = db.run("probe full.fs strangers.csv --select n");
        if misses.status == Some(0) {
            assert_eq!(db.ok("probe $DB strangers.csv --key k --select n"), misses.stdout);
        }
    }

    /// PostgreSQL's count of descents of the index, or MySQL's of the rows read from the table. It
    /// may take a moment to reach `at_least`.
    fn server_count(&self, at_least: u64) -> Option<u64> {
        let (db, table) = (&self.db, &self.db.table);
        self.column.index?;
        let query = match db.name {
            "postgres_odd" => "idx_scan FROM pg_stat_user_indexes WHERE relname",
            "mariadb_odd" => "rows_read FROM information_schema.table_statistics WHERE table_name",
            "mysql_odd" => {
                "count_fetch FROM performance_schema.table_io_waits_summary_by_table WHERE object_name"
            }
            _ => return None,
        };
        let query = format!("SELECT {query} = '{table}'");
        let deadline = Instant::now() + Duration::from_secs(3);
        let mut counts = std::iter::repeat_with(|| admin::query_number(&db.admin_url, &query));
        counts.find(|&count| count >= at_least || Instant::now() > deadline)
    }
}

/// MongoDB's JSON, but with binary in hexadecimal.
fn bson_of(json: Value) -> Bson {
    let (Some(subtype), Some(hex)) = (json["subtype"].as_u64(), json["hex"].as_str()) else {
        return json.try_into().unwrap();
    };
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    Binary { subtype: (subtype as u8).into(), bytes: (0..hex.len()).step_by(2).map(byte).collect() }
        .into()
}

fn agrees(db: &Db) {
    let variable = |name| std::env::var(name).unwrap_or_default();
    let (seed, only) =
        (variable("FILESET_TEST_SEED").parse().unwrap_or(1), variable("FILESET_TEST_TYPE"));
    if db.name == "mariadb_odd" {
        db.sql(&["SET GLOBAL userstat = 1"]);
    }
    let types = type_lists::of(db.name)
        .into_iter()
        .zip(0..)
        .filter(|(it, _)| it.declaration.contains(&only));
    let failed = types.filter(|(column, number)| {
        let mut random = Random(seed * 1000 + number);
        let mut values = column.values(&mut random);
        (1..values.len()).for_each(|at| values.swap(at, random.below(at as u64 + 1) as usize));
        let trial = Trial { db: Db::open(db.name), column, values };
        let outcome = catch_unwind(AssertUnwindSafe(|| trial.check()));
        outcome.inspect_err(|_| println!("^ {}: {:?}", column.declaration, trial.values)).is_err()
    });
    let failed: Vec<_> = failed.map(|(column, _)| column.declaration).collect();
    assert!(failed.is_empty(), "with the seed {seed}: {failed:?}");
}

// The logins that end in `odd`, and JDBC's, have the defaults that `tools/servers` gives them.
on_databases!([sqlite, postgres_odd, mysql_odd, mariadb_odd, mongodb, oracle, odbc, odbc_mysql, jdbc_postgres, jdbc_mariadb]: agrees);
