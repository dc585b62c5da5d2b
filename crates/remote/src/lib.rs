//! Objects in S3, Google Cloud Storage, Azure and HTTPS.
//!
//! Every call blocks, retries what may pass, and leaves no thread behind. No error has a secret in it.

mod bucket;
mod download;
mod error;
mod network;
mod object;
mod pinned;
mod retry;
mod together;
mod transport;
mod upload;
mod web;

pub use bytes::Bytes;
pub use download::Download;
pub use error::{Error, Kind, Result};
pub use object::Object;
pub use pinned::{Pinned, Version, read_many};
pub use upload::Upload;
