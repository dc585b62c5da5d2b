//! A stage's lookups, each in the generation that it has reached.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use fileset_common::parallel::lock;
use fileset_common::{Error, ErrorKind, OnHit, OnMiss, Result, RunOptions};
use fileset_lookup::{Engine, OpenReference, Setup, View};

use super::budget::Kept;
use super::minting;
use crate::fileset::newer;
use crate::lookup::Lookup;
use crate::reference;

/// Each lookup in the generation that it has reached.
pub(super) type Engines = Arc<[Arc<Engine>]>;

/// For an engine that should move on, its fileset's newer generation, if there is one.
type Next<'a> = &'a dyn Fn(&Engine) -> Option<Result<Option<View>>>;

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
    /// For each fileset that cannot be reloaded at present, the warning that was given.
    outages: Arc<Mutex<BTreeMap<PathBuf, String>>>,
}

impl Chain {
    pub(super) fn open(mut lookups: Vec<Lookup>, mut options: RunOptions) -> Result<Self> {
        place_malformed(&mut lookups, &mut options);
        let lookups = &lookups[..];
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
        let engines = Arc::new(Mutex::new(engines.into()));
        Ok(Self { engines, options: Arc::new(options), kept, outages: Arc::default() })
    }

    pub(super) fn engines(&self) -> Engines {
        lock(&self.engines).clone()
    }

    /// Every file of rejects, perhaps more than once.
    pub(super) fn rejects_files(&self) -> Vec<PathBuf> {
        let engines = self.engines();
        let own = engines.iter().filter_map(|engine| engine.setup.options.rejects.as_ref());
        own.chain(&self.options.malformed_rejects).cloned().collect()
    }

    pub(super) fn outages(&self) -> Vec<String> {
        lock(&self.outages).values().cloned().collect()
    }

    /// Whether a run writes rejects, fetched rows or stats.
    pub(super) fn has_side_files(&self) -> bool {
        let saves = |engine: &Arc<Engine>| engine.setup.options.save_fetched.is_some();
        self.options.stats.is_some()
            || !self.rejects_files().is_empty()
            || self.engines().iter().any(saves)
    }

    /// The engines, after those that are `chosen` have moved on, and whether any did. One that
    /// reloads stays where it is while its fileset cannot be opened.
    pub(super) fn refresh(&self, chosen: impl Fn(&Engine) -> bool) -> Result<(Engines, bool)> {
        self.move_on(&|engine| chosen(engine).then(|| self.ride_out(engine)))
    }

    /// Moves every engine on, or fails.
    pub(super) fn reload(&self) -> Result<bool> {
        Ok(self.move_on(&|engine| Some(newer(&engine.fileset, &self.options.resources)))?.1)
    }

    fn move_on(&self, next: Next<'_>) -> Result<(Engines, bool)> {
        let (mut engines, mut moved) = (lock(&self.engines), false);
        for at in 0..engines.len() {
            if let Some(newer) = Self::newer(&engines[at], next)? {
                Arc::make_mut(&mut engines)[at] = newer;
                moved = true;
            }
        }
        Ok((engines.clone(), moved))
    }

    /// The generation that is mapped stays whole while its folder is replaced or copied into.
    fn ride_out(&self, engine: &Engine) -> Result<Option<View>> {
        let (fileset, resources) = (&engine.fileset, &self.options.resources);
        let (found, path) = (newer(fileset, resources), fileset.path());
        let may_pass = |error: &Error| {
            matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Damaged | ErrorKind::Io)
        };
        let mut outages = lock(&self.outages);
        match found {
            Err(error) if engine.mint.is_none() && may_pass(&error) => {
                outages.entry(path.to_owned()).or_insert_with(|| {
                    let generation = fileset.generation();
                    let warning =
                        format!("cannot reload, so generation {generation} still answers: {error}");
                    resources.monitor.warn(&warning);
                    warning
                });
                Ok(None)
            }
            Ok(_) if outages.remove(path).is_some() => {
                resources.monitor.warn(&format!("{path:?} can be reloaded again"));
                found
            }
            found => found,
        }
    }

    /// `None` if neither it nor any of its alternatives moves.
    fn newer(engine: &Engine, next: Next<'_>) -> Result<Option<Arc<Engine>>> {
        let others = engine.otherwise.iter().map(|other| Self::newer(other, next));
        let others = others.collect::<Result<Vec<_>>>()?;
        let own = next(engine).transpose()?;
        let (is_chosen, own) = (own.is_some(), own.flatten());
        if own.is_none() && others.iter().all(Option::is_none) {
            return if is_chosen { engine.check_age().map(|()| None) } else { Ok(None) };
        }
        let mut moved = engine.moved_to(own.as_ref().unwrap_or(&engine.fileset))?;
        for (other, newer) in moved.otherwise.iter_mut().zip(others) {
            newer.into_iter().for_each(|newer| *other = newer);
        }
        Ok(Some(Arc::new(moved)))
    }
}

/// Malformed records go to the first rejects file. A lookup whose misses do not go there gives it up.
fn place_malformed(lookups: &mut [Lookup], run: &mut RunOptions) {
    let first = lookups.iter_mut().map(|it| &mut it.options).find(|it| it.rejects.is_some());
    if !run.rejects_malformed() {
        run.malformed_rejects = None;
    } else if let Some(options) = first.filter(|_| run.malformed_rejects.is_none()) {
        run.malformed_rejects = options.rejects.clone();
        if options.on_hit != Some(OnHit::Drop)
            && options.on_miss.is_some_and(|it| it != OnMiss::Reject)
        {
            options.rejects = None;
        }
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
        let mut opened =
            reference::open(lookup, &options.resources, kept.loading(&options.resources))?;
        opened.files_read.extend(lookup.job_file.clone());
        Ok(OpenReference { name: name(opened.name), ..opened })
    };
    let (setup, fileset) = Setup::new(&lookup.options, options, kept.cache_of(lookup), open)?;
    let engine = Engine::open(setup, &fileset)?;
    kept.add(&engine.fileset);
    Ok(engine)
}
