//! Debezium's events, in the shapes that its manual gives.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::process::Stdio;

use fileset::{Feed, FollowOptions};
use fileset_tests::Sandbox;
use serde_json::{Value, json};

use crate::{Running, eventually, info, rows};

const FOLLOW: &str = "fileset follow ref.fs --changes debezium < events.jsonl";

fn with_fileset(rows: &str, flags: &str) -> Sandbox {
    let sandbox = fileset_tests::sandbox!();
    sandbox.write("ref.csv", rows).ok(&format!("fileset build ref.csv -o ref.fs {flags}"));
    sandbox
}

fn given<'a>(sandbox: &'a Sandbox, lines: &[impl ToString]) -> &'a Sandbox {
    sandbox.write("events.jsonl", lines.iter().map(|it| it.to_string() + "\n").collect::<String>())
}

fn put(row: Value) -> Value {
    json!({"op": "u", "before": null, "after": row})
}

fn delete(row: Value) -> Value {
    json!({"op": "d", "before": row, "after": null})
}

#[test]
fn every_operation_wrapping_and_notice_is_understood() {
    let sandbox = with_fileset("id,v\n8,gone\n", "--key id --type id:int");
    let source = json!({"db": "crm", "schema": "public", "table": "t", "lsn": 24023128});
    let lines = [
        format!("\u{feff}{}\r", json!({"op": "t", "source": source})),
        json!({"op": "r", "after": {"id": 1, "v": "a", "more": 0}}).to_string(),
        json!({"schema": null, "payload": {"op": "c", "after": {"ID": 2, "V": "b"}}}).to_string(),
        json!({"topic": "t", "key": "{\"id\":3}", "payload": put(json!({"id": 3, "v": "c"})).to_string()}).to_string(),
        json!({"op": "u", "before": {"id": 3, "v": "c"}, "after": {"id": 4, "v": null}}).to_string(),
        format!("{{\"id\":2}}\t{}", json!({"op": "d", "before": null})),
        "{\"id\":2}\t\n{\"id\":2}\tNULL\nNULL\n{\"id\":2}\tnull\nnull\n\n{\"schema\":null,\"payload\":null}".into(),
        json!({"ts_ms": 1}).to_string(),
        json!({"status": "BEGIN", "id": "571:53195829", "event_count": null}).to_string(),
        json!({"source": source, "ddl": "ALTER TABLE t", "tableChanges": []}).to_string(),
        json!({"op": "m", "message": {"prefix": "p", "content": "AA=="}}).to_string(),
    ];
    given(&sandbox, &lines).says(FOLLOW, 0, &["6 changes", "left out the column \"more\""]);
    assert_eq!(
        (rows(&sandbox), &info(&sandbox)["position"]),
        ("1,a 4,".into(), &json!("lsn=24023128"))
    );
    sandbox.ok(&format!("{FOLLOW}; fileset verify ref.fs"));
    assert_eq!(rows(&sandbox), "1,a 4,");
}

