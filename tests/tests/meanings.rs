//! Values keep their meaning on the way through the command.

use fileset_tests::sandbox;

#[test]
fn times_of_day_are_keys_bounds_and_ranks() {
    let sandbox = sandbox!();
    sandbox.write("shifts.csv", "site,from,to,shift\na,6:00,14:00,early\na,2 PM,24:00,late\n");
    sandbox.write("in.csv", "site,t\na,05:59:59\na,9:30\na,14:00:00\n");
    let shifts = |flags: &str| {
        let script = format!("fileset probe shifts.csv in.csv {flags} --select shift");
        sandbox.ok(&format!("{script} | cut -d, -f3 | paste -sd,"))
    };
    assert_eq!(shifts("--key from:time --on t"), "shift,,,late\n");
    assert_eq!(shifts("--range from:time,to --at t"), "shift,,early,late\n");
    assert_eq!(shifts("--type from:time --as-of from --at t --tolerance 3h"), "shift,,,late\n");
    assert_eq!(shifts("--key site --on-duplicate max:from:time"), "shift,late,late,late\n");
    sandbox.says(
        "printf 't\n25:00\n' | fileset probe shifts.csv --key from:time --on t",
        1,
        &["25:00", "time of day"],
    );
}

#[test]
fn infinite_dates_bound_ranges_and_are_written_as_words() {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "from,to,v\n-infinity,2024-01-01,old\n2024-01-01,infinity,new\n");
    sandbox.write("in.csv", "at\n0001-01-01\n9999-12-31\n");
    for (name, day) in [("date", "2024-01-01"), ("timestamp(9)", "2024-01-01T00:00:00")] {
        sandbox.ok(&format!(
            "fileset build ref.csv -o r.fs --range from,to --type 'from:{name},to:{name}'"
        ));
        sandbox.ok("fileset dump r.fs -o ref.parquet");
        assert_eq!(
            sandbox.ok("fileset probe ref.parquet in.csv --range from,to --at at --select from,to"),
            format!("at,from,to\n0001-01-01,-infinity,{day}\n9999-12-31,{day},infinity\n")
        );
    }
}

#[test]
fn a_month_of_tolerance_is_a_calendar_month() {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "d,v\n2024-01-01,a\n").write("in.csv", "d\n2024-02-01\n2024-02-02\n");
    assert_eq!(
        sandbox.ok("fileset probe ref.csv in.csv --as-of d:date --tolerance 1month --select v"),
        "d,v\n2024-02-01,a\n2024-02-02,\n"
    );
}

#[test]
fn quoting_flags_serve_the_command_and_the_job_file() {
    let sandbox = sandbox!();
    sandbox.write("ref.tsv", "id\tv\n1\t\"open\n2\t12\"\n");
    sandbox.write("in.csv", "# note\nid,w\n1,\"say \\\"hi\\\"\"\n");
    sandbox.says("fileset build ref.tsv -o r.fs --key id", 2, &["line 2", "--quote none"]);
    sandbox.ok("fileset build ref.tsv -o r.fs --key id --quote none");
    sandbox.says("fileset probe r.fs in.csv", 2, &["line 3", "--escape"]);
    let expected = "id,w,v\n1,\"say \"\"hi\"\"\",\"\"\"open\"\n";
    assert_eq!(sandbox.ok(r"fileset probe r.fs in.csv --escape '\' --comment '#'"), expected);
    sandbox.write("job.toml", "escape = '\\'\ncomment = '#'\n[[lookup]]\nreference = 'r.fs'\n");
    assert_eq!(sandbox.ok("fileset probe --job job.toml in.csv"), expected);
}

#[test]
fn an_added_json_field_is_named_by_its_own_record() {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "id,name\n1,Ann\n");
    sandbox.write("in.jsonl", "{\"id\":1}\n{\"id\":1,\"name\":2}\n{\"id\":1,\"name_right\":3}\n");
    assert_eq!(
        sandbox.ok("fileset probe ref.csv in.jsonl --on id"),
        "{\"id\":1,\"name\":\"Ann\"}\n{\"id\":1,\"name\":2,\"name_right\":\"Ann\"}\n\
         {\"id\":1,\"name_right\":3,\"name\":\"Ann\"}\n"
    );
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix's /dev")]
fn a_bare_decimal_takes_a_scale_that_only_the_last_row_has() {
    let sandbox = sandbox!();
    let rows: String = (1..20_000).map(|id| format!("{id},1.50\n")).collect();
    sandbox.write("ref.csv", format!("id,v\n{rows}0,-2.0625\n")).write("in.csv", "id\n1\n0\n");
    for (source, first) in
        [("ref.csv", "1.5000"), ("<(cat ref.csv)", "1.50"), ("< ref.csv", "1.50")]
    {
        sandbox.ok(&format!("fileset build -o r.fs --key id --type v:decimal {source}"));
        assert_eq!(
            sandbox.ok("fileset probe r.fs in.csv"),
            format!("id,v\n1,{first}\n0,-2.0625\n")
        );
    }
}
