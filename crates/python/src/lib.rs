//! The native half of the Python package. `python/fileset` gives it its public form.
//!
//! Options arrive, and reports leave, as JSON.

mod batch;
mod bound;
mod capsule;
mod change;
mod errors;
mod from_python;
mod handle;
mod input;
mod process;
mod rejects;
mod shared;
mod stage;
mod stream;
mod to_python;
mod waiting;

use std::ffi::OsString;

use pyo3::prelude::*;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the `fileset` command, and returns its exit status.
#[pyfunction]
fn main(py: Python<'_>, arguments: Vec<OsString>) -> u8 {
    py.detach(|| fileset_cli::run(arguments))
}

#[pymodule(name = "_native")]
mod native {
    #[pymodule_export]
    use super::{
        batch::Batch,
        bound::BoundStage,
        change::{build, compact, follow, rollback, unfollow, update},
        handle::Fileset,
        main,
        process::shut_down,
        rejects::Rejects,
        shared::{BuildPlan, SharedBuild},
        stage::Stage,
        stream::Stream,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
