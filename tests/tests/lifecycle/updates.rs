//! What an update replaces, what it tells, and what it costs.

use fileset_tests::Sandbox;

use crate::{info, kept, numbered, rows, with_fileset};

/// Updates from `changes`, checks what is said, and returns the rows afterwards.
#[track_caller]
fn update(sandbox: &Sandbox, flags: &str, changes: &str, words: &[&str]) -> String {
    sandbox.write("changes.csv", changes);
    sandbox.says(&format!("fileset update ref.fs {flags} changes.csv"), 0, words);
    rows(sandbox, "ref.fs")
}

#[test]
fn deletes_come_before_upserts_and_both_follow_the_key_rules() {
    let sandbox = with_fileset("k,v\na,1\nb,1\nc,1\n", "--key k:nocase");
    sandbox.write("gone.csv", "k\nB\n c\nabsent\n");
    let words = [
        "1 key added, 2 replaced, 1 deleted; 3 rows, from 3",
        "1 row with a null key",
        "\"extra\"",
    ];
    let changes = "V,extra,K\n2,,A\n2,,c\n2,,d\n2,,\n";
    assert_eq!(update(&sandbox, "--delete gone.csv", changes, &words), "A,2 c,2 d,2");
}

#[test]
fn a_faulty_update_changes_nothing() {
    let sandbox = with_fileset("k,v\n1,5\n", "--key k:int --type v:int");
    for (changes, status, word) in [
        ("k,v\n2,1\n02,1\n", 1, "line 2 and changes.csv, line 3"),
        ("k,v\n2,1\n2,1\n", 1, "a flag of `fileset build`"),
        ("k,v\n2,1\n3,1.5\n", 1, "line 3, column \"v\": \"1.5\""),
        ("k,v\nx,1\n", 1, "\"x\" is not an integer"),
        ("k\n1\n", 2, "needs every column"),
    ] {
        sandbox.write("changes.csv", changes);
        sandbox.says("fileset update ref.fs changes.csv --delete ref.csv", status, &[word]);
    }
    assert_eq!((kept(&sandbox), rows(&sandbox, "ref.fs")), (vec![1], "1,5".into()));
}

#[test]
fn a_new_row_must_beat_the_stored_one_and_the_rows_that_lose_are_counted() {
    let sandbox = with_fileset("k,v\na,9\nb,2\n", "--key k --on-duplicate max:v");
    let words = ["1 replaced", "left out 4 rows with a duplicate key"];
    assert_eq!(update(&sandbox, "", "k,v\na,1\na,3\na,2\nb,10\nb,3\n", &words), "a,9 b,10");
    sandbox.write("gone.csv", "k\na\n");
    assert_eq!(update(&sandbox, "--delete gone.csv", "k,v\na,1\n", &[]), "a,1 b,10");
}

#[test]
fn rows_that_change_nothing_are_not_written() {
    let sandbox = with_fileset("k,v\na,1\nb,2\n", "--key k");
    let words = ["0 keys added, 0 replaced, 0 deleted"];
    assert_eq!(update(&sandbox, "", "k,v\nb,2\na,1\n", &words), "a,1 b,2");
    assert_eq!(info(&sandbox, "ref.fs")["layers"], 1);
}

#[test]
fn under_all_a_keys_new_rows_replace_all_its_old_ones() {
    let sandbox = with_fileset("k,v\na,1\na,2\na,3\nb,1\n", "--key k --on-duplicate all");
    assert_eq!(update(&sandbox, "", "k,v\na,5\na,4\n", &["3 rows, from 4"]), "a,4 a,5 b,1");
    sandbox.says("fileset update ref.fs changes.csv --since v", 2, &["--on-duplicate all"]);
}

