//! `--on-malformed reject`.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::{Live, stats, with_reference};

const REJECTING: &str = "r.fs --on-malformed reject --rejects r.jsonl";

/// Each reject's `_row`, `_reason` and `_text`.
fn rejects(text: &str) -> Vec<Value> {
    let of = |it: Value| json!([it["_row"], it["_reason"], it["_text"]]);
    text.lines().map(|line| of(serde_json::from_str(line).unwrap())).collect()
}

const BAD_CSV: &[&[u8]] = &[b"1", b"1,x,y", b"1,\"open", b"1,caf\xe9", b"\"1,\\\"x", b"1,5\\\" x"];
const BAD_JSON: &[&[u8]] = &[
    b"{\"id\":\"1\",\"n\":",
    b"{",
    b"null",
    b"[INFO] starting",
    b"d\":\"1\"}",
    b"{\"id\":\"1\"} and more",
    b"{\"id\":\"1\",\"n\":\"open",
    b"{\"id\":\"1\",\"id\":\"1\"}",
    b"{\"id\":\"\\ud800\"}",
    b"{\"id\":\"caf\xe9\"}",
];

fn spelled(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace('\u{FFFD}', "\\xE9")
}

proptest! {
    #![proptest_config(Config { cases: 8, rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..Config::default() })]

    /// Runs of good rows carry the input over many chunks.
    #[test]
    fn every_record_leaves_once_and_in_order(
        runs in prop::collection::vec((prop_oneof![0..3usize, 0..3000usize], any::<prop::sample::Index>()), 1..40),
        is_json: bool,
    ) {
        let sandbox = with_reference();
        let mut input = if is_json { Vec::new() } else { b"id,n\n".to_vec() };
        let (mut rows, mut expected, mut number) = (Vec::new(), Vec::new(), 0);
        for (good, bad) in runs {
            for _ in 0..good {
                number += 1;
                let id = if number % 5 == 0 { "9" } else { "1" };
                let n = format!("{number:>30}{}", ["", ", and\nmore"][usize::from(number % 7 == 0)]);
                let quoted = if number % 7 == 0 { format!("\"{n}\"") } else { n.clone() };
                let line = if is_json { json!({"id": id, "n": n}).to_string() } else { format!("{id},{quoted}") };
                input.extend(line.bytes().chain(*b"\n"));
                match id {
                    "1" => rows.push(json!({"id": id, "n": n, "v": "a"})),
                    _ => expected.push(json!([number, "miss", null])),
                }
            }
            number += 1;
            let bad = bad.get(if is_json { BAD_JSON } else { BAD_CSV });
            input.extend([bad, &b"\n"[..]].concat());
            expected.push(json!([number, "malformed", spelled(bad)]));
        }
        let name = if is_json { "in.jsonl" } else { "in.csv" };
        for source in [name.to_owned(), format!("< <(cat {name})")] {
            let script = format!("fileset probe {REJECTING} {source} --format jsonl --stats stats.json");
            let output = sandbox.write(name, &input).ok(&script);
            let output: Vec<Value> = output.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
            prop_assert!(output == rows, "{} rows, not {}", output.len(), rows.len());
            prop_assert_eq!(&rejects(&sandbox.read("r.jsonl")), &expected);
            let stats = stats(&sandbox);
            prop_assert_eq!([&stats["rows_in"], &stats["rows_rejected"]], [number, expected.len()]);
        }
    }
}

#[test]
fn a_bad_first_line_of_json_stalls_nothing() {
    let sandbox = with_reference();
    for bad in BAD_JSON {
        let input = [bad, &b"\n{\"id\":\"1\"}\n"[..]].concat();
        let mut live = Live::start(&sandbox, REJECTING);
        live.send(&input).sees("out", "{\"id\":\"1\",\"v\":\"a\"}\n");
        assert_eq!(live.close(), 0);
        assert_eq!(rejects(&sandbox.read("r.jsonl")), [json!([1, "malformed", spelled(bad)])]);

        let mut live = Live::start(&sandbox, "r.fs --input-format jsonl");
        assert_eq!(live.send(&input).status(), 2);
        assert!(live.text("err").contains("line 1"), "{}", live.text("err"));
    }
}

