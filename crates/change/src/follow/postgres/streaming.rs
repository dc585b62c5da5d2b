//! Reads the log, watches the catalog, and publishes between transactions.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use fileset_fallback::feed::{Connection, FeedError, ReadLimits, RowChange, position_text};
use fileset_lookup::properties::now_unix_millis;

use super::record::Record;
use super::{STEP, Stop};
use crate::follow::Run;
use crate::follow::follower::Follower;
use crate::follow::rows::{Action, Rows};
use crate::provenance::POSITION;

/// How often the catalog is read, and the server told that its reader is alive.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A follower that is so far behind needs no more proof of how far.
const MOST_MARKS: usize = 1 << 16;

/// Where the server's log ended, and when. Having read that far proves the fileset that fresh.
type Mark = (u64, u64);

struct Watch {
    record: Record,
    heartbeat: Duration,
    marks: VecDeque<Mark>,
    looked: Instant,
    marked: Instant,
}

impl Watch {
    fn time_left(&self) -> Duration {
        LOOK_EVERY.min(self.heartbeat).saturating_sub(self.looked.elapsed())
    }

    fn look(&mut self, connection: &Connection<'_>) -> Result<(), Stop> {
        let (asked, table) = (now_unix_millis(), connection.shape(self.record.id)?);
        // Another table may be about to take its name, and which of them is meant would be a guess.
        if table.name != self.record.table {
            let (old, new) = (&self.record.table, &table.name);
            return Err(Stop::Feed(FeedError::Lasting(format!(
                "{old} has been renamed, and the fileset is whole; run `fileset follow` again with \
                 --table {new} to go on, or with --rebuild for a table that has taken its place"
            ))));
        }
        self.record.keep_up(&table)?.then_some(()).ok_or(Stop::Stale)?;
        if self.marked.elapsed() >= self.heartbeat && self.marks.len() < MOST_MARKS {
            self.marks.push_back((table.position, asked));
            self.marked = Instant::now();
        }
        self.looked = Instant::now();
        Ok(())
    }

    /// The time of the last mark that a position passes, if it passes any.
    fn pass(&mut self, position: u64) -> Option<u64> {
        let passed = std::iter::from_fn(|| self.marks.pop_front_if(|(end, _)| *end <= position));
        passed.last().map(|(_, time)| time)
    }
}

pub(super) fn run(
    mut follower: Follower<'_>,
    connection: &mut Connection<'_>,
    (record, first): (Record, Mark),
    run: &mut Run<'_>,
) -> Result<(), Stop> {
    let (heartbeat, now, mut count) = (follower.heartbeat(), Instant::now(), 0);
    let mut watch = Watch { record, heartbeat, marks: [first].into(), looked: now, marked: now };
    connection.ping()?;
    while !run.is_cancelled() {
        let changes = connection.read(ReadLimits {
            earliest: follower.ready_at(),
            has_changes: follower.has_changes,
            latest: Instant::now() + watch.time_left().clamp(STEP / 10, STEP),
            position: watch.marks.front().map_or(u64::MAX, |(position, _)| *position),
            bytes: follower.step_bytes()?,
        });
        if let Err(FeedError::Lasting(_)) = changes {
            // The catalog may have a better reason.
            watch.look(connection)?;
        }
        let changes = changes?;
        if watch.time_left().is_zero() {
            watch.look(connection)?;
            connection.ping()?;
        }
        if changes.is_truncated {
            follower.truncate()?;
        }
        let actions = changes.kinds.into_iter().map(|kind| match kind {
            RowChange::Removed => (Action::Remove, Vec::new()),
            RowChange::Added(lacking) => (Action::Add, lacking),
        });
        let place = &|_| watch.record.table.clone();
        follower.take(&Rows { batch: changes.rows, actions: actions.collect(), place })?;
        count += changes.count;

        let fresh_at = changes.position.and_then(|position| watch.pass(position));
        let is_due =
            fresh_at.is_some() || follower.has_changes && Instant::now() >= follower.ready_at();
        let Some(position) = changes.position.filter(|_| is_due) else {
            follower.write(changes.position.is_some())?;
            continue;
        };
        let is_last = run.options.once && fresh_at.is_some();
        if is_last {
            follower.settle()?;
        }
        let mut properties = watch.record.properties();
        properties.insert(POSITION.into(), position_text(position));
        follower.publish(fresh_at, properties, &mut run.report)?;
        run.report.changes += std::mem::take(&mut count);
        let confirmed = connection.confirm(position);
        // The next run tells the server, if this one cannot.
        if is_last {
            break;
        }
        confirmed?;
    }
    Ok(())
}
