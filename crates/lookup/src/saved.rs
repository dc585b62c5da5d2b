//! The fallback's rows on their way to `--save-fetched`.

use std::collections::HashSet;
use std::sync::Mutex;

use arrow_array::{BooleanArray, RecordBatch};
use fileset_common::Result;
use fileset_common::parallel::lock;

type Save = Box<dyn FnMut(RecordBatch) -> Result<()> + Send>;

/// Passes on each key's fetched rows once, however often they are fetched.
#[derive(Default)]
pub struct Saved(Mutex<Option<(Save, HashSet<Vec<u8>>)>>);

impl Saved {
    /// Sends rows to `save` from now on, or nowhere.
    pub fn send_to(&self, save: Option<Save>) {
        *lock(&self.0) = save.map(|save| (save, HashSet::new()));
    }

    /// `keys` has the key of each row, if it has one.
    pub(crate) fn offer(&self, rows: &RecordBatch, keys: Vec<Option<Vec<u8>>>) -> Result<()> {
        let mut state = lock(&self.0);
        let Some((save, seen)) = state.as_mut() else { return Ok(()) };
        let is_new =
            |key: &Option<Vec<u8>>| Some(key.as_ref().is_some_and(|key| !seen.contains(key)));
        let new: BooleanArray = keys.iter().map(is_new).collect();
        seen.extend(keys.into_iter().flatten());
        save(arrow_select::filter::filter_record_batch(rows, &new)?)
    }
}
