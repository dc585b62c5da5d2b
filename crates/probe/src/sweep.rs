//! Copies the answers for many keys out of a fileset that cannot stay in memory, a partition at a time.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};

use arrow_buffer::Buffer;
use fileset_format::{Damage, Matches, Shape, Storage, hash_key};
use fileset_keys::{Keys, Point};
use fileset_store::available_memory_bytes;

use crate::batch::Prober;
use crate::index::{Index, Questions, Wanted};
use crate::paging::{Way, is_dense};

/// Where a row's answer was copied: its storage, its offset there and its slots. Zero is a miss.
const STORAGE_BITS: u32 = 15;
const OFFSET_BITS: u32 = 30;
const COUNT_BITS: u32 = 64 - STORAGE_BITS - OFFSET_BITS;

/// The questions of one batch of input, by partition.
pub struct SweptBatch {
    keys: Keys,
    points: Vec<Option<Point>>,
    rows: Vec<u32>,
    /// Where each partition's `rows` begin, and where the last end.
    starts: Vec<u32>,
    places: Vec<AtomicU64>,
}

impl SweptBatch {
    /// Sorts the keys that are wanted by their partitions in the base layer.
    pub fn new(index: &Index, keys: Keys, points: Vec<Option<Point>>, wanted: &[Wanted]) -> Self {
        let (base, questions) = (&index.layers[0], Questions { keys: &keys, points: &points });
        let number = |key: &Wanted| base.number_for(key.hash, questions.point(key.row));
        let mut starts = vec![0; base.partitions.len() + 1];
        wanted.iter().for_each(|key| starts[number(key)] += 1);
        (1..starts.len()).for_each(|at| starts[at] += starts[at - 1]);
        let mut rows = vec![0; wanted.len()];
        for key in wanted.iter().rev() {
            starts[number(key)] -= 1;
            rows[starts[number(key)] as usize] = key.row as u32;
        }
        let places = (0..keys.len()).map(|_| AtomicU64::new(0)).collect();
        Self { keys, points, rows, starts, places }
    }

    fn rows_of(&self, partition: usize) -> &[u32] {
        &self.rows[self.starts[partition] as usize..self.starts[partition + 1] as usize]
    }
}

/// One pass over the base layer's partitions.
pub struct Sweep<'a> {
    index: &'a Index,
    batches: Vec<SweptBatch>,
    backwards: bool,
    /// How many of the last partitions the page cache has room to keep for the next sweep.
    kept: usize,
    /// For each partition and then each layer.
    copies: Vec<OnceLock<Storage>>,
    room_bytes: AtomicUsize,
}

impl<'a> Sweep<'a> {
    /// About what a key's answer takes.
    pub fn answer_bytes(index: &Index) -> usize {
        let base = &index.layers[0];
        let answers =
            base.layer.total(|it| if index.shape == Shape::Group { it.keys } else { it.rows });
        ((base.file_bytes() / answers.max(1)) as usize).max(base.layout().slot_bytes())
    }

    /// The copies may take `room_bytes`.
    pub fn new(
        index: &'a Index,
        batches: Vec<SweptBatch>,
        backwards: bool,
        room_bytes: usize,
    ) -> Self {
        let (base, count) = (&index.layers[0], index.layers[0].partitions.len());
        let cache_bytes = available_memory_bytes().saturating_sub(room_bytes as u64) / 4 * 3;
        let kept = (cache_bytes / base.file_bytes().div_ceil(count as u64)) as usize;
        let copies = (0..count * index.layers.len()).map(|_| OnceLock::new()).collect();
        Self { index, batches, backwards, kept, copies, room_bytes: room_bytes.into() }
    }

    /// The number of turns, which any threads may take, in about their order.
    pub fn turns(&self) -> usize {
        self.index.layers[0].partitions.len()
    }

