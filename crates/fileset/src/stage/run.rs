//! One pass over one input: plans the pipeline, takes its results in order, and ends it.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_schema::{FieldRef, Schema, SchemaRef};
use fileset_common::parallel::{Emit, Ordered, lock};
use fileset_common::{Error, ErrorKind, Opening, Phase, Result, Table};
use fileset_lookup::{Binding, Engine, Names};
use fileset_tables::{Batch, Chunks, Format, Layout, Notes, ReadPlan, Reader, outer_column};
use fileset_values::NameIndex;

use super::budget::Shares;
use super::chain::{Chain, in_lookup};
use super::json::names_by_record;
use super::minting;
use super::oversize::Oversize;
use super::pipeline::{Item, Pipeline};
use super::stats::{Stats, Tally};
use super::window;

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
struct Opened {
    chain: Chain,
    reader: Reader,
    batch_wait: Duration,
}

/// A pipeline that is ready to start.
struct Planned {
    pipeline: Arc<Pipeline>,
    chunks: Chunks,
    added: Vec<FieldRef>,
    total_bytes: Option<u64>,
    /// The lookups that take their input in windows: to mint, or else to sweep their filesets.
    windowed: Vec<usize>,
    window_bytes: usize,
    oversize: Oversize,
    batch_wait: Duration,
}

pub(super) struct Run<T> {
    /// Of the decoded and the added columns.
    pub(super) schema: SchemaRef,
    pipeline: Arc<Pipeline>,
    items: Option<Ordered<Item<T>>>,
    notes: Notes,
    #[cfg(feature = "files")]
    pub(super) side_files: super::side_files::SideFiles,
    /// The main output, if the run writes it.
    #[cfg(feature = "files")]
    output: Option<fileset_tables::Writer>,
}

impl Opened {
    fn new(chain: &Chain, input: Table, holds_rejects: bool) -> Result<Self> {
        let is_unfiled =
            |it: &Arc<Engine>| it.setup.rejects() && it.setup.options.rejects.is_none();
        match (chain.engines().iter().any(is_unfiled), holds_rejects) {
            (true, false) => return Err(Error::usage("--on-miss reject needs --rejects FILE")),
            (false, true) => {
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
                    || Names::without_suffix(name).is_some_and(|stem| added.has_exactly(stem))
            };
            let inputs = engine.input_names().into_iter().filter(|name| !may_be_added(name));
            expected.extend(inputs.filter(|name| seen.insert(name.clone())));
            engine.output_names().for_each(|name| added.push(name));
        }
        let waits = engines.iter().filter_map(|engine| engine.setup.options.batch_wait);
        let batch_wait = waits.map(|period| period.0).min().unwrap_or(DEFAULT_BATCH_WAIT);
        let mut opening = Opening::new(&chain.options.read, &chain.options.resources, &expected);
        opening.files.batch_wait = Some(batch_wait);
        let (reader, _) = input.open(opening)?;
        Ok(Self { chain: chain.clone(), reader, batch_wait })
    }

