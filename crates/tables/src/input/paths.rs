//! The files that paths, patterns and URLs stand for.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fileset_values::is_remote;
use xxhash_rust::xxh3::Xxh3;

use super::archive;
use super::lakes::{self, Lake, LocalLakes};
use super::local::LocalFile;
use super::pattern::{Pattern, Progress};
use super::tree::{Content, Node};
use crate::path::{bare, has_wildcard, is_zip, shown_path};
use crate::{Error, Notes};

/// About what a listed file takes beside its path.
pub(super) const ENTRY_BYTES: usize = 160;

/// The columns and values of the `name=value` folders above a file.
pub(crate) type Partitions = Arc<[(String, Option<String>)]>;

pub(crate) struct Entry {
    /// `None` is standard input.
    pub(super) path: Option<PathBuf>,
    pub(crate) content: Arc<dyn Content>,
    pub(crate) partitions: Partitions,
}

impl Entry {
    pub(super) fn name(&self) -> String {
        self.path.as_deref().map_or_else(|| "standard input".to_owned(), shown_path)
    }
}

pub(crate) fn unreadable<E: Into<io::Error>>(path: &Path) -> impl Fn(E) -> Error {
    move |cause| Error::Read { name: shown_path(path), cause: cause.into() }
}

/// A digest that differs if any of the files is another, or has changed.
pub(super) fn version(entries: &[Entry]) -> Option<String> {
    let mut digest = Xxh3::new();
    for Entry { path, content, partitions } in entries {
        let path = path.as_ref()?;
        let path = if is_remote(path) { path.clone() } else { std::path::absolute(path).ok()? };
        digest.update(format!("{path:?} {partitions:?} {}\n", content.version()?).as_bytes());
    }
    Some(format!("{:032x}", digest.digest128()))
}

/// Where a walk begins, and what it looks for there.
pub(super) struct Start {
    pub(super) node: Node,
    pub(super) pattern: Pattern,
    /// The table that it lies inside, if it is in a store.
    pub(super) lake: Option<Lake>,
}

impl Start {
    /// A name that exists is never a pattern.
    fn local(path: &Path) -> Result<Self, Error> {
        let is_there = |it: &&Path| it.as_os_str().is_empty() || it.symlink_metadata().is_ok();
        let base = path.ancestors().find(is_there).unwrap_or(path);
        let rest = path.strip_prefix(base).unwrap_or(path);
        let (base, rest) = match has_wildcard(&rest.to_string_lossy()) || is_zip(base) {
            true if base.as_os_str().is_empty() => (Path::new("."), rest),
            true => (base, rest),
            false => (path, Path::new("")),
        };
        let node = Node::local(base.to_owned()).map_err(unreadable(path))?;
        let pattern = Pattern::new(rest.iter().map(|part| part.to_string_lossy()))?;
        Ok(Self { node, pattern, lake: None })
    }

    #[cfg(not(feature = "remote"))]
    fn remote(_: &Path, _: usize) -> Result<Self, Error> {
        Err(Error::Usage("reading a URL needs the cargo feature `remote`".to_owned()))
    }
}

/// What the folders above a file say of it.
#[derive(Clone)]
struct Above<'a> {
    /// As it was typed, with any signature that a URL has.
    #[cfg_attr(not(feature = "delta"), expect(dead_code, reason = "only a log is reached by it"))]
    argument: &'a Path,
    progress: Progress<'a>,
    partitions: Partitions,
    /// The only files that count, below the output of a Spark stream.
    committed: Option<Arc<HashSet<OsString>>>,
    lake: Option<Lake>,
    is_archived: bool,
    /// Whether all of a folder above is being read.
    is_swept: bool,
    /// Whether the pattern ends with a slash.
    matches_folders: bool,
}

#[derive(Default)]
pub(super) struct Listing {
    /// At least one. A folder gives the files below it, in the order of their names.
    pub(super) entries: Vec<Entry>,
    /// What holds them: regular files, objects, archives, and the logs of Delta tables.
    pub(super) holders: Vec<PathBuf>,
    pub(super) notes: Notes,
    lakes: LocalLakes,
    memory_bytes: usize,
    held_bytes: usize,
}

impl Listing {
    pub(super) fn of(paths: &[PathBuf], memory_bytes: usize) -> Result<Self, Error> {
        let mut listing = Self { memory_bytes, ..Self::default() };
        let dash = [PathBuf::from("-")];
        for path in if paths.is_empty() { &dash } else { paths } {
            listing.add_argument(path)?;
        }
        Ok(listing)
    }

    fn add_argument(&mut self, path: &Path) -> Result<(), Error> {
        if path == "-" {
            let content = Arc::new(LocalFile::STANDARD_INPUT);
            self.entries.push(Entry { path: None, content, partitions: Arc::default() });
            return Ok(());
        }
        let Start { node, pattern, lake } = match is_remote(path) {
            true => Start::remote(path, self.memory_bytes)?,
            false => Start::local(path)?,
        };
        let above = Above {
            argument: path,
            progress: pattern.start(),
            partitions: Arc::default(),
            committed: None,
            lake,
            is_archived: false,
            is_swept: false,
            matches_folders: !pattern.is_empty() && bare(path).to_string_lossy().ends_with('/'),
        };
        let before = self.entries.len();
        self.add(&node, above)?;
        let reason = match node.content() {
            _ if self.entries.len() > before => return Ok(()),
            _ if !pattern.is_empty() => "no data file matches this",
            Some(_) => "the archive holds no data file",
            None => "the folder holds no data file",
        };
        Err(Error::input(shown_path(path), reason))
    }

