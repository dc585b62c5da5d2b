//! Filesets that follow a feed of changes.
//!
//! The ignored tests need PostgreSQL:
//! `tools/servers run --only postgres cargo test --workspace --test follow -- --ignored`

mod debezium;
mod owner;
mod postgres;
mod reloading;
mod stops;
mod torture;

use std::process::{Child, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use fileset_tests::Sandbox;
use serde_json::Value;

const FOLLOW: &str = "fileset follow ref.fs env:DB --table t";
const SERVERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tools/servers");

/// A test that restarts the server has it to itself.
static SERVER: RwLock<()> = RwLock::new(());

/// The rows of `ref.fs`, sorted, with spaces between them and no header.
#[track_caller]
fn rows(sandbox: &Sandbox) -> String {
    let dumped = sandbox.ok("fileset dump ref.fs");
    let mut lines: Vec<_> = dumped.lines().skip(1).collect();
    lines.sort_unstable();
    lines.join(" ")
}

#[track_caller]
fn info(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.ok("fileset info ref.fs --json")).unwrap()
}

#[track_caller]
fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < Duration::from_secs(60), "it never came true that {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A command in the background, which does not outlive its test.
struct Running(Child);

impl Running {
    fn end(mut self, signal: &str) -> ExitStatus {
        let pid = self.0.id().to_string();
        std::process::Command::new("kill").args([signal, &pid]).status().unwrap();
        self.0.wait().unwrap()
    }

    #[track_caller]
    fn status(mut self) -> Option<i32> {
        eventually("the command ended", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

/// A database of its own, whose URL scripts have as `$DB`, and a folder.
struct Site {
    sandbox: Sandbox,
    url: String,
    _sharing: Option<RwLockReadGuard<'static, ()>>,
}

impl Site {
    fn new(sql: &str) -> Self {
        let sharing = SERVER.read().unwrap_or_else(PoisonError::into_inner);
        let mut site = Self::alone(sql);
        site._sharing = Some(sharing);
        site
    }

    fn alone(sql: &str) -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let name =
            format!("follow_{}_{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
        let url = std::env::var("FILESET_TEST_POSTGRES").expect("run under tools/servers");
        let mut site = Self { sandbox: fileset_tests::sandbox!(), url, _sharing: None };
        site.sql(&format!("CREATE DATABASE {name}"));
        site.url = format!("{}/{name}", site.url.rsplit_once('/').unwrap().0);
        site.sql(sql);
        site
    }

    fn script(&self, script: &str) -> String {
        format!("export DB='{}'\n{script}", self.url)
    }

    #[track_caller]
    fn ok(&self, script: &str) -> String {
        self.sandbox.ok(&self.script(script))
    }

    #[track_caller]
    fn says(&self, script: &str, status: i32, words: &[&str]) {
        self.sandbox.says(&self.script(script), status, words);
    }

    #[track_caller]
    fn sql(&self, sql: &str) -> String {
        self.sandbox.write("statements.sql", sql);
        self.ok("psql -XAtq -v ON_ERROR_STOP=1 -f statements.sql \"$DB\"").trim().to_owned()
    }

    /// Its standard error goes to `log`.
    fn spawn(&self, command: &str) -> Running {
        Running(
            self.sandbox.command(&self.script(&format!("exec {command} 2>> log"))).spawn().unwrap(),
        )
    }

    /// Starts a follower, and waits until it reads the log.
    #[track_caller]
    fn follow(&self, flags: &str) -> Running {
        self.sandbox.write("log", "");
        let mut running = self.spawn(&format!("{FOLLOW} {flags}"));
        eventually("the follower began", || {
            assert!(running.0.try_wait().unwrap().is_none(), "{}", self.sandbox.read("log"));
            self.sandbox.read("log").contains("following")
        });
        running
    }

    /// The numbers of slots and of publications. A guard's function may stay only with the latter.
    #[track_caller]
    fn leftovers(&self) -> String {
        self.sql(
            "SELECT (SELECT count(*) FROM pg_replication_slots WHERE database = current_database()), \
             (SELECT count(*) FROM (SELECT pubname FROM pg_publication \
             UNION SELECT proname FROM pg_proc WHERE proname LIKE 'fileset%') AS names)",
        )
    }

    /// Catches up, and compares the fileset with one that is built now with these flags.
    #[track_caller]
    fn assert_equals_a_rebuild(&self, flags: &str) {
        self.ok(&format!("{FOLLOW} --once; fileset verify ref.fs"));
        self.ok(&format!("fileset build env:DB --table t -o built.fs --min-rows 0 {flags}"));
        let [own, built] = ["ref.fs", "built.fs"].map(|it| {
            self.ok(&format!(
                "fileset dump {it} --format jsonl | sort; fileset info {it} | grep -E '^(rows|keys) '"
            ))
        });
        assert!(
            own == built,
            "{:?}",
            own.lines().zip(built.lines()).find(|(own, built)| own != built)
        );
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let _ = self.sandbox.run(&self.script("fileset unfollow ref.fs env:DB"));
    }
}
