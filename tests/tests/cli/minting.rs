//! `--mint`: numbers in input order, which are durable and never given twice.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use fileset_tests::{Sandbox, sandbox};

const BUILD: &str = "fileset build ref.csv -o r.fs --key id";
const MINT: &str = "fileset probe r.fs --mint sk --select sk";

fn with_members() -> Sandbox {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "id,sk,name\na,7,Acme\nunknown,-1,\n").ok(BUILD);
    sandbox
}

#[track_caller]
fn number_of(sandbox: &Sandbox, key: &str) -> i64 {
    let output = sandbox.ok(&format!("printf 'id\\n{key}\\n' | {MINT}"));
    output.trim().rsplit(',').next().unwrap().parse().unwrap()
}

#[test]
fn numbers_follow_the_input_at_any_thread_count_and_a_run_is_one_generation() {
    let (mut input, mut expected) = ("id\n".to_owned(), "id,sk\n".to_owned());
    let mut numbers = HashMap::new();
    for n in 0..60_000_u64 {
        let (key, next) = (n * n % 40_009, 8 + numbers.len());
        input += &format!("{key:040}\n");
        expected += &format!("{key:040},{}\n", numbers.entry(key).or_insert(next));
    }
    for flags in ["--threads 1", "--threads 4 --memory 16M"] {
        let sandbox = with_members();
        sandbox.write("in.csv", &input);
        let told = format!("{},{:03} keys minted", numbers.len() / 1000, numbers.len() % 1000);
        assert!(sandbox.says(&format!("{MINT} in.csv {flags}"), 0, &[&told]).stdout == expected);
        assert!(sandbox.ok(&format!("{MINT} in.csv")) == expected);
        let added = sandbox.ok("{ fileset diff r.fs@1 r.fs || true; } | grep -c added");
        assert_eq!(added.trim(), numbers.len().to_string());
        assert_eq!(
            sandbox
                .ok("fileset verify r.fs >&2; fileset rollback r.fs >&2; fileset dump r.fs | wc -l")
                .trim(),
            "3"
        );
    }
}

#[test]
fn no_number_comes_again_after_a_delete_a_rollback_or_a_rebuild() {
    let sandbox = with_members();
    let delete = |key: &str| {
        format!("printf 'id\\n{key}\\n' > gone.csv; fileset update r.fs --delete gone.csv")
    };
    let add = |row: &str| format!("printf 'id,sk,name\\n{row},\\n' | fileset update r.fs -");
    for (before, expected) in [
        (delete("a"), 8),
        (delete("z"), 9),
        ("fileset rollback r.fs".into(), 10),
        (format!("fileset rollback r.fs; {}; {}", add("b,1"), add("c,2")), 11),
        (format!("{BUILD} --keep 1; {BUILD}"), 12),
        (format!("{}; {}; {}; fileset compact r.fs", add("d,50"), delete("d"), delete("z")), 51),
        (format!("echo e,70, >> ref.csv; {BUILD}"), 71),
    ] {
        sandbox.ok(&before);
        assert_eq!(number_of(&sandbox, "z"), expected, "after {before}");
    }
}

#[test]
fn a_number_that_has_left_survives_a_kill() {
    let sandbox = with_members();
    let mut command = sandbox.command(&format!("exec {MINT} --input-format jsonl"));
    let mut probe = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(probe.stdout.take().unwrap()).lines();
    for (key, number) in [("z", 8), ("y", 9), ("z", 8)] {
        writeln!(probe.stdin.as_ref().unwrap(), "{{\"id\":\"{key}\"}}").unwrap();
        assert_eq!(
            lines.next().unwrap().unwrap(),
            format!("{{\"id\":\"{key}\",\"sk\":\"{number}\"}}")
        );
    }
    probe.kill().unwrap();
    probe.wait().unwrap();
    assert_eq!(sandbox.ok("fileset get r.fs y; fileset get r.fs@1 a").lines().count(), 4);
    assert_eq!(["x", "y"].map(|key| number_of(&sandbox, key)), [10, 9]);
}

#[test]
fn runs_at_the_same_time_agree_on_every_key() {
    let sandbox = with_members();
    let runs =
        format!("for n in 1 2 3; do {{ echo id; seq $n $n 3000; }} | {MINT} > $n.out & done; wait");
    let distinct =
        |fields| sandbox.ok(&format!("cat ?.out | cut -d, -f{fields} | sort -u | wc -l"));
    sandbox.ok(&runs);
    assert_eq!(["1", "2", "1,2"].map(|it| distinct(it).trim().to_owned()), ["3001"; 3]);
}

#[test]
fn only_keys_that_are_looked_up_and_not_null_are_minted() {
    let sandbox = with_members();
    sandbox.write("in.csv", "id,go\n,y\nq,n\nz,y\nz  ,y\n");
    let output = sandbox.ok(&format!(
        "{MINT} in.csv --when go=y --default sk=-1 --default name=new --source-column by"
    ));
    assert_eq!(output, "id,go,sk,by\n,y,-1,miss\nq,n,,skipped\nz,y,8,minted\nz  ,y,8,minted\n");
    assert_eq!(sandbox.ok("fileset get r.fs z"), "id,sk,name\nz,8,new\n");
}

