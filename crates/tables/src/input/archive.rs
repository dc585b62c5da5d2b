//! Zip archives, which are read as folders are.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::JoinHandle;
use std::time::SystemTime;

use fileset_values::printable;
use zip::result::ZipError;
use zip::{CompressionMethod, ZipArchive};

use super::paths::{Entry, is_marker, unreadable};
use super::source::{Medium, Source, Stream};
use super::tree::{Content, Kind, Node};
use super::{Cursor, Feed, Stored};
use crate::guard::guarded;
use crate::path::shown_path;
use crate::{Error, Notes};

pub(super) const SIGNATURE: &[u8] = b"PK\x03\x04";
const STEP_BYTES: u64 = 128 << 10;
/// Members are inflated this much at a time, a few pieces ahead of their reader.
const PIECE_BYTES: u64 = 256 << 10;
const PIECES_AHEAD: usize = 4;

/// An archive's bytes. A copy opens them anew, so that a list of archives holds no open file.
struct Reopened {
    open: Arc<dyn Fn() -> io::Result<Stored> + Send + Sync>,
    cursor: Option<Cursor>,
}

impl Reopened {
    fn cursor(&mut self) -> io::Result<&mut Cursor> {
        let cursor = match self.cursor.take() {
            Some(cursor) => cursor,
            None => (self.open)()?.cursor(0, STEP_BYTES),
        };
        Ok(self.cursor.insert(cursor))
    }

    /// If the archive has changed or could not be fetched, that explains any fault.
    fn check(&self) -> io::Result<()> {
        self.cursor.as_ref().map_or(Ok(()), |cursor| cursor.stored().check())
    }
}

impl Clone for Reopened {
    fn clone(&self) -> Self {
        Self { open: self.open.clone(), cursor: None }
    }
}

impl Read for Reopened {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        let cursor = self.cursor()?;
        if cursor.left() == 0 { Ok(0) } else { cursor.read(target) }
    }
}

impl Seek for Reopened {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let cursor = self.cursor()?;
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => cursor.offset().checked_add_signed(step),
            SeekFrom::End(step) => cursor.stored().len().checked_add_signed(step),
        };
        cursor.seek(offset.ok_or(io::ErrorKind::InvalidInput)?);
        Ok(cursor.offset())
    }
}

/// What a zip file turns out to be.
enum Zip {
    Workbook,
    Members(Vec<(String, Member)>),
}

#[derive(Clone)]
struct Member {
    archive: ZipArchive<Reopened>,
    index: usize,
    bytes: u64,
    checksum: u32,
    /// The archive's own.
    modified: Option<SystemTime>,
    version: Option<String>,
}

impl Zip {
    /// The reason for a failure is printable.
    fn read(bytes: Reopened, listed: Option<&dyn Content>) -> Result<Self, String> {
        let damaged = |cause| format!("damaged, cut short, or not a zip archive: {cause}");
        let archive = guarded(|| ZipArchive::new(bytes)).map_err(damaged)?;
        let has = |name: &str| archive.index_for_name(name).is_some();
        if has("xl/workbook.bin") {
            return Err("this is a binary Excel workbook; save it as xlsx or CSV".to_owned());
        } else if has("mimetype") && has("content.xml") {
            return Err("this is an OpenDocument file; save it as xlsx or CSV".to_owned());
        } else if has("[Content_Types].xml") || has("xl/workbook.xml") {
            return Ok(Self::Workbook);
        } else if archive.has_duplicate_names() {
            return Err("two of its members have one name; unpack the one that is meant".to_owned());
        }
        let mut members = Vec::new();
        for index in 0..archive.len() {
            let entry = guarded(|| archive.by_index_data(index)).map_err(damaged)?;
            // Some programs on Windows write its own separator.
            let name = guarded(|| entry.name()).map_err(damaged)?.replace('\\', "/");
            let member = Member {
                archive: archive.clone(),
                index,
                bytes: entry.size(),
                checksum: entry.crc32(),
                modified: listed.and_then(Content::modified),
                version: listed.and_then(Content::version),
            };
            members.extend((!name.ends_with('/')).then_some((name, member)));
        }
        Ok(Self::Members(members))
    }
}

/// The members of the archive at `path`, as a folder. `None` if it is a workbook, or a pipe.
pub(super) fn list(
    path: &Path,
    content: &Arc<dyn Content>,
    memory_bytes: usize,
) -> Result<Option<Node>, Error> {
    if content.bytes().is_none_or(|bytes| bytes == 0) {
        return Ok(None);
    }
    let listed = content.clone();
    let open = move || {
        let source = Source::new(listed.open(memory_bytes)?);
        Stored::of(&source).ok_or(io::Error::from(io::ErrorKind::NotSeekable))
    };
    let stored = open().map_err(unreadable(path))?;
    let bytes = Reopened { open: Arc::new(open), cursor: Some(stored.cursor(0, STEP_BYTES)) };
    let zip = Zip::read(bytes, Some(&**content));
    stored.check().map_err(unreadable(path))?;
    let Zip::Members(members) = zip.map_err(|reason| Error::input(shown_path(path), reason))?
    else {
        return Ok(None);
    };
    let mut folder = Node::folder(path.to_owned());
    for (name, member) in members {
        folder.add(&name, Kind::File(Arc::new(member)))?;
    }
    Ok(Some(folder))
}

