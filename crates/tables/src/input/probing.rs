//! What opening a file takes when it is the input of a probe.

mod beside;
mod held;
mod kinds;
mod noted;
mod read_back;
mod rejects;
mod restore;
mod types;

use fileset_values::NameIndex;

pub(super) use self::beside::beside_rejects;
pub(crate) use self::held::held_rejects;
pub(crate) use self::rejects::{
    REJECTS_COLUMNS, TextsColumn, WAS_MALFORMED, in_kind, own_columns, rejects_separator,
};
pub(super) use self::rejects::{check_added_are_last, rejects_format};
use super::Feed;
use crate::json::is_object;
use crate::records::patience_left;
use crate::{Error, ReadOptions, limits};

/// Whether text is JSON Lines with a malformed start: an object comes before any header.
pub(super) fn is_json_after_noise(feed: &mut Feed, options: &ReadOptions) -> Result<bool, Error> {
    let first = feed.held().trim_ascii_start().first();
    if !options.rejects_malformed || matches!(first, Some(b'{' | b'[')) {
        return Ok(false);
    }
    let is_header = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        let names = line.split([',', ';', '\t', '|', '\r']).map(|it| it.trim().trim_matches('"'));
        let names = NameIndex::new(names);
        options.expected_columns.iter().all(|key| !names.is_missing(key))
    };
    let mut second_line_at = None;
    loop {
        let (held, is_all) = (feed.held(), feed.has_ended());
        let end = if is_all { Some(held.len()) } else { memchr::memrchr2(b'\n', b'\r', held) };
        let lines = held[..end.unwrap_or(0)].split(|&byte| byte == b'\n').take(limits::HEADER_ROWS);
        if let Some(line) = lines.clone().find(|line| is_object(line) || is_header(line)) {
            return Ok(is_object(line));
        }
        let count = lines.count();
        if is_all
            || count == limits::HEADER_ROWS
            || held.len() > limits::HEADER_BYTES
            || !feed.fill_more((count > 1).then(|| patience_left(&mut second_line_at)))?
        {
            return Ok(false);
        }
    }
}
