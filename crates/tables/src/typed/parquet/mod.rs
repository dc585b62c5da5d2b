//! Parquet, in parts of even size whatever the size of its row groups.

mod ahead;
mod decode;
mod footer;
mod pages;
mod schema;

use std::sync::Arc;

use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::{ProjectionMask, parquet_to_arrow_field_levels};
use parquet::basic::Type;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use self::ahead::Ahead;
use self::decode::{Batches, Decoder, Stretch};
use self::footer::Footer;
use self::pages::{Held, value_bytes};
use self::schema::Columns;
use super::{Budget, Fault, Part, Parts};
use crate::conventions::nested::holds;
use crate::input::Stored;

/// A part of a row group decodes its dictionaries and one page again, so parts are not made smaller
/// than this. They still yield small batches.
const LEAST_SPLIT_BYTES: usize = 16 << 20;
/// Beyond this, decoding a page again would cost more than sharing it among threads gains.
const LARGE_PAGE_BYTES: usize = 4 * LEAST_SPLIT_BYTES;

fn decoded_bytes(column: &ColumnChunkMetaData) -> usize {
    // Not every writer records how long its text is, and a dictionary hides that.
    const USUAL_TEXT_BYTES: i64 = 8;
    let values = column.num_values().clamp(0, 1 << 40);
    let guess = || column.uncompressed_size().max(values * USUAL_TEXT_BYTES);
    let text = match column.column_type() {
        Type::BYTE_ARRAY => column.unencoded_byte_array_data_bytes().unwrap_or_else(guess),
        _ => 0,
    };
    values.saturating_mul(value_bytes(column) as i64).saturating_add(text).clamp(0, 1 << 46)
        as usize
}

/// Into how many even shares of about `bytes` the stretch divides.
fn shares(stretch: &Stretch, bytes: usize) -> usize {
    ((stretch.decoded_bytes + bytes / 2) / bytes).min(stretch.rows).max(1)
}

pub(super) struct ParquetFile {
    file: Stored,
    footer: Footer,
    columns: Columns,
    budget: Budget,
    decoder: Option<Arc<Decoder>>,
    chunk_bytes: usize,
    most_batch_rows: usize,
    /// A row group, or the rest of one, that the last part did not take.
    waiting: Option<Stretch>,
    ahead: Option<Ahead>,
}

impl ParquetFile {
    pub(super) fn open(file: Stored, budget: Budget) -> Result<Self, Fault> {
        let footer = Footer::read(&file, &budget)?;
        let columns = Columns::of(&file, &footer, &budget)?;
        let (decoder, waiting) = (None, None);
        Ok(Self {
            ahead: Ahead::of(&file, &footer.groups),
            file,
            footer,
            columns,
            budget,
            decoder,
            chunk_bytes: 1,
            most_batch_rows: 1,
            waiting,
        })
    }

    fn next_group(&mut self, decoder: &Decoder) -> Result<Option<Stretch>, Fault> {
        if let Some(stretch) = self.waiting.take() {
            return Ok(Some(stretch));
        }
        let Some(group) = self.footer.groups.next()? else { return Ok(None) };
        let fetched = self.ahead.as_mut().map(|ahead| ahead.next(decoder)).transpose()?.flatten();
        let rows = group.num_rows() as usize;
        let stated: usize = decoder.columns(&group).map(decoded_bytes).sum();
        let metadata_bytes = size_of_val(group.columns());
        Ok(Some(Stretch {
            offset: 0,
            rows,
            decoded_bytes: stated.max(rows.saturating_mul(8)).clamp(metadata_bytes, 1 << 56),
            source_bytes: (group.compressed_size() as u64).min(self.file.len()),
            held: self.held(decoder, &group)?,
            groups: Arc::new(vec![group]),
            fetched: fetched.into_iter().collect(),
        }))
    }

    /// Pages are looked at only if their columns might not fit whole.
    fn held(&self, decoder: &Decoder, group: &RowGroupMetaData) -> Result<Held, Fault> {
        const SMALL_COLUMN_BYTES: i64 = 64 << 10;
        let mut held = Held::default();
        decoder.columns(group).for_each(|column| held.add_at_most(column));
        if held.bytes() > self.budget.share_bytes() || held.passing_bytes > LARGE_PAGE_BYTES {
            held = Held::default();
            for column in decoder.columns(group) {
                match column.uncompressed_size() > SMALL_COLUMN_BYTES {
                    true => held.add(column, &self.file)?,
                    false => held.add_at_most(column),
                }
            }
        }
        self.budget.check("a page of each column", held.bytes())?;
        Ok(held)
    }

