//! Readers that run while generations come and go.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use fileset::{BuildOptions, Fileset, Resources, UpdateOptions};

use crate::numbered;

/// Every publish sets these keys to one value, so an answer with two values is mixed.
const KEYS: i64 = 20;

fn table(keys: i64, value: i64) -> RecordBatch {
    let keys: ArrayRef = Arc::new(Int64Array::from_iter_values(0..keys));
    let values: ArrayRef = Arc::new(Int64Array::from_value(value, keys.len()));
    RecordBatch::try_from_iter([("k", keys), ("v", values)]).unwrap()
}

#[test]
fn readers_get_whole_generations_through_hundreds_of_publishes() {
    let (sandbox, done) = (fileset_tests::sandbox!(), AtomicBool::new(false));
    let publishes = if sandbox.is_in_store() { 30 } else { 300 };
    let path = sandbox.write("in.csv", numbered(KEYS as usize, "")).path("ref.fs");
    // With one generation kept, each publish removes files that a reader may be opening.
    let mut options = BuildOptions::keyed_by("k");
    options.guards.keep = Some(1.try_into().unwrap());
    fileset::build(table(500, 0), &path, &options).unwrap();

    let probe = || {
        let found = sandbox.ok("fileset probe ref.fs in.csv");
        let values = found.lines().skip(1).map(|line| line.rsplit(',').next().unwrap());
        let values: Vec<i64> = values.map(|value| value.parse().unwrap()).collect();
        assert_eq!(values, [values[0]; KEYS as usize]);
        values[0]
    };
    let inspect = || {
        sandbox.ok("fileset verify ref.fs; fileset info ref.fs");
        0
    };
    // Opening in a tight loop meets far more publishes halfway than a process can.
    let open = || Fileset::open(&path).unwrap().generation() as i64;
    let repeat = |read: &(dyn Fn() -> i64 + Sync)| {
        let seen = std::iter::repeat_with(read).take_while(|_| !done.load(Ordering::Relaxed));
        let seen: Vec<_> = seen.collect();
        assert!(seen.is_sorted(), "a reader went back in time");
        BTreeSet::from_iter(seen).len()
    };
    let publish = |value| match value % 5 {
        0 => fileset::build(table(500, value), &path, &options).map(drop),
        3 => fileset::compact(&path, &Resources::default()).map(drop),
        _ => {
            let rows = Some(table(KEYS, value).into());
            fileset::update(&path, rows, None, &UpdateOptions::default()).map(drop)
        }
    };
    std::thread::scope(|scope| {
        let readers: [&(dyn Fn() -> i64 + Sync); 3] = [&probe, &open, &inspect];
        let readers = readers.map(|read| scope.spawn(move || repeat(read)));
        let published = (1..=publishes).try_for_each(publish);
        done.store(true, Ordering::Relaxed);
        published.unwrap();
        let [probed, opened, _] = readers.map(|reader| reader.join().unwrap());
        assert!(
            probed.min(opened) as i64 > publishes / 30,
            "{probed} and {opened} generations were seen"
        );
    });
    assert_eq!(open(), publishes + 1);
}
