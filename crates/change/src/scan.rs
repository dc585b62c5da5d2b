//! Reading every row.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use fileset_common::parallel::{Ordered, ordered};
use fileset_common::{Error, Phase, Resources, Result};
use fileset_format::{Damage, Gather, Row, Run, Shape, hash_range};
use fileset_lookup::View;
use fileset_probe::{History, each_key_where};
use fileset_store::OpenLayer;
use fileset_values::batch_of;

/// While it lives, faults in these layers read ahead.
pub struct Scanning(Vec<Arc<OpenLayer>>);

impl Scanning {
    /// Advises the system that the layers will be read through.
    pub fn new(layers: &[Arc<OpenLayer>]) -> Self {
        layers.iter().flat_map(|layer| &layer.bytes).for_each(|bytes| bytes.will_scan());
        Self(layers.to_vec())
    }
}

impl Drop for Scanning {
    fn drop(&mut self) {
        self.0.iter().flat_map(|layer| &layer.bytes).for_each(|bytes| bytes.end_scan());
    }
}

/// Why a scan has ended early.
pub enum Stop {
    /// Damage, in a file yet to be named.
    Damaged(Damage),
    /// Anything else.
    Failed(Error),
}

impl Stop {
    /// The error, given what was scanned.
    pub fn within(self, fileset: &View) -> Error {
        match self {
            Self::Damaged(damage) => fileset.damaged(damage),
            Self::Failed(error) => error,
        }
    }
}

impl From<Damage> for Stop {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl From<fileset_build::Error> for Stop {
    fn from(error: fileset_build::Error) -> Self {
        match error {
            fileset_build::Error::Damage(damage) => Self::Damaged(damage),
            other => Self::Failed(other.into()),
        }
    }
}

/// A share of all hashes. It is read in steps that are the same whatever its size, so that the
/// order of keys does not depend on threads or memory.
pub struct Piece {
    steps: Range<usize>,
    step_bits: u32,
    /// Its share of the bytes.
    pub bytes: u64,
}

impl Piece {
    /// In order, each with about `piece_bytes` of `bytes`.
    pub fn all(bytes: u64, piece_bytes: usize) -> impl Iterator<Item = Self> + Send {
        const STEP_BYTES: usize = 256 << 10;
        let bits_for = |size: usize| (bytes / size as u64).next_power_of_two().ilog2().min(32);
        let (bits, step_bits) = (bits_for(piece_bytes.max(STEP_BYTES)), bits_for(STEP_BYTES));
        let steps = 1 << (step_bits - bits);
        (0..1 << bits).map(move |at| Self {
            steps: at * steps..(at + 1) * steps,
            step_bits,
            bytes: bytes >> bits,
        })
    }

    /// Gives `each` the newest run of every key, and that run's first slot, which may be a tombstone.
    #[inline]
    pub fn each_key<'a>(
        &self,
        layers: &'a [Arc<OpenLayer>],
        each: impl FnMut(Run<'a>, Row<'a>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        self.each_key_where(layers, |_| true, each)
    }

    /// As [`Self::each_key`], but reads no slot of a run that is not wanted.
    #[inline]
    pub fn each_key_where<'a>(
        &self,
        layers: &'a [Arc<OpenLayer>],
        is_wanted: impl Fn(&Run<'a>) -> bool,
        mut each: impl FnMut(Run<'a>, Row<'a>) -> Result<(), Stop>,
    ) -> Result<(), Stop> {
        let mut hashes = self.steps.clone().map(|step| hash_range(step, self.step_bits));
        hashes.try_for_each(|hashes| each_key_where(layers, &hashes, &is_wanted, &mut each))
    }
}

/// Rows on their way into batches of bounded size.
pub struct Collector<'a> {
    fileset: &'a View,
    schema: SchemaRef,
    gather: Gather<'a>,
    block: Vec<Row<'a>>,
    rows: usize,
    /// About the size of the batch so far.
    bytes: usize,
    narrow_bytes: Option<usize>,
    limit_bytes: usize,
}

impl<'a> Collector<'a> {
    /// Collects these columns, in batches of about `limit_bytes`.
    pub fn new(fileset: &'a View, columns: &'a [usize], limit_bytes: usize) -> Result<Self> {
        let schema = Arc::new(fileset.schema().project(columns)?);
        let gather = Gather::new(fileset.codec(), columns, 0);
        let (block, narrow_bytes) = (Vec::new(), fileset.narrow_row_bytes(&gather, limit_bytes));
        Ok(Self { fileset, schema, gather, block, rows: 0, bytes: 0, narrow_bytes, limit_bytes })
    }

    /// Adds a row, and returns a batch if that fills one.
    #[inline]
    pub fn push(&mut self, row: Row<'a>) -> Result<Option<RecordBatch>> {
        self.block.push(row);
        self.bytes += self.narrow_bytes.unwrap_or_else(|| self.gather.row_bytes(&row));
        if self.block.len() == Gather::BLOCK_ROWS {
            self.gather_block()?;
        }
        if self.bytes >= self.limit_bytes { self.finish() } else { Ok(None) }
    }

    fn gather_block(&mut self) -> Result<()> {
        self.gather.append(&self.block).map_err(|error| self.fileset.ungathered(error))?;
        self.rows += self.block.len();
        self.block.clear();
        self.bytes = self.rows + self.gather.memory_bytes();
        Ok(())
    }

    /// The rows that are left, if any.
    pub fn finish(&mut self) -> Result<Option<RecordBatch>> {
        self.gather_block()?;
        self.bytes = 0;
        let rows = std::mem::take(&mut self.rows);
        let arrays = self.gather.finish().map_err(|error| self.fileset.ungathered(error))?;
        let batch = batch_of(self.schema.clone(), arrays, rows)?;
        Ok((rows > 0).then_some(batch))
    }
}

/// Some columns of every row, in batches. `finish` runs on the worker threads.
pub fn scan_columns<T: Send + 'static>(
    fileset: &View,
    columns: Vec<usize>,
    resources: &Resources,
    batch_bytes: usize,
    finish: impl Fn(RecordBatch) -> Result<T> + Send + Sync + 'static,
) -> Result<Ordered<T>> {
    let resources = resources.for_rows_of(fileset.widest_row_bytes(&columns))?;
    // The other half is for whatever writes the rows.
    let (threads, batch_bytes) = resources.pipeline(2, 0, batch_bytes)?;
    let (fileset, monitor, bytes) =
        (fileset.clone(), resources.monitor.clone(), fileset.snapshot().file_bytes());
    let scanning = Scanning::new(fileset.layers());
    monitor.begin(Phase::Reading, Some(bytes));
    Ok(ordered(Piece::all(bytes, batch_bytes).map(Ok), threads, move |piece, emit| {
        let mut collector = Collector::new(&fileset, &columns, 2 * batch_bytes)?;
        let mut pass =
            |batch: Option<RecordBatch>| batch.map_or(Ok(()), |batch| emit(finish(batch)?));
        let mut take = |row| Ok::<_, Stop>(pass(collector.push(row)?)?);
        let scanned = piece.each_key(&scanning.0, |run, first| match fileset.shape() {
            Shape::Ordered => History::new(&scanning.0, first.key()?)?
                .each_in_source_order(4 * batch_bytes, &mut take),
            _ if first.is_tombstone() => Ok(()),
            Shape::Single => take(first),
            Shape::Group => run.rows().try_for_each(|row| take(row?)),
        });
        scanned.map_err(|stop| stop.within(&fileset))?;
        pass(collector.finish()?)?;
        monitor.advance(piece.bytes)
    }))
}
