//! Guards, kept generations, pinning, rollback and diff.

use fileset::{ErrorKind, Fileset};

use crate::{kept, numbered, rows, with_fileset};

const REBUILD: &str = "fileset build ref.csv -o ref.fs --key k";

#[test]
fn an_empty_source_replaces_rows_only_when_allowed() {
    let sandbox = with_fileset("k,v\n1,a\n", "--key k");
    for empty in ["k,v\n", "k,v\n,a\n"] {
        let words = ["the source is empty", "has 1 row; --min-rows 0"];
        sandbox.write("ref.csv", empty).says(REBUILD, 1, &words);
    }
    sandbox.says("fileset update ref.fs ref.csv --min-rows 2", 1, &["have 1 row, fewer"]);
    sandbox.write("none.jsonl", "").says(
        "fileset build none.jsonl -o ref.fs --key k",
        1,
        &["empty"],
    );
    assert_ne!(
        sandbox.write("nothing.csv", "").run("fileset build nothing.csv -o ref.fs --key k").status,
        0
    );
    assert_eq!((kept(&sandbox), rows(&sandbox, "ref.fs")), (vec![1], "1,a".into()));
    sandbox.ok(&format!("{REBUILD} --min-rows 0; {REBUILD}"));
    assert_eq!(rows(&sandbox, "ref.fs"), "");
}

#[test]
fn guards_hold_builds_and_updates_to_their_exact_limits() {
    for writer in [REBUILD, "fileset update ref.fs --delete gone.csv"] {
        let sandbox = with_fileset(&numbered(10, "a"), "--key k");
        let files = sandbox
            .write("ref.csv", numbered(8, "a"))
            .write("gone.csv", "k\n8\n9\n")
            .list("ref.fs");
        sandbox.says(&format!("{writer} --min-rows 9"), 1, &["8 rows, fewer than --min-rows 9"]);
        let words = ["from 10 to 8, a loss of 20%, more than --max-shrink 19.9%"];
        sandbox.says(&format!("{writer} --max-shrink 19.9"), 1, &words);
        assert_eq!(sandbox.list("ref.fs"), files);
        sandbox.ok(&format!("{writer} --min-rows 8 --max-shrink 20%"));
        assert_eq!(kept(&sandbox), [1, 2]);
    }
}

#[test]
fn two_generations_are_kept_until_keep_says_otherwise() {
    let sandbox = with_fileset("k,v\n1,a\n", "--key k");
    let update = "date +k,v%n2,%s%N | fileset update ref.fs";
    sandbox.ok(&format!("{REBUILD}; {update}"));
    assert_eq!(kept(&sandbox), [2, 3]);
    sandbox.ok(&format!("{update} --keep 4; {REBUILD}; {update}"));
    assert_eq!(kept(&sandbox), [3, 4, 5, 6]);
    sandbox.ok(&format!("{REBUILD} --keep 1"));
    assert_eq!(
        (kept(&sandbox), sandbox.list("ref.fs").len()),
        (vec![7], 4 - usize::from(sandbox.is_in_store()))
    );
    sandbox.says(&format!("{REBUILD} --keep 0"), 2, &["--keep"]);
}

#[test]
fn every_reader_takes_a_pinned_generation_and_no_writer_does() {
    let sandbox = with_fileset("k,v\n1,old\n", "--key k");
    sandbox.write("ref.csv", "k,v\n2,new\n").ok(REBUILD);
    sandbox.write("in.csv", "k\n1\n").write("job.toml", "[[lookup]]\nreference = 'ref.fs@1'\n");
    for reader in [
        "get ref.fs@1 1",
        "dump ref.fs@1",
        "probe ref.fs@1 in.csv --reload",
        "probe --job job.toml in.csv",
    ] {
        assert_eq!(sandbox.ok(&format!("fileset {reader}")), "k,v\n1,old\n");
    }
    assert!(sandbox.ok("fileset explain ref.fs@1 in.csv").starts_with("1 row: 1 hit"));
    assert_eq!(crate::info(&sandbox, "ref.fs@1")["generation"], 1);
    sandbox.ok("fileset verify ref.fs@1");
    for writer in ["build ref.csv --key k -o", "update --delete in.csv", "compact", "rollback"] {
        sandbox.says(&format!("fileset {writer} ref.fs@1"), 2, &["cannot be changed"]);
    }
    sandbox.ok(REBUILD);
    sandbox.says("fileset get ref.fs@1 1", 2, &["no generation 1", "[2, 3]", "--keep"]);
}

