//! Keys that match by their longest prefix.

use super::{built, found};

#[test]
fn the_longest_prefix_answers_and_a_shorter_one_takes_over_when_it_is_deleted() {
    let sandbox = built("k,p,v\na,44,uk\na,4420,city\nb,4,other\na,日本,jp\n", "--key k,p:prefix");
    let input = "k,p|a,442079|a,4420|a,447|a,4|b,4420|a,日本語|a,日|a,|c,44";
    assert_eq!(found(&sandbox, "ref.fs", input), "city city uk - other jp - - -");
    sandbox.write("gone.csv", "k,p\na,4420\na,447\n").write("new.csv", "k,p,v\na,44207,inner\n");
    sandbox.ok("fileset update ref.fs new.csv --delete gone.csv");
    assert_eq!(found(&sandbox, "ref.fs", input), "inner uk uk - other jp - - -");
    assert_eq!(sandbox.ok("fileset get ref.fs a 44201"), "k,p,v\na,44,uk\n");
    let changes =
        sandbox.ok("{ fileset diff ref.fs@1 ref.fs || true; } | tail -n+2 | cut -d, -f2-");
    assert_eq!(changes, "4420,removed\n44207,added\n");
    assert_eq!(sandbox.ok("fileset dump ref.fs | grep -c ."), "5\n");
}

#[test]
fn a_prefix_may_be_of_any_length_and_takes_the_rules_of_text() {
    let long = "é".repeat(40_000);
    let sandbox =
        built(&format!("p,v\n{long},long\n{long}/x,longer\nÉ,short\n"), "--key p:prefix:nocase");
    let input = format!("p|{long}/X/y|{long}{long}|{}|e", &long[2..]);
    assert_eq!(found(&sandbox, "ref.fs", &input), "longer long short -");
}

#[test]
fn what_a_prefix_cannot_go_with_is_refused() {
    let sandbox = built("k,p,v\n1,44,a\n", "--key k,p:prefix");
    for (flags, words) in [
        ("--key p:prefix,k", "must come last"),
        ("--key k:cidr,p:prefix", "only one"),
        ("--key p:prefix --as-of k:int", "cannot be combined"),
        ("--as-of p:prefix", "cannot bound"),
    ] {
        sandbox.says(&format!("fileset build ref.csv -o x.fs {flags}"), 2, &[words]);
    }
}

#[test]
fn a_database_gives_the_longest_prefix_that_it_has() {
    let sandbox = built("k,p,v\n1,33,stored\n", "--key k:int,p:prefix:nocase");
    let database = rusqlite::Connection::open(sandbox.path("ref.db")).unwrap();
    let rows = "(1, '44', 'uk'), (1, '4420', 'city'), (2, '4', 'other'), (1, '日本', 'jp'), \
                (1, 'A b', 'spaced'), (1, '33', 'fr')";
    let script = format!("create table t(k int, p text, v text); insert into t values {rows}");
    database.execute_batch(&script).unwrap();
    let long = format!("44{}", "é".repeat(40_000));
    let input = format!("k,p|1,442079|1,447|1,4|2,4420|1,日本語|1,日|1,a B c|1,|1,331|1,{long}");
    let fallback = "ref.fs --fallback sqlite:ref.db --table t";
    assert_eq!(found(&sandbox, fallback, &input), "city uk - other jp - spaced - stored uk");
    let direct = "sqlite:ref.db --table t --key k:int,p:prefix:nocase";
    assert_eq!(found(&sandbox, direct, &input), "city uk - other jp - spaced - fr uk");
    // So many rows ask for one length at a time.
    let many = format!("k,p{}", "|1,442079|1,4479|1,5".repeat(2000));
    assert!(found(&sandbox, direct, &many) == ["city uk -"; 2000].join(" "));
    let saving = format!("fileset probe {fallback} in.csv --save-fetched more.csv");
    sandbox.says(&saving, 2, &["longer prefixes"]);
}
