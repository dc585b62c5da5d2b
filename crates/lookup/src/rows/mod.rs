//! From a source's columns to keyed rows, for builds and for what a fallback fetches.

mod alike;
mod categories;
mod checks;
mod define;
mod duplicates;
mod fault;
mod maker;

pub use categories::Categories;
pub use checks::{check_key, untyped_bound};
pub use define::{Defined, KeyPlan};
pub use duplicates::{check_duplicates, explain};
pub use fault::Fault;
pub use maker::{RowCounts, RowMaker};
