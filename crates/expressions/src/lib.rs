//! The SQL expressions of `--let`, with the meanings that DuckDB gives them.
//!
//! A [`Formula`] is parsed from text. Bound to the types of its columns it is an [`Expression`],
//! which computes whole columns. A value that cannot be computed spoils only its own row.

mod cast;
mod choice;
mod expression;
mod formula;
mod functions;
mod pattern;
mod text;
mod time;

pub use expression::{Computed, Expression};
pub use formula::Formula;
pub use functions::Context;
