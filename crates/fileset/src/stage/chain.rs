//! A stage's lookups, each in the generation that it has reached.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use fileset_common::parallel::lock;
use fileset_common::{Error, Result, RunOptions};
use fileset_lookup::{Engine, OpenReference, Setup};

use super::budget::Kept;
use super::minting;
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
        let alternatives = lookups
            .iter()
            .enumerate()
            .map(|(at, lookup)| lookup.alternatives().map_err(in_lookup(at, lookups.len())));
        let alternatives = alternatives.collect::<Result<Vec<_>>>()?;
        let mut kept = Kept::new(&[lookups, &alternatives.concat()].concat(), &options.resources)?;
        let (mut engines, mut names) = (Vec::new(), HashSet::new());
        for (at, (lookup, alternatives)) in lookups.iter().zip(alternatives).enumerate() {
            let name =
                |name| if names.contains(&name) { format!("{name}_{}", at + 1) } else { name };
            let open = || {
                let mut engine = open_engine(lookup, &options, &mut kept, name)?;
                for (mut other, number) in alternatives.into_iter().zip(1..) {
                    if other.options.select.is_empty() {
                        other.options.select = engine.selection();
                    }
                    open_engine(&other, &options, &mut kept, |name| name)
                        .and_then(|other| engine.add_alternative(other))
                        .map_err(|error| error.within(format_args!("otherwise {number}")))?;
                }
                minting::check(&engine, &engines).map(|()| engine)
            };
            let engine = open().map_err(in_lookup(at, lookups.len()))?;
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
            if let Some(newer) = self.newer(&engines[at], &chosen)? {
                Arc::make_mut(&mut engines)[at] = newer;
                moved = true;
            }
        }
        Ok((engines.clone(), moved))
    }

    /// `None` if neither it nor any of its alternatives moves.
    fn newer(
        &self,
        engine: &Engine,
        chosen: &impl Fn(&Engine) -> bool,
    ) -> Result<Option<Arc<Engine>>> {
        let others = engine.otherwise.iter().map(|other| self.newer(other, chosen));
        let others = others.collect::<Result<Vec<_>>>()?;
        let own =
            if chosen(engine) { newer(&engine.fileset, &self.options.resources)? } else { None };
        if own.is_none() && others.iter().all(Option::is_none) {
            return if chosen(engine) { engine.check_age().map(|()| None) } else { Ok(None) };
        }
        let mut moved = engine.moved_to(own.as_ref().unwrap_or(&engine.fileset))?;
        for (other, newer) in moved.otherwise.iter_mut().zip(others) {
            newer.into_iter().for_each(|newer| *other = newer);
        }
        Ok(Some(Arc::new(moved)))
    }
}

/// `name` makes the lookup's name of its reference's.
fn open_engine(
    lookup: &Lookup,
    options: &RunOptions,
    kept: &mut Kept,
    name: impl FnOnce(String) -> String,
) -> Result<Engine> {
    let open = || {
        let opened = reference::open(lookup, &options.resources, kept.loading(&options.resources))?;
        Ok(OpenReference { name: name(opened.name), ..opened })
    };
    let (setup, fileset) = Setup::new(&lookup.options, options, kept.cache_of(lookup), open)?;
    let engine = Engine::open(setup, &fileset)?;
    kept.add(&engine.fileset);
    Ok(engine)
}
