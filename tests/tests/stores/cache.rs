//! The local cache: whatever becomes of it, the answers are right.

use crate::served::{Served, bytes};

const SPARSE: &str = "fileset probe $FS few.csv --select v";
const DENSE: &str = "fileset probe $FS all.csv --select v";

fn cached_bytes(served: &Served) -> usize {
    let blocks = served.sandbox.ok("find cache -type f -printf '%b\\n'");
    blocks.lines().map(|blocks| 512 * blocks.parse::<usize>().unwrap()).sum()
}

#[test]
fn a_damaged_cache_is_mended() {
    let served = Served::new(1, "--key k");
    let overwrite = |source, place| format!("dd if=/dev/{source} of=$file {place} conv=notrunc");
    for probe in [SPARSE, DENSE] {
        for damage in [
            overwrite("zero", "bs=64 seek=1 count=600"),
            overwrite("urandom", "bs=64 count=2000"),
            overwrite("urandom", "bs=64k seek=4 count=30"),
            "truncate -s 5000 $file".into(),
            "rm $file".into(),
        ] {
            served.sandbox.ok("rm -rf cache");
            served.agrees(probe);
            served.sandbox.ok(&format!("for file in cache/*/*; do {damage}; done"));
            assert!(served.agrees(probe).len() > 2, "{damage} was not noticed");
            assert_eq!(served.agrees(probe).len(), 2, "{damage} was not mended");
        }
    }
}

#[test]
fn it_may_be_cleared_under_a_reader() {
    let served = Served::new(1, "--key k");
    let input = "cat few.csv; for i in 1 2; do sleep 0.5; rm -rf cache; tail -n +2 all.csv; done";
    served.agrees(&format!("({input}) | fileset probe $FS --select v --batch-wait 1ms"));
}

#[test]
#[cfg_attr(windows, ignore = "needs ulimit")]
fn with_nowhere_to_write_it_is_done_without() {
    let served = Served::new(1, "--key k");
    // qemu writes a small file of its own to start any Rust program.
    let limit = match fileset_tests::qemu_script() {
        Some(_) => "ulimit -f 16",
        None => "ulimit -f 0",
    };
    for hindrance in
        [limit, "export FILESET_CACHE=ref.csv", "export FILESET_CACHE=ref.csv TMPDIR=none"]
    {
        served.agrees(&format!("{hindrance}; {SPARSE}; {DENSE}; fileset get $FS 97"));
    }
}

#[test]
#[ignore = "needs strace"]
fn a_disk_that_fills_up_costs_only_the_cache() {
    let served = Served::new(1, "--key k");
    for first_refused in [1, 2] {
        let full = format!(
            "strace -f -qq -A -o log -e pwrite64 -e inject=pwrite64:error=ENOSPC:when={first_refused}+"
        );
        served.sandbox.ok("rm -rf cache log");
        served.agrees(&format!("{full} {SPARSE}; {full} {DENSE}"));
        assert!(served.sandbox.read("log").matches("INJECTED").count() > 3);
        served.agrees(&format!("{SPARSE}; {DENSE}"));
    }
}

#[test]
fn it_keeps_to_its_bound_and_to_its_own_files() {
    let served = Served::new(1, "--key k");
    let size = served.fileset_bytes();
    served.sandbox.write("cache/mine.partition", "");
    for round in 0..3 {
        served
            .sandbox
            .ok(&format!("echo x{round},0,x >> ref.csv; fileset build ref.csv -o ref.fs --key k"));
        let bounded = format!("{DENSE} --disk-cache {}", size * 5 / 2);
        served.agrees(&bounded);
        assert!((size..=size * 5 / 2).contains(&(cached_bytes(&served) + size / 50)));
        assert_eq!(served.agrees(&bounded).len(), 2);
    }
    for probe in [SPARSE, DENSE, SPARSE] {
        served.agrees(&format!("{probe} --disk-cache 20k"));
        assert!(cached_bytes(&served) <= 20_000);
    }
    served.sandbox.read("cache/mine.partition");
    served.says("FILESET_DISK_CACHE=lots fileset get $FS 1", 2, &["FILESET_DISK_CACHE"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix's permissions")]
fn it_is_private_and_processes_share_it() {
    let served = Served::new(1, "--key k");
    let script = format!(
        "umask 0; {SPARSE}; for i in 1 2 3; do {DENSE} > $i.csv & done; wait; cat [123].csv"
    );
    assert!(bytes(&served.agrees(&script)) < served.fileset_bytes() * 11 / 10);
    assert_eq!(served.sandbox.ok("find cache -perm /077"), "");
    served.sandbox.ok("chmod 777 cache/*");
    assert!(bytes(&served.agrees(DENSE)) > served.fileset_bytes() / 2);
}
