//! The central property: a full rebuild, half a fileset with fallback, and the database alone at
//! any batch size all give the same output, which is what a plain map of the rows gives.

use crate::admin::{Dialect, Type};
use crate::fixture::Db;

const KEYS: usize = 60;
const INPUT_ROWS: usize = 160;

struct Scenario {
    /// The key columns, named `k0`, `k1` and so on.
    types: &'static [Type],
    /// The flags that define the key.
    flags: &'static str,
    /// A key as the table holds it, its parts separated by `|`.
    stored: fn(usize) -> String,
    /// Other spellings of a stored key that must find it.
    spellings: fn(&str) -> Vec<String>,
    /// Keys that must miss.
    strangers: &'static [&'static str],
    /// How many rows a key has, and which of them a lookup must give.
    copies: fn(usize) -> usize,
    chosen: fn(Vec<usize>) -> Vec<usize>,
    is_indexed: bool,
    relation: &'static str,
}

const PLAIN: Scenario = Scenario {
    types: &[Type::Text],
    flags: "--key k0",
    stored: |key| format!("Key{key}"),
    spellings: |key| vec![format!(" {key}  ")],
    strangers: &[],
    copies: |_| 1,
    chosen: |copies| copies,
    is_indexed: true,
    relation: "--table $T",
};

const INTEGERS: Scenario = Scenario {
    types: &[Type::Int],
    flags: "--key k0:int",
    stored: |key| {
        (i64::MAX - key as i64).wrapping_mul(if key % 3 == 0 { 1 } else { i64::MAX }).to_string()
    },
    spellings: |key| vec![format!("{key}.0"), format!(" {key}")],
    strangers: &["9.5", "99999999999999999999999", "-9223372036854775808", "7777"],
    ..PLAIN
};

const COMPOSITE: Scenario = Scenario {
    types: &[Type::Int, Type::Text],
    flags: "--key k0,k1",
    stored: |key| format!("{}|part{}", key % 7, key / 7),
    spellings: |key| vec![format!("0{key} ")],
    strangers: &["1|", "|part1", "7|part1", "6|part8"],
    ..PLAIN
};

const UNICODE_CASES: Scenario = Scenario {
    flags: "--key k0:text:nocase",
    stored: |key| format!("{}{key}", ["Straße", "ÉCOLE", "Plain", "Москва"][key % 4]),
    spellings: |key| vec![key.to_uppercase(), key.to_lowercase() + " "],
    strangers: &["ecole1", "plain"],
    ..PLAIN
};

const ASCII_CASES: Scenario = Scenario {
    flags: "--key k0:text:nocase",
    spellings: |key| vec![key.to_uppercase(), key.to_lowercase() + " "],
    ..PLAIN
};

impl Scenario {
    fn check(&self, db: &Db) {
        let names: Vec<_> = (0..self.types.len()).map(|part| format!("k{part}")).collect();
        let names: Vec<_> = names.iter().map(String::as_str).collect();
        let values = [("tag", Type::Text), ("rank", Type::Int), ("code", Type::Padded)];
        let more = [("price", Type::Decimal), ("ratio", Type::Float), ("seen at", Type::Zoned)];
        let keys = names.iter().copied().zip(self.types.iter().copied());
        let columns: Vec<_> = keys.chain(values).chain(more).collect();
        db.create(&columns, if self.is_indexed { &names } else { &[] });

        let (flags, relation) = (self.flags, self.relation);
        db.insert(&self.rows(0));
        db.ok(&format!("build $URL {relation} -o half.fs {flags}"));
        db.insert(&self.rows(1));
        db.ok(&format!("build $URL {relation} -o full.fs {flags}"));
        let (input, expected) = self.input();
        db.write("in.csv", &format!("{},n\n{input}", names.join(",")));

        let probe = "in.csv --select tag,rank,code,price,ratio,seen~at";
        let rebuilt = db.ok(&format!("probe full.fs {probe}"));
        let numbers_and_tags = rebuilt.lines().skip(1).map(|line| {
            let fields: Vec<_> = line.rsplit(',').collect();
            format!("{} {}", fields[6], fields[5])
        });
        // Oracle's order is that of its ROWIDs, which is not the order of insertion.
        if db.dialect != Dialect::Oracle || !(flags.ends_with("all") || flags.ends_with("last")) {
            assert_eq!(numbers_and_tags.collect::<Vec<_>>(), expected);
        }
        for reference in [
            format!("half.fs --fallback $URL {relation} --stats stats.json"),
            format!("$URL {relation} {flags} --batch-size 1 --connections 1"),
            format!("$URL {relation} {flags} --batch-size 50 --connections 2"),
            format!("$URL {relation} {flags}"),
        ] {
            assert_eq!(db.ok(&format!("probe {reference} {probe}")), rebuilt, "{reference}");
        }
        assert!(db.stat("hits") > 0 && db.stat("database_hits") > 0);
    }

