//! What a feed gives its follower.

use arrow_array::RecordBatch;

/// What is done with a row of a feed.
///
/// An exact feed gives each change once, so it can `Remove` and `Add` among the several rows of a key.
/// Any other may repeat itself, so it says what a key is to have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(
    not(feature = "postgres"),
    expect(dead_code, reason = "only PostgreSQL's feed is exact")
)]
pub(super) enum Action {
    Add,
    Remove,
    Put,
    Delete,
    /// The next row is this one, changed. If its key is another, this key is deleted.
    Leave,
    /// As `Put`, of the row that has just left or been deleted.
    Arrive,
}

impl Action {
    pub(super) fn gives_row(self) -> bool {
        matches!(self, Self::Add | Self::Put | Self::Arrive)
    }
}

/// Rows of a feed, in its order.
pub(super) struct Rows<'a> {
    /// The source's columns.
    pub(super) batch: RecordBatch,
    /// For each row: what to do, and the columns whose long values the feed left out as unchanged.
    pub(super) actions: Vec<(Action, Vec<usize>)>,
    pub(super) place: &'a dyn Fn(usize) -> String,
}
