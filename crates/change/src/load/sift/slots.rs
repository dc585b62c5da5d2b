//! Sets of a generation's slots, at about a bit for each.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use fileset_format::{Damage, Partition, Row, Storage};
use fileset_store::OpenLayer;

/// A slot's offset, were all the partitions of a generation laid end to end.
pub(super) type Slot = u64;

/// Some slots of one generation.
pub struct SlotSet {
    /// Each layer, with the start of each of its partitions.
    layers: Vec<(Arc<OpenLayer>, Vec<Slot>)>,
    /// No two slots are so near that this shift would make them equal.
    shift: u32,
    words: Vec<AtomicU64>,
}

impl SlotSet {
    /// An empty set, unless it would take more than `room_bytes`.
    pub fn within(layers: &[Arc<OpenLayer>], room_bytes: usize) -> Option<Self> {
        let shift = layers.iter().map(|it| it.layout().slot_bytes()).min()?.checked_ilog2()?;
        let mut end = 0;
        let mut start_of = |partition: &Partition| {
            let next = end + partition.storage().bytes().len() as u64;
            std::mem::replace(&mut end, next)
        };
        let mut with_starts = Vec::new();
        for layer in layers {
            with_starts.push((layer.clone(), layer.partitions.iter().map(&mut start_of).collect()));
        }
        let words = (end >> shift) as usize / 64 + 1;
        let empty = || std::iter::repeat_with(AtomicU64::default).take(words).collect();
        (words <= room_bytes / 8).then(|| Self { layers: with_starts, shift, words: empty() })
    }

    /// The slot at a place, if that is in one of the generation's partitions.
    #[inline]
    pub(super) fn slot(&self, (storage, at): (&Storage, usize)) -> Option<Slot> {
        // A storage lies inside its partition, so its address tells which that is.
        let address = std::ptr::from_ref(storage).addr();
        self.layers.iter().find_map(|(layer, starts)| {
            let offset = address.wrapping_sub(layer.partitions.as_ptr().addr());
            starts.get(offset / size_of::<Partition>()).map(|start| start + at as u64)
        })
    }

    /// The row in a slot that [`Self::slot`] gave.
    pub(super) fn row(&self, slot: Slot) -> Result<Row<'_>, Damage> {
        let (layer, starts) = &self.layers[self.layers.partition_point(|it| it.1[0] <= slot) - 1];
        let number = starts.partition_point(|&start| start <= slot) - 1;
        layer.partitions[number].storage().slot((slot - starts[number]) as usize)
    }

    #[inline]
    fn bit(&self, slot: Slot) -> (&AtomicU64, u64) {
        let number = slot >> self.shift;
        (&self.words[(number / 64) as usize], 1 << (number % 64))
    }

    /// Adds the slot at a place. Other threads may be adding too.
    #[inline]
    pub fn add(&self, place: (&Storage, usize)) {
        if let Some((word, bit)) = self.slot(place).map(|slot| self.bit(slot)) {
            word.fetch_or(bit, Relaxed);
        }
    }

    /// Adds a slot, and returns whether it is new. It is quicker, but for one thread at a time.
    #[inline]
    pub(super) fn insert(&self, slot: Slot) -> bool {
        let (word, bit) = self.bit(slot);
        let before = word.load(Relaxed);
        word.store(before | bit, Relaxed);
        before & bit == 0
    }

    /// Whether it has the slot at a place.
    #[inline]
    pub fn has(&self, place: (&Storage, usize)) -> bool {
        let bit = self.slot(place).map(|slot| self.bit(slot));
        bit.is_some_and(|(word, bit)| word.load(Relaxed) & bit != 0)
    }
}
