//! Keys that lie inside the input's columns, or that are computed from them.

use fileset_tests::{Sandbox, sandbox};

fn with_users() -> Sandbox {
    let sandbox = sandbox!();
    sandbox.write("users.csv", "id,name\n1,Ann\n2,Bo\n");
    sandbox.ok("fileset build users.csv -o r.fs --key id:int");
    sandbox
}

#[test]
fn a_nested_key_is_found_alike_for_every_output() {
    let sandbox = with_users();
    let records = [
        (r#"{"a":{"x":{"id":2},"b":{"list":[{"id":2}],"id":1}}}"#, "Ann"),
        (r#"{"a" : { "b" : { "id" : "\u0032" } } }"#, "Bo"),
        (r#"{"a":{"B":{"\u0049d":1}},"c":{"b":{"id":2}}}"#, "Ann"),
        (r#"{"a":{"b":{"id":1},"b.id":2}}"#, "Bo"),
        (r#"{"a":{"b":[{"id":1}]}}"#, ""),
        (r#"{"a":{"b":null},"id":1}"#, ""),
        (r#"{"a":"nobody"}"#, ""),
        (r#"{"c":{"b":{"id":1}}}"#, ""),
    ];
    sandbox.write("in.jsonl", records.map(|(record, _)| record).join("\n"));
    let probe = "fileset probe r.fs --on a.b.id";
    for script in [
        format!("{probe} in.jsonl --format csv"),
        format!("cat in.jsonl | {probe} --format csv"),
        format!(
            "{probe} in.jsonl -o o.jsonl; fileset probe r.fs o.jsonl --on-hit drop --when name=- --format csv"
        ),
    ] {
        let output = sandbox.ok(&script);
        let header: Vec<_> = output.lines().next().unwrap().split(',').collect();
        assert_eq!(header.len(), 4, "{header:?}");
        let has = |line: &str| ["Ann", "Bo"].into_iter().find(|it| line.contains(it)).unwrap_or("");
        assert_eq!(
            output.lines().skip(1).map(has).collect::<Vec<_>>(),
            records.map(|it| it.1),
            "{script}"
        );
    }
}

#[test]
fn a_column_with_the_very_name_wins() {
    let sandbox = with_users();
    sandbox.write("in.jsonl", r#"{"user":{"id":1},"user.id":2}"#);
    for format in ["jsonl", "csv"] {
        assert!(
            sandbox
                .ok(&format!("fileset probe r.fs in.jsonl --on user.id --format {format}"))
                .contains("Bo")
        );
    }
}

/// The name that each record finds, which must not depend on the output, the rejects or a pipe.
#[track_caller]
fn assert_found(flags: &str, records: &[(&str, &str)]) {
    let sandbox = with_users();
    sandbox.write("in.jsonl", records.iter().map(|(it, _)| format!("{it}\n")).collect::<String>());
    let expected: Vec<_> = records.iter().map(|(_, name)| *name).collect();
    let outputs = ["-o o.jsonl", "-o o.csv", "-o o.parquet"].into_iter();
    let beside = "--on-malformed reject --on-miss keep --rejects";
    let outputs = outputs.flat_map(|it| [it.to_owned(), format!("{beside} r.arrow {it}")]);
    for (output, input) in
        outputs.flat_map(|it| [(it.clone(), "in.jsonl"), (it, "< <(cat in.jsonl)")])
    {
        let written = output.rsplit(' ').next().unwrap();
        let script = format!(
            "fileset probe r.fs {flags} {output} {input}
            fileset probe r.fs {written} --let id=0 --on-hit drop --format jsonl"
        );
        let name = |line: &str| {
            let row: serde_json::Value = serde_json::from_str(line).unwrap();
            row["name"].as_str().unwrap_or("").to_owned()
        };
        assert_eq!(sandbox.ok(&script).lines().map(name).collect::<Vec<_>>(), expected, "{script}");
    }
}

#[test]
fn a_name_means_the_same_field_whatever_becomes_of_its_record() {
    assert_found("--on u.id", &[(r#"{"u":"{\"id\":1}"}"#, "Ann"), (r#"{"u":"{\"id\":1} x"}"#, "")]);
    assert_found(
        "--on u.id --null NA",
        &[
            (r#"{"u":{"id":1}}"#, "Ann"),
            (r#"{"u.id":2}"#, "Bo"),
            (r#"{"u":{"id":1},"u.id":2}"#, "Bo"),
            (r#"{"u.id":null,"u":{"id":1}}"#, "Ann"),
            (r#"{"u.id":"NA","u":{"id":2}}"#, "Bo"),
            (r#"{"u":{"id":"NA"}}"#, ""),
            (r#"{"U":{"id":2}}"#, "Bo"),
        ],
    );
    assert_found(
        "--on a.b.id",
        &[
            (r#"{"a":{"b":{"id":1}},"a.b":{"id":2}}"#, "Bo"),
            (r#"{"a":{"b":{"id":1}},"a.b":{}}"#, "Ann"),
            (r#"{"a":{"b":"{\"id\":2}"}}"#, "Bo"),
        ],
    );
    assert_found("--on id", &[(r#"{"id":1}"#, "Ann"), (r#"{"ID":2}"#, "Bo")]);
}

#[test]
fn a_nested_key_of_a_build_fills_the_column_of_its_name() {
    let sandbox = sandbox!();
    sandbox.write("in.jsonl", "{\"u.id\":1,\"v\":\"a\"}\n{\"u\":{\"id\":\"x\"},\"v\":\"b\"}\n");
    for select in ["", "--select v"] {
        sandbox.ok(&format!("fileset build in.jsonl -o r.fs --key u.id {select}"));
        let found = sandbox.ok("printf 'k\\n1\\nx\\n' | fileset probe r.fs --on k --select v");
        assert_eq!(found, "k,v\n1,a\nx,b\n");
        sandbox.ok("fileset diff r.fs in.jsonl");
    }
}

#[test]
fn a_repeated_field_on_the_way_to_a_key_makes_its_record_malformed() {
    let sandbox = with_users();
    for repeated in [r#"{"u":{"id":1,"id":2}}"#, r#"{"u":{"id":1},"u":{"id":2}}"#] {
        sandbox.write("in.jsonl", format!("{{\"u\":{{\"id\":1,\"x\":1,\"x\":2}}}}\n{repeated}\n"));
        for output in ["o.jsonl", "o.csv", "o.parquet"] {
            let probe = format!("fileset probe r.fs in.jsonl --on u.id -o {output}");
            sandbox.says(&probe, 2, &["line 2", "comes twice"]);
            sandbox.ok(&format!("{probe} --on-malformed reject --rejects r.jsonl"));
            assert_eq!(sandbox.ok("grep -c '\"_row\":2,.*malformed' r.jsonl"), "1\n");
        }
        sandbox.says("fileset build in.jsonl -o b.fs --key u.id", 2, &["line 2", "comes twice"]);
    }
}

#[test]
fn a_bad_path_or_expression_is_named_before_any_output() {
    let sandbox = with_users();
    sandbox
        .write("in.jsonl", "{\"user\":{\"id\":1}}\n{\"user\":null}\n")
        .write("in.csv", "user,id\nx,1\n");
    for (flags, word) in [
        ("in.jsonl --on user.idd", "\"user.idd\""),
        ("in.jsonl --on user.idd -o out.parquet", "\"user.idd\""),
        ("in.jsonl --on usr.id", "\"usr.id\""),
        ("in.csv --on user.id", "there is no \"user.id\""),
        ("in.csv --let 'unused=upper(nowhere)'", "--let unused: no column is named \"nowhere\""),
        ("in.csv --let 'id=now()'", "the input's column \"id\""),
    ] {
        assert_eq!(sandbox.says(&format!("fileset probe r.fs {flags}"), 2, &[word]).stdout, "");
    }
    sandbox.ok("echo '{\"user\":null}' | fileset probe r.fs --on user.id");
}

#[test]
fn a_field_inside_a_reference_can_be_selected_and_can_key_the_next_lookup() {
    let sandbox = with_users();
    sandbox.write("orders.jsonl", r#"{"order":"o1","buyer":{"id":2,"city":"Köln"}}"#);
    let job = "[[lookup]]\nreference = 'o.fs'\nselect = 'buyer.city:city,buyer'\n\
               [[lookup]]\nreference = 'r.fs'\non = 'buyer.id'";
    sandbox.write("job.toml", job).ok("fileset build orders.jsonl -o o.fs --key order");
    assert_eq!(
        sandbox.ok("echo '{\"order\":\"o1\"}' | fileset probe --job job.toml"),
        "{\"order\":\"o1\",\"city\":\"Köln\",\"buyer\":{\"id\":2,\"city\":\"Köln\"},\"name\":\"Bo\"}\n"
    );
}

#[test]
fn a_value_that_cannot_be_computed_is_an_unreadable_key_where_it_is_needed() {
    let sandbox = with_users();
    let padding = "1,1,y\n".repeat(600);
    sandbox.write("in.csv", format!("a,b,go\n{padding}1,bad,y\n,bad,y\n,bad,n\n,2,y\n,,y\n"));
    let probe = "fileset probe r.fs in.csv --let 'n=cast(b as int)' --let 'id=coalesce(a, n)' \
                 --let 'GO=upper(go)' --when go=Y";
    sandbox.says(&format!("{probe} -o out.csv"), 1, &["line 603", "column \"id\": \"bad\""]);
    let output =
        sandbox.says(&format!("{probe} --rejects r.csv | tail -3"), 0, &["1 unreadable key"]);
    assert_eq!(output.stdout, "1,bad,y,Ann\n,bad,n,\n,2,y,Bo\n");
    let rejects = sandbox.ok("cut -d, -f4,6 r.csv | cut -c1-19");
    assert_eq!(rejects, "_row,_reason\n602,\"unreadable key\n605,null key\n");
}

#[test]
fn now_finds_the_version_that_is_current() {
    let sandbox = sandbox!();
    sandbox.write("r.csv", "k,lo,hi,v\na,,2020-01-01,old\na,2020-01-01,9000-01-01,new\n");
    let probe =
        "fileset probe r.csv --key k --range lo:date,hi --let 'today=date(now())' --at today";
    assert_eq!(sandbox.ok(&format!("printf 'k\\na\\n' | {probe} --select v")), "k,v\na,new\n");
}
