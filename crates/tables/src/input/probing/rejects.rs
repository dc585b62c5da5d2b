//! A probe's rejects file, read again as the rows that it was made from.
//!
//! It is known by its last columns. We wrote it, so the options that describe the input do not apply.

use std::path::Path;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_schema::DataType;
use fileset_values::without_suffix;

use super::noted::{KINDS_COLUMN, TYPES_COLUMN, with_types, without_notes};
use super::restore::Restorer;
use crate::input::{Family, Feed, Input, Inputs};
use crate::json::{scan_object, unquote};
use crate::locations::Place;
use crate::records::{Faults, PATIENCE};
use crate::{Batch, Error, Format, Layout, Notes, ReadOptions, ReadPlan, Reader, Writer, limits};

pub(crate) const REJECTS_COLUMNS: [&str; 4] = ["_row", "_lookup", "_reason", "_text"];

pub(crate) const WAS_MALFORMED: &str =
    "this record was malformed when it was first read; fill in its columns, or remove it";

/// A job that names one of the added columns keeps them all.
fn drops_added(options: &ReadOptions) -> bool {
    let is_added = |name: &String| REJECTS_COLUMNS.contains(&&**name);
    options.takes_rejects && !options.expected_columns.iter().any(is_added)
}

/// How many columns come before those that a rejects file adds.
pub(crate) fn own_columns<S: AsRef<str>>(names: &[S], options: &ReadOptions) -> usize {
    names.len() - if drops_added(options) { added_columns(names) } else { 0 }
}

/// Refuses rejects whose added columns are no longer the last, if as plain input they would be
/// misread: by the input's options, without their types, or with malformed records as rows of nulls.
pub(in crate::input) fn check_added_are_last<S: AsRef<str>>(
    names: &[S],
    options: &ReadOptions,
    input: &str,
) -> Result<(), Error> {
    let has = |added: &str| names.iter().any(|name| is_like((name, added)));
    let [row, lookup, reason, text] = REJECTS_COLUMNS;
    let is_edited = drops_added(options)
        && [row, lookup, reason].into_iter().all(has)
        && added_columns(without_notes(names)) == 0;
    let has_options = options.encoding.is_some() || options.describes_delimited();
    if is_edited && (has_options || [text, TYPES_COLUMN, KINDS_COLUMN].into_iter().any(has)) {
        let reason = format!(
            "these are rejects, but the columns from {row} on are not as they were written; move \
             any of your own before {row}, or read them as plain input by naming one in the job, \
             as in --let why={reason}"
        );
        return Err(Error::input(input, reason));
    }
    Ok(())
}

/// A name that the input had too has a suffix.
pub(super) fn is_like<S: AsRef<str>>((name, added): (&S, &str)) -> bool {
    name.as_ref() == added || without_suffix(name.as_ref()) == Some(added)
}

pub(super) fn added_columns<S: AsRef<str>>(names: &[S]) -> usize {
    let ends_in = |count: &usize| {
        let first = names.len().checked_sub(*count);
        first.is_some_and(|first| names[first..].iter().zip(REJECTS_COLUMNS).all(is_like))
    };
    [3, 4].into_iter().find(ends_in).unwrap_or(0)
}

/// Options that read a rejects file as it was written, the added columns included.
pub(super) fn as_written(format: Option<Format>, options: &ReadOptions) -> ReadOptions {
    ReadOptions {
        quote: matches!(format, Some(Format::Csv | Format::Tsv)).then(|| "\"".to_owned()),
        expected_columns: vec![REJECTS_COLUMNS[2].to_owned()],
        memory_bytes: options.memory_bytes,
        threads: options.threads,
        ..ReadOptions::default()
    }
}

/// Reads the added columns too. `None` for a file that holds no rejects.
pub(super) fn open_whole(path: &Path, options: &ReadOptions) -> Option<Reader> {
    let options = as_written(Format::of_path(path), options);
    let is_whole = path.is_file() || fileset_values::is_remote(path);
    let reader = is_whole.then(|| Reader::open(&[path.to_owned()], &options).ok())??;
    // JSON Lines with no rejects in it shows no names at all.
    let names = reader.seen_names();
    (names.is_empty() || added_columns(without_notes(&names)) > 0).then_some(reader)
}

impl Reader {
    /// What a rejects file adds to the input's columns. The last is for malformed records alone.
    pub const REJECTS_COLUMNS: [&str; 4] = REJECTS_COLUMNS;

    /// Whether a file holds the rejects of a probe.
    pub fn is_rejects_file(path: &Path) -> bool {
        open_whole(path, &ReadOptions::default()).is_some()
    }
}

/// The first line from `start` on, or as much of it as has come in good time.
pub(super) fn first_line(feed: &mut Feed, start: usize) -> Result<&[u8], Error> {
    let end = |held: &[u8]| memchr::memchr2(b'\n', b'\r', held.get(start..)?).map(|at| start + at);
    while end(feed.held()).is_none()
        && !feed.has_ended()
        && feed.held().len() <= limits::HEADER_BYTES
        && feed.fill_more(Some(PATIENCE).filter(|_| !feed.held().is_empty()))?
    {}
    let held = feed.held();
    Ok(&held[start.min(held.len())..end(held).unwrap_or(held.len())])
}

