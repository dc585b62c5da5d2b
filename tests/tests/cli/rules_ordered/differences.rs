//! `diff` against a table.

use fileset_tests::Sandbox;

use super::built;

/// The status, the header and then the sorted rows, with spaces between.
fn diff(sandbox: &Sandbox, arguments: &str) -> String {
    let outcome = sandbox.run(&format!("fileset diff ref.fs {arguments}"));
    let mut lines: Vec<_> = outcome.stdout.lines().collect();
    assert!(!lines.is_empty(), "{}", outcome.stderr);
    lines[1..].sort_unstable();
    format!("{} {}", outcome.status, lines.join(" "))
}

#[test]
fn a_file_is_read_under_the_rules_of_the_build() {
    let flags = "--key id:int --type day:date --date-format %d/%m/%Y --null NA --select v \
                 --on-duplicate last";
    let sandbox = built("id,day,v,other\n1,03/04/2024,z,x\n1,03/04/2024,a,x\n2,NA,b,y\n", flags);
    assert_eq!(diff(&sandbox, "ref.csv"), "0 id,_change");
    sandbox.write("new.csv", "V;day;id\na;2024-04-03;1\nb;04/04/2024;2\nc;NA;3\n");
    assert_eq!(diff(&sandbox, "new.csv"), "1 id,_change 2,changed 3,added");
    assert_eq!(diff(&sandbox, "- --compare v < new.csv"), "1 id,_change 3,added");
    sandbox.write("new.csv", "id,day\n1,soon\n");
    sandbox.says("fileset diff ref.fs new.csv", 1, &["new.csv, line 2", "soon"]);
    sandbox.says("fileset diff ref.fs new.csv --compare v", 2, &["--compare, in NEW"]);
    sandbox.says("fileset diff ref.fs new.csv --compare w", 2, &["--compare, in OLD"]);
    sandbox.write("new.csv", "v\na\n").says("fileset diff ref.fs new.csv", 2, &["\"id\""]);
}

#[test]
fn whole_rows_come_from_the_side_that_has_them() {
    let sandbox = built("id,sk,v\n1,7,a\n2,8,b\n3,9,c\n", "--key id --type sk:int");
    let database = rusqlite::Connection::open(sandbox.path("new.db")).unwrap();
    let script =
        "create table t(id int, v text); insert into t values (1, 'a'), (2, null), (4, 'd')";
    database.execute_batch(script).unwrap();
    let expected = "1 id,sk,v,_change 2,,,changed 3,9,c,removed 4,,d,added";
    assert_eq!(diff(&sandbox, "sqlite:new.db --table t --compare v --rows"), expected);
    sandbox.says("fileset diff ref.fs sqlite:new.db --table t", 1, &["\"sk\" was removed"]);
    sandbox.ok("fileset build sqlite:new.db --table t --key id:text -o new.fs");
    assert_eq!(diff(&sandbox, "new.fs --compare v --rows"), expected);
    sandbox.says("fileset diff ref.fs new.fs --null NA", 2, &["NEW is a fileset"]);
}

#[test]
fn every_row_of_a_changed_group_or_start_is_given() {
    let sandbox = built("k,t,v\na,1,x\na,1,y\na,2,z\nb,1,w\n", "--key k --on-duplicate all");
    sandbox.write("new.csv", "k,t,v\na,1,x\na,1,Y\na,2,z\n");
    let expected = "1 k,t,v,_change a,1,Y,changed a,1,x,changed a,2,z,changed b,1,w,removed";
    assert_eq!(diff(&sandbox, "new.csv --rows"), expected);
    sandbox.ok("fileset build ref.csv -o ref.fs --key k --as-of t:int --on-duplicate all");
    assert_eq!(diff(&sandbox, "new.csv --rows"), expected.replace(" a,2,z,changed", ""));
    assert_eq!(diff(&sandbox, "new.csv --compare t"), "1 k,t,_change b,1,removed");
    sandbox.write("new.csv", "k,t,v\n");
    assert_eq!(diff(&sandbox, "new.csv"), "1 k,t,_change a,1,removed a,2,removed b,1,removed");
}

#[test]
fn the_columns_that_the_build_computed_are_computed_for_the_table() {
    let sandbox = built("code,v\nab,1\ncd,2\n", "--let 'id=upper(code)' --key id");
    assert_eq!(diff(&sandbox, "ref.csv"), "0 id,_change");
    sandbox.write("new.csv", "code,v\nAb,1\ncd,3\n");
    assert_eq!(diff(&sandbox, "new.csv --compare v"), "1 id,_change CD,changed");
}

