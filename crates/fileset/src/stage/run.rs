//! One pass over one input: starts the pipeline, takes its results in order, and ends it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use fileset_common::parallel::{Emit, Ordered, lock};
use fileset_common::{Error, ErrorKind, Phase, Result, Table};
use fileset_tables::{Batch, Notes};

use super::chain::Chain;
use super::pipeline::{Item, Pipeline};
use super::plan::{Arrival, Opened, Planned};
#[cfg(feature = "files")]
use super::side_files::{SideFiles, check_distinct};
use super::stats::Stats;
use super::{minting, sweep};

/// How long a live input may seem wrong before that is told.
const WARNING_DELAY: Duration = Duration::from_secs(2);

pub(super) struct Run<T> {
    /// Of the decoded and the added columns.
    pub(super) schema: SchemaRef,
    pipeline: Arc<Pipeline>,
    items: Option<Ordered<Item<T>>>,
    notes: Notes,
    /// Whether the input is a pipe, which has no end but the one that it is given.
    is_piped: bool,
    has_warned: bool,
    started: Instant,
    /// Set once the run has ended.
    duration: Option<Duration>,
    #[cfg(feature = "files")]
    pub(super) side_files: SideFiles,
    /// The main output, if the run writes it.
    #[cfg(feature = "files")]
    output: Option<fileset_tables::Writer>,
    /// Whether rows reach their reader as they go, so that a later failure cannot take them back.
    pub(super) is_stream: bool,
}

impl<T: Send + 'static> Run<T> {
    /// `inputs` are the files that it reads.
    fn start(
        planned: Planned,
        #[cfg_attr(not(feature = "files"), expect(unused, reason = "only files replace files"))]
        inputs: &[std::path::PathBuf],
        finish: impl Fn(Vec<Batch>, Emit<'_, T>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Self> {
        let Planned { pipeline, chunks, added, input_layout, total_bytes, .. } = planned;
        #[cfg(feature = "files")]
        let side_files =
            SideFiles::create(&pipeline.chain, &chunks, input_layout.as_ref(), inputs)?;
        #[cfg(not(feature = "files"))]
        if pipeline.chain.has_side_files() {
            return Err(fileset_common::needs_files());
        }
        let (input, notes) = (chunks.schema(), chunks.notes());
        let fields: Vec<_> = input.fields().iter().cloned().chain(added).collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, input.metadata().clone()));

        pipeline.chain.options.resources.monitor.begin(Phase::Probing, total_bytes);
        let is_piped = total_bytes.is_none() && input_layout.is_some();
        let (mut tasks, mut first) =
            (pipeline.tasks(chunks, (total_bytes, is_piped), planned.oversize), 0);
        let patience = total_bytes.map_or(planned.batch_wait, |_| Duration::MAX);
        for lookup in planned.windowed {
            let before = std::mem::replace(&mut first, lookup)..lookup;
            let mints = pipeline.chain.engines()[lookup].mint.is_some();
            let windows = if mints { minting::tasks } else { sweep::tasks };
            tasks = windows(pipeline.clone(), tasks, before, planned.window_bytes, patience);
        }
        let items = Some(pipeline.spawn(tasks, first..pipeline.bindings.len(), finish));
        Ok(Self {
            schema,
            pipeline,
            items,
            notes,
            is_piped,
            has_warned: false,
            started: planned.started,
            duration: None,
            #[cfg(feature = "files")]
            side_files,
            #[cfg(feature = "files")]
            output: None,
            is_stream: false,
        })
    }

    fn counts(&self) -> Stats {
        let count = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
        let rows_malformed = count(&self.pipeline.rows_malformed);
        let mut stats = Stats {
            rows_in: count(&self.pipeline.rows_in) + rows_malformed,
            rows_out: count(&self.pipeline.rows_out),
            rows_rejected: rows_malformed,
            rows_malformed,
            duration: self.duration.unwrap_or_else(|| self.started.elapsed()),
            ..Stats::default()
        };
        lock(&self.pipeline.tallies).iter().for_each(|tally| tally.report(&mut stats));
        stats.rows_rejected =
            stats.rows_rejected.saturating_sub(count(&self.pipeline.repeated_rejects));
        stats
    }

    pub(super) fn stats(&self) -> Stats {
        let mut stats = Stats { notes: self.notes.lines(), ..self.counts() };
        let tallies = lock(&self.pipeline.tallies);
        stats.notes.extend(
            tallies.iter().zip(&stats.lookups).flat_map(|(tally, lookup)| tally.notes(lookup)),
        );
        stats.notes.extend(self.notes.suspicion(Duration::ZERO));
        stats.notes.extend(self.pipeline.chain.outages());
        stats.notes.extend(self.was_stopped().then(|| STOPPED.to_owned()));
        stats
    }

    fn was_stopped(&self) -> bool {
        self.pipeline.was_stopped.load(Ordering::Relaxed)
    }

    fn next_rows(&mut self) -> Result<Option<T>> {
        while let Some(items) = &mut self.items {
            let is_watching = self.is_piped && !self.has_warned;
            let next =
                items.next_within(if is_watching { WARNING_DELAY / 4 } else { Duration::MAX });
            if is_watching && let Some(warning) = self.notes.suspicion(WARNING_DELAY) {
                self.pipeline.chain.options.resources.monitor.warn(&warning);
                self.has_warned = true;
            }
            let Ok(next) = next else { continue };
            match next.transpose()? {
                Some(Item::Rows(rows)) => return Ok(Some(rows)),
                #[cfg(feature = "files")]
                Some(Item::Input(input)) => {
                    self.side_files.rejects.turn_to(input, self.is_stream)?
                }
                #[cfg(feature = "files")]
                Some(Item::Rejects(lookup, rejects)) => {
                    self.side_files.rejects.add(lookup, rejects)
                }
                Some(_) => {}
                None => self.end()?,
            }
        }
        Ok(None)
    }

    /// Applies the guards, and only then lets the files appear.
    fn end(&mut self) -> Result<()> {
        (self.items, self.duration) = (None, Some(self.started.elapsed()));
        if self.was_stopped() && !self.is_stream {
            return Err(Error::cancelled());
        }
        let counts = self.counts();
        let verdict = lock(&self.pipeline.tallies)
            .iter()
            .zip(&counts.lookups)
            .try_for_each(|(tally, it)| tally.check_miss_rate(it));
        #[cfg(feature = "files")]
        {
            let stats = self.pipeline.chain.options.stats.as_deref().map(|path| {
                let mut stats = self.stats();
                stats.notes.extend(verdict.as_ref().err().map(Error::to_string));
                (path, stats)
            });
            // Without its ending, the output of files that were read in part cannot pass for whole.
            let is_whole = verdict.is_ok() && (self.is_piped || !self.was_stopped());
            self.side_files.finish(self.output.take(), stats, is_whole)?;
        }
        verdict
    }

    fn fail(&mut self, error: Error) -> Error {
        self.abandon();
        failure(&self.pipeline.chain, error)
    }
}