#[test]
fn a_schema_says_how_each_value_is_encoded_and_can_make_the_fileset() {
    let (time, connect) = ("io.debezium.time.", "org.apache.kafka.connect.data.");
    let typed = |literal: &str, name: String| json!({"type": literal, "name": name});
    let money =
        json!({"type": "bytes", "name": format!("{connect}Decimal"), "parameters": {"scale": "2"}});
    let columns = [
        (json!({"type": "int32"}), json!(1), json!(1)),
        (typed("int32", format!("{time}Date")), json!(-1), json!("1969-12-31")),
        (
            typed("int64", format!("{connect}Timestamp")),
            json!(1529507596945_i64),
            json!("2018-06-20T15:13:16.945"),
        ),
        (
            typed("int64", format!("{time}MicroTimestamp")),
            json!(1529507596945104_i64),
            json!("2018-06-20T15:13:16.945104"),
        ),
        (
            typed("int64", format!("{time}NanoTimestamp")),
            json!(1),
            json!("1970-01-01T00:00:00.000000001"),
        ),
        (
            typed("int64", format!("{time}MicroTimestamp")),
            json!(9223372036825200000_i64),
            json!("infinity"),
        ),
        (
            typed("string", format!("{time}ZonedTimestamp")),
            json!("2018-06-20T13:37:03Z"),
            json!("2018-06-20T13:37:03Z"),
        ),
        (typed("string", format!("{time}IsoDate")), json!("2019-07-09Z"), json!("2019-07-09")),
        (
            typed("int64", format!("{time}MicroTime")),
            json!(3723000004_i64),
            json!("01:02:03.000004"),
        ),
        (typed("int32", format!("{time}Time")), json!(3723004), json!("01:02:03.004")),
        (typed("int64", format!("{time}MicroTime")), json!(-360001000000_i64), json!("-100:00:01")),
        (
            typed("int64", format!("{time}Timestamp")),
            json!(9223372036825200_i64),
            json!("infinity"),
        ),
        (typed("int32", format!("{time}Date")), json!(-2147472692), json!("infinity")),
        (money.clone(), json!("z8c="), json!(-123.45)),
        (money, json!(1.25), json!(1.25)),
        (
            typed("struct", "io.debezium.data.VariableScaleDecimal".into()),
            json!({"scale": 3, "value": "AIA="}),
            json!("0.128"),
        ),
        (typed("bytes", "io.debezium.data.Bits".into()), json!("AQI="), json!(513)),
        (
            json!({"type": "array", "items": typed("int32", format!("{time}Date"))}),
            json!([1, null]),
            json!(["1970-01-02", null]),
        ),
    ];
    let (mut fields, mut after, mut expected) = (Vec::new(), json!({}), json!({}));
    for (at, (mut schema, encoded, meant)) in columns.into_iter().enumerate() {
        let name = format!("c{at}");
        (schema["field"], after[&name], expected[&name]) = (json!(name), encoded, meant);
        fields.push(schema);
    }
    let mut event = json!({"schema": {"type": "struct", "fields": [{"type": "struct", "field": "after", "fields": fields}]}, "payload": put(after)});
    let sandbox = fileset_tests::sandbox!();
    given(&sandbox, &[&event]).says(FOLLOW, 2, &["no fileset yet", "--key"]);
    let dumped = sandbox.ok(&format!("{FOLLOW} --key c0; fileset dump ref.fs --format jsonl"));
    assert_eq!(serde_json::from_str::<Value>(&dumped).unwrap(), expected);
    event["schema"]["fields"][0]["fields"][1]["name"] = json!("com.example.Fortnights");
    given(&sandbox, &[event]).says(FOLLOW, 2, &["line 1", "\"c1\"", "Fortnights", "not known"]);
}

#[test]
fn with_no_schema_an_encoding_is_known_or_told_and_never_guessed() {
    for (stored, types, value, flags, outcome) in [
        ("2024-01-01", "v:date", json!(19724), "", Ok("2024-01-02")),
        ("2024-01-01", "id:int", json!(19724), "", Ok("2024-01-02")),
        ("01/02/2024", "id:int --date-format %d/%m/%Y", json!(19724), "", Ok("2024-01-02")),
        ("2024-01-01", "v:date", json!(1704153600000_i64), "", Err("--encoded v:millis")),
        ("2024-01-01 10:00", "v:timestamp", json!(1704153600000_i64), "", Err("any unit of time")),
        ("2024-01-01 10:00", "id:int", json!(1704153600000_i64), "", Err("any unit of time")),
        (
            "2024-01-01 10:00",
            "v:timestamp",
            json!(1704153600000_i64),
            "--encoded v:millis",
            Ok("2024-01-02T00:00:00"),
        ),
        (
            "2024-01-01 10:00",
            "v:timestamp",
            json!("2024-01-02T03:04:05"),
            "",
            Ok("2024-01-02T03:04:05"),
        ),
        ("10:00", "v:time", json!(1000), "--encoded v:millis", Ok("00:00:01")),
        ("1.50", "v:decimal", json!("MDk="), "", Err("--encoded v:decimal(SCALE)")),
        ("1.50", "id:int", json!("MDk="), "", Err("base64")),
        ("1.50", "v:decimal", json!("1234"), "", Err("base64")),
        ("1.50", "v:decimal", json!("MDk="), "--encoded 'v:decimal(2)'", Ok("123.45")),
        ("1.50", "v:decimal", json!("1234"), "--encoded v:plain", Ok("1234.00")),
        ("1.50", "v:decimal", json!("12.25"), "", Ok("12.25")),
        ("1.50", "v:decimal", json!({"scale": 1, "value": "MDk="}), "", Ok("1234.50")),
        ("0", "v:int", json!(true), "", Ok("1")),
        ("8001", "id:int", json!("3011"), "", Ok("3011")),
        ("name", "id:int", json!("MDk="), "", Ok("MDk=")),
    ] {
        let sandbox =
            with_fileset(&format!("id,v\n1,{stored}\n"), &format!("--key id --type {types}"));
        given(&sandbox, &[put(json!({"id": 1, "v": value}))]);
        match outcome {
            Ok(meant) => assert_eq!(
                sandbox.ok(&format!("{FOLLOW} {flags}; fileset dump ref.fs")),
                format!("id,v\n1,{meant}\n")
            ),
            Err(words) => drop(sandbox.says(FOLLOW, 2, &["line 1", "column \"v\"", words])),
        }
    }
}

