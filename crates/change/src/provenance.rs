//! What a manifest's properties say of where its data came from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use fileset_common::{BuildOptions, Error, ErrorKind, ReadOptions, Result};
use fileset_lookup::derived::Lets;
use fileset_lookup::properties::{Properties, TIMEZONE};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

/// The source of the last build, in words, with no password.
pub const SOURCE: &str = "source";
/// What made the generation: `build`, `update`, `mint`, `follow` or `compact`.
pub const MADE_BY: &str = "made_by";
/// How far a follower has got in its source's log.
pub const POSITION: &str = "position";
/// JSON: the `table` that is followed, the `slot`, and what tells a change of schema.
pub const FOLLOWS: &str = "follows";
pub(crate) const KEEP: &str = "keep";
/// The column of `--delete-when` by which an update has last deleted rows.
pub(crate) const DELETED_BY: &str = "deleted_by";
const FILES: &str = "source_files";
const FOLDERS: &str = "source_folders";
/// Stays the same for as long as the source does, if it is files, objects or a Delta table.
pub(crate) const VERSION: &str = "source_version";
const OPTIONS: &str = "build_options";

/// How the files that a fileset was built from compare with what they were then.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum SourceState {
    /// Each has the same size and time.
    Unchanged,
    /// One differs or has gone, or a folder's contents have changed.
    Changed,
    /// None is there, as when the fileset has moved to another machine.
    Missing,
    /// The source was a database, a pipe, a URL or Arrow data.
    Unknown,
}

/// Enough of a file to notice that it has changed.
#[derive(PartialEq, Serialize, Deserialize)]
struct Stamp {
    path: PathBuf,
    bytes: u64,
    modified_unix_nanos: u128,
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        let modified = metadata.modified().ok()?.duration_since(UNIX_EPOCH).unwrap_or_default();
        let path = std::path::absolute(path).ok()?;
        Some(Self { path, bytes: metadata.len(), modified_unix_nanos: modified.as_nanos() })
    }
}

fn stamps(paths: &[PathBuf]) -> Option<String> {
    let stamps: Vec<_> = paths.iter().map(|path| Stamp::of(path)).collect::<Option<_>>()?;
    serde_json::to_string(&stamps).ok().filter(|_| !stamps.is_empty())
}

/// The properties of a build. `files` is empty unless the source is regular files alone; `folders`
/// are those among its arguments. Call it before reading, so that a change meanwhile shows later.
pub(crate) fn of_build(
    source: String,
    files: &[PathBuf],
    folders: &[PathBuf],
    options: &BuildOptions,
) -> Properties {
    // A query may hold a secret, and a database counts as changed anyway.
    let shaping = serde_json::to_string(&(&options.keys, &options.select, &options.read)).ok();
    // A new file changes only the folder that directly holds it.
    let is_within = |path: &&Path| folders.iter().any(|folder| path.starts_with(folder));
    let holding = files.iter().flat_map(|file| file.ancestors().skip(1).take_while(is_within));
    let folders: BTreeSet<_> = holding.chain(folders.iter().map(PathBuf::as_path)).collect();
    let folders: Vec<_> = folders.into_iter().map(Path::to_owned).collect();
    let properties = [
        (SOURCE, Some(source)),
        (MADE_BY, Some("build".into())),
        (TIMEZONE, options.read.timezone.clone()),
        (FILES, stamps(files)),
        (FOLDERS, stamps(&folders)),
        (OPTIONS, shaping),
        (Lets::PROPERTY, serde_json::to_string(&options.lets).ok().filter(|it| it != "[]")),
    ];
    properties.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
}

fn recorded(properties: &Properties, name: &str) -> Vec<Stamp> {
    properties.get(name).and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
}

/// The regular files that the last build read.
pub(crate) fn source_files(properties: &Properties) -> Vec<PathBuf> {
    recorded(properties, FILES).into_iter().map(|stamp| stamp.path).collect()
}

fn options<T: DeserializeOwned + Default>(properties: &Properties, name: &str) -> Result<T> {
    let parsed = properties.get(name).map(|json| serde_json::from_str(json)).transpose();
    parsed.map(Option::unwrap_or_default).map_err(|error| {
        Error::new(ErrorKind::Version, format!("cannot read the options of the build: {error}"))
    })
}

/// How the last build read its source.
pub(crate) fn read_options(properties: &Properties) -> Result<ReadOptions> {
    options(properties, OPTIONS).map(|(IgnoredAny, IgnoredAny, read)| read)
}

/// The options that shaped the last build.
pub(crate) fn build_options(properties: &Properties) -> Result<BuildOptions> {
    let ((keys, select, read), lets) =
        (options(properties, OPTIONS)?, options(properties, Lets::PROPERTY)?);
    Ok(BuildOptions { keys, select, read, lets, ..BuildOptions::default() })
}

/// Whether a build with `new` properties would read what the build of `old` read, in the same way.
pub(crate) fn is_same_build(old: &Properties, new: &Properties) -> bool {
    new.contains_key(VERSION)
        && [VERSION, OPTIONS, Lets::PROPERTY].iter().all(|&name| old.get(name) == new.get(name))
}

/// How the files of a generation's last build compare with what they were then.
pub fn source_state(properties: &Properties) -> SourceState {
    let stamps: Vec<_> =
        [FILES, FOLDERS].into_iter().flat_map(|name| recorded(properties, name)).collect();
    let now: Vec<_> = stamps.iter().map(|stamp| Stamp::of(&stamp.path)).collect();
    if stamps.is_empty() {
        SourceState::Unknown
    } else if now.iter().all(Option::is_none) {
        SourceState::Missing
    } else if stamps.iter().zip(&now).all(|(then, now)| now.as_ref() == Some(then)) {
        SourceState::Unchanged
    } else {
        SourceState::Changed
    }
}
