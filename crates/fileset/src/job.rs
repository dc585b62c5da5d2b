//! The job file: several lookups in one pass.

mod variables;

use std::path::Path;

use fileset_common::{
    Alternative, Error, ErrorKind, LookupOptions, OnMiss, Options, Result, RunOptions, to_map,
};
use fileset_values::{is_remote, resolve};
use serde_json::{Map, Value};

use crate::lookup::Lookup;

/// Lookups and the options that they share: what [`Stage::open`](crate::Stage::open) takes.
#[derive(Debug, Clone)]
pub struct Job {
    /// In the order in which they run.
    pub lookups: Vec<Lookup>,
    /// For the run as a whole.
    pub options: RunOptions,
}

impl Job {
    /// Reads a TOML job file. Its paths are relative to itself, and `${NAME}` in a value is an
    /// environment variable.
    pub fn read(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_with(path.as_ref(), &LookupOptions::default(), &RunOptions::default())
    }

    /// As [`Self::read`], with options from a command line, which win over the file's. Of `shared`,
    /// only `rejects`, `batch_wait` and `let` may be set.
    pub fn read_with(path: &Path, shared: &LookupOptions, run: &RunOptions) -> Result<Self> {
        if is_remote(path) {
            return Err(Error::usage("a job file must be local, though its paths may be URLs"));
        }
        let text = std::fs::read_to_string(path)
            .map_err(|error| Error::new(ErrorKind::Io, format!("cannot read {path:?}: {error}")))?;
        parse(&text)
            .and_then(variables::expand)
            .and_then(|table| Self::of(table, path, shared, run))
            .map_err(|error| error.within(format_args!("{path:?}")))
    }

    fn of(
        mut table: Map<String, Value>,
        file: &Path,
        shared: &LookupOptions,
        run: &RunOptions,
    ) -> Result<Self> {
        let tables = match table.remove("lookup") {
            Some(Value::Array(tables)) if !tables.is_empty() => tables,
            _ => return Err(Error::usage("a job needs at least one [[lookup]] table")),
        };
        let (numbered, base) =
            (tables.into_iter().zip(1..), file.parent().unwrap_or(Path::new("")));
        let lookup = |(table, number)| {
            read_lookup(table, file, base)
                .map_err(|error| error.within(format_args!("lookup {number}")))
        };
        let mut lookups = numbered.map(lookup).collect::<Result<Vec<_>>>()?;

        let top = LookupOptions::take_from(&mut table)?;
        for (options, place) in [(&top, "at the top"), (shared, "given beside the job file")] {
            let mut given = options.given().into_iter();
            if let Some(name) =
                given.find(|name| !["rejects", "batch_wait", "let"].contains(&&**name))
            {
                return Err(Error::usage(format!(
                    "{name} belongs inside a [[lookup]] table, not {place}"
                )));
            }
        }
        let rejects = shared.rejects.clone().or(top.rejects.map(|path| resolve(base, &path)));
        // One file for the job serves the lookups that ask to reject; if none does, it means all.
        let named = lookups.iter().any(|lookup| lookup.options.on_miss == Some(OnMiss::Reject));
        for Lookup { options, .. } in &mut lookups {
            if options.on_miss.map_or(!named, |action| action == OnMiss::Reject) {
                options.rejects = options.rejects.take().or(rejects.clone());
            }
            options.lets = [&top.lets[..], &shared.lets, &options.lets].concat();
            options.batch_wait = shared.batch_wait.or(options.batch_wait).or(top.batch_wait);
        }
        let flags = to_map(run);
        table.extend(run.given().into_iter().map(|name| (name.clone(), flags[&name].clone())));
        let mut options = RunOptions::from_named(table)?;
        options.stats = run.stats.clone().or(options.stats.map(|path| resolve(base, &path)));
        options.resources.monitor = run.resources.monitor.clone();
        if options.rejects_malformed() {
            options.malformed_rejects = run.malformed_rejects.clone().or(rejects);
        } else if rejects.is_some() && !lookups.iter().any(|it| it.options.rejects == rejects) {
            return Err(Error::usage("no lookup would use the job's rejects file; see on_miss"));
        }
        Ok(Self { lookups, options })
    }
}

fn parse(text: &str) -> Result<Map<String, Value>> {
    // The parser's own report quotes the line, which may hold a password.
    let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
        Error::usage(format!("line {}: {}", before.split('\n').count(), error.message()))
    })?;
    Ok(table.into_iter().map(|(name, value)| (name, to_json(value))).collect())
}

fn to_json(value: toml::Value) -> Value {
    use toml::Value::*;
    match value {
        String(text) => text.into(),
        Integer(number) => number.into(),
        Float(number) => number.into(),
        Boolean(truth) => truth.into(),
        Datetime(moment) => moment.to_string().into(),
        Array(items) => items.into_iter().map(to_json).collect(),
        Table(pairs) => pairs.into_iter().map(|(name, value)| (name, to_json(value))).collect(),
    }
}

fn read_lookup(table: Value, file: &Path, base: &Path) -> Result<Lookup> {
    let Alternative { reference, mut options } = table.try_into()?;
    for path in [&mut options.rejects, &mut options.save_fetched].into_iter().flatten() {
        *path = resolve(base, path);
    }
    Ok(Lookup::in_job(Some(file), &reference, options))
}
