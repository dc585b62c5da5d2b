use arrow_schema::DataType;
use fileset_tables::Reader;
use proptest::prelude::*;
use serde_json::{Map, Value, json};

use crate::support::*;

fn value() -> impl Strategy<Value = Value> {
    let text = || "[a-c\"\\\\{}\\[\\],:\n\u{1}é😀 ]{0,20}";
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<i32>().prop_map(|it| Value::from(f64::from(it) / 8.0)),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 8, 3, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..3).prop_map(|it| Map::from_iter(it).into()),
        ]
    })
}

proptest! {
    #![proptest_config(seeded(8))]

    #[test]
    fn records_keep_every_field_in_any_framing_at_any_chunk_size(
        values in prop::collection::vec(value(), 1..60),
        chunk_bytes in 1..2000usize,
    ) {
        // The first span is long whatever the chunk size.
        let mut records = vec![json!({"id": "first"}), json!({"id": "x".repeat(260 << 10)})];
        records.extend(values.iter().cycle().zip(0..300).map(|(value, id)| json!({"v": value, "id": id})));
        let lines = |show: fn(&Value) -> String| records.iter().map(|it| show(it) + "\r\n").collect::<String>();
        let all = Value::from(records.clone());
        let expected: Vec<Value> = records.iter().cloned().map(|mut it| { it["w"] = "+".into(); it }).collect();
        let folder = Folder::new();
        for text in [lines(Value::to_string), lines(|it| format!("{it:#}")), all.to_string(), format!("{all:#}")] {
            let input = [folder.put("in.json", text)];
            for name in ["out.jsonl", "out.json"] {
                pass(Reader::open(&input, &keyed("id"))?, &folder.path(name), Some("id"), &["w"], chunk_bytes)?;
                let text = std::fs::read_to_string(folder.path(name))?;
                let written: Vec<Value> = match name {
                    "out.json" => serde_json::from_str(&text)?,
                    _ => text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?,
                };
                prop_assert_eq!(&written, &expected);
            }
            let (small, large) = (read(&input[0], &keyed("id"), chunk_bytes)?, read(&input[0], &keyed("id"), 1 << 20)?);
            prop_assert_eq!(small.rows(), large.rows());
            let is_numbered = |(place, number): (&String, u32)| place.ends_with(&format!(" {number}"));
            prop_assert!(small.places.iter().zip(1..).all(is_numbered));
        }
    }
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn text_is_accepted_just_when_serde_json_accepts_it(
        value in value(),
        at: prop::sample::Index,
        change in "[\\[\\]{}\",:\\\\0.+ -]?",
        replaces: bool,
    ) {
        let mut text: Vec<char> = value.to_string().chars().collect();
        let at = at.index(text.len());
        text.splice(at..at + usize::from(replaces), change.chars());
        let record = format!("{{\"id\":1,\"v\":{}}}", String::from_iter(text));
        let accepted = passed("in.jsonl", &format!("{{\"id\":0}}\n{record}\n"), "out.jsonl", &[]).is_ok();
        prop_assert_eq!(accepted, serde_json::from_str::<Value>(&record).is_ok(), "{}", record);
    }
}

#[test]
fn records_pass_through_byte_for_byte() {
    let text = "{ \"id\": 1.50, \"n\":123456789012345678901234567890, \"s\":\"\\u00e9\" }\n\n{}\n";
    assert_eq!(
        passed("in.jsonl", text, "out.jsonl", &["w"]).unwrap(),
        "{ \"id\": 1.50, \"n\":123456789012345678901234567890, \"s\":\"\\u00e9\",\"w\":\"+\"}\n{\"w\":\"+\"}\n"
    );
}

#[test]
fn an_added_name_that_a_record_has_takes_a_suffix_there() {
    let text = r#"{"id":"w"}
{"id":2,"w":1}
{"id":3,"\u0077":1,"w_right":2}
{"id":4,"x":{"w":1}}
"#;
    let expected = r#"{"id":"w","w":"+"}
{"id":2,"w":1,"w_right":"+"}
{"id":3,"\u0077":1,"w_right":2,"w_right2":"+"}
{"id":4,"x":{"w":1},"w":"+"}
"#;
    assert_eq!(passed("in.jsonl", text, "out.jsonl", &["w"]).unwrap(), expected);
}

