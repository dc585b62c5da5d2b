//! Output: pieces are encoded on any thread, and written in order by one.

mod cell;
mod compress;
mod dictionaries;
mod ipc;
mod ipc_file;
mod outlet;
mod parquet;
mod sink;
mod text;

use std::fmt;
use std::io;
use std::path::Path;
use std::sync::Arc;

use arrow_schema::{FieldRef, Schema};

use self::compress::{Packed, TextStream};
use self::ipc::{IpcEncoder, IpcWriter};
use self::outlet::Outlet;
use self::parquet::{ParquetEncoder, ParquetWriter, RowGroup};
use self::sink::Sink;
use self::text::TextEncoder;
use crate::size::batch_bytes;
use crate::{Batch, Error, Format, Layout, Shape};

/// Encoded rows, ready to be written.
pub struct Piece(Encoded);

enum Encoded {
    Nothing,
    Text(Packed),
    Parquet(RowGroup),
    Ipc(Vec<arrow_array::RecordBatch>),
}

impl Piece {
    /// The memory that it holds until it is written.
    pub fn memory_bytes(&self) -> usize {
        match &self.0 {
            Encoded::Nothing => 0,
            Encoded::Text(packed) => packed.bytes.len(),
            Encoded::Parquet(group) => group.memory_bytes(),
            Encoded::Ipc(batches) => batches.iter().map(batch_bytes).sum(),
        }
    }
}

/// The parallel part of a [`Writer`].
#[derive(Clone)]
pub struct Encoder(Arc<Encoding>);

enum Encoding {
    Text(TextEncoder),
    Parquet(ParquetEncoder),
    Ipc(IpcEncoder),
}

impl Encoder {
    /// In Parquet, the batches become one row group if they are large enough.
    pub fn encode(&self, batches: &[Batch]) -> Result<Piece, Error> {
        if batches.iter().all(Batch::is_empty) {
            return Ok(Piece(Encoded::Nothing));
        }
        Ok(Piece(match &*self.0 {
            Encoding::Text(encoder) => Encoded::Text(encoder.encode(batches)?),
            Encoding::Parquet(encoder) => Encoded::Parquet(encoder.encode(batches)?),
            Encoding::Ipc(encoder) => Encoded::Ipc(encoder.encode(batches)?),
        }))
    }
}

/// Why a format's writer stopped.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Other(#[from] Error),
}

impl Failure {
    fn at(self, sink: &Sink) -> Error {
        match self {
            Self::Io(cause) => sink.error(cause),
            Self::Other(error) => error,
        }
    }
}

enum Stream {
    Text(TextStream),
    Parquet(Box<ParquetWriter>),
    Ipc(Box<IpcWriter>),
}

/// Writes a table. A file appears in [`Self::finish`]; dropping the writer leaves nothing.
pub struct Writer {
    sink: Sink,
    encoder: Encoder,
    stream: Stream,
}

impl Writer {
    /// No path, or `-`, is standard output. Rows have the columns of `input`, then `appended`.
    pub fn create(
        path: Option<&Path>,
        layout: &Layout,
        input: &Shape,
        appended: &[FieldRef],
    ) -> Result<Self, Error> {
        let keeps_records = input.syntax.is_some() && input.syntax == layout.syntax();
        if !keeps_records && !input.complete {
            let reason = format!("the rows were not read for writing as {}", layout.format);
            return Err(Error::Usage(reason));
        }
        let fields: Vec<_> = input.schema.fields().iter().chain(appended).cloned().collect();
        let schema = Arc::new(Schema::new_with_metadata(fields, input.schema.metadata().clone()));
        let sink = Sink::create(path, layout.allowance.memory_bytes / 8)?;
        if !layout.is_text() && sink.is_terminal() {
            return Err(Error::Usage(format!(
                "the output is {}, which is not for a terminal; use -o FILE or --format csv",
                layout.format
            )));
        }
        let file = sink.outlet.clone();
        let start = || -> Result<_, Failure> {
            Ok(match layout.syntax() {
                Some(syntax) => {
                    let kept = keeps_records.then_some(input);
                    let encoder = TextEncoder::new(layout, syntax, schema, kept);
                    let stream = TextStream::new(file, encoder.frame(), layout.compression);
                    (Encoding::Text(encoder), Stream::Text(stream))
                }
                None if layout.format == Format::Parquet => {
                    let encoder = ParquetEncoder::new(&schema, layout.allowance)?;
                    let writer = encoder.writer(file)?;
                    (Encoding::Parquet(encoder), Stream::Parquet(Box::new(writer)))
                }
                None => {
                    let writer = IpcWriter::new(file, &schema, layout)?;
                    (Encoding::Ipc(IpcEncoder { schema }), Stream::Ipc(Box::new(writer)))
                }
            })
        };
        let (encoding, stream) = start().map_err(|failure| failure.at(&sink))?;
        Ok(Self { sink, encoder: Encoder(Arc::new(encoding)), stream })
    }

