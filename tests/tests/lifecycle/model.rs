//! A fileset as a list of rows, which takes the same steps and must give the same answers.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use fileset::text::display_value;
use fileset::{
    BuildOptions, ErrorKind, Fileset, Lookup, LookupOptions, Options, Resources, Stage,
    UpdateOptions,
};
use serde_json::json;

pub(crate) const POLICIES: [&str; 5] = ["error", "first", "last", "max:v", "all"];
/// The start of a range that has none.
pub(crate) const OPEN_START: i64 = -1;
/// The size of a range that has no end, and of the widest network.
pub(crate) const OPEN_SIZE: u8 = 28;
/// The value of a row that takes this much room.
pub(crate) const HEAVY: i64 = -1;
pub(crate) const HEAVY_BYTES: usize = 2_200_000;
const KEEP: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Matching {
    Key,
    Range,
    AsOf,
    Network,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Row {
    /// Its networks are IPv6 if it is odd.
    pub(crate) key: i64,
    pub(crate) start: i64,
    /// The log of the number of points that it covers.
    pub(crate) size: u8,
    pub(crate) value: i64,
}

#[derive(Debug, Clone)]
pub(crate) enum Step {
    Build(Vec<Row>),
    Update { upserts: Vec<Row>, deletes: Vec<Row>, whole_keys: bool },
    Compact,
    Rollback,
}

#[derive(Clone, Copy)]
pub(crate) struct Model {
    pub(crate) matching: Matching,
    pub(crate) policy: &'static str,
    /// If not, a row's key may only choose a network's family.
    pub(crate) is_keyed: bool,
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
        let bits = if self.key % 2 == 0 { 32 } else { OPEN_SIZE };
        format!("{}/{}", address(self.key, self.start >> self.size << self.size), bits - self.size)
    }
}

fn address(key: i64, point: i64) -> String {
    match key % 2 {
        0 => Ipv4Addr::from_bits(point as u32).to_string(),
        _ => Ipv6Addr::from_bits((point as u128) << (128 - OPEN_SIZE)).to_string(),
    }
}

fn column(rows: &[Row], value: impl Fn(&Row) -> Option<i64>) -> ArrayRef {
    Arc::new(rows.iter().map(value).collect::<Int64Array>())
}

fn batch(rows: &[Row]) -> RecordBatch {
    let networks: StringArray = rows.iter().map(|row| Some(row.network())).collect();
    let weight = |row: &Row| (row.value == HEAVY).then(|| "w".repeat(HEAVY_BYTES));
    RecordBatch::try_from_iter_with_nullable([
        ("k", column(rows, |row| Some(row.key)), true),
        ("start", column(rows, |row| Some(row.start).filter(|&it| it != OPEN_START)), true),
        ("end", column(rows, |it| (it.size < OPEN_SIZE).then(|| it.start + (1 << it.size))), true),
        ("net", Arc::new(networks), true),
        ("v", column(rows, |row| Some(row.value)), true),
        ("weight", Arc::new(rows.iter().map(weight).collect::<StringArray>()), true),
    ])
    .unwrap()
}

pub(crate) fn lines(batch: &RecordBatch) -> Vec<String> {
    let line = |row| batch.columns().iter().map(|it| display_value(it, row)).collect::<Vec<_>>();
    (0..batch.num_rows()).map(|row| line(row).join(",")).collect()
}

pub(crate) fn sorted(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.into_iter().collect();
    lines.sort();
    lines
}

pub(crate) fn named<T: Options>(options: serde_json::Value) -> T {
    T::from_named(options.as_object().unwrap().clone()).unwrap()
}