#[test]
fn a_rerun_of_an_update_leaves_the_way_back_open() {
    let (old, new) = ("k,at,v\n1,5,a\n1,6,b\n", "k,at,v\n1,5,x\n1,6,y\n");
    for (flags, delete) in [
        ("--key k,at", ""),
        ("--key k --on-duplicate all", ""),
        ("--key k --as-of at:int", ""),
        ("--key k --as-of at:int", "--delete gone.csv"),
    ] {
        let sandbox = with_fileset(old, flags);
        sandbox.write("new.csv", new).write("gone.csv", "k\n1\n");
        sandbox.ok(&format!("for _ in 1 2 3 4; do fileset update ref.fs new.csv {delete}; done"));
        assert_eq!(kept(&sandbox), [1, 4, 5], "{flags}");
        assert_eq!(rows(&sandbox, "ref.fs@-1"), "1,5,a 1,6,b");
        sandbox.says("fileset dump ref.fs@-2", 2, &["no generation that far back", "[1, 4, 5]"]);
        sandbox.ok("fileset rollback ref.fs");
        assert_eq!(rows(&sandbox, "ref.fs"), "1,5,a 1,6,b");
    }
}

#[test]
fn a_pinned_generation_stays_for_as_long_as_its_reader() {
    let sandbox = with_fileset("k,v\n1,old\n", "--key k --keep 1");
    let path = sandbox.write("ref.csv", "k,v\n1,new\n").path("ref.fs");
    let unpinned = Fileset::open(&path).unwrap();
    let pinned = unpinned.pinned().unwrap();
    sandbox.ok(&format!("{REBUILD}; {REBUILD}"));
    assert_eq!((kept(&sandbox), rows(&sandbox, "ref.fs@1")), (vec![1, 3], "1,old".into()));
    assert!(pinned.newer().unwrap().is_none());
    sandbox.says("fileset rollback ref.fs", 2, &["no generation before"]);
    let second = Fileset::open(sandbox.path("ref.fs@1")).unwrap();
    drop(pinned);
    sandbox.ok(&format!("{REBUILD}; fileset verify ref.fs@1"));
    drop(second);
    // Another test's child may have the descriptor, between its fork and its exec.
    sandbox.ok(&format!("for _ in 1 2 3; do {REBUILD}; done"));
    assert_eq!(kept(&sandbox), [7]);
    // Windows may keep the partition that `unpinned` maps.
    assert!((4..=4 + usize::from(cfg!(windows))).contains(&sandbox.list("ref.fs").len()));
    assert_eq!(unpinned.pinned().unwrap_err().kind(), ErrorKind::NotFound);
}

#[test]
fn a_newer_generation_maps_only_its_new_files() {
    let sandbox = with_fileset(&numbered(5000, "a"), "--key k");
    let first = Fileset::open(sandbox.path("ref.fs")).unwrap();
    // A reader that mapped the base again would find it gone.
    sandbox.ok("printf 'k,v\\n1,b\\n' | fileset update ref.fs; rm ref.fs/g1-*");
    let second = first.newer().unwrap().unwrap();
    assert_eq!(second.generation(), 2);
    assert!(second.get(&["7".into()]).unwrap().is_some());
}

