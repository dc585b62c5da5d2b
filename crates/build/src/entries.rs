//! Turns sorted records into entries, one key at a time, by the duplicate policy.

use fileset_format::{Damage, Layer, Marks, OnDuplicate, Row, Shape};
use fileset_keys::rank_class_code;

use crate::budget::Budget;
use crate::duplicates::{Duplicate, Duplicates, Rules};
use crate::error::Error;
use crate::flatten::Flattener;
use crate::plan::Plan;
use crate::record::{Record, prefetched};
use crate::writer::{PartitionWriter, Sink};

/// What a layer is about to say of a plain key.
#[derive(Debug, Clone, Copy)]
pub struct Change<'a> {
    /// The key's hash.
    pub hash: u64,
    /// The key.
    pub key: &'a [u8],
    /// Its row, if it is to have just one.
    pub row: Option<Row<'a>>,
    /// Its rows. With none, the key is deleted.
    pub rows: u64,
    /// Whether a deletion came with any rows.
    pub is_deleted_first: bool,
    /// Where in the source the row came from.
    pub position: u64,
}

/// Hears of each change to a plain key, and says whether it is to be written. Several rows always are.
pub type Screen<'a> = &'a (dyn Fn(Change<'_>) -> Result<bool, Error> + Sync);

pub(crate) struct Entries<'a, S> {
    rules: &'a Rules,
    writer: &'a mut PartitionWriter<S>,
    screen: Option<Screen<'a>>,
    flattener: Flattener<'a>,
    duplicates: Duplicates,
    /// The hash of the key in hand, if there is one.
    hash: Option<u64>,
    /// Its best row so far, or else its first. Any row overrides a tombstone.
    best: Vec<u8>,
    best_position: u64,
    rows: u64,
    has_tombstone: bool,
    /// The kind of the key's ranks, and where it was first seen.
    rank_class: Option<(u8, u64)>,
}

impl<'a, S: Sink> Entries<'a, S> {
    pub(crate) fn new(
        plan: &'a Plan,
        partition: usize,
        writer: &'a mut PartitionWriter<S>,
        budget: &Budget,
        screen: Option<Screen<'a>>,
    ) -> Self {
        let last_point = Layer::between_fences(&plan.fences, partition).last;
        Self {
            rules: &plan.rules,
            writer,
            screen,
            flattener: Flattener::new(&plan.rules, last_point, budget.overlap_bytes),
            duplicates: Duplicates::default(),
            hash: None,
            best: Vec::new(),
            best_position: 0,
            rows: 0,
            has_tombstone: false,
            rank_class: None,
        }
    }

    fn key(&self) -> Result<&[u8], Damage> {
        self.rules.codec.row(&self.best).key()
    }

    #[inline]
    fn keep(&mut self, record: Record<'_>) {
        self.best.clear();
        self.best.extend_from_slice(record.row_bytes());
        // Room to run on keeps the copies of short values quick.
        self.best.extend_from_slice(&[0; 32]);
        self.best_position = record.position();
    }

    /// Takes the next records. Plain keys that have one each need no policy, and are written together.
    pub(crate) fn push_all(&mut self, records: &[Record<'_>]) -> Result<(), Error> {
        let is_plain = self.rules.shape == Shape::Single && self.screen.is_none();
        let is_alone = |[before, it, after]: &&[Record<'_>; 3]| {
            is_plain && before.hash != it.hash && it.hash != after.hash
        };
        let mut at = 0;
        while at < records.len() {
            self.push(prefetched(records, at))?;
            let alone = records[at..].array_windows().take_while(is_alone).count();
            if alone > 0 {
                self.end_key()?;
                self.writer.add_singles(&records[at + 1..][..alone], &self.rules.codec)?;
            }
            at += 1 + alone;
        }
        Ok(())
    }

    #[inline]
    fn push(&mut self, record: Record<'_>) -> Result<(), Error> {
        let (row, position) = (record.row(&self.rules.codec), record.position());
        let is_first = self.hash != Some(record.hash) || !row.has_key(self.key()?)?;
        if is_first {
            self.end_key()?;
            self.hash = Some(record.hash);
            self.keep(record);
        }
        let marks = row.marks();
        self.has_tombstone |= marks.has(Marks::TOMBSTONE);
        self.rows += u64::from(marks.is_counted());
        if matches!(self.rules.on_duplicate, OnDuplicate::Best { .. }) {
            self.check_rank(row.rank()?, position)?;
        }
        match self.rules.shape {
            Shape::Ordered => self.flattener.push(&row, position, self.writer),
            _ if marks.has(Marks::TOMBSTONE) => Ok(()),
            Shape::Group => self.writer.add_row(&row),
            Shape::Single if is_first => Ok(()),
            Shape::Single => self.offer(record),
        }
    }

    fn check_rank(&mut self, rank: &[u8], position: u64) -> Result<(), Error> {
        let Some(class) = rank_class_code(rank) else { return Ok(()) };
        match *self.rank_class.get_or_insert((class, position)) {
            (known, _) if known == class => Ok(()),
            (_, earlier) => {
                let key = self.key()?.to_vec();
                Err(Error::Incomparable(Duplicate { positions: [earlier, position], key }))
            }
        }
    }

    fn offer(&mut self, record: Record<'_>) -> Result<(), Error> {
        let (codec, position) = (&self.rules.codec, record.position());
        if self.rows > 1 {
            let best = codec.row(&self.best);
            self.duplicates.rows_dropped += 1;
            if self.rows == 2 && self.rules.on_duplicate == OnDuplicate::Error {
                self.duplicates.report(best.key()?, [self.best_position, position]);
            }
            let rival = (record.row(codec).rank()?, position.into());
            if self.rules.prefer(rival, (best.rank()?, self.best_position.into())).is_le() {
                return Ok(());
            }
        }
        self.keep(record);
        Ok(())
    }

    #[inline]
    fn end_key(&mut self) -> Result<(), Error> {
        let Some(hash) = self.hash.take() else { return Ok(()) };
        let (shape, best) = (self.rules.shape, self.rules.codec.row(&self.best));
        let rows =
            std::mem::take(&mut self.rows).min(if shape == Shape::Single { 1 } else { u64::MAX });
        let is_deleted_first = std::mem::take(&mut self.has_tombstone);
        self.rank_class = None;
        if let Some(screen) = self.screen.filter(|_| shape != Shape::Ordered) {
            let (row, position) =
                ((shape == Shape::Single && rows == 1).then_some(best), self.best_position);
            let change = Change { hash, key: best.key()?, row, rows, is_deleted_first, position };
            if !screen(change)? && (row.is_some() || rows == 0) {
                return Ok(());
            }
        }
        self.writer.count_rows(rows);
        match shape {
            Shape::Single => return self.writer.add_single(hash, &best),
            Shape::Group if rows == 0 => self.writer.add_row(&best)?,
            Shape::Group => {}
            Shape::Ordered => {
                if let Some(overlap) = self.flattener.end_key(self.writer)? {
                    self.duplicates.report(best.key()?, overlap);
                }
            }
        }
        self.writer.end_run(hash)
    }

    pub(crate) fn finish(mut self) -> Result<Duplicates, Error> {
        self.end_key()?;
        Ok(self.duplicates)
    }
}
