//! Lookups of whole tables.

use std::ffi::c_char;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use fileset::{Output, Stage};
use fileset_foreign::options::{job_of, read_job};

use super::pointers::{FilesetString, Out, import, required, take};
use super::{FilesetStatus, guard};
use crate::run::Ending;

/// Open lookups, with their connections and caches. Any number of threads may share one.
pub(crate) struct FilesetStage {
    pub(super) stage: Stage,
}

/// The outcome of one fileset_probe.
pub(crate) struct FilesetRun {
    ending: Ending,
}

/// Opens one lookup. `reference` is a fileset, FILESET@GENERATION, a plain file or a database URL.
/// The options are those of `fileset probe`.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_open(
    reference: FilesetString,
    options: FilesetString,
    stage: *mut *mut FilesetStage,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let stage = unsafe { Out::pointer(stage) }.required("stage")?;
        let job = job_of(reference.path("reference")?, options.options()?)?;
        stage.set_handle(FilesetStage { stage: Stage::open_job(job)? });
        Ok(())
    })
}

/// Opens the lookups of a TOML job file. The options are those of `fileset probe --job`.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_open_job(
    path: FilesetString,
    options: FilesetString,
    stage: *mut *mut FilesetStage,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let stage = unsafe { Out::pointer(stage) }.required("stage")?;
        let job = read_job(path.path("path")?, options.options()?)?;
        stage.set_handle(FilesetStage { stage: Stage::open_job(job)? });
        Ok(())
    })
}

/// Moves each lookup that is not pinned to its fileset's current generation. `moved` may be NULL.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_reload(
    stage: Option<&FilesetStage>,
    moved: *mut bool,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let moved = unsafe { Out::new(moved, false) };
        let has_moved = required(stage, "stage")?.stage.reload()?;
        moved.set(|| has_moved);
        Ok(())
    })
}

/// Closes a stage. Its streams and cursors stay usable. NULL does nothing.
#[unsafe(no_mangle)]
pub(crate) extern "C" fn fileset_close(stage: Option<Box<FilesetStage>>) {
    _ = fileset_foreign::catch(|| drop(stage));
}

/// Makes `output` the enriched rows of `input`, in order. They may be the same struct.
/// `run` may be NULL; if not, pass what it gets to fileset_finish.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_probe(
    stage: Option<&FilesetStage>,
    input: *mut FFI_ArrowArrayStream,
    output: *mut FFI_ArrowArrayStream,
    run: *mut *mut FilesetRun,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules. The input is taken before the output is written.
        let (input, output, run) = unsafe {
            (take(input), Out::new(output, FFI_ArrowArrayStream::empty()), Out::pointer(run))
        };
        let (output, input) = (output.required("output")?, import(required(input, "input")?)?);
        let (rows, ending) = (required(stage, "stage")?.stage.probe(input)?, Ending::default());
        output.set(|| fileset_foreign::export(ending.watch(rows)));
        run.set_handle(FilesetRun { ending });
        Ok(())
    })
}

/// Frees `run`, and returns the status with which its stream ended: FILESET_STATUS_USAGE if it has
/// not. On success, `stats` gets the counts.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_finish(
    run: Option<Box<FilesetRun>>,
    stats: *mut *mut c_char,
) -> FilesetStatus {
    // SAFETY: by the header's rules.
    guard(|| unsafe { Out::pointer(stats) }.set_json(&required(run, "run")?.ending.stats()?))
}

/// Enriches a file, or a folder of them, into the file `output`, in the format of its extension.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_probe_file(
    stage: Option<&FilesetStage>,
    input: FilesetString,
    output: FilesetString,
    stats: *mut *mut c_char,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let stats = unsafe { Out::pointer(stats) };
        let (input, output) = (input.path("input")?, Output::file(output.path("output")?));
        stats.set_json(&required(stage, "stage")?.stage.run(input, &output)?)
    })
}