impl<T> Run<T> {
    /// Stops the work, and keeps the rejects of the rows that have left.
    fn abandon(&mut self) {
        #[cfg(feature = "files")]
        let rejects = &mut self.side_files.rejects;
        // Those of the last batch may still be on their way.
        #[cfg(feature = "files")]
        while rejects.are_awaited()
            && let Some(items) = &mut self.items
        {
            match items.next_within(Duration::from_secs(1)) {
                Ok(Some(Ok(Item::Rejects(lookup, more)))) => rejects.add(lookup, more),
                Ok(Some(Ok(Item::Rows(_) | Item::End(_)))) => {}
                _ => break,
            }
        }
        self.items = None;
        // The failure that led here is the one to report.
        #[cfg(feature = "files")]
        drop(rejects.finish_streamed());
    }
}

impl<T> Drop for Run<T> {
    fn drop(&mut self) {
        self.abandon();
    }
}

const STOPPED: &str = "stopped on request, before the input ended";

/// A reader that leaves early wants no more rows, which is no failure unless other outputs are lost.
fn failure(chain: &Chain, error: Error) -> Error {
    if error.kind() != ErrorKind::ClosedPipe || !chain.has_side_files() {
        return error;
    }
    Error::new(ErrorKind::Io, format!("{error}; the run did not finish"))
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
        check_distinct(chain, &opened.reader, None)?;
        let inputs = opened.reader.files().to_vec();
        let mut run = Self::start(opened.plan(None, arrival)?, &inputs, |batches, emit| {
            batches.iter().try_for_each(|batch| emit(batch.columns().clone()))
        })?;
        run.is_stream = matches!(arrival, Arrival::Stream) && !holds_rejects;
        Ok(run)
    }
}

#[cfg(feature = "files")]
impl Run<fileset_tables::Piece> {
    pub(super) fn to_file(chain: &Chain, input: Table, output: &crate::Output) -> Result<Stats> {
        let (started, is_stream) = (Instant::now(), super::Stage::streams_to(output));
        let mut run = match Self::open(chain, input, output) {
            Ok(run) => run,
            Err(error) if !super::pipeline::is_stop(&error) => return Err(failure(chain, error)),
            Err(_) if !is_stream => return Err(Error::cancelled()),
            Err(_) => return stopped_before_any_row(chain, started),
        };
        run.is_stream = is_stream;
        run.write().map_err(|error| run.fail(error))
    }

    fn open(chain: &Chain, input: Table, output: &crate::Output) -> Result<Self> {
        let opened = Opened::new(chain, input, false)?;
        check_distinct(chain, &opened.reader, Some(output))?;
        let (resources, inputs) = (&chain.options.resources, opened.reader.files().to_vec());
        let layout = output
            .layout(opened.reader.layout().as_ref())?
            .within(resources.memory_bytes()?, resources.thread_count());
        let planned = opened.plan(Some(&layout), Arrival::Stream)?;
        let (path, shape) = (output.path.as_deref(), planned.chunks.shape());
        let writer = fileset_tables::Writer::create(path, &layout, &shape, &planned.added)?;
        let encoder = writer.encoder();
        let mut run =
            Self::start(planned, &inputs, move |batches, emit| emit(encoder.encode(&batches)?))?;
        run.output = Some(writer);
        Ok(run)
    }

    fn write(&mut self) -> Result<Stats> {
        while let Some(piece) = self.next_rows()? {
            self.output.as_mut().map_or(Ok(()), |writer| writer.write(piece))?;
        }
        Ok(self.stats())
    }
}

/// With no columns known, only the stats can be written.
#[cfg(feature = "files")]
fn stopped_before_any_row(chain: &Chain, started: Instant) -> Result<Stats> {
    let notes = vec![STOPPED.to_owned()];
    let mut stats = Stats { duration: started.elapsed(), notes, ..Stats::default() };
    chain.engines().iter().for_each(|engine| super::stats::Tally::new(engine).report(&mut stats));
    let file = chain.options.stats.as_deref().map(|path| (path, stats.clone()));
    super::side_files::finish_together(Vec::new(), file).map(|()| stats)
}

impl<T: Send + 'static> Iterator for Run<T> {
    type Item = Result<T>;

    fn next(&mut self) -> Option<Result<T>> {
        self.next_rows().map_err(|error| self.fail(error)).transpose()
    }
}
