//! The file that a writer's `--stats` names.

use std::path::{Path, PathBuf};
use std::time::Instant;

use serde::Serialize;

use crate::error::{Error, Result};
use crate::table::Table;

/// Times a writer, and writes its report if that is asked for.
#[derive(Debug)]
pub struct StatsFile {
    path: Option<PathBuf>,
    started: Instant,
}

impl StatsFile {
    /// Refuses now, before anything is published, a path that cannot or must not be written.
    pub fn begin<'a>(
        path: Option<&Path>,
        sources: impl IntoIterator<Item = &'a Table>,
    ) -> Result<Self> {
        let this = Self { path: path.map(Path::to_owned), started: Instant::now() };
        let Some(path) = path else { return Ok(this) };
        if cfg!(not(feature = "files")) {
            return Err(crate::needs_files());
        }
        let folder = path.parent().filter(|it| *it != Path::new("")).unwrap_or(Path::new("."));
        if !folder.is_dir() || path.is_dir() {
            return Err(Error::usage(format!(
                "--stats {path:?} is not a file in a folder that exists"
            )));
        }
        let own = path.canonicalize().ok().filter(|own| own.is_file());
        let is_read = |source: &Table| match source {
            Table::Files(paths) => paths.iter().any(|it| it.canonicalize().ok() == own),
            _ => false,
        };
        if own.is_some() && sources.into_iter().any(is_read) {
            return Err(Error::usage(format!(
                "{path:?} is read by this run; give another --stats"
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

#[cfg(feature = "files")]
fn write(path: &Path, json: &str) -> Result<()> {
    Ok(fileset_tables::write_whole(path, json.as_bytes())?)
}

#[cfg(not(feature = "files"))]
fn write(_: &Path, _: &str) -> Result<()> {
    Err(crate::needs_files())
}
