//! Writing a fileset that has no lock.

use arrow_array::record_batch;
use fileset::{BuildOptions, ErrorKind, Fileset, SharedBuild, UpdateOptions};
use fileset_remote::Object;
use fileset_tests::stores::{Proxy, new_folders};
use fileset_tests::{Sandbox, sandbox};

fn names(url: &str) -> Vec<String> {
    let listed = Object::parse(url).unwrap().list().unwrap();
    listed.iter().map(|it| it.object.name().split('-').next().unwrap().to_owned()).collect()
}

/// Runs scripts with `$FS` in S3, behind a proxy of their own. `put KEY` updates it.
struct Site {
    sandbox: Sandbox,
    proxy: Proxy,
    url: String,
}

impl Site {
    fn new() -> Self {
        let ([url, _], proxy) = (new_folders(), Proxy::before_s3());
        let this = Self { sandbox: sandbox!(), proxy, url };
        this.says("(echo k; seq 1000) | fileset build -o $FS --key k", 0, &[]);
        this
    }

    #[track_caller]
    fn says(&self, script: &str, status: i32, words: &[&str]) -> String {
        let preamble = format!(
            "export FILESET_CACHE=cache {} FS={}
             put() {{ printf 'k\\n%s\\n' $1 | fileset update $FS; }}",
            self.proxy.setting, self.url
        );
        self.sandbox.says(&format!("{preamble}\n{script}"), status, words).stdout
    }
}

#[test]
#[ignore = "needs tools/stores"]
fn of_two_writers_the_later_to_finish_loses_and_leaves_nothing() {
    let (rows, options) = (record_batch!(("k", Int64, [1])).unwrap(), BuildOptions::keyed_by("k"));
    for url in new_folders() {
        for generation in 1..=2 {
            let mut slow = fileset_store::Transaction::create(url.as_ref()).unwrap();
            let shared = SharedBuild::begin(&rows, "rows", &url, 1, &options).unwrap();
            fileset::build(rows.clone(), &url, &options).unwrap();
            drop(shared);
            let (files, folder) = (names(&url), fileset_store::Folder::new(&url));
            // Under the winner's number, and under one of its own.
            for _ in 0..2 {
                let mut manifest = folder.manifest(folder.pointer().unwrap().current).unwrap();
                (manifest.generation, manifest.loaded_unix_millis) = (slow.generation(), 0);
                let error = fileset::Error::from(slow.publish(&manifest, 2).unwrap_err());
                assert_eq!(
                    (error.kind(), names(&url)),
                    (ErrorKind::Locked, files.clone()),
                    "{error}"
                );
                slow.skip_generation();
            }
            let fileset = Fileset::open(&url).unwrap();
            fileset.verify(&Default::default()).unwrap();
            assert_eq!(fileset.info().unwrap().generations.len(), generation);
        }
    }
}

#[test]
#[ignore = "needs tools/stores"]
fn racing_updates_are_each_published_whole_or_refused() {
    for url in new_folders() {
        let row = |key: i64| record_batch!(("k", Int64, [key])).unwrap();
        fileset::build(row(-1), &url, &BuildOptions::keyed_by("k")).unwrap();
        let update =
            |key| fileset::update(&url, Some(row(key).into()), None, &UpdateOptions::default());
        for first in (0..18).step_by(3) {
            let keys = [first, first + 1, first + 2];
            let outcomes = std::thread::scope(|scope| {
                keys.map(|key| scope.spawn(move || update(key))).map(|it| it.join().unwrap())
            });
            assert!(outcomes.iter().any(Result::is_ok), "{outcomes:?}");
            let fileset = Fileset::open(&url).unwrap();
            fileset.verify(&Default::default()).unwrap();
            for (key, outcome) in keys.into_iter().zip(outcomes) {
                assert_eq!(fileset.get(&[key.into()]).unwrap().is_some(), outcome.is_ok());
                assert!(outcome.err().is_none_or(|error| error.kind() == ErrorKind::Locked));
            }
        }
    }
}

