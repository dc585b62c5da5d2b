//! Build, probe, get, info, dump and verify, with plain keys.

use fileset_tests::{Sandbox, sandbox};

fn built() -> Sandbox {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "id,name\n042,Acme\n42,\"Globex, Inc\"\n,nobody\n");
    sandbox.write("in.csv", "n,id,name\n1,42,a\n2,7,b\n3,,c\n4, 042 ,d\n");
    sandbox.says("fileset build ref.csv -o r.fs --key id", 0, &["2 rows", "1 row with a null key"]);
    sandbox
}

const JOINED: &str =
    "n,id,name,name_right\n1,42,a,\"Globex, Inc\"\n2,7,b,\n3,,c,\n4, 042 ,d,Acme\n";

#[test]
#[cfg_attr(windows, ignore = "needs Unix's /dev")]
fn a_fileset_and_a_plain_file_give_one_answer_from_files_and_pipes() {
    let sandbox = built();
    for script in [
        "fileset probe r.fs in.csv",
        "cat in.csv | fileset probe r.fs -",
        "fileset probe ref.csv in.csv --on id",
        "fileset probe <(cat ref.csv) in.csv --on id",
        "cat ref.csv | fileset build -o piped.fs --key ID; fileset probe piped.fs in.csv",
    ] {
        assert_eq!(sandbox.ok(script), JOINED, "{script}");
    }
}

#[test]
fn stats_account_for_every_row() {
    let sandbox = built();
    sandbox.says(
        "fileset probe r.fs in.csv --stats s.json",
        0,
        &["4 rows in", "2 hits, 1 miss, 1 null key"],
    );
    let stats: serde_json::Value = serde_json::from_str(&sandbox.read("s.json")).unwrap();
    let lookup = &stats["lookups"][0];
    let counts = [&stats["rows_out"], &lookup["hits"], &lookup["misses"], &lookup["null_keys"]];
    assert_eq!(counts, [4, 2, 1, 1]);
}

#[test]
fn on_pairs_by_name_and_then_by_position() {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "a,b,v\nx,yz,1\nxy,z,2\n").write("in.csv", "b,p\nz,xy\nyz,x\n");
    sandbox.ok("fileset build ref.csv -o r.fs --key a,b");
    for on in ["p=a", "b,p", "p,b", "b=b --on p"] {
        let output = sandbox.ok(&format!("fileset probe r.fs in.csv --on {on} --select v:w,a"));
        assert_eq!(output, "b,p,w,a\nz,xy,2,xy\nyz,x,1,x\n");
    }
    sandbox.says("fileset probe r.fs in.csv --on p,b,p", 2, &["too many"]);
}

#[test]
fn warm_reads_a_read_only_copy_and_changes_nothing() {
    let sandbox = built();
    sandbox.ok("cp -r r.fs copy.fs; chmod -R a-w copy.fs");
    sandbox.says("fileset warm copy.fs", 0, &["of copy.fs into memory"]);
    sandbox.ok("diff -r r.fs copy.fs; chmod -R u+w copy.fs");
    sandbox.says("fileset warm absent.fs", 2, &["absent.fs"]);
}

#[test]
fn get_info_dump_and_verify_read_a_fileset() {
    let sandbox = built();
    assert_eq!(sandbox.ok("fileset get r.fs 042"), "id,name\n042,Acme\n");
    assert_eq!(sandbox.says("fileset get r.fs 7", 1, &["no row"]).stdout, "");
    sandbox.says("fileset get r.fs 1 2", 2, &["(id)"]);
    assert_eq!(
        sandbox.ok("fileset dump r.fs | LC_ALL=C sort"),
        "042,Acme\n42,\"Globex, Inc\"\nid,name\n"
    );
    let info: serde_json::Value =
        serde_json::from_str(&sandbox.ok("fileset info r.fs --json")).unwrap();
    assert_eq!((&info["rows"], &info["key"][0]), (&2.into(), &"id:text".into()));

    sandbox.ok(
        "fileset verify r.fs; printf '!' | dd of=$(echo r.fs/*.partition) bs=1 seek=2 conv=notrunc",
    );
    sandbox.says("fileset verify r.fs", 1, &[".partition", "at byte 0"]);
    sandbox.says("fileset probe r.fs in.csv -o out.csv", 2, &["damaged"]);
    assert!(!sandbox.path("out.csv").exists());
}

#[test]
fn bad_rows_are_named_and_leave_the_old_fileset() {
    let sandbox = built();
    let before = sandbox.list("r.fs");
    sandbox.write("bad.csv", "id,v\n1,5\n9.5,x\n1,7\n");
    for (flags, words) in [
        ("--key id", ["1 duplicate key", "id = \"1\"", "line 2", "line 4", "--on-duplicate"]),
        ("--key id:int", ["bad.csv", "line 3", "\"id\"", "\"9.5\"", "--key"]),
        ("--key id --type v:int", ["bad.csv", "line 3", "\"v\"", "\"x\"", "integer"]),
    ] {
        sandbox.says(&format!("fileset build bad.csv -o r.fs {flags}"), 1, &words);
        sandbox.says(&format!("fileset build bad.csv -o new.fs {flags}"), 1, &words);
    }
    assert_eq!(sandbox.list("r.fs"), before);
    assert!(!sandbox.path("new.fs").exists());
}

#[test]
fn no_output_replaces_a_file_that_the_run_needs() {
    let sandbox = built();
    for flags in [
        "--stats in.csv",
        "--rejects ./in.csv",
        "-o ref.csv",
        "--rejects -",
        "-o o.csv --rejects o.csv",
    ] {
        sandbox.says(
            &format!("fileset probe ref.csv in.csv --on id {flags}"),
            2,
            &["name another file"],
        );
    }
    assert_eq!(sandbox.ok("fileset probe r.fs in.csv -o in.csv; cat in.csv"), JOINED);
}

#[test]
fn a_plain_reference_is_as_old_as_its_file() {
    let probe = "fileset probe ref.csv in.csv --on id --max-age 1h";
    built().says(
        &format!("{probe}; touch -t 202001010000 ref.csv; {probe}"),
        1,
        &["4 rows in", "--max-age"],
    );
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let script = "(echo id; seq 300000) > many.csv; fileset probe r.fs many.csv | head -1";
    assert_eq!(built().ok(script), "id,name\n");
}

#[test]
fn completions_and_help_cover_the_flags() {
    let sandbox = sandbox!();
    assert!(sandbox.ok("fileset completions bash").contains("--on-duplicate"));
    assert!(sandbox.ok("fileset probe --help").contains("Examples:"));
}

#[test]
fn each_command_begins_its_help_with_its_summary() {
    let sandbox = sandbox!();
    let help = sandbox.ok("fileset --help");
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands = listed.map_while(|line| line.trim().split_once(' '));
    let commands: Vec<_> = commands.filter(|(name, _)| *name != "help").collect();
    assert!(commands.len() > 10, "{help}");
    for (name, summary) in commands {
        let own = sandbox.ok(&format!("fileset {name} --help"));
        assert_eq!(own.lines().next(), Some(summary.trim()));
    }
}

#[test]
fn binary_values_are_not_guessed_from_a_dump_in_text() {
    let sandbox = built();
    sandbox.ok("fileset build ref.csv -o b.fs --key id --type name:bytes");
    sandbox.says("fileset dump b.fs | fileset update b.fs -", 2, &["\"name\"", "Parquet"]);
    let script = "fileset dump b.fs --format arrow | fileset update b.fs -; fileset get b.fs 042";
    assert_eq!(sandbox.ok(script), "id,name\n042,41636d65\n");
}
