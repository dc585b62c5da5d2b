//! Parquet output.
//!
//! A large piece is a row group, encoded and compressed by the thread that made it. Pieces are
//! small when many threads share the memory, or the input comes in small files. The writer gathers
//! those into row groups, and encodes them on threads of its own.

mod column;
mod file;
mod pages;
mod snappy;
mod text;

use std::collections::{HashSet, VecDeque};
use std::io;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use arrow_array::ArrayRef;
use arrow_schema::{Field, Fields, Schema};
use fileset_values::printable;
use parquet::errors::ParquetError;

use self::column::{ColumnChunk, ColumnEncoder};
use self::file::ParquetFile;
use super::Failure;
use crate::compact::detach;
use crate::conventions::convert::without_runs;
use crate::guard::guarded;
use crate::layout::Allowance;
use crate::write::Outlet;
use crate::{Batch, Error};

/// The arrays of a batch.
type Arrays = Vec<ArrayRef>;

pub(super) enum RowGroup {
    Encoded(Vec<ColumnChunk>),
    /// Too few rows to stand alone, and the memory that they take.
    Begun(Vec<Arrays>, usize),
}

impl RowGroup {
    pub(super) fn memory_bytes(&self) -> usize {
        match self {
            Self::Encoded(chunks) => chunks.iter().map(ColumnChunk::memory_bytes).sum(),
            Self::Begun(_, bytes) => *bytes,
        }
    }
}

/// Runs a step for one column, whose type or values Parquet may be unable to hold.
fn storing<T>(field: &Field, work: impl FnOnce() -> Result<T, ParquetError>) -> Result<T, Error> {
    guarded(work).map_err(|cause| {
        let (name, data_type) = (printable(field.name()), printable(&field.data_type().to_string()));
        let cause = cause.trim_start_matches("Parquet error: ");
        Error::Unwritable(format!(
            "Parquet cannot hold the column \"{name}\", of type {data_type}: {cause}; write Arrow IPC instead"
        ))
    })
}

#[derive(Clone)]
pub(super) struct ParquetEncoder {
    schema: Schema,
    columns: Arc<[ColumnEncoder]>,
    allowance: Allowance,
}

impl ParquetEncoder {
    pub(super) fn new(schema: &Schema, allowance: Allowance) -> Result<Self, Error> {
        /// What the library takes to describe a column and one chunk of it.
        const COLUMN_BYTES: usize = 6 << 10;
        let count = schema.fields().len();
        if count * COLUMN_BYTES > (allowance.memory_bytes / 2).max(16 << 20) {
            return Err(Error::Unwritable(format!(
                "writing {count} columns as Parquet takes {} MiB, which is more than its share of \
                 the memory; raise --memory",
                (count * COLUMN_BYTES) >> 20
            )));
        }
        let fields: Fields = schema.fields().iter().map(|field| without_runs(field)).collect();
        let mut checked = HashSet::new();
        let columns = fields.iter().map(|field| {
            storing(field, || {
                if checked.insert(field.data_type()) {
                    ColumnEncoder::check_type(field)?;
                }
                ColumnEncoder::new(field)
            })
        });
        let columns = columns.collect::<Result<_, _>>()?;
        let schema = Schema::new_with_metadata(fields, schema.metadata().clone());
        Ok(Self { schema, columns, allowance })
    }

    pub(super) fn writer(&self, file: Outlet) -> Result<ParquetWriter, Failure> {
        let Allowance { memory_bytes, threads } = self.allowance;
        let nodes = self.columns.iter().map(ColumnEncoder::node).collect();
        Ok(ParquetWriter {
            file: ParquetFile::new(file, self.schema.clone(), nodes, memory_bytes / 16)?,
            encoder: self.clone(),
            gathered: Vec::new(),
            gathered_bytes: 0,
            queue: VecDeque::new(),
            // Each is held both plain and encoded, in a quarter of the memory.
            most_queued: (memory_bytes / 8 / self.group_bytes()).min(threads) - 1,
        })
    }