    /// `output` is the layout that rows will be written in, if they will be.
    fn plan(self, output: Option<&Layout>, arrival: Arrival) -> Result<Planned> {
        let Self { chain, reader, batch_wait } = self;
        let (engines, resources) = (chain.engines(), &chain.options.resources);
        let (places, total_bytes) = (reader.places(), reader.total_bytes());
        let mut windowed = match arrival {
            Arrival::Stream => window::lookups_to_sweep(
                &engines,
                &chain.options,
                total_bytes,
                resources.memory_bytes()?,
            ),
            Arrival::Batch { .. } => Vec::new(),
        };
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

        let known = NameIndex::new(reader.column_names());
        let needed = engines.iter().flat_map(|engine| engine.input_names());
        // An added column has its suffix only beside the input's column of that name.
        let needed = needed.filter_map(|name| {
            let candidates = [name.as_str()].into_iter().chain(Names::without_suffix(&name));
            { candidates }.find(|name| outer_column(&known, name).is_ok()).map(str::to_owned)
        });
        let needed = needed.collect();
        let by_record = names_by_record(reader.layout().as_ref(), output);
        let mut pass_to: Vec<Layout> = output.cloned().into_iter().collect();
        for path in engines.iter().filter_map(|engine| engine.setup.options.rejects.as_deref()) {
            pass_to.push(Layout::for_output(Some(path), None, reader.layout().as_ref())?);
        }
        let chunks =
            reader.chunks(ReadPlan { columns: output.map(|_| needed), pass_to, chunk_bytes })?;

        let mut names = Names::new(chunks.names(), chunks.schema().fields().to_vec());
        let bind = |(at, engine): (usize, &Arc<_>)| {
            Binding::new(engine, &mut names, places.clone(), added_bytes)
                .map(|binding| binding.copying_within(copy_bytes))
                .map_err(in_lookup(at, engines.len()))
        };
        let bindings = engines.iter().enumerate().map(bind).collect::<Result<Vec<_>>>()?;
        let mut added: Vec<_> = bindings.iter().flat_map(|binding| binding.added.clone()).collect();
        if by_record {
            let mut names = Names::new(Vec::new(), Vec::new());
            for (field, name) in
                added.iter_mut().zip(engines.iter().flat_map(|it| it.output_names()))
            {
                *field = names.add(&field.as_ref().clone().with_name(name));
            }
        }
        let pipeline = Arc::new(Pipeline {
            tallies: Mutex::new(engines.iter().map(Tally::new).collect()),
            finish_bytes: if output.is_some() { chunk_bytes } else { 0 },
            rows_in: AtomicU64::new(0),
            rows_out: AtomicU64::new(0),
            chain,
            bindings,
            workers,
        });
        Ok(Planned {
            pipeline,
            chunks,
            added,
            total_bytes,
            windowed,
            window_bytes,
            oversize,
            batch_wait,
        })
    }
}

impl<T: Send + 'static> Run<T> {
    fn start(
        planned: Planned,
        input_layout: Option<Layout>,
        finish: impl Fn(Vec<Batch>, Emit<'_, T>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let Planned {
            pipeline,
            chunks,
            added,
            total_bytes,
            windowed,
            window_bytes,
            oversize,
            batch_wait,
        } = planned;
        #[cfg(feature = "files")]
        let side_files =
            super::side_files::SideFiles::create(&pipeline.chain, &chunks, input_layout.as_ref())?;
        #[cfg(not(feature = "files"))]
        refuse_side_files(&pipeline.chain, input_layout)?;
        let (input, notes) = (chunks.schema(), chunks.notes());
        let fields: Vec<_> = input.fields().iter().cloned().chain(added).collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, input.metadata().clone()));

        pipeline.chain.options.resources.monitor.begin(Phase::Probing, total_bytes);
        let (mut tasks, mut first) = (pipeline.tasks(chunks, total_bytes, oversize), 0);
        let patience = total_bytes.map_or(batch_wait, |_| Duration::MAX);
        for lookup in windowed {
            let before = std::mem::replace(&mut first, lookup)..lookup;
            if pipeline.chain.engines()[lookup].mint.is_some() {
                tasks = minting::tasks(pipeline.clone(), tasks, before, window_bytes, patience);
                continue;
            }
            let pass_on =
                |batches: Vec<Batch>, emit: Emit<'_, Batch>| batches.into_iter().try_for_each(emit);
            let upstream = pipeline.spawn(tasks, before, pass_on);
            tasks = window::tasks(pipeline.clone(), lookup, upstream, window_bytes, patience);
        }
        let items = Some(pipeline.spawn(tasks, first..pipeline.bindings.len(), finish));
        Ok(Self {
            schema,
            pipeline,
            items,
            notes,
            #[cfg(feature = "files")]
            side_files,
            #[cfg(feature = "files")]
            output: None,
        })
    }

    fn counts(&self) -> Stats {
        let count = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
        let (rows_in, rows_out) = (count(&self.pipeline.rows_in), count(&self.pipeline.rows_out));
        let mut stats = Stats { rows_in, rows_out, ..Stats::default() };
        lock(&self.pipeline.tallies).iter().for_each(|tally| tally.report(&mut stats));
        stats
    }

    pub(super) fn stats(&self) -> Stats {
        let mut stats = Stats { notes: self.notes.lines(), ..self.counts() };
        let tallies = lock(&self.pipeline.tallies);
        stats.notes.extend(
            tallies.iter().zip(&stats.lookups).flat_map(|(tally, lookup)| tally.notes(lookup)),
        );
        stats
    }

    fn next_rows(&mut self) -> Result<Option<T>> {
        while let Some(items) = &mut self.items {
            match items.next().transpose()? {
                Some(Item::Rows(rows)) => return Ok(Some(rows)),
                #[cfg(feature = "files")]
                Some(Item::Input(batch)) => self.side_files.begin_input(batch)?,
                #[cfg(feature = "files")]
                Some(Item::Rejects(lookup, rejects)) => {
                    self.side_files.add_rejects(lookup, rejects)?
                }
                Some(_) => {}
                None => self.end()?,
            }
        }
        Ok(None)
    }

    /// Applies the guards, and only then lets the files appear.
    fn end(&mut self) -> Result<()> {
        self.items = None;
        let counts = self.counts();
        lock(&self.pipeline.tallies)
            .iter()
            .zip(&counts.lookups)
            .try_for_each(|(tally, it)| tally.check_miss_rate(it))?;
        #[cfg(feature = "files")]
        {
            let stats =
                self.pipeline.chain.options.stats.as_deref().map(|path| (path, self.stats()));
            self.side_files.finish(self.output.take(), stats)?;
        }
        Ok(())
    }
}

