//! The pages of a Parquet file: what holding them takes, and what they will decode to.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::{Buf, Bytes};
use parquet::basic::Type as Physical;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use crate::input::{Cursor, Stored};
use crate::thrift;
use crate::typed::Fault;

pub(super) const HEADER_STEP_BYTES: u64 = 512;
/// What the library takes for a column, however short.
const DECODER_BYTES: usize = 10 << 10;

/// What a page's header starts with.
struct Header {
    is_dictionary: bool,
    plain_bytes: usize,
    stored_bytes: usize,
}

impl Header {
    fn peek(cursor: &Cursor) -> io::Result<Self> {
        const DICTIONARY_PAGE: usize = 2;
        let mut cursor = cursor.clone();
        let mut field = |number| {
            thrift::find_field(&mut cursor, number - 1, number)?;
            u32::try_from(thrift::integer(&mut cursor)?)
                .map(|it| it as usize)
                .map_err(io::Error::other)
        };
        let is_dictionary = field(1)? == DICTIONARY_PAGE;
        Ok(Self { is_dictionary, plain_bytes: field(2)?, stored_bytes: field(3)? })
    }
}

/// The memory that decoding some columns of a row group takes, apart from the batches.
#[derive(Default, Clone, Copy)]
pub(super) struct Held {
    /// Each column's dictionary and present page.
    lasting_bytes: usize,
    /// The next page of one column, both as it is stored and plain.
    pub(super) passing_bytes: usize,
}

impl Held {
    pub(super) fn bytes(self) -> usize {
        self.lasting_bytes + self.passing_bytes
    }

    /// As if the column were one page.
    pub(super) fn add_at_most(&mut self, column: &ColumnChunkMetaData) {
        let size = |bytes: i64| bytes.clamp(0, 1 << 40) as usize;
        let plain_bytes = size(column.uncompressed_size());
        self.lasting_bytes += DECODER_BYTES + plain_bytes;
        self.passing_bytes = self.passing_bytes.max(plain_bytes + size(column.compressed_size()));
    }

    /// Reads the header of each page.
    pub(super) fn add(&mut self, column: &ColumnChunkMetaData, file: &Stored) -> Result<(), Fault> {
        let (start, len) = column.byte_range();
        let (mut cursor, mut largest) = (file.slice(start, len)?.cursor(0, HEADER_STEP_BYTES), 0);
        while cursor.left() > 0 {
            cursor.look_ahead(1)?;
            let Header { is_dictionary, plain_bytes, stored_bytes } = Header::peek(&cursor)?;
            thrift::skip_struct(&mut cursor)?;
            cursor.pass(stored_bytes as u64)?;
            match is_dictionary {
                true => self.lasting_bytes += plain_bytes,
                false => largest = plain_bytes.max(largest),
            }
            self.passing_bytes = self.passing_bytes.max(plain_bytes + stored_bytes);
        }
        self.lasting_bytes += DECODER_BYTES + largest;
        Ok(())
    }
}

/// The file from `start` on, as the library reads it.
pub(super) struct PageSource {
    pub(super) stored: Stored,
    pub(super) start: u64,
    /// A damaged header must not make the library ask for more memory than this.
    pub(super) largest_page_bytes: usize,
}

impl Length for PageSource {
    fn len(&self) -> u64 {
        self.start + self.stored.len()
    }
}

impl ChunkReader for PageSource {
    type T = HeaderReader;

    fn get_read(&self, offset: u64) -> Result<HeaderReader> {
        let cursor = self.stored.cursor(offset.wrapping_sub(self.start), HEADER_STEP_BYTES);
        Ok(HeaderReader { cursor, unchecked_limit: Some(self.largest_page_bytes) })
    }

    fn get_bytes(&self, offset: u64, len: usize) -> Result<Bytes> {
        Ok(self.stored.read(offset.wrapping_sub(self.start), len as u64)?)
    }
}

/// The library asks for more of these than it reads from.
pub(super) struct HeaderReader {
    cursor: Cursor,
    unchecked_limit: Option<usize>,
}

impl Read for HeaderReader {
    fn read(&mut self, target: &mut [u8]) -> io::Result<usize> {
        if let Some(limit) = self.unchecked_limit.take() {
            self.cursor.look_ahead(1)?;
            if Header::peek(&self.cursor)?.plain_bytes > limit {
                return Err(io::Error::other("a page is larger than --memory allows"));
            }
        }
        self.cursor.read(target)
    }
}

