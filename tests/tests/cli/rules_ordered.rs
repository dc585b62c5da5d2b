//! Ranges, as-of lookups and networks.

mod addresses;
mod differences;
mod directions;
mod prefixes;

use fileset_tests::{Sandbox, sandbox};

fn built(rows: &str, flags: &str) -> Sandbox {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", rows).ok(&format!("fileset build ref.csv -o ref.fs {flags}"));
    sandbox
}

/// The `v` of each output row, with `-` for a miss. The input's rows have `|` between them.
#[track_caller]
fn found(sandbox: &Sandbox, flags: &str, input: &str) -> String {
    sandbox.write("in.csv", input.replace('|', "\n"));
    let output = sandbox.ok(&format!("fileset probe {flags} in.csv --select v --default v=-"));
    let values = output.lines().skip(1).map(|line| line.rsplit(',').next().unwrap());
    values.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_range_excludes_its_end_unless_told_and_an_empty_bound_is_open() {
    let (rows, input) =
        ("lo,hi,v\n30,,high\n,0,low\n10,20,mid\n", "x|-999|0|9.5|10|19.99|20|30|1e9");
    let sandbox = built(rows, "--range lo:int,hi");
    assert_eq!(found(&sandbox, "ref.fs --at x", input), "low - - mid mid - high high");
    let plain = "ref.csv --range lo:int,hi --range-end inclusive --at x";
    assert_eq!(found(&sandbox, plain, input), "low low - mid mid mid high high");
    sandbox.says("fileset probe ref.fs in.csv", 2, &["needs --at"]);
}

#[test]
fn dates_and_times_work_from_year_1_to_9999() {
    let rows = "k,from,to,v\na,1900-01-01,9999-12-31,new\na,0001-01-01,1900-01-01,old\nb,9999-12-31,,last\n";
    let input = "k,at|a,0001-01-01|a,1899-12-31 23:59:59.999999999|a,1900-01-01|a,9999-12-30|\
        a,9999-12-31|b,9999-12-31 23:59:59|b,|c,2000-01-01";
    for kind in ["date", "timestamp"] {
        let sandbox = built(rows, &format!("--key k --range from:{kind},to"));
        assert_eq!(found(&sandbox, "ref.fs --at at", input), "old old new new - last - -");
        let as_of = format!("ref.csv --key k --as-of from:{kind} --at at");
        assert_eq!(found(&sandbox, &as_of, input), "old old new new new last - -");
    }
}

#[test]
fn overlaps_are_an_error_or_else_the_policy_chooses_among_the_rows_that_cover_the_point() {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "lo,hi,rank,v\n0,10,9,a\n5,20,10,b\n7,8,1,c\n");
    let words = ["overlap", "line 2 and ref.csv, line 3", "--on-duplicate"];
    sandbox.says("fileset build ref.csv -o ref.fs --range lo:int,hi", 1, &words);
    for (policy, expected) in [
        ("first", "a a a a b"),
        ("last", "a b c b b"),
        ("min:rank", "a a c a b"),
        ("max:rank", "a b b b b"),
        ("all", "a a b a b c a b b"),
    ] {
        let flags = format!("ref.csv --range lo:int,hi --on-duplicate {policy} --at x");
        assert_eq!(found(&sandbox, &flags, "x|4|5|7|8|10"), expected, "{policy}");
    }
}

#[test]
fn bounds_that_cannot_be_ordered_name_their_row_or_flag() {
    let sandbox = sandbox!();
    for (rows, flags, status, word) in [
        ("1,2", "--range lo,hi", 2, "write lo:int or lo:decimal"),
        ("5,3", "--range lo:int,hi", 1, "line 2, column \"hi\": \"3\" is before the range's start"),
        ("1,soon", "--range lo:int,hi", 1, "line 2, column \"hi\": \"soon\""),
        ("1,2\n1,3", "--as-of lo:int", 1, "line 2 and ref.csv, line 3"),
    ] {
        sandbox.write("ref.csv", format!("lo,hi\n{rows}\n"));
        sandbox.says(&format!("fileset build ref.csv -o ref.fs {flags}"), status, &[word]);
    }
}

