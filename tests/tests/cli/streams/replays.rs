//! A rejects file goes through its job again.

use super::with_reference;

const LEARN: &str = "printf 'id,v\\n9,z\\n' | fileset update r.fs";

#[test]
fn rejects_give_what_their_rows_would_have_alone_or_beside_new_input() {
    let cases: [(&str, &[u8], &[u8]); 6] = [
        (
            "--encoding windows-1252 --delimiter ';'",
            b"id;who\n9;M\xfcller, A\n",
            b"id;who\n1;B\xf6\n",
        ),
        ("--escape '\\'", b"id,who\n9,\"a\\\\\\\\ \\\"b\\\"\"\n", b"id,who\n1,c\\\\\n"),
        (
            "--quote none --comment '#' --input-format tsv",
            b"who\tid\n\"#\"\t9\n",
            b"who\tid\n#\n'\t1\n",
        ),
        ("--no-header --on column1=id --null NA", b"9,NA\n", b"1,x\n"),
        ("--encoding utf-16le", b"i\0d\0\n\x009\0\n\0", b"i\0d\0\n\x001\0\n\0"),
        (
            "--encoding latin1",
            b"{\"id\":\"9\",\"who\":\"\xfc\"}\n",
            b"{\"id\":\"1\",\"who\":\"\xf6\"}\n",
        ),
    ];
    for (flags, old, new) in cases {
        let sandbox = with_reference();
        sandbox.write("old", old).write("new", new);
        let probe =
            |rest: &str| sandbox.ok(&format!("fileset probe r.fs {flags} --format jsonl {rest}"));
        let names = ["r.csv", "r.tsv.gz", "r.jsonl", "r.json", "r.parquet", "r.arrows", "r"];
        names.iter().for_each(|name| assert_eq!(probe(&format!("old --rejects {name}")), ""));
        sandbox.ok(LEARN);
        let (alone, beside) = (probe("old"), probe("new old"));
        assert!(alone.contains("\"z\""));
        for name in names {
            assert_eq!(probe(name), alone, "{flags}: {name}");
            assert_eq!(probe(&format!("< <(cat {name})")), alone, "{flags}: {name}");
            assert_eq!(probe(&format!("new {name}")), beside, "{flags}: {name}");
        }
    }
}

#[test]
fn typed_rows_keep_their_types_beside_rejects_of_any_format() {
    let sandbox = with_reference();
    sandbox.write("in.jsonl", "{\"id\":1,\"n\":1.5}\n{\"id\":9,\"n\":2.5}\n");
    sandbox.ok("fileset build in.jsonl -o in.fs --key id; fileset dump in.fs -o in.parquet");
    let names = ["r.csv", "r.jsonl", "r.parquet"];
    names.iter().for_each(|it| {
        _ = sandbox.ok(&format!("fileset probe r.fs in.parquet -o x.csv --rejects {it}"))
    });
    sandbox.ok(LEARN);
    for name in names {
        let rows = sandbox.ok(&format!("fileset probe r.fs in.parquet {name} --format jsonl"));
        assert_eq!(rows.lines().nth(2), Some("{\"id\":9,\"n\":2.5,\"v\":\"z\"}"), "{name}");
    }
}

#[test]
fn the_very_same_job_replaces_its_rejects_with_those_that_remain() {
    let sandbox = with_reference();
    let job = "rejects = 'r.csv'\non_malformed = 'reject'\n[[lookup]]\nreference = 'r.fs'\n";
    sandbox.write("job.toml", job).write("in.csv", "id,_row\n9,own\n\"bad\"\n8,own\n");
    sandbox.ok(&format!("fileset probe --job job.toml in.csv; {LEARN}"));
    let first = sandbox.read("r.csv");
    sandbox.write("strict.toml", format!("{job}max_miss_rate = 0\n"));
    sandbox.says("fileset probe --job strict.toml r.csv -o out.csv", 1, &["--max-miss-rate"]);
    assert_eq!(sandbox.read("r.csv"), first);

    assert_eq!(sandbox.ok("fileset probe --job job.toml r.csv"), "id,_row,v\n9,own,z\n");
    let header = "id,_row,_row_right,_lookup,_reason,_text";
    assert_eq!(
        sandbox.read("r.csv"),
        format!("{header}\n,,2,,malformed,\"\"\"bad\"\"\"\n8,own,3,r,miss,\n")
    );
    sandbox.says("fileset probe r.fs r.csv", 2, &["line 2", "malformed when it was first read"]);
    sandbox.says("fileset probe r.fs in.csv --rejects in.csv", 2, &["already read"]);
}

