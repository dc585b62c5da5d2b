//! The highest number that a column of surrogate keys has held, which the manifest remembers.

use std::collections::HashSet;
use std::sync::Arc;

use arrow_array::RecordBatch;
use fileset_common::{Error, ErrorKind, Resources, Result, parallel};
use fileset_format::{Manifest, OnDuplicate, Shape};
use fileset_lookup::properties::Properties;
use fileset_lookup::{Mint, View};
use fileset_probe::History;
use fileset_store::{OpenLayer, Transaction};

use crate::provenance::MADE_BY;
use crate::publish::view_of;
use crate::scan::{Collector, Piece, Stop};

/// With a column's name, the property that holds the number.
const HIGHEST: &str = "minted:";
/// With a column's name, the property that holds the last generation whose layers that number covers.
const COVERED: &str = "minted_through:";

fn read<T: std::str::FromStr>(properties: &Properties, prefix: &str, column: &str) -> Option<T> {
    properties.get(&format!("{prefix}{column}"))?.parse().ok()
}

pub(super) fn record(properties: &mut Properties, column: &str, highest: i64, generation: u64) {
    properties.insert(format!("{HIGHEST}{column}"), highest.to_string());
    properties.insert(format!("{COVERED}{column}"), generation.to_string());
}

/// Takes over the numbers of every kept generation, so that no rebuild or rollback forgets them.
pub(crate) fn carry_highest(transaction: &Transaction, properties: &mut Properties) -> Result<()> {
    let earlier = transaction.kept()?.into_iter().flat_map(|kept| kept.properties);
    for (name, number) in earlier.filter(|(name, _)| name.starts_with(HIGHEST)) {
        let own = properties.entry(name).or_default();
        if own.parse::<i64>().ok() < number.parse().ok() {
            *own = number;
        }
    }
    Ok(())
}

/// Before an update, which may remove them: notes the numbers that came by other ways than minting.
/// Those that were minted are fresh no longer.
pub(crate) fn keep_highest(
    current: &View,
    properties: &mut Properties,
    resources: &Resources,
) -> Result<()> {
    properties.retain(|name, _| !name.starts_with(Mint::FRESH));
    let own = &current.manifest().properties;
    for column in own.keys().filter_map(|name| name.strip_prefix(HIGHEST)) {
        match uncovered(current, column, &mut HashSet::new(), resources) {
            // A rebuild has dropped the column or put other values in it, which the next mint tells.
            Err(error) if matches!(error.kind(), ErrorKind::Usage | ErrorKind::BadValue) => {}
            highest => record(properties, column, highest?, current.generation()),
        }
    }
    Ok(())
}

/// No number above this has been in the column, as far as any kept generation knows. At least 0.
pub(super) fn highest(
    transaction: &Transaction,
    current: &View,
    column: &str,
    resources: &Resources,
) -> Result<i64> {
    let (mut scanned, mut properties) = (HashSet::new(), Properties::new());
    carry_highest(transaction, &mut properties)?;
    let mut highest = uncovered(current, column, &mut scanned, resources)?;
    if let Some(given) = read(&properties, HIGHEST, column) {
        return Ok(highest.max(given));
    }
    // Until the first mint, no update knew to note the numbers that it removed.
    let is_built = |it: &Manifest| it.properties.get(MADE_BY).is_none_or(|by| by == "build");
    let mut later = current.manifest().clone();
    for kept in
        transaction.kept()?.into_iter().rev().filter(|it| it.generation < current.generation())
    {
        if is_built(&later) || kept.format1.is_some() {
            break;
        }
        let earlier = view_of(transaction.open(Some(kept.generation))?)?;
        highest = match uncovered(&earlier, column, &mut scanned, resources) {
            Err(error) if error.kind() == ErrorKind::BadValue => highest,
            found => highest.max(found?),
        };
        later = kept;
    }
    Ok(highest)
}

/// The highest of the recorded number and of those in the layers that it does not cover.
pub(super) fn uncovered(
    fileset: &View,
    column: &str,
    scanned: &mut HashSet<u64>,
    resources: &Resources,
) -> Result<i64> {
    let properties = &fileset.manifest().properties;
    let (covered, mut highest) =
        (read(properties, COVERED, column), read(properties, HIGHEST, column).unwrap_or(0));
    for layer in fileset.layers() {
        if Some(layer.layer.generation) > covered && scanned.insert(layer.layer.generation) {
            highest = highest.max(in_layer(fileset, layer, fileset.column(column)?, resources)?);
        }
    }
    Ok(highest)
}

/// The highest number as a layer's profile has it, where that counts just the rows that were kept.
fn profiled(fileset: &View, layer: &OpenLayer, column: usize) -> Option<i64> {
    let definition = fileset.definition();
    let data_type = definition.schema.field(column).data_type();
    let is_exact = data_type.is_signed_integer()
        && matches!(definition.on_duplicate, OnDuplicate::Error | OnDuplicate::All);
    // A shared build leaves room for the greatest number of the type.
    let most = i64::MAX >> (64 - 8 * data_type.primitive_width().filter(|_| is_exact)?);
    layer.layer.profile.greatest(column).try_into().ok().filter(|&greatest| greatest < most)
}

fn in_layer(
    fileset: &View,
    layer: &Arc<OpenLayer>,
    column: usize,
    resources: &Resources,
) -> Result<i64> {
    const PIECE_BYTES: usize = 16 << 20;
    const BATCH_BYTES: usize = 256 << 10;
    if let Some(highest) = profiled(fileset, layer, column) {
        return Ok(highest);
    }
    let (layers, columns) = (std::slice::from_ref(layer), [column]);
    let pieces: Vec<_> = Piece::all(layer.file_bytes(), PIECE_BYTES).collect();
    let highest = parallel::each(pieces.len(), resources.thread_count(), |at| {
        let (mut collector, mut highest) = (Collector::new(fileset, &columns, BATCH_BYTES)?, 0);
        let mut note = |batch: Option<RecordBatch>| {
            let Some(batch) = batch else { return Ok::<_, Error>(()) };
            let numbers = Mint::numbers(fileset, column, batch.column(0))?;
            highest = numbers.iter().flatten().fold(highest, i64::max);
            resources.monitor.advance(0)
        };
        let scanned = pieces[at].each_key(layers, |run, head| {
            let mut add = |row: Result<_, _>| Ok::<_, Stop>(note(collector.push(row?)?)?);
            match fileset.shape() {
                Shape::Ordered => History::new(layers, head.key()?)?.rows().try_for_each(add),
                _ if head.is_tombstone() => Ok(()),
                _ => run.rows().try_for_each(&mut add),
            }
        });
        scanned.map_err(|stop| stop.within(fileset))?;
        note(collector.finish()?).map(|()| highest)
    });
    Ok(highest?.into_iter().max().unwrap_or(0))
}
