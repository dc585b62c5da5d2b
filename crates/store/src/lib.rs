//! Generations on disk or in an object store: locking, publishing, clean-up and mapping.

/// Returns `$outcome` if a folder or a partition is remote.
macro_rules! if_remote {
    ($holder:expr, $remote:pat => $outcome:expr) => {
        #[cfg(feature = "remote")]
        if let Some($remote) = &$holder.remote {
            return $outcome;
        }
    };
}

mod error;
mod fetch;
mod folder;
mod history;
mod layer;
mod memory;
mod pin;
#[cfg(feature = "remote")]
mod remote;
mod snapshot;
mod transaction;

pub use error::Error;
pub use folder::Folder;
pub use layer::OpenLayer;
pub use memory::{PAGE_BYTES, PartitionBytes, available_memory_bytes, pages_read};
pub use snapshot::{Location, Snapshot};
pub use transaction::Transaction;
