//! Zip archives.

use std::io::{Cursor, Write};

use arrow_array::Int64Array;
use fileset_tables::Reader;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::support::*;

fn zipped(method: CompressionMethod, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        writer.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn deflated(members: &[(&str, &[u8])]) -> Vec<u8> {
    zipped(CompressionMethod::Deflated, members)
}

#[test]
fn an_archive_is_read_as_a_folder_is() {
    let folder = Folder::new();
    let archive = deflated(&[
        ("t/day=2/a.csv", b"id\n2\n"),
        ("t\\day=1\\a.csv", b"\xEF\xBB\xBFid\r\n1\r\n"),
        ("__MACOSX/t/._a.csv", b"\0\x05"),
        ("README.txt", b"About these files"),
    ]);
    let path = folder.put("in.ZIP", archive);
    let table = read(&path, &keyed("id"), 99).unwrap();
    assert_eq!(table.shown(), "id|day / 1|1 / 2|2");
    assert!(table.notes[0].contains("in.ZIP/README.txt"), "{:?}", table.notes);
    assert_eq!(Reader::open(std::slice::from_ref(&path), &keyed("id")).unwrap().files(), [path]);

    for pattern in ["in.ZIP/t/day=2/a.csv", "in.ZIP/*/*2/*", "*.ZIP/**/day=2"] {
        assert_eq!(read(&folder.path(pattern), &keyed("id"), 99).unwrap().shown(), "id|day / 2|2");
    }
    assert_refused(read(&folder.path("in.ZIP/b.csv"), &keyed("id"), 99), &["no data file"]);
}

#[test]
fn a_lone_member_is_found_whatever_the_archives_name_and_its_own_format() {
    let folder = Folder::new();
    let parquet = folder.write("a.parquet", &[batch_of("id", Int64Array::from(vec![1]))]).unwrap();
    let (parquet, inner) = (std::fs::read(parquet).unwrap(), deflated(&[("a.csv", b"id\n1\n")]));
    for member in [("a.parquet", &parquet[..]), ("a.json", b"[{\"id\":1}]"), ("a", b"id\n1\n")] {
        for name in ["in.zip", "in.csv", "download"] {
            let table = read_bytes(name, deflated(&[member, (".DS_Store", b"x")]), &keyed("id"));
            assert_eq!(table.unwrap().shown(), "id / 1", "{} in {name}", member.0);
        }
    }
    let nested = read_bytes("in.zip", deflated(&[("a.zip", &inner)]), &keyed("id"));
    assert_eq!(nested.unwrap().shown(), "id / 1");
    let two = deflated(&[("a.csv", b"id\n1\n"), ("b.csv", b"id\n2\n")]);
    assert_refused(read_bytes("download", two, &keyed("id")), &["2 data files", ".zip"]);
}

#[test]
fn no_cut_or_changed_byte_gives_other_rows() {
    let text: String = (0..40).map(|id| format!("{id}\n")).collect();
    let text = format!("id\n{text}");
    let rows = read_bytes("a.csv", &text, &keyed("id")).unwrap().shown();
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        let whole = zipped(method, &[("a.csv", text.as_bytes())]);
        for at in 0..whole.len() {
            let mut changed = whole.clone();
            changed[at] ^= 1;
            for bytes in [&changed[..], &whole[..at]] {
                if let Ok(table) = read_bytes("in.zip", bytes, &keyed("id")) {
                    assert_eq!(table.shown(), rows, "byte {at}");
                }
            }
        }
    }
}

#[test]
fn a_member_that_is_left_unread_ends_its_thread() {
    let text = format!("id\n{}", "1234567\n".repeat(1 << 19));
    let folder = Folder::new();
    let path =
        folder.put("in.zip", zipped(CompressionMethod::Stored, &[("a.csv", text.as_bytes())]));
    let reader = Reader::open(&[path], &keyed("id")).unwrap();
    assert_eq!(
        (reader.column_names(), reader.total_bytes()),
        (vec!["id".into()], Some(text.len() as u64))
    );
}