#[test]
fn a_malformed_record_stays_one_in_every_format() {
    let sandbox = with_reference();
    sandbox.write("in.jsonl", "{\"id\":\"9\"}\n{\"id\n");
    let probe = "fileset probe r.fs --on-malformed reject --format csv";
    sandbox.ok(&format!("{probe} in.jsonl --rejects first.jsonl"));
    assert_eq!(sandbox.read("first.jsonl").lines().count(), 2);
    for name in ["a.jsonl", "a.json", "a.csv", "a.parquet", "a.arrows"] {
        sandbox.ok(&format!(
            "{probe} in.jsonl --rejects {name}; cat {name} | {probe} --rejects b.csv"
        ));
        let expected = "id,_row,_lookup,_reason,_text\n9,1,r,miss,\n,2,,malformed,\"{\"\"id\"\n";
        assert_eq!(sandbox.read("b.csv"), expected, "{name}");
        sandbox.says(
            &format!("fileset probe r.fs {name} -o out.csv"),
            2,
            &["when it was first read"],
        );
    }
}

#[test]
fn a_day_without_rejects_adds_no_rows() {
    let sandbox = with_reference();
    sandbox.write("in.csv", "id\n1\n");
    for name in ["r.csv", "r.jsonl", "r.json", "r.parquet"] {
        let script = format!(
            "fileset probe r.fs in.csv --rejects {name} -o out.csv; fileset probe r.fs in.csv {name}"
        );
        assert_eq!(sandbox.ok(&script), "id,v\n1,a\n", "{name}");
    }
}

#[test]
fn a_job_that_names_an_added_column_sees_them_all() {
    let sandbox = with_reference();
    sandbox.write("r.csv", "id,_row,_lookup,_reason\n1,5,x,miss\n");
    let rows = sandbox.ok("fileset probe r.fs r.csv --when _reason=miss");
    assert_eq!(rows, "id,_row,_lookup,_reason,v\n1,5,x,miss,a\n");
}

#[test]
fn rejects_with_a_column_after_the_added_ones_are_never_misread() {
    let sandbox = with_reference();
    sandbox.write("plain.csv", "id,who,_row,_lookup,_reason,note\n1,Bö,5,r,miss,x\n");
    sandbox.write("text.csv", "id,_row,_lookup,_reason,_text,note\n,5,,malformed,1;2,x\n");
    sandbox.write("kinds.csv", "id,_row,_lookup,_reason,_kinds,note\n1,5,r,miss,j,x\n");
    let record = r#"{"_row":5,"_lookup":null,"_reason":"malformed","_text":"{","note":"x"}"#;
    sandbox.write("text.jsonl", record).write("new.jsonl", "{\"id\":1}\n");
    sandbox.ok("fileset probe r.fs text.csv --let why=_reason -o text.parquet");
    let inputs = [
        "plain.csv --encoding latin1",
        "text.csv",
        "kinds.csv",
        "new.jsonl text.jsonl",
        "text.parquet",
    ];
    for input in inputs {
        sandbox.says(&format!("fileset probe r.fs {input} -o out.csv"), 2, &["before _row"]);
    }
    let rows = sandbox.ok("fileset probe r.fs plain.csv");
    assert_eq!(rows, "id,who,_row,_lookup,_reason,note,v\n1,Bö,5,r,miss,x,a\n");
}

