//! The way of a batch through a lookup.

use fileset_common::Result;
use fileset_common::parallel::Emit;
use fileset_probe::{Index, Prober};
use fileset_tables::Batch;

use crate::answers::{Answers, Asked};
use crate::binding::Binding;
use crate::emit::{Emitted, Emitter};
use crate::engine::Engine;
use crate::outcome::Outcome;

/// Rows are looked up this many at a time, so that what is fetched is gathered from cache.
const SLICE_ROWS: usize = 512;

impl Binding {
    /// The hashes of the keys that a batch will ask for.
    pub fn hashes(&self, engine: &Engine, batch: &Batch) -> Vec<u64> {
        let mut asked = Asked::default();
        asked.read(engine, self, batch, 0..batch.len());
        asked.wanted.iter().map(|key| key.hash).collect()
    }

    /// Looks a batch up in `index`, which holds the engine's entries for its keys, and passes on the
    /// output in order. Returns how many rows had each [`Outcome`].
    pub fn run(
        &self,
        engine: &Engine,
        index: &Index,
        batch: &Batch,
        emit: Emit<'_, Emitted>,
    ) -> Result<[u64; Outcome::COUNT]> {
        let mut asked = Asked::default();
        let slices = (0..batch.len()).step_by(SLICE_ROWS);
        let slices = slices.map(|at| at..batch.len().min(at + SLICE_ROWS));
        let fetched;
        let (mut prober, mut answers) = (Prober::new(index), Answers::default());
        let mut emitter = Emitter::new(engine, self, batch, emit);
        if let Some(database) = &engine.database {
            // The whole batch is one slice, so that its misses travel together.
            asked.read(engine, self, batch, 0..batch.len());
            answers.find(engine, &mut asked, &mut prober)?;
            let doubtful = answers.doubtful(engine, &asked);
            fetched = database.0.resolve(&asked.keys, &asked.columns, &doubtful)?;
            answers.add_fetched(engine, &asked, &doubtful, &fetched)?;
            emitter.push(0, &asked, &answers)?;
            return emitter.finish();
        }
        for slice in slices {
            asked.read(engine, self, batch, slice.clone());
            answers.find(engine, &mut asked, &mut prober)?;
            emitter.push(slice.start, &asked, &answers)?;
        }
        emitter.finish()
    }
}
