//! Writes one partition, front to back, and last of all the index at its front.

use std::io;
use std::sync::Arc;

use fileset_format::filter::{self, BLOCK_BYTES, BLOCKS_PER_LINE};
use fileset_format::line::{KEYS_PER_LINE, Placer};
use fileset_format::tree::{self, Scale};
use fileset_format::{
    Codec, Digest, Guide, HEADER_BYTES, Layout, Marks, PartitionInfo, Row, Shape, line_of, seal,
    write_header, write_heap_value,
};
use fileset_keys::{Point, Span};

use crate::budget::Budget;
use crate::error::Error;
use crate::plan::Plan;
use crate::record::Record;
use crate::spill::{Extent, Spill};

/// Aligned writes of this size leave large pages in the page cache, which then map as large pages.
const CHUNK_BYTES: usize = 2 << 20;

/// Where a partition's bytes go.
pub trait Sink {
    /// Adds bytes at the end.
    fn append(&mut self, bytes: &[u8]) -> io::Result<()>;
    /// Replaces the first bytes.
    fn replace_start(&mut self, bytes: &[u8]) -> io::Result<()>;
}

/// Its bytes are aligned as a mapping's are.
impl Sink for arrow_buffer::MutableBuffer {
    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.extend_from_slice(bytes);
        Ok(())
    }

    fn replace_start(&mut self, bytes: &[u8]) -> io::Result<()> {
        self[..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}

/// The file, in chunks.
struct Output<S> {
    sink: S,
    buffer: Vec<u8>,
    written: u64,
    salt: u64,
    /// The size of the index, which the digest takes last.
    index_bytes: u64,
    digest: Digest,
}

impl<S: Sink> Output<S> {
    #[inline]
    fn position(&self) -> u64 {
        self.written + self.buffer.len() as u64
    }

    fn write(&mut self, len: usize) -> Result<(), Error> {
        let index_left = self.index_bytes.saturating_sub(self.written).min(len as u64);
        self.digest.add(&self.buffer[index_left as usize..len]);
        self.sink.append(&self.buffer[..len]).map_err(Error::Write)?;
        self.written += len as u64;
        self.buffer.drain(..len);
        Ok(())
    }

    #[inline]
    fn write_chunks(&mut self) -> Result<(), Error> {
        match self.buffer.len() / CHUNK_BYTES {
            0 => Ok(()),
            chunks => self.write(chunks * CHUNK_BYTES),
        }
    }

    /// Pads, so that items of this size straddle as few cache lines as they can.
    #[inline]
    fn align_for(&mut self, item_bytes: usize) -> u64 {
        let start = self.position().next_multiple_of(1 << item_bytes.trailing_zeros().min(6));
        self.buffer.resize((start - self.written) as usize, 0);
        start
    }

    /// Appends items of one size, and seals each.
    #[inline]
    fn append_sealed<'a>(
        &mut self,
        items: impl Iterator<Item = &'a [u8]>,
        item_bytes: usize,
    ) -> Result<(), Error> {
        let (start, first_seal) = (self.buffer.len(), self.salt.wrapping_add(self.position()));
        items.for_each(|bytes| self.buffer.extend_from_slice(bytes));
        for (item, at) in
            self.buffer[start..].chunks_exact_mut(item_bytes).zip((0..).step_by(item_bytes))
        {
            seal(item, first_seal.wrapping_add(at));
        }
        self.write_chunks()
    }

    fn append_to_heap(&mut self, value: &[u8]) -> Result<u64, Error> {
        let at = self.position();
        write_heap_value(&mut self.buffer, value, self.salt.wrapping_add(at));
        self.write_chunks().map(|()| at)
    }
}

/// The slots of the key in hand. They wait, since values that go to the heap must not come between.
struct OpenRun {
    slots: Vec<u8>,
    count: usize,
    spill: Spill,
    spilled: Vec<Extent>,
    limit_bytes: usize,
    /// The first start that is not open, and the last.
    starts: (Point, Point),
}

/// Writes one partition. Keys come in order of hash, then of bytes.
pub struct PartitionWriter<S> {
    out: Output<S>,
    layout: Arc<Layout>,
    shape: Shape,
    bits: u32,
    info: PartitionInfo,
    lines: Vec<u8>,
    /// The offset after each line's stretch.
    ends: Vec<u64>,
    filter: Vec<[u8; BLOCK_BYTES]>,
    /// The line in hand, and the hash and the entry of each of its keys.
    line: usize,
    hashes: Vec<u64>,
    entries: Vec<u8>,
    placer: Placer,
    run: OpenRun,
}

