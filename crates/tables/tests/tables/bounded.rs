//! Parquet and Arrow within little memory, whatever the shape of the file.

use std::fs::File;
use std::sync::Arc;

use arrow_array::builder::{ListBuilder, StringBuilder};
use arrow_array::*;
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use arrow_schema::DataType;
use arrow_select::concat::concat_batches;
use arrow_select::take::take;
use fileset_tables::{Batch, Format, Layout, ReadOptions, Shape, Writer};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::Compression;
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

use crate::support::*;
use crate::typed::every_type;

fn within(memory_bytes: usize) -> ReadOptions {
    ReadOptions { memory_bytes: Some(memory_bytes), threads: 2, ..ReadOptions::default() }
}

fn parquet(batch: &RecordBatch, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let properties = properties.set_compression(Compression::SNAPPY).build();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn arrow(batch: &RecordBatch, compression: Option<CompressionType>) -> [Vec<u8>; 2] {
    let options = IpcWriteOptions::default().try_with_compression(compression).unwrap();
    let schema = batch.schema();
    let mut file = FileWriter::try_new_with_options(Vec::new(), &schema, options.clone()).unwrap();
    let mut stream = StreamWriter::try_new_with_options(Vec::new(), &schema, options).unwrap();
    file.write(batch).and(stream.write(batch)).unwrap();
    [file.into_inner().unwrap(), stream.into_inner().unwrap()]
}

/// The most memory that one batch keeps alive.
fn largest_bytes(table: &Table) -> usize {
    table.batches.iter().map(|batch| batch.columns().get_array_memory_size()).max().unwrap()
}

#[test]
fn one_huge_arrow_batch_of_any_type_is_read_in_pieces() {
    let rows = UInt32Array::from_iter_values((0..20_011).map(|row| row * row / 7 % 3));
    let ballast: ArrayRef = Arc::new(Int64Array::from_iter_values(0..rows.len() as i64));
    let folder = Folder::new();
    for array in every_type() {
        use DataType::*;
        let is_cut =
            !matches!(array.data_type(), ListView(_) | LargeListView(_) | RunEndEncoded(..));
        let columns = [("v", take(&array, &rows, None).unwrap()), ("id", ballast.clone())];
        let batch = RecordBatch::try_from_iter(columns).unwrap();
        for bytes in arrow(&batch, None) {
            let table = read(&folder.put("t", bytes), &within(64 << 10), 8 << 10).unwrap();
            assert_eq!(table.whole(), batch);
            assert!(!is_cut || largest_bytes(&table) < 64 << 10, "{}", array.data_type());
        }
    }
}

#[test]
fn long_values_that_cluster_do_not_swell_a_batch() {
    let long = |row: usize, variety: usize| format!("{:<4000}", row % variety);
    let folder = Folder::new();
    for variety in [1, usize::MAX] {
        let value = |row| if row < 50_000 { "a".to_owned() } else { long(row, variety) };
        let mut lists = ListBuilder::new(StringBuilder::new());
        (0..53_000).for_each(|row| lists.append_value([Some(value(row))]));
        let lists = lists.finish();
        let views = arrow_cast::cast(lists.values(), &DataType::Utf8View).unwrap();
        for array in [lists.values().clone(), views, Arc::new(lists)] {
            let batch = RecordBatch::try_from_iter([("v", array)]).unwrap();
            let paged = WriterProperties::builder()
                .set_dictionary_enabled(variety == 1)
                .set_write_batch_size(16)
                .set_data_page_size_limit(32 << 10);
            let [file, _] = arrow(&batch, None);
            for bytes in [parquet(&batch, paged), file] {
                let table = read(&folder.put("t", bytes), &within(1 << 20), 128 << 10).unwrap();
                assert_eq!(table.whole().columns(), batch.columns());
                assert!(largest_bytes(&table) < 2 << 20, "{}", largest_bytes(&table));
            }
        }
    }
}

#[test]
fn what_cannot_be_read_in_pieces_is_refused_if_it_does_not_fit() {
    let cell = batch_of("v", StringArray::from(vec!["x".repeat(20 << 20)]));
    let ones = batch_of("v", Int64Array::from(vec![1; 3 << 20]));
    let files = [arrow(&cell, None), arrow(&ones, Some(CompressionType::ZSTD))];
    let piped = zstd::encode_all(&arrow(&ones, None)[1][..], 1).unwrap();
    let folder = Folder::new();
    for bytes in
        files.into_iter().flatten().chain([parquet(&cell, WriterProperties::builder()), piped])
    {
        let path = folder.put("t", bytes);
        assert_refused(read(&path, &within(1 << 20), 1 << 20), &["raise --memory"]);
        assert!(read(&path, &within(64 << 20), 1 << 20).is_ok());
    }
}

#[test]
fn small_pieces_make_row_groups_of_a_useful_size() {
    let folder = Folder::new();
    let path = folder.path("t.parquet");
    let words = StringArray::from_iter_values((0..300_000).map(|row| format!("word {row:>25}")));
    let batch = batch_of("v", words);
    // In the least memory, the footer goes through a temporary file.
    for (memory_bytes, threads, groups) in
        [(64 << 20, 64, 2..=2), (16 << 20, 1, 5..=7), (999, 2, 600..=600)]
    {
        let layout = Layout::for_output(None, Some(Format::Parquet), None).unwrap();
        let layout = layout.within(memory_bytes, threads);
        let mut writer =
            Writer::create(Some(&path), &layout, &Shape::of(batch.schema()), &[]).unwrap();
        for start in (0..batch.num_rows()).step_by(500) {
            let piece = writer.encoder().encode(&[Batch::from_arrow(batch.slice(start, 500))]);
            writer.write(piece.unwrap()).unwrap();
        }
        writer.finish().unwrap();
        let written = ParquetRecordBatchReaderBuilder::try_new(File::open(&path).unwrap()).unwrap();
        let count = written.metadata().num_row_groups();
        assert!(groups.contains(&count), "{count} row groups");
        let back: Vec<_> = written.build().unwrap().map(Result::unwrap).collect();
        assert_eq!(concat_batches(&batch.schema(), &back).unwrap(), batch);
        assert_eq!(read(&path, &within(1 << 20), 1 << 20).unwrap().whole(), batch);
    }
}

#[test]
fn an_arrow_files_dictionaries_do_not_outgrow_the_memory() {
    let words = Vec::from_iter((0..20_000).map(|row| format!("word {row}")));
    let words = DictionaryArray::<types::Int32Type>::from_iter(words.iter().map(String::as_str));
    let (folder, batch) = (Folder::new(), batch_of("v", words));
    let write = |name: &str, memory_bytes| {
        let path = folder.path(name);
        let layout = Layout::for_output(Some(&path), None, None)?.within(memory_bytes, 1);
        let mut writer = Writer::create(Some(&path), &layout, &Shape::of(batch.schema()), &[])?;
        writer.write(writer.encoder().encode(&[Batch::from_arrow(batch.clone())])?)?;
        writer.finish()
    };
    assert_refused(write("t.arrow", 1 << 20), &["--memory", "--format arrows"]);
    write("t.arrow", 16 << 20).and(write("t.arrows", 1 << 20)).unwrap();
}

#[test]
fn more_parquet_columns_than_the_memory_can_describe_are_refused() {
    let one: ArrayRef = Arc::new(Int64Array::from(vec![1]));
    let batch =
        RecordBatch::try_from_iter((0..4000).map(|at| (at.to_string(), one.clone()))).unwrap();
    let folder = Folder::new();
    let path = folder.write("t.parquet", std::slice::from_ref(&batch)).unwrap();
    assert_refused(read(&path, &within(4 << 20), 1 << 20), &["raise --memory"]);
    let layout = Layout::for_output(Some(&path), None, None).unwrap().within(16 << 20, 1);
    let writer = Writer::create(Some(&path), &layout, &Shape::of(batch.schema()), &[]);
    assert_refused(writer, &["4000 columns", "raise --memory"]);
}
