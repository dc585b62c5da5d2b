//! A probe on a pipe that stays open.

mod dialects;
mod malformed;
mod reloading;
mod replays;
mod signals;
mod values;

use std::fs;
use std::io::Write;
use std::process::{Child, ChildStdin, Stdio};
use std::time::{Duration, Instant};

use fileset_tests::{Sandbox, ending_signal, sandbox, send_signal};
use serde_json::Value;

/// Key 1 is known, and no other.
fn with_reference() -> Sandbox {
    let sandbox = sandbox!();
    sandbox.write("ref.csv", "id,v\n1,a\n").ok("fileset build ref.csv -o r.fs --key id");
    sandbox
}

fn stats(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("stats.json")).unwrap()
}

/// A running probe, whose output and messages go to the files `out` and `err`.
struct Live<'a> {
    sandbox: &'a Sandbox,
    process: Child,
    input: Option<ChildStdin>,
}

impl<'a> Live<'a> {
    fn start(sandbox: &'a Sandbox, arguments: &str) -> Self {
        sandbox.write("out", "").write("err", "");
        let mut command = sandbox.command(&format!("exec fileset probe {arguments} > out 2> err"));
        let mut process = command.stdin(Stdio::piped()).spawn().unwrap();
        Self { sandbox, input: process.stdin.take(), process }
    }

    fn send(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.input.as_ref().unwrap().write_all(bytes.as_ref()).unwrap();
        self
    }

    fn text(&self, file: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.sandbox.path(file)).unwrap_or_default()).into_owned()
    }

    #[track_caller]
    fn until(&mut self, what: &str, mut holds: impl FnMut(&mut Self) -> bool) -> &mut Self {
        let start = Instant::now();
        while !holds(self) {
            let is_late = start.elapsed() > Duration::from_secs(30);
            assert!(!is_late, "no {what}; out: {}\nerr: {}", self.text("out"), self.text("err"));
            std::thread::sleep(Duration::from_millis(2));
        }
        self
    }

    #[track_caller]
    fn sees(&mut self, file: &str, text: &str) -> &mut Self {
        self.until(&format!("{text:?} in {file}"), |live| live.text(file).contains(text))
    }

    fn signal(&mut self, name: &str) -> &mut Self {
        send_signal(&self.process, name);
        self
    }

    /// Waits for it to end by itself, with its input still open. A signal gives 128 and up.
    #[track_caller]
    fn status(&mut self) -> i32 {
        self.until("end", |live| live.process.try_wait().unwrap().is_some());
        let status = self.process.wait().unwrap();
        status.code().or(ending_signal(status).map(|signal| 128 + signal)).unwrap()
    }

    #[track_caller]
    fn close(&mut self) -> i32 {
        self.input = None;
        self.status()
    }
}

impl Drop for Live<'_> {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

#[test]
fn a_jobs_rejects_leave_with_its_rows() {
    let sandbox = with_reference();
    let job = "rejects = 'r.csv'\n[[lookup]]\nreference = 'r.fs'\n\
        [[lookup]]\nreference = 'r.fs'\non = 'other=id'\nname = 'second'\n";
    let mut live = Live::start(sandbox.write("job.toml", job), "--job job.toml");
    live.send("id,other\n1,8\n9,1\n1,1\n").sees("out", "1,1,a,a\n");
    live.sees("r.csv", "id,other,_row,_lookup,_reason\n1,8,1,second,miss\n9,1,2,r,miss\n");
    assert_eq!(live.close(), 0);
}

#[test]
fn an_error_keeps_the_rows_and_the_rejects_before_it() {
    let sandbox = with_reference();
    for (input, rows) in [
        (&b"id,n\n1,x\n9,y\n1,z,z\n1,w\n"[..], "id,n,v\n1,x,a\n"),
        (b"id,n\n1,x\n9,y\n1,\xff\n1,w\n", "id,n,v\n1,x,a\n"),
        (b"id,n\n1,x\n9,y\n1,\"z\n1,w\n", "id,n,v\n1,x,a\n"),
        (b"{\"id\":1}\n{\"id\":9}\n{\"id\n{\"id\":1}\n", "{\"id\":1,\"v\":\"a\"}\n"),
        (b"{\"id\":1}\n{\"id\":9}\n{\"id\":1,\"id\":1}\n", "{\"id\":1,\"v\":\"a\"}\n"),
    ] {
        for rejects in ["r.csv", "r.json", "r.csv.gz", "r.parquet", "r.arrows"] {
            let mut live = Live::start(&sandbox, &format!("r.fs --rejects {rejects}"));
            assert_eq!(live.send(input).status(), 2, "{}", live.text("err"));
            assert_eq!(live.text("out"), rows);
            let again = format!("fileset build {rejects} -o x.fs --key id --select _row,_reason");
            let kept = sandbox.ok(&format!("{again}; rm {rejects}; fileset dump x.fs"));
            assert_eq!(kept, "id,_row,_reason\n9,2,miss\n", "{rejects}");
        }
    }
}

