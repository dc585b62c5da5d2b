//! Sorting past memory: sorted lists of records go to the spill file and are merged.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use fileset_format::Codec;

use crate::error::Error;
use crate::record::{Record, records_in};
use crate::spill::{Extent, Spill};

/// A merge holds one piece of each list.
const PIECE_BYTES: usize = 64 << 10;

pub(crate) struct Merge<'a> {
    spill: &'a Spill,
    codec: &'a Codec,
    lists: Vec<Vec<Extent>>,
}

impl<'a> Merge<'a> {
    pub(crate) fn new(spill: &'a Spill, codec: &'a Codec) -> Self {
        Self { spill, codec, lists: Vec::new() }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.lists.is_empty()
    }

    pub(crate) fn add(&mut self, sorted: &[Record<'_>]) -> Result<(), Error> {
        let (mut pieces, mut piece) = (Vec::new(), Vec::new());
        for (done, item) in (1..).zip(sorted) {
            piece.extend_from_slice(item.bytes());
            if piece.len() >= PIECE_BYTES || done == sorted.len() {
                pieces.push(self.spill.append(&piece)?);
                piece.clear();
            }
        }
        self.lists.push(pieces);
        Ok(())
    }

    /// Gives `each` every record in order, and forgets the lists.
    pub(crate) fn finish(
        &mut self,
        mut each: impl FnMut(Record<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut heads = BinaryHeap::new();
        for pieces in self.lists.drain(..) {
            let (pieces, codec) = (pieces.into_iter(), self.codec);
            let mut head = Head { pieces, piece: Vec::new(), start: 0, end: 0, codec };
            if head.advance(self.spill)? {
                heads.push(head);
            }
        }
        while let Some(mut least) = heads.peek_mut() {
            each(least.record())?;
            if !least.advance(self.spill)? {
                PeekMut::pop(least);
            }
        }
        Ok(())
    }
}

/// The next record of one list.
struct Head<'a> {
    pieces: std::vec::IntoIter<Extent>,
    piece: Vec<u8>,
    start: usize,
    end: usize,
    codec: &'a Codec,
}

impl Head<'_> {
    fn record(&self) -> Record<'_> {
        Record::new(&self.piece[self.start..])
    }

    fn advance(&mut self, spill: &Spill) -> Result<bool, Error> {
        if self.end == self.piece.len() {
            let Some(extent) = self.pieces.next() else { return Ok(false) };
            spill.read(extent, &mut self.piece, 0)?;
            self.piece.truncate(extent.len);
            self.end = 0;
        }
        self.start = self.end;
        self.end += records_in(&self.piece[self.start..]).next().map_or(0, |it| it.bytes().len());
        Ok(self.end > self.start)
    }
}

impl Ord for Head<'_> {
    /// Reversed, since the heap gives its greatest first.
    fn cmp(&self, other: &Self) -> Ordering {
        other.record().order(&self.record(), self.codec)
    }
}

impl PartialOrd for Head<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head<'_> {}
