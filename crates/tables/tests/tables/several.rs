//! Several files as one table.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, Int64Array, NullArray, RecordBatch, StringArray};
use fileset_tables::{ReadOptions, Reader};

use crate::support::*;

#[test]
fn a_folder_is_matched_by_column_name_without_its_markers() {
    let folder = Folder::new();
    folder.put("in/a.csv", "id,v\n1,a\n");
    folder.put("in/b/c.TSV", "V\tid\nb,c\t2\n");
    for name in ["_SUCCESS", ".a.csv.crc", "_temporary/x.csv", "~$a.xlsx"] {
        folder.put(&format!("in/{name}"), "junk");
    }
    folder.put("in/d.csv", "");
    folder.put("in/e.csv", "\r\n");
    let table = read(&folder.path("in"), &keyed("id"), 99).unwrap();
    assert_eq!(table.shown(), "id|v / 1|a / 2|b,c");
    assert_eq!(table.places, ["a.csv, line 2", "c.TSV, line 2"]);

    let reader = Reader::open(&[folder.path("in")], &keyed("id")).unwrap();
    assert_eq!((reader.files().len(), reader.total_bytes()), (4, Some(22)));
    pass(reader, &folder.path("out.csv"), Some("id"), &[], 99).unwrap();
    assert_eq!(std::fs::read_to_string(folder.path("out.csv")).unwrap(), "id,v\n1,a\n2,\"b,c\"\n");
}

#[test]
fn files_that_do_not_match_are_refused() {
    for (name, text, part) in [
        ("b.csv", "id\n2\n", "\"v\" is in the first file"),
        ("b.csv", "id,v,w\n2,b,c\n", "\"w\" is in this file"),
        ("b.jsonl", "{\"id\":2}", "one kind"),
        ("year=2024/b.csv", "id,v\n2,b\n", "\"year\""),
    ] {
        let folder = Folder::new();
        folder.put("in/a.csv", "id,v\n1,a\n");
        folder.put(&format!("in/{name}"), text);
        assert_refused(read(&folder.path("in"), &keyed("id"), 99), &[name, part]);
    }
}

#[test]
fn typed_files_take_the_first_ones_types_and_their_folders_columns() {
    let folder = Folder::new();
    let write = |name, columns: [(&str, ArrayRef); 2]| {
        folder
            .write(
                name,
                &[RecordBatch::try_from_iter_with_nullable(
                    columns.map(|(name, it)| (name, it, true)),
                )
                .unwrap()],
            )
            .unwrap();
    };
    let text = || Arc::new(StringArray::from(vec!["b"]));
    write(
        "in/at=a%20b/0.parquet",
        [("id", Arc::new(Int32Array::from(vec![1]))), ("v", Arc::new(NullArray::new(1)))],
    );
    write("in/at=c/0.arrow", [("v", text()), ("id", Arc::new(Int64Array::from(vec![2])))]);
    assert_eq!(
        read(&folder.path("in"), &keyed("id"), 99).unwrap().shown(),
        "id|v|at / 1|∅|a b / 2|b|c"
    );

    write("in/at=d/0.arrows", [("v", text()), ("id", Arc::new(Int64Array::from(vec![1 << 40])))]);
    assert_refused(
        read(&folder.path("in"), &keyed("id"), 99),
        &["0.arrows, row 1", "1099511627776"],
    );
}

