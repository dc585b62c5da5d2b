//! Generations on disk: locking, publishing, clean-up and mapping.

mod directory;
mod error;
mod folder;
mod memory;
mod snapshot;
mod transaction;

pub use error::Error;
pub use folder::Folder;
pub use memory::{PAGE_BYTES, PartitionBytes, available_memory_bytes, pages_read};
pub use snapshot::{Location, OpenLayer, Snapshot};
pub use transaction::Transaction;
