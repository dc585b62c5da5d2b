//! Takes one JSON value apart, and leaves each part as it was written.

use std::borrow::Cow;
use std::ops::Range;

use super::scan::{scan_object, scan_value, skip_space};
use super::walk::unquote;

/// The names and values of an object. `None` for any other text.
pub(crate) fn members_of(text: &str) -> Option<Vec<(Cow<'_, str>, &str)>> {
    let (text, mut members) = (text.trim(), Vec::new());
    scan_object(text.as_bytes(), 0, &mut members).ok().filter(|&end| end == text.len())?;
    let name = |range: Range<usize>| unquote(&text.as_bytes()[range]).ok();
    members.into_iter().map(|it| Some((name(it.name)?, &text[it.value]))).collect()
}

/// The items of an array. `None` for any other text.
pub(crate) fn items_of(text: &str) -> Option<Vec<&str>> {
    let text = text.trim().strip_prefix('[')?.strip_suffix(']')?.trim();
    let (bytes, mut items, mut at) = (text.as_bytes(), Vec::new(), 0);
    while at < text.len() {
        let start = match (at, bytes[at]) {
            (0, _) => 0,
            (_, b',') => skip_space(bytes, at + 1),
            _ => return None,
        };
        let (_, end) = scan_value(bytes, start, 1, &mut ()).ok()?;
        items.push(&text[start..end]);
        at = skip_space(bytes, end);
    }
    Some(items)
}