#[test]
fn what_cannot_be_minted_is_refused_and_changes_nothing() {
    let sandbox = with_members();
    sandbox
        .write("in.csv", "id\nz\n")
        .write("job.toml", "[[lookup]]\nreference = 'r.fs'\nmint = 'sk'\n".repeat(2));
    sandbox.write("small.csv", "id,sk\na,99\n");
    sandbox.ok("fileset build small.csv -o small.fs --key id --type 'sk:decimal(2,0)'");
    for (flags, status, word) in [
        ("ref.csv --on id --mint sk", 2, "needs a fileset"),
        ("r.fs@1 --mint sk", 2, "pinned"),
        ("r.fs --mint id", 2, "cannot number \"id\""),
        ("r.fs --mint nowhere", 2, "\"nowhere\""),
        ("r.fs --mint name", 1, "\"Acme\""),
        ("small.fs --mint sk", 1, "\"100\""),
        ("--job job.toml", 2, "only once in a job"),
    ] {
        sandbox.says(&format!("fileset probe {flags} < in.csv"), status, &[word]);
    }
    sandbox.ok("printf 'id,sk\\n7,1\\n' | fileset build -o n.fs --key id:text --type id:int");
    sandbox.says(
        "printf 'id\\n007\\n' | fileset probe n.fs --mint sk",
        1,
        &["\"007\" as another key"],
    );
    assert_eq!(number_of(&sandbox, "y"), 8);
}

#[test]
fn rows_that_are_not_minted_meet_each_action_for_misses() {
    for (flags, third) in [("", ",3,\n"), ("--on-miss drop", ""), ("--rejects r.csv", "")] {
        let sandbox = with_members();
        sandbox.write("in.csv", "id,n\na,1\nz,2\n,3\na,4\ny,5\n");
        let output = sandbox.says(&format!("{MINT} in.csv {flags}"), 0, &["4 hits", "1 null key"]);
        assert_eq!(output.stdout, format!("id,n,sk\na,1,7\nz,2,8\n{third}a,4,7\ny,5,9\n"));
    }
}

#[test]
fn numbers_start_above_the_highest_that_was_kept() {
    for (flags, expected) in [("all", 41), ("first", 8), ("last", 41)] {
        let sandbox = sandbox!();
        sandbox.write("ref.csv", "id,sk\na,7\na,40\nb,\nc,-3\n");
        sandbox.ok(&format!("{BUILD} --type sk:int --on-duplicate {flags}"));
        assert_eq!(number_of(&sandbox, "z"), expected, "{flags}");
    }
}

#[test]
fn only_what_every_alternative_misses_is_minted_and_a_rerun_agrees() {
    let job = "[[lookup]]\nreference = 'r.fs'\nselect = 'sk'\nmint = 'sk'\n\
               [[lookup.otherwise]]\nreference = 'emails.csv'\non = 'email'\nselect = 'number'\n";
    let known = "a,ann\n".repeat(150_000);
    let input = format!("id,email\nz,ann\nz,new\ny,ann\n{known}z,ann\nz,\n,new\nx,\n");
    let known = "a,ann,7\n".repeat(150_000);
    let expected = format!(
        "id,email,sk\nz,ann,30\nz,new,31\ny,ann,30\n{known}z,ann,30\nz,,31\n,new,\nx,,32\n"
    );
    for flags in ["--threads 1", "--threads 4 --memory 16M"] {
        let sandbox = with_members();
        sandbox.write("job.toml", job).write("emails.csv", "email,number\nann,30\n");
        let run = format!("fileset probe --job job.toml in.csv {flags}");
        assert!(
            sandbox.write("in.csv", &input).says(&run, 0, &["2 keys minted"]).stdout == expected
        );
        assert!(sandbox.ok(&run) == expected);
        // An update has made the minted members like any other.
        sandbox.ok("printf 'id,sk,name\\nz,31,Zed\\n' | fileset update r.fs -");
        assert_eq!(
            sandbox.write("in.csv", "id,email\nz,ann\n").ok(&run),
            "id,email,sk\nz,ann,31\n"
        );
    }
}

#[test]
fn a_key_that_the_database_has_is_not_minted_and_nor_are_its_numbers() {
    let sandbox = with_members();
    let database = rusqlite::Connection::open(sandbox.path("r.db")).unwrap();
    let script = "create table t(id text, sk int); insert into t values ('b', 20), ('c', 50)";
    database.execute_batch(script).unwrap();
    let run = format!("{MINT} in.csv --fallback sqlite:r.db --table t --source-column by");
    let output = sandbox.write("in.csv", "id\na\nz\nb\nz\n").ok(&run);
    assert_eq!(output, "id,sk,by\na,7,fileset\nz,51,minted\nb,20,database\nz,51,minted\n");
    database.execute_batch("insert into t values ('d', 60)").unwrap();
    let output = sandbox.write("in.csv", "id\ny\nd\n").ok(&run);
    assert_eq!(output, "id,sk,by\ny,61,minted\nd,60,database\n");
    sandbox.says("fileset get r.fs b", 1, &["no row matches"]);
}

