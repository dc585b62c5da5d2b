//! Where output goes: a file or an object that appears whole or not at all, or a stream written in place.

use std::fs::{self, File, OpenOptions};
use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fileset_platform::{
    Access, create_new, create_unnamed, is_descriptor, link_unnamed, open_descriptor,
};
use fileset_values::{is_remote, printable};
use tempfile::TempPath;

use super::outlet::{Outlet, Upload};
use crate::Error;
use crate::path::shown_path;

#[derive(Debug)]
pub(super) struct Sink {
    pub(super) outlet: Outlet,
    name: String,
    draft: Option<Draft>,
}

#[derive(Debug)]
struct Draft {
    target: PathBuf,
    /// `None` while the file has no name, so that it vanishes however the process ends.
    path: Option<TempPath>,
}

impl Sink {
    /// No path, or `-`, is standard output. `memory_bytes` is for the parts of an upload.
    pub(super) fn create(path: Option<&Path>, memory_bytes: usize) -> Result<Self, Error> {
        let local = |(file, draft): (File, _)| (Outlet::File(Arc::new(file)), draft);
        let (name, opened) = match path.filter(|&path| path != "-") {
            Some(url) if is_remote(url) => {
                let upload = Upload::begin(url, memory_bytes);
                (shown_path(url), upload.map(|upload| (Outlet::Object(upload), None)))
            }
            Some(path) => (printable(&path.to_string_lossy()), open(path).map(local)),
            None => {
                let file = fileset_platform::standard_output();
                ("standard output".to_owned(), file.map(|file| local((file, None))))
            }
        };
        match opened {
            Ok((outlet, draft)) => Ok(Self { outlet, name, draft }),
            Err(cause) => Err(Error::Write { name, cause }),
        }
    }

    pub(super) fn is_terminal(&self) -> bool {
        matches!(&self.outlet, Outlet::File(file) if file.is_terminal())
    }

    pub(super) fn error(&self, cause: io::Error) -> Error {
        Error::Write { name: self.name.clone(), cause }
    }

    /// Whether its bytes reach their reader as they are written.
    pub(super) fn is_stream(&self) -> bool {
        self.draft.is_none() && matches!(self.outlet, Outlet::File(_))
    }

    /// Puts a draft in its place now. From then on it is written as a stream is. An object cannot
    /// grow, so it waits for its end.
    pub(super) fn reveal(&mut self) -> Result<(), Error> {
        let Some(draft) = self.draft.take() else { return Ok(()) };
        publish(vec![Self {
            outlet: self.outlet.clone(),
            name: self.name.clone(),
            draft: Some(draft),
        }])
    }

    pub(super) fn write_all(&self, bytes: &[u8]) -> Result<(), Error> {
        self.outlet.clone().write_all(bytes).map_err(|cause| self.error(cause))
    }
}

/// Whether [`Sink::create`] would give a stream.
pub(super) fn leads_to_stream(path: Option<&Path>) -> bool {
    path.filter(|&path| path != "-").is_none_or(|path| {
        follow_links(path).is_none() || fs::metadata(path).is_ok_and(|old| !old.is_file())
    })
}

