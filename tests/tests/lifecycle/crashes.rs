//! Writers that fail or die at each of their filesystem calls, and the order of those calls.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::process::Stdio;

use fileset::{ErrorKind, Fileset, Resources};
use fileset_store::{Folder, Transaction};
use fileset_tests::{Sandbox, ending_signal, send_signal};

use crate::{numbered, rows, with_fileset};

/// Every call that takes a path or a descriptor, but for `close` and `fcntl`: debug builds of the
/// standard library take their failure for a bug.
const CALLS: &str = "mkdir,mkdirat,rmdir,openat,statx,newfstatat,getdents64,read,pread64,write,\
    pwrite64,writev,ftruncate,fallocate,mmap,flock,fchown,fchmod,fsync,fdatasync,rename,renameat,\
    renameat2,unlink,unlinkat";

/// Tests that run as a background job would otherwise pass on its deafness to SIGINT.
const INTERRUPTIBLE: &str = "env --default-signal=INT";

/// Each writer, after what prepares it beyond two generations of which the later has two layers.
const WRITERS: [(&str, &str); 6] = [
    ("rm -r ref.fs", "build new.csv -o ref.fs --key k"),
    ("", "build new.csv -o ref.fs --key k"),
    ("", "update ref.fs new.csv --delete gone.csv"),
    ("", "update ref.fs ref.csv"),
    ("", "compact ref.fs"),
    ("", "rollback ref.fs"),
];

struct Trial {
    sandbox: Sandbox,
    writer: &'static str,
}

/// A generation's number and rows, if there is a fileset.
type State = Option<(u64, Vec<String>)>;

