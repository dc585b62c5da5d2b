//! The highest values that earlier reads of a source saw, and when.
//!
//! A read misses the rows that have yet to commit. Each got its value at most the overlap before
//! that read began, so the next read must start from a value that had been seen by then.

use fileset_format::Manifest;
use fileset_lookup::properties::{Properties, now_unix_millis};
use serde::{Deserialize, Serialize};

const BUILD_READ: &str = "read_unix_millis";
/// Frequent updates keep about this many marks.
const MARKS_IN_OVERLAP: u64 = 16;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    /// When the read that saw it ended.
    pub(super) seen_unix_millis: u64,
    pub(super) value: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Marks {
    /// When the last read began.
    pub(super) began_unix_millis: u64,
    /// How long it took.
    pub(super) took_millis: u64,
    /// The oldest first.
    pub(super) marks: Vec<Mark>,
}

/// Notes when a build read its source, which it has just finished doing.
pub(crate) fn note_build(properties: &mut Properties, started_unix_millis: u64) {
    properties.insert(BUILD_READ.into(), format!("[{started_unix_millis},{}]", now_unix_millis()));
}

impl Marks {
    /// What `--since` updates have recorded for a column, if any has run.
    pub(super) fn recorded(manifest: &Manifest, column: &str) -> Option<Self> {
        let property = |prefix| manifest.properties.get(&format!("{prefix}:{column}"));
        let marks: Option<Self> =
            property("marks").and_then(|json| serde_json::from_str(json).ok());
        marks.or_else(|| Some(Self::untimed(manifest, Some(property("since")?.clone()))))
    }

    pub(super) fn of_build(manifest: &Manifest, highest: Option<String>) -> Self {
        let read: Option<[u64; 2]> =
            manifest.properties.get(BUILD_READ).and_then(|it| serde_json::from_str(it).ok());
        match read {
            Some([began, ended]) => Self::of_read(began, ended, highest),
            None => Self::untimed(manifest, highest),
        }
    }

    /// Format 1 kept a value alone.
    fn untimed(manifest: &Manifest, highest: Option<String>) -> Self {
        let marks = Self::of_read(manifest.loaded_unix_millis, now_unix_millis(), highest);
        Self { took_millis: 0, ..marks }
    }

    fn of_read(began_unix_millis: u64, seen_unix_millis: u64, highest: Option<String>) -> Self {
        Self {
            began_unix_millis,
            took_millis: seen_unix_millis.saturating_sub(began_unix_millis),
            marks: Vec::from_iter(highest.map(|value| Mark { seen_unix_millis, value })),
        }
    }

    /// The position of the latest mark below which the last read can have missed nothing.
    pub(super) fn settled(&self, overlap_millis: u64) -> Option<usize> {
        let by = self.began_unix_millis.checked_sub(overlap_millis)?;
        self.marks.iter().rposition(|mark| mark.seen_unix_millis <= by)
    }

    /// Adds a read, and drops the marks that no later one will need.
    pub(super) fn after(
        &self,
        read: (u64, u64),
        highest: Option<String>,
        overlap_millis: u64,
    ) -> Self {
        let mut next = Self::of_read(read.0, read.1, highest);
        let mut marks = self.marks.clone();
        marks.dedup_by(|mark, kept| {
            mark.seen_unix_millis.saturating_sub(kept.seen_unix_millis)
                < overlap_millis / MARKS_IN_OVERLAP
        });
        next.marks.splice(..0, marks);
        next.marks.drain(..next.settled(overlap_millis).unwrap_or(0));
        next
    }

    pub(super) fn record(&self, column: &str, properties: &mut Properties) {
        properties.remove(&format!("since:{column}"));
        properties
            .extend(serde_json::to_string(self).map(|json| (format!("marks:{column}"), json)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: u64 = 3_600_000;

    /// Each read takes a second, and a row's value is the time at which it was written.
    #[test]
    fn reads_go_back_an_hour_and_little_more_and_keep_few_marks() {
        for interval in [1000, 60_000, HOUR, 24 * HOUR] {
            let read = |number: u64| (HOUR + number * interval, HOUR + number * interval + 1000);
            let mut marks = Marks::of_read(read(0).0, read(0).1, Some(read(0).1.to_string()));
            assert_eq!(marks.settled(HOUR), None);
            for number in 1..8000 {
                marks = marks.after(read(number), Some(read(number).1.to_string()), HOUR);
                assert!(marks.marks.len() <= 20);
                if number * interval > 2 * HOUR {
                    let floor: u64 =
                        marks.marks[marks.settled(HOUR).unwrap()].value.parse().unwrap();
                    assert!((HOUR..=HOUR * 9 / 8 + interval).contains(&(read(number).0 - floor)));
                }
            }
        }
    }
}
