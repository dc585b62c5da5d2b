//! A small reference's decoded copy is made when it pays, and answers as the mapping does.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, RecordBatch, RecordBatchIterator, StringArray};
use fileset_lookup::{Binding, Emitted, Engine, Names, Setup, View};
use fileset_store::{Location, Snapshot};
use fileset_tables::{Batch, Reader};
use serde_json::{Value, json};

use crate::{counting, named, numbers, table, try_build};

const ROWS: i64 = 500;

/// Runs the kernel on one batch, and says whether it then has a copy.
fn run(
    view: &View,
    options: &Value,
    input: &RecordBatch,
    copy_bytes: usize,
) -> (RecordBatch, bool) {
    let open = || Ok(view.clone().into());
    let (setup, view) = Setup::new(&named(options.clone()), &Default::default(), 0, open).unwrap();
    let (engine, fields) = (Engine::open(setup, &view).unwrap(), input.schema_ref().fields());
    let mut names =
        Names::new(fields.iter().map(|it| it.name().clone()).collect(), fields.to_vec());
    let no_rows = Box::new(RecordBatchIterator::new([], input.schema()));
    let places = Reader::from_arrow(no_rows, "the input").places();
    let binding = Binding::new(&engine, &mut names, places, 1 << 29).unwrap();
    let (binding, mut output) = (binding.copying_within(copy_bytes), None);
    let mut keep = |emitted| {
        if let Emitted::Rows(rows) = emitted {
            assert!(output.replace(rows.columns().clone()).is_none());
        }
        Ok(())
    };
    binding.run(&engine, None, &Batch::from_arrow(input.clone()), &mut keep).unwrap();
    (output.unwrap(), binding.has_copy())
}

#[test]
fn each_kind_of_copy_is_made_only_with_room_and_enough_lookups() {
    let spaced = |step: i64, count: i64, offset: i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values((0..count).map(|it| it % (2 * ROWS) * step + offset)))
    };
    let texts = |count: i64| -> ArrayRef {
        Arc::new(StringArray::from_iter_values(
            (0..count).map(|it| format!("k{}", it % (2 * ROWS))),
        ))
    };
    let (by_key, many) = ((json!({ "key": "id" }), json!({})), 4 * ROWS);
    let by_range = (json!({ "range": "id,end" }), json!({ "at": "id" }));
    for (own, asked, (build, options)) in [
        (spaced(1, ROWS, 0), spaced(1, many, 0), by_key.clone()),
        (spaced(1 << 40, ROWS, 0), spaced(1 << 40, many, 0), by_key.clone()),
        (texts(ROWS), texts(many), by_key),
        (spaced(10, ROWS, 0), spaced(10, many, 3), by_range),
    ] {
        let rows = counting(ROWS as usize);
        let source = table([("id", own), ("end", spaced(10, ROWS, 5)), ("row", rows)]);
        let (_, folder) = try_build(&source, build).unwrap();
        let snapshot = Snapshot::open(&Location::parse(folder.path())).unwrap();
        let (view, input) =
            (View::new(snapshot, None, Default::default()).unwrap(), table([("id", asked)]));
        let (mapped, copied) =
            (run(&view, &options, &input, 0), run(&view, &options, &input, 1 << 26));
        assert_eq!((mapped.1, copied.1), (false, true));
        assert!(!run(&view, &options, &input.slice(0, 10), 1 << 26).1);
        let expected = (0..many).map(|it| Some(it % (2 * ROWS)).filter(|&row| row < ROWS));
        assert!(numbers(&copied.0, "row").into_iter().eq(expected.map(|it| Some(it? as usize))));
        assert_eq!(mapped.0, copied.0);
    }
}
