//! Opens an input, and ties the lookups to its columns.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arrow_schema::FieldRef;
use fileset_common::{Error, Opening, Result, Table};
use fileset_lookup::{Binding, Engine, Names};
use fileset_tables::{Chunks, Format, Layout, ReadPlan, Reader, outer_column};
use fileset_values::{NameIndex, without_suffix};

use super::budget::Shares;
use super::chain::{Chain, in_lookup};
use super::json::{ByRecord, names_by_record};
use super::oversize::Oversize;
use super::pipeline::Pipeline;
use super::stats::Tally;
use super::{siblings, sweep};

const DEFAULT_BATCH_WAIT: Duration = Duration::from_millis(100);
/// Large enough to hide the cost of a batch, small enough to stay in the last-level cache.
const ARROW_CHUNK_BYTES: usize = 2 << 20;

/// How the input comes.
#[derive(Clone, Copy)]
pub(super) enum Arrival {
    Stream,
    /// All at once, and wanted as soon as possible.
    Batch {
        rows: usize,
        bytes: usize,
    },
}

/// An input that is open, before its output is known.
pub(super) struct Opened {
    chain: Chain,
    pub(super) reader: Reader,
    batch_wait: Duration,
    started: Instant,
}

/// A pipeline that is ready to start.
pub(super) struct Planned {
    pub(super) pipeline: Arc<Pipeline>,
    pub(super) chunks: Chunks,
    pub(super) added: Vec<FieldRef>,
    pub(super) input_layout: Option<Layout>,
    pub(super) total_bytes: Option<u64>,
    /// The lookups that take their input in windows: to mint, or else to sweep their filesets.
    pub(super) windowed: Vec<usize>,
    pub(super) window_bytes: usize,
    pub(super) oversize: Oversize,
    pub(super) batch_wait: Duration,
    pub(super) started: Instant,
}

impl Opened {
    pub(super) fn new(chain: &Chain, input: Table, holds_rejects: bool) -> Result<Self> {
        let (started, options) = (Instant::now(), &*chain.options);
        let is_unfiled =
            |it: &Arc<Engine>| it.setup.rejects() && it.setup.options.rejects.is_none();
        let has_unfiled_misses = chain.engines().iter().any(is_unfiled);
        let has_unfiled_text = options.rejects_malformed() && options.malformed_rejects.is_none();
        match holds_rejects {
            false if has_unfiled_misses => {
                return Err(Error::usage("--on-miss reject needs --rejects FILE"));
            }
            // Batches in memory have nothing to parse.
            false if has_unfiled_text && matches!(input, Table::Files(_)) => {
                return Err(Error::usage("--on-malformed reject needs --rejects FILE"));
            }
            true if !has_unfiled_misses && !has_unfiled_text => {
                return Err(Error::usage(
                    "to return rejects, a lookup needs on_miss = reject and no rejects file",
                ));
            }
            _ => {}
        }
        if matches!(input, Table::Database(_)) {
            return Err(Error::usage("the input cannot be a URL; the reference comes first"));
        }
        let (engines, _) = chain.refresh(|engine| engine.setup.starts_afresh())?;
        let (mut expected, mut seen, mut added) =
            (Vec::new(), HashSet::new(), NameIndex::default());
        for engine in &*engines {
            engine.with_alternatives().try_for_each(Engine::check_age)?;
            let may_be_added = |name: &str| {
                !added.is_missing(name)
                    || outer_column(&added, name).is_ok()
                    || without_suffix(name).is_some_and(|stem| added.has_exactly(stem))
            };
            let inputs = engine.input_names().into_iter().filter(|name| !may_be_added(name));
            expected.extend(inputs.filter(|name| seen.insert(name.clone())));
            engine.added_fields().for_each(|field| added.push(field.name()));
        }
        let waits = engines.iter().filter_map(|engine| engine.setup.options.batch_wait);
        let batch_wait = waits.map(|period| period.0).min().unwrap_or(DEFAULT_BATCH_WAIT);
        let mut opening = Opening::new(&options.read, &options.resources, &expected);
        opening.files.batch_wait = Some(batch_wait);
        opening.files.stop = Some(options.resources.monitor.stopping());
        opening.files.rejects_malformed = options.rejects_malformed();
        opening.files.takes_rejects = true;
        let (reader, _) = input.open(opening)?;
        #[cfg(feature = "files")]
        let reader = match reader.layout() {
            None => reader.taking_rejects(&expected, options.rejects_malformed()),
            Some(_) => reader,
        };
        Ok(Self { chain: chain.clone(), reader, batch_wait, started })
    }

