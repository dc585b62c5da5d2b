//! The file that a writer's `--stats` names.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use fileset_values::is_remote;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::options::shown;
use crate::spelling::one_spelling;
use crate::table::Table;

/// Times a writer, and writes its report if that is asked for.
pub struct StatsFile {
    path: Option<PathBuf>,
    started: Instant,
}

impl fmt::Debug for StatsFile {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("StatsFile").field(&self.path.as_ref().map(shown)).finish()
    }
}

impl StatsFile {
    /// Refuses now, before anything is published, a path that cannot or must not be written.
    pub fn begin<'a>(
        path: Option<&Path>,
        sources: impl IntoIterator<Item = &'a Table>,
    ) -> Result<Self> {
        let this = Self { path: path.map(Path::to_owned), started: Instant::now() };
        let Some(path) = path else { return Ok(this) };
        let (name, is_url) = (shown(path), is_remote(path));
        let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        if !is_url && (!folder.is_dir() || path.is_dir()) {
            return Err(Error::usage(format!(
                "--stats {name:?} is not a file in a folder that exists"
            )));
        }
        check(path)?;
        let own = (is_url || path.is_file()).then(|| one_spelling(path));
        let is_own = |it: &PathBuf| own.as_ref().is_some_and(|own| *own == one_spelling(it));
        let is_read = |it: &Table| matches!(it, Table::Files(paths) if paths.iter().any(is_own));
        if sources.into_iter().any(is_read) {
            return Err(Error::usage(format!(
                "{name:?} is read by this run; give another --stats"
            )));
        }
        Ok(this)
    }

    /// The time since it began.
    pub fn seconds(&self) -> f64 {
        self.started.elapsed().as_micros() as f64 / 1e6
    }

    /// Writes the report as JSON, and gives it back.
    pub fn finish<T: Serialize>(self, report: T) -> Result<T> {
        let Some(path) = self.path else { return Ok(report) };
        let json = format!("{:#}\n", serde_json::json!(report));
        write(&path, &json).map_err(|error| error.with_hint("the fileset has been written"))?;
        Ok(report)
    }
}

/// A writer that is dropped leaves nothing in a store.
#[cfg(feature = "files")]
fn check(path: &Path) -> Result<()> {
    if is_remote(path) {
        let (path, format) = (Some(path.to_owned()), "jsonl".parse().ok());
        crate::Output { path, format }.writer(arrow_schema::Schema::empty().into(), 0, 1)?;
    }
    Ok(())
}

#[cfg(not(feature = "files"))]
fn check(_: &Path) -> Result<()> {
    Err(crate::needs_files())
}

#[cfg(feature = "files")]
fn write(path: &Path, json: &str) -> Result<()> {
    Ok(fileset_tables::write_whole(path, json.as_bytes())?)
}

#[cfg(not(feature = "files"))]
fn write(_: &Path, _: &str) -> Result<()> {
    Err(crate::needs_files())
}
