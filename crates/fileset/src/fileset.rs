//! An open fileset.

use std::path::Path;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use fileset_change::format1;
use fileset_change::load::budget_for_this_run;
use fileset_common::{Address, Error, ErrorKind, ReadOptions, Resources, Result};
use fileset_keys::{Direction, Value};
use fileset_lookup::{Record, View};
use fileset_store::{Location, Snapshot};
use fileset_values::Spelling;

/// One generation of a fileset, mapped into memory.
///
/// It never changes, whatever is published meanwhile. Clones are cheap and share everything, and
/// any number of threads may use it at once.
#[derive(Debug, Clone)]
pub struct Fileset {
    pub(crate) view: View,
}

/// The files that an `earlier` generation has mapped are not mapped again.
fn open_at(location: Location, earlier: Option<&View>, resources: &Resources) -> Result<View> {
    open_found(&location.clone(), location, earlier, resources)
}

/// `found` saves a remote fileset's pointer from being read again.
fn open_found(
    found: &Location,
    location: Location,
    earlier: Option<&View>,
    resources: &Resources,
) -> Result<View> {
    let budget = || Ok(budget_for_this_run(resources.memory_bytes()?, resources));
    let snapshot = Snapshot::open_after(found, earlier.map(View::snapshot))?;
    let snapshot = format1::load(snapshot, budget, &resources.monitor)?;
    let spelling = earlier.map_or_else(Spelling::default, |it| it.spelling().clone());
    View::new(snapshot, Some(location), spelling)?.looking(earlier.and_then(View::direction))
}

/// See [`Fileset::newer`].
pub(crate) fn newer(view: &View, resources: &Resources) -> Result<Option<View>> {
    let Some(location) = view.location().filter(|it| it.generation.is_none()) else {
        return Ok(None);
    };
    // The number alone cannot tell that it is the same: the path may lead to another fileset by now.
    let held = location.hold()?;
    let generation = held.resolve()?;
    let is_same = generation == view.generation()
        && held.folder.manifest(generation).is_ok_and(|current| current == *view.manifest());
    let found = if location.folder.is_remote() { &held } else { location };
    (!is_same).then(|| open_found(found, location.clone(), Some(view), resources)).transpose()
}

impl Fileset {
    /// Opens the current generation of `path`, or the one that `PATH@3` or `PATH@-1` [pins](Self::pinned).
    /// It never waits for a writer, needs no write access, and costs the same at any number of rows.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_within(path, &Resources::default())
    }

    /// As [`Self::open`]. A fileset of format 1 is converted as it opens, within these resources.
    pub fn open_within(path: impl AsRef<Path>, resources: &Resources) -> Result<Self> {
        if let Some(address) = Address::of_path(path.as_ref()) {
            return Err(Error::usage(format!(
                "{address} is a URL of a database, where a fileset is needed"
            )));
        }
        let location = Location::parse(path.as_ref());
        resources.limit(&location.folder)?;
        Ok(Self { view: open_at(location, None, resources)? })
    }

    /// The same fileset, reading the text of keys by these options' date format, time zone and
    /// decimal mark.
    pub fn reading(&self, options: &ReadOptions) -> Result<Self> {
        Ok(Self { view: self.view.reading(options)? })
    }

    /// The same as-of fileset, with lookups that go this way from their point.
    pub fn looking(&self, direction: Direction) -> Result<Self> {
        Ok(Self { view: self.view.clone().looking(Some(direction))? })
    }

    /// The generation that is current now, unless that is this one or this one is pinned.
    pub fn newer(&self) -> Result<Option<Self>> {
        Ok(newer(&self.view, &Resources::default())?.map(|view| Self { view }))
    }

    /// The same generation, pinned: while the result or a clone of it lives, no writer removes the
    /// generation, so other processes can open `PATH@GENERATION`. Fails with
    /// [`ErrorKind::NotFound`] if it has been removed already.
    pub fn pinned(&self) -> Result<Self> {
        let Some(location) = self.view.location().filter(|it| it.generation.is_none()) else {
            return Ok(self.clone());
        };
        let location = Location { generation: Some(self.generation()), ..location.clone() };
        let view = open_at(location, Some(&self.view), &Resources::default())?;
        if view.manifest() != self.view.manifest() {
            let message = format!("{:?} leads to another fileset by now", self.path());
            return Err(Error::new(ErrorKind::NotFound, message));
        }
        Ok(Self { view })
    }

    /// The fileset's folder, or its URL without secrets.
    pub fn path(&self) -> &Path {
        self.view.path()
    }

    /// The number of this generation.
    pub fn generation(&self) -> u64 {
        self.view.generation()
    }

    /// The number of rows.
    pub fn rows(&self) -> u64 {
        self.view.rows()
    }

    /// The columns, key columns included.
    pub fn schema(&self) -> SchemaRef {
        self.view.schema()
    }

    /// Whether it has ranges or as-of rows, so that a lookup takes a point.
    pub fn has_points(&self) -> bool {
        self.view.point_encoder().is_some()
    }

    /// The place of a column in the schema.
    pub fn column(&self, name: &str) -> Result<usize> {
        self.view.column(name)
    }

    /// The first row that matches, given one value for each key column. Allocates nothing.
    #[inline]
    pub fn get(&self, key: &[Value<'_>]) -> Result<Option<Record<'_>>> {
        self.view.get(key)
    }

    /// Every row that matches, in source order. `at` is for ranges and as-of. Allocates nothing.
    #[inline]
    pub fn matches(
        &self,
        key: &[Value<'_>],
        at: Option<Value<'_>>,
    ) -> Result<impl Iterator<Item = Result<Record<'_>>> + use<'_>> {
        self.view.matches(key, at)
    }

    /// As [`Self::matches`]; but with no `at`, all of a key's ranges or as-of rows, in order of start.
    pub fn get_all(&self, key: &[Value<'_>], at: Option<Value<'_>>) -> Result<Vec<Record<'_>>> {
        self.view.get_all(key, at)
    }

    /// [`Self::get_all`], as Arrow.
    pub fn get_batch(&self, key: &[Value<'_>], at: Option<Value<'_>>) -> Result<RecordBatch> {
        self.view.get_batch(key, at)
    }
}
