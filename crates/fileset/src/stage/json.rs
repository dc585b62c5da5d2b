//! JSON records that pass through keep their own fields, so the writer adds any suffix record by record.

use fileset_tables::{Format, Layout};

/// Whether added names must be left as they were asked for, whatever fields the input has.
pub(super) fn names_by_record(input: Option<&Layout>, output: Option<&Layout>) -> bool {
    let is_json = |layout: &Layout| matches!(layout.format(), Format::Json | Format::JsonLines);
    input.is_some_and(is_json) && output.is_some_and(is_json)
}
