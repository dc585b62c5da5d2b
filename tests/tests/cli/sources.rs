//! Patterns, archives and fixed-width text, wherever a table is named.

use fileset_tests::{Sandbox, sandbox};

fn generation(sandbox: &Sandbox, build: &str) -> u64 {
    let info = sandbox
        .ok(&format!("fileset build {build} -o r.fs --if-changed; fileset info r.fs --json"));
    serde_json::from_str::<serde_json::Value>(&info).unwrap()["generation"].as_u64().unwrap()
}

#[test]
fn a_pattern_is_a_source_a_reference_and_a_path_in_a_job() {
    let sandbox = sandbox!();
    sandbox.write("j/t/day=1/a.csv", "id\n1\n").write("j/t/day=2/a.csv", "id\n2\n");
    sandbox.write("j/job.toml", "[[lookup]]\nreference = 't/*/*.csv'\non = 'id'");
    sandbox.write("in.csv", "id\n2\n").ok("fileset build 'j/t/*' -o r.fs --key id");
    for lookup in ["r.fs", "'j/**/*.csv' --on id", "--job j/job.toml"] {
        assert_eq!(sandbox.ok(&format!("fileset probe {lookup} < in.csv")), "id,day\n2,2\n");
    }
    sandbox.says("fileset probe 'j/*.csv' in.csv --on id", 2, &["j/*.csv", "no data file"]);
    sandbox.says("fileset probe 'j/t/*' in.csv --on id -o j/t/day=1/a.csv", 2, &["already"]);
}

#[test]
fn if_changed_follows_a_pattern_and_an_archive() {
    let sandbox = sandbox!();
    sandbox.write("a.csv", "id\n1\n");
    let after = |change: &str, source: &str| {
        sandbox.ok(change);
        generation(&sandbox, &format!("{source} --key id"))
    };
    assert_eq!(after("", "'*.csv'"), 1);
    assert_eq!(after("touch other.txt", "'*.csv'"), 1);
    assert_eq!(after("printf 'id\\n2\\n' > b.csv", "'*.csv'"), 2);
    assert_eq!(after("python3 -m zipfile -c all.zip a.csv b.csv", "all.zip"), 3);
    assert_eq!(after("", "all.zip"), 3);
    assert_eq!(after("", "all.zip/a.csv"), 4);
    assert_eq!(after("echo 3 >> a.csv; python3 -m zipfile -c all.zip a.csv", "all.zip/a.csv"), 5);
}

#[test]
fn an_update_has_the_builds_widths_unless_its_table_is_of_another_kind() {
    let sandbox = sandbox!();
    sandbox
        .write("ref.dat", "0001a\n0002b\n")
        .write("new/a.dat", "0003c\n")
        .write("gone", "0002\n");
    sandbox.write("d.csv", "id,v\n4,d\n").write("e.txt", "v;id\ne;5\n");
    sandbox.ok("fileset build ref.dat -o r.fs --widths id:4,v:20 --key id:int");
    for source in ["'new/*' --delete gone", "d.csv", "e.txt", "< <(echo 0006f)"] {
        sandbox.ok(&format!("fileset update r.fs {source}"));
    }
    sandbox.ok("echo 7g | fileset update r.fs --widths id:1,v:1");
    sandbox.says("cat d.csv | fileset update r.fs", 2, &["not fixed-width", "built with --widths"]);
    sandbox.ok("cat d.csv | fileset update r.fs --input-format csv");
    assert_eq!(
        sandbox.ok("fileset dump r.fs | sort | xargs"),
        "0001,a 0003,c 0006,f 4,d 5,e 7,g id,v\n"
    );

    sandbox.write("job.toml", "[[lookup]]\nreference = 'ref.dat'\non = 'id'\n[lookup.reference_option]\nwidths = 'id:4,v:1'");
    assert_eq!(
        sandbox.ok("echo 0002 | fileset probe --job job.toml --widths id:4"),
        "id,v\n0002,b\n"
    );
}

#[test]
fn a_union_serves_a_build_its_updates_and_a_reference() {
    let sandbox = sandbox!();
    sandbox.write("t/a.csv", "id,a\n1,x\n").write("t/b.csv", "b,id\ny,2\n");
    sandbox.write("u/a.csv", "id,b\n3,z\n").write("u/b.csv", "id,a\n4,w\n");
    sandbox.says("fileset build t -o r.fs --key id", 2, &["b.csv", "--union-by-name"]);
    sandbox.ok("fileset build t -o r.fs --key id --union-by-name; fileset update r.fs u");
    assert_eq!(sandbox.ok("fileset dump r.fs | sort | xargs"), "1,x, 2,,y 3,,z 4,w, id,a,b\n");
    let probe = "fileset probe t t/b.csv --on id --select a,b:c --reference-option union-by-name";
    assert_eq!(sandbox.ok(probe), "b,id,a,c\ny,2,,y\n");
}

#[test]
fn malformed_fixed_width_lines_are_rejected_and_the_rejects_can_be_read_again() {
    let sandbox = sandbox!();
    sandbox
        .write("ref.csv", "id,v\n1,a\n")
        .write("in/day=1/a.dat", b"1 x\n2 y\n1 too long\n1 \xff\n1 z\n");
    let probe = "fileset probe ref.csv --on id --widths id:2,t:1 --on-malformed reject";
    assert_eq!(
        sandbox.ok(&format!("{probe} in --rejects rejects.csv")),
        "id,t,day,v\n1,x,1,a\n1,z,1,a\n"
    );
    let rejects = sandbox.read("rejects.csv");
    assert!(rejects.contains("malformed,1 too long\n") && rejects.contains("1 \\xFF"), "{rejects}");
    sandbox.write("ref.csv", "id,v\n2,b\n");
    assert_eq!(
        sandbox.ok(&format!("{probe} rejects.csv --rejects again.csv")),
        "id,t,day,v\n2,y,1,b\n"
    );
}
