//! How far back from its highest value a column of times must be read.

use fileset_values::{Moment, SECONDS_PER_DAY};

use super::marks::Marks;

const HOUR_SECONDS: i64 = 3600;

/// What a column's values are readings of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Clock {
    Universal,
    /// A clock in some zone, which may be put forward.
    Local,
    /// A calendar in some zone.
    Days,
}

impl Clock {
    /// `zoned` says that the value has an offset, or has been given one.
    pub(super) fn of(written: Moment, zoned: bool) -> Self {
        match (written.seconds % SECONDS_PER_DAY, written.nanos) {
            (0, 0) => Self::Days,
            _ if zoned => Self::Universal,
            _ => Self::Local,
        }
    }

    /// The lowest value, in seconds, of a row that the last read may have missed.
    pub(super) fn floor(
        self,
        highest: i64,
        marks: &Marks,
        overlap_millis: u64,
        is_live: bool,
    ) -> i64 {
        if overlap_millis == 0 {
            return highest;
        }
        // The highest may have been written as that read ended.
        let mut at_start = highest.saturating_sub((marks.took_millis / 1000) as i64 + 1);
        // One row from the future must not hide all that follow.
        let began = (marks.began_unix_millis / 1000) as i64;
        let zone_slack = if self == Self::Universal { 0 } else { 14 * HOUR_SECONDS };
        if is_live && at_start > began + zone_slack {
            at_start = began - zone_slack;
        }
        let floor = at_start.saturating_sub(overlap_millis.div_ceil(1000) as i64);
        match self {
            // A late row may bear the day before, which may have had 25 hours.
            Self::Days => floor.saturating_sub(SECONDS_PER_DAY),
            // Clocks skip their hour at night.
            Self::Local
                if (floor + HOUR_SECONDS).rem_euclid(SECONDS_PER_DAY) < 5 * HOUR_SECONDS =>
            {
                floor - HOUR_SECONDS
            }
            _ => floor,
        }
    }
}