    /// Whether rows that are written to `path` reach their reader as they go, as through a pipe.
    pub fn streams_to(path: Option<&Path>) -> bool {
        sink::leads_to_stream(path)
    }

    /// Puts a file in its place now, to grow there, if its format can be read before it is complete.
    pub fn reveal(&mut self) -> Result<(), Error> {
        let grows = match &self.stream {
            Stream::Text(_) => true,
            Stream::Ipc(writer) => matches!(**writer, IpcWriter::Stream(_)),
            Stream::Parquet(_) => false,
        };
        if grows { self.sink.reveal() } else { Ok(()) }
    }

    /// For making the pieces that [`Self::write`] takes.
    pub fn encoder(&self) -> Encoder {
        self.encoder.clone()
    }

    /// The rows reach a pipe at once, except in Parquet.
    pub fn write(&mut self, piece: Piece) -> Result<(), Error> {
        let written = match (&mut self.stream, piece.0) {
            (_, Encoded::Nothing) => Ok(()),
            (Stream::Text(stream), Encoded::Text(packed)) => {
                stream.write(&packed).map_err(Failure::Io)
            }
            (Stream::Parquet(writer), Encoded::Parquet(group)) => writer.write(group),
            (Stream::Ipc(writer), Encoded::Ipc(batches)) => writer.write(&batches),
            _ => Err(Error::Usage("the piece was encoded for another writer".to_owned()).into()),
        };
        written.map_err(|failure| failure.at(&self.sink))
    }

    /// Completes the output, and puts a file in its place.
    pub fn finish(self) -> Result<(), Error> {
        Self::finish_together(vec![self], None)
    }

    /// Completes several outputs, and perhaps writes a small `document`, such as statistics. Either
    /// every file takes its place or none does.
    pub fn finish_together(
        writers: Vec<Self>,
        document: Option<(&Path, &[u8])>,
    ) -> Result<(), Error> {
        let document =
            document.map(|(path, bytes)| Sink::create(Some(path), 0).map(|it| (it, bytes)));
        let mut document = document.transpose()?;
        // A stream's ending cannot be taken back, so it follows all that can.
        let (streams, files): (Vec<_>, Vec<_>) =
            writers.into_iter().partition(|writer| writer.sink.is_stream());
        let mut sinks = Vec::new();
        if let Some((sink, bytes)) = document.take_if(|(sink, _)| !sink.is_stream()) {
            sink.write_all(bytes)?;
            sinks.push(sink);
        }
        for writer in files.into_iter().chain(streams) {
            sinks.push(writer.complete()?);
        }
        document.map_or(Ok(()), |(stream, bytes)| stream.write_all(bytes))?;
        sink::publish(sinks)
    }

    fn complete(self) -> Result<Sink, Error> {
        let finished = match self.stream {
            Stream::Text(stream) => stream.finish().map_err(Failure::Io),
            Stream::Parquet(writer) => writer.finish(),
            Stream::Ipc(writer) => writer.finish(),
        };
        finished.map_err(|failure| failure.at(&self.sink))?;
        Ok(self.sink)
    }
}

/// Writes a small file so that it appears whole or not at all.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    Writer::finish_together(Vec::new(), Some((path, bytes)))
}

impl fmt::Debug for Writer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Writer").field("sink", &self.sink).finish_non_exhaustive()
    }
}

impl fmt::Debug for Encoder {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Encoder").finish_non_exhaustive()
    }
}

impl fmt::Debug for Piece {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Piece").field("memory_bytes", &self.memory_bytes()).finish()
    }
}
