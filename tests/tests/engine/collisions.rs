//! Keys that were made to share one hash are told apart, in every layer and by every way of reading.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{BinaryArray, Int64Array, RecordBatch};
use fileset::{Fileset, Value};
use fileset_format::hash_key;
use proptest::prelude::*;
use serde_json::json;

use crate::{named, probe_every_way, scan, seeded, table, try_build};

/// XXH3 multiplies the second word of such a key by the first less its secret, which is zero. So
/// the keys of a family have one hash.
fn key(number: u16, families: u16) -> Vec<u8> {
    let secret = [0xb8, 0xfe, 0x6c, 0x39, 0x23, 0xa4, 0x4b, 0xbe];
    let words = [number, number % families, 1].map(|word| u64::from(word).to_le_bytes());
    [&secret, words.as_flattened()].concat()
}

fn source(rows: &[(u16, Vec<u8>)], families: u16) -> RecordBatch {
    let keys = BinaryArray::from_iter_values(rows.iter().map(|(number, _)| key(*number, families)));
    let values = BinaryArray::from_iter_values(rows.iter().map(|(_, value)| value));
    let points = Int64Array::from(vec![0; rows.len()]);
    table([("k", Arc::new(keys)), ("at", Arc::new(points)), ("v", Arc::new(values))])
}

fn values(batch: &RecordBatch) -> Vec<Vec<u8>> {
    batch["v"].as_binary::<i32>().iter().flatten().map(<[u8]>::to_vec).collect()
}

fn rows(most: usize) -> impl Strategy<Value = Vec<(u16, Vec<u8>)>> {
    let size = prop_oneof![60 => 0..40_usize, 1 => 20_000..80_000_usize];
    let row = (0..300_u16, any::<u8>(), size).prop_map(|(key, byte, size)| (key, vec![byte; size]));
    prop::collection::vec(row, 1..most)
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn colliding_keys_and_huge_rows_are_told_apart(
        (built, upserted) in (rows(400), rows(30)),
        families in prop::sample::select(&[1_u16, 3, 100][..]),
        (keep_all, as_of) in any::<(bool, bool)>(),
    ) {
        prop_assert_eq!(hash_key(&key(1, families)), hash_key(&key(1 + families, families)));
        let mut model = BTreeMap::new();
        for rows in [&built, &upserted] {
            rows.iter().for_each(|(key, _)| drop(model.insert(*key, Vec::new())));
            for (key, value) in rows {
                let held = model.get_mut(key).unwrap();
                held.truncate(if keep_all { usize::MAX } else { 0 });
                held.push(value.clone());
            }
        }
        let policy = if keep_all { "all" } else { "last" };
        let options = json!({ "key": "k", "on_duplicate": policy, "as_of": as_of.then_some("at") });
        let (_, folder) = try_build(&source(&built, families), options).unwrap();
        fileset::update(folder.path(), Some(source(&upserted, families).into()), None, &named(json!({}))).unwrap();
        let fileset = Fileset::open(folder.path()).unwrap();

        let probes: Vec<_> = (0..320).map(|key| (key, Vec::new())).collect();
        let probes = source(&probes, families).project(&[0, 1]).unwrap();
        let mut expected: Vec<_> = model.values().flatten().cloned().collect();
        let probed = probe_every_way(&fileset, json!({ "select": "v" }), &probes);
        prop_assert!(values(&probed) == expected);
        for number in 0..320 {
            let found = fileset.get_batch(&[Value::Bytes(&key(number, families))], as_of.then(|| 0.into()));
            prop_assert!(values(&found.unwrap()) == model.get(&number).cloned().unwrap_or_default(), "key {number}");
        }
        let mut scanned = values(&scan(&fileset).unwrap());
        scanned.sort();
        expected.sort();
        // As-of rows that lose a tie are kept, and are dumped.
        prop_assert!(scanned == expected || as_of && !keep_all);
    }
}
