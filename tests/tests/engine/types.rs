//! Every Arrow type comes back as it went in.

use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Int8Type, Int32Type, IntervalDayTime, IntervalMonthDayNano};
use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_cast::cast;
use arrow_schema::DataType::{self, *};
use arrow_schema::{Field, TimeUnit, UnionFields};
use fileset::Cell;
use fileset::text::display_value;
use serde_json::json;

use crate::{counting, named, numbers, scan, table, try_build};

pub(crate) const ROWS: usize = 300;

fn or_null<T>(value: impl Fn(i32) -> T) -> impl Iterator<Item = Option<T>> {
    (0..ROWS as i32).map(move |row| (row % 7 != 3).then(|| value(row)))
}

fn item(data_type: &DataType) -> Arc<Field> {
    Arc::new(Field::new("item", data_type.clone(), true))
}

pub(crate) fn flat_columns() -> Vec<ArrayRef> {
    let small: Int32Array = or_null(|row| row % 100).collect();
    let signed: Int64Array = or_null(|row| i64::from(row - 150) << 20).collect();
    let text: StringArray = or_null(|row| "é,\"".repeat(row as usize % 90)).collect();
    let dictionary = |key: DataType, value: DataType| Dictionary(key.into(), value.into());
    let runs = |value: DataType| {
        RunEndEncoded(
            Field::new("run_ends", Int32, false).into(),
            Field::new("values", value, true).into(),
        )
    };
    let from_small = [
        Boolean,
        Int8,
        Int16,
        Int32,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Date32,
        Time32(TimeUnit::Second),
        Decimal32(5, 1),
        Decimal64(12, 2),
        dictionary(Int8, Int32),
        runs(Int32),
    ];
    let from_signed = [
        Int64,
        Float32,
        Float64,
        Date64,
        Decimal128(30, 4),
        Decimal256(60, 9),
        Duration(TimeUnit::Microsecond),
        Timestamp(TimeUnit::Nanosecond, None),
        Timestamp(TimeUnit::Second, Some("+02:00".into())),
    ];
    let from_text = [
        Utf8,
        LargeUtf8,
        Utf8View,
        Binary,
        LargeBinary,
        BinaryView,
        dictionary(UInt16, Utf8),
        dictionary(Int32, LargeBinary),
        runs(Utf8),
    ];
    let mut columns: Vec<ArrayRef> = vec![
        Arc::new(NullArray::new(ROWS)),
        Arc::new(or_null(i64::from).collect::<Time64NanosecondArray>()),
        Arc::new(or_null(|row| row).collect::<IntervalYearMonthArray>()),
        Arc::new(or_null(|row| IntervalDayTime::new(row, -row)).collect::<IntervalDayTimeArray>()),
        Arc::new(
            or_null(|row| IntervalMonthDayNano::new(row, 2, 3))
                .collect::<IntervalMonthDayNanoArray>(),
        ),
        Arc::new(
            FixedSizeBinaryArray::try_from_sparse_iter_with_size(or_null(|row| [row as u8; 3]), 3)
                .unwrap(),
        ),
    ];
    columns.extend(from_small.iter().map(|to| cast(&small, to).unwrap()));
    columns.extend(from_signed.iter().map(|to| cast(&signed, to).unwrap()));
    columns.extend(from_text.iter().map(|to| cast(&text, to).unwrap()));
    columns
}

/// Each kind of container, around `inner`.
fn containers(inner: &ArrayRef) -> Vec<ArrayRef> {
    let nulls = Some((0..ROWS).map(|row| row % 5 != 1).collect::<NullBuffer>());
    let (field, offsets) =
        (item(inner.data_type()), OffsetBuffer::from_lengths((0..ROWS).map(|row| row % 3)));
    let list = ListArray::new(field.clone(), offsets.clone(), inner.clone(), nulls.clone());
    let wide = OffsetBuffer::from_lengths(offsets.lengths());
    let large = LargeListArray::new(field.clone(), wide, inner.clone(), nulls.clone());
    let twice = arrow_select::concat::concat(&[inner, inner]).unwrap();
    let members = [field.clone(), Field::new("n", Int64, false).into()];
    let variants = UnionFields::try_new([4, 9], members.clone()).unwrap();
    let union = |offsets| {
        let ids = (0..ROWS).map(|row| if row % 3 == 0 { 9 } else { 4 }).collect();
        UnionArray::try_new(variants.clone(), ids, offsets, vec![inner.clone(), counting(ROWS)])
            .unwrap()
    };
    vec![
        Arc::new(ListViewArray::from(list.clone())),
        Arc::new(LargeListViewArray::from(large.clone())),
        Arc::new(list),
        Arc::new(large),
        Arc::new(FixedSizeListArray::new(field, 2, twice, nulls.clone())),
        Arc::new(StructArray::new(
            members.to_vec().into(),
            vec![inner.clone(), counting(ROWS)],
            nulls,
        )),
        Arc::new(union(None)),
        Arc::new(union(Some((0..ROWS as i32).collect()))),
    ]
}