/// For a zip file that is piped or has another name. Leaves `feed` giving the only data file in it,
/// and returns that file's name; or else `None`, and leaves `feed` giving a workbook.
pub(super) fn unwrap(feed: &mut Feed, memory_bytes: usize) -> Result<Option<PathBuf>, Error> {
    let (stored, is_plain) = (feed.stored(memory_bytes)?, feed.plain().is_some());
    let cursor = stored.cursor(0, STEP_BYTES);
    let bytes = Reopened { open: Arc::new(move || Ok(stored.clone())), cursor: None };
    let mut members = match Zip::read(bytes, None).map_err(|reason| feed.place.error(reason))? {
        Zip::Workbook if is_plain => return Ok(None),
        Zip::Workbook => return feed.decode_with(|_| Ok(cursor)).map(|()| None),
        Zip::Members(members) => members,
    };
    members.retain(|(name, _)| !name.split('/').any(|part| part != "." && is_marker(part)));
    if members.len() > 1 {
        members.retain(|(name, _)| !is_document(name.as_ref()));
    }
    let [(name, member)] = &members[..] else {
        return Err(feed.place.error(format!(
            "this zip archive holds {} data files; to read other than one, give it as a file whose \
             name ends in .zip",
            members.len()
        )));
    };
    feed.decode_with(|_| Ok(member.open(memory_bytes)?.stream()))?;
    Ok(Some(name.into()))
}

/// What publishers pack beside their data.
fn is_document(path: &Path) -> bool {
    let is_among = |part: Option<&std::ffi::OsStr>, words: &[&str]| {
        words.iter().any(|word| part.unwrap_or_default().eq_ignore_ascii_case(word))
    };
    is_among(path.file_stem(), &["readme", "license", "licence", "copyright"])
        && is_among(path.extension(), &["", "txt", "md", "pdf", "html"])
}

/// Drops the documents among the entries from `start` on, unless there is nothing else.
pub(super) fn drop_documents(entries: &mut Vec<Entry>, start: usize, notes: &Notes) {
    let is_document = |entry: &Entry| entry.path.as_deref().is_some_and(is_document);
    if !entries[start..].iter().all(is_document) {
        for entry in entries.extract_if(start.., |entry| is_document(entry)) {
            notes.add(format!("skipped {}, which by its name is no table", entry.name()));
        }
    }
}

impl Content for Member {
    fn bytes(&self) -> Option<u64> {
        Some(self.bytes)
    }

    fn modified(&self) -> Option<SystemTime> {
        self.modified
    }

    fn version(&self) -> Option<String> {
        Some(format!("{} {}", self.version.as_ref()?, self.checksum))
    }

    fn open(&self, _: usize) -> io::Result<Arc<dyn Medium>> {
        use CompressionMethod::{Deflate64, Deflated, Stored};
        let entry = self.archive.by_index_data(self.index)?;
        if entry.encrypted() {
            return Err(io::Error::other("it is encrypted; unpack it with its password"));
        }
        if !matches!(entry.compression(), Stored | Deflated | Deflate64) {
            let reason = "its compression is not Deflate, the only one that is read; unpack it";
            return Err(io::Error::other(reason));
        }
        Ok(Arc::new(self.clone()))
    }
}

impl Medium for Member {
    /// The library's reader borrows its archive, so both live on a thread, which also takes the
    /// inflating out of the serial part of reading.
    fn stream(self: Arc<Self>) -> Stream {
        let (sender, pieces) = sync_channel(PIECES_AHEAD);
        let thread = std::thread::spawn(move || {
            let mut archive = self.archive.clone();
            let outcome = guarded(|| Ok::<_, ZipError>(inflate(&mut archive, self.index, &sender)));
            let outcome = outcome.map_err(io::Error::other).flatten();
            archive.into_inner().check().and(outcome)
        });
        Box::new(Inflated {
            pieces: Some(pieces),
            piece: io::Cursor::default(),
            thread: Some(thread),
        })
    }
}

fn inflate(
    archive: &mut ZipArchive<Reopened>,
    index: usize,
    pieces: &SyncSender<Vec<u8>>,
) -> io::Result<()> {
    let damaged = |cause: &dyn std::error::Error| {
        io::Error::other(format!("the archive is damaged: {}", printable(&cause.to_string())))
    };
    let mut member = archive.by_index(index).map_err(|cause| match cause {
        ZipError::Io(cause) => cause,
        other => damaged(&other),
    })?;
    loop {
        let mut piece = Vec::with_capacity(PIECE_BYTES as usize);
        let read = member.by_ref().take(PIECE_BYTES).read_to_end(&mut piece);
        read.map_err(|cause| if cause.raw_os_error().is_some() { cause } else { damaged(&cause) })?;
        if piece.is_empty() || pieces.send(piece).is_err() {
            return Ok(());
        }
    }
}

struct Inflated {
    pieces: Option<Receiver<Vec<u8>>>,
    piece: io::Cursor<Vec<u8>>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

impl Inflated {
    fn end(&mut self) -> io::Result<()> {
        self.pieces = None;
        let Some(thread) = self.thread.take() else { return Ok(()) };
        thread.join().unwrap_or_else(|_| Err(io::Error::other("inflating failed")))
    }
}

impl Read for Inflated {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        if self.piece.position() == self.piece.get_ref().len() as u64 {
            match self.pieces.as_ref().and_then(|pieces| pieces.recv().ok()) {
                Some(piece) => self.piece = io::Cursor::new(piece),
                None => self.end()?,
            }
        }
        self.piece.read(target)
    }
}

impl Drop for Inflated {
    fn drop(&mut self) {
        // What was not read cannot have done harm.
        drop(self.end());
    }
}
