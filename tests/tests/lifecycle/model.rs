//! Any sequence of changes equals the same changes to a list of rows.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use fileset::text::display_value;
use fileset::{BuildOptions, ErrorKind, Fileset, LookupOptions, Options, Resources, UpdateOptions};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use serde_json::json;

/// Changes touch the keys below this. Others only make the base too large to be merged.
const KEYS: i64 = 5;
const POINTS: i64 = 8;
const KEEP: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Matching {
    Key,
    Range,
    AsOf,
    Network,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    key: i64,
    start: i64,
    /// The log of the number of points that it covers.
    size: u8,
    value: i64,
}

#[derive(Debug, Clone)]
enum Step {
    Build { rows: Vec<Row>, ballast: i64 },
    Update { upserts: Vec<Row>, deletes: Vec<Row>, whole_keys: bool },
    Compact,
    Rollback,
}

#[derive(Clone, Copy)]
struct Model {
    matching: Matching,
    policy: &'static str,
}

impl Row {
    fn covers(&self, matching: Matching, point: i64) -> bool {
        match matching {
            Matching::Key => true,
            Matching::Range => (self.start..self.start + (1 << self.size)).contains(&point),
            Matching::AsOf => self.start <= point,
            Matching::Network => self.start >> self.size == point >> self.size,
        }
    }

    fn network(&self) -> String {
        format!("10.0.0.{}/{}", self.start >> self.size << self.size, 32 - self.size)
    }
}

fn column(rows: &[Row], value: impl Fn(&Row) -> i64) -> ArrayRef {
    Arc::new(rows.iter().map(value).collect::<Int64Array>())
}

fn batch(rows: &[Row]) -> RecordBatch {
    let networks: StringArray = rows.iter().map(|row| Some(row.network())).collect();
    RecordBatch::try_from_iter([
        ("k", column(rows, |row| row.key)),
        ("start", column(rows, |row| row.start)),
        ("end", column(rows, |row| row.start + (1 << row.size))),
        ("net", Arc::new(networks)),
        ("v", column(rows, |row| row.value)),
    ])
    .unwrap()
}

fn lines(batch: &RecordBatch) -> Vec<String> {
    let line = |row| batch.columns().iter().map(|it| display_value(it, row)).collect::<Vec<_>>();
    (0..batch.num_rows()).map(|row| line(row).join(",")).collect()
}

fn sorted(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.into_iter().collect();
    lines.sort();
    lines
}

fn named<T: Options>(options: serde_json::Value) -> T {
    T::from_named(options.as_object().unwrap().clone()).unwrap()
}

impl Model {
    /// What an upsert or a delete names, as `diff` shows it.
    fn name(self, row: &Row) -> String {
        match self.matching {
            Matching::Key => row.key.to_string(),
            Matching::Range | Matching::AsOf => format!("{},{}", row.key, row.start),
            Matching::Network => format!("{},{}", row.key, row.network()),
        }
    }

    fn choose(self, rows: Vec<Row>) -> Vec<Row> {
        match self.policy {
            "first" => rows.first().copied().into_iter().collect(),
            "last" => rows.last().copied().into_iter().collect(),
            "max:v" => rows.into_iter().rev().max_by_key(|row| row.value).into_iter().collect(),
            _ => rows,
        }
    }

    fn find(self, rows: &[Row], key: i64, point: i64) -> Vec<Row> {
        let closeness = |row: &Row| match self.matching {
            Matching::AsOf => row.start,
            Matching::Network => -i64::from(row.size),
            Matching::Key | Matching::Range => 0,
        };
        let found = rows.iter().filter(|row| row.key == key && row.covers(self.matching, point));
        let closest = found.clone().map(closeness).max();
        self.choose(found.filter(|row| Some(closeness(row)) == closest).copied().collect())
    }