fn map() -> ArrayRef {
    let mut map = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    for row in 0..ROWS as i32 {
        for entry in 0..row % 3 {
            map.keys().append_value(format!("k{entry}"));
            map.values().append_option((entry == 0).then_some(row));
        }
        map.append(row % 6 != 0).unwrap();
    }
    Arc::new(map.finish())
}

/// Compares as Arrow's own formatter shows the values, which tells a null from an empty value.
fn shown(array: &ArrayRef, row: usize) -> String {
    let options = arrow_cast::display::FormatOptions::new().with_null("NULL");
    let row = array.slice(row, 1);
    let is_null = row.logical_null_count() == 1;
    let text =
        arrow_cast::display::ArrayFormatter::try_new(&row, &options).unwrap().value(0).to_string();
    format!("{is_null} {text}")
}

#[test]
fn every_arrow_type_survives_probe_and_scan() {
    let mut columns = flat_columns();
    columns.push(map());
    let nested: Vec<_> =
        columns.iter().step_by(3).chain(columns.last()).flat_map(containers).collect();
    columns.extend(nested.iter().rev().take(8).flat_map(containers));
    columns.extend(nested);
    let named_columns =
        columns.iter().enumerate().map(|(at, column)| (format!("c{at}"), column.clone()));
    let source =
        RecordBatch::try_from_iter(named_columns.chain([("k".into(), counting(ROWS))])).unwrap();
    // A slice has offsets that do not start at zero.
    let (fileset, _folder) = try_build(&source.slice(5, ROWS - 5), json!({ "key": "k" })).unwrap();

    let input =
        table([("k", Arc::new(Int32Array::from_iter_values((0..90).map(|n| n * 37 % 320))))]);
    let probed = fileset.stage(named(json!({}))).unwrap().probe_batch(&input).unwrap();
    let scanned = scan(&fileset).unwrap();
    assert_eq!((probed.num_rows(), scanned.num_rows()), (90, ROWS - 5));
    for output in [probed, scanned.slice(0, 60)] {
        let keys = numbers(&output, "k");
        for (at, original) in columns.iter().enumerate() {
            let found = output.column_by_name(&format!("c{at}")).unwrap();
            assert_eq!(found.data_type(), original.data_type());
            found.to_data().validate_full().unwrap();
            for (row, key) in keys.iter().flatten().enumerate() {
                match (5..ROWS).contains(key) {
                    true => assert_eq!(
                        shown(found, row),
                        shown(original, *key),
                        "{}",
                        found.data_type()
                    ),
                    false => {
                        assert!(shown(found, row).starts_with("true"), "{}", found.data_type())
                    }
                }
            }
        }
    }
}

#[test]
fn categories_keep_their_order_and_gain_late_ones() {
    let sizes = |keys: Vec<i8>, values: Vec<&str>| {
        Arc::new(DictionaryArray::<Int8Type>::new(keys.into(), Arc::new(StringArray::from(values))))
            as ArrayRef
    };
    let source = table([
        ("k", counting(3)),
        ("size", sizes(vec![2, 0, 2], vec!["small", "medium", "large"])),
    ]);
    let (_, folder) = try_build(&source, json!({ "key": "k" })).unwrap();
    let late = table([("k", counting(1)), ("size", sizes(vec![0], vec!["huge"]))]);
    fileset::update(folder.path(), Some(late.into()), None, &named(json!({}))).unwrap();
    let stage = fileset::Fileset::open(folder.path()).unwrap().stage(named(json!({}))).unwrap();
    let output = stage.probe_batch(&table([("k", counting(4))])).unwrap();
    let found = output.column(1).as_dictionary::<Int8Type>();
    assert_eq!(
        found.values().as_string::<i32>(),
        &StringArray::from(vec!["small", "medium", "large", "huge"])
    );
    assert_eq!(found.keys(), &Int8Array::from(vec![Some(3), Some(0), Some(2), None]));
}

