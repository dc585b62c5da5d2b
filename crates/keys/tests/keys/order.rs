use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array};
use arrow_cast::cast;
use arrow_schema::{DataType, TimeUnit};
use fileset_keys::*;
use fileset_values::{BadValue, Spelling};
use proptest::prelude::*;

use crate::{part, texts};

fn points(spec: &str) -> PointEncoder {
    PointEncoder::new(&part(spec), &Spelling::default()).unwrap()
}

fn bounds(spec: &str, column: ArrayRef) -> Result<Vec<Option<Point>>, BadValue> {
    let mut bounds = vec![None];
    points(spec).bounds(&column, &mut bounds).map(|()| bounds)
}

fn bound(spec: &str, text: &str) -> Point {
    bounds(spec, texts(&[text])).unwrap()[0].unwrap()
}

fn probe(spec: &str, text: &str) -> Point {
    points(spec).probe_one(text.into()).unwrap().unwrap()
}

fn ranks(column: ArrayRef) -> Result<Vec<Vec<u8>>, BadValue> {
    let mut ranks = Keys::default();
    let encoder = RankEncoder::new(None, column.data_type(), &Spelling::default()).unwrap();
    encoder.encode(&column, &mut ranks)?;
    Ok((0..ranks.len()).map(|row| ranks.get(row).to_vec()).collect())
}

#[test]
fn points_are_as_specified() {
    const ZERO: Point = 1 << 127;
    assert_eq!(bound("k:int", "-3"), ZERO - 6_000_000_000);
    assert_eq!(bound("k:date", "1970-01-02"), ZERO + 2 * 86_400_000_000_000);
    assert_eq!(bound("k:timestamp", "1970-01-01 00:00:00.000000005"), ZERO + 10);
    assert_eq!(bound("k:decimal", "12.5"), ZERO + (2050 << 114) + 2 * 125 * 10_u128.pow(31));
    assert_eq!(bound("k:text", "ab").to_be_bytes(), *b"ab\0\0\0\0\0\0\0\0\0\0\0\0\0\x02");
}

#[test]
fn a_bound_that_its_type_cannot_hold_is_a_fault() {
    for (spec, text) in [
        ("k:int", "9.5"),
        ("k:int", "1e28"),
        ("k:decimal", "1.0000000000000000000000000000000001"),
        ("k:date", "2024-03-04 10:00"),
        ("k:text", "sixteen letters!"),
    ] {
        assert_eq!(bounds(spec, texts(&["", text])).unwrap_err().row, 1, "{text}");
    }
    assert!(probe("k:int", "1e28") > bound("k:int", &"9".repeat(28)));
    assert!(probe("k:int", "-1e99") > bound("k:int", "-inf"));
    assert!(points("k:text").check(&DataType::Int64).is_err());
}

#[test]
fn typed_columns_have_the_points_of_their_text() {
    let (dates, integers) = (["1969-12-31", "", "2024-03-04"], ["-5", "", "7"]);
    for (spec, values, data_type) in [
        ("k:date", dates, DataType::Date32),
        ("k:date", dates, DataType::Timestamp(TimeUnit::Second, None)),
        ("k:timestamp", dates, DataType::Date32),
        ("k:timestamp", dates, DataType::Timestamp(TimeUnit::Microsecond, None)),
        ("k:int", integers, DataType::Int64),
        ("k:int", integers, DataType::Int32),
        ("k:decimal", integers, DataType::Float32),
    ] {
        let typed = cast(&texts(&values), &data_type).unwrap().slice(1, 2);
        assert_eq!(bounds(spec, typed), bounds(spec, texts(&values[1..])), "{spec} {data_type}");
    }
    assert_eq!(probe("k:date", "1969-12-31 23:59-05:00"), bound("k:date", "1969-12-31"));
    assert!(bound("k:timestamp", "0001-01-01") < bound("k:timestamp", "9999-12-31 23:59:59"));
}

#[test]
fn an_unreadable_probe_has_a_fault_and_no_point() {
    let (mut found, mut faults) = (Vec::new(), Vec::new());
    points("k:int").probes(&texts(&["1", "x", ""]), &mut found, &mut faults);
    assert_eq!(found, [Some(bound("k:int", "1")), None, None]);
    assert_eq!(faults.iter().map(|fault| fault.row).collect::<Vec<_>>(), [1]);
}

