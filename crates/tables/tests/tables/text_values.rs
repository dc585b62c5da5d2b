//! Typed values written as text.

use std::fs;
use std::sync::Arc;

use arrow_array::*;
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use fileset_values::display_value;
use proptest::prelude::*;

use crate::support::*;
use crate::typed::{beyond_parquet, every_type};

fn written(name: &str, array: ArrayRef) -> String {
    fs::read_to_string(Folder::new().write(name, &[batch_of("v", array)]).unwrap()).unwrap()
}

proptest! {
    #![proptest_config(seeded(30))]

    #[test]
    fn quick_writers_agree_with_arrows_formatter(
        numbers in prop::collection::vec((any::<i64>(), 0..64u32, 0..10u32), 200),
        days in prop::collection::vec(-800_000..3_000_000, 200),
        scale in 0..20i8,
    ) {
        let numbers: Vec<i64> = numbers.iter().map(|&(it, shift, zeros)| (it >> shift) / 10i64.pow(zeros) * 10i64.pow(zeros)).collect();
        let floats = Float64Array::from_iter_values(numbers.iter().map(|&it| it as f64 / 10f64.powi(scale.into())));
        let decimals = Decimal128Array::from_iter_values(numbers.iter().map(|&it| i128::from(it) * i128::from(it % 1000)));
        let mut arrays: Vec<ArrayRef> = vec![
            Arc::new(Int64Array::from(numbers.clone())),
            Arc::new(Date32Array::from(days)),
            cast(&floats, &DataType::Float32)?,
            Arc::new(floats),
            Arc::new(decimals.with_precision_and_scale(38, scale)?),
        ];
        for (unit, shift) in [(TimeUnit::Second, 24), (TimeUnit::Millisecond, 14), (TimeUnit::Microsecond, 4), (TimeUnit::Nanosecond, 0)] {
            let ticks = Int64Array::from_iter_values(numbers.iter().map(|it| it / 10i64.pow(shift / 3)));
            for zone in [None, Some("UTC"), Some("+00:00"), Some("+05:30")] {
                arrays.push(cast(&ticks, &DataType::Timestamp(unit, zone.map(Into::into)))?);
            }
        }
        for array in arrays {
            let expected: String = (0..array.len()).map(|row| display_value(&array, row) + "\n").collect();
            prop_assert_eq!(written("t.csv", array), format!("v\n{expected}"));
        }
    }

    #[test]
    fn any_text_comes_back_from_json(texts in prop::collection::vec(prop::option::of("[\0-\u{7f}é😀]{0,50}"), 1..40)) {
        let json = written("t.jsonl", Arc::new(StringArray::from(texts.clone())));
        let value = |line| serde_json::from_str::<serde_json::Value>(line).unwrap()["v"].as_str().map(str::to_owned);
        prop_assert_eq!(json.lines().map(value).collect::<Vec<_>>(), texts);
    }
}

#[test]
fn every_type_is_valid_json_and_the_same_in_csv() {
    for array in every_type().into_iter().chain(beyond_parquet()) {
        let json: Vec<serde_json::Value> =
            serde_json::from_str(&written("t.json", array.slice(0, 3))).unwrap();
        let csv = written("t.csv", array.clone());
        let cells: Vec<_> =
            csv::Reader::from_reader(csv.as_bytes()).into_records().map(Result::unwrap).collect();
        assert_eq!((json.len(), cells.len()), (3, 3), "{}", array.data_type());
        assert!(json[1]["v"].is_null(), "{}", array.data_type());
        for (record, cell) in json.iter().zip(&cells) {
            match &record["v"] {
                serde_json::Value::Null => assert_eq!(&cell[0], ""),
                serde_json::Value::String(text) => assert_eq!(&cell[0], text),
                other => {
                    assert_eq!(&serde_json::from_str::<serde_json::Value>(&cell[0]).unwrap(), other)
                }
            }
        }
    }
}

#[test]
fn nested_and_binary_values_lose_nothing() {
    let all = every_type();
    let first_line = |from_end: usize| written("t.jsonl", all[all.len() - from_end].slice(0, 1));
    assert_eq!(first_line(1), "{\"v\":{\"d\":\"a,\\\"é\",\"l\":[1,null],\"v\":\"a,\\\"é\"}}\n");
    assert_eq!(first_line(2), "{\"v\":{\"k\":1}}\n");
    assert_eq!(first_line(4), "{\"v\":\"00ff\"}\n");
    let floats = Float64Array::from(vec![f64::NAN, f64::NEG_INFINITY]);
    assert_eq!(written("t.jsonl", Arc::new(floats)), "{\"v\":\"NaN\"}\n{\"v\":\"-inf\"}\n");
}

#[test]
fn empty_text_is_quoted_and_a_nulls_hidden_text_is_not_written() {
    let text = StringArray::from(vec!["hidden", "", "a"]);
    let masked =
        arrow_select::nullif::nullif(&text, &BooleanArray::from(vec![true, false, false])).unwrap();
    let batch = RecordBatch::try_from_iter([("a", masked.clone()), ("b", masked)]).unwrap();
    let folder = Folder::new();
    let csv = fs::read_to_string(folder.write("t.csv", &[batch]).unwrap()).unwrap();
    assert_eq!(csv, "a,b\n,\n\"\",\"\"\na,a\n");
}

#[test]
fn a_scale_that_only_leaves_room_is_not_shown() {
    let (folder, spelling) = (Folder::new(), fileset_values::Spelling::default());
    for (first, expected) in [("1.50", "v\n1.50\n-0.125\n10.00\n"), ("1", "v\n1\n-0.125\n10\n")] {
        let mut spec: fileset_values::TypeSpec = "v:decimal".parse().unwrap();
        spec.leave_room();
        let texts = batch_of("v", StringArray::from(vec![first, "-0.125", "10"]));
        let converter =
            fileset_values::Converter::for_spec(&spec, &texts.column(0).slice(0, 1), &spelling)
                .unwrap();
        let schema = arrow_schema::Schema::new(vec![converter.field(texts.schema().field(0))]);
        let decimals =
            RecordBatch::try_new(schema.into(), vec![converter.convert(texts.column(0)).unwrap()]);
        let written = folder.write("out.csv", &[decimals.unwrap()]).unwrap();
        assert_eq!(std::fs::read_to_string(written).unwrap(), expected);
    }
}
