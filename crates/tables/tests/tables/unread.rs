//! Formats that are refused by name.

use std::io::{Cursor, Write};

use fileset_tables::{Format, ReadOptions};

use crate::support::*;

#[test]
fn a_format_that_is_not_read_is_named() {
    let mut sheet = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for name in ["mimetype", "content.xml"] {
        sheet.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        sheet.write_all(b"x").unwrap();
    }
    let sheet = sheet.finish().unwrap().into_inner();
    let tar = [&b"a.csv"[..], &[0; 252], b"ustar\0"].concat();
    for (name, bytes, what) in [
        ("a", &b"ORC\x11\0\0\x0a\x06"[..], "ORC"),
        ("a.csv.bz2", b"BZh51AY&SY", "bzip2"),
        ("a.csv", b"\x04\x22\x4D\x18\x64", "LZ4"),
        ("a.tar", &tar, "tar"),
        ("a.ods", &sheet, "OpenDocument"),
        ("a.db", b"\x9d\x01\0\0\0\0\0\0DUCK\x40\0", "DuckDB"),
        ("a.sas7bdat", b"\0\0\0\0\0\0\xc2\xea", ".sas7bdat"),
        ("a.csv", b"\n<!DOCTYPE html>\n<p>Sign in", "HTML"),
        ("a.xls", b"\xEF\xBB\xBF<?xml version=\"1.0\"?>", "XML"),
        ("a.yaml", b"- id: 1\n", ".yaml"),
    ] {
        assert_refused(read_bytes(name, bytes, &keyed("id")), &[name, what]);
    }
}

#[test]
fn text_is_read_whatever_it_is_named_or_starts_with() {
    for (name, first) in [("a.xls", "a"), ("a.db", "ORCID"), ("a.psv", "SEQ"), ("a", "PARENT")] {
        let table = read_bytes(name, format!("{first}|id\nx|1\n"), &keyed("id"));
        assert_eq!(table.unwrap().shown(), format!("{first}|id / x|1"));
    }
    let options = ReadOptions { format: Some(Format::Csv), ..keyed("id") };
    assert_eq!(read_bytes("a.sql", "id\n1\n", &options).unwrap().shown(), "id / 1");
}