/// If the feed is at the header of a rejects file.
pub(crate) fn rejects_separator(
    feed: &mut Feed,
    options: &ReadOptions,
) -> Result<Option<u8>, Error> {
    if !options.takes_rejects {
        return Ok(None);
    }
    let line = String::from_utf8_lossy(first_line(feed, 0)?);
    let start = line.rfind(REJECTS_COLUMNS[0]).map(|at| line[..at].trim_end_matches('"'));
    let Some(separator) = start.and_then(|it| it.chars().next_back()).filter(char::is_ascii) else {
        return Ok(None);
    };
    let names: Vec<_> = line.split(separator).map(|name| name.trim_matches('"')).collect();
    Ok((own_columns(&names, options) < names.len()).then_some(separator as u8))
}

/// The format of a rejects file of text, where the input's options would have it misread, or of the
/// typed copy that takes its place.
pub(in crate::input) fn rejects_format(
    feed: &mut Feed,
    options: &ReadOptions,
) -> Result<Option<Format>, Error> {
    if !options.takes_rejects {
        return Ok(None);
    }
    if let Some(format) = with_types(feed, options)? {
        return Ok(Some(format));
    }
    let suits_any_text = options.encoding.is_none() && !options.describes_delimited();
    if suits_any_text && options.format.is_none() {
        return Ok(None);
    }
    let is_array = feed.starts_with(b"[\n{")?;
    if !is_array && !feed.held().starts_with(b"{") && !feed.held().starts_with(b"[{") {
        return Ok(rejects_separator(feed, options)?.map(|_| Format::Csv));
    }
    if suits_any_text && matches!(options.format, Some(Format::Json | Format::JsonLines)) {
        return Ok(None);
    }
    let (line, mut members) = (first_line(feed, if is_array { 2 } else { 0 })?, Vec::new());
    _ = scan_object(line, 0, &mut members);
    let names: Vec<_> =
        members.iter().filter_map(|it| unquote(&line[it.name.clone()]).ok()).collect();
    let format = if is_array { Format::Json } else { Format::JsonLines };
    Ok((own_columns(&names, options) < names.len()).then_some(format))
}

/// Where a Parquet or Arrow rejects file has the texts of malformed records.
#[derive(Clone, Copy)]
pub(crate) struct TextsColumn {
    pub(crate) index: usize,
    rejects_malformed: bool,
}

impl TextsColumn {
    pub(crate) fn among(names: &[String], options: &ReadOptions) -> Option<Self> {
        let has_texts = own_columns(names, options) + REJECTS_COLUMNS.len() == names.len();
        has_texts
            .then(|| Self { index: names.len() - 1, rejects_malformed: options.rejects_malformed })
    }

    /// Takes out the rows that have a text in place of values.
    pub(crate) fn set_aside(
        self,
        batch: Batch,
        texts: &ArrayRef,
        place: &Place,
    ) -> Result<Batch, Error> {
        let (texts, mut faults) =
            (arrow_cast::cast(texts, &DataType::Utf8)?, Faults::new(self.rejects_malformed));
        let mut sound = Vec::new();
        for (row, text) in texts.as_string::<i32>().iter().enumerate() {
            match text.filter(|_| batch.columns().columns().iter().all(|it| it.is_null(row))) {
                None => sound.push(row as u32),
                Some(text) => {
                    let error =
                        Error::input(place.places.describe(batch.position(row)), WAS_MALFORMED);
                    faults.add(batch.position(row), text.as_bytes(), error);
                }
            }
        }
        // A typed file gives one outcome for each batch, so a failure takes the rows' place.
        faults.around(batch.take(&sound), &Notes::default()).pop().unwrap_or(Ok(batch))
    }
}

/// Rewrites a rejects file as the kind of the first file, so that the two form one table. `None` for
/// one of JSON that has no rows, and so no columns.
pub(crate) fn in_kind(
    mut input: Input,
    first: Format,
    inputs: &Inputs,
) -> Result<Option<Input>, Error> {
    let (to, place) = (Family::of(first), input.feed.place.clone());
    let format = match to {
        Family::Cells => Format::Csv,
        Family::Json => Format::JsonLines,
        Family::Typed => Format::ArrowStream,
    };
    let path = inputs.entries[place.file].path.as_deref();
    let path = path.filter(|_| inputs.options.takes_rejects && Family::of(input.format) != to);
    let Some(reader) = path.and_then(|path| open_whole(path, &inputs.options)) else {
        return Ok(Some(input));
    };
    if reader.seen_names().is_empty() {
        return Ok(None);
    }
    let (layout, unreadable) = (Layout::plain(format), |cause| place.unreadable(cause));
    // Only the records of delimited text show which cells are empty and not null.
    let delimited = reader.layout().filter(|it| Family::of(it.format) == Family::Cells);
    let from = Family::of(reader.layout().map_or(input.format, |it| it.format));
    let separator = delimited.as_ref().map_or(b',', |it| it.separator);
    let plan = ReadPlan {
        columns: None,
        pass_to: vec![delimited.unwrap_or_else(|| layout.clone())],
        chunk_bytes: layout.chunk_bytes(),
    };
    let (chunks, folder) = (reader.chunks(plan)?, tempfile::tempdir().map_err(unreadable)?);
    let copy = folder.path().join("rejects");
    let restorer = Restorer::new(&chunks.schema(), from, to, inputs, &place);
    let mut writer = Writer::create(Some(&copy), &layout, &restorer.shape(), &[])?;
    for chunk in chunks {
        for batch in chunk?.decode() {
            writer.write(writer.encoder().encode(&[restorer.restore(batch?, separator)?])?)?;
        }
    }
    writer.finish()?;
    input.feed.decode_with(|_| std::fs::File::open(&copy))?;
    Ok(Some(Input { format, ..input }))
}