#[test]
fn a_row_with_several_matches_leaves_once_over_a_run_and_its_retry() {
    // The larger output is too much to hold.
    for matches in [2, 40_000] {
        let sandbox = with_reference();
        let padding = "x".repeat(200);
        let group =
            |id, last| format!("{id},1,{padding}\n").repeat(matches) + &format!("{id},{last},\n");
        sandbox.write("g.csv", format!("g,id,pad\n{}{}{}", group(1, 1), group(2, 9), group(3, 1)));
        sandbox.ok("fileset build g.csv -o g.fs --key g --on-duplicate all");
        let job =
            "rejects = 'r.csv'\n[[lookup]]\nreference = 'g.fs'\n[[lookup]]\nreference = 'r.fs'\n";
        sandbox.write("job.toml", job).write("in.csv", "g\n1\n2\n3\n4\n");
        let counts = |input: &str| {
            sandbox.ok(&format!("fileset probe --job job.toml {input} --memory 64M -o out.csv"));
            let rows = sandbox.read("out.csv");
            ["1,", "2,", "3,"].map(|g| rows.lines().filter(|it| it.starts_with(g)).count())
        };
        assert_eq!(counts("in.csv"), [matches + 1, 0, matches + 1]);
        assert_eq!(sandbox.read("r.csv"), "g,_row,_lookup,_reason\n2,2,r,miss\n4,4,g,miss\n");
        sandbox.ok(LEARN);
        assert_eq!(counts("r.csv"), [0, matches + 1, 0]);
    }
}