#[test]
fn a_new_fileset_takes_its_types_from_the_encodings_that_are_told() {
    let sandbox = fileset_tests::sandbox!();
    given(&sandbox, &[put(json!({"id": 1, "d": 19724, "m": "MDk=", "t": 1000}))]);
    let follow = format!("{FOLLOW} --key id --encoded 'd:days,m:decimal(2),t:millis'");
    sandbox.says(&follow, 0, &["no schema"]);
    assert_eq!(rows(&sandbox), "1,2024-01-02,123.45,1970-01-01T00:00:01");
}

#[test]
fn mongodbs_documents_are_read_from_their_strings() {
    let sandbox = with_fileset(
        "_id,n,at,city\n7,0,2024-01-01T00:00:00Z,x\n",
        "--key _id --type n:int,at:timestamp",
    );
    let document = json!({"_id": {"$oid": "596e275826f08b2730779e1f"}, "n": {"$numberLong": "1004"}, "at": {"$date": 86400000}});
    let deletion = json!({"op": "d", "before": null, "after": null});
    let lines = [
        put(json!(document.to_string())).to_string(),
        format!("{} {deletion}", json!({"id": "{\"$numberLong\": \"7\"}"})),
    ];
    given(&sandbox, &lines).ok(FOLLOW);
    assert_eq!(rows(&sandbox), "596e275826f08b2730779e1f,1004,1970-01-02T00:00:00Z,");
    given(&sandbox, &[deletion]).says(FOLLOW, 2, &["print each message's key"]);
    given(&sandbox, &[put(Value::Null)]).says(FOLLOW, 2, &["change_streams_update_full"]);
    let nested = json!({"_id": 1, "city": [{"n": {"$numberLong": "3"}}, {"$date": 1500}]});
    let dump = format!("{FOLLOW}; fileset dump ref.fs --format jsonl");
    let dumped = given(&sandbox, &[put(json!(nested.to_string()))]).ok(&dump);
    let city = json!(r#"[{"n":3},{"$date":"1970-01-01T00:00:01.5Z"}]"#);
    assert!(dumped.contains(&city.to_string()), "{dumped}");
    // An update has no document if that has been deleted since, or if none is ever looked up.
    let [update, deletion] = [json!({"op": "u", "updateDescription": {}}), json!({"op": "d"})]
        .map(|event| format!("{}\t{event}", json!({"id": "8"})));
    given(&sandbox, &[&update, &deletion]).ok(FOLLOW);
    given(&sandbox, &[update]).says(FOLLOW, 2, &["line 1", "change_streams_update_full"]);
}

#[test]
fn a_placeholder_keeps_the_stored_value() {
    let (sandbox, unavailable) =
        (with_fileset("id,n,long\n1,0,kept\n", "--key id"), "__debezium_unavailable_value");
    let moved =
        json!({"op": "u", "before": {"id": 1}, "after": {"id": 2, "n": 2, "long": unavailable}});
    given(&sandbox, &[put(json!({"id": 1, "n": 1, "long": unavailable})), moved]).ok(FOLLOW);
    assert_eq!(rows(&sandbox), "2,2,kept");
    sandbox.says(FOLLOW, 2, &["line 1", "REPLICA IDENTITY FULL"]);
    // A changed primary key is a deletion and an insert, from one place in the log.
    let moved = |from: i64, to: i64, lsn: i64| {
        let after = json!({"id": to, "n": 3, "long": unavailable});
        [
            json!({"op": "d", "before": {"id": from}, "source": {"lsn": 7}}),
            json!({"op": "c", "after": after, "source": {"lsn": lsn}}),
        ]
    };
    given(&sandbox, &moved(2, 3, 7)).ok(&format!("{FOLLOW}; {FOLLOW}"));
    assert_eq!(rows(&sandbox), "3,3,kept");
    given(&sandbox, &moved(3, 4, 8)).says(FOLLOW, 2, &["line 2", "leaves out a long value"]);
}

#[test]
fn what_postgresqls_connector_makes_up_for_an_old_row_is_not_believed() {
    let deletion = |row| json!({"op": "d", "before": row, "source": {"connector": "postgresql"}});
    let sandbox = with_fileset("id,ver\n0,5\n1,5\n", "--key id --on-duplicate max:ver");
    let rows_with_defaults = [json!({"id": 0, "ver": 0}), json!({"id": 1, "ver": 1})];
    given(&sandbox, &rows_with_defaults.map(deletion)).ok(FOLLOW);
    assert_eq!(rows(&sandbox), "");

    let sandbox = with_fileset("id,code,v\n1,0,a\n2,7,b\n", "--key code");
    let keyed = |id: i64, event: Value| format!("{}\t{event}", json!({"id": id}));
    let partial = deletion(json!({"id": 2, "code": 0, "v": ""}));
    let update = put(json!({"id": 2, "code": 8, "v": "b"}));
    for line in [partial.to_string(), keyed(2, partial), keyed(2, update)] {
        given(&sandbox, &[line]).says(FOLLOW, 2, &["lacks the fileset's key"]);
    }
    given(&sandbox, &[keyed(1, deletion(json!({"id": 1, "code": 0, "v": "a"})))]).ok(FOLLOW);
    assert_eq!(rows(&sandbox), "2,7,b");
}

#[test]
fn a_late_row_does_not_bring_a_deleted_key_back() {
    let sandbox = with_fileset("id,ver\n1,5\n2,5\n3,5\n", "--key id --on-duplicate max:ver");
    let row = |id: i64, version: i64| json!({"id": id, "ver": version});
    // PostgreSQL's connector writes 0 for an old value that it lacks.
    given(&sandbox, &[delete(row(1, 6)), delete(row(2, 0)), delete(row(3, 4))])
        .ok(&format!("{FOLLOW}; fileset compact ref.fs"));
    given(&sandbox, &[put(row(1, 5)), put(row(2, 4)), put(row(4, 2)), put(row(4, 1))]).ok(FOLLOW);
    assert_eq!(rows(&sandbox), "3,5 4,2");
}

#[test]
fn a_bad_line_is_named_and_the_events_before_it_are_kept() {
    let of = |table: &str, id: i64| {
        json!({"op": "c", "after": {"id": id, "v": "x"}, "source": {"db": "d", "table": table}})
            .to_string()
    };
    let deep = format!("{}null{}", "{\"payload\":".repeat(100_000), "}".repeat(100_000));
    for (line, status, words) in [
        ("{\"op\":\"c\",\"after\":{".into(), 2, "not JSON"),
        ("{\"id\":3,\"v\":\"flat\"}".into(), 2, "ExtractNewRecordState"),
        ("[1]".into(), 2, "not a change event"),
        (format!("{deep}\t{deep}"), 2, "too many times"),
        (json!({"op": "x"}).to_string(), 2, "\"x\" is not known"),
        (put(json!({"id": 3})).to_string(), 2, "lacks the column \"v\""),
        (put(json!({"id": "three", "v": ""})).to_string(), 1, "\"three\""),
        (delete(json!({"id": null})).to_string(), 2, "lacks the fileset's key"),
        (of("u", 3), 2, "--table"),
    ] {
        let sandbox = with_fileset("id,v\n1,a\n", "--key id --type id:int");
        given(&sandbox, &[of("t", 2), line, of("t", 4)]).says(FOLLOW, status, &["line 2", words]);
        assert_eq!(rows(&sandbox), "1,a 2,x");
    }
    let sandbox = with_fileset("id,v\n", "--key id");
    given(&sandbox, &[of("u", 1), of("t", 2)]).says(
        &format!("{FOLLOW} --table d.T"),
        0,
        &["passed over the events of \"d.u\""],
    );
    let generation = info(&sandbox)["generation"].clone();
    // A consumer that fails at once must not make the data look fresh.
    sandbox.write("events.jsonl", "").ok(FOLLOW);
    assert_eq!(info(&sandbox)["generation"], generation);
    assert_eq!(rows(&sandbox), "2,x");
    with_fileset("id,v\n", "--key id --on-duplicate all").write("events.jsonl", "").says(
        FOLLOW,
        2,
        &["may come twice"],
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs signals")]
fn an_open_pipe_is_published_as_it_comes_and_a_signal_ends_it_well() {
    let sandbox = with_fileset("id,v\n", "--key id");
    let mut command =
        sandbox.command("exec fileset follow ref.fs --changes debezium --heartbeat 20ms -q");
    let mut follower = Running(command.stdin(Stdio::piped()).spawn().unwrap());
    let mut input = follower.0.stdin.take().unwrap();
    write!(input, "{}\n{{\"op\":", put(json!({"id": 1, "v": "a"}))).unwrap();
    eventually("the row came", || rows(&sandbox) == "1,a");
    let generation = info(&sandbox)["generation"].clone();
    eventually("a quiet feed is current", || info(&sandbox)["generation"] != generation);
    assert!(follower.end("-TERM").success());
}

#[test]
fn a_follower_that_runs_on_merges_a_few_changes_into_a_large_base_and_removes_the_old_one() {
    let long = |id: usize| format!("{id:02000}");
    let base: String = (0..6000).map(|id| format!("{id},{}\n", long(id))).collect();
    let sandbox = with_fileset(&format!("id,v\n{base}"), "--key id --type id:int");
    let old = sandbox.list("ref.fs").into_iter().find(|it| it.ends_with(".partition")).unwrap();
    let mut command = sandbox.command("exec fileset follow ref.fs --changes debezium -q");
    let mut follower = Running(command.stdin(Stdio::piped()).spawn().unwrap());
    let (mut input, mut id) = (follower.0.stdin.take().unwrap(), 6000);
    let mut add = |v: String| {
        writeln!(input, "{}", put(json!({"id": id, "v": v}))).unwrap();
        id += 1;
    };
    (0..200).for_each(|id| add(format!("new {}", long(id))));
    eventually("the old base went", || {
        add("short".into());
        !sandbox.list("ref.fs").contains(&old)
    });
    drop(input);
    assert_eq!((follower.status(), &info(&sandbox)["rows"]), (Some(0), &json!(id)));
    sandbox.ok("fileset verify ref.fs");
}

/// Gives one piece at a time, with a pause that lets each be published.
struct Trickle(std::vec::IntoIter<String>, std::io::Cursor<String>);

impl Read for Trickle {
    fn read(&mut self, out: &mut [u8]) -> std::io::Result<usize> {
        if self.1.position() == self.1.get_ref().len() as u64 {
            std::thread::sleep(std::time::Duration::from_millis(15));
            self.1 = std::io::Cursor::new(self.0.next().unwrap_or_default());
        }
        self.1.read(out)
    }
}

#[test]
fn merges_beside_publishing_lose_nothing_and_leave_nothing() {
    for flags in ["--key k,at", "--key k --as-of at"] {
        let sandbox = with_fileset("k,at,v\n", &format!("{flags} --type k:int,at:int"));
        let (mut model, mut random) = (BTreeMap::new(), 16_u64);
        let mut event = |number: usize| {
            random = random
                .wrapping_mul(6_364_136_223_846_793_005)
                .wrapping_add(1_442_695_040_888_963_407);
            let (key, at, value) = (random >> 56, random >> 48 & 15, format!("v{number:01500}"));
            if random >> 40 & 3 == 0 {
                model.remove(&(key, at));
                return format!("{}\n", delete(json!({"k": key, "at": at})));
            }
            model.insert((key, at), format!("{key},{at},{value}"));
            format!("{}\n", put(json!({"k": key, "at": at, "v": value})))
        };
        let pieces: Vec<String> =
            (0..80).map(|piece| (0..50).map(|at| event(50 * piece + at)).collect()).collect();
        let options = FollowOptions { interval: Some("0s".parse().unwrap()), ..Default::default() };
        let feed = Feed::Debezium(Box::new(Trickle(pieces.into_iter(), Default::default())));
        let report = fileset::follow(sandbox.path("ref.fs"), feed, &options, |_| {}).unwrap();
        assert_eq!((report.changes, report.rows), (4000, model.len() as u64));
        let mut expected: Vec<_> = model.into_values().collect();
        expected.sort_unstable();
        assert!(rows(&sandbox) == expected.join(" "));
        sandbox.ok("fileset verify ref.fs");
        let (layers, files) =
            (info(&sandbox)["layers"].as_u64().unwrap(), sandbox.list("ref.fs").len());
        assert!(layers <= 4 && files < 40 && report.generations > 3, "{layers} {files} {report:?}");
    }
}