#[test]
fn no_part_of_a_table_with_a_log_is_read_as_plain_files() {
    for (marker, kind) in [
        ("_delta_log/00000000000000000000.json", "Delta"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
        ("metadata/00001-9c12.gz.metadata.json", "Iceberg"),
    ] {
        let folder = Folder::new();
        let file = "lake/t/data/day=1/0.parquet";
        folder.write(file, &[batch_of("id", Int64Array::from(vec![1]))]).unwrap();
        #[cfg(unix)]
        std::os::unix::fs::symlink(folder.path("lake/t/data/day=1"), folder.path("link")).unwrap();
        let link = if cfg!(unix) { "link" } else { file };
        let paths =
            ["lake", "lake/t", "lake/t/data", "lake/t/data/day=1", file, link, "l*/t/*/*/0.*"];
        let outcomes = || paths.map(|path| read(&folder.path(path), &keyed("id"), 99));
        assert!(outcomes().iter().all(Result::is_ok));

        folder.put(&format!("lake/t/{marker}"), "{}");
        for (path, outcome) in paths.into_iter().zip(outcomes()) {
            // A Delta table is read by its log, and this one's is empty.
            let is_table = kind == "Delta" && path == "lake/t";
            assert_refused(
                outcome,
                &[kind, if is_table { "cannot be read" } else { "deleted rows" }],
            );
        }
        let export = folder.put("lake/t/export.csv", "id\n1\n");
        assert_eq!(read(&export, &keyed("id"), 99).unwrap().shown(), "id / 1");
    }
}

#[test]
fn only_the_committed_files_of_a_spark_stream_are_read() {
    let folder = Folder::new();
    for id in 1..=3 {
        folder.put(&format!("out/part-{id}.csv"), format!("id\n{id}\n"));
    }
    for (log, id) in [("9.compact", 1), ("10", 3), (".11.tmp", 2)] {
        let entry =
            format!("v1\n{{\"path\":\"file:///elsewhere/part-{id}.csv\",\"action\":\"add\"}}");
        folder.put(&format!("out/_spark_metadata/{log}"), entry);
    }
    assert_eq!(read(&folder.path("out"), &keyed("id"), 99).unwrap().shown(), "id / 1 / 3");
}

#[test]
fn the_folder_of_an_unfinished_job_is_refused() {
    let folder = Folder::new();
    folder.put("out/part-0.csv", "id\n1\n");
    folder.put("out/_temporary/0/part-1.csv", "id\n2\n");
    assert_refused(read(&folder.path("out"), &keyed("id"), 99), &["_SUCCESS"]);
}

fn united() -> ReadOptions {
    ReadOptions { union_by_name: true, ..keyed("id") }
}

#[test]
fn a_union_of_typed_files_has_every_column_with_its_first_type() {
    let folder = Folder::new();
    let numbers = |value: i64| Arc::new(Int64Array::from(vec![value])) as ArrayRef;
    let text = Arc::new(StringArray::from(vec!["7"])) as ArrayRef;
    for (name, columns) in [
        ("in/0.parquet", vec![("id", numbers(1)), ("old", numbers(2))]),
        ("in/day=1/1.arrow", vec![("new", numbers(3)), ("ID", numbers(4))]),
        ("in/day=2/2.parquet", vec![("new", text)]),
    ] {
        folder.write(name, &[RecordBatch::try_from_iter(columns).unwrap()]).unwrap();
    }
    let table = read(&folder.path("in"), &united(), 99).unwrap();
    assert_eq!(table.shown(), "id|old|new|day / 1|2|∅|∅ / 4|∅|3|1 / ∅|∅|7|2");
    assert!(table.whole().column(2).data_type().is_integer());
    assert_refused(read(&folder.path("in"), &keyed("id"), 99), &["1.arrow", "--union-by-name"]);

    let piped = Reader::open(
        &[folder.path("in"), if cfg!(unix) { "/dev/null" } else { "-" }.into()],
        &united(),
    );
    assert_refused(piped, &["--union-by-name", "pipe"]);
}

#[test]
fn a_union_of_delimited_files_keeps_values_as_they_were_typed() {
    let folder = Folder::new();
    folder.put("in/day=1/a.csv", "id,old\n1,\"\"\n");
    folder.put("in/day=2/b.csv", "a title\nday;new;ID\nown;a,b;2\n");
    folder.put("in/day=3/c.csv", "new\nNA\n");
    let options = ReadOptions { nulls: vec!["NA".into()], ..united() };
    let table = read(&folder.path("in"), &options, 99).unwrap();
    assert_eq!(table.shown(), "id|old|day|new / 1|∅|1|∅ / 2|∅|own|a,b / ∅|∅|3|∅");

    let reader = Reader::open(&[folder.path("in")], &options).unwrap();
    pass(reader, &folder.path("out.csv"), Some("id"), &["v"], 99).unwrap();
    let written = std::fs::read_to_string(folder.path("out.csv")).unwrap();
    assert_eq!(written, "id,old,day,new,v\n1,\"\",1,,+\n2,,own,\"a,b\",+\n,,3,NA,+\n");
}