#[test]
fn as_of_finds_the_latest_row_within_the_tolerance() {
    let rows = "k,t,v\na,2024-01-05T12:00:00Z,late\nb,2024-01-02T00:00:00Z,b\na,2024-01-01T00:00:00Z,early\n";
    let sandbox = built(rows, "--key k --as-of t:timestamp");
    let input = "k,t|a,2023-12-31T23:59:59Z|a,2024-01-02T00:00:00Z|a,2024-01-02T00:00:00.001Z|\
        a,2024-01-05T12:59:59+01:00|a,2024-01-05T13:00:00+01:00";
    assert_eq!(found(&sandbox, "ref.fs", input), "- early early early late");
    assert_eq!(found(&sandbox, "ref.fs --tolerance 1d", input), "- early - - late");
    assert_eq!(found(&sandbox, "ref.fs --tolerance 0s", input), "- - - - late");
    sandbox.says("fileset probe ref.fs in.csv --tolerance 3", 2, &["with its unit"]);
    sandbox.write("in.csv", "k,t\na,2024-01-05 07:00\n");
    sandbox.says("fileset probe ref.fs in.csv", 1, &["line 2, column \"t\"", "--timezone"]);
    assert_eq!(
        found(&sandbox, "ref.fs --timezone America/New_York", "k,t|a,2024-01-05 07:00"),
        "late"
    );
    let sandbox = built("t,v\n10,a\n", "--as-of t:decimal");
    assert_eq!(found(&sandbox, "ref.fs --tolerance 0.1", "t|9.99|10.1|10.11"), "- a -");
}

#[test]
fn the_longest_prefix_wins_within_each_family_and_key() {
    let rows = "site,net,v\na,10.1.0.0/16,inner\na,0.0.0.0/0,any\na,10.0.0.0/8,outer\na,10.1.2.3,host\n\
        a,2001:db8::/32,six\nb,10.0.0.0/8,other\n";
    let sandbox = built(rows, "--key site,net:cidr");
    let input = "site,ip|a,10.1.2.3|a,10.1.2.4|a,10.2.0.0|a,255.255.255.255|a,2001:DB8::1|a,::1|\
        a,::ffff:10.1.2.3|b,10.1.2.3|b,11.0.0.0";
    assert_eq!(
        found(&sandbox, "ref.fs --on site,ip=net", input),
        "host inner outer any six - host other -"
    );
    sandbox.says(
        "printf 'net\\n10.0.0.1/8\\n' | fileset build -o n.fs --key net:cidr",
        1,
        &["bits set past"],
    );
}

#[test]
fn a_fallback_serves_ranges_and_as_of_rows_past_the_latest_stored() {
    let sandbox = built("k,t,v\na,10,stored\n", "--key k --as-of t:int");
    let database = rusqlite::Connection::open(sandbox.path("rates.db")).unwrap();
    let fill = "CREATE TABLE r (k TEXT, t INTEGER, until INTEGER, v TEXT);
        INSERT INTO r VALUES ('a', 10, 20, 'stored'), ('a', 20, 30, 'newer'), ('b', 5, 6, 'only')";
    database.execute_batch(fill).unwrap();
    let (fallback, input) =
        ("--fallback sqlite:rates.db --table r", "k,t|a,9|a,10|a,15|a,25|b,5|b,6");
    assert_eq!(
        found(&sandbox, &format!("ref.fs {fallback}"), input),
        "- stored stored newer only only"
    );
    sandbox.write("ref.csv", "k,t,until,v\na,10,20,stored\n");
    let ranges = format!("ref.csv --range t:int,until --at t {fallback}");
    assert_eq!(
        found(&sandbox, &format!("{ranges} --key k"), input),
        "- stored stored newer only -"
    );
    sandbox.says(&format!("fileset probe {ranges} in.csv"), 2, &["key"]);
}

#[test]
fn a_network_is_refused_where_an_address_is_probed() {
    let sandbox = sandbox!();
    sandbox.write("zones.csv", "net,zone\n10.0.0.0/8,office\n");
    sandbox.write("in.csv", "net\n10.1.2.3/8\n10.0.0.0/7\n");
    sandbox.ok("fileset build zones.csv -o zones.fs --key net:cidr");
    sandbox.says("fileset probe zones.fs in.csv", 1, &["line 3", "\"10.0.0.0/7\" is a network"]);
    sandbox.says("fileset get zones.fs 10.0.0.0/7", 1, &["is a network"]);
    let kept = sandbox.ok("fileset probe zones.fs in.csv --rejects bad.csv");
    assert_eq!(kept, "net,zone\n10.1.2.3/8,office\n");
}
