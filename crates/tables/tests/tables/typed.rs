use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::builder::{Int32Builder, MapBuilder, StringBuilder};
use arrow_array::types::*;
use arrow_array::*;
use arrow_buffer::OffsetBuffer;
use arrow_cast::cast;
use arrow_schema::{DataType, Field, IntervalUnit, Schema, TimeUnit, UnionFields};
use fileset_tables::{ReadOptions, Reader};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use parquet::basic::ConvertedType;
use parquet::data_type::ByteArrayType;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use proptest::prelude::*;

use crate::support::*;

/// Three rows of each type, the second of them null.
pub(crate) fn every_type() -> Vec<ArrayRef> {
    use DataType::*;
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), None, Some(3)]));
    let texts: ArrayRef =
        Arc::new(StringArray::from(vec![Some("a,\"é"), None, Some("longer than a view holds")]));
    let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>([
        Some([Some(1), None]),
        None,
        Some([Some(2), Some(3)]),
    ]));
    let item = Arc::new(Field::new_list_field(Int32, true));
    let dictionary = |key| Dictionary(Box::new(key), Box::new(Utf8));
    let units =
        [TimeUnit::Second, TimeUnit::Millisecond, TimeUnit::Microsecond, TimeUnit::Nanosecond];
    let mut from_numbers = vec![
        Boolean,
        Int8,
        Int16,
        Int32,
        Int64,
        UInt8,
        UInt16,
        UInt32,
        UInt64,
        Float16,
        Float32,
        Float64,
        Date32,
        Time32(units[0]),
        Time32(units[1]),
        Decimal32(5, 2),
        Decimal64(12, 2),
        Decimal128(30, 4),
        Decimal256(60, 0),
        Interval(IntervalUnit::YearMonth),
    ];
    from_numbers.extend(units.iter().flat_map(|&unit| {
        [Timestamp(unit, None), Timestamp(unit, Some("Europe/Paris".into())), Duration(unit)]
    }));
    let from_texts = [
        Utf8,
        LargeUtf8,
        Utf8View,
        Binary,
        LargeBinary,
        BinaryView,
        dictionary(Int8),
        dictionary(UInt32),
    ];
    let from_lists = [
        List(item.clone()),
        LargeList(item.clone()),
        ListView(item.clone()),
        LargeListView(item.clone()),
        FixedSizeList(item, 2),
    ];
    let mut arrays = Vec::new();
    for (source, types) in
        [(&numbers, &from_numbers[..]), (&texts, &from_texts), (&lists, &from_lists)]
    {
        arrays.extend(types.iter().map(|data_type| cast(source, data_type).unwrap()));
    }
    let mut map = MapBuilder::new(None, StringBuilder::new(), Int32Builder::new());
    map.keys().append_value("k");
    map.values().append_value(1);
    [true, false, true].into_iter().for_each(|is_valid| map.append(is_valid).unwrap());
    let members = [
        ("d", cast(&texts, &dictionary(Int16)).unwrap()),
        ("l", lists),
        ("v", cast(&texts, &Utf8View).unwrap()),
    ];
    let fields =
        members.iter().map(|(name, it)| Field::new(*name, it.data_type().clone(), true)).collect();
    let object =
        StructArray::new(fields, members.map(|(_, it)| it).into(), numbers.nulls().cloned());
    let fixed = [Some([0u8, 255]), None, Some([1, 2])];
    arrays.extend::<[ArrayRef; 8]>([
        Arc::new(NullArray::new(3)),
        Arc::new(Date64Array::from(vec![Some(0), None, Some(86_400_000)])),
        Arc::new(Time64NanosecondArray::from(vec![Some(1), None, Some(3)])),
        Arc::new(IntervalDayTimeArray::from(vec![Some(IntervalDayTime::new(1, 2)), None, None])),
        Arc::new(
            FixedSizeBinaryArray::try_from_sparse_iter_with_size(fixed.into_iter(), 2).unwrap(),
        ),
        Arc::new(RunArray::<Int32Type>::from_iter([Some("a"), None, Some("b")])),
        Arc::new(map.finish()),
        Arc::new(object),
    ]);
    arrays
}

