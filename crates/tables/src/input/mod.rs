//! From paths to opened files of a known format.

mod archive;
mod columns;
mod feed;
#[cfg(feature = "remote")]
mod fetch;
mod lakes;
mod local;
#[cfg(feature = "remote")]
mod objects;
mod paths;
mod pattern;
pub(crate) mod probing;
#[cfg(feature = "remote")]
mod ranges;
mod sniff;
mod source;
mod stored;
mod transcode;
mod tree;
mod unread;

use std::collections::VecDeque;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_schema::FieldRef;
use encoding_rs::Encoding;

pub(crate) use self::columns::{add_new_names, find_columns};
pub(crate) use self::feed::Feed;
#[cfg(feature = "delta")]
pub(crate) use self::objects::object_node;
use self::paths::Listing;
pub(crate) use self::paths::{Entry, Partitions};
#[cfg(feature = "delta")]
pub(crate) use self::paths::{too_many, unreadable};
pub(crate) use self::source::{Fetched, Medium, Source};
pub(crate) use self::stored::{Cursor, Stored};
#[cfg(feature = "delta")]
pub(crate) use self::{
    source::Stream,
    tree::{Content, Kind, Node},
};
use crate::delimited::DelimitedTable;
use crate::fixed::FixedTable;
use crate::json::JsonTable;
use crate::locations::Place;
use crate::partitioned::Partitioned;
use crate::reader::{Listed, Table};
use crate::typed::TypedTable;
use crate::{Error, Format, Notes, Places, ReadOptions};

/// How many objects are being fetched while an earlier one is read.
const OBJECTS_AHEAD: usize = 16;

/// One file, with its first bytes still to be read.
pub(crate) struct Input {
    pub(crate) feed: Feed,
    pub(crate) format: Format,
    pub(crate) partitions: Partitions,
}

/// The files of one table, opened in turn.
#[derive(Clone)]
pub(crate) struct Inputs {
    pub(crate) entries: Arc<[Entry]>,
    /// The entries to read.
    pub(crate) files: Range<usize>,
    next: usize,
    /// The entries from `next` on that are open already.
    ahead: VecDeque<Arc<dyn Medium>>,
    places: Places,
    pub(crate) encoding: Option<&'static Encoding>,
    pub(crate) options: Arc<ReadOptions>,
    pub(crate) notes: Notes,
    /// The types that the first file shows, which rejects of another format have lost.
    pub(crate) first_fields: Arc<[FieldRef]>,
}

impl Inputs {
    pub(crate) fn list(paths: &[PathBuf], options: &ReadOptions) -> Result<(Self, Listed), Error> {
        let encoding = options.encoding.as_deref().map(transcode::find_encoding).transpose()?;
        let Listing { entries, holders, notes, .. } = Listing::of(paths, options.memory_bytes())?;
        let contents = || entries.iter().map(|entry| &entry.content);
        let listed = Listed {
            files: holders,
            total_bytes: contents().try_fold(0, |sum, it| Some(it.bytes()?.saturating_add(sum))),
            modified: contents().filter_map(|content| content.modified()).max(),
            version: paths::version(&entries),
        };
        let places = Places::new(entries.iter().map(Entry::name));
        let (files, first_fields) = (0..entries.len(), Arc::default());
        let (entries, options, ahead) =
            (entries.into(), Arc::new(options.clone()), VecDeque::new());
        Ok((
            Self { entries, files, next: 0, ahead, places, encoding, options, notes, first_fields },
            listed,
        ))
    }

    pub(crate) fn places(&self) -> Places {
        self.places.clone()
    }

    pub(crate) fn place(&self, file: usize) -> Place {
        Place { places: self.places(), file }
    }

    pub(crate) fn first_name(&self) -> String {
        self.entries[0].name()
    }

    pub(crate) fn is_single(&self) -> bool {
        self.entries.len() == 1
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.options.memory_bytes()
    }

    /// The same files from the start, unless one is a pipe.
    pub(crate) fn again(&self) -> Option<Self> {
        self.entries.iter().all(|entry| entry.content.bytes().is_some()).then(|| Self {
            next: self.files.start,
            ahead: VecDeque::new(),
            notes: Notes::default(),
            ..self.clone()
        })
    }

