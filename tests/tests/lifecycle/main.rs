//! A fileset over time: updates, generations, guards, reloads, crashes and old releases' files.
//!
//! The ignored tests need strace. `tests/in_stores` runs the others against object stores too.

mod access;
mod crashes;
mod delete_when;
mod differences;
mod format1;
mod freshness;
mod generations;
mod golden;
mod histories;
mod model;
mod null_columns;
mod readers;
mod reading_rules;
mod sequences;
mod shared;
mod switching;
mod updates;

use fileset_tests::Sandbox;
use serde_json::Value;

/// Somewhere to put a fileset, which lasts as long as this does.
struct Place {
    path: std::path::PathBuf,
    _sandbox: Sandbox,
}

impl Place {
    fn new() -> Self {
        let sandbox = fileset_tests::sandbox!();
        Self { path: sandbox.path("ref.fs"), _sandbox: sandbox }
    }

    fn path(&self) -> &std::path::Path {
        &self.path
    }
}

/// A sandbox with `ref.csv`, and `ref.fs` built from it.
fn with_fileset(rows: &str, flags: &str) -> Sandbox {
    let sandbox = fileset_tests::sandbox!();
    sandbox.write("ref.csv", rows).ok(&format!("fileset build ref.csv -o ref.fs {flags}"));
    sandbox
}

/// The rows of a fileset, sorted, with spaces between them and no header.
#[track_caller]
fn rows(sandbox: &Sandbox, fileset: &str) -> String {
    let dumped = sandbox.ok(&format!("fileset dump {fileset}"));
    let mut lines: Vec<_> = dumped.lines().skip(1).collect();
    lines.sort_unstable();
    lines.join(" ")
}

#[track_caller]
fn info(sandbox: &Sandbox, fileset: &str) -> Value {
    serde_json::from_str(&sandbox.ok(&format!("fileset info {fileset} --json"))).unwrap()
}

/// The numbers of the generations that `ref.fs` keeps.
#[track_caller]
fn kept(sandbox: &Sandbox) -> Vec<u64> {
    let info = info(sandbox, "ref.fs");
    let generations = info["generations"].as_array().unwrap();
    generations.iter().map(|each| each["generation"].as_u64().unwrap()).collect()
}

/// `k,v` and the keys from 0 up, each with the same value.
fn numbered(keys: usize, value: &str) -> String {
    (0..keys).fold("k,v\n".to_owned(), |text, key| text + &format!("{key},{value}\n"))
}
