//! What an update has changed.

/// Counts of keys and rows.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) keys_added: u64,
    pub(super) keys_replaced: u64,
    pub(super) keys_deleted: u64,
    pub(super) rows_added: u64,
    pub(super) rows_removed: u64,
    /// Left out because a stored row ranks above them.
    pub(super) rows_losing: u64,
}

impl Tally {
    /// Counts a key that has changed.
    pub(super) fn count_key(&mut self, had_rows: bool, has_rows: bool) {
        match (had_rows, has_rows) {
            (false, false) => {}
            (false, true) => self.keys_added += 1,
            (true, true) => self.keys_replaced += 1,
            (true, false) => self.keys_deleted += 1,
        }
    }

    pub(super) fn add(&mut self, other: Self) {
        self.keys_added += other.keys_added;
        self.keys_replaced += other.keys_replaced;
        self.keys_deleted += other.keys_deleted;
        self.rows_added += other.rows_added;
        self.rows_removed += other.rows_removed;
        self.rows_losing += other.rows_losing;
    }
}
