//! The fallback's rows on their way to `--save-fetched`.

use std::sync::Mutex;

use arrow_array::RecordBatch;
use fileset_common::Result;
use fileset_common::parallel::lock;

/// Takes rows, and the key of each that has one. A key comes again whenever it is fetched again.
type Save = Box<dyn FnMut(&RecordBatch, &[Option<Vec<u8>>]) -> Result<()> + Send>;

/// Where fetched rows go.
#[derive(Default)]
pub struct Saved(Mutex<Option<Save>>);

impl Saved {
    /// Sends rows to `save` from now on, or nowhere.
    pub fn send_to(&self, save: Option<Save>) {
        *lock(&self.0) = save;
    }

    pub(crate) fn offer(&self, rows: &RecordBatch, keys: &[Option<Vec<u8>>]) -> Result<()> {
        lock(&self.0).as_mut().map_or(Ok(()), |save| save(rows, keys))
    }
}
