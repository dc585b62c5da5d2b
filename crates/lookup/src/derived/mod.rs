//! Columns that a table does not have as such: those of `--let`, and nested fields.

mod lets;
mod projection;
mod scope;

pub use lets::Lets;
pub use projection::Projection;
pub(crate) use scope::{Derived, Scope};