#[test]
fn a_table_gets_types_that_lose_nothing() {
    let text = r#"{"id":1,"f":1,"b":true,"big":1,"long":0.1,"mixed":1,"nested":[1, {"a": "b c"}]}
{"id":-9223372036854775808,"f":0.30000000000000004,"big":9223372036854775808,"long":0.12345678901234567890,"mixed":"x"}
"#;
    let table = read_bytes("in.jsonl", text, &keyed("id")).unwrap();
    let whole = table.whole();
    let types: Vec<_> = whole.columns().iter().map(|it| it.data_type().clone()).collect();
    assert_eq!(types[..4], [DataType::Int64, DataType::Float64, DataType::Boolean, DataType::Utf8]);
    let folder = Folder::new();
    assert_eq!(
        std::fs::read_to_string(folder.write("out.jsonl", &[whole]).unwrap()).unwrap(),
        r#"{"id":1,"f":1.0,"b":true,"big":1,"long":0.1,"mixed":"1","nested":[1,{"a":"b c"}]}
{"id":-9223372036854775808,"f":0.30000000000000004,"b":null,"big":9223372036854775808,"long":0.12345678901234567890,"mixed":"x","nested":null}
"#
    );
}

#[test]
fn a_field_first_seen_late_becomes_a_column() {
    let text = "{\"id\":1.50}\n".repeat(40_000) + "{\"late\":\"\",\"id\":2}\n";
    let csv = passed("in.jsonl", &text, "out.csv", &[]).unwrap();
    assert!(csv.starts_with("id,late\n1.50,\n") && csv.ends_with("1.50,\n2,\"\"\n"));
}

#[test]
fn a_key_that_no_record_has_is_refused() {
    let others = "{\"a\":1}\n".repeat(40_000);
    for output in ["out.jsonl", "out.csv"] {
        assert_refused(passed("in.jsonl", &others, output, &[]), &["no column is named \"id\""]);
        assert!(passed("in.jsonl", &format!("{others}{{\"ID\":1}}"), output, &[]).is_ok());
    }
}

#[test]
fn no_records_are_an_empty_table() {
    assert_eq!(passed("in.jsonl", "", "out.jsonl", &["w"]).unwrap(), "");
    assert_eq!(passed("in.json", "[ ]\n", "out.csv", &["w"]).unwrap(), "id,w\n");
    let array = passed("in.json", "[]", "out.json", &[]).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&array).unwrap(), json!([]));
}

#[test]
fn malformed_json_is_refused_with_its_line() {
    let deep = format!("{{\"id\":{}", "[".repeat(100_000));
    let cases: [(&str, &[&str]); 9] = [
        ("{\"id\":1}\n{\"id\":2\n{\"id\":3}\n", &["line 2", "expected ',' or '}'"]),
        ("{\"id\":1}\n7\n", &["line 2", "expected an object"]),
        ("{\"id\":1}\n{\"id\":1,\"id\":2}\n", &["line 2", "\"id\" comes twice"]),
        ("[{\"id\":1},\n{\"id\":2}", &["line 2", "the end of the input"]),
        ("[{\"id\":1},\n]", &["line 2", "a comma comes before"]),
        ("[{\"id\":1}]\n[{\"id\":2}]", &["line 2", "nothing after the array"]),
        ("[id],[v]\n", &["--input-format"]),
        ("{\"id\":\"\\ud800\"}", &["line 1", "surrogate"]),
        (&deep, &["line 1", "512 deep"]),
    ];
    for (text, parts) in cases {
        assert_refused(read_bytes("in.json", text, &keyed("id")), parts);
    }
}

#[test]
fn the_deepest_nesting_fits_a_small_stack() {
    let nested = |levels: usize| {
        format!("{{\"id\":1,\"v\":{}1{}}}\n", "[".repeat(levels - 1), "]".repeat(levels - 1))
    };
    let check = move || {
        assert_eq!(passed("in.jsonl", &nested(512), "out.jsonl", &[]).unwrap(), nested(512));
        assert_refused(read_bytes("in.jsonl", nested(513), &keyed("id")), &["512 deep"]);
    };
    // That of a Windows program's first thread.
    std::thread::Builder::new().stack_size(1 << 20).spawn(check).unwrap().join().unwrap();
}

#[test]
fn files_joined_by_cat_lose_their_byte_order_marks() {
    for text in
        ["\u{FEFF}{\"id\":1}\n\u{FEFF}{\"id\":2}\n\u{FEFF}", "{\n\"id\":1}\n\u{FEFF}{\"id\":\n2}"]
    {
        assert_eq!(passed("in.jsonl", text, "out.jsonl", &[]).unwrap(), "{\"id\":1}\n{\"id\":2}\n");
    }
}

#[test]
fn records_that_pass_through_show_a_stage_only_the_fields_that_it_asked_for() {
    let folder = Folder::new();
    let input = [folder.put("in.jsonl", "{\"ID\":1,\"name\":2}\n")];
    let reader = Reader::open(&input, &keyed("id")).unwrap();
    let pass_to = vec![reader.layout().unwrap()];
    let plan =
        fileset_tables::ReadPlan { columns: Some(vec!["id".into()]), pass_to, chunk_bytes: 99 };
    assert_eq!(reader.chunks(plan).unwrap().names(), ["id"]);
}
