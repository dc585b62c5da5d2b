//! Holds input back a window at a time, for a lookup that must see many rows before it answers any.

use std::time::Duration;

use fileset_common::Result;
use fileset_common::parallel::Ordered;
use fileset_tables::Batch;

use super::pipeline::{Item, MIN_FULL_BATCH_ROWS, Task, Tasks};

/// What a lookup does with its windows.
pub(super) trait Window: Send + 'static {
    /// A batch, with anything that the workers have found out about it.
    type Rows: Send + 'static;

    /// Returns the batch, and the bytes that its rows will need beside it.
    fn hold(&mut self, rows: Self::Rows) -> (Batch, usize);

    /// Whether what is held has a reason to wait for more.
    fn wants_more(&self) -> bool {
        true
    }

    /// Does the window's work, and makes a task of each item.
    fn release(&mut self, items: Vec<Item<Batch>>) -> Result<Vec<Task>>;
}

/// Regroups what `upstream` gives. A window ends early if no more input comes within `patience`.
pub(super) fn tasks<W: Window>(
    mut window: W,
    mut upstream: Ordered<Item<W::Rows>>,
    window_bytes: usize,
    patience: Duration,
) -> Tasks {
    let next_window = move || {
        let (mut items, mut bytes, mut failure) = (Vec::new(), 0, None);
        while failure.is_none() && (items.is_empty() || window.wants_more() && bytes < window_bytes)
        {
            let wait = if items.is_empty() { Duration::MAX } else { patience };
            match upstream.next_within(wait).ok().flatten() {
                None if items.is_empty() => return None,
                None => break,
                Some(Err(error)) => failure = Some(Err(error)),
                Some(Ok(Item::Rows(rows))) => {
                    let (batch, more_bytes) = window.hold(rows);
                    let is_live = patience < Duration::MAX && batch.len() < MIN_FULL_BATCH_ROWS;
                    bytes += if is_live { window_bytes } else { batch.memory_bytes() + more_bytes };
                    items.push(Item::Rows(batch));
                }
                Some(Ok(Item::Input(input))) => items.push(Item::Input(input)),
                Some(Ok(Item::Rejects(at, rejects))) => items.push(Item::Rejects(at, rejects)),
                Some(Ok(Item::End(_))) => {}
            }
        }
        Some(match window.release(items) {
            Ok(tasks) => tasks.into_iter().map(Ok).chain(failure).collect(),
            Err(error) => vec![Err(error)],
        })
    };
    Box::new(std::iter::from_fn(next_window).flatten())
}