    /// Under `--union-by-name`, the files still to come, for a first look at their columns.
    pub(crate) fn to_unite(&self) -> Result<Option<Self>, Error> {
        if !self.options.union_by_name || self.next == self.files.end {
            return Ok(None);
        }
        let reason = "--union-by-name first reads the columns of every file, so it cannot take a \
                      pipe among them";
        let again = self.again().ok_or_else(|| Error::Usage(reason.to_owned()))?;
        Ok(Some(Self { next: self.next, ..again }))
    }

    /// Some of the entries, none of which has been read.
    fn part(&self, files: Range<usize>) -> Self {
        Self { next: files.start, files, ..self.clone() }
    }

    pub(crate) fn into_table(self) -> Result<Box<dyn Table>, Error> {
        let options = self.options.clone();
        let table =
            probing::beside_rejects(&self)?.map_or_else(|| self.into_uniform_table(), Ok)?;
        // Workbooks and typed files show their columns only now.
        probing::check_added_are_last(&table.seen_names(), &options, "the input")?;
        Ok(table)
    }

    fn into_uniform_table(self) -> Result<Box<dyn Table>, Error> {
        match self.entries[self.files.clone()].iter().all(|entry| entry.partitions.is_empty()) {
            true => self.into_plain_table(),
            false => Partitioned::open(self),
        }
    }

    /// A table of text lacks the columns of its folders.
    pub(crate) fn into_plain_table(mut self) -> Result<Box<dyn Table>, Error> {
        let Some(mut first) = self.open_next()? else {
            return Err(Error::Empty { name: self.first_name() });
        };
        // The rejects of fixed-width text are delimited.
        let is_fixed = !self.options.widths.is_empty()
            && first.format == Format::Csv
            && probing::rejects_separator(&mut first.feed, &self.options)?.is_none();
        Ok(match Family::of(first.format) {
            Family::Cells if is_fixed => Box::new(FixedTable::open(first, self)?),
            Family::Cells => Box::new(DelimitedTable::open(first, self)?),
            Family::Json => Box::new(JsonTable::open(first, self)?),
            Family::Typed => Box::new(TypedTable::open(first, self)?),
        })
    }

    /// The next file, which must be of a kind with `first`.
    pub(crate) fn open_like(&mut self, first: Format) -> Result<Option<Input>, Error> {
        let Some(input) = self.open_next()? else { return Ok(None) };
        match probing::in_kind(input, first, self)? {
            None => self.open_like(first),
            Some(input) if Family::of(input.format) != Family::of(first) => {
                Err(input.feed.place.error(format!(
                    "this file reads as {}, but the first as {first}; name files of one kind, as \
                     with a pattern that ends in /*.{first}",
                    input.format
                )))
            }
            next => Ok(next),
        }
    }

    /// The bytes of the next entry, which is passed.
    fn open_medium(&mut self) -> std::io::Result<Arc<dyn Medium>> {
        let (memory_bytes, content) = (self.memory_bytes(), &self.entries[self.next].content);
        self.next += 1;
        let medium = self.ahead.pop_front().map_or_else(|| content.open(memory_bytes), Ok)?;
        let later = self.entries[self.next..].iter().take(OBJECTS_AHEAD).skip(self.ahead.len());
        let later = later.map(|entry| &entry.content).take_while(|content| content.opens_ahead());
        self.ahead.extend(later.map_while(|content| content.open(memory_bytes).ok()));
        Ok(medium)
    }

    fn open_next(&mut self) -> Result<Option<Input>, Error> {
        let entries = self.entries.clone();
        while let Some(entry) = entries[..self.files.end].get(self.next) {
            let place = self.place(self.next);
            let medium = self.open_medium().map_err(|cause| place.unreadable(cause))?;
            let mut feed = Feed::new(Source::new(medium), place, self.options.batch_wait);
            let path = entry.path.as_deref();
            let format = sniff::settle_format(&mut feed, path, &self.options, self.encoding)?;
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

/// Formats whose files can form one table.
#[derive(Clone, Copy, PartialEq)]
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
            Format::Parquet | Format::Arrow | Format::ArrowStream | Format::Avro => Self::Typed,
        }
    }
}
