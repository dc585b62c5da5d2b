//! Readers and writers of CSV, JSON, Parquet and Arrow IPC, and readers of xlsx, Avro, fixed-width
//! text and Delta tables.
//!
//! Work is split so that little of it is serial. One thread at a time pulls a [`Chunk`] from
//! [`Chunks`], which only reads and cuts. Any thread then decodes the chunk into [`Batch`]es and
//! encodes those into a piece of output, and one thread writes the pieces in order.
//!
//! The feature `files` adds the file formats. Without it, only Arrow batches are read. `avro` adds
//! Avro, `remote` URLs, and `delta` Delta tables.

mod arrays;
mod batch;
mod chunk;
mod error;
mod extensions;
mod fields;
mod layout;
mod locations;
mod path;
mod reader;
mod size;

#[cfg(feature = "files")]
mod block;
#[cfg(feature = "files")]
mod compact;
#[cfg(feature = "files")]
mod conventions;
#[cfg(feature = "files")]
mod delimited;
#[cfg(feature = "files")]
mod fixed;
#[cfg(feature = "files")]
mod guard;
#[cfg(feature = "files")]
mod input;
#[cfg(feature = "files")]
mod json;
#[cfg(feature = "files")]
mod limits;
#[cfg(feature = "files")]
mod masks;
#[cfg(feature = "files")]
mod partitioned;
#[cfg(feature = "files")]
mod records;
#[cfg(feature = "files")]
mod text_column;
#[cfg(feature = "files")]
mod text_file;
#[cfg(feature = "files")]
mod thrift;
#[cfg(feature = "files")]
mod typed;
#[cfg(feature = "files")]
mod vector;
#[cfg(feature = "files")]
mod write;
#[cfg(feature = "files")]
mod xlsx;

pub use batch::Batch;
pub use chunk::{Chunk, Chunks, Shape};
pub use error::Error;
pub use extensions::{plain_batch, plain_schema};
pub use fields::{FieldPath, outer_column};
#[cfg(feature = "files")]
pub use guard::is_catching_panics;
pub use layout::{Format, Layout};
pub use locations::{Notes, Places};
pub use path::is_literal_path;
pub use reader::{RareField, ReadOptions, ReadPlan, Reader};
#[cfg(feature = "files")]
pub use write::{Encoder, Piece, Writer, write_whole};
