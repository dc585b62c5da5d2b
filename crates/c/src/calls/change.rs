//! Calls that publish a generation, or describe one.

use std::ffi::c_char;

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use fileset::{Fileset, Table};
use fileset_foreign::options::parse;

use super::pointers::{FilesetString, Out, import, required, take};
use super::{FilesetStatus, guard};
use crate::failure::Result;

fn build(
    source: Table,
    path: &FilesetString,
    options: &FilesetString,
    report: &Out<*mut c_char>,
) -> Result<()> {
    report.set_json(&fileset::build(source, path.path("path")?, &parse(options.options()?)?)?)
}

fn update(
    path: &FilesetString,
    (rows, deleted): (Option<Table>, Option<Table>),
    options: &FilesetString,
    report: &Out<*mut c_char>,
) -> Result<()> {
    let options = parse(options.options()?)?;
    report.set_json(&fileset::update(path.path("path")?, rows, deleted, &options)?)
}

/// Builds a fileset, or its next generation, from a file, a folder or a database URL.
/// The options are those of `fileset build`.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_build(
    source: FilesetString,
    path: FilesetString,
    options: FilesetString,
    report: *mut *mut c_char,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let report = unsafe { Out::pointer(report) };
        build(required(source.table(), "source")?, &path, &options, &report)
    })
}

/// As fileset_build, from Arrow.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_build_arrow(
    source: *mut FFI_ArrowArrayStream,
    path: FilesetString,
    options: FilesetString,
    report: *mut *mut c_char,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let (source, report) = unsafe { (take(source), Out::pointer(report)) };
        build(import(required(source, "source")?)?, &path, &options, &report)
    })
}

/// Deletes the keys in the table `deleted`, then upserts the rows of `source`. Either may be NULL.
/// The options are those of `fileset update`.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_update(
    path: FilesetString,
    source: FilesetString,
    deleted: FilesetString,
    options: FilesetString,
    report: *mut *mut c_char,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let report = unsafe { Out::pointer(report) };
        update(&path, (source.table(), deleted.table()), &options, &report)
    })
}

/// As fileset_update, from Arrow.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_update_arrow(
    path: FilesetString,
    source: *mut FFI_ArrowArrayStream,
    deleted: *mut FFI_ArrowArrayStream,
    options: FilesetString,
    report: *mut *mut c_char,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let (rows, keys, report) = unsafe { (take(source), take(deleted), Out::pointer(report)) };
        let tables = (rows.map(import).transpose()?, keys.map(import).transpose()?);
        update(&path, tables, &options, &report)
    })
}

/// Merges the layers that updates have added. The options are "memory" and "threads".
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_compact(
    path: FilesetString,
    options: FilesetString,
    report: *mut *mut c_char,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let report = unsafe { Out::pointer(report) };
        report.set_json(&fileset::compact(path.path("path")?, &parse(options.options()?)?)?)
    })
}

/// Makes the generation before the current one current. `generation` gets its number, or is NULL.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_rollback(
    path: FilesetString,
    generation: *mut u64,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let generation = unsafe { Out::new(generation, 0) };
        let current = fileset::rollback(path.path("path")?)?;
        generation.set(|| current);
        Ok(())
    })
}

/// Gives what `fileset info --json` prints.
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_info(
    path: FilesetString,
    info: *mut *mut c_char,
) -> FilesetStatus {
    // SAFETY: by the header's rules.
    guard(|| unsafe { Out::pointer(info) }.set_json(&Fileset::open(path.path("path")?)?.info()?))
}

/// Reads and checks every byte. The options are "memory" and "threads".
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_verify(
    path: FilesetString,
    options: FilesetString,
) -> FilesetStatus {
    guard(|| {
        Fileset::open(path.path("path")?)?.verify(&parse(options.options()?)?)?;
        Ok(())
    })
}

/// Makes `output` a stream of every row. The options are "memory" and "threads".
#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn fileset_dump(
    path: FilesetString,
    options: FilesetString,
    output: *mut FFI_ArrowArrayStream,
) -> FilesetStatus {
    guard(|| {
        // SAFETY: by the header's rules.
        let output =
            unsafe { Out::new(output, FFI_ArrowArrayStream::empty()) }.required("output")?;
        let rows = Fileset::open(path.path("path")?)?.scan(&parse(options.options()?)?)?;
        output.set(|| fileset_foreign::export(rows));
        Ok(())
    })
}