impl<S: Sink> PartitionWriter<S> {
    /// Starts a partition of a layer.
    pub fn new(sink: S, salt: u64, plan: &Plan, budget: &Budget) -> Self {
        let lines = plan.keys_per_partition.div_ceil(KEYS_PER_LINE).max(1);
        let info = PartitionInfo { token: salt, salt, lines, ..PartitionInfo::default() };
        let (index_bytes, digest) = (info.index_bytes(), Digest::default());
        let buffer = vec![0; index_bytes as usize];
        let run = OpenRun {
            slots: Vec::new(),
            count: 0,
            spill: Spill::new(budget.spill_folder.clone()),
            spilled: Vec::new(),
            limit_bytes: budget.run_bytes,
            starts: (Point::MIN, Point::MIN),
        };
        Self {
            out: Output { sink, buffer, written: 0, salt, index_bytes, digest },
            layout: plan.layout.clone(),
            shape: plan.rules.shape,
            bits: plan.hash_bits(),
            info,
            lines: Vec::new(),
            ends: Vec::new(),
            filter: vec![[0; BLOCK_BYTES]; lines as usize * BLOCKS_PER_LINE],
            line: 0,
            hashes: Vec::new(),
            entries: Vec::new(),
            placer: Placer::default(),
            run,
        }
    }

    /// Counts rows, which are not all slots.
    pub(crate) fn count_rows(&mut self, rows: u64) {
        self.info.rows += rows;
    }

    /// Appends a row's slot to `out`, and writes what does not fit.
    #[inline]
    pub(crate) fn pack(&mut self, row: &Row<'_>, out: &mut Vec<u8>) -> Result<(), Error> {
        self.layout.pack(row, out, |value| self.out.append_to_heap(value))
    }

    /// Adds a key that has one row.
    #[inline]
    pub(crate) fn add_single(&mut self, hash: u64, row: &Row<'_>) -> Result<(), Error> {
        self.begin_entry(hash)?;
        self.layout.pack_each(&[*row], &mut self.entries, |value| self.out.append_to_heap(value))
    }

