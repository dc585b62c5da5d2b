//! A stream whose counts and error outlive it, since the C stream interface carries neither.

use std::sync::{Arc, Mutex};

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use fileset::{Probed, Stats};
use fileset_common::parallel::lock;

use crate::failure::{Failure, Result};

/// How a stream ended, once it has.
#[derive(Clone, Default)]
pub(crate) struct Ending(Arc<Mutex<Option<Result<Stats>>>>);

impl Ending {
    pub(crate) fn watch(&self, rows: Probed) -> impl RecordBatchReader + Send + use<> {
        Watched { rows, ending: self.clone() }
    }

    pub(crate) fn stats(&self) -> Result<Stats> {
        let unfinished = || Err(Failure::usage("the stream has not been read to its end"));
        lock(&self.0).clone().unwrap_or_else(unfinished)
    }
}

struct Watched {
    rows: Probed,
    ending: Ending,
}

impl Iterator for Watched {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        let (ending, last) = match self.rows.next() {
            Some(Ok(batch)) => return Some(Ok(batch)),
            Some(Err(error)) => {
                let failure = Failure::from(error);
                let error = ArrowError::ExternalError(failure.message.clone().into());
                (Err(failure), Some(Err(error)))
            }
            None => (Ok(self.rows.stats()), None),
        };
        lock(&self.ending.0).get_or_insert(ending);
        last
    }
}

impl RecordBatchReader for Watched {
    fn schema(&self) -> SchemaRef {
        self.rows.schema()
    }
}
