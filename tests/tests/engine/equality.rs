//! Build and probe equal a plain map, for every key type and duplicate policy.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, StringArray};
use arrow_schema::{DataType, TimeUnit};
use fileset::{Cell, ErrorKind, Value};
use proptest::prelude::*;
use serde_json::json;

use crate::{
    POLICIES, choose, counting, left_join, numbers, pairs, probe_every_way, scan, seeded, table,
    try_build,
};

/// A key type, two spellings of its nth value, and an Arrow type that the first casts to.
struct Kind {
    spec: &'static str,
    plain: fn(u16) -> String,
    other: fn(u16) -> String,
    typed: DataType,
}

fn kinds() -> Vec<Kind> {
    let kind = |spec, plain, other, typed| Kind { spec, plain, other, typed };
    let categories = DataType::Dictionary(DataType::Int16.into(), DataType::Utf8.into());
    vec![
        kind(
            "text",
            |n| format!("é{}", "k".repeat(n.into())),
            |n| format!(" e\u{301}{}\0", "k".repeat(n.into())),
            DataType::Utf8View,
        ),
        kind(
            "text:exact",
            |n| format!("{}k", " ".repeat(n.into())),
            |n| format!("{}k", " ".repeat(n.into())),
            categories,
        ),
        kind(
            "text:nocase",
            |n| format!("Straße{n}"),
            |n| format!("STRASSE{n}"),
            DataType::LargeUtf8,
        ),
        kind(
            "int",
            |n| format!("{}", i32::from(n) - 9),
            |n| format!("{:05}.0", i32::from(n) - 9),
            DataType::Int16,
        ),
        kind(
            "int",
            |n| (u64::MAX - u64::from(n)).to_string(),
            |n| format!("+{}", u64::MAX - u64::from(n)),
            DataType::UInt64,
        ),
        kind("decimal", |n| format!("{n}.25"), |n| format!("{n}.2500"), DataType::Decimal128(9, 3)),
        kind(
            "date",
            |n| format!("{}-03-04", 1900 + n),
            |n| format!("4 Mar {}", 1900 + n),
            DataType::Date32,
        ),
        kind(
            "timestamp",
            |n| format!("{}-03-04T05:06:07.5Z", 1900 + n),
            |n| format!("{}-03-04 07:06:07.500+02:00", 1900 + n),
            DataType::Timestamp(TimeUnit::Millisecond, Some("+00:00".into())),
        ),
        kind(
            "bool",
            |n| (n % 2 == 0).to_string(),
            |n| (n % 2 == 0).to_string().to_uppercase(),
            DataType::Boolean,
        ),
        kind(
            "uuid",
            |n| format!("abcdef00-0000-4000-8000-{n:012x}"),
            |n| format!("ABCDEF00000040008000{n:012X}"),
            DataType::Utf8,
        ),
        kind("bytes", |n| format!("{n:04x}"), |n| format!("{n:04x}"), DataType::Binary),
    ]
}

type Key = Vec<Option<u16>>;

fn keys(most: usize) -> impl Strategy<Value = Vec<Key>> {
    let part = prop::option::weighted(0.95, prop_oneof![0..6_u16, 0..200_u16]);
    prop::collection::vec(prop::collection::vec(part, 2), 0..most)
}

fn column(
    kind: &Kind,
    keys: &[Key],
    part: usize,
    typed: bool,
    spell: fn(u16) -> String,
) -> ArrayRef {
    let spell = if typed { kind.plain } else { spell };
    let text: StringArray = keys.iter().map(|key| key[part].map(spell)).collect();
    if typed { arrow_cast::cast(&text, &kind.typed).unwrap() } else { Arc::new(text) }
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn build_and_probe_equal_a_plain_map(
        chosen in prop::collection::vec(0..kinds().len(), 1..3),
        (mut stored, probed) in (keys(120), keys(60)),
        (typed_source, typed_input, distinct) in any::<(bool, bool, bool)>(),
        policy in prop::sample::select(&POLICIES[..]),
        ranks in prop::collection::vec(prop::option::of(-3..12), 120),
    ) {
        let all = kinds();
        let kinds: Vec<&Kind> = chosen.iter().map(|&at| &all[at]).collect();
        let identity = |key: &Key| -> Option<Vec<String>> {
            kinds.iter().zip(key).map(|(kind, part)| part.map(kind.plain)).collect()
        };
        if distinct {
            let mut seen = std::collections::HashSet::new();
            stored.retain(|key| seen.insert(identity(key)));
        }
        // A timestamp key learns from its first value whether it is zoned.
        stored.insert(0, vec![Some(201), Some(201)]);
        let ranks: Vec<Option<i32>> = [None].into_iter().chain(ranks).take(stored.len()).collect();
        let mut map: HashMap<_, Vec<_>> = HashMap::new();
        for (row, key) in stored.iter().enumerate() {
            if let Some(key) = identity(key) {
                map.entry(key).or_default().push((row, ranks[row]));
            }
        }
        let last = kinds.len() - 1;
        let source = table([
            ("row", counting(stored.len())),
            ("k0", column(kinds[0], &stored, 0, typed_source, kinds[0].plain)),
            ("k1", column(kinds[last], &stored, last, typed_source, kinds[last].plain)),
            ("rank", Arc::new(Int32Array::from(ranks))),
        ]);
        let key: Vec<_> = kinds.iter().enumerate().map(|(at, kind)| format!("k{at}:{}", kind.spec)).collect();
        let built = try_build(&source, json!({ "key": key, "on_duplicate": policy }));
        if policy == "error" && map.values().any(|rows| rows.len() > 1) {
            prop_assert_eq!(built.unwrap_err().kind(), ErrorKind::DuplicateKey);
            return Ok(());
        }
        let (fileset, _folder) = built.unwrap();

        let expected = |input: usize| {
            choose(policy, identity(&probed[input]).and_then(|key| map.get(&key).cloned()).unwrap_or_default())
        };
        let input = table([
            ("n", counting(probed.len())),
            ("k0", column(kinds[0], &probed, 0, typed_input, kinds[0].other)),
            ("k1", column(kinds[last], &probed, last, typed_input, kinds[last].other)),
        ]);
        let output = probe_every_way(&fileset, json!({ "select": "row" }), &input);
        prop_assert_eq!(pairs(&output), left_join(probed.len(), expected));

        for (input, key) in probed.iter().enumerate() {
            let texts: Vec<_> = kinds.iter().zip(key).map(|(kind, part)| part.map(kind.other)).collect();
            let values: Vec<Value<'_>> = texts.iter().map(|text| text.as_deref().into()).collect();
            let mut buffer = Vec::new();
            let found = fileset.get(&values).unwrap();
            let found = found.map(|record| record.cell(0, &mut buffer).unwrap());
            prop_assert_eq!(found, expected(input).first().map(|&row| Cell::Int(row as i128)));
        }

        let dumped = scan(&fileset).unwrap();
        let mut rows: Vec<usize> = numbers(&dumped, "row").into_iter().flatten().collect();
        for (at, &row) in rows.iter().enumerate() {
            prop_assert_eq!(dumped.slice(at, 1), source.slice(row, 1));
        }
        let mut kept: Vec<usize> = map.values().flat_map(|rows| choose(policy, rows.clone())).collect();
        rows.sort_unstable();
        kept.sort_unstable();
        prop_assert_eq!(rows, kept);
    }
}
