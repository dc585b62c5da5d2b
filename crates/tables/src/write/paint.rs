//! Moved to `text`.

pub(super) use super::text::{Style, renderer as painter};
