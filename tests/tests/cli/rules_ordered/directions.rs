//! As-of directions, histories, and the reasons for a miss.

use super::{built, found};

#[test]
fn of_two_equally_near_rows_the_earlier_answers() {
    for (kind, rows, input) in [
        ("int", "10,a\n20,b", "t|9|15|15.0000000001|20|21"),
        ("decimal", "0.5,a\n100,b", "t|-1|50.25|50.2500001|100|1e9"),
        ("time", "9:00,a\n10:00,b", "t|8:00|9:30|9:30:01|10:00|24:00"),
    ] {
        let sandbox = built(&format!("t,v\n{rows}\n"), &format!("--as-of t:{kind}"));
        assert_eq!(found(&sandbox, "ref.fs --direction nearest", input), "a a b b b", "{kind}");
        assert_eq!(found(&sandbox, "ref.fs --direction forward", input), "a b b b -", "{kind}");
    }
}

#[test]
fn a_tolerance_reaches_forward_as_sql_adds_it() {
    let sandbox = built("t,v\n2024-02-29,a\n2024-05-01,b\n", "--as-of t:date");
    let input = "t|2024-01-28|2024-01-29|2024-01-31|2024-03-31|2024-04-01";
    assert_eq!(
        found(&sandbox, "ref.fs --direction forward --tolerance 1month", input),
        "- a a - b"
    );
    let sandbox = built("t,v\n1,a\n", "--as-of t:decimal");
    let flags = "ref.fs --direction nearest --tolerance 0.25";
    assert_eq!(found(&sandbox, flags, "t|0.74|0.75|1.25|1.26"), "- a a -");
}

#[test]
fn a_direction_needs_as_of_rows_and_nearest_needs_a_distance() {
    let sandbox = built("t,v\nb,1\n", "--as-of t:text");
    assert_eq!(found(&sandbox, "ref.fs --direction forward", "t|a|c"), "1 -");
    sandbox.says("fileset probe ref.fs in.csv --direction nearest", 2, &["numbers or times"]);
    sandbox.says("fileset probe ref.csv in.csv --on t --direction forward", 2, &["--as-of"]);
    sandbox
        .write("job.toml", "[[lookup]]\nreference = 'ref.fs'\ndirection = 'forward'\nselect = 'v'");
    assert_eq!(sandbox.ok("fileset probe --job job.toml in.csv"), "t,v\na,1\nc,\n");
}

#[test]
fn the_fallback_answers_in_each_direction_and_tells_a_known_key() {
    let sandbox = built("k,t,v\na,10,a10\n", "--key k --as-of t:int");
    let database = rusqlite::Connection::open(sandbox.path("ref.db")).unwrap();
    let rows = "('a', 10, 'a10'), ('a', 20, 'a20'), ('b', 5, 'b5'), ('b', 9, 'b9')";
    let script = format!("create table t(k text, t int, v text); insert into t values {rows}");
    database.execute_batch(&script).unwrap();
    let (flags, input) = (
        "ref.fs --fallback sqlite:ref.db --table t",
        "k,t|a,1|a,15|a,16|a,21|b,1|b,7|b,8|b,10|c,1",
    );
    let found = |direction| found(&sandbox, &format!("{flags} --direction {direction}"), input);
    assert_eq!(found("forward"), "a10 a20 a20 - b5 b9 b9 - -");
    assert_eq!(found("nearest"), "a10 a10 a20 a20 b5 b5 b9 b9 -");
    sandbox.ok(&format!("fileset probe {flags} in.csv --rejects out.csv"));
    let reasons = "_reason\nno row at that point\nno row at that point\nmiss\n";
    assert_eq!(sandbox.ok("cut -d, -f5 out.csv"), reasons);
}

#[test]
fn get_lists_a_history_and_rejects_tell_a_key_that_has_one() {
    let sandbox = built("k,t,v\na,30,c\na,10,a\nb,5,x\n", "--key k --as-of t:int");
    sandbox.write("new.csv", "k,t,v\na,20,b\n").write("gone.csv", "k\nb\n");
    sandbox.ok("fileset update ref.fs new.csv --delete gone.csv");
    assert_eq!(sandbox.ok("fileset get ref.fs a"), "k,t,v\na,10,a\na,20,b\na,30,c\n");
    assert_eq!(sandbox.ok("fileset get ref.fs a --at 11 --direction forward"), "k,t,v\na,20,b\n");
    sandbox.says("fileset get ref.fs b", 1, &["no row matches"]);
    sandbox.write("in.csv", "k,t\na,1\nb,9\n").ok("fileset probe ref.fs in.csv --rejects out.csv");
    assert_eq!(sandbox.ok("cut -d, -f5 out.csv"), "_reason\nno row at that point\nmiss\n");
}
