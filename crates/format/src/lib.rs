//! The fileset format as functions of bytes, with no I/O. `formats/` has the specification.

#[cfg(target_endian = "big")]
compile_error!("rows hold Arrow's values as they lie in memory, which must be little-endian");

mod checksum;
mod codec;
pub mod filter;
pub mod format1;
mod guide;
mod layout;
mod leb128;
pub mod line;
mod manifest;
mod matcher;
mod partition;
mod pointer;
mod row;
mod run;
mod supply;
pub mod tree;
mod unchecked;
mod vector;
mod wire;

pub use checksum::{Damage, Digest, hash_key, hash_row, seal};
pub use codec::{
    Codec, Coding, EncodedRows, Gather, GatherError, Picker, RowEncoder, RowTooLarge, Stored,
};
pub use guide::Guide;
pub use layout::{Census, Layout, Profile};
pub use manifest::{
    Column, Definition, FORMAT_VERSION, Layer, Manifest, Matching, OnDuplicate, OpenError, Shape,
};
pub use matcher::Matcher;
pub use partition::{Partition, PartitionInfo, hash_range, line_of, partition_of};
pub use pointer::Pointer;
pub use row::{Marks, Row, Storage, write_heap_value};
pub use run::{HEADER_BYTES, Matches, Run, write_header};
pub use supply::Supply;
pub use unchecked::Unchecked;
pub use vector::prefetch;
