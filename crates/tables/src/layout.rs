//! Formats, and how an output's is chosen.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use fileset_values::printable;

use crate::Error;
use crate::path::{bare, is_web};

/// A file format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// Delimited text, with commas unless the file shows otherwise.
    Csv,
    /// Delimited text, with tabs unless the file shows otherwise.
    Tsv,
    /// One JSON object a line.
    JsonLines,
    /// One JSON array of objects.
    Json,
    /// Apache Parquet.
    Parquet,
    /// The Arrow IPC file format, also called Feather.
    Arrow,
    /// The Arrow IPC stream format.
    ArrowStream,
    /// An Excel workbook. Read only.
    Xlsx,
    /// An Avro container file. Read only.
    Avro,
}

/// Each format's own name comes first. Any name serves as an extension.
const NAMES: &[(Format, &[&str])] = &[
    (Format::Csv, &["csv"]),
    (Format::Tsv, &["tsv", "tab"]),
    (Format::JsonLines, &["jsonl", "ndjson", "jsonlines", "json-lines"]),
    (Format::Json, &["json"]),
    (Format::Parquet, &["parquet", "pq", "parq"]),
    (Format::Arrow, &["arrow", "feather", "ipc"]),
    (Format::ArrowStream, &["arrows", "arrow-stream"]),
    (Format::Xlsx, &["xlsx", "xlsm"]),
    (Format::Avro, &["avro"]),
];

/// Extensions that promise what we cannot write. Others, such as `.txt`, promise nothing.
const OTHER_FORMATS: &str = "accdb avro bson cbor db dbf ddb doc docx dta duckdb fgb fst geojson \
    geoparquet gpkg h5 hdf hdf5 htm html kml lance mat mdb msgpack nc npy npz numbers ods orc pb pdf \
    pickle pkl psv rda rdata rds sas7bdat sav shp sql sqlite sqlite3 tfrecord toml vortex xls xlsb \
    xml xpt yaml yml";
const OTHER_COMPRESSIONS: &str =
    "7z br bz bz2 bzip2 deflate lz lz4 lzma lzo rar snappy sz tar tbz2 tgz txz xz z zip zlib";
#[cfg(feature = "files")]
pub(crate) const UNWRITTEN: [&str; 2] = [OTHER_FORMATS, OTHER_COMPRESSIONS];

/// The extension before any `.gz` or `.zst`.
pub(crate) fn extension(path: &Path) -> Option<&str> {
    let plain = match Compression::of_path(path) {
        Some(_) => Path::new(path.file_stem()?),
        None => path,
    };
    plain.extension()?.to_str()
}

/// A file must not be named for what it does not hold, unless `--format` insists.
fn check_name(path: &Path, format: Option<Format>) -> Result<(), Error> {
    let Some(extension) = extension(path) else { return Ok(()) };
    let is_among = |names: &str| names.split(' ').any(|it| it.eq_ignore_ascii_case(extension));
    let remedy = if is_among(OTHER_COMPRESSIONS) {
        "with any --format; text is compressed by ending its name in .gz or .zst"
    } else if format.is_none() && is_among(OTHER_FORMATS) {
        "as a format; end the name in .csv, .tsv, .jsonl, .json, .parquet, .arrow or .arrows, or \
         choose the format of -o with --format"
    } else {
        return Ok(());
    };
    let name = printable(&path.file_name().unwrap_or_default().to_string_lossy());
    Err(Error::Usage(format!("cannot write {name}: .{extension} is not written {remedy}")))
}

impl Format {
    /// The format that an extension names, in any case, before any `.gz` or `.zst`.
    pub fn of_path(path: &Path) -> Option<Self> {
        extension(&bare(path))?.parse().ok()
    }

