//! A shared build lays its slots out from a sample, and must still hold any row.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, RecordBatchIterator,
    StringArray, record_batch,
};
use arrow_select::concat::concat_batches;
use arrow_select::filter::filter_record_batch;
use fileset::{BuildPlan, Fileset, Resources, SharedBuild, UpdateOptions, Value};
use serde_json::json;

use crate::model::{lines, named, sorted};

fn build_shared(sample: &RecordBatch, rows: &RecordBatch, path: &Path, options: serde_json::Value) {
    let build = SharedBuild::begin(sample, "a test", path, 4, &named(options)).unwrap();
    let plan = BuildPlan::from_bytes(&build.plan().unwrap()).unwrap();
    let partitions = plan.partition_of(rows).unwrap();
    // As Spark numbers rows: the high bits are those of a task.
    let order = Int64Array::from_iter_values((0..rows.num_rows() as i64).map(|n| n << 50));
    let schema = rows.schema();
    let columns = schema.fields().iter().map(|it| it.name().as_str()).zip(rows.columns().to_vec());
    let rows =
        RecordBatch::try_from_iter(columns.chain([("order", Arc::new(order) as _)])).unwrap();
    let write = |number| {
        let is_own = BooleanArray::from_unary(&partitions, |its| its as usize == number);
        let own = RecordBatchIterator::new([filter_record_batch(&rows, &is_own)], rows.schema());
        plan.write_partition(number, own).unwrap()
    };
    build.publish(&Vec::from_iter((0..plan.partitions()).map(write))).unwrap();
}

fn table(keys: Vec<String>, numbers: Vec<Option<i64>>, texts: Vec<Option<String>>) -> RecordBatch {
    let floats: Float64Array = numbers.iter().map(|it| it.map(|it| it as f64 / 3.0)).collect();
    let starts = Int64Array::from_iter_values(numbers.iter().map(|it| it.unwrap_or(0)));
    RecordBatch::try_from_iter_with_nullable([
        ("k", Arc::new(StringArray::from(keys)) as ArrayRef, true),
        ("start", Arc::new(starts), true),
        ("number", Arc::new(Int64Array::from(numbers)), true),
        ("float", Arc::new(floats), true),
        ("text", Arc::new(StringArray::from(texts.clone())), true),
        ("again", Arc::new(StringArray::from(texts)), true),
    ])
    .unwrap()
}

#[test]
fn values_far_outside_the_sample_are_stored_and_found() {
    let keys = (100..200).map(|key| key.to_string()).collect();
    let sample = table(keys, vec![Some(1); 100], vec![Some("same".into()); 100]);
    let sizes = [1, 5, 6, 7, 127, 128, 255, 256, 70_000];
    let numbers = [None, Some(i64::MIN), Some(i64::MAX)];
    let others = table(
        sizes.map(|size| "k".repeat(size)).into(),
        numbers.into_iter().cycle().take(sizes.len()).collect(),
        sizes.into_iter().rev().map(|size| (size != 5).then(|| "t".repeat(size - 1))).collect(),
    );
    let rows = concat_batches(&sample.schema(), [&sample, &others]).unwrap();
    for options in [
        json!({"key": "k"}),
        json!({"key": "k", "on_duplicate": "all"}),
        json!({"key": "k", "on_duplicate": "max:text"}),
        json!({"key": "k", "as_of": "start"}),
        json!({"key": "k", "range": "start,number", "range_end": "inclusive"}),
    ] {
        let (folder, resources) = (crate::Place::new(), Resources::default());
        let is_ordered = options.get("as_of").or(options.get("range")).is_some();
        build_shared(&sample, &rows, folder.path(), options);
        let fileset = Fileset::open(folder.path()).unwrap();
        fileset.verify(&resources).unwrap();
        let scanned = fileset.scan(&resources).unwrap().flat_map(|it| lines(&it.unwrap()));
        assert_eq!(sorted(scanned), sorted(lines(&rows)));
        for line in lines(&others) {
            let [key, start] = [0, 1].map(|at| Value::Text(line.split(',').nth(at).unwrap()));
            let found = fileset.get_batch(&[key], is_ordered.then_some(start)).unwrap();
            assert_eq!(lines(&found), [line.as_str()]);
        }
    }
}

#[test]
fn an_updates_rows_come_after_those_of_a_shared_build() {
    let folder = crate::Place::new();
    let rows = record_batch!(("k", Int64, [7, 7]), ("lo", Int64, [0, 1]), ("hi", Int64, [9, 9]));
    let rows = rows.unwrap();
    let options = json!({"key": "k", "range": "lo,hi", "on_duplicate": "all"});
    build_shared(&rows, &rows, folder.path(), options);
    let new = record_batch!(("k", Int64, [7, 7]), ("lo", Int64, [3, 2]), ("hi", Int64, [9, 9]));
    fileset::update(folder.path(), Some(new.unwrap().into()), None, &UpdateOptions::default())
        .unwrap();
    let found = Fileset::open(folder.path()).unwrap().get_batch(&[7.into()], Some(5.into()));
    assert_eq!(lines(&found.unwrap()), ["7,0,9", "7,1,9", "7,3,9", "7,2,9"]);
}
