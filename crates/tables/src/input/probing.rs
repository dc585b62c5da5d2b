//! What opening a file takes when it is the input of a probe.

use super::{Feed, Input, Inputs};
use crate::{Error, Format, ReadOptions};

/// Comes before the first read.
pub(super) fn begin(_: &mut Feed, _: &ReadOptions) {}

/// The format of a rejects file of text, to which the options of the input do not apply.
pub(super) fn rejects_format(
    _: &mut Feed,
    _: Option<Format>,
    _: &ReadOptions,
) -> Result<Option<Format>, Error> {
    Ok(None)
}

/// Whether text is JSON Lines with a malformed start.
pub(super) fn is_json_after_noise(_: &mut Feed, _: &ReadOptions) -> Result<bool, Error> {
    Ok(false)
}

/// Turns a rejects file into the kind of the first file.
pub(super) fn in_kind(input: Input, _: Format, _: &Inputs) -> Result<Input, Error> {
    Ok(input)
}

/// How many columns come before those that a rejects file adds.
pub(crate) fn own_columns(names: &[String], _: &ReadOptions) -> usize {
    names.len()
}
