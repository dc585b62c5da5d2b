//! `--mint`: holds rows back, in input order, until the keys that they miss are in the fileset.
//!
//! Worker threads find the missing keys. One thread at a time adds them, a window of input at once,
//! and the rows then go on to the ordinary lookup, in the new generation.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::ArrayRef;
use fileset_change::Minter;
use fileset_common::parallel::{Emit, lock};
use fileset_common::{Error, Resources, Result, Size};
use fileset_lookup::{Binding, Engine};
use fileset_tables::Batch;

use super::chain::{Chain, Engines};
use super::pipeline::{Item, Pipeline, Task, Tasks};
use super::window::{self, Window};

/// Enough that publishing takes a small share of the time.
const WINDOW_BYTES: usize = 64 << 20;

/// Refuses a lookup that could not mint. Also one that shares with an `earlier` one a fileset in which
/// either mints, since a rerun would show the other all the new members from its first row on.
pub(super) fn check(engine: &Engine, earlier: &[Arc<Engine>]) -> Result<()> {
    let folder = |it: &Engine| {
        let path = it
            .fileset
            .location()
            .filter(|at| at.generation.is_none())
            .map(|_| it.fileset.path())?;
        // A URL has no canonical form.
        Some(path.canonicalize().unwrap_or_else(|_| path.into()))
    };
    let mints_for = |minting: &Engine, other: &Engine| {
        let own = minting.mint.as_ref().and_then(|_| folder(minting));
        own.is_some() && other.with_alternatives().any(|it| folder(it) == own)
    };
    let refusal = match engine.fileset.location() {
        _ if earlier.iter().any(|it| mints_for(it, engine) || mints_for(engine, it)) => {
            "can serve a fileset only once in a job, and no other lookup may read it; \
             run this lookup after the job, or pin the other to FILESET@GENERATION"
        }
        _ if engine.mint.is_none() => return Ok(()),
        None => "needs a fileset to keep its numbers in; build one from this reference",
        Some(location) if location.generation.is_some() => "cannot change one pinned generation",
        Some(_) => return Ok(()),
    };
    Err(Error::usage(format!("--mint {refusal}")))
}

/// Runs the lookups from `first` up to `lookup`, and gives tasks whose keys `lookup` has.
pub(super) fn tasks(
    pipeline: Arc<Pipeline>,
    tasks: Tasks,
    Range { start: first, end: lookup }: Range<usize>,
    room_bytes: usize,
    patience: Duration,
) -> Tasks {
    let this = pipeline.clone();
    let find_missing = move |batches: Vec<Batch>, emit: Emit<'_, Checked>| {
        let engine = &this.chain.engines()[lookup];
        batches.into_iter().try_for_each(|it| emit(this.bindings[lookup].survey(engine, it)?))
    };
    let upstream = pipeline.spawn(tasks, first..lookup, find_missing);
    let memory = Some(Size((room_bytes as u64 / 2).max(Resources::MIN_MEMORY_BYTES)));
    let minter = Minter::new(Resources { memory, ..pipeline.chain.options.resources.clone() });
    let minting = ByWindow { pipeline, lookup, minter, missing: Vec::new() };
    window::tasks(minting, upstream, WINDOW_BYTES.min(room_bytes / 2), patience)
}

/// Returns how many of the `missing` keys were new, and the engines that have them all.
fn mint(
    minter: &mut Minter,
    (chain, lookup, binding): (&Chain, usize, &Binding),
    missing: &[Vec<ArrayRef>],
) -> Result<(u64, Engines)> {
    let numbers = minter.mint(&chain.engines()[lookup], missing)?;
    binding.note_minted(&numbers);
    let (engines, _) = chain.refresh(|engine| engine.mint.is_some())?;
    Ok(((numbers.end - numbers.start) as u64, engines))
}

/// Mints for a caller that brings its own batches, whose order the numbers follow.
pub(super) struct ByBatch(Mutex<Minter>);

impl ByBatch {
    pub(super) fn new(chain: &Chain) -> Self {
        Self(Mutex::new(Minter::new(chain.options.resources.clone())))
    }

    /// Mints what the `batches` miss, readies them for the lookup, and returns the engine for that.
    pub(super) fn prepare(
        &self,
        at @ (chain, lookup, binding): (&Chain, usize, &Binding),
        batches: &mut Vec<Batch>,
    ) -> Result<Arc<Engine>> {
        let (engine, mut missing) = (chain.engines()[lookup].clone(), Vec::new());
        for batch in std::mem::take(batches) {
            let (batch, keys) = binding.survey(&engine, batch)?;
            batches.push(batch);
            missing.extend(keys);
        }
        match missing.is_empty() {
            true => Ok(engine),
            false => Ok(mint(&mut lock(&self.0), at, &missing)?.1[lookup].clone()),
        }
    }
}

/// A batch, with the keys that it misses.
type Checked = (Batch, Option<Vec<ArrayRef>>);

struct ByWindow {
    pipeline: Arc<Pipeline>,
    lookup: usize,
    minter: Minter,
    /// The keys that the window's batches miss.
    missing: Vec<Vec<ArrayRef>>,
}

impl Window for ByWindow {
    type Rows = Checked;

    fn hold(&mut self, (batch, keys): Checked) -> (Batch, usize) {
        /// What it takes to tell a new key from the others, and to make its row.
        const KEY_BYTES: usize = 96;
        let bytes = keys.as_ref().map_or(0, |keys| KEY_BYTES * keys[0].len());
        self.missing.extend(keys);
        (batch, bytes)
    }

    /// Rows that miss nothing wait only behind some that do.
    fn wants_more(&self) -> bool {
        !self.missing.is_empty()
    }

    fn release(&mut self, items: Vec<Item<Batch>>) -> Result<Vec<Task>> {
        let (Pipeline { chain, bindings, tallies, .. }, lookup) = (&*self.pipeline, self.lookup);
        let missing = std::mem::take(&mut self.missing);
        if !missing.is_empty() {
            let (count, engines) =
                mint(&mut self.minter, (chain, lookup, &bindings[lookup]), &missing)?;
            let tally = &mut lock(tallies)[lookup];
            tally.minted += count;
            tally.follow(&engines[lookup]);
        }
        Ok(items.into_iter().map(|item| Task::of(item, chain.engines(), None)).collect())
    }
}
