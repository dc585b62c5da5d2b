//! Reading every row.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;
use fileset_common::parallel::{Ordered, ordered};
use fileset_common::{Phase, Resources, Result};
use fileset_format::{Gather, Row, hash_range};
use fileset_lookup::View;
use fileset_probe::Scan;
use fileset_store::OpenLayer;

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

/// Ranges of hashes, in order, each with about `piece_bytes` of `bytes`, and that exact share.
pub fn pieces(
    bytes: u64,
    piece_bytes: usize,
) -> impl Iterator<Item = Result<(RangeInclusive<u64>, u64)>> + Send {
    let bits = (bytes / piece_bytes as u64).next_power_of_two().ilog2().min(32);
    (0..1 << bits).map(move |piece| Ok((hash_range(piece, bits), bytes >> bits)))
}

/// Rows on their way into batches of bounded size.
pub struct Collector<'a> {
    fileset: &'a View,
    schema: SchemaRef,
    gather: Gather<'a>,
    block: Vec<Row<'a>>,
    rows: usize,
    stored_bytes: usize,
    limit_bytes: usize,
}

impl<'a> Collector<'a> {
    /// Collects these columns, in batches of about `limit_bytes`.
    pub fn new(fileset: &'a View, columns: &'a [usize], limit_bytes: usize) -> Result<Self> {
        let schema = Arc::new(fileset.schema().project(columns)?);
        let gather = Gather::new(fileset.codec(), columns, 0);
        Ok(Self { fileset, schema, gather, block: vec![], rows: 0, stored_bytes: 0, limit_bytes })
    }

    /// Adds a row, and returns a batch if that fills one.
    #[inline]
    pub fn push(&mut self, row: Row<'a>) -> Result<Option<RecordBatch>> {
        self.block.push(row);
        self.stored_bytes += row.stored_bytes();
        if self.block.len() == Gather::BLOCK_ROWS {
            self.gather_block()?;
        }
        if self.stored_bytes >= self.limit_bytes { self.finish() } else { Ok(None) }
    }

    fn gather_block(&mut self) -> Result<()> {
        self.gather.append(&self.block).map_err(|error| self.fileset.ungathered(error))?;
        self.rows += self.block.len();
        self.block.clear();
        self.stored_bytes = self.stored_bytes.max(self.gather.memory_bytes());
        Ok(())
    }

    /// The rows that are left, if any.
    pub fn finish(&mut self) -> Result<Option<RecordBatch>> {
        self.gather_block()?;
        self.stored_bytes = 0;
        let rows = std::mem::take(&mut self.rows);
        let arrays = self.gather.finish().map_err(|error| self.fileset.ungathered(error))?;
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays, &options)?;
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
    let (threads, batch_bytes) = resources.pipeline(1, 0, batch_bytes)?;
    let (fileset, monitor, bytes) =
        (fileset.clone(), resources.monitor.clone(), fileset.snapshot().file_bytes());
    let scanning = Scanning::new(fileset.layers());
    monitor.begin(Phase::Reading, Some(bytes));
    Ok(ordered(pieces(bytes, batch_bytes), threads, move |(hashes, share), emit| {
        let (shape, damaged) = (fileset.shape(), |damage| fileset.damaged(damage));
        let mut collector = Collector::new(&fileset, &columns, 2 * batch_bytes)?;
        let mut pass =
            |batch: Option<RecordBatch>| batch.map_or(Ok(()), |batch| emit(finish(batch)?));
        for scanned in Scan::new(&scanning.0, shape, hashes).live() {
            for row in scanned.and_then(|scanned| scanned.rows(shape)).map_err(damaged)? {
                pass(collector.push(row.map_err(damaged)?)?)?;
            }
        }
        pass(collector.finish()?)?;
        monitor.advance(share)
    }))
}
