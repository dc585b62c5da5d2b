//! Avro files that are damaged or too large. tests/python reads those of another library.

use std::io::Write;

use fileset_tables::ReadOptions;

use crate::support::*;

const SCHEMA: &str = r#"{"type": "record", "name": "r", "fields": [
    {"name": "id", "type": "long"}, {"name": "v", "type": ["null", "string"]}]}"#;
const MARKER: &[u8] = b"0123456789abcdef";

fn long(value: usize) -> Vec<u8> {
    let (mut rest, mut bytes) = (2 * value, Vec::new());
    while rest >= 0x80 {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    [bytes, vec![rest as u8]].concat()
}

fn sized(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    [&long(bytes.as_ref().len()), bytes.as_ref()].concat()
}

fn header(codec: &str) -> Vec<u8> {
    let notes = ["avro.schema", SCHEMA, "avro.codec", codec].map(sized).concat();
    [b"Obj\x01", &long(2)[..], &notes, &[0], MARKER].concat()
}

fn row(id: usize, text: &str) -> Vec<u8> {
    [long(id), long(1), sized(text)].concat()
}

fn block(rows: usize, bytes: &[u8]) -> Vec<u8> {
    [&long(rows), &sized(bytes), MARKER].concat()
}

#[test]
fn a_file_that_ends_inside_a_block_is_not_a_shorter_table() {
    let parts = [header("null"), block(2, &[row(1, "a"), row(2, "b")].concat()), block(0, b"")];
    let whole = [parts.concat(), block(1, &row(300, "c"))].concat();
    let folder = Folder::new();
    for chunk_bytes in [1, 1 << 20] {
        let table = read(&folder.put("a", &whole), &keyed("id"), chunk_bytes).unwrap();
        assert_eq!(table.shown(), "id|v / 1|a / 2|b / 300|c");
        assert_eq!(table.places[2], "a, row 3");
    }
    let ends: Vec<_> = (1..=3).map(|count| parts[..count].concat().len()).collect();
    for len in (1..whole.len()).filter(|len| !ends.contains(len)) {
        assert_refused(read_bytes("a.avro", &whole[..len], &keyed("id")), &["cut short", "Avro"]);
    }
}

#[test]
fn a_block_must_hold_the_rows_that_it_states() {
    for rows in [0, 1, 3, 1 << 31, 1 << 40] {
        let file = [header("null"), block(rows, &[row(1, "a"), row(2, "b")].concat())].concat();
        assert_refused(read_bytes("a.avro", file, &keyed("id")), &["damaged"]);
    }
}

#[test]
fn no_changed_byte_is_a_panic() {
    let whole = [header("null"), block(2, &[row(1, "a"), row(2, "b")].concat())].concat();
    let refused = (0..whole.len()).filter(|&at| {
        let mut changed = whole.clone();
        changed[at] ^= 0xC1;
        read_bytes("a.avro", changed, &keyed("id")).is_err()
    });
    assert!(refused.count() > whole.len() * 3 / 4);
}

#[test]
fn a_block_that_inflates_past_the_memory_or_has_another_codec_is_refused() {
    let mut deflated = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::fast());
    deflated.write_all(&row(1, &"a".repeat(9 << 20))).unwrap();
    let file = [header("deflate"), block(1, &deflated.finish().unwrap())].concat();
    let options = ReadOptions { memory_bytes: Some(1 << 20), ..keyed("id") };
    assert_refused(read_bytes("a.avro", file, &options), &["one block", "--memory"]);
    assert_refused(read_bytes("a.avro", header("xz"), &options), &["xz"]);
}
