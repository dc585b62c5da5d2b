//! Miss actions, rejects, defaults, conditions and counts.

use fileset_tests::{Sandbox, sandbox};
use serde_json::{Value, json};

const PROBE: &str = "fileset probe customers.fs orders.csv --on customer=id";

/// Orders that hit, miss, have no key, hit a null, and can equal no key.
fn shop() -> Sandbox {
    let sandbox = sandbox!();
    sandbox.write("customers.csv", "id,name,limit\n1,Acme,10\n2,Globex,\n");
    sandbox
        .write("orders.csv", "order,customer,kind\na,1,web\nb,9,web\nc,,shop\nd,02,shop\ne,1.5,\n");
    sandbox.ok("fileset build customers.csv -o customers.fs --key id:int --type limit:int");
    sandbox
}

/// The columns that a probe adds, with a space between rows.
#[track_caller]
fn added(sandbox: &Sandbox, flags: &str) -> String {
    sandbox.ok(&format!("{PROBE} {flags} | cut -d, -f4- | paste -sd' '")).trim_end().into()
}

#[test]
fn a_miss_is_kept_dropped_or_fatal() {
    let sandbox = shop();
    let kept = "order,customer,kind,name,limit\na,1,web,Acme,10\nb,9,web,,\nc,,shop,,\nd,02,shop,Globex,\ne,1.5,,,\n";
    let words = ["5 rows in, 5 rows out", "customers: 2 hits, 2 misses, 1 null key"];
    assert_eq!(sandbox.says(PROBE, 0, &words).stdout, kept);
    let dropped =
        sandbox.says(&format!("{PROBE} --on-miss drop"), 0, &["2 rows out, 3 rows dropped"]);
    assert_eq!(
        dropped.stdout,
        "order,customer,kind,name,limit\na,1,web,Acme,10\nd,02,shop,Globex,\n"
    );
    sandbox.write("out.csv", "earlier");
    let words = ["orders.csv, line 3", "customer = \"9\"", "--on-miss is fail"];
    sandbox.says(&format!("{PROBE} --on-miss fail -o out.csv"), 1, &words);
    assert_eq!(sandbox.read("out.csv"), "earlier");
    sandbox.says(&format!("{PROBE} --on-miss fail --when order=c"), 1, &["line 4"]);
}

#[test]
fn rejects_hold_the_input_row_its_number_and_the_reason() {
    let sandbox = shop();
    sandbox.ok("echo '\"f,g\",x,web' >> orders.csv");
    for action in ["keep", "drop"] {
        let words = ["line 7, column \"customer\": \"x\" is not an integer", "--rejects"];
        sandbox.says(&format!("{PROBE} --on-miss {action}"), 1, &words);
    }
    assert_eq!(added(&sandbox, "--rejects r.csv"), "name,limit Acme,10 Globex,");
    let expected = r#"order,customer,kind,_row,_lookup,_reason
b,9,web,2,customers,miss
c,,shop,3,customers,null key
e,1.5,,5,customers,miss
"f,g",x,web,6,customers,"unreadable key: column ""customer"": ""x"" is not an integer"
"#;
    assert_eq!(sandbox.read("r.csv"), expected);
    added(&sandbox, "--rejects r.jsonl --name buyer --when order=b");
    let expected =
        r#"{"order":"b","customer":"9","kind":"web","_row":2,"_lookup":"buyer","_reason":"miss"}"#;
    assert_eq!(sandbox.read("r.jsonl").trim_end(), expected);
    added(&sandbox, "--rejects r.csv --when order=a");
    assert_eq!(sandbox.read("r.csv"), "order,customer,kind,_row,_lookup,_reason\n");
}

#[test]
fn row_numbers_count_records_through_all_the_input_files() {
    let sandbox = shop();
    sandbox.write("a.csv", "id,note\n1,\"two\nlines\"\n\n7,x\n").write("b.csv", "id,note\n8,y\n");
    sandbox.ok("fileset probe customers.fs a.csv b.csv --rejects r.csv");
    let expected = "id,note,_row,_lookup,_reason\n7,x,2,customers,miss\n8,y,3,customers,miss\n";
    assert_eq!(sandbox.read("r.csv"), expected);
}

#[test]
fn a_default_fills_misses_and_neither_stored_nulls_nor_skipped_rows() {
    let sandbox = shop();
    let flags = "--select name:who,limit --default 'who=No one' --default limit=007";
    assert_eq!(added(&sandbox, flags), "who,limit Acme,10 No one,7 No one,7 Globex, No one,7");
    let flags = "--select name --default name=? --when kind=web --source-column by";
    assert_eq!(added(&sandbox, flags), "name,by Acme,fileset ?,miss ,skipped ,skipped ,skipped");
}

