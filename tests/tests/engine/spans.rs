//! Ranges, as-of and networks equal a naive scan.

use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, Int32Array, RecordBatch, StringArray};
use fileset::{ErrorKind, Value};
use proptest::prelude::*;
use serde_json::json;

use crate::{
    POLICIES, choose, counting, left_join, numbers, pairs, probe_every_way, scan, seeded, table,
    try_build,
};

fn ints(values: impl IntoIterator<Item = Option<i32>>) -> ArrayRef {
    Arc::new(values.into_iter().collect::<Int32Array>())
}

/// Each of three keys with every half from below the least bound to above the greatest.
fn grid() -> (Vec<(i32, f64)>, RecordBatch) {
    let probes: Vec<_> =
        (0..3).flat_map(|key| (-24..84).map(move |half| (key, f64::from(half) / 2.0))).collect();
    let points: Float64Array = probes.iter().map(|probe| Some(probe.1)).collect();
    let keys = ints(probes.iter().map(|probe| Some(probe.0)));
    let input = table([("n", counting(probes.len())), ("k", keys), ("at", Arc::new(points))]);
    (probes, input)
}

fn any_two<T>(rows: &[T], collide: impl Fn(&T, &T) -> bool) -> bool {
    (0..rows.len()).any(|a| (0..a).any(|b| collide(&rows[a], &rows[b])))
}

fn rank() -> impl Strategy<Value = Option<i32>> {
    prop::option::of(0..4)
}

proptest! {
    #![proptest_config(seeded(150))]

    #[test]
    fn ranges_equal_a_naive_scan(
        rows in prop_oneof![Just(4_usize), Just(40)].prop_flat_map(|most| prop::collection::vec(
            (0..2, prop::option::weighted(0.9, -10..25), prop::option::weighted(0.9, 0..12), rank()), 0..most)),
        (inclusive, keyed) in any::<(bool, bool)>(),
        policy in prop::sample::select(&POLICIES[..]),
    ) {
        let rows: Vec<_> = rows.into_iter()
            .map(|(key, from, width, rank)| (key, from, width.map(|width| from.unwrap_or(0) + width), rank))
            .collect();
        let covering = |&(key, at): &(i32, f64)| -> Vec<_> {
            let before_end = |to: i32| at < to.into() || inclusive && at == f64::from(to);
            let covers = rows.iter().enumerate().filter(|(_, (own, from, to, _))| {
                (!keyed || *own == key) && from.is_none_or(|from| at >= from.into()) && to.is_none_or(before_end)
            });
            covers.map(|(row, found)| (row, found.3)).collect()
        };
        let source = table([
            ("row", counting(rows.len())),
            ("k", ints(rows.iter().map(|row| Some(row.0)))),
            ("from", ints(rows.iter().map(|row| row.1))),
            ("to", ints(rows.iter().map(|row| row.2))),
            ("rank", ints(rows.iter().map(|row| row.3))),
        ]);
        let end = if inclusive { "inclusive" } else { "exclusive" };
        let options = json!({ "key": keyed.then_some("k"), "range": "from,to", "range_end": end, "on_duplicate": policy });
        let ((probes, input), built) = (grid(), try_build(&source, options));
        if policy == "error" && probes.iter().any(|probe| covering(probe).len() > 1) {
            prop_assert_eq!(built.unwrap_err().kind(), ErrorKind::DuplicateKey);
            return Ok(());
        }
        let (fileset, _folder) = built.unwrap();
        let expected = |input: usize| choose(policy, covering(&probes[input]));
        let output = probe_every_way(&fileset, json!({ "at": "at", "select": "row" }), &input);
        prop_assert_eq!(pairs(&output), left_join(probes.len(), expected));
        for (input, (key, at)) in probes.iter().enumerate().step_by(7) {
            let key = [Value::from(*key)];
            let found = fileset.get_batch(&key[..keyed.into()], Some((*at).into())).unwrap();
            prop_assert_eq!(numbers(&found, "row"), expected(input).into_iter().map(Some).collect::<Vec<_>>());
        }
        prop_assert_eq!(scan(&fileset).unwrap().num_rows(), rows.len());
    }

    #[test]
    fn as_of_equals_a_naive_scan(
        rows in prop_oneof![Just(6_usize), Just(60)].prop_flat_map(|most| prop::collection::vec(
            (0..2, prop::option::weighted(0.95, -10..35_i32), rank()), 0..most)),
        keyed in any::<bool>(),
        tolerance in prop::option::of(0..6_i32),
        policy in prop::sample::select(&POLICIES[..]),
    ) {
        let source = table([
            ("row", counting(rows.len())),
            ("k", ints(rows.iter().map(|row| Some(row.0)))),
            ("since", ints(rows.iter().map(|row| row.1))),
            ("rank", ints(rows.iter().map(|row| row.2))),
        ]);
        let built = try_build(&source, json!({ "key": keyed.then_some("k"), "as_of": "since", "on_duplicate": policy }));
        if policy == "error" && any_two(&rows, |a, b| (!keyed || a.0 == b.0) && a.1.is_some() && a.1 == b.1) {
            prop_assert_eq!(built.unwrap_err().kind(), ErrorKind::DuplicateKey);
            return Ok(());
        }
        let ((fileset, _folder), (probes, input)) = (built.unwrap(), grid());
        let expected = |input: usize| {
            let (key, at) = probes[input];
            let own = || rows.iter().enumerate().filter(|(_, row)| !keyed || row.0 == key);
            let latest = own().filter_map(|(_, row)| row.1).filter(|&since| at >= since.into()).max();
            let latest = latest.filter(|&since| tolerance.is_none_or(|most| at <= (since + most).into()));
            let tied = own().filter(|(_, row)| latest.is_some() && row.1 == latest);
            choose(policy, tied.map(|(at, row)| (at, row.2)).collect())
        };
        let output = probe_every_way(&fileset, json!({ "at": "at", "select": "row", "tolerance": tolerance }), &input);
        prop_assert_eq!(pairs(&output), left_join(probes.len(), expected));
    }

    #[test]
    fn networks_equal_a_naive_scan(
        rows in prop_oneof![Just(6_usize), Just(50)].prop_flat_map(|most| prop::collection::vec(
            (0..2, any::<bool>(), 0..64_u8, 0..=6_u32, rank()), 0..most)),
        keyed in any::<bool>(),
        policy in prop::sample::select(&POLICIES[..]),
    ) {
        // Only an address's first six bits vary, so that networks nest and reach both ends.
        let address = |six: bool, top: u8, ones: bool| {
            let bits = u128::from(top) << 122 | if ones { u128::MAX >> 6 } else { 0 };
            if six { Ipv6Addr::from(bits).to_string() } else { Ipv4Addr::from((bits >> 96) as u32).to_string() }
        };
        let prefix = |top: u8, length: u32| top >> (6 - length) << (6 - length);
        let rows: Vec<_> = rows.into_iter()
            .map(|(key, six, top, length, rank)| (key * i32::from(keyed), six, prefix(top, length), length, rank))
            .collect();
        let networks = rows.iter().map(|row| format!("{}/{}", address(row.1, row.2, false), row.3));
        let source = table([
            ("row", counting(rows.len())),
            ("k", ints(rows.iter().map(|row| Some(row.0)))),
            ("net", Arc::new(StringArray::from_iter_values(networks))),
            ("rank", ints(rows.iter().map(|row| row.4))),
        ]);
        let key = if keyed { "net:cidr,k" } else { "net:cidr" };
        let built = try_build(&source, json!({ "key": key, "on_duplicate": policy }));
        if policy == "error" && any_two(&rows, |a, b| (a.0, a.1, a.2, a.3) == (b.0, b.1, b.2, b.3)) {
            prop_assert_eq!(built.unwrap_err().kind(), ErrorKind::DuplicateKey);
            return Ok(());
        }
        let (fileset, _folder) = built.unwrap();
        let probes: Vec<_> = (0..512).map(|n| ((n >> 8) * i32::from(keyed), n & 128 > 0, (n & 63) as u8, n & 64 > 0)).collect();
        let input = table([
            ("n", counting(probes.len())),
            ("k", ints(probes.iter().map(|probe| Some(probe.0)))),
            ("net", Arc::new(StringArray::from_iter_values(probes.iter().map(|it| address(it.1, it.2, it.3))))),
        ]);
        let expected = |input: usize| {
            let (key, six, top, _) = probes[input];
            let holding = || rows.iter().enumerate().filter(|(_, row)| (row.0, row.1, row.2) == (key, six, prefix(top, row.3)));
            let longest = holding().map(|(_, row)| row.3).max();
            choose(policy, holding().filter(|(_, row)| Some(row.3) == longest).map(|(at, row)| (at, row.4)).collect())
        };
        let output = probe_every_way(&fileset, json!({ "select": "row" }), &input);
        prop_assert_eq!(pairs(&output), left_join(probes.len(), expected));
    }
}

