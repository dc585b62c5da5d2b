//! The second pass: the bins of a partition are sorted, one at a time, and written out.

use std::sync::Mutex;

use fileset_format::hash_row;

use crate::bin::{Bin, Block, lock};
use crate::budget::Budget;
use crate::duplicates::Duplicates;
use crate::entries::{Entries, Screen};
use crate::error::Error;
use crate::merge::Merge;
use crate::plan::{MAX_BITS, Plan};
use crate::record::{Record, prefetched, records_in, sort_bin};
use crate::spill::Spill;
use crate::writer::{PartitionWriter, Sink};

/// All the rows of one layer, in bins.
#[derive(Debug)]
pub struct Staged<'a> {
    budget: &'a Budget,
    bins: &'a [Mutex<Bin>],
    /// How they will be laid out.
    pub plan: Plan,
}

impl<'a> Staged<'a> {
    /// The most partitions that staged rows can make, as a power of two.
    pub const MAX_PARTITION_BITS: u32 = MAX_BITS;

    pub(crate) fn new(budget: &'a Budget, bins: &'a [Mutex<Bin>], plan: Plan) -> Self {
        Self { budget, bins, plan }
    }

    /// The size of the rows as staged, which is more than their partitions will take.
    pub fn bytes(&self) -> u64 {
        self.bins.iter().map(|bin| lock(bin).bytes).sum()
    }

    /// One partition's share of [`Self::bytes`].
    pub fn partition_bytes(&self, partition: usize) -> u64 {
        self.bins_of(partition).iter().map(|bin| lock(bin).bytes).sum()
    }

    fn bins_of(&self, partition: usize) -> &[Mutex<Bin>] {
        let count = 1 << (MAX_BITS - self.plan.bits);
        &self.bins[partition * count..][..count]
    }

    /// A salt that follows from the partition's rows and a seed, and so differs between unlike ones.
    pub fn salt(&self, partition: usize, seed: u64) -> u64 {
        let digests = self.bins_of(partition).iter().map(|bin| lock(bin).digest);
        let words: Vec<_> = digests.chain([partition as u64, seed]).map(u64::to_le_bytes).collect();
        hash_row(words.as_flattened())
    }

    /// Writes the keys of a partition that pass the screen, and lets go of their rows. `progress`
    /// hears of the staged bytes that are done, and returns whether to go on.
    pub fn write<S: Sink>(
        &self,
        partition: usize,
        writer: &mut PartitionWriter<S>,
        screen: Option<Screen<'_>>,
        progress: impl Fn(u64) -> bool,
    ) -> Result<Duplicates, Error> {
        let mut entries = Entries::new(&self.plan, partition, writer, self.budget, screen);
        self.in_order(partition, progress, |records| entries.push_all(records))?;
        entries.finish()
    }

    /// Gives `each` a partition's loose rows in order, each with its position, and lets go of them.
    pub fn each_row(
        &self,
        partition: usize,
        progress: impl Fn(u64) -> bool,
        mut each: impl FnMut(&[u8], u64) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.in_order(partition, progress, |records| {
            let mut records = (0..records.len()).map(|at| prefetched(records, at));
            records.try_for_each(|record| each(record.row_bytes(), record.position()))
        })
    }

    /// Gives `each` the records of a partition, some at a time.
    fn in_order(
        &self,
        partition: usize,
        progress: impl Fn(u64) -> bool,
        mut each: impl FnMut(&[Record<'_>]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut arena = Vec::new();
        for bin in self.bins_of(partition) {
            let (blocks, bytes) = {
                let mut bin = lock(bin);
                (std::mem::take(&mut bin.blocks), bin.bytes)
            };
            self.sort(blocks, &mut arena, &mut each)?;
            if !progress(bytes) {
                return Err(Error::Cancelled);
            }
        }
        Ok(())
    }

    /// Gives `each` the records of a bin in order, through a merge if they exceed the budget.
    fn sort(
        &self,
        mut blocks: Vec<(Block, usize)>,
        arena: &mut Vec<u8>,
        mut each: impl FnMut(&[Record<'_>]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let spill = Spill::new(self.budget.spill_folder.clone());
        let codec = &self.plan.rules.codec;
        let mut merge = Merge::new(&spill, codec);
        while !blocks.is_empty() {
            let taken: Vec<_> = blocks.drain(..self.blocks_that_fit(&blocks)).collect();
            let records = sort_bin(Self::load(&taken, arena)?, codec);
            match blocks.is_empty() && merge.is_empty() {
                true => each(&records)?,
                false => merge.add(&records)?,
            }
        }
        merge.finish(|record| each(&[record]))
    }

    fn blocks_that_fit(&self, blocks: &[(Block, usize)]) -> usize {
        let mut cost = 0;
        let fitting = blocks.iter().take_while(|(block, records)| {
            cost += records * Record::sort_bytes(&self.plan.rules.codec);
            cost += if let Block::Spilled(_, extent) = block { extent.len } else { 0 };
            cost <= self.budget.sort_bytes
        });
        fitting.count().max(1)
    }

    fn load<'b>(
        blocks: &'b [(Block, usize)],
        arena: &'b mut Vec<u8>,
    ) -> Result<Vec<Record<'b>>, Error> {
        let spilled = || {
            blocks.iter().filter_map(|(block, _)| match block {
                Block::Spilled(spill, extent) => Some((spill, *extent)),
                Block::Resident(_) => None,
            })
        };
        spilled().for_each(|(spill, extent)| spill.will_need(extent));
        let total: usize = spilled().map(|(_, extent)| extent.len).sum();
        if arena.capacity() < total {
            // Let go first: growing in place could hold the old and the new at once.
            *arena = Vec::new();
            arena.reserve_exact(total + total / 32);
        }
        let mut at = 0;
        for (spill, extent) in spilled() {
            spill.read(extent, arena, at)?;
            at += extent.len;
        }
        let mut unread = &arena[..total];
        let mut records = Vec::with_capacity(blocks.iter().map(|(_, records)| records).sum());
        for (block, _) in blocks {
            let bytes = match block {
                Block::Resident(bytes) => bytes,
                Block::Spilled(_, extent) => unread.split_off(..extent.len).unwrap_or_default(),
            };
            records.extend(records_in(bytes));
        }
        Ok(records)
    }
}
