//! An opened table, whose columns are known and whose rows are still to be read.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, SystemTime};

use arrow_array::RecordBatchReader;
use arrow_schema::Schema;
use fileset_values::{Kind, NameIndex, printable};

use crate::arrays::ArrowTable;
use crate::layout::Syntax;
use crate::{Chunks, Error, Format, Layout, Places, outer_column};

/// How to read a table.
#[derive(Debug, Default, Clone)]
pub struct ReadOptions {
    /// Overrides the extension and the first bytes.
    pub format: Option<Format>,
    /// The separator as typed: `;`, `\t` or `tab`.
    pub delimiter: Option<String>,
    /// The quote of delimited text as typed: one character, or `none`.
    pub quote: Option<String>,
    /// The character that escapes a quote, in place of doubling.
    pub escape: Option<String>,
    /// Lines of delimited text that start with this character are skipped.
    pub comment: Option<String>,
    /// A label of the WHATWG Encoding Standard, such as `windows-1252`.
    pub encoding: Option<String>,
    /// Texts that stand for null.
    pub nulls: Vec<String>,
    /// The first row is data, and the columns are named `column1`, `column2` and so on.
    pub no_header: bool,
    /// A workbook's sheet, by name or by number from 1.
    pub sheet: Option<String>,
    /// The columns of fixed-width text, each as `NAME:WIDTH`.
    pub widths: Vec<String>,
    /// What those widths count, as typed: `characters` or `bytes`.
    pub width_unit: Option<String>,
    /// The files may differ in their columns, and one that a file lacks is null there.
    pub union_by_name: bool,
    /// The key columns, by which the header is found. May be empty.
    pub expected_columns: Vec<String>,
    /// On a pipe, how long a whole record may wait for others to join its chunk. Without it the
    /// table is wanted whole, so an Arrow stream must have its end marker.
    pub batch_wait: Option<Duration>,
    /// Once it is set, the whole records in hand are given, and then an interrupted read.
    pub stop: Option<Arc<AtomicBool>>,
    /// Records that cannot be parsed are set aside in their batch, and reading goes on.
    pub rejects_malformed: bool,
    /// A probe's rejects file is read as the rows that it was made from.
    pub takes_rejects: bool,
    /// What the reader may hold of input that must be read whole.
    pub memory_bytes: Option<usize>,
    /// For scanning JSON before it becomes a table. 0 means every core.
    pub threads: usize,
}

#[cfg(feature = "files")]
impl ReadOptions {
    /// Whether some option makes sense only for text in columns.
    pub(crate) fn describes_delimited(&self) -> bool {
        let marks = [&self.delimiter, &self.quote, &self.escape, &self.comment];
        self.no_header || !self.widths.is_empty() || marks.iter().any(|mark| mark.is_some())
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        self.memory_bytes.unwrap_or(crate::limits::MEMORY_BYTES)
    }

    /// The longest record of text. It is held as read, as decoded and as written.
    pub(crate) fn record_bytes(&self) -> usize {
        self.memory_bytes.map_or(usize::MAX, |bytes| bytes / 4).min(crate::limits::RECORD_BYTES)
    }
}

/// What to make of a table's rows.
#[derive(Debug, Clone)]
pub struct ReadPlan {
    /// The columns to decode, or `None` for all. They come in the file's order. For a nested field
    /// there comes either the column that holds it, or one with its whole name.
    pub columns: Option<Vec<String>>,
    /// The layouts that whole rows will be written in. Unless the records' own bytes serve
    /// them all, every column is decoded.
    pub pass_to: Vec<Layout>,
    /// About how much decoded data a batch holds.
    pub chunk_bytes: usize,
}

impl ReadPlan {
    /// The columns that suffice when records are kept in `syntax`; `None` if all are needed.
    pub(crate) fn sufficient_columns(&self, syntax: Option<Syntax>) -> Option<&[String]> {
        let served = |layout: &Layout| syntax.is_some() && layout.syntax() == syntax;
        self.columns.as_deref().filter(|_| self.pass_to.iter().all(served))
    }

    /// The indices among `names` to decode, ascending.
    pub(crate) fn projection(
        &self,
        names: &[String],
        syntax: Option<Syntax>,
        place: &str,
    ) -> Result<Vec<usize>, Error> {
        let index = NameIndex::new(names);
        let found = self.columns.iter().flatten().map(|name| Ok(outer_column(&index, name)?.0));
        let mut found: Vec<usize> = found
            .collect::<Result<_, _>>()
            .map_err(|cause| Error::Column { place: place.to_owned(), cause })?;
        if self.sufficient_columns(syntax).is_none() {
            return Ok((0..names.len()).collect());
        }
        found.sort_unstable();
        found.dedup();
        Ok(found)
    }
}

/// A field that only some records of JSON have, and perhaps none.
#[derive(Debug, Clone)]
pub struct RareField {
    /// Its name.
    pub name: String,
    /// Values that it may have. If it is absent, a field that is not read and has one may be what was meant.
    pub values: Vec<String>,
    /// Whether the name is known to be right.
    pub is_known: bool,
}

/// The part of a [`Reader`] that differs by format.
pub(crate) trait Table: Send {
    fn names(&self) -> Vec<String>;
    fn seen_names(&self) -> Vec<String> {
        self.names()
    }
    fn layout(&self) -> Option<Layout>;
    /// Matters only where types are inferred from text.
    fn keep_text(&mut self, _columns: &[String], _of_integers: bool) {}
    /// Matters only where each record names its own fields.
    fn allow_absent(&mut self, _field: RareField) {}
    fn chunks(self: Box<Self>, plan: ReadPlan) -> Result<Chunks, Error>;
}