impl Model {
    /// What an upsert or a delete names, as `diff` shows it.
    fn name(self, row: &Row) -> String {
        let place = match self.matching {
            Matching::Key => return row.key.to_string(),
            Matching::Network => row.network(),
            _ if row.start == OPEN_START => String::new(),
            _ => row.start.to_string(),
        };
        if self.is_keyed { format!("{},{place}", row.key) } else { place }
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
            Matching::Range => json!({"key": self.is_keyed.then_some("k"), "range": "start,end"}),
            Matching::AsOf => json!({"key": self.is_keyed.then_some("k"), "as_of": "start"}),
            Matching::Network if self.is_keyed => json!({"key": "k,net:cidr"}),
            Matching::Network => json!({"key": "net:cidr"}),
        };
        (options["on_duplicate"], options["keep"]) = (self.policy.into(), KEEP.into());
        options["min_rows"] = 0.into();
        named(options)
    }

    /// Checks every row, and the answers for these keys and points.
    pub(crate) fn check(self, fileset: &Fileset, rows: &[Row], probes: &[(i64, i64)]) {
        let resources = Resources::default();
        let scanned = fileset.scan(&resources).unwrap().flat_map(|it| lines(&it.unwrap()));
        assert_eq!(sorted(scanned), sorted(lines(&batch(rows))));
        let keys: std::collections::BTreeSet<_> = rows.iter().map(|row| row.key).collect();
        let info = fileset.info().unwrap();
        assert_eq!((info.rows, info.keys), (rows.len() as u64, keys.len() as u64));
        self.check_answers(fileset, rows, probes);
    }

    /// Probes with each way of paging forced in turn.
    pub(crate) fn check_answers(self, fileset: &Fileset, rows: &[Row], probes: &[(i64, i64)]) {
        let (keys, points): (Vec<_>, Vec<_>) = probes.iter().copied().unzip();
        let addresses = probes.iter().map(|&(key, point)| address(key, point));
        let input = RecordBatch::try_from_iter([
            ("k", Arc::new(Int64Array::from(keys)) as ArrayRef),
            ("start", Arc::new(Int64Array::from(points))),
            ("net", Arc::new(StringArray::from_iter_values(addresses))),
        ])
        .unwrap();
        let answers = probes.iter().flat_map(|&(key, point)| {
            let found = self.find(rows, key, point).into_iter();
            found.map(move |row| format!("{key},{point},{}", row.value))
        });
        let expected: Vec<_> = answers.collect();
        let point = matches!(self.matching, Matching::Range | Matching::AsOf).then_some("start");
        let options: LookupOptions = named(json!({"at": point, "select": "v", "on_miss": "drop"}));
        for way in ["resident", "whole", "advised", "swept"] {
            let lookups = vec![Lookup::new(fileset.clone(), options.clone())];
            let stage = Stage::open(lookups, named(json!({ "paging": way }))).unwrap();
            let mut probed = stage.probe(input.clone()).unwrap();
            let found = probed.by_ref().map(|it| it.unwrap().project(&[0, 1, 3]).unwrap());
            assert_eq!(found.flat_map(|it| lines(&it)).collect::<Vec<_>>(), expected, "{way}");
            let stats = &probed.stats().lookups[0];
            // A sweep gives way if its copies of the answers outgrow the memory.
            let may_differ = stats.hits == 0 || rows.iter().any(|row| row.value == HEAVY);
            let taken = stats.paging.to_string();
            let is_fetched = taken == "fetched" && fileset.path().to_string_lossy().contains("://");
            assert!(may_differ || is_fetched || taken == way, "{way}: {stats:?}");
        }
    }

    pub(crate) fn check_diff(self, old: (&Fileset, &[Row]), new: (&Fileset, &[Row])) {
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
    pub(crate) fn take(self, step: Step, path: &Path, history: &mut Vec<Vec<Row>>) {
        let current = history.last().cloned().unwrap_or_default();
        let files = || {
            let folder = fileset_store::Folder::new(path);
            Some(folder.manifest(folder.pointer().ok()?.current).unwrap().files())
        };
        let files_before = files();
        let (outcome, rows) = match step {
            Step::Build(rows) => {
                (fileset::build(batch(&rows), path, &self.build_options()).map(drop), rows)
            }
            Step::Update { upserts, deletes, whole_keys } => {
                let (columns, whole_keys): (&[usize], _) = match self.matching {
                    Matching::Network => (&[0, 3], false),
                    Matching::Range | Matching::AsOf if !whole_keys => (&[0, 1], false),
                    _ => (&[0], true),
                };
                let columns = &columns[usize::from(!self.is_keyed)..];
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
                // With one state, there may still be a generation that it repeats.
                assert!(fileset::rollback(path).is_ok() || history.len() == 1);
                return history.truncate((history.len() - 1).max(1));
            }
        };
        let stored = self.stored(rows);
        let refusal = stored.is_none().then_some(ErrorKind::DuplicateKey);
        assert_eq!(outcome.as_ref().err().map(fileset::Error::kind), refusal, "{outcome:?}");
        // An update that changes nothing is no step for a rollback.
        history.pop_if(|_| stored.is_some() && files() == files_before);
        history.extend(stored);
        history.drain(..history.len().saturating_sub(KEEP));
    }
}
