//! Bounds on input, set well above real use, so that a stray file cannot exhaust memory.

/// The longest record of delimited text or JSON.
pub(crate) const RECORD_BYTES: usize = 64 << 20;
/// The longest header. Names are copied many times over.
pub(crate) const HEADER_BYTES: usize = 4 << 20;
/// The most columns of a table read from text.
pub(crate) const COLUMNS: usize = 50_000;
/// The deepest nesting of JSON values.
pub(crate) const NESTING: usize = 512;
/// How many rows are searched for the header.
pub(crate) const HEADER_ROWS: usize = 100;
/// The deepest nesting of folders in an archive or a store.
pub(crate) const FOLDER_DEPTH: usize = 128;
/// What a reader may hold when the caller sets no bound.
pub(crate) const MEMORY_BYTES: usize = 1 << 30;