/// What one value takes once it is decoded, apart from its text.
pub(super) fn value_bytes(column: &ColumnChunkMetaData) -> usize {
    match column.column_type() {
        Physical::BOOLEAN => 1,
        Physical::INT32 | Physical::FLOAT | Physical::BYTE_ARRAY => 4,
        Physical::INT64 | Physical::INT96 | Physical::DOUBLE => 8,
        Physical::FIXED_LEN_BYTE_ARRAY => column.column_descr().type_length().max(16) as usize,
    }
}

/// Stops a batch that outgrows its room. The library's batches have a fixed number of rows, and no
/// footer tells where the long values are.
pub(super) struct Meter {
    batch_rows: usize,
    room_bytes: usize,
    batch_number: AtomicUsize,
    bytes: AtomicUsize,
}

impl Meter {
    pub(super) fn new(batch_rows: usize, room_bytes: usize) -> Arc<Self> {
        Arc::new(Self { batch_rows, room_bytes, batch_number: 0.into(), bytes: 0.into() })
    }

    pub(super) fn begin_batch(&self) {
        self.batch_number.fetch_add(1, Relaxed);
        self.bytes.store(0, Relaxed);
    }

    /// The least that the batch would have taken, if it was stopped.
    pub(super) fn overrun_bytes(&self) -> Option<usize> {
        Some(self.bytes.load(Relaxed)).filter(|&bytes| bytes > self.room_bytes)
    }

    fn add(&self, bytes: usize) -> Result<()> {
        self.bytes.fetch_add(bytes.min(1 << 48), Relaxed);
        self.overrun_bytes().map_or(Ok(()), |_| Err(ParquetError::General("no room".to_owned())))
    }
}

/// The pages of one column chunk.
pub(super) struct Metered {
    pages: Box<dyn PageReader>,
    meter: Arc<Meter>,
    value_bytes: usize,
    /// For text: the values that a batch takes from this chunk, and all their bytes if known.
    text: Option<(usize, usize)>,
    is_list: bool,
    /// The batch in which the last page was begun, and what that page decodes to.
    last_page: (usize, usize),
}

impl Metered {
    pub(super) fn new(
        pages: Box<dyn PageReader>,
        column: &ColumnChunkMetaData,
        rows: usize,
        meter: Arc<Meter>,
    ) -> Self {
        let values_a_row = (column.num_values() as usize).div_ceil(rows);
        let text = (column.column_type() == Physical::BYTE_ARRAY).then(|| {
            let bytes =
                column.unencoded_byte_array_data_bytes().map_or(usize::MAX, |it| it as usize);
            (values_a_row.saturating_mul(meter.batch_rows.min(rows)), bytes)
        });
        let (value_bytes, is_list) =
            (value_bytes(column), column.column_descr().max_rep_level() > 0);
        Self { pages, meter, value_bytes, text, is_list, last_page: (0, 0) }
    }

    fn measure(&mut self, page: Option<Page>) -> Result<Option<Page>> {
        match (&page, self.text) {
            (Some(Page::DictionaryPage { buf, .. }), Some((values, all_bytes))) => {
                let longest = longest_entry(buf);
                self.value_bytes += if self.is_list { longest } else { 0 };
                self.meter.add(values.saturating_mul(longest).min(all_bytes))?;
            }
            (Some(page), _) if page.is_data_page() => {
                let batch = self.meter.batch_number.load(Relaxed);
                let bytes = page.buffer().len().max(page.num_values() as usize * self.value_bytes);
                // Only now is it known that the batch took all of the page before.
                let (begun_in, taken) = std::mem::replace(&mut self.last_page, (batch, bytes));
                self.meter.add(if begun_in == batch { taken } else { 0 })?;
            }
            _ => {}
        }
        Ok(page)
    }
}

/// Each entry follows its length.
fn longest_entry(mut entries: &[u8]) -> usize {
    let mut longest = 0;
    while let Ok(len) = entries.try_get_u32_le() {
        let Some(rest) = entries.get(len as usize..) else { break };
        (longest, entries) = (longest.max(len as usize), rest);
    }
    longest
}

impl PageReader for Metered {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        self.pages.get_next_page().and_then(|page| self.measure(page))
    }

    fn take_deferred_dictionary(&mut self) -> Result<Option<Page>> {
        self.pages.take_deferred_dictionary().and_then(|page| self.measure(page))
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.pages.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.pages.skip_next_page()
    }

    fn supports_deferred_dictionary(&self) -> bool {
        self.pages.supports_deferred_dictionary()
    }

    fn at_record_boundary(&mut self) -> Result<bool> {
        self.pages.at_record_boundary()
    }
}

impl Iterator for Metered {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}
