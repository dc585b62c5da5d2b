//! Columns that a build computes or takes from inside others, and that updates make again.

use fileset_tests::sandbox;

const PARTS: &str = "plant,part,name\nab,7,bolt\ncd,12,nut\n";
const BUILD: &str =
    "fileset build parts.csv -o r.fs --key code --let \"code=upper(plant) || lpad(part, 3, '0')\"";

#[test]
fn updates_and_deletes_compute_what_the_build_did_or_take_it_ready_made() {
    let sandbox = sandbox!();
    sandbox.write("parts.csv", PARTS).write("more.csv", "name,part,plant\nrivet,1,ef\n");
    sandbox
        .write("by_parts.csv", "plant,part\nab,7\n")
        .write("by_code.jsonl", "{\"code\":\"CD012\"}");
    sandbox.ok(&format!("{BUILD} --select name"));
    assert_eq!(sandbox.ok("fileset get r.fs AB007"), "name,code\nbolt,AB007\n");
    let update =
        sandbox.says("fileset update r.fs more.csv --delete by_parts.csv", 0, &["1 deleted"]);
    assert!(!update.stderr.contains("left out"), "{}", update.stderr);
    sandbox.ok("fileset update r.fs --delete by_code.jsonl");
    sandbox.says("fileset dump r.fs -o all.csv; fileset update r.fs all.csv", 0, &["0 replaced"]);
    assert_eq!(sandbox.read("all.csv"), "name,code\nrivet,EF001\n");
}

#[test]
fn a_let_replaces_the_column_of_its_name_and_may_use_earlier_lets() {
    let sandbox = sandbox!();
    sandbox.write("parts.csv", PARTS);
    let lets = "--let 'plant=upper(plant)' --let 'n=cast(part as int)' --let 'both=plant || n'";
    let script = format!("fileset build parts.csv -o r.fs --key plant {lets}; fileset get r.fs CD");
    assert_eq!(sandbox.ok(&script), "plant,part,name,n,both\nCD,12,nut,12,CD12\n");
}

#[test]
fn another_expression_is_a_change_of_the_source() {
    let sandbox = sandbox!();
    sandbox.write("parts.csv", PARTS).ok(BUILD);
    sandbox.says(&format!("{BUILD} --if-changed"), 0, &["unchanged"]);
    sandbox.says(&format!("{} --if-changed", BUILD.replace('3', "4")), 0, &["generation 2"]);
}

#[test]
fn a_faulty_expression_is_named_and_builds_nothing() {
    let sandbox = sandbox!();
    sandbox.write("parts.csv", PARTS);
    let deep = format!("k={}part{}", "upper(".repeat(100), ")".repeat(100));
    for (item, status, words) in [
        ("k=md5(part)", 2, "--let k: there is no function \"md5\""),
        ("k=part + 1", 2, "\"+\" is not supported"),
        ("k=upper(distinct part)", 2, "is not supported"),
        ("k=(select 1)", 2, "is not supported"),
        ("k=part name", 2, "\"name\" follows the expression"),
        ("k=left(part)", 2, "left takes 2 arguments, not 1"),
        ("k=upper(cast(part as int))", 2, "upper: argument 1 must be text"),
        ("k=cast(part as blob)", 2, "no cast to \"blob\""),
        ("k=date('someday')", 2, "\"someday\""),
        ("k=date_trunc('eon', part)", 2, "not 'eon'"),
        ("k=regexp_extract(part, '(')", 2, "is not a pattern"),
        ("k=upper(prat)", 2, "no column is named \"prat\""),
        ("k=part.id", 2, "there is no \"part.id\""),
        ("upper(part)", 2, "NAME=EXPR"),
        (&deep, 2, "limit"),
        (&format!("k=part{}", "+1".repeat(5000)), 2, "limit"),
        ("k=cast(name as int)", 1, "line 2, column \"k\": \"bolt\""),
        ("k=lpad(name, 99999, '0')", 1, "would grow past"),
    ] {
        sandbox.write("item", item);
        let script = "fileset build parts.csv -o r.fs --key part --let \"$(cat item)\"";
        sandbox.says(script, status, &[words]);
        assert!(!sandbox.path("r.fs").exists());
    }
}

#[test]
fn a_nested_field_is_a_key_or_a_stored_column() {
    let sandbox = sandbox!();
    sandbox.write("a.jsonl", "{\"user\":{\"id\":1,\"home\":{\"city\":\"Köln\"}},\"v\":5}\n");
    sandbox.write("b.jsonl", "{\"v\":6,\"user\":{\"home\":null,\"id\":2}}\n");
    for (select, expected) in [
        ("--select user.home.city", "user.id,user.home.city\n1,Köln\nuser.id,user.home.city\n2,\n"),
        ("", "5,1\n6,2\n"),
    ] {
        sandbox.ok(&format!("fileset build a.jsonl -o r.fs --key user.id:int {select}"));
        sandbox.ok("fileset update r.fs b.jsonl");
        let last_two = if select.is_empty() { "| tail -1 | rev | cut -d, -f1,2 | rev" } else { "" };
        assert_eq!(
            sandbox.ok(&format!("for k in 01 2; do fileset get r.fs $k {last_two}; done")),
            expected
        );
    }
    sandbox.says("fileset build a.jsonl -o x.fs --key user.idd", 2, &["\"user.idd\""]);
}