pub(crate) fn beyond_parquet() -> Vec<ArrayRef> {
    let fields = [Field::new("i", DataType::Int32, true), Field::new("s", DataType::Utf8, true)];
    let children: Vec<ArrayRef> = vec![
        Arc::new(Int32Array::from(vec![Some(1), None])),
        Arc::new(StringArray::from(vec!["x"])),
    ];
    let fields = UnionFields::try_new([0, 5], fields).unwrap();
    let union =
        UnionArray::try_new(fields, vec![0, 0, 5].into(), Some(vec![0, 1, 0].into()), children);
    let interval =
        IntervalMonthDayNanoArray::from(vec![Some(IntervalMonthDayNano::new(1, 2, 3)), None, None]);
    vec![Arc::new(union.unwrap()), Arc::new(interval)]
}

fn described(array: &ArrayRef) -> RecordBatch {
    let metadata = HashMap::from([("unit".to_owned(), "kg".to_owned())]);
    let field = Field::new("v", array.data_type().clone(), true).with_metadata(metadata);
    RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![array.clone()]).unwrap()
}

#[test]
fn every_type_survives_with_its_metadata() {
    let folder = Folder::new();
    for name in ["t.parquet", "t.arrow", "t.arrows"] {
        let extra = if name == "t.parquet" { Vec::new() } else { beyond_parquet() };
        for array in every_type().iter().chain(&extra) {
            let batch = described(array);
            let path = folder.write(name, &[batch.slice(0, 1), batch.slice(1, 2)]).unwrap();
            let back = read(&path, &ReadOptions::default(), 1 << 20).unwrap();
            assert_eq!(back.whole(), batch, "{name}");
            assert_eq!(back.places[2], format!("{name}, row 3"));
        }
    }
}

#[test]
fn a_type_that_parquet_lacks_is_refused() {
    let time_of_day: ArrayRef = Arc::new(Date64Array::from(vec![1]));
    let negative: ArrayRef = Arc::new(IntervalYearMonthArray::from(vec![-1]));
    for array in beyond_parquet().into_iter().chain([time_of_day, negative]) {
        assert_refused(
            Folder::new().write("t.parquet", &[described(&array)]),
            &["Parquet cannot hold", "\"v\""],
        );
    }
}

#[test]
fn an_arrow_file_takes_dictionaries_that_differ_by_batch() {
    let batch = |values: &[Option<&str>]| {
        let words: ArrayRef =
            Arc::new(DictionaryArray::<Int8Type>::from_iter(values.iter().copied()));
        let item = Arc::new(Field::new_list_field(words.data_type().clone(), true));
        let lists = ListArray::new(
            item,
            OffsetBuffer::from_lengths(vec![1; values.len()]),
            words.clone(),
            None,
        );
        RecordBatch::try_from_iter_with_nullable([
            ("w", words, true),
            ("l", Arc::new(lists) as _, true),
        ])
        .unwrap()
    };
    let batches =
        [batch(&[Some("a"), None, Some("b")]), batch(&[Some("c"), Some("a")]), batch(&[None])];
    let folder = Folder::new();
    let file = std::fs::File::open(folder.write("t.arrow", &batches).unwrap()).unwrap();
    let back = arrow_ipc::reader::FileReader::try_new(file, None).unwrap();
    assert_eq!(back.collect::<Result<Vec<_>, _>>().unwrap(), batches);

    let many: Vec<_> = (0..200).map(|number| batch(&[Some(&number.to_string())])).collect();
    assert_refused(folder.write("t.arrow", &many), &["\"w\"", "--format arrows"]);
}

#[test]
fn row_groups_of_any_size_give_even_chunks() {
    let rows = 30_000;
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..rows));
    let lists = ListArray::from_iter_primitive::<Int64Type, _, _>(
        (0..rows).map(|id| Some(vec![Some(id); id as usize % 3])),
    );
    let words = StringArray::from_iter_values((0..rows).map(|id| "x".repeat(90 + id as usize % 3)));
    let batch = RecordBatch::try_from_iter([
        ("id", ids),
        ("l", Arc::new(lists) as _),
        ("w", Arc::new(words) as _),
    ])
    .unwrap();
    let (folder, chunk_bytes) = (Folder::new(), 100 << 10);
    let options = ReadOptions { memory_bytes: Some(2 << 20), ..ReadOptions::default() };
    for group_rows in [100, rows as usize] {
        let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
        for start in (0..rows as usize).step_by(group_rows) {
            writer.write(&batch.slice(start, group_rows)).and_then(|()| writer.flush()).unwrap();
        }
        let path = folder.put("t.parquet", writer.into_inner().unwrap());
        let table = read(&path, &options, chunk_bytes).unwrap();
        assert_eq!(table.whole().columns(), batch.columns());
        assert!(table.batches.iter().all(|batch| batch.memory_bytes() < 2 * chunk_bytes));
        let chunks =
            Reader::open(&[path], &options).unwrap().chunks(plan(chunk_bytes)).unwrap().count();
        assert!((10..60).contains(&chunks), "{chunks} chunks");
    }
}

