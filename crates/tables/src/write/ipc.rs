//! Arrow IPC output. Buffers are written as they are, so there is little to encode.

use std::io::BufWriter;

use arrow_array::RecordBatch;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use fileset_values::batch_of;

use super::Failure;
use super::ipc_file::UnifyingWriter;
use crate::compact::compact_views;
use crate::conventions::nested::holds;
use crate::write::Outlet;
use crate::{Batch, Error, Format, Layout};

pub(super) type Output = BufWriter<Outlet>;

pub(super) struct IpcEncoder {
    pub(super) schema: SchemaRef,
}

impl IpcEncoder {
    pub(super) fn encode(&self, batches: &[Batch]) -> Result<Vec<RecordBatch>, Error> {
        let encode = |batch: &Batch| {
            let columns =
                batch.columns.columns().iter().map(compact_views).collect::<Result<_, _>>()?;
            batch_of(self.schema.clone(), columns, batch.len())
        };
        let filled = batches.iter().filter(|batch| !batch.is_empty());
        Ok(filled.map(encode).collect::<Result<_, _>>()?)
    }
}

pub(super) enum IpcWriter {
    Stream(StreamWriter<Output>),
    File(FileWriter<Output>),
    Unifying(UnifyingWriter),
}

impl IpcWriter {
    pub(super) fn new(file: Outlet, schema: &SchemaRef, layout: &Layout) -> Result<Self, Failure> {
        let output = BufWriter::with_capacity(64 << 10, file);
        let is_dictionary = |it: &DataType| matches!(it, DataType::Dictionary(..));
        Ok(if layout.format == Format::ArrowStream {
            Self::Stream(StreamWriter::try_new(output, schema)?)
        } else if schema.fields().iter().any(|field| holds(field.data_type(), &is_dictionary)) {
            let memory_bytes = layout.allowance.memory_bytes / 4;
            Self::Unifying(UnifyingWriter::new(output, schema.clone(), memory_bytes)?)
        } else {
            Self::File(FileWriter::try_new(output, schema)?)
        })
    }

    pub(super) fn write(&mut self, batches: &[RecordBatch]) -> Result<(), Failure> {
        for batch in batches {
            match self {
                Self::Stream(writer) => writer.write(batch).and_then(|()| writer.flush())?,
                Self::File(writer) => writer.write(batch)?,
                Self::Unifying(writer) => writer.write(batch)?,
            }
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<(), Failure> {
        match self {
            Self::Stream(mut writer) => Ok(writer.finish().and_then(|()| writer.flush())?),
            Self::File(mut writer) => Ok(writer.finish()?),
            Self::Unifying(writer) => writer.finish(),
        }
    }
}

impl From<ArrowError> for Failure {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, cause) => Self::Io(cause),
            other => Self::Other(other.into()),
        }
    }
}
