//! A source's batches: the first few as a sample, and then all of them on several threads.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
use fileset_tables::{Batch, Chunk, Chunks, Notes, Places, ReadPlan, Reader, outer_column};

use fileset_common::parallel::{Ordered, ordered};
use fileset_common::{Monitor, Phase, Result};
use fileset_lookup::derived::{Lets, Projection};
use fileset_lookup::rows::{Defined, Fault, KeyPlan};
use fileset_values::{NameIndex, Spelling, TypeSpec};

/// The same for any number of threads, as the sample, and so the fileset's bytes, must be.
const CHUNK_BYTES: usize = 1 << 20;
const SAMPLE_ROWS: usize = 16_384;
const SAMPLE_BYTES: usize = 2 << 20;

type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

type Rereader = Arc<dyn Fn() -> Result<Reader, fileset_tables::Error> + Send + Sync>;

/// The columns to make of a source's.
struct Wanted {
    names: Vec<String>,
    keeps_all: bool,
    lets: Lets,
    spelling: Spelling,
}

impl Wanted {
    fn projection(&self, source: &Schema) -> Result<Arc<Projection>> {
        Projection::new(source, (&self.names, self.keeps_all), &self.lets, &self.spelling)
            .map(Arc::new)
    }
}

/// The rows of a chunk, which are decoded only when they are asked for.
fn batches(chunk: Chunk, projection: &Arc<Projection>, places: &Places) -> Batches {
    let (projection, places) = (projection.clone(), places.clone());
    Box::new(chunk.decode().map(move |batch| {
        let batch = batch?;
        let place = |row| places.describe(batch.position(row));
        let columns = projection.apply(batch.columns()).map_err(|fault| fault.at(place))?;
        Ok(batch.with_columns(columns))
    }))
}

/// A table that is being read.
pub struct SourceRows {
    /// Chunks that sampling has begun, each with its size in the source.
    begun: Vec<(Batches, u64)>,
    chunks: Chunks,
    /// Opens the source anew, unless it can be read only once.
    again: Option<Rereader>,
    total_bytes: Option<u64>,
    wanted: Wanted,
    projection: Arc<Projection>,
    /// What describes the position of a row.
    pub places: Places,
}

impl SourceRows {
    /// Reads `columns`, or all of them.
    pub fn new(reader: Reader, columns: Option<Vec<String>>) -> Result<Self> {
        Self::computing(reader, columns, &Lets::default(), &Spelling::default())
    }

    /// As [`Self::new`], where `lets` count among the columns.
    pub fn computing(
        reader: Reader,
        columns: Option<Vec<String>>,
        lets: &Lets,
        spelling: &Spelling,
    ) -> Result<Self> {
        let wanted = Wanted {
            keeps_all: columns.is_none(),
            names: columns.clone().unwrap_or_else(|| lets.names().cloned().collect()),
            lets: lets.clone(),
            spelling: spelling.clone(),
        };
        let columns = columns.map(|columns| lets.inputs(&columns));
        let (places, total_bytes, again) =
            (reader.places(), reader.total_bytes(), reader.rereader());
        let chunks =
            reader.chunks(ReadPlan { columns, pass_to: vec![], chunk_bytes: CHUNK_BYTES })?;
        let projection = wanted.projection(&chunks.schema())?;
        Ok(Self { begun: Vec::new(), chunks, again, total_bytes, wanted, projection, places })
    }

    /// The columns that are read.
    pub fn schema(&self) -> SchemaRef {
        self.projection.schema.clone()
    }

    /// How its text spells values.
    pub fn spelling(&self) -> &Spelling {
        &self.wanted.spelling
    }

    /// What the reader skips.
    pub fn notes(&self) -> Notes {
        self.chunks.notes()
    }

    /// The definition that the plan and the first rows give.
    pub fn define(&mut self, plan: &KeyPlan, spelling: &Spelling) -> Result<Defined> {
        // A nested field that the plan names becomes a column.
        let names = NameIndex::of(&self.schema());
        let is_nested =
            |name: &String| outer_column(&names, name).is_ok_and(|(_, rest)| rest.is_some());
        self.wanted.names.extend(plan.named_columns().into_iter().filter(is_nested));
        self.projection = self.wanted.projection(&self.chunks.schema())?;
        let ((sample, positions, is_whole), mut plan) = (self.sample()?, plan.clone());
        if !is_whole {
            self.settle_scales(plan.types_mut(), spelling)?;
        }
        let defined = plan.define(&sample, spelling);
        defined.map_err(|fault| fault.at(|row| self.places.describe(positions[row])))
    }