#[test]
fn with_no_header_the_first_row_may_be_the_malformed_one() {
    let sandbox = with_reference();
    for bad in ["bad", "1;a;b", "1,a"] {
        let mut live = Live::start(&sandbox, &format!("{REJECTING} --no-header --on column1=id"));
        live.send(format!("{bad}\n")).send("1;x\n1;y\n");
        assert_eq!(live.sees("out", "column1;column2;v\n1;x;a\n1;y;a\n").close(), 0);
        assert_eq!(rejects(&live.text("r.jsonl")), [json!([1, "malformed", bad])]);
    }
}

#[test]
fn an_open_quote_stalls_nothing() {
    let inputs = [("id,n\n1,\"open\n1,x\n", "1,\"open"), ("\"open\nid,n\n1,x\n", "\"open")];
    let sandboxes = [(); 4].map(|()| with_reference());
    let flags = [REJECTING, REJECTING, "r.fs", "r.fs"];
    let mut lives: Vec<_> =
        sandboxes.iter().zip(flags).map(|(it, flags)| Live::start(it, flags)).collect();
    lives.iter_mut().zip(inputs.iter().cycle()).for_each(|(live, (input, _))| _ = live.send(input));
    for (live, (_, bad)) in lives.iter_mut().zip(inputs) {
        assert_eq!(live.sees("out", "1,x,a\n").close(), 0);
        assert_eq!(rejects(&live.text("r.jsonl")), [json!([1, "malformed", bad])]);
    }
    for live in &mut lives[2..] {
        assert_eq!(live.sees("err", "never closed").status(), 2);
    }
}

#[test]
fn printed_records_go_on_at_the_next_one_and_an_array_cannot() {
    let sandbox = with_reference();
    let mut live = Live::start(&sandbox, REJECTING);
    live.send("{\n  \"id\": 1\n}\n{\n  \"id\": [1,\n{\n  \"id\": \"1\"\n}\n");
    assert_eq!(live.sees("out", "{\"id\":1,\"v\":\"a\"}\n{\"id\":\"1\",\"v\":\"a\"}\n").close(), 0);
    assert_eq!(rejects(&live.text("r.jsonl")), [json!([2, "malformed", "{\n  \"id\": [1,"])]);
    sandbox.write("in.json", "[{\"id\":1},{\"id\":},{\"id\":1}]");
    sandbox.says(&format!("fileset probe {REJECTING} in.json"), 2, &["invalid JSON"]);
    for text in ["[{\"id\":1}]", "[\n{\"id\":1}\n]\n", "[]\n{\"id\":1}\n"] {
        let script = format!("fileset probe {REJECTING} in.jsonl --format csv");
        assert_eq!(sandbox.write("in.jsonl", text).ok(&script), "id,v\n1,a\n");
    }
}

#[test]
fn a_line_that_is_too_long_is_passed_over() {
    let sandbox = with_reference();
    let long = "x".repeat(12 << 20);
    for (first, last) in [("id\n1", "9"), ("{\"id\":1}", "{\"id\":9}")] {
        sandbox.write("in", format!("{first}\n{long}\n{last}\n"));
        sandbox.says(&format!("fileset probe {REJECTING} in --memory 64MiB"), 0, &["longer than"]);
        let start = format!("{}…", &long[..64 << 10]);
        assert!(
            rejects(&sandbox.read("r.jsonl"))
                == [json!([2, "malformed", start]), json!([3, "miss", null])]
        );
    }
}

#[test]
fn misses_may_stay_while_malformed_records_go() {
    let sandbox = with_reference();
    sandbox.write("in.csv", "id,n\n9,x\n1\n");
    let top = "on_malformed = 'reject'\nrejects = 'r.csv'\n";
    sandbox.write("job.toml", format!("{top}[[lookup]]\nreference = 'r.fs'\non_miss = 'keep'\n"));
    for flags in ["--job job.toml", "r.fs --on-miss keep --on-malformed reject --rejects r.csv"] {
        let outcome = sandbox.says(
            &format!("fileset probe {flags} in.csv"),
            0,
            &["1 of them malformed", "line 3"],
        );
        assert_eq!(outcome.stdout, "id,n,v\n9,x,\n");
        assert_eq!(
            sandbox.ok("cat r.csv; rm r.csv"),
            "id,n,_row,_lookup,_reason,_text\n,,2,,malformed,1\n"
        );
    }
    sandbox.says("fileset probe r.fs in.csv --on-malformed reject", 2, &["needs --rejects"]);
}
