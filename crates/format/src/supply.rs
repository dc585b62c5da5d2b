//! Bytes that arrive only when they are needed.

use std::fmt::Debug;
use std::ops::Range;

use crate::checksum::Damage;

impl Damage {
    /// What is said of bytes that a [`Supply`] has failed to bring. It knows why.
    pub const UNFETCHED: Self = Self { what: "a part that could not be fetched", seal: None };
}

/// Fills a [`Storage`](crate::Storage) that began as zeros, which fail every checksum.
///
/// It is asked only where a failed check would otherwise be damage, so sound bytes cost nothing more.
pub trait Supply: Debug + Send + Sync {
    /// Brings these bytes in: with `afresh`, from their source and not from a copy. Returns whether
    /// that could be done.
    fn bring(&self, range: Range<usize>, afresh: bool) -> bool;

    /// Whether bytes may have changed between two reads of them.
    fn has_changed(&self) -> bool;
}