    pub(crate) fn is_text(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv | Self::Json | Self::JsonLines)
    }

    /// Whether it is read from its end.
    #[cfg(feature = "remote")]
    pub(crate) fn ends_with_index(self) -> bool {
        matches!(self, Self::Parquet | Self::Arrow)
    }

    fn is_written(self) -> bool {
        !matches!(self, Self::Xlsx | Self::Avro)
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let fits = |names: &[&str]| names.iter().any(|name| name.eq_ignore_ascii_case(text.trim()));
        NAMES.iter().find(|(_, names)| fits(names)).map(|(format, _)| *format).ok_or_else(|| {
            let known: Vec<&str> = NAMES.iter().map(|(_, names)| names[0]).collect();
            let (text, known) = (printable(text), known.join(", "));
            Error::Usage(format!("\"{text}\" is not a format; the formats are {known}"))
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (_, names) = NAMES.iter().find(|(format, _)| format == self).ok_or(fmt::Error)?;
        formatter.write_str(names[0])
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    Gzip,
    Zstd,
}

impl Compression {
    fn of_path(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gz" | "gzip" => Some(Self::Gzip),
            "zst" | "zstd" => Some(Self::Zstd),
            _ => None,
        }
    }
}

/// The memory and the threads of a whole run, of which a writer takes its share.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Allowance {
    pub(crate) memory_bytes: usize,
    pub(crate) threads: usize,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { memory_bytes: 1 << 30, threads: 1 }
    }
}

/// A format, with its separator and compression.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layout {
    pub(crate) format: Format,
    pub(crate) separator: u8,
    pub(crate) compression: Option<Compression>,
    pub(crate) allowance: Allowance,
}

impl Layout {
    pub(crate) fn plain(format: Format) -> Self {
        let separator = if format == Format::Tsv { b'\t' } else { b',' };
        Self { format, separator, compression: None, allowance: Allowance::default() }
    }

    /// `format` if given, else the extension's, else the input's (if that is written), else CSV.
    /// Only the extension asks for compression.
    pub fn for_output(
        path: Option<&Path>,
        format: Option<Format>,
        input: Option<&Layout>,
    ) -> Result<Self, Error> {
        let path = path.map(bare);
        let path = path.as_deref();
        if path.is_some_and(is_web) {
            let reason = "a web server's URL is only read; write to a file, s3://, gs:// or az://";
            return Err(Error::Usage(reason.to_owned()));
        }
        path.map_or(Ok(()), |path| check_name(path, format))?;
        let mut layout = match (format.or_else(|| path.and_then(Format::of_path)), input) {
            (Some(format), _) => Self::plain(format),
            (None, Some(input)) if input.format.is_written() => input.clone(),
            (None, _) => Self::plain(Format::Csv),
        };
        layout.compression = path.and_then(Compression::of_path);
        if !layout.format.is_written() {
            return Err(Error::Usage(format!(
                "{} is read but not written; choose another extension or --format",
                layout.format
            )));
        }
        if layout.compression.is_some() && !layout.is_text() {
            return Err(Error::Usage(format!(
                "only text is written with gzip or zstd, and this output is {}; \
                 choose another extension or --format",
                layout.format
            )));
        }
        Ok(layout)
    }

    /// Tells a writer the memory and the threads of the whole run. Without this it assumes 1 GiB
    /// and one thread.
    #[must_use]
    pub fn within(self, memory_bytes: usize, threads: usize) -> Self {
        let allowance = Allowance { memory_bytes: memory_bytes.max(8), threads: threads.max(1) };
        Self { allowance, ..self }
    }

    /// The format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The chunk size that suits this writer: text stays in cache, Parquet gets a row group.
    pub fn chunk_bytes(&self) -> usize {
        match self.format {
            Format::Parquet => 16 << 20,
            Format::Arrow | Format::ArrowStream => 2 << 20,
            _ => 512 << 10,
        }
    }

    pub(crate) fn is_text(&self) -> bool {
        self.format.is_text()
    }

    pub(crate) fn syntax(&self) -> Option<Syntax> {
        match self.format {
            Format::Csv | Format::Tsv => Some(Syntax::Delimited(self.separator)),
            Format::Json | Format::JsonLines => Some(Syntax::Json),
            _ => None,
        }
    }
}

/// How a record of text is spelled. A record can be copied between layouts of one syntax.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Syntax {
    Delimited(u8),
    Json,
}
