//! Why keys miss.

use fileset_tests::{Sandbox, sandbox};
use serde_json::{Value, json};

fn with(reference: &str, key: &str, input: &str) -> Sandbox {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", reference).write("in.csv", input);
    sandbox.ok(&format!("fileset build ref.csv -o ref.fs --key {key}"));
    sandbox
}

fn explained(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.ok("fileset explain ref.fs in.csv --json")).unwrap()
}

#[test]
fn the_commonest_misses_show_their_invisible_characters_and_their_cures() {
    let input = "n,code\n1,ab\n2,ab\n3,ab\n4,007\n5,007\n6,7.0\n7,A\u{200b}B\n8,\n9,AB\n";
    let expected = r#"9 rows: 1 hit, 7 misses, 1 null key, 0 unreadable keys

The commonest missing keys:
          3  "ab"
          2  "007"
          1  "7.0"
          1  "A\u{200b}B"

Misses that would hit:
          3  differ in upper and lower case: build with --key id:text:nocase
          2  differ in leading zeros: build with --key id:int
          1  differ in a trailing ".0": build with --key id:int
"#;
    assert_eq!(
        with("id\nAB\n7\n", "id", input).ok("fileset explain ref.fs --on code=id < in.csv"),
        expected
    );
}

#[test]
fn each_flag_that_is_offered_turns_as_many_misses_into_hits_as_it_says() {
    for (stored, key, given, flag) in [
        ("a,\u{c9}", "site,id", "a,\u{e9}", "site:text,id:text:nocase"),
        ("a,008", "site,id", "a,8", "site:text,id:int"),
        ("a,1.50", "site,id", "a,1.5", "site:text,id:decimal"),
        ("a,2001:db8::1", "site,id", "a,2001:DB8:0::1", "site:text,id:ip"),
        ("a,x", "site:exact,id", " a,x", "site:text,id:text"),
        ("a,2024-01-31", "site,id", "a,2024-01-31 00:00:00", "site:text,id:date"),
    ] {
        let input = format!("site,id\n{given}\n{given}\nb,{}\n", stored.split_once(',').unwrap().1);
        let sandbox = with(&format!("site,id\n{stored}\n"), key, &input);
        sandbox.says("fileset probe ref.fs in.csv", 0, &["0 hits", "`fileset explain`"]);
        let remedy = &explained(&sandbox)["remedies"][0];
        assert_eq!(
            (&remedy["flag"], &remedy["rows"]),
            (&json!(format!("--key {flag}")), &json!(2))
        );
        let cured =
            sandbox.says(&format!("fileset probe ref.csv in.csv --key {flag}"), 0, &["2 hits"]);
        assert!(!cured.stderr.contains("explain"));
    }
}

#[test]
fn unreadable_keys_are_counted_and_do_not_stop_it() {
    let found = explained(&with("id\n1\n", "id:int", "id\n1\nN/A\nN/A\n2\n"));
    assert_eq!(["hits", "misses", "unreadable_keys"].map(|it| found[it].clone()), [1, 1, 2]);
    assert_eq!(
        found["first_unreadable"],
        "in.csv, line 3, column \"id\": \"N/A\" is not an integer"
    );
    assert_eq!(
        (&found["commonest"][0], &found["remedies"]),
        (&json!({"values": ["N/A"], "rows": 2}), &json!([]))
    );
}

#[test]
fn an_unknown_key_is_told_from_a_known_one_with_no_row_at_the_point() {
    let input = "id,t\na,2020-01-01\na,2024-06-01\nb,2024-06-01\na,\na,soon\n";
    let sandbox = with("id,day\na,2024-01-01\n", "id --as-of day:date", input);
    assert!(sandbox.ok("fileset explain ref.fs in.csv").contains("count keys alone"));
    for (flags, expected) in [
        ("", [1, 2, 1, 1, 1]),
        ("--tolerance 1month", [0, 3, 2, 1, 1]),
        ("--direction nearest", [2, 1, 0, 1, 1]),
    ] {
        let found = sandbox.ok(&format!("fileset explain ref.fs in.csv --at t --json {flags}"));
        let found: Value = serde_json::from_str(&found).unwrap();
        let counts = ["hits", "misses", "no_row_at_point", "null_keys", "unreadable_keys"];
        assert_eq!(counts.map(|it| found[it].clone()), expected, "{flags}");
        assert_eq!(found["commonest"], json!([{"values": ["b"], "rows": 1}]));
    }
}

#[test]
fn it_offers_the_date_of_a_timestamp() {
    for key in ["day:date", "day", "day:timestamp"] {
        let sandbox = with("day\n2024-03-04\n", key, "ts\n2024-03-04 17:30\n2024-03-05 09:00\n");
        let found = sandbox.ok("fileset explain ref.fs in.csv --on ts");
        let advice =
            "1  differ in a time of day: probe with --let 'key_date=date(ts)' --on key_date=day";
        assert!(found.contains(advice), "{key}: {found}");
        let flags = advice.split_once("probe with").unwrap().1;
        sandbox.says(&format!("fileset probe ref.fs in.csv {flags}"), 0, &["1 hit"]);
        assert!(sandbox.ok(&format!("fileset explain ref.fs in.csv {flags}")).contains("1 hit"));
    }
}

#[test]
fn it_offers_the_type_ip_for_addresses_that_are_ordered_as_text() {
    let sandbox = with("k,a\nx,10.0.0.9\n", "k --as-of a:text", "k,a\nx,10.0.0.10\n");
    assert!(sandbox.ok("fileset explain ref.fs in.csv").contains("build with the type ip"));
}

#[test]
fn it_follows_prefixes_and_leaves_networks_alone() {
    let found = explained(&with("id\n44\n", "id:prefix", "id\n4420\n4\n"));
    assert_eq!(["hits", "misses"].map(|it| found[it].clone()), [1, 1]);
    with("id\n10.0.0.0/8\n", "id:cidr", "id\n::1\n").says(
        "fileset explain ref.fs in.csv",
        2,
        &["equality keys"],
    );
}
