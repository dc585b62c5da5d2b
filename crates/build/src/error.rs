use std::io;

use fileset_format::Damage;

use crate::duplicates::Duplicate;

/// Why a partition could not be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The spill file failed.
    #[error("cannot use the spill file: {0}")]
    Spill(#[source] io::Error),
    /// The partition's own file failed.
    #[error(transparent)]
    Write(io::Error),
    /// Rows that were read back are damaged.
    #[error(transparent)]
    Damage(#[from] Damage),
    /// Two rows of one key have ranks of different kinds, such as a number and a word.
    #[error("values of different kinds cannot be ranked")]
    Incomparable(Duplicate),
    /// The rows that cover one point do not fit in memory.
    #[error("more rows overlap at one point than --memory can hold; raise it")]
    Overlapping,
    /// Keys were made to collide past the format's limit.
    #[error("more than 16 million keys have nearly one hash")]
    Crowded,
    /// The caller asked to stop.
    #[error("cancelled")]
    Cancelled,
}
