//! The native half of the jar.
//!
//! A call and its reply cross as a `parcel` of numbers and arrays, and objects stay behind numbered
//! `handles`, so only `bridge` knows JNI. The exception is a lookup of one row (`rows`), which
//! crosses in a buffer that both sides keep.

mod bridge;
mod calls;
mod columns;
mod handles;
mod jdbc;
mod load;
mod parcel;
mod rows;
mod types;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
