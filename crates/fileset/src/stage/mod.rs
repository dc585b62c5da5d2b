//! The lookup stage: one pipeline from a reader, through each lookup in turn, to whatever takes
//! the rows. Every front end runs it.

mod bound;
mod budget;
mod chain;
mod json;
mod minting;
mod oversize;
mod pipeline;
mod plan;
mod run;
mod siblings;
#[cfg(feature = "files")]
mod side_files;
mod stats;
mod sweep;
mod window;

use std::fmt;

use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
pub use bound::{BoundStage, Found};
use fileset_common::{LookupOptions, Result, RunOptions, Table};
pub use stats::{LookupStats, Stats};

use self::chain::Chain;
use self::plan::Arrival;
use self::run::Run;
use crate::fileset::Fileset;
use crate::job::Job;
use crate::lookup::Lookup;

/// Lookups that run in order, in one pass over an input.
///
/// Open it once and probe as often as you like, from any number of threads: clones share their
/// references, connections and caches. Rows leave in input order.
#[derive(Clone)]
pub struct Stage {
    chain: Chain,
}

impl Stage {
    /// Opens every reference, and checks every table behind a fallback. A later lookup may use the
    /// columns that an earlier one adds.
    pub fn open(lookups: Vec<Lookup>, options: RunOptions) -> Result<Self> {
        Ok(Self { chain: Chain::open(lookups, options)? })
    }

    /// Opens the lookups of a job file.
    pub fn open_job(job: Job) -> Result<Self> {
        Self::open(job.lookups, job.options)
    }

    /// Moves every lookup to its fileset's current generation, unless it is pinned, and forgets what
    /// its fallback had cached. Running probes follow between batches. Returns whether any moved.
    pub fn reload(&self) -> Result<bool> {
        self.chain.reload()
    }

    /// Enriches a stream. Work runs ahead of the reader, on other threads, by a bounded amount.
    /// A rejects file grows as the rows are read, and stays if the stream fails or is dropped.
    pub fn probe(&self, input: impl Into<Table>) -> Result<Probed> {
        Ok(Probed { run: Run::to_arrow(&self.chain, input.into(), Arrival::Stream, false)? })
    }

    /// As [`Self::probe`]. Lookups that have `on_miss = reject` and no file keep their rejects in
    /// memory, for [`Probed::take_rejects`].
    #[cfg(feature = "files")]
    pub fn probe_holding_rejects(&self, input: impl Into<Table>) -> Result<Probed> {
        Ok(Probed { run: Run::to_arrow(&self.chain, input.into(), Arrival::Stream, true)? })
    }

    /// Enriches one batch.
    pub fn probe_batch(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let arrival = Arrival::Batch {
            rows: batch.num_rows(),
            bytes: fileset_tables::Batch::from_arrow(batch.clone()).memory_bytes(),
        };
        let mut run = Run::to_arrow(&self.chain, batch.clone().into(), arrival, false)?;
        match <[_; 1]>::try_from(run.by_ref().collect::<Result<Vec<_>>>()?) {
            Ok([whole]) => Ok(whole),
            Err(pieces) => Ok(arrow_select::concat::concat_batches(&run.schema, &pieces)?),
        }
    }

    /// Enriches a table and writes the result. The output, rejects, fetched rows and stats
    /// files all appear whole, or none does. But if the output is a stream, such as a pipe, the
    /// rejects leave with the rows; and a tripped `max_miss_rate` writes the rejects and the stats.
    #[cfg(feature = "files")]
    pub fn run(&self, input: impl Into<Table>, output: &crate::Output) -> Result<Stats> {
        Run::to_file(&self.chain, input.into(), output)
    }

    /// Whether rows reach this output's reader as they go, so that a run can be
    /// [stopped](crate::Monitor::stop) without loss.
    #[cfg(feature = "files")]
    pub fn streams_to(output: &crate::Output) -> bool {
        fileset_tables::Writer::streams_to(output.path.as_deref())
    }
}

impl Fileset {
    /// A stage of one lookup in this fileset.
    pub fn stage(&self, options: LookupOptions) -> Result<Stage> {
        Stage::open(vec![Lookup::new(self.clone(), options)], RunOptions::default())
    }
}

impl fmt::Debug for Stage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_list()
            .entries(self.chain.engines().iter().map(|engine| &engine.setup.name))
            .finish()
    }
}

/// The enriched rows of a stream. An error ends it; [`Error::from`](crate::Error::from) recovers the typed error.
pub struct Probed {
    run: Run<RecordBatch>,
}

impl Probed {
    /// For a caller that uses the rows only once it has them all: no rejects file appears before
    /// the end, and none after an error.
    #[must_use]
    pub fn whole(mut self) -> Self {
        self.run.is_stream = false;
        self
    }

    /// The counts so far, which are final once the stream has ended.
    pub fn stats(&self) -> Stats {
        self.run.stats()
    }

    /// The rejects that have been held since the last call, with the columns of a rejects file.
    /// There is at least one batch, which may be empty, unless no lookup's are held.
    #[cfg(feature = "files")]
    pub fn take_rejects(&mut self) -> Vec<RecordBatch> {
        self.run.side_files.rejects.take_held()
    }
}

impl Iterator for Probed {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.run.next()?.map_err(ArrowError::from))
    }
}

impl RecordBatchReader for Probed {
    fn schema(&self) -> SchemaRef {
        self.run.schema.clone()
    }
}