/// A reader that leaves early wants no more rows, which is no failure unless other outputs are lost.
fn failure(chain: &Chain, error: Error) -> Error {
    if error.kind() != ErrorKind::ClosedPipe || !chain.has_side_files() {
        return error;
    }
    Error::new(ErrorKind::Io, format!("{error}; the run did not finish, so it wrote no file"))
}

#[cfg(not(feature = "files"))]
fn refuse_side_files(chain: &Chain, _: Option<Layout>) -> Result<()> {
    if chain.has_side_files() { Err(fileset_common::needs_files()) } else { Ok(()) }
}

impl Run<RecordBatch> {
    pub(super) fn to_arrow(
        chain: &Chain,
        input: Table,
        arrival: Arrival,
        holds_rejects: bool,
    ) -> Result<Self> {
        let opened = Opened::new(chain, input, holds_rejects)?;
        #[cfg(feature = "files")]
        super::side_files::check_distinct(chain, opened.reader.files(), None)?;
        let input_layout = opened.reader.layout();
        Self::start(opened.plan(None, arrival)?, input_layout, |batches, emit| {
            batches.iter().try_for_each(|batch| emit(batch.columns().clone()))
        })
    }
}

#[cfg(feature = "files")]
impl Run<fileset_tables::Piece> {
    pub(super) fn to_file(chain: &Chain, input: Table, output: &crate::Output) -> Result<Stats> {
        Self::write(chain, input, output).map_err(|error| failure(chain, error))
    }

    fn write(chain: &Chain, input: Table, output: &crate::Output) -> Result<Stats> {
        let opened = Opened::new(chain, input, false)?;
        super::side_files::check_distinct(chain, opened.reader.files(), Some(output))?;
        let input_layout = opened.reader.layout();
        let resources = &chain.options.resources;
        let layout = output
            .layout(input_layout.as_ref())?
            .within(resources.memory_bytes()?, resources.thread_count());
        let planned = opened.plan(Some(&layout), Arrival::Stream)?;
        let (path, shape) = (output.path.as_deref(), planned.chunks.shape());
        let writer = fileset_tables::Writer::create(path, &layout, &shape, &planned.added)?;
        let encoder = writer.encoder();
        let mut run = Self::start(planned, input_layout, move |batches, emit| {
            emit(encoder.encode(&batches)?)
        })?;
        run.output = Some(writer);
        while let Some(piece) = run.next_rows()? {
            run.output.as_mut().map_or(Ok(()), |writer| writer.write(piece))?;
        }
        Ok(run.stats())
    }
}

impl<T: Send + 'static> Iterator for Run<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        let next = self.next_rows().inspect_err(|_| self.items = None);
        next.map_err(|error| failure(&self.pipeline.chain, error)).transpose()
    }
}
