//! The way of a batch through a lookup.

use std::ops::Range;

use fileset_common::Result;
use fileset_common::parallel::Emit;
use fileset_probe::{SweptBatch, SweptRows, Way};
use fileset_tables::Batch;

use crate::attempt::{Attempt, FetchedRows};
use crate::binding::Binding;
use crate::emit::{Emitted, Emitter};
use crate::engine::Engine;
use crate::otherwise::Alternatives;
use crate::outcome::Outcome;

/// Rows are looked up this many at a time, so that what is fetched is gathered from cache.
const SLICE_ROWS: usize = 512;

/// With a fallback the whole batch is one slice, so that its misses travel together.
pub(crate) fn slices(engine: &Engine, rows: usize) -> impl Iterator<Item = Range<usize>> + use<> {
    let size = if engine.databases().next().is_some() { rows.max(1) } else { SLICE_ROWS };
    (0..rows).step_by(size).map(move |at| at..rows.min(at + size))
}

impl Binding {
    /// What a batch will ask, for a sweep.
    pub fn questions(&self, engine: &Engine, batch: &Batch) -> Result<SweptBatch> {
        let fetched = FetchedRows::new();
        let mut attempt = Attempt::new((engine, self), batch, None, &fetched)?;
        attempt.ask(0..batch.len());
        let asked = attempt.asked;
        Ok(SweptBatch::new(engine.fileset.index(), asked.keys, asked.points, &asked.wanted))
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
        if Self::keeps_hits(batch) {
            return self.complete(engine, batch, emit);
        }
        let (fetched, others_fetched) =
            (FetchedRows::new(), vec![FetchedRows::new(); self.otherwise.len()]);
        let decoded =
            swept.is_none().then(|| self.decoding.for_batch(engine, batch.len())).flatten();
        let mut first = Attempt::new((engine, self), batch, swept, &fetched)?;
        first.decoded = decoded.as_deref();
        let mut alternatives = Alternatives::new((engine, self), batch, &others_fetched)?;
        let mut emitter = Emitter::new(engine, self, batch, emit);
        for slice in slices(engine, batch.len()) {
            first.ask(slice);
            first.answer()?;
            if let Some(mint) = &engine.mint {
                mint.mark(&mut first)?;
            }
            let pushed = match &mut alternatives {
                Some(alternatives) => alternatives.push(&first, &mut emitter),
                None => emitter.push(&first),
            };
            pushed.map_err(|error| emitter.fail(error))?;
        }
        Ok((emitter.finish()?, first.way()))
    }
}