#[test]
#[ignore = "needs tools/stores"]
fn runs_that_mint_at_once_never_give_one_number_twice() {
    let site = Site::new();
    site.says("printf 'k,id\\nfirst,1\\n' | fileset build -o $FS --key k --type id:int", 0, &[]);
    // The delay makes them meet.
    site.proxy.set("delay=0.03");
    let script = "mint() { printf 'k\\n%s\\n' $1 | fileset probe $FS --mint id > $1.csv; }
        mint a & mint b; wait $!; tail -qn1 a.csv b.csv; fileset dump $FS | grep '^[ab],' | sort";
    let said = site.says(script, 0, &[]);
    assert!(["a,2\nb,3\n".repeat(2), "a,3\nb,2\n".repeat(2)].contains(&said), "{said}");
}

#[test]
#[ignore = "needs tools/stores"]
fn a_writer_that_is_killed_at_any_put_changes_nothing() {
    let site = Site::new();
    for file in ["partition", "manifest", "current"] {
        site.proxy.set(&format!("share=1&faults=hang&match=PUT.*{file}"));
        site.says("printf 'k\\nlost\\n' | timeout -s KILL 1.5 fileset update $FS", 137, &[]);
        assert!(site.proxy.set("").iter().any(|request| request.is_spoilt));
        site.says(
            &format!("put {file}; rm -r cache; fileset verify $FS; fileset get $FS {file}"),
            0,
            &[],
        );
        site.says("fileset get $FS lost", 1, &[]);
    }
    site.says("(echo k; echo 1) | FILESET_RETAIN=0s fileset build -o $FS --key k --keep 1", 0, &[]);
    assert_eq!(names(&site.url).len(), 3);
}

#[test]
#[ignore = "needs tools/stores"]
fn a_put_whose_reply_is_lost_or_late_still_counts_once() {
    let site = Site::new();
    for (generation, rules) in
        (2..).zip(["lose&match=PUT.*manifest", "lose&match=PUT.*current", "hang&match=PUT"])
    {
        site.proxy.set(&format!("share=1&times=1&faults={rules}"));
        site.says("FILESET_REQUEST_TIMEOUT=1 put new", 0, &[&format!("generation {generation}")]);
        assert!(site.proxy.set("").iter().any(|request| request.is_spoilt));
    }
}

#[test]
#[ignore = "needs tools/stores"]
fn a_warm_reader_asks_only_for_the_pointer_and_notices_a_new_fileset() {
    let site = Site::new();
    site.says("put new; rm -r cache; fileset get $FS 5", 0, &[]);
    site.proxy.set("");
    site.says("printf 'k\\n5\\n' | fileset probe $FS", 0, &[]);
    let requests = site.proxy.set("");
    assert!(requests.len() == 1 && requests[0].line.ends_with("fileset.current"), "{requests:?}");
    let files = Object::parse(&site.url).unwrap().list().unwrap();
    Object::delete_all(&Vec::from_iter(files.into_iter().map(|it| it.object))).unwrap();
    site.says(
        "export FILESET_CACHE=other; printf 'k\\na\\n' | fileset build -o $FS --key k; put b",
        0,
        &[],
    );
    assert_eq!(site.says("fileset dump $FS | sort", 0, &[]), "a\nb\nk\n");
}

#[test]
#[ignore = "needs tools/stores"]
fn a_new_machine_takes_two_round_trips_after_a_build_or_a_rollback() {
    let site = Site::new();
    for writer in
        ["(echo k; seq 50000) | fileset build -o $FS --key k", "put x; fileset rollback $FS"]
    {
        site.says(&format!("{writer}; rm -r cache"), 0, &[]);
        site.proxy.set("");
        assert_eq!(site.says("fileset get $FS 43210", 0, &[]), "k\n43210\n");
        let requests = site.proxy.set("");
        assert!(requests.len() == 2 && requests[1].bytes < 20_000, "{requests:?}");
    }
}

