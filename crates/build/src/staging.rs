//! The first pass: rows from many threads are scattered into bins by the high bits of their hash.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use fileset_format::{Census, hash_row, partition_of, prefetch};

use crate::bin::{Bin, Block, lock};
use crate::budget::{BINS, Budget};
use crate::duplicates::Rules;
use crate::error::Error;
use crate::plan::{MAX_BITS, Plan, Survey};
use crate::record::{Record, records_in};
use crate::sort::Staged;
use crate::spill::Spill;

const SPILL_FILES: usize = 16;

/// A block that one thread is filling.
#[derive(Debug, Default, Clone)]
struct OpenBlock {
    bytes: Vec<u8>,
    records: usize,
    digest: u64,
}

/// Collects the rows of one layer.
#[derive(Debug)]
pub struct Staging {
    budget: Budget,
    rules: Rules,
    bins: Vec<Mutex<Bin>>,
    resident_bytes: AtomicUsize,
    idle: Mutex<Vec<(Vec<OpenBlock>, Survey)>>,
}

impl Staging {
    /// An empty staging area.
    pub fn new(budget: Budget, rules: Rules) -> Self {
        let bins = (0..BINS).map(|_| Mutex::default()).collect();
        let this = Self { bins, budget, rules, resident_bytes: 0.into(), idle: Mutex::default() };
        this.renew_bins();
        this
    }

    /// Returns what the bins held.
    fn renew_bins(&self) -> Vec<Block> {
        let mut blocks = Vec::new();
        for bins in self.bins.chunks(BINS / SPILL_FILES) {
            let spill = Arc::new(Spill::new(self.budget.spill_folder.clone()));
            for bin in bins {
                let empty = Bin { spill: Some(spill.clone()), ..Bin::default() };
                let held = std::mem::replace(&mut *lock(bin), empty);
                blocks.extend(held.blocks.into_iter().map(|(block, _)| block));
            }
        }
        blocks
    }

    /// The rules of its rows.
    pub fn rules(&self) -> &Rules {
        &self.rules
    }

    /// A way in for one thread's rows.
    pub fn scatter(&self) -> Scatter<'_> {
        let fresh = || (vec![OpenBlock::default(); BINS], Survey::new(&self.rules));
        let (open, survey) = lock(&self.idle).pop().unwrap_or_else(fresh);
        Scatter { staging: self, open, survey: Some(survey) }
    }

    fn close_all(&self) -> Result<Survey, Error> {
        let mut all = Survey::new(&self.rules);
        for (open, survey) in lock(&self.idle).drain(..) {
            all.absorb(&survey);
            for (bin, mut block) in open.into_iter().enumerate() {
                self.close(bin, &mut block, true)?;
            }
        }
        Ok(all)
    }

    /// Ends the first pass for a base layer, or else a later one. Rows that come later are lost.
    pub fn finish(&self, is_base: bool) -> Result<Staged<'_>, Error> {
        let survey = self.close_all()?;
        let bytes = self.bins.iter().map(|bin| lock(bin).bytes).sum();
        let plan = Plan::new(&self.rules, &survey, bytes, is_base);
        if !plan.fences.is_empty() {
            let blocks = Mutex::new(self.renew_bins());
            std::thread::scope(|scope| {
                let spawn = |_| scope.spawn(|| self.scatter_by_point(&blocks, &plan));
                let threads: Vec<_> = (0..self.budget.threads).map(spawn).collect();
                let join = |it: std::thread::ScopedJoinHandle<'_, _>| it.join();
                threads.into_iter().try_for_each(|it| {
                    join(it).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
            })?;
            self.close_all()?;
        }
        self.bins.iter().for_each(|bin| lock(bin).spill = None);
        Ok(Staged::new(&self.budget, &self.bins, plan))
    }

    /// Ends the first pass with no plan for the rows, and counts them.
    pub fn census(&self) -> Result<Census, Error> {
        Ok(self.close_all()?.census().clone())
    }

    /// Moves rows to the bins of their partitions, and lends each to the later ones that it reaches.
    fn scatter_by_point(&self, blocks: &Mutex<Vec<Block>>, plan: &Plan) -> Result<(), Error> {
        let (codec, mut scatter, mut lent) = (&self.rules.codec, self.scatter(), Vec::new());
        while let Some(block) = { lock(blocks).pop() } {
            let bytes = match block {
                Block::Resident(bytes) => {
                    let freed = |resident: usize| Some(resident.saturating_sub(bytes.capacity()));
                    let _ = self.resident_bytes.fetch_update(
                        Ordering::Relaxed,
                        Ordering::Relaxed,
                        freed,
                    );
                    bytes
                }
                Block::Spilled(spill, extent) => {
                    let mut bytes = Vec::new();
                    spill.read(extent, &mut bytes, 0).map(|()| bytes)?
                }
            };
            for record in records_in(&bytes) {
                let (row, head) = (record.row_bytes(), (record.hash, record.position()));
                let (first, last) =
                    self.rules.partitions_of(codec.row(row).span(), &plan.fences).into_inner();
                scatter.push_to(first << (MAX_BITS - plan.bits), head, row)?;
                // A partition between equal fences has no points.
                for later in (first + 1..=last)
                    .filter(|&it| plan.fences.get(it) != Some(&plan.fences[it - 1]))
                {
                    row.clone_into(&mut lent);
                    codec.lend(&mut lent, plan.fences[later - 1]);
                    scatter.push_to(later << (MAX_BITS - plan.bits), head, &lent)?;
                }
            }
        }
        Ok(())
    }

    fn close(&self, bin: usize, open: &mut OpenBlock, keep: bool) -> Result<(), Error> {
        if open.records == 0 {
            return Ok(());
        }
        let (bytes, room) = (open.bytes.len() as u64, open.bytes.capacity());
        let fits =
            |resident| Some(resident + room).filter(|&sum| sum <= self.budget.resident_bytes);
        let relaxed = Ordering::Relaxed;
        let stays = keep || self.resident_bytes.fetch_update(relaxed, relaxed, fits).is_ok();
        let spill = lock(&self.bins[bin]).spill.clone().filter(|_| !stays);
        let block = match spill {
            None => Block::Resident(std::mem::take(&mut open.bytes)),
            Some(spill) => {
                let extent = spill.append(&open.bytes)?;
                open.bytes.clear();
                open.bytes.shrink_to(self.budget.block_bytes);
                Block::Spilled(spill, extent)
            }
        };
        let mut bin = lock(&self.bins[bin]);
        bin.blocks.push((block, std::mem::take(&mut open.records)));
        bin.bytes += bytes;
        bin.digest = bin.digest.wrapping_add(std::mem::take(&mut open.digest));
        Ok(())
    }
}

