//! Signs of another dialect count wherever in a file they first appear.

use fileset_tests::{Outcome, Sandbox};

use super::with_reference;

/// Probes a file with `last` after so many ordinary rows.
fn probe(
    sandbox: &Sandbox,
    (separator, before): (char, usize),
    last: &str,
    flags: &str,
) -> Outcome {
    let rows = format!("1{separator}an ordinary row\n").repeat(before);
    sandbox.write("in", format!("id{separator}n\n{rows}{last}\n"));
    sandbox.run(&format!("fileset probe r.fs in --format jsonl {flags}"))
}

fn last_value(outcome: &Outcome) -> String {
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    let row: serde_json::Value =
        serde_json::from_str(outcome.stdout.lines().last().unwrap()).unwrap();
    row["n"].as_str().unwrap_or("null").to_owned()
}

#[test]
fn an_escape_outside_quotes_means_what_its_writer_meant() {
    let sandbox = with_reference();
    for before in [0, 60_000] {
        for (last, flags, value) in [
            (r"1,a\\b", r"--escape '\'", r"a\b"),
            (r"1,\\\\host\\", r"--escape '\'", r"\\host\"),
            (r"1,\\host\dir", r"--escape '\'", r"\\host\dir"),
            (r"1,a\\b", r"--escape 'quoted:\'", r"a\\b"),
            (r#"1,"a\\b""#, r"--escape 'quoted:\'", r"a\b"),
            (r"1,\N", r"--escape '\' --null '\N'", "null"),
            (r"1,\\N", r"--escape '\' --quote none --null '\N'", r"\N"),
        ] {
            assert_eq!(last_value(&probe(&sandbox, (',', before), last, flags)), value, "{flags}");
        }
    }
    let mixed = "1,a\\\\b\n1,C:\\data\n1,c\\\\d";
    assert_eq!(last_value(&probe(&sandbox, (',', 0), mixed, r"--escape '\'")), r"c\\d");
    let late = probe(&sandbox, (',', 60_000), mixed, r"--escape '\'");
    assert!(late.status == 2 && late.stderr.contains(r"--escape 'quoted:\'"), "{}", late.stderr);
}

#[test]
fn a_doubt_names_its_line_and_its_flag_however_late_it_comes() {
    let sandbox = with_reference();
    for before in [0, 150, 60_000] {
        for (separator, last, flags, status, flag) in [
            ('\t', "1\ta\\tb", "", 0, r"--escape '\' --quote none"),
            ('\t', "1\ta\\tb", "--quote none", 0, r"--escape '\'"),
            ('\t', "1\ta\\nb", r"--escape '\'", 0, "--quote none"),
            (',', "1,a\\\\b", r"--escape '\'", 0, r"--escape 'quoted:\'"),
            (',', "1,a\\\\b", "", 0, r"--escape '\'"),
            ('\t', "1\t\"Heroes\"", "", 0, "--quote none"),
            ('\t', "1\t\"Heroes\"\n2\t12\" single", "", 2, "--quote none"),
            (',', "1,\"open\n2,plain\n3,12\"", "", 2, "--quote none"),
            (';', "a;\"\r\nb;x\r\nc;\"", "", 2, "--quote none"),
            (',', "1,\"Main St\nSpringfield,IL\"", "", 0, "--quote none"),
        ] {
            let Outcome { status: found, stderr, .. } =
                probe(&sandbox, (separator, before), last, flags);
            let is_told =
                stderr.contains(&format!("line {}: ", before + 2)) && stderr.contains(flag);
            assert!(found == status && is_told, "{last:?} after {before}: {stderr}");
        }
    }
    let settled = probe(&sandbox, (',', 0), "1,\"open\n2,12\"", "--quote '\"'");
    assert_eq!(last_value(&settled), "open\n2,12");
}
