//! Where a row came from, and what the reader passed over.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

/// A position holds the file's number above this many bits of line or row.
const LINE_BITS: u32 = 40;

/// Turns a [`Batch::position`](crate::Batch::position) into words.
#[derive(Debug, Clone)]
pub struct Places(Arc<[Named]>);

#[derive(Debug)]
struct Named {
    name: String,
    unit: OnceLock<Unit>,
}

/// What a file's positions count. Rows count from 0, lines and records from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "files"), expect(dead_code, reason = "only files have lines"))]
pub(crate) enum Unit {
    Row,
    SheetRow,
    Line,
    Record,
}

impl Places {
    /// `names` must be printable already.
    pub(crate) fn new(names: impl IntoIterator<Item = String>) -> Self {
        Self(names.into_iter().map(|name| Named { name, unit: OnceLock::new() }).collect())
    }

    /// For example "in.csv, line 3" or "ref.parquet, row 7".
    pub fn describe(&self, position: u64) -> String {
        let number = position & ((1 << LINE_BITS) - 1);
        let Some(Named { name, unit }) = self.0.get((position >> LINE_BITS) as usize) else {
            return format!("row {}", number + 1);
        };
        match unit.get().unwrap_or(&Unit::Row) {
            Unit::Row => format!("{name}, row {}", number + 1),
            Unit::SheetRow => format!("{name}, row {number}"),
            Unit::Line => format!("{name}, line {number}"),
            Unit::Record => format!("{name}, record {number}"),
        }
    }
}

/// One file among [`Places`].
#[cfg(feature = "files")]
#[derive(Debug, Clone)]
pub(crate) struct Place {
    pub(crate) places: Places,
    pub(crate) file: usize,
}

#[cfg(feature = "files")]
impl Place {
    pub(crate) fn name(&self) -> &str {
        &self.places.0[self.file].name
    }

    pub(crate) fn count_in(&self, unit: Unit) {
        self.places.0[self.file].unit.get_or_init(|| unit);
    }

    pub(crate) fn position(&self, number: u64) -> u64 {
        (self.file as u64) << LINE_BITS | number
    }

    /// A fault of the file as a whole.
    pub(crate) fn error(&self, reason: impl Into<String>) -> crate::Error {
        crate::Error::input(self.name(), reason)
    }

    /// A fault at a line, row or record.
    pub(crate) fn error_at(&self, number: u64, reason: impl Into<String>) -> crate::Error {
        crate::Error::input(self.places.describe(self.position(number)), reason)
    }

    pub(crate) fn unreadable(&self, cause: std::io::Error) -> crate::Error {
        crate::Error::Read { name: self.name().to_owned(), cause }
    }
}

/// What the reader skipped or renamed, for the summary. Complete once every chunk is decoded.
#[derive(Debug, Clone, Default)]
pub struct Notes(Arc<Mutex<Noted>>);

#[derive(Debug, Default)]
struct Noted {
    lines: Vec<String>,
    /// Only counted, since a stream may give notes for months.
    more_lines: u64,
    /// For each topic, the note with the least position.
    earliest: BTreeMap<&'static str, (u64, String)>,
    blank_rows: u64,
    /// What seems to be wrong with an input that has not ended, and since when.
    suspicion: Option<(Instant, String)>,
}

impl Notes {
    fn lock(&self) -> MutexGuard<'_, Noted> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One sentence a note.
    pub fn lines(&self) -> Vec<String> {
        let noted = self.lock();
        let mut lines = noted.lines.clone();
        if noted.more_lines > 0 {
            lines.push(format!("and {} more such notes", noted.more_lines));
        }
        lines.extend(noted.earliest.values().map(|(_, line)| line.clone()));
        match noted.blank_rows {
            0 => {}
            1 => lines.push("skipped 1 blank row".to_owned()),
            count => lines.push(format!("skipped {count} blank rows")),
        }
        lines
    }

    /// What will be an error unless later input mends it, if that has been so for `patience`.
    pub fn suspicion(&self, patience: Duration) -> Option<String> {
        let noted = self.lock();
        let (since, line) = noted.suspicion.as_ref()?;
        (since.elapsed() >= patience).then(|| line.clone())
    }
}

#[cfg(feature = "files")]
impl Notes {
    pub(crate) fn add(&self, line: String) {
        const SHOWN: usize = 10;
        let mut noted = self.lock();
        match noted.lines.len() < SHOWN {
            true => noted.lines.push(line),
            false => noted.more_lines += 1,
        }
    }

    /// Keeps one note for a topic, and the same one however chunks are shared among threads.
    pub(crate) fn add_earliest(&self, topic: &'static str, position: u64, line: String) {
        let mut noted = self.lock();
        if noted.earliest.get(topic).is_none_or(|(known, _)| position < *known) {
            noted.earliest.insert(topic, (position, line));
        }
    }

    pub(crate) fn add_blank_rows(&self, count: u64) {
        self.lock().blank_rows += count;
    }

    pub(crate) fn suspect(&self, line: Option<String>) {
        let mut noted = self.lock();
        let since = noted.suspicion.as_ref().map_or_else(Instant::now, |(since, _)| *since);
        noted.suspicion = line.map(|line| (since, line));
    }
}
