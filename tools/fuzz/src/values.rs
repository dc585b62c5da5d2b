//! Keys, types, the values that they read, and expressions. An input is a spec or an expression,
//! the options that say how values are spelled, and then values, one on each line.

use std::net::Ipv4Addr;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use fileset::ReadOptions;
use fileset_expressions::{Computed, Context, Expression, Formula};
use fileset_keys::{KeyEncoder, KeySpec, KeyState, Keys, PointEncoder, Value, decode_key};
use fileset_values::{
    Converter, Scalar, SpecError, Spelling, TypeSpec, display_value, parse_number,
    parse_plain_date, parse_plain_integer, parse_plain_ipv4, parse_plain_timestamp, split_list,
};

use crate::Parser;
use crate::support::{Sections, options, sample_rows, seeds, texts, validate};

pub(crate) const PARSERS: &[Parser] = &[
    Parser { name: "spec", check: spec, seeds: spec_seeds },
    Parser { name: "expression", check: expression, seeds: expression_seeds },
];

fn spec_seeds() -> Vec<Vec<u8>> {
    seeds(&[
        ["k:int,k:decimal,k:float", "", "-1234567890123"],
        ["k:decimal(10,2),k:decimal", "decimal_mark=,", "1.234,5e-1"],
        ["k:date", "date_format=%d/%m/%y %H", "29/02/24 00"],
        ["k:date,k:timestamp", "", "Thu, 29th Feb 2024"],
        ["k:timestamp", "timezone=Europe/Paris", "2024-02-29T23:59:59.999+05:30"],
        ["k:timestamp(9)", "", "2024-02-29 23:59:59.5Z"],
        ["k:time", "", "9:30 PM"],
        ["k:cidr,k:ip", "", "192.168.2.1"],
        ["k:cidr", "", "2001:db8::/32"],
        ["k:uuid,k:bytes", "", "{123e4567-e89b-12d3-a456-426614174000}"],
        ["k:text:nocase,\"k\":exact,k:prefix,k:bool", "", " Straße "],
    ])
}

fn expression_seeds() -> Vec<Vec<u8>> {
    seeds(&[
        ["upper(left(k, 2)) || lower(right(name, -1)) || substr(k, id, 2)", "", "Straße\nab"],
        ["lpad(trim(k), 5, '0') || replace(rtrim(k, 'x'), 'a', kind)", "", " 7\nax"],
        ["split_part(k, '-', -1) || regexp_extract(k, '(\\d+)\\b', 1, 'i')", "", "a-12\nb"],
        ["coalesce(nullif(k, ''), price, 1.5)::decimal(9,2)", "decimal_mark=,", "1,5\n\nx"],
        ["date_trunc('week', cast(k as timestamp))::text", "", "2024-02-29 10:00:00\n1 May 2024"],
        ["epoch_ms(date_trunc('month', \"time\"))", "timezone=Asia/Kolkata", "x"],
        ["coalesce(date(k), day, date '2024-01-01')", "date_format=%d.%m.%Y", "01.02.2024\n"],
        ["ratio::int::text || epoch_ms(id)::time || k::uuid", "", "x\ny"],
    ])
}

fn spelling(lines: &str) -> Option<Spelling> {
    options::<ReadOptions>(lines, "date_format timezone decimal_mark")?.spelling().ok()
}

/// The quick parsers agree with the general ones.
fn check_plain(value: &str) {
    if let Some(integer) = parse_plain_integer(value.as_bytes()) {
        assert_eq!(value.parse(), Ok(integer));
    }
    if let Some(address) = parse_plain_ipv4(value.as_bytes()) {
        assert_eq!(value.parse(), Ok(Ipv4Addr::from_bits(address)));
    }
    if let Some(days) = parse_plain_date(value.as_bytes()) {
        assert_eq!(Scalar::Date(days).to_string(), value);
    }
    if let Some(moment) = parse_plain_timestamp(value.as_bytes()) {
        let general = Spelling::new(Some("%Y"), None, None).unwrap().moment(Scalar::Text(value));
        assert_eq!(general.unwrap().to_string(), moment.to_string());
    }
    if let Ok(number) = parse_number(value, Some('.')) {
        assert_eq!(parse_number(&number.to_string(), Some('.')), Ok(number));
        assert!(value.parse::<f64>().ok().is_none_or(|it| number.to_string().parse() == Ok(it)));
    }
}

