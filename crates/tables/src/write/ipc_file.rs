//! An Arrow IPC file with dictionary columns.
//!
//! A file may not replace a dictionary, and not every reader takes additions to one. So keys are
//! renumbered as batches come, and each dictionary is written once, at the end, where the footer
//! points to it. Arrow's own writer cannot defer a dictionary.

use std::io::Write;
use std::sync::Arc;

use arrow_array::{RecordBatch, make_array};
use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::writer::{
    DictionaryTracker, EncodedData, IpcDataGenerator, IpcWriteContext, IpcWriteOptions,
    write_message,
};
use arrow_ipc::{Block, FooterBuilder, MetadataVersion};
use arrow_schema::{ArrowError, Field, Schema, SchemaRef};
use fileset_values::printable;
use flatbuffers::FlatBufferBuilder;

use super::Failure;
use super::dictionaries::Unifier;
use super::ipc::Output;
use crate::Error;

const MAGIC: &[u8] = b"ARROW1";
const END_OF_STREAM: [u8; 8] = [0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0];

pub(super) struct UnifyingWriter {
    output: Output,
    offset: usize,
    schema: SchemaRef,
    unifiers: Vec<Unifier>,
    /// What the unifiers may hold.
    memory_bytes: usize,
    tracker: DictionaryTracker,
    context: IpcWriteContext,
    batches: Vec<Block>,
}

impl UnifyingWriter {
    pub(super) fn new(
        mut output: Output,
        schema: SchemaRef,
        memory_bytes: usize,
    ) -> Result<Self, Failure> {
        let start = [MAGIC, &[0; 2]].concat();
        output.write_all(&start)?;
        let mut tracker = DictionaryTracker::new(true);
        let message = IpcDataGenerator::default().schema_to_bytes_with_dictionary_tracker(
            &schema,
            &mut tracker,
            &IpcWriteOptions::default(),
        );
        let unifiers = schema.fields().iter().map(|_| Unifier::default()).collect();
        let (context, batches) = (IpcWriteContext::default(), Vec::new());
        let mut writer = Self {
            output,
            offset: start.len(),
            schema,
            unifiers,
            memory_bytes,
            tracker,
            context,
            batches,
        };
        writer.put(message)?;
        Ok(writer)
    }

    pub(super) fn write(&mut self, batch: &RecordBatch) -> Result<(), Failure> {
        let (mut fields, mut columns) = (Vec::new(), Vec::new());
        for ((field, column), unifier) in
            self.schema.fields().iter().zip(batch.columns()).zip(&mut self.unifiers)
        {
            let keys = unifier.rekey(column.to_data()).map_err(|cause| match cause {
                ArrowError::DictionaryKeyOverflowError => Error::Unwritable(format!(
                    "the column \"{}\" has more distinct values than its dictionary's keys can \
                     number in one Arrow file; write a stream with --format arrows",
                    printable(field.name())
                )),
                other => other.into(),
            })?;
            fields.push(Field::new(field.name(), keys.data_type().clone(), true));
            columns.push(make_array(keys));
        }
        if self.unifiers.iter().map(Unifier::memory_bytes).sum::<usize>() > self.memory_bytes {
            return Err(Failure::Other(Error::Unwritable(format!(
                "an Arrow file's dictionaries are held until its end, and these are over {} MiB; \
                 raise --memory, or write a stream with --format arrows",
                self.memory_bytes >> 20
            ))));
        }
        let (_, message) =
            self.encode(&RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)?;
        let block = self.put(message)?;
        self.batches.push(block);
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<(), Failure> {
        let columns = self.schema.fields().iter().zip(&mut self.unifiers);
        let columns =
            columns.map(|(field, unifier)| unifier.empty(field.data_type()).map(make_array));
        let empty = RecordBatch::try_new(self.schema.clone(), columns.collect::<Result<_, _>>()?)?;
        let (dictionaries, _) = self.encode(&empty)?;
        let dictionaries = dictionaries.into_iter().map(|message| self.put(message));
        let dictionaries = dictionaries.collect::<Result<Vec<_>, _>>()?;

        let mut builder = FlatBufferBuilder::new();
        let (dictionaries, batches) =
            (builder.create_vector(&dictionaries), builder.create_vector(&self.batches));
        let schema = IpcSchemaEncoder::new()
            .with_dictionary_tracker(&mut DictionaryTracker::new(true))
            .schema_to_fb_offset(&mut builder, &self.schema);
        let mut footer = FooterBuilder::new(&mut builder);
        footer.add_version(MetadataVersion::V5);
        footer.add_schema(schema);
        footer.add_dictionaries(dictionaries);
        footer.add_recordBatches(batches);
        let footer = footer.finish();
        builder.finish(footer, None);
        let footer = builder.finished_data();
        self.output.write_all(
            &[&END_OF_STREAM, footer, &(footer.len() as u32).to_le_bytes(), MAGIC].concat(),
        )?;
        Ok(self.output.flush()?)
    }

    fn encode(
        &mut self,
        batch: &RecordBatch,
    ) -> Result<(Vec<EncodedData>, EncodedData), ArrowError> {
        let options = IpcWriteOptions::default();
        IpcDataGenerator::default().encode(batch, &mut self.tracker, &options, &mut self.context)
    }

    fn put(&mut self, message: EncodedData) -> Result<Block, ArrowError> {
        let (header, body) = write_message(&mut self.output, message, &IpcWriteOptions::default())?;
        let block = Block::new(self.offset as i64, header as i32, body as i64);
        self.offset += header + body;
        Ok(block)
    }
}
