//! `otherwise`, `--on-hit drop`, and how a plain reference is read.

use fileset_tests::{Sandbox, sandbox};

const BY_ID: &str = "[[lookup]]\nreference = 'id.fs'\nselect = 'sk:key'\n";
const BY_EMAIL: &str = "[[lookup.otherwise]]\nreference = 'email.fs'\n";
const RUN: &str = "fileset probe --job job.toml in.csv --null -";

fn with_job(job: &str) -> Sandbox {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "id,email,sk\n1,a,101\n2,b,102\n").write("job.toml", job);
    sandbox.write("in.csv", "id,email\n1,b\n9,b\n,a\n9,\n,z\n-,\n");
    sandbox.ok("fileset build ref.csv -o id.fs --key id:int --type sk:int");
    sandbox.ok("fileset build ref.csv -o email.fs --key email");
    sandbox
}

#[test]
fn defaults_and_rejects_apply_after_the_last_alternative() {
    let last = "[[lookup.otherwise]]\nreference = 'more.txt'\nno_header = true\ndelimiter = ':'\n\
                on = 'email=column1'\nselect = 'column2'\non_duplicate = 'all'";
    let sandbox = with_job(&format!("{BY_ID}default = 'key=-1'\n{BY_EMAIL}{last}"));
    sandbox.write("more.txt", "z:7\nb:0\nz:8\n");
    let output = sandbox.says(RUN, 0, &["7 rows out", "4 hits, 1 miss, 1 null key"]).stdout;
    assert_eq!(output, "id,email,key\n1,b,101\n9,b,102\n,a,101\n9,,-1\n,z,7\n,z,8\n-,,-1\n");

    sandbox.write("job.toml", format!("{BY_ID}rejects = 'r.csv'\n{BY_EMAIL}")).ok(RUN);
    assert_eq!(sandbox.ok("cut -d, -f3,5 r.csv"), "_row,_reason\n4,miss\n5,miss\n6,null key\n");
}

#[test]
fn alternatives_keep_the_order_of_many_rows() {
    let sandbox = with_job(&format!("{BY_ID}on_miss = 'drop'\n{BY_EMAIL}"));
    let (mut input, mut expected) = ("n,id,email\n".to_owned(), "n,id,email,key\n".to_owned());
    for n in 0..60_000 {
        let (keys, found) = [("2,a", "102"), ("9,a", "101"), ("9,z", "")][n * n % 7 % 3];
        input += &format!("{n},{keys}\n");
        if !found.is_empty() {
            expected += &format!("{n},{keys},{found}\n");
        }
    }
    assert!(
        sandbox.write("in.csv", input).ok(&format!("{RUN} --threads 3 --memory 16M")) == expected
    );
}

#[test]
fn a_faulty_alternative_is_refused_with_its_place() {
    let sandbox = with_job("");
    for (more, word) in [
        ("default = 'sk=1'", "otherwise 1: default belongs to the lookup itself"),
        ("select = 'sk,id'", "otherwise 1: it must select 1 column as"),
        ("on = 'nowhere'", "otherwise 1: --on, in the input"),
        ("onn = 'id'", "otherwise 1: there is no option \"onn\""),
        ("encoding = 'latin1'", "need one that is a plain file"),
    ] {
        sandbox.write("job.toml", format!("{BY_ID}{BY_EMAIL}{more}"));
        assert_eq!(sandbox.says(RUN, 2, &[word]).stdout, "");
    }
}

#[test]
fn dropping_hits_leaves_the_other_rows_as_they_were() {
    let sandbox =
        with_job(&format!("[[lookup]]\nreference = 'id.fs'\non_hit = 'drop'\n{BY_EMAIL}"));
    assert_eq!(sandbox.says(RUN, 0, &["3 rows dropped"]).stdout, "id,email\n9,\n,z\n-,\n");

    sandbox
        .write("all.csv", "id,v\n1,a\n1,b\n")
        .write("in.jsonl", "{\"id\":1}\n{\"id\": 3}\n{\"id\":\"x\"}\n");
    let probe = "fileset probe all.csv in.jsonl --key id:int --on-duplicate all --on-hit drop";
    sandbox.says(probe, 1, &["\"x\""]);
    let output =
        sandbox.says(&format!("{probe} --rejects r.jsonl"), 0, &["1 row dropped, 1 row rejected"]);
    assert_eq!(output.stdout, "{\"id\": 3}\n");
    sandbox.says(&format!("{probe} --select v"), 2, &["takes no --select"]);
}

#[test]
fn a_plain_reference_has_reading_options_of_its_own() {
    let sandbox = sandbox!();
    sandbox
        .write("ref.csv", b"price;name;note\n1.234,5;caf\xe9;NA\n")
        .write("in.csv", "price\n1234.5\n");
    let probe =
        "fileset probe ref.csv in.csv --key price:decimal --reference-option encoding=latin1";
    let more =
        "--reference-option decimal-mark=, --reference-option null=- --reference-option null=NA";
    assert_eq!(sandbox.ok(&format!("{probe} {more}")), "price,name,note\n1234.5,café,\n");
    sandbox.says(&format!("{probe} --reference-option colour=red"), 2, &["no option \"colour\""]);
}