/// Puts every draft in its place, or else leaves all the places as they were. Objects come last,
/// since what they replace is the harder to give back.
pub(super) fn publish(sinks: Vec<Sink>) -> Result<(), Error> {
    // A full disk shows when a draft is named, so all are named before anything is replaced.
    let (mut named, mut uploads) = (Vec::new(), Vec::new());
    for mut sink in sinks {
        match (sink.outlet.clone(), sink.draft.take()) {
            (Outlet::Object(upload), _) => uploads.push((upload, sink)),
            (Outlet::File(file), Some(Draft { target, path })) => {
                let path = path.map_or_else(|| name(&file, folder_of(&target)), Ok);
                named.push((path.map_err(|cause| sink.error(cause))?, target, sink));
            }
            (Outlet::File(_), None) => {}
        }
    }
    let mut replaced: Vec<Former> = Vec::new();
    let mut named = named.into_iter().peekable();
    while let Some((path, target, sink)) = named.next() {
        let former = (named.peek().is_some() || !uploads.is_empty()).then(|| Former::keep(&target));
        match former.transpose().and_then(|former| persist(path, &target).map(|()| former)) {
            Ok(former) => replaced.extend(former),
            Err(cause) => {
                replaced.into_iter().for_each(Former::restore);
                return Err(sink.error(cause));
            }
        }
    }
    let (uploads, sinks): (Vec<Upload>, Vec<Sink>) = uploads.into_iter().unzip();
    Upload::finish_together(&uploads).map_err(|(failed, cause)| {
        replaced.into_iter().for_each(Former::restore);
        sinks[failed].error(cause)
    })
}

/// What a path held before a draft took its place.
struct Former {
    target: PathBuf,
    /// A second name for the file, or where there are no hard links a copy. `None` if there was none.
    kept: Option<TempPath>,
}

impl Former {
    fn keep(target: &Path) -> io::Result<Self> {
        let (names, folder) = (draft_names(), folder_of(target));
        let kept = match names.make_in(folder, |path| fs::hard_link(target, path)) {
            Ok(link) => Some(link.into_temp_path()),
            Err(_) if !target.exists() => None,
            Err(_) => {
                let copy = names.tempfile_in(folder)?.into_temp_path();
                Some(fs::copy(target, &copy).map(|_| copy)?)
            }
        };
        Ok(Self { target: target.to_owned(), kept })
    }

    /// The failure that led here is the one to report, so this reports none.
    fn restore(self) {
        match self.kept {
            Some(kept) => drop(persist(kept, &self.target)),
            None => drop(fs::remove_file(self.target)),
        }
    }
}

fn open(path: &Path) -> io::Result<(File, Option<Draft>)> {
    let Some(target) = follow_links(path) else { return Ok((open_descriptor(path)?, None)) };
    let old = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        Ok(old) if !old.is_file() => return Ok((OpenOptions::new().write(true).open(path)?, None)),
        other => Some(other.and_then(|_| Access::of(&target))?),
    };
    if target.to_string_lossy().ends_with(std::path::is_separator) {
        return Err(io::ErrorKind::IsADirectory.into());
    }
    let folder = folder_of(&target);
    // A missing folder is told here, where the message names no draft.
    fs::metadata(folder)?;
    let (file, path) = match create_unnamed(folder, old.as_ref()) {
        Some(file) => (file, None),
        None => {
            let named = draft_names().make_in(folder, |path| create_new(path, old.as_ref()));
            named.map(|named| named.into_parts()).map(|(file, path)| (file, Some(path)))?
        }
    };
    Ok((file, Some(Draft { target, path })))
}

/// A link cannot replace a file, so an unnamed one takes a name of its own first.
fn name(file: &File, folder: &Path) -> io::Result<TempPath> {
    Ok(draft_names().make_in(folder, |path| link_unnamed(file, path))?.into_temp_path())
}

fn persist(mut path: TempPath, target: &Path) -> io::Result<()> {
    fileset_platform::rename(&path, target).map(|()| path.disable_cleanup(true))
}

/// The file that a path leads to, even if it is not there yet. `None` for an open descriptor such
/// as /dev/stdout, whose file is not ours to replace.
fn follow_links(path: &Path) -> Option<PathBuf> {
    const MOST_LINKS: usize = 64;
    let mut path = path.to_owned();
    for _ in 0..MOST_LINKS {
        if is_descriptor(&path) {
            return None;
        }
        match fs::read_link(&path) {
            Ok(next) => path = folder_of(&path).join(next),
            Err(_) => break,
        }
    }
    Some(path)
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn draft_names() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(".fileset-").suffix(".tmp");
    builder
}
