//! How a table's files are read.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use fileset_tables::Reader;
use fileset_values::Spelling;
use serde::{Deserialize, Serialize};

use super::resources::Resources;
use super::values::Format;
use crate::error::Result;

/// How a table's files are read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[cfg_attr(feature = "clap", derive(clap::Args), command(next_help_heading = "Reading"))]
pub struct ReadOptions {
    /// csv, tsv, jsonl, json, parquet, arrow, avro or xlsx [default: by extension or first bytes]
    #[cfg_attr(feature = "clap", arg(long, value_name = "FORMAT"))]
    pub input_format: Option<Format>,
    /// The separator of delimited text [default: found from the header]
    #[cfg_attr(feature = "clap", arg(long, value_name = "CHAR"))]
    pub delimiter: Option<String>,
    /// The quote of delimited text, or none [default: '"']
    #[cfg_attr(feature = "clap", arg(long, value_name = "CHAR|none"))]
    pub quote: Option<String>,
    /// What escapes a quote in delimited text: '\', or 'quoted:\' for Spark's [default: the quote is doubled]
    #[cfg_attr(feature = "clap", arg(long, value_name = "CHAR"))]
    pub escape: Option<String>,
    /// Skips the lines of delimited text that start with this character, such as '#'
    #[cfg_attr(feature = "clap", arg(long, value_name = "CHAR"))]
    pub comment: Option<String>,
    /// The text's encoding, such as windows-1252 [default: UTF-8, or by its byte-order mark]
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME"))]
    pub encoding: Option<String>,
    /// A text that stands for null, as an empty cell does; may be repeated
    #[cfg_attr(feature = "clap", arg(long, value_name = "TEXT", allow_hyphen_values = true))]
    pub null: Vec<String>,
    /// The first row is data; the columns are column1, column2, ...
    #[cfg_attr(feature = "clap", arg(long))]
    pub no_header: bool,
    /// How dates are written, such as %d/%m/%Y
    #[cfg_attr(feature = "clap", arg(long, value_name = "FORMAT"))]
    pub date_format: Option<String>,
    /// The zone of timestamps that have no offset, such as UTC or Europe/Paris
    #[cfg_attr(feature = "clap", arg(long, value_name = "ZONE"))]
    pub timezone: Option<String>,
    /// The decimal mark of numbers, '.' or ','
    #[cfg_attr(feature = "clap", arg(long, value_name = "CHAR"))]
    pub decimal_mark: Option<char>,
    /// A workbook's sheet, by name or by number from 1
    #[cfg_attr(feature = "clap", arg(long))]
    pub sheet: Option<String>,
    /// The columns of fixed-width text, which has no header; a width with no name is skipped
    #[cfg_attr(feature = "clap", arg(long, value_name = "NAME:WIDTH,..."))]
    pub widths: Vec<String>,
    /// What --widths counts: characters or bytes [default: characters]
    #[cfg_attr(feature = "clap", arg(long, value_name = "UNIT"))]
    pub width_unit: Option<String>,
    /// The files may differ in their columns; one that a file lacks is null there
    #[cfg_attr(feature = "clap", arg(long))]
    pub union_by_name: bool,
}

impl ReadOptions {
    #[doc(hidden)]
    pub fn spelling(&self) -> Result<Spelling> {
        Ok(Spelling::new(self.date_format.as_deref(), self.timezone.as_deref(), self.decimal_mark)?)
    }
}

/// What opening files needs to know.
#[derive(Clone, Copy)]
pub struct FileOpening<'a> {
    /// The user's options.
    pub read: &'a ReadOptions,
    /// What the readers may use.
    pub resources: &'a Resources,
    /// The columns by which a header is recognised.
    pub expected: &'a [String],
    /// On a pipe, how long a row may wait for others.
    pub batch_wait: Option<Duration>,
    /// Set when the input should end early.
    pub stop: Option<&'a Arc<AtomicBool>>,
    /// Whether records that cannot be parsed are set aside.
    pub rejects_malformed: bool,
    /// Whether a rejects file is read as the rows that it was made from.
    pub takes_rejects: bool,
}

#[cfg(feature = "files")]
pub(crate) fn open_files(paths: &[PathBuf], opening: FileOpening<'_>) -> Result<Reader> {
    let FileOpening { read, resources, .. } = opening;
    let widths = super::items(&read.widths);
    if widths.is_empty() && (!read.widths.is_empty() || read.width_unit.is_some()) {
        return Err(crate::Error::usage(
            "fixed-width text needs its columns: --widths id:4,name:10",
        ));
    }
    let options = fileset_tables::ReadOptions {
        format: read.input_format.map(|format| format.0),
        delimiter: read.delimiter.clone(),
        quote: read.quote.clone(),
        escape: read.escape.clone(),
        comment: read.comment.clone(),
        encoding: read.encoding.clone(),
        nulls: read.null.clone(),
        no_header: read.no_header,
        sheet: read.sheet.clone(),
        widths,
        width_unit: read.width_unit.clone(),
        union_by_name: read.union_by_name,
        expected_columns: opening.expected.to_vec(),
        batch_wait: opening.batch_wait,
        stop: opening.stop.cloned(),
        rejects_malformed: opening.rejects_malformed,
        takes_rejects: opening.takes_rejects,
        memory_bytes: Some(resources.memory_bytes()? / 4),
        threads: resources.thread_count(),
    };
    Ok(Reader::open(paths, &options)?)
}

#[cfg(not(feature = "files"))]
pub(crate) fn open_files(_: &[PathBuf], _: FileOpening<'_>) -> Result<Reader> {
    Err(crate::error::needs_files())
}
