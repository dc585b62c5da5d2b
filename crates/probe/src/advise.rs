//! Asks for the pages that a batch of lookups is about to read: the system, or an object store.

use std::convert::Infallible;

use fileset_format::line::LINE_BYTES;
use fileset_format::{Damage, Partition, Run, Shape, tree};
use fileset_keys::Point;
use fileset_store::{OpenLayer, PartitionBytes};

use crate::index::{Index, Questions, Wanted};
use crate::paging::{Requests, Watch};
use crate::search::Search;

/// One key in one layer.
struct Lookup<'a> {
    bytes: &'a PartitionBytes,
    partition: &'a Partition,
    hash: u64,
    point: Point,
}

fn lookups<'a>(
    layer: &'a OpenLayer,
    (questions, wanted): (Questions<'_>, &[Wanted]),
) -> impl Iterator<Item = Lookup<'a>> {
    wanted.iter().map(move |&Wanted { hash, row }| {
        let point = questions.point(row);
        let number = layer.number_for(hash, point);
        Lookup { bytes: &layer.bytes[number], partition: &layer.partitions[number], hash, point }
    })
}

/// Starts reading what these lookups need of a layer, whose lines have been asked for.
#[inline(never)]
pub(crate) fn advise(
    index: &Index,
    layer: &OpenLayer,
    asked: (Questions<'_>, &[Wanted]),
    columns: &[usize],
) {
    let Ok(()) =
        walk::<Infallible>(index, lookups(layer, asked).collect(), (columns, false), |it| {
            it.send();
            Ok(())
        });
}

/// Fetches what these lookups need of remote layers. All layers go in step, and no filter is
/// fetched, since a round trip costs far more than a page that was not needed.
#[inline(never)]
pub(crate) fn fetch(
    index: &Index,
    asked: (Questions<'_>, &[Wanted]),
    columns: &[usize],
    watch: &mut Watch,
) -> Result<(), Damage> {
    let layers = index.remote_layers();
    if layers.is_empty() || asked.1.is_empty() {
        return Ok(());
    }
    let (wants_whole, mut hashes) =
        (watch.note_fetch(), Vec::from_iter(asked.1.iter().map(|it| it.hash)));
    hashes.sort_unstable();
    hashes.dedup();
    // Keys that repeat within a batch may well be all that there are.
    let are_varied = 2 * hashes.len() > asked.1.len();
    let keys = (hashes.len() as u64).max(if are_varied { index.paging.expected_keys() } else { 0 });
    let dense = layers.iter().filter(|layer| wants_whole || layer.pays_to_fetch_whole(keys));
    PartitionBytes::fetch_whole(dense.flat_map(|layer| &layer.bytes))
        .map_err(|_| Damage::UNFETCHED)?;

    let all = layers.into_iter().flat_map(|layer| lookups(layer, asked));
    let (lookups, mut lines) =
        (Vec::from_iter(all.filter(|it| !it.bytes.is_all_here())), Requests::new());
    lookups
        .iter()
        .for_each(|it| lines.add(it.bytes, it.partition.line_offset(it.hash), LINE_BYTES));
    lines.fetch()?;
    walk(index, lookups, (columns, true), Requests::fetch)
}

/// Walks the way that the lookups will, asking at each step for all the pages of the next. Damage is
/// left for the lookups to report. Where `send` `waits`, long values are asked for to their ends.
fn walk<'a, E>(
    index: &Index,
    lookups: Vec<Lookup<'a>>,
    (columns, waits): (&[usize], bool),
    send: impl Fn(&mut Requests<'a>) -> Result<(), E>,
) -> Result<(), E> {
    /// A longer group is read ahead by the system, or not needed whole.
    const MAX_RUN_BYTES: usize = 256 << 10;
    const USUAL_VALUE_BYTES: usize = 256;
    let mut requests = Requests::new();
    let locate = |it: Lookup<'a>| {
        let at = it.partition.locate(it.hash);
        requests.add(it.bytes, at, it.partition.entry_bytes());
        (Run { storage: it.partition.storage(), at, count: 1 }, it)
    };
    let mut runs: Vec<_> = lookups.into_iter().map(locate).collect();
    send(&mut requests)?;
    if index.shape != Shape::Single {
        runs.retain_mut(|(run, it)| {
            let header = Run::of_header(run.storage, run.at).filter(|(hash, _)| *hash == it.hash);
            header.map(|(_, own)| *run = own).is_some()
        });
        let is_searched =
            |run: &Run<'_>| index.shape == Shape::Ordered && run.count >= tree::MIN_SLOTS;
        let mut searched: Vec<_> = runs.iter_mut().filter(|(run, _)| is_searched(run)).collect();
        searched.iter().for_each(|(run, it)| requests.add(it.bytes, run.tree_offset(), 128));
        send(&mut requests)?;
        let mut descents: Vec<_> =
            searched.iter().map(|(run, it)| Search::new(*run).descent(it.point)).collect();
        while descents.iter().any(|descent| !descent.is_done()) {
            for (descent, (run, it)) in descents.iter_mut().zip(&searched) {
                if !descent.is_done() {
                    descent.step();
                    let at = descent.next_offset(run.storage.bytes());
                    requests.add(it.bytes, at, usize::from(!descent.is_done()));
                }
            }
            send(&mut requests)?;
        }
        for (descent, (run, _)) in descents.iter().zip(&mut searched) {
            *run = Run { at: run.offset(descent.guess(run.count)), count: 1, ..*run };
        }
        runs.iter()
            .for_each(|(run, it)| requests.add(it.bytes, run.at, run.bytes().min(MAX_RUN_BYTES)));
        send(&mut requests)?;
    }
    let mut values = Vec::new();
    for (run, it) in runs.iter().filter(|(run, _)| run.storage.layout().has_heap()) {
        let count = run.count.min(MAX_RUN_BYTES / run.storage.layout().slot_bytes() + 1);
        let rows = (0..count).map_while(|index| run.storage.sound_slot(run.offset(index)));
        values.extend(
            rows.flat_map(|row| row.heap_offsets(columns)).map(|at| (it.bytes, run.storage, at)),
        );
    }
    values.iter().for_each(|&(bytes, _, at)| requests.add(bytes, at, USUAL_VALUE_BYTES));
    send(&mut requests)?;
    for &(bytes, storage, at) in values.iter().filter(|_| waits) {
        requests.add(bytes, at, storage.heap_value_bytes(at));
    }
    send(&mut requests)
}