#[test]
fn no_other_lookup_may_see_the_members_that_a_job_mints() {
    let (mints, sandbox) = ("[[lookup]]\nreference = 'r.fs'\nmint = 'sk'\n", with_members());
    let reads = |path: &str| format!("[[lookup]]\nreference = '{path}'\n");
    let run = "printf 'id\\nz\\n' | fileset probe --job job.toml";
    for job in [mints.to_owned() + &reads("./r.fs"), reads("r.fs") + mints] {
        sandbox.write("job.toml", job).says(run, 2, &["no other lookup may read it"]);
    }
    sandbox.write("job.toml", reads("r.fs@1") + mints);
    assert_eq!(sandbox.ok(run), sandbox.ok(run));
}

#[test]
fn a_new_member_is_spelt_so_that_the_fileset_reads_it_as_the_same_key() {
    for (kind, known, flags, given, stored) in [
        ("int", "1", "--decimal-mark ,", "1.000", "1000"),
        ("int", "1", "", "007", "007"),
        ("date", "2024-01-01", "--date-format %d/%m/%Y", "03/04/2024", "2024-04-03"),
    ] {
        let sandbox = sandbox!();
        sandbox.write("ref.csv", format!("id,sk\n{known},1\n")).ok(&format!("{BUILD}:{kind}"));
        sandbox.ok(&format!("printf 'id\\n{given}\\n' | {MINT} {flags}"));
        assert_eq!(
            sandbox.ok(&format!("fileset get r.fs {stored}")),
            format!("id,sk\n{stored},2\n")
        );
    }
}

#[test]
fn a_member_with_a_computed_key_survives_its_own_dump() {
    let lets = [
        ("upper(plant) || '-' || part", "--default plant=?"),
        ("coalesce(plant, '') || '-' || coalesce(part, '')", ""),
    ];
    for (code, default) in lets {
        let sandbox = sandbox!();
        sandbox.write("ref.csv", "plant,part,sk\nAB,7,1\n").ok(&format!(
            "fileset build ref.csv -o r.fs --key code --let \"code={code}\" --let 'site=left(code, 2)'
            printf 'code\\nCD-8\\nEF-9\\n' | {MINT} {default}"
        ));
        assert!(sandbox.ok("fileset get r.fs CD-8").ends_with(",2,CD-8,CD\n"));
        for dump in ["d.csv", "d.jsonl", "d.parquet"] {
            let script = format!("fileset dump r.fs -o {dump}; fileset diff r.fs {dump}");
            assert_eq!(sandbox.ok(&format!("{script} --format csv")), "code,_change\n", "{dump}");
        }
        // A row that has its inputs is computed still, and takes over the member.
        sandbox.ok("printf 'plant,part,sk,code\\nCD,8,2,stale\\n' | fileset update r.fs");
        assert!(sandbox.ok("fileset get r.fs CD-8").ends_with("CD,8,2,CD-8,CD\n"));
        let other = format!("printf 'code\\nGH-1\\n' | {MINT} --default plant=X --default part=0");
        sandbox.says(&other, 1, &["\"GH-1\"", "\"X-0\"", "--default"]);
    }
}

#[test]
fn a_key_that_was_deleted_by_version_is_minted_once() {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "id,sk,version\na,1,5\n").ok(&format!(
        "{BUILD} --type version:int --on-duplicate max:version
        printf 'id,sk,version,op\\na,,9,D\\n' | fileset update r.fs --delete-when op=D"
    ));
    assert_eq!(["a", "a", "b"].map(|key| number_of(&sandbox, key)), [2, 2, 3]);
}

#[test]
fn batches_mint_in_their_order_as_one_run() {
    use arrow_array::{cast::AsArray, record_batch};
    use fileset::{Fileset, LookupOptions};

    let sandbox = with_members();
    let options = LookupOptions { mint: Some("sk".into()), ..Default::default() };
    let stage = Fileset::open(sandbox.path("r.fs")).unwrap().stage(options).unwrap();
    let first = record_batch!(("id", Utf8, ["x", "a", "y", "x"])).unwrap();
    let second = record_batch!(("id", Utf8, ["z", "y", "a", "z"])).unwrap();
    let bound = stage.bind(&["id".into()], first.schema()).unwrap();
    for (keys, numbers) in [(first, ["8", "7", "9", "8"]), (second, ["10", "9", "7", "10"])] {
        let found = bound.run(&keys).unwrap();
        let given = found.pieces.iter().flat_map(|it| it.column(0).as_string::<i32>()).flatten();
        assert_eq!((given.collect::<Vec<_>>(), found.hits), (numbers.into(), 4));
    }
    assert_eq!(sandbox.ok("{ fileset diff r.fs@-1 r.fs || true; } | grep -c added"), "3\n");
}