    /// Takes in the small row groups that follow.
    fn join(&mut self, decoder: &Decoder, stretch: &mut Stretch) -> Result<(), Fault> {
        while stretch.offset == 0 && stretch.decoded_bytes < self.chunk_bytes {
            let Some(next) = self.next_group(decoder)? else { break };
            if stretch.decoded_bytes + next.decoded_bytes > self.chunk_bytes {
                self.waiting = Some(next);
                break;
            }
            Arc::make_mut(&mut stretch.groups).extend(Arc::unwrap_or_clone(next.groups));
            stretch.fetched.extend(next.fetched);
            stretch.rows += next.rows;
            stretch.decoded_bytes += next.decoded_bytes;
            stretch.source_bytes += next.source_bytes;
            stretch.held = std::cmp::max_by_key(stretch.held, next.held, |held| held.bytes());
        }
        Ok(())
    }

    /// Leaves all but the first of `count` shares for later.
    fn split(&mut self, stretch: &mut Stretch, count: usize) {
        let whole = stretch.clone();
        stretch.rows /= count;
        stretch.decoded_bytes /= count;
        stretch.source_bytes /= count as u64;
        self.waiting = Some(Stretch {
            offset: whole.offset + stretch.rows,
            rows: whole.rows - stretch.rows,
            decoded_bytes: whole.decoded_bytes - stretch.decoded_bytes,
            source_bytes: whole.source_bytes - stretch.source_bytes,
            ..whole
        });
    }
}

impl Parts for ParquetFile {
    fn schema(&self) -> SchemaRef {
        self.columns.schema.clone()
    }

    fn count_rows(&self) -> Result<Option<u64>, Fault> {
        let (mut groups, mut rows) = (self.footer.groups.clone(), 0);
        while let Some(group) = groups.next()? {
            rows += group.num_rows() as u64;
        }
        Ok(Some(rows))
    }

    fn prepare(&mut self, projection: Vec<usize>, chunk_bytes: usize) -> Result<(), Fault> {
        let (decoded, schema) = (&self.footer.decoded, self.columns.schema.project(&projection)?);
        let has_short_runs = |it: &DataType| matches!(it, DataType::RunEndEncoded(ends, _) if *ends.data_type() == DataType::Int16);
        self.most_batch_rows =
            match schema.fields().iter().any(|it| holds(it.data_type(), &has_short_runs)) {
                true => i16::MAX as usize,
                false => usize::MAX,
            };
        self.chunk_bytes = chunk_bytes;
        let mask = ProjectionMask::roots(decoded, projection);
        self.decoder = Some(Arc::new(Decoder {
            file: self.file.clone(),
            metadata: self.footer.metadata.clone(),
            leaves: (0..decoded.num_columns()).filter(|&leaf| mask.leaf_included(leaf)).collect(),
            levels: parquet_to_arrow_field_levels(decoded, mask, self.columns.hint.as_ref())?,
            schema: Arc::new(schema),
            calendars: self.columns.calendars.clone(),
            room_bytes: (4 * chunk_bytes).max(LEAST_SPLIT_BYTES.min(self.budget.share_bytes() / 2)),
            most_bytes: self.budget.most_bytes() / 2,
        }));
        Ok(())
    }

    fn next(&mut self) -> Result<Option<Part>, Fault> {
        let Some(decoder) = self.decoder.clone() else { return Ok(None) };
        let Some(mut stretch) = self.next_group(&decoder)? else { return Ok(None) };
        self.join(&decoder, &mut stretch)?;
        let split_bytes = LEAST_SPLIT_BYTES.min(self.budget.bytes / 8).max(self.chunk_bytes);
        let count = shares(&stretch, split_bytes);
        // Each share would otherwise decode the lists before it again.
        let can_skip = decoder.columns(&stretch.groups[0]).all(|column| {
            column.column_descr().max_rep_level() == 0 || column.offset_index_range().is_some()
        });
        let can_split = can_skip
            && stretch.held.bytes() <= self.budget.bytes
            && stretch.held.passing_bytes <= LARGE_PAGE_BYTES;
        if count > 1 && can_split {
            self.split(&mut stretch, count);
        }
        let batch_rows = stretch.rows.div_ceil(shares(&stretch, self.chunk_bytes));
        Ok(Some(Part {
            rows: stretch.rows as u64,
            source_bytes: stretch.source_bytes,
            held_bytes: (can_split || count <= 2).then_some(stretch.held.bytes()),
            batches: Box::new(Batches::new(decoder, stretch, batch_rows.min(self.most_batch_rows))),
        }))
    }
}