    /// The rows of the even or the odd keys, with a key's copies far apart, and one of nulls.
    fn rows(&self, parity: usize) -> Vec<Vec<String>> {
        let mut rows = vec![vec![String::new(); self.types.len() + 6]];
        for copy in 0..3 {
            for key in (parity..KEYS).step_by(2).filter(|&key| copy < (self.copies)(key)) {
                let sometimes = |every, value| if key % every == 2 { String::new() } else { value };
                let values = [
                    format!("t{key}-{copy}"),
                    [9, 10, 8][copy].to_string(),
                    sometimes(5, format!("c{key}")),
                    sometimes(7, format!("-{key}1.{:02}", key * 5 % 100)),
                    (key as f64 / 7.0).to_string(),
                    sometimes(9, format!("2024-03-31 {:02}:30:00", key % 24)),
                ];
                rows.push((self.stored)(key).split('|').map(String::from).chain(values).collect());
            }
        }
        rows
    }

    /// The input's rows, and for each output row its number and tag.
    fn input(&self) -> (String, Vec<String>) {
        let mut keys = vec![("|".repeat(self.types.len() - 1), None)];
        keys.extend(self.strangers.iter().map(|&key| (key.to_owned(), None)));
        let mut seed = 7_u64;
        let mut below = |bound: usize| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) as usize % bound
        };
        while keys.len() < INPUT_ROWS {
            let key = below(KEYS + 10);
            let zone = if self.types == [Type::Zoned] { "Z" } else { "" };
            let stored = (self.stored)(key);
            let mut spellings = (self.spellings)(&stored);
            spellings.push(stored + zone);
            let spelled = spellings.swap_remove(below(spellings.len()));
            keys.insert(below(keys.len()), (spelled, (key < KEYS).then_some(key)));
        }
        let (mut input, mut expected) = (String::new(), Vec::new());
        for (number, (spelled, key)) in keys.into_iter().enumerate() {
            input +=
                &format!("\"{}\",{number}\n", spelled.replace('"', "\"\"").replace('|', "\",\""));
            match key {
                None => expected.push(format!("{number} ")),
                Some(key) => {
                    let copies = (self.chosen)((0..(self.copies)(key)).collect());
                    expected.extend(copies.iter().map(|copy| format!("{number} t{key}-{copy}")));
                }
            }
        }
        (input, expected)
    }
}

fn integers(db: &Db) {
    INTEGERS.check(db);
}

fn a_text_key_on_an_integer_column(db: &Db) {
    let strangers = &["007", "7.0", "abc", "7abc", "99999999999999999999999"];
    let (stored, spellings) = (|key: usize| key.to_string(), PLAIN.spellings);
    Scenario { flags: "--key k0:text", stored, spellings, strangers, ..INTEGERS }.check(db);
}

fn text_with_marks_that_sql_minds(db: &Db) {
    Scenario {
        stored: |key| {
            let texts = [
                "it's",
                "\"q\"",
                r"back\",
                "'); DROP TABLE t; --",
                "caf\u{e9}",
                "%_?",
                "{a,b}",
                "😀",
            ];
            format!("{key}{}", texts[key % texts.len()])
        },
        spellings: |key| vec![format!("\u{a0}{key}\t"), key.replace('\u{e9}', "e\u{301}")],
        // Oracle's emulator fails on a NUL.
        strangers: &["0it's\0x", "4cafe", "0IT'S", "NULL", "%", "$where"]
            [usize::from(db.name == "oracle")..],
        ..PLAIN
    }
    .check(db);
}

