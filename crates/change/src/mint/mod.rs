//! Surrogate keys: adds unknown keys to a fileset, each with a number that it has never held.

use std::collections::HashSet;
use std::ops::Range;
use std::time::Duration;

use arrow_array::{ArrayRef, BooleanArray};
use fileset_common::{Error, ErrorKind, Guards, Period, Resources, Result, when_free};
use fileset_format::hash_key;
use fileset_keys::{KeyState, Keys};
use fileset_lookup::{Engine, Mint, View};

use crate::provenance::{MADE_BY, read_options};
use crate::publish::begin_change;
use crate::update::log::is_versioned;
use crate::update::{Changes, apply};

mod elsewhere;
mod highest;

pub(crate) use highest::{carry_highest, keep_highest};

/// How long a run waits for another writer, which may be another run that mints.
const LOCK_PATIENCE: Period = Period(Duration::from_secs(60));

/// Mints for one run, whose generations replace each other, so that the one before it is kept.
pub struct Minter {
    resources: Resources,
    published: Option<u64>,
    /// For each alternative, the layers whose numbers are known to be passed.
    scanned: Vec<HashSet<u64>>,
}

impl Minter {
    /// For a run that has minted nothing yet.
    pub fn new(resources: Resources) -> Self {
        Self { resources, published: None, scanned: Vec::new() }
    }

    /// Adds those of the keys that the current generation lacks, in order, and returns their numbers
    /// once they are durable. Each of the `pieces` has a column for each part of the key.
    pub fn mint(&mut self, engine: &Engine, pieces: &[Vec<ArrayRef>]) -> Result<Range<i64>> {
        // In an object store, a rival shows only when it has published first.
        let monitor = self.resources.monitor.clone();
        when_free(Some(LOCK_PATIENCE), &monitor, || self.try_to_mint(engine, pieces))
    }

    fn try_to_mint(&mut self, engine: &Engine, pieces: &[Vec<ArrayRef>]) -> Result<Range<i64>> {
        let (mut transaction, current) = begin_change(engine.fileset.path(), &self.resources)?;
        let engine = engine.moved_to(&current)?;
        let (Some(mint), pieces) = (&engine.mint, new_keys(&engine.fileset, pieces)?) else {
            return Ok(0..0);
        };
        if pieces.is_empty() {
            return Ok(0..0);
        }
        let name = current.definition().schema.field(mint.column).name();
        let first = highest::highest(&transaction, &current, name, &self.resources)?;
        let mut scanned = self.scanned.clone();
        let first = elsewhere::highest((&engine, mint), first, &mut scanned, &self.resources)?;
        let count: usize = pieces.iter().map(|piece| piece[0].len()).sum();
        let end = first.checked_add(1 + count as i64);
        let end = end.ok_or_else(|| Error::new(ErrorKind::BadValue, "the numbers have run out"))?;

        let mut numbers = first + 1..end;
        let built = read_options(&current.manifest().properties)?.spelling()?;
        let rows = pieces.iter().map(|piece| mint.members((&engine, &built), piece, &mut numbers));
        let spelling = engine.fileset.spelling();
        let mut changes =
            Changes::of_rows(current.clone(), rows, spelling, &self.resources, &transaction)?;
        if is_versioned(&current) {
            pieces.iter().try_for_each(|it| forget_versions(&changes, &engine.fileset, it))?;
        }
        let properties = &mut changes.manifest.properties;
        highest::record(properties, name, end - 1, transaction.generation());
        properties.entry([Mint::FRESH, name].concat()).or_insert((first + 1).to_string());
        properties.extend(mint.properties());
        properties.insert(MADE_BY.into(), "mint".into());
        if self.published == Some(current.generation()) {
            transaction.supersede();
        }
        let report = apply(changes, transaction, &Guards::default(), &self.resources)?;
        (self.published, self.scanned) = (Some(report.generation), scanned);
        Ok(first + 1..end)
    }
}

/// A deleted key remembers its version, to which a new member would lose unless it is deleted anew.
fn forget_versions(changes: &Changes, fileset: &View, piece: &[ArrayRef]) -> Result<()> {
    let (keys, mut scatter) = (encode(fileset, piece), changes.loading.staging.scatter());
    let mut tombstone = Vec::new();
    for key in (0..keys.len()).map(|row| keys.get(row)) {
        tombstone.clear();
        fileset.codec().write_tombstone(key, &[], &mut tombstone);
        scatter.push(hash_key(key), 0, &tombstone)?;
    }
    Ok(())
}

fn encode(fileset: &View, piece: &[ArrayRef]) -> Keys {
    let mut keys = Keys::default();
    fileset.key_encoder().encode(piece, piece[0].len(), &mut keys);
    keys
}

/// The first of each key that the fileset lacks. No piece is left empty.
fn new_keys(fileset: &View, pieces: &[Vec<ArrayRef>]) -> Result<Vec<Vec<ArrayRef>>> {
    let encoded: Vec<_> = pieces.iter().map(|piece| encode(fileset, piece)).collect();
    let (mut seen, mut new) =
        (HashSet::with_capacity(encoded.iter().map(Keys::len).sum()), Vec::new());
    for (piece, keys) in pieces.iter().zip(&encoded) {
        let is_new = fileset.has_keys(keys)?.into_iter().enumerate().map(|(row, is_known)| {
            !is_known && keys.state(row) == KeyState::Key && seen.insert(keys.get(row))
        });
        let is_new = BooleanArray::from(is_new.collect::<Vec<_>>());
        if is_new.true_count() > 0 {
            let columns = piece.iter().map(|column| arrow_select::filter::filter(column, &is_new));
            new.push(columns.collect::<Result<_, _>>()?);
        }
    }
    Ok(new)
}
