//! The way of a batch through a lookup.

use fileset_common::Result;
use fileset_common::parallel::Emit;
use fileset_probe::{Prober, SweptBatch, SweptRows, Way};
use fileset_tables::Batch;

use crate::answers::{Answers, Asked, Finder};
use crate::binding::Binding;
use crate::emit::{Emitted, Emitter};
use crate::engine::Engine;
use crate::outcome::Outcome;

/// Rows are looked up this many at a time, so that what is fetched is gathered from cache.
const SLICE_ROWS: usize = 512;

impl Binding {
    /// What a batch will ask, for a sweep.
    pub fn questions(&self, engine: &Engine, batch: &Batch) -> SweptBatch {
        let mut asked = Asked::default();
        asked.read(engine, self, batch, 0..batch.len());
        SweptBatch::new(engine.fileset.index(), asked.keys, asked.points, &asked.wanted)
    }

    /// Looks a batch up, in what a sweep has copied out for it if any has, and passes on the output in
    /// order. Returns how many rows had each [`Outcome`], and how the pages arrived.
    pub fn run(
        &self,
        engine: &Engine,
        swept: Option<&SweptRows>,
        batch: &Batch,
        emit: Emit<'_, Emitted>,
    ) -> Result<([u64; Outcome::COUNT], Way)> {
        let mut asked = Asked::default();
        let slices = (0..batch.len()).step_by(SLICE_ROWS);
        let slices = slices.map(|at| at..batch.len().min(at + SLICE_ROWS));
        let fetched;
        let prober = Prober::new(engine.fileset.index(), &engine.columns, engine.setup.paging);
        let (mut finder, mut answers) = (Finder { prober, swept }, Answers::default());
        let mut emitter = Emitter::new(engine, self, batch, emit);
        if let Some(database) = &engine.database {
            // The whole batch is one slice, so that its misses travel together.
            asked.read(engine, self, batch, 0..batch.len());
            answers.find(engine, (0, &mut asked), &mut finder)?;
            let doubtful = answers.doubtful(engine, &asked);
            fetched = database.0.resolve(&asked.keys, &asked.columns, &doubtful)?;
            let added = answers.add_fetched(engine, &asked, &doubtful, &fetched);
            added.map_err(|damage| engine.fileset.damaged(damage))?;
            emitter.push(0, &asked, &answers)?;
        } else {
            for slice in slices {
                asked.read(engine, self, batch, slice.clone());
                answers.find(engine, (slice.start, &mut asked), &mut finder)?;
                emitter.push(slice.start, &asked, &answers)?;
            }
        }
        Ok((emitter.finish()?, if swept.is_some() { Way::Swept } else { finder.prober.way() }))
    }
}
