//! What examines a fileset as a whole.

mod diff;
mod explain;
mod info;
mod matching;
mod scan;
mod verify;

pub use diff::{DiffOptions, Differences};
pub use explain::{Explanation, MissingKey, Remedy};
pub use info::{ColumnInfo, GenerationInfo, Info};
pub use scan::Batches;