/// What listing a table's files has shown.
#[derive(Default)]
pub(crate) struct Listed {
    pub(crate) files: Vec<PathBuf>,
    pub(crate) total_bytes: Option<u64>,
    pub(crate) modified: Option<SystemTime>,
    pub(crate) version: Option<String>,
}

/// An opened table.
pub struct Reader {
    table: Box<dyn Table>,
    places: Places,
    listed: Arc<Listed>,
    rereader: Option<Arc<Reopen>>,
}

type Reopen = dyn Fn() -> Result<Reader, Error> + Send + Sync;

impl Reader {
    /// Opens files, folders, patterns, URLs and named pipes as one table. No path, or `-`, is
    /// standard input.
    #[cfg(feature = "files")]
    pub fn open(paths: &[PathBuf], options: &ReadOptions) -> Result<Self, Error> {
        let (inputs, listed) = crate::input::Inputs::list(paths, options)?;
        Self::of_inputs(inputs, Arc::new(listed))
    }

    #[cfg(feature = "files")]
    fn of_inputs(inputs: crate::input::Inputs, listed: Arc<Listed>) -> Result<Self, Error> {
        let rereader = inputs.again().map(|inputs| {
            let listed = listed.clone();
            Arc::new(move || Self::of_inputs(inputs.clone(), listed.clone())) as Arc<Reopen>
        });
        let places = inputs.places();
        Ok(Self { table: inputs.into_table()?, places, listed, rereader })
    }

    /// Reads Arrow batches, slicing large ones with no copy. `name` stands in messages.
    pub fn from_arrow(batches: Box<dyn RecordBatchReader + Send>, name: &str) -> Self {
        let name = printable(name);
        let places = Places::new([name.clone()]);
        let table = Box::new(ArrowTable { batches, name });
        Self { table, places, listed: Arc::default(), rereader: None }
    }

    /// Reads Arrow batches that are a probe's rejects as the rows that they were made from.
    #[cfg(feature = "files")]
    #[must_use]
    pub fn taking_rejects(self, expected_columns: &[String], rejects_malformed: bool) -> Self {
        let options = ReadOptions {
            expected_columns: expected_columns.to_vec(),
            rejects_malformed,
            takes_rejects: true,
            ..ReadOptions::default()
        };
        let table = crate::input::probing::held_rejects(self.table, &options, self.places.clone());
        Self { table, ..self }
    }

    /// The input's format and separator; `None` for Arrow batches.
    pub fn layout(&self) -> Option<Layout> {
        self.table.layout()
    }

    /// The regular files and objects to be read, with folders and patterns expanded. An archive
    /// stands for its members, and a Delta table's log for its data.
    pub fn files(&self) -> &[PathBuf] {
        &self.listed.files
    }

    /// The size of the input, unless it holds a pipe.
    pub fn total_bytes(&self) -> Option<u64> {
        self.listed.total_bytes
    }

    /// When any of its files last changed.
    pub fn modified(&self) -> Option<SystemTime> {
        self.listed.modified
    }

    /// A text that stays the same for as long as the table's files do, and that holds no secret.
    /// `None` if a change would not show, as in a pipe.
    pub fn version(&self) -> Option<&str> {
        self.listed.version.as_deref()
    }

    /// A way to read the table a second time, unless it holds a pipe or Arrow batches.
    pub fn rereader(&self) -> Option<Arc<dyn Fn() -> Result<Self, Error> + Send + Sync>> {
        self.rereader.clone()
    }

    /// For describing rows' positions.
    pub fn places(&self) -> Places {
        self.places.clone()
    }

    /// The columns' names. For JSON: those of the first records, and the expected ones.
    pub fn column_names(&self) -> Vec<String> {
        self.table.names()
    }

    /// As [`Self::column_names`], but for JSON only those of the first records.
    pub fn seen_names(&self) -> Vec<String> {
        self.table.seen_names()
    }

    /// Has these columns read as they are written, where the input would make numbers of them.
    #[must_use]
    pub fn keeping_text(mut self, columns: &[String]) -> Self {
        self.table.keep_text(columns, true);
        self
    }

    /// The same, where the input would make floats of them, which forget how they were written.
    #[must_use]
    pub fn keeping_fractions(mut self, columns: &[String]) -> Self {
        self.table.keep_text(columns, false);
        self
    }

    /// As [`Self::keeping_text`], for the columns that are text in the table that these rows are for.
    #[must_use]
    pub fn bound_for(self, table: &Schema) -> Self {
        let texts = table.fields().iter().filter(|it| Kind::of(it.data_type()) == Kind::Text);
        self.keeping_text(&texts.map(|it| it.name().clone()).collect::<Vec<_>>())
    }

    /// Reads nulls for a field that no record of JSON has, unless its name seems to be mistaken.
    #[must_use]
    pub fn allowing_absent(mut self, field: RareField) -> Self {
        self.table.allow_absent(field);
        self
    }

    /// Starts reading the rows.
    pub fn chunks(self, mut plan: ReadPlan) -> Result<Chunks, Error> {
        // Offsets within a chunk have 32 bits.
        plan.chunk_bytes = plan.chunk_bytes.clamp(1, 256 << 20);
        Ok(crate::extensions::with_plain_types(self.table.chunks(plan)?))
    }
}

impl fmt::Debug for Reader {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Reader").field("places", &self.places).finish_non_exhaustive()
    }
}
