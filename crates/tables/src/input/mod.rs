//! From paths to opened files of a known format.

mod feed;
mod lakes;
mod paths;
pub(crate) mod probing;
mod sniff;
mod source;
mod stored;
mod transcode;

use std::path::PathBuf;
use std::sync::Arc;

use encoding_rs::Encoding;
use fileset_values::{NameIndex, find_name, printable};

pub(crate) use self::feed::Feed;
use self::paths::{Entry, Partitions};
pub(crate) use self::source::Source;
pub(crate) use self::stored::{Cursor, Stored};
use crate::delimited::DelimitedTable;
use crate::json::JsonTable;
use crate::locations::Place;
use crate::reader::Table;
use crate::typed::TypedTable;
use crate::{Error, Format, Notes, Places, ReadOptions, limits};

/// One file, with its first bytes still to be read.
pub(crate) struct Input {
    pub(crate) feed: Feed,
    pub(crate) format: Format,
    pub(crate) partitions: Partitions,
}

/// The files of one table, opened in turn.
#[derive(Clone)]
pub(crate) struct Inputs {
    entries: Arc<[Entry]>,
    next: usize,
    places: Places,
    encoding: Option<&'static Encoding>,
    pub(crate) options: Arc<ReadOptions>,
    pub(crate) notes: Notes,
}

impl Inputs {
    pub(crate) fn list(paths: &[PathBuf], options: &ReadOptions) -> Result<Self, Error> {
        let encoding = options.encoding.as_deref().map(transcode::find_encoding).transpose()?;
        let memory_bytes = options.memory_bytes.unwrap_or(limits::MEMORY_BYTES);
        let entries: Arc<[Entry]> = paths::expand(paths, memory_bytes)?.into();
        let places = Places::new(entries.iter().map(Entry::name));
        let options = Arc::new(options.clone());
        Ok(Self { entries, next: 0, places, encoding, options, notes: Notes::default() })
    }

    pub(crate) fn places(&self) -> Places {
        self.places.clone()
    }

    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let regular = self.entries.iter().filter(|entry| entry.stamp.is_some());
        regular.filter_map(|entry| entry.path.clone()).collect()
    }

    pub(crate) fn total_bytes(&self) -> Option<u64> {
        self.entries.iter().map(|entry| Some(entry.stamp?.bytes)).sum()
    }

    pub(crate) fn first_name(&self) -> String {
        self.entries[0].name()
    }

    pub(crate) fn is_single(&self) -> bool {
        self.entries.len() == 1
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.options.memory_bytes.unwrap_or(limits::MEMORY_BYTES)
    }

    /// The same files from the start, unless one is a pipe.
    pub(crate) fn again(&self) -> Option<Self> {
        self.total_bytes().map(|_| Self { next: 0, notes: Notes::default(), ..self.clone() })
    }

    pub(crate) fn into_table(mut self) -> Result<Box<dyn Table>, Error> {
        let Some(first) = self.open_next()? else {
            return Err(Error::Empty { name: self.first_name() });
        };
        Ok(match Family::of(first.format) {
            Family::Cells => Box::new(DelimitedTable::open(first, self)?),
            Family::Json => Box::new(JsonTable::open(first, self)?),
            Family::Typed => Box::new(TypedTable::open(first, self)?),
        })
    }

    /// The next file, which must be of a kind with `first`.
    pub(crate) fn open_like(&mut self, first: Format) -> Result<Option<Input>, Error> {
        match self.open_next()?.map(|input| probing::in_kind(input, first, self)).transpose()? {
            Some(input) if Family::of(input.format) != Family::of(first) => {
                Err(input.feed.place.error(format!(
                    "this file reads as {}, but the first as {first}; name files of one kind",
                    input.format
                )))
            }
            next => Ok(next),
        }
    }

    fn open_next(&mut self) -> Result<Option<Input>, Error> {
        while let Some(entry) = self.entries.get(self.next) {
            let place = Place { places: self.places.clone(), file: self.next };
            self.next += 1;
            let mut feed = Feed::open(entry, place, self.options.batch_wait)?;
            let named = self.options.format.or(entry.path.as_deref().and_then(Format::of_path));
            let format = sniff::settle_format(&mut feed, named, &self.options, self.encoding)?;
            // Parallel jobs leave an empty file for each task that had no rows.
            let is_empty = feed.has_ended() && feed.held().trim_ascii().is_empty();
            if is_empty && !self.is_single() {
                self.notes.add(format!("skipped {}, which is empty", feed.place.name()));
                continue;
            }
            if is_empty && Family::of(format) != Family::Json {
                return Err(Error::Empty { name: self.first_name() });
            }
            return Ok(Some(Input { feed, format, partitions: entry.partitions.clone() }));
        }
        Ok(None)
    }
}

impl Input {
    /// Text is not given columns from its folders' names, and must not lose them in silence.
    pub(crate) fn check_partitions_among(&self, names: &[String]) -> Result<(), Error> {
        match self.partitions.iter().find(|(name, _)| find_name(names, name).is_err()) {
            Some((name, _)) => Err(self.feed.place.error(format!(
                "the column \"{}\" is only in a folder's name, which is read for Parquet and Arrow \
                 alone; to go without it, name the files instead of the folder",
                printable(name)
            ))),
            None => Ok(()),
        }
    }
}

/// Formats whose files can form one table.
#[derive(PartialEq)]
enum Family {
    Cells,
    Json,
    Typed,
}

impl Family {
    fn of(format: Format) -> Self {
        match format {
            Format::Csv | Format::Tsv | Format::Xlsx => Self::Cells,
            Format::Json | Format::JsonLines => Self::Json,
            Format::Parquet | Format::Arrow | Format::ArrowStream => Self::Typed,
        }
    }
}

/// For each column of the first file, its index among a later file's `names`.
pub(crate) fn match_columns(
    first: &[String],
    names: &[String],
    place: &Place,
) -> Result<Vec<usize>, Error> {
    if first == names {
        return Ok((0..names.len()).collect());
    }
    let mismatch = |name: &str, whose: &str| {
        let name = printable(name);
        place.error(format!(
            "the column \"{name}\" is {whose}; files read together need the same columns, in any order"
        ))
    };
    let index = NameIndex::new(names);
    let mut used = vec![false; names.len()];
    let mut order = Vec::with_capacity(first.len());
    for name in first {
        match index.get(name) {
            Some(index) if !std::mem::replace(&mut used[index], true) => order.push(index),
            _ => return Err(mismatch(name, "in the first file but not in this one")),
        }
    }
    match used.iter().position(|used| !used) {
        Some(index) => Err(mismatch(&names[index], "in this file but not in the first")),
        None => Ok(order),
    }
}