impl Trial {
    fn new((preparation, writer): (&str, &'static str)) -> Self {
        let sandbox = with_fileset(&numbered(100, "old"), "--key k");
        sandbox.write("new.csv", "k,v\n1,new\n200,new\n").write("gone.csv", "k\n2\n");
        sandbox.ok("printf 'k,v\\n3,later\\n' | fileset update ref.fs");
        sandbox.ok(&format!(
            "{preparation}\nmkdir saved; cp -r *.csv saved; cp -r ref.fs saved || true"
        ));
        Self { sandbox, writer }
    }

    /// Runs the writer afresh under strace, which logs to `log`.
    fn run(&self, options: &str) -> fileset_tests::Outcome {
        let strace =
            format!("{INTERRUPTIBLE} strace -f -y -qq -o log {options} fileset -q {}", self.writer);
        self.sandbox.run(&format!("rm -rf ref.fs; cp -r saved/ref.fs . 2>&- || true\n{strace}"))
    }

    fn state(&self) -> State {
        let fileset = match Fileset::open(self.sandbox.path("ref.fs")) {
            Err(error) if error.kind() == ErrorKind::NotFound => return None,
            opened => opened.unwrap(),
        };
        fileset.verify(&Resources::default()).unwrap();
        let batches = fileset.scan(&Resources::default()).unwrap();
        Some((
            fileset.generation(),
            batches.map(|it| format!("{:?}", it.unwrap().columns())).collect(),
        ))
    }

    /// The strace options that between them hit each call of the writer on its folder or sources.
    ///
    /// strace counts each kind of call in each thread, and a worker's first `write` is not the main
    /// thread's first. So each path is a target of its own, and is counted thread by thread.
    fn targets(&self) -> BTreeSet<(String, String, usize)> {
        assert_eq!(self.run(&format!("-e trace={CALLS}")).status, 0);
        let root = self.sandbox.path("").canonicalize().unwrap();
        let (mut counts, mut targets) = (BTreeMap::<_, usize>::new(), BTreeSet::new());
        for call in calls(&self.sandbox) {
            let Some(path) = call.path else { continue };
            let count = counts.entry((call.thread, call.name.clone(), path.clone())).or_default();
            *count += 1;
            let absolute = root.join(&path);
            targets.insert((format!("-P '{path}' -P '{}'", absolute.display()), call.name, *count));
        }
        targets
    }

    /// Injects `fault` into each call in turn, and passes each outcome to `check`.
    fn inject(
        &self,
        fault: &str,
        names: &str,
        check: impl Fn(&fileset_tests::Outcome, bool, &str),
    ) {
        let old = self.state();
        let targets = self.targets();
        let new = self.state();
        assert_ne!(old, new);
        let (mut tried, mut missed) = (0, Vec::new());
        for (paths, name, count) in
            targets.iter().filter(|it| names.split(',').any(|name| name == it.1))
        {
            let options = format!("{paths} -e trace={name} -e inject={name}:{fault}:when={count}");
            let outcome = self.run(&options);
            let log = self.sandbox.read("log");
            if !log.contains("INJECTED") && outcome.status < 128 {
                missed.push(options.clone());
            }
            let (state, context) =
                (self.state(), format!("{} {options}: {outcome:?}", self.writer));
            assert!(state == new || state == old && outcome.status != 0, "{context}");
            check(&outcome, state == new, &context);
            self.assert_next_writer_clears_up(&context);
            tried += 1;
        }
        // Reads of a source may fall to other threads from one run to the next.
        missed.retain(|options| !options.contains(".csv"));
        assert!(tried > 2 && missed.is_empty(), "{}: {missed:#?}", self.writer);
        println!("{}: {fault} at {tried} calls", self.writer);
    }

    fn assert_next_writer_clears_up(&self, context: &str) {
        let folder = Folder::new(self.sandbox.path("ref.fs"));
        let _next = Transaction::create(folder.path()).unwrap();
        let mut used = BTreeSet::from([folder.path().join("fileset.lock")]);
        for generation in folder.pointer().into_iter().flat_map(|pointer| pointer.kept) {
            used.insert(folder.path().join("fileset.current"));
            used.insert(folder.path().join(format!("g{generation}.manifest")));
            for layer in folder.manifest(generation).unwrap().layers {
                let numbered = layer.partitions.iter().enumerate();
                used.extend(
                    numbered.map(|(at, it)| folder.partition_path(layer.generation, at, it.token)),
                );
            }
        }
        let found = self.sandbox.list("ref.fs").into_iter().map(|name| folder.path().join(name));
        assert_eq!(found.collect::<BTreeSet<_>>(), used, "{context}");
    }
}

/// One call in strace's log.
#[derive(Debug, Clone)]
struct Call {
    thread: String,
    name: String,
    /// The first path that it names within the sandbox, from there.
    path: Option<String>,
    text: String,
}

/// The calls in the log, in the order in which they ended.
fn calls(sandbox: &Sandbox) -> Vec<Call> {
    let root = sandbox.path("").canonicalize().unwrap().display().to_string();
    let (mut begun, mut calls) = (BTreeMap::new(), Vec::new());
    for line in sandbox.read("log").lines() {
        let (thread, text) = line.split_once(' ').unwrap();
        let text = text.trim_start().replace(&format!("AT_FDCWD<{root}>"), "AT_FDCWD");
        let mut text = text.replace(&format!("{root}/"), "").replace(&root, ".");
        if text.ends_with("<unfinished ...>") {
            begun.insert(thread.to_owned(), text);
            continue;
        } else if text.starts_with("<...") {
            text = begun.remove(thread).unwrap();
        }
        let Some((name, arguments)) = text.split_once('(') else { continue };
        let path = arguments.split(['"', '<', '>']).nth(1);
        let path = path.filter(|it| *it == "." || it.starts_with("ref.fs") || it.ends_with(".csv"));
        let (name, path) = (name.to_owned(), path.map(str::to_owned));
        calls.push(Call { thread: thread.to_owned(), name, path, text });
    }
    calls
}

#[test]
#[ignore = "needs strace"]
fn an_error_from_any_call_leaves_the_old_generation_or_the_new() {
    for writer in WRITERS {
        Trial::new(writer).inject("error=EIO", CALLS, |outcome, is_new, context| {
            assert!(outcome.status == 0 || outcome.status == 2, "{context}");
            assert!(outcome.status == 0 || outcome.stderr.contains("fileset: "), "{context}");
            let admits_it = outcome.stderr.contains("readers already follow");
            assert_eq!(is_new, outcome.status == 0 || admits_it, "{context}");
        });
    }
}

#[test]
#[ignore = "needs strace"]
fn a_full_disk_at_any_write_is_an_error_that_changes_nothing() {
    for writer in &WRITERS[..5] {
        Trial::new(*writer).inject(
            "error=ENOSPC",
            "write,writev,mkdir,renameat",
            |outcome, is_new, context| {
                assert!(outcome.status == 2 && !is_new, "{context}");
                assert!(outcome.stderr.contains("No space left"), "{context}");
            },
        );
    }
}

#[test]
#[ignore = "needs strace"]
fn death_at_any_call_that_changes_the_disk_loses_nothing() {
    const CHANGING: &str = "mkdir,openat,flock,fchown,fchmod,write,writev,fsync,renameat,unlinkat";
    for writer in WRITERS {
        for (signal, status) in [("signal=SIGINT", 130), ("signal=SIGKILL", 137)] {
            Trial::new(writer).inject(signal, CHANGING, |outcome, _, context| {
                assert_eq!(outcome.status, status, "{context}");
            });
        }
    }
}

#[test]
#[ignore = "needs strace"]
fn all_that_a_pointer_needs_is_synced_before_it_and_removals_come_last() {
    for writer in WRITERS {
        let trial = Trial::new(writer);
        assert_eq!(trial.run(&format!("-e trace={CALLS}")).status, 0);
        // What a power cut could still lose: files' contents, and names in folders.
        let (mut contents, mut names) = (BTreeSet::new(), BTreeSet::new());
        let (mut renames, mut removals) = (0, 0);
        for Call { name, path, text, .. } in calls(&trial.sandbox) {
            let Some(mut path) = path else { continue };
            // These name a folder, and then a file in it.
            if path == "ref.fs" && name.ends_with("at") && !text.contains("AT_FDCWD") {
                path = format!("{path}/{}", text.split('"').nth(1).unwrap_or_default());
            }
            let context =
                format!("{}: {text}, with {contents:?} and {names:?} unsynced", trial.writer);
            match (&*name, &*path) {
                _ if text.contains(" = -1 ") || path == "ref.fs/fileset.lock" => {}
                ("mkdir", _) => drop(names.insert(path)),
                ("openat", _) if text.contains("O_WRONLY") || text.contains("O_RDWR") => {
                    assert!(text.contains("O_EXCL"), "{context}");
                    names.insert(path);
                }
                ("write" | "writev" | "pwrite64", _) => drop(contents.insert(path)),
                ("fsync", "ref.fs") => names.retain(|name| !name.starts_with("ref.fs/")),
                ("fsync", ".") => drop(names.remove("ref.fs")),
                ("fsync", _) => assert!(contents.remove(&path), "{context}"),
                ("renameat", _) => {
                    assert!(
                        names.remove(&path) && names.is_empty() && contents.is_empty(),
                        "{context}"
                    );
                    names.insert("ref.fs/fileset.current".into());
                    renames += 1;
                }
                ("unlinkat", _) => {
                    assert!(renames == 1 && names.is_empty(), "{context}");
                    removals += 1;
                }
                _ => {}
            }
        }
        assert!(renames == 1 && names.is_empty() && contents.is_empty(), "{}", trial.writer);
        assert_eq!(removals > 0, writer.0.is_empty() && !writer.1.starts_with("rollback"));
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs ulimit")]
fn a_file_size_limit_fails_the_writer_and_leaves_no_debris() {
    let sandbox = with_fileset(&numbered(2000, "old"), "--key k");
    sandbox.write("new.csv", numbered(2000, "new"));
    sandbox.ok("printf 'k,v\\n3,later\\n' | fileset update ref.fs");
    let (files, before) = (sandbox.list("ref.fs"), rows(&sandbox, "ref.fs"));
    for writer in ["build new.csv -o ref.fs --key k", "update ref.fs new.csv", "compact ref.fs"] {
        let script = format!("trap '' XFSZ; ulimit -f 8; fileset {writer}");
        sandbox.says(&script, 2, &["File too large", "ref.fs"]);
        assert_eq!(
            (sandbox.list("ref.fs"), rows(&sandbox, "ref.fs")),
            (files.clone(), before.clone())
        );
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs signals")]
fn a_second_writer_is_refused_until_the_first_has_died() {
    let sandbox = with_fileset("k,v\n1,old\n", "--key k");
    let mut first = sandbox.command(&format!("exec {INTERRUPTIBLE} fileset update ref.fs"));
    let mut first = first.stdin(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the writer is reading, and has the lock, once this returns.
    let mut input = first.stdin.take().unwrap();
    input.write_all(numbered(200_000, "never").as_bytes()).unwrap();
    let others = [
        "build ref.csv -o ref.fs --key k",
        "update ref.fs ref.csv",
        "compact ref.fs",
        "rollback ref.fs",
    ];
    for writer in others {
        sandbox.says(&format!("fileset {writer}"), 2, &["another process is writing \"ref.fs\""]);
    }
    assert_eq!(rows(&sandbox, "ref.fs"), "1,old");
    send_signal(&first, "INT");
    assert_eq!(ending_signal(first.wait().unwrap()), Some(2));
    sandbox.ok("printf 'k,v\\n2,new\\n' | fileset update ref.fs");
    assert_eq!(rows(&sandbox, "ref.fs"), "1,old 2,new");
}