    /// Gives each bare `decimal` the scale of the whole source, or room to spare if that cannot be
    /// read twice.
    fn settle_scales(&self, specs: &mut [TypeSpec], spelling: &Spelling) -> Result<()> {
        let schema = self.schema();
        let names = NameIndex::of(&schema);
        let is_open = |spec: &&mut TypeSpec| {
            names
                .get(&spec.column)
                .is_some_and(|at| spec.has_open_scale(schema.field(at).data_type()))
        };
        let mut open: Vec<_> = specs.iter_mut().filter(is_open).collect();
        let Some(again) = self.again.as_ref().filter(|_| !open.is_empty()) else {
            open.into_iter().for_each(TypeSpec::leave_room);
            return Ok(());
        };
        let columns = open.iter().map(|spec| spec.column.clone()).collect();
        let rows = Self::computing(again()?, Some(columns), &self.wanted.lets, spelling)?;
        let names = NameIndex::of(&rows.schema());
        for chunk in rows.chunks {
            for batch in batches(chunk?, &rows.projection, &rows.places) {
                let batch = batch?;
                for spec in &mut open {
                    spec.fit(batch.columns().column(names.find(&spec.column)?), spelling);
                }
            }
        }
        Ok(())
    }

    /// The first rows, which are read again with the rest; the position of each; and whether they
    /// are all the rows.
    fn sample(&mut self) -> Result<(RecordBatch, Vec<u64>, bool)> {
        let (mut sampled, mut positions, mut bytes) = (Vec::new(), Vec::new(), 0);
        let wants_more = |rows, bytes| rows < SAMPLE_ROWS && bytes < SAMPLE_BYTES;
        while wants_more(positions.len(), bytes)
            && let Some(chunk) = self.chunks.next().transpose()?
        {
            let (source_bytes, mut rest, mut taken) =
                (chunk.source_bytes(), batches(chunk, &self.projection, &self.places), vec![]);
            while wants_more(positions.len(), bytes)
                && let Some(batch) = rest.next().transpose()?
            {
                let rows = batch.len().min(SAMPLE_ROWS - positions.len());
                positions.extend((0..rows).map(|row| batch.position(row)));
                sampled.push(batch.columns().slice(0, rows));
                bytes += batch.memory_bytes();
                taken.push(Ok(batch));
            }
            self.begun.push((Box::new(taken.into_iter().chain(rest)), source_bytes));
        }
        // Batches whose dictionaries cannot be merged within their key type are sampled by the first.
        let sample = arrow_select::concat::concat_batches(&self.schema(), &sampled)
            .or_else(|error| sampled.first().cloned().ok_or(error))?;
        let is_whole = wants_more(positions.len(), bytes);
        Ok((sample, positions, is_whole))
    }

    /// The result of `work` for each batch, in order.
    pub fn map<T: Send + 'static>(
        self,
        threads: usize,
        monitor: &Monitor,
        work: impl Fn(&Batch) -> Result<T, Fault> + Send + Sync + 'static,
    ) -> Ordered<T> {
        monitor.begin(Phase::Reading, self.total_bytes);
        let (projection, places) = (self.projection, self.places.clone());
        let fresh = self.chunks.map(move |chunk| {
            let chunk = chunk?;
            let source_bytes = chunk.source_bytes();
            Ok((batches(chunk, &projection, &places), source_bytes))
        });
        let (places, monitor) = (Arc::new(self.places), monitor.clone());
        ordered(
            self.begun.into_iter().map(Ok).chain(fresh),
            threads,
            move |(batches, bytes), emit| {
                // Results are held back, so that a chunk of many batches never waits on another.
                let mut results = Vec::new();
                for batch in batches {
                    let batch = batch?;
                    let place = |row| places.describe(batch.position(row));
                    results.push(work(&batch).map_err(|fault| fault.at(place))?);
                    monitor.advance(0)?;
                }
                monitor.advance(bytes)?;
                results.into_iter().try_for_each(emit)
            },
        )
    }
}
