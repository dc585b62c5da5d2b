//! Times of day, infinities and the calendar.

use std::sync::Arc;

use arrow_array::*;
use arrow_schema::{DataType, Field, TimeUnit};
use fileset_keys::*;
use fileset_values::{Converter, Spelling};

use crate::{part, texts};

fn typed(values: &[&str], data_type: &DataType) -> ArrayRef {
    Converter::to_type(data_type, &Spelling::default()).convert(&texts(values)).unwrap()
}

fn keys(spec: &str, column: &ArrayRef) -> Vec<Vec<u8>> {
    let (encoder, mut keys) =
        (KeyEncoder::new(&[part(spec)], &Spelling::default()), Keys::default());
    encoder.encode(std::slice::from_ref(column), column.len(), &mut keys);
    assert!(keys.all_keys(), "{spec} of {}: {:?}", column.data_type(), keys.faults());
    (0..keys.len()).map(|row| keys.get(row).to_vec()).collect()
}

fn points(spec: &str, column: &ArrayRef) -> Vec<Point> {
    let encoder = PointEncoder::new(&part(spec), &Spelling::default()).unwrap();
    let (mut probes, mut bounds) = (Vec::new(), Vec::new());
    encoder.probes(column, &mut probes, &mut Vec::new());
    encoder.bounds(column, &mut bounds).unwrap();
    assert_eq!(probes, bounds);
    probes.into_iter().map(Option::unwrap).collect()
}

fn assert_ranks_rise(key_type: Option<KeyType>, column: &ArrayRef) {
    let encoder = RankEncoder::new(key_type, column.data_type(), &Spelling::default()).unwrap();
    let mut ranks = Keys::default();
    encoder.encode(column, &mut ranks).unwrap();
    let ranks: Vec<_> = (0..ranks.len()).map(|row| ranks.get(row)).collect();
    assert!(ranks.is_sorted_by(|low, high| low < high), "{column:?}");
    let classes = ranks.iter().filter_map(|rank| rank_class_code(rank));
    assert_eq!(classes.clone().min(), classes.max(), "{column:?}");
}

#[test]
fn stored_codes_never_change() {
    let names = "text int decimal date timestamp bool uuid bytes cidr time ip prefix";
    for (code, name) in (1..).zip(names.split(' ')) {
        let key_type: KeyType = name.parse().unwrap();
        assert_eq!((key_type.code(), KeyType::from_code(code)), (code, Some(key_type)));
    }
    assert_eq!([0, 13].map(KeyType::from_code), [None, None]);
}

#[test]
fn a_time_of_day_is_one_value_in_every_spelling_and_unit() {
    let rising = ["12:00 AM", "9:30", "10:00:01", "9 pm", "24:00"];
    let written = texts(&rising);
    assert_eq!(keys("k:time", &written)[1], 34_200_000_000_000_i64.to_le_bytes());
    assert_eq!(points("k:time", &written)[1], (1 << 127) + 2 * 34_200_000_000_000);
    assert!(points("k:time", &written).is_sorted());
    assert_ranks_rise(Some(KeyType::Time), &written);
    for data_type in [DataType::Time32(TimeUnit::Second), DataType::Time64(TimeUnit::Nanosecond)] {
        let column = typed(&rising, &data_type);
        assert_eq!(keys("k:time", &column), keys("k:time", &written));
        assert_eq!(points("k:time", &column), points("k:time", &written));
        assert_ranks_rise(None, &column);
        let (spec, field) = ("k".parse::<KeySpec>().unwrap(), Field::new("k", data_type, true));
        assert_eq!(spec.resolve(&field, &column, &Spelling::default()), Ok(part("k:time")));
        // Filesets of format 1 have such columns keyed as text.
        assert_eq!(keys("k:text", &column)[1], b"09:30:00");
    }
    let decoded = decode_key(&[part("k:time")], &keys("k:time", &written)[1]);
    assert_eq!(decoded, Some(vec![Cleaned::Text("09:30:00".into())]));
}

#[test]
fn infinities_are_the_same_keys_and_the_furthest_points_in_every_type() {
    let rising = ["-infinity", "1700-01-01", "2200-01-01", "Infinity"];
    let units = [TimeUnit::Second, TimeUnit::Microsecond, TimeUnit::Nanosecond];
    let types = units.map(|unit| DataType::Timestamp(unit, None));
    let postgres: [ArrayRef; 2] = [
        Arc::new(Date32Array::from(vec![i32::MIN])),
        Arc::new(TimestampMicrosecondArray::from(vec![i64::MIN])),
    ];
    for spec in ["k:date", "k:timestamp"] {
        let expected = (keys(spec, &texts(&rising)), points(spec, &texts(&rising)));
        assert!(expected.1.is_sorted_by(|low, high| low < high));
        for data_type in types.iter().chain(&[DataType::Date32, DataType::Date64]) {
            let column = typed(&rising, data_type);
            assert_eq!((keys(spec, &column), points(spec, &column)), expected, "{data_type}");
            assert_ranks_rise(None, &column);
        }
        for lowest in &postgres {
            assert_eq!(keys(spec, lowest)[0], expected.0[0]);
            assert_eq!(points(spec, lowest)[0], expected.1[0]);
        }
    }
    for middle in ["9999-12-31", "2024-01-01 10:00Z", "5"] {
        assert_ranks_rise(None, &texts(&["-infinity", middle, "infinity"]));
    }
}

#[test]
fn months_and_years_of_tolerance_follow_the_calendar() {
    let (utc, paris) = (None, Some("Europe/Paris"));
    for (span, zone, at, within, beyond) in [
        ("1month", utc, "2024-02-01 00:00Z", "2024-01-01 00:00Z", "2023-12-31 23:59Z"),
        ("1M", utc, "2023-03-01 12:00Z", "2023-02-01 12:00Z", "2023-02-01 11:59Z"),
        ("1 month", utc, "2024-03-31 00:00Z", "2024-02-29 00:00Z", "2024-02-28 23:59Z"),
        ("1y", utc, "2025-01-01 00:00Z", "2024-01-01 00:00Z", "2023-12-31 23:59Z"),
        ("1year", utc, "2024-01-01 00:00Z", "2023-01-01 00:00Z", "2022-12-31 23:59Z"),
        ("1.5y 1d2h", utc, "1969-07-02 02:00Z", "1968-01-01 00:00Z", "1967-12-31 23:59Z"),
        ("1month", paris, "2024-04-01 00:00+02", "2024-03-01 00:00+01", "2024-02-29 23:59+01"),
        ("1month", utc, "infinity", "infinity", "9999-12-31 00:00Z"),
    ] {
        let zoned = KeyPart { zoned: true, ..part("k:timestamp") };
        let encoder = PointEncoder::new(&zoned, &Spelling::new(None, zone, None).unwrap()).unwrap();
        let point = |text: &str| encoder.probe_one(text.into()).unwrap().unwrap();
        let tolerance = encoder.tolerance(span).unwrap();
        assert!(tolerance.allows(point(within), point(at)), "{span} from {at}");
        assert!(!tolerance.allows(point(beyond), point(at)), "{span} from {at}");
    }
    for (spec, span) in
        [("k:date", "1.5month"), ("k:date", "-1y"), ("k:date", ""), ("k:time", "1y")]
    {
        let encoder = PointEncoder::new(&part(spec), &Spelling::default()).unwrap();
        assert!(encoder.tolerance(span).is_err(), "{span}");
    }
}
