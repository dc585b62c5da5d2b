//! Sources that are logs of changes.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BooleanArray, Int64Array, RecordBatch};
use fileset::{BuildOptions, Fileset, Resources, UpdateOptions};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use crate::{info, rows, with_fileset};

const UPDATE: &str = "fileset update ref.fs log.csv --delete-when op=d";

#[test]
fn the_last_change_of_a_key_counts_whatever_the_policy() {
    for policy in ["error", "first", "last"] {
        let sandbox =
            with_fileset("k,v\n1,a\n2,b\n3,c\n", &format!("--key k --on-duplicate {policy}"));
        sandbox.write(
            "log.csv",
            "op,k,v\nd,1,\nc,1,back\nu,2,x\nd,2,\nc,4,p\nu,4,q\nc,5,r\nd,5,\nd,9,\n",
        );
        let said = sandbox.says(UPDATE, 0, &["1 key added, 1 replaced, 1 deleted"]).stderr;
        assert!(!said.contains("left out"), "{said}");
        assert_eq!(rows(&sandbox, "ref.fs"), "1,back 3,c 4,q");
    }
}

#[test]
fn only_an_upsert_needs_every_column() {
    let sandbox = with_fileset("k,v\n1,a\n2,b\n3,c\n", "--key k");
    sandbox.ok(r#"echo '{"op":"d","k":1}' | fileset update ref.fs --delete-when op=d"#);
    sandbox.write("log.csv", "op,k\nd,2\n").ok(UPDATE);
    sandbox.write("log.csv", "op,k\nd,3\nc,4\n").says(UPDATE, 2, &["line 3", "\"v\""]);
    assert_eq!(rows(&sandbox, "ref.fs"), "3,c");
}

#[test]
fn a_group_has_the_rows_that_follow_its_last_deletion() {
    let sandbox = with_fileset("k,v\n1,a\n1,b\n2,c\n3,d\n4,e\n", "--key k --on-duplicate all");
    sandbox.write("log.csv", "k,v,op\n1,lost,c\n1,,d\n1,z,c\n1,y,c\n2,lost,c\n2,,d\n3,x,c\n");
    sandbox.write("gone.csv", "k\n3\n4\n").ok(&format!("{UPDATE} --delete gone.csv"));
    assert_eq!(rows(&sandbox, "ref.fs"), "1,y 1,z 3,x");
    assert_eq!(sandbox.ok("fileset get ref.fs 1"), "k,v\n1,z\n1,y\n");
}

#[test]
fn a_row_of_a_history_is_deleted_by_its_start() {
    let sandbox = with_fileset("k,at,v\n1,5,a\n1,6,b\n", "--key k --as-of at:int");
    sandbox
        .write("log.csv", "k,at,v,op\n1,5,x,u\n1,5,,d\n1,7,p,c\n1,7,q,u\n1,8,,d\n1,8,r,c\n")
        .ok(UPDATE);
    assert_eq!(rows(&sandbox, "ref.fs"), "1,6,b 1,7,q 1,8,r");
    sandbox.ok("fileset build ref.csv -o ref.fs --key k --as-of at:int --on-duplicate max:v");
    sandbox.says(UPDATE, 2, &["cannot remember the versions"]);
}

#[test]
fn a_deleted_key_remembers_its_version_until_it_is_told_to_forget() {
    let sandbox = with_fileset("k,ver,v\n1,5,a\n2,5,b\n", "--key k --on-duplicate max:ver");
    sandbox
        .write("log.csv", "k,ver,v,op\n1,,,d\n2,4,,d\n3,10,,d\n")
        .ok(&format!("{UPDATE}; fileset compact ref.fs"));
    assert_eq!(
        (rows(&sandbox, "ref.fs"), &info(&sandbox, "ref.fs")["keys"]),
        ("2,5,b".into(), &1.into())
    );
    sandbox.write("late.csv", "k,ver,v\n1,4,late\n3,9,late\n");
    sandbox.says("fileset update ref.fs late.csv", 0, &["left out 2 rows"]);
    assert_eq!(
        sandbox.ok("fileset probe ref.fs late.csv --select v:found --on-miss drop"),
        "k,ver,v,found\n"
    );
    sandbox.write("gone.csv", "k\n3\n").ok("fileset update ref.fs --delete gone.csv");
    sandbox.ok("fileset update ref.fs late.csv; fileset verify ref.fs");
    assert_eq!(rows(&sandbox, "ref.fs"), "2,5,b 3,9,late");
}

#[test]
fn the_test_may_be_of_a_stored_column_a_nested_field_or_several_values() {
    let sandbox = with_fileset("k,gone\n1,\n2,\n3,\n4,\n", "--key k");
    sandbox
        .write("log.csv", "k,gone\n1,2024-01-01\n2,\n")
        .ok("fileset update ref.fs log.csv --delete-when 'gone!='");
    sandbox
        .write("log.csv", "k,gone,OP\n2,, D \n3,,u\n")
        .ok(&format!("{UPDATE} --delete-when op=D"));
    sandbox.write("log.jsonl", "{\"k\":3,\"gone\":null,\"meta\":{\"deleted\":true}}\n");
    sandbox.ok("fileset update ref.fs log.jsonl --delete-when meta.deleted=true");
    assert_eq!(rows(&sandbox, "ref.fs"), "4,");
    for (flags, words) in [
        ("op", "COL=VALUE"),
        ("action=d", "no column \"action\""),
        ("op=d --delete-when k=1", "one column"),
    ] {
        sandbox.says(&format!("fileset update ref.fs log.csv --delete-when {flags}"), 2, &[words]);
    }
}

#[test]
fn json_with_no_deletions_may_lack_the_field_but_a_mistaken_name_is_refused() {
    let sandbox = with_fileset("k,v,gone\n1,a,\n2,b,\n", "--key k");
    let update = |fields: &str, test: &str| {
        format!(
            r#"echo '{{"k":1,"v":"d",{fields}}}' | fileset update ref.fs --delete-when '{test}'"#
        )
    };
    for (fields, test, words) in [
        (r#""gone":null,"op":"u""#, "opp=d", "\"op\""),
        (r#""gone":null,"op":"D""#, "action=d", "\"op\""),
        (r#""gone":null,"meta":{"deleted":true}"#, "meta.removed=true", "\"deleted\""),
        (r#""gone":"now""#, "goen!=", "\"gone\""),
        (r#""gone":null,"active":true"#, "deleted=true", "\"active\""),
        // Every row would be deleted.
        (r#""gone":null"#, "op!=c", "no column"),
    ] {
        sandbox.says(&update(fields, test), 2, &[words]);
    }
    assert_eq!(rows(&sandbox, "ref.fs"), "1,a, 2,b,");
    for (fields, test) in [
        (r#""gone":null,"ts":5"#, "op=d"),
        (r#""gone":null,"meta":{"by":"x"}"#, "meta.deleted=true"),
        (r#""gone":null"#, "meta.deleted=true"),
        (r#""ts":5"#, "gone!="),
    ] {
        sandbox.says(&update(fields, test), 0, &["no record has the field"]);
        assert_eq!(rows(&sandbox, "ref.fs"), "1,d, 2,b,");
    }
    let late = r#"{"k":1,"v":"c","gone":null}"#.to_owned() + "\n";
    sandbox.write("late.jsonl", late.repeat(20_000) + r#"{"k":2,"deleted":true}"#);
    sandbox.says("fileset update ref.fs late.jsonl --delete-when delted=true", 2, &["deleted"]);
    sandbox.ok("cat late.jsonl | fileset update ref.fs --delete-when deleted=true");
    assert_eq!(rows(&sandbox, "ref.fs"), "1,c,");
    sandbox.ok(&update(r#""gone":null,"active":true"#, "deleted=true"));
}

/// A key, its version, and whether it is deleted.
type Change = (i64, i64, bool);

fn batch(changes: &[Change], first_value: i64) -> RecordBatch {
    let numbers =
        |of: fn(&Change) -> i64| Arc::new(Int64Array::from_iter_values(changes.iter().map(of)));
    let values = Int64Array::from_iter_values((first_value..).take(changes.len()));
    let deletes = BooleanArray::from(changes.iter().map(|it| it.2).collect::<Vec<_>>());
    RecordBatch::try_from_iter([
        ("k", numbers(|it| it.0) as ArrayRef),
        ("ver", numbers(|it| it.1)),
        ("v", Arc::new(values)),
        ("gone", Arc::new(deletes)),
    ])
    .unwrap()
}

proptest! {
    #![proptest_config(Config { cases: 24, rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Config::default() })]

    #[test]
    fn logs_cut_anywhere_and_compacted_at_any_time_end_as_a_map_does(
        logs in vec((vec((0..12_i64, 0..6_i64, any::<bool>()), 1..12), any::<bool>()), 1..7),
        policy in prop::sample::select(vec!["error", "max:ver", "min:ver"]),
    ) {
        let folder = tempfile::tempdir().unwrap();
        let (path, resources) = (folder.path(), Resources::default());
        let mut options = BuildOptions::keyed_by("k");
        (options.keys.on_duplicate, options.select) = (Some(policy.into()), vec!["ver,v".into()]);
        fileset::build(batch(&[], 0), path, &options).unwrap();
        let options = UpdateOptions { delete_when: vec!["gone=true".into()], ..Default::default() };
        let (mut model, mut value) = (BTreeMap::new(), 0);
        for (log, compacts) in logs {
            fileset::update(path, Some(batch(&log, value).into()), None, &options).unwrap();
            for (key, version, deletes) in log {
                let rank = match policy { "max:ver" => version, "min:ver" => -version, _ => 0 };
                if model.get(&key).is_none_or(|&(held, _)| rank >= held) {
                    model.insert(key, (rank, (!deletes).then_some(value)));
                }
                value += 1;
            }
            if compacts {
                fileset::compact(path, &resources).unwrap();
            }
            let (fileset, mut found) = (Fileset::open(path).unwrap(), BTreeMap::new());
            for rows in fileset.scan(&resources).unwrap().map(Result::unwrap) {
                let [keys, values] = [0, 2].map(|at| rows.column(at).as_primitive::<Int64Type>().values());
                found.extend(keys.iter().copied().zip(values.iter().copied()));
            }
            let expected: BTreeMap<_, _> = model.iter().filter_map(|(key, it)| Some((*key, it.1?))).collect();
            prop_assert_eq!(fileset.rows(), expected.len() as u64);
            for key in 0..12_i64 {
                prop_assert_eq!(fileset.get(&[key.into()]).unwrap().is_some(), expected.contains_key(&key));
            }
            prop_assert_eq!(found, expected);
        }
    }
}
