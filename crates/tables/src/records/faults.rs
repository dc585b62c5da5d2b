//! Records that cannot be parsed: the first ends the reading, or else all are set aside.

use std::fmt::Write;
use std::time::{Duration, Instant};

use crate::input::Feed;
use crate::{Batch, Error, Notes};

/// How long a live pipe may take to complete what has begun to look wrong.
pub(crate) const PATIENCE: Duration = Duration::from_secs(2);

/// What is left of [`PATIENCE`]. The first call starts the wait, and notes that time in `since`.
pub(crate) fn patience_left(since: &mut Option<Instant>) -> Duration {
    PATIENCE.saturating_sub(since.get_or_insert_with(Instant::now).elapsed())
}

/// The faults of one batch, which may be found in any order.
#[derive(Debug)]
pub(crate) struct Faults {
    rejects: bool,
    set_aside: Vec<(u64, String)>,
    first_set_aside: Option<(u64, String)>,
    failure: Option<(u64, Error)>,
}

impl Faults {
    pub(crate) fn new(rejects: bool) -> Self {
        Self { rejects, set_aside: Vec::new(), first_set_aside: None, failure: None }
    }

    pub(crate) fn rejects(&self) -> bool {
        self.rejects
    }

    pub(crate) fn add(&mut self, position: u64, text: &[u8], error: Error) {
        if !self.rejects {
            return self.fail(position, error);
        }
        if self.first_set_aside.as_ref().is_none_or(|(first, _)| position < *first) {
            self.first_set_aside = Some((position, error.to_string()));
        }
        self.set_aside.push((position, spelled(text)));
    }

    /// For a fault that puts later records in doubt too.
    pub(crate) fn fail(&mut self, position: u64, error: Error) {
        if self.end().is_none_or(|end| position < end) {
            self.failure = Some((position, error));
        }
    }

    /// The position from which no row is wanted.
    pub(crate) fn end(&self) -> Option<u64> {
        self.failure.as_ref().map(|(position, _)| *position)
    }

    pub(crate) fn into_failure(self) -> Option<Error> {
        self.failure.map(|(_, error)| error)
    }

    pub(crate) fn set_aside_count(&self) -> usize {
        self.set_aside.len()
    }

    /// The batch with its malformed records, and then any failure.
    pub(crate) fn around(
        mut self,
        mut batch: Result<Batch, Error>,
        notes: &Notes,
    ) -> Vec<Result<Batch, Error>> {
        if let Some((position, error)) = self.first_set_aside.take() {
            let line = format!("the first malformed record: {error}");
            notes.add_earliest("malformed", position, line);
        }
        if let Ok(batch) = &mut batch {
            let end = self.end().unwrap_or(u64::MAX);
            self.set_aside.retain(|(position, _)| *position < end);
            self.set_aside.sort_by_key(|(position, _)| *position);
            batch.malformed = self.set_aside;
        }
        [batch].into_iter().chain(self.failure.map(|(_, error)| Err(error))).collect()
    }
}

/// Bytes that are not UTF-8 become `\xFC` and the like, so that none is lost.
fn spelled(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02X}"));
    }
    text
}

/// Passes over a line that is too long to hold. Gives its start, and the byte of `ends` that ended it.
pub(crate) fn long_line(feed: &mut Feed, ends: &[u8]) -> Result<(Vec<u8>, Option<u8>), Error> {
    const KEPT_BYTES: usize = 64 << 10;
    let start = [&feed.held()[..feed.held().len().min(KEPT_BYTES)], "…".as_bytes()].concat();
    loop {
        let end = ends.iter().filter_map(|&end| memchr::memchr(end, feed.held())).min();
        let ending = end.map(|end| feed.held()[end]);
        // Reads grow with what is held, so some is left.
        feed.skip(end.map_or(feed.held().len().saturating_sub(KEPT_BYTES), |end| end + 1));
        if end.is_none() && feed.has_ended() {
            feed.skip(feed.held().len());
        }
        if end.is_some() || feed.has_ended() {
            return Ok((start, ending));
        }
        feed.fill_more(None)?;
    }
}
