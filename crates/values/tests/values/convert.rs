use std::sync::Arc;

use arrow_array::types::{Float64Type, Int32Type, Int64Type};
use arrow_array::*;
use arrow_schema::{DataType, Field, TimeUnit};
use fileset_values::{BadValue, Converter, Spelling, display_value, is_uuid};
use proptest::prelude::*;

fn texts(values: &[&str]) -> ArrayRef {
    Arc::new(StringArray::from(values.to_vec()))
}

fn shown(array: &ArrayRef) -> Vec<String> {
    (0..array.len()).map(|row| display_value(array, row)).collect()
}

fn for_spec(spec: &str, sample: &[&str]) -> Converter {
    Converter::for_spec(&spec.parse().unwrap(), &texts(sample), &Spelling::default()).unwrap()
}

fn to_type(array: ArrayRef, target: &DataType) -> Result<ArrayRef, BadValue> {
    let result = Converter::to_type(target, &Spelling::default()).convert(&array)?;
    assert_eq!(result.data_type(), target);
    Ok(result)
}

#[test]
fn each_type_reads_its_text_and_takes_blanks_as_null() {
    for (spec, text, value) in [
        ("x:int", " +007 ", "7"),
        ("x:float", "1,234.5", "1234.5"),
        ("x:float", "0.10000000000000001", "0.1"),
        ("x:float", "NaN", "NaN"),
        ("x:decimal", "1.50", "1.50"),
        ("x:decimal(5,3)", "-1.5", "-1.500"),
        ("x:date", "4 Mar 2024", "2024-03-04"),
        ("x:timestamp", "9999-12-31 23:59:59", "9999-12-31T23:59:59"),
        ("x:timestamp", "2024-03-04 10:00+01:00", "2024-03-04T09:00:00Z"),
        ("x:timestamp", "2024-03-04 10:00:00.123456789", "2024-03-04T10:00:00.123456789"),
        ("x:bool", "Yes", "true"),
        ("x:uuid", "{00112233-4455-6677-8899-AABBCCDDEEFF}", "00112233445566778899aabbccddeeff"),
    ] {
        let result = for_spec(spec, &[text]).convert(&texts(&[text, " "])).unwrap();
        assert_eq!(shown(&result), [value, ""], "{spec}");
        assert!(result.is_null(1), "{spec}");
    }
    assert!(is_uuid(&for_spec("x:uuid", &[]).field(&Field::new("x", DataType::Utf8, true))));
}

#[test]
fn no_digit_is_lost_in_silence() {
    for (spec, first, later, reason) in [
        ("x:decimal", "1.5", "1.55", "decimal(P,S)"),
        ("x:decimal(4,2)", "1", "100", "decimal(P,S)"),
        ("x:decimal", "1", "inf", "infinite"),
        ("x:int", "1", "1.5", "integer"),
        ("x:int", "1", "9223372036854775808", "Int64"),
        ("x:float", "1", "9007199254740993", "decimal"),
        ("x:float", "1", "1e400", "float"),
        ("x:float", "1", "1e-400", "float"),
        ("x:float", "1", "1,234", "--decimal-mark"),
        ("x:date", "2024-01-01", "2024-01-01 10:00", "time of day"),
        ("x:timestamp", "2024-01-01", "2024-01-01 10:00:00.0000001", "timestamp(9)"),
        ("x:timestamp", "2024-01-01", "2024-01-01 10:00Z", "--timezone"),
        ("x:timestamp(9)", "2024-01-01", "9999-01-01", "does not fit"),
        ("x:cidr", "10.0.0.0/8", "10.0.0/8", "network"),
    ] {
        let fault = for_spec(spec, &[first]).convert(&texts(&[first, later])).unwrap_err();
        assert_eq!((fault.row, &*fault.value), (1, later));
        assert!(fault.reason.contains(reason), "{fault}");
    }
}

#[test]
fn text_goes_to_every_plain_type_and_back() {
    use DataType::*;
    let dictionary = Dictionary(Box::new(Int8), Box::new(Utf8));
    let runs = RunEndEncoded(
        Arc::new(Field::new("run_ends", Int32, false)),
        Arc::new(Field::new("values", Int64, true)),
    );
    let zoned = Timestamp(TimeUnit::Second, Some("+01:00".into()));
    for (text, targets) in [
        ("12", vec![Int8, UInt16, UInt64, Decimal32(4, 0), runs]),
        ("1.5", vec![Float16, Float32, Decimal64(4, 1), Decimal256(70, 1)]),
        ("10:30:00", vec![Time32(TimeUnit::Second), Time64(TimeUnit::Nanosecond)]),
        ("2024-03-04T00:00:00", vec![Date64, Timestamp(TimeUnit::Millisecond, None)]),
        ("2024-03-04T00:00:00+01:00", vec![zoned]),
        (" é ", vec![LargeUtf8, Utf8View, Binary, BinaryView, FixedSizeBinary(4), dictionary]),
    ] {
        for target in targets {
            let typed = to_type(texts(&[text]), &target).unwrap();
            assert_eq!(shown(&to_type(typed, &Utf8).unwrap()), [text], "{target}");
        }
    }
}

