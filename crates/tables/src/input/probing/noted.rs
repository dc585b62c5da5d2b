//! Text may not keep the types of an input, so such rejects note them in one more column. They are
//! read as a copy in the input's own format.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::{DataType, FieldRef};
use fileset_values::printable;

use super::rejects::{added_columns, as_written, check_added_are_last, first_line, is_like};
use super::{kinds, types};
use crate::input::local::LocalFile;
use crate::input::tree::Content;
use crate::input::{Feed, Source};
use crate::json::{scan_object, unquote};
use crate::layout::Syntax;
use crate::locations::Place;
use crate::records::{PATIENCE, Records};
use crate::{Batch, Chunks, Error, Format, Layout, ReadOptions, ReadPlan, Reader, Shape, limits};

pub(super) const TYPES_COLUMN: &str = "_types";
pub(super) const KINDS_COLUMN: &str = "_kinds";

/// A column's name, and what gives its values for each next rows of a file.
type Notes = (&'static str, Box<dyn FnMut(&Batch) -> ArrayRef + Send + Sync>);

impl Shape {
    /// The last column of the `rejects` of such rows, if those would else lose their types.
    pub fn type_notes(&self, input: &Layout, rejects: &Layout) -> Result<Option<Notes>, Error> {
        let schema = self.schema.clone();
        let is_plain =
            |it: &FieldRef| *it.data_type() == DataType::Utf8 && it.metadata().is_empty();
        Ok(match (self.syntax, rejects.syntax()) {
            (Some(Syntax::Json), Some(Syntax::Delimited(_))) => {
                Some((KINDS_COLUMN, Box::new(move |rows| Arc::new(kinds::kinds(rows, &schema)))))
            }
            (_, Some(_)) if !input.is_text() && !schema.fields().iter().all(is_plain) => {
                let mut note = Some(types::note(&schema, input.format)?);
                let next = move |rows: &Batch| -> ArrayRef {
                    Arc::new((0..rows.len()).map(|_| note.take()).collect::<StringArray>())
                };
                Some((TYPES_COLUMN, Box::new(next)))
            }
            _ => None,
        })
    }
}

/// The records of a batch of JSON.
pub(super) fn objects(batch: &Batch) -> impl Iterator<Item = String> {
    let records = batch.records.iter().flat_map(Records::texts);
    records.map(|record| String::from_utf8_lossy(record).into_owned() + "}")
}

/// Which of the two the last of these columns is, if it is a rejects file's notes.
fn notes_column<S: AsRef<str>>(names: &[S]) -> Option<&'static str> {
    let (last, _) = names.split_last().filter(|(_, rest)| added_columns(rest) > 0)?;
    [TYPES_COLUMN, KINDS_COLUMN].into_iter().find(|column| is_like((last, column)))
}

pub(super) fn without_notes<S: AsRef<str>>(names: &[S]) -> &[S] {
    &names[..names.len() - usize::from(notes_column(names).is_some())]
}

/// If the feed has rejects with notes: the format of its text, and the column of those.
/// Every file of text passes here before it is decoded, so edited rejects are refused here too.
fn find_notes(
    feed: &mut Feed,
    options: &ReadOptions,
) -> Result<Option<(Format, &'static str)>, Error> {
    let is_opening = |byte: &u8| b"\xEF\xBB\xBF[ \t\r\n".contains(byte);
    while feed.held().iter().all(is_opening) {
        if feed.has_ended() || feed.held().len() > 16 || !feed.fill_more(None)? {
            return Ok(None);
        }
    }
    let start = feed.held().iter().take_while(|byte| is_opening(byte)).count();
    if feed.held()[start] != b'{' {
        let line = String::from_utf8_lossy(first_line(feed, 0)?).into_owned();
        let names = line.split([',', ';', '\t', '|']).map(|name| name.trim_matches('"'));
        let names: Vec<_> = names.collect();
        check_added_are_last(&names, options, feed.place.name())?;
        return Ok(notes_column(&names).map(|it| (Format::Csv, it)));
    }
    let mut members = Vec::new();
    while scan_object(feed.held(), start, &mut members).is_err() {
        let has_line = feed.held()[start..].contains(&b'\n');
        let most_bytes = if has_line { limits::HEADER_BYTES } else { options.record_bytes() };
        let is_done = feed.has_ended() || has_line && feed.is_live();
        if is_done || feed.held().len() > most_bytes || !feed.fill_more(Some(PATIENCE))? {
            return Ok(None);
        }
    }
    let names = members.iter().filter_map(|it| unquote(&feed.held()[it.name.clone()]).ok());
    let names: Vec<_> = names.collect();
    check_added_are_last(&names, options, feed.place.name())?;
    let format =
        if feed.held()[..start].contains(&b'[') { Format::Json } else { Format::JsonLines };
    Ok(notes_column(&names).filter(|it| *it == TYPES_COLUMN).map(|it| (format, it)))
}

/// Rejects with notes, in a file that can be read many times.
pub(super) struct Text {
    path: PathBuf,
    pub(super) options: ReadOptions,
    /// Where they came from.
    pub(super) place: Place,
}

impl Text {
    /// With every column as text, and the records.
    pub(super) fn read(&self) -> Result<(Chunks, Layout), Error> {
        let reader = Reader::open(std::slice::from_ref(&self.path), &self.options)?;
        let layout = reader.layout().unwrap_or(Layout::plain(Format::Csv));
        let (pass_to, chunk_bytes) = (vec![layout.clone()], layout.chunk_bytes());
        Ok((reader.chunks(ReadPlan { columns: None, pass_to, chunk_bytes })?, layout))
    }

    fn named(&self, error: Error) -> Error {
        let Error::Input { place, reason } = error else { return error };
        let own = printable(&self.path.to_string_lossy());
        Error::input(place.replace(&own, self.place.name()), reason)
    }
}

/// If the feed has rejects with notes, it gives their copy from now on, in the format returned.
pub(super) fn with_types(feed: &mut Feed, options: &ReadOptions) -> Result<Option<Format>, Error> {
    let Some((format, column)) = find_notes(feed, options)? else { return Ok(None) };
    let place = feed.place.clone();
    let unreadable = |cause| place.unreadable(cause);
    let folder = tempfile::tempdir().map_err(unreadable)?;
    let (path, copy) = (folder.path().join("text"), folder.path().join("copy"));
    let mut file = File::create(&path).map_err(unreadable)?;
    while !feed.has_ended() || !feed.held().is_empty() {
        feed.fill_to(1 << 20)?;
        file.write_all(feed.held()).map_err(unreadable)?;
        feed.skip(feed.held().len());
    }
    let options = ReadOptions { format: Some(format), ..as_written(Some(format), options) };
    let text = Text { path, options, place: place.clone() };
    let format = match column {
        TYPES_COLUMN => types::write_copy(&text, &copy),
        _ => kinds::write_copy(&text, &copy).map(|()| Format::JsonLines),
    };
    let format = format.map_err(|error| text.named(error))?;
    let open = || LocalFile::new(copy.clone(), &copy.metadata()?).open(text.options.memory_bytes());
    let (medium, stop) = (open().map_err(unreadable)?, feed.stop.take());
    *feed = Feed::new(Source::new(medium), place.clone(), None);
    feed.stop = stop;
    Ok(Some(format))
}