    fn grouped(self, rows: &[Row]) -> BTreeMap<String, Vec<Row>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        rows.iter().for_each(|row| groups.entry(self.name(row)).or_default().push(*row));
        groups
    }

    /// The rows that are stored of these, unless the policy refuses them.
    fn stored(self, rows: Vec<Row>) -> Option<Vec<Row>> {
        let collides = |row: &Row| self.find(&rows, row.key, row.start).len() > 1;
        if self.policy == "error"
            && (rows.iter().any(collides) || self.grouped(&rows).len() < rows.len())
        {
            return None;
        }
        Some(match self.matching {
            Matching::Key => {
                self.grouped(&rows).into_values().flat_map(|it| self.choose(it)).collect()
            }
            _ => rows,
        })
    }

    /// New rows take the places of the rows that they replace, in turn, and else go last.
    fn updated(self, old: &[Row], upserts: &[Row], deletes: &[Row], whole_keys: bool) -> Vec<Row> {
        let (deleted, mut rows) = (self.grouped(deletes), vec![]);
        let stays = |row: &&Row| !(whole_keys && deletes.iter().any(|it| it.key == row.key));
        let old: Vec<_> = old.iter().filter(stays).copied().collect();
        let best = |rows: &[Row], name: &str| {
            rows.iter().filter(|row| self.name(row) == name).map(|row| row.value).max()
        };
        let loses = |name: String| {
            self.policy == "max:v"
                && !deleted.contains_key(&name)
                && best(upserts, &name) < best(&old, &name)
        };
        let upserts: Vec<_> =
            upserts.iter().filter(|row| !loses(self.name(row))).copied().collect();
        let mut new = self.grouped(&upserts);
        for row in &old {
            match new.get_mut(&self.name(row)) {
                Some(replacements) => rows.extend(replacements.drain(..replacements.len().min(1))),
                None if deleted.contains_key(&self.name(row)) => {}
                None => rows.push(*row),
            }
        }
        for row in upserts {
            let left = new.get_mut(&self.name(&row)).unwrap();
            rows.extend(left.drain(..usize::from(left.first() == Some(&row))));
        }
        rows
    }

    fn build_options(self) -> BuildOptions {
        let mut options = match self.matching {
            Matching::Key => json!({"key": "k"}),
            Matching::Range => json!({"key": "k", "range": "start,end"}),
            Matching::AsOf => json!({"key": "k", "as_of": "start"}),
            Matching::Network => json!({"key": "k,net:cidr"}),
        };
        (options["on_duplicate"], options["keep"]) = (self.policy.into(), KEEP.into());
        options["min_rows"] = 0.into();
        named(options)
    }

    fn check(self, fileset: &Fileset, rows: &[Row]) {
        let resources = Resources::default();
        fileset.verify(&resources).unwrap();
        let scanned = fileset.scan(&resources).unwrap().flat_map(|it| lines(&it.unwrap()));
        assert_eq!(sorted(scanned), sorted(lines(&batch(rows))));
        // A network's family is part of its key, and there is only one family here.
        let keys: std::collections::BTreeSet<_> = rows.iter().map(|row| row.key).collect();
        let info = fileset.info().unwrap();
        assert_eq!((info.rows, info.keys), (rows.len() as u64, keys.len() as u64));

        let at = |start| (0..KEYS).map(move |key| Row { key, start, size: 0, value: 0 });
        let probes: Vec<_> = (0..=POINTS).flat_map(at).collect();
        let point = matches!(self.matching, Matching::Range | Matching::AsOf).then_some("start");
        let options: LookupOptions = named(json!({"at": point, "select": "v", "on_miss": "drop"}));
        let input = batch(&probes).project(&[0, 1, 3]).unwrap();
        let found = fileset.stage(options).unwrap().probe_batch(&input).unwrap();
        let expected = probes.iter().flat_map(|probe| {
            let found = self.find(rows, probe.key, probe.start).into_iter();
            found.map(|row| format!("{},{},{}", probe.key, probe.start, row.value))
        });
        assert_eq!(lines(&found.project(&[0, 1, 3]).unwrap()), expected.collect::<Vec<_>>());
    }

    fn check_diff(self, old: (&Fileset, &[Row]), new: (&Fileset, &[Row])) {
        let (before, after) = (self.grouped(old.1), self.grouped(new.1));
        let removed = before.keys().filter(|name| !after.contains_key(*name));
        let others = after.iter().filter_map(|(name, rows)| match before.get(name) {
            None => Some(format!("{name},added")),
            Some(earlier) => (earlier != rows).then(|| format!("{name},changed")),
        });
        let expected = removed.map(|name| format!("{name},removed")).chain(others);
        let found = old.0.diff(new.0, &Resources::default()).unwrap().keys;
        assert_eq!(sorted(found.flat_map(|it| lines(&it.unwrap()))), sorted(expected));
    }

    /// Takes a step on disk, and in `history`: the rows of each generation that can be reached.
    fn take(self, step: Step, path: &Path, history: &mut Vec<Vec<Row>>) {
        let current = history.last().cloned().unwrap_or_default();
        let (outcome, rows) = match step {
            Step::Build { mut rows, ballast } => {
                rows.extend((0..ballast).map(|n| Row {
                    key: KEYS + n,
                    start: 0,
                    size: 0,
                    value: 0,
                }));
                (fileset::build(batch(&rows), path, &self.build_options()).map(drop), rows)
            }
            Step::Update { upserts, deletes, whole_keys } => {
                let (columns, whole_keys): (&[usize], _) = match self.matching {
                    Matching::Network => (&[0, 3], false),
                    Matching::Range | Matching::AsOf if !whole_keys => (&[0, 1], false),
                    _ => (&[0], true),
                };
                let keys = Some(batch(&deletes).project(columns).unwrap().into());
                let options = UpdateOptions::default();
                let outcome = fileset::update(path, Some(batch(&upserts).into()), keys, &options);
                (outcome.map(drop), self.updated(&current, &upserts, &deletes, whole_keys))
            }
            Step::Compact => {
                let merged = fileset::compact(path, &Resources::default()).unwrap().rebuilt;
                assert_eq!(Fileset::open(path).unwrap().info().unwrap().layers, 1);
                if !merged {
                    return;
                }
                (Ok(()), current)
            }
            Step::Rollback => {
                assert_eq!(fileset::rollback(path).is_ok(), history.len() > 1);
                return history.truncate((history.len() - 1).max(1));
            }
        };
        let stored = self.stored(rows);
        let refusal = stored.is_none().then_some(ErrorKind::DuplicateKey);
        assert_eq!(outcome.as_ref().err().map(fileset::Error::kind), refusal, "{outcome:?}");
        history.extend(stored);
        history.drain(..history.len().saturating_sub(KEEP));
    }
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let row = (0..KEYS, 0..POINTS, 0..3u8, 0..1000i64);
    let row = row.prop_map(|(key, start, size, value)| Row { key, start, size, value });
    let build = (vec(row.clone(), 0..8), prop_oneof![Just(0), Just(150)]);
    let update = (vec(row.clone(), 0..5), vec(row, 0..3), any::<bool>());
    let step = prop_oneof![
        1 => build.prop_map(|(rows, ballast)| Step::Build { rows, ballast }),
        6 => update.prop_map(|(upserts, deletes, whole_keys)| Step::Update { upserts, deletes, whole_keys }),
        1 => Just(Step::Compact),
        2 => Just(Step::Rollback),
    ];
    vec(step, 8..16)
}