#[test]
fn a_row_that_fails_a_condition_passes_through_under_any_miss_action() {
    let sandbox = shop();
    for (tests, expected) in [
        ("--when kind=shop", "skipped skipped miss fileset skipped"),
        ("--when kind!=shop", "fileset miss skipped skipped miss"),
        ("--when kind=", "skipped skipped skipped skipped miss"),
        ("--when kind!= --when 'order != a'", "skipped miss miss fileset skipped"),
        ("--when order=a --on-miss fail", "fileset skipped skipped skipped skipped"),
        ("--when kind=web --on-miss drop", "fileset skipped skipped skipped"),
    ] {
        let found =
            sandbox.ok(&format!("{PROBE} {tests} --source-column by | cut -d, -f6 | xargs"));
        assert_eq!(found, format!("by {expected}\n"), "{tests}");
    }
}

#[test]
fn the_miss_rate_counts_null_keys_and_not_skipped_rows() {
    let sandbox = shop();
    let probe = format!("{PROBE} -o out.csv --rejects r.csv --stats s.json --max-miss-rate");
    sandbox.says(
        &format!("{probe} 59.9"),
        1,
        &["3 of 5 rows missed", "60%", "--max-miss-rate 59.9%"],
    );
    sandbox.says(&format!("{probe} 49 --when kind=web"), 1, &["1 of 2 rows missed"]);
    assert!(!sandbox.path("out.csv").exists());
    sandbox.ok(&format!("{probe} 60%; {probe} 0 --when kind=none"));
}

#[test]
fn stats_account_for_every_row() {
    let sandbox = shop();
    sandbox.ok("printf 'f,x,web\\ng,1,test\\n' >> orders.csv");
    sandbox
        .ok(&format!("{PROBE} --when kind!=test --rejects r.csv --stats s.json --paging resident"));
    let stats: Value = serde_json::from_str(&sandbox.read("s.json")).unwrap();
    let expected = json!({
        "rows_in": 7, "rows_out": 3, "rows_rejected": 4, "rows_dropped": 0, "rows_malformed": 0,
        "generation": 1, "duration_seconds": stats["duration_seconds"].as_f64().unwrap(), "notes": [],
        "lookups": [{
            "name": "customers", "hits": 2, "database_hits": 0, "misses": 2, "null_keys": 1,
            "unreadable_keys": 1, "skipped": 1, "minted": 0, "queries": 0, "keys_queried": 0,
            "paging": "resident", "generation": 1,
        }],
    });
    assert_eq!(stats, expected);
}

#[test]
fn flags_that_cannot_work_are_refused_before_any_output() {
    let sandbox = shop();
    for (flags, word) in [
        ("--on-miss reject", "needs --rejects"),
        ("--on-miss drop --rejects r.csv", "only with --on-miss reject"),
        ("--rejects r.csv -o ./r.csv", "name another file"),
        ("--default limit=many", "\"many\" is not an integer"),
        ("--default limit", "COL=VALUE"),
        ("--select name --default limit=1", "among those selected"),
        ("--when kind", "COL=VALUE or COL!=VALUE"),
        ("--when kind==web", "COL=VALUE or COL!=VALUE"),
        ("--when sort=web", "no column is named \"sort\""),
        ("--max-miss-rate 101", "from 0 to 100"),
        ("--at order", "--range or --as-of"),
        ("--tolerance 1d", "--as-of"),
    ] {
        assert_eq!(sandbox.says(&format!("{PROBE} {flags}"), 2, &[word]).stdout, "");
    }
}

#[test]
fn a_mistyped_option_names_its_own_form() {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "id,name,tier\n1,Acme,gold\n");
    sandbox.write("in.csv", "id,kind\n2,web\n");
    let probe = |flags, status, words| {
        sandbox.says(&format!("fileset probe ref.csv in.csv --on id {flags}"), status, &[words])
    };
    probe("--default name=x,tier=y", 2, "repeat it");
    probe("--when 'id>=1'", 2, "COL=VALUE or COL!=VALUE");
    probe("--when kind=web,shop", 0, "skipped every row");
    probe("--key id:integer", 2, "the types are");
    sandbox.ok("fileset build ref.csv -o ref.fs --key id");
    sandbox.says("fileset probe ref.fs in.csv --select name=buyer", 2, &["COL:NEW_NAME"]);
    let output = probe("--default 'name=Smith, x=y'", 0, "1 miss").stdout;
    assert_eq!(output, "id,kind,name,tier\n2,web,\"Smith, x=y\",\n");
}