    /// Adds and counts keys that have one record each.
    pub(crate) fn add_singles(
        &mut self,
        records: &[Record<'_>],
        codec: &Codec,
    ) -> Result<(), Error> {
        let (bits, lines, mut rows) = (self.bits, self.info.lines as usize, Vec::new());
        let line = |record: &Record<'_>| line_of(record.hash, bits, lines);
        for records in records.chunk_by(|left, right| line(left) == line(right)) {
            // They arrive while the last line is placed.
            records.iter().for_each(Record::prefetch);
            records.iter().try_for_each(|record| self.begin_entry(record.hash))?;
            rows.clear();
            rows.extend(records.iter().map(|record| record.row(codec)));
            self.info.rows += rows.iter().filter(|row| row.marks().is_counted()).count() as u64;
            self.layout.pack_each(&rows, &mut self.entries, |it| self.out.append_to_heap(it))?;
        }
        Ok(())
    }

    /// Adds a row to the key in hand.
    #[inline]
    pub(crate) fn add_row(&mut self, row: &Row<'_>) -> Result<(), Error> {
        self.layout.pack(row, &mut self.run.slots, |value| self.out.append_to_heap(value))?;
        self.run.added()
    }

    /// Adds a slot that answers for an interval to the key in hand.
    #[inline]
    pub(crate) fn add_interval(
        &mut self,
        slot: &[u8],
        interval: Span,
        marks: Marks,
    ) -> Result<(), Error> {
        let (start, from, run) = (self.run.slots.len(), interval.first, &mut self.run);
        run.slots.extend_from_slice(slot);
        self.layout.write_interval(&mut run.slots[start..], interval, marks);
        run.starts = (if run.starts.0 == Point::MIN { from } else { run.starts.0 }, from);
        run.added()
    }

    /// Writes the slots of the key in hand, if it has any.
    pub(crate) fn end_run(&mut self, hash: u64) -> Result<(), Error> {
        if self.run.count == 0 {
            return Ok(());
        }
        // Earlier lines end first, so that the run lies in its own line's stretch.
        self.begin_entry(hash)?;
        let (out, layout, run) = (&mut self.out, &self.layout, &mut self.run);
        let slot_bytes = layout.slot_bytes();
        let (count, (low, high)) =
            (std::mem::take(&mut run.count), std::mem::take(&mut run.starts));
        let has_tree = self.shape == Shape::Ordered && count >= tree::MIN_SLOTS;
        let (start, scale, mut leaves, mut done) =
            (out.align_for(slot_bytes), Scale::new(low, high), vec![], 0);
        let mut write = |slots: &[u8]| {
            for slot in slots.chunks_exact(slot_bytes).filter(|_| has_tree) {
                if done % (1 << tree::stride_bits(count)) == 0 {
                    leaves.push(scale.number(layout.from(slot)));
                }
                done += 1;
            }
            let mut pieces = slots.chunks(CHUNK_BYTES.next_multiple_of(slot_bytes));
            pieces.try_for_each(|piece| out.append_sealed([piece].into_iter(), slot_bytes))
        };
        let mut piece = Vec::new();
        for extent in run.spilled.drain(..) {
            run.spill.read(extent, &mut piece, 0)?;
            write(&piece[..extent.len])?;
        }
        write(&run.slots)?;
        run.slots.clear();
        if has_tree {
            out.align_for(tree::NODE_BYTES);
            tree::write(&mut out.buffer, scale, &leaves);
        }
        write_header(&mut self.entries, hash, start, count as u64);
        Ok(())
    }

    #[inline]
    fn begin_entry(&mut self, hash: u64) -> Result<(), Error> {
        let block = line_of(hash, self.bits, self.filter.len());
        filter::insert(&mut self.filter[block], hash);
        while self.line < block / BLOCKS_PER_LINE {
            self.end_line()?;
        }
        self.hashes.push(hash);
        Ok(())
    }

    fn end_line(&mut self) -> Result<(), Error> {
        let (size, stride) = match self.shape {
            Shape::Single => (self.layout.slot_bytes(), self.layout.packed_bytes()),
            _ => (HEADER_BYTES, HEADER_BYTES),
        };
        let start = self.out.align_for(size);
        let entries = self.placer.place(&self.hashes).iter();
        self.out.append_sealed(
            entries.map(|&key| &self.entries[key as usize * stride..][..size]),
            size,
        )?;
        let mut line = self.placer.line(start).ok_or(Error::Crowded)?;
        seal(&mut line, self.info.salt.wrapping_add(self.lines.len() as u64));
        self.lines.extend_from_slice(&line);
        self.out.buffer.extend_from_slice(&line);
        self.ends.push(self.out.position());
        self.info.keys += self.hashes.len() as u64;
        self.line += 1;
        self.hashes.clear();
        self.entries.clear();
        Ok(())
    }

    /// Writes the index.
    pub fn finish(mut self) -> Result<(S, PartitionInfo), Error> {
        while self.line < self.info.lines as usize {
            self.end_line()?;
        }
        let (mut index, mut out) = (self.lines, self.out);
        for mut block in self.filter {
            seal(&mut block, self.info.salt.wrapping_add(index.len() as u64));
            index.extend_from_slice(&block);
        }
        // A last part in small pages takes as long to map as hundreds of large ones.
        let padding = out.position().next_multiple_of(CHUNK_BYTES as u64) - out.position();
        if padding <= out.position() / 10 {
            out.buffer.resize(out.buffer.len() + padding as usize, 0);
        }
        let is_all_here = out.written == 0;
        if is_all_here {
            out.buffer[..index.len()].copy_from_slice(&index);
        }
        out.write(out.buffer.len())?;
        if !is_all_here {
            out.sink.replace_start(&index).map_err(Error::Write)?;
        }
        let (digest, guide) = (out.digest.finish(&index), Guide::new(&self.info, &self.ends));
        Ok((out.sink, PartitionInfo { bytes: out.written, digest, guide, ..self.info }))
    }
}

impl OpenRun {
    #[inline]
    fn added(&mut self) -> Result<(), Error> {
        self.count += 1;
        if self.slots.len() > self.limit_bytes {
            self.spilled.push(self.spill.append(&self.slots)?);
            self.slots.clear();
        }
        Ok(())
    }
}
