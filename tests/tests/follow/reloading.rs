//! A stage that moves from generation to generation, and keeps what it has learnt of their shared layers.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Int64Array, RecordBatch};
use fileset::{BuildOptions, Fileset, LookupOptions, UpdateOptions};

/// A null value deletes its key.
fn table(rows: &[(i64, Option<i64>)]) -> RecordBatch {
    let keys: ArrayRef = Arc::new(Int64Array::from_iter_values(rows.iter().map(|it| it.0)));
    let values: ArrayRef = Arc::new(rows.iter().map(|it| it.1).collect::<Int64Array>());
    RecordBatch::try_from_iter([("k", keys), ("v", values)]).unwrap()
}

#[test]
fn every_change_is_seen_as_the_upper_layers_grow_merge_and_roll_back() {
    const KEYS: i64 = 80_000;
    let folder = tempfile::tempdir().unwrap();
    let base: Vec<_> = (0..KEYS).map(|key| (key, Some(0))).collect();
    fileset::build(table(&base), folder.path(), &BuildOptions::keyed_by("k")).unwrap();
    let stage = Fileset::open(folder.path()).unwrap().stage(LookupOptions::on("k")).unwrap();
    let options = UpdateOptions { delete_when: vec!["v=".into()], ..Default::default() };
    let mut model: BTreeMap<_, _> = base.into_iter().collect();
    for (round, count) in (1..).zip([1, 50, 3000, 7, 6000, 900, 2, 30_000, 40]) {
        let change =
            |at: i64| ((at * 7919 + round * 131) % (KEYS + 500), (at % 3 > 0).then_some(round));
        let changes: Vec<_> = (0..count).map(change).collect();
        fileset::update(folder.path(), Some(table(&changes).into()), None, &options).unwrap();
        assert!(stage.reload().unwrap());
        let asked: Vec<_> =
            (0..KEYS + 500).step_by(7).map(|key| (key, None)).chain(changes.clone()).collect();
        let check = |model: &BTreeMap<i64, Option<i64>>| {
            let found = stage.probe_batch(&table(&asked).project(&[0]).unwrap()).unwrap();
            let expected = asked.iter().map(|(key, _)| model.get(key).copied().flatten());
            assert!(
                found.column(1).as_primitive::<Int64Type>().iter().eq(expected),
                "round {round}"
            );
        };
        let before = model.clone();
        model.extend(changes);
        check(&model);
        if count == 900 {
            fileset::rollback(folder.path()).unwrap();
            assert!(stage.reload().unwrap());
            model = before;
            check(&model);
        }
    }
}