fn holds_for(matching: Matching) {
    for (seed, policy) in (0..).zip(["error", "first", "last", "max:v", "all"]) {
        let model = Model { matching, policy };
        let cases = std::env::var("PROPTEST_CASES").map_or(6, |cases| cases.parse().unwrap());
        let rng_seed = RngSeed::Fixed(seed);
        let config = Config { cases, rng_seed, failure_persistence: None, ..Config::default() };
        let outcome = TestRunner::new(config).run(&steps(), |steps| {
            let (folder, mut history) = (tempfile::tempdir().unwrap(), Vec::new());
            let path = folder.path().join("ref.fs");
            model.take(Step::Build { rows: vec![], ballast: 150 }, &path, &mut history);
            for step in steps {
                let (old, before) =
                    (Fileset::open(&path).unwrap(), history.last().unwrap().clone());
                model.take(step, &path, &mut history);
                let (new, after) = (Fileset::open(&path).unwrap(), history.last().unwrap());
                model.check(&new, after);
                model.check_diff((&old, &before), (&new, after));
            }
            Ok(())
        });
        outcome.unwrap_or_else(|failure| panic!("{policy}: {failure}"));
    }
}

#[test]
fn plain_keys_equal_the_model() {
    holds_for(Matching::Key);
}

#[test]
fn ranges_equal_the_model() {
    holds_for(Matching::Range);
}

#[test]
fn as_of_rows_equal_the_model() {
    holds_for(Matching::AsOf);
}

#[test]
fn networks_equal_the_model() {
    holds_for(Matching::Network);
}
