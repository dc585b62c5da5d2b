//! A stage's lookups, each in the generation that it has reached.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use fileset_common::parallel::lock;
use fileset_common::{Error, Result, RunOptions};
use fileset_lookup::{Engine, Setup};

use super::budget::Kept;
use crate::fileset::newer;
use crate::lookup::Lookup;
use crate::reference;

/// Each lookup in the generation that it has reached.
pub(super) type Engines = Arc<[Arc<Engine>]>;

/// Says which lookup failed, where there are several.
pub(super) fn in_lookup(at: usize, lookups: usize) -> impl FnOnce(Error) -> Error {
    move |error| if lookups > 1 { error.within(format_args!("lookup {}", at + 1)) } else { error }
}

/// Open lookups, in the order in which they run. Clones move between generations together.
#[derive(Clone)]
pub(super) struct Chain {
    engines: Arc<Mutex<Engines>>,
    pub(super) options: Arc<RunOptions>,
    pub(super) kept: Kept,
}

impl Chain {
    pub(super) fn open(lookups: &[Lookup], options: RunOptions) -> Result<Self> {
        if lookups.is_empty() {
            return Err(Error::usage("a stage needs at least one lookup"));
        }
        let (resources, mut kept) = (&options.resources, Kept::new(lookups, &options.resources)?);
        let (mut engines, mut names) = (Vec::new(), HashSet::new());
        for (at, lookup) in lookups.iter().enumerate() {
            let open = || {
                let mut opened = reference::open(lookup, resources, kept.loading(resources))?;
                if names.contains(&opened.name) {
                    opened.name = format!("{}_{}", opened.name, at + 1);
                }
                Ok(opened)
            };
            let engine = Setup::new(&lookup.options, &options, kept.cache_of(lookup), open)
                .and_then(|(setup, fileset)| Engine::open(setup, &fileset));
            let engine = engine.map_err(in_lookup(at, lookups.len()))?;
            kept.add(&engine.fileset);
            names.insert(engine.setup.name.clone());
            engines.push(Arc::new(engine));
        }
        Ok(Self { engines: Arc::new(Mutex::new(engines.into())), options: Arc::new(options), kept })
    }

    pub(super) fn engines(&self) -> Engines {
        lock(&self.engines).clone()
    }

    /// Whether a run writes rejects, fetched rows or stats.
    pub(super) fn has_side_files(&self) -> bool {
        let writes = |engine: &Arc<Engine>| {
            engine.setup.options.rejects.is_some() || engine.setup.options.save_fetched.is_some()
        };
        self.options.stats.is_some() || self.engines().iter().any(writes)
    }

    /// The engines, after those that are `chosen` have moved on, and whether any did.
    pub(super) fn refresh(&self, chosen: impl Fn(&Engine) -> bool) -> Result<(Engines, bool)> {
        let (mut engines, mut moved) = (lock(&self.engines), false);
        for at in 0..engines.len() {
            if chosen(&engines[at]) {
                if let Some(fileset) = newer(&engines[at].fileset, &self.options.resources)? {
                    Arc::make_mut(&mut engines)[at] = Arc::new(engines[at].moved_to(&fileset)?);
                    moved = true;
                }
                engines[at].check_age()?;
            }
        }
        Ok((engines.clone(), moved))
    }
}