/// The oracle is the same table as a fileset, which is compared without leaving any row out first.
#[test]
fn repeated_keys_are_settled_as_a_build_settles_them() {
    let row = |key: u64, turn: u64| format!("{key},{},name {}\n", (key + turn) % 3, turn % 2);
    let table =
        |rows: &mut dyn Iterator<Item = String>| format!("k,r,v\n{}", String::from_iter(rows));
    let old = table(&mut (0..6000).map(|key| row(key, 0)));
    // Each key comes up to four times, far apart, and mostly as it is stored.
    let turns =
        (0..24_000_u64).map(|n| (n % 6000 + 50, n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 60));
    let new =
        table(&mut turns.filter(|it| it.1 < 10).map(|(key, it)| row(key, it.saturating_sub(6))));
    for policy in ["first", "last", "max:r", "min:r"] {
        let flags = format!("--key k:int --type r:int --on-duplicate {policy}");
        let sandbox = built(&old, &flags);
        sandbox.write("gone.csv", "k\n7\n70\n").write("more.csv", "k,r,v\n8,1,x\n80,2,x\n-1,0,x\n");
        sandbox.write("new.csv", &new).ok(&format!(
            "fileset update ref.fs more.csv --delete gone.csv; fileset build new.csv -o new.fs {flags}"
        ));
        for flags in ["--rows", "--compare v --rows"] {
            let expected = diff(&sandbox, &format!("new.fs {flags}"));
            assert!(["added", "removed", "changed"].iter().all(|it| expected.contains(it)));
            assert!(diff(&sandbox, &format!("new.csv {flags}")) == expected, "{policy} {flags}");
        }
    }
}

#[test]
fn a_repeated_key_fails_even_if_its_rows_are_as_stored() {
    let sandbox = built("k,v\na,1\nb,2\n", "--key k");
    for rows in ["a,1\nb,2\na,1", "a,1\nb,2\na,5", "a,5\nb,2\na,1", "c,1\nb,2\nc,1"] {
        sandbox.write("new.csv", format!("k,v\n{rows}\n"));
        let both = "new.csv, line 2 and new.csv, line 4";
        assert_eq!(sandbox.says("fileset diff ref.fs new.csv", 1, &[both]).stdout, "");
        // Of a row that was as stored, a stream has left no trace but its key.
        let first = if rows.starts_with("a,1") { "an earlier row" } else { "input, line 2" };
        let words = ["1 duplicate key", first, "input, line 4"];
        assert_eq!(sandbox.says("cat new.csv | fileset diff ref.fs -", 1, &words).stdout, "");
    }
}

#[test]
fn a_field_inside_a_column_can_be_compared() {
    let sandbox = built("k\n1\n", "--key k");
    let rows = |users: [&str; 3]| {
        String::from_iter(
            users.iter().zip(1..).map(|(it, k)| format!("{{\"k\":{k},\"u\":{it}}}\n")),
        )
    };
    sandbox.write("old.jsonl", rows([r#"{"a":1,"b":1}"#, r#"{"a":1}"#, r#"{"a":1}"#]));
    sandbox.write("new.jsonl", rows([r#"{"b":2,"a":1}"#, r#"{"a":2}"#, "null"]));
    sandbox.ok("fileset build old.jsonl -o ref.fs --key k");
    sandbox.ok("fileset build new.jsonl -o new.fs --key k --select u.a");
    for new in ["new.jsonl", "new.fs"] {
        assert_eq!(
            diff(&sandbox, &format!("{new} --compare u.a")),
            "1 k,_change 2,changed 3,changed"
        );
    }
    sandbox.says("fileset diff ref.fs new.jsonl --compare u.c", 2, &["no row has \"u.c\""]);
}

#[test]
fn swapped_ranges_count_under_compare_and_the_verdict_has_a_name_of_its_own() {
    let flags = "--range a:int,b --on-duplicate first";
    let sandbox = built("a,b,_change\n1,5,p\n3,9,q\n", flags);
    sandbox.write("new.csv", "a,b,_change\n3,9,q\n1,5,p\n");
    let found = diff(&sandbox, "new.csv --compare _change --rows");
    assert_eq!(found, "1 a,b,_change,__change 3,9,q,changed");
}
