//! Where rows come from, and where they go.

use std::fmt;
use std::path::{Path, PathBuf};

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use fileset_store::Folder;
use fileset_tables::Reader;
use fileset_values::is_remote;

use crate::error::{Error, Result};
use crate::options::{
    Address, DatabaseOpening, FileOpening, ReadOptions, Resources, open_files, shown,
};

/// Rows to read.
#[non_exhaustive]
pub enum Table {
    /// Files, folders, patterns, URLs of objects or named pipes. None, or `-`, is standard input.
    /// Needs the feature `files`, and `remote` for a URL or `delta` for a Delta table.
    Files(Vec<PathBuf>),
    /// A database, with the table or query named in the options.
    Database(Address),
    /// Arrow batches.
    Arrow(Box<dyn RecordBatchReader + Send>),
}

/// What opening a table needs to know.
#[derive(Clone, Copy)]
pub struct Opening<'a> {
    /// If it is files.
    pub files: FileOpening<'a>,
    /// If it is a database.
    pub database: DatabaseOpening<'a>,
}

impl<'a> Opening<'a> {
    /// For a table that is no database. A header is recognised by the `expected` columns.
    pub fn new(read: &'a ReadOptions, resources: &'a Resources, expected: &'a [String]) -> Self {
        let files = FileOpening {
            read,
            resources,
            expected,
            batch_wait: None,
            stop: None,
            rejects_malformed: false,
            takes_rejects: false,
        };
        Self { files, database: DatabaseOpening::default() }
    }
}

impl Table {
    /// Arrow batches.
    pub fn arrow(batches: impl RecordBatchReader + Send + 'static) -> Self {
        Self::Arrow(Box::new(batches))
    }

    /// Paths, or one database URL, as a command line gives them.
    pub fn from_arguments(arguments: Vec<PathBuf>) -> Result<Self> {
        match (arguments.iter().find_map(|argument| Address::of_path(argument)), arguments.len()) {
            (None, _) => Ok(Self::Files(arguments)),
            (Some(address), 1) => Ok(Self::Database(address)),
            (Some(_), _) => Err(Error::usage("a database URL must be the only source")),
        }
    }

    /// Opens the table, and says what it is, with no password.
    #[doc(hidden)]
    pub fn open(self, opening: Opening<'_>) -> Result<(Reader, String)> {
        if !matches!(self, Self::Database(_)) && opening.database.relation.is_given() {
            return Err(Error::usage("--table and --query need a database URL"));
        }
        match self {
            Self::Files(paths) => {
                let mut local = paths.iter().filter(|path| !is_remote(path));
                if let Some(path) = local.find(|path| Folder::new(path).is_fileset()) {
                    return Err(Error::usage(format!(
                        "{path:?} is a fileset, where a table is needed; check the order of the \
                         arguments, or write its rows with `fileset dump`"
                    )));
                }
                let name = Vec::from_iter(paths.iter().map(shown)).join(", ");
                let name = if ["", "-"].contains(&&*name) { "standard input".into() } else { name };
                Ok((open_files(&paths, opening.files)?, name))
            }
            Self::Database(address) => opening.database.open(&address),
            Self::Arrow(batches) => {
                let name = "the Arrow data";
                Ok((Reader::from_arrow(batches, name), name.into()))
            }
        }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Files(paths) => out.debug_list().entries(paths.iter().map(shown)).finish(),
            Self::Database(address) => address.fmt(out),
            Self::Arrow(batches) => batches.schema().fmt(out),
        }
    }
}

impl From<RecordBatch> for Table {
    fn from(batch: RecordBatch) -> Self {
        let schema = batch.schema();
        Self::arrow(RecordBatchIterator::new([Ok(batch)], schema))
    }
}

/// A path, or a database URL.
impl From<&Path> for Table {
    fn from(path: &Path) -> Self {
        Address::of_path(path).map_or_else(|| Self::Files(vec![path.to_owned()]), Self::Database)
    }
}

/// A path, or a database URL.
impl From<&str> for Table {
    fn from(path: &str) -> Self {
        Path::new(path).into()
    }
}

/// Where a table is written.
#[cfg(feature = "files")]
#[derive(Clone, Default)]
#[cfg_attr(feature = "clap", derive(clap::Args))]
pub struct Output {
    /// The file to write, in the format of its extension [default: standard output]
    #[cfg_attr(feature = "clap", arg(short = 'o', long = "output", value_name = "OUTPUT"))]
    pub path: Option<PathBuf>,
    /// The output's format: csv, tsv, jsonl, json, parquet, arrow or arrows
    #[cfg_attr(feature = "clap", arg(long))]
    pub format: Option<crate::Format>,
}

#[cfg(feature = "files")]
impl fmt::Debug for Output {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.as_ref().map(shown);
        out.debug_struct("Output").field("path", &path).field("format", &self.format).finish()
    }
}

#[cfg(feature = "files")]
impl Output {
    /// A file, in the format of its extension.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), format: None }
    }

    #[doc(hidden)]
    pub fn layout(&self, input: Option<&fileset_tables::Layout>) -> Result<fileset_tables::Layout> {
        let format = self.format.map(|format| format.0);
        Ok(fileset_tables::Layout::for_output(self.path.as_deref(), format, input)?)
    }

    /// A writer of rows that consist of these columns alone.
    #[doc(hidden)]
    pub fn writer(
        &self,
        schema: arrow_schema::SchemaRef,
        memory_bytes: usize,
        threads: usize,
    ) -> Result<fileset_tables::Writer> {
        let shape = fileset_tables::Shape::of(schema);
        let layout = self.layout(None)?.within(memory_bytes, threads);
        Ok(fileset_tables::Writer::create(self.path.as_deref(), &layout, &shape, &[])?)
    }

    /// Writes batches as one table, and returns the number of rows.
    pub fn write(
        &self,
        schema: arrow_schema::SchemaRef,
        batches: impl IntoIterator<Item = Result<RecordBatch, arrow_schema::ArrowError>>,
    ) -> Result<u64> {
        let (mut writer, mut rows) =
            (self.writer(schema, crate::Resources::default().memory_bytes()?, 1)?, 0);
        for batch in batches {
            let batch = fileset_tables::Batch::from_arrow(batch?);
            rows += batch.len() as u64;
            writer.write(writer.encoder().encode(&[batch])?)?;
        }
        writer.finish()?;
        Ok(rows)
    }
}