/// One thread's open blocks.
#[derive(Debug)]
pub struct Scatter<'a> {
    staging: &'a Staging,
    open: Vec<OpenBlock>,
    /// `None` only while it is dropped.
    survey: Option<Survey>,
}

impl Scatter<'_> {
    /// Adds a loose row. `position` orders the rows of a plain key, and names any row in errors.
    #[inline]
    pub fn push(&mut self, hash: u64, position: u64, row: &[u8]) -> Result<(), Error> {
        self.survey.iter_mut().for_each(|survey| survey.count(hash, row));
        self.push_to(partition_of(hash, MAX_BITS), (hash, position), row)
    }

    #[inline]
    fn push_to(
        &mut self,
        bin: usize,
        (hash, position): (u64, u64),
        row: &[u8],
    ) -> Result<(), Error> {
        let size = Record::size(row);
        let (open, block_bytes) = (&mut self.open[bin], self.staging.budget.block_bytes);
        if open.bytes.len() + size > open.bytes.capacity() {
            let mut room = (open.bytes.capacity() * 4).clamp(256, block_bytes);
            if open.bytes.len() + size > block_bytes {
                self.staging.close(bin, open, false)?;
                room = block_bytes;
            }
            open.bytes.reserve_exact(room.saturating_sub(open.bytes.len()).max(size));
        }
        Record::write(&mut open.bytes, hash, position, row);
        // The processor does not follow this many streams of writes by itself.
        prefetch(&open.bytes, open.bytes.len() + 64);
        prefetch(&open.bytes, open.bytes.len() + 128);
        open.records += 1;
        open.digest = open.digest.wrapping_add(hash_row(row));
        // A row larger than a block must not wait in each of 256 bins.
        if size > block_bytes { self.staging.close(bin, open, false) } else { Ok(()) }
    }
}

impl Drop for Scatter<'_> {
    fn drop(&mut self) {
        let open = std::mem::take(&mut self.open);
        lock(&self.staging.idle).extend(self.survey.take().map(|survey| (open, survey)));
    }
}