#[test]
fn a_range_is_replaced_or_deleted_by_its_start_and_the_key_keeps_its_others() {
    let sandbox =
        with_fileset("k,from,to\na,,5\na,5,\nb,1,2\nb,2,3\n", "--key k --range from:int,to");
    sandbox.says(
        "printf 'k,from,to\\na,9,\\n' | fileset update ref.fs",
        1,
        &["overlap", "a row of the fileset"],
    );
    assert_eq!(
        update(&sandbox, "", "k,from,to\na,5,9\na,9,\n", &[]),
        "a,,5 a,5,9 a,9, b,1,2 b,2,3"
    );
    let words = ["0 keys added, 1 replaced, 0 deleted"];
    assert_eq!(update(&sandbox, "--delete", "k,from\na,\nb,7\n", &words), "a,5,9 a,9, b,1,2 b,2,3");
    assert_eq!(update(&sandbox, "--delete", "k\nb\n", &["1 deleted"]), "a,5,9 a,9,");
}

#[test]
fn with_no_key_an_as_of_row_is_named_by_its_time() {
    let sandbox = with_fileset("day,v\n2024-01-01,a\n2024-02-01,b\n", "--as-of day:date");
    update(&sandbox, "", "day,v\n2024-02-01,c\n2024-03-01,d\n", &[]);
    assert_eq!(update(&sandbox, "--delete", "day\n2024-01-01\n", &[]), "2024-02-01,c 2024-03-01,d");
}

#[test]
fn since_takes_rows_at_or_past_the_highest_value_and_remembers_it() {
    let sandbox = with_fileset("k,at\na,9\nb,10\n", "--key k");
    let changes = "k,at\nearly,9\nequal,10\nlate,100\nnull,\n";
    let words = ["left out 2 rows before --since"];
    assert_eq!(update(&sandbox, "--since at", changes, &words), "a,9 b,10 equal,10 late,100");
    // Neither a delete nor a plain update moves the mark.
    update(&sandbox, "--delete", "k\nlate\nequal\n", &[]);
    update(&sandbox, "", "k,at\na,500\n", &[]);
    assert_eq!(update(&sandbox, "--since at", "k,at\nc,99\nd,200\n", &[]), "a,500 b,10 d,200");
    sandbox.ok("fileset rollback ref.fs");
    assert_eq!(update(&sandbox, "--since at", "k,at\ne,150\n", &[]), "a,500 b,10 e,150");
}

#[test]
fn rows_from_elsewhere_do_not_set_the_first_mark() {
    let built: String = (0..200).map(|row| format!("key{row},{}\n", row % 11)).collect();
    for (compacts, earliest) in [(false, "10"), (true, "9")] {
        let sandbox = with_fileset(&format!("k,at\n{built}"), "--key k");
        update(&sandbox, "", "k,at\nfetched,500\n", &[]);
        if compacts {
            sandbox.ok("fileset compact ref.fs");
        }
        let rows = update(&sandbox, "--since at", "k,at\nnew,9\nnew2,10\nnew3,11\n", &[]);
        let taken: Vec<_> = rows.split(' ').filter(|row| row.starts_with("new")).collect();
        assert!(taken[0].ends_with(earliest) && taken.contains(&"new3,11"), "{taken:?}");
    }
}

#[test]
fn since_reads_a_query() {
    let sandbox = fileset_tests::sandbox!();
    let database = rusqlite::Connection::open(sandbox.path("crm.db")).unwrap();
    let run = |sql| database.execute_batch(sql).unwrap();
    run("CREATE TABLE t (k INTEGER, at TEXT); INSERT INTO t VALUES (1, '2024-01-02 10:00:00')");
    sandbox.ok("fileset build sqlite:crm.db --table t -o ref.fs --key k");
    run("INSERT INTO t VALUES (2, '2024-01-02 07:00:00'), (3, '2024-01-10 00:00:00')");
    sandbox.ok("fileset update ref.fs sqlite:crm.db --query 'SELECT * FROM t' --since at");
    assert_eq!(rows(&sandbox, "ref.fs"), "1,2024-01-02 10:00:00 3,2024-01-10 00:00:00");
}