fn padded_char(db: &Db) {
    let strangers = &["K", "Key1        x", "Key10000000000000000"];
    Scenario { types: &[Type::Padded], strangers, ..PLAIN }.check(db);
}

fn a_caseless_collation_does_not_loosen_the_key(db: &Db) {
    Scenario { types: &[Type::Caseless], strangers: &["key1", "KEY2", "KEY3"], ..PLAIN }.check(db);
}

fn nocase_on_a_caseless_column(db: &Db) {
    Scenario { types: &[Type::Caseless], ..ASCII_CASES }.check(db);
}

fn nocase_on_a_cased_column(db: &Db) {
    // SQLite's own `lower` knows only ASCII, as does that of Oracle's emulator.
    if ["odbc_sqlite", "oracle"].contains(&db.name) { ASCII_CASES } else { UNICODE_CASES }
        .check(db);
}

fn decimals(db: &Db) {
    Scenario {
        types: &[Type::Decimal],
        flags: "--key k0:decimal",
        stored: |key| format!("{key}.{:02}", key * 10 % 35),
        spellings: |key| vec![format!("0{key}00")],
        strangers: &["1.101", "1.104", "1.099", "1e30"],
        ..PLAIN
    }
    .check(db);
}

fn dates(db: &Db) {
    Scenario {
        types: &[Type::Date],
        flags: "--key k0:date",
        stored: |key| format!("{}-02-28", 1583 + key * 120),
        strangers: &["1583-03-01", "0001-01-01", "9999-12-31"],
        ..PLAIN
    }
    .check(db);
}

fn times_in_any_zone(db: &Db) {
    Scenario {
        types: &[Type::Zoned],
        flags: "--key k0:timestamp",
        stored: |key| format!("2024-03-31 01:{:02}:{:02}", key / 2, key % 2),
        strangers: &["2024-03-31T01:00:00+01:00", "2024-03-31T01:00:00.000000001Z"],
        spellings: |key| vec![key.replace(" 01:", "T03:") + "+02:00"],
        ..PLAIN
    }
    .check(db);
}

fn uuids(db: &Db) {
    Scenario {
        types: &[Type::Uuid],
        flags: "--key k0:uuid",
        stored: |key| format!("a0eebc99-9c0b-4ef8-bb6d-{key:012x}"),
        spellings: |key| vec![key.to_uppercase(), key.replace('-', "")],
        ..PLAIN
    }
    .check(db);
}

fn composite_keys_with_every_duplicate(db: &Db) {
    let flags = "--key k0,k1 --on-duplicate all";
    Scenario { flags, copies: |key| 1 + key % 3, ..COMPOSITE }.check(db);
}

fn the_last_duplicate_without_an_index(db: &Db) {
    Scenario {
        flags: "--key k0,k1 --on-duplicate last",
        copies: |key| 1 + key % 3,
        chosen: |copies| vec![copies.len() - 1],
        is_indexed: false,
        ..COMPOSITE
    }
    .check(db);
}

fn the_greatest_duplicate_of_a_query(db: &Db) {
    Scenario {
        flags: "--key k0 --on-duplicate max:rank",
        copies: |key| 1 + key % 3,
        chosen: |copies| vec![(copies.len() - 1).min(1)],
        relation: match db.dialect {
            Dialect::Mongodb => "--table $T",
            Dialect::Oracle => "--query select~*~from~$T~where~\"tag\"~<>~'?:x';",
            _ => "--query select~*~from~$T~where~tag~<>~'?:x';",
        },
        ..PLAIN
    }
    .check(db);
}

on_databases!(all and jdbc:
    integers,
    a_text_key_on_an_integer_column,
    text_with_marks_that_sql_minds,
    padded_char,
    a_caseless_collation_does_not_loosen_the_key,
    nocase_on_a_caseless_column,
    nocase_on_a_cased_column,
    decimals,
    dates,
    uuids,
    composite_keys_with_every_duplicate,
    the_last_duplicate_without_an_index,
    the_greatest_duplicate_of_a_query,
);
// Through ODBC, nothing says that a text column holds zoned times.
on_databases!([sqlite, postgres, pgbouncer, postgres_tls, mysql, mariadb, mongodb, odbc, odbc_mysql, jdbc_postgres, jdbc_mariadb, jdbc_h2]: times_in_any_zone);
