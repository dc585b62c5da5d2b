//! An update reads its tables as the build read its source.

use fileset_tests::sandbox;

use crate::{rows, with_fileset};

#[test]
fn values_are_read_by_the_builds_rules_unless_others_are_given() {
    let flags = "--key day:date --type day:date,price:float --date-format %d/%m/%Y \
        --decimal-mark , --null NA";
    let sandbox = with_fileset("day;price;note\n01/02/2024;1,5;a\n02/02/2024;2;b\n", flags);
    sandbox.write("new.csv", "day;price;note\n03/02/2024;1,250;NA\n");
    sandbox.write("new.jsonl", r#"{"day": "04/02/2024", "price": 4.125, "note": "NA"}"#);
    sandbox.write("gone.csv", "day\n01/02/2024\n");
    sandbox.ok("fileset update ref.fs new.csv --delete gone.csv; fileset update ref.fs new.jsonl");
    sandbox.ok("fileset update ref.fs new.csv --date-format %m/%d/%Y --decimal-mark . --null ''");
    // What one update is told does not last.
    sandbox.ok("fileset compact ref.fs; fileset update ref.fs new.csv");
    let expected = "2024-02-02,2.0,b 2024-02-03,1.25, 2024-02-04,4.125, 2024-03-02,1250.0,NA";
    assert_eq!(rows(&sandbox, "ref.fs"), expected);
}

#[test]
fn the_builds_layout_serves_its_own_format_and_breaks_no_other() {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", b"k~v\n1~\xe9\n").write("same.csv", "k~v\n2~é\n");
    sandbox.write("piped", "k~v\n3~é\n").write("commas.csv", "k,v\n4,e\n");
    sandbox.write("a.jsonl", r#"{"k": "5", "v": "é"}"#).write("b", r#"{"k": "6", "v": "é"}"#);
    sandbox.write("folder/c.jsonl", r#"{"k": "7", "v": "é"}"#).write("d.tsv", "k\tv\n8\té\n");
    sandbox.ok("fileset build ref.csv -o ref.fs --key k --delimiter '~' --encoding windows-1252");
    for source in ["same.csv", "< piped", "commas.csv", "a.jsonl", "b", "folder", "d.tsv"] {
        sandbox.ok(&format!("fileset update ref.fs {source}"));
    }
    sandbox.ok("fileset dump ref.fs --format parquet | fileset update ref.fs");
    sandbox.says("cat b | fileset update ref.fs", 2, &["built with --delimiter"]);
    sandbox.ok("cat b | fileset update ref.fs --input-format jsonl");
    assert_eq!(rows(&sandbox, "ref.fs"), "1,é 2,é 3,é 4,e 5,é 6,é 7,é 8,é");
}

#[test]
fn a_refused_table_gets_only_the_advice_that_applies() {
    let sandbox = with_fileset("k,v\n1,a\n", "--key k --comment '#'");
    let unstated = sandbox.says("fileset update ref.fs ref.csv", 2, &["built with --comment"]);
    assert!(!unstated.stderr.contains("every column"), "{}", unstated.stderr);
    let absent = sandbox.says("fileset update ref.fs absent.csv", 2, &["cannot read"]);
    assert!(!absent.stderr.contains("--comment"), "{}", absent.stderr);
}

#[test]
fn our_own_output_is_never_misread_by_the_builds_encoding_or_decimal_comma() {
    for number_type in ["decimal", "float"] {
        let sandbox = sandbox!();
        sandbox.write("ref.csv", b"k;v;p\na;caf\xe9;1,125\n");
        sandbox.ok(&format!(
            "fileset build ref.csv -o ref.fs --key k --encoding latin1 --decimal-mark , --type p:{number_type}"
        ));
        for file in ["out.csv", "out.tsv"] {
            sandbox.ok(&format!("fileset dump ref.fs -o {file}"));
            for command in ["update", "diff"] {
                let script = format!("fileset {command} ref.fs {file}");
                sandbox.says(&script, 1, &["could be 1.125", "--decimal-mark"]);
                sandbox.ok(&format!("{script} --decimal-mark ."));
            }
        }
        sandbox.run("fileset dump ref.fs --format jsonl | fileset update ref.fs");
        sandbox.says("fileset update ref.fs ref.csv", 2, &["--encoding"]);
        assert_eq!(rows(&sandbox, "ref.fs"), "a,café,1.125");
        sandbox.write("new.csv", "k;v;p\na;thé;1.125\n").ok("fileset update ref.fs new.csv");
        assert!(rows(&sandbox, "ref.fs").starts_with("a,thé,1125.0"));
    }
}

#[test]
fn our_own_output_is_never_misread_in_the_builds_dialect() {
    for (flag, row) in [
        ("--quote none", r#"1,"x" y"#),
        (r"--escape '\'", r#"1,"a\\\\b""#),
        ("--comment '#'", r##""#1",a"##),
    ] {
        let sandbox = sandbox!();
        sandbox.write("ref.csv", format!("k,v\n{row}\n"));
        sandbox.write("semicolons.csv", format!("k;v\n{}\n", row.replace(',', ";")));
        sandbox.ok(&format!("fileset build ref.csv -o ref.fs --key k {flag}"));
        let built = sandbox.ok("fileset dump ref.fs | tee out.csv");
        for command in ["update", "diff"] {
            let name = flag.split(' ').next().unwrap();
            sandbox.says(&format!("fileset {command} ref.fs out.csv"), 2, &[name]);
            for table in [r#"out.csv --quote '"'"#, &format!("ref.csv {flag}"), "semicolons.csv"] {
                sandbox.ok(&format!("fileset {command} ref.fs {table}"));
                assert_eq!(sandbox.ok("fileset dump ref.fs"), built, "{flag}: {table}");
            }
        }
    }
}

#[test]
fn a_header_never_becomes_a_row_because_the_build_had_none() {
    let sandbox = with_fileset("1;a\n", "--key column1 --no-header --delimiter ';'");
    sandbox.write("bare.csv", "2;b\n").write("headed.csv", "column2,column1\nc,3\n");
    sandbox.ok("fileset update ref.fs bare.csv; fileset update ref.fs headed.csv");
    sandbox.ok("fileset dump ref.fs | fileset update ref.fs");
    sandbox.says("cat bare.csv | fileset update ref.fs", 2, &["--no-header"]);
    assert_eq!(rows(&sandbox, "ref.fs"), "1,a 2,b 3,c");
}
