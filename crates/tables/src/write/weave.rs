//! Moved to `text`.