    fn add(&mut self, node: &Node, above: Above<'_>) -> Result<(), Error> {
        let Some(content) = node.content() else { return self.add_folder(node, above) };
        let (path, before) = (&node.path, self.entries.len());
        let members = match is_zip(path) && !above.is_archived {
            true => archive::list(path, content, self.memory_bytes)?,
            false => None,
        };
        let is_holder = !above.is_archived && content.bytes().is_some();
        if let Some(members) = members {
            self.add_folder(&members, Above { is_archived: true, ..above })?;
            archive::drop_documents(&mut self.entries, before, &self.notes);
        } else if above.progress.is_complete() && (above.is_swept || !above.matches_folders) {
            let lake = above.lake.filter(|_| lakes::may_be_data(path)).or(Lake::named_by(path));
            if let Some(lake) = lake.or_else(|| self.lakes.holding(path)) {
                return Err(Error::input(shown_path(path), lake.refusal()));
            }
            let name = path.file_name().unwrap_or_default();
            if above.committed.is_none_or(|names| names.contains(name)) {
                self.push(node, &above.partitions)?;
            }
        }
        if is_holder && self.entries.len() > before {
            self.holders.push(path.clone());
        }
        Ok(())
    }

    fn add_folder(&mut self, folder: &Node, mut above: Above<'_>) -> Result<(), Error> {
        let path = &folder.path;
        let lake = Lake::at(folder, true).map_err(unreadable(path))?;
        match lake.filter(|_| above.progress.is_complete()) {
            #[cfg(feature = "delta")]
            Some(Lake::Delta) if !above.is_swept && !above.is_archived => {
                self.holders.push(path.join(lakes::DELTA_LOG));
                let files = crate::typed::delta::list(path, above.argument, self.memory_bytes)?;
                return files.iter().try_for_each(|file| self.push(file, &above.partitions));
            }
            Some(lake) => return Err(Error::input(shown_path(path), lake.refusal())),
            None => {}
        }
        let names = folder.names().map_err(unreadable(path))?;
        if lakes::is_unfinished(folder).map_err(unreadable(path))? {
            let reason = "the job that writes this folder is running or has failed, since it has \
                          _temporary but no _SUCCESS; to read it all the same, name its files";
            return Err(Error::input(shown_path(path), reason));
        }
        let own = lakes::committed_by_spark(folder, self.memory_bytes).map_err(unreadable(path))?;
        above.committed = own.map(Arc::new).or(above.committed);
        above.is_swept = above.progress.is_complete();
        for name in names {
            let text = name.to_string_lossy();
            let partition = partition(&text).filter(|_| folder.subfolder(&text).is_some());
            let is_hidden = partition.is_none() && is_marker(&text);
            let Some(progress) = above.progress.after(&text, is_hidden) else { continue };
            let child = match folder.child(&name) {
                // A link that leads nowhere holds no match.
                Err(cause)
                    if cause.kind() == io::ErrorKind::NotFound && !progress.is_complete() =>
                {
                    continue;
                }
                child => child.map_err(unreadable(&path.join(&name)))?,
            };
            let lake = lake.filter(|&lake| lake != Lake::Iceberg || text == "data").or(above.lake);
            let mut below = Above { progress, lake, ..above.clone() };
            if partition.is_some() {
                below.partitions = above.partitions.iter().cloned().chain(partition).collect();
            }
            self.add(&child, below)?;
        }
        Ok(())
    }

    fn push(&mut self, file: &Node, partitions: &Partitions) -> Result<(), Error> {
        // The path is held here, for opening, for messages, and by the caller.
        self.held_bytes += ENTRY_BYTES + 4 * file.path.as_os_str().len();
        if self.held_bytes > self.memory_bytes {
            return Err(too_many(&file.path, self.entries.len()));
        }
        let entry = |content: &Arc<dyn Content>| Entry {
            path: Some(file.path.clone()),
            content: content.clone(),
            partitions: partitions.clone(),
        };
        self.entries.extend(file.content().map(entry));
        Ok(())
    }
}

pub(crate) fn too_many(path: &Path, count: usize) -> Error {
    Error::input(shown_path(path), format!("only {count} files can be listed; raise --memory"))
}

/// What Hadoop, Spark, Office and file managers leave beside data.
pub(super) fn is_marker(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    name.starts_with(['_', '.'])
        || name.starts_with("~$")
        || name.ends_with(".crc")
        || name.ends_with("_$folder$")
        || matches!(name.as_str(), "thumbs.db" | "desktop.ini")
}

/// A folder name in Hive's style, such as `year=2024`.
fn partition(folder: &str) -> Option<(String, Option<String>)> {
    let (name, value) = folder.split_once('=').filter(|_| !folder.starts_with(['.', '=']))?;
    Some((unescape(name), (value != "__HIVE_DEFAULT_PARTITION__").then(|| unescape(value))))
}

fn unescape(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
}
