//! Generations on disk: locking, publishing, clean-up and mapping.

mod directory;
mod error;
mod folder;
mod history;
mod layer;
mod memory;
mod pin;
mod snapshot;
mod transaction;

pub use error::Error;
pub use folder::Folder;
pub use layer::OpenLayer;
pub use memory::{PAGE_BYTES, PartitionBytes, available_memory_bytes, pages_read};
pub use snapshot::{Location, Snapshot};
pub use transaction::Transaction;
