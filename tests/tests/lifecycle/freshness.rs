//! Noticing stale data, and moving to newer data.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};
use std::thread::sleep;
use std::time::Duration;

use arrow_array::record_batch;
use fileset::text::display_value;
use fileset::{Fileset, LookupOptions, Stage};
use fileset_tests::Sandbox;

use crate::{info, kept, with_fileset};

/// A probe of `ref.fs` on a pipe that stays open.
struct Stream {
    child: Child,
    output: BufReader<ChildStdout>,
}

impl Stream {
    fn start(sandbox: &Sandbox, flags: &str) -> Self {
        // The time limit turns a row that never comes into a failure.
        let script =
            format!("exec timeout 60 fileset probe ref.fs --batch-wait 1ms {flags} 2>said");
        let mut command = sandbox.command(&script);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut this = Self { output: BufReader::new(child.stdout.take().unwrap()), child };
        assert_eq!(this.ask("k\n1"), "k,v");
        this.line();
        this
    }

    fn line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        line.trim_end().into()
    }

    fn ask(&mut self, key: &str) -> String {
        writeln!(self.child.stdin.as_mut().unwrap(), "{key}").unwrap();
        self.line()
    }

    fn end(mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

fn publish(sandbox: &Sandbox, value: &str) {
    sandbox.ok(&format!("printf 'k,v\\n1,{value}\\n' | fileset update ref.fs --keep 1"));
}

#[test]
fn info_and_probe_say_when_a_source_file_has_changed() {
    let sandbox = with_fileset("k,v\n1,a\n", "--key k");
    let probe = "mkdir -p elsewhere; cd elsewhere; printf 'k\\n1\\n' | fileset probe ../ref.fs";
    let state = || {
        let noted = sandbox.says(probe, 0, &[]).stderr.contains("has changed since it was built");
        (info(&sandbox, "ref.fs")["source_state"].as_str().unwrap().to_owned(), noted)
    };
    assert_eq!(info(&sandbox, "ref.fs")["source"], "ref.csv");
    assert_eq!(state(), ("unchanged".into(), false));
    sandbox.ok("touch -d yesterday ref.csv");
    assert_eq!(state(), ("changed".into(), true));
    assert!(sandbox.ok("fileset info ref.fs").contains("ref.csv (changed since the build)"));
    sandbox.ok("mv ref.csv moved.csv");
    assert_eq!(state(), ("missing".into(), false));
    sandbox.ok("cat moved.csv | fileset build -o ref.fs --key k");
    assert_eq!(state(), ("unknown".into(), false));
}

#[test]
fn a_new_file_at_any_depth_of_a_source_folder_is_a_change() {
    let sandbox = fileset_tests::sandbox!();
    let build = "fileset build exports -o ref.fs --key k --if-changed";
    sandbox.write("exports/2024/01/a.csv", "k\n1\n").ok("find exports | xargs touch -d yesterday");
    sandbox.ok(&format!("{build}; {build}"));
    assert_eq!(info(&sandbox, "ref.fs")["source_state"], "unchanged");
    sandbox.write("exports/2024/01/b.csv", "k\n2\n");
    assert_eq!(info(&sandbox, "ref.fs")["source_state"], "changed");
    sandbox.says(build, 0, &["generation 2, 2 rows"]);
}

#[test]
fn if_changed_builds_only_for_other_files_or_options() {
    let sandbox = with_fileset("k,v\n1,a\n", "--key k");
    let database = rusqlite::Connection::open(sandbox.path("crm.db")).unwrap();
    database.execute_batch("CREATE TABLE t (k INTEGER); INSERT INTO t VALUES (1)").unwrap();
    let mut generation = 1;
    for (before, flags, builds) in [
        ("", "ref.csv --key k", false),
        ("", "./ref.csv --key k --threads 1", false),
        ("echo 2,b >> ref.csv;", "ref.csv --key k", true),
        ("", "ref.csv --key k:int", true),
        ("", "ref.csv --key k:int --null a", true),
        ("", "ref.csv --key k:int --null a --select k", true),
        ("", "ref.csv --key k:int --null a --select k", false),
        ("cat ref.csv |", "--key k", true),
        ("cat ref.csv |", "--key k", true),
        ("", "sqlite:crm.db --table t --key k", true),
        ("", "sqlite:crm.db --table t --key k", true),
    ] {
        let word = if builds { "built" } else { "unchanged" };
        sandbox.says(&format!("{before} fileset build -o ref.fs --if-changed {flags}"), 0, &[word]);
        generation += u64::from(builds);
        assert_eq!(kept(&sandbox).last(), Some(&generation), "{flags}");
    }
}

#[test]
fn max_age_counts_from_the_last_read_of_a_source() {
    let sandbox = with_fileset(&crate::numbered(100, "a"), "--key k");
    publish(&sandbox, "b");
    sleep(Duration::from_millis(2100));
    sandbox.ok("fileset compact ref.fs");
    assert!(info(&sandbox, "ref.fs")["age_seconds"].as_u64() >= Some(2));
    let probe = "fileset probe ref.fs ref.csv --max-age";
    assert_eq!(
        sandbox.says(&format!("{probe} 2s"), 1, &["old, more than --max-age 2s"]).stdout,
        ""
    );
    sandbox.ok(&format!("{probe} 1h; fileset update ref.fs ref.csv; {probe} 2s"));
}

#[test]
fn a_stream_follows_updates_rebuilds_and_rollbacks_only_under_reload() {
    let sandbox = with_fileset("k,v\n1,first\n", "--key k");
    let (mut fixed, mut following) =
        (Stream::start(&sandbox, ""), Stream::start(&sandbox, "--reload"));
    publish(&sandbox, "second");
    assert_eq!(following.ask("1"), "1,second");
    sandbox.ok("printf 'extra,v,k\\nx,third,1\\n' | fileset build -o ref.fs --key k --keep 2");
    assert_eq!(following.ask("1"), "1,third");
    sandbox.ok("fileset rollback ref.fs");
    assert_eq!([following.ask("1"), fixed.ask("1")], ["1,second", "1,first"]);
    assert_eq!([following.end(), fixed.end()], [Some(0); 2]);
}

#[test]
fn a_stream_stops_at_a_generation_that_lacks_its_columns() {
    let sandbox = with_fileset("k,v\n1,first\n", "--key k");
    let mut stream = Stream::start(&sandbox, "--reload");
    sandbox.ok("fileset build ref.csv -o ref.fs --key k --select k");
    assert_eq!((&*stream.ask("1"), stream.end()), ("", Some(2)));
    assert!(sandbox.read("said").contains("cannot move to generation 2"));
}

#[test]
fn a_reload_forgets_what_the_fallback_had_cached() {
    let sandbox = with_fileset("k,v\n1,first\n", "--key k");
    let database = rusqlite::Connection::open(sandbox.path("crm.db")).unwrap();
    let run = |sql| database.execute_batch(sql).unwrap();
    run("CREATE TABLE t (k TEXT PRIMARY KEY, v TEXT); INSERT INTO t VALUES ('2', 'cached')");
    let mut stream =
        Stream::start(&sandbox, "--reload --fallback sqlite:crm.db --table t --cache-ttl 1h");
    assert_eq!([stream.ask("2"), stream.ask("3")], ["2,cached", "3,"]);
    run("UPDATE t SET v = 'fresh'; INSERT INTO t VALUES ('3', 'new')");
    assert_eq!([stream.ask("2"), stream.ask("3")], ["2,cached", "3,"]);
    publish(&sandbox, "second");
    assert_eq!([stream.ask("2"), stream.ask("3")], ["2,fresh", "3,new"]);
    assert_eq!(stream.end(), Some(0));
}

fn answer(stage: &Stage) -> String {
    let input = record_batch!(("k", Int32, [1])).unwrap();
    display_value(&stage.probe_batch(&input).unwrap()["v"], 0)
}

#[test]
fn a_stage_moves_when_told_to_unless_it_is_pinned() {
    let sandbox = with_fileset("k,v\n1,first\n", "--key k");
    let open = |name| Fileset::open(sandbox.path(name)).unwrap().stage(LookupOptions::default());
    let (stage, pinned) = (open("ref.fs").unwrap(), open("ref.fs@1").unwrap());
    assert!(!stage.reload().unwrap());
    publish(&sandbox, "second");
    assert_eq!(answer(&stage), "first");
    let moved = [&stage, &stage, &pinned].map(|stage| stage.reload().unwrap());
    assert_eq!(moved, [true, false, false]);
    assert_eq!([answer(&stage), answer(&pinned)], ["second", "first"]);
}

#[test]
#[cfg_attr(windows, ignore = "needs symbolic links")]
fn a_reload_notices_another_fileset_with_the_same_generation_number() {
    let sandbox = with_fileset("k,v\n1,first\n", "--key k");
    sandbox.ok("printf 'k,v\\n1,other\\n' | fileset build -o other.fs --key k; ln -s ref.fs live");
    let stage =
        Fileset::open(sandbox.path("live")).unwrap().stage(LookupOptions::default()).unwrap();
    sandbox.ok("ln -sfn other.fs live");
    assert!(stage.reload().unwrap());
    assert_eq!(answer(&stage), "other");
}
