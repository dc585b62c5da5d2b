//! Turns loose rows into partitions: scatter, spill, sort, duplicates, write.
//!
//! Rows are scattered by hash into 256 bins, which spill when memory is full. A partition is a run
//! of bins, each sorted in turn. Its bytes depend only on the rows and their positions.

mod bin;
mod budget;
mod duplicates;
mod entries;
mod error;
mod flatten;
mod merge;
mod plan;
mod record;
mod small;
mod sort;
mod spill;
mod staging;
mod writer;

pub use budget::Budget;
pub use duplicates::{Duplicate, Duplicates, Rules};
pub use entries::{Change, Screen};
pub use error::Error;
pub use plan::Plan;
pub use small::SmallPartition;
pub use sort::Staged;
pub use staging::{Scatter, Staging};
pub use writer::{PartitionWriter, Sink};