#[test]
fn deeply_nested_ranges_take_linear_room() {
    let bytes = |rows: i32| {
        let source = table([
            ("from", ints((0..rows).map(Some))),
            ("to", ints((0..rows).map(|n| Some(2 * rows - n)))),
        ]);
        let (fileset, _folder) =
            try_build(&source, json!({ "range": "from,to", "on_duplicate": "all" })).unwrap();
        assert_eq!(fileset.get_batch(&[], Some(rows.into())).unwrap().num_rows(), rows as usize);
        fileset.info().unwrap().bytes
    };
    assert!(bytes(4000) < 5 * bytes(1000));
}

#[test]
fn long_histories_answer_alike_however_their_times_are_spread() {
    let spreads: [fn(i32) -> i32; 4] =
        [|n| n * 10, |n| n * n * n, |n| n + n / 150 * 9_000_000, |n| -n * n];
    let rows: Vec<_> =
        (0..40 * 300).map(|row| (row % 40, spreads[row as usize % 4](row / 40))).collect();
    let columns = |rows: &[(i32, i32)], name| {
        let (keys, times) =
            (rows.iter().map(|row| Some(row.0)), rows.iter().map(|row| Some(row.1)));
        table([(name, counting(rows.len())), ("k", ints(keys)), ("at", ints(times))])
    };
    let (fileset, _folder) =
        try_build(&columns(&rows, "row"), json!({ "key": "k", "as_of": "at" })).unwrap();
    // Just before, at and after each row, and no key.
    let probes: Vec<_> = rows
        .iter()
        .zip(0..)
        .map(|(row, n)| (row.0 + 40 * i32::from(n % 97 == 0), row.1 + n % 3 - 1))
        .collect();
    let expected = |input: usize| {
        let (key, at) = probes[input];
        let own = rows
            .iter()
            .enumerate()
            .skip(key as usize)
            .step_by(40)
            .filter(|(_, row)| row.0 == key && row.1 <= at);
        own.max_by_key(|(_, row)| row.1).map(|(row, _)| row).into_iter().collect()
    };
    let output = probe_every_way(&fileset, json!({ "select": "row" }), &columns(&probes, "n"));
    assert!(pairs(&output) == left_join(probes.len(), expected));
}
