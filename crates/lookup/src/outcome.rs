//! What becomes of an input row.

/// What became of one input row in one lookup.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    /// The fileset answered.
    Hit,
    /// The fallback answered.
    DatabaseHit,
    /// The fileset answered, with a key that this run added. Told only for a source column.
    Minted,
    /// It failed a `when` test.
    Skipped,
    /// Nothing matched.
    Miss,
    /// Its key or point was null.
    NullKey,
    /// Its key or point could not be read.
    Unreadable,
}

impl Outcome {
    /// How many outcomes there are.
    pub const COUNT: usize = 7;

    #[inline]
    pub(crate) fn is_hit(self) -> bool {
        matches!(self, Self::Hit | Self::DatabaseHit | Self::Minted)
    }
}
