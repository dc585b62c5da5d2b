//! The type `ip`.

use fileset_tests::sandbox;

use super::{built, found};

#[test]
fn an_address_is_one_key_however_it_is_spelled() {
    let sandbox = built("a,v\n192.0.2.1,four\n2001:db8::1,six\n", "--key a:ip");
    let input = "a|::ffff:192.0.2.1|192.0.2.1/24| 2001:DB8:0::0001|::192.0.2.1|192.0.2.2";
    assert_eq!(found(&sandbox, "ref.fs", input), "four four six - -");
    sandbox.says("fileset get ref.fs 192.0.2.0/24", 1, &["is a network"]);
    sandbox.says("fileset get ref.fs 192.0.2.01", 1, &["not an IP address"]);
    sandbox.write("twice.csv", "a\n::1\n0::1\n");
    sandbox.says("fileset build twice.csv -o x.fs --key a:ip", 1, &["a = \"::1\""]);
}

#[test]
fn the_fallback_is_asked_for_an_address_in_its_usual_spelling() {
    let sandbox = built("a,v\n::1,own\n", "--key a:ip");
    let database = rusqlite::Connection::open(sandbox.path("ref.db")).unwrap();
    let rows = "('192.0.2.1', 'four'), ('2001:db8::1', 'six')";
    let script = format!("create table t(a text, v text); insert into t values {rows}");
    database.execute_batch(&script).unwrap();
    let (flags, input) =
        ("ref.fs --fallback sqlite:ref.db --table t", "a|::ffff:192.0.2.1|2001:DB8:0::1|::1|::2");
    assert_eq!(found(&sandbox, flags, input), "four six own -");
}

#[test]
fn no_range_of_ipv6_holds_an_ipv4_address() {
    let top = ["ffff"; 8].join(":");
    let rows =
        format!("lo,hi,v\n0.0.0.0,9.255.255.255,low\n10.0.0.9,10.0.0.10,ten\n::,{top},six\n");
    let sandbox = built(&rows, "--range lo:ip,hi --range-end inclusive");
    let input = format!("a|0.0.0.0|10.0.0.10|::ffff:10.0.0.9|10.0.0.100|::|::a00:9|{top}");
    assert_eq!(found(&sandbox, "ref.fs --at a", &input), "low ten ten - six six six");
    let as_of = "ref.csv --as-of lo:ip --at a";
    assert_eq!(found(&sandbox, as_of, &input), "low ten ten ten six six six");
}

#[test]
fn an_error_offers_only_types_that_put_the_values_in_their_order() {
    let sandbox = sandbox!();
    for (values, offered) in [
        ("192.168.100.200\n::1", "t:ip"),
        ("9\n10", "t:int or t:decimal"),
        ("9.5\n10", "t:decimal"),
        ("03/04/2024", "t:date or t:timestamp"),
        ("2024-03-04 10:00", "t:timestamp"),
        ("9:30", "t:time"),
        ("AB1\nZZ9", "t:text"),
    ] {
        sandbox.write("ref.csv", format!("t\n{values}\n"));
        sandbox.says(
            "fileset build ref.csv -o r.fs --as-of t",
            2,
            &[&format!("write {offered}\n")],
        );
    }
    sandbox.write("ref.csv", "t\n2001:db8:1:2:3::1\n");
    sandbox.says("fileset build ref.csv -o r.fs --as-of t:text", 1, &["use the type ip"]);
    sandbox.says("fileset build ref.csv -o r.fs --as-of t:cidr", 2, &["give the type ip"]);
}