#[test]
fn a_tolerance_includes_its_limit() {
    for (spec, span, row, within, beyond) in [
        ("k:date", "3d", "2024-03-01", "2024-03-04 23:00", "2024-03-05"),
        ("k:timestamp", "90m", "2024-03-01", "2024-03-01 01:30", "2024-03-01 01:30:00.000000001"),
        ("k:int", "0.5", "9", "9.5", "9.5000000000001"),
        ("k:decimal", "0.2", "0.1", "0.3", "0.30000000000000000001"),
        ("k:decimal", "1e200", "1e-200", "1e200", "1.1e200"),
        ("k:decimal", "0", "5", "5", "5.1"),
    ] {
        let tolerance = points(spec).tolerance(span).unwrap();
        assert!(tolerance.allows(bound(spec, row), probe(spec, within)), "{within}");
        assert!(!tolerance.allows(bound(spec, row), probe(spec, beyond)), "{beyond}");
    }
    for (spec, span) in [("k:date", "3"), ("k:int", "3d"), ("k:int", "-1"), ("k:text", "1")] {
        assert!(points(spec).tolerance(span).unwrap_err().0.contains("--tolerance"));
    }
}

#[test]
fn a_network_spans_its_addresses() {
    let mut spans = Vec::new();
    let networks = ["192.0.2.128/25", "::ffff:192.0.2.128/121", "::/0", " 0.0.0.7", ""];
    network_spans(&texts(&networks), &mut spans).unwrap();
    let span = |first, last| Some(Span { first, last });
    let half = span(0xc000_0280, 0xc000_02ff);
    assert_eq!(spans, [half, half, span(0, u128::MAX), span(7, 7), None]);
    for text in ["192.0.2.1/24", "192.0.2.0/33", "192.0.02.1"] {
        assert!(network_spans(&texts(&[text]), &mut spans).is_err(), "{text}");
    }
    let mut addresses = Vec::new();
    address_points(&texts(&["::ffff:0.0.1.0", "host"]), &mut addresses, &mut Vec::new());
    assert_eq!(addresses, [Some(256), None]);
    for address in ["::2", "::2/128", "::2/64"] {
        assert_eq!(address_point(address.into()), Ok(Some(2)));
    }
    assert!(address_point("10.0.0.0/7".into()).is_err());
}

#[test]
fn untyped_text_ranks_as_what_it_spells() {
    for rising in [
        &["-10", "-1.5", "-1", "0", "0.05", "9", "10", "1e2"][..],
        &["25/12/2023", "4 Mar 2024", "2024-03-04 9:00", "2024-03-04T10:00:00"],
        &["2024-03-04T10:00+02:00", "2024-03-04T09:00Z"],
        &["9:30", "10:30"],
        &["A10", "A9", "b"],
    ] {
        let ranks = ranks(texts(rising)).unwrap();
        assert!(ranks.is_sorted_by(|low, high| low < high && low[0] == high[0]), "{rising:?}");
    }
    let mixed = ranks(texts(&["1", "one", " "])).unwrap();
    assert_eq!(
        mixed.iter().map(|it| rank_class(it)).collect::<Vec<_>>(),
        ["a number", "text", "null"]
    );
    assert!(ranks(texts(&["03/04/2024"])).unwrap_err().reason.contains("--date-format"));
    assert!(ranks(texts(&["1,234"])).unwrap_err().reason.contains("--decimal-mark"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn floats_keep_their_order(a in any::<f64>(), b in any::<f64>(), near: bool) {
        let b = if near { a.next_up() } else { b };
        let column = || Arc::new(Float64Array::from(vec![a, b]));
        let (bounds, ranks) = (bounds("k:decimal", column()).unwrap(), ranks(column()).unwrap());
        prop_assert_eq!(Some(bounds[0].cmp(&bounds[1])), a.partial_cmp(&b));
        prop_assert_eq!(Some(ranks[0].cmp(&ranks[1])), a.partial_cmp(&b));
    }

    #[test]
    fn numbers_compare_and_tolerate_as_their_tenths_do(row in -30..30_i32, at in -300..300_i32, reach in 0..300_i32) {
        for spec in ["k:int", "k:decimal"] {
            let (bound, probe) = (bound(spec, &row.to_string()), probe(spec, &format!("{at}e-1")));
            prop_assert_eq!(probe.cmp(&bound), at.cmp(&(row * 10)));
            let tolerance = points(spec).tolerance(&format!("{reach}e-1")).unwrap();
            prop_assert_eq!(tolerance.allows(bound, probe), (at - row * 10).abs() <= reach);
        }
    }

    #[test]
    fn text_of_any_length_compares_with_a_bound(start in "[a\0]{0,13}", low in "[a\0]{1,2}", at in "[a\0]{1,6}") {
        let (low, at) = (format!("{start}{low}"), format!("{start}{at}"));
        prop_assert_eq!(probe("k:text:exact", &at).cmp(&bound("k:text:exact", &low)), at.cmp(&low));
    }
}