    /// Copies the answers of one partition's keys. Returns whether there was room.
    pub fn turn(&self, turn: usize) -> Result<bool, Damage> {
        let (layers, number) =
            (&self.index.layers, if self.backwards { self.turns() - 1 - turn } else { turn });
        let bytes = &layers[0].bytes[number];
        let keys: usize = self.batches.iter().map(|batch| batch.rows_of(number).len()).sum();
        let dense = is_dense(keys as u64, bytes.len() as u64);
        if dense {
            bytes.read_in();
        }
        let columns: Vec<usize> = (0..layers[0].layout().columns()).collect();
        let way = if dense { Way::Resident } else { Way::Advised };
        let mut prober = Prober::new(self.index, &columns, Some(way));
        let (mut copies, mut wanted, mut hits) = (vec![Vec::new(); layers.len()], vec![], vec![]);
        copies[0].reserve_exact(
            (keys * Self::answer_bytes(self.index)).min(self.room_bytes.load(Relaxed)),
        );
        for batch in &self.batches {
            let want = |&row: &u32| Wanted {
                hash: hash_key(batch.keys.get(row as usize)),
                row: row as usize,
            };
            wanted.clear();
            wanted.extend(batch.rows_of(number).iter().map(want));
            let questions = Questions { keys: &batch.keys, points: &batch.points };
            prober.find(questions, &mut wanted, |row, found| hits.push((row, found.run())))?;
            let (mut taken_bytes, room_bytes) = (0, self.room_bytes.load(Relaxed));
            for (row, run) in hits.drain(..) {
                let is_its = |layer: &Arc<_>| {
                    Arc::ptr_eq(fileset_store::OpenLayer::layout(layer), run.storage.layout())
                };
                let layer = layers.iter().position(is_its).unwrap_or(0);
                let (copy, storage) = (&mut copies[layer], number * layers.len() + layer);
                let fits =
                    [(storage, STORAGE_BITS), (copy.len(), OFFSET_BITS), (run.count, COUNT_BITS)];
                if taken_bytes + run.bytes() > room_bytes
                    || fits.iter().any(|(it, bits)| it >> bits > 0)
                {
                    return Ok(false);
                }
                let at = run.copy(copy)?;
                taken_bytes += copy.len() - at;
                let place = (storage << OFFSET_BITS | at) << COUNT_BITS | run.count;
                batch.places[row].store(place as u64, Relaxed);
            }
            if self
                .room_bytes
                .fetch_update(Relaxed, Relaxed, |room| room.checked_sub(taken_bytes))
                .is_err()
            {
                return Ok(false);
            }
        }
        for ((copy, layer), home) in
            copies.into_iter().zip(layers).zip(&self.copies[number * layers.len()..])
        {
            let _ = home.set(Storage::new(Buffer::from_vec(copy), layer.layout().clone(), 0));
        }
        bytes.end_scan();
        // Pages that cannot be kept go now, which leaves whole large pages free for the next
        // partition, where the system's own eviction would leave small ones.
        let index_bytes = layers[0].layer.partitions[number].index_bytes() as usize;
        bytes.give_up(index_bytes, dense && turn + self.kept < self.turns());
        Ok(true)
    }

    /// The answers of each batch, once every turn has had room.
    pub fn finish(self) -> impl Iterator<Item = SweptRows> + use<> {
        let copies: Arc<[Storage]> =
            self.copies.into_iter().filter_map(OnceLock::into_inner).collect();
        self.batches.into_iter().map(move |batch| SweptRows {
            copies: copies.clone(),
            places: batch.places.into_iter().map(AtomicU64::into_inner).collect(),
        })
    }
}

/// The answers of one batch.
pub struct SweptRows {
    copies: Arc<[Storage]>,
    places: Vec<u64>,
}

impl SweptRows {
    /// As [`Prober::find`], for keys whose rows count from the batch's row `start`.
    pub fn find<'a>(
        &'a self,
        start: usize,
        wanted: &[Wanted],
        mut hit: impl FnMut(usize, Matches<'a>),
    ) -> Result<(), Damage> {
        const AHEAD: usize = 24;
        let place = |key: &Wanted| {
            let place = self.places[start + key.row] as usize;
            let storage = &self.copies[place >> (OFFSET_BITS + COUNT_BITS)];
            (
                storage,
                place >> COUNT_BITS & ((1 << OFFSET_BITS) - 1),
                place & ((1 << COUNT_BITS) - 1),
            )
        };
        for (done, key) in wanted.iter().enumerate() {
            if let Some((storage, at, _)) = wanted.get(done + AHEAD).map(place) {
                storage.prefetch(at, storage.layout().slot_bytes());
            }
            if let (storage, at, count @ 1..) = place(key) {
                hit(key.row, Matches { first: storage.slot(at)?, count });
            }
        }
        Ok(())
    }
}