#[test]
fn small_updates_write_little_and_layers_stay_few() {
    let sandbox = with_fileset(&numbered(5000, "old"), "--key k");
    let base = sandbox.sizes("ref.fs").into_iter().find(|it| it.0.ends_with(".partition")).unwrap();
    sandbox.ok("for k in $(seq 20); do printf 'k,v\\n%s,new\\n' $k | fileset update ref.fs; done");
    let others: u64 = sandbox.sizes("ref.fs").iter().filter(|it| **it != base).map(|it| it.1).sum();
    assert!(others < base.1 / 10, "{others}");
    assert_eq!(info(&sandbox, "ref.fs")["layers"], 2);

    let before = rows(&sandbox, "ref.fs");
    sandbox.says("fileset compact ref.fs", 0, &["compacted", "5,000 rows"]);
    sandbox.says("fileset compact ref.fs", 0, &["nothing to merge"]);
    assert_eq!((kept(&sandbox), rows(&sandbox, "ref.fs")), (vec![21, 22], before));
    update(&sandbox, "", &numbered(2500, "half"), &[]);
    assert_eq!(info(&sandbox, "ref.fs")["layers"], 1);
}

#[test]
fn a_tombstone_hides_its_key_through_merges_of_the_layers_above_the_base() {
    // The middle layer must pass 2 MiB to stay apart from the top one.
    let wide = |keys: std::ops::Range<usize>| {
        let (value, rows) = (keys.start.to_string().repeat(50_000), keys.into_iter());
        format!(
            "k,v\n{}",
            rows.map(|key| format!("{key},{key}{}\n", &value[..50_000])).collect::<String>()
        )
    };
    let sandbox = with_fileset(&wide(0..300), "--key k");
    sandbox.write("middle.csv", wide(250..300)).ok("fileset update ref.fs middle.csv");
    sandbox
        .ok("for k in 1 260 2; do printf 'k\\n%s\\n' $k | fileset update ref.fs --delete -; done");
    let hits = "(echo k; seq 0 299) | fileset probe ref.fs --select k --rejects r.csv -o out.csv; cat r.csv";
    let expected = "k,_row,_lookup,_reason\n1,2,ref,miss\n2,3,ref,miss\n260,261,ref,miss\n";
    assert_eq!((&*sandbox.ok(hits), &info(&sandbox, "ref.fs")["layers"]), (expected, &3.into()));
    assert_eq!(sandbox.ok(&format!("fileset compact ref.fs; {hits}")), expected);
}

#[test]
fn times_of_day_stay_times_in_a_fileset() {
    let rows = "k,from,to,n\na,9:30,2 PM,1\n";
    for (flags, key, spelled) in [
        ("--key from:time", "", r#""key":["from:time"]"#),
        ("--range from:time,to", "--at", r#""range":["from:time","to"]"#),
        ("--type from:time --as-of from", "--at", r#""as_of":"from:time""#),
    ] {
        let sandbox = with_fileset(rows, flags);
        assert!(info(&sandbox, "ref.fs").to_string().contains(spelled), "{flags}");
        sandbox.write("new.csv", "k,from,to,n\na,09:30:00,14:00,2\n");
        let found = sandbox.ok(&format!(
            "number() {{ fileset get ref.fs {key} \"$1\" | tail -1 | cut -d, -f4; }}
             number 09:30:00; fileset update ref.fs new.csv; number '9:30 AM'"
        ));
        assert_eq!((&*found, &info(&sandbox, "ref.fs")["rows"]), ("1\n2\n", &1.into()));
    }
}

#[test]
fn times_and_infinities_rank_against_stored_rows() {
    for (policy, values) in [
        ("max:v:time", ["9:30", "10:00", "9:45"]),
        ("max:v", ["2024-01-01", "infinity", "2025-01-01"]),
        ("min:v", ["2024-01-01", "-infinity", "2023-01-01"]),
    ] {
        let [lesser, best, late] = values;
        let flags = format!("--key k --on-duplicate {policy}");
        let sandbox = with_fileset(&format!("k,v\n1,{lesser}\n1,{best}\n2,{lesser}\n"), &flags);
        sandbox.write("new.csv", format!("k,v\n1,{late}\n2,{best}\n"));
        sandbox.ok("fileset update ref.fs new.csv");
        assert_eq!(rows(&sandbox, "ref.fs"), format!("1,{best} 2,{best}"));
    }
}
