//! Folders whose files are not the table, because a log says which of them count.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File, Metadata};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use crate::Format;

/// Remembers the folders that lie in no table.
#[derive(Default)]
pub(super) struct Lakes(HashSet<PathBuf>);

impl Lakes {
    /// The kind of table, with its article, whose folder or data file `path` is.
    pub(super) fn holding(&mut self, path: &Path, metadata: &Metadata) -> Option<&'static str> {
        if metadata.is_dir() {
            return kind_of(path, true);
        }
        // Other files, such as an export that was saved there, are no part of a table.
        let real = fs::canonicalize(path).ok().filter(|_| metadata.is_file())?;
        if Format::of_path(&real) != Some(Format::Parquet) {
            return None;
        }
        if real.file_name()?.as_encoded_bytes().starts_with(b"ducklake-") {
            return Some("a DuckLake");
        }
        real.ancestors()
            .take_while(|&child| child == real || self.0.insert(child.to_owned()))
            .find_map(|child| kind_of(child.parent()?, child.ends_with("data")))
    }
}

/// Iceberg's `metadata` is too common a name to tell of anything but the `data` beside it.
fn kind_of(folder: &Path, may_be_iceberg: bool) -> Option<&'static str> {
    let has = |name: &str| folder.join(name).is_dir();
    if has("_delta_log") {
        Some("a Delta")
    } else if has(".hoodie") {
        Some("a Hudi")
    } else if folder.join("schema/schema-0").is_file() && has("snapshot") {
        Some("a Paimon")
    } else {
        (may_be_iceberg && is_iceberg(folder)).then_some("an Iceberg")
    }
}

/// Versions are named as `v1.metadata.json` or `00001-UUID.metadata.json`.
fn is_iceberg(folder: &Path) -> bool {
    fs::read_dir(folder.join("metadata")).into_iter().flatten().flatten().any(|entry| {
        let name = entry.file_name().to_string_lossy().into_owned();
        name.contains(".metadata.json")
            && name.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit())
    })
}

/// Whether Hadoop or Spark has yet to move all of a job's files into `folder`.
pub(super) fn is_unfinished(folder: &Path) -> bool {
    let has_drafts =
        fs::read_dir(folder.join("_temporary")).is_ok_and(|mut it| it.next().is_some());
    has_drafts && !folder.join("_SUCCESS").exists()
}

/// The files that a Spark stream has committed to `folder`, if it is the output of one. Any others
/// are from tasks that failed or are still running, and their rows are written again.
pub(super) fn committed_by_spark(folder: &Path) -> io::Result<Option<HashSet<OsString>>> {
    let log = folder.join("_spark_metadata");
    if !log.is_dir() {
        return Ok(None);
    }
    let mut names = HashSet::new();
    for entry in fs::read_dir(log)? {
        let entry = entry?;
        if !entry.file_name().as_encoded_bytes()[0].is_ascii_digit() {
            continue;
        }
        // The first line is a version.
        for line in BufReader::new(File::open(entry.path())?).lines().skip(1) {
            let file: serde_json::Value = serde_json::from_str(&line?)?;
            names
                .extend(file["path"].as_str().and_then(|it| it.rsplit('/').next()).map(Into::into));
        }
    }
    Ok(Some(names))
}
