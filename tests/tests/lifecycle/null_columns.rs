//! A column that has held only nulls takes the type of the first values that come.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::{Int8Type, Int64Type};
use arrow_array::{
    Array, ArrayRef, DictionaryArray, Int64Array, ListArray, NullArray, RecordBatch, StringArray,
    StructArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::Field;
use fileset::{BuildOptions, Fileset, Resources, UpdateOptions};
use fileset_tests::{Sandbox, sandbox};
use serde_json::json;

use crate::model::{lines, named, sorted};

/// Enough keys that an update's layer stays apart from the base.
const KEYS: i64 = 300;

fn batch(keys: Range<i64>, values: ArrayRef) -> RecordBatch {
    let zeros = Arc::new(Int64Array::from_value(0, values.len())) as ArrayRef;
    let keys = Arc::new(Int64Array::from_iter_values(keys));
    let columns = [("k", keys as _, true), ("at", zeros, true), ("v", values, true)];
    RecordBatch::try_from_iter_with_nullable(columns).unwrap()
}

fn nulls() -> ArrayRef {
    Arc::new(NullArray::new(KEYS as usize))
}

/// A sandbox with `ref.fs`, whose column `v` has Arrow's null type.
fn with_nulls(options: serde_json::Value) -> Sandbox {
    let sandbox = sandbox!();
    fileset::build(batch(0..KEYS, nulls()), sandbox.path("ref.fs"), &named(options)).unwrap();
    sandbox
}

fn update(sandbox: &Sandbox, key: i64, at: i64, value: &str) {
    sandbox.write("new.jsonl", format!(r#"{{"k":{key},"at":{at},"v":{value}}}"#));
    sandbox.ok("fileset update ref.fs new.jsonl");
}

fn in_list(items: ArrayRef) -> ArrayRef {
    let field = Field::new_list_field(items.data_type().clone(), true);
    Arc::new(ListArray::new(
        field.into(),
        OffsetBuffer::from_lengths(vec![1; items.len()]),
        items,
        None,
    ))
}

fn in_struct(member: ArrayRef) -> ArrayRef {
    let beside = Arc::new(Int64Array::from_value(5, member.len())) as ArrayRef;
    let field = |(name, array): (&str, ArrayRef)| {
        (Arc::new(Field::new(name, array.data_type().clone(), true)), array)
    };
    Arc::new(StructArray::from(Vec::from([("a", member), ("b", beside)].map(field))))
}

#[test]
fn nulls_at_any_depth_take_any_type_and_stay_null_where_they_were() {
    let values: [ArrayRef; 4] = [
        Arc::new(Int64Array::from(vec![i64::MIN])),
        Arc::new(StringArray::from(vec!["long ".repeat(100)])),
        Arc::new(DictionaryArray::<Int8Type>::from_iter(["word"])),
        Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>([Some([Some(1), None])])),
    ];
    type Nest = fn(ArrayRef) -> ArrayRef;
    let nestings: [(Nest, _); 5] = [
        (|plain| plain, "error"),
        (|plain| plain, "all"),
        (in_list, "error"),
        (in_struct, "error"),
        (|member| in_list(in_struct(member)), "all"),
    ];
    for (value, (nest, policy)) in values.iter().flat_map(|value| nestings.map(|it| (value, it))) {
        let (folder, resources) = (crate::Place::new(), Resources::default());
        let (old, new) =
            (batch(0..KEYS, nest(nulls())), batch(KEYS..KEYS + 1, nest(value.clone())));
        let options: BuildOptions = named(json!({"key": "k", "on_duplicate": policy}));
        fileset::build(old.clone(), folder.path(), &options).unwrap();
        fileset::update(folder.path(), Some(new.clone().into()), None, &UpdateOptions::default())
            .unwrap();
        for layers in [2, 1] {
            let fileset = Fileset::open(folder.path()).unwrap();
            assert_eq!(fileset.info().unwrap().layers, layers);
            assert_eq!(fileset.schema().field(2).data_type(), new["v"].data_type());
            let rows = fileset.scan(&resources).unwrap().flat_map(|it| lines(&it.unwrap()));
            assert_eq!(sorted(rows), sorted([lines(&old), lines(&new)].concat()));
            fileset::compact(folder.path(), &resources).unwrap();
        }
    }
}

#[test]
fn a_null_rank_loses_to_the_first_value_and_values_then_rank() {
    for (as_of, at) in [(None, ""), (Some("at"), "--at 0")] {
        let sandbox = with_nulls(json!({"key": "k", "as_of": as_of, "on_duplicate": "max:v"}));
        for (value, kept) in [("9", 9), ("10", 10), ("2", 10), ("null", 10)] {
            update(&sandbox, 1, 0, value);
            let found = sandbox.ok(&format!("fileset get ref.fs 1 {at}"));
            assert_eq!(found, format!("k,at,v\n1,0,{kept}\n"), "{as_of:?}");
        }
    }
}

#[test]
fn an_end_that_was_always_open_can_be_closed() {
    let sandbox = with_nulls(json!({"key": "k", "range": "at,v"}));
    update(&sandbox, 1, 0, "5");
    update(&sandbox, 1, 5, "9");
    let found = sandbox.ok("for at in 4 5; do fileset get ref.fs 1 --at $at | tail -1; done");
    assert_eq!(found, "1,0,5\n1,5,9\n");
    assert_eq!(sandbox.ok("fileset get ref.fs 2 --at 100"), "k,at,v\n2,0,\n");
}

#[test]
fn a_key_that_was_always_null_takes_values() {
    for (key, values) in [("v", "7"), ("v:int", "7"), ("k,v", "1 7")] {
        let sandbox = with_nulls(json!({ "key": key }));
        update(&sandbox, 1, 0, "7");
        assert_eq!(sandbox.ok(&format!("fileset get ref.fs {values}")), "k,at,v\n1,0,7\n", "{key}");
    }
}
