//! One row at a time.

use std::ffi::{CString, c_char};
use std::ptr::null;
use std::slice::from_raw_parts;

use fileset::Value;
use fileset_foreign::Texts;
use fileset_foreign::cursor::Cursor;
use fileset_foreign::options::parse_probe;

use super::pointers::{FilesetString, Out, array, required, utf8};
use super::stage::FilesetStage;
use super::{FilesetStatus, guard};
use crate::failure::{Result, c_string};

/// A key of up to this many values is read without allocating.
const USUAL_VALUES: usize = 4;

/// Looks up one row at a time, and holds the last answer. For one thread at a time.
pub(crate) struct FilesetCursor {
    cursor: Cursor,
    names: Vec<CString>,
    found: Texts,
    next: Texts,
    /// These point into `found`.
    values: Vec<FilesetValue>,
}

/// One value, as UTF-8 text.
#[repr(C)]
pub(crate) struct FilesetValue {
    /// NULL for null. In an answer a NUL follows the text, which may also hold some.
    text: *const c_char,
    /// In bytes, without that NUL.
    length: usize,
}

/// The answer to one fileset_get. It lasts until the cursor's next fileset_get, or its closing.
#[repr(C)]
pub(crate) struct FilesetRows {
    /// The number of matches, which are in source order.
    rows: usize,
    /// The number of values in each.
    columns: usize,
    /// `values[row * columns + column]`.
    values: *const FilesetValue,
}

/// Which of a key's rows a call wants.
enum Points<'a> {
    At(Option<&'a [u8]>),
    All,
}

const NO_ROWS: FilesetRows = FilesetRows { rows: 0, columns: 0, values: null() };

impl FilesetValue {
    fn bytes(&self) -> Option<&[u8]> {
        // SAFETY: by the header's rules.
        (!self.text.is_null()).then(|| unsafe { from_raw_parts(self.text.cast(), self.length) })
    }
}

impl FilesetCursor {
    fn new(cursor: Cursor) -> Self {
        let names = cursor.fields.iter().map(|field| c_string(field.name())).collect();
        Self { cursor, names, found: Texts::default(), next: Texts::default(), values: Vec::new() }
    }

    /// Puts the matches in `next`. The arguments may point into the last answer, which it leaves alone.
    fn look_up<'a>(
        &mut self,
        texts: impl ExactSizeIterator<Item = Option<&'a [u8]>>,
        points: Points<'_>,
    ) -> Result<()> {
        let (mut few, mut many) = ([Value::Null; USUAL_VALUES], Vec::new());
        let values = few.get_mut(..texts.len()).unwrap_or_else(|| {
            many.resize(texts.len(), Value::Null);
            &mut many
        });
        for (value, text) in values.iter_mut().zip(texts) {
            *value = utf8(text, "a value")?.into();
        }
        Ok(match points {
            Points::At(at) => {
                self.cursor.get(values, utf8(at, "at")?.map(Value::Text), &mut self.next)
            }
            Points::All => self.cursor.history(values, &mut self.next),
        }?)
    }

    /// Replaces the last answer, so no reference to a call's arguments may be in use.
    fn answer(&mut self) -> FilesetRows {
        std::mem::swap(&mut self.found, &mut self.next);
        self.values.clear();
        self.values.extend(self.found.values().map(|value| match value {
            Some(bytes) => FilesetValue { text: bytes.as_ptr().cast(), length: bytes.len() - 1 },
            None => FilesetValue { text: null(), length: 0 },
        }));
        let (rows, columns) = (self.found.rows(), self.names.len());
        FilesetRows { rows, columns, values: self.values.as_ptr() }
    }
}

/// Opens a cursor whose calls give the key's values, in the key's order. The arguments are those of
/// fileset_open, without "on", "at" and "when". A miss gives no rows, unless there is a "default".
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_cursor_open(
    reference: FilesetString,
    options: FilesetString,
    cursor: *mut *mut FilesetCursor,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let cursor = unsafe { Out::pointer(cursor) }.required("cursor")?;
        let (lookup, run) = parse_probe(options.options()?)?;
        let opened = Cursor::open(reference.path("reference")?, lookup, run)?;
        cursor.set_handle(FilesetCursor::new(opened));
        Ok(())
    })
}