/// A spec prints as what it parsed to, and a value is the same key alone as in a column.
fn spec(input: Sections<'_>) -> Option<()> {
    let [specs, lines, value] = texts(input)?;
    let (spelling, column) =
        (spelling(lines)?, Arc::new(StringArray::from(vec![value])) as ArrayRef);
    let schema = RecordBatch::try_from_iter([("k", column.clone())]).unwrap().schema();
    check_plain(value);
    let mut is_taken = false;
    for item in split_list(specs) {
        if let Ok(spec) = item.parse::<TypeSpec>() {
            assert_eq!(spec.to_string().parse::<TypeSpec>().as_ref(), Ok(&spec));
            if let Ok(converter) = Converter::for_spec(&spec, &column, &spelling)
                && let Ok(converted) = converter.convert(&column)
            {
                assert_eq!(converted.data_type(), converter.data_type());
                is_taken = true;
            }
        }
        let Ok(spec) = item.parse::<KeySpec>() else { continue };
        assert_eq!(spec.to_string().parse::<KeySpec>().as_ref(), Ok(&spec));
        let Ok(part) = spec.resolve(schema.field(0), &column, &spelling) else { continue };
        if let Ok(points) = PointEncoder::new(&part, &spelling) {
            let mut probes = Vec::new();
            points.probes(&column, &mut probes, &mut Vec::new());
            assert_eq!(points.probe_one(Value::Text(value)).ok().flatten(), probes[0]);
        }
        let parts = [part];
        let (encoder, mut keys, mut key) =
            (KeyEncoder::new(&parts, &spelling), Keys::default(), Vec::new());
        encoder.encode(std::slice::from_ref(&column), 1, &mut keys);
        let state =
            encoder.encode_one(&[Value::Text(value)], &mut key).unwrap_or(KeyState::Unreadable);
        assert_eq!(state, keys.state(0));
        if state == KeyState::Key {
            assert_eq!(key, keys.get(0));
            is_taken = true;
        }
        decode_key(&parts, &key);
        decode_key(&parts, value.as_bytes());
    }
    is_taken.then_some(())
}

/// A row has the same value, or the same fault, alone as among others. The values are column `k`.
fn expression(input: Sections<'_>) -> Option<()> {
    let [text, lines, values] = texts(input)?;
    let formula: Formula = text.parse().ok()?;
    let (schema, mut columns, rows) = sample_rows().into_parts();
    columns.push(Arc::new(StringArray::from_iter_values(values.split('\n').cycle().take(rows))));
    let mut column = |name: &str| {
        let at = schema.index_of(name).unwrap_or(columns.len() - 1);
        Ok::<_, SpecError>(Expression::column(at, columns[at].data_type().clone()))
    };
    let expression = formula.bind(&mut column, &Context::new(&spelling(lines)?)).ok()?;
    let compute = |first, rows| {
        let columns: Vec<Computed> =
            columns.iter().map(|it| it.slice(first, rows).into()).collect();
        expression.compute(&columns, rows).unwrap()
    };
    let all = compute(0, rows);
    assert_eq!((all.values.len(), all.values.data_type()), (rows, expression.data_type()));
    validate(&RecordBatch::try_from_iter([("", all.values.clone())]).unwrap());
    for row in 0..rows {
        let alone = compute(row, 1);
        assert_eq!(display_value(&alone.values, 0), display_value(&all.values, row));
        assert_eq!(alone.faults.len(), all.faults.iter().filter(|it| it.row == row).count());
    }
    Some(())
}
