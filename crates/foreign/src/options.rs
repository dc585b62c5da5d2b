//! Options, which arrive as a JSON object.

use std::path::Path;

use fileset::{Error, Job, Lookup, LookupOptions, Options, Result, RunOptions};
use serde_json::{Map, Value};

fn named(json: Option<&str>) -> Result<Map<String, Value>> {
    // serde_json would quote a value of the wrong type, which may hold a password.
    match serde_json::from_str(json.filter(|json| !json.trim().is_empty()).unwrap_or("{}")) {
        Ok(Value::Object(named)) => Ok(named),
        Ok(_) => Err(Error::usage("the options are not a JSON object")),
        Err(error) => Err(Error::usage(format!("the options are not a JSON object: {error}"))),
    }
}

/// No text at all gives the defaults.
pub fn parse<T: Options>(json: Option<&str>) -> Result<T> {
    T::from_named(named(json)?)
}

/// Options that hold a lookup's and a run's together.
pub fn parse_probe(json: Option<&str>) -> Result<(LookupOptions, RunOptions)> {
    let mut named = named(json)?;
    let run = RunOptions::take_from(&mut named)?;
    Ok((LookupOptions::from_named(named)?, run))
}

/// The one lookup in `reference` that these options describe.
pub fn job_of(reference: &Path, json: Option<&str>) -> Result<Job> {
    let (lookup, options) = parse_probe(json)?;
    Ok(Job { lookups: vec![Lookup::new(reference, lookup)], options })
}

/// The lookups of a job file, with the options of `fileset probe --job`.
pub fn read_job(path: &Path, json: Option<&str>) -> Result<Job> {
    let (shared, run) = parse_probe(json)?;
    Job::read_with(path, &shared, &run)
}