/// Opens a cursor whose calls give the values of the `count` input columns named here. Its rows are
/// what the stage adds to such an input, so by default a miss gives a row of nulls.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_stage_cursor(
    stage: Option<&FilesetStage>,
    columns: *const FilesetString,
    count: usize,
    cursor: *mut *mut FilesetCursor,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let (cursor, columns) = unsafe { (Out::pointer(cursor), array(columns, count)?) };
        let (cursor, stage) = (cursor.required("cursor")?, required(stage, "stage")?);
        let mut names = Vec::new();
        for column in columns {
            names.push(required(column.text("a column name")?, "a column name")?.to_owned());
        }
        cursor.set_handle(FilesetCursor::new(Cursor::new(stage.stage.clone(), &names, false)?));
        Ok(())
    })
}

/// Makes a cursor for another thread. The two share a generation, connections and a cache.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_cursor_clone(
    cursor: Option<&FilesetCursor>,
    clone: *mut *mut FilesetCursor,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let clone = unsafe { Out::pointer(clone) }.required("clone")?;
        clone.set_handle(FilesetCursor::new(required(cursor, "cursor")?.cursor.clone()));
        Ok(())
    })
}

/// The name of a column of the cursor's rows, counted from 0, or NULL past the last.
/// It lasts as long as the cursor.
#[unsafe(no_mangle)]
pub(crate) extern "C" fn fileset_cursor_column(
    cursor: Option<&FilesetCursor>,
    column: usize,
) -> *const c_char {
    cursor.and_then(|cursor| cursor.names.get(column)).map_or(null(), |name| name.as_ptr())
}

/// Looks up `count` values, given as text. `at` is the point for a range or as-of reference, and
/// NULL for any other. A value or point that is NULL is null, and matches nothing.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_get(
    cursor: Option<&mut FilesetCursor>,
    values: *const FilesetString,
    count: usize,
    at: FilesetString,
    found: *mut FilesetRows,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let (found, values) = unsafe { (Out::new(found, NO_ROWS), array(values, count)?) };
        let (found, cursor) = (found.required("found")?, required(cursor, "cursor")?);
        cursor.look_up(values.iter().map(FilesetString::bytes), Points::At(at.bytes()))?;
        found.set(|| cursor.answer());
        Ok(())
    })
}

/// As fileset_get, for text that does not end with NUL, or that holds some.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_get_sized(
    cursor: Option<&mut FilesetCursor>,
    values: *const FilesetValue,
    count: usize,
    at: *const FilesetValue,
    found: *mut FilesetRows,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let (found, values, at) =
            unsafe { (Out::new(found, NO_ROWS), array(values, count)?, at.as_ref()) };
        let (found, cursor) = (found.required("found")?, required(cursor, "cursor")?);
        let at = Points::At(at.and_then(FilesetValue::bytes));
        cursor.look_up(values.iter().map(FilesetValue::bytes), at)?;
        found.set(|| cursor.answer());
        Ok(())
    })
}

/// Gives all of a key's ranges or as-of rows, in order of start. The cursor must be on a fileset,
/// with no option but "select".
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_history(
    cursor: Option<&mut FilesetCursor>,
    values: *const FilesetString,
    count: usize,
    found: *mut FilesetRows,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let (found, values) = unsafe { (Out::new(found, NO_ROWS), array(values, count)?) };
        let (found, cursor) = (found.required("found")?, required(cursor, "cursor")?);
        cursor.look_up(values.iter().map(FilesetString::bytes), Points::All)?;
        found.set(|| cursor.answer());
        Ok(())
    })
}

/// As fileset_reload, for this cursor and its clones.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_cursor_reload(
    cursor: Option<&FilesetCursor>,
    moved: *mut bool,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let moved = unsafe { Out::new(moved, false) };
        let has_moved = required(cursor, "cursor")?.cursor.reload()?;
        moved.set(|| has_moved);
        Ok(())
    })
}

/// Closes a cursor. NULL does nothing.
#[unsafe(no_mangle)]
pub(crate) extern "C" fn fileset_cursor_close(cursor: Option<Box<FilesetCursor>>) {
    _ = fileset_foreign::catch(|| drop(cursor));
}