#[test]
fn only_a_rejected_record_must_fit_the_columns_of_its_rejects() {
    let sandbox = with_reference();
    let probe = |late: &str, flags: &str| {
        format!(
            "rm -f out; (echo '{{\"id\":1}}'; until test -s out; do sleep 0.02; done; echo '{late}') \
             | fileset probe r.fs --rejects r.csv {flags} > out"
        )
    };
    sandbox.ok(&probe(r#"{"id":1,"b":2}"#, ""));
    assert_eq!(sandbox.read("out").lines().nth(1), Some(r#"{"id":1,"b":2,"v":"a"}"#));
    sandbox.says(&probe(r#"{"id":9,"b":2}"#, ""), 2, &["new field", ".jsonl"]);
    sandbox.ok(&probe(r#"{"id":9,"b":2}"#, "--on-malformed reject"));
    assert_eq!(sandbox.read("r.csv").lines().nth(1), Some(r#",2,r,miss,"{""id"":9,""b"":2}",x"#));
}

#[test]
fn rejects_go_beside_folders_and_fixed_width_text() {
    let sandbox = with_reference();
    sandbox.write("p/day=1/a.csv", "id\n1\n9\n").write("w.dat", "1  ab\n9  cd\n");
    let cases = [("p", "", "day", "1", "1"), ("w.dat", "--widths id:3,w:2", "w", "ab", "cd")];
    let names = ["csv", "jsonl", "parquet"];
    for (input, flags, column, ..) in cases {
        for name in names {
            sandbox.ok(&format!("fileset probe r.fs {input} {flags} --rejects {column}.{name}"));
        }
    }
    sandbox.ok(LEARN);
    for (input, flags, column, hit, miss) in cases {
        for name in names {
            let probe =
                |inputs: String| sandbox.ok(&format!("fileset probe r.fs {inputs} {flags}"));
            let (new, old) = (format!("1,{hit},a\n9,{miss},z\n"), format!("9,{miss},z\n"));
            assert_eq!(
                probe(format!("{input} {column}.{name}")),
                format!("id,{column},v\n{new}{old}")
            );
            assert_eq!(
                probe(format!("{column}.{name} {input}")),
                format!("id,{column},v\n{old}{new}")
            );
        }
    }
}

#[test]
fn a_piped_field_may_change_its_type_beside_typed_rejects() {
    let late = [r#"{"id":"1","n":"x","o":2}"#, r#"{"id":"9","n":1.10,"o":"y"}"#];
    for (rejects, format) in [("r.parquet", "jsonl"), ("r.arrows", "jsonl"), ("r.parquet", "csv")] {
        let sandbox = with_reference();
        let probe = format!("fileset probe r.fs --format {format}");
        let input = format!(
            "rm -f out; (echo '{{\"id\":1,\"n\":1,\"o\":true}}'; until test -s out; do sleep 0.02; \
             done; echo '{}')",
            late.join("\n")
        );
        sandbox.ok(&format!("{input} | {probe} --rejects {rejects} > out; {LEARN}"));
        let first = sandbox.read("out");
        sandbox.ok(&format!("{input} | {probe} > out"));
        let (whole, again) = (sandbox.read("out"), sandbox.ok(&format!("{probe} {rejects}")));
        let retried = again.lines().last().unwrap();
        assert_eq!(format!("{first}{retried}\n"), whole, "{rejects} {format}");
    }
}

#[test]
fn text_rejects_of_typed_input_note_its_types() {
    let sandbox = with_reference();
    sandbox
        .write("in.csv", "id,n,day\n9,1.50,2024-03-01\n8,,\n")
        .ok("fileset build in.csv -o in.fs --key id --type 'n:decimal(5,2),day:date'
        fileset dump in.fs -o in.parquet; fileset probe r.fs in.parquet --rejects r.csv > none");
    let rows = |input: &str| sandbox.ok(&format!("fileset probe r.fs {input} --format jsonl"));
    assert!(rows("r.csv").contains("\"n\":1.50"));
    assert_eq!(rows("r.csv"), rows("in.parquet"));
    assert_eq!(rows("r.csv in.parquet r.csv"), rows("in.parquet").repeat(3));
    assert_eq!(rows("in.csv r.csv").lines().count(), 4);
    assert_eq!(sandbox.ok("fileset probe r.fs r.csv > out; head -c4 out"), "PAR1");

    // As a spreadsheet saves it, with the rows in another order.
    sandbox.ok(r"(printf '\xef\xbb\xbf'; head -1 r.csv; tail -n+2 r.csv | tac) | sed 's/,/;/g; s/$/\r/' > e.csv");
    assert!(rows("e.csv").lines().rev().eq(rows("in.parquet").lines()));
    sandbox.ok("sed 2d r.csv > cut.csv; sed s/1.50/cheap/ r.csv > bad.csv; head -1 r.csv > no.csv");
    sandbox.says("fileset probe r.fs cut.csv -o o.csv", 2, &["cut.csv", "_types", "first row"]);
    sandbox.says("fileset probe r.fs bad.csv -o o.csv", 2, &["bad.csv", "\"n\"", "cheap"]);
    assert_eq!(rows("no.csv in.parquet"), rows("in.parquet"));
}

#[test]
fn delimited_rejects_of_json_give_their_records_back() {
    let sandbox = with_reference();
    let records = [
        r#"{"u":{"id":9},"n":1.10,"s":"5","e":"","t":true,"z":null}"#,
        r#"{"u":{"id":"9","l":[1,"a,\"b"]},"n":"1","s":5}"#,
    ];
    sandbox.write("in.jsonl", records.join("\n"));
    for format in ["jsonl", "csv", "parquet"] {
        let probe = format!("fileset probe r.fs --on u.id --format {format}");
        sandbox.ok(&format!("{probe} in.jsonl --rejects r.csv > none; {probe} in.jsonl > first"));
        sandbox.ok(&format!("{probe} r.csv | cmp - first; cat r.csv | {probe} | cmp - first"));
    }
    let probe = |input: &str| sandbox.ok(&format!("fileset probe r.fs --on u.id {input}"));
    assert_eq!(probe("r.csv in.jsonl r.csv"), probe("in.jsonl").repeat(3));
    sandbox.ok("head -1 r.csv > none.csv; sed 's/^/more,/' r.csv > wider.csv");
    assert_eq!(probe("none.csv"), "");
    sandbox.says("fileset probe r.fs --on u.id wider.csv", 2, &["wider.csv", "_kinds"]);
}