    /// `output` is the layout that rows will be written in, if they will be.
    pub(super) fn plan(self, output: Option<&Layout>, arrival: Arrival) -> Result<Planned> {
        let Self { chain, reader, batch_wait, started } = self;
        let (engines, resources) = (chain.engines(), &chain.options.resources);
        let (places, total_bytes) = (reader.places(), reader.total_bytes());
        let mut windowed = match arrival {
            Arrival::Stream => sweep::lookups_to_sweep(
                &engines,
                &chain.options,
                total_bytes,
                resources.memory_bytes()?,
            ),
            Arrival::Batch { .. } => Vec::new(),
        };
        siblings::check(&engines)?;
        let bound = siblings::bound_lookups(&engines);
        windowed.retain(|at| !bound.contains(at));
        windowed.extend((0..engines.len()).filter(|&at| engines[at].mint.is_some()));
        let shares = match arrival {
            Arrival::Stream => {
                let ideal_bytes = output.map_or(ARROW_CHUNK_BYTES, Layout::chunk_bytes);
                chain.kept.shares((&engines, resources), windowed.len(), ideal_bytes)?
            }
            Arrival::Batch { rows, bytes } => Shares::for_whole_batch(rows, bytes, resources),
        };
        let Shares { workers, chunk_bytes, added_bytes, copy_bytes, window_bytes, oversize_bytes } =
            shares;
        // Parquet's chunks are row groups, which are decoded a little at a time.
        let is_parquet = reader.layout().is_some_and(|it| it.format() == Format::Parquet);
        let usual_bytes = if is_parquet { usize::MAX } else { chunk_bytes.saturating_mul(2) };
        let oversize = Oversize::new(usual_bytes, oversize_bytes);

        let input_layout = reader.layout();
        let by_record = match names_by_record(input_layout.as_ref(), output) {
            true => Some(ByRecord::new(&engines, chain.options.read.spelling()?, places.clone())),
            false => None,
        };
        let known = NameIndex::new(reader.column_names());
        let needed = engines.iter().flat_map(|engine| engine.input_names());
        // An added column has its suffix only beside the input's column of that name.
        let needed = needed.filter_map(|name| {
            let candidates = [name.as_str()].into_iter().chain(without_suffix(&name));
            { candidates }.find(|name| outer_column(&known, name).is_ok()).map(str::to_owned)
        });
        let needed = by_record.as_ref().map_or_else(|| needed.collect(), |it| it.own.clone());
        let mut pass_to: Vec<Layout> = output.cloned().into_iter().collect();
        for path in chain.rejects_files() {
            pass_to.push(Layout::for_output(Some(&path), None, input_layout.as_ref())?);
        }
        let texts: Vec<_> = engines.iter().flat_map(|it| it.text_inputs()).cloned().collect();
        let reader = reader.keeping_fractions(&texts);
        let chunks =
            reader.chunks(ReadPlan { columns: output.map(|_| needed), pass_to, chunk_bytes })?;

        let mut names = Names::new(chunks.names(), chunks.schema().fields().to_vec());
        let bind = |(at, engine): (usize, &Arc<_>)| {
            if let Some(by_record) = &by_record {
                names = by_record.names(at, &chunks.names(), chunks.schema().fields());
            }
            Binding::new(engine, &mut names, places.clone(), added_bytes)
                .map(|binding| binding.copying_within(copy_bytes))
                .map_err(in_lookup(at, engines.len()))
        };
        let bindings = engines.iter().enumerate().map(bind).collect::<Result<Vec<_>>>()?;
        let added = match &by_record {
            Some(by_record) => by_record.added(),
            None => bindings.iter().flat_map(|binding| binding.added.clone()).collect(),
        };
        let pipeline = Arc::new(Pipeline {
            tallies: Mutex::new(engines.iter().map(Tally::new).collect()),
            finish_bytes: if output.is_some() { chunk_bytes } else { 0 },
            siblings_bytes: chunk_bytes.saturating_add(added_bytes),
            repeated_rejects: 0.into(),
            rows_in: 0.into(),
            rows_out: 0.into(),
            rows_malformed: 0.into(),
            was_stopped: false.into(),
            by_record,
            chain,
            bindings,
            workers,
        });
        Ok(Planned {
            pipeline,
            chunks,
            added,
            input_layout,
            started,
            total_bytes,
            windowed,
            window_bytes,
            oversize,
            batch_wait,
        })
    }
}
