//! Calls that publish a generation.

use std::path::PathBuf;

use fileset::{
    Address, BuildOptions, Feed, FollowOptions, Period, Resources, UpdateOptions, when_free,
};
use pyo3::prelude::*;

use crate::errors::{options, to_json};
use crate::input::table;
use crate::waiting::{Interrupt, run};

#[pyfunction]
pub(crate) fn build(source: &Bound<'_, PyAny>, path: PathBuf, json: &str) -> PyResult<String> {
    let options = options::<BuildOptions>(json)?;
    let interrupt = Interrupt::of(&options.resources);
    let rows = table(source, &interrupt)?;
    to_json(&run(source.py(), &interrupt, move || fileset::build(rows, path, &options))?)
}

#[pyfunction]
pub(crate) fn update(
    py: Python<'_>,
    path: PathBuf,
    source: Option<&Bound<'_, PyAny>>,
    delete: Option<&Bound<'_, PyAny>>,
    json: &str,
) -> PyResult<String> {
    let options = options::<UpdateOptions>(json)?;
    let interrupt = Interrupt::of(&options.resources);
    let open = |rows: Option<_>| rows.map(|rows| table(rows, &interrupt)).transpose();
    let (source, delete) = (open(source)?, open(delete)?);
    to_json(&run(py, &interrupt, move || fileset::update(path, source, delete, &options))?)
}

#[pyfunction]
pub(crate) fn compact(py: Python<'_>, path: PathBuf, wait: &str, json: &str) -> PyResult<String> {
    let ((resources, interrupt), wait) = (watched_resources(json)?, patience(wait)?);
    let compact =
        move || when_free(wait, &resources.monitor, || fileset::compact(&path, &resources));
    to_json(&run(py, &interrupt, compact)?)
}

#[pyfunction]
pub(crate) fn rollback(py: Python<'_>, path: PathBuf, wait: &str) -> PyResult<u64> {
    let (interrupt, wait) = (Interrupt::default(), patience(wait)?);
    let monitor = interrupt.monitor.clone();
    run(py, &interrupt, move || when_free(wait, &monitor, || fileset::rollback(&path)))
}

#[pyfunction]
pub(crate) fn follow(py: Python<'_>, path: PathBuf, url: &str, json: &str) -> PyResult<String> {
    let options = options::<FollowOptions>(json)?;
    let interrupt = Interrupt::of(&options.resources);
    let feed = Feed::Database(url.into());
    to_json(&run(py, &interrupt, move || fileset::follow(path, feed, &options, |_| {}))?)
}

#[pyfunction]
pub(crate) fn unfollow(
    py: Python<'_>,
    path: PathBuf,
    url: &str,
    json: &str,
) -> PyResult<Vec<String>> {
    let (options, url) = (options::<FollowOptions>(json)?, Address::from(url));
    run(py, &Interrupt::of(&options.resources), move || fileset::unfollow(path, &url, &options))
}

/// The option `wait`, read as a build's is.
fn patience(json: &str) -> PyResult<Option<Period>> {
    Ok(options::<BuildOptions>(json)?.guards.wait)
}

/// Resources, and the interrupt that cancels their work.
pub(crate) fn watched_resources(json: &str) -> PyResult<(Resources, Interrupt)> {
    let resources = options(json)?;
    let interrupt = Interrupt::of(&resources);
    Ok((resources, interrupt))
}