#[test]
fn parquet_has_a_dictionary_only_where_values_repeat() {
    let column = |modulus: i64| -> ArrayRef {
        Arc::new(Int64Array::from_iter_values((0..50_000).map(|it| it * 7919 % modulus)))
    };
    let batch =
        RecordBatch::try_from_iter([("few", column(101)), ("many", column(1_000_003))]).unwrap();
    let folder = Folder::new();
    let file = std::fs::File::open(folder.write("t.parquet", &[batch]).unwrap()).unwrap();
    let metadata = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().metadata().clone();
    let columns = metadata.row_group(0).columns();
    assert_eq!(
        Vec::from_iter(columns.iter().map(|it| it.dictionary_page_offset().is_some())),
        [true, false]
    );
    assert!(
        columns.iter().all(|it| it.compression() == parquet::basic::Compression::SNAPPY
            && it.statistics().is_some())
    );
}

#[test]
fn parquet_statistics_bound_text_exactly() {
    let values = [
        Some("prefixed-b"),
        None,
        Some("a\0"),
        Some("prefixed-é"),
        Some("a"),
        None,
        Some("prefixed-z"),
    ];
    let batch = batch_of("v", StringArray::from(values.to_vec()));
    let folder = Folder::new();
    let file = std::fs::File::open(folder.write("t.parquet", &[batch]).unwrap()).unwrap();
    let metadata = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().metadata().clone();
    let statistics = metadata.row_group(0).column(0).statistics().unwrap();
    assert_eq!(statistics.min_bytes_opt(), Some(&b"a"[..]));
    assert_eq!(statistics.max_bytes_opt(), Some("prefixed-é".as_bytes()));
    assert_eq!(statistics.null_count_opt(), Some(2));
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn text_of_any_variety_comes_back_from_parquet(
        distinct in prop::sample::select(&[1, 2, 3, 300, 1500, u64::MAX][..]),
        null_one_in in prop::sample::select(&[1, 3, u64::MAX][..]),
        data_type in prop::sample::select(&[DataType::Utf8, DataType::LargeUtf8, DataType::Utf8View][..]),
        rows in 1..30_000u64,
        offset in 0..9usize,
    ) {
        let mixed = |number: u64| number.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(23);
        let value = |row| format!("{:x}", mixed(mixed(row) % distinct)).replace('0', "");
        let text = (1..=rows + 9).map(|row| (mixed(row) % null_one_in > 0).then(|| value(row)));
        let array = cast(&StringArray::from_iter(text), &data_type)?.slice(offset, rows as usize);
        let batch = RecordBatch::try_from_iter([("v", array)])?;
        let folder = Folder::new();
        let path = folder.write("t.parquet", std::slice::from_ref(&batch))?;
        prop_assert_eq!(read(&path, &ReadOptions::default(), 1 << 20)?.whole(), batch);
    }
}

#[test]
fn damage_never_panics_and_a_cut_file_is_refused() {
    let all = every_type();
    let columns = [&all[4], &all[32], &all[all.len() - 1]].into_iter().zip(["a", "b", "c"]);
    let batch =
        RecordBatch::try_from_iter(columns.map(|(array, name)| (name, array.clone()))).unwrap();
    let folder = Folder::new();
    for name in ["t.parquet", "t.arrow", "t.arrows"] {
        let bytes =
            std::fs::read(folder.write(name, std::slice::from_ref(&batch)).unwrap()).unwrap();
        let outcome = |bytes: &[u8]| -> Result<usize, fileset_tables::Error> {
            let chunks = Reader::open(&[folder.put(name, bytes)], &ReadOptions::default())?
                .chunks(plan(1 << 20))?;
            chunks
                .map(|chunk| {
                    chunk?.decode().map(|batch| Ok(batch?.len())).sum::<Result<usize, _>>()
                })
                .sum()
        };
        for at in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[at] ^= [0x01, 0x7F, 0xFF][at % 3];
            if let Err(error) = outcome(&damaged) {
                assert!(error.to_string().contains(name), "{error}");
            }
            assert!(outcome(&bytes[..at]).is_err(), "{name} cut at {at}");
        }
    }
}