#[test]
fn nested_values_convert_only_where_they_survive() {
    let lists = |last| -> ArrayRef {
        let rows = [Some(vec![Some(1.0), None]), None, Some(vec![Some(last)])];
        Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(rows))
    };
    let target = DataType::new_large_list(DataType::Int32, true);
    assert_eq!(shown(&to_type(lists(2.0), &target).unwrap()), ["[1, ]", "", "[2]"]);
    assert_eq!(to_type(lists(2.5), &target).unwrap_err().row, 2);
    let empty = new_empty_array(&DataType::Null);
    let item = Arc::new(Field::new_list_field(DataType::Null, true));
    let empty = ListArray::new(item, arrow_buffer::OffsetBuffer::new_zeroed(1), empty, None);
    assert_eq!(shown(&to_type(Arc::new(empty), &target).unwrap()), ["[]"]);

    let record = |name| DataType::Struct(vec![Field::new(name, DataType::Int32, true)].into());
    let accepts =
        |source, target| Converter::to_type(&target, &Spelling::default()).accepts(&source);
    assert!(!accepts(record("a"), record("b")));
    assert!(!accepts(DataType::Int32, target));
    assert!(!accepts(DataType::Date32, DataType::Int64));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn an_integer_converts_exactly_when_the_target_holds_it(value: i64, shift in 0..64_u32) {
        let value = value >> shift;
        let array = || Arc::new(Int64Array::from(vec![value]));
        let narrow = to_type(array(), &DataType::Int32).ok();
        let narrow = narrow.map(|it| cast::AsArray::as_primitive::<Int32Type>(&it).value(0));
        prop_assert_eq!(narrow, i32::try_from(value).ok());
        let float = to_type(array(), &DataType::Float64);
        prop_assert_eq!(float.is_ok(), value as f64 as i128 == i128::from(value));
        if let Ok(float) = float {
            let back = to_type(float, &DataType::Int64).unwrap();
            prop_assert_eq!(cast::AsArray::as_primitive::<Int64Type>(&back).value(0), value);
        }
    }

    #[test]
    fn any_printed_float_is_read_back(value in any::<f64>()) {
        let spellings = [format!("{value:?}"), format!("{value:.16e}"), format!("{value:.18e}")];
        let floats = to_type(Arc::new(StringArray::from(spellings.to_vec())), &DataType::Float64).unwrap();
        prop_assert_eq!(&cast::AsArray::as_primitive::<Float64Type>(&floats).values()[..], [value; 3]);
    }
}

#[test]
fn an_infinity_stays_one_in_every_type_of_date_or_timestamp() {
    use DataType::*;
    let words = texts(&["infinity", "-infinity"]);
    let mut types = vec![Date32, Date64, Utf8];
    for unit in [TimeUnit::Second, TimeUnit::Microsecond, TimeUnit::Nanosecond] {
        types.extend([Timestamp(unit, None), Timestamp(unit, Some("Asia/Tokyo".into()))]);
    }
    for first in &types {
        let typed = to_type(words.clone(), first).unwrap();
        for second in &types {
            let converted = to_type(typed.clone(), second).unwrap();
            assert_eq!(shown(&converted), shown(&words), "{first} to {second}");
        }
    }
    let sentinels: ArrayRef = Arc::new(Date32Array::from(vec![i32::MAX, -i32::MAX, i32::MIN]));
    let expected = TimestampMillisecondArray::from(vec![i64::MAX, -i64::MAX, -i64::MAX]);
    assert_eq!(*to_type(sentinels, expected.data_type()).unwrap(), expected);
    let zoned = for_spec("x:timestamp", &["-Infinity", "2024-01-01 10:00Z"]);
    assert_eq!(*zoned.data_type(), Timestamp(TimeUnit::Microsecond, Some("UTC".into())));
    let nested =
        ListArray::from_iter_primitive::<types::Date32Type, _, _>([Some([Some(i32::MAX)])]);
    assert_eq!(display_value(&nested, 0), "[infinity]");
}

#[test]
fn times_of_day_convert_from_their_usual_spellings() {
    let written = ["9:30", "9:30 pm", "12 AM", "23:59:59.5", "24:00"];
    let times = for_spec("x:time", &written).convert(&texts(&written)).unwrap();
    assert_eq!(*times.data_type(), DataType::Time64(TimeUnit::Microsecond));
    assert_eq!(shown(&times), ["09:30:00", "21:30:00", "00:00:00", "23:59:59.500", "24:00:00"]);
    for text in ["0930", "9", "24:01", "9:60", "9:30Z", "2024-01-01 09:30"] {
        let fault = for_spec("x:time", &[]).convert(&texts(&[text])).unwrap_err();
        assert!(fault.reason.contains("time of day"), "{fault}");
    }
    let fault = for_spec("x:time(0)", &[]).convert(&texts(&["9:30:00.5"])).unwrap_err();
    assert!(fault.reason.contains("time(9)"), "{fault}");
}

#[test]
fn an_open_scale_holds_what_it_has_seen_or_leaves_room() {
    let (spelling, sample) = (Spelling::default(), texts(&["1.50"]));
    let bare: fileset_values::TypeSpec = "x:decimal".parse().unwrap();
    let (mut fitted, mut roomy) = (bare.clone(), bare);
    fitted.fit(&texts(&["1e-25", "x"]), &spelling);
    roomy.leave_room();
    for (spec, scale, least) in [(fitted, 25, None), (roomy, 20, Some(2))] {
        let converter = Converter::for_spec(&spec, &sample, &spelling).unwrap();
        let field = converter.field(&Field::new("x", DataType::Utf8, true));
        assert_eq!(*field.data_type(), DataType::Decimal128(38, scale));
        assert_eq!(fileset_values::least_places(&field), least);
    }
}

#[test]
fn the_parts_of_an_interval_of_months_have_one_sign() {
    let months: ArrayRef = Arc::new(IntervalYearMonthArray::from(vec![Some(14), Some(-14), None]));
    assert_eq!(shown(&months), ["1 years 2 mons", "-1 years -2 mons", ""]);
}