#[test]
fn a_broken_rule_keeps_the_rows_before_it_through_every_lookup() {
    let sandbox = with_reference();
    let lookup = "[[lookup]]\nreference = 'r.fs'\n";
    sandbox.write("first.toml", format!("{lookup}on_miss = 'fail'\n{lookup}"));
    sandbox.write("last.toml", format!("{lookup}{lookup}on_miss = 'fail'\n"));
    for before in [1, 700, 300_000] {
        sandbox.write("in.csv", format!("id\n{}9\n1\n", "1\n".repeat(before)));
        for job in ["first", "last"] {
            let script = format!("fileset probe --job {job}.toml in.csv");
            let rows = sandbox.says(&script, 1, &[&format!("line {}", before + 2)]).stdout;
            assert!(
                rows == format!("id,v,v_right\n{}", "1,a,a\n".repeat(before)),
                "{job} {before}"
            );
        }
    }
}

#[test]
fn a_tripped_miss_rate_writes_what_explains_it_and_no_output() {
    let sandbox = with_reference();
    sandbox.write("in.csv", "id\n1\n8\n9\n").write("out.csv", "yesterday");
    let flags = "-o out.csv --rejects r.csv --stats stats.json --max-miss-rate 10";
    sandbox.says(&format!("fileset probe r.fs in.csv {flags}"), 1, &["2 of 3 rows missed"]);
    assert_eq!(sandbox.read("out.csv"), "yesterday");
    assert_eq!(sandbox.read("r.csv"), "id,_row,_lookup,_reason\n8,2,r,miss\n9,3,r,miss\n");
    let stats = stats(&sandbox);
    assert_eq!((&stats["lookups"][0]["misses"], &stats["generation"]), (&2.into(), &1.into()));
    assert!(stats["duration_seconds"].as_f64().unwrap() > 0.0);
    assert!(stats["notes"][0].as_str().unwrap().contains("--max-miss-rate"));
}

#[test]
#[cfg_attr(windows, ignore = "needs Unix's /dev")]
fn stats_that_cannot_be_written_cost_no_rejects_and_a_missing_folder_is_told_at_once() {
    let sandbox = with_reference();
    let mut live = Live::start(&sandbox, "r.fs --stats no/stats.json");
    assert_eq!(live.send("id\n").sees("err", "no/stats.json").status(), 2);
    let script = "printf 'id\\n9\\n' | fileset probe r.fs --rejects r.parquet --stats /dev/full";
    sandbox.says(script, 2, &["No space"]);
    assert_eq!(sandbox.ok("fileset probe r.fs r.parquet --format csv"), "id,v\n9,\n");
}

#[test]
fn a_key_that_no_record_has_is_told_while_the_pipe_is_open() {
    let sandbox = with_reference();
    let mut live = Live::start(&sandbox, "r.fs --on user.code=id --quiet");
    live.send("{\"user\":{\"id\":1}}\n").sees("err", "no column is named \"user.code\"");
    // The field may only be rare.
    live.send("{\"user\":{\"code\":1}}\n").sees("out", "\"v\":\"a\"");
    assert_eq!(live.close(), 0);
}

#[test]
fn a_trickle_of_rows_does_not_put_off_the_search_for_the_header() {
    let sandbox = with_reference();
    let mut live = Live::start(&sandbox, "r.fs");
    let mut sent = 0;
    while live.input.as_ref().unwrap().write_all(b"code,n\n").is_ok() {
        std::thread::sleep(Duration::from_millis(300));
        sent += 1;
    }
    assert!(sent < 100, "only the limit of rows ended it");
    assert_eq!(live.sees("err", "no column is named \"id\"").status(), 2);
}
