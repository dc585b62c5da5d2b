//! The files that paths stand for.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fileset_values::printable;

use super::lakes::{self, Lakes};
use super::source::Stamp;
use crate::Error;

/// The columns and values of the `name=value` folders above a file.
pub(crate) type Partitions = Arc<[(String, Option<String>)]>;

#[derive(Debug)]
pub(super) struct Entry {
    /// `None` is standard input.
    pub(super) path: Option<PathBuf>,
    /// Known for a regular file.
    pub(super) stamp: Option<Stamp>,
    pub(super) partitions: Partitions,
}

impl Entry {
    pub(super) fn name(&self) -> String {
        self.path.as_deref().map_or_else(|| "standard input".to_owned(), shown)
    }
}

fn shown(path: &Path) -> String {
    // By component, since long text is cut short and the file's own name matters most.
    path.to_string_lossy().split('/').map(printable).collect::<Vec<_>>().join("/")
}

fn unreadable(path: &Path) -> impl Fn(io::Error) -> Error {
    move |cause| Error::Read { name: shown(path), cause }
}

/// At least one entry. A folder gives the files below it, in the order of their names.
pub(super) fn expand(paths: &[PathBuf], memory_bytes: usize) -> Result<Vec<Entry>, Error> {
    let mut listing = Listing { room_bytes: memory_bytes, ..Listing::default() };
    let dash = [PathBuf::from("-")];
    for path in if paths.is_empty() { &dash } else { paths } {
        let before = listing.entries.len();
        if *path == dash[0] {
            listing.entries.push(Entry { path: None, stamp: None, partitions: Arc::default() });
        } else {
            listing.add(path, &Arc::default(), None)?;
        }
        if listing.entries.len() == before {
            return Err(Error::input(shown(path), "the folder holds no data file"));
        }
    }
    Ok(listing.entries)
}

#[derive(Default)]
struct Listing {
    entries: Vec<Entry>,
    lakes: Lakes,
    room_bytes: usize,
}

impl Listing {
    /// `committed` names the only files that count, below the output of a Spark stream.
    fn add(
        &mut self,
        path: &Path,
        partitions: &Partitions,
        committed: Option<&HashSet<OsString>>,
    ) -> Result<(), Error> {
        let metadata = fs::metadata(path).map_err(unreadable(path))?;
        if let Some(kind) = self.lakes.holding(path, &metadata) {
            return Err(Error::input(
                shown(path),
                format!(
                    "this belongs to {kind} table, whose files hold deleted rows too; export the \
                     table with an engine that reads it"
                ),
            ));
        }
        if !metadata.is_dir() {
            let name = path.file_name().unwrap_or_default();
            return match committed.is_none_or(|names| names.contains(name)) {
                true => self.add_file(path, Stamp::of(&metadata), partitions),
                false => Ok(()),
            };
        }
        let mut names = fs::read_dir(path)
            .and_then(|listing| {
                listing.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()
            })
            .map_err(unreadable(path))?;
        names.sort();
        if lakes::is_unfinished(path) {
            let reason = "the job that writes this folder is running or has failed, since it has \
                          _temporary but no _SUCCESS; to read it all the same, name its files";
            return Err(Error::input(shown(path), reason));
        }
        let own = lakes::committed_by_spark(path).map_err(unreadable(path))?;
        let committed = own.as_ref().or(committed);
        for name in names {
            let (child, name) = (path.join(&name), name.to_string_lossy());
            if let Some(partition) = partition(&name).filter(|_| child.is_dir()) {
                let partitions = partitions.iter().cloned().chain([partition]).collect();
                self.add(&child, &partitions, committed)?;
            } else if !is_marker(&name) {
                self.add(&child, partitions, committed)?;
            }
        }
        Ok(())
    }

    fn add_file(
        &mut self,
        path: &Path,
        stamp: Option<Stamp>,
        partitions: &Partitions,
    ) -> Result<(), Error> {
        // The path is held here, for messages, and by the caller.
        let bytes = 2 * size_of::<Entry>() + 3 * path.as_os_str().len();
        self.room_bytes = self.room_bytes.checked_sub(bytes).ok_or_else(|| {
            let count = self.entries.len();
            Error::input(shown(path), format!("only {count} files can be listed; raise --memory"))
        })?;
        self.entries.push(Entry { path: Some(path.into()), stamp, partitions: partitions.clone() });
        Ok(())
    }
}

/// What Hadoop, Spark, Office and file managers leave beside data.
fn is_marker(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with(['_', '.'])
        || name.starts_with("~$")
        || name.ends_with(".crc")
        || name.ends_with("_$folder$")
        || matches!(name.as_str(), "thumbs.db" | "desktop.ini")
}

/// A folder name in Hive's style, such as `year=2024`.
fn partition(folder: &str) -> Option<(String, Option<String>)> {
    let (name, value) = folder.split_once('=').filter(|_| !folder.starts_with('.'))?;
    Some((unescape(name), (value != "__HIVE_DEFAULT_PARTITION__").then(|| unescape(value))))
}

fn unescape(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}