#[test]
fn a_large_arrow_batch_is_sliced_and_rows_keep_their_positions() {
    let batch = batch_of("id", Int64Array::from_iter_values(0..10_000));
    let stream = RecordBatchIterator::new([Ok(batch.clone()), Ok(batch.clone())], batch.schema());
    let chunks = Reader::from_arrow(Box::new(stream), "orders").chunks(plan(8000)).unwrap();
    let batches: Vec<_> =
        chunks.flat_map(|chunk| chunk.unwrap().decode()).map(Result::unwrap).collect();
    assert_eq!(batches.len(), 20);
    let taken = batches[11].slice(10, 50).take(&[1, 1, 7]).unwrap().slice(1, 2);
    assert_eq!([taken.position(0), taken.position(1)], [11_011, 11_017]);
    assert_eq!(taken.columns(), &batch_of("id", Int64Array::from(vec![1011, 1017])));
}

#[test]
fn a_footers_wrong_count_of_rows_loses_none() {
    let folder = Folder::new();
    let path = folder.write("t.parquet", &[batch_of("id", Int64Array::from(vec![1, 2, 3]))]);
    let bytes = std::fs::read(path.unwrap()).unwrap();
    // The file's count stands just before its list of one row group.
    let at = bytes.windows(4).rposition(|it| it == [0x16, 6, 0x19, 0x1C]).unwrap() + 1;
    for count in [0, 2, 9] {
        let mut wrong = bytes.clone();
        wrong[at] = count << 1;
        let table = read_bytes("t.parquet", wrong, &ReadOptions::default()).unwrap();
        assert_eq!(table.shown(), "id / 1 / 2 / 3");
    }
}

#[test]
fn infinity_and_whole_intervals_survive_parquet() {
    let arrays: [ArrayRef; 2] = [
        Arc::new(TimestampSecondArray::from(vec![i64::MAX, -i64::MAX, 7])),
        Arc::new(IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(
            14,
            3,
            3_600_000_000_000_000,
        )])),
    ];
    let folder = Folder::new();
    for batch in arrays.iter().map(described) {
        let path = folder.write("t.parquet", std::slice::from_ref(&batch)).unwrap();
        assert_eq!(read(&path, &ReadOptions::default(), 1 << 20).unwrap().whole(), batch);
    }
}

/// The types that none of the Python tests' engines writes.
#[test]
fn enums_and_bson_keep_their_logical_types() {
    let schema = "message m { required binary e (ENUM); required binary b (BSON); }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    while let Some(mut column) = group.next_column().unwrap() {
        column.typed::<ByteArrayType>().write_batch(&["red".into()], None, None).unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    let table = read_bytes("t.parquet", writer.into_inner().unwrap(), &keyed("e")).unwrap();
    assert_eq!(table.shown(), "e|b / red|726564");

    let folder = Folder::new();
    let file = std::fs::File::open(folder.write("t.parquet", &[table.whole()]).unwrap()).unwrap();
    let written = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    let kinds = written.parquet_schema().columns().iter().map(|it| it.converted_type());
    assert_eq!(Vec::from_iter(kinds), [ConvertedType::ENUM, ConvertedType::BSON]);
}

#[test]
fn random_codes_come_back_and_take_about_what_snappy_makes_of_them() {
    let mixed = |number: u64| number.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(23);
    let hex = |row: u64| format!("{:016x}", mixed(mixed(mixed(row)) ^ row));
    let codes: [&dyn Fn(u64) -> Option<String>; 4] = [
        &|row| Some(hex(row)),
        &|row| {
            (row % 9 > 0)
                .then(|| hex(row)[..if row % 50 == 1 { row as usize % 4 } else { 16 }].into())
        },
        &|row| {
            Some((0..if row % 99 == 0 { 20 } else { 5 }).map(|part| hex(row * 20 + part)).collect())
        },
        &|row| Some(format!("customer-{}", &hex(row)[..9])),
    ];
    let folder = Folder::new();
    for code in codes {
        let array: ArrayRef = Arc::new(StringArray::from_iter((0..40_000).map(code)));
        let batch = RecordBatch::try_from_iter([("v", array)]).unwrap();
        let path = folder.write("t.parquet", std::slice::from_ref(&batch)).unwrap();
        assert_eq!(read(&path, &ReadOptions::default(), 1 << 20).unwrap().whole(), batch);

        let plain = WriterProperties::builder().set_dictionary_enabled(false);
        let properties = plain.set_compression(parquet::basic::Compression::SNAPPY).build();
        let mut library =
            ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
        library.write(&batch).unwrap();
        let (ours, theirs) = (path.metadata().unwrap().len(), library.into_inner().unwrap().len());
        assert!(ours as f64 <= 1.06 * theirs as f64, "{ours} bytes against {theirs}");
    }
}
