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
    let database = rusqlite::Connection::open(sandbox.path("ref.db")).unwrap();
    database.execute_batch("create table t(k text, p text, v text)").unwrap();
    let probe = "fileset probe ref.fs ref.csv --fallback sqlite:ref.db --table t";
    sandbox.says(probe, 2, &["longest prefix"]);
}