#[test]
fn categories_that_outgrow_their_index_widen_it() {
    let part = |rows: std::ops::Range<i32>| {
        let names: Vec<_> = rows.clone().map(|row| format!("c{row}")).collect();
        let names: DictionaryArray<Int8Type> = names.iter().map(String::as_str).collect();
        table([("k", Arc::new(Int32Array::from_iter_values(rows))), ("c", Arc::new(names))])
    };
    let check = |folder: &std::path::Path| {
        let scanned = scan(&fileset::Fileset::open(folder).unwrap()).unwrap();
        assert_eq!(scanned.num_rows(), 200);
        for (row, key) in numbers(&scanned, "k").into_iter().enumerate() {
            assert_eq!(display_value(scanned.column(1), row), format!("c{}", key.unwrap()));
        }
    };
    let (_, folder) = try_build(&part(0..100), json!({ "key": "k" })).unwrap();
    for rows in [100..120, 120..140, 140..200] {
        fileset::update(folder.path(), Some(part(rows).into()), None, &named(json!({}))).unwrap();
    }
    check(folder.path());

    let parts = [Ok(part(0..100)), Ok(part(100..200))];
    let source = fileset::Table::arrow(RecordBatchIterator::new(parts, part(0..1).schema()));
    fileset::build(source, folder.path(), &named(json!({ "key": "k" }))).unwrap();
    check(folder.path());
}

#[test]
fn text_that_the_sample_did_not_foresee_survives_words_and_narrow_slots() {
    const SAMPLED: usize = 17_000;
    let odd = |row: usize| match row % 4 {
        0 => None,
        1 => Some(String::new()),
        2 => Some(
            (0..row % 400)
                .map(|n| char::from_u32(0x4e00 + (n * row % 999) as u32).unwrap())
                .collect(),
        ),
        _ => Some(format!("customer number ÿ{row} ").repeat(row % 50)),
    };
    let column = |usual: &dyn Fn(usize) -> String| -> ArrayRef {
        let value = |row| if row < SAMPLED { Some(usual(row)) } else { odd(row) };
        Arc::new((0..SAMPLED + 600).map(value).collect::<StringArray>())
    };
    let source = table([
        ("few", column(&|row| format!("segment {}", row % 5))),
        ("many", column(&|row| format!("the town numbered {}", row % 300))),
        ("long", column(&|row| format!("customer number {row} of the northern region"))),
        ("k", Arc::new(Int32Array::from_iter_values(0..SAMPLED as i32 + 600))),
    ]);
    let (fileset, _folder) = try_build(&source.slice(0, SAMPLED), json!({ "key": "k" })).unwrap();
    assert!(fileset.info().unwrap().bytes < 72 * SAMPLED as u64, "words are stored as numbers");

    let (fileset, _folder) = try_build(&source, json!({ "key": "k" })).unwrap();
    let input = source.project(&[3]).unwrap();
    for selected in [&[0, 1, 2][..], &[2], &[1]] {
        let names: Vec<_> =
            selected.iter().map(|&at| source.schema().field(at).name().clone()).collect();
        let output =
            fileset.stage(named(json!({ "select": names }))).unwrap().probe_batch(&input).unwrap();
        assert!(output.columns()[1..] == *source.project(selected).unwrap().columns());
    }
    let mut buffer = Vec::new();
    for key in input.column(0).as_primitive::<Int32Type>().values().iter().skip(SAMPLED - 50) {
        let record = fileset.get(&[(*key).into()]).unwrap().unwrap();
        for (at, column) in source.columns()[..3].iter().enumerate() {
            let text = display_value(column, *key as usize);
            let expected =
                if column.is_null(*key as usize) { Cell::Null } else { Cell::Text(&text) };
            assert_eq!(record.cell(at, &mut buffer).unwrap(), expected);
        }
    }
}
