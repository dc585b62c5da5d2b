//! Folders whose files are not the table, because a log says which of them count.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};

use super::tree::{Kind, Node};
use crate::Format;

pub(crate) const DELTA_LOG: &str = "_delta_log";

/// A kind of table that has a log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lake {
    Delta,
    Iceberg,
    Hudi,
    Paimon,
    Duck,
}

/// What it takes to tell a folder's kind.
pub(super) trait Subfolders {
    fn has(&self, subfolder: &str) -> io::Result<bool>;
    /// What lies directly in it; nothing, if it is not there.
    fn names_in(&self, subfolder: &str) -> io::Result<Vec<OsString>>;
}

impl Subfolders for Node {
    fn has(&self, subfolder: &str) -> io::Result<bool> {
        Ok(self.subfolder(subfolder).is_some())
    }

    fn names_in(&self, subfolder: &str) -> io::Result<Vec<OsString>> {
        Ok(self.subfolder(subfolder).and_then(|folder| folder.names().ok()).unwrap_or_default())
    }
}

impl Lake {
    /// Iceberg's `metadata` is too common a name to tell of anything but the `data` beside it.
    pub(super) fn at(folder: &impl Subfolders, may_be_iceberg: bool) -> io::Result<Option<Self>> {
        let is_version = |name: &OsString| is_iceberg_version(&name.to_string_lossy());
        Ok(if folder.has(DELTA_LOG)? {
            Some(Self::Delta)
        } else if folder.has(".hoodie")? {
            Some(Self::Hudi)
        } else if folder.has("snapshot")? && folder.names_in("schema")?.contains(&"schema-0".into())
        {
            Some(Self::Paimon)
        } else if may_be_iceberg && folder.names_in("metadata")?.iter().any(is_version) {
            Some(Self::Iceberg)
        } else {
            None
        })
    }

    /// The kind of table that a file's own name shows it to be part of.
    pub(super) fn named_by(file: &Path) -> Option<Self> {
        let name = file.file_name()?.to_string_lossy();
        if name.starts_with("ducklake-") && may_be_data(file) {
            return Some(Self::Duck);
        }
        (is_iceberg_version(&name) && file.parent()?.ends_with("metadata")).then_some(Self::Iceberg)
    }

    /// Why a part of such a table is not read, and what to do instead.
    pub(super) fn refusal(self) -> String {
        const EXPORT: &str = "export the table with an engine that reads it";
        let (kind, remedy) = match self {
            Self::Delta if cfg!(feature = "delta") => {
                ("a Delta", "name the table's own folder, which holds _delta_log")
            }
            Self::Delta => ("a Delta", "reading one needs the cargo feature `delta`"),
            Self::Iceberg => (
                "an Iceberg",
                "pass its rows through pyiceberg, as \"Iceberg\" in docs/parquet.md shows",
            ),
            Self::Hudi => ("a Hudi", EXPORT),
            Self::Paimon => ("a Paimon", EXPORT),
            Self::Duck => ("a DuckLake", EXPORT),
        };
        format!("this belongs to {kind} table, whose files hold deleted rows too; {remedy}")
    }
}

/// Other files, such as an export that was saved there, are no part of a table.
pub(super) fn may_be_data(file: &Path) -> bool {
    matches!(Format::of_path(file), Some(Format::Parquet | Format::Avro))
}

/// Versions are named as `v1.metadata.json` or `00001-UUID.metadata.json`.
fn is_iceberg_version(name: &str) -> bool {
    name.contains(".metadata.json")
        && name.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit())
}

/// Remembers the local folders that lie in no table.
#[derive(Default)]
pub(super) struct LocalLakes(HashSet<PathBuf>);

impl LocalLakes {
    /// The kind of table whose data file `file` is, by whatever link it was reached.
    pub(super) fn holding(&mut self, file: &Path) -> Option<Lake> {
        let real = fs::canonicalize(file).ok().filter(|real| may_be_data(real))?;
        let around = |child: &Path| {
            let folder = Node { path: child.parent()?.to_owned(), kind: Kind::LocalFolder };
            Lake::at(&folder, child.ends_with("data")).ok()?
        };
        Lake::named_by(&real).or_else(|| {
            real.ancestors()
                .take_while(|&child| child == real || self.0.insert(child.to_owned()))
                .find_map(around)
        })
    }
}

/// Whether Hadoop or Spark has yet to move all of a job's files into `folder`.
pub(super) fn is_unfinished(folder: &Node) -> io::Result<bool> {
    Ok(!folder.names_in("_temporary")?.is_empty() && folder.child("_SUCCESS").is_err())
}

/// The files that a Spark stream has committed to `folder`, if it is the output of one. Any others
/// are from tasks that failed or are still running, and their rows are written again.
pub(super) fn committed_by_spark(
    folder: &Node,
    memory_bytes: usize,
) -> io::Result<Option<HashSet<OsString>>> {
    let Some(log) = folder.subfolder("_spark_metadata") else { return Ok(None) };
    let mut names = HashSet::new();
    for batch in log.names()? {
        if !batch.as_encoded_bytes().first().is_some_and(u8::is_ascii_digit) {
            continue;
        }
        let Kind::File(content) = log.child(batch)?.kind else { continue };
        // The first line is a version.
        for line in BufReader::new(content.open(memory_bytes)?.stream()).lines().skip(1) {
            let file: serde_json::Value = serde_json::from_str(&line?)?;
            names
                .extend(file["path"].as_str().and_then(|it| it.rsplit('/').next()).map(Into::into));
        }
    }
    Ok(Some(names))
}
