//! The C binding. `calls` is what `include/fileset.h` is generated from; the rest is safe Rust.

mod calls;
mod failure;
mod run;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;
