//! Asks the system for the pages that a batch of lookups is about to read.

use fileset_format::{Run, Shape, tree};
use fileset_store::OpenLayer;

use crate::index::{Index, Questions, Wanted};
use crate::paging::Requests;
use crate::search::Search;

/// Walks the way that the lookups will, asking at each step for all the pages of the next. Damage is
/// left for the lookups to report.
#[inline(never)]
pub(crate) fn advise(
    index: &Index,
    layer: &OpenLayer,
    (questions, wanted): (Questions<'_>, &[Wanted]),
    columns: &[usize],
) {
    /// A longer group is read ahead by the system, or not needed whole.
    const MAX_RUN_BYTES: usize = 256 << 10;
    let (mut requests, slot_bytes) = (Requests::new(layer), layer.layout().slot_bytes());
    let locate = |key: &Wanted| {
        let (point, number) =
            (questions.point(key.row), layer.number_for(key.hash, questions.point(key.row)));
        let (partition, at) =
            (&layer.partitions[number], layer.partitions[number].locate(key.hash));
        requests.add(number, at, partition.entry_bytes());
        (number, point, Run { storage: partition.storage(), at, count: 1 })
    };
    let mut runs: Vec<_> = wanted.iter().map(locate).collect();
    requests.send();
    if index.shape != Shape::Single {
        runs.retain_mut(|(.., run)| {
            Run::of_header(run.storage, run.at).map(|(_, own)| *run = own).is_some()
        });
        let is_searched =
            |run: &Run<'_>| index.shape == Shape::Ordered && run.count >= tree::MIN_SLOTS;
        let mut searched: Vec<_> = runs.iter_mut().filter(|(.., run)| is_searched(run)).collect();
        searched.iter().for_each(|(number, _, run)| requests.add(*number, run.tree_offset(), 128));
        requests.send();
        let mut descents: Vec<_> =
            searched.iter().map(|(_, point, run)| Search::new(*run).descent(*point)).collect();
        while descents.iter().any(|descent| !descent.is_done()) {
            for (descent, (number, _, run)) in descents.iter_mut().zip(&searched) {
                if !descent.is_done() {
                    descent.step();
                    requests.add(
                        *number,
                        descent.next_offset(run.storage.bytes()),
                        usize::from(!descent.is_done()),
                    );
                }
            }
            requests.send();
        }
        for (descent, (.., run)) in descents.iter().zip(&mut searched) {
            *run = Run { at: run.offset(descent.guess(run.count)), count: 1, ..*run };
        }
        runs.iter().for_each(|(number, _, run)| {
            requests.add(*number, run.at, run.bytes().min(MAX_RUN_BYTES))
        });
        requests.send();
    }
    for (number, _, run) in runs.iter().filter(|_| layer.layout().has_heap()) {
        let rows = run.rows().take(MAX_RUN_BYTES / slot_bytes + 1).map_while(Result::ok);
        rows.flat_map(|row| row.heap_offsets(columns))
            .for_each(|at| requests.add(*number, at, 256));
    }
    requests.send();
}