#[test]
#[cfg_attr(windows, ignore = "needs flock")]
fn a_writer_waits_its_turn_for_as_long_as_it_is_told() {
    let sandbox = with_fileset("k,v\n1,a\n", "--key k");
    let hold = "exec 7>> ref.fs/fileset.lock; flock 7";
    for writer in [
        REBUILD,
        "fileset update ref.fs ref.csv",
        "fileset compact ref.fs",
        "fileset rollback ref.fs",
    ] {
        sandbox.says(&format!("{hold}; {writer} --wait 50ms"), 2, &["another process", "--wait"]);
        sandbox.ok(&format!("{hold}; {writer} --wait 1m & sleep 0.2; flock -u 7; wait $!"));
    }
}

#[test]
fn writers_write_their_stats() {
    let sandbox = with_fileset("k,v\n1,a\n2,b\n", "--key k --stats built.json");
    sandbox
        .write("new.csv", "k,v\n2,c\n3,d\n")
        .ok("fileset update ref.fs new.csv --stats new.json");
    let [built, updated] = ["built.json", "new.json"]
        .map(|name| serde_json::from_str::<serde_json::Value>(&sandbox.read(name)).unwrap());
    assert_eq!([&built["generation"], &built["rows"]], [1, 2]);
    assert_eq!([&updated["generation"], &updated["keys_added"], &updated["rows"]], [2, 1, 3]);
    assert!([built, updated].iter().all(|it| it["duration_seconds"].as_f64().unwrap() > 0.0));
    for path in ["new.csv", "absent/stats.json"] {
        sandbox.says(&format!("fileset update ref.fs new.csv --stats {path}"), 2, &["--stats"]);
    }
    assert_eq!(kept(&sandbox), [1, 2]);
}

#[test]
fn a_rolled_back_generation_stays_until_the_next_and_its_number_is_not_used_again() {
    let sandbox = with_fileset("k,v\n1,good\n", "--key k");
    sandbox.says("fileset rollback ref.fs", 2, &["no generation before"]);
    sandbox.write("ref.csv", "k,v\n1,bad\n").ok(&format!("{REBUILD}; fileset rollback ref.fs"));
    assert_eq!([rows(&sandbox, "ref.fs"), rows(&sandbox, "ref.fs@2")], ["1,good", "1,bad"]);
    sandbox.ok("printf 'k,v\\n2,new\\n' | fileset update ref.fs");
    assert_eq!((kept(&sandbox), rows(&sandbox, "ref.fs")), (vec![1, 3], "1,good 2,new".into()));
}

#[test]
fn a_damaged_generation_can_be_left_by_rollback_or_build_and_never_entered() {
    let sandbox = with_fileset("k,v\n1,a\n", "--key k --keep 3");
    sandbox.ok(&format!("{REBUILD}; {REBUILD}; rm ref.fs/g1-* ref.fs/g3.manifest"));
    sandbox.says("fileset get ref.fs 1", 2, &["g3.manifest", "roll it back"]);
    sandbox.ok("fileset rollback ref.fs; fileset get ref.fs 1");
    sandbox.says("fileset rollback ref.fs", 2, &["g1-", "missing"]);
    sandbox
        .write("ref.fs/fileset.current", "garbage")
        .ok(&format!("{REBUILD}; fileset verify ref.fs"));
}

#[test]
fn diff_lists_added_removed_and_changed_keys() {
    let sandbox = with_fileset("k,v\n1,same\n2,old\n3,gone\n4,\n", "--key k");
    sandbox.write("ref.csv", "v,k\nsame,1\nnew,2\nfilled,4\nhere,5\n").ok(REBUILD);
    let found = sandbox.says("fileset diff ref.fs@1 ref.fs | sort", 1, &["4 differences"]);
    assert_eq!(found.stdout, "2,changed\n3,removed\n4,changed\n5,added\nk,_change\n");
    assert_eq!(sandbox.ok("fileset diff ref.fs@2 ref.fs"), "k,_change\n");
    sandbox.ok(&format!("{REBUILD} --select k"));
    sandbox.says("fileset diff ref.fs@2 ref.fs", 1, &["0 differences", "\"v\" was removed"]);
    sandbox.ok(&format!("{REBUILD}:int"));
    sandbox.says("fileset diff ref.fs@3 ref.fs", 2, &["keys differ"]);
}