#[test]
#[ignore = "needs tools/stores"]
fn a_writer_puts_its_stats_in_a_store_or_refuses_before_it_publishes() {
    let site = Site::new();
    let update = "printf 'k\\nx\\n' | fileset update $FS --stats";
    site.says(&format!("{update} $FS.stats/"), 2, &["folder"]);
    let said = site.says(&format!("{update} 'http://127.0.0.1:1/a?sig=hush' 2>&1"), 2, &[]);
    assert!(said.contains("only read") && !said.contains("hush"), "{said}");
    site.says(&format!("{update} $FS.json"), 0, &["generation 2"]);
    let (stats, _) = Object::parse(&format!("{}.json", site.url)).unwrap().read().unwrap();
    assert_eq!(serde_json::from_slice::<serde_json::Value>(&stats).unwrap()["generation"], 2);
}

#[test]
#[ignore = "needs tools/stores"]
fn retired_files_stay_for_their_time_and_then_go() {
    let site = Site::new();
    let build = "printf 'k\\nx\\n' | FILESET_RETAIN=1s fileset build -o $FS --key k --keep 1";
    // The first mark is old by now, but generation 1 was in use at it.
    site.says(&format!("sleep 2.1; {build}; rm -r cache; fileset get $FS@1 7"), 0, &[]);
    site.says(&format!("sleep 2.1; {build}; fileset get $FS@1 7"), 2, &["no generation 1"]);
    assert_eq!(names(&site.url), ["fileset.current", "g2", "g2.manifest", "g3", "g3.manifest"]);
    site.says("FILESET_RETAIN=long put x", 2, &["FILESET_RETAIN"]);
}

#[test]
#[ignore = "needs tools/stores"]
fn damage_can_be_left_by_rollback_or_build_and_never_entered() {
    let (site, build) = (Site::new(), "printf 'k\\nx\\n' | fileset build -o $FS --key k --keep 3");
    site.says(&format!("{build}; {build}; rm -r cache"), 0, &[]);
    let folder = Object::parse(&site.url).unwrap();
    let is_lost = |name: &str| name.starts_with("g1-") || name == "g3.manifest";
    for file in folder.list().unwrap().iter().filter(|it| is_lost(it.object.name())) {
        file.object.delete().unwrap();
    }
    // The pointer has a copy of the current manifest.
    site.says("fileset get $FS x; fileset verify $FS", 1, &["g3.manifest"]);
    site.says(
        "fileset rollback $FS; fileset get $FS x; fileset rollback $FS",
        2,
        &["g1-", "missing"],
    );
    folder.join("fileset.current").unwrap().put("garbage".into()).unwrap();
    site.says(&format!("{build}; fileset verify $FS"), 0, &["generation 4"]);
}

#[test]
#[ignore = "needs tools/stores"]
fn a_place_that_is_taken_or_refused_is_named_without_secrets() {
    let site = Site::new();
    Object::parse(&format!("{}/data/deep/a.csv", site.url)).unwrap().put("k\n".into()).unwrap();
    let build = "printf 'k\\nx\\n' | fileset build --key k -o";
    for taken in ["data", "data/deep", "data/deep/a.csv"] {
        site.says(&format!("{build} $FS/{taken}"), 2, &["neither a fileset nor an empty folder"]);
    }
    site.says(&format!("{build} s3://absent/a.fs"), 2, &["NoSuchBucket"]);
    let denied = "AWS_SECRET_ACCESS_KEY=hush AWS_SESSION_TOKEN=hush fileset get $FS 1 2>&1";
    for script in [
        denied,
        "fileset compact s3://me:hush@test/a 2>&1",
        "fileset info 'az://test/a?sig=hush' 2>&1",
    ] {
        let said = site.says(script, 2, &[]);
        assert!(said.contains("://test/") && !said.contains("hush"), "{said}");
    }
}
