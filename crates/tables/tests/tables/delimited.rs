use std::io::Write;

use fileset_tables::{ReadOptions, Reader};
use proptest::prelude::*;

mod dialects;
mod faults;

use self::dialects::with;
use crate::support::*;

fn oracle(text: &[u8], separator: u8) -> Vec<Row> {
    let mut reader = csv::ReaderBuilder::new().delimiter(separator).from_reader(text);
    let cell = |cell: &str| (!cell.is_empty()).then(|| cell.to_owned());
    reader.records().map(|record| record.unwrap().iter().map(cell).collect()).collect()
}

fn field() -> impl Strategy<Value = String> {
    prop_oneof![
        4 => "[a-cé0-9 ]{0,40}",
        1 => "[a-c][a\" ]{0,5}",
        3 => "[a,;\t|\"\r\n é]{0,30}".prop_map(|it| format!("\"{}\"", it.replace('"', "\"\""))),
    ]
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn rows_and_lines_are_the_csv_crates_at_any_chunk_size(
        rows in prop::collection::vec((field(), field(), prop::sample::select(&["\n", "\r\n", "\r"][..])), 1..400),
        separator in prop::sample::select(&[',', ';', '\t', '|'][..]),
        ends_in_a_line_end: bool,
        chunk_bytes in 1..3000usize,
    ) {
        let (mut text, mut places, mut line) = (format!("a{separator}id{separator}b\r\n"), Vec::new(), 2);
        for (index, (a, b, end)) in rows.iter().enumerate() {
            let end = if ends_in_a_line_end || index + 1 < rows.len() { end } else { "" };
            let record = format!("{a}{separator}{index}{separator}{b}{end}");
            places.push(format!("in.csv, line {line}"));
            line += record.replace("\r\n", "\n").matches(['\r', '\n']).count();
            text += &record;
        }
        let expected = oracle(text.as_bytes(), separator as u8);
        let folder = Folder::new();
        let input = [folder.put("in.csv", &text)];
        // Random cells may look like rows of their own.
        let options = ReadOptions { quote: Some("\"".into()), ..keyed("id") };
        let table = read(&input[0], &options, chunk_bytes)?;
        prop_assert_eq!(&table.rows(), &expected);
        prop_assert_eq!(table.places, places);

        let added: Vec<Row> = expected.into_iter().map(|row| [row, vec![Some("+".into())]].concat()).collect();
        for (name, separator) in [("out", separator as u8), ("out.csv", b','), ("out.tsv", b'\t')] {
            pass(Reader::open(&input, &options)?, &folder.path(name), Some("id"), &["v"], chunk_bytes)?;
            prop_assert_eq!(&oracle(&std::fs::read(folder.path(name))?, separator), &added);
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn any_text_gives_the_same_outcome_at_any_chunk_size(
        header in prop::sample::select(&["id", "id,v", "id, v", "id,v,"][..]),
        body in "(1,2\n|[a,\" \r\n]){0,60}|(1,2\n|[a,\" \r\n#\\\\\u{FEFF}]){0,60}",
        flags in prop::sample::select(&["", "escape=\\", "quote=none escape=\\ comment=#", "comment=#"][..]),
        chunk_bytes in 1..40usize,
    ) {
        // The header's search reads ahead, so the body must lie beyond that.
        let row = if header == "id" { "x".repeat(40) } else { "x,".to_owned() + &"y".repeat(40) };
        let text = format!("{header}\n{}{body}", format!("{row}\n").repeat(210));
        let folder = Folder::new();
        let path = folder.put("in.csv", text);
        let outcome = |chunk_bytes| match read(&path, &with(flags), chunk_bytes) {
            Ok(table) => Ok((table.rows().split_off(209), table.places[209..].to_vec(), table.notes)),
            Err(error) => Err(error.to_string()),
        };
        prop_assert_eq!(outcome(chunk_bytes), outcome(1 << 20));
    }
}

#[test]
fn files_as_people_save_them_read_as_a_clean_one() {
    for text in [
        "id,v\n1,a b\n2,\n",
        "\u{FEFF}id,v\r\n1,a b\r\n2,",
        "id;v\r1;a b\r2;\r",
        "id,v\r\n1,a b\r\n2,\r\n\x1a",
        "id\tv\n1\ta b\n2\t\n\n\n",
        "id|v\n\n1|a b\n  \n2|\n|\n",
        "\"id\",\"v\"\n\"1\",\"a b\" \n\"2\",\"\"\n\"\",\"\"\n",
        "id, v\n1, \"a b\"\n2, \n",
        "id ,v \n1,a b\n2,\n",
        "sep=:\r\nid:v\r\n1:a b\r\n2:\r\n",
        "id,v,\n1,a b,\n2,,\n",
        "id,v,,\n1,a b\n2,,,\n",
        "id,v\n1,a b,\n2,,\n",
        "Report, 2024\n;\n\nid;v\n1;a b\n2;\n",
    ] {
        let table = read_bytes("in.CSV", text, &keyed("ID")).unwrap();
        assert_eq!(table.shown(), "id|v / 1|a b / 2|∅", "{text:?}");
    }
}

#[test]
fn what_is_skipped_is_said() {
    let table = read_bytes("in.csv", "Customers\n\nid,v\n1,a\n,\n\n2,b\n", &keyed("id")).unwrap();
    assert!(
        table.notes[0].ends_with("skipped 1 row above the header, starting with \"Customers\"")
    );
    assert_eq!(table.notes[1], "skipped 3 blank rows");
    assert_eq!(table.places, ["in.csv, line 4", "in.csv, line 7"]);
}

#[test]
fn in_one_column_a_blank_line_between_rows_keeps_its_row() {
    let text = "id\n1\n\na;b\n\"\"\n\n\n";
    let table = read_bytes("in.csv", text, &keyed("id")).unwrap();
    assert_eq!(table.shown(), "id / 1 / ∅ / a;b / ∅");
    assert_eq!(table.notes, ["skipped 2 blank rows"]);
    assert_eq!(passed("in.csv", text, "out.csv", &[]).unwrap(), "id\n1\n\"\"\na;b\n\"\"\n");
}

#[test]
fn repeated_and_empty_names_lose_no_column() {
    let text = ",id,v,v,v_2,\n0,1,a,b,c,d\n";
    let table = read_bytes("in.csv", text, &keyed("id")).unwrap();
    assert_eq!(table.shown(), "column1|id|v|v_2_|v_2|column6 / 0|1|a|b|c|d");
    assert_eq!(passed("in.csv", text, "out.csv", &[]).unwrap(), text);

    assert_refused(read_bytes("in.csv", "id,id\n1,2\n", &keyed("id")), &["line 1", "id_1", "id_2"]);
    let table = read_bytes("in.csv", "id,id\n1,2\n", &keyed("id_1")).unwrap();
    assert_eq!(table.shown(), "id_1|id_2 / 1|2");
}

#[test]
fn quotes_that_do_not_enclose_a_field_are_part_of_it() {
    let table =
        read_bytes("in.tsv", "id\tv\n5\" pipe\t\"Big\" Bob\n2\t6\"\n", &keyed("id")).unwrap();
    assert_eq!(table.shown(), "id|v / 5\" pipe|\"Big\" Bob / 2|6\"");
}

#[test]
fn malformed_text_is_refused_with_its_line() {
    let cases: [(&[u8], &[&str]); 11] = [
        (b"id,v\n\"1\n\",a\n2\n", &["in.csv, line 4", "expected 2 and found 1"]),
        (b"id,v\n1,a\n2,b,\x1b[31m\n", &["line 3", "found 3", "\\u{1b}"]),
        (b"id,n,v\n1,Bo,a\n2,Smith, Al,\n", &["line 3", "found 4"]),
        (b"id,v\n1,a\n2,\"b\n3,c\n", &["line 3", "never closed"]),
        (b"id,v\n1,\"a\n2,\"b\"\n", &["line 2", "not closed"]),
        (b"id,v\n1,a\n2,caf\xe9\n", &["line 3", "2,caf", "--encoding"]),
        (b"id,caf\xe9\n", &["line 1", "--encoding"]),
        (b"i\0d\0,\0v\0\n\0", &["--encoding utf-16le"]),
        (b"7,x\nid,v\n1,a\n", &["line 1", "7,x", "may be data"]),
        (b"", &["in.csv", "empty"]),
        (b"\xD0\xCF\x11\xE0", &["Excel"]),
    ];
    for (text, parts) in cases {
        assert_refused(read_bytes("in.csv", text, &keyed("id")), parts);
    }
}

#[test]
fn input_past_a_limit_is_refused() {
    let wide = ",".repeat(200_000);
    assert_refused(
        read_bytes("in.csv", format!("id{wide}\n"), &keyed("id")),
        &["line 1", "50000 columns"],
    );
    assert_refused(read_bytes("in.csv", format!("id,v\n1{wide}\n"), &keyed("id")), &["line 2"]);
    assert_refused(read_bytes("in.csv", "x".repeat(5 << 20), &keyed("id")), &["line 1", "4 MiB"]);
    let long = format!("id,v\n{}{}", "1,a\n".repeat(2000), "x".repeat(65 << 20));
    assert_refused(read_bytes("in.csv", long, &keyed("id")), &["line 2002", "64 MiB"]);
}

#[test]
fn options_settle_what_the_file_cannot() {
    let shown = |text: &[u8], options| read_bytes("in.txt", text, &options).unwrap().shown();
    let headless = || ReadOptions { no_header: true, ..keyed("column1") };
    assert_eq!(shown(b"1;a,b\n2;c\n", headless()), "column1|column2 / 1|a,b / 2|c");
    assert_refused(read_bytes("in.csv", "1;2,5\n2;3,5\n", &headless()), &["--delimiter"]);
    let delimiter = Some("\\x1f".to_owned());
    assert_eq!(
        shown(b"id\x1fv\n1\x1fa,b\n", ReadOptions { delimiter, ..keyed("id") }),
        "id|v / 1|a,b"
    );
    let nulls = vec!["NA".to_owned()];
    assert_eq!(shown(b"id,v\nNAB,NA\n", ReadOptions { nulls, ..keyed("id") }), "id|v / NAB|∅");

    let encoded = |label: &str| ReadOptions { encoding: Some(label.to_owned()), ..keyed("id") };
    assert_eq!(shown(b"id\ncaf\xe9\n", encoded("latin-1")), "id / café");
    assert_eq!(shown(b"\xff\xfei\0d\0\n\0\xe9\0", keyed("id")), "id / é");
    assert_refused(
        read_bytes("in.csv", b"id\na\n\x81\n", &encoded("shift_jis")),
        &["line 3", "--encoding"],
    );
    assert_refused(read_bytes("in.csv", "id\n", &encoded("klingon")), &["--encoding", "klingon"]);
}

#[test]
fn compressed_text_is_read_and_every_cut_is_an_error() {
    let text = "id,v\n1,a\n2,b\n";
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzip.write_all(text.as_bytes()).unwrap();
    for bytes in [gzip.finish().unwrap(), zstd::encode_all(text.as_bytes(), 0).unwrap()] {
        assert_eq!(read_bytes("in", &bytes, &keyed("id")).unwrap().shown(), "id|v / 1|a / 2|b");
        for len in 4..bytes.len() {
            assert_refused(read_bytes("in.csv.gz", &bytes[..len], &keyed("id")), &["cut short"]);
        }
    }
}

#[test]
fn records_pass_through_as_written_and_null_texts_with_them() {
    let folder = Folder::new();
    let options = ReadOptions { nulls: vec!["NA".to_owned()], ..keyed("id") };
    let input = [folder.put("in.csv", "id;v\r\n\"007\";NA\r\n2;1,5\r\n")];
    for (name, expected) in [
        ("out", "id;v;w\n\"007\";NA;+\n2;1,5;+\n"),
        ("out.csv", "id,v,w\n007,NA,+\n2,\"1,5\",+\n"),
        (
            "out.jsonl",
            "{\"id\":\"007\",\"v\":null,\"w\":\"+\"}\n{\"id\":\"2\",\"v\":\"1,5\",\"w\":\"+\"}\n",
        ),
    ] {
        pass(Reader::open(&input, &options).unwrap(), &folder.path(name), Some("id"), &["w"], 99)
            .unwrap();
        assert_eq!(std::fs::read_to_string(folder.path(name)).unwrap(), expected);
    }
}
