//! Decodes some rows of a Parquet file, in batches that fit their room.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use fileset_values::{batch_of, printable};
use parquet::arrow::FieldLevels;
use parquet::arrow::arrow_reader::{ParquetRecordBatchReader, RowGroups, RowSelector};
use parquet::column::page::{PageIterator, PageReader};
use parquet::errors::ParquetError;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::file::page_index::index_reader::decode_offset_index;
use parquet::file::serialized_reader::SerializedPageReader;

use super::pages::{Held, Meter, Metered, PageSource};
use crate::conventions::calendar::Calendars;
use crate::conventions::convert;
use crate::input::{Fetched, Stored};
use crate::typed::Fault;

/// Rows of some adjacent row groups.
#[derive(Clone)]
pub(super) struct Stretch {
    pub(super) groups: Arc<Vec<RowGroupMetaData>>,
    pub(super) offset: usize,
    pub(super) rows: usize,
    pub(super) decoded_bytes: usize,
    pub(super) source_bytes: u64,
    pub(super) held: Held,
    /// Keeps the bytes of an object's row groups at hand.
    pub(super) fetched: Vec<Fetched>,
}

impl Stretch {
    fn group_rows(&self) -> usize {
        self.groups.iter().map(|group| group.num_rows() as usize).sum()
    }
}

pub(super) struct Decoder {
    pub(super) file: Stored,
    pub(super) metadata: ParquetMetaData,
    pub(super) levels: FieldLevels,
    /// The wanted leaves.
    pub(super) leaves: Vec<usize>,
    /// What the library's columns are converted to.
    pub(super) schema: SchemaRef,
    pub(super) calendars: Calendars,
    /// For a batch, and for a page or a batch of one row.
    pub(super) room_bytes: usize,
    pub(super) most_bytes: usize,
}

impl Decoder {
    pub(super) fn columns<'a>(
        &'a self,
        group: &'a RowGroupMetaData,
    ) -> impl Iterator<Item = &'a ColumnChunkMetaData> {
        self.leaves.iter().map(|&leaf| group.column(leaf))
    }

    /// Small column chunks are read together, which saves two reads for each.
    fn page_source(&self, stretch: &Stretch) -> Result<PageSource, Fault> {
        const SMALL_CHUNK_BYTES: u64 = 16 << 10;
        let ranges =
            stretch.groups.iter().flat_map(|it| self.columns(it)).map(|it| it.byte_range());
        let (count, start, end) = ranges.fold((0, self.file.len(), 0), |all, (start, len)| {
            (all.0 + 1, all.1.min(start), all.2.max(start + len))
        });
        let len = end.saturating_sub(start);
        let (stored, start) = match len <= (count * SMALL_CHUNK_BYTES).min(self.room_bytes as u64) {
            true => (Stored::Memory(self.file.read(start, len)?), start),
            false => (self.file.clone(), 0),
        };
        Ok(PageSource { stored, start, largest_page_bytes: self.most_bytes })
    }

    fn convert(&self, batch: &RecordBatch) -> Result<RecordBatch, Fault> {
        let columns = batch.columns().iter().zip(self.schema.fields()).map(|(array, field)| {
            convert::from_stored(array, field.data_type(), &self.calendars).map_err(|cause| {
                let (name, cause) = (printable(field.name()), convert::reason(cause));
                Fault::Refused(format!("the column \"{name}\" cannot be read: {cause}"))
            })
        });
        let columns = columns.collect::<Result<_, _>>()?;
        Ok(batch_of(self.schema.clone(), columns, batch.num_rows())?)
    }
}

pub(super) struct Batches {
    decoder: Arc<Decoder>,
    stretch: Stretch,
    batch_rows: usize,
    reader: Option<(ParquetRecordBatchReader, Arc<Meter>)>,
    /// After a new start, the rows that were given before are decoded and dropped.
    decoded_rows: usize,
    given_rows: usize,
}

impl Batches {
    pub(super) fn new(decoder: Arc<Decoder>, stretch: Stretch, batch_rows: usize) -> Self {
        Self { decoder, stretch, batch_rows, reader: None, decoded_rows: 0, given_rows: 0 }
    }