    /// The plain size of a row group that is gathered.
    fn group_bytes(&self) -> usize {
        (self.allowance.memory_bytes / 8).min(16 << 20)
    }

    pub(super) fn encode(&self, batches: &[Batch]) -> Result<RowGroup, Error> {
        let batches = batches.iter().filter(|batch| !batch.is_empty());
        let bytes = batches.clone().map(Batch::memory_bytes).sum();
        let mut batches: Vec<Arrays> = batches.map(|it| it.columns.columns().to_vec()).collect();
        if bytes >= self.group_bytes() / 2 {
            return self.encode_group(&batches).map(RowGroup::Encoded);
        }
        for array in batches.iter_mut().flatten() {
            *array = detach(array)?;
        }
        Ok(RowGroup::Begun(batches, bytes))
    }

    /// Columns go one at a time, so that a wide table needs no more memory than a narrow one.
    fn encode_group(&self, batches: &[Arrays]) -> Result<Vec<ColumnChunk>, Error> {
        let mut chunks = Vec::new();
        for (index, column) in self.columns.iter().enumerate() {
            let arrays = batches.iter().map(|arrays| &arrays[index]);
            chunks.extend(storing(self.schema.field(index), || column.encode(arrays))?);
        }
        Ok(chunks)
    }
}

enum Queued {
    Encoded(Vec<ColumnChunk>),
    Encoding(JoinHandle<Result<Vec<ColumnChunk>, Error>>),
}

pub(super) struct ParquetWriter {
    file: ParquetFile,
    encoder: ParquetEncoder,
    gathered: Vec<Arrays>,
    gathered_bytes: usize,
    queue: VecDeque<Queued>,
    most_queued: usize,
}

impl ParquetWriter {
    pub(super) fn write(&mut self, group: RowGroup) -> Result<(), Failure> {
        match group {
            RowGroup::Encoded(chunks) => {
                self.end_gathering()?;
                self.queue.push_back(Queued::Encoded(chunks));
            }
            RowGroup::Begun(batches, bytes) => {
                self.gathered.extend(batches);
                self.gathered_bytes += bytes;
                if self.gathered_bytes >= self.encoder.group_bytes() {
                    self.end_gathering()?;
                }
            }
        }
        self.write_queued(self.most_queued)
    }

    pub(super) fn finish(mut self) -> Result<(), Failure> {
        self.end_gathering()?;
        self.write_queued(0)?;
        self.file.finish()
    }

    fn end_gathering(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.gathered_bytes) > 0 {
            let (encoder, batches) = (self.encoder.clone(), std::mem::take(&mut self.gathered));
            let builder = thread::Builder::new().name("fileset".into());
            self.queue.push_back(Queued::Encoding(
                builder.spawn(move || encoder.encode_group(&batches))?,
            ));
        }
        Ok(())
    }

    /// Writes the row groups that are ready, and waits for others until only `most` are left.
    fn write_queued(&mut self, most: usize) -> Result<(), Failure> {
        loop {
            let must = self.queue.len() > most;
            let is_busy =
                |it: &Queued| matches!(it, Queued::Encoding(thread) if !thread.is_finished());
            let chunks = match self.queue.pop_front_if(|first| must || !is_busy(first)) {
                None => return Ok(()),
                Some(Queued::Encoded(chunks)) => chunks,
                Some(Queued::Encoding(thread)) => {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?
                }
            };
            self.file.write(chunks)?;
        }
    }
}

impl From<ParquetError> for Failure {
    /// Keeps the kind of an I/O error, by which a closed pipe is known.
    fn from(error: ParquetError) -> Self {
        let first: &(dyn std::error::Error + 'static) = &error;
        let mut causes = std::iter::successors(Some(first), |cause| cause.source());
        match causes.find_map(|cause| cause.downcast_ref::<io::Error>()) {
            Some(cause) => Self::Io(io::Error::new(cause.kind(), cause.to_string())),
            None => Self::Io(io::Error::other(printable(&error.to_string()))),
        }
    }
}
