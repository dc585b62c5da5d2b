//! A fileset's path that is switched to another fileset while it is in use.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::{RecordBatchIterator, record_batch};
use fileset::{BuildOptions, BuildPlan, Cell, Fileset, SharedBuild};
use fileset_tests::{Sandbox, link};

use crate::{numbered, rows, with_fileset};

/// `ref.fs` and `new.fs`, and the link `current` to the first.
fn with_two() -> Sandbox {
    let sandbox = with_fileset("k,v\n1,old\n", "--key k");
    sandbox.ok("printf 'k,v\\n1,new\\n' | fileset build -o new.fs --key k; ln -s ref.fs current");
    sandbox
}

#[test]
#[cfg_attr(windows, ignore = "needs symbolic links")]
fn a_writer_touches_only_the_folder_that_it_locked() {
    // The path that is written, the switch, and where the two filesets are afterwards.
    let switches = [
        ("current", "ln -s new.fs next; mv -T next current", "ref.fs", "new.fs"),
        ("ref.fs", "mv ref.fs aside.fs; mv new.fs ref.fs", "aside.fs", "ref.fs"),
    ];
    for (path, switch, locked, other) in switches {
        for writer in ["update", "build --key k -o"] {
            for (ending, status) in [("", 0), ("a,malformed,row\n", 2)] {
                let sandbox = with_two();
                let files = sandbox.list("new.fs");
                let mut command = sandbox.command(&format!("fileset {writer} {path} 2>&-"));
                let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
                let mut input = child.stdin.take().unwrap();
                // More than a pipe holds, so the writer has its lock once this returns.
                input.write_all(numbered(20_000, "written").as_bytes()).unwrap();
                sandbox.ok(switch);
                input.write_all(ending.as_bytes()).unwrap();
                drop(input);
                assert_eq!(child.wait().unwrap().code(), Some(status), "{writer} {switch}");
                assert_eq!((sandbox.list(other), rows(&sandbox, other)), (files, "1,new".into()));
                let value = if status == 0 { "written" } else { "old" };
                let found = sandbox.ok(&format!("fileset verify {locked}; fileset get {locked} 1"));
                assert_eq!(found, format!("k,v\n1,{value}\n"));
            }
        }
    }
}

#[test]
#[cfg_attr(windows, ignore = "needs symbolic links")]
fn a_shared_builds_worker_refuses_a_folder_that_is_not_locked() {
    let sandbox = with_two();
    let batch = record_batch!(("k", Utf8, ["1"]), ("order", Int64, [0])).unwrap();
    let (path, options) = (sandbox.path("current"), BuildOptions::keyed_by("k"));
    let build = SharedBuild::begin(&batch, "rows", path, 1, &options).unwrap();
    let plan = BuildPlan::from_bytes(&build.plan().unwrap()).unwrap();
    let write =
        || plan.write_partition(0, RecordBatchIterator::new([Ok(batch.clone())], batch.schema()));
    let (receipt, files) = (write().unwrap(), sandbox.list("new.fs"));
    sandbox.ok("ln -s new.fs next; mv -T next current");
    assert!(write().unwrap_err().to_string().contains("not the folder that the build has locked"));
    build.publish(&[receipt]).unwrap();
    assert_eq!((sandbox.list("new.fs"), rows(&sandbox, "ref.fs")), (files, "1,0".into()));
    // The pointer, the lock, and a manifest and a partition for each of two generations.
    assert_eq!(sandbox.list("ref.fs").len(), 6);
}

#[test]
#[cfg_attr(windows, ignore = "needs symbolic links")]
fn a_reader_opens_one_fileset_whole_however_often_the_link_moves() {
    let (sandbox, done) = (with_two(), AtomicBool::new(false));
    let read = || {
        let fileset = Fileset::open(sandbox.path("current"))?;
        let row = fileset.get(&["1".into()])?.expect("both have the key");
        Ok(row.cell(1, &mut Vec::new())? == Cell::Text("new"))
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let targets = ["new.fs", "ref.fs"].into_iter().cycle();
            for target in targets.take_while(|_| !done.load(Ordering::Relaxed)) {
                link(target, sandbox.path("next"));
                std::fs::rename(sandbox.path("next"), sandbox.path("current")).unwrap();
            }
        });
        let seen: fileset::Result<BTreeSet<bool>> = (0..3000).map(|_| read()).collect();
        done.store(true, Ordering::Relaxed);
        assert_eq!(seen.unwrap().len(), 2);
    });
}