    fn start(&self) -> Result<(ParquetRecordBatchReader, Arc<Meter>), Fault> {
        let (decoder, stretch, rows) = (&*self.decoder, &self.stretch, self.batch_rows);
        let meter =
            Meter::new(rows, if rows > 1 { decoder.room_bytes } else { decoder.most_bytes });
        let source = Arc::new(decoder.page_source(stretch)?);
        // The last stretch reads to the end, so that rows which the group does not state are found.
        let is_last = stretch.offset + stretch.rows == stretch.group_rows();
        let wanted = RowSelector::select(stretch.rows + if is_last { 1 << 30 } else { 0 });
        let selection = vec![RowSelector::skip(stretch.offset), wanted].into();
        let selection = (stretch.offset > 0 || !is_last).then_some(selection);
        let groups = MeteredGroups { decoder, stretch, source, meter: meter.clone() };
        let levels = &decoder.levels;
        Ok((
            ParquetRecordBatchReader::try_new_with_row_groups(levels, &groups, rows, selection)?,
            meter,
        ))
    }

    fn next_batch(&mut self) -> Result<Option<RecordBatch>, Fault> {
        loop {
            let (mut reader, meter) = self.reader.take().map_or_else(|| self.start(), Ok)?;
            meter.begin_batch();
            let batch = reader.next().transpose();
            if let Some(bytes) = meter.overrun_bytes() {
                if self.batch_rows == 1 {
                    return Err(Fault::TooLarge("one row", bytes));
                }
                self.batch_rows = (self.batch_rows / (4 * bytes / self.decoder.room_bytes)).max(1);
                self.decoded_rows = 0;
                continue;
            }
            let Some(batch) = batch? else { return Ok(None) };
            self.reader = Some((reader, meter));
            self.decoded_rows += batch.num_rows();
            if let Some(new @ 1..) = self.decoded_rows.checked_sub(self.given_rows) {
                self.given_rows = self.decoded_rows;
                return self.decoder.convert(&batch.slice(batch.num_rows() - new, new)).map(Some);
            }
        }
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, Fault>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().transpose()
    }
}

struct MeteredGroups<'a> {
    decoder: &'a Decoder,
    stretch: &'a Stretch,
    source: Arc<PageSource>,
    meter: Arc<Meter>,
}

type Pages = Result<Box<dyn PageReader>, ParquetError>;

impl RowGroups for MeteredGroups<'_> {
    fn num_rows(&self) -> usize {
        self.stretch.group_rows()
    }

    fn column_chunks(&self, leaf: usize) -> Result<Box<dyn PageIterator>, ParquetError> {
        let (groups, skips) = (self.stretch.groups.clone(), self.stretch.offset > 0);
        let (file, source, meter) =
            (self.decoder.file.clone(), self.source.clone(), self.meter.clone());
        let open = move |number: usize| -> Pages {
            let (column, rows) = (groups[number].column(leaf), groups[number].num_rows() as usize);
            // Flat columns skip pages by their headers. Lists need the index to find a row's page.
            let index = match column.offset_index_range() {
                Some(range) if skips && column.column_descr().max_rep_level() > 0 => {
                    let index =
                        decode_offset_index(&file.read(range.start, range.end - range.start)?)?;
                    Some(index.page_locations().clone())
                }
                _ => None,
            };
            let pages = Box::new(SerializedPageReader::new(source.clone(), column, rows, index)?);
            Ok(Box::new(Metered::new(pages, column, rows, meter.clone())))
        };
        Ok(Box::new(ColumnChunks((0..self.stretch.groups.len()).map(open))))
    }

    fn row_groups(&self) -> Box<dyn Iterator<Item = &RowGroupMetaData> + '_> {
        Box::new(self.stretch.groups.iter())
    }

    fn metadata(&self) -> &ParquetMetaData {
        &self.decoder.metadata
    }
}

struct ColumnChunks<I>(I);

impl<I: Iterator<Item = Pages>> Iterator for ColumnChunks<I> {
    type Item = Pages;

    fn next(&mut self) -> Option<Pages> {
        self.0.next()
    }
}

impl<I: Iterator<Item = Pages> + Send> PageIterator for ColumnChunks<I> {}
