//! The pages of one flat column chunk, compressed with Snappy.

use bytes::Bytes;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaDataBuilder;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::snappy::Snappy;

/// A column chunk, with offsets that count from its own start.
pub(in crate::write) struct PagedChunk {
    pub(super) bytes: Bytes,
    pub(super) close: ColumnCloseResult,
}

pub(super) struct Pages {
    written: TrackedWrite<Vec<u8>>,
    snappy: Snappy,
    dictionary_bytes: usize,
    uncompressed_bytes: usize,
    rows: usize,
}

impl Pages {
    pub(super) fn new(expected_bytes: usize) -> Self {
        Self {
            written: TrackedWrite::new(Vec::with_capacity(expected_bytes)),
            snappy: Snappy::new(),
            dictionary_bytes: 0,
            uncompressed_bytes: 0,
            rows: 0,
        }
    }

    /// Must come first, if at all.
    pub(super) fn add_dictionary(
        &mut self,
        plain: &[u8],
        values: usize,
    ) -> Result<(), ParquetError> {
        let (buf, num_values) =
            (Bytes::copy_from_slice(self.snappy.compress(plain)?), values as u32);
        self.add(
            Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false },
            plain.len(),
        )?;
        self.dictionary_bytes = self.written.bytes_written();
        Ok(())
    }

    /// `body` holds the definition levels, then from `start` the values or their dictionary keys.
    pub(super) fn add_rows(
        &mut self,
        body: &[u8],
        start: usize,
        rows: usize,
    ) -> Result<(), ParquetError> {
        self.rows += rows;
        let compressed = match self.encoding() {
            Encoding::PLAIN => self.snappy.compress_values(body, start)?,
            _ => self.snappy.compress(body)?,
        };
        let page = Page::DataPage {
            buf: Bytes::copy_from_slice(compressed),
            num_values: rows as u32,
            encoding: self.encoding(),
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        };
        self.add(page, body.len())
    }

    pub(super) fn finish(
        self,
        metadata: ColumnChunkMetaDataBuilder,
    ) -> Result<PagedChunk, ParquetError> {
        let bytes_written = self.written.bytes_written() as u64;
        let metadata = metadata
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, self.encoding()])
            .set_num_values(self.rows as i64)
            .set_total_compressed_size(bytes_written as i64)
            .set_total_uncompressed_size(self.uncompressed_bytes as i64)
            .set_dictionary_page_offset((self.dictionary_bytes > 0).then_some(0))
            .set_data_page_offset(self.dictionary_bytes as i64)
            .build()?;
        let (rows_written, bloom_filter, column_index, offset_index) =
            (self.rows as u64, None, None, None);
        let close = ColumnCloseResult {
            bytes_written,
            rows_written,
            metadata,
            bloom_filter,
            column_index,
            offset_index,
        };
        let mut bytes = self.written.into_inner()?;
        bytes.shrink_to_fit();
        Ok(PagedChunk { bytes: bytes.into(), close })
    }

    fn encoding(&self) -> Encoding {
        if self.dictionary_bytes > 0 { Encoding::RLE_DICTIONARY } else { Encoding::PLAIN }
    }

    fn add(&mut self, page: Page, plain_bytes: usize) -> Result<(), ParquetError> {
        i32::try_from(plain_bytes.max(page.buffer().len()))?;
        let page = CompressedPage::new(page, plain_bytes);
        self.uncompressed_bytes +=
            SerializedPageWriter::new(&mut self.written).write_page(page)?.uncompressed_size;
        Ok(())
    }
}
